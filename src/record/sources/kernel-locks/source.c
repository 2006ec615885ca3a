#include "config.h"

#include "record/sources/kernel-locks/source.h"

#include "base/procfs.h"
#include "record/session/attach.h"
#include "record/session/clock.h"
#include "record/sources/kernel-locks/tracepoints.h"
#include "record/sources/perf/reader.h"

#include <glib/gi18n.h>
#include <unistd.h>

#define DRAIN_INTERVAL_NS (100 * STK_MILLISECOND)
#define RECORDS_BETWEEN_CLOCK_READS 256

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkTracepoints *tracepoints;
  StkPerfLayout layout;
  StkPerfEvents *events;
  StkPerfReader *reader;
  StkPerfLosses losses;
  GArray *chain;

  StkLockQuota quota;
  StkLockTotals *totals;
  StkPairing *pairing;
} KernelLocks;

StkObstacle
stk_kernel_locks_check (void)
{
  StkObstacle obstacle;
  StkTracepoints *tracepoints = stk_tracepoints_new (&obstacle);

  g_clear_pointer (&tracepoints, stk_tracepoints_free);
  return obstacle;
}

static void
note_absence (StkSession *session, const char *reason, const char *remedy)
{
  g_autofree char *text = g_strdup_printf (_ ("Kernel locks are not recorded: %s."), reason);

  stk_builder_add_notice (stk_session_get_builder (session), "no-kernel-locks", text, remedy);
}

static void
name_lock (gpointer user_data, StkLock *lock, gint64 time_ns)
{
  StkSession *session = user_data;
  StkKernelSymbols *symbols = stk_resolver_get_kernel_symbols (stk_session_get_resolver (session));
  StkSymbol symbol;

  if (symbols != NULL && stk_kernel_symbols_find_variable (symbols, lock->address, &symbol))
    {
      lock->symbol = stk_builder_intern (stk_session_get_builder (session), symbol.name);
      lock->symbol_offset = symbol.offset;
    }
}

static StkSource *
kernel_locks_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  StkBuilder *builder = stk_session_get_builder (session);
  g_autoptr (StkTracepoints) tracepoints = NULL;
  StkPerfEvents *events = NULL;
  struct perf_event_attr attr;
  StkObstacle obstacle;
  KernelLocks *self;

  if (!(options->collect & STK_COLLECT_KERNEL_LOCKS))
    return NULL;

  if ((tracepoints = stk_tracepoints_new (&obstacle)) == NULL
      || (events = stk_perf_events_new (FALSE, &obstacle)) == NULL)
    {
      note_absence (session, obstacle.reason, obstacle.remedy);
      return NULL;
    }

  self = g_new0 (KernelLocks, 1);
  self->parent = (StkSource){ &stk_kernel_locks_source_class, -1, DRAIN_INTERVAL_NS };
  self->session = session;
  self->tracepoints = g_steal_pointer (&tracepoints);
  attr = stk_tracepoints_get_attr (self->tracepoints, STK_TRACEPOINT_BEGIN);
  self->layout = stk_perf_layout_from_attr (&attr);
  self->chain = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->events = events;
  stk_lock_quota_init (&self->quota, options->lock_capacity);
  self->totals = stk_lock_totals_new (builder, &self->quota, name_lock, session);
  self->pairing = stk_pairing_new (builder, self->totals);
  stk_builder_get_info (builder)->data |= STK_DATA_LOCKS;
  return &self->parent;
}

/* The end goes first, so that no beginning is seen without it. */
static gboolean
open_on_thread (KernelLocks *self, pid_t tid, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (self->session);

  for (int id = STK_TRACEPOINT_END; id >= STK_TRACEPOINT_BEGIN; id--)
    {
      struct perf_event_attr attr = stk_tracepoints_get_attr (self->tracepoints, id);

      attr.inherit = !options->system;
      attr.disabled = attr.enable_on_exec = options->command != NULL;
      if (!stk_perf_events_add (self->events, &attr, tid, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
kernel_locks_start (StkSource *source, pid_t pid, GError **error)
{
  KernelLocks *self = (KernelLocks *) source;
  const StkRecordOptions *options = stk_session_get_options (self->session);
  g_autoptr (GArray) pids = NULL;
  StkPerfReaderOptions reading = {
    .layout = self->layout,
    .queue_size = stk_perf_reader_choose_queue_size (options->system),
    .excluded_pid = getpid (),
  };

  reading.rings = stk_perf_events_get_rings (self->events, &reading.n_rings);
  if ((self->reader = stk_perf_reader_new (&reading, error)) == NULL)
    return FALSE;
  source->wake_fd = stk_perf_reader_get_fd (self->reader);

  if (options->system || options->command != NULL)
    return open_on_thread (self, pid, error);

  pids = stk_attach_list_processes (options);
  for (guint i = 0; i < pids->len; i++)
    {
      g_autoptr (GArray) tids = stk_proc_list_threads (g_array_index (pids, pid_t, i));

      for (guint j = 0; j < tids->len; j++)
        if (!open_on_thread (self, g_array_index (tids, pid_t, j), i == 0 ? error : NULL) && i == 0)
          return FALSE;
    }
  return TRUE;
}

static void
begin_wait (KernelLocks *self, const StkPerfSample *sample, StkContentionEvent *event)
{
  if (sample->origin.pid > 0 && sample->origin.tid > 0)
    event->thread = stk_tasks_get_thread (stk_session_get_tasks (self->session), sample->origin.pid,
                                          sample->origin.tid, event->time_ns);
  stk_perf_sample_split_chain (sample, self->chain, self->chain);
  event->stack =
      stk_resolver_push_kernel_frames (stk_session_get_resolver (self->session), 0,
                                       (gconstpointer) self->chain->data, self->chain->len);
  stk_pairing_begin (self->pairing, event);
}

static void
decode_sample (KernelLocks *self, const StkPerfSample *sample)
{
  StkContentionEvent event = {
    .time_ns = stk_session_convert_time (self->session, sample->origin.time_ns),
    .tid = sample->origin.tid,
    .cpu = sample->cpu,
  };
  StkTracepointId id = stk_tracepoints_decode (self->tracepoints, sample->raw.at,
                                               stk_cursor_get_remaining (&sample->raw), &event);

  if (id == STK_TRACEPOINT_BEGIN)
    begin_wait (self, sample, &event);
  else if (id == STK_TRACEPOINT_END)
    stk_pairing_end (self->pairing, &event);
}

static gboolean
kernel_locks_drain (StkSource *source, gint64 deadline_ns)
{
  KernelLocks *self = (KernelLocks *) source;
  guint64 n_dropped = self->losses.lost_samples;
  StkPerfRecord record;
  StkPerfSample sample;

  stk_perf_reader_sync (self->reader, &self->losses);
  if (self->losses.lost_samples != n_dropped)
    stk_pairing_forget (self->pairing);

  for (guint i = 1; stk_perf_reader_peek (self->reader, &record); i++)
    {
      if (record.type == PERF_RECORD_SAMPLE
          && stk_perf_sample_parse (&sample, &self->layout, &record))
        decode_sample (self, &sample);
      else if (record.type == PERF_RECORD_LOST)
        stk_pairing_forget (self->pairing);
      stk_perf_reader_pop (self->reader);

      if (i % RECORDS_BETWEEN_CLOCK_READS == 0
          && stk_session_get_time (self->session) > deadline_ns)
        return TRUE;
    }
  return FALSE;
}

static void
kernel_locks_flush (StkSource *source)
{
  KernelLocks *self = (KernelLocks *) source;

  if (self->totals != NULL)
    stk_lock_totals_flush (self->totals);
}

static void
report_losses (StkBuilder *builder, guint64 n_lost)
{
  g_autofree char *text = g_strdup_printf (
      _ ("Kernel locks were too busy, so some waits are missing (events lost: %lu)."),
      (gulong) n_lost);

  stk_builder_get_info (builder)->lost_records += n_lost;
  stk_builder_add_notice (builder, "kernel-locks-lost", text,
                          _ ("Record fewer processes, or fewer kinds of data at once."));
}

static void
kernel_locks_finish (StkSource *source)
{
  KernelLocks *self = (KernelLocks *) source;
  StkBuilder *builder = stk_session_get_builder (self->session);
  gint64 end_ns = stk_session_get_time (self->session);
  guint64 n_lost = stk_perf_events_remove_all (self->events);

  kernel_locks_drain (source, G_MAXINT64);
  n_lost = MAX (n_lost, self->losses.lost_in_kernel) + self->losses.lost_samples;
  if (n_lost > 0)
    report_losses (builder, n_lost);
  else
    stk_pairing_finish (self->pairing, end_ns);

  g_clear_pointer (&self->totals, stk_lock_totals_close);
  stk_lock_quota_report (&self->quota, builder);
}

static void
kernel_locks_free (StkSource *source)
{
  KernelLocks *self = (KernelLocks *) source;

  stk_pairing_free (self->pairing);
  g_clear_pointer (&self->totals, stk_lock_totals_close);
  g_clear_pointer (&self->reader, stk_perf_reader_free);
  stk_perf_events_free (self->events);
  stk_tracepoints_free (self->tracepoints);
  g_array_unref (self->chain);
  g_free (self);
}

const StkSourceClass stk_kernel_locks_source_class = {
  .create = kernel_locks_create,
  .start = kernel_locks_start,
  .drain = kernel_locks_drain,
  .flush = kernel_locks_flush,
  .finish = kernel_locks_finish,
  .free = kernel_locks_free,
};
