#include "formats/sysprof/syscap-heap.h"

#include "formats/io/import.h"
#include "profile/heap-tracker.h"

/* A thread may be preempted between its free and the stamp, but hardly for longer. */
#define MAX_STAMP_DELAY_NS (100 * STK_NS_PER_MS)
#define NONE G_MAXUINT

typedef struct
{
  StkBlockHandle handle; /* 0 if no block is at the address */
  guint allocation;      /* the index of its event */
  guint coming_free;     /* plus one: a free of this address that is its thread's next event */
} Place;

typedef struct
{
  const StkHeapEvent *events;
  StkHeapTracker *tracker;
  StkIdMap place_numbers; /* by process and address */
  GArray *places;
  StkProcessId *process_of_thread;
  guint *last_allocation_of_thread;
  guint *next_in_thread;
  guint8 *is_used;
} Pairing;

static Place *
get_place (Pairing *self, const StkHeapEvent *event)
{
  return stk_array_slot (self->places, stk_id_map_intern (&self->place_numbers,
                                                          self->process_of_thread[event->thread],
                                                          event->address));
}

static void
announce (Pairing *self, guint index)
{
  Place *place;

  if (index == NONE || self->events[index].size > 0)
    return;

  place = get_place (self, &self->events[index]);
  if (place->coming_free == 0 || self->is_used[place->coming_free - 1]
      || index < place->coming_free)
    place->coming_free = index + 1;
}

static void
release (Pairing *self, Place *place, gint64 time_ns, const StkHeapEvent *free_event)
{
  StkThreadId owner = self->events[place->allocation].thread;
  StkFree row = { .time_ns = time_ns, .thread = owner };

  if (free_event != NULL)
    {
      row.stack = free_event->stack;
      row.thread = free_event->thread;
    }
  if (self->last_allocation_of_thread[owner] == place->allocation)
    row.flags = STK_FREE_TEMPORARY;

  stk_heap_tracker_release (self->tracker, place->handle, &row);
  place->handle = 0;
}

/* The allocator gave the address out again, so its block was freed, whether or not we see how. */
static void
release_displaced (Pairing *self, Place *place, gint64 time_ns)
{
  guint index = place->coming_free - 1;
  gboolean is_late = place->coming_free != 0 && !self->is_used[index]
                     && self->events[index].time_ns - time_ns <= MAX_STAMP_DELAY_NS;

  if (is_late)
    self->is_used[index] = TRUE;
  release (self, place, time_ns, is_late ? &self->events[index] : NULL);
}

static void
apply (Pairing *self, guint index)
{
  const StkHeapEvent *event = &self->events[index];
  Place *place = get_place (self, event);

  if (event->size == 0)
    {
      if (place->handle != 0)
        release (self, place, event->time_ns, event);
      return;
    }

  if (place->handle != 0)
    release_displaced (self, place, event->time_ns);
  place->allocation = self->last_allocation_of_thread[event->thread] = index;
  place->handle = stk_heap_tracker_allocate (
      self->tracker,
      &(StkAllocation){ event->time_ns, event->size, event->size, 1, event->stack, event->thread });
}

void
stk_syscap_pair_blocks (StkBuilder *builder, const StkHeapEvent *events, guint n_events)
{
  const StkProfile *profile = stk_builder_peek (builder);
  guint n_threads = profile->n_threads;
  g_autoptr (StkHeapTracker) tracker = stk_heap_tracker_new (builder, STK_HEAP_UNFOLDED_BLOCKS);
  g_autoptr (GArray) places = g_array_new (FALSE, TRUE, sizeof (Place));
  g_autofree StkProcessId *process_of_thread = g_new (StkProcessId, n_threads);
  g_autofree guint *last_allocation_of_thread = g_new (guint, n_threads);
  g_autofree guint *first_of_thread = g_new (guint, n_threads);
  g_autofree guint *next_in_thread = g_new (guint, n_events);
  g_autofree guint8 *is_used = g_malloc0 (n_events);
  Pairing self = {
    events,         tracker, .places = places, process_of_thread, last_allocation_of_thread,
    next_in_thread, is_used
  };

  stk_id_map_init (&self.place_numbers);
  for (StkThreadId thread = 0; thread < n_threads; thread++)
    {
      process_of_thread[thread] = profile->threads[thread].process;
      first_of_thread[thread] = last_allocation_of_thread[thread] = NONE;
    }
  for (guint i = n_events; i-- > 0;)
    {
      next_in_thread[i] = first_of_thread[events[i].thread];
      first_of_thread[events[i].thread] = i;
    }
  for (StkThreadId thread = 0; thread < n_threads; thread++)
    announce (&self, first_of_thread[thread]);

  for (guint i = 0; i < n_events; i++)
    {
      if (!is_used[i])
        apply (&self, i);
      is_used[i] = TRUE;
      announce (&self, next_in_thread[i]);
    }

  stk_heap_tracker_flush (tracker);
  stk_id_map_clear (&self.place_numbers);
}
