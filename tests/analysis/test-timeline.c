#include <math.h>

#include "analysis/findings/findings.h"
#include "analysis/tests.h"
#include "analysis/timeline/mark-lanes.h"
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
  drawn = stk_mark_lanes_list (profile, 0, 0, &(StkBins){ 5000, 10000, 10 });
  g_assert_cmpuint (g_array_index (drawn, guint32, 0), ==, 0);
  g_assert_cmpuint (drawn->len, ==, 1);
}

static void
test_nested_marks (void)
{
  static const StkMark marks[] = {
    { 10, 20, MAIN }, { 12, 5, MAIN }, { 40, 20, MAIN }, { 10, 80, MAIN }, { 0, 100, WORKER }
  };
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES, 100);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GArray) middle = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (marks); i++)
    stk_builder_add_mark (builder, &marks[i]);
  profile = stk_builder_snapshot (builder);

  g_assert_cmpuint (stk_mark_lanes_count (profile, MAIN), ==, 3);
  g_assert_cmpuint (stk_mark_lanes_count (profile, WORKER), ==, 1);
  middle = stk_mark_lanes_list (profile, MAIN, 1, &(StkBins){ 20, 100, 8 });
  g_assert_cmpmem (middle->data, middle->len * sizeof (guint32), ((guint32[]){ 0, 2 }),
                   2 * sizeof (guint32));
}

/* 60 marks, 100 ms apart, that each draw for 8 ms. Every tenth also has 30 ms in @stack and @state,
 * within the mark or just before it.
 */
static char *
find_jank (const char *name, const char *stack, StkThreadState state, gboolean is_before)
{
  g_autoptr (StkBuilder) builder =
      fixture_new (STK_DATA_TIMES | STK_DATA_CPU | STK_DATA_OFF_CPU | STK_DATA_WALL, 6000 * MS);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GPtrArray) findings = NULL;

  for (gint64 i = 0; i < 60; i++)
    {
      const gint64 start_ns = i * 100 * MS, extra_ns = i % 10 == 5 ? 30 * MS : 0;
      const gint64 delay_ns = is_before ? extra_ns : 0;

      if (extra_ns > 0)
        fixture_spend (builder, MAIN, stack, state, start_ns, start_ns + extra_ns);
      fixture_spend (builder, MAIN, "main;draw", STK_STATE_RUNNING, start_ns + extra_ns,
                     start_ns + extra_ns + 8 * MS);
      fixture_spend (builder, MAIN, "main", STK_STATE_POLL, start_ns + extra_ns + 8 * MS,
                     start_ns + 100 * MS);
      stk_builder_add_mark (builder,
                            &(StkMark){ start_ns + delay_ns, extra_ns + 8 * MS - delay_ns, MAIN,
                                        .name = stk_builder_intern (builder, name) });
    }

  profile = stk_builder_snapshot (builder);
  findings = stk_findings_new (profile, all, NULL, NULL);
  for (guint i = 0; i < findings->len; i++)
    {
      const StkFinding *finding = findings->pdata[i];

      if (finding->kind == STK_FINDING_FRAME)
        return g_strdup_printf ("%s %" G_GINT64_FORMAT,
                                stk_function_get_name (profile, finding->function),
                                finding->cost / MS);
    }
  return NULL;
}

static void
test_jank (void)
{
  g_autofree char *request = find_jank ("request", "main;fetch", STK_STATE_DISK, FALSE);
  g_autofree char *timer = find_jank ("frameclock cycle", "main;on_timer", STK_STATE_RUNNING, TRUE);

  g_assert_cmpstr (request, ==, "fetch 180");
  g_assert_cmpstr (timer, ==, "on_timer 180");
  g_assert_null (find_jank ("request", "main;between", STK_STATE_RUNNING, TRUE));
  g_assert_null (find_jank ("frame", "main;draw", STK_STATE_PREEMPTED, FALSE));
}

void
add_timeline_tests (void)
{
  g_test_add_func ("/timeline/states-at-every-zoom", test_states_at_every_zoom);
  g_test_add_func ("/timeline/nested-marks", test_nested_marks);
  g_test_add_func ("/timeline/jank", test_jank);
  g_test_add_func ("/timeline/threads", test_threads);
  g_test_add_func ("/timeline/chart", test_chart);
  g_test_add_func ("/timeline/wait-points-to-holder", test_wait_points_to_holder);
  g_test_add_func ("/timeline/counters-and-heap", test_counters_and_heap);
  g_test_add_func ("/timeline/marks", test_marks);
}
