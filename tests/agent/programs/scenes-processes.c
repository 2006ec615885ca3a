/* Scenes that start other processes. */
#include "scenes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER_STATUS 7

static atomic_bool is_done;
static atomic_long n_busy_blocks;

SITE void
allocate_in_worker (void)
{
  keep (malloc (111));
}

SITE void *
allocate_in_parent (void)
{
  return keep (malloc (222));
}

static void
check_status (int status)
{
  CHECK (WIFEXITED (status) && WEXITSTATUS (status) == WORKER_STATUS);
}

static void
wait_for_worker (pid_t pid)
{
  int status;

  CHECK (pid > 0 && waitpid (pid, &status, 0) == pid);
  check_status (status);
}

static void
play_worker (char **arguments)
{
  const char *preload = getenv ("LD_PRELOAD");

  CHECK (getenv ("STOKER_AGENT") == NULL
         && (preload == NULL || strstr (preload, "stoker") == NULL));
  allocate_in_worker ();
  exit (WORKER_STATUS);
}

SITE void *
allocate_busily (void *data)
{
  while (!is_done)
    {
      for (int i = 0; i < 20; i++)
        free (keep (malloc (32)));
      n_busy_blocks += 20;
      usleep (500);
    }
  return NULL;
}

/* The child frees a block that it inherited, which is no free of the parent's. */
static void
finish_fork (pid_t pid, void *inherited)
{
  if (pid == 0)
    {
      free (inherited);
      allocate_in_worker ();
      _exit (WORKER_STATUS);
    }
  wait_for_worker (pid);
}

static void
play_forks (char **arguments)
{
  void *inherited = allocate_in_parent ();
  pthread_t threads[8];

  for (int i = 0; i < 8; i++)
    CHECK (pthread_create (&threads[i], NULL, allocate_busily, NULL) == 0);
  for (int i = 0; i < 1000; i++)
    finish_fork (fork (), inherited);
  is_done = 1;
  for (int i = 0; i < 8; i++)
    pthread_join (threads[i], NULL);
  printf ("busy=%ld\n", n_busy_blocks);
}

static void
exec_worker (int way)
{
  char *arguments[] = { program_path, (char *) "worker", NULL };
  char *nothing[] = { NULL };
  char *name = strrchr (program_path, '/') + 1;

  switch (way)
    {
    case 0:
      execve (program_path, arguments, nothing);
      break;
    case 1:
      execv (program_path, arguments);
      break;
    case 2:
      execvp (name, arguments);
      break;
    case 3:
      execvpe (name, arguments, nothing);
      break;
    case 4:
      execl (program_path, name, "worker", NULL);
      break;
    case 5:
      execle (program_path, name, "worker", NULL, nothing);
      break;
    case 6:
      execlp (name, name, "worker", NULL);
      break;
    case 7:
      fexecve (open (program_path, O_RDONLY | O_CLOEXEC), arguments, nothing);
      break;
    default:
      execveat (AT_FDCWD, program_path, arguments, nothing, 0);
    }
  _exit (1);
}

SITE void
start_by_vfork (int way)
{
  pid_t pid = vfork (); /* NOLINT: programs do it, so the agent has to bear it. */

  if (pid == 0)
    exec_worker (way);
  wait_for_worker (pid);
}

static void
start_by_shell (void)
{
  char line[64] = "";
  FILE *stream;

  setenv ("PROGRAM", program_path, 1);
  check_status (system ("\"$PROGRAM\" 'wor'ker"));
  CHECK (system (NULL) != 0);
  stream = popen ("echo \"$0 $# it's\"; exec \"$PROGRAM\" worker", "r");
  CHECK (fgets (line, sizeof line, stream) != NULL && strcmp (line, "sh 0 it's\n") == 0);
  check_status (pclose (stream));
}

/* Starts 15 workers. */
static void
play_spawns (char **unused)
{
  char *arguments[] = { program_path, (char *) "worker", NULL };
  void *inherited = allocate_in_parent ();
  char *folder = strndup (program_path, strrchr (program_path, '/') - program_path);
  pid_t pid;

  setenv ("PATH", folder, 1);
  CHECK (execv ("/nonexistent", arguments) == -1 && errno == ENOENT);
  CHECK (execvp ("nonexistent", arguments) == -1 && errno == ENOENT);
  CHECK (execv ("/", arguments) == -1 && errno == EACCES);
  CHECK (posix_spawn (&pid, "/nonexistent", NULL, NULL, arguments, environ) == ENOENT);

  finish_fork (_Fork (), inherited);
  finish_fork ((pid_t) syscall (SYS_clone, SIGCHLD, 0, 0, 0, 0), inherited);
  for (int way = 0; way < 9; way++)
    start_by_vfork (way);
  CHECK (posix_spawn (&pid, program_path, NULL, NULL, arguments, NULL) == 0);
  wait_for_worker (pid);
  CHECK (posix_spawnp (&pid, program_path + strlen (folder) + 1, NULL, NULL, arguments, environ)
         == 0);
  wait_for_worker (pid);
  start_by_shell ();
}

static void
play_exec (char **arguments)
{
  allocate_in_parent ();
  execv (arguments[0], arguments);
  _exit (1);
}

static void
play_daemon (char **arguments)
{
  int fds[16];

  for (int fd = 0; fd < 1024; fd++)
    close (fd);
  for (int i = 0; i < 16; i++)
    {
      fds[i] = open (arguments[0], O_WRONLY | O_CREAT | O_APPEND, 0600);
      CHECK (fds[i] == i);
    }
  for (int i = 0; i < 16; i++)
    {
      allocate_in_parent ();
      CHECK (write (fds[i], "x", 1) == 1);
    }
  exec_worker (0);
}

static void
play_drop_privileges (char **arguments)
{
  CHECK (setgid (65534) == 0 && setuid (65534) == 0);
  allocate_in_parent ();
  execv (arguments[0], arguments);
  _exit (1);
}

const Scene process_scenes[] = {
  { "worker", play_worker },
  { "forks", play_forks },
  { "spawns", play_spawns },
  { "exec", play_exec },
  { "daemon", play_daemon },
  { "drop-privileges", play_drop_privileges },
  { NULL },
};
