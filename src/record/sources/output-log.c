/* A supervised command's output, as the capture's log.
 *
 * The first lines are all kept. From then on each chunk gets only the latest few, and the last
 * chunk the final ones, where a crash explains itself. The pipes are always emptied, even after the
 * recorder has gone.
 */

#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"
#include "record/launch/fd-store.h"
#include "record/launch/launch-private.h"
#include "record/session/clock.h"
#include "record/sources/sources.h"

#define N_PIPES 2
#define PIPE_SIZE (256 * 1024)
#define MAX_LINE_LENGTH 1000
#define WHOLE_LINES 20000
#define WHOLE_BYTES (1024 * 1024)
#define TAIL_BYTES 8192
#define LINES_PER_CHUNK 3
#define FINAL_LINES 100

typedef struct
{
  int ends[2];
  GString *pending;
  gboolean is_fresh; /* bytes have come since the last chunk */
  gsize n_lines;
  gsize n_bytes;
} Pipe;

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkProcessId process;
  Pipe pipes[N_PIPES]; /* by StkLogStream */
  int null_fd;
  int store_fd;
} OutputSource;

static void
close_fd (int *fd)
{
  if (*fd >= 0)
    close (*fd);
  *fd = -1;
}

static void
output_free (StkSource *source)
{
  OutputSource *self = (OutputSource *) source;

  for (guint i = 0; i < N_PIPES; i++)
    {
      close_fd (&self->pipes[i].ends[0]);
      close_fd (&self->pipes[i].ends[1]);
      g_string_free (self->pipes[i].pending, TRUE);
    }
  close_fd (&self->null_fd);
  close_fd (&self->store_fd);
  close_fd (&source->wake_fd);
  g_free (self);
}

static gboolean
open_pipes (OutputSource *self)
{
  int read_ends[N_PIPES];

  for (guint i = 0; i < N_PIPES; i++)
    {
      if (pipe2 (self->pipes[i].ends, O_CLOEXEC) != 0)
        return FALSE;
      read_ends[i] = self->pipes[i].ends[0];
      fcntl (read_ends[i], F_SETFL, O_NONBLOCK);
      fcntl (read_ends[i], F_SETPIPE_SZ, PIPE_SIZE);
      if (epoll_ctl (self->parent.wake_fd, EPOLL_CTL_ADD, read_ends[i],
                     &(struct epoll_event){ .events = EPOLLIN })
          != 0)
        return FALSE;
    }

  self->store_fd = stk_fd_store_start (read_ends, N_PIPES, STK_FD_STORE_DRAIN);
  return self->store_fd >= 0;
}

static StkSource *
output_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  OutputSource *self;

  if (!options->supervised || options->command == NULL)
    return NULL;

  self = g_new0 (OutputSource, 1);
  self->parent = (StkSource){ &stk_output_source_class, epoll_create1 (EPOLL_CLOEXEC), STK_SECOND };
  self->session = session;
  self->null_fd = open ("/dev/null", O_RDONLY | O_CLOEXEC);
  self->store_fd = -1;
  for (guint i = 0; i < N_PIPES; i++)
    self->pipes[i] = (Pipe){ { -1, -1 }, g_string_new (NULL) };

  if (self->null_fd >= 0 && open_pipes (self))
    return &self->parent;

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot capture the command's output: %s"),
               g_strerror (errno));
  output_free (&self->parent);
  return NULL;
}

static void
output_prepare (StkSource *source, StkLaunch *launch)
{
  OutputSource *self = (OutputSource *) source;

  stk_launch_redirect (launch, STDIN_FILENO, self->null_fd);
  stk_launch_redirect (launch, STDOUT_FILENO, self->pipes[STK_LOG_STDOUT].ends[1]);
  stk_launch_redirect (launch, STDERR_FILENO, self->pipes[STK_LOG_STDERR].ends[1]);

  /* Else the command could not open /dev/stdout. */
  for (guint i = 0; i < N_PIPES; i++)
    if (fchown (self->pipes[i].ends[1], stk_launch_get_uid (launch), stk_launch_get_gid (launch)))
      break;
}

static gboolean
output_start (StkSource *source, pid_t pid, GError **error)
{
  OutputSource *self = (OutputSource *) source;

  self->process = stk_tasks_get_process (stk_session_get_tasks (self->session), pid, 0);
  for (guint i = 0; i < N_PIPES; i++)
    close_fd (&self->pipes[i].ends[1]);
  return TRUE;
}

/* Some programs colour their output also in a pipe. */
static void
remove_colours (GString *line)
{
  gsize n_kept = 0;

  for (gsize at = 0; at < line->len;)
    {
      gsize end = line->str[at] == '\033' && line->str[at + 1] == '['
                      ? at + 2 + strspn (line->str + at + 2, "0123456789;")
                      : 0;

      if (end != 0 && (line->str[end] == 'm' || line->str[end] == 'K'))
        at = end + 1;
      else
        line->str[n_kept++] = line->str[at++];
    }
  g_string_truncate (line, n_kept);
}

static void
add_line (OutputSource *self, Pipe *pipe, const char *text, gsize length)
{
  StkBuilder *builder = stk_session_get_builder (self->session);
  g_autoptr (GString) line = NULL;

  if (length > 0 && text[length - 1] == '\r')
    length--;
  line = g_string_new_len (text, (gssize) length);
  g_string_replace (line, "\t", "    ", 0);
  remove_colours (line);

  stk_builder_add_log (builder, &(StkLog){ stk_session_get_time (self->session), self->process,
                                           stk_builder_intern_len (builder, line->str, line->len),
                                           pipe - self->pipes });
  pipe->n_lines++;
  pipe->n_bytes += length;
}

/* Returns the offset after the line at @start, or @start if that line is unfinished. A long line is
 * broken, between characters.
 */
static gsize
find_line_end (const GString *text, gsize start)
{
  const char *line = text->str + start;
  const char *newline = memchr (line, '\n', MIN (text->len - start, MAX_LINE_LENGTH + 1));

  if (newline != NULL)
    return newline + 1 - text->str;
  if (text->len - start <= MAX_LINE_LENGTH)
    return start;

  for (gsize length = MAX_LINE_LENGTH; length > MAX_LINE_LENGTH - 4; length--)
    if ((line[length] & 0xc0) != 0x80)
      return start + length;
  return start + MAX_LINE_LENGTH;
}

static gboolean
keeps_everything (const Pipe *pipe)
{
  return pipe->n_lines < WHOLE_LINES && pipe->n_bytes < WHOLE_BYTES;
}

static void
note_omission (OutputSource *self)
{
  stk_builder_add_notice (stk_session_get_builder (self->session), "output-shortened",
                          _ ("The program printed so much that only a part of it was kept."),
                          _ ("Redirect its output to a file."));
}

/* Adds the last @max_lines of the finished lines; with 0, all of them, as long as there is room. */
static void
add_lines (OutputSource *self, Pipe *pipe, gsize max_lines)
{
  GString *text = pipe->pending;
  gsize n_left = 0;
  gsize start = 0;

  for (gsize end; max_lines > 0 && (end = find_line_end (text, start)) > start; start = end)
    n_left++;
  if (n_left > max_lines)
    note_omission (self);

  start = 0;
  for (gsize end;
       (max_lines > 0 || keeps_everything (pipe)) && (end = find_line_end (text, start)) > start;
       start = end)
    if (max_lines == 0 || n_left-- <= max_lines)
      add_line (self, pipe, text->str + start, end - start - (text->str[end - 1] == '\n'));
  g_string_erase (text, 0, (gssize) start);
}

/* Returns whether there may be more. */
static gboolean
read_pipe (OutputSource *self, Pipe *pipe)
{
  char buffer[65536];
  gssize n_read = pipe->ends[0] >= 0 ? read (pipe->ends[0], buffer, sizeof buffer) : -1;

  if (n_read == 0)
    {
      epoll_ctl (self->parent.wake_fd, EPOLL_CTL_DEL, pipe->ends[0], NULL);
      close_fd (&pipe->ends[0]);
    }
  if (n_read <= 0)
    return FALSE;

  g_string_append_len (pipe->pending, buffer, n_read);
  pipe->is_fresh = TRUE;
  add_lines (self, pipe, 0);
  if (pipe->pending->len > TAIL_BYTES)
    {
      gsize start = pipe->pending->len - TAIL_BYTES;

      g_string_erase (pipe->pending, 0, (gssize) find_line_end (pipe->pending, start));
      note_omission (self);
    }
  return n_read == sizeof buffer;
}

static gboolean
output_drain (StkSource *source, gint64 deadline_ns)
{
  OutputSource *self = (OutputSource *) source;
  gboolean has_more;

  do
    has_more = read_pipe (self, &self->pipes[0]) | read_pipe (self, &self->pipes[1]);
  while (has_more && stk_session_get_time (self->session) < deadline_ns);
  return has_more;
}

static void
add_rest (OutputSource *self, Pipe *pipe)
{
  add_lines (self, pipe, FINAL_LINES);
  if (pipe->pending->len > 0)
    add_line (self, pipe, pipe->pending->str, pipe->pending->len);
  g_string_truncate (pipe->pending, 0);
}

static void
output_flush (StkSource *source)
{
  OutputSource *self = (OutputSource *) source;

  for (Pipe *pipe = self->pipes; pipe < self->pipes + N_PIPES; pipe++)
    {
      if (pipe->is_fresh)
        add_lines (self, pipe, LINES_PER_CHUNK);
      else
        add_rest (self, pipe);
      pipe->is_fresh = FALSE;
    }
}

static void
output_finish (StkSource *source)
{
  OutputSource *self = (OutputSource *) source;

  output_drain (source, stk_session_get_time (self->session) + 100 * STK_MILLISECOND);
  for (guint i = 0; i < N_PIPES; i++)
    add_rest (self, &self->pipes[i]);
}

const StkSourceClass stk_output_source_class = {
  .create = output_create,
  .prepare = output_prepare,
  .start = output_start,
  .drain = output_drain,
  .flush = output_flush,
  .finish = output_finish,
  .free = output_free,
};
