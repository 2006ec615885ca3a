#include <string.h>
#include <sys/mman.h>

#include "record/sources/perf/queue.h"

gboolean
stk_perf_queue_init (StkPerfQueue *self, gsize size)
{
  void *data =
      mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

  if (data == MAP_FAILED)
    return FALSE;
  *self = (StkPerfQueue){ .data = data, .size = size };
  return TRUE;
}

void
stk_perf_queue_clear (StkPerfQueue *self)
{
  if (self->data != NULL)
    munmap (g_steal_pointer (&self->data), self->size);
}

gsize
stk_perf_queue_get_free (StkPerfQueue *self)
{
  gsize head = atomic_load_explicit (&self->head, memory_order_relaxed);
  gsize tail = atomic_load_explicit (&self->tail, memory_order_acquire);

  return (tail > head ? tail - head : self->size - head + tail) - 1;
}

guint8 *
stk_perf_queue_reserve (StkPerfQueue *self, gsize size)
{
  gsize head = atomic_load_explicit (&self->head, memory_order_relaxed);
  gsize tail = atomic_load_explicit (&self->tail, memory_order_acquire);

  if (tail > head)
    return size < tail - head ? self->data + head : NULL;
  if (size <= self->size - head)
    return self->data + head;
  if (size >= tail)
    return NULL;

  if (head < self->size)
    memset (self->data + head, 0, sizeof (struct perf_event_header));
  return self->data;
}

void
stk_perf_queue_push (StkPerfQueue *self, const guint8 *record, gsize size)
{
  atomic_store_explicit (&self->head, record + size - self->data, memory_order_release);
}

const struct perf_event_header *
stk_perf_queue_peek (StkPerfQueue *self)
{
  gsize tail = atomic_load_explicit (&self->tail, memory_order_relaxed);
  const struct perf_event_header *record = (gconstpointer) (self->data + tail);

  if (tail == atomic_load_explicit (&self->head, memory_order_acquire))
    return NULL;
  return tail < self->size && record->size != 0 ? record : (gconstpointer) self->data;
}

void
stk_perf_queue_pop (StkPerfQueue *self, const struct perf_event_header *record)
{
  atomic_store_explicit (&self->tail, (const guint8 *) record + record->size - self->data,
                         memory_order_release);
}

void
stk_perf_queue_rewind (StkPerfQueue *self)
{
  if (atomic_load (&self->head) == atomic_load (&self->tail))
    {
      atomic_store (&self->head, 0);
      atomic_store (&self->tail, 0);
    }
}
