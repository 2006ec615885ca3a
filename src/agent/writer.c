#include "agent/writer.h"

#include "agent/pool.h"
#include "agent/stack-memo.h"

#include <string.h>
#include <sys/prctl.h>

#define MAX_COUNTED_PAUSE_NS 50000000
#define MAX_TEXT_LENGTH 255

static const struct timespec pause_time = { .tv_nsec = 500000 };

typedef struct
{
  uint64_t n_rounds;
  uint64_t waited_ns;
} Patience;

/* A recorder that is stopped, or whose output is blocked, holds up the program once, and briefly. A
 * long pause counts little, as the program may have been stopped too.
 */
static bool
pause_for_recorder (Patience *patience)
{
  StkRegion *region = stk_agent.region;
  uint64_t n_rounds = region->n_rounds;
  uint64_t start_ns;
  uint64_t pause_ns;

  if (patience->n_rounds != n_rounds)
    *patience = (Patience){ n_rounds };
  if (patience->waited_ns / 1000000 >= region->patience_ms)
    region->overdue_round = n_rounds + 1;
  if (region->overdue_round > n_rounds || !stk_agent_check_recorder ())
    return false;

  start_ns = stk_agent_now_ns ();
  stk_syscall (SYS_nanosleep, &pause_time, NULL);
  pause_ns = stk_agent_now_ns () - start_ns;
  patience->waited_ns += pause_ns < MAX_COUNTED_PAUSE_NS ? pause_ns : MAX_COUNTED_PAUSE_NS;
  return true;
}

static size_t
count_chunks (void)
{
  return STK_N_CHUNKS - stk_agent.region->n_missing_chunks;
}

/* There are more chunks than rings, so reading always frees some. */
static size_t
count_rings (void)
{
  return count_chunks () * STK_N_RINGS / STK_N_CHUNKS;
}

static int
wait_for_chunk (void)
{
  Patience patience = { 0 };
  int chunk;

  while ((chunk = stk_take_bit (stk_agent.region->taken_chunks, count_chunks ())) < 0
         && pause_for_recorder (&patience))
    continue;
  return chunk;
}

/* Living threads may keep their rings for ever, so it is worth waiting only if many have ended. */
static bool
are_rings_coming (void)
{
  const size_t step = 61;
  size_t n_rings = count_rings ();
  size_t n_closed = 0;

  for (size_t i = 0; i < n_rings; i += step)
    n_closed += atomic_load_explicit (&stk_agent.region->rings[i].state, memory_order_relaxed)
                != STK_RING_OPEN;
  return n_closed * step > n_rings / 8;
}

static int
wait_for_ring (void)
{
  Patience patience = { 0 };
  int index;

  while ((index = stk_take_bit (stk_agent.region->taken_rings, count_rings ())) < 0
         && are_rings_coming () && pause_for_recorder (&patience))
    continue;
  return index;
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
    {
      if (index >= 0)
        atomic_fetch_and (&stk_agent.region->taken_rings[index / 64],
                          ~(UINT64_C (1) << index % 64));
      stk_agent_count_loss ();
      return NULL;
    }

  ring = &stk_agent.region->rings[index];
  ring->first_chunk = chunk;
  ring->image = stk_agent_thread.image;
  ring->pid_namespace = stk_agent.pid_namespace;
  ring->image_address = (uintptr_t) stk_agent.image;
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

  /* A smaller message must not get through after one that it may depend on. */
  self->chunk_end = self->cursor;
  if (!stk_agent_check_recorder ())
    return false;
  chunk = wait_for_chunk ();
  if (chunk < 0)
    {
      stk_agent_count_loss ();
      return false;
    }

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

bool
stk_writer_send_simple (StkWriter *self, uint16_t kind, uint32_t value, const char *text)
{
  size_t length = text != NULL ? strnlen (text, MAX_TEXT_LENGTH) : 0;
  StkTextMessage *message =
      stk_writer_begin (self, kind, value, sizeof *message + (text != NULL ? length + 1 : 0));

  if (message == NULL)
    return false;

  if (text != NULL)
    {
      memcpy (message->text, text, length);
      message->text[length] = '\0';
    }
  stk_writer_send (self, &message->header);
  return true;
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
