/* No event tells of a process's memory, I/O or command line, so /proc is asked now and then. */

#include "record/session/clock.h"
#include "record/session/command-line.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"

#include <unistd.h>

#define INTERVAL (50 * STK_MILLISECOND)
#define MAX_ROUNDS_BETWEEN_TITLES 64
#define PEAK_PRECISION 100
#define MAX_THREADS_TO_SUM 64
#define INTERVAL_PER_PROCESS (2 * STK_MILLISECOND)

typedef enum
{
  MEMORY,
  CPU,
  READ,
  WRITTEN,
  READ_CALLS,
  WRITE_CALLS,
  PAGE_FAULTS,
  N_KINDS
} Kind;

/* Names in a capture are data, and so are not translated. */
static const struct
{
  const char *category;
  const char *name;
  StkUnit unit;
} kinds[N_KINDS] = {
  [MEMORY] = { "Memory", STK_COUNTER_RESIDENT, STK_UNIT_BYTES },
  [CPU] = { "CPU", "Use", STK_UNIT_PERCENT },
  [READ] = { "I/O", STK_COUNTER_READ, STK_UNIT_BYTES_PER_SECOND },
  [WRITTEN] = { "I/O", STK_COUNTER_WRITTEN, STK_UNIT_BYTES_PER_SECOND },
  [READ_CALLS] = { "I/O", STK_COUNTER_READ_CALLS, STK_UNIT_COUNT },
  [WRITE_CALLS] = { "I/O", STK_COUNTER_WRITE_CALLS, STK_UNIT_COUNT },
  [PAGE_FAULTS] = { "Memory", STK_COUNTER_PAGE_FAULTS, STK_UNIT_COUNT },
};

typedef struct
{
  StkCounterId counter; /* 0 until it first differs from zero */
  gint64 total;         /* of which the counter is the rate */
  gint64 value;
  gboolean is_written; /* the last reading; equal ones are left out */
} Series;

typedef struct
{
  pid_t pid;
  guint round;
  gboolean may_have_missed_title;
  guint n_busy_rounds;
  gint64 n_faults_at_peak; /* when that was last read */
  gint64 read_ns;
  Series series[N_KINDS];
  StkProcFile memory_file, stat_file, io_file, main_io_file;

  StkIoStat of_process; /* with the children that it has waited for */
  StkIoStat of_threads; /* that live, summed */
  guint64 n_child_faults;
  guint n_mixed_rounds; /* that are still to come, and may hold a child's traffic */
} Meter;

typedef struct
{
  StkSource parent;
  StkSession *session;
  GHashTable *meters; /* by process */
  guint round;
} CounterSource;

static void
free_meter (gpointer data)
{
  Meter *meter = data;

  stk_proc_file_close (&meter->memory_file);
  stk_proc_file_close (&meter->stat_file);
  stk_proc_file_close (&meter->io_file);
  stk_proc_file_close (&meter->main_io_file);
  g_free (meter);
}

static StkSource *
counters_create (StkSession *session, GError **error)
{
  CounterSource *self = g_new0 (CounterSource, 1);

  self->parent = (StkSource){ &stk_counter_source_class, -1, 0 };
  self->session = session;
  self->meters = g_hash_table_new_full (NULL, NULL, NULL, free_meter);
  return &self->parent;
}

static void
set_value (CounterSource *self,
           const StkTrackedProcess *process,
           Meter *meter,
           Kind kind,
           StkReading reading)
{
  StkBuilder *builder = stk_session_get_builder (self->session);
  Series *series = &meter->series[kind];

  if ((gint64) reading.value == series->value)
    {
      series->is_written = FALSE;
      return;
    }

  if (series->counter == 0)
    series->counter = stk_builder_intern_counter (
        builder, &(StkCounter){ stk_builder_intern (builder, kinds[kind].category),
                                stk_builder_intern (builder, kinds[kind].name), process->row.id,
                                kinds[kind].unit });

  /* The end of a level stretch, so that a line through the readings stays level too. */
  if (!series->is_written)
    stk_builder_add_reading (
        builder, &(StkReading){ meter->read_ns, (double) series->value, series->counter });

  reading.counter = series->counter;
  stk_builder_add_reading (builder, &reading);
  series->value = (gint64) reading.value;
  series->is_written = TRUE;
}

/* A process that has never waited for a child needs this only once, so its main thread will do. */
static StkIoStat
sum_threads (const StkTrackedProcess *process, Meter *meter, gboolean has_waited)
{
  StkIoStat sum = { 0 }, own;
  guint n_left = has_waited ? MAX_THREADS_TO_SUM : 1;

  for (const GList *link = process->threads.head; link != NULL && n_left > 0;
       link = link->next, n_left--)
    {
      pid_t tid = ((const StkTrackedThread *) link->data)->tid;

      if (stk_proc_read_io (tid == meter->pid ? &meter->main_io_file : NULL, meter->pid, tid, &own))
        sum = (StkIoStat){ sum.read + own.read, sum.written + own.written,
                           sum.n_reads + own.n_reads, sum.n_writes + own.n_writes };
    }
  return sum;
}

/* The kernel adds all that a child has read and written to the parent that waits for it. Around
 * that moment, only the threads' own figures are free of it.
 */
static void
add_traffic (const StkTrackedProcess *process, Meter *meter, gint64 totals[N_KINDS])
{
  StkIoStat of_process, of_threads, counted;
  const StkIoStat *before = &meter->of_process, *now = &of_process;
  StkTaskStat stat;

  if (!stk_proc_read_io (&meter->io_file, meter->pid, 0, &of_process)
      || !stk_proc_read_stat_again (&meter->stat_file, meter->pid, 0, &stat))
    {
      for (Kind kind = READ; kind < N_KINDS; kind++)
        totals[kind] = -1;
      return;
    }
  of_threads = sum_threads (process, meter, stat.n_child_faults > 0);
  counted = stat.n_child_faults > 0 && meter->n_child_faults == 0
                ? sum_threads (process, meter, FALSE)
                : of_threads;

  /* The wait may have come between the readings, and then shows in the next round. */
  if (stat.n_child_faults != meter->n_child_faults)
    meter->n_mixed_rounds = 2;
  if (meter->n_mixed_rounds > 0)
    {
      meter->n_mixed_rounds--;
      before = &meter->of_threads;
      now = &counted;
    }

  totals[READ] += MAX (now->read - before->read, 0);
  totals[WRITTEN] += MAX (now->written - before->written, 0);
  totals[READ_CALLS] += MAX (now->n_reads - before->n_reads, 0);
  totals[WRITE_CALLS] += MAX (now->n_writes - before->n_writes, 0);
  totals[PAGE_FAULTS] = stat.n_faults;
  meter->of_process = of_process;
  meter->of_threads = of_threads;
  meter->n_child_faults = stat.n_child_faults;
}

/* A total that can't be read is -1. A process that hasn't run needs no further look. */
static void
read_totals (const StkTrackedProcess *process, Meter *meter, gint64 totals[N_KINDS])
{
  clockid_t clock;
  StkMemoryStat memory;

  for (Kind kind = 0; kind < N_KINDS; kind++)
    totals[kind] = meter->series[kind].total;

  totals[CPU] = clock_getcpuclockid (process->pid, &clock) == 0 ? stk_clock_read (clock) : -1;
  if (totals[CPU] == meter->series[CPU].total)
    return;

  stk_proc_read_memory (&meter->memory_file, process->pid, &memory);
  totals[MEMORY] = memory.resident_bytes;
  add_traffic (process, meter, totals);
}

static void
measure (CounterSource *self, const StkTrackedProcess *process, Meter *meter, gboolean is_baseline)
{
  gint64 now_ns = stk_session_get_time (self->session) / STK_MICROSECOND * STK_MICROSECOND;
  double seconds = (double) (now_ns - meter->read_ns) / STK_SECOND;
  gint64 totals[N_KINDS];

  /* A rate over a moment is mostly noise. */
  if (!is_baseline && now_ns - meter->read_ns < INTERVAL / 4)
    return;

  read_totals (process, meter, totals);
  for (Kind kind = 0; kind < N_KINDS; kind++)
    {
      gint64 growth = MAX (totals[kind] - meter->series[kind].total, 0);
      gint64 value = totals[kind];

      if (totals[kind] < 0 || (kind == MEMORY && totals[kind] == 0))
        continue;
      meter->series[kind].total = totals[kind];
      if (kind != MEMORY && is_baseline)
        continue;

      if (kind != MEMORY)
        value = (gint64) ((double) growth / seconds * (kind == CPU ? 100.0 / STK_SECOND : 1) + 0.5);
      set_value (self, process, meter, kind, (StkReading){ now_ns, (double) value });
    }
  meter->read_ns = now_ns;
}

/* It takes faults to rise, and a few matter little. */
static void
read_peak (CounterSource *self, const StkTrackedProcess *process, Meter *meter, gboolean is_new)
{
  const StkTrackedThread *thread = process->threads.head->data;
  gint64 n_faults = meter->series[PAGE_FAULTS].total;

  stk_session_report_peak_memory (self->session, process->row.id, meter->series[MEMORY].total);
  if (!is_new
      && (n_faults - meter->n_faults_at_peak) * getpagesize ()
             <= meter->series[MEMORY].total / PEAK_PRECISION)
    return;

  meter->n_faults_at_peak = n_faults;
  stk_session_report_peak_memory (self->session, process->row.id,
                                  stk_proc_read_status (process->pid, thread->tid, "VmHWM") * 1024);
}

/* A title is mostly set early, so the looks at it get rarer. But a process that falls idle keeps
 * its last one, so then a look that was left out is made up for.
 */
static gboolean
may_have_new_title (const StkTrackedProcess *process, Meter *meter, gboolean has_run)
{
  const StkTrackedThread *thread = process->threads.head->data;
  guint n = meter->n_busy_rounds += has_run;
  gboolean is_due = has_run ? (n & (n - 1)) == 0 || n % MAX_ROUNDS_BETWEEN_TITLES == 0
                            : meter->may_have_missed_title;

  meter->may_have_missed_title = has_run && !is_due;
  return is_due && stk_command_line_is_title (process->pid, thread->tid);
}

static gboolean
is_stale (gpointer key, gpointer value, gpointer data)
{
  return ((Meter *) value)->round != ((CounterSource *) data)->round;
}

static gboolean
counters_drain (StkSource *source, gint64 deadline_ns)
{
  CounterSource *self = (CounterSource *) source;
  StkTasks *tasks = stk_session_get_tasks (self->session);
  gboolean is_launch = stk_session_get_options (self->session)->command != NULL;
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (tasks);

  self->round++;
  for (guint i = 0; i < processes->len; i++)
    {
      StkTrackedProcess *process = processes->pdata[i];
      Meter *meter = g_hash_table_lookup (self->meters, GUINT_TO_POINTER (process->row.id));
      gboolean is_new = meter == NULL || meter->pid != process->pid;
      gint64 cpu_ns = is_new ? 0 : meter->series[CPU].total;

      if (is_new)
        {
          meter = g_new (Meter, 1);
          *meter = (Meter){ .pid = process->pid, .read_ns = process->start_ns };
          meter->series[MEMORY].is_written = TRUE;
          g_hash_table_insert (self->meters, GUINT_TO_POINTER (process->row.id), meter);
        }
      meter->round = self->round;
      measure (self, process, meter, is_new && !is_launch && process->start_ns == 0);
      /* That of a process that was there before may be from before. */
      if (is_launch || process->start_ns > 0)
        read_peak (self, process, meter, is_new);

      if (process->needs_command_line
              ? is_new || meter->series[MEMORY].total > 0
              : may_have_new_title (process, meter, meter->series[CPU].total != cpu_ns))
        stk_session_read_command_line (self->session, process);
    }

  g_hash_table_foreach_remove (self->meters, is_stale, self);
  source->interval_ns = MAX (INTERVAL * MIN (stk_session_get_thinning (self->session), 2),
                             processes->len * INTERVAL_PER_PROCESS);
  return FALSE;
}

static void
counters_free (StkSource *source)
{
  g_hash_table_unref (((CounterSource *) source)->meters);
  g_free (source);
}

const StkSourceClass stk_counter_source_class = {
  .create = counters_create,
  .drain = counters_drain,
  .free = counters_free,
};
