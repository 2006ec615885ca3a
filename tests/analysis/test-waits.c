/* The critical path, idle waits and gains, on schedules whose answers are known. */
#include "analysis/edit/trim.h"
#include "analysis/findings/findings.h"
#include "analysis/query/names.h"
#include "analysis/tests.h"
#include "analysis/waits/gain.h"
#include "analysis/waits/idle.h"
#include "analysis/waits/overlaps.h"
#include "analysis/waits/schedule.h"
#include "analysis/waits/waits.h"
#include "profile/goroutines.h"

#define TIMES (STK_DATA_CPU | STK_DATA_OFF_CPU | STK_DATA_WALL)

static void
run (StkBuilder *builder, StkThreadId thread, const char *stack, int from_ms, int to_ms)
{
  fixture_spend (builder, thread, stack, STK_STATE_RUNNING, from_ms * MS, to_ms * MS);
}

/* @wait gives the thread, the waker, the state and the flags. */
static void
await (StkBuilder *builder, StkWakeup wait, const char *stack, int from_ms, int to_ms)
{
  wait.time_ns = from_ms * MS;
  wait.span_ns = (to_ms - from_ms) * MS;
  wait.wait_ns = wait.wait_ns != 0 ? wait.wait_ns : wait.span_ns;
  wait.count = 1;
  wait.stack = fixture_stack (builder, stack);
  stk_builder_add_wakeup (builder, &wait);
  stk_builder_add_sample (builder, &(StkSample){ wait.time_ns, wait.span_ns, wait.wait_ns,
                                                 wait.stack, wait.thread, 0, wait.state });
}

static void
join (StkBuilder *builder, StkThreadId thread, int from_ms, int to_ms, int ended_ms)
{
  stk_builder_edit_thread (builder, thread)->end_ns = ended_ms * MS;
  await (builder,
         (StkWakeup){
             .thread = MAIN, .waker = thread, .state = STK_STATE_JOIN, .flags = STK_WAKEUP_END },
         "main;join", from_ms, to_ms);
}

static gint64
get_critical_ms (const StkProfile *profile, const char *function)
{
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  stk_selection_add_pattern (selection, STK_TRANSFORM_FOCUS, function, NULL);
  selection->metric = g_strdup (STK_METRIC_CRITICAL);
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  return tree->nodes[0].total / MS;
}

static gint64
get_gain_ms (const StkProfile *profile, const char *name)
{
  StkFunctionId function = 1;

  while (!g_str_equal (stk_profile_get_function_name (profile, function), name))
    function++;
  return (stk_gain_estimate (profile, function) + MS / 2) / MS;
}

static void
test_next_bottleneck (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  run (builder, WORKER, "slow", 0, 900);
  run (builder, HELPER, "quick", 0, 600);
  join (builder, WORKER, 0, 900, 900);
  join (builder, HELPER, 900, 900, 600);
  run (builder, MAIN, "main;finish", 900, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "slow"), ==, 900);
  g_assert_cmpint (get_critical_ms (profile, "quick"), ==, 0);
  g_assert_cmpint (get_gain_ms (profile, "slow"), ==, 300);
  g_assert_cmpint (get_gain_ms (profile, "quick"), ==, 0);
  g_assert_cmpint (get_gain_ms (profile, "finish"), ==, 100);
}

/* The runtime's thread stops the program for a moment, after a long wait for its own timer. */
static void
test_safepoint (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup wait = { .thread = WORKER,
                     .state = STK_STATE_CONDITION,
                     .flags = STK_WAKEUP_TIMED_OUT };

  await (builder, wait, "[runtime];rest@libc.so.6", 0, 800);
  run (builder, WORKER, "[runtime]", 800, 801);
  stk_builder_edit_thread (builder, WORKER)->end_ns = 801 * MS;
  run (builder, MAIN, "main;crunch", 0, 800);
  wait = (StkWakeup){ .thread = MAIN,
                      .waker = WORKER,
                      .state = STK_STATE_CONDITION,
                      .waker_stack = fixture_stack (builder, "[runtime];signal@libc.so.6") };
  await (builder, wait, "main;pause", 800, 801);
  run (builder, MAIN, "main;crunch", 801, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "crunch"), ==, 999);
  g_assert_cmpint (get_gain_ms (profile, "crunch"), ==, 1000);
}

/* The first write sleeps until the reader has made room. The second only copies. */
static void
test_back_pressure (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup write = {
    .thread = MAIN, .waker = WORKER, .state = STK_STATE_PIPE, .flags = STK_WAKEUP_OUTPUT
  };

  run (builder, WORKER, "digest", 0, 1000);
  await (builder, write, "main;send", 0, 700);
  run (builder, MAIN, "main;copy", 700, 1000);
  write.time_ns = 700 * MS;
  write.span_ns = write.wait_ns = 300 * MS;
  write.count = 1;
  stk_builder_add_wakeup (builder, &write);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "digest"), ==, 700);
  g_assert_cmpint (get_critical_ms (profile, "copy"), ==, 300);
  g_assert_cmpint (get_gain_ms (profile, "digest"), ==, 700);
}

/* Without perf, samples are further apart than the replay's steps, and brief sleeps are merged. */
static void
test_sparse_samples (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 400 * MS);
  StkStackId crunch = fixture_stack (builder, "main;crunch");

  stk_builder_add_sample (builder,
                          &(StkSample){ 0, 400 * MS, 4 * MS, fixture_stack (builder, "main;nap"),
                                        MAIN, 0, STK_STATE_SLEEP });
  for (int i = 1; i < 100; i++)
    stk_builder_add_sample (
        builder, &(StkSample){ 4 * MS * i, 0, 4 * MS, crunch, MAIN, 1, STK_STATE_RUNNING });

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpfloat_with_epsilon (get_gain_ms (profile, "crunch"), 396, 2);
}

/* The work that main waits for is no part of its own. */
static void
test_gain_of_joiner (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  run (builder, MAIN, "main", 0, 300);
  stk_builder_edit_thread (builder, WORKER)->start_ns = 300 * MS;
  stk_builder_edit_thread (builder, WORKER)->end_ns = 1000 * MS;
  run (builder, WORKER, "crunch", 300, 1000);
  await (builder,
         (StkWakeup){
             .thread = MAIN, .waker = WORKER, .state = STK_STATE_JOIN, .flags = STK_WAKEUP_END },
         "main;pthread_join@/lib/libc.so.6", 300, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  assert_function (profile, ((const StkFinding *) findings->pdata[0])->function, "crunch");
  g_assert_cmpint (((const StkFinding *) findings->pdata[0])->gain_ns / MS, ==, 700);
}

static void
test_one_cpu (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  stk_builder_set_property (builder, STK_PROPERTY_CPUS, "64");
  stk_builder_set_property (builder, STK_PROPERTY_USABLE_CPUS, "1");
  run (builder, HELPER, "quick", 0, 400);
  fixture_spend (builder, WORKER, "slow", STK_STATE_PREEMPTED, 0, 400 * MS);
  run (builder, WORKER, "slow", 400, 1000);
  join (builder, WORKER, 0, 1000, 1000);
  join (builder, HELPER, 1000, 1000, 400);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "quick"), ==, 400);
  g_assert_cmpint (get_gain_ms (profile, "slow"), ==, 600);
}

static void
test_dismissed_thread (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  run (builder, WORKER, "scrub", 0, 1000);
  fixture_spend (builder, MAIN, "main;back_off", STK_STATE_SLEEP, 0, 998 * MS);
  join (builder, WORKER, 998, 1000, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "back_off"), ==, 998);
  g_assert_cmpint (get_gain_ms (profile, "back_off"), ==, 998);
}

static void
test_dismissed_in_turn (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  run (builder, MAIN, "main;load", 0, 900);
  fixture_spend (builder, WORKER, "nap", STK_STATE_SLEEP, 0, 1000 * MS);
  run (builder, HELPER, "scrub", 0, 910);
  join (builder, WORKER, 900, 1000, 1000);
  join (builder, HELPER, 1000, 1000, 910);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "load"), ==, 900);
}

static void
test_late_end (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  run (builder, MAIN, "main;load", 0, 880);
  fixture_spend (builder, WORKER, "rest", STK_STATE_CONDITION, 0, 900 * MS);
  for (StkThreadId id = MAIN; id <= HELPER; id++)
    stk_builder_edit_thread (builder, id)->end_ns = (id == MAIN ? 880 : 900) * MS;

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "load"), >=, 880);
}

static void
test_heartbeat (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup beat = { .thread = WORKER,
                     .state = STK_STATE_CONDITION,
                     .flags = STK_WAKEUP_TIMED_OUT };

  for (int ms = 0; ms < 900; ms += 100)
    await (builder, beat, "pause", ms, ms + 100);
  await (builder, (StkWakeup){ .thread = WORKER, .waker = MAIN, .state = STK_STATE_CONDITION },
         "pause", 900, 950);
  run (builder, WORKER, "leave", 950, 1000);
  run (builder, MAIN, "main;load", 0, 950);
  join (builder, WORKER, 950, 1000, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "load"), ==, 950);
}

static void
test_periodic_holder (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  for (int ms = 0; ms < 1000; ms += 100)
    {
      run (builder, MAIN, "serve", ms, ms + 70);
      await (builder, (StkWakeup){ .thread = MAIN, .waker = WORKER, .state = STK_STATE_LOCK },
             "look_up", ms + 70, ms + 100);
      fixture_spend (builder, WORKER, "pause", STK_STATE_SLEEP, ms * MS, (ms + 70) * MS);
      run (builder, WORKER, "rebuild", ms + 70, ms + 100);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "serve"), ==, 700);
  g_assert_cmpint (get_critical_ms (profile, "rebuild"), ==, 300);
  g_assert_cmpint (get_gain_ms (profile, "serve"), ==, 700);
  g_assert_cmpint (get_gain_ms (profile, "rebuild"), ==, 300);
  g_assert_cmpint (get_gain_ms (profile, "pause"), ==, 0);
}

static void
test_periodic_holder_that_waits (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  for (int ms = 0; ms < 1000; ms += 100)
    {
      run (builder, MAIN, "serve", ms, ms + 70);
      await (builder, (StkWakeup){ .thread = MAIN, .waker = WORKER, .state = STK_STATE_LOCK },
             "look_up", ms + 70, ms + 100);
      fixture_spend (builder, WORKER, "pause", STK_STATE_SLEEP, ms * MS, (ms + 55) * MS);
      await (builder, (StkWakeup){ .thread = WORKER, .waker = MAIN, .state = STK_STATE_LOCK },
             "begin", ms + 55, ms + 69);
      run (builder, WORKER, "rebuild", ms + 69, ms + 100);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "serve"), ==, 700);
}

static void
test_merged_waits (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 100 * MS);
  StkWakeup wait = { .state = STK_STATE_PIPE, .flags = STK_WAKEUP_MERGED };

  for (int i = 0; i < 100; i++)
    stk_builder_add_sample (builder,
                            &(StkSample){ i * MS, 0, MS,
                                          fixture_stack (builder, i % 4 == 0 ? "ask" : "answer"),
                                          i % 4 == 0 ? MAIN : WORKER, 1 });
  wait.thread = MAIN;
  wait.waker = WORKER;
  wait.wait_ns = 75 * MS;
  await (builder, wait, "read", 0, 100);
  wait.thread = WORKER;
  wait.waker = MAIN;
  wait.wait_ns = 25 * MS;
  await (builder, wait, "read", 0, 100);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "answer"), ==, 75);
  g_assert_cmpint (get_critical_ms (profile, "ask"), ==, 25);
}

static char *
dup_first_finding (StkBuilder *builder)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  const StkFinding *first = findings->len > 0 ? findings->pdata[0] : NULL;

  return first != NULL
             ? g_strconcat (first->kind == STK_FINDING_LOCK ? "lock " : "", first->name, NULL)
             : NULL;
}

static void
assert_first_finding (StkBuilder *builder, const char *expected)
{
  g_autofree char *first = dup_first_finding (builder);

  g_assert_cmpstr (first, ==, expected);
}

static void
compute (StkBuilder *builder, StkThreadId thread, const char *stack, int from_ms, int to_ms)
{
  for (int ms = from_ms; ms < to_ms; ms++)
    stk_builder_add_sample (
        builder, &(StkSample){ (ms + 1) * MS, 0, MS, fixture_stack (builder, stack), thread, 1 });
}

/* Its start takes longer than its two requests, and all of that is little of the recording. */
static void
test_server_with_few_requests (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES | STK_DATA_SAMPLES, 10000 * MS);
  StkWakeup request = { .thread = MAIN, .state = STK_STATE_POLL, .flags = STK_WAKEUP_REQUEST };

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "143");
  compute (builder, MAIN, "main;load", 0, 300);
  await (builder, request, "main;listen", 300, 4000);
  compute (builder, MAIN, "main;render", 4000, 4100);
  await (builder, request, "main;listen", 4100, 9900);
  compute (builder, MAIN, "main;render", 9900, 10000);
  assert_first_finding (builder, "render");
}

/* The shell that was launched has executed the program. */
static void
test_launcher (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES | STK_DATA_SAMPLES, 500 * MS);

  stk_builder_edit_process (builder, 1)->name = stk_builder_intern (builder, "crunch");
  stk_builder_edit_process (builder, 1)->command_line = stk_builder_intern (builder, "./crunch");
  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "0");
  stk_builder_set_property (builder, STK_PROPERTY_COMMAND, "bash -c 'cd build && ./crunch'");
  compute (builder, MAIN, "main;multiply", 0, 500);
  assert_first_finding (builder, "multiply");
}

/* Two workers hold the lock in turn, and meanwhile wait as @held says. */
static void
check_turns (StkWakeup held, const char *expected)
{
  g_autoptr (StkBuilder) builder =
      fixture_new (TIMES | STK_DATA_SAMPLES | STK_DATA_LOCKS, 2000 * MS);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "accept_lock", 0);
  static const char *const roots[] = { [MAIN] = "main;", [WORKER] = "" };

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "143");
  for (int ms = 0; ms < 2000; ms += 500)
    {
      StkThreadId holder = held.thread = ms % 1000 == 0 ? MAIN : WORKER;
      StkThreadId waiter = holder == MAIN ? WORKER : MAIN;
      g_autofree char *holding = g_strconcat (roots[holder], "serve;take;await", NULL);
      g_autofree char *waiting = g_strconcat (roots[waiter], "serve;take", NULL);
      g_autofree char *working = g_strconcat (roots[holder], "serve;render", NULL);

      await (builder, held, holding, ms, ms + 450);
      await (builder, (StkWakeup){ .thread = waiter, .waker = holder, .state = STK_STATE_LOCK },
             waiting, ms, ms + 450);
      fixture_wait (builder, (StkWait){ .lock = lock, .thread = waiter, .holder = holder }, waiting,
                    ms * MS, (ms + 450) * MS);
      fixture_blame (builder, lock, holder, holding, ms * MS, (ms + 450) * MS);
      compute (builder, holder, working, ms + 450, ms + 500);
    }
  assert_first_finding (builder, expected);
}

static void
test_turns_at_listener (void)
{
  check_turns ((StkWakeup){ .state = STK_STATE_POLL, .flags = STK_WAKEUP_REQUEST }, "render");
  check_turns ((StkWakeup){ .state = STK_STATE_PIPE, .flags = STK_WAKEUP_REPLY }, "lock await");
}

/* One stack has both a worker's rest on a condition, and its wait to get the mutex back. */
static void
test_lock_after_rest (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES | STK_DATA_LOCKS, 1000 * MS);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "queue_lock", 0);
  StkWakeup wait = { .thread = WORKER, .waker = MAIN };

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "143");
  fixture_spend (builder, MAIN, "main;listen", STK_STATE_POLL, 0, 700 * MS);
  fixture_spend (builder, MAIN, "main;push_job", STK_STATE_PREEMPTED, 700 * MS, 950 * MS);
  fixture_spend (builder, MAIN, "main;listen", STK_STATE_POLL, 950 * MS, 1000 * MS);
  wait.state = STK_STATE_CONDITION;
  await (builder, wait, "work;take_job", 0, 700);
  wait.state = STK_STATE_LOCK;
  await (builder, wait, "work;take_job", 700, 950);
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = WORKER, .holder = MAIN },
                "work;take_job", 700 * MS, 950 * MS);
  fixture_blame (builder, lock, MAIN, "main;push_job", 700 * MS, 950 * MS);
  run (builder, WORKER, "work;handle", 950, 1000);
  assert_first_finding (builder, "lock push_job");
}

static void
test_server (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "143");
  fixture_spend (builder, MAIN, "main;listen", STK_STATE_POLL, 0, 1000 * MS);
  await (builder, (StkWakeup){ .thread = WORKER, .waker = MAIN, .state = STK_STATE_CONDITION },
         "work;take_job", 0, 700);
  fixture_spend (builder, WORKER, "work;handle;retry", STK_STATE_SLEEP, 700 * MS, 1000 * MS);
  fixture_spend (builder, HELPER, "heartbeat", STK_STATE_SLEEP, 0, 1000 * MS);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkWaitReport) waits = stk_wait_report_new (profile, all, NULL);
  g_assert_cmpint (waits->blocked_ns, ==, 300 * MS);
  g_assert_cmpint (waits->idle_ns, ==, 2700 * MS);
  g_assert_cmpstr (g_array_index (waits->sites, StkWaitSite, 0).on, ==, "timer");
  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_BLOCKED), ==, 300 * MS);
}

/* An alarm cuts the wait for another transaction in two. */
static void
test_interrupted_wait (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup request = { .state = STK_STATE_POLL, .flags = STK_WAKEUP_REQUEST };
  StkWakeup wait = { .thread = HELPER, .state = STK_STATE_POLL };

  stk_builder_set_property (builder, STK_PROPERTY_EXIT_STATUS, "143");
  for (request.thread = MAIN; request.thread <= HELPER; request.thread++)
    await (builder, request, "serve", 0, 500);
  run (builder, WORKER, "serve;count", 500, 800);
  await (builder, wait, "serve;update;await_row", 500, 700);
  wait.waker = WORKER;
  await (builder, wait, "serve;update;await_row", 700, 800);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  g_assert_cmpuint (findings->len, ==, 1);
  assert_function (profile, ((const StkFinding *) findings->pdata[0])->function, "count");
}

static void
test_after_stop (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  stk_builder_set_property (builder, STK_PROPERTY_STOPPED, "yes");
  run (builder, MAIN, "main;draw", 0, 300);
  run (builder, MAIN, "main;save", 300, 1000);
  stk_builder_add_wakeup (
      builder, &(StkWakeup){ 300 * MS, .thread = MAIN, .flags = STK_WAKEUP_TERMINATION });

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (GPtrArray) before = stk_findings_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (before->len, ==, 1);
  assert_function (profile, ((const StkFinding *) before->pdata[0])->function, "draw");

  selection->from_ns = 100 * MS;
  g_autoptr (GPtrArray) chosen = stk_findings_new (profile, selection, NULL, NULL);
  assert_function (profile, ((const StkFinding *) chosen->pdata[0])->function, "save");
}

static gint64
get_blocked_ms (StkBuilder *builder, gboolean trusts_path)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);

  g_assert_cmpint (stk_idle_waits_trust_path (stk_idle_waits_get (profile)), ==, trusts_path);
  return fixture_total (profile, NULL, STK_METRIC_BLOCKED) / MS;
}

/* The path passes through the worker's waits, and the last of them is only probed. */
static void
test_pool (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup job = { .thread = WORKER, .waker = MAIN, .state = STK_STATE_CONDITION };
  StkWakeup result = { .thread = MAIN, .waker = WORKER, .state = STK_STATE_CONDITION };

  for (int ms = 0; ms < 800; ms += 400)
    {
      run (builder, MAIN, "main;prepare", ms, ms + 300);
      await (builder, job, "work;take_job", ms, ms + 300);
      fixture_spend (builder, WORKER, "work;fetch", STK_STATE_SLEEP, (ms + 300) * MS,
                     (ms + 400) * MS);
      await (builder, result, "main;get", ms + 300, ms + 400);
    }
  run (builder, MAIN, "main;finish", 800, 1000);
  fixture_spend (builder, WORKER, "work;take_job;futex_wait@libc.so.6", STK_STATE_CONDITION,
                 800 * MS, 1000 * MS);
  g_assert_cmpint (get_blocked_ms (builder, TRUE), ==, 400);
}

/* It exits with 0, and has a thread for one request. */
static void
test_outside_clients (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  for (int ms = 0; ms < 1000; ms += 500)
    {
      await (builder,
             (StkWakeup){ .thread = MAIN, .state = STK_STATE_POLL, .flags = STK_WAKEUP_REQUEST },
             "main;listen", ms, ms + 100);
      run (builder, MAIN, "main;serve", ms + 100, ms + 500);
    }
  stk_builder_edit_thread (builder, WORKER)->start_ns = 100 * MS;
  stk_builder_edit_thread (builder, WORKER)->end_ns = 150 * MS;
  fixture_spend (builder, WORKER, "handle;retry", STK_STATE_SLEEP, 100 * MS, 150 * MS);
  g_assert_cmpint (get_blocked_ms (builder, FALSE), ==, 50);
}

static void
test_terminated (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  run (builder, MAIN, "main;draw", 0, 700);
  fixture_spend (builder, MAIN, "main;rest", STK_STATE_SLEEP, 700 * MS, 1000 * MS);
  g_assert_cmpint (get_blocked_ms (builder, TRUE), ==, 300);
  stk_builder_add_wakeup (
      builder, &(StkWakeup){ 999 * MS, .thread = MAIN, .flags = STK_WAKEUP_TERMINATION });
  g_assert_cmpint (get_blocked_ms (builder, FALSE), ==, 0);
}

static void
assert_round_trips (StkThreadState answering, const char *culprit)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 100 * MS);
  StkWakeup reply = {
    .thread = MAIN, .waker = WORKER, .state = STK_STATE_PIPE, .flags = STK_WAKEUP_REPLY
  };

  for (int ms = 0; ms < 100; ms += 2)
    {
      await (builder, reply, "query", ms, ms + 2);
      fixture_spend (builder, WORKER, "answer", answering, ms * MS, (ms + 2) * MS);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, culprit), ==, 100);
  g_assert_cmpint (get_gain_ms (profile, "answer"), ==, 100);
}

static void
test_round_trips (void)
{
  assert_round_trips (STK_STATE_DISK, "query");
  assert_round_trips (STK_STATE_RUNNING, "answer");
}

/* The server never waits for a question, and the client waits for its end. */
static void
test_joined_server (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 105 * MS);
  StkWakeup reply = {
    .thread = MAIN, .waker = WORKER, .state = STK_STATE_PIPE, .flags = STK_WAKEUP_REPLY
  };

  for (int ms = 0; ms < 100; ms += 2)
    {
      await (builder, reply, "query", ms, ms + 2);
      fixture_spend (builder, WORKER, "answer", STK_STATE_DISK, ms * MS, (ms + 2) * MS);
    }
  run (builder, WORKER, "clean_up", 100, 105);
  join (builder, WORKER, 100, 105, 105);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "query"), ==, 100);
  g_assert_cmpint (get_critical_ms (profile, "clean_up"), ==, 5);
}

static void
assert_condition_trips (StkThreadId asker, StkThreadId answerer)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 151 * MS);
  StkWakeup question = { .thread = answerer,
                         .waker = asker,
                         .waker_stack = fixture_stack (builder, "query;signal"),
                         .state = STK_STATE_CONDITION };
  StkWakeup answer = { .thread = asker,
                       .waker = answerer,
                       .waker_stack = fixture_stack (builder, "serve;signal"),
                       .state = STK_STATE_CONDITION };

  for (int ms = 0; ms < 150; ms += 3)
    {
      run (builder, asker, "prepare", ms, ms + 1);
      await (builder, question, "serve;rest", ms, ms + 1);
      fixture_spend (builder, answerer, "serve;read", STK_STATE_DISK, (ms + 1) * MS, (ms + 3) * MS);
      await (builder, answer, "query", ms + 1, ms + 3);
    }
  if (asker != MAIN)
    join (builder, asker, 0, 150, 150);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "query"), >=, 100);
  g_assert_cmpint (get_critical_ms (profile, "prepare"), ==, 50);
}

static void
test_condition_trips (void)
{
  assert_condition_trips (MAIN, WORKER);
  assert_condition_trips (HELPER, WORKER);
}

/* The runtime hands the second half of the job over by itself. */
static void
test_delegated (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup job = { .thread = WORKER, .waker = MAIN, .state = STK_STATE_CONDITION };
  StkWakeup done = { .thread = MAIN,
                     .waker = WORKER,
                     .waker_stack = fixture_stack (builder, "[runtime];send@libc.so.6"),
                     .state = STK_STATE_POLL };

  for (int ms = 0; ms < 1000; ms += 500)
    {
      const char *asker = ms == 0 ? "main;pack;signal@libc.so.6" : "[runtime];signal@libc.so.6";

      run (builder, MAIN, ms == 0 ? "main;load" : "[runtime]", ms, ms + 100);
      job.waker_stack = fixture_stack (builder, asker);
      await (builder, job, "[runtime];rest@libc.so.6", ms, ms + 100);
      run (builder, WORKER, "[runtime];deflate@libc.so.6", ms + 100, ms + 500);
      await (builder, done, "[runtime];poll@libc.so.6", ms + 100, ms + 500);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, all, NULL, NULL);
  g_assert_cmpint (get_critical_ms (profile, "pack"), ==, 900);
  g_assert_cmpint (get_gain_ms (profile, "pack"), ==, 900);
  assert_function (profile, ((const StkFinding *) findings->pdata[0])->function, "pack");
  g_assert_cmpint (((const StkFinding *) findings->pdata[0])->cost, ==, 900 * MS);
}

/* Without perf, probes see one long sleep. */
static void
test_lock_within_sleep (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  fixture_spend (builder, MAIN, "fetch", STK_STATE_SLEEP, 0, 1000 * MS);
  stk_builder_add_wakeup (builder, &(StkWakeup){ 100 * MS, MS, MS, .count = 1, .thread = MAIN,
                                                 .stack = fixture_stack (builder, "lock"),
                                                 .state = STK_STATE_LOCK });

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "fetch"), ==, 999);
  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_BLOCKED), ==, 1000 * MS);
}

static void
test_sleeping_waker (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  await (builder, (StkWakeup){ .thread = WORKER, .state = STK_STATE_CONDITION }, "rest", 0, 1000);
  run (builder, MAIN, "score", 0, 600);
  await (builder,
         (StkWakeup){ .thread = MAIN,
                      .waker = WORKER,
                      .waker_stack = fixture_stack (builder, "send"),
                      .state = STK_STATE_PIPE,
                      .flags = STK_WAKEUP_INFERRED },
         "receive", 600, 601);
  run (builder, MAIN, "score", 601, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "score"), ==, 999);
}

static void
test_terminated_pool (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkProcessId process = stk_builder_add_process (builder, 200, "worker", 0);
  StkThreadId child = stk_builder_add_thread (builder, process, 200, "worker", 0);

  stk_builder_edit_process (builder, process)->parent = 1;
  run (builder, child, "score", 0, 900);
  await (builder,
         (StkWakeup){ .thread = MAIN,
                      .waker = child,
                      .waker_stack = fixture_stack (builder, "send"),
                      .state = STK_STATE_PIPE },
         "main;receive", 0, 900);
  run (builder, MAIN, "main;finish", 900, 1000);
  stk_builder_add_wakeup (
      builder, &(StkWakeup){ 950 * MS, .thread = child, .flags = STK_WAKEUP_TERMINATION });
  g_assert_cmpint (get_blocked_ms (builder, TRUE), ==, 900);
}

static gboolean
has_function (const StkProfile *profile, const char *name)
{
  return stk_function_find (profile, name, NULL) != 0;
}

static void
test_trimmed_wakers (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 100 * MS);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  StkWakeup wait = { .thread = MAIN, .waker = WORKER, .state = STK_STATE_CONDITION };

  wait.waker_stack = fixture_stack (builder, "work;wrapper;post");
  await (builder, wait, "main;take", 0, 50);
  wait.waker_stack = fixture_stack (builder, "secret;post");
  await (builder, wait, "main;take", 50, 100);
  stk_selection_add_pattern (selection, STK_TRANSFORM_HIDE, "wrapper", NULL);
  stk_selection_add_pattern (selection, STK_TRANSFORM_DROP, "secret", NULL);
  stk_selection_add_pattern (selection, STK_TRANSFORM_FOCUS, "take", NULL);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkProfile) trimmed = stk_trim (profile, selection, NULL, NULL);
  g_assert_cmpuint (trimmed->n_wakeups, ==, 2);
  g_assert_true (has_function (trimmed, "work"));
  g_assert_false (has_function (trimmed, "wrapper"));
  g_assert_false (has_function (trimmed, "secret"));
}

static void
test_bare_futex (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  for (int ms = 0; ms < 800; ms += 400)
    {
      fixture_spend (builder, MAIN, ms == 0 ? "barrier" : "unsure", STK_STATE_CONDITION, ms * MS,
                     (ms + 400) * MS);
      stk_builder_add_subject (
          builder, &(StkWaitSubject){ ms * MS, 400 * MS, MAIN, .flags = STK_SUBJECT_SIBLING });
    }
  run (builder, WORKER, "straggle", 0, 800);
  run (builder, HELPER, "rival", 500, 800);
  run (builder, MAIN, "finish", 800, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "straggle"), ==, 400);
  g_assert_cmpint (get_critical_ms (profile, "unsure"), ==, 400);
}

static void
test_napper_wakes_nobody (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  fixture_spend (builder, MAIN, "unsure", STK_STATE_CONDITION, 0, 800 * MS);
  stk_builder_add_subject (builder,
                           &(StkWaitSubject){ 0, 800 * MS, MAIN, .flags = STK_SUBJECT_SIBLING });
  fixture_spend (builder, WORKER, "nap", STK_STATE_SLEEP, 0, 795 * MS);
  stk_builder_add_sample (builder,
                          &(StkSample){ 795 * MS, 0, 8 * MS, fixture_stack (builder, "tidy"),
                                        WORKER, 1, STK_STATE_RUNNING });
  fixture_spend (builder, WORKER, "nap", STK_STATE_SLEEP, 795 * MS + MS / 10, 1000 * MS);
  run (builder, MAIN, "finish", 800, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "unsure"), ==, 800);
}

static void
test_inferred_child (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkProcessId process = stk_builder_add_process (builder, 200, "cc", 100 * MS);
  StkThreadId child = stk_builder_add_thread (builder, process, 200, "cc", 100 * MS);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  stk_builder_edit_process (builder, process)->parent = 1;
  stk_builder_edit_thread (builder, child)->end_ns = 1000 * MS;
  run (builder, MAIN, "main;plan", 0, 100);
  fixture_spend (builder, MAIN, "main;system", STK_STATE_CHILD, 100 * MS, 1000 * MS);
  run (builder, child, "compile", 100, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkWaitReport) waits = stk_wait_report_new (profile, all, NULL);
  const StkWaitSite *site = &g_array_index (waits->sites, StkWaitSite, 0);
  g_assert_cmpint (get_critical_ms (profile, "compile"), ==, 900);
  g_assert_cmpint (get_critical_ms (profile, "plan"), ==, 100);
  g_assert_cmpstr (site->on, ==, "cc");
  g_assert_true (g_array_index (site->wakers, StkWaker, 0).is_inferred);
}

/* A shell reads each command's output through the same descriptor. */
static void
test_stale_peer (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkThreadId children[2];

  for (int i = 0; i < 2; i++)
    {
      gint64 start_ns = i * 500 * MS;
      StkProcessId process = stk_builder_add_process (builder, 200 + i, "wc", start_ns);

      children[i] = stk_builder_add_thread (builder, process, 200 + i, "wc", start_ns + MS);
      stk_builder_edit_process (builder, process)->parent = 1;
      stk_builder_edit_thread (builder, children[i])->end_ns = start_ns + 500 * MS;
      run (builder, children[i], "count", i * 500 + 1, i * 500 + 500);
      fixture_spend (builder, MAIN, "substitute", STK_STATE_PIPE, start_ns + MS / 2,
                     start_ns + 500 * MS);
    }
  stk_builder_add_subject (
      builder, &(StkWaitSubject){ MS / 2, 500 * MS - MS / 2, MAIN, .peer = children[1] });

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_critical_ms (profile, "count"), ==, 998);
}

static void
test_holder (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES | STK_DATA_LOCKS | STK_DATA_BLAME, 100 * MS);
  g_autoptr (StkSelection) selection = stk_selection_new ("lock-holding");
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "lock", 0);

  run (builder, WORKER, "before", 0, 10);
  run (builder, WORKER, "sort", 10, 90);
  run (builder, WORKER, "after", 90, 100);
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = MAIN }, "look_up", 20 * MS, 90 * MS);
  await (builder, (StkWakeup){ .thread = MAIN, .waker = WORKER, .state = STK_STATE_LOCK },
         "look_up", 20, 90);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (tree->n_nodes, ==, 2);
  g_assert_cmpstr (stk_call_tree_get_name (tree, 1), ==, "sort");
  g_assert_cmpint (tree->nodes[1].total, ==, 70 * MS);
}

static void
test_preempted_holder (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES | STK_DATA_LOCKS | STK_DATA_BLAME, 100 * MS);
  g_autoptr (StkSelection) selection = stk_selection_new ("lock-holding");
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "lock", 0);
  StkWakeup wait = { .thread = MAIN, .waker = WORKER, .state = STK_STATE_LOCK };

  wait.waker_stack = fixture_stack (builder, "send");
  fixture_spend (builder, WORKER, "compute", STK_STATE_PREEMPTED, 10 * MS, 40 * MS);
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = MAIN }, "receive", 20 * MS, 25 * MS);
  await (builder, wait, "receive", 20, 25);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (tree->n_nodes, ==, 2);
  g_assert_cmpstr (stk_call_tree_get_name (tree, 1), ==, "send");
}

/* Of a recorded client's requests, a few have lost their waker. */
static void
test_own_client (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  StkWakeup request = { .thread = WORKER, .state = STK_STATE_PIPE, .flags = STK_WAKEUP_REQUEST };

  run (builder, MAIN, "main;ask", 0, 1000);
  for (int ms = 0; ms < 1000; ms += 100)
    {
      request.waker = ms < 300 ? 0 : MAIN;
      await (builder, request, "serve;read", ms, ms + 10);
      run (builder, WORKER, "serve;answer", ms + 10, ms + 100);
    }
  g_assert_cmpint (get_blocked_ms (builder, TRUE), ==, 0);
}

/* Nobody is seen to wake the second thread, as the goroutine moves there. */
static void
test_roaming_goroutine (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);

  stk_builder_add_thread (builder, 1, STK_MAIN_GOROUTINE_TID, "go main.main", 0);
  run (builder, MAIN, "encode", 0, 600);
  fixture_spend (builder, WORKER, "runtime.mcall", STK_STATE_CONDITION, 0, 600 * MS);
  run (builder, WORKER, "sign", 600, 700);
  fixture_spend (builder, MAIN, "runtime.mcall", STK_STATE_CONDITION, 600 * MS, 700 * MS);
  stk_builder_add_subject (
      builder, &(StkWaitSubject){ 600 * MS, 100 * MS, MAIN, .flags = STK_SUBJECT_SIBLING });
  run (builder, MAIN, "finish", 700, 1000);

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_assert_cmpint (get_gain_ms (profile, "encode"), ==, 600);
}

/* Wakers are drawn at random, so there are circles, and wakers that don't live at the time. */
static void
generate_thread (StkBuilder *builder, StkThreadId thread, guint n_threads)
{
  static const char *const stacks[] = { "a", "a;b", "c;d", "c;d;e" };
  int end_ms = g_test_rand_bit () ? 1000 : g_test_rand_int_range (500, 1000);
  int time_ms = thread == MAIN ? 0 : g_test_rand_int_range (0, 500);

  stk_builder_edit_thread (builder, thread)->start_ns = time_ms * MS;
  stk_builder_edit_thread (builder, thread)->end_ns = end_ms * MS;
  while (time_ms < end_ms)
    {
      int length_ms = g_test_rand_int_range (0, 40);
      int next_ms = MIN (time_ms + length_ms, end_ms);
      const char *stack = stacks[g_test_rand_int_range (0, G_N_ELEMENTS (stacks))];
      StkWakeup wait = {
        .wait_ns = g_test_rand_int_range (0, 2) * (next_ms - time_ms) * MS / 3,
        .lead_ns = g_test_rand_int_range (0, 3) * MS,
        .thread = thread,
        .waker = g_test_rand_int_range (0, (int) n_threads + 1),
        .state = g_test_rand_int_range (0, STK_N_STATES),
      };

      wait.flags = wait.wait_ns != 0 ? STK_WAKEUP_MERGED : g_test_rand_bit () * STK_WAKEUP_END;
      if (wait.state > STK_STATE_PREEMPTED && g_test_rand_bit ())
        await (builder, wait, stack, time_ms, next_ms);
      else if (g_test_rand_int_range (0, 8) > 0)
        fixture_spend (builder, thread, stack, wait.state, time_ms * MS, next_ms * MS);
      time_ms = next_ms;
    }
}

static void
test_adds_up (void)
{
  for (int round = 0; round < 100; round++)
    {
      g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
      guint n_threads = g_test_rand_int_range (3, 9);

      for (StkThreadId id = 1; id <= n_threads; id++)
        {
          if (id > HELPER)
            stk_builder_add_thread (builder, 1, 100 + id, "more", 0);
          generate_thread (builder, id, n_threads);
        }

      g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
      g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_CRITICAL), ==, 1000 * MS);
      g_assert_cmpint (get_gain_ms (profile, "a"), <=, 1000);
      for (StkThreadId id = 0; id <= n_threads; id++)
        {
          g_autoptr (StkSelection) part = stk_selection_new (NULL);

          part->from_ns = g_test_rand_int_range (0, 999 * MS);
          part->to_ns = g_test_rand_int_range ((int) part->from_ns + 1, 1000 * MS);
          stk_selection_set_threads (part, id != 0 ? &id : NULL, 1);
          g_assert_cmpint (fixture_total (profile, part, STK_METRIC_CRITICAL), ==,
                           part->to_ns - part->from_ns);
        }
    }
}

/* Long pieces among short ones must not be skipped along with those. */
static void
test_overlaps (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (TIMES, 1000 * MS);
  gint64 starts_ns[300], ends_ns[300];

  for (guint i = 0; i < G_N_ELEMENTS (starts_ns); i++)
    {
      starts_ns[i] = g_test_rand_int_range (0, 700) * MS;
      ends_ns[i] = starts_ns[i] + g_test_rand_int_range (1, i % 10 == 0 ? 300 : 4) * MS;
      fixture_spend (builder, MAIN, "a", STK_STATE_PREEMPTED, starts_ns[i], ends_ns[i]);
    }

  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  for (gint64 from_ns = 0; from_ns < 1000 * MS; from_ns += 7 * MS)
    {
      StkInterval in = { from_ns, from_ns + 2 * MS };
      gint64 rest_ns = 0;

      for (guint i = 0; i < G_N_ELEMENTS (starts_ns); i++)
        rest_ns += MAX (MIN (ends_ns[i], in.end_ns) - MAX (starts_ns[i], in.start_ns), 0);
      for (StkOverlap at = stk_lane_find_overlaps (&stk_lanes_get (profile)[MAIN], in);
           stk_overlap_next (&at);)
        rest_ns -= stk_round (at.weight_ns);
      g_assert_cmpint (rest_ns, ==, 0);
    }
}

void
add_wait_tests (void)
{
  g_test_add_func ("/waits/next-bottleneck", test_next_bottleneck);
  g_test_add_func ("/waits/lock-after-rest", test_lock_after_rest);
  g_test_add_func ("/waits/server-with-few-requests", test_server_with_few_requests);
  g_test_add_func ("/waits/launcher", test_launcher);
  g_test_add_func ("/waits/turns-at-listener", test_turns_at_listener);
  g_test_add_func ("/waits/safepoint", test_safepoint);
  g_test_add_func ("/waits/back-pressure", test_back_pressure);
  g_test_add_func ("/waits/gain-of-joiner", test_gain_of_joiner);
  g_test_add_func ("/waits/sparse-samples", test_sparse_samples);
  g_test_add_func ("/waits/napper-wakes-nobody", test_napper_wakes_nobody);
  g_test_add_func ("/waits/one-cpu", test_one_cpu);
  g_test_add_func ("/waits/dismissed-thread", test_dismissed_thread);
  g_test_add_func ("/waits/dismissed-in-turn", test_dismissed_in_turn);
  g_test_add_func ("/waits/late-end", test_late_end);
  g_test_add_func ("/waits/heartbeat", test_heartbeat);
  g_test_add_func ("/waits/periodic-holder", test_periodic_holder);
  g_test_add_func ("/waits/periodic-holder-that-waits", test_periodic_holder_that_waits);
  g_test_add_func ("/waits/merged-waits", test_merged_waits);
  g_test_add_func ("/waits/server", test_server);
  g_test_add_func ("/waits/interrupted-wait", test_interrupted_wait);
  g_test_add_func ("/waits/after-stop", test_after_stop);
  g_test_add_func ("/waits/pool", test_pool);
  g_test_add_func ("/waits/outside-clients", test_outside_clients);
  g_test_add_func ("/waits/terminated", test_terminated);
  g_test_add_func ("/waits/round-trips", test_round_trips);
  g_test_add_func ("/waits/joined-server", test_joined_server);
  g_test_add_func ("/waits/condition-trips", test_condition_trips);
  g_test_add_func ("/waits/delegated", test_delegated);
  g_test_add_func ("/waits/lock-within-sleep", test_lock_within_sleep);
  g_test_add_func ("/waits/sleeping-waker", test_sleeping_waker);
  g_test_add_func ("/waits/terminated-pool", test_terminated_pool);
  g_test_add_func ("/waits/trimmed-wakers", test_trimmed_wakers);
  g_test_add_func ("/waits/bare-futex", test_bare_futex);
  g_test_add_func ("/waits/inferred-child", test_inferred_child);
  g_test_add_func ("/waits/stale-peer", test_stale_peer);
  g_test_add_func ("/waits/holder", test_holder);
  g_test_add_func ("/waits/preempted-holder", test_preempted_holder);
  g_test_add_func ("/waits/own-client", test_own_client);
  g_test_add_func ("/waits/roaming-goroutine", test_roaming_goroutine);
  g_test_add_func ("/waits/overlaps", test_overlaps);
  g_test_add_func ("/waits/adds-up", test_adds_up);
}
