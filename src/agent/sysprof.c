/* Answers getenv ("SYSPROF_CONTROL_FD") with a connection to the recorder; see protocol/sysprof.h.
 */
#include "protocol/sysprof.h"

#include "agent/environment.h"
#include "agent/hooks.h"
#include "agent/lookup.h"
#include "agent/start.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct
{
  __typeof__ (getenv) *getenv;
} real;

static void
resolve (void)
{
  STK_RESOLVE (real, getenv);
}

/* Allocators read their variables before the agent can look anything up. */
static char *
find_variable (const char *name)
{
  size_t length = strlen (name);

  for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
    if (strncmp (*entry, name, length) == 0 && (*entry)[length] == '=')
      return *entry + length + 1;
  return NULL;
}

/* Returns a blocking descriptor, or a negative number. */
static long
connect_to_recorder (void)
{
  struct sockaddr_un address = { AF_UNIX };
  char *name = stpcpy (address.sun_path + 1, STK_SYSPROF_SOCKET_PREFIX);
  size_t size = stk_format_number (name, stk_handover.cookie, 16) - (char *) &address;
  long fd = stk_syscall (SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  long moved = -1;

  if (fd < 0)
    return fd;

  if (stk_syscall (SYS_connect, fd, &address, size) == 0
      && stk_syscall (SYS_fcntl, fd, F_SETFL, 0) == 0)
    moved = stk_syscall (SYS_fcntl, fd, F_DUPFD_CLOEXEC, STK_SYSPROF_FD);
  stk_syscall (SYS_close, fd);
  return moved;
}

/* A thread that asks while another connects goes without. */
static char *
get_control_fd (void)
{
  static atomic_flag has_tried = ATOMIC_FLAG_INIT;
  static char *_Atomic answer;
  static char number[24];
  long fd;

  stk_agent_start ();
  if (stk_agent_check_recorder () && !atomic_flag_test_and_set (&has_tried)
      && (fd = connect_to_recorder ()) >= 0)
    {
      stk_format_number (number, fd, 10);
      answer = number;
    }
  return answer;
}

STK_EXPORT char *
getenv (const char *name)
{
  char *value = real.getenv != NULL ? real.getenv (name) : find_variable (name);

  if (value != NULL || strncmp (name, STK_SYSPROF_VARIABLE, sizeof STK_SYSPROF_VARIABLE) != 0)
    return value;
  return get_control_fd ();
}

const StkAgentHooks stk_sysprof_hooks = { .resolve = resolve };
