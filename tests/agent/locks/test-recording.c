#include "locks-test.h"

#include "analysis/locks/locks.h"

#include <signal.h>

#ifdef __x86_64__
#define JEMALLOC "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"
#else
#define JEMALLOC "/usr/lib/aarch64-linux-gnu/libjemalloc.so.2"
#endif

#define assert_close(actual, recording, key)                                                       \
  stk_assert_within_percent (actual, stk_run_get_number ((recording)->run, key), 3)

static const StkWait *
find_last_wait (const StkProfile *profile, StkLockId lock)
{
  for (guint32 i = profile->n_waits; i-- > 0;)
    if (profile->waits[i].lock == lock)
      return &profile->waits[i];
  g_assert_not_reached ();
}

static double
get_duel_time (const Recording *recording, const char *name, const char *what)
{
  g_autofree char *key = g_strdup_printf ("<%s>%s", name, what);

  return stk_run_get_number (recording->run, key);
}

/* The waiter may lose its CPU between its own clock and the lock, so the truth lies between the
 * holder's time and the waiter's.
 */
#define assert_between(actual_ns, held_ns, waited_ns)                                              \
  stk_assert_within_percent (actual_ns, CLAMP (actual_ns, held_ns, waited_ns), 3)

static void
check_duel (const Recording *recording, const char *name, StkLockType type, StkWaitEvent event)
{
  const StkProfile *profile = recording->profile;
  double brief_ns = get_duel_time (recording, name, "brief");
  double long_ns = get_duel_time (recording, name, "long");
  double held_brief_ns = get_duel_time (recording, name, "held-brief");
  double held_long_ns = get_duel_time (recording, name, "held-long");
  StkLockId lock = find_lock (profile, name);
  Totals totals = add_up (profile, lock, "wait_in_duel");
  const StkWait *last = find_last_wait (profile, lock);

  g_test_message ("%s", name);
  g_assert_cmpint (profile->locks[lock].type, ==, type);
  g_assert_cmpint (totals.count, ==, 4);
  assert_between (totals.wait_ns, held_brief_ns + held_long_ns, brief_ns + long_ns);
  assert_between (totals.longest_ns, held_long_ns, get_duel_time (recording, name, "most"));
  assert_between (add_up (profile, lock, "hold_briefly").blame_ns, held_brief_ns, brief_ns);
  assert_between (add_up (profile, lock, "hold_for_long").blame_ns, held_long_ns, long_ns);

  g_assert_cmpint (last->event, ==, event);
  g_assert_cmpint (last->flags, ==,
                   strstr (name, "timed") || strstr (name, "clocked") ? STK_WAIT_TIMED : 0);
  g_assert_cmpint (last->holder, !=, 0);
  g_assert_cmpint (last->holder, !=, last->thread);
}

static void
test_every_lock (void)
{
  static const char *const mutexes[] = { "plain",    "timed",     "clocked",  "robust",
                                         "shared",   "recursive", "checking", "inheriting",
                                         "c11",      "timed_c11", "adaptive", "glib",
                                         "critical", "parking" };
  static const char *const variants[] = { "", "timed_", "clocked_" };
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("duels"));
  const StkProfile *profile = recording->profile;

  for (guint i = 0; i < G_N_ELEMENTS (mutexes); i++)
    check_duel (recording, mutexes[i], STK_LOCK_MUTEX, STK_WAIT_SLEEP_EXCLUSIVE);
  for (guint i = 0; i < G_N_ELEMENTS (variants); i++)
    {
      g_autofree char *reader = g_strconcat (variants[i], "reader", NULL);
      g_autofree char *writer = g_strconcat (variants[i], "writer", NULL);

      check_duel (recording, reader, STK_LOCK_RWLOCK, STK_WAIT_SLEEP_SHARED);
      check_duel (recording, writer, STK_LOCK_RWLOCK, STK_WAIT_SLEEP_EXCLUSIVE);
    }
  check_duel (recording, "spinlock", STK_LOCK_SPINLOCK, STK_WAIT_SPIN);
  g_assert_cmpstr (stk_lock_get_kind (profile, find_lock (profile, "glib")), ==, "GMutex");
}

static void
test_idle_is_not_contention (void)
{
  static const char *const idle[] = { "condition", "semaphore", "barrier", "glib_condition" };
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("idle"));
  const StkProfile *profile = recording->profile;
  gint64 idle_ns = 0;

  g_assert_cmpuint (profile->n_locks, ==, 1 + G_N_ELEMENTS (idle) + 1);
  for (guint i = 0; i < G_N_ELEMENTS (idle); i++)
    {
      StkLockId lock = find_lock (profile, idle[i]);

      g_assert_true (stk_lock_type_is_idle (profile->locks[lock].type));
      g_assert_cmpint (add_up (profile, lock, NULL).count, ==, 1);
      idle_ns += add_up (profile, lock, NULL).wait_ns;
    }

  assert_close (idle_ns, recording, "idle");
  assert_close (recording_get (recording, "lock-wait", NULL), recording, "busy");
  assert_close (recording_get (recording, "lock-wait", "wait_for_busy"), recording, "busy");
  assert_close (recording_get (recording, "lock-blame", "scene_idle"), recording, "busy");
  assert_metric (recording, "lock-count", NULL, 1);
}

static void
test_report (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("idle"));
  g_autoptr (JsonObject) report = stk_test_report (recording->path, STK_ARGV ("--view", "locks"));
  JsonObject *row = stk_test_find_row (report, "rows", "lock", "busy_lock");
  JsonObject *holder = stk_test_find_row (row, "holders", "function", "scene_idle");

  g_assert_cmpint (json_object_get_int_member (row, "count"), ==, 1);
  assert_close (json_object_get_int_member (row, "wait_ns"), recording, "busy");
  assert_close (json_object_get_int_member (holder, "wait_ns"), recording, "busy");
  g_assert_null (stk_test_find_row (report, "rows", "lock", "quiet_lock"));
  g_assert_cmpstr (json_object_get_string_member (
                       stk_test_find_row (report, "rows", "lock", "condition"), "type"),
                   ==, "misc");
}

static void
test_readers_share_blame (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("readers"));

  assert_close (recording_get (recording, "lock-blame", "read_first_part"), recording, "first");
  assert_close (recording_get (recording, "lock-blame", "visit_table"), recording, "visitor");
  assert_close (recording_get (recording, "lock-blame", "scene_readers"), recording, "rest");
}

static void
test_holder_that_unlocks_in_a_tail_call (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("tail-call"));

  g_assert_cmpint (recording_get (recording, "lock-blame", "hold_until_return"), >=, 50000000);
}

static void
test_mutex_of_condition (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("herd"));
  const StkProfile *profile = recording->profile;
  StkLockId lock = find_lock (profile, "condition_lock");
  Totals woken = add_up (profile, lock, "work_when_woken");

  g_assert_cmpint (woken.count, ==, 3);
  assert_close (woken.wait_ns, recording, "herd");
  g_assert_cmpint (woken.blame_ns, >=, 290000000);
  g_assert_cmpint (add_up (profile, lock, "scene_herd").blame_ns, >=, 290000000);
  assert_close (add_up (profile, find_lock (profile, "busy_lock"), "idle_while_holding").blame_ns,
                recording, "busy");
}

static void
test_names (void)
{
  static const char *const names[] = { "server+28", "mutex created in create_cache",
                                       "mutex created in create_queue",
                                       "mutex used in lock_and_unlock" };
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("names"));

  g_assert_cmpuint (recording->profile->n_locks, ==, 1 + G_N_ELEMENTS (names));
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autofree char *name = stk_lock_describe (recording->profile, i + 1);

      g_assert_cmpstr (name, ==, names[i]);
      g_assert_cmpint (add_up (recording->profile, i + 1, NULL).count, ==, i == 1 ? 2 : 1);
    }
}

static void
test_names_from_another_file (void)
{
  const char *stripped = stk_test_scratch ("stripped");
  g_autoptr (StkRun) strip = stk_test_run (NULL, STK_ARGV ("strip", "-o", stripped, LOCK_SCENES));
  g_autoptr (Recording) recording = record_locks (STK_ARGV (stripped, "names"));
  g_autoptr (StkRun) locks = stk_test_run (
      NULL, STK_ARGV ("stoker", "locks", "--input", recording->path, "-N", LOCK_SCENES));

  stk_run_assert_status (strip, 0);
  g_assert_false (stk_lock_has_variable (recording->profile, 1));
  stk_assert_contains (locks->out, " server+28 ");
}

static void
test_hot_lock (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("hot"));
  const StkProfile *profile = recording->profile;
  StkLockId quiet = find_lock (profile, "quiet_lock");
  StkLockId busy = find_lock (profile, "busy_lock");
  gboolean is_sampled = FALSE;

  g_assert_cmpint (add_up (profile, quiet, "give_up_often").count, ==, 3000);
  g_assert_cmpint (add_up (profile, quiet, "give_up_seldom").count, ==, 1000);
  for (guint32 i = 0; i < profile->n_waits; i++)
    is_sampled |= profile->waits[i].flags & STK_WAIT_STACK_SAMPLED;
  g_assert_true (is_sampled);

  assert_close (add_up (profile, busy, NULL).wait_ns, recording, "busy");
  g_assert_cmpint (add_up (profile, busy, "hold_heavily").blame_ns, >,
                   add_up (profile, busy, NULL).wait_ns / 2);
}

static void
test_processes (void)
{
  g_autoptr (Recording) recording = record_locks (LOCK_SCENE ("processes"));
  const StkProfile *profile = recording->profile;
  StkLockId shared = 3 - find_lock (profile, "busy_lock");
  const StkWait *wait = find_last_wait (profile, shared);

  g_assert_cmpuint (profile->n_locks, ==, 3);
  assert_metric (recording, "lock-count", NULL, 2);
  assert_close (add_up (profile, shared, "wait_for_busy").wait_ns, recording, "busy");
  g_assert_cmpint (profile->threads[wait->thread].tid, ==,
                   stk_run_get_number (recording->run, "child"));
  g_assert_cmpint (profile->threads[wait->holder].tid, ==,
                   stk_run_get_number (recording->run, "parent"));
}

static void
assert_stuck (const Recording *recording,
              const StkLockReport *report,
              const char *waiter,
              const char *lock,
              const char *holder)
{
  const StkProfile *profile = recording->profile;

  for (guint i = 0; i < report->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (report->open_waits, StkOpenWait, i);

      if (profile->threads[wait->thread].tid
          != (gint64) stk_run_get_number (recording->run, waiter))
        continue;
      g_assert_cmpuint (wait->lock, ==, find_lock (profile, lock));
      g_assert_cmpint (profile->threads[wait->holder].tid, ==,
                       stk_run_get_number (recording->run, holder));
      g_assert_cmpuint (wait->cycle, !=, 0);
      return;
    }
  g_error ("The thread “%s” is not listed as waiting", waiter);
}

static void
test_deadlock (gconstpointer data)
{
  g_autoptr (Recording) recording = recording_start (RECORD ("locks"), LOCK_SCENE ("deadlock"));
  g_autoptr (StkLockReport) report = NULL;
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  int number = GPOINTER_TO_INT (data);

  stk_run_wait_for_output (recording->run, "stuck");
  if (number == SIGINT)
    kill (-recording->run->pid, number);
  else
    {
      g_autofree char *out = NULL;

      g_assert_true (g_file_get_contents (recording->run->out_path, &out, NULL, NULL));
      kill ((pid_t) g_ascii_strtoll (strstr (out, "pid=") + strlen ("pid="), NULL, 10), number);
    }
  recording_finish (recording, 128 + number);

  report = stk_lock_report_new (recording->profile, selection, NULL, NULL);
  g_assert_cmpuint (report->n_cycles, ==, 5);
  assert_stuck (recording, report, "glib0", "second_glib", "glib1");
  assert_stuck (recording, report, "glib1", "first_glib", "glib0");
  assert_stuck (recording, report, "left", "right_lock", "right");
  assert_stuck (recording, report, "right", "left_lock", "left");
  assert_stuck (recording, report, "reader", "data_lock", "writer");
  assert_stuck (recording, report, "writer", "index_lock", "reader");
  assert_stuck (recording, report, "own", "own_lock", "own");
  assert_stuck (recording, report, "sleeper", "inner_lock", "waker");
  assert_stuck (recording, report, "waker", "outer_lock", "sleeper");
  g_assert_cmpint (recording_get (recording, "lock-blame", "take_left_then_right"), >=, 390000000);
}

static void
test_duration (void)
{
  g_autoptr (Recording) recording =
      recording_start (RECORD ("cpu,wall,heap,locks", "--duration", "2"), LOCK_SCENE ("deadlock"));
  g_autoptr (StkRun) report = NULL;

  recording_finish (recording, 128 + SIGTERM);
  report = stk_test_run (NULL, STK_ARGV ("stoker", "report", recording->path, "--view", "locks"));
  stk_assert_contains (report->out, "Deadlock");
  stk_assert_contains (report->out, "waits in take_left_then_right for right_lock, held by");
}

static void
test_behaviour (gconstpointer collect)
{
  g_autoptr (StkRun) plain = stk_test_run (NULL, LOCK_SCENE ("behaviour"));
  g_autoptr (Recording) recording =
      recording_start (RECORD (collect, "--heap-interval", "exact"), LOCK_SCENE ("behaviour"));

  recording_finish (recording, 0);
  stk_run_assert_status (plain, 0);
  stk_assert_contains (plain->out, "done");
  g_assert_cmpstr (recording->run->out, ==, plain->out);

  /* Waits that were cancelled or jumped out of have ended. */
  for (guint32 i = 0; i < recording->profile->n_waits; i++)
    {
      const StkWait *last = find_last_wait (recording->profile, recording->profile->waits[i].lock);

      g_assert_false (last->flags & STK_WAIT_UNFINISHED);
    }
}

static void
test_allocator_that_locks (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!g_file_test (JEMALLOC, G_FILE_TEST_EXISTS))
    {
      g_test_skip ("jemalloc is not installed");
      return;
    }

  recording =
      recording_start (RECORD ("heap,locks", "--heap-interval", "exact"),
                       STK_ARGV ("env", ("LD_PRELOAD=" JEMALLOC), LOCK_SCENES, "allocator"));
  recording_finish (recording, 0);
  assert_metric (recording, "alloc-count", "allocate_busily", 32000);
}

static void
test_rust (void)
{
  static const char *const locks[][2] = { { "QUEUE", "queue" },
                                          { "WRITTEN", "written" },
                                          { "READ", "read" } };
  const char *rustc = stk_test_require_program ("rustc");
  const char *program = stk_test_scratch ("contend");
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) build = NULL;

  if (rustc == NULL)
    return;

  build = stk_test_run (NULL, STK_ARGV (rustc, "--edition", "2021", "-o", program,
                                        stk_test_source ("tests/agent/locks/contend.rs")));
  stk_run_assert_status (build, 0);
  recording = record_locks (STK_ARGV (program));

  for (guint i = 0; i < G_N_ELEMENTS (locks); i++)
    {
      StkLockId lock = find_lock (recording->profile, locks[i][0]);

      g_assert_cmpint (recording->profile->locks[lock].type, ==,
                       i == 0 ? STK_LOCK_MUTEX : STK_LOCK_RWLOCK);
      g_assert_cmpint (add_up (recording->profile, lock, NULL).count, ==, 1);
      assert_close (add_up (recording->profile, lock, "contend::hold_all").blame_ns, recording,
                    locks[i][1]);
    }
  g_assert_cmpint (recording->profile->locks[find_lock (recording->profile, "CHANGED")].type, ==,
                   STK_LOCK_CONDITION);
  stk_assert_within_percent (recording_get (recording, "lock-wait", NULL),
                             stk_run_get_number (recording->run, "queue")
                                 + stk_run_get_number (recording->run, "written")
                                 + stk_run_get_number (recording->run, "read"),
                             3);
}

void
add_recording_tests (void)
{
  g_test_add_func ("/locks/every-lock", test_every_lock);
  g_test_add_func ("/locks/idle-is-not-contention", test_idle_is_not_contention);
  g_test_add_func ("/locks/holder-in-tail-call", test_holder_that_unlocks_in_a_tail_call);
  g_test_add_func ("/locks/report", test_report);
  g_test_add_func ("/locks/readers-share-blame", test_readers_share_blame);
  g_test_add_func ("/locks/mutex-of-condition", test_mutex_of_condition);
  g_test_add_func ("/locks/names", test_names);
  g_test_add_func ("/locks/names-from-another-file", test_names_from_another_file);
  g_test_add_func ("/locks/hot-lock", test_hot_lock);
  g_test_add_func ("/locks/processes", test_processes);
  g_test_add_data_func ("/locks/deadlock/interrupted", GINT_TO_POINTER (SIGINT), test_deadlock);
  g_test_add_data_func ("/locks/deadlock/killed", GINT_TO_POINTER (SIGKILL), test_deadlock);
  g_test_add_func ("/locks/deadlock/duration", test_duration);
  g_test_add_data_func ("/locks/behaviour/recorded", "cpu,wall,heap,locks", test_behaviour);
  g_test_add_data_func ("/locks/behaviour/not-recorded", "heap", test_behaviour);
  g_test_add_func ("/locks/allocator-that-locks", test_allocator_that_locks);
  g_test_add_func ("/locks/rust", test_rust);
}
