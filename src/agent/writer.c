/* The writing side of the rings. */
#include "agent/private.h"

#include <string.h>
#include <sys/prctl.h>

#define FULL_POOL_PAUSE_NS 500000
#define MAX_TEXT_LENGTH 255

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

static int
wait_for_chunk (void)
{
  static const struct timespec pause = { .tv_nsec = FULL_POOL_PAUSE_NS };

  while (stk_agent_check_recorder ())
    {
      int chunk = take_bit (stk_agent.region->taken_chunks, STK_N_CHUNKS / 64);

      if (chunk >= 0)
        return chunk;
      stk_syscall (SYS_nanosleep, &pause, NULL);
    }
  return -1;
}

static void
move_to_chunk (StkWriter *self, int chunk)
{
  self->cursor = stk_agent.region->chunks[chunk];
  self->chunk_end = self->cursor + STK_CHUNK_SIZE - sizeof (StkMessage);
}

StkRing *
stk_writer_get_ring (StkWriter *self)
{
  StkRing *ring;
  int index;
  int chunk;

  if (self->ring != NULL || !stk_agent_check_recorder ())
    return self->ring;

  index = take_bit (stk_agent.region->taken_rings, STK_N_RINGS / 64);
  if (index < 0)
    {
      atomic_fetch_add (&stk_agent.region->n_lost_messages, 1);
      return NULL;
    }
  chunk = wait_for_chunk ();
  if (chunk < 0)
    return NULL;

  ring = &stk_agent.region->rings[index];
  ring->first_chunk = chunk;
  ring->image = stk_agent_thread.image;
  ring->pid_namespace = stk_agent_pid_namespace;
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
