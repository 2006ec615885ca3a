/* Sampling is thinned when it costs too much, and the totals stay right. */
#include "record/session/overhead.h"
#include "recording.h"

/* Goes on for @n_reviews with @n_busy threads. Unthinned, recording costs @percent of a core. */
static void
run_for (StkOverhead *self, guint n_reviews, guint n_busy, guint percent)
{
  for (guint i = 0; i < n_reviews; i++)
    {
      StkOverheadReading now = self->last;

      now.time_ns += STK_OVERHEAD_INTERVAL;
      now.run_ns += STK_OVERHEAD_INTERVAL * n_busy;
      now.cost_ns += STK_OVERHEAD_INTERVAL * percent / 100 / self->thinning;
      stk_overhead_review (self, now);
    }
}

static void
test_settles_at_budget (void)
{
  for (guint percent = 7; percent <= 35; percent += 7)
    {
      StkOverhead overhead = { 5, 1 };

      run_for (&overhead, 2000, 1, percent);
      g_assert_cmpint (overhead.last.cost_ns * 1000 / overhead.last.run_ns, <=, 52);
      g_assert_cmpint (overhead.last.cost_ns * 1000 / overhead.last.run_ns, >=, 40);
      run_for (&overhead, 100, 1, 1);
      g_assert_cmpuint (overhead.thinning, ==, 1);
    }
}

static void
test_leaves_alone (void)
{
  StkOverhead idle = { 5, 1 }, parallel = { 5, 1 }, burst = { 5, 1 }, unlimited = { 0, 1 };

  run_for (&idle, 1000, 0, 4);
  run_for (&parallel, 1000, 8, 30);
  run_for (&burst, 1, 1, 90);
  run_for (&unlimited, 1000, 1, 90);
  g_assert_cmpint (idle.changed_ns + parallel.changed_ns + burst.changed_ns + unlimited.changed_ns,
                   ==, 0);
}

static Recording *
record_turns (const StkRunOptions *options, const char *budget, const char *program)
{
  return record_timed (options, STK_ARGV ("--budget", budget, "--", scenes (program), "turns"));
}

static void
test_thinned_totals (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_turns (options, "1", "cpu-scenes");

  g_assert_nonnull (stk_profile_get_property (recording->profile, "thinned-percent"));
  assert_cpu_time (recording->profile, recording->run, "early_turns");
  assert_cpu_time (recording->profile, recording->run, "late_turns");
  assert_cpu_time (recording->profile, recording->run, "answer_turns");
}

static void
test_no_budget (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_turns (&as_user, "none", "cpu-scenes");
  g_assert_null (stk_profile_get_property (recording->profile, "thinned-percent"));
}

/* The shell has a timer, but what it starts has only perf. */
static void
test_program_without_timer (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording =
      record_timed (&as_user, STK_ARGV ("--budget", "1", "--", "sh", "-c",
                                        "\"$0\" turns >/dev/null & \"$1\" shares; wait",
                                        scenes ("cpu-scenes"), scenes ("cpu-scenes-static")));
  assert_cpu_time (recording->profile, recording->run, "heavy");
  assert_cpu_time (recording->profile, recording->run, "threaded");
}

/* The main thread has the events whose period is changed. */
static void
test_longer_period (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_timed (
      &as_user, STK_ARGV ("--budget", "1", "--", scenes ("cpu-scenes-static"), "turns-and-work"));

  g_assert_nonnull (stk_profile_get_property (recording->profile, "thinned-percent"));
  assert_cpu_time (recording->profile, recording->run, "light");
}

void
add_budget_tests (void)
{
  g_test_add_func ("/budget/settles", test_settles_at_budget);
  g_test_add_func ("/budget/leaves-alone", test_leaves_alone);
  add_user_tests ("/budget/totals", test_thinned_totals);
  g_test_add_func ("/budget/none", test_no_budget);
  g_test_add_func ("/budget/program-without-timer", test_program_without_timer);
  g_test_add_func ("/budget/longer-period", test_longer_period);
}
