/* Records with perf denied, and compares with what the programs measured themselves. */
#include "record/sources/agent/sampler/last-runs.h"
#include "support/support.h"

#include <sys/personality.h>

#define TOLERANCE_PERCENT 8
#define MS G_GINT64_CONSTANT (1000000)
/* On a busy machine a thread may miss ten ticks in a row, and the next sample gets that time. */
#define MAX_GAP_NS (40.0 * MS)

typedef struct
{
  const char *scenario;
  const char *notice; /* the only one of the sampler's that is due, or NULL */
} WaryCase;

static const char *
get_capture (void)
{
  return stk_test_scratch ("capture.stoker");
}

static const char *
get_program (const char *name)
{
  g_autofree char *path = g_build_filename ("tests/agent/sampler", name, NULL);

  return stk_test_built (path);
}

/* This makes uname() say 2.6. */
static void
pose_as_old_kernel (gpointer unused)
{
  personality (UNAME26);
}

static StkRun *
record_with (const char *option, gboolean is_old_kernel, const char *program, const char *scenario)
{
  StkRunOptions options = { .unprivileged = TRUE,
                            .deny_perf = TRUE,
                            .child_setup = is_old_kernel ? pose_as_old_kernel : NULL };
  StkRun *run = stk_test_run (&options, STK_ARGV ("stoker", "record", option, "-o", get_capture (),
                                                  "--", get_program (program), scenario));

  stk_run_assert_status (run, 0);
  return run;
}

static StkRun *
record (const char *program, const char *scenario)
{
  return record_with ("--collect=cpu,wall,heap,locks", FALSE, program, scenario);
}

static JsonObject *
report_functions (const char *metric)
{
  return stk_test_report (get_capture (), STK_ARGV ("--view", "functions", "--metric", metric));
}

static gint64
get_cost (JsonObject *report, const char *function, const char *column)
{
  JsonObject *row = stk_test_find_row (report, "rows", "function", function);

  return row != NULL ? json_object_get_int_member (row, column) : 0;
}

static gint64
get_total (const char *metric, const char *function)
{
  g_autoptr (JsonObject) report = report_functions (metric);

  return function != NULL ? get_cost (report, function, "total")
                          : json_object_get_int_member (report, "total");
}

static void
assert_cpu (const StkRun *run, const char *function, const char *key)
{
  double expected_ns = stk_run_get_number (run, key);

  stk_assert_within_percent (get_total ("cpu", function), expected_ns,
                             MAX (TOLERANCE_PERCENT, 100 * MAX_GAP_NS / expected_ns));
}

static void
assert_notice (const char *expected)
{
  static const char *const kinds[] = { "sampler-no-timer", "sampler-blocked", "sampler-old-kernel",
                                       "static-program" };
  g_autoptr (JsonObject) summary = stk_test_report (get_capture (), NULL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      JsonObject *notice = stk_test_find_row (summary, "notices", "kind", kinds[i]);

      g_assert_cmpstr (notice != NULL ? kinds[i] : NULL, ==,
                       g_strcmp0 (expected, kinds[i]) == 0 ? expected : NULL);
    }
}

static void
test_everything (void)
{
  g_autoptr (StkRun) run = record ("timed", "everything");

  assert_cpu (run, "first", "first");
  assert_cpu (run, "second", "second");
  assert_cpu (run, NULL, "process");
  stk_assert_within_percent (get_total ("wall", "nap"), stk_run_get_number (run, "nap"),
                             TOLERANCE_PERCENT);
  g_assert_cmpint (get_total ("cpu", "nap"), <, MAX_GAP_NS);
  g_assert_cmpint (get_total ("leaked-bytes", "leak"), ==, 123456);
  g_assert_cmpint (get_total ("lock-wait", "contend"), >, 400 * MS);
  g_assert_cmpint (get_total ("samples", STK_NAME_CUT), ==, 0);
  assert_notice (NULL);
}

static void
test_shares (gconstpointer scenario)
{
  g_autoptr (StkRun) run = record ("timed", scenario);

  assert_cpu (run, "first", "first");
  assert_cpu (run, "second", "second");
}

/* What the kernel spends on starting and ending them is known to none of their clocks in time. */
static void
test_short_lives (gconstpointer scenario)
{
  g_autoptr (StkRun) run = record ("timed", scenario);

  stk_assert_within_percent (get_total ("cpu", "first"), stk_run_get_number (run, "first"), 15);
  assert_cpu (run, "second", "second");
  g_assert_cmpint (get_total ("cpu", STK_NAME_UNKNOWN), <, get_total ("cpu", NULL) / 10);
}

static void
test_bursts (void)
{
  g_autoptr (StkRun) run = record ("timed", "bursts");

  assert_cpu (run, "second", "second");
  g_assert_cmpfloat (get_total ("cpu", "dodge_ticks"), >,
                     stk_run_get_number (run, "first") - MAX_GAP_NS);
}

static void
test_deep (void)
{
  g_autoptr (StkRun) run = record ("timed", "deep");

  stk_assert_within_percent (get_total ("cpu", "main"),
                             stk_run_get_number (run, "first") + stk_run_get_number (run, "second"),
                             TOLERANCE_PERCENT);
  assert_cpu (run, "second", "second");
  assert_cpu (run, "[frames left out]", "second");
  g_assert_cmpint (get_total ("samples", STK_NAME_CUT), ==, 0);
}

static void
test_generated_code (void)
{
  g_autoptr (StkRun) run = record ("timed", "generated");

  assert_cpu (run, "second", "second");
  assert_cpu (run, "main", "second");
}

static void
test_kernel_time (void)
{
  g_autoptr (StkRun) run = record ("timed", "kernel");

  assert_cpu (run, "first", "first");
  assert_cpu (run, "read_much", "second");
  assert_cpu (run, NULL, "process");
}

static void
test_long_call (void)
{
  g_autoptr (StkRun) run = record ("timed", "long-call");

  assert_cpu (run, "main", "process");
  assert_cpu (run, NULL, "process");
}

static void
test_old_kernel (void)
{
  g_autoptr (StkRun) run = record_with ("--collect=cpu", TRUE, "timed", "kernel");

  g_assert_cmpint (get_total ("cpu", "first"), >, stk_run_get_number (run, "first") / 2);
  g_assert_cmpint (get_total ("cpu", "read_much"), <, MAX_GAP_NS);
  assert_cpu (run, NULL, "process");
  assert_notice ("sampler-old-kernel");
}

static void
test_frequency (void)
{
  g_autoptr (StkRun) run = record_with ("--frequency=50", FALSE, "timed", "main-leaves");

  stk_assert_within_percent (get_total ("samples", NULL), 450 / 20.0, 33);
  assert_cpu (run, NULL, "process");
}

static void
test_overhead (void)
{
  g_autoptr (StkRun) run = record_with ("--heap-interval=exact", FALSE, "timed", "churn");
  g_autoptr (JsonObject) report = report_functions ("cpu");
  gint64 total = json_object_get_int_member (report, "total");

  g_assert_cmpint (get_cost (report, STK_NAME_OVERHEAD, "self"), >, total / 2);
  g_assert_cmpint (get_cost (report, "churn", "self"), <, total / 5);
  g_assert_cmpint (get_cost (report, "churn", "total"), >, total * 4 / 5);
}

static void
test_static (void)
{
  g_autoptr (StkRun) run = record ("timed-static", "everything");

  assert_cpu (run, STK_NAME_UNKNOWN, "process");
  assert_notice ("static-program");
}

static void
test_wary (gconstpointer data)
{
  const WaryCase *self = data;
  /* With the heap left out, glibc's own threads never enter the agent. */
  g_autoptr (StkRun) run = record_with ("--collect=cpu", FALSE, "wary", self->scenario);

  assert_cpu (run, "burn", "burn");
  g_assert_cmpint (get_total ("samples", STK_NAME_CUT), <=, 1);
  g_assert_cmpint (get_total ("samples", "on_tick"), <=, 1);
  assert_notice (self->notice);
}

static void
test_foreign_signal (void)
{
  const char *const *command =
      STK_ARGV ("stoker", "record", "-o", get_capture (), "--", "sh", "-c", "kill -33 $$; exit 7");
  g_autoptr (StkRun) plain = stk_test_run (NULL, command + 5);
  g_autoptr (StkRun) recorded =
      stk_test_run (&(StkRunOptions){ .unprivileged = TRUE, .deny_perf = TRUE }, command);

  /* It is fatal, unless some ancestor has left it ignored. */
  stk_run_assert_status (recorded, plain->status);
}

static void
add_to_totals (gpointer totals, StkShare share)
{
  ((gint64 *) totals)[share.stack] += share.weight_ns;
}

/* Threads spend a quarter of their life in stack 1, and the rest in stack 2. */
static void
test_last_runs (void)
{
  const gint64 period_ns = 4 * MS;
  const int n_threads = 20000;

  for (gint64 life_ns = MS; life_ns < 50 * MS; life_ns = life_ns * 5 / 2)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (1);
      StkLastRuns *last_runs = stk_last_runs_new (period_ns);
      gint64 totals[3] = { 0 };

      for (int i = 0; i < n_threads; i++)
        {
          StkSampledLife life = { 0 };

          for (gint64 tick_ns = g_rand_int_range (random, 0, (int) period_ns); tick_ns < life_ns;
               tick_ns += period_ns)
            {
              StkShare sample = { tick_ns < life_ns / 4 ? 1 : 2, tick_ns - life.total_ns };

              stk_sampled_life_add (&life, sample);
              add_to_totals (totals, sample);
            }
          stk_last_runs_share (last_runs, "family", &life, life_ns - life.total_ns, add_to_totals,
                               totals);
        }
      stk_assert_within_percent (totals[1], n_threads * life_ns / 4.0, 5);
      stk_assert_within_percent (totals[1] + totals[2], n_threads * life_ns, 0.1);
      stk_last_runs_free (last_runs);
    }
}

static void
test_last_runs_of_strangers (void)
{
  StkLastRuns *last_runs = stk_last_runs_new (4 * MS);
  StkSampledLife sampled = { 0 };
  gint64 totals[3] = { 0 };

  stk_sampled_life_add (&sampled, (StkShare){ 1, MS });
  for (int i = 0; i < 10; i++)
    stk_last_runs_share (last_runs, "one", &sampled, 0, add_to_totals, totals);
  for (int i = 0; i < 10; i++)
    stk_last_runs_share (last_runs, "another", &(StkSampledLife){ 0 }, MS, add_to_totals, totals);
  g_assert_cmpint (totals[1], ==, 0);
  stk_last_runs_free (last_runs);
}

int
main (int argc, char **argv)
{
  static const WaryCase wary_cases[] = {
    { "masks" },
    { "handlers" },
    { "waits" },
    { "self-profiling" },
    { "held-back", "sampler-blocked" },
    { "interruptions" },
    { "tiny-stacks" },
    { "signal-stacks" },
    { "small-signal-stacks" },
    { "reused-signal-stack" },
    { "handler-places" },
    { "signals-from-thread" },
    { "stack-overflow" },
    { "libc-signals" },
    { "timers" },
    { "timer-limit", "sampler-no-timer" },
    { "children" },
    { "short-waits" },
  };

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/sampler/everything", test_everything);
  g_test_add_data_func ("/sampler/main-leaves", "main-leaves", test_shares);
  g_test_add_data_func ("/sampler/short-threads", "short-threads", test_short_lives);
  g_test_add_data_func ("/sampler/short-processes", "short-processes", test_short_lives);
  g_test_add_func ("/sampler/bursts", test_bursts);
  g_test_add_func ("/sampler/deep", test_deep);
  g_test_add_func ("/sampler/generated-code", test_generated_code);
  g_test_add_func ("/sampler/kernel-time", test_kernel_time);
  g_test_add_func ("/sampler/long-call", test_long_call);
  g_test_add_func ("/sampler/old-kernel", test_old_kernel);
  g_test_add_func ("/sampler/frequency", test_frequency);
  g_test_add_func ("/sampler/overhead", test_overhead);
  g_test_add_func ("/sampler/static", test_static);
  g_test_add_func ("/sampler/foreign-signal", test_foreign_signal);
  g_test_add_func ("/sampler/last-runs/unbiased", test_last_runs);
  g_test_add_func ("/sampler/last-runs/strangers", test_last_runs_of_strangers);
  for (guint i = 0; i < G_N_ELEMENTS (wary_cases); i++)
    {
      g_autofree char *path = g_strconcat ("/sampler/unnoticed/", wary_cases[i].scenario, NULL);

      g_test_add_data_func (path, &wary_cases[i], test_wary);
    }
  return g_test_run ();
}
