#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/account.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/query/order.h"

/* The kernel is asked only when the size changes, but the live heap moves within it. */
#define N_STEPS 200

static const struct
{
  const char *name;
  const char *title;
} parts[STK_N_SIZE_PARTS] = {
  [STK_PART_LIVE_HEAP] = { "live_heap_bytes", N_ ("Live heap") },
  [STK_PART_FREE_HEAP] = { "free_heap_bytes", N_ ("Free in the allocator") },
  [STK_PART_OTHER] = { "other_bytes", N_ ("Other anonymous") },
  [STK_PART_STACKS] = { "stack_bytes", N_ ("Stacks") },
  [STK_PART_FILES] = { "file_bytes", N_ ("Files and shared") },
};

typedef struct
{
  StkSizeAccount *account;
  StkHeapReplay replay;
  gboolean has_arenas;
  gint64 in_arenas;
  gint64 outside;
} Accountant;

const char *
stk_size_part_get_name (StkSizePart part)
{
  return parts[part].name;
}

const char *
stk_size_part_get_title (StkSizePart part)
{
  return _ (parts[part].title);
}

static gint64
get_total (const StkFootprint *row)
{
  return stk_add (stk_add (row->arena_bytes, row->other_bytes),
                  stk_add (row->stack_bytes, row->file_bytes));
}

static StkProcessId
choose_process (const StkProfile *profile, const StkScope *scope)
{
  g_autofree guint8 *is_selected = g_new0 (guint8, profile->n_processes);
  const StkFootprint *largest = NULL;

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    is_selected[profile->threads[id].process] |= stk_scope_has_thread (scope, id);
  for (const StkFootprint *row = profile->footprints;
       row < profile->footprints + profile->n_footprints; row++)
    if (is_selected[row->process] && row->time_ns < scope->to_ns
        && profile->processes[row->process].end_ns > scope->from_ns
        && (largest == NULL || get_total (row) > get_total (largest)))
      largest = row;
  return largest != NULL ? largest->process : 0;
}

/* A live block counts only as far as there is resident memory where it lies. */
static void
add_point (Accountant *self, const StkFootprint *row, gint64 time_ns)
{
  StkSizeAccount *account = self->account;
  StkSizePoint point = { time_ns, .total = get_total (row) };
  gint64 in_arenas, outside;

  while (stk_heap_replay_step (&self->replay, time_ns))
    if (self->replay.block != NULL && self->replay.process == account->process)
      {
        gboolean is_outside =
            self->replay.block->flags & (STK_ALLOCATION_CUSTOM | STK_ALLOCATION_MAPPED);

        stk_accumulate (is_outside || !self->has_arenas ? &self->outside : &self->in_arenas,
                        self->replay.change);
      }

  in_arenas = CLAMP (self->in_arenas, 0, MAX (row->arena_bytes, 0));
  /* Far more than the arenas hold: the blocks stand for others, in an interpreter's pools. */
  outside =
      stk_add (self->outside, self->in_arenas / 2 > in_arenas ? self->in_arenas - in_arenas : 0);
  outside = CLAMP (outside, 0, MAX (row->other_bytes, 0));
  point.bytes[STK_PART_LIVE_HEAP] = stk_add (in_arenas, outside);
  point.bytes[STK_PART_OTHER] = stk_subtract (row->other_bytes, outside);
  stk_accumulate (&point.bytes[self->has_arenas ? STK_PART_FREE_HEAP : STK_PART_OTHER],
                  stk_subtract (row->arena_bytes, in_arenas));
  point.bytes[STK_PART_STACKS] = row->stack_bytes;
  point.bytes[STK_PART_FILES] = row->file_bytes;
  g_array_append_val (account->points, point);
  if (point.total > account->highest.total)
    account->highest = point;
}

StkSizeAccount *
stk_size_account_new (const StkProfile *profile, const StkSelection *selection)
{
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_auto (StkScope) whole = stk_scope_new (profile, all);
  StkProcessId id = choose_process (profile, &scope);
  const StkProcess *process = &profile->processes[id];
  g_autofree guint32 *order = NULL;
  const StkFootprint *last = NULL;
  StkSizeAccount *self;
  Accountant accountant;
  gint64 end_ns, step_ns;

  if (id == 0)
    return NULL;

  self = g_new0 (StkSizeAccount, 1);
  self->process = id;
  self->has_heap = process->leak_check != STK_LEAK_CHECK_NONE
                   || (process->end_ns == STK_TIME_OPEN && (profile->info.data & STK_DATA_HEAP));
  self->points = g_array_new (FALSE, FALSE, sizeof (StkSizePoint));
  stk_selection_get_range (selection, profile, &self->from_ns, &self->to_ns);
  end_ns = MIN (self->to_ns, process->end_ns);
  step_ns = MAX (stk_subtract (self->to_ns, self->from_ns) / N_STEPS, 1);
  accountant =
      (Accountant){ self, stk_heap_replay_new (profile, &whole),
                    self->has_heap && process->leak_check != STK_LEAK_CHECK_OTHER_ALLOCATOR };

  order = stk_order_rows (profile->footprints, profile->n_footprints, sizeof (StkFootprint));
  for (guint32 i = 0; i <= profile->n_footprints; i++)
    {
      const StkFootprint *row = i < profile->n_footprints ? &profile->footprints[order[i]] : NULL;

      if (row != NULL && row->process != id)
        continue;
      for (gint64 time_ns = last != NULL ? MAX (last->time_ns, self->from_ns) : G_MAXINT64;
           time_ns < MIN (row != NULL ? row->time_ns : end_ns, end_ns);
           time_ns = stk_add (time_ns, step_ns))
        add_point (&accountant, last, time_ns);
      last = row;
    }
  if (end_ns < self->to_ns)
    g_array_append_vals (self->points, &(StkSizePoint){ end_ns }, 1);
  stk_heap_replay_clear (&accountant.replay);
  return self;
}

void
stk_size_account_free (StkSizeAccount *self)
{
  g_array_unref (self->points);
  g_free (self);
}
