#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "record/launch/launch-private.h"
#include "record/session/clock.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define N_STREAMS 3
#define MAX_GROUPS 1024
#define MAX_ANCESTORS 1024

typedef enum
{
  STEP_STREAMS,
  STEP_USER,
  STEP_DIRECTORY,
  STEP_EXEC,
} Step;

typedef struct
{
  Step step;
  int code;
} Failure;

struct _StkLaunch
{
  const StkRecordOptions *options;
  char *executable;
  GStrv environment;
  GArray *inherited_fds;
  int streams[N_STREAMS];

  uid_t uid;
  gid_t gid;
  gid_t groups[MAX_GROUPS];
  int n_groups;

  pid_t pid;
  int channel; /* a byte releases the child, which answers only with a Failure */
  gboolean is_running;
};

static gboolean
choose_user (StkLaunch *self, const char *user, GError **error)
{
  const struct passwd *account;
  guint64 uid;

  if (g_ascii_string_to_unsigned (user, 10, 0, G_MAXUINT32 - 1, &uid, NULL))
    account = getpwuid (uid);
  else
    account = getpwnam (user);

  if (account == NULL)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE, _ ("There is no user “%s”"), user);
      return FALSE;
    }
  if (account->pw_uid == self->uid)
    return TRUE;
  if (self->uid != 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_DENIED,
                   _ ("Only root can run a command as “%s”; use sudo, or leave out --user"), user);
      return FALSE;
    }

  self->uid = account->pw_uid;
  self->gid = account->pw_gid;
  stk_launch_setenv (self, "HOME", account->pw_dir);
  stk_launch_setenv (self, "USER", account->pw_name);
  stk_launch_setenv (self, "LOGNAME", account->pw_name);
  self->environment = g_environ_unsetenv (self->environment, "PKEXEC_UID");

  self->n_groups = MAX_GROUPS;
  getgrouplist (account->pw_name, self->gid, self->groups, &self->n_groups);
  self->n_groups = MIN (self->n_groups, MAX_GROUPS);
  return TRUE;
}

/* Only from a process of the same user, who could read it anyway. */
static void
take_environment (StkLaunch *self, pid_t owner)
{
  GStrv settings =
      stk_proc_read_owner (owner) == self->uid ? stk_proc_read_list (owner, "environ", '\0') : NULL;

  if (settings == NULL)
    return;
  g_strfreev (self->environment);
  self->environment = settings;
}

static gboolean
add_environment (StkLaunch *self, const char *const *settings, GError **error)
{
  for (; settings != NULL && *settings != NULL; settings++)
    {
      const char *equals = strchr (*settings, '=');
      g_autofree char *name = NULL;

      if (equals == NULL || equals == *settings)
        {
          g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                       _ ("“%s” sets no variable; write NAME=VALUE"), *settings);
          return FALSE;
        }
      name = g_strndup (*settings, equals - *settings);
      stk_launch_setenv (self, name, equals + 1);
    }
  return TRUE;
}

static void
set_directory_error (StkLaunch *self, int code, GError **error)
{
  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot run the command in “%s”: %s"),
               self->options->directory, g_strerror (code));
}

static gboolean
choose_directory (StkLaunch *self, GError **error)
{
  g_autofree char *absolute = g_canonicalize_filename (self->options->directory, NULL);

  if (access (self->options->directory, X_OK) != 0)
    {
      set_directory_error (self, errno, error);
      return FALSE;
    }
  stk_launch_setenv (self, "PWD", absolute);
  return TRUE;
}

/* The command's view of @path, as a path that holds for the recorder too. */
static char *
resolve (StkLaunch *self, const char *path)
{
  g_autofree char *directory = NULL;

  if (self->options->directory == NULL || g_path_is_absolute (path))
    return g_strdup (path);

  directory = g_canonicalize_filename (self->options->directory, NULL);
  return g_build_filename (directory, path, NULL);
}

/* As in a shell, a file that can't be executed counts only if no other is found. */
static char *
search_path (StkLaunch *self, const char *name)
{
  const char *path = stk_launch_getenv (self, "PATH");
  g_auto (GStrv) folders = g_strsplit (path != NULL ? path : DEFAULT_PATH, ":", -1);
  g_autofree char *fallback = NULL;

  for (guint i = 0; folders[i] != NULL; i++)
    {
      g_autofree char *relative = g_build_filename (*folders[i] ? folders[i] : ".", name, NULL);
      g_autofree char *candidate = resolve (self, relative);

      if (!g_file_test (candidate, G_FILE_TEST_IS_REGULAR))
        continue;
      if (faccessat (AT_FDCWD, candidate, X_OK, AT_EACCESS) == 0)
        return g_steal_pointer (&candidate);
      if (fallback == NULL)
        fallback = g_steal_pointer (&candidate);
    }
  return g_steal_pointer (&fallback);
}

static gboolean
find_executable (StkLaunch *self, GError **error)
{
  const char *name = self->options->command[0];
  g_autofree char *here = resolve (self, name);
  struct stat status;

  if (strchr (name, '/') == NULL)
    self->executable = search_path (self, name);
  else if (stat (here, &status) == 0 || errno == EACCES)
    self->executable = g_strdup (here);

  if (self->executable != NULL)
    return TRUE;

  if (g_file_test (here, G_FILE_TEST_IS_REGULAR))
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_FOUND,
                 _ ("Command “%s” not found in PATH; for the file in this folder, write “./%s”"),
                 name, name);
  else
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_FOUND,
                 _ ("Command “%s” not found; check its spelling, or give its full path"), name);
  return FALSE;
}

StkLaunch *
stk_launch_new (const StkRecordOptions *options, GError **error)
{
  g_autoptr (StkLaunch) self = NULL;

  g_return_val_if_fail (options != NULL && options->command != NULL && options->command[0] != NULL,
                        NULL);

  self = g_new (StkLaunch, 1);
  *self = (StkLaunch){
    .options = options,
    .environment = g_get_environ (),
    .inherited_fds = g_array_new (FALSE, FALSE, sizeof (int)),
    .streams = { -1, -1, -1 },
    .uid = geteuid (),
    .gid = getegid (),
    .pid = -1,
    .channel = -1,
  };

  if (options->user != NULL && !choose_user (self, options->user, error))
    return NULL;
  if (options->environment_owner > 0)
    take_environment (self, options->environment_owner);
  if ((options->directory != NULL && !choose_directory (self, error))
      || !add_environment (self, options->environment, error) || !find_executable (self, error))
    return NULL;
  return g_steal_pointer (&self);
}

void
stk_launch_free (StkLaunch *self)
{
  if (self->pid > 0)
    {
      if (!self->is_running)
        kill (self->pid, SIGKILL);
      waitpid (self->pid, NULL, self->is_running ? WNOHANG : 0);
    }
  if (self->channel >= 0)
    close (self->channel);
  g_array_unref (self->inherited_fds);
  g_strfreev (self->environment);
  g_free (self->executable);
  g_free (self);
}

const char *
stk_launch_get_executable (StkLaunch *self)
{
  return self->executable;
}

uid_t
stk_launch_get_uid (StkLaunch *self)
{
  return self->uid;
}

gid_t
stk_launch_get_gid (StkLaunch *self)
{
  return self->gid;
}

const char *
stk_launch_getenv (StkLaunch *self, const char *name)
{
  return g_environ_getenv (self->environment, name);
}

void
stk_launch_setenv (StkLaunch *self, const char *name, const char *value)
{
  g_return_if_fail (self->pid < 0);

  self->environment = g_environ_setenv (self->environment, name, value, TRUE);
}

void
stk_launch_inherit_fd (StkLaunch *self, int fd)
{
  g_array_append_val (self->inherited_fds, fd);
}

void
stk_launch_redirect (StkLaunch *self, int stream, int fd)
{
  g_return_if_fail (stream >= 0 && stream < N_STREAMS && self->pid < 0);

  self->streams[stream] = fd;
}

/* Runs in the child, so it makes system calls only. Returns the step that failed. */
static Step
execute (StkLaunch *self, const StkSignals *signals)
{
  for (int stream = 0; stream < N_STREAMS; stream++)
    if (self->streams[stream] >= 0 && dup2 (self->streams[stream], stream) < 0)
      return STEP_STREAMS;
  for (guint i = 0; i < self->inherited_fds->len; i++)
    fcntl (g_array_index (self->inherited_fds, int, i), F_SETFD, 0);

  if (self->uid != geteuid ()
      && (setgroups (self->n_groups, self->groups) != 0 || setgid (self->gid) != 0
          || setuid (self->uid) != 0))
    return STEP_USER;
  if (self->options->directory != NULL && chdir (self->options->directory) != 0)
    return STEP_DIRECTORY;

  stk_signals_restore (signals);
  /* The path has a slash, so nothing is searched; but a script without "#!" goes to the shell. */
  execvpe (self->executable, (char *const *) self->options->command, self->environment);
  return STEP_EXEC;
}

pid_t
stk_launch_fork (StkLaunch *self, const StkSignals *signals, GError **error)
{
  int channel[2] = { -1, -1 };

  g_return_val_if_fail (self->pid < 0, -1);

  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0)
    self->pid = fork ();

  if (self->pid == 0)
    {
      Failure failure;
      char byte;

      close (channel[0]);
      if (read (channel[1], &byte, 1) == 1)
        {
          failure.step = execute (self, signals);
          failure.code = errno;
          send (channel[1], &failure, sizeof failure, MSG_NOSIGNAL);
        }
      _exit (EXIT_FAILURE);
    }

  if (self->pid < 0)
    g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot start a process: %s"),
                 g_strerror (errno));
  if (channel[1] >= 0)
    close (channel[1]);
  self->channel = channel[0];
  return self->pid;
}

static void
set_exec_error (StkLaunch *self, int code, GError **error)
{
  const char *name = self->options->command[0];

  if (code == ENOENT)
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_FOUND,
                 _ ("Cannot run “%s”: its interpreter or loader was not found; install it, or "
                    "check the “#!” line"),
                 name);
  else if (g_file_test (self->executable, G_FILE_TEST_IS_DIR))
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_EXECUTABLE,
                 _ ("Cannot run “%s”: it is a folder; name a program"), name);
  else if (code == EACCES)
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_EXECUTABLE,
                 _ ("Cannot run “%s”: permission denied; make it executable with “chmod +x”"),
                 name);
  else
    g_set_error (error, STK_ERROR, STK_ERROR_COMMAND_NOT_EXECUTABLE, _ ("Cannot run “%s”: %s"),
                 name, g_strerror (code));
}

gboolean
stk_launch_release (StkLaunch *self, GError **error)
{
  Failure failure;

  g_return_val_if_fail (self->pid > 0 && !self->is_running, FALSE);

  send (self->channel, "", 1, MSG_NOSIGNAL);
  self->is_running =
      TEMP_FAILURE_RETRY (read (self->channel, &failure, sizeof failure)) != sizeof failure;
  if (self->is_running)
    return TRUE;

  if (failure.step == STEP_EXEC)
    set_exec_error (self, failure.code, error);
  else if (failure.step == STEP_DIRECTORY)
    set_directory_error (self, failure.code, error);
  else if (failure.step == STEP_USER)
    g_set_error (error, STK_ERROR, STK_ERROR_DENIED, _ ("Cannot become the user “%s”: %s"),
                 self->options->user, g_strerror (failure.code));
  else
    g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot redirect the command's output: %s"),
                 g_strerror (failure.code));
  return FALSE;
}

pid_t
stk_launch_get_pid (StkLaunch *self)
{
  return self->pid;
}

gboolean
stk_launch_has_ended (StkLaunch *self, int *status, gint64 *cpu_ns)
{
  siginfo_t info = { 0 };
  struct rusage usage = { 0 };

  g_return_val_if_fail (self->pid > 0, FALSE);

  /* The C library's wrapper has no room for the usage. */
  if (syscall (SYS_waitid, P_PID, self->pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0
      || info.si_pid == 0)
    return FALSE;

  *cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * STK_SECOND
            + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * STK_MICROSECOND;
  *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  return TRUE;
}

gboolean
stk_launch_has_descendant (StkLaunch *self, pid_t pid)
{
  StkTaskStat stat;

  for (guint depth = 0; pid != self->pid; depth++, pid = stat.parent)
    if (depth == MAX_ANCESTORS || pid <= 0 || !stk_proc_read_stat (pid, 0, &stat))
      return FALSE;
  return TRUE;
}

/* These calls change only the calling thread, and those that it starts from now on. */
void
stk_launch_take_file_rights (StkLaunch *self)
{
  if (self->uid == geteuid ())
    return;
  syscall (SYS_setgroups, self->n_groups, self->groups);
  setfsgid (self->gid);
  setfsuid (self->uid);
}

void
stk_launch_return_file_rights (StkLaunch *self)
{
  if (self->uid == geteuid ())
    return;
  setfsuid (geteuid ());
  setfsgid (getegid ());
}

gboolean
stk_launch_shares_terminal (StkLaunch *self)
{
  return getpgid (self->pid) == getpgrp ();
}

void
stk_launch_signal (StkLaunch *self, int signal_number)
{
  g_return_if_fail (self->pid > 0);

  kill (self->pid, signal_number);
}

void
stk_launch_terminate (StkLaunch *self, int signal_number)
{
  siginfo_t info = { 0 };

  g_return_if_fail (self->pid > 0);

  kill (self->pid, signal_number);
  if (waitid (P_PID, self->pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0)
    kill (self->pid, SIGCONT);
}
