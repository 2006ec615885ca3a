/* Kills the recorder or the program at a seeded moment, fills the disk, and closes the pipe.
 *
 * With STK_TEST_FAULTS=N it injects N faults of each kind in each of four modes, and also holds the
 * capture to its last half second, which needs a machine with time to spare.
 */
#include <signal.h>
#include <unistd.h>

#include "recording.h"

#define MAX_SHORTFALL (500 * STK_MILLISECOND)
#define PROGRAM_STATUS 7

typedef enum
{
  KILL_RECORDER,
  KILL_PROGRAM,
  KILL_BOTH,
  FILL_DISK,
  CLOSE_PIPE,
} Fault;

typedef struct
{
  Fault fault;
  gboolean is_exact;
  gboolean deny_perf;
  double lateness; /* from 0 to 1, or more in a long run */
} Trial;

/* Its arguments: the capture's path, a number of bytes, three words before "-o", and the rest. */
static const char *
get_script (Fault fault)
{
  if (fault == FILL_DISK)
    return "mkdir \"$0.disk\"; exec unshare --map-root-user --mount bash -c '"
           "mount -t tmpfs -o size=$1 none \"$0.disk\" || exit;"
           "\"${@:2:3}\" -o \"$0.disk/capture\" \"${@:5}\"; status=$?;"
           "cp \"$0.disk/capture\" \"$0\"; exit $status' \"$0\" \"$@\"";
  if (fault == CLOSE_PIPE)
    return "\"${@:2:3}\" -o - \"${@:5}\" | head -c $1 >\"$0\"; exit ${PIPESTATUS[0]}";
  return "exec \"${@:2:3}\" -o \"$0\" \"${@:5}\"";
}

static StkRun *
start (const Trial *trial, const char *path, const char *stop_path)
{
  g_autofree char *variable = g_strconcat ("STOP_FILE=", stop_path, NULL);
  g_autofree char *size = g_strdup_printf ("%d", 1024 + (int) (trial->lateness * 6000));
  StkRunOptions options = as_is;

  options.deny_perf = trial->deny_perf;
  options.environment = STK_ARGV (variable);
  return stk_test_start (
      &options, STK_ARGV ("bash", "-c", get_script (trial->fault), path, size,
                          stk_test_built ("src/cli/stoker"), "record",
                          trial->is_exact ? "--heap-interval=exact" : "--heap-interval=auto", "sh",
                          "-c", "\"$0\" steady; status=$?; echo status=$status; exit $status",
                          scenes ("fault-scenes")));
}

static pid_t
wait_for_program (StkRun *run)
{
  g_autofree char *out = NULL;

  stk_run_wait_for_output (run, "pid=");
  g_assert_true (g_file_get_contents (run->out_path, &out, NULL, NULL));
  return (pid_t) strtol (out + strlen ("pid="), NULL, 10);
}

/* Returns the real time of a kill, in microseconds, or 0. */
static gint64
inject (const Trial *trial, StkRun *run)
{
  pid_t victim;

  if (trial->fault >= FILL_DISK)
    {
      stk_run_wait_for_output (run, "the command runs on");
      return 0;
    }

  victim = wait_for_program (run);
  if (trial->fault != KILL_PROGRAM)
    victim = trial->fault == KILL_BOTH ? -run->pid : run->pid;
  g_usleep ((gulong) (trial->lateness * 500000));
  g_assert_no_errno (kill (victim, SIGKILL));
  return g_get_real_time ();
}

/* The time up to which it has both the CPU's and the heap's events. */
static gint64
find_end (const StkProfile *profile)
{
  gint64 cpu_ns = 0;
  gint64 heap_ns = 0;

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    if (row->state == STK_STATE_RUNNING)
      cpu_ns = MAX (cpu_ns, row->time_ns + (gint64) row->span_ns);
  for (guint32 i = 0; i < profile->n_allocations; i++)
    heap_ns = MAX (heap_ns, profile->allocations[i].time_ns);
  for (guint32 i = 0; i < profile->n_churns; i++)
    heap_ns = MAX (heap_ns, profile->churns[i].time_ns + (gint64) profile->churns[i].span_ns);
  return MIN (cpu_ns, heap_ns);
}

/* Returns how much of the time before a kill is missing. */
static gint64
try (const Trial *trial)
{
  const char *path = new_capture_path ();
  g_autofree char *stop_path = g_strconcat (path, ".stop", NULL);
  g_autoptr (StkRun) run = start (trial, path, stop_path);
  gint64 killed_at_us = inject (trial, run);
  g_autoptr (StkProfile) profile = NULL;

  g_assert_true (g_file_set_contents (stop_path, "", 0, NULL));
  if (trial->fault != KILL_BOTH)
    stk_run_wait_for_output (run, trial->fault == KILL_PROGRAM ? "status=137" : "status=7");
  stk_run_wait (run);
  stk_run_assert_status (run, trial->fault >= FILL_DISK ? PROGRAM_STATUS : 128 + SIGKILL);

  profile = load_capture (path);
  g_assert_cmpint (profile->info.truncated, ==, trial->fault != KILL_PROGRAM);
  if (count_samples (profile, NULL) > 30)
    g_assert_cmpint (count_samples (profile, ";keep_busy;"), >, 0);

  if (killed_at_us == 0 || profile->info.started_at_us == 0)
    return 0;
  return (killed_at_us - profile->info.started_at_us) * STK_MICROSECOND - find_end (profile);
}

static gboolean
can_mount (void)
{
  g_autoptr (StkRun) run =
      stk_test_run (NULL, STK_ARGV ("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs",
                                    "none", stk_test_scratch (".")));

  if (run->status != 0)
    g_test_skip ("This user may not mount a small disk");
  return run->status == 0;
}

static void
test_fault (gconstpointer data)
{
  Fault fault = GPOINTER_TO_INT (data);
  const char *count = g_getenv ("STK_TEST_FAULTS");
  guint n_trials = count != NULL ? 4 * strtoul (count, NULL, 10) : 1;
  g_autoptr (GRand) random = g_rand_new_with_seed (fault);
  gint64 worst_ns = 0;

  if (fault == FILL_DISK && !can_mount ())
    return;

  for (guint i = 0; i < n_trials; i++)
    {
      guint mode = i + fault;
      Trial trial = { fault, mode / 2 % 2 == 0, mode % 2,
                      g_rand_double_range (random, 0, count != NULL ? 3 : 1) };
      gint64 shortfall_ns = try (&trial);

      worst_ns = MAX (worst_ns, shortfall_ns);
    }

  g_test_message ("%u faults", n_trials);
  if (fault < FILL_DISK)
    g_test_message ("At worst, the last %d ms were missing", (int) (worst_ns / STK_MILLISECOND));
  if (count != NULL)
    g_assert_cmpint (worst_ns, <=, MAX_SHORTFALL);
}

static void
test_killed_at_once (void)
{
  g_autoptr (Recording) recording =
      recording_start (NULL, STK_ARGV ("sh", "-c", "kill -KILL $PPID; echo survived"));

  stk_run_wait_for_output (recording->run, "survived");
  stk_run_wait (recording->run);
  recording->profile = load_capture (recording->path);
  g_assert_true (recording->profile->info.truncated);
}

void
add_fault_tests (void)
{
  static const char *const paths[] = {
    [KILL_RECORDER] = "/faults/kill-recorder", [KILL_PROGRAM] = "/faults/kill-program",
    [KILL_BOTH] = "/faults/kill-both",         [FILL_DISK] = "/faults/fill-disk",
    [CLOSE_PIPE] = "/faults/close-pipe",
  };

  for (guint i = 0; i < G_N_ELEMENTS (paths); i++)
    g_test_add_data_func (paths[i], GINT_TO_POINTER (i), test_fault);
  g_test_add_func ("/faults/killed-at-once", test_killed_at_once);
}
