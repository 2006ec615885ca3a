/* Turns the agent's allocations and frees into rows. */
#include "config.h"

#include "profile/heap-tracker.h"
#include "record/sources/agent/feature.h"
#include "record/sources/agent/leaks/leaks.h"
#include "symbols/go-symbols.h"

#include <glib/gi18n.h>
#include <math.h>

#define SLOTS_PER_PAGE 1024
#define EVENTS_PER_BATCH 32
#define N_RECENT_STACKS 4096
/* A process that lives this long after its runtime's shutdown has not ended with it. */
#define SHUTDOWN_GRACE_NS G_GINT64_CONSTANT (1000000000)
/* No machine has as much memory, and sums of such sizes would overflow. */
#define MAX_BLOCK_SIZE (UINT64_C (1) << 48)

typedef struct
{
  StkBlockHandle handle; /* 0 in an empty slot */
  StkThreadId thread : 31;
  guint is_from_shutdown : 1;
} Slot;

typedef struct
{
  Slot **pages;
  gsize n_pages;
  guint64 unseen_ns; /* as last dealt with */
  gboolean has_allocated;
  char *program_with_own_malloc;
  /* The Slots that a runtime has freed as it shut down. If the process ends with that, they count
   * as live at the end.
   */
  GArray *torn_down;
  gint64 torn_down_ns;
} ImageHeap;

typedef struct
{
  StkStackKey key;
  StkStackId stack;
} RecentStack;

/* An event whose slot is on its way into the cache. */
typedef struct
{
  Slot *slot;
  gboolean is_allocation;
  gboolean is_by_owner; /* as far as anybody knows, the thread that allocated also freed */
  union
  {
    StkAllocation allocation;
    StkFree free_row;
  };
} Event;

typedef struct
{
  StkBuilder *builder;
  const StkRegion *region;
  const StkAgentTime *time;
  StkHeapControl *control;
  StkHeapTracker *tracker;
  StkLeaks *leaks;
  GRand *random;
  GArray *trimmed_stacks; /* by StkStackId: that id plus one, or 0 if not looked at yet */
  guint32 reported_interval;
  RecentStack recent_stacks[N_RECENT_STACKS]; /* of all images, whose keys differ */
  guint n_events;
  Event events[EVENTS_PER_BATCH];
} Heap;

static const StkAllocation *find_block (gpointer data, StkImage *image, guint32 number);

static gpointer
heap_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  Heap *self;

  if (!(options->collect & STK_COLLECT_HEAP))
    return NULL;

  self = g_new0 (Heap, 1);
  self->builder = stk_session_get_builder (session);
  self->region = region;
  self->time = time;
  self->control = &region->heap;
  self->tracker = stk_heap_tracker_new (self->builder, STK_HEAP_UNFOLDED_BLOCKS);
  self->leaks = stk_leaks_new (session, region, find_block, self);
  self->random = g_rand_new_with_seed (g_random_int ());
  self->trimmed_stacks = g_array_new (FALSE, TRUE, sizeof (StkStackId));

  self->control->is_automatic = options->heap_mode == STK_HEAP_MODE_AUTO;
  if (options->heap_mode == STK_HEAP_MODE_SAMPLED)
    self->control->interval = MIN (options->heap_interval, STK_HEAP_MAX_INTERVAL);
  self->control->largest_interval = self->control->interval;
  return self;
}

static void
heap_free (gpointer data)
{
  Heap *self = data;

  stk_leaks_free (self->leaks);
  stk_heap_tracker_free (self->tracker);
  g_rand_free (self->random);
  g_array_unref (self->trimmed_stacks);
  g_free (self);
}

/* A program that the agent can't see into gets no heap metrics, rather than zeros. */
static void
offer_heap_metrics (Heap *self)
{
  stk_builder_get_info (self->builder)->data |= STK_DATA_HEAP | STK_DATA_HEAP_THREADS;
}

static ImageHeap *
get_image_heap (StkImage *image)
{
  if (G_UNLIKELY (image->data[STK_FEATURE_HEAP] == NULL))
    image->data[STK_FEATURE_HEAP] = g_new0 (ImageHeap, 1);
  return image->data[STK_FEATURE_HEAP];
}

static inline Slot *
find_slot (const ImageHeap *heap, guint32 number)
{
  gsize page = number / SLOTS_PER_PAGE;

  return page < heap->n_pages && heap->pages[page] != NULL
             ? &heap->pages[page][number % SLOTS_PER_PAGE]
             : NULL;
}

static Slot *
add_slot (ImageHeap *heap, guint32 number)
{
  gsize page = number / SLOTS_PER_PAGE;

  if (page >= heap->n_pages)
    {
      gsize n_pages = MAX (page + 1, 2 * heap->n_pages);

      heap->pages = g_renew (Slot *, heap->pages, n_pages);
      memset (heap->pages + heap->n_pages, 0, (n_pages - heap->n_pages) * sizeof (Slot *));
      heap->n_pages = n_pages;
    }
  heap->pages[page] = g_new0 (Slot, SLOTS_PER_PAGE);
  return find_slot (heap, number);
}

static gboolean
is_in_operator (const StkProfile *profile, StkStackId stack)
{
  StkLocationId location = profile->frames[profile->stacks[stack].frame].location;
  const char *name;

  while (profile->locations[location].inlined_into != 0)
    location = profile->locations[location].inlined_into;
  name = profile->strings[profile->functions[profile->locations[location].function].name];
  return g_str_has_prefix (name, "operator new") || g_str_has_prefix (name, "operator delete");
}

static StkStackId
trim_stack (Heap *self, StkStackId stack)
{
  const StkProfile *profile = stk_builder_peek (self->builder);
  StkStackId trimmed = stack;

  while (profile->stacks[trimmed].parent != 0 && is_in_operator (profile, trimmed))
    trimmed = profile->stacks[trimmed].parent;

  if (stack >= self->trimmed_stacks->len)
    g_array_set_size (self->trimmed_stacks, stack + 1);
  g_array_index (self->trimmed_stacks, StkStackId, stack) = trimmed + 1;
  return trimmed;
}

/* The stack up to the user's call: C++'s operators are only the way to malloc and free. */
static StkStackId
look_up_stack (Heap *self, StkImage *image, StkStackKey key)
{
  StkStackId stack = stk_image_find_stack (image, key).stack;

  if (G_LIKELY (stack < self->trimmed_stacks->len
                && g_array_index (self->trimmed_stacks, StkStackId, stack) != 0))
    return g_array_index (self->trimmed_stacks, StkStackId, stack) - 1;
  return trim_stack (self, stack);
}

static inline StkStackId
find_stack (Heap *self, StkImage *image, StkStackKey key)
{
  RecentStack *recent = &self->recent_stacks[key % N_RECENT_STACKS];

  if (G_UNLIKELY (recent->key != key))
    *recent = (RecentStack){ key, look_up_stack (self, image, key) };
  return recent->stack;
}

/* Up with the chance of the fraction, so that sums are right on average. */
static guint64
round_at_random (Heap *self, double value)
{
  guint64 whole = (guint64) value;

  return whole + (g_rand_double (self->random) < value - (double) whole);
}

static void
weigh (Heap *self, StkAllocation *row, guint32 interval)
{
  double cost = (double) stk_heap_get_cost (row->size);
  double chance = -expm1 (-cost / MIN (interval, STK_HEAP_MAX_INTERVAL));

  row->bytes = round_at_random (self, (double) row->size / chance);
  row->count = round_at_random (self, 1 / chance);
  row->flags |= STK_ALLOCATION_SAMPLED;
}

static inline void
release (Heap *self, Slot *slot, const StkFree *row)
{
  stk_heap_tracker_release (self->tracker, slot->handle, row);
  slot->handle = 0;
}

static void
apply_events (Heap *self)
{
  for (const Event *event = self->events; event < self->events + self->n_events; event++)
    stk_heap_tracker_prefetch (self->tracker, event->slot->handle);

  for (Event *event = self->events; event < self->events + self->n_events; event++)
    {
      Slot *slot = event->slot;

      if (!event->is_allocation)
        {
          if (G_UNLIKELY (event->free_row.thread != slot->thread) && event->is_by_owner)
            event->free_row.thread = slot->thread;
          else if (event->free_row.thread != slot->thread)
            event->free_row.flags = 0;
          if (slot->handle != 0)
            release (self, slot, &event->free_row);
          continue;
        }

      /* The agent reuses a slot only after a free, so one that it could not send is no leak. */
      if (G_UNLIKELY (slot->handle != 0))
        release (self, slot,
                 &(StkFree){ .time_ns = event->allocation.time_ns, .thread = slot->thread });
      slot->handle = stk_heap_tracker_allocate (self->tracker, &event->allocation);
      slot->thread = event->allocation.thread;
    }
  self->n_events = 0;
}

static const StkAllocation *
find_block (gpointer data, StkImage *image, guint32 number)
{
  Heap *self = data;
  const Slot *slot = find_slot (get_image_heap (image), number);

  if (self->n_events > 0)
    apply_events (self);
  return slot != NULL && slot->handle != 0 ? stk_heap_tracker_get (self->tracker, slot->handle)
                                           : NULL;
}

static inline Event *
add_event (Heap *self, Slot *slot, gboolean is_allocation)
{
  Event *event;

  __builtin_prefetch (slot);
  if (self->n_events == EVENTS_PER_BATCH)
    apply_events (self);
  event = &self->events[self->n_events++];
  event->slot = slot;
  event->is_allocation = is_allocation;
  return event;
}

static void
handle_allocation (Heap *self,
                   StkSender *sender,
                   const StkAllocationMessage *message,
                   gint64 time_ns)
{
  ImageHeap *heap = get_image_heap (sender->image);
  Slot *slot = find_slot (heap, message->header.value);
  guint64 size = MIN (message->size, MAX_BLOCK_SIZE);
  StkAllocation *row;

  if (G_UNLIKELY (slot == NULL))
    slot = add_slot (heap, message->header.value);
  if (G_UNLIKELY (!heap->has_allocated))
    offer_heap_metrics (self);
  heap->has_allocated = TRUE;

  row = &add_event (self, slot, TRUE)->allocation;
  slot->is_from_shutdown = heap->torn_down != NULL;
  *row = (StkAllocation){
    .time_ns = time_ns,
    .size = size,
    .bytes = size,
    .count = 1,
    .stack = find_stack (self, sender->image, message->stack),
    .thread = sender->thread,
    .flags = (message->is_custom ? STK_ALLOCATION_CUSTOM : 0)
             | (message->is_mapped ? STK_ALLOCATION_MAPPED : 0),
  };
  if (message->interval != 0)
    weigh (self, row, message->interval);
}

static void
handle_free (Heap *self, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  Slot *slot = find_slot (get_image_heap (sender->image), message->value);
  const StkFreeMessage *foreign = STK_MESSAGE_AS (StkFreeMessage, message);
  Event *event;

  if (slot == NULL)
    return;

  event = add_event (self, slot, FALSE);
  event->is_by_owner = message->kind != STK_MESSAGE_FOREIGN_FREE || foreign == NULL;
  event->free_row = (StkFree){ .time_ns = time_ns, .thread = sender->thread };
  if (!event->is_by_owner)
    event->free_row.stack = find_stack (self, sender->image, foreign->stack);
  if (event->is_by_owner ? message->kind == STK_MESSAGE_TEMPORARY_FREE : foreign->is_temporary != 0)
    event->free_row.flags = STK_FREE_TEMPORARY;
}

static void
handle_shutdown_free (Heap *self, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  ImageHeap *heap = get_image_heap (sender->image);
  Slot *slot = find_slot (heap, message->value);

  if (slot == NULL || slot->is_from_shutdown)
    {
      handle_free (self, sender, message, time_ns);
      return;
    }

  apply_events (self);
  if (heap->torn_down == NULL)
    {
      heap->torn_down = g_array_new (FALSE, FALSE, sizeof (Slot));
      stk_leaks_begin_teardown (self->leaks, sender->image, time_ns);
    }
  if (slot->handle != 0)
    g_array_append_vals (heap->torn_down, slot, 1);
  heap->torn_down_ns = time_ns;
  slot->handle = 0;
}

static void
poll_torn_down (gpointer data, StkSender *sender, gint64 time_ns)
{
  ImageHeap *heap = sender->image->data[STK_FEATURE_HEAP];
  g_autoptr (GArray) slots = NULL;

  if (heap == NULL || heap->torn_down == NULL || time_ns - heap->torn_down_ns < SHUTDOWN_GRACE_NS)
    return;

  apply_events (data);
  slots = g_steal_pointer (&heap->torn_down);
  for (Slot *slot = (Slot *) slots->data; slot < (Slot *) slots->data + slots->len; slot++)
    release (data, slot, &(StkFree){ .time_ns = time_ns, .thread = slot->thread });
}

static void
report_own_allocator (Heap *self, const char *text)
{
  stk_builder_add_notice (self->builder, "own-allocator", text,
                          _ ("Build it to use the system's malloc or a shared allocator library, "
                             "or report its blocks with stoker.h."));
}

static void
handle_start (Heap *self, StkSender *sender, const StkTextMessage *message)
{
  g_autofree char *text = NULL;

  /* Whether such a malloc passes its calls on shows only as the program runs. */
  if (message->header.value == STK_ALLOCATOR_BUILT_IN)
    {
      ImageHeap *heap = get_image_heap (sender->image);

      g_free (heap->program_with_own_malloc);
      heap->program_with_own_malloc = g_strdup (message->text);
      return;
    }

  offer_heap_metrics (self);
  if (message->header.value == STK_ALLOCATOR_PRIVATE && !stk_go_is_process (sender->image->pid))
    {
      text = g_strdup_printf (_ ("Only part of the heap of %s is recorded: it has an allocator of "
                                 "its own besides malloc."),
                              message->text);
      report_own_allocator (self, text);
    }
}

static void
heap_handle (gpointer data, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  if (message->kind == STK_MESSAGE_ALLOCATION)
    {
      if (STK_MESSAGE_AS (StkAllocationMessage, message) != NULL)
        handle_allocation (data, sender, (const StkAllocationMessage *) message, time_ns);
    }
  else if (message->kind == STK_MESSAGE_HEAP_START)
    handle_start (data, sender, (const StkTextMessage *) message);
  else if (message->kind <= STK_MESSAGE_UNSEEN_FREE)
    handle_free (data, sender, message, time_ns);
  else if (message->kind == STK_MESSAGE_SHUTDOWN_FREE)
    handle_shutdown_free (data, sender, message, time_ns);
  else
    stk_leaks_handle (((Heap *) data)->leaks, sender, message, time_ns);
}

/* Ends the blocks that were allocated up to @until_ns, though no free was seen. */
static void
end_blocks (Heap *self, ImageHeap *heap, gint64 until_ns, gint64 time_ns)
{
  apply_events (self);
  for (gsize i = 0; i < heap->n_pages; i++)
    for (Slot *slot = heap->pages[i]; slot != NULL && slot < heap->pages[i] + SLOTS_PER_PAGE;
         slot++)
      if (slot->handle != 0
          && stk_heap_tracker_get (self->tracker, slot->handle)->time_ns <= until_ns)
        release (self, slot,
                 &(StkFree){ .time_ns = time_ns, .thread = slot->thread, .flags = STK_FREE_EXEC });
}

/* Which block a lost free was for is unknown, so none that was live then may count as a leak. */
static void
end_unseen_blocks (Heap *self, StkImage *image, ImageHeap *heap, gint64 time_ns)
{
  /* The tracker may have moved an allocation a little. */
  const gint64 margin_ns = 1000000;
  guint64 unseen_ns = *stk_heap_get_unseen_time (self->control, image->id);

  if (unseen_ns == heap->unseen_ns)
    return;
  if (unseen_ns <= self->time->now_ns)
    heap->unseen_ns = unseen_ns;
  end_blocks (self, heap, stk_agent_time_convert (self->time, unseen_ns) + margin_ns, time_ns);
}

static void
heap_poll (gpointer data, StkSender *sender, gint64 time_ns)
{
  poll_torn_down (data, sender, time_ns);
  if (sender->image->data[STK_FEATURE_HEAP] != NULL && sender == sender->image->senders->pdata[0])
    end_unseen_blocks (data, sender->image, sender->image->data[STK_FEATURE_HEAP], time_ns);
}

static void
end_slots (Heap *self, Slot *slots, gsize n_slots, gint64 time_ns, gboolean is_exec)
{
  for (Slot *slot = slots; slot < slots + n_slots; slot++)
    if (slot->handle != 0 && is_exec)
      release (self, slot,
               &(StkFree){ .time_ns = time_ns, .thread = slot->thread, .flags = STK_FREE_EXEC });
    else if (slot->handle != 0)
      stk_heap_tracker_abandon (self->tracker, slot->handle);
  g_free (slots);
}

static void
heap_end_image (gpointer data, StkImage *image, gint64 time_ns, gboolean is_exec)
{
  g_autofree ImageHeap *heap = get_image_heap (image);
  Heap *self = data;

  if (heap->program_with_own_malloc != NULL && !heap->has_allocated)
    {
      g_autofree char *text =
          g_strdup_printf (_ ("The heap of %s is not recorded: it has its own malloc built in."),
                           heap->program_with_own_malloc);

      report_own_allocator (self, text);
    }

  end_unseen_blocks (self, image, heap, time_ns);
  /* Without the sign of life, the agents were switched off before the end. */
  if (self->region->recorder == 0)
    end_blocks (self, heap, G_MAXINT64, time_ns);
  apply_events (self);
  stk_leaks_end_image (self->leaks, image, time_ns, is_exec,
                       heap->unseen_ns != 0 || self->region->recorder == 0);
  image->data[STK_FEATURE_HEAP] = NULL;
  for (gsize i = 0; i < heap->n_pages; i++)
    if (heap->pages[i] != NULL)
      end_slots (self, heap->pages[i], SLOTS_PER_PAGE, time_ns, is_exec);
  if (heap->torn_down != NULL)
    {
      gsize n_slots = heap->torn_down->len;

      end_slots (self, (Slot *) g_array_free (heap->torn_down, FALSE), n_slots, time_ns, is_exec);
    }
  g_free (heap->pages);
  g_free (heap->program_with_own_malloc);
}

static void
heap_flush (gpointer data)
{
  Heap *self = data;
  guint32 interval = self->control->largest_interval;

  apply_events (self);
  stk_heap_tracker_flush (self->tracker);
  if (interval > self->reported_interval && interval <= STK_HEAP_MAX_INTERVAL)
    {
      g_autofree char *text = g_strdup_printf ("%u", interval);

      stk_builder_set_property (self->builder, STK_PROPERTY_HEAP_INTERVAL, text);
      self->reported_interval = interval;
    }
}

const StkFeatureClass stk_heap_feature = {
  .create = heap_create,
  .handle = heap_handle,
  .poll = heap_poll,
  .end_image = heap_end_image,
  .flush = heap_flush,
  .free = heap_free,
};
