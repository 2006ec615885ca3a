/* What stays out of captures and exports, and what a root recorder does about other users. */
#include <sys/stat.h>
#include <unistd.h>

#include "recording.h"

#define NOBODY 65534

static const char *
make_link (const char *name, const char *target, uid_t owner)
{
  g_assert_no_errno (symlink (target, stk_test_scratch (name)));
  g_assert_no_errno (lchown (stk_test_scratch (name), owner, owner));
  return stk_test_scratch (name);
}

static void
assert_refused (const char *path, const char *victim)
{
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", path, "true"));
  g_autofree char *contents = NULL;

  stk_run_assert_status (run, 1);
  assert_one_line (run->err, "another user");
  g_assert_true (g_file_get_contents (victim, &contents, NULL, NULL));
  g_assert_cmpstr (contents, ==, "precious");
}

static void
test_planted_entries (void)
{
  const char *victim;

  if (!require_root ())
    return;
  g_assert_no_errno (mkdir (stk_test_scratch ("private"), 0700));
  victim = stk_test_write ("private/victim", "precious", -1);

  assert_refused (make_link ("planted", victim, NOBODY), victim);
  assert_refused (make_link ("leads-to-planted", "planted", 0), victim);
  make_link ("planted-folder", "private", NOBODY);
  assert_refused (stk_test_scratch ("planted-folder/victim"), victim);

  g_assert_no_errno (mkdir (stk_test_scratch ("theirs"), 0755));
  g_assert_no_errno (chown (stk_test_scratch ("theirs"), NOBODY, NOBODY));
  assert_refused (make_link ("theirs/planted", victim, NOBODY), victim);

  g_assert_no_errno (mkfifo (stk_test_scratch ("fifo"), 0666));
  g_assert_no_errno (chown (stk_test_scratch ("fifo"), NOBODY, NOBODY));
  assert_refused (stk_test_scratch ("fifo"), victim);
}

/* A second name of the old file is left alone. */
static void
test_own_links (void)
{
  const char *old = stk_test_write ("old", "", -1);
  const char *symbolic = make_link ("own-link", "hard-link", geteuid ());
  g_autoptr (StkRun) run = NULL;
  g_autoptr (StkRun) piped = NULL;
  struct stat status;

  g_assert_no_errno (link (old, stk_test_scratch ("hard-link")));
  run = stk_test_run (NULL, STK_ARGV ("stoker", "record", "-o", symbolic, "true"));
  stk_profile_unref (load_capture (stk_test_scratch ("hard-link")));
  g_assert_no_errno (stat (symbolic, &status));
  g_assert_cmpuint (status.st_mode & 0777, ==, 0600);
  g_assert_no_errno (stat (old, &status));
  g_assert_cmpint (status.st_size, ==, 0);

  piped = stk_test_run (NULL, STK_ARGV ("sh", "-c", "\"$0\" record -o /dev/stdout true | cat",
                                        stk_test_built ("src/cli/stoker")));
  stk_profile_unref (load_capture (piped->out_path));
}

/* The user gets copies, as it may not reach the build tree. */
static gboolean
install_for_nobody (void)
{
  const char *script =
      "install -D \"$0\" src/cli/stoker; install -Dt src/agent \"$1\";"
      "objcopy --only-keep-debug \"$2\" names; chmod 600 names;"
      "objcopy --strip-all --add-gnu-debuglink=names \"$2\" program; chmod 755 program";
  g_autoptr (StkRun) run = NULL;

  if (!require_root ())
    return FALSE;
  run = stk_test_run (&(StkRunOptions){ .directory = stk_test_scratch (".") },
                      STK_ARGV ("sh", "-ec", script, stk_test_built ("src/cli/stoker"),
                                stk_test_built ("src/agent/libstoker-agent.so"),
                                scenes ("fault-scenes")));
  stk_run_assert_status (run, 0);
  return TRUE;
}

static Recording *
record_as (const char *user, const char *scene)
{
  g_autofree char *variable = g_strdup_printf ("POSE_AS=%d", getpid ());
  Recording *self = g_new0 (Recording, 1);

  self->path = new_capture_path ();
  self->run = stk_test_start (NULL, STK_ARGV (stk_test_scratch ("src/cli/stoker"), "record", "-o",
                                              self->path, "--user", user, "--env", variable, "--",
                                              stk_test_scratch ("program"), scene));
  recording_wait (self, 0);
  return self;
}

static gboolean
has_string (const StkProfile *profile, const char *text)
{
  for (guint32 i = 0; i < profile->n_strings; i++)
    if (strstr (profile->strings[i], text) != NULL)
      return TRUE;
  return FALSE;
}

static gboolean
has_process (const StkProfile *profile, pid_t pid)
{
  for (guint32 i = 1; i < profile->n_processes; i++)
    if (profile->processes[i].pid == pid)
      return TRUE;
  return FALSE;
}

/* What root's own command gets shows that the guard is what keeps it from the other user's. */
static void
test_other_users_command (void)
{
  if (!install_for_nobody ())
    return;

  for (int is_root = 0; is_root < 2; is_root++)
    {
      const char *user = is_root ? "0" : G_STRINGIFY (NOBODY);
      g_autoptr (Recording) secret = record_as (user, "secret");
      g_autoptr (Recording) impostor = record_as (user, "impostor");

      g_assert_cmpuint (secret->profile->n_allocations, >, 0);
      g_assert_cmpint (has_string (secret->profile, "secretly_named"), ==, is_root);
      g_assert_cmpint (has_process (impostor->profile, getpid ()), ==, is_root);
      g_assert_cmpint (stk_run_get_number (impostor->run, "mode"), ==, 0600);
    }
}

static void
test_environment_stays_out (void)
{
  g_autoptr (Recording) recording =
      record (&(StkRunOptions){ .environment = STK_ARGV ("PASSWORD=swordfish") },
              STK_ARGV ("sh", "-c", "echo \"$PASSWORD\"; sleep 0.05"));

  g_assert_true (has_string (recording->profile, "$PASSWORD"));
  g_assert_false (has_string (recording->profile, "swordfish"));
}

static gboolean
has_command_line (const StkProfile *profile, const char *line)
{
  for (guint32 i = 1; i < profile->n_processes; i++)
    if (g_str_equal (profile->strings[profile->processes[i].command_line], line))
      return TRUE;
  return FALSE;
}

/* Each child stays until the recorder has had a look at it. */
static const char *
write_secretive_script (void)
{
  return stk_test_write ("secretive.sh",
                         "cd \"${0%/*}\"\n"
                         "sh -c 'sleep 0.3; :' secretive.sh --password=swordfish swordfish &\n"
                         "perl -e '$0 = q(worker: shard 3 --key swordfish); sleep 9' swordfish &\n"
                         "until grep -q ^worker /proc/$!/cmdline; do sleep 0.01; done\n"
                         "sleep 0.3; kill $!; wait\n",
                         -1);
}

static void
test_arguments_stay_out (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV ("sh", write_secretive_script ()));
  g_assert_false (has_string (recording->profile, "swordfish"));
  g_assert_true (has_command_line (recording->profile, "sh secretive.sh"));
  g_assert_true (has_command_line (recording->profile, "worker: shard 3"));
}

/* By then most rounds leave out the look at its title. */
static void
test_title_before_rest (void)
{
  const char *script = "1 while (times)[0] < 0.55; $0 = q(worker: idle); select $_, $_, $_, 0.4";
  g_autoptr (Recording) recording =
      record (NULL, STK_ARGV ("sh", "-c", "perl -e \"$0\"; :", script));

  g_assert_true (has_command_line (recording->profile, "worker: idle"));
}

static void
test_short_processes_tell_their_files (gconstpointer options)
{
  const char *script = stk_test_write ("brief.sh",
                                       "cd \"${0%/*}\"\n"
                                       "for i in $(seq 50); do\n"
                                       "  : >item-$i; env /bin/true item-$i -p swordfish\n"
                                       "done\n",
                                       -1);
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV ("sh", script));
  g_assert_false (has_string (recording->profile, "swordfish"));
  for (int i = 1; i <= 50; i++)
    {
      g_autofree char *line = g_strdup_printf ("/bin/true item-%d", i);

      g_assert_true (has_command_line (recording->profile, line));
    }
}

static gboolean
export_tells (const char *capture, const char *format, const char *option)
{
  g_autoptr (StkRun) run = stk_test_run (
      NULL, STK_ARGV ("sh", "-c", "\"$0\" export \"$@\" | gzip -dcf",
                      stk_test_built ("src/cli/stoker"), capture, "--format", format, option));
  g_autoptr (StkProfile) profile = load_capture (run->out_path);

  return has_string (profile, "swordfish")
         || memmem (run->out, run->out_size, "swordfish", strlen ("swordfish")) != NULL;
}

static void
test_arguments_stay_out_of_exports (void)
{
  static const char *const formats[] = { "pprof", "firefox", "speedscope", "syscap", "stoker" };
  g_autoptr (Recording) whole =
      record (NULL, STK_ARGV ("--full-command-lines", "sh", write_secretive_script ()));
  g_autoptr (Recording) typed = record (NULL, STK_ARGV ("sh", "-c", "sleep 0.05", "swordfish"));

  g_assert_true (has_command_line (whole->profile, "worker: shard 3 --key swordfish"));
  stk_assert_contains (stk_profile_get_property (typed->profile, STK_PROPERTY_COMMAND),
                       "swordfish");
  for (guint i = 0; i < G_N_ELEMENTS (formats); i++)
    {
      g_assert_false (export_tells (whole->path, formats[i], NULL));
      g_assert_false (export_tells (typed->path, formats[i], NULL));
    }
  g_assert_true (export_tells (whole->path, "syscap", "--full-command-lines"));
  g_assert_true (export_tells (typed->path, "stoker", "--full-command-lines"));
}

void
add_privacy_tests (void)
{
  g_test_add_func ("/privacy/planted-entries", test_planted_entries);
  g_test_add_func ("/privacy/own-links", test_own_links);
  g_test_add_func ("/privacy/other-users-command", test_other_users_command);
  g_test_add_func ("/privacy/environment-stays-out", test_environment_stays_out);
  add_user_tests ("/privacy/arguments-stay-out", test_arguments_stay_out);
  g_test_add_func ("/privacy/title-before-rest", test_title_before_rest);
  add_user_tests ("/privacy/short-processes-tell-their-files",
                  test_short_processes_tell_their_files);
  g_test_add_func ("/privacy/arguments-stay-out-of-exports", test_arguments_stay_out_of_exports);
}
