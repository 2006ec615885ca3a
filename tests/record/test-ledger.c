/* The ledger, fed with timelines whose right answers are exact. */
#include "record/time/ledger.h"
#include "recording.h"

#define MS STK_MILLISECOND

typedef struct
{
  StkLedgerTotals totals;
  StkLedgerRules rules;
  StkLedger ledger;
  gint64 now_ns;
} Fixture;

static void
set_up (Fixture *self, gconstpointer sampling)
{
  StkBuilder *builder = stk_builder_new ();
  StkProcessId process = stk_builder_add_process (builder, 1, "p", 0);

  self->rules =
      (StkLedgerRules){ builder, &self->totals, GPOINTER_TO_INT (sampling), MS, TRUE, TRUE };
  self->ledger = (StkLedger){ &self->rules, stk_builder_add_thread (builder, process, 1, "t", 0) };
}

static void
tear_down (Fixture *self, gconstpointer data)
{
  stk_builder_free (self->rules.builder);
}

static StkStackId
in (Fixture *self, const char *function)
{
  StkBuilder *builder = self->rules.builder;
  StkStackId root =
      stk_builder_intern_stack (builder, 0, stk_builder_intern_pseudo_frame (builder, "start"));

  return stk_builder_intern_stack (builder, root,
                                   stk_builder_intern_pseudo_frame (builder, function));
}

static StkStretch
pass (Fixture *self, gint64 length_ns)
{
  self->now_ns += length_ns;
  return stk_stretch_between (self->now_ns - length_ns, self->now_ns);
}

/* Runs for @n_periods, with a sample after each unless @function is NULL. */
static void
run (Fixture *self, const char *function, guint n_periods)
{
  for (guint i = 0; i < n_periods; i++)
    {
      stk_ledger_add_run (&self->ledger, pass (self, MS));
      if (function != NULL)
        stk_ledger_add_perf_sample (
            &self->ledger,
            &(StkCpuSample){ self->now_ns, MS, in (self, function), in (self, function) });
    }
}

static void
sleep_in (Fixture *self, const char *function, gint64 length_ns, gboolean is_caught)
{
  StkSleepSite site = { in (self, function), STK_STATE_SLEEP };

  stk_ledger_add_sleep (&self->ledger, pass (self, length_ns), length_ns, is_caught ? &site : NULL);
}

static StkProfile *
finish (Fixture *self)
{
  StkProfile *profile;

  stk_ledger_close (&self->ledger);
  profile = stk_builder_snapshot (self->rules.builder);
  g_assert_cmpint (weigh (profile, NULL), ==, self->now_ns);
  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    g_assert_true (row->span_ns == 0 || row->weight_ns <= row->span_ns);
  return profile;
}

static void
test_kernel_time (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  run (self, "before", 50);
  run (self, NULL, 100);
  stk_ledger_settle (&self->ledger);
  run (self, "after", 50);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";before;"), ==, 50 * MS);
  g_assert_cmpint (weigh (profile, "^;\\[kernel\\];$"), >=, 99 * MS);
  g_assert_cmpint (count_samples (profile, NULL), ==, 100);
}

static void
tick (Fixture *self, const char *function, gboolean is_in_kernel)
{
  stk_ledger_add_timer_sample (
      &self->ledger, &(StkCpuSample){ self->now_ns, 4 * MS, in (self, function),
                                      in (self, function), .is_in_kernel = is_in_kernel });
}

/* Perf samples "compute" alone, and the timer has both. */
static void
test_kernel_time_with_timer (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 1; i <= 100; i++)
    {
      run (self, "compute", 4);
      tick (self, "compute", FALSE);
      run (self, NULL, 4);
      tick (self, i % 4 == 0 ? "write" : "read", TRUE);
      stk_ledger_settle (&self->ledger);
      if (i % 25 == 0)
        stk_ledger_flush (&self->ledger, self->now_ns);
    }
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";compute;"), ==, 400 * MS);
  g_assert_cmpint (weigh (profile, ";read;"), ==, 300 * MS);
  g_assert_cmpint (weigh (profile, ";write;"), ==, 100 * MS);
}

/* A fifth of the time is the kernel's, but only one tick in 32 falls there. */
static void
test_rare_kernel_ticks (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i <= 320; i++)
    {
      run (self, "compute", 4);
      run (self, NULL, 1);
      tick (self, i % 32 == 0 ? "write" : "compute", i % 32 == 0);
      tick (self, "compute", FALSE);
      if (i % 8 == 0)
        stk_ledger_flush (&self->ledger, self->now_ns);
    }
  profile = finish (self);

  stk_assert_within_percent (weigh (profile, ";compute;"), 321 * 4 * MS, 1);
}

/* As when perf was paused for a while, and the recorder hears of the ticks too late to know. */
static void
test_perf_falls_silent (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  run (self, NULL, 4);
  tick (self, "write", TRUE);
  for (guint i = 1; i <= 80; i++)
    {
      run (self, i % 8 == 0 ? "compute" : NULL, 4);
      tick (self, "compute", FALSE);
      if (i % 8 == 0)
        stk_ledger_flush (&self->ledger, self->now_ns);
    }
  profile = finish (self);

  stk_assert_within_percent (weigh (profile, ";compute;"), 80 * 4 * MS, 1);
}

static void
test_timer_ahead_of_perf (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  for (self->now_ns = 4 * MS; self->now_ns <= 200 * MS; self->now_ns += 4 * MS)
    tick (self, "read", TRUE);
  stk_ledger_flush (&self->ledger, self->now_ns);
  self->now_ns = 0;
  run (self, NULL, 200);
  run (self, "compute", 100);
  stk_ledger_flush (&self->ledger, self->now_ns);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";read;"), ==, 200 * MS);
}

static void
test_timer_stands_in (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < 30; i++)
    {
      if (i == 10)
        g_assert_true (stk_ledger_prefer_timer (&self->ledger, self->now_ns, 40 * MS));
      run (self, "by-perf", 4);
      tick (self, "by-timer", FALSE);
    }
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";by-perf;"), ==, 80 * MS);
  g_assert_cmpint (weigh (profile, ";by-timer;"), ==, 40 * MS);
}

static void
test_exit (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  run (self, "compute", 20);
  tick (self, "compute", FALSE);
  run (self, NULL, 31);
  stk_ledger_add_unseen (&self->ledger, (StkStretch){ 0 }, 0);
  stk_ledger_see_exit (&self->ledger, stk_stretch_between (21 * MS, self->now_ns), 0);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, "^;\\[exit\\];$"), ==, 30 * MS);
  g_assert_cmpint (self->ledger.credit.end_ns, ==, self->now_ns);
}

static void
test_lost_samples (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  run (self, "before", 10);
  stk_ledger_see_loss (&self->ledger, self->now_ns);
  run (self, NULL, 100);
  run (self, "after", 10);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, "^;\\[unknown\\];$"), ==, 100 * MS);
}

static void
test_delayed_samples (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;
  StkStackId stack = in (self, "late");

  run (self, NULL, 100);
  stk_ledger_flush (&self->ledger, self->now_ns);
  stk_ledger_add_timer_sample (&self->ledger, &(StkCpuSample){ 60 * MS, 60 * MS, stack, stack });
  stk_ledger_flush (&self->ledger, self->now_ns);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";late;"), ==, 61 * MS);
  g_assert_cmpint (weigh (profile, "unknown"), ==, 39 * MS);
}

/* The timer's signal arrives only when the system call returns. */
static void
test_long_system_call (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;
  StkStackId stack = in (self, "read");

  run (self, NULL, 1);
  stk_ledger_add_timer_sample (&self->ledger, &(StkCpuSample){ MS, MS, stack, stack });
  for (guint i = 0; i < 5; i++)
    {
      run (self, NULL, 200);
      stk_ledger_flush (&self->ledger, self->now_ns);
    }
  stk_ledger_add_timer_sample (&self->ledger,
                               &(StkCpuSample){ self->now_ns, 1000 * MS, stack, stack });
  profile = finish (self);

  g_assert_cmpint (weigh (profile, "unknown"), ==, 0);
}

static void
test_uncaught_sleeps (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < 1000; i++)
    {
      sleep_in (self, "brief", MS / 10, i % 97 == 50);
      sleep_in (self, "longer", MS, i % 11 == 5);
    }
  sleep_in (self, "unlike-any", 40 * MS, FALSE);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";brief;"), ==, 100 * MS);
  g_assert_cmpint (weigh (profile, ";longer;"), ==, 1000 * MS);
  g_assert_cmpint (weigh (profile, "unknown", .states = 1U << STK_STATE_OTHER_WAIT), ==, 40 * MS);
  g_assert_cmpuint (profile->n_samples, <, 250);
}

static void
test_preemption (Fixture *self, gconstpointer data)
{
  g_autoptr (StkProfile) profile = NULL;

  run (self, "first", 3);
  stk_ledger_add_preemption (&self->ledger, pass (self, 20 * MS));
  run (self, "second", 3);
  profile = finish (self);

  g_assert_cmpint (weigh (profile, ";first;", .states = 1U << STK_STATE_PREEMPTED), ==, 20 * MS);
}

void
add_ledger_tests (void)
{
  gconstpointer user_only = GINT_TO_POINTER (STK_SAMPLING_USER_ONLY);

  g_test_add ("/ledger/kernel-time", Fixture, user_only, set_up, test_kernel_time, tear_down);
  g_test_add ("/ledger/kernel-time-with-timer", Fixture, user_only, set_up,
              test_kernel_time_with_timer, tear_down);
  g_test_add ("/ledger/perf-falls-silent", Fixture, user_only, set_up, test_perf_falls_silent,
              tear_down);
  g_test_add ("/ledger/rare-kernel-ticks", Fixture, user_only, set_up, test_rare_kernel_ticks,
              tear_down);
  g_test_add ("/ledger/timer-stands-in", Fixture, user_only, set_up, test_timer_stands_in,
              tear_down);
  g_test_add ("/ledger/timer-ahead-of-perf", Fixture, user_only, set_up, test_timer_ahead_of_perf,
              tear_down);
  g_test_add ("/ledger/exit", Fixture, user_only, set_up, test_exit, tear_down);
  g_test_add ("/ledger/lost-samples", Fixture, user_only, set_up, test_lost_samples, tear_down);
  g_test_add ("/ledger/delayed-samples", Fixture, GINT_TO_POINTER (STK_SAMPLING_DELAYED), set_up,
              test_delayed_samples, tear_down);
  g_test_add ("/ledger/long-system-call", Fixture, GINT_TO_POINTER (STK_SAMPLING_DELAYED), set_up,
              test_long_system_call, tear_down);
  g_test_add ("/ledger/uncaught-sleeps", Fixture, user_only, set_up, test_uncaught_sleeps,
              tear_down);
  g_test_add ("/ledger/preemption", Fixture, user_only, set_up, test_preemption, tear_down);
}
