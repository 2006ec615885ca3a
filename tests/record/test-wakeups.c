/* Wakers are right for each mechanism, and waits have their subjects. */
#include "analysis/waits/schedule.h"
#include "recording.h"

/* The digit that ends the name of the stack's function with this @prefix, or 0. */
static char
find_digit (const StkProfile *profile, StkStackId stack, const char *prefix)
{
  for (; stack != 0; stack = profile->stacks[stack].parent)
    for (StkLocationId at = profile->frames[profile->stacks[stack].frame].location; at != 0;
         at = profile->locations[at].inlined_into)
      {
        const char *name = stk_profile_get_function_name (profile, profile->locations[at].function);

        if (g_str_has_prefix (name, prefix))
          return name[strlen (prefix)];
      }
  return 0;
}

/* A call that is quicker than the waker's pause has not waited for it. */
static void
assert_wakers (const StkRunOptions *options, const char *mechanism)
{
  const char *program = stk_test_built ("tests/record/wakers");
  g_autoptr (Recording) recording = record (options, STK_ARGV ("--", program, mechanism));
  const StkProfile *profile = recording->profile;
  guint n_waits = 0;
  guint n_right = 0;

  for (const StkWakeup *row = profile->wakeups; row < profile->wakeups + profile->n_wakeups; row++)
    {
      char awaited = find_digit (profile, row->stack, "await_");

      if (awaited != 0 && (row->waker != 0 || row->span_ns > 200 * STK_MICROSECOND))
        {
          n_waits += row->count;
          n_right += row->count * (awaited == find_digit (profile, row->waker_stack, "waker_"));
        }
    }
  g_test_message ("%s: %u of %u", mechanism, n_right, n_waits);
  g_assert_cmpuint (n_waits, >=, 25);
  g_assert_cmpuint (n_waits - n_right, <=, 1);
}

static void
test_wakers (gconstpointer options)
{
  static const char *const mechanisms[] = { "mutex",
                                            "condition",
                                            "semaphore",
                                            "barrier",
                                            "futex",
                                            "pipe",
                                            "poll",
                                            "eventfd",
                                            "epoll",
                                            "socketpair",
                                            "tcp",
                                            "signal",
                                            "shared-poll",
                                            "udp",
                                            "accept",
                                            "sysv",
                                            "shared-condition",
                                            "twice-mapped",
                                            "shared-barrier",
                                            "message" };

  for (guint i = 0; i < G_N_ELEMENTS (mechanisms) && can_record (options); i++)
    assert_wakers (options, mechanisms[i]);
}

/* Only samples tell whether a write has slept, so this asks the lanes, where the two are joined. */
static void
assert_readers (const StkRunOptions *options, const char *channel, const char *call)
{
  const char *program = stk_test_built ("tests/record/readers");
  g_autoptr (Recording) recording = record_timed (options, STK_ARGV ("--", program, channel, call));
  const StkProfile *profile = recording->profile;
  const StkLane *lane = &stk_lanes_get (profile)[1];
  guint n_right = 0;
  guint n_wrong = 0;

  for (guint i = 0; i < lane->waits->len; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);
      char awaited = find_digit (profile, wait->stack, "await_");

      if (awaited != 0 && wait->waker != 0 && !wait->is_only_sampled)
        ++*(awaited == find_digit (profile, wait->waker_stack, "waker_") ? &n_right : &n_wrong);
    }
  g_test_message ("%s, %s: %u right, %u wrong", channel, call, n_right, n_wrong);
  g_assert_cmpuint (n_right, >=, 20);
  g_assert_cmpuint (n_wrong, ==, 0);
}

static void
test_readers (gconstpointer options)
{
  static const char *const cases[][2] = {
    { "pipe", "write" },    { "socketpair", "write" },  { "tcp", "write" },
    { "pipe", "poll" },     { "socketpair", "select" }, { "tcp", "epoll" },
    { "pipe", "sendfile" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases) && can_record (options); i++)
    assert_readers (options, cases[i][0], cases[i][1]);
}

static const char *
get_thread_name (const StkProfile *profile, StkThreadId thread)
{
  return profile->strings[profile->threads[thread].name];
}

static void
check_other_end (gconstpointer options, const char *script, const char *waiter, const char *pipe)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;
  gint64 wait_ns = 0;

  if (!can_record (options))
    return;

  recording = record (options, STK_ARGV ("--", "sh", "-c", script, pipe));
  profile = recording->profile;
  for (const StkWaitSubject *row = profile->subjects; row < profile->subjects + profile->n_subjects;
       row++)
    if (g_str_equal (get_thread_name (profile, row->thread), waiter)
        && g_str_equal (get_thread_name (profile, row->peer), "sleep")
        && g_str_equal (profile->strings[row->on], pipe))
      wait_ns += row->span_ns;
  g_assert_cmpint (wait_ns, >, 100 * STK_MILLISECOND);
}

static void
test_other_end (gconstpointer options)
{
  check_other_end (options, "sleep 0.4 | sort", "sort", "pipe");
}

static void
test_named_pipe (gconstpointer options)
{
  check_other_end (options, "mkfifo \"$0\"; sleep 0.4 >\"$0\" & sort \"$0\"; rm \"$0\"", "sort",
                   stk_test_scratch ("queue"));
}

static void
test_file_lock (gconstpointer options)
{
  const char *script =
      "exec 3>\"$0\"; flock 3; sleep 0.5 & exec 3>&-; sleep 0.1; flock \"$0\" rm \"$0\"";

  check_other_end (options, script, "flock", stk_test_scratch ("lock"));
}

/* The child sleeps before each of its turns. */
static void
test_between_processes (gconstpointer options)
{
  static const char *const mechanisms[] = { "barrier", "posix-queue", "full-queue" };

  for (guint i = 0; i < G_N_ELEMENTS (mechanisms) && can_record (options); i++)
    {
      g_autoptr (Recording) recording = record (
          options, STK_ARGV ("--", stk_test_built ("tests/record/relatives"), mechanisms[i]));
      const StkProfile *profile = recording->profile;
      const StkLane *lane = &stk_lanes_get (profile)[1];
      gint64 wait_ns = 0;

      for (guint j = 0; j < lane->waits->len; j++)
        if (stk_lane_get_wait (lane, j)->state != STK_STATE_CHILD
            && profile->threads[stk_lane_get_wait (lane, j)->waker].process == 2)
          wait_ns += stk_lane_get_wait (lane, j)->wait_ns;
      g_test_message ("%s", mechanisms[i]);
      g_assert_cmpint (wait_ns, >, 150 * STK_MILLISECOND);
    }
}

static void
test_bad_pointers (void)
{
  g_autoptr (Recording) recording =
      recording_start (NULL, STK_ARGV ("--", stk_test_built ("tests/record/bad-pointers")));

  recording_wait (recording, 0);
  g_assert_null (find_notice (recording->profile, "agent-silent"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_user_tests ("/wakeups/wakers", test_wakers);
  add_user_tests ("/wakeups/readers", test_readers);
  add_user_tests ("/wakeups/other-end", test_other_end);
  add_user_tests ("/wakeups/named-pipe", test_named_pipe);
  add_user_tests ("/wakeups/file-lock", test_file_lock);
  add_user_tests ("/wakeups/between-processes", test_between_processes);
  g_test_add_func ("/wakeups/bad-pointers", test_bad_pointers);
  return g_test_run ();
}
