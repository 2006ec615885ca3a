#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory-limits.h"
#include "capture/writer.h"
#include "record/launch/control.h"
#include "record/recorder.h"
#include "record/session/clock.h"
#include "record/session/command-line.h"
#include "record/session/destination.h"
#include "record/session/permissions.h"
#include "record/session/session-private.h"
#include "record/session/stack-notices.h"
#include "record/sources/sources.h"
#include "symbols/go-symbols.h"

/* This leaves room for a slow round within the quarter of a second that is promised. */
#define CHUNK_INTERVAL (200 * STK_MILLISECOND)
#define MEMORY_STEP (1 << 20)

typedef struct
{
  StkRecordOptions options;
  StkSignals signals;
  StkControl control;
  StkLaunch *launch;
  pid_t pid;
  StkDestination *destination;
  StkCaptureWriter *writer;
  guint64 held_size; /* of the tap's capture */
  StkSession *session;
  StkBuilder *builder;
  StkSources sources;
  GError *failure; /* of the capture; the command runs all the same */
} Recorder;

G_GNUC_PRINTF (2, 3)
static void
tell (Recorder *self, const char *format, ...)
{
  g_autofree char *message = NULL;
  va_list arguments;

  va_start (arguments, format);
  message = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  if (self->options.tell != NULL)
    self->options.tell (message, NULL);
}

static void
set_number (Recorder *self, const char *key, gint64 value)
{
  g_autofree char *text = g_strdup_printf ("%" G_GINT64_FORMAT, value);

  stk_builder_set_property (self->builder, key, text);
}

static gboolean
is_held_back (Recorder *self)
{
  return self->options.tap != NULL && self->options.tap->make_capture != NULL;
}

/* Starting. */

/* With another namespace's /proc, every pid would name the wrong process. */
static gboolean
check_proc (GError **error)
{
  if (!stk_proc_is_foreign ())
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
               _ ("Cannot record here: /proc belongs to another pid namespace; mount a new one, as "
                  "“unshare --mount-proc” does"));
  return FALSE;
}

static gboolean
find_target (Recorder *self, GError **error)
{
  if (self->options.command != NULL)
    return (self->launch = stk_launch_new (&self->options, error)) != NULL;

  for (guint i = 0; i < self->options.n_pids; i++)
    if (!stk_permissions_check_process (&self->options.pids[i], error))
      return FALSE;
  self->pid = self->options.system ? -1 : self->options.pids[0];
  return TRUE;
}

static char *
name_target (Recorder *self)
{
  StkTaskStat stat;

  if (self->launch != NULL)
    return g_path_get_basename (self->options.command[0]);
  return g_strdup (stk_proc_read_stat (self->pid, 0, &stat) ? stat.name : "system");
}

static gboolean
open_destination (Recorder *self, GError **error)
{
  g_autofree char *name = name_target (self);
  const char *path = self->options.output;

  self->destination = stk_destination_open (
      path == NULL && self->options.supervised ? "-" : path, name,
      self->launch != NULL ? stk_launch_get_uid (self->launch) : geteuid (),
      self->launch != NULL ? stk_launch_get_gid (self->launch) : getegid (), error);
  if (self->destination == NULL)
    return FALSE;

  self->writer = stk_capture_writer_new (
      is_held_back (self) ? NULL : stk_destination_get_stream (self->destination));
  if (self->options.tap != NULL)
    stk_capture_writer_tap (self->writer, self->options.tap->take, self->options.tap->data);
  if (self->launch != NULL && stk_destination_is_standard_output (self->destination))
    stk_launch_redirect (self->launch, STDOUT_FILENO, STDERR_FILENO);
  return TRUE;
}

static void
describe_recording (Recorder *self)
{
  g_autofree char *command =
      self->launch != NULL
          ? stk_quote_command (self->options.command)
          : stk_command_line_read (self->pid, self->pid, self->options.full_command_lines);

  stk_builder_get_info (self->builder)->data |= STK_DATA_TIMES;
  stk_builder_set_property (self->builder, STK_PROPERTY_RECORDER, "stoker " STK_VERSION);
  set_number (self, STK_PROPERTY_CPUS, sysconf (_SC_NPROCESSORS_ONLN));
  if (!self->options.full_command_lines)
    stk_builder_set_property (self->builder, STK_PROPERTY_REDACTED, "yes");
  if (command != NULL)
    stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND, command);

  if (self->launch == NULL && (self->options.collect & (STK_COLLECT_HEAP | STK_COLLECT_LOCKS))
      && !(self->options.n_pids == 1 && stk_go_is_process (self->options.pids[0])))
    stk_builder_add_notice (self->builder, "needs-launch",
                            _ ("Heap and locks can be recorded only in a program that Stoker "
                               "launches."),
                            _ ("Run “stoker record -- COMMAND”."));
}

static gboolean
fork_command (Recorder *self, GError **error)
{
  StkTasks *tasks = stk_session_get_tasks (self->session);
  g_autofree char *name = name_target (self);
  g_autofree char *command = self->options.full_command_lines
                                 ? stk_quote_command (self->options.command)
                                 : stk_command_line_redact (self->options.command, getpid ());
  StkStringId command_line = stk_builder_intern (self->builder, command);
  StkTrackedThread *thread;

  stk_session_set_user (self->session, stk_launch_get_uid (self->launch));
  stk_sources_prepare (&self->sources, self->launch);
  if ((self->pid = stk_launch_fork (self->launch, &self->signals, error)) < 0)
    return FALSE;

  /* It may be gone before anyone can ask /proc for these. */
  thread = stk_tasks_ensure_thread (tasks, self->pid, self->pid, 0);
  stk_tasks_rename_thread (tasks, thread, 0, name);
  stk_builder_edit_process (self->builder, thread->process->row.id)->command_line = command_line;
  return TRUE;
}

static gboolean
start (Recorder *self, GError **error)
{
  /* Opening a FIFO waits for its reader, and Ctrl-C must still work meanwhile. */
  stk_reserve_standard_streams ();
  if (!check_proc (error) || !find_target (self, error) || !open_destination (self, error)
      || !stk_signals_intercept (&self->signals, error))
    return FALSE;

  self->session = stk_session_new (&self->options);
  self->builder = stk_session_get_builder (self->session);
  if (!stk_sources_create (&self->sources, self->session, error)
      || (self->launch != NULL && !fork_command (self, error))
      || !stk_sources_start (&self->sources, self->pid, error))
    return FALSE;

  describe_recording (self);
  /* From the command's first moment on, there is a capture that opens. */
  if (self->launch != NULL && stk_destination_is_new (self->destination) && !is_held_back (self))
    stk_capture_writer_drain (self->writer, self->builder, &self->failure);
  stk_session_start_clock (self->session);
  if (self->launch != NULL && !stk_launch_release (self->launch, error))
    return FALSE;

  stk_control_init (&self->control, self->session, &self->signals, self->launch);
  if (self->launch == NULL && !self->options.supervised && self->options.duration_ns == 0)
    tell (self, "%s", _ ("Recording; press Ctrl-C to stop"));
  return TRUE;
}

/* Recording. */

static void
wait_for_events (Recorder *self, gint64 until_ns)
{
  struct pollfd files[STK_CONTROL_N_FILES + STK_MAX_SOURCES];
  struct pollfd *source_files = files + STK_CONTROL_N_FILES;
  gint64 due_ns = stk_sources_get_wakeups (&self->sources, source_files);
  gint64 control_due_ns = stk_control_get_wakeups (&self->control, files);
  gboolean needs_tasks;
  gint64 timeout_ns;

  due_ns = MIN (due_ns, MIN (until_ns, control_due_ns));
  timeout_ns = MAX (due_ns - stk_session_get_time (self->session), 0);
  ppoll (files, STK_CONTROL_N_FILES + self->sources.n_sources,
         &(struct timespec){ timeout_ns / STK_SECOND, timeout_ns % STK_SECOND }, NULL);

  needs_tasks = stk_control_update (&self->control, files);
  for (guint i = 0; i < self->sources.n_sources && needs_tasks; i++)
    source_files[i].revents = POLLIN;
  stk_sources_drain (&self->sources, source_files);
  if (needs_tasks)
    stk_control_look (&self->control);
}

static gboolean
write_chunk (Recorder *self, gint64 now_ns, GError **error)
{
  stk_resolver_update (stk_session_get_resolver (self->session));
  stk_builder_get_info (self->builder)->duration_ns = now_ns;
  return stk_capture_writer_drain (self->writer, self->builder, error);
}

static gboolean
have_attached_processes_ended (Recorder *self)
{
  for (guint i = 0; i < self->options.n_pids; i++)
    if (stk_tracked_process_is_alive (stk_tasks_lookup_process (
            stk_session_get_tasks (self->session), self->options.pids[i])))
      return FALSE;
  return self->options.n_pids > 0;
}

/* In a control group, what the recorder takes beyond the limit might get the command killed. */
static gboolean
check_memory (StkMemoryUse *before, gint64 now_ns, GError **error)
{
  StkMemoryUse now = stk_memory_get_use ();
  gboolean has_room =
      now.own_bytes < before->own_bytes + MEMORY_STEP || stk_memory_has_room (*before, 0);

  if (now.own_bytes >= before->own_bytes + MEMORY_STEP)
    *before = now;
  if (!has_room)
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("Memory ran short, so the capture holds only the first %.1f s; raise the "
                    "limit, or collect less"),
                 (double) now_ns / STK_SECOND);
  return has_room;
}

static gboolean
record (Recorder *self, GError **error)
{
  StkMemoryUse memory = stk_memory_get_use ();
  gint64 next_chunk_ns = 0;

  while (!self->control.is_over && !have_attached_processes_ended (self))
    {
      gboolean is_caught_up;
      gint64 now_ns;

      wait_for_events (self, next_chunk_ns);
      if ((now_ns = stk_session_get_time (self->session)) < next_chunk_ns)
        continue;

      is_caught_up = stk_sources_flush (&self->sources);
      stk_tasks_flush (stk_session_get_tasks (self->session), now_ns, is_caught_up);
      if (!write_chunk (self, now_ns, error) || !check_memory (&memory, now_ns, error))
        return FALSE;
      next_chunk_ns = now_ns + CHUNK_INTERVAL;
    }
  return TRUE;
}

/* Finishing. */

/* A browser's helpers end just after it. */
static gboolean
goes_on (pid_t pid, gint64 until_us, StkTaskStat *stat)
{
  while (stk_proc_read_stat (pid, 0, stat) && !stk_task_stat_is_dead (stat) && !stat->is_exiting)
    {
      if (g_get_monotonic_time () >= until_us)
        return TRUE;
      g_usleep (G_TIME_SPAN_MILLISECOND);
    }
  return FALSE;
}

static void
note_survivors (Recorder *self)
{
  g_autoptr (GPtrArray) processes =
      stk_tasks_list_processes (stk_session_get_tasks (self->session));
  gint64 until_us = g_get_monotonic_time () + 100 * G_TIME_SPAN_MILLISECOND;
  g_autofree char *text = NULL;

  if (self->control.has_command_ended)
    set_number (self, STK_PROPERTY_EXIT_STATUS, self->control.exit_status);
  if (!self->control.has_command_ended || self->control.straggler != 0)
    {
      text =
          g_strdup_printf (_ ("The command was asked to end, but still runs, as process %d."),
                           self->control.has_command_ended ? self->control.straggler : self->pid);
      stk_builder_add_notice (self->builder, "still-running", text,
                              _ ("End it with “kill -KILL” if it is stuck."));
      return;
    }

  for (guint i = 0; i < processes->len && text == NULL; i++)
    {
      pid_t pid = ((StkTrackedProcess *) processes->pdata[i])->pid;
      StkTaskStat stat;

      if (goes_on (pid, until_us, &stat))
        text = g_strdup_printf (_ ("The recording ended with the command, which left “%s” running "
                                   "as process %d."),
                                stat.name, pid);
    }
  if (text != NULL)
    stk_builder_add_notice (self->builder, "left-running", text,
                            _ ("To record it to its end, add --wait-for-all."));
}

typedef struct
{
  StkSignals *signals;
  GCancellable *cancellable;
} Interruption;

static gpointer
cancel_on_signal (gpointer data)
{
  Interruption *self = data;
  struct pollfd files[] = { { self->signals->fd, POLLIN },
                            { g_cancellable_get_fd (self->cancellable), POLLIN } };

  while (!g_cancellable_is_cancelled (self->cancellable)
         && poll (files, G_N_ELEMENTS (files), -1) != 0)
    {
      int number = stk_signals_read (self->signals).number;

      if (number == SIGINT || number == SIGTERM)
        g_cancellable_cancel (self->cancellable);
    }
  g_cancellable_release_fd (self->cancellable);
  return NULL;
}

/* Debug files may be slow to download, so Ctrl-C gives up on them. */
static void
finish_names (Recorder *self)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  Interruption interruption = { &self->signals, cancellable };
  GThread *thread = g_thread_try_new ("interruption", cancel_on_signal, &interruption, NULL);

  stk_resolver_finish (stk_session_get_resolver (self->session), cancellable);
  g_cancellable_cancel (cancellable);
  if (thread != NULL)
    g_thread_join (thread);
}

static gboolean
finish (Recorder *self, GError **error)
{
  gint64 end_ns = stk_sources_finish (&self->sources);

  stk_sources_flush (&self->sources);
  if (self->launch != NULL)
    note_survivors (self);
  stk_tasks_close_all (stk_session_get_tasks (self->session), end_ns);
  stk_sources_clear (&self->sources);
  stk_stack_notices_add (self->session);

  /* All events are safe before the wait for names begins. */
  if (!write_chunk (self, end_ns, error))
    return FALSE;
  finish_names (self);
  return stk_capture_writer_finish (self->writer, self->builder, error);
}

/* Also after a failure, which is the one to report. */
static void
write_held_capture (Recorder *self)
{
  GError **error = self->failure == NULL ? &self->failure : NULL;
  g_autoptr (GBytes) capture = self->options.tap->make_capture (self->options.tap->data, error);

  if (capture != NULL && stk_destination_write_whole (self->destination, capture, error))
    self->held_size = g_bytes_get_size (capture);
}

/* The command goes on as if it had never been recorded. */
static void
break_off (Recorder *self, const GError *cause, GError **error)
{
  const char *path = stk_destination_get_path (self->destination);

  stk_sources_clear (&self->sources);
  if (self->launch != NULL && !self->control.is_over
      && !g_error_matches (cause, STK_ERROR, STK_ERROR_LIMIT))
    tell (self, "%s", _ ("The recording has failed; the command runs on"));
  while (self->launch != NULL && !self->control.is_over)
    wait_for_events (self, G_MAXINT64);

  if (cause->domain == STK_ERROR)
    g_propagate_error (error, g_error_copy (cause));
  else if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_BROKEN_PIPE))
    g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                 _ ("The capture is incomplete: its reader closed the pipe"));
  else
    g_set_error (
        error, STK_ERROR, STK_ERROR_FAILED,
        _ ("The capture “%s” is incomplete: %s; make room, or choose another file with -o"),
        path != NULL ? path : "-", cause->message);
}

static void
see_through (Recorder *self, GError **error)
{
  if (self->failure == NULL && !is_held_back (self))
    stk_destination_commit (self->destination, &self->failure);
  if (self->launch != NULL)
    stk_launch_take_file_rights (self->launch);
  if (self->failure == NULL && record (self, &self->failure))
    finish (self, &self->failure);
  if (is_held_back (self))
    write_held_capture (self);
  if (self->failure != NULL)
    break_off (self, self->failure, error);
  if (self->launch != NULL)
    stk_launch_return_file_rights (self->launch);
}

static void
fill_result (Recorder *self, StkRecordResult *result)
{
  const StkProfile *profile = stk_builder_peek (self->builder);

  result->path = g_strdup (stk_destination_get_path (self->destination));
  result->is_readable = result->path != NULL && g_file_test (result->path, G_FILE_TEST_IS_REGULAR);
  result->size = is_held_back (self) ? self->held_size : stk_capture_writer_get_size (self->writer);
  result->exit_status = self->control.exit_status;
  result->duration_ns = profile->info.duration_ns;
  result->lost_samples = profile->info.lost_samples;

  for (const StkNotice *notice = profile->notices; notice < profile->notices + profile->n_notices;
       notice++)
    if (notice->text != 0)
      g_ptr_array_add (result->notices,
                       g_strchomp (g_strjoin (" ", profile->strings[notice->text],
                                              profile->strings[notice->remedy], NULL)));
}

gboolean
stk_record (const StkRecordOptions *options, StkRecordResult *result, GError **error)
{
  Recorder self = { .options = *options, .signals.fd = -1 };
  gboolean is_whole = FALSE;

  g_return_val_if_fail (result != NULL
                            && (options->command != NULL || options->n_pids > 0 || options->system),
                        FALSE);

  *result = (StkRecordResult){ .notices = g_ptr_array_new_with_free_func (g_free) };
  if (start (&self, error))
    {
      see_through (&self, error);
      fill_result (&self, result);
      is_whole = self.failure == NULL;
    }

  g_clear_error (&self.failure);
  stk_control_clear (&self.control);
  stk_sources_clear (&self.sources);
  g_clear_pointer (&self.launch, stk_launch_free);
  g_clear_pointer (&self.writer, stk_capture_writer_free);
  g_clear_pointer (&self.destination, stk_destination_free);
  g_clear_pointer (&self.session, stk_session_free);
  if (self.signals.fd >= 0)
    stk_signals_release (&self.signals);
  return is_whole;
}

void
stk_record_result_clear (StkRecordResult *self)
{
  g_clear_pointer (&self->path, g_free);
  g_clear_pointer (&self->notices, g_ptr_array_unref);
}
