#include "analysis/heap-index.h"

#include "analysis/order.h"

static StkProcessId
get_process (const StkProfile *profile, StkAllocationId block)
{
  return profile->threads[profile->allocations[block].thread].process;
}

static void
extend_process (StkHeapIndex *self, StkProcessId process, gint64 time_ns)
{
  self->process_end_ns[process] = MAX (self->process_end_ns[process], time_ns);
}

static void
pair_frees (StkHeapIndex *self, const StkProfile *profile)
{
  g_autofree gint64 *times_ns = g_new (gint64, profile->n_frees);

  self->free_of = g_new (guint32, profile->n_allocations);
  for (StkAllocationId block = 0; block < profile->n_allocations; block++)
    {
      self->free_of[block] = STK_NEVER_FREED;
      extend_process (self, get_process (profile, block), profile->allocations[block].time_ns);
    }

  self->free_order = g_new (guint32, profile->n_frees);
  for (guint32 i = 0; i < profile->n_frees; i++)
    {
      const StkFree *row = &profile->frees[i];

      if (self->free_of[row->allocation] != STK_NEVER_FREED)
        continue;
      self->free_of[row->allocation] = i;
      self->free_order[self->n_frees++] = i;
      times_ns[i] = stk_heap_get_free_time (profile, row);
      extend_process (self, get_process (profile, row->allocation), times_ns[i]);
    }
  stk_order_by_time (self->free_order, self->n_frees, times_ns, sizeof *times_ns);
}

static gpointer
compute_index (const StkProfile *profile)
{
  StkHeapIndex *self = g_new0 (StkHeapIndex, 1);

  self->process_end_ns = g_new (gint64, profile->n_processes);
  for (StkProcessId process = 0; process < profile->n_processes; process++)
    self->process_end_ns[process] = profile->processes[process].end_ns;

  pair_frees (self, profile);
  self->allocation_order =
      stk_order_rows (profile->allocations, profile->n_allocations, sizeof (StkAllocation));
  self->process_end_order =
      stk_order_rows (self->process_end_ns, profile->n_processes, sizeof (gint64));
  return self;
}

static void
free_index (gpointer data)
{
  StkHeapIndex *self = data;

  g_free (self->free_of);
  g_free (self->allocation_order);
  g_free (self->free_order);
  g_free (self->process_end_ns);
  g_free (self->process_end_order);
  g_free (self);
}

const StkHeapIndex *
stk_heap_index_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_index, free_index };

  return stk_profile_derive (profile, &derivation);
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
  return (StkHeapReplay){
    .time_ns = STK_TIME_MIN,
    .profile = profile,
    .index = stk_heap_index_get (profile),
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
  return self->profile->allocations[self->index->allocation_order[self->n_allocated]].time_ns;
}

/* A free has to wait for its own allocation, if that has the same time. */
static gint64
get_next_free_time (const StkHeapReplay *self)
{
  const StkFree *row;

  if (self->n_freed == self->index->n_frees)
    return STK_TIME_MAX;
  row = &self->profile->frees[self->index->free_order[self->n_freed]];
  return self->is_allocated[row->allocation] ? stk_heap_get_free_time (self->profile, row)
                                             : STK_TIME_MAX;
}

static gint64
get_next_end_time (const StkHeapReplay *self)
{
  if (self->n_ended == self->profile->n_processes)
    return STK_TIME_MAX;
  return self->index->process_end_ns[self->index->process_end_order[self->n_ended]];
}

gboolean
stk_heap_replay_step (StkHeapReplay *self, gint64 limit_ns)
{
  const StkHeapIndex *index = self->index;
  gint64 allocation_ns = get_next_allocation_time (self);
  gint64 free_ns = get_next_free_time (self);
  gint64 end_ns = get_next_end_time (self);
  gint64 time_ns = MIN (MIN (allocation_ns, free_ns), end_ns);

  if (time_ns >= limit_ns)
    return FALSE;

  if (free_ns == time_ns)
    apply_block (self, self->profile->frees[index->free_order[self->n_freed++]].allocation, FALSE);
  else if (allocation_ns == time_ns)
    apply_block (self, index->allocation_order[self->n_allocated++], TRUE);
  else
    {
      StkProcessId process = index->process_end_order[self->n_ended++];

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
  return self->is_allocated[block] && !self->has_ended[get_process (self->profile, block)]
         && stk_scope_has_thread (self->scope, self->profile->allocations[block].thread);
}
