/* GTK, GLib, Mutter and WebKit can say when each frame begins and what it does, but only to a
 * profiler that speaks Sysprof's protocol.
 *
 * The command inherits a socket, whose number is in SYSPROF_CONTROL_FD. A thread with something to
 * say sends "CreatRing" on it, and is answered with the descriptor of a ring of its own.
 */

#include "config.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/syscap-layout.h"
#include "record/session/clock.h"
#include "record/sources/sources.h"
#include "record/sources/sysprof/frames.h"
#include "record/sources/sysprof/ring.h"

#define VARIABLE "SYSPROF_CONTROL_FD"
#define REQUEST "CreatRing"
#define LAST_FRAME 0xff /* the type of the frame with which a thread ends */

/* A program that closes the socket must not get its number for another, on which a library would
 * then make its request. So the number is high, but within the reach of select().
 */
#define WANTED_FD 960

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
  StkSource parent; /* its wake_fd is our end of the socket */
  StkSession *session;
  int command_fd;
  int command_number; /* that it had, and has in the command */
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
  int ends[2];

  if (options->command == NULL || !(options->collect & STK_COLLECT_MARKS)
      || socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return NULL;

  self = g_new0 (SysprofSource, 1);
  self->parent = (StkSource){ &stk_sysprof_source_class, ends[0], STK_SECOND };
  self->session = session;
  self->command_fd = self->command_number = fcntl (ends[1], F_DUPFD_CLOEXEC, WANTED_FD);
  self->writers = g_array_new (FALSE, FALSE, sizeof (Writer));
  g_array_set_clear_func (self->writers, clear_writer);
  self->frames = stk_sysprof_frames_new (session);
  setsockopt (ends[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof (int));
  close (ends[1]);
  return &self->parent;
}

static void
sysprof_prepare (StkSource *source, StkLaunch *launch)
{
  SysprofSource *self = (SysprofSource *) source;
  g_autofree char *number = g_strdup_printf ("%d", self->command_fd);

  /* Another profiler was there first, or the user has switched this off. */
  if (self->command_fd < 0 || stk_launch_getenv (launch, VARIABLE) != NULL)
    return;

  stk_launch_inherit_fd (launch, self->command_fd);
  stk_launch_setenv (launch, VARIABLE, number);
}

static gboolean
sysprof_start (StkSource *source, pid_t pid, GError **error)
{
  close_fd (&((SysprofSource *) source)->command_fd);
  return TRUE;
}

/* Neither the request nor a mark names its thread. But the thread that asked is about to sleep in a
 * system call on the socket, until it has the answer.
 */
static pid_t
find_asker (SysprofSource *self, pid_t pid)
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
              && g_ascii_strtoll (argument, NULL, 16) == self->command_number)
            return tid;
        }
      g_usleep (LOOK_INTERVAL_US);
    }
  return pid;
}

/* An answer without a descriptor tells the asker to go on without a ring. */
static void
answer (SysprofSource *self, pid_t pid)
{
  Control control = { { CMSG_LEN (sizeof (int)), SOL_SOCKET, SCM_RIGHTS } };
  struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 }, .msg_iovlen = 1 };
  Writer writer = { .pid = pid };
  int fd = -1;

  if (pid > 0 && self->writers->len < MAX_WRITERS
      && (writer.ring = stk_sysprof_ring_new (&fd)) != NULL)
    {
      writer.tid = find_asker (self, pid);
      writer.process = stk_tasks_get_process (stk_session_get_tasks (self->session), pid,
                                              stk_session_get_time (self->session));
      g_array_append_val (self->writers, writer);
      memcpy (CMSG_DATA (&control.header), &fd, sizeof fd);
      message.msg_control = &control;
      message.msg_controllen = CMSG_SPACE (sizeof fd);
    }

  sendmsg (self->parent.wake_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (writer.ring != NULL)
    close (fd);
}

/* Returns whether there was a request. */
static gboolean
serve (SysprofSource *self)
{
  char request[sizeof REQUEST];
  Control control = { 0 };
  struct msghdr message = { .msg_iov = &(struct iovec){ request, sizeof request },
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control };
  struct ucred sender = { 0 };
  gssize size =
      self->parent.wake_fd >= 0 ? recvmsg (self->parent.wake_fd, &message, MSG_DONTWAIT) : -1;

  if (size == 0)
    close_fd (&self->parent.wake_fd);
  if (control.header.cmsg_type == SCM_CREDENTIALS)
    memcpy (&sender, CMSG_DATA (&control.header), sizeof sender);
  if (size == sizeof request && memcmp (request, REQUEST, sizeof request) == 0)
    answer (self, sender.pid);
  return size > 0;
}

/* Processes share the socket, so two that ask at once may get each other's rings. */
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

  while (serve (self) && stk_session_get_time (self->session) < deadline_ns)
    ;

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
  sysprof_drain (source, stk_session_get_time (self->session) + 200 * STK_MILLISECOND);
}

static void
sysprof_free (StkSource *source)
{
  SysprofSource *self = (SysprofSource *) source;

  close_fd (&source->wake_fd);
  close_fd (&self->command_fd);
  g_array_unref (self->writers);
  stk_sysprof_frames_free (self->frames);
  g_free (self);
}

const StkSourceClass stk_sysprof_source_class = {
  .create = sysprof_create,
  .prepare = sysprof_prepare,
  .start = sysprof_start,
  .drain = sysprof_drain,
  .finish = sysprof_finish,
  .free = sysprof_free,
};
