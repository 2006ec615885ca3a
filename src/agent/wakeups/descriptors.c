#include "agent/wakeups/descriptors.h"

#include "agent/locks/sites.h"
#include "agent/wakeups/real.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#define N_DESCRIPTORS 4096
#define TRUST_NS 2000000
/* Unless it is a standard stream, a socket is rarely closed unseen. So the trust in it doubles with
 * every second check.
 */
#define MAX_CONFIRMATIONS 16

enum
{
  KIND_FILE,
  KIND_PIPE,
  KIND_EVENT,
  KIND_SIGNALS,
  KIND_LISTENER,
  KIND_DATAGRAMS, /* UDP */
  KIND_PAIR,
  KIND_UNIX,
  KIND_INTERNET,
};

enum
{
  ROLE_UNKNOWN,
  ROLE_CLIENT,
  ROLE_SERVER,
};

typedef union
{
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_un local;
} Address;

static StkDescriptor descriptors[N_DESCRIPTORS] STK_TABLE;

static StkDescriptor *
get_slot (int fd)
{
  return &descriptors[(unsigned) fd % N_DESCRIPTORS];
}

static uint64_t
name_object (uint64_t kind, uint64_t first, uint64_t second)
{
  return stk_mix (stk_mix (kind + 1, first), second) | 1;
}

/* An IPv4 address is the same whether or not it is mapped into IPv6. */
static uint64_t
name_endpoint (const Address *address)
{
  return address->any.sa_family == AF_INET
             ? (uint64_t) address->v4.sin_addr.s_addr << 16 | address->v4.sin_port
             : (uint64_t) address->v6.sin6_addr.s6_addr32[3] << 16 | address->v6.sin6_port;
}

static bool
is_internet (const Address *address)
{
  return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* Where a listener or a UDP socket is reached: by its port or its path. It is 0 if it has neither.
 */
static uint64_t
name_service (unsigned kind, const Address *address, size_t size)
{
  const char *path = address->local.sun_path;
  uint64_t name = 0;

  if (is_internet (address))
    return address->v4.sin_port != 0 ? name_object (kind, address->v4.sin_port, AF_INET) : 0;
  if (address->any.sa_family != AF_UNIX)
    return 0;

  /* An abstract name starts with a NUL, and has none at its end. */
  for (size_t i = 0; i + sizeof (sa_family_t) < size && i < sizeof address->local.sun_path
                     && (path[i] != '\0' || path[0] == '\0');
       i++)
    name = stk_mix (name + 1, (uint8_t) path[i]);
  return name_object (kind, name, AF_UNIX);
}

/* The same for an address that the program gives, or 0 if that may be another host's. */
static __attribute__ ((noinline)) uint64_t
name_destination (unsigned kind, const void *given, size_t size)
{
  Address address = { 0 };
  const uint32_t *words = address.v6.sin6_addr.s6_addr32;
  uint32_t host;

  size = size < sizeof address ? size : sizeof address;
  if (size == 0 || !stk_wakeups_can_read (given, size))
    return 0;
  memcpy (&address, given, size);
  if (address.any.sa_family == AF_INET6 && (words[0] | words[1]) != 0)
    return 0;

  host =
      __builtin_bswap32 (address.any.sa_family == AF_INET ? address.v4.sin_addr.s_addr : words[3]);
  return !is_internet (&address) || host <= 1 || host >> 24 == IN_LOOPBACKNET
             ? name_service (kind, &address, size)
             : 0;
}

/* The two ends know only the server's name and the client's process in common. */
static void
identify_unix (StkDescriptor *self, const Address *server, socklen_t size, bool is_client)
{
  struct ucred client = { stk_agent.pid };
  socklen_t client_size = sizeof client;
  uint64_t name = name_service (KIND_UNIX, server, size);

  if (!is_client)
    stk_syscall (SYS_getsockopt, self->fd, SOL_SOCKET, SO_PEERCRED, &client, &client_size);

  self->kind = KIND_UNIX;
  self->role = is_client ? ROLE_CLIENT : ROLE_SERVER;
  self->input = name_object (KIND_UNIX, name + is_client, client.pid);
  self->output = name_object (KIND_UNIX, name + !is_client, client.pid);
  self->post_flags |= STK_POST_VAGUE;
}

static int
get_option (int fd, int option)
{
  int value = 0;
  socklen_t size = sizeof value;

  stk_syscall (SYS_getsockopt, fd, SOL_SOCKET, option, &value, &size);
  return value;
}

static __attribute__ ((noinline)) void
identify_socket (StkDescriptor *self)
{
  Address own = { 0 };
  Address peer = { 0 };
  socklen_t own_size = sizeof own;
  socklen_t peer_size = sizeof peer;
  bool is_connected = stk_syscall (SYS_getsockname, self->fd, &own, &own_size) == 0
                      && stk_syscall (SYS_getpeername, self->fd, &peer, &peer_size) == 0;

  if (is_internet (&own) && get_option (self->fd, SO_TYPE) == SOCK_DGRAM)
    {
      self->kind = KIND_DATAGRAMS;
      self->input = name_service (KIND_DATAGRAMS, &own, own_size);
      self->output = is_connected ? name_destination (KIND_DATAGRAMS, &peer, peer_size) : 0;
      /* Its first datagram gives it a port. */
      if (self->input == 0)
        self->checked_ns = 0;
      return;
    }

  self->input = name_object (KIND_PAIR, self->inode, 0);
  /* One that is not connected yet is looked at again. */
  if (!is_connected)
    {
      if (self->role == ROLE_UNKNOWN && get_option (self->fd, SO_ACCEPTCONN) != 0)
        {
          self->kind = KIND_LISTENER;
          self->role = ROLE_SERVER;
          self->input = name_service (KIND_LISTENER, &own, own_size) | 1;
        }
      return;
    }

  if (is_internet (&own))
    {
      self->kind = KIND_INTERNET;
      self->role = self->role == ROLE_UNKNOWN ? ROLE_SERVER : self->role;
      self->input = name_object (KIND_INTERNET, name_endpoint (&peer), name_endpoint (&own));
      self->output = name_object (KIND_INTERNET, name_endpoint (&own), name_endpoint (&peer));
    }
  else if (own.any.sa_family == AF_UNIX && peer_size > sizeof (sa_family_t))
    identify_unix (self, &peer, peer_size, true);
  else if (own.any.sa_family == AF_UNIX && own_size > sizeof (sa_family_t))
    identify_unix (self, &own, own_size, false);
  else
    {
      self->kind = KIND_PAIR;
      self->output = self->input;
      self->post_flags |= STK_POST_TO_PEER;
    }
}

static __attribute__ ((noinline)) void
check (StkDescriptor *self, int fd, uint64_t now_ns)
{
  struct stat status = { 0 };
  bool is_open = fd >= 0 && stk_syscall (SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0;

  if (self->fd != fd || self->inode != status.st_ino || !is_open)
    *self = (StkDescriptor){ .inode = status.st_ino, .fd = fd };
  self->checked_ns = now_ns;
  self->n_confirmations += fd > STDERR_FILENO && self->kind >= KIND_LISTENER
                           && self->n_confirmations < MAX_CONFIRMATIONS;
  if ((self->kind != KIND_FILE && self->kind != KIND_DATAGRAMS) || !is_open)
    return;

  self->post_flags = STK_POST_SHARED;
  if (S_ISSOCK (status.st_mode))
    identify_socket (self);
  else if (S_ISFIFO (status.st_mode))
    {
      self->kind = KIND_PIPE;
      self->input = self->output = name_object (KIND_PIPE, status.st_ino, status.st_dev);
    }
  else if ((status.st_mode & S_IFMT) == 0)
    {
      /* All eventfds have one inode. Those that the wrapper saw made have a name already. */
      self->kind = KIND_EVENT;
      self->input = self->output = name_object (KIND_EVENT, stk_agent.pid, fd);
    }
}

StkDescriptor *
stk_descriptor_get (int fd, uint64_t now_ns)
{
  StkDescriptor *self = get_slot (fd);

  if (STK_UNLIKELY (self->fd != fd
                    || (int64_t) (now_ns - self->checked_ns) > TRUST_NS
                                                                   << self->n_confirmations / 2))
    check (self, fd, now_ns);
  return self;
}

/* A desktop program polls its connections to local servers for events, not for answers. */
unsigned
stk_descriptor_describe_wait (const StkDescriptor *self, bool is_alone)
{
  if (self->kind == KIND_SIGNALS)
    return STK_WOKEN_SIGNALFD;
  if (self->role == ROLE_CLIENT
      && (is_alone
          || ((self->kind == KIND_INTERNET || self->kind == KIND_DATAGRAMS) && self->has_written)))
    return STK_WOKEN_REPLY;
  return self->role == ROLE_SERVER ? STK_WOKEN_REQUEST : 0;
}

/* Of a pair of sockets, the one that speaks first is the client. */
void
stk_descriptor_note_read (StkDescriptor *self)
{
  if (self->has_written)
    self->has_written = false;
  if (self->kind == KIND_PAIR && self->role == ROLE_UNKNOWN)
    self->role = ROLE_SERVER;
}

unsigned
stk_descriptor_describe_output (const StkDescriptor *self)
{
  if (self->kind != KIND_PIPE && self->kind < KIND_PAIR)
    return 0;
  return STK_WOKEN_OUTPUT | (self->post_flags & STK_POST_TO_PEER ? STK_WOKEN_BY_PEER : 0)
         | (self->post_flags & STK_POST_VAGUE ? STK_WOKEN_VAGUE : 0);
}

/* Only a datagram goes to the @address that comes with it. */
static inline StkTransfer
post (StkDescriptor *self, const void *address, size_t size, const void *caller)
{
  uint64_t object = address != NULL && self->kind == KIND_DATAGRAMS
                        ? name_destination (KIND_DATAGRAMS, address, size)
                        : self->output;
  unsigned how = stk_descriptor_describe_output (self);
  uint64_t now_ns;

  if (object == 0)
    return (StkTransfer){ 0 };

  if (!self->has_written)
    self->has_written = true;
  if (self->kind == KIND_PAIR && self->role == ROLE_UNKNOWN)
    self->role = ROLE_CLIENT;
  now_ns = stk_wakeups_post (object, self->post_flags, caller);
  return (StkTransfer){ how != 0 ? now_ns : 0, object, STK_WOKEN_READ | how };
}

StkTransfer
stk_descriptor_before_send (int fd, const void *address, unsigned size, const void *caller)
{
  uint64_t now_ns = stk_wakeups_begin ();

  return now_ns != 0 ? post (stk_descriptor_get (fd, now_ns), address, size, caller)
                     : (StkTransfer){ 0 };
}

StkTransfer
stk_descriptor_before_message (int fd, const struct msghdr *message, const void *caller)
{
  uint64_t now_ns = stk_wakeups_begin ();
  StkDescriptor *self;

  if (now_ns == 0)
    return (StkTransfer){ 0 };
  self = stk_descriptor_get (fd, now_ns);
  if (self->kind == KIND_DATAGRAMS && stk_wakeups_can_read (message, sizeof *message))
    return post (self, message->msg_name, message->msg_namelen, caller);
  return post (self, NULL, 0, caller);
}

/* Closing wakes a reader too, which then gets the end of the file. */
STK_EXPORT int
close (int fd)
{
  StkDescriptor *self = get_slot (fd);

  if (self->fd == fd && self->checked_ns != 0)
    {
      if (self->output != 0 && self->kind != KIND_DATAGRAMS
          && (self->has_written || self->kind >= KIND_PAIR))
        stk_wakeups_post (self->output, self->post_flags | STK_POST_TO_ALL, STK_CALLER);
      /* A child of vfork() closes its own descriptors, but in its parent's memory. */
      self->checked_ns = 0;
    }
  return STK_NEXT (close) (fd);
}

static StkDescriptor *
get_new (int fd, uint64_t now_ns)
{
  *get_slot (fd) = (StkDescriptor){ 0 };
  return stk_descriptor_get (fd, now_ns);
}

STK_EXPORT int
connect (int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
  uint64_t now_ns = stk_wakeups_begin ();

  if (now_ns != 0)
    {
      StkDescriptor *self = get_new (fd, now_ns);
      uint64_t listener = name_destination (KIND_LISTENER, addr.__sockaddr__, len);

      self->role = ROLE_CLIENT;
      self->checked_ns = 0;
      if (listener != 0 && self->kind != KIND_DATAGRAMS)
        stk_wakeups_post (listener, STK_POST_SHARED, STK_CALLER);
    }
  return STK_NEXT (connect) (fd, addr, len);
}

STK_EXPORT int
eventfd (unsigned count, int flags)
{
  int fd = STK_NEXT (eventfd) (count, flags);
  uint64_t now_ns = stk_wakeups_begin ();

  if (fd >= 0 && now_ns != 0)
    {
      StkDescriptor *self = get_new (fd, now_ns);

      self->input = self->output = name_object (KIND_EVENT, self->input, now_ns);
    }
  return fd;
}

STK_EXPORT int
signalfd (int fd, const sigset_t *mask, int flags)
{
  int result = STK_NEXT (signalfd) (fd, mask, flags);
  uint64_t now_ns = stk_wakeups_begin ();

  if (result >= 0 && now_ns != 0)
    get_new (result, now_ns)->kind = KIND_SIGNALS;
  return result;
}

STK_EXPORT int
socketpair (int domain, int type, int protocol, int fds[2])
{
  int result = STK_NEXT (socketpair) (domain, type, protocol, fds);
  uint64_t now_ns = stk_wakeups_begin ();
  StkSocketPairMessage *message;
  StkWriter *writer;

  if (result != 0 || now_ns == 0 || (writer = stk_agent_enter ()) == NULL)
    return result;

  message = stk_writer_begin (writer, STK_MESSAGE_SOCKET_PAIR, 0, sizeof *message);
  if (message != NULL)
    {
      message->objects[0] = get_new (fds[0], now_ns)->input;
      message->objects[1] = get_new (fds[1], now_ns)->input;
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
  return result;
}
