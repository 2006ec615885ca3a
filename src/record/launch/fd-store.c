#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/launch/fd-store.h"

static int
compare_fds (const void *a, const void *b)
{
  return ((const struct pollfd *) a)->fd - ((const struct pollfd *) b)->fd;
}

static void
close_between (int first, int end)
{
  if (first < end && syscall (SYS_close_range, first, end - 1, 0) != 0)
    for (int fd = first; fd < end; fd++)
      close (fd);
}

static void
drain (struct pollfd *files, guint n_files)
{
  char buffer[16384];

  for (guint n_open = n_files; n_open > 0 && poll (files, n_files, -1) > 0;)
    for (guint i = 0; i < n_files; i++)
      if (files[i].revents != 0 && read (files[i].fd, buffer, sizeof buffer) <= 0)
        {
          files[i].fd = -1;
          n_open--;
        }
}

/* Runs after a fork in a threaded program, so it makes system calls only. */
G_GNUC_NORETURN static void
keep (struct pollfd *files, guint n_files, int release_fd, int fd_limit, StkFdStoreMode mode)
{
  sigset_t none;
  int next = 0;
  char byte;

  /* The terminal's signals are not meant for it, and it must keep no folder busy. */
  setsid ();
  sigemptyset (&none);
  signal (SIGINT, SIG_IGN);
  sigprocmask (SIG_SETMASK, &none, NULL);
  prctl (PR_SET_NAME, "stoker-fdstore");
  if (chdir ("/") != 0)
    _exit (1);

  for (guint i = 0; i < n_files; next = files[i++].fd + 1)
    close_between (next, files[i].fd);
  close_between (next, fd_limit);

  while (read (release_fd, &byte, 1) < 0 && errno == EINTR)
    continue;
  if (mode == STK_FD_STORE_DRAIN)
    drain (files, n_files);
  _exit (0);
}

int
stk_fd_store_start (const int *fds, guint n_fds, StkFdStoreMode mode)
{
  g_autofree struct pollfd *files = g_new (struct pollfd, n_fds + 1);
  int fd_limit = (int) sysconf (_SC_OPEN_MAX);
  int release[2];
  int status = 0;
  pid_t child;

  g_return_val_if_fail (fds != NULL || n_fds == 0, -1);

  if (pipe2 (release, O_CLOEXEC) != 0)
    return -1;

  for (guint i = 0; i <= n_fds; i++)
    files[i] = (struct pollfd){ i < n_fds ? fds[i] : release[0], POLLIN };
  qsort (files, n_fds + 1, sizeof *files, compare_fds);

  /* The store is a grandchild, so that nobody has to wait for it. */
  if ((child = fork ()) == 0)
    {
      if ((child = fork ()) == 0)
        keep (files, n_fds + 1, release[0], fd_limit, mode);
      _exit (child < 0);
    }

  close (release[0]);
  if (child > 0 && waitpid (child, &status, 0) == child && status == 0)
    return release[1];

  close (release[1]);
  errno = EAGAIN;
  return -1;
}
