/* Processes and threads: their lifetimes, names and counters. */
#include <sched.h>
#include <unistd.h>

#include "record/session/session-private.h"
#include "recording.h"

#define WORK_NS (50 * STK_MILLISECOND)

static const StkProcess *
get_process (const StkProfile *profile, StkThreadId thread)
{
  g_assert_cmpuint (thread, !=, 0);
  return &profile->processes[profile->threads[thread].process];
}

static void
test_identity (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;
  const StkProcess *first;
  const StkProcess *second;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV ("--", scenes ("task-scenes"), "identity"));
  profile = recording->profile;

  first = get_process (profile, find_thread (profile, "last-name"));
  g_assert_cmpint (first->pid, ==, stk_run_get_number (recording->run, "child"));
  g_assert_cmpuint (first->parent, ==, 1);
  g_assert_cmpstr (profile->strings[first->name], ==, "exe");
  g_assert_cmpstr (profile->strings[first->command_line], ==, "executed");
  g_assert_cmpint (first->end_ns, <=, profile->info.duration_ns);
  assert_time (weigh (profile, .thread = "last-name", .states = RUNNING), 2 * WORK_NS);
  if (options == &without_perf)
    return;

  assert_time (weigh (profile, ";play_identity;before_exec;", .states = RUNNING), WORK_NS);
  g_assert_cmpint (count_samples (profile, ";after_exec;", "last-name"), >, 80);
  if (stk_run_get_number (recording->run, "reused") == 0)
    return;

  second = get_process (profile, find_thread (profile, "second-life"));
  g_assert_cmpint (second->pid, ==, first->pid);
  g_assert_cmpint (second->start_ns, >=, first->end_ns);
  g_assert_cmpint (count_samples (profile, ";play_identity;in_second_life;", "second-life"), >, 40);
}

static void
test_exec_from_thread (gconstpointer options)
{
  static const char *const names[] = { "exec-from-thread", "exec-from-busy-thread", "exec-unseen" };

  for (guint i = 0; i < G_N_ELEMENTS (names) && can_record (options); i++)
    {
      /* So few samples that the kernel's buffers outlast the stopped recorder. */
      g_autoptr (Recording) recording = record_timed (
          options, STK_ARGV ("--frequency", "100", "--", scenes ("task-scenes"), names[i]));
      const StkProfile *profile = recording->profile;

      g_assert_cmpuint (profile->n_processes - 1, ==, 1);
      assert_time (weigh (profile, .states = RUNNING),
                   stk_run_get_number (recording->run, "total"));
      for (StkThreadId id = 1; id < profile->n_threads; id++)
        g_assert_cmpint (profile->threads[id].end_ns, <=, profile->info.duration_ns);
    }
}

static gpointer
tell_tid_and_wait (gpointer queues)
{
  g_async_queue_push (((GAsyncQueue **) queues)[0], GINT_TO_POINTER (gettid ()));
  return g_async_queue_pop (((GAsyncQueue **) queues)[1]);
}

/* Without perf, a thread may be found before the news of the exec, and seem older than that. */
static void
test_late_news_of_exec (void)
{
  g_autoptr (GAsyncQueue) up = g_async_queue_new ();
  g_autoptr (GAsyncQueue) down = g_async_queue_new ();
  GAsyncQueue *queues[] = { up, down };
  GThread *thread = g_thread_new ("living", tell_tid_and_wait, queues);
  const StkRecordOptions options = STK_RECORD_OPTIONS_INIT;
  StkSession *session = stk_session_new (&options);
  StkTasks *tasks = stk_session_get_tasks (session);
  StkTrackedThread *living;
  StkTrackedThread *gone;

  stk_tasks_ensure_thread (tasks, getpid (), getpid (), 0);
  living = stk_tasks_ensure_thread (tasks, getpid (), GPOINTER_TO_INT (g_async_queue_pop (up)), 10);
  gone = stk_tasks_ensure_thread (tasks, getpid (), G_MAXINT32, 10);
  stk_tasks_report_exec (tasks, getpid (), 20);
  g_assert_true (stk_tracked_thread_is_alive (living));
  g_assert_false (stk_tracked_thread_is_alive (gone));

  g_async_queue_push (down, thread);
  g_thread_join (thread);
  stk_session_free (session);
}

/* The recorder's clock is a day ahead of the one that perf reads. */
static void
test_time_namespace (void)
{
  const char *path = new_capture_path ();
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkRun) run = NULL;

  if (!can_record (&as_is))
    return;
  run = stk_test_run (&as_is,
                      STK_ARGV ("unshare", "--map-current-user", "--time", "--monotonic=86400",
                                "--fork", stk_test_built ("src/cli/stoker"), "record",
                                "--collect=cpu", "-o", path, scenes ("task-scenes"), "worker"));
  if (g_str_has_prefix (run->err, "unshare:"))
    {
      g_test_skip ("This user may not make a time namespace");
      return;
    }

  stk_run_assert_status (run, 0);
  profile = load_capture (path);
  g_assert_cmpint (count_samples (profile, ";before_exec;"), >, 25);
}

static void
test_main_leaves (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (!can_record (options))
    return;
  recording = record_timed (
      options, STK_ARGV ("--collect", "cpu,wall", "--", scenes ("task-scenes"), "main-leaves"));
  profile = recording->profile;

  g_assert_cmpuint (profile->n_threads - 1, ==, 2);
  g_assert_cmpint (profile->threads[1].end_ns + 3 * WORK_NS, <, profile->threads[2].end_ns);
  g_assert_cmpint (profile->processes[1].end_ns, ==, profile->threads[2].end_ns);
  assert_time (weigh (profile, .thread_id = 2, .states = RUNNING),
               stk_run_get_number (recording->run, "outlive_main"));
  g_assert_cmpint (weigh (profile, ";outlive_main;nap;"), >, 3 * WORK_NS / 2);
  /* Perf goes on too: the timer alone would have a quarter of these 150. */
  if (options != &without_perf)
    g_assert_cmpint (count_samples (profile, ";outlive_main;"), >, 75);
}

static void
test_reuse (void)
{
  static const char script[] = "\"$0\" thread-series; \"$0\" thread-series; true";
  g_autoptr (Recording) apart = NULL;
  g_autoptr (Recording) joined = NULL;

  if (!can_record (&as_is))
    return;

  apart = record_timed (NULL, STK_ARGV ("--", scenes ("task-scenes"), "thread-series"));
  g_assert_cmpuint (count_threads (apart->profile, "pooled"), ==, 10);

  joined = record_timed (
      NULL, STK_ARGV ("--reuse-threads", "--", "sh", "-c", script, scenes ("task-scenes")));
  g_assert_cmpuint (count_threads (joined->profile, "pooled"), ==, 1);
  assert_time (weigh (joined->profile, ";pooled;", "pooled", .states = RUNNING), 4 * WORK_NS);
}

/* The agent's news of one process comes after the next has taken its row. */
static void
test_reuse_by_short_processes (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_timed (&as_user, STK_ARGV ("--reuse-threads", "--", "sh", "-c",
                                                "for i in $(seq 500); do /bin/true; done"));
  g_assert_cmpint (weigh (recording->profile, "^;\\[kernel"), <,
                   weigh (recording->profile, NULL, .states = RUNNING) / 10);
}

/* The kernel's clocks have the whole of the tasks' time, and nearly all of it has a stack. */
static Recording *
record_whole_lives (const StkRunOptions *options, const char *scene)
{
  Recording *recording =
      record_timed (options, STK_ARGV ("--collect", "cpu", "--", scenes ("task-scenes"), scene));
  gint64 total_ns = weigh (recording->profile, NULL);

  assert_time (total_ns, stk_run_get_number (recording->run, "total"));
  g_assert_cmpint (weigh (recording->profile, "^;\\["), <, total_ns / 20);
  for (StkThreadId id = 1; id < recording->profile->n_threads; id++)
    g_assert_cmpint (recording->profile->threads[id].end_ns, <=,
                     get_process (recording->profile, id)->end_ns);
  return recording;
}

static void
test_short_processes (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (!can_record (options))
    return;
  recording = record_whole_lives (options, "short-processes");
  profile = recording->profile;

  /* No program starts in under 0.1 ms. */
  g_assert_cmpint (weigh (profile, ";main;.*;by_fork;[^;]*fork;\\[start-up\\];$"), >,
                   10 * STK_MILLISECOND);
  g_assert_cmpint (weigh (profile, ";main;.*;by_spawn;[^;]*posix_spawn;\\[start-up\\];$"), >,
                   10 * STK_MILLISECOND);
  g_assert_cmpint (weigh (profile, ";main;.*;by_exec;[^;]*execve;\\[start-up\\];$"), >, 0);
  g_assert_cmpint (weigh (profile, ";main;play_leave;[^;]*exit;\\[exit\\];$"), >,
                   5 * STK_MILLISECOND);
}

static void
test_large_process (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_whole_lives (options, "large-process");
  g_assert_cmpfloat (
      weigh (recording->profile, ";leave_much;[^;]*exit;\\[exit\\];$"), >,
      (stk_run_get_number (recording->run, "total") - stk_run_get_number (recording->run, "alive"))
          / 2);
}

static void
test_thread_churn (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_whole_lives (options, "thread-churn");
  g_assert_cmpint (weigh (recording->profile, ";start_thread;\\[start-up\\];$"), >, 0);
  g_assert_cmpint (weigh (recording->profile, ";start_thread;\\[exit\\];$"), >, 0);
}

/* Returns the counter's highest reading, and with @sum its integral over seconds. */
static double
read_counter (const StkProfile *profile, const char *name, double *sum)
{
  gint64 last_ns = 0;
  double highest = 0;

  *sum = 0;
  for (const StkReading *row = profile->readings; row < profile->readings + profile->n_readings;
       row++)
    if (g_str_equal (profile->strings[profile->counters[row->counter].name], name))
      {
        g_assert_cmpuint (profile->counters[row->counter].process, ==, 1);
        highest = MAX (highest, row->value);
        *sum += row->value * (double) (row->time_ns - last_ns) / STK_SECOND;
        last_ns = row->time_ns;
      }
  return highest;
}

static void
test_counters (void)
{
  g_autoptr (Recording) recording =
      record (&as_user, STK_ARGV ("--collect", "cpu", "--", scenes ("task-scenes"), "memory"));
  double size = stk_run_get_number (recording->run, "written");
  double sum;

  stk_assert_within_percent (read_counter (recording->profile, "Resident", &sum), size, 10);
  read_counter (recording->profile, "Written", &sum);
  stk_assert_within_percent (sum, size, 1);
  g_assert_cmpfloat (read_counter (recording->profile, "Use", &sum), <, 120);
  /* The kernel frees the process after the last reading. */
  g_assert_cmpfloat_with_epsilon (sum / 100 * STK_SECOND,
                                  weigh (recording->profile, NULL)
                                      - weigh (recording->profile, ";\\[exit\\];$"),
                                  10 * STK_MILLISECOND);
}

/* The kernel adds a child's bytes to its parent's. */
static void
test_counters_of_parent (void)
{
  g_autoptr (Recording) recording = record (
      &as_user, STK_ARGV ("--collect", "cpu", "--", "sh", "-c",
                          "head -c 50000000 /dev/zero >/dev/null; echo 1234; sleep 0.2; true"));
  const StkProfile *profile = recording->profile;
  guint n_readings = 0;

  for (const StkReading *row = profile->readings; row < profile->readings + profile->n_readings;
       row++)
    if (profile->counters[row->counter].process == 1
        && profile->counters[row->counter].unit == STK_UNIT_BYTES_PER_SECOND)
      {
        g_assert_cmpfloat (row->value, <, 10e6);
        n_readings++;
      }
  g_assert_cmpuint (n_readings, >, 0);
}

static void
test_confined_to_one_cpu (gconstpointer options)
{
  g_autofree char *script = g_strdup_printf (
      "taskset -c %d timeout 0.5 sh -c 'while :; do :; done'; true", sched_getcpu ());
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV ("--", "sh", "-c", script));
  g_assert_cmpfloat (stk_profile_get_usable_cpus (recording->profile), ==, 1);
}

/* The control group is made up, in a mount namespace. */
static void
test_cpu_quota (void)
{
  const char *script = "cd /sys/fs; mount -t tmpfs none cgroup; mkdir cgroup/cpu;"
                       "echo 50000 100000 >cgroup/cpu.max;"
                       "echo 50000 >cgroup/cpu/cpu.cfs_quota_us;"
                       "echo 100000 >cgroup/cpu/cpu.cfs_period_us;"
                       "\"$0\" record --quiet -o \"$1\" -- true";
  const char *path = stk_test_scratch ("quota.stoker");
  g_autoptr (StkRun) trial = stk_test_run (
      NULL, STK_ARGV ("unshare", "-rm", "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"));
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkRun) run = NULL;

  if (trial->status != 0)
    {
      g_test_skip ("This user may not mount in a namespace");
      return;
    }
  run = stk_test_run (NULL, STK_ARGV ("unshare", "-rm", "sh", "-ec", script,
                                      stk_test_built ("src/cli/stoker"), path));
  g_assert_cmpint (run->status, ==, 0);
  profile = load_capture (path);
  g_assert_cmpfloat (stk_profile_get_usable_cpus (profile), ==, 0.5);
}

void
add_task_tests (void)
{
  g_test_add_data_func ("/tasks/identity/perf", &as_is, test_identity);
  g_test_add_data_func ("/tasks/identity/without-perf", &without_perf, test_identity);
  add_user_tests ("/tasks/exec-from-thread", test_exec_from_thread);
  add_user_tests ("/tasks/main-leaves", test_main_leaves);
  g_test_add_func ("/tasks/time-namespace", test_time_namespace);
  g_test_add_func ("/tasks/late-news-of-exec", test_late_news_of_exec);
  add_user_tests ("/tasks/confined-to-one-cpu", test_confined_to_one_cpu);
  g_test_add_func ("/tasks/cpu-quota", test_cpu_quota);
  g_test_add_func ("/tasks/reuse", test_reuse);
  g_test_add_func ("/tasks/reuse-by-short-processes", test_reuse_by_short_processes);
  add_user_tests ("/tasks/short-processes", test_short_processes);
  add_user_tests ("/tasks/large-process", test_large_process);
  add_user_tests ("/tasks/thread-churn", test_thread_churn);
  g_test_add_func ("/tasks/counters", test_counters);
  g_test_add_func ("/tasks/counters-of-parent", test_counters_of_parent);
}
