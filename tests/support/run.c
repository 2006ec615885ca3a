#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

#define DEFAULT_TIMEOUT_S 120
#define POLL_INTERVAL_US 2000
#define NOBODY 65534
#define SETUP_FAILED 125

static gboolean
become_nobody (void)
{
  struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
  guint32 kept = 1U << CAP_DAC_READ_SEARCH;
  struct __user_cap_data_struct sets[2] = { { kept, kept, kept } };

  return prctl (PR_SET_KEEPCAPS, 1) == 0 && setgroups (0, NULL) == 0 && setgid (NOBODY) == 0
         && setuid (NOBODY) == 0 && syscall (SYS_capset, &header, sets) == 0
         && prctl (PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0) == 0;
}

static gboolean
deny_perf (void)
{
  struct sock_filter filter[] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = { G_N_ELEMENTS (filter), filter };

  return prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
         && prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void
set_up_child (gpointer data)
{
  const StkRunOptions *options = data;

  setpgid (0, 0);
  /* A test that a shell started in the background inherits these as ignored. */
  signal (SIGINT, SIG_DFL);
  signal (SIGQUIT, SIG_DFL);
  if (options->child_setup != NULL)
    options->child_setup (options->child_setup_data);
  if (options->unprivileged && geteuid () == 0 && !become_nobody ())
    _exit (SETUP_FAILED);
  if (options->deny_perf && !deny_perf ())
    _exit (SETUP_FAILED);
}

static GStrv
make_environment (const char *const *additions)
{
  GStrv environment = g_get_environ ();

  for (; additions != NULL && *additions != NULL; additions++)
    {
      g_auto (GStrv) pair = g_strsplit (*additions, "=", 2);

      environment = g_environ_setenv (environment, pair[0], pair[1], TRUE);
    }
  return environment;
}

static const char *
make_output_path (void)
{
  static guint n_made;
  g_autofree char *name = g_strdup_printf (".output-%u", n_made++);

  return stk_test_write (name, "", 0);
}

/* The default budget would make a test's samples depend on how fast the machine and the build are.
 */
static GStrv
make_command (const char *const *argv)
{
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();
  gboolean is_stoker = g_str_equal (argv[0], "stoker");

  g_strv_builder_add (command, is_stoker ? stk_test_built ("src/cli/stoker") : argv[0]);
  for (const char *const *word = argv + 1; *word != NULL; word++)
    {
      g_strv_builder_add (command, *word);
      if (is_stoker && word == argv + 1 && g_str_equal (*word, "record")
          && !g_strv_contains (argv, "--budget"))
        g_strv_builder_add (command, "--budget=none");
    }
  return g_strv_builder_end (command);
}

StkRun *
stk_test_start (const StkRunOptions *options, const char *const *argv)
{
  StkRunOptions chosen = options != NULL ? *options : (StkRunOptions){ 0 };
  g_auto (GStrv) environment = make_environment (chosen.environment);
  g_auto (GStrv) command = make_command (argv);
  g_autoptr (GError) error = NULL;
  StkRun *self = g_new0 (StkRun, 1);
  int streams[3];

  self->out_path = make_output_path ();
  self->err_path = make_output_path ();
  self->deadline_us =
      g_get_monotonic_time ()
      + (chosen.timeout_s > 0 ? chosen.timeout_s : DEFAULT_TIMEOUT_S) * G_TIME_SPAN_SECOND;
  streams[0] =
      open (chosen.input_path != NULL ? chosen.input_path : "/dev/null", O_RDONLY | O_CLOEXEC);
  streams[1] = open (self->out_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  streams[2] = open (self->err_path, O_WRONLY | O_APPEND | O_CLOEXEC);

  g_spawn_async_with_fds (chosen.directory, command, environment,
                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, set_up_child, &chosen,
                          &self->pid, streams[0], streams[1], streams[2], &error);
  g_assert_no_error (error);
  for (guint i = 0; i < G_N_ELEMENTS (streams); i++)
    g_assert_no_errno (close (streams[i]));
  return self;
}

static char *
read_output (const char *path, gsize *size)
{
  char *contents = NULL;

  g_assert_true (g_file_get_contents (path, &contents, size, NULL));
  return contents;
}

void
stk_run_pause (const StkRun *self)
{
  if (g_get_monotonic_time () > self->deadline_us)
    {
      kill (-self->pid, SIGKILL);
      g_error ("Process %d timed out. It said: %s", self->pid, read_output (self->err_path, NULL));
    }
  g_usleep (POLL_INTERVAL_US);
}

void
stk_run_wait_for_output (StkRun *self, const char *text)
{
  for (;; stk_run_pause (self))
    {
      g_autofree char *out = read_output (self->out_path, NULL);
      g_autofree char *err = read_output (self->err_path, NULL);

      if (strstr (out, text) != NULL || strstr (err, text) != NULL)
        return;
    }
}

void
stk_run_wait (StkRun *self)
{
  int status = 0;

  while (waitpid (self->pid, &status, WNOHANG) == 0)
    stk_run_pause (self);

  self->status = WIFSIGNALED (status) ? 128 + WTERMSIG (status) : WEXITSTATUS (status);
  self->out = read_output (self->out_path, &self->out_size);
  self->err = read_output (self->err_path, NULL);
}

StkRun *
stk_test_run (const StkRunOptions *options, const char *const *argv)
{
  StkRun *self = stk_test_start (options, argv);

  stk_run_wait (self);
  return self;
}

void
stk_run_assert_status (const StkRun *self, int status)
{
  if (self->status != status)
    g_error ("Exit status %d instead of %d. It said: %s", self->status, status, self->err);
}

double
stk_run_get_number (const StkRun *self, const char *key)
{
  g_autofree char *label = g_strconcat (key, "=", NULL);

  for (const char *at = self->out; (at = strstr (at, label)) != NULL; at++)
    if (at == self->out || g_ascii_isspace (at[-1]))
      return g_ascii_strtod (at + strlen (label), NULL);

  g_error ("No “%s” in the output: %s", label, self->out);
}

void
stk_run_free (StkRun *self)
{
  gboolean still_runs = self->out == NULL;

  if (still_runs)
    {
      kill (-self->pid, SIGKILL);
      waitpid (self->pid, NULL, 0);
    }
  g_free (self->out);
  g_free (self->err);
  g_free (self);
}
