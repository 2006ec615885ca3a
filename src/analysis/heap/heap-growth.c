/* Tells a leak from a table or a cache. A site's live bytes are taken at the end of each slice of
 * its process's life. Their floor, the level that they never fall below again, rises all along for
 * a leak, in one step for a table, and only until it is full for a cache.
 */
#include "analysis/heap/heap-growth.h"

#include "analysis/metrics/heap-index.h"
#include "analysis/query/groups.h"

#define N_SLICES 32
#define MIN_PASSING_RISES 3
#define MIN_STEADY_RISES 4
#define MIN_STEADY_SLICES 12
/* Of what was not freed. Less is the wobble of a full cache. */
#define MIN_LATE_SHARE 0.1
/* Of the range. The memory of a shorter process is given back too soon to build up. */
#define MIN_PROCESS_SHARE 0.25

typedef struct
{
  gint64 changes[N_SLICES];
} Slices;

typedef struct
{
  guint32 site;
  StkProcessId process;
  Slices slices;
} ProcessSlices;

typedef struct
{
  gint64 from_ns;
  double slices_per_ns;
} Life;

static Life *
measure_lives (const StkProfile *profile, const StkSelection *selection)
{
  Life *lives = g_new0 (Life, profile->n_processes);
  gint64 from_ns;
  gint64 to_ns;

  stk_selection_get_range (selection, profile, &from_ns, &to_ns);
  for (StkProcessId id = 0; id < profile->n_processes; id++)
    {
      gint64 start_ns = MAX (profile->processes[id].start_ns, from_ns);
      gint64 length_ns = stk_subtract (MIN (profile->processes[id].end_ns, to_ns), start_ns);

      if (stk_fraction (length_ns, to_ns - from_ns) >= MIN_PROCESS_SHARE)
        lives[id] = (Life){ start_ns, N_SLICES / (double) length_ns };
    }
  return lives;
}

static guint
get_slice (const Life *life, gint64 time_ns)
{
  double slice = (double) stk_subtract (time_ns, life->from_ns) * life->slices_per_ns;

  return (guint) CLAMP (slice, 0, N_SLICES - 1);
}

static void
judge (StkHeapSite *site, const Slices *slices)
{
  gint64 floors[N_SLICES + 1] = { 0 };
  gint64 largest_burst = 0;
  guint n_rises = 0;
  guint first = 0;
  guint last = 0;

  for (guint i = 1; i <= N_SLICES; i++)
    floors[i] = stk_add (floors[i - 1], slices->changes[i - 1]);
  for (guint i = N_SLICES - 1; i > 0; i--)
    floors[i] = MIN (floors[i], floors[i + 1]);

  for (guint i = 1; i <= N_SLICES; i++)
    if (floors[i] > floors[i - 1])
      {
        first = n_rises++ == 0 ? i : first;
        last = i;
        /* A burst may straddle two slices. */
        largest_burst = MAX (largest_burst, stk_subtract (floors[i], floors[MAX (i, 2) - 2]));
      }

  if (n_rises < MIN_PASSING_RISES
      || stk_fraction (largest_burst, floors[N_SLICES]) > 1 - MIN_LATE_SHARE)
    return;
  site->growth_bytes = stk_subtract (floors[N_SLICES], largest_burst);
  site->leak = STK_LEAK_PASSING;
  if (n_rises >= MIN_STEADY_RISES && last - first + 1 >= MIN_STEADY_SLICES
      && stk_fraction (floors[N_SLICES / 2], floors[N_SLICES]) <= 1 - MIN_LATE_SHARE)
    site->leak = STK_LEAK_STEADY;
}

static gboolean
counts (const StkProfile *profile,
        const StkHeapIndex *index,
        const StkScope *scope,
        StkAllocationId id)
{
  const StkAllocation *block = &profile->allocations[id];

  return stk_scope_has_time (scope, block->time_ns) && stk_scope_has_thread (scope, block->thread)
         && stk_block_bears_on_growth (block, stk_heap_get_free (profile, index, id));
}

static void
add_block (Slices *slices,
           const StkProfile *profile,
           const StkHeapIndex *index,
           const StkScope *scope,
           const Life *life,
           StkAllocationId id)
{
  const StkAllocation *block = &profile->allocations[id];
  const StkFree *end = stk_heap_get_free (profile, index, id);
  gint64 bytes = stk_to_signed (block->bytes);

  stk_accumulate (&slices->changes[get_slice (life, block->time_ns)], bytes);
  if (end != NULL && end->time_ns < scope->to_ns)
    stk_accumulate (&slices->changes[get_slice (life, stk_heap_get_free_time (profile, end))],
                    -bytes);
}

/* Processes that each allocate once, at different points of their lives, add up to a ramp too. */
static void
require_one_steady_process (StkHeapReport *report, const Life *lives, const StkScope *scope)
{
  const StkProfile *profile = report->profile;
  const StkHeapIndex *index = stk_heap_index_get (profile);
  StkHeapSite *sites = (StkHeapSite *) report->sites->data;
  g_auto (StkGroups) groups =
      stk_groups_new (sizeof (ProcessSlices), G_STRUCT_OFFSET (ProcessSlices, slices));

  for (StkAllocationId id = 0; id < profile->n_allocations; id++)
    {
      const StkAllocation *block = &profile->allocations[id];
      guint32 key[] = { report->site_of_stack[block->stack],
                        profile->threads[block->thread].process };

      if (key[0] != G_MAXUINT32 && sites[key[0]].leak == STK_LEAK_STEADY
          && counts (profile, index, scope, id))
        add_block (&((ProcessSlices *) stk_groups_get (&groups, key))->slices, profile, index,
                   scope, &lives[key[1]], id);
    }

  for (guint i = 0; i < groups.rows->len; i++)
    sites[g_array_index (groups.rows, ProcessSlices, i).site].leak = STK_LEAK_PASSING;
  for (guint i = 0; i < groups.rows->len; i++)
    {
      const ProcessSlices *row = &g_array_index (groups.rows, ProcessSlices, i);
      StkHeapSite alone = { .leak = STK_LEAK_ONCE };

      judge (&alone, &row->slices);
      if (alone.leak == STK_LEAK_STEADY)
        sites[row->site].leak = STK_LEAK_STEADY;
    }
}

void
stk_heap_judge_growth (StkHeapReport *report, const StkSelection *selection, const StkScope *scope)
{
  const StkProfile *profile = report->profile;
  const StkHeapIndex *index = stk_heap_index_get (profile);
  StkHeapSite *sites = (StkHeapSite *) report->sites->data;
  g_autofree Life *lives = measure_lives (profile, selection);
  g_autofree Slices *slices = g_new0 (Slices, report->sites->len);

  for (StkAllocationId id = 0; id < profile->n_allocations; id++)
    {
      const StkAllocation *block = &profile->allocations[id];
      const Life *life = &lives[profile->threads[block->thread].process];
      guint32 site = report->site_of_stack[block->stack];

      if (site != G_MAXUINT32 && sites[site].leak == STK_LEAK_ONCE
          && counts (profile, index, scope, id))
        add_block (&slices[site], profile, index, scope, life, id);
    }

  for (guint site = 0; site < report->sites->len; site++)
    if (sites[site].leak == STK_LEAK_ONCE)
      {
        judge (&sites[site], &slices[site]);
        stk_accumulate (&report->total.growth_bytes, sites[site].growth_bytes);
      }

  if (profile->n_processes > 2)
    require_one_steady_process (report, lives, scope);
}
