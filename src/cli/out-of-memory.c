#include "config.h"

#include "cli/out-of-memory.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory-limits.h"
#include "cli/cli.h"

#define WATCH_INTERVAL_US 2000
#define WATCH_STEP_BYTES (1 << 20)

static const char *message;
static int exit_status = STK_EXIT_FAILURE;

/* A command that is still held, or whose output the recorder reads, must not wait for us. */
static void
close_channels (void)
{
  struct stat status;

  for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++)
    if (fcntl (fd, F_GETFD) == FD_CLOEXEC && fstat (fd, &status) == 0
        && (S_ISSOCK (status.st_mode) || S_ISFIFO (status.st_mode)))
      close (fd);
}

/* It allocates nothing. */
G_GNUC_NORETURN static void
refuse (void)
{
  static gint has_begun;
  sigset_t ending;
  int status;

  while (!g_atomic_int_compare_and_exchange (&has_begun, FALSE, TRUE))
    pause ();
  if (write (STDERR_FILENO, message, strlen (message)) < 0)
    errno = 0;

  close_channels ();
  sigemptyset (&ending);
  sigaddset (&ending, SIGTERM);
  pthread_sigmask (SIG_UNBLOCK, &ending, NULL);
  if (wait (&status) > 0 && status != 0)
    _exit (WIFEXITED (status) ? WEXITSTATUS (status) : 128 + WTERMSIG (status));
  _exit (exit_status);
}

static void
handle_fatal_message (const char *domain, GLogLevelFlags level, const char *text, gpointer data)
{
  if (strstr (text, "failed to allocate") != NULL || strstr (text, "Out of memory") != NULL
      || strstr (text, "creating thread") != NULL)
    refuse ();
  g_log_default_handler (domain, level, text, data);
}

/* With no room for a message GLib aborts at once, and some libraries use a failed allocation. */
static void
handle_crash (int number)
{
  if (errno == ENOMEM)
    refuse ();
  raise (number);
}

void
stk_out_of_memory_prepare (void)
{
  static const int crashes[] = { SIGABRT, SIGSEGV, SIGTRAP };
  const GLogLevelFlags fatal = G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION;

  message = _ ("stoker: Out of memory; raise “ulimit -v” or the container's limit, or use a larger "
               "machine\n");
  stk_memory_get_use ();
  g_log_set_handler ("GLib", fatal, handle_fatal_message, NULL);
  g_log_set_handler (G_LOG_DOMAIN, fatal, handle_fatal_message, NULL);

  for (guint i = 0; i < G_N_ELEMENTS (crashes); i++)
    {
      struct sigaction before;

      if (sigaction (crashes[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction (crashes[i],
                   &(struct sigaction){ .sa_handler = handle_crash, .sa_flags = SA_RESETHAND },
                   NULL);
    }
}

static gpointer
watch_group (gpointer unused)
{
  for (StkMemoryUse checked = stk_memory_get_use ();; g_usleep (WATCH_INTERVAL_US))
    {
      StkMemoryUse now = stk_memory_get_use ();

      if (now.own_bytes > checked.own_bytes + WATCH_STEP_BYTES && !stk_memory_has_room (checked, 0))
        refuse ();
      if (now.own_bytes > checked.own_bytes + WATCH_STEP_BYTES || now.own_bytes < checked.own_bytes)
        checked = now;
    }
  return NULL;
}

void
stk_out_of_memory_watch (void)
{
  static GThread *thread;

  if (thread == NULL && stk_memory_has_deadly_limit ())
    thread = g_thread_try_new ("memory-watch", watch_group, NULL, NULL);
}

void
stk_out_of_memory_set_status (int status)
{
  exit_status = status;
}
