/* The wrappers of waiting for any of several descriptors. The first that can be read stands for the
 * cause, or else the first that can be written. Only what the kernel has accepted is looked at.
 */
#include "agent/locks/sites.h"
#include "agent/wakeups/descriptors.h"
#include "agent/wakeups/real.h"

#define N_WATCHES 8192

/* epoll gives back the program's own data, not the descriptor. */
typedef struct
{
  uint32_t tag;
  int32_t fd;
} Watch;

static Watch watches[N_WATCHES] STK_TABLE;

/* @fd is -1 if none is known to be readable. */
static int
end_poll (int result, int fd, bool is_alone, uint64_t begin_ns, const void *caller)
{
  const StkDescriptor *descriptor;

  if (fd >= 0)
    {
      descriptor = stk_descriptor_get (fd, stk_clock_read_unfenced_ns (&stk_agent.clock));
      stk_wakeups_end_wait (descriptor->input,
                            STK_WOKEN_POLL | stk_descriptor_describe_wait (descriptor, is_alone),
                            caller, begin_ns);
    }
  else if (result >= 0)
    stk_wakeups_end_wait (0, STK_WOKEN_POLL | (result == 0 ? STK_WOKEN_TIMED_OUT : 0), caller,
                          begin_ns);
  else if (errno == EINTR)
    stk_wakeups_end_wait (0, STK_WOKEN_POLL | STK_WOKEN_INTERRUPTED, caller, begin_ns);
  return result;
}

/* @fd is -1 if none is known to be writable either. */
static int
end_output_poll (int result, int fd, uint64_t begin_ns, const void *caller)
{
  const StkDescriptor *descriptor =
      fd >= 0 ? stk_descriptor_get (fd, stk_clock_read_unfenced_ns (&stk_agent.clock)) : NULL;
  unsigned how = descriptor != NULL ? stk_descriptor_describe_output (descriptor) : 0;

  if (how == 0)
    return end_poll (result, -1, false, begin_ns, caller);
  stk_wakeups_end_wait (descriptor->output, STK_WOKEN_POLL | how, caller, begin_ns);
  return result;
}

static int
end_list (int result, const struct pollfd *fds, nfds_t nfds, uint64_t begin_ns, const void *caller)
{
  int writable = -1;

  for (nfds_t i = 0; result > 0 && i < nfds; i++)
    if (fds[i].revents & (POLLIN | POLLHUP))
      return end_poll (result, fds[i].fd, nfds == 1, begin_ns, caller);
    else if ((fds[i].revents & POLLOUT) && writable < 0)
      writable = fds[i].fd;
  return end_output_poll (result, writable, begin_ns, caller);
}

/* With no descriptor, a poll is a sleep. */
STK_EXPORT int
poll (struct pollfd *fds, nfds_t nfds, int timeout)
{
  uint64_t begin_ns = timeout != 0 && nfds != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (poll) (fds, nfds, timeout);
  return end_list (STK_NEXT (poll) (fds, nfds, timeout), fds, nfds, begin_ns, STK_CALLER);
}

STK_EXPORT int
__poll_chk (struct pollfd *fds, nfds_t nfds, int timeout, size_t fdslen)
{
  uint64_t begin_ns = timeout != 0 && nfds != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (__poll_chk) (fds, nfds, timeout, fdslen);
  return end_list (STK_NEXT (__poll_chk) (fds, nfds, timeout, fdslen), fds, nfds, begin_ns,
                   STK_CALLER);
}

STK_EXPORT int
ppoll (struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
  uint64_t begin_ns = nfds != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (ppoll) (fds, nfds, timeout, ss);
  return end_list (STK_NEXT (ppoll) (fds, nfds, timeout, ss), fds, nfds, begin_ns, STK_CALLER);
}

/* The kernel reads no more of a set than the process has descriptors, whatever @nfds says. */
static int
find_first (int nfds, const fd_set *set)
{
  for (int fd = 0; set != NULL && fd < nfds && fd < FD_SETSIZE; fd++)
    {
      if (fd % NFDBITS == 0 && !stk_agent_is_readable ((uintptr_t) &set->fds_bits[fd / NFDBITS]))
        break;
      if (FD_ISSET (fd, set))
        return fd;
    }
  return -1;
}

static int
end_select (int result,
            int nfds,
            const fd_set *readfds,
            const fd_set *writefds,
            uint64_t begin_ns,
            const void *caller)
{
  int readable = result > 0 ? find_first (nfds, readfds) : -1;

  if (readable >= 0 || result <= 0)
    return end_poll (result, readable, false, begin_ns, caller);
  return end_output_poll (result, find_first (nfds, writefds), begin_ns, caller);
}

STK_EXPORT int
select (int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
  uint64_t begin_ns = nfds != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (select) (nfds, readfds, writefds, exceptfds, timeout);
  return end_select (STK_NEXT (select) (nfds, readfds, writefds, exceptfds, timeout), nfds, readfds,
                     writefds, begin_ns, STK_CALLER);
}

STK_EXPORT int
pselect (int nfds,
         fd_set *readfds,
         fd_set *writefds,
         fd_set *exceptfds,
         const struct timespec *timeout,
         const sigset_t *sigmask)
{
  uint64_t begin_ns = nfds != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (pselect) (nfds, readfds, writefds, exceptfds, timeout, sigmask);
  return end_select (STK_NEXT (pselect) (nfds, readfds, writefds, exceptfds, timeout, sigmask),
                     nfds, readfds, writefds, begin_ns, STK_CALLER);
}

static Watch *
find_watch (int epfd, const struct epoll_event *event, uint32_t *tag)
{
  uint64_t hash = stk_mix (stk_mix (1, event->data.u64), epfd);

  *tag = (uint32_t) (hash >> 32) | 1;
  return &watches[hash % N_WATCHES];
}

STK_EXPORT int
epoll_ctl (int epfd, int op, int fd, struct epoll_event *event)
{
  int result = STK_NEXT (epoll_ctl) (epfd, op, fd, event);

  if (result == 0 && op != EPOLL_CTL_DEL && stk_agent_records (STK_FEATURE_WAKEUPS))
    {
      uint32_t tag;
      Watch *watch = find_watch (epfd, event, &tag);

      *watch = (Watch){ tag, fd };
    }
  return result;
}

static int
end_epoll (
    int result, int epfd, const struct epoll_event *events, uint64_t begin_ns, const void *caller)
{
  int writable = -1;

  for (int i = 0; i < result; i++)
    {
      uint32_t tag;
      const Watch *watch = find_watch (epfd, &events[i], &tag);

      if ((events[i].events & (EPOLLIN | EPOLLHUP)) && watch->tag == tag)
        return end_poll (result, watch->fd, false, begin_ns, caller);
      if ((events[i].events & EPOLLOUT) && watch->tag == tag && writable < 0)
        writable = watch->fd;
    }
  return end_output_poll (result, writable, begin_ns, caller);
}

STK_EXPORT int
epoll_wait (int epfd, struct epoll_event *events, int maxevents, int timeout)
{
  uint64_t begin_ns = timeout != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (epoll_wait) (epfd, events, maxevents, timeout);
  return end_epoll (STK_NEXT (epoll_wait) (epfd, events, maxevents, timeout), epfd, events,
                    begin_ns, STK_CALLER);
}

STK_EXPORT int
epoll_pwait (int epfd, struct epoll_event *events, int maxevents, int timeout, const sigset_t *ss)
{
  uint64_t begin_ns = timeout != 0 ? stk_wakeups_begin () : 0;

  if (begin_ns == 0)
    return STK_NEXT (epoll_pwait) (epfd, events, maxevents, timeout, ss);
  return end_epoll (STK_NEXT (epoll_pwait) (epfd, events, maxevents, timeout, ss), epfd, events,
                    begin_ns, STK_CALLER);
}
