/* Waiting: its amounts, stacks and reasons, and that the sleeper never notices. */
#include <signal.h>
#include <sys/resource.h>

#include "base/procfs.h"
#include "record/session/permissions.h"
#include "recording.h"

#define WALL_ONLY "--collect", "wall", "--"

static void
assert_lifetimes_covered (const StkProfile *profile)
{
  for (StkThreadId thread = 1; thread < profile->n_threads; thread++)
    if (get_lifetime (profile, thread) > 50 * STK_MILLISECOND)
      assert_time (weigh (profile, .thread_id = thread), get_lifetime (profile, thread));
}

static void
assert_reasons (const StkRunOptions *options, const char *program)
{
  static const struct
  {
    const char *function;
    StkThreadState state;
  } waits[] = {
    { "in_sleep", STK_STATE_SLEEP },         { "in_poll", STK_STATE_POLL },
    { "in_epoll", STK_STATE_POLL },          { "in_lock", STK_STATE_LOCK },
    { "in_condition", STK_STATE_CONDITION }, { "in_pipe", STK_STATE_PIPE },
    { "in_child", STK_STATE_CHILD },
  };
  g_autoptr (Recording) recording =
      record_timed (options, STK_ARGV ("--", scenes (program), "reasons"));

  for (guint i = 0; i < G_N_ELEMENTS (waits); i++)
    {
      g_autofree char *pattern =
          g_strdup_printf ("^;[^[].*;(play_reasons|wait_one_way);%s;", waits[i].function);

      assert_time (weigh (recording->profile, pattern, .states = 1U << waits[i].state),
                   stk_run_get_number (recording->run, waits[i].function));
    }

  /* The agent sleeps in glibc's place, and that is no overhead. */
  assert_time (weigh (recording->profile, ";in_lock;[_a-z]*pthread_mutex_lock;"),
               stk_run_get_number (recording->run, "in_lock"));
  assert_lifetimes_covered (recording->profile);
  g_assert_cmpint (weigh (recording->profile, .states = RUNNING), <, 60 * STK_MILLISECOND);
  /* An idle thread's time is merged into a few rows. */
  g_assert_cmpuint (recording->profile->n_samples, <, 200);
}

static void
test_reasons (gconstpointer options)
{
  if (can_record (options))
    assert_reasons (options, "wait-scenes");
}

static void
test_frame_pointers (void)
{
  assert_reasons (&without_perf, "wait-scenes-unoptimised");
}

static void
test_short_sleeps (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;
  double brief_ns;
  double longer_ns;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV (WALL_ONLY, scenes ("wait-scenes"), "short-sleeps"));
  profile = recording->profile;
  brief_ns = stk_run_get_number (recording->run, "brief_naps");
  longer_ns = stk_run_get_number (recording->run, "longer_naps");

  assert_time (weigh (profile, ";brief_naps;", .states = WAITING), brief_ns);
  assert_time (weigh (profile, ";longer_naps;", .states = WAITING), longer_ns);
  assert_time (weigh (profile, .states = RUNNING), stk_run_get_number (recording->run, "cpu"));
  assert_lifetimes_covered (profile);
}

static void
test_undisturbed (gconstpointer options)
{
  g_autoptr (Recording) polls = NULL;
  g_autoptr (Recording) reads = NULL;

  if (!can_record (options))
    return;

  polls = record (options, STK_ARGV ("--", scenes ("wait-scenes"), "many-polls"));
  g_assert_cmpint (weigh (polls->profile, ";play_many_polls;", .states = 1U << STK_STATE_POLL), >,
                   50 * STK_MILLISECOND);

  reads = record (options,
                  STK_ARGV ("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30"));
  stk_assert_contains (reads->run->err, "30+0 records in");
}

static void
test_stopped (void)
{
  g_autoptr (Recording) recording =
      record_timed (NULL, STK_ARGV (WALL_ONLY, scenes ("wait-scenes"), "stopped"));

  assert_time (weigh (recording->profile, .states = 1U << STK_STATE_STOPPED),
               stk_run_get_number (recording->run, "stopped"));
}

static gboolean
can_attach (const StkRunOptions *options)
{
  gint64 scope = 0;
  gboolean is_allowed;

  stk_proc_read_setting ("yama/ptrace_scope", &scope);
  is_allowed =
      stk_permissions_check_attaching ().reason == NULL && (!options->unprivileged || scope == 0);

  if (!is_allowed)
    g_test_skip ("Yama may forbid attaching here");
  return is_allowed && can_record (options);
}

static void
test_attach (gconstpointer data)
{
  const StkRunOptions *options = data;
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) target = NULL;
  g_autofree char *pid = NULL;
  const StkProfile *profile;

  if (!can_attach (options))
    return;
  target = stk_test_start (options, STK_ARGV (scenes ("wait-scenes"), "work-then-sleep"));
  stk_run_wait_for_output (target, "ready");
  pid = g_strdup_printf ("%d", target->pid);

  recording = recording_start (options, STK_ARGV ("--pid", pid));
  kill (target->pid, SIGUSR1);
  recording_wait (recording, 0);
  stk_run_wait (target);
  stk_run_assert_status (target, 0);
  profile = recording->profile;

  assert_time (weigh (profile, .states = RUNNING), stk_run_get_number (target, "compute"));
  if (!options->deny_perf)
    assert_cpu_time (profile, target, "compute");
  assert_time (weigh (profile, ";main;play_work_then_sleep;in_sleep;"),
               stk_run_get_number (target, "in_sleep"));

  g_assert_cmpint (weigh (profile, .thread = "blocked", .states = RUNNING), <, STK_MILLISECOND);
  g_assert_cmpint (profile->threads[find_thread (profile, "blocked")].start_ns, ==, 0);
  assert_time (weigh (profile, ";block;", "blocked"), get_lifetime (profile, 1));
  assert_lifetimes_covered (profile);

  g_assert_nonnull (find_notice (profile, "needs-launch"));
  g_assert_cmpint (find_notice (profile, "no-perf") != NULL, ==, options->deny_perf);
}

/* Two services are named, each by its master alone. */
static void
test_attach_to_services (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  StkRun *services[2];
  char pids[2][16];
  double used_ns = 0;

  if (!can_attach (options))
    return;
  for (guint i = 0; i < 2; i++)
    {
      services[i] = stk_test_start (options, STK_ARGV (scenes ("wait-scenes"), "service"));
      stk_run_wait_for_output (services[i], "ready");
      g_snprintf (pids[i], sizeof pids[i], "%d", services[i]->pid);
    }

  recording = recording_start (options, STK_ARGV ("-p", pids[0], "-p", pids[1]));
  for (guint i = 0; i < 2; i++)
    {
      kill (-services[i]->pid, SIGUSR1);
      stk_run_wait (services[i]);
      used_ns += stk_run_get_number (services[i], "workers");
      stk_run_free (services[i]);
    }
  recording_wait (recording, 0);

  g_assert_cmpuint (recording->profile->n_processes - 1, ==, 6);
  assert_time (weigh (recording->profile, .states = RUNNING), used_ns);
}

static void
limit_open_files (gpointer data)
{
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 512, 512 });
}

static void
test_more_threads_than_files (gconstpointer data)
{
  StkRunOptions options = *(const StkRunOptions *) data;
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) target = NULL;
  g_autofree char *pid = NULL;
  guint n_idle;

  if (!can_attach (&options))
    return;
  target = stk_test_start (&options, STK_ARGV (scenes ("wait-scenes"), "idle-threads"));
  stk_run_wait_for_output (target, "threads=");
  pid = g_strdup_printf ("%d", target->pid);

  options.child_setup = limit_open_files;
  recording = record (&options, STK_ARGV ("--pid", pid, "--duration", "0.3"));
  kill (target->pid, SIGTERM);
  stk_run_wait (target);
  stk_run_assert_status (target, 128 + SIGTERM);

  n_idle = (guint) stk_run_get_number (target, "threads") - 1;
  g_assert_cmpuint (count_threads (recording->profile, "idle"), ==, n_idle);
  assert_time (weigh (recording->profile, ";block;"),
               n_idle * recording->profile->info.duration_ns);
}

static void
test_system (void)
{
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) target = NULL;
  const StkProfile *profile;
  StkThreadId own = 0;

  if (stk_permissions_check_perf (STK_PERF_ALL_PROCESSES).reason != NULL)
    {
      g_test_skip ("Recording the whole system is denied here");
      return;
    }
  target = stk_test_start (&as_is, STK_ARGV (scenes ("wait-scenes"), "work-then-sleep"));
  stk_run_wait_for_output (target, "ready");

  recording = recording_start (NULL, STK_ARGV ("--system", "--frequency", "500"));
  kill (target->pid, SIGUSR1);
  stk_run_wait_for_output (target, "compute=");
  /* Its mappings are read with its first sample, which a recorder of a busy system may come to
   * late. */
  kill (target->pid, SIGSTOP);
  kill (recording->run->pid, SIGINT);
  recording_wait (recording, 0);
  kill (target->pid, SIGCONT);
  stk_run_wait (target);
  profile = recording->profile;

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    {
      g_assert_cmpint (profile->processes[profile->threads[id].process].pid, !=,
                       recording->run->pid);
      if (profile->threads[id].tid == target->pid)
        own = id;
    }
  g_assert_cmpuint (own, !=, 0);
  assert_time (weigh (profile, ";compute;", .thread_id = own, .states = RUNNING),
               stk_run_get_number (target, "compute"));
}

void
add_wall_tests (void)
{
  add_user_tests ("/wall/reasons", test_reasons);
  g_test_add_func ("/wall/frame-pointers", test_frame_pointers);
  add_user_tests ("/wall/short-sleeps", test_short_sleeps);
  add_user_tests ("/wall/undisturbed", test_undisturbed);
  g_test_add_func ("/wall/stopped", test_stopped);
  add_user_tests ("/wall/attach", test_attach);
  add_user_tests ("/wall/attach-to-services", test_attach_to_services);
  add_user_tests ("/wall/many-threads", test_more_threads_than_files);
  g_test_add_func ("/wall/system", test_system);
}
