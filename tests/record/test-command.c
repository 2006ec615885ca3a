/* The record and check commands: files, streams, signals, statuses and messages. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"
#include "recording.h"

#define NOBODY 65534

static void
assert_file_holds (const char *path, const char *expected)
{
  g_autofree char *contents = NULL;

  g_assert_true (g_file_get_contents (path, &contents, NULL, NULL));
  g_assert_cmpstr (contents, ==, expected);
}

static const char *
make_folder (const char *name)
{
  g_assert_no_errno (mkdir (stk_test_scratch (name), 0755));
  return stk_test_scratch (name);
}

static guint
count_files (const char *folder)
{
  g_autoptr (GDir) listing = g_dir_open (folder, 0, NULL);
  guint n_files = 0;

  while (g_dir_read_name (listing) != NULL)
    n_files++;
  return n_files;
}

/* Runs a bash script in which $0 is the stoker command. */
static StkRun *
run_script (const char *script, const char *argument)
{
  return stk_test_run (
      NULL, STK_ARGV ("bash", "-c", script, stk_test_built ("src/cli/stoker"), argument));
}

static void
test_exit_statuses (void)
{
  static const struct
  {
    const char *script;
    int status;
  } cases[] = { { "exit 3", 3 }, { "kill -KILL $$", 128 + SIGKILL } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (Recording) recording =
          recording_start (NULL, STK_ARGV ("sh", "-c", cases[i].script));

      recording_wait (recording, cases[i].status);
      g_assert_cmpint (
          g_ascii_strtoll (stk_profile_get_property (recording->profile, STK_PROPERTY_EXIT_STATUS),
                           NULL, 10),
          ==, cases[i].status);
    }
}

static void
test_failed_starts (void)
{
  const char *folder = make_folder ("kept");
  const char *kept = stk_test_write ("kept/old.stoker", "", -1);
  const char *plain = stk_test_write ("plain", "text", -1);
  const char *orphan = stk_test_write ("orphan", "#!/no/such/shell\n", -1);
  const struct
  {
    const char *arguments[3];
    int status;
    const char *message;
  } cases[] = {
    { { "no-such-command" }, 127, "“no-such-command” not found" },
    { { orphan }, 127, "interpreter" },
    { { plain }, 126, "chmod +x" },
    { { folder }, 126, "folder" },
    { { "--directory", "/no/such/folder", "true" }, 1, "/no/such/folder" },
    { { "--pid", "2147483647" }, 1, "no such process" },
    { { "--collect", "cpu,gpu", "true" }, 2, "“gpu”" },
    { { "--frequency", "0", "true" }, 2, "--frequency" },
    { { "--duration", "soon", "true" }, 2, "--duration" },
    { { "--heap-interval", "12Q", "true" }, 2, "128K" },
    { { "--system", "true" }, 2, "only one" },
    { { NULL }, 2, "Give a command" },
  };

  g_assert_no_errno (chmod (orphan, 0755));
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      const char *const *more = cases[i].arguments;
      g_autoptr (StkRun) run =
          stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", kept, more[0], more[1], more[2]));

      stk_run_assert_status (run, cases[i].status);
      assert_one_line (run->err, cases[i].message);
      assert_file_holds (kept, "");
      g_assert_cmpuint (count_files (folder), ==, 1);
    }
}

static void
test_unwritable_output (void)
{
  g_autoptr (StkRun) run = stk_test_run (
      NULL, STK_ARGV ("stoker", "record", "-o", "/no/such/folder/x", "--", "echo", "ran"));

  stk_run_assert_status (run, 1);
  assert_one_line (run->err, "Cannot write “/no/such/folder/x”");
  g_assert_cmpstr (run->out, ==, "");
}

static void
test_denials (void)
{
  g_autofree char *own_pid = g_strdup_printf ("%d", getpid ());
  const char *path = new_capture_path ();
  g_autoptr (StkRun) system =
      stk_test_run (&without_perf, STK_ARGV ("stoker", "record", "-o", path, "--system"));
  g_autoptr (Recording) lesser = record (&without_perf, STK_ARGV ("true"));
  g_autoptr (StkRun) foreign = NULL;

  stk_run_assert_status (system, 1);
  assert_one_line (system->err, "perf_event");
  g_assert_false (g_file_test (path, G_FILE_TEST_EXISTS));
  stk_assert_contains (lesser->run->err, find_notice (lesser->profile, "no-perf"));

  if (geteuid () != 0)
    return;
  foreign = stk_test_run (&as_user, STK_ARGV ("stoker", "record", "-o", path, "--pid", own_pid));
  stk_run_assert_status (foreign, 1);
  assert_one_line (foreign->err, "another user");
}

static void
test_file_names (void)
{
  StkRunOptions options = { .directory = make_folder ("named") };
  const char *replaced = stk_test_write ("replaced.stoker", "", -1);
  g_autoptr (StkRun) explicit = NULL;
  g_autoptr (StkProfile) profile = NULL;
  struct stat status;

  for (guint i = 0; i < 2; i++)
    {
      g_autoptr (StkRun) run = stk_test_run (&options, STK_ARGV ("stoker", "record", "/bin/true"));

      g_assert_true (
          g_regex_match_simple ("stoker true-\\d{8}-\\d{6}(-2)?\\.stoker", run->err, 0, 0));
    }
  g_assert_cmpuint (count_files (options.directory), ==, 2);

  explicit = stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", replaced, "true"));
  profile = load_capture (replaced);
  g_assert_no_errno (stat (replaced, &status));
  g_assert_cmpuint (status.st_mode & 0777, ==, 0600);
}

static void
test_standard_output (void)
{
  g_autoptr (StkRun) run =
      stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", "-", "echo", "-n", "--", "hello"));
  g_autoptr (StkProfile) profile = load_capture (run->out_path);

  g_assert_true (g_str_has_prefix (run->err, "-- hello"));
  g_assert_false (profile->info.truncated);
  g_assert_cmpstr (stk_profile_get_property (profile, STK_PROPERTY_COMMAND), ==,
                   "echo -n -- hello");
}

static void
set_unusual_state (gpointer data)
{
  struct rlimit files;
  sigset_t blocked;

  sigemptyset (&blocked);
  sigaddset (&blocked, SIGUSR2);
  sigprocmask (SIG_BLOCK, &blocked, NULL);
  signal (SIGHUP, SIG_IGN);
  signal (SIGCHLD, SIG_IGN);
  getrlimit (RLIMIT_NOFILE, &files);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 500, files.rlim_max });
  dup2 (STDOUT_FILENO, 77);
}

static void
test_inheritance (void)
{
  const char *const *commands[] = {
    STK_ARGV ("grep", "-hE", "^(Sig(Blk|Ign)|Max open|Umask|prio)", "/proc/self/status",
              "/proc/self/limits", "/proc/self/sched", "-s"),
    STK_ARGV ("ls", "/proc/self/fd"),
    STK_ARGV ("env"),
  };
  StkRunOptions options = { .child_setup = set_unusual_state };

  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    {
      g_autoptr (StkRun) plain = stk_test_run (&options, commands[i]);
      g_autoptr (Recording) recording = recording_start (&options, commands[i]);

      recording_wait (recording, plain->status);
      g_assert_cmpstr (plain->out, !=, "");
      g_assert_true (g_str_equal (recording->run->out, plain->out));
    }
}

static void
test_launch_options (void)
{
  const char *folder = make_folder ("there");
  const char *script = stk_test_write ("there/script", "echo \"$GREETING $(pwd) $(id -u)\"", -1);
  guint uid = geteuid () == 0 ? NOBODY : geteuid ();
  g_autofree char *user = g_strdup_printf ("%u", uid);
  g_autofree char *expected = g_strdup_printf ("a=b c %s %u\n", folder, uid);
  g_autoptr (Recording) recording = NULL;
  struct stat status;

  g_assert_no_errno (chmod (script, 0755));
  recording = record (NULL, STK_ARGV ("--directory", folder, "--env", "GREETING=a=b c", "--user",
                                      user, "--", "./script"));
  g_assert_cmpstr (recording->run->out, ==, expected);
  g_assert_no_errno (stat (recording->path, &status));
  g_assert_cmpuint (status.st_uid, ==, uid);
}

static void
test_pkexec (void)
{
  StkRunOptions options = { .environment = STK_ARGV ("PKEXEC_UID=65534") };
  g_autoptr (Recording) recording = NULL;

  if (!require_root ())
    return;
  recording = record (&options, STK_ARGV ("sh", "-c", "echo $(id -u) $(id -G) $PKEXEC_UID"));
  g_assert_cmpstr (recording->run->out, ==, "65534 65534\n");
}

static void
test_duration (void)
{
  g_autoptr (Recording) recording = recording_start (
      NULL, STK_ARGV ("--duration", "0.2", "--", "sh", "-c", "kill -STOP $$; sleep 100"));
  guint n_stops = 0;

  recording_wait (recording, 128 + SIGTERM);
  g_assert_cmpint (recording->profile->info.duration_ns, >=, 200 * STK_MILLISECOND);
  for (guint32 i = 0; i < recording->profile->n_wakeups; i++)
    n_stops += (recording->profile->wakeups[i].flags & STK_WAKEUP_TERMINATION) != 0
               && recording->profile->wakeups[i].waker == 0;
  g_assert_cmpuint (n_stops, ==, 1);
}

static void
test_forwarded_signals (void)
{
  static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM };

  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++)
    {
      g_autoptr (Recording) recording = recording_start (NULL, STK_ARGV ("sleep", "100"));

      kill (recording->run->pid, numbers[i]);
      recording_wait (recording, 128 + numbers[i]);
    }
}

static void
test_own_signals (void)
{
  g_autoptr (Recording) recording =
      record (NULL, STK_ARGV (scenes ("fault-scenes"), "signal-group"));

  g_assert_cmpstr (recording->run->out, ==, "echo=-1\n");
}

static void
test_foreign_proc (void)
{
  const char *const *command = STK_ARGV (
      "unshare", "--map-current-user", "--pid", "--fork", "env", "ASAN_OPTIONS=detect_leaks=0",
      stk_test_built ("src/cli/stoker"), "record", "-o", new_capture_path (), "true");
  g_autoptr (StkRun) run = stk_test_run (NULL, command);

  if (g_str_has_prefix (run->err, "unshare:"))
    {
      g_test_skip ("This user may not make namespaces");
      return;
    }
  stk_run_assert_status (run, 1);
  assert_one_line (run->err, "--mount-proc");
}

static void
take_terminal (gpointer path)
{
  int fd;

  /* A session can't be started by the leader of a group. */
  setpgid (0, getpgid (getppid ()));
  setsid ();
  fd = open (path, O_RDWR);
  ioctl (fd, TIOCSCTTY, 0);
  dup2 (fd, STDIN_FILENO);
  close (fd);
}

/* The command reads the terminal, gets Ctrl-C exactly once, and chooses to go on. */
static void
test_terminal (void)
{
  int terminal = posix_openpt (O_RDWR | O_NOCTTY | O_CLOEXEC);
  StkRunOptions options = { .child_setup = take_terminal };
  g_autoptr (Recording) recording = NULL;

  g_assert_no_errno (unlockpt (terminal));
  options.child_setup_data = ptsname (terminal);
  recording = recording_start (&options, STK_ARGV (scenes ("task-scenes"), "interactive"));

  stk_run_wait_for_output (recording->run, "ready");
  g_assert_no_errno (write (terminal, "\003", 1));
  stk_run_wait_for_output (recording->run, "signal");
  recording_wait_for_capture (recording, 0);
  g_assert_no_errno (write (terminal, "\n", 1));

  recording_wait (recording, 7);
  g_assert_cmpstr (recording->run->out, ==, "ready=1\nsignal\n");
  close (terminal);
}

static void
test_stubborn_command (void)
{
  g_autoptr (Recording) recording =
      recording_start (NULL, STK_ARGV ("sh", "-c", "trap '' TERM; echo pid=$$; exec sleep 100"));
  pid_t pid;

  stk_run_wait_for_output (recording->run, "pid=");
  kill (recording->run->pid, SIGTERM);
  /* Requests within half a second count as one. */
  recording_wait_for_capture (recording, 700 * STK_MILLISECOND);
  kill (recording->run->pid, SIGTERM);
  recording_wait (recording, 0);

  g_assert_nonnull (find_notice (recording->profile, "still-running"));
  pid = (pid_t) stk_run_get_number (recording->run, "pid");
  g_assert_no_errno (kill (pid, SIGKILL));
}

static guint
count_logs (const StkProfile *profile, StkLogStream stream, const char *text)
{
  guint n_logs = 0;

  for (guint i = 0; i < profile->n_logs; i++)
    n_logs += profile->logs[i].stream == stream
              && g_str_equal (profile->strings[profile->logs[i].text], text);
  return n_logs;
}

/* The leak check's signal must not be on its way while a program is replaced. */
static void
test_stop_during_exec (void)
{
  const char *script = "exec sh -c \"$0\" \"$0\"";

  for (int i = 0; i < 25; i++)
    {
      g_autoptr (Recording) recording = recording_start (
          NULL, STK_ARGV ("--quiet", "--duration", "0.05", "sh", "-c", script, script));

      recording_wait (recording, 128 + SIGTERM);
    }
}

static void
test_supervised_stop (void)
{
  const char *marker = stk_test_scratch ("has-printed");
  g_autoptr (StkRun) run =
      run_script ("until [ -e \"$1\" ]; do sleep 0.01; done | \"$0\" record --supervised -- sh -c "
                  "'cat; echo out; printf \"\\033[1;31merr\\033[m\\n\" >&2; printf unfinished; "
                  "touch \"$0\"; exec sleep 100' \"$1\"",
                  marker);
  g_autoptr (StkProfile) profile = load_capture (run->out_path);

  stk_run_assert_status (run, 128 + SIGTERM);
  g_assert_cmpstr (run->err, ==, "");
  g_assert_cmpuint (count_logs (profile, STK_LOG_STDOUT, "out"), ==, 1);
  g_assert_cmpuint (count_logs (profile, STK_LOG_STDERR, "err"), ==, 1);
  g_assert_cmpuint (count_logs (profile, STK_LOG_STDOUT, "unfinished"), ==, 1);
}

static gboolean
is_running (double pid)
{
  StkTaskStat stat;

  return stk_proc_read_stat ((pid_t) pid, 0, &stat) && !stk_task_stat_is_dead (&stat);
}

/* Each script leaves the pid of the program that must end in "$0". */
static void
test_stop_reaches_all (gconstpointer options)
{
  const char *supervise = "until [ -s \"$2\" ]; do sleep 0.01; done | \"$0\" record --supervised "
                          "-- sh -c \"$1\" \"$2\" >/dev/null; echo pid=$(cat \"$2\")";
  static const char *const scripts[] = {
    "sh -c 'echo $$ >\"$0\"; exec sleep 100' \"$0\" | cat",
    "(setsid sh -c 'echo $$ >\"$0\"; kill -STOP $$; sleep 100' \"$0\"; :); :",
    "(sh -c 'sleep 0.1; echo $$ >\"$0\"; exec sleep 100' \"$0\" &); sleep 100",
  };

  for (guint i = 0; i < G_N_ELEMENTS (scripts) && can_record (options); i++)
    {
      g_autoptr (StkRun) run =
          stk_test_run (options, STK_ARGV ("sh", "-c", supervise, stk_test_built ("src/cli/stoker"),
                                           scripts[i], new_capture_path ()));

      g_assert_false (is_running (stk_run_get_number (run, "pid")));
    }
}

static void
test_daemons (gconstpointer options)
{
  const char *program = scenes ("launch-scenes");
  const char *const *commands[] = {
    STK_ARGV (program, "daemon"),
    STK_ARGV (program, "double-fork"),
    STK_ARGV (program, "plain-fork"),
    STK_ARGV ("sh", "-c", "\"$0\" daemon; :", program),
    STK_ARGV ("setsid", "-f", program, "server"),
    STK_ARGV ("--wait-for-all", "sh", "-c", "\"$0\" server &", program),
  };

  for (guint i = 0; i < G_N_ELEMENTS (commands) && can_record (options); i++)
    {
      g_autoptr (Recording) recording = record (options, commands[i]);

      stk_assert_contains (recording->run->err, "is followed");
      g_assert_null (find_notice (recording->profile, "left-running"));
      stk_assert_within_percent (weigh (recording->profile, ";serve;", .states = RUNNING),
                                 200 * STK_MILLISECOND, 25);
    }
}

static void
test_moment_is_no_daemon (gconstpointer options)
{
  g_autoptr (Recording) helper = NULL;
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV (scenes ("launch-scenes"), "linger"));
  g_assert_null (strstr (recording->run->err, "is followed"));
  g_assert_null (find_notice (recording->profile, "left-running"));
  helper = record_timed (options, STK_ARGV ("sh", "-c", "sleep 0.02 & :"));
  g_assert_null (find_notice (helper->profile, "left-running"));
}

static void
test_stopped_daemon (void)
{
  g_autoptr (Recording) recording = recording_start (
      NULL, STK_ARGV ("--duration", "1", scenes ("launch-scenes"), "endless-daemon"));

  recording_wait (recording, 0);
  g_assert_cmpint (recording->profile->info.duration_ns, >=, STK_SECOND);
  g_assert_false (is_running (stk_run_get_number (recording->run, "pid")));
}

static void
test_helpers_are_left (gconstpointer options)
{
  const char *const *commands[] = {
    STK_ARGV (scenes ("launch-scenes"), "build"),
    STK_ARGV ("sh", "-c", "setsid sleep 30 & echo pid=$!"),
    STK_ARGV ("sh", "-c", "(sleep 1; :) & echo pid=$!"),
  };

  for (guint i = 0; i < G_N_ELEMENTS (commands) && can_record (options); i++)
    {
      g_autoptr (Recording) recording = record (options, commands[i]);

      g_assert_null (strstr (recording->run->err, "is followed"));
      g_assert_nonnull (find_notice (recording->profile, "left-running"));
      kill ((pid_t) stk_run_get_number (recording->run, "pid"), SIGKILL);
    }
}

static void
test_peak_memory (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  g_autoptr (JsonObject) result = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV ("sh", "-c", "\"$0\" spike; :", scenes ("launch-scenes")));
  result = stk_test_report (recording->path, STK_ARGV ("--view", "processes"));
  stk_assert_within_percent (
      json_object_get_int_member (
          json_array_get_object_element (json_object_get_array_member (result, "rows"), 1),
          "peak_rss_bytes"),
      66 << 20, 8);
}

static void
test_environment_from_input (void)
{
  g_autoptr (StkRun) run = run_script ("printf 'A=1 2\\0B=\\0\\0rest' | \"$0\" record -o \"$1\" "
                                       "--env - -- sh -c 'echo \"$A,${B-unset}\"; cat'",
                                       new_capture_path ());

  g_assert_cmpstr (run->out, ==, "1 2,\nrest");
}

/* Opening a FIFO for both reading and writing gives an input that never ends. */
#define SUPERVISE "mkfifo \"$1.in\"; \"$0\" record <>\"$1.in\" --collect cpu --supervised -- "

static void
test_supervised_flood (void)
{
  g_autoptr (StkRun) run = run_script (
      SUPERVISE "sh -c 'echo first; yes 0123456789 | head -c 100000000; echo; echo last'",
      stk_test_scratch ("flood"));
  g_autoptr (StkProfile) profile = load_capture (run->out_path);

  stk_run_assert_status (run, 0);
  g_assert_cmpuint (profile->n_logs, <, 25000);
  g_assert_cmpuint (count_logs (profile, STK_LOG_STDOUT, "first"), ==, 1);
  g_assert_cmpuint (count_logs (profile, STK_LOG_STDOUT, "last"), ==, 1);
  g_assert_nonnull (find_notice (profile, "output-shortened"));
}

/* It prints more than a pipe holds, once the recorder has gone. */
static void
test_descendant_outlives (void)
{
  g_autoptr (StkRun) run = run_script (
      "mkfifo \"$1\" \"$1.go\"; " SUPERVISE
      "sh -c '(read go <\"$0.go\"; head -c 1000000 /dev/zero; echo $? >\"$0\") &' \"$1\"; "
      "echo >\"$1.go\"; cat \"$1\" >&2",
      stk_test_scratch ("outlives"));
  g_autoptr (StkProfile) profile = load_capture (run->out_path);

  g_assert_cmpstr (run->err, ==, "0\n");
  g_assert_nonnull (find_notice (profile, "left-running"));
}

static void
test_broken_outputs (void)
{
  g_autoptr (StkRun) full = stk_test_run (
      NULL, STK_ARGV ("stoker", "record", "-o", "/dev/full", "sh", "-c", "echo done"));
  g_autoptr (StkRun) closed = run_script ("\"$0\" record -o - sh -c 'until [ -e \"$0\" ]; do sleep "
                                          "0.01; done; echo done; exit 5' \"$1\" "
                                          "| { exec <&-; touch \"$1\"; }; exit ${PIPESTATUS[0]}",
                                          stk_test_scratch ("pipe-closed"));

  stk_run_assert_status (full, 1);
  g_assert_cmpstr (full->out, ==, "done\n");
  stk_assert_contains (full->err, "No space left");

  stk_run_assert_status (closed, 5);
  stk_assert_contains (closed->err, "done\n");
  stk_assert_contains (closed->err, "closed the pipe");
}

static void
test_killed_recorder (void)
{
  g_autoptr (Recording) recording =
      recording_start (NULL, STK_ARGV ("sh", "-c", "echo ready; sleep 100; echo survived"));

  stk_run_wait_for_output (recording->run, "ready");
  recording_wait_for_capture (recording, 400 * STK_MILLISECOND);
  kill (recording->run->pid, SIGKILL);
  stk_run_wait (recording->run);
  recording->profile = load_capture (recording->path);
  kill (recording->profile->threads[find_thread (recording->profile, "sleep")].tid, SIGTERM);
  stk_run_wait_for_output (recording->run, "survived");

  g_assert_true (recording->profile->info.truncated);
  g_assert_cmpint (weigh (recording->profile, ";clock_nanosleep|;__clock_nanosleep", "sleep"), >,
                   100 * STK_MILLISECOND);
}

/* The names must outlive the files. */
static void
test_files_are_let_go (gconstpointer options)
{
  const char *script =
      "mount -t tmpfs -o size=4m disk \"$1\" || exit 99; \"$0\" record -o \"$3\" -- sh -ec '"
      "for i in $(seq 20); do cp \"$1\" \"$0/p$i\"; \"$0/p$i\" brief; rm \"$0/p$i\"; done;"
      "cp \"$1\" \"$0/kept\"; \"$0/kept\" brief; sleep 0.1; grep -c \"$0/\" /proc/$PPID/maps || "
      "umount \"$0\"' \"$1\" \"$2\"";
  const char *path = new_capture_path ();
  g_autofree char *disk = g_strconcat (path, ".disk", NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkRun) run = NULL;

  g_assert_no_errno (mkdir (disk, 0755));
  run = stk_test_run (&(StkRunOptions){ .deny_perf = options == &without_perf },
                      STK_ARGV ("unshare", "-rm", "sh", "-c", script,
                                stk_test_built ("src/cli/stoker"), disk, scenes ("launch-scenes"),
                                path));
  if (g_str_has_prefix (run->err, "unshare:") || run->status == 99)
    {
      g_test_skip ("This user may not mount in a namespace");
      return;
    }
  stk_run_assert_status (run, 0);
  g_assert_cmpstr (run->out, ==, "0\n");
  profile = load_capture (path);
  g_assert_cmpint (weigh (profile, ";main;.*brief"), >, 100 * STK_MILLISECOND);
}

static void
test_check (void)
{
  g_autoptr (StkRun) text = stk_test_run (&without_perf, STK_ARGV ("stoker", "check"));
  g_autoptr (StkRun) run =
      stk_test_run (&without_perf, STK_ARGV ("stoker", "check", "--format", "json"));
  g_autoptr (JsonObject) result = stk_test_parse_json (run->out);
  JsonObject *wall = stk_test_find_row (result, "kinds", "name", "wall");
  JsonObject *heap = stk_test_find_row (result, "kinds", "name", "heap");
  JsonObject *system = stk_test_find_row (result, "features", "name", "system");

  stk_run_assert_status (text, 0);
  stk_assert_contains (text->out, "limited");
  stk_assert_contains (text->out, "CPython 3.8 to 3.14");
  g_assert_nonnull (stk_test_find_row (result, "languages", "name", "python"));

  g_assert_false (json_object_get_boolean_member (result, "perf"));
  g_assert_true (json_object_get_boolean_member (wall, "available"));
  g_assert_true (json_object_get_boolean_member (wall, "limited"));
  g_assert_cmpstr (json_object_get_string_member (heap, "reason"), ==, "");
  g_assert_false (json_object_get_boolean_member (system, "available"));
  stk_assert_contains (json_object_get_string_member (system, "remedy"), "perf_event_paranoid");
}

void
add_command_tests (void)
{
  g_test_add_func ("/command/exit-statuses", test_exit_statuses);
  g_test_add_func ("/command/failed-starts", test_failed_starts);
  g_test_add_func ("/command/unwritable-output", test_unwritable_output);
  g_test_add_func ("/command/denials", test_denials);
  g_test_add_func ("/command/file-names", test_file_names);
  g_test_add_func ("/command/standard-output", test_standard_output);
  g_test_add_func ("/command/inheritance", test_inheritance);
  g_test_add_func ("/command/launch-options", test_launch_options);
  g_test_add_func ("/command/pkexec", test_pkexec);
  g_test_add_func ("/command/duration", test_duration);
  g_test_add_func ("/command/forwarded-signals", test_forwarded_signals);
  g_test_add_func ("/command/own-signals", test_own_signals);
  g_test_add_func ("/command/foreign-proc", test_foreign_proc);
  g_test_add_func ("/command/terminal", test_terminal);
  g_test_add_func ("/command/stubborn-command", test_stubborn_command);
  g_test_add_func ("/command/supervised/stop", test_supervised_stop);
  add_user_tests ("/command/supervised/stop-reaches-all", test_stop_reaches_all);
  add_user_tests ("/command/background/daemons", test_daemons);
  g_test_add_func ("/command/stop-during-exec", test_stop_during_exec);
  add_user_tests ("/command/background/moment", test_moment_is_no_daemon);
  add_user_tests ("/command/background/helpers", test_helpers_are_left);
  g_test_add_func ("/command/background/stopped-daemon", test_stopped_daemon);
  add_user_tests ("/command/peak-memory", test_peak_memory);
  g_test_add_func ("/command/environment-from-input", test_environment_from_input);
  g_test_add_func ("/command/supervised/flood", test_supervised_flood);
  g_test_add_func ("/command/supervised/descendant-outlives", test_descendant_outlives);
  g_test_add_func ("/command/broken-outputs", test_broken_outputs);
  g_test_add_func ("/command/killed-recorder", test_killed_recorder);
  add_user_tests ("/command/files-are-let-go", test_files_are_let_go);
  g_test_add_func ("/command/check", test_check);
}
