#include "agent/writer.h"

#include "agent/memory.h"
#include "agent/stack-memo.h"

#include <string.h>
#include <sys/prctl.h>

#define MAX_RING_PAUSES 500
#define MAX_COUNTED_PAUSE_NS 50000000
#define MAX_TEXT_LENGTH 255

static const struct timespec pause_time = { .tv_nsec = 500000 };

/* Takes the lowest free bit, which keeps the pages in use few. Returns -1 if there is none. */
static int
take_bit (_Atomic uint64_t *words, size_t n_words)
{
  for (size_t i = 0; i < n_words; i++)
    {
      uint64_t word = atomic_load_explicit (&words[i], memory_order_relaxed);

      while (word != UINT64_MAX)
        {
          int bit = __builtin_ctzll (~word);

          if (atomic_compare_exchange_weak (&words[i], &word, word | UINT64_C (1) << bit))
            return (int) i * 64 + bit;
        }
    }
  return -1;
}

typedef struct
{
  uint64_t n_rounds;
  uint64_t waited_ns;
} Patience;

/* A recorder that is stopped, or whose output is blocked, must not hold up the program for ever.
 * A long pause counts little, as the program may have been stopped too.
 */
static void
pause_for_recorder (Patience *patience)
{
  StkRegion *region = stk_agent.region;
  uint64_t start_ns = stk_agent_now_ns ();
  uint64_t pause_ns;

  stk_syscall (SYS_nanosleep, &pause_time, NULL);
  pause_ns = stk_agent_now_ns () - start_ns;
  patience->waited_ns += pause_ns < MAX_COUNTED_PAUSE_NS ? pause_ns : MAX_COUNTED_PAUSE_NS;

  if (patience->n_rounds != region->n_rounds)
    *patience = (Patience){ region->n_rounds };
  else if (patience->waited_ns / 1000000 > region->patience_ms)
    region->recorder = 0;
}

static int
wait_for_chunk (void)
{
  Patience patience = { 0 };

  while (stk_agent_check_recorder ())
    {
      int chunk = take_bit (stk_agent.region->taken_chunks, STK_N_CHUNKS / 64);

      if (chunk >= 0)
        return chunk;
      pause_for_recorder (&patience);
    }
  return -1;
}

static bool
is_any_ring_closed (void)
{
  for (size_t i = 0; i < STK_N_RINGS; i++)
    if (atomic_load_explicit (&stk_agent.region->rings[i].state, memory_order_relaxed)
        == STK_RING_CLOSED)
      return true;
  return false;
}

/* The recorder frees closed rings for sure, and those of dead processes soon. Living threads may
 * keep theirs for ever, so a thread hopes for one of those only once.
 */
static int
wait_for_ring (void)
{
  StkAgentThread *thread = &stk_agent_thread;
  Patience patience = { 0 };

  for (int n_pauses = 0; stk_agent_check_recorder (); n_pauses++)
    {
      bool is_hopeless =
          thread->is_starved || (n_pauses > MAX_RING_PAUSES && !is_any_ring_closed ());
      int index = take_bit (stk_agent.region->taken_rings, STK_N_RINGS / 64);

      thread->is_starved = index < 0 && is_hopeless;
      if (thread->is_starved)
        stk_agent_count_loss ();
      if (index >= 0 || is_hopeless)
        return index;
      pause_for_recorder (&patience);
    }
  return -1;
}

static void
move_to_chunk (StkWriter *self, int chunk)
{
  self->cursor = stk_agent.region->chunks[chunk];
  self->chunk_end = self->cursor + STK_CHUNK_SIZE - sizeof (StkMessage);
  for (int offset = 64; offset < 256; offset += 64)
    stk_arch_prefetch_for_writing (self->cursor + offset);
}

StkRing *
stk_writer_get_ring (StkWriter *self)
{
  StkRing *ring;
  int index;
  int chunk;

  if (self->ring != NULL || !stk_agent_check_recorder ())
    return self->ring;

  index = wait_for_ring ();
  chunk = index >= 0 ? wait_for_chunk () : -1;
  if (chunk < 0)
    return NULL;

  ring = &stk_agent.region->rings[index];
  ring->first_chunk = chunk;
  ring->image = stk_agent_thread.image;
  ring->pid_namespace = stk_agent.pid_namespace;
  ring->pid = stk_agent.pid;
  ring->tid = stk_agent_thread.tid;
  atomic_store_explicit (&ring->state, STK_RING_OPEN, memory_order_release);

  self->ring = ring;
  self->n_bytes = 0;
  move_to_chunk (self, chunk);
  return ring;
}

bool
stk_writer_grow (StkWriter *self)
{
  int chunk;

  if (self->ring == NULL)
    return stk_writer_get_ring (self) != NULL;

  chunk = wait_for_chunk ();
  if (chunk < 0)
    return false;

  /* The link is published with the message that follows it. */
  *(StkMessage *) self->cursor = (StkMessage){ sizeof (StkMessage), STK_MESSAGE_NEXT_CHUNK, chunk };
  self->n_bytes += sizeof (StkMessage);
  move_to_chunk (self, chunk);
  return true;
}

void
stk_writer_close (StkWriter *self)
{
  if (self->ring != NULL)
    atomic_store_explicit (&self->ring->state, STK_RING_CLOSED, memory_order_release);
  if (self->frames != NULL)
    stk_scratch_give (self->frames);
  if (self->memo != NULL)
    stk_stack_memo_free (self->memo);
  *self = (StkWriter){ 0 };
}

void
stk_writer_send_simple (StkWriter *self, uint16_t kind, uint32_t value, const char *text)
{
  size_t length = text != NULL ? strnlen (text, MAX_TEXT_LENGTH) : 0;
  StkTextMessage *message =
      stk_writer_begin (self, kind, value, sizeof *message + (text != NULL ? length + 1 : 0));

  if (message == NULL)
    return;

  if (text != NULL)
    {
      memcpy (message->text, text, length);
      message->text[length] = '\0';
    }
  stk_writer_send (self, &message->header);
}

void
stk_writer_send_name (StkWriter *self, uint16_t kind, uint32_t value)
{
  char name[17] = "";

  if (!stk_agent_records (STK_FEATURE_BASE))
    return;
  stk_syscall (SYS_prctl, PR_GET_NAME, name);
  stk_writer_send_simple (self, kind, value, name);
}
