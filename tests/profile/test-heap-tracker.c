#include "profile/heap-tracker.h"

#define N_EVENTS 200000
#define N_SLOTS 64
#define N_STACKS 4

typedef struct
{
  guint64 bytes[N_STACKS];
  guint64 count[N_STACKS];
  guint64 leaked_bytes[N_STACKS];
  guint64 peak_bytes[N_STACKS];
  guint64 temporary_count[N_STACKS];
  guint64 cross_thread_count[N_STACKS];
} Totals;

static StkProfile *
track_random_heap (guint64 n_unfolded)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (7);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkHeapTracker) tracker = stk_heap_tracker_new (builder, n_unfolded);
  StkBlockHandle slots[N_SLOTS] = { 0 };

  for (gint64 i = 0; i < N_EVENTS; i++)
    {
      StkBlockHandle *slot = &slots[g_rand_int_range (random, 0, N_SLOTS)];
      StkThreadId thread = g_rand_int_range (random, 0, 50) == 0;
      guint64 size = g_rand_int_range (random, 0, 5000);
      gint64 time_ns = i / 10 * 10000; /* with ties */

      if (*slot == 0)
        *slot = stk_heap_tracker_allocate (
            tracker, &(StkAllocation){ time_ns, size, size, 1, size % N_STACKS, thread });
      else
        {
          stk_heap_tracker_release (tracker, *slot,
                                    &(StkFree){ time_ns, .thread = thread,
                                                .flags = size % 3 == 0 ? STK_FREE_TEMPORARY : 0 });
          *slot = 0;
        }
    }
  stk_heap_tracker_flush (tracker);
  return stk_builder_snapshot (builder);
}

typedef struct
{
  gint64 time_ns;
  gint64 bytes;
  StkStackId stack;
} Change;

static int
compare_changes (gconstpointer a, gconstpointer b)
{
  return ((const Change *) a)->time_ns < ((const Change *) b)->time_ns ? -1 : 1;
}

static void
replay (GArray *changes, Totals *totals)
{
  gint64 live = 0;
  gint64 peak = 0;

  g_array_sort (changes, compare_changes);
  for (guint i = 0; i < changes->len; i++)
    {
      const Change *change = &g_array_index (changes, Change, i);

      totals->leaked_bytes[change->stack] += change->bytes;
      live += change->bytes;
      if (live > peak)
        memcpy (totals->peak_bytes, totals->leaked_bytes, sizeof totals->peak_bytes);
      peak = MAX (peak, live);
    }
}

static Totals
add_up (const StkProfile *profile)
{
  g_autoptr (GArray) changes = g_array_new (FALSE, FALSE, sizeof (Change));
  Totals totals = { 0 };

  for (const StkAllocation *row = profile->allocations;
       row < profile->allocations + profile->n_allocations; row++)
    {
      Change change = { row->time_ns, (gint64) row->bytes, row->stack };

      totals.bytes[row->stack] += row->bytes;
      totals.count[row->stack] += row->count;
      g_array_append_val (changes, change);
    }
  for (const StkFree *row = profile->frees; row < profile->frees + profile->n_frees; row++)
    {
      const StkAllocation *block = &profile->allocations[row->allocation];
      Change change = { row->time_ns, -(gint64) block->bytes, block->stack };

      g_assert_cmpint (row->time_ns, >, block->time_ns);
      totals.temporary_count[block->stack] += (row->flags & STK_FREE_TEMPORARY) != 0;
      totals.cross_thread_count[block->stack] += row->thread != block->thread;
      g_array_append_val (changes, change);
    }
  for (const StkChurn *row = profile->churns; row < profile->churns + profile->n_churns; row++)
    {
      totals.bytes[row->stack] += row->bytes;
      totals.count[row->stack] += row->count;
      totals.temporary_count[row->stack] += row->temporary_count;
    }
  replay (changes, &totals);
  return totals;
}

static void
test_folding_changes_no_answer (void)
{
  g_autoptr (StkProfile) plain = track_random_heap (G_MAXUINT64);
  g_autoptr (StkProfile) folded = track_random_heap (100);
  Totals expected = add_up (plain);
  Totals actual = add_up (folded);

  g_assert_cmpuint (plain->n_churns, ==, 0);
  g_assert_cmpuint (folded->n_allocations + folded->n_churns, <, plain->n_allocations / 5);
  g_assert_cmpuint (expected.peak_bytes[0], >, 0);
  g_assert_cmpmem (&actual, sizeof actual, &expected, sizeof expected);
}

static void
test_abandoned_block_leaves_the_peak (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkHeapTracker) tracker = stk_heap_tracker_new (builder, 0);
  g_autoptr (StkProfile) profile = NULL;
  StkBlockHandle block;

  stk_heap_tracker_abandon (
      tracker, stk_heap_tracker_allocate (tracker, &(StkAllocation){ 1, 1000, 1000, 1 }));
  block = stk_heap_tracker_allocate (tracker, &(StkAllocation){ 2, 10, 10, 1 });
  stk_heap_tracker_release (tracker, block, &(StkFree){ 5 });
  stk_heap_tracker_flush (tracker);
  profile = stk_builder_snapshot (builder);

  g_assert_cmpuint (profile->n_allocations, ==, 1);
  g_assert_cmpuint (profile->n_frees, ==, 0);
  g_assert_cmpuint (profile->n_churns, ==, 1);
  g_assert_cmpint (profile->churns[0].mean_lifetime_ns, ==, 3);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/heap-tracker/folding-changes-no-answer", test_folding_changes_no_answer);
  g_test_add_func ("/heap-tracker/abandoned-block-leaves-the-peak",
                   test_abandoned_block_leaves_the_peak);
  return g_test_run ();
}
