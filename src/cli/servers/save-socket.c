#include "config.h"

#include "cli/servers/save-socket.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "record/launch/signals.h"

#define BACKLOG 16
#define SEND_TIMEOUT_S 10
#define ANSWER_TIMEOUT_S 60
#define RETRY_US (100 * G_TIME_SPAN_MILLISECOND)

/* These are plain sockets because GSocket ignores SIGPIPE, which the command would inherit. */
struct _StkSaveServer
{
  int fd;
  GThread *thread;
  StkSaveFunc func;
  gpointer data;
};

/* Containers may share a network, and with it these names, while each has a process 1. */
static socklen_t
make_address (struct sockaddr_un *address, pid_t pid)
{
  struct stat pid_space = { 0 };

  stat ("/proc/self/ns/pid", &pid_space);
  *address = (struct sockaddr_un){ AF_UNIX };
  return offsetof (struct sockaddr_un, sun_path) + 1
         + g_snprintf (address->sun_path + 1, sizeof address->sun_path - 1, "stoker/%llu/%d",
                       (unsigned long long) pid_space.st_ino, pid);
}

static struct ucred
get_peer (int fd)
{
  struct ucred peer = { -1, -1, -1 };

  getsockopt (fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer });
  return peer;
}

static gboolean
may_ask (uid_t asker, uid_t recorder)
{
  return asker == 0 || asker == recorder;
}

static void
set_timeouts (int fd, int seconds)
{
  struct timeval timeout = { seconds };

  setsockopt (fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  setsockopt (fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

static void
answer (StkSaveServer *self, int fd)
{
  g_autoptr (GBytes) bytes = self->func (self->data);
  gsize size = 0;
  const guint8 *at = bytes != NULL ? g_bytes_get_data (bytes, &size) : NULL;

  set_timeouts (fd, SEND_TIMEOUT_S);
  for (gssize n_sent; size > 0 && (n_sent = send (fd, at, size, MSG_NOSIGNAL)) > 0; size -= n_sent)
    at += n_sent;
}

static gpointer
serve (gpointer data)
{
  StkSaveServer *self = data;

  for (;;)
    {
      int fd = accept4 (self->fd, NULL, NULL, SOCK_CLOEXEC);

      if (fd < 0 && errno == EINVAL)
        return NULL; /* it has been shut down */
      if (fd < 0)
        {
          g_usleep (RETRY_US);
          continue;
        }
      if (may_ask (get_peer (fd).uid, geteuid ()))
        answer (self, fd);
      close (fd);
    }
}

StkSaveServer *
stk_save_server_new (StkSaveFunc func, gpointer data, GError **error)
{
  struct sockaddr_un address;
  socklen_t size = make_address (&address, getpid ());
  int fd;

  stk_reserve_standard_streams ();
  fd = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd >= 0 && bind (fd, (struct sockaddr *) &address, size) == 0 && listen (fd, BACKLOG) == 0)
    return g_memdup2 (&(StkSaveServer){ fd, NULL, func, data }, sizeof (StkSaveServer));

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
               _ ("Cannot open the Unix socket for “stoker save”: %s"), g_strerror (errno));
  if (fd >= 0)
    close (fd);
  return NULL;
}

void
stk_save_server_start (StkSaveServer *self)
{
  if (self->thread == NULL)
    self->thread = g_thread_new ("save", serve, self);
}

void
stk_save_server_free (StkSaveServer *self)
{
  shutdown (self->fd, SHUT_RDWR);
  if (self->thread != NULL)
    g_thread_join (self->thread);
  close (self->fd);
  g_free (self);
}

static int
connect_to_recorder (pid_t pid)
{
  for (; pid > 0; pid = (pid_t) stk_proc_read_status (pid, pid, "PPid"))
    {
      struct sockaddr_un address;
      socklen_t size = make_address (&address, pid);
      int fd = socket (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

      if (fd < 0)
        break;
      set_timeouts (fd, ANSWER_TIMEOUT_S);
      if (connect (fd, (struct sockaddr *) &address, size) == 0 && get_peer (fd).pid == pid)
        return fd;
      close (fd);
    }
  return -1;
}

static GBytes *
read_answer (int fd, GError **error)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  struct ucred recorder = get_peer (fd);
  guint8 buffer[1 << 16];
  gssize size;

  if (!may_ask (geteuid (), recorder.uid))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_DENIED,
                   _ ("Process %d is another user's recording; save it as that user, or as root"),
                   recorder.pid);
      return NULL;
    }

  while ((size = read (fd, buffer, sizeof buffer)) > 0)
    g_byte_array_append (bytes, buffer, size);
  if (size == 0 && bytes->len > 0)
    return g_byte_array_free_to_bytes (g_steal_pointer (&bytes));

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
               _ ("The recorder, process %d, has not answered; it may have ended or be stopped"),
               recorder.pid);
  return NULL;
}

GBytes *
stk_save_request (pid_t pid, GError **error)
{
  GBytes *bytes;
  int fd;

  g_return_val_if_fail (pid > 0, NULL);

  if ((fd = connect_to_recorder (pid)) < 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("Process %d is no “stoker record --keep”, and was not launched by one"), pid);
      return NULL;
    }
  bytes = read_answer (fd, error);
  close (fd);
  return bytes;
}
