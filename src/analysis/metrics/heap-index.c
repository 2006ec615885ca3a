#include "analysis/metrics/heap-index.h"

#include "analysis/query/order.h"

static StkProcessId
get_process (const StkProfile *profile, StkAllocationId block)
{
  return profile->threads[profile->allocations[block].thread].process;
}

static gpointer
compute_index (const StkProfile *profile)
{
  StkHeapIndex *self = g_new (StkHeapIndex, 1);

  self->free_of = g_new (guint32, profile->n_allocations);
  for (StkAllocationId block = 0; block < profile->n_allocations; block++)
    self->free_of[block] = STK_NEVER_FREED;
  /* Backwards, so that the first of two frees counts. */
  for (guint32 i = profile->n_frees; i-- > 0;)
    self->free_of[profile->frees[i].allocation] = i;
  return self;
}

static void
free_index (gpointer data)
{
  g_free (((StkHeapIndex *) data)->free_of);
  g_free (data);
}

const StkHeapIndex *
stk_heap_index_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_index, free_index };

  return stk_profile_derive (profile, &derivation);
}

void
stk_heap_sort_frees (const StkProfile *profile, GArray *frees)
{
  g_autofree gint64 *times_ns = g_new (gint64, profile->n_frees);
  guint32 *ids = (guint32 *) frees->data;

  for (guint i = 0; i < frees->len; i++)
    times_ns[ids[i]] = stk_heap_get_free_time (profile, &profile->frees[ids[i]]);
  stk_order_by_time (ids, frees->len, times_ns, sizeof *times_ns);
}

static void
extend_process (StkHeapOrder *self, StkProcessId process, gint64 time_ns)
{
  self->process_end_ns[process] = MAX (self->process_end_ns[process], time_ns);
}

static gpointer
compute_order (const StkProfile *profile)
{
  const StkHeapIndex *index = stk_heap_index_get (profile);
  StkHeapOrder *self = g_new (StkHeapOrder, 1);

  self->process_end_ns = g_new (gint64, profile->n_processes);
  for (StkProcessId process = 0; process < profile->n_processes; process++)
    self->process_end_ns[process] = profile->processes[process].end_ns;
  for (StkAllocationId block = 0; block < profile->n_allocations; block++)
    extend_process (self, get_process (profile, block), profile->allocations[block].time_ns);

  self->frees = g_array_sized_new (FALSE, FALSE, sizeof (guint32), profile->n_frees);
  for (guint32 i = 0; i < profile->n_frees; i++)
    {
      const StkFree *row = &profile->frees[i];

      if (index->free_of[row->allocation] != i)
        continue;
      g_array_append_val (self->frees, i);
      extend_process (self, get_process (profile, row->allocation), row->time_ns);
    }

  stk_heap_sort_frees (profile, self->frees);
  self->allocations =
      stk_order_rows (profile->allocations, profile->n_allocations, sizeof (StkAllocation));
  self->process_ends = stk_order_rows (self->process_end_ns, profile->n_processes, sizeof (gint64));
  return self;
}

static void
free_order (gpointer data)
{
  StkHeapOrder *self = data;

  g_free (self->allocations);
  g_array_unref (self->frees);
  g_free (self->process_end_ns);
  g_free (self->process_ends);
  g_free (self);
}

static gpointer
compute_is_sampled (const StkProfile *profile)
{
  gboolean *is_sampled = g_new0 (gboolean, 1);

  /* Sampling starts late, if at all. */
  for (StkAllocationId block = profile->n_allocations; block-- > 0 && !*is_sampled;)
    *is_sampled = (profile->allocations[block].flags & STK_ALLOCATION_SAMPLED) != 0;
  return is_sampled;
}

gboolean
stk_heap_is_sampled (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_is_sampled, g_free };

  return *(const gboolean *) stk_profile_derive (profile, &derivation);
}

StkHeapReplay
stk_heap_replay_new (const StkProfile *profile, const StkScope *scope)
{
  static const StkDerivation derivation = { compute_order, free_order };

  return (StkHeapReplay){
    .time_ns = STK_TIME_MIN,
    .profile = profile,
    .order = stk_profile_derive (profile, &derivation),
    .scope = scope,
    .is_allocated = g_new0 (guint8, profile->n_allocations),
    .process_bytes = g_new0 (gint64, profile->n_processes),
    .has_ended = g_new0 (guint8, profile->n_processes),
  };
}

void
stk_heap_replay_clear (StkHeapReplay *self)
{
  g_free (self->is_allocated);
  g_free (self->process_bytes);
  g_free (self->has_ended);
}

static void
apply_block (StkHeapReplay *self, StkAllocationId block, gboolean allocated)
{
  const StkAllocation *row = &self->profile->allocations[block];
  gint64 change = allocated ? stk_to_signed (row->bytes) : -stk_to_signed (row->bytes);

  if (row->flags & STK_ALLOCATION_FLEETING)
    change = 0;
  self->is_allocated[block] = allocated;
  self->block = row;
  self->process = get_process (self->profile, block);
  self->change = stk_scope_has_thread (self->scope, row->thread) ? change : 0;
  stk_accumulate (&self->live_bytes, self->change);
  stk_accumulate (&self->process_bytes[self->process], self->change);
}

static gint64
get_next_allocation_time (const StkHeapReplay *self)
{
  if (self->n_allocated == self->profile->n_allocations)
    return STK_TIME_MAX;
  return self->profile->allocations[self->order->allocations[self->n_allocated]].time_ns;
}

/* A free has to wait for its own allocation, if that has the same time. */
static gint64
get_next_free_time (const StkHeapReplay *self)
{
  const StkFree *row;

  if (self->n_freed == self->order->frees->len)
    return STK_TIME_MAX;
  row = &self->profile->frees[g_array_index (self->order->frees, guint32, self->n_freed)];
  return self->is_allocated[row->allocation] ? stk_heap_get_free_time (self->profile, row)
                                             : STK_TIME_MAX;
}

static gint64
get_next_end_time (const StkHeapReplay *self)
{
  if (self->n_ended == self->profile->n_processes)
    return STK_TIME_MAX;
  return self->order->process_end_ns[self->order->process_ends[self->n_ended]];
}

gboolean
stk_heap_replay_step (StkHeapReplay *self, gint64 limit_ns)
{
  const StkHeapOrder *order = self->order;
  gint64 allocation_ns = get_next_allocation_time (self);
  gint64 free_ns = get_next_free_time (self);
  gint64 end_ns = get_next_end_time (self);
  gint64 time_ns = MIN (MIN (allocation_ns, free_ns), end_ns);

  if (time_ns >= limit_ns)
    return FALSE;

  if (free_ns == time_ns)
    apply_block (
        self,
        self->profile->frees[g_array_index (order->frees, guint32, self->n_freed++)].allocation,
        FALSE);
  else if (allocation_ns == time_ns)
    apply_block (self, order->allocations[self->n_allocated++], TRUE);
  else
    {
      StkProcessId process = order->process_ends[self->n_ended++];

      self->live_bytes = stk_subtract (self->live_bytes, self->process_bytes[process]);
      self->has_ended[process] = TRUE;
      self->process = process;
      self->block = NULL;
    }
  self->time_ns = time_ns;
  self->n_steps++;
  return TRUE;
}

gboolean
stk_heap_replay_is_live (const StkHeapReplay *self, StkAllocationId block)
{
  return self->is_allocated[block]
         && !(self->profile->allocations[block].flags & STK_ALLOCATION_FLEETING)
         && !self->has_ended[get_process (self->profile, block)]
         && stk_scope_has_thread (self->scope, self->profile->allocations[block].thread);
}
