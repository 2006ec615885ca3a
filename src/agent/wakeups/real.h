/* Programs read and write before the agent has started, even from inside their allocators. So each
 * real function is found by itself, at its first use.
 */
#pragma once

#include "agent/agent.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* What programs call that were built with _FORTIFY_SOURCE. */
ssize_t __read_chk (int fd, void *buf, size_t nbytes, size_t buflen);
ssize_t __recv_chk (int fd, void *buf, size_t n, size_t buflen, int flags);
int __poll_chk (struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen);

#define STK_NEXT_FUNCTIONS(X)                                                                      \
  X (read)                                                                                         \
  X (__read_chk)                                                                                   \
  X (readv)                                                                                        \
  X (recv)                                                                                         \
  X (__recv_chk)                                                                                   \
  X (recvfrom)                                                                                     \
  X (recvmsg)                                                                                      \
  X (eventfd_read)                                                                                 \
  X (write)                                                                                        \
  X (writev)                                                                                       \
  X (send)                                                                                         \
  X (sendto)                                                                                       \
  X (sendmsg)                                                                                      \
  X (sendfile64)                                                                                   \
  X (eventfd_write)                                                                                \
  X (close)                                                                                        \
  X (connect)                                                                                      \
  X (accept)                                                                                       \
  X (accept4)                                                                                      \
  X (semop)                                                                                        \
  X (semtimedop)                                                                                   \
  X (msgsnd)                                                                                       \
  X (msgrcv)                                                                                       \
  X (socketpair)                                                                                   \
  X (eventfd)                                                                                      \
  X (signalfd)                                                                                     \
  X (kill)                                                                                         \
  X (poll)                                                                                         \
  X (__poll_chk)                                                                                   \
  X (ppoll)                                                                                        \
  X (select)                                                                                       \
  X (pselect)                                                                                      \
  X (epoll_ctl)                                                                                    \
  X (epoll_wait)                                                                                   \
  X (epoll_pwait)                                                                                  \
  X (pthread_join)                                                                                 \
  X (wait)                                                                                         \
  X (waitpid)                                                                                      \
  X (wait3)                                                                                        \
  X (wait4)                                                                                        \
  X (waitid)

#define STK_NEXT_ID(name) STK_NEXT_##name,

typedef enum
{
  STK_NEXT_FUNCTIONS (STK_NEXT_ID) STK_N_NEXT
} StkNextId;

#pragma GCC visibility push(hidden)

extern void *stk_next[STK_N_NEXT];

__attribute__ ((cold)) void *stk_next_resolve (StkNextId id);

static inline void *
stk_next_get (StkNextId id)
{
  return STK_LIKELY (stk_next[id] != NULL) ? stk_next[id] : stk_next_resolve (id);
}

#pragma GCC visibility pop

#define STK_NEXT(name) ((__typeof__ (name) *) stk_next_get (STK_NEXT_##name))
