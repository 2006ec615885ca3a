#include "record/sources/agent/reader.h"

#include <string.h>

#define PREFETCH_DISTANCE 512
#define READ_ONCE(field) (*(const volatile __typeof__ (field) *) &(field))

typedef struct
{
  gpointer data;
  guint index;
  guint32 chunk;
  guint32 offset;
  guint64 n_read;
  guint64 n_written;
  StkMessage next; /* the header at the offset, while the ring is in the queue */
  gboolean is_abandoned;
  gboolean is_ending; /* n_written is final */
  gboolean is_damaged;
} Ring;

struct _StkRingReader
{
  StkRegion *region;
  StkClock clock;
  StkRingHandlers handlers;
  gpointer user_data;
  guint n_chunks;
  guint64 n_damaged;

  Ring *rings[STK_N_RINGS];
  GPtrArray *ending;

  /* The current round. */
  guint64 horizon_ns;
  guint64 latest_possible_ns;
  guint64 last_ns;
  Ring *queue[STK_N_RINGS]; /* a binary heap, by the time of the next message */
  guint n_queued;

  union
  {
    StkMessage header;
    guint8 bytes[STK_CHUNK_SIZE + 8];
  } copy;
};

StkRingReader *
stk_ring_reader_new (StkRegion *region,
                     const StkClock *clock,
                     const StkRingHandlers *handlers,
                     gpointer user_data)
{
  StkRingReader *self = g_new0 (StkRingReader, 1);

  self->region = region;
  self->n_chunks = STK_N_CHUNKS - region->n_missing_chunks;
  self->clock = *clock;
  self->handlers = *handlers;
  self->user_data = user_data;
  self->ending = g_ptr_array_new ();
  return self;
}

void
stk_ring_reader_free (StkRingReader *self)
{
  for (guint i = 0; i < STK_N_RINGS; i++)
    if (self->rings[i] != NULL)
      {
        self->handlers.close (self->user_data, self->rings[i]->data);
        g_free (self->rings[i]);
      }
  g_ptr_array_unref (self->ending);
  g_free (self);
}

static void
clear_bit (_Atomic uint64_t *words, guint bit)
{
  atomic_fetch_and (&words[bit / 64], ~(UINT64_C (1) << bit % 64));
}

static gboolean
give_up (StkRingReader *self, Ring *ring)
{
  self->n_damaged += !ring->is_damaged;
  ring->is_damaged = TRUE;
  return FALSE;
}

/* Moves to the ring's next message. Returns whether it has one that belongs to this round. */
static inline gboolean
peek (StkRingReader *self, Ring *ring)
{
  while (ring->n_read != ring->n_written)
    {
      const StkMessage *shared = (StkMessage *) &self->region->chunks[ring->chunk][ring->offset];
      StkMessage *next = &ring->next;

      next->size = READ_ONCE (shared->size);
      next->kind = READ_ONCE (shared->kind);
      next->value = READ_ONCE (shared->value);
      if (G_UNLIKELY (next->size < sizeof *next || next->size % 8 != 0
                      || next->size > ring->n_written - ring->n_read))
        return give_up (self, ring);

      if (G_LIKELY (next->kind != STK_MESSAGE_NEXT_CHUNK))
        {
          if (G_UNLIKELY (ring->offset + next->size > STK_CHUNK_SIZE - sizeof *next))
            return give_up (self, ring);
          next->time_ns = READ_ONCE (shared->time_ns);
          if (G_UNLIKELY (next->time_ns > self->latest_possible_ns))
            next->time_ns = self->horizon_ns;
          return next->time_ns <= self->horizon_ns;
        }

      if (next->value >= self->n_chunks)
        return give_up (self, ring);
      clear_bit (self->region->taken_chunks, ring->chunk);
      ring->chunk = next->value;
      ring->offset = 0;
      ring->n_read += next->size;
      for (gsize offset = 0; offset < PREFETCH_DISTANCE; offset += 64)
        __builtin_prefetch (&self->region->chunks[ring->chunk][offset], 0, 0);
    }
  return FALSE;
}

static inline void
sift_down (StkRingReader *self, guint place)
{
  Ring *ring = self->queue[place];

  for (guint child; (child = 2 * place + 1) < self->n_queued; place = child)
    {
      if (child + 1 < self->n_queued
          && self->queue[child + 1]->next.time_ns < self->queue[child]->next.time_ns)
        child++;
      if (self->queue[child]->next.time_ns >= ring->next.time_ns)
        break;
      self->queue[place] = self->queue[child];
    }
  self->queue[place] = ring;
}

static Ring *
open_ring (StkRingReader *self, guint index)
{
  const StkRing *shared = &self->region->rings[index];
  const StkRingOwner owner = {
    index,
    READ_ONCE (shared->image),
    READ_ONCE (shared->pid_namespace),
    READ_ONCE (shared->pid),
    READ_ONCE (shared->tid),
    READ_ONCE (shared->image_address),
  };
  Ring *ring = g_new0 (Ring, 1);

  self->rings[index] = ring;
  ring->index = index;
  ring->chunk = READ_ONCE (shared->first_chunk);
  if (ring->chunk >= self->n_chunks)
    give_up (self, ring);
  ring->data = self->handlers.open (self->user_data, &owner);
  return ring;
}

static void
look_at_ring (StkRingReader *self, guint index)
{
  StkRing *shared = &self->region->rings[index];
  guint32 state = atomic_load_explicit (&shared->state, memory_order_acquire);
  Ring *ring = self->rings[index];

  if (ring == NULL && state == STK_RING_UNUSED)
    return;
  if (ring == NULL)
    ring = open_ring (self, index);

  if (!ring->is_ending)
    {
      ring->n_written = atomic_load_explicit (&shared->n_bytes, memory_order_acquire);
      ring->is_ending = state == STK_RING_CLOSED || ring->is_abandoned;
      if (ring->is_ending)
        g_ptr_array_add (self->ending, ring);
    }

  if (ring->n_written - ring->n_read > sizeof self->region->chunks)
    give_up (self, ring);
  if (ring->n_written != ring->n_read && !ring->is_damaged)
    self->queue[self->n_queued++] = ring;
}

guint64
stk_ring_reader_begin_round (StkRingReader *self)
{
  /* More than the clocks of two processors can differ. */
  const guint64 tolerance_ns = 1000000;
  guint n_candidates;

  self->horizon_ns = stk_clock_read_ns (&self->clock);
  stk_arch_fence_ticks ();

  self->n_queued = 0;
  for (guint i = 0; i < G_N_ELEMENTS (self->region->taken_rings); i++)
    for (guint64 word = self->region->taken_rings[i]; word != 0; word &= word - 1)
      look_at_ring (self, i * 64 + __builtin_ctzll (word));
  self->latest_possible_ns = stk_clock_read_ns (&self->clock) + tolerance_ns;

  n_candidates = self->n_queued;
  self->n_queued = 0;
  for (guint i = 0; i < n_candidates; i++)
    if (peek (self, self->queue[i]))
      self->queue[self->n_queued++] = self->queue[i];
  for (guint i = self->n_queued / 2; i > 0; i--)
    sift_down (self, i - 1);
  return self->horizon_ns;
}

static void
release_ring (StkRingReader *self, Ring *ring)
{
  self->handlers.close (self->user_data, ring->data);
  if (!ring->is_damaged)
    clear_bit (self->region->taken_chunks, ring->chunk);
  memset (&self->region->rings[ring->index], 0, sizeof (StkRing));
  clear_bit (self->region->taken_rings, ring->index);
  self->rings[ring->index] = NULL;
  g_free (ring);
}

static void
end_round (StkRingReader *self)
{
  for (guint i = self->ending->len; i > 0; i--)
    {
      Ring *ring = self->ending->pdata[i - 1];

      if (ring->n_read == ring->n_written || ring->is_damaged)
        release_ring (self, g_ptr_array_steal_index_fast (self->ending, i - 1));
    }
}

static inline void
deliver (StkRingReader *self, Ring *ring)
{
  const guint8 *shared = &self->region->chunks[ring->chunk][ring->offset];
  const gsize size = ring->next.size;
  const gsize usual_size = 64;

  __builtin_prefetch (shared + PREFETCH_DISTANCE, 0, 0);
  /* A copy of a fixed size is a few moves. */
  if (size <= usual_size && ring->offset <= STK_CHUNK_SIZE - usual_size
      && ring->n_written - ring->n_read >= usual_size)
    memcpy (self->copy.bytes, shared, usual_size);
  else
    memcpy (self->copy.bytes, shared, size);
  self->copy.bytes[size] = '\0';

  self->last_ns = MAX (self->last_ns, ring->next.time_ns);
  self->copy.header.size = size;
  self->copy.header.kind = ring->next.kind;
  self->copy.header.time_ns = self->last_ns;
  ring->offset += size;
  ring->n_read += size;
  self->handlers.message (self->user_data, ring->data, &self->copy.header);
}

gboolean
stk_ring_reader_read (StkRingReader *self, guint max_messages)
{
  for (; self->n_queued > 0; max_messages--)
    {
      if (max_messages == 0)
        return FALSE;

      deliver (self, self->queue[0]);
      if (!peek (self, self->queue[0]))
        self->queue[0] = self->queue[--self->n_queued];
      if (self->n_queued > 1)
        sift_down (self, 0);
    }

  end_round (self);
  return TRUE;
}

void
stk_ring_reader_abandon (StkRingReader *self, guint index)
{
  self->rings[index]->is_abandoned = TRUE;
}

guint64
stk_ring_reader_get_n_damaged (StkRingReader *self)
{
  return self->n_damaged;
}
