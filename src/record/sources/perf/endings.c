#include "record/sources/perf/endings.h"

#include "record/session/clock.h"

#define MIN_THREADS 32
/* The clock is also ahead while the recorder is behind, but no ending takes longer than this. */
#define MAX_PER_THREAD (150 * STK_MICROSECOND)

typedef struct
{
  pid_t pid;
  guint n_threads; /* that have ended since the last row */
  gboolean has_origin;
  gint64 lead_ns; /* of the clock, as far as it is written */
  gint64 written_at_ns;
  StkThreadId row;
} Meter;

struct _StkEndings
{
  StkSession *session;
  GHashTable *meters; /* by the process's row */
};

StkEndings *
stk_endings_new (StkSession *session)
{
  StkEndings *self = g_new (StkEndings, 1);

  *self = (StkEndings){ session, g_hash_table_new_full (NULL, NULL, NULL, g_free) };
  return self;
}

void
stk_endings_free (StkEndings *self)
{
  g_hash_table_unref (self->meters);
  g_free (self);
}

static gboolean
read_lead (const StkTrackedProcess *process, gint64 *lead_ns)
{
  clockid_t clock;
  gint64 cpu_ns;

  if (clock_getcpuclockid (process->pid, &clock) != 0 || (cpu_ns = stk_clock_read (clock)) < 0)
    return FALSE;
  *lead_ns = cpu_ns - process->run_ns;
  return TRUE;
}

void
stk_endings_see_thread (StkEndings *self, const StkTrackedThread *ended)
{
  const StkTrackedProcess *process = ended->process;
  Meter *meter;

  if (!stk_tracked_process_is_alive (process))
    return;

  meter = g_hash_table_lookup (self->meters, GUINT_TO_POINTER (process->row.id));
  if (meter == NULL)
    {
      meter = g_new (Meter, 1);
      *meter = (Meter){ process->pid, .written_at_ns = ended->end_ns };
      meter->has_origin = read_lead (process, &meter->lead_ns);
      g_hash_table_insert (self->meters, GUINT_TO_POINTER (process->row.id), meter);
    }
  meter->n_threads++;
}

/* One row stands for all such threads. It has no id of its own, and so takes the process's. */
static void
write_time (StkEndings *self, StkProcessId process, Meter *meter, gint64 weight_ns)
{
  StkBuilder *builder = stk_session_get_builder (self->session);
  gint64 span_ns = stk_session_get_time (self->session) - meter->written_at_ns;
  StkStackId stack =
      stk_builder_intern_stack (builder, 0, stk_builder_intern_pseudo_frame (builder, "[exit]"));

  if (meter->row == 0)
    meter->row = stk_builder_add_thread (builder, process, meter->pid, "[ending threads]",
                                         meter->written_at_ns);
  weight_ns = MIN (weight_ns, span_ns);
  stk_builder_add_sample (
      builder, &(StkSample){ meter->written_at_ns, span_ns, weight_ns, stack, meter->row });
  meter->lead_ns += weight_ns;
  meter->written_at_ns += span_ns;
  meter->n_threads = 0;
  stk_builder_edit_thread (builder, meter->row)->end_ns = meter->written_at_ns;
}

static gboolean
flush_meter (gpointer row, gpointer value, gpointer data)
{
  StkEndings *self = data;
  Meter *meter = value;
  const StkTrackedProcess *process =
      stk_tasks_lookup_process (stk_session_get_tasks (self->session), meter->pid);
  gint64 lead_ns;

  if (!stk_tracked_process_is_alive (process) || process->row.id != GPOINTER_TO_UINT (row)
      || !meter->has_origin)
    return TRUE;

  if (meter->n_threads >= MIN_THREADS && read_lead (process, &lead_ns) && lead_ns > meter->lead_ns)
    write_time (self, process->row.id, meter,
                MIN (lead_ns - meter->lead_ns, meter->n_threads * MAX_PER_THREAD));
  return FALSE;
}

void
stk_endings_flush (StkEndings *self)
{
  if (stk_session_get_rules (self->session)->records_cpu)
    g_hash_table_foreach_remove (self->meters, flush_meter, self);
}
