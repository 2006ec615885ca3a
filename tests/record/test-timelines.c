/* The two state machines that measure threads' time, driven by scripts with exact answers. */
#include "record/sources/perf/schedule.h"
#include "record/sources/proc/poller.h"
#include "support/support.h"
#include "timeline.h"

#define CHUNK_NS (200 * MS)
#define PREEMPTED (1U << STK_STATE_PREEMPTED)
#define ASLEEP (1U << STK_STATE_SLEEP)

#define assert_ms(profile, expected_ms, ...)                                                       \
  g_assert_cmpint (weigh ((profile), __VA_ARGS__), ==, (expected_ms) *MS)

/* What keeps the recorder from seeing everything. Times are in milliseconds. */
typedef struct
{
  int tick;      /* between looks; 0 for every millisecond */
  int gap_start; /* from then on the recorder stands still, and perf's records are lost */
  int gap_end;
  gboolean has_agent; /* which reports each thread's CPU clock as it ends */
} Conditions;

static gboolean
is_in_gap (Conditions conditions)
{
  return timeline.now_ns > conditions.gap_start * MS && timeline.now_ns < conditions.gap_end * MS;
}

static gboolean
is_tick (Conditions conditions)
{
  return !is_in_gap (conditions) && timeline.now_ns % (MAX (conditions.tick, 1) * MS) == 0;
}

/* The records of the millisecond that has just ended. */
static void
send_records (StkSchedule *schedule, const Script *script)
{
  gint64 now_ns = timeline.now_ns;
  const Step *before = script_get_step (script, now_ns - 1);
  const Step *after = script_get_step (script, now_ns);
  StkTrackedThread *thread = stk_tasks_lookup_thread (timeline.tasks, script->tid);

  if (step_is_on_cpu (before))
    stk_schedule_see_running (schedule, thread, now_ns);
  if (step_is_on_cpu (before) && before->function[0] != '\0')
    stk_ledger_add_perf_sample (
        &thread->account->ledger,
        &(StkCpuSample){ now_ns, MS, step_get_stack (before), step_get_stack (before) });

  if (before != NULL && after == NULL)
    stk_tasks_end_thread (timeline.tasks, thread, now_ns);
  else if (step_is_on_cpu (after) && !step_is_on_cpu (before))
    stk_schedule_switch (schedule, thread, now_ns, STK_ACTIVITY_RUNNING);
  else if (step_is_on_cpu (before) && !step_is_on_cpu (after))
    stk_schedule_switch (schedule, thread, now_ns,
                         g_str_equal (after->activity, "wait") ? STK_ACTIVITY_RUNNABLE
                                                               : STK_ACTIVITY_ASLEEP);
}

static void
report_ends (Conditions conditions, gint64 since_ns)
{
  for (Script *script = timeline.scripts; script < timeline.scripts + timeline.n_scripts; script++)
    if (conditions.has_agent && script->end_ns > since_ns && script->end_ns <= timeline.now_ns)
      stk_session_report_cpu_clock (timeline.session,
                                    stk_tasks_lookup_thread (timeline.tasks, script->tid)->row.id,
                                    script->end_ns, script_get_cpu_ns (script, script->end_ns));
}

static gint64
sum_cpu_clocks (void)
{
  gint64 sum_ns = 0;

  for (guint i = 0; i < timeline.n_scripts; i++)
    sum_ns += script_get_cpu_ns (&timeline.scripts[i], timeline.now_ns);
  return sum_ns;
}

static StkProfile *
play_with_perf (Conditions conditions, const char *const *scripts)
{
  gint64 last_tick_ns = 0;
  StkSchedule *schedule;
  StkProfile *profile;

  timeline_start (scripts);
  stk_session_set_sampling (timeline.session, STK_SAMPLING_EVERYWHERE, MS);
  schedule = stk_schedule_new (timeline.session);
  for (guint i = 0; i < timeline.n_scripts; i++)
    {
      StkTrackedThread *thread = stk_tasks_ensure_thread (timeline.tasks, PID, PID + i, 0);

      thread->account->ledger.has_timer = conditions.has_agent;
      stk_schedule_adopt (schedule, thread, STK_ACTIVITY_RUNNABLE);
    }

  for (; timeline.now_ns <= timeline.end_ns; timeline.now_ns += MS)
    {
      if (conditions.gap_end > 0 && timeline.now_ns == conditions.gap_end * MS)
        stk_schedule_see_loss (schedule, TRUE);
      for (guint i = 0; i < timeline.n_scripts && !is_in_gap (conditions); i++)
        send_records (schedule, &timeline.scripts[i]);
      if (is_tick (conditions))
        {
          stk_schedule_tick (schedule, timeline.now_ns, G_MAXINT64);
          stk_schedule_see_total (schedule, sum_cpu_clocks ());
          report_ends (conditions, last_tick_ns);
          last_tick_ns = timeline.now_ns;
        }
      if (is_tick (conditions) && timeline.now_ns % CHUNK_NS == 0)
        {
          stk_schedule_flush (schedule);
          stk_tasks_flush (timeline.tasks, timeline.now_ns, TRUE);
        }
    }

  stk_schedule_finish (schedule);
  stk_schedule_flush (schedule);
  profile = timeline_finish ();
  stk_schedule_free (schedule);
  return profile;
}

static void
find_no_threads (gpointer data, pid_t pid)
{
}

static StkProfile *
play_without_perf (Conditions conditions, const char *const *scripts)
{
  StkProcPoller *poller;
  StkProfile *profile;

  timeline_start (scripts);
  poller = stk_proc_poller_new (timeline.session, find_no_threads, NULL);
  for (guint i = 0; i < timeline.n_scripts; i++)
    stk_proc_poller_adopt (poller, stk_tasks_ensure_thread (timeline.tasks, PID, PID + i, 0));

  for (; timeline.now_ns <= timeline.end_ns; timeline.now_ns += MS)
    {
      report_ends (conditions, timeline.now_ns - MS);
      for (guint i = 0; i < timeline.n_scripts && conditions.has_agent; i++)
        if (script_get_step (&timeline.scripts[i], timeline.now_ns) == NULL)
          stk_tasks_end_thread (timeline.tasks, stk_tasks_lookup_thread (timeline.tasks, PID + i),
                                timeline.now_ns);
      if (is_tick (conditions))
        stk_proc_poller_tick (poller, G_MAXINT64);
      if (is_tick (conditions) && timeline.now_ns % CHUNK_NS == 0)
        {
          stk_proc_poller_flush (poller);
          stk_tasks_flush (timeline.tasks, timeline.now_ns, TRUE);
        }
    }

  profile = timeline_finish ();
  stk_proc_poller_free (poller);
  return profile;
}

#define EACH_STATE                                                                                 \
  "run 20 parse, sleep 300 read, run 10 parse, wait 30, run 40 print, sleep 50 write, run 1 print"

static void
test_schedule_states (void)
{
  g_autoptr (StkProfile) profile = play_with_perf ((Conditions){ 0 }, STK_ARGV (EACH_STATE));

  assert_ms (profile, 30, "parse", .states = RUNNING);
  assert_ms (profile, 41, "print", .states = RUNNING);
  assert_ms (profile, 30, "parse", .states = PREEMPTED);
  assert_ms (profile, 300, "read", .states = ASLEEP);
  assert_ms (profile, 50, "write", .states = ASLEEP);
}

/* Looks come every 8 ms, and so miss most of these sleeps. */
static void
test_schedule_short_sleeps (void)
{
  g_autoptr (GString) script = g_string_new (NULL);
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < 50; i++)
    g_string_append (script, "run 2 work, sleep 1 nap, run 2 work, sleep 20 rest, ");
  g_string_append (script, "run 1 work");
  profile = play_with_perf ((Conditions){ .tick = 8 }, STK_ARGV (script->str));

  assert_ms (profile, 201, "work", .states = RUNNING);
  assert_ms (profile, 50, "nap", .states = ASLEEP);
  assert_ms (profile, 1000, "rest", .states = ASLEEP);
}

/* The switch records take the host's time for running. The clock may trail by a tick of 4 ms. */
static void
test_schedule_stolen_time (void)
{
  g_autoptr (StkProfile) profile = play_with_perf (
      (Conditions){ .tick = 10 },
      STK_ARGV ("wait 1, run 100 work, steal 50, run 100 work, sleep 30 rest, run 1 work"));

  assert_ms (profile, 201 + 4, NULL, .states = RUNNING);
  assert_ms (profile, 1 + 50 - 4, NULL, .states = PREEMPTED);
}

/* The second thread has ended before the recorder could look at its clock. */
static void
test_schedule_time_stolen_from_short_thread (void)
{
  g_autoptr (StkProfile) profile = play_with_perf (
      (Conditions){ .tick = 25, .has_agent = TRUE },
      STK_ARGV ("wait 1, run 1 work, sleep 60 join", "wait 1, run 2 work, steal 12, run 1 work"));

  assert_ms (profile, 3, .thread_id = 2, .states = RUNNING);
  assert_ms (profile, 1 + 12, .thread_id = 2, .states = PREEMPTED);
}

static void
test_schedule_gap (void)
{
  g_autoptr (StkProfile) profile = play_with_perf (
      (Conditions){ .gap_start = 20, .gap_end = 200 },
      STK_ARGV (
          "wait 1, run 29 seen, sleep 50 unseen, run 70 unseen, sleep 100 rest, run 10 seen"));

  assert_ms (profile, 29, ";seen", .states = RUNNING);
  assert_ms (profile, 80, "unknown", .states = RUNNING);
  assert_ms (profile, 100, "unknown", .states = WAITING);
  assert_ms (profile, 50, "rest", .states = ASLEEP);
}

/* When the records stop, the second thread sleeps and the third runs. Both end before they resume.
 */
#define ENDS_IN_GAP                                                                                \
  "wait 1, run 9, sleep 400 join, run 1", "wait 1, run 9, sleep 40 read, run 141",                 \
      "wait 1, run 29, sleep 100 read, run 1"

static void
test_schedule_end_in_gap (void)
{
  g_autoptr (StkProfile) profile =
      play_with_perf ((Conditions){ .gap_start = 20, .gap_end = 300 }, STK_ARGV (ENDS_IN_GAP));

  assert_ms (profile, 10, .thread_id = 1, .states = RUNNING);
  assert_ms (profile, 10 + 150 + 30, NULL, .states = RUNNING);
}

static void
test_schedule_reported_end_in_gap (void)
{
  g_autoptr (StkProfile) profile = play_with_perf (
      (Conditions){ .gap_start = 20, .gap_end = 300, .has_agent = TRUE }, STK_ARGV (ENDS_IN_GAP));

  assert_ms (profile, 150, .thread_id = 2, .states = RUNNING);
  assert_ms (profile, 30, .thread_id = 3, .states = RUNNING);
}

static void
test_poller_states (void)
{
  g_autoptr (StkProfile) profile =
      play_without_perf ((Conditions){ .has_agent = TRUE }, STK_ARGV (EACH_STATE));

  assert_ms (profile, 71, NULL, .states = RUNNING);
  assert_ms (profile, 30, NULL, .states = PREEMPTED);
  assert_ms (profile, 350, "read|write", .states = ASLEEP);
  /* A waking is put halfway between two looks, and the next sleep gets the rest. */
  g_assert_cmpint (weigh (profile, "read"), ==, 300 * MS - MS / 2);
}

/* The program would measure the wait for a CPU as part of its sleep. */
static void
test_poller_late_waking (void)
{
  g_autoptr (StkProfile) profile = play_without_perf (
      (Conditions){ .has_agent = TRUE },
      STK_ARGV ("run 10, sleep 100 read, wait 20, run 10, sleep 10 read, run 1"));

  assert_ms (profile, 21, NULL, .states = RUNNING);
  assert_ms (profile, 130, "read", .states = ASLEEP);
}

static void
test_poller_stalled (void)
{
  g_autoptr (StkProfile) profile =
      play_without_perf ((Conditions){ .gap_start = 20, .gap_end = 200, .has_agent = TRUE },
                         STK_ARGV ("run 30, sleep 50 nap, run 70, sleep 100 nap, run 1",
                                   "run 40, sleep 20 nap, run 15"));

  assert_ms (profile, 101, .thread_id = 1, .states = RUNNING);
  assert_ms (profile, 150, "nap", .thread_id = 1);
  assert_ms (profile, 55, .thread_id = 2, .states = RUNNING);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/schedule/states", test_schedule_states);
  g_test_add_func ("/schedule/short-sleeps", test_schedule_short_sleeps);
  g_test_add_func ("/schedule/stolen-time", test_schedule_stolen_time);
  g_test_add_func ("/schedule/time-stolen-from-short-thread",
                   test_schedule_time_stolen_from_short_thread);
  g_test_add_func ("/schedule/gap", test_schedule_gap);
  g_test_add_func ("/schedule/end-in-gap", test_schedule_end_in_gap);
  g_test_add_func ("/schedule/reported-end-in-gap", test_schedule_reported_end_in_gap);
  g_test_add_func ("/poller/states", test_poller_states);
  g_test_add_func ("/poller/late-waking", test_poller_late_waking);
  g_test_add_func ("/poller/stalled", test_poller_stalled);
  return g_test_run ();
}
