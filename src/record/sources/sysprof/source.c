/* GTK, GLib, Mutter and WebKit can say when each frame begins and what it does, but only to a
 * profiler that speaks Sysprof's protocol.
 *
 * Each process gets a socket from the agent (protocol/sysprof.h). A thread with something to say
 * sends "CreatRing" on it, and is answered with the descriptor of a ring of its own.
 */

#include "config.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/syscap-layout.h"
#include "protocol/region.h"
#include "protocol/sysprof.h"
#include "record/session/clock.h"
#include "record/sources/sources.h"
#include "record/sources/sysprof/frames.h"
#include "record/sources/sysprof/ring.h"

#define REQUEST "CreatRing"
#define LAST_FRAME 0xff /* the type of the frame with which a thread ends */

#define MAX_WRITERS 256
#define INTERVAL (25 * STK_MILLISECOND)
#define N_LOOKS_FOR_ASKER 20
#define LOOK_INTERVAL_US 200

typedef struct
{
  StkSysprofRing *ring;
  StkProcessId process;
  pid_t pid;
  pid_t tid;
} Writer;

typedef struct
{
  StkSource parent; /* its wake_fd polls the listener and the connections */
  StkSession *session;
  int listener;
  uid_t uid;           /* the command's */
  GArray *connections; /* int */
  GArray *writers;
  StkSysprofFrames *frames;
  guint8 frame[G_MAXUINT16];
} SysprofSource;

typedef union
{
  struct cmsghdr header;
  char room[CMSG_SPACE (sizeof (struct ucred))];
} Control;

static void
close_fd (int *fd)
{
  if (*fd >= 0)
    close (*fd);
  *fd = -1;
}

static void
clear_writer (gpointer writer)
{
  stk_sysprof_ring_free (((Writer *) writer)->ring);
}

static StkSource *
sysprof_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  SysprofSource *self;

  if (options->command == NULL || !(options->collect & STK_COLLECT_MARKS))
    return NULL;

  self = g_new0 (SysprofSource, 1);
  self->parent = (StkSource){ &stk_sysprof_source_class, -1, STK_SECOND };
  self->session = session;
  self->listener = -1;
  self->connections = g_array_new (FALSE, FALSE, sizeof (int));
  g_array_set_clear_func (self->connections, (GDestroyNotify) close_fd);
  self->writers = g_array_new (FALSE, FALSE, sizeof (Writer));
  g_array_set_clear_func (self->writers, clear_writer);
  self->frames = stk_sysprof_frames_new (session);
  return &self->parent;
}

static gboolean
watch (SysprofSource *self, int fd)
{
  return setsockopt (fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof (int)) == 0
         && epoll_ctl (self->parent.wake_fd, EPOLL_CTL_ADD, fd,
                       &(struct epoll_event){ EPOLLIN, .data.fd = fd })
                == 0;
}

/* The agent's source has prepared @launch by now. */
static void
sysprof_prepare (StkSource *source, StkLaunch *launch)
{
  SysprofSource *self = (SysprofSource *) source;
  const char *handover = stk_launch_getenv (launch, STK_AGENT_VARIABLE);
  const char *cookie = handover != NULL ? strchr (handover, ':') : NULL;
  struct sockaddr_un address = { AF_UNIX };
  gsize size = offsetof (struct sockaddr_un, sun_path) + 1;

  if (cookie == NULL)
    return;

  size += g_snprintf (address.sun_path + 1, sizeof address.sun_path - 1,
                      STK_SYSPROF_SOCKET_PREFIX "%" G_GINT64_MODIFIER "x",
                      g_ascii_strtoull (cookie + 1, NULL, 16));
  self->uid = stk_launch_get_uid (launch);
  source->wake_fd = epoll_create1 (EPOLL_CLOEXEC);
  self->listener = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind (self->listener, (struct sockaddr *) &address, size) != 0
      || listen (self->listener, MAX_WRITERS) != 0 || !watch (self, self->listener))
    close_fd (&self->listener);
}

/* Anyone can reach an abstract socket, and another user must not write into the capture. */
static void
admit (SysprofSource *self)
{
  int fd = accept4 (self->listener, NULL, NULL, SOCK_CLOEXEC);
  struct ucred peer;

  if (fd < 0)
    close_fd (&self->listener);
  else if (getsockopt (fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0
           && peer.uid == self->uid && self->connections->len < MAX_WRITERS && watch (self, fd))
    g_array_append_val (self->connections, fd);
  else
    close (fd);
}

/* Neither the request nor a mark names its thread. But the thread that asked is about to sleep in a
 * system call on the socket, until it has the answer.
 */
static pid_t
find_asker (pid_t pid)
{
  g_autoptr (GArray) threads = stk_proc_list_threads (pid);

  for (guint look = 0; look < N_LOOKS_FOR_ASKER && threads->len > 1; look++)
    {
      for (guint i = 0; i < threads->len; i++)
        {
          pid_t tid = g_array_index (threads, pid_t, i);
          const char *argument;
          char call[64];

          if (stk_proc_read (pid, tid, "syscall", call, sizeof call) > 0
              && (argument = strchr (call, ' ')) != NULL
              && g_ascii_strtoll (argument, NULL, 16) == STK_SYSPROF_FD)
            return tid;
        }
      g_usleep (LOOK_INTERVAL_US);
    }
  return pid;
}

/* An answer without a descriptor tells the asker to go on without a ring. */
static void
answer (SysprofSource *self, int connection, pid_t pid)
{
  Control control = { { CMSG_LEN (sizeof (int)), SOL_SOCKET, SCM_RIGHTS } };
  struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 }, .msg_iovlen = 1 };
  Writer writer = { .pid = pid };
  int fd = -1;

  if (pid > 0 && self->writers->len < MAX_WRITERS
      && (writer.ring = stk_sysprof_ring_new (&fd)) != NULL)
    {
      writer.tid = find_asker (pid);
      writer.process = stk_tasks_get_process (stk_session_get_tasks (self->session), pid,
                                              stk_session_get_time (self->session));
      g_array_append_val (self->writers, writer);
      memcpy (CMSG_DATA (&control.header), &fd, sizeof fd);
      message.msg_control = &control;
      message.msg_controllen = CMSG_SPACE (sizeof fd);
    }

  sendmsg (connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (writer.ring != NULL)
    close (fd);
}

static void
serve (SysprofSource *self, int connection)
{
  char request[sizeof REQUEST];
  Control control = { 0 };
  struct msghdr message = { .msg_iov = &(struct iovec){ request, sizeof request },
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control };
  struct ucred sender = { 0 };
  gssize size = recvmsg (connection, &message, MSG_DONTWAIT);

  for (guint i = self->connections->len; size <= 0 && i-- > 0;)
    if (g_array_index (self->connections, int, i) == connection)
      g_array_remove_index_fast (self->connections, i);
  if (control.header.cmsg_type == SCM_CREDENTIALS)
    memcpy (&sender, CMSG_DATA (&control.header), sizeof sender);
  if (size == sizeof request && memcmp (request, REQUEST, sizeof request) == 0)
    answer (self, connection, sender.pid);
}

/* A forked child shares the socket, so two that ask at once may get each other's rings. */
static void
correct_owner (SysprofSource *self, Writer *writer)
{
  gint32 pid;

  memcpy (&pid, self->frame + STK_SYSCAP_FRAME_PID, sizeof pid);
  for (guint i = 0; i < self->writers->len && pid != writer->pid; i++)
    {
      Writer *other = &g_array_index (self->writers, Writer, i), own = *writer;

      if (other->pid == pid)
        {
          *writer = (Writer){ own.ring, other->process, other->pid, other->tid };
          *other = (Writer){ other->ring, own.process, own.pid, own.tid };
        }
    }
}

static gboolean
sysprof_drain (StkSource *source, gint64 deadline_ns)
{
  SysprofSource *self = (SysprofSource *) source;
  gboolean has_more = FALSE;
  struct epoll_event event;

  while (source->wake_fd >= 0 && epoll_wait (source->wake_fd, &event, 1, 0) == 1)
    {
      if (event.data.fd == self->listener)
        admit (self);
      else
        serve (self, event.data.fd);
      if (stk_session_get_time (self->session) >= deadline_ns)
        break;
    }

  for (guint i = self->writers->len; i-- > 0;)
    {
      Writer *writer = &g_array_index (self->writers, Writer, i);
      gboolean has_ended =
          stk_tasks_has_process_ended (stk_session_get_tasks (self->session), writer->process);
      gsize size;

      while ((size = stk_sysprof_ring_read (writer->ring, self->frame)) > 0)
        {
          has_ended |= self->frame[STK_SYSCAP_FRAME_TYPE] == LAST_FRAME;
          correct_owner (self, writer);
          stk_sysprof_frames_add (self->frames, writer->pid, writer->tid, self->frame, size);
          if (stk_session_get_time (self->session) >= deadline_ns)
            break;
        }

      has_more |= size > 0;
      if (has_ended && size == 0)
        g_array_remove_index_fast (self->writers, i);
    }

  source->interval_ns = self->writers->len > 0 ? INTERVAL : STK_SECOND;
  return has_more;
}

static void
sysprof_finish (StkSource *source)
{
  SysprofSource *self = (SysprofSource *) source;

  close_fd (&source->wake_fd);
  close_fd (&self->listener);
  g_array_set_size (self->connections, 0);
  sysprof_drain (source, stk_session_get_time (self->session) + 200 * STK_MILLISECOND);
}

static void
sysprof_free (StkSource *source)
{
  SysprofSource *self = (SysprofSource *) source;

  close_fd (&source->wake_fd);
  close_fd (&self->listener);
  g_array_unref (self->connections);
  g_array_unref (self->writers);
  stk_sysprof_frames_free (self->frames);
  g_free (self);
}

const StkSourceClass stk_sysprof_source_class = {
  .create = sysprof_create,
  .prepare = sysprof_prepare,

  .drain = sysprof_drain,
  .finish = sysprof_finish,
  .free = sysprof_free,
};
