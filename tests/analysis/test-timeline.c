#include <math.h>

#include "analysis/tests.h"
#include "analysis/timeline/marks.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"

#define WALL (STK_DATA_CPU | STK_DATA_OFF_CPU | STK_DATA_WALL)

/* The worker runs a quarter of every 4 ms for 20 s, and then sleeps for 20 s in one row. */
static StkProfile *
build_busy_profile (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (WALL, 40000 * MS);

  fixture_spend (builder, WORKER, "run;rest", STK_STATE_SLEEP, 20000 * MS, 40000 * MS);
  fixture_spend (builder, MAIN, "main", STK_STATE_CONDITION, 0, 40000 * MS);
  for (gint64 time_ns = 0; time_ns < 20000 * MS; time_ns += 4 * MS)
    {
      fixture_spend (builder, WORKER, "run;work", STK_STATE_RUNNING, time_ns, time_ns + MS);
      fixture_spend (builder, WORKER, "run;poll", STK_STATE_POLL, time_ns + MS, time_ns + 4 * MS);
    }
  return stk_builder_snapshot (builder);
}

static void
test_states_at_every_zoom (void)
{
  g_autoptr (StkProfile) profile = build_busy_profile ();
  StkStateBin bins[10];

  for (gint64 length_ns = 40 * MS; length_ns <= 20000 * MS; length_ns *= 2)
    {
      stk_timeline_bin_states (profile, WORKER,
                               &(StkBins){ 20000 * MS - length_ns, 20000 * MS, 10 }, bins);
      for (guint i = 0; i < G_N_ELEMENTS (bins); i++)
        {
          g_assert_cmpfloat_with_epsilon (bins[i].shares[STK_STATE_RUNNING], 0.25, 0.01);
          g_assert_cmpfloat_with_epsilon (bins[i].shares[STK_STATE_POLL], 0.75, 0.01);
        }
    }

  stk_timeline_bin_states (profile, WORKER, &(StkBins){ 39995 * MS, 40005 * MS, 10 }, bins);
  g_assert_cmpfloat_with_epsilon (bins[4].shares[STK_STATE_SLEEP], 1, 1e-4);
  g_assert_cmpfloat (bins[5].shares[STK_STATE_SLEEP], ==, 0);
  stk_timeline_bin_states (profile, WORKER, &(StkBins){ MS, MS, 10 }, bins);
  g_assert_cmpfloat (bins[0].shares[STK_STATE_RUNNING], ==, 0);
}

static void
test_threads (void)
{
  g_autoptr (StkProfile) profile = build_busy_profile ();
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_OFF_CPU);
  g_autoptr (GArray) times = NULL;
  const StkThreadTime *first;

  selection->to_ns = 30000 * MS;
  times = stk_thread_times_new (profile, selection, NULL, NULL);
  first = &g_array_index (times, StkThreadTime, 0);
  g_assert_true (times->len == 3 && first->thread == WORKER);
  g_assert_cmpint (first->state_ns[STK_STATE_SLEEP], ==, 10000 * MS);
  g_assert_cmpint (first->value, ==, 25000 * MS);
  selection->states = 1U << STK_STATE_POLL;
  g_assert_cmpint (fixture_total (profile, selection, STK_METRIC_WALL), ==, 15000 * MS);
}

static void
test_chart (void)
{
  g_autoptr (StkProfile) profile = build_busy_profile ();
  g_autoptr (GArray) close =
      stk_chart_layout (profile, NULL, WORKER, &(StkBins){ 0, 8 * MS, 800 }, 10);
  g_autoptr (GArray) far =
      stk_chart_layout (profile, NULL, WORKER, &(StkBins){ 0, 50000 * MS, 100 }, 10);
  const StkChartBox *boxes = (const StkChartBox *) close->data;

  g_assert_cmpuint (close->len, ==, 5);
  g_assert_true (boxes[0].depth == 0 && boxes[0].from_ns == 0 && boxes[0].to_ns == 8 * MS);
  g_assert_true (boxes[2].depth == 1 && boxes[2].from_ns == MS && boxes[2].to_ns == 4 * MS);
  assert_function (profile, boxes[2].function, "poll");
  g_assert_cmpuint (far->len, <=, 100);
  stk_assert_within_percent (g_array_index (far, StkChartBox, 0).to_ns, 40000 * MS, 2);

  g_assert_cmpuint (stk_timeline_find_sample (profile, WORKER, 30000 * MS, 0)->state, ==,
                    STK_STATE_SLEEP);
  g_assert_null (stk_timeline_find_sample (profile, HELPER, MS, MS));
}

static void
test_wait_points_to_holder (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_LOCKS, 100);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "lock", 0);
  g_autoptr (StkProfile) profile = NULL;
  StkThreadId holder;

  fixture_wait (builder, (StkWait){ .lock = lock, .thread = WORKER, .holder = MAIN }, "run", 10,
                50);
  fixture_blame (builder, lock, HELPER, "second", 30, 50);
  profile = stk_builder_snapshot (builder);

  g_assert_nonnull (stk_timeline_find_wait (profile, WORKER, 20, 0, &holder));
  g_assert_cmpuint (holder, ==, MAIN);
  g_assert_nonnull (stk_timeline_find_wait (profile, WORKER, 52, 5, &holder));
  g_assert_cmpuint (holder, ==, HELPER);
  g_assert_null (stk_timeline_find_wait (profile, WORKER, 60, 5, &holder));
}

static void
test_counters_and_heap (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_HEAP, 4000);
  StkCounterId counter = stk_builder_intern_counter (
      builder, &(StkCounter){ .name = stk_builder_intern (builder, "queue") });
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GArray) summaries = NULL;
  const StkBins bins = { 0, 4000, 4 };
  double values[4];

  for (int time_ns = 2999; time_ns >= 1000; time_ns--)
    stk_builder_add_reading (builder,
                             &(StkReading){ time_ns, time_ns == 1400 ? 2001 : 1, counter });
  fixture_free (builder, MAIN, "main", 1600, fixture_allocate (builder, MAIN, "main", 1500, 64));
  profile = stk_builder_snapshot (builder);

  g_assert_cmpfloat (stk_timeline_bin_counter (profile, counter, &bins, values), ==, 2001);
  g_assert_true (isnan (values[0]) && values[1] == 2001 && values[2] == 1 && values[3] == 1);
  stk_timeline_bin_heap (profile, &bins, values);
  g_assert_true (values[1] == 64 && values[2] == 0);
  summaries = stk_counters_summarize (profile, all);
  g_assert_cmpfloat_with_epsilon (g_array_index (summaries, StkCounterSummary, 0).mean, 2, 1e-6);
}

static void
test_marks (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (0, 10000);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  StkStringId frame = stk_builder_intern (builder, "frame");
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GArray) marks = NULL;
  g_autoptr (GArray) groups = NULL;
  g_autoptr (GArray) drawn = NULL;
  const StkMarkGroup *group;

  stk_builder_add_mark (builder,
                        &(StkMark){ 0, 10000, .name = stk_builder_intern (builder, "run") });
  for (int i = 0; i < 1000; i++)
    stk_builder_add_mark (builder, &(StkMark){ 10 * i, 1 + i % 3, WORKER, .name = frame });
  profile = stk_builder_snapshot (builder);

  selection->from_ns = 5000;
  marks = stk_marks_list (profile, selection);
  groups = stk_marks_group (profile, marks);
  group = &g_array_index (groups, StkMarkGroup, 1);
  g_assert_true (group->count == 500 && group->min_ns == 1 && group->median_ns == 2
                 && group->max_ns == 3);
  drawn = stk_timeline_list_marks (profile, &(StkBins){ 5000, 10000, 10 });
  g_assert_cmpuint (g_array_index (drawn, guint32, 0), ==, 0);
  g_assert_true (drawn->len > 10 && drawn->len < 50);
}

void
add_timeline_tests (void)
{
  g_test_add_func ("/timeline/states-at-every-zoom", test_states_at_every_zoom);
  g_test_add_func ("/timeline/threads", test_threads);
  g_test_add_func ("/timeline/chart", test_chart);
  g_test_add_func ("/timeline/wait-points-to-holder", test_wait_points_to_holder);
  g_test_add_func ("/timeline/counters-and-heap", test_counters_and_heap);
  g_test_add_func ("/timeline/marks", test_marks);
}
