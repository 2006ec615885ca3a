#include "config.h"

#include "app/model/recording.h"

#include <errno.h>
#include <gio/gunixinputstream.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "analysis/edit/condenser.h"
#include "app/model/document.h"
#include "app/model/host.h"
#include "app/model/installation.h"
#include "base/text.h"
#include "capture/reader.h"

#define READ_SIZE 65536
#define SNAPSHOT_INTERVAL_MS 100
#define MAX_MESSAGE_SIZE 4096
#define PKEXEC_DISMISSED 126

struct _StkRecording
{
  GSubprocess *recorder;
  gboolean privileged;
  GFile *file;

  /* The thread's own. */
  GOutputStream *copy;
  StkBuilder *builder;
  StkCaptureReader *reader;
  StkCondenser *condenser;
  GString *messages;
  GError *error;
  gboolean has_news;

  GMutex mutex;
  StkRecordingNews news;
};

static gboolean
has_environment (const StkRecordRequest *request)
{
  return request->environment != NULL && request->environment[0] != NULL;
}

/* Values may be secret, and arguments show in ps. A recorder that has failed says why itself. */
static void
send_environment (GSubprocess *recorder, const char *const *settings)
{
  GOutputStream *input = g_subprocess_get_stdin_pipe (recorder);

  for (; *settings != NULL; settings++)
    g_output_stream_write_all (input, *settings, strlen (*settings) + 1, NULL, NULL, NULL);
  g_output_stream_write_all (input, "", 1, NULL, NULL, NULL);
}

static void
add_target_options (GStrvBuilder *builder, const StkRecordRequest *request)
{
  g_strv_builder_add_many (builder, "--directory",
                           request->directory != NULL ? request->directory : g_get_home_dir (),
                           NULL);
  if (request->tuning.exact_heap)
    g_strv_builder_add_many (builder, "--heap-interval", "exact", NULL);
  if (request->tuning.waits_for_all)
    g_strv_builder_add (builder, "--wait-for-all");
  if (has_environment (request))
    g_strv_builder_add_many (builder, "--env", "-", NULL);

  g_strv_builder_add (builder, "--");
  g_strv_builder_addv (builder, (const char **) request->command);
}

StkRecordRequest *
stk_record_request_copy (const StkRecordRequest *request)
{
  StkRecordRequest *copy = g_memdup2 (request, sizeof *request);

  copy->name = g_strdup (request->name);
  copy->command = (const char *const *) g_strdupv ((char **) request->command);
  copy->directory = g_strdup (request->directory);
  copy->environment = (const char *const *) g_strdupv ((char **) request->environment);
  copy->collect = g_strdup (request->collect);
  return copy;
}

void
stk_record_request_free (StkRecordRequest *request)
{
  g_free ((char *) request->name);
  g_strfreev ((char **) request->command);
  g_free ((char *) request->directory);
  g_strfreev ((char **) request->environment);
  g_free ((char *) request->collect);
  g_free (request);
}

GStrv
stk_record_request_get_arguments (const StkRecordRequest *request)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *pid = g_strdup_printf ("%d", request->pid);
  g_autofree char *frequency = g_strdup_printf ("%d", request->tuning.frequency_hz);

  g_strv_builder_add_many (builder, "record", "--supervised", NULL);
  if (request->collect != NULL)
    g_strv_builder_add_many (builder, "--collect", request->collect, NULL);
  if (request->tuning.frequency_hz != 0)
    g_strv_builder_add_many (builder, "--frequency", frequency, NULL);

  if (request->mode == STK_RECORD_LAUNCH)
    add_target_options (builder, request);
  else if (request->mode == STK_RECORD_ATTACH)
    g_strv_builder_add_many (builder, "--pid", pid, NULL);
  else
    g_strv_builder_add (builder, "--system");

  return g_strv_builder_end (builder);
}

GFile *
stk_recording_get_unsaved_folder (void)
{
  return g_file_new_build_filename (g_get_user_cache_dir (), "stoker", "unsaved", NULL);
}

static void
create_copy (StkRecording *self, const char *name)
{
  g_autoptr (GFile) folder = stk_recording_get_unsaved_folder ();
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *time = g_date_time_format (now, "%Y%m%d-%H%M%S");
  g_autofree char *stem =
      g_strcanon (g_strndup (name, 64), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-._", '_');

  g_mkdir_with_parents (g_file_peek_path (folder), 0700);
  for (guint attempt = 1; self->copy == NULL && attempt < 100; attempt++)
    {
      g_autofree char *base = attempt == 1
                                  ? g_strdup_printf ("%s-%s.stoker", stem, time)
                                  : g_strdup_printf ("%s-%s-%u.stoker", stem, time, attempt);
      g_autoptr (GFile) file = g_file_get_child (folder, base);

      self->copy = (GOutputStream *) g_file_create (file, G_FILE_CREATE_PRIVATE, NULL, NULL);
      if (self->copy != NULL)
        self->file = g_steal_pointer (&file);
    }
}

static void
clear_recording (gpointer data)
{
  StkRecording *self = data;

  g_clear_object (&self->recorder);
  g_clear_object (&self->file);
  g_clear_object (&self->copy);
  stk_capture_reader_free (self->reader);
  stk_condenser_free (self->condenser);
  stk_builder_free (self->builder);
  g_string_free (self->messages, TRUE);
  g_clear_error (&self->error);
  g_mutex_clear (&self->mutex);
  g_clear_pointer (&self->news.profile, stk_profile_unref);
  g_free (self->news.problem);
}

static void
take_capture (StkRecording *self, const guint8 *bytes, gsize size)
{
  /* With the disk full the recording goes on in memory, and can be saved elsewhere. */
  if (self->copy != NULL && !g_output_stream_write_all (self->copy, bytes, size, NULL, NULL, NULL))
    g_clear_object (&self->copy);

  if (self->error == NULL && stk_capture_reader_feed (self->reader, bytes, size, &self->error))
    self->has_news = TRUE;
  stk_condenser_update (self->condenser, 0);
}

static void
take_messages (StkRecording *self, const guint8 *bytes, gsize size)
{
  g_string_append_len (self->messages, (const char *) bytes, size);
  if (self->messages->len > MAX_MESSAGE_SIZE)
    g_string_erase (self->messages, 0, self->messages->len - MAX_MESSAGE_SIZE);
}

static void
publish_snapshot (StkRecording *self)
{
  g_autoptr (StkProfile) profile =
      stk_document_prepare_profile (stk_builder_snapshot (self->builder));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  StkProfile *unseen = self->news.profile;

  self->news.profile = profile;
  profile = unseen;
  self->has_news = FALSE;
}

/* Reads what @source has, and marks it as ended if it has. */
static void
read_source (StkRecording *self,
             struct pollfd *source,
             void (*take) (StkRecording *, const guint8 *, gsize))
{
  guint8 bytes[READ_SIZE];
  gssize size;

  if (source->revents == 0)
    return;

  size = read (source->fd, bytes, sizeof bytes);
  if (size > 0)
    take (self, bytes, size);
  else if (size == 0 || (errno != EINTR && errno != EAGAIN))
    source->fd = -1;
}

static int
get_descriptor (GInputStream *stream)
{
  return g_unix_input_stream_get_fd (G_UNIX_INPUT_STREAM (stream));
}

static void
note_exit (GObject *recorder, GAsyncResult *result, gpointer has_exited)
{
  *(gboolean *) has_exited = TRUE;
}

/* g_subprocess_wait() may return without the lock under which GLib's thread stores the status. */
static void
wait_for_exit (GSubprocess *recorder)
{
  g_autoptr (GMainContext) context = g_main_context_new ();
  gboolean has_exited = FALSE;

  g_main_context_push_thread_default (context);
  g_subprocess_wait_async (recorder, NULL, note_exit, &has_exited);
  while (!has_exited)
    g_main_context_iteration (context, TRUE);
  g_main_context_pop_thread_default (context);
}

static void
read_until_end (StkRecording *self)
{
  struct pollfd sources[] = {
    { get_descriptor (g_subprocess_get_stdout_pipe (self->recorder)), POLLIN },
    { get_descriptor (g_subprocess_get_stderr_pipe (self->recorder)), POLLIN },
  };
  gint64 next_snapshot_us = 0;

  while (sources[0].fd >= 0)
    {
      if (poll (sources, 2, self->has_news ? SNAPSHOT_INTERVAL_MS : -1) > 0)
        {
          read_source (self, &sources[0], take_capture);
          read_source (self, &sources[1], take_messages);
        }

      if (self->has_news && g_get_monotonic_time () >= next_snapshot_us)
        {
          publish_snapshot (self);
          next_snapshot_us = g_get_monotonic_time () + SNAPSHOT_INTERVAL_MS * 1000;
        }
    }

  /* A target that runs on may hold the other pipe open, so only what is there is read. */
  wait_for_exit (self->recorder);
  for (guint i = 0; i < 16 && sources[1].fd >= 0 && poll (&sources[1], 1, 0) > 0; i++)
    read_source (self, &sources[1], take_messages);
}

static char *
describe_failure (StkRecording *self)
{
  const char *text = g_strchomp (self->messages->str);
  const char *line_end = strrchr (text, '\n');
  const char *line = line_end != NULL ? line_end + 1 : text;

  if (g_subprocess_get_if_signaled (self->recorder))
    return g_strdup_printf (_ ("The recorder was ended by a signal: %s."),
                            g_strsignal (g_subprocess_get_term_sig (self->recorder)));
  if (g_str_has_prefix (line, "stoker: "))
    return stk_text_clean (line + strlen ("stoker: "), -1);
  if (self->privileged && g_subprocess_get_exit_status (self->recorder) == PKEXEC_DISMISSED)
    return g_strdup (_ ("Permission to record was not given."));
  if (*text != '\0')
    return stk_text_clean (text, -1);

  return g_strdup_printf (_ ("The recorder ended early, with status %d."),
                          g_subprocess_get_exit_status (self->recorder));
}

static gpointer
follow_recorder (gpointer data)
{
  StkRecording *self = data;
  gboolean has_capture;
  StkProfile *last = NULL;
  char *problem = NULL;

  read_until_end (self);
  has_capture = self->error == NULL && stk_capture_reader_finish (self->reader, &self->error);
  g_clear_object (&self->copy);
  stk_condenser_finish (self->condenser);
  stk_condenser_add_notices (self->condenser, self->builder);

  if (has_capture)
    last = stk_document_prepare_profile (stk_builder_snapshot (self->builder));
  else if (self->file != NULL)
    g_file_delete (self->file, NULL, NULL);
  if (!has_capture || stk_builder_get_info (self->builder)->truncated)
    problem = describe_failure (self);

  g_mutex_lock (&self->mutex);
  g_clear_pointer (&self->news.profile, stk_profile_unref);
  self->news = (StkRecordingNews){ last, TRUE, problem };
  g_mutex_unlock (&self->mutex);

  g_atomic_rc_box_release_full (self, clear_recording);
  return NULL;
}

StkRecording *
stk_recording_start (const StkRecordRequest *request, GError **error)
{
  g_autofree char *command = stk_installation_find_command ();
  g_auto (GStrv) arguments = stk_record_request_get_arguments (request);
  GSubprocess *recorder =
      stk_host_spawn (command, (const char *const *) arguments, request->privileged, error);
  StkRecording *self;

  if (recorder == NULL)
    return NULL;
  if (has_environment (request))
    send_environment (recorder, request->environment);

  self = g_atomic_rc_box_new0 (StkRecording);
  self->recorder = recorder;
  self->privileged = request->privileged;
  self->builder = stk_builder_new ();
  self->reader = stk_capture_reader_new (self->builder);
  self->condenser = stk_condenser_new (self->builder, 0);
  self->messages = g_string_new (NULL);
  g_mutex_init (&self->mutex);
  create_copy (self, request->name);

  g_thread_unref (g_thread_new ("recording", follow_recorder, g_atomic_rc_box_acquire (self)));
  return self;
}

void
stk_recording_stop (StkRecording *self)
{
  g_output_stream_close (g_subprocess_get_stdin_pipe (self->recorder), NULL, NULL);
}

void
stk_recording_free (StkRecording *self)
{
  stk_recording_stop (self);
  g_atomic_rc_box_release_full (self, clear_recording);
}

GFile *
stk_recording_get_file (StkRecording *self)
{
  return self->file;
}

StkRecordingNews
stk_recording_poll (StkRecording *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  StkRecordingNews news = self->news;

  self->news.profile = NULL;
  self->news.problem = NULL;
  return news;
}
