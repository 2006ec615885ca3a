/* The wrappers of reading and writing. The real call is made outside the agent, so a thread can be
 * cancelled in it, or jump out of it, with nothing to undo.
 */
#include "agent/locks/sites.h"
#include "agent/wakeups/descriptors.h"
#include "agent/wakeups/real.h"

static inline StkTransfer
begin_read (int fd, int flags)
{
  uint64_t now_ns = stk_wakeups_begin ();
  StkDescriptor *descriptor;

  if (now_ns == 0 || (descriptor = stk_descriptor_get (fd, now_ns))->input == 0)
    return (StkTransfer){ 0 };

  stk_descriptor_note_read (descriptor);
  return (StkTransfer){ flags & MSG_DONTWAIT ? 0 : now_ns, descriptor->input,
                        STK_WOKEN_READ | stk_descriptor_describe_wait (descriptor, true) };
}

static inline ssize_t
end_read (const StkTransfer *self, ssize_t result, const void *caller)
{
  if (result >= 0)
    stk_wakeups_end_wait (self->object, self->how, caller, self->begin_ns);
  else if (errno == EINTR)
    stk_wakeups_end_wait (0, self->how | STK_WOKEN_INTERRUPTED, caller, self->begin_ns);
  return result;
}

static inline ssize_t
end_write (const StkTransfer *self, ssize_t result, const void *caller)
{
  stk_wakeups_end_wait (self->object, self->how, caller, self->begin_ns);
  return result;
}

STK_EXPORT ssize_t
read (int fd, void *buf, size_t nbytes)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (read) (fd, buf, nbytes);
  return end_read (&call, STK_NEXT (read) (fd, buf, nbytes), STK_CALLER);
}

STK_EXPORT ssize_t
__read_chk (int fd, void *buf, size_t nbytes, size_t buflen)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (__read_chk) (fd, buf, nbytes, buflen);
  return end_read (&call, STK_NEXT (__read_chk) (fd, buf, nbytes, buflen), STK_CALLER);
}

STK_EXPORT ssize_t
readv (int fd, const struct iovec *iovec, int count)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (readv) (fd, iovec, count);
  return end_read (&call, STK_NEXT (readv) (fd, iovec, count), STK_CALLER);
}

STK_EXPORT ssize_t
recv (int fd, void *buf, size_t n, int flags)
{
  StkTransfer call = begin_read (fd, flags);

  if (call.begin_ns == 0)
    return STK_NEXT (recv) (fd, buf, n, flags);
  return end_read (&call, STK_NEXT (recv) (fd, buf, n, flags), STK_CALLER);
}

STK_EXPORT ssize_t
__recv_chk (int fd, void *buf, size_t n, size_t buflen, int flags)
{
  StkTransfer call = begin_read (fd, flags);

  if (call.begin_ns == 0)
    return STK_NEXT (__recv_chk) (fd, buf, n, buflen, flags);
  return end_read (&call, STK_NEXT (__recv_chk) (fd, buf, n, buflen, flags), STK_CALLER);
}

STK_EXPORT ssize_t
recvfrom (int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
  StkTransfer call = begin_read (fd, flags);

  if (call.begin_ns == 0)
    return STK_NEXT (recvfrom) (fd, buf, n, flags, addr, addr_len);
  return end_read (&call, STK_NEXT (recvfrom) (fd, buf, n, flags, addr, addr_len), STK_CALLER);
}

STK_EXPORT ssize_t
recvmsg (int fd, struct msghdr *message, int flags)
{
  StkTransfer call = begin_read (fd, flags);

  if (call.begin_ns == 0)
    return STK_NEXT (recvmsg) (fd, message, flags);
  return end_read (&call, STK_NEXT (recvmsg) (fd, message, flags), STK_CALLER);
}

STK_EXPORT int
eventfd_read (int fd, eventfd_t *value)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (eventfd_read) (fd, value);
  return (int) end_read (&call, STK_NEXT (eventfd_read) (fd, value), STK_CALLER);
}

STK_EXPORT int
accept (int fd, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (accept) (fd, addr, addr_len);
  return (int) end_read (&call, STK_NEXT (accept) (fd, addr, addr_len), STK_CALLER);
}

STK_EXPORT int
accept4 (int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
  StkTransfer call = begin_read (fd, 0);

  if (call.begin_ns == 0)
    return STK_NEXT (accept4) (fd, addr, addr_len, flags);
  return (int) end_read (&call, STK_NEXT (accept4) (fd, addr, addr_len, flags), STK_CALLER);
}

STK_EXPORT ssize_t
write (int fd, const void *buf, size_t n)
{
  StkTransfer call = stk_descriptor_before_send (fd, NULL, 0, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (write) (fd, buf, n);
  return end_write (&call, STK_NEXT (write) (fd, buf, n), STK_CALLER);
}

STK_EXPORT ssize_t
writev (int fd, const struct iovec *iovec, int count)
{
  StkTransfer call = stk_descriptor_before_send (fd, NULL, 0, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (writev) (fd, iovec, count);
  return end_write (&call, STK_NEXT (writev) (fd, iovec, count), STK_CALLER);
}

STK_EXPORT ssize_t
send (int fd, const void *buf, size_t n, int flags)
{
  StkTransfer call = stk_descriptor_before_send (fd, NULL, 0, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (send) (fd, buf, n, flags);
  return end_write (&call, STK_NEXT (send) (fd, buf, n, flags), STK_CALLER);
}

STK_EXPORT ssize_t
sendto (int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr, socklen_t addr_len)
{
  StkTransfer call = stk_descriptor_before_send (fd, addr.__sockaddr__, addr_len, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (sendto) (fd, buf, n, flags, addr, addr_len);
  return end_write (&call, STK_NEXT (sendto) (fd, buf, n, flags, addr, addr_len), STK_CALLER);
}

STK_EXPORT ssize_t
sendmsg (int fd, const struct msghdr *message, int flags)
{
  StkTransfer call = stk_descriptor_before_message (fd, message, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (sendmsg) (fd, message, flags);
  return end_write (&call, STK_NEXT (sendmsg) (fd, message, flags), STK_CALLER);
}

STK_EXPORT ssize_t
sendfile64 (int out_fd, int in_fd, off64_t *offset, size_t count)
{
  StkTransfer call = stk_descriptor_before_send (out_fd, NULL, 0, STK_CALLER);

  if (call.begin_ns == 0)
    return STK_NEXT (sendfile64) (out_fd, in_fd, offset, count);
  return end_write (&call, STK_NEXT (sendfile64) (out_fd, in_fd, offset, count), STK_CALLER);
}

/* The header gives that name to sendfile64(), which is the same function. */
STK_EXPORT __typeof__ (sendfile64) plain_sendfile __asm__("sendfile")
    __attribute__ ((alias ("sendfile64"), leaf, nothrow));

STK_EXPORT int
eventfd_write (int fd, eventfd_t value)
{
  stk_descriptor_before_send (fd, NULL, 0, STK_CALLER);
  return STK_NEXT (eventfd_write) (fd, value);
}
