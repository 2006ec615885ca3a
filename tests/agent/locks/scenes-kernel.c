/* A known wait for a mutex in the kernel: splice() holds a pipe's while its output is blocked. */
#include "scenes.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int pipe_fds[2];
static int sockets[2];

static void
splice_out (void *unused)
{
  splice (pipe_fds[0], NULL, sockets[0], NULL, 1, 0);
}

static void
ask_pipe (void *unused)
{
  int64_t begin_ns = now_ns ();
  int size;

  ioctl (pipe_fds[0], FIONREAD, &size);
  printf ("wait=%ld\n", now_ns () - begin_ns);
}

void
scene_kernel (void)
{
  char bytes[4096] = "";
  Task holder, waiter;

  if (pipe (pipe_fds) != 0 || socketpair (AF_UNIX, SOCK_STREAM, 0, sockets) != 0
      || write (pipe_fds[1], bytes, 1) != 1)
    abort ();
  while (send (sockets[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0)
    continue;

  task_start (&holder, splice_out, NULL);
  task_await_call (&holder, SYS_splice);
  task_start (&waiter, ask_pipe, NULL);
  task_await_call (&waiter, SYS_ioctl);
  sleep_ms (300);
  while (recv (sockets[1], bytes, sizeof bytes, MSG_DONTWAIT) > 0)
    continue;
  task_join (&holder);
  task_join (&waiter);
}
