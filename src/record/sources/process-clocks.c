/* Following each thread misses some CPU time: the kernel's freeing of one that has ended, and,
 * where /proc is polled, whole tasks that come and go between two looks. But a process's own clock
 * counts its ended threads, and its stat the children that it has waited for.
 *
 * This writes what those two show beyond the running that is known. As much as recent endings can
 * explain is theirs, and without perf the rest is missed time.
 */
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"
#include "record/time/endings.h"

#define INTERVAL (20 * STK_MILLISECOND)
#define INTERVAL_PER_PROCESS STK_MILLISECOND
/* Less may be no more than the steps in which the clocks move. */
#define MIN_MISSED (30 * STK_MILLISECOND)
/* The agent's reports may trail by so much of a busy program's time. */
#define UNREPORTED_PART 20
#define MAX_ANCESTORS 64

/* A clock is also ahead while the recorder is behind, but no ending takes longer than these. */
#define MAX_PER_THREAD (150 * STK_MICROSECOND)
#define MAX_PER_PROCESS (2 * STK_MILLISECOND)
#define BYTES_FREED_PER_NS 4
/* What an ending has not needed is forgotten, by this part at each flush. */
#define FADING_PART 8
/* Endings get a thread of their own once they have taken so long, and that part of all. */
#define MIN_ENDINGS (5 * STK_MILLISECOND)
#define NOTABLE_PART 100

/* How far a clock is ahead of what is accounted for. */
typedef struct
{
  gint64 known_ns; /* besides threads' running: its origin, what is written, and ended children */
  gint64 latest_ns;
  gint64 lowest_ns; /* since the last flush; as looks may be late, only this is certain */
  gint64 missed_until_ns;
  gboolean has_missed;
  StkEndings endings;
  StkThreadId endings_row;
} Lead;

typedef struct
{
  StkTrackedProcess *process; /* which is forgotten only long after its end */
  Lead threads;
  Lead children;
  gint64 read_run_ns;    /* its known running when its clock was last read */
  gint64 handed_ns;      /* to its parent, as known */
  gboolean is_root;      /* it was there at the start */
  gboolean is_gone;      /* its parent has waited for it */
  gboolean has_ending;   /* its own has been added */
  guint wanted_at_flush; /* for the sake of an ended thread */
  guint depth;           /* among the processes that still count, at the last flush */
} Meter;

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkTasks *tasks;
  StkBuilder *builder;
  GHashTable *meters; /* by the process */
  gboolean is_finished;
  guint n_flushes;
  gint64 flushed_ns;
  /* Known time of ended processes that may turn up among anyone's children. */
  gint64 parentless_ns;
  gint64 astray_ns; /* that, and what supposed parents have not got */
} ClockSource;

static gboolean
has_agent (ClockSource *self)
{
  return stk_session_get_rules (self->session)->expects_timer;
}

static Meter *
get_meter (ClockSource *self, StkTrackedProcess *process)
{
  Meter *meter = g_hash_table_lookup (self->meters, process);

  if (meter == NULL)
    {
      meter = g_new (Meter, 1);
      *meter = (Meter){ process, .threads.missed_until_ns = process->start_ns,
                        .children.missed_until_ns = process->start_ns };
      g_hash_table_insert (self->meters, process, meter);
    }
  return meter;
}

/* The nearest ancestor that still counts, or NULL. */
static Meter *
find_heir (ClockSource *self, const Meter *meter)
{
  StkTrackedProcess *process = meter->process;

  for (guint depth = 0; depth < MAX_ANCESTORS && process->parent_pid > 0; depth++)
    {
      process = stk_tasks_lookup_process_at (self->tasks, process->parent_pid, process->start_ns);
      if (process == NULL || process == meter->process)
        return NULL;
      if (stk_tracked_process_is_alive (process) || g_hash_table_contains (self->meters, process))
        return get_meter (self, process);
    }
  return NULL;
}

static gboolean
has_ended (const Meter *meter)
{
  return meter->is_gone || !stk_tracked_process_is_alive (meter->process);
}

/* All that is known of an ended process will turn up among its parent's children. */
static void
hand_to_parent (ClockSource *self, Meter *meter)
{
  for (guint depth = 0; meter != NULL && has_ended (meter) && depth < MAX_ANCESTORS; depth++)
    {
      Meter *heir = find_heir (self, meter);
      gint64 known_ns = meter->process->run_ns + meter->threads.known_ns + meter->children.known_ns;

      /* The heir's last reading may hold this time already, and there may be no other. */
      if (heir != NULL)
        {
          heir->children.known_ns += known_ns - meter->handed_ns;
          heir->children.latest_ns -= known_ns - meter->handed_ns;
        }
      else if (!meter->is_root)
        self->parentless_ns += known_ns - meter->handed_ns;
      meter->handed_ns = known_ns;

      if (heir != NULL && meter->is_gone)
        {
          stk_endings_move (&heir->children.endings, &meter->threads.endings);
          stk_endings_move (&heir->children.endings, &meter->children.endings);
        }
      meter = heir;
    }
}

/* Reading. */

static void
set_lead (Lead *self, gint64 clock_ns)
{
  self->latest_ns = clock_ns - self->known_ns;
  self->lowest_ns = MIN (self->lowest_ns, self->latest_ns);
}

static void
read_own_clock (ClockSource *self, Meter *meter)
{
  const StkTrackedProcess *process = meter->process;
  clockid_t clock;
  gint64 cpu_ns;

  if (meter->is_gone)
    return;
  if (stk_tasks_lookup_process (self->tasks, process->pid) == process
      && clock_getcpuclockid (process->pid, &clock) == 0 && (cpu_ns = stk_clock_read (clock)) >= 0)
    set_lead (&meter->threads, cpu_ns - process->run_ns);
  else
    {
      /* Looks since the last reading may have explained its lead. */
      meter->threads.latest_ns -= process->run_ns - meter->read_run_ns;
      meter->is_gone = TRUE;
    }
  meter->read_run_ns = process->run_ns;
}

static void
read_children_clock (Meter *meter)
{
  StkTaskStat stat;

  if (!meter->is_gone && stk_proc_read_stat (meter->process->pid, meter->process->pid, &stat))
    set_lead (&meter->children, stat.children_cpu_ns);
}

/* With perf there is nothing to find but endings. */
static gboolean
is_worth_reading (ClockSource *self, const Lead *lead)
{
  return !stk_session_has_perf (self->session) || lead->endings.total_ns >= MIN_ENDINGS
         || (lead->endings_row != 0 && lead->endings.total_ns >= MAX_PER_THREAD);
}

static void
want_living (ClockSource *self)
{
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (self->tasks);

  for (guint i = 0; i < processes->len; i++)
    get_meter (self, processes->pdata[i]);
}

static void
measure (ClockSource *self)
{
  const GQueue *ended = stk_tasks_get_ended_threads (self->tasks);
  g_autoptr (GPtrArray) meters = g_ptr_array_new ();
  GHashTableIter iter;
  Meter *meter;

  for (GList *link = ended->head; link != NULL; link = link->next)
    get_meter (self, ((StkTrackedThread *) link->data)->process)->wanted_at_flush = self->n_flushes;
  if (!stk_session_has_perf (self->session))
    want_living (self);
  for (g_hash_table_iter_init (&iter, self->meters);
       g_hash_table_iter_next (&iter, NULL, (gpointer *) &meter);)
    g_ptr_array_add (meters, meter);

  for (guint i = 0; i < meters->len; i++)
    if (has_ended (meter = meters->pdata[i]) || is_worth_reading (self, &meter->threads))
      {
        read_own_clock (self, meter);
        hand_to_parent (self, meter);
      }

  self->astray_ns = self->parentless_ns;
  for (guint i = 0; i < meters->len; i++)
    if (is_worth_reading (self, &(meter = meters->pdata[i])->children))
      {
        read_children_clock (meter);
        self->astray_ns += has_ended (meter) ? 0 : MAX (-meter->children.latest_ns, 0);
      }
}

/* Endings. */

/* Without perf, a task's last run is known only if it has reported it. */
static void
add_ending (ClockSource *self, const StkTrackedThread *thread)
{
  StkTrackedProcess *process = thread->process;
  gboolean has_perf = stk_session_has_perf (self->session);
  Meter *meter = get_meter (self, process);
  gint64 bytes = stk_builder_peek (self->builder)->processes[process->row.id].peak_rss_bytes;
  const StkExit *own = &thread->account->exit;

  if (own->time_ns > 0 || (has_perf && thread->end_ns < process->end_ns))
    stk_endings_add (
        &meter->threads.endings,
        (StkEnding){ own->time_ns > 0 ? own->stack : process->exit.stack, MAX_PER_THREAD });

  if (stk_tracked_process_is_alive (process) || meter->has_ending
      || !(has_perf || process->exit.time_ns > 0))
    return;
  meter->has_ending = TRUE;
  stk_endings_add (
      &meter->threads.endings,
      (StkEnding){ process->exit.stack, MAX_PER_PROCESS + bytes / BYTES_FREED_PER_NS });
}

/* An ending waits for the second flush, by which the agent's report of it is in. */
static void
add_endings (ClockSource *self)
{
  for (GList *link = stk_tasks_get_ended_threads (self->tasks)->head; link != NULL;
       link = link->next)
    {
      StkTrackedThread *thread = link->data;
      guint n_flushes = ++thread->account->n_flushes_since_end;

      if (n_flushes == 2 || (n_flushes < 2 && self->is_finished))
        add_ending (self, thread);
    }
}

/* One row stands for all such tasks. It has no id of its own, and so takes the process's. */
static void
write_ending (ClockSource *self, Meter *meter, Lead *lead, StkEnding ending, StkStretch time)
{
  StkFrameId label = stk_builder_intern_pseudo_frame (self->builder, STK_NAME_EXIT);
  StkStackId stack = stk_builder_intern_stack (self->builder, ending.stack, label);
  gint64 span_ns = time.end_ns - time.start_ns;
  StkThread *row;

  if (lead->endings_row == 0)
    lead->endings_row = stk_builder_add_thread (
        self->builder, meter->process->row.id, meter->process->pid,
        lead == &meter->threads ? "[ending threads]" : "[ending processes]", time.start_ns);
  row = stk_builder_edit_thread (self->builder, lead->endings_row);
  row->start_ns = MIN (row->start_ns, time.start_ns);
  row->end_ns = time.end_ns;

  /* Several may have run at once, but no row may weigh more than its span. */
  for (; ending.weight_ns > 0; ending.weight_ns -= span_ns)
    stk_builder_add_sample (self->builder,
                            &(StkSample){ time.start_ns, span_ns, MIN (ending.weight_ns, span_ns),
                                          stack, lead->endings_row });
}

static void
count_as_known (Lead *lead, gint64 weight_ns)
{
  lead->known_ns += weight_ns;
  lead->latest_ns -= weight_ns;
  lead->lowest_ns -= weight_ns;
}

static gint64
get_certain_lead (ClockSource *self, const Meter *meter, const Lead *lead)
{
  return self->is_finished || has_ended (meter) ? lead->latest_ns : lead->lowest_ns;
}

/* They are certain a flush late. Their thread must not outlast its process, or it would pass for
 * the one that the run waited for.
 */
static StkStretch
place_endings (ClockSource *self, const Meter *meter, gint64 weight_ns, gint64 now_ns)
{
  const StkTrackedProcess *process = meter->process;
  gint64 end_ns = stk_tracked_process_is_alive (process)
                      ? MAX (self->flushed_ns, self->is_finished * (now_ns - INTERVAL))
                      : process->end_ns;
  gint64 start_ns = MAX (end_ns - MAX (now_ns - self->flushed_ns, weight_ns), process->start_ns);

  return stk_stretch_between (start_ns, MAX (end_ns, start_ns + MAX_PER_THREAD));
}

static void
write_endings (ClockSource *self, Meter *meter, Lead *lead, gint64 now_ns)
{
  gint64 weight_ns = MIN (get_certain_lead (self, meter, lead), lead->endings.total_ns);
  gint64 all_ns = meter->process->run_ns + meter->children.known_ns;
  StkEndings taken;
  StkStretch time;

  if (meter->is_gone || !is_worth_reading (self, lead)
      || weight_ns
             < (lead->endings_row != 0 ? MAX_PER_THREAD : MAX (MIN_ENDINGS, all_ns / NOTABLE_PART)))
    return;

  time = place_endings (self, meter, weight_ns, now_ns);
  taken = stk_endings_take (&lead->endings, weight_ns);
  for (guint i = 0; i < STK_MAX_ENDINGS; i++)
    if (taken.items[i].weight_ns > 0)
      write_ending (self, meter, lead, taken.items[i], time);
  count_as_known (lead, taken.total_ns);
}

/* Missed time. */

/* With the agent, threads report their own clocks, and what a process that is gone has left over
 * turns up in its parent. Any but the ended command may be reaping children during the last look.
 */
static gint64
get_missed (ClockSource *self, const Meter *meter, const Lead *lead)
{
  if (!has_agent (self))
    return get_certain_lead (self, meter, lead);
  if (lead == &meter->threads || meter->is_gone)
    return 0;
  return self->is_finished && meter->is_root && has_ended (meter)
             ? lead->latest_ns - self->astray_ns
             : lead->lowest_ns - self->astray_ns - lead->endings.total_ns
                   - lead->known_ns / UNREPORTED_PART;
}

static void
write_missed (ClockSource *self, Meter *meter, Lead *lead, gint64 now_ns)
{
  gint64 missed_ns = get_missed (self, meter, lead);
  gint64 end_ns = MIN (now_ns, meter->process->end_ns);

  if (missed_ns < (lead->has_missed ? 1 : MIN_MISSED))
    return;

  stk_session_add_missed_time (self->session, meter->process->row.id,
                               (StkStretch){ lead->missed_until_ns, end_ns, missed_ns },
                               lead == &meter->children);
  count_as_known (lead, missed_ns);
  lead->missed_until_ns = end_ns;
  lead->has_missed = TRUE;
}

static void
flush_lead (ClockSource *self, Meter *meter, Lead *lead, gint64 now_ns)
{
  lead->lowest_ns = MIN (lead->lowest_ns, lead->latest_ns);
  if (!stk_session_get_rules (self->session)->totals->has_unsettled_gap)
    write_endings (self, meter, lead, now_ns);
  if (!stk_session_has_perf (self->session))
    write_missed (self, meter, lead, now_ns);
  stk_endings_take (&lead->endings, lead->endings.total_ns / FADING_PART);
  lead->lowest_ns = lead->latest_ns;
}

/* The source. */

static guint
count_heirs (ClockSource *self, const Meter *meter)
{
  guint count = 0;

  while (count < MAX_ANCESTORS && (meter = find_heir (self, meter)) != NULL)
    count++;
  return count;
}

static gint
compare_depths (gconstpointer a, gconstpointer b)
{
  return (gint) ((const Meter *) b)->depth - (gint) ((const Meter *) a)->depth;
}

/* Start times would not do: all that was there at the start has the same. */
static GList *
list_children_first (ClockSource *self)
{
  GList *meters = g_hash_table_get_values (self->meters);

  for (GList *link = meters; link != NULL; link = link->next)
    ((Meter *) link->data)->depth = count_heirs (self, link->data);
  return g_list_sort (meters, compare_depths);
}

static void
clock_flush (StkSource *source)
{
  ClockSource *self = (ClockSource *) source;
  gint64 now_ns = stk_session_get_time (self->session);
  g_autoptr (GList) meters = NULL;

  add_endings (self);
  measure (self);

  /* Children go first, so that their parents know what they have written. */
  meters = list_children_first (self);
  for (GList *link = meters; link != NULL; link = link->next)
    {
      Meter *meter = link->data;
      gboolean is_over = !stk_tracked_process_is_alive (meter->process)
                         && meter->wanted_at_flush != self->n_flushes;

      flush_lead (self, meter, &meter->threads, now_ns);
      flush_lead (self, meter, &meter->children, now_ns);
      meter->is_gone |= is_over;
      hand_to_parent (self, meter);
      if (is_over)
        g_hash_table_remove (self->meters, meter->process);
    }
  self->n_flushes++;
  self->flushed_ns = now_ns;
}

/* A process that nobody reports on may be gone by the next flush. */
static gboolean
clock_drain (StkSource *source, gint64 deadline_ns)
{
  ClockSource *self = (ClockSource *) source;

  if (stk_session_has_perf (self->session) || has_agent (self))
    return FALSE;

  measure (self);
  source->interval_ns = MAX (INTERVAL, g_hash_table_size (self->meters) * INTERVAL_PER_PROCESS);
  return FALSE;
}

static gboolean
clock_start (StkSource *source, pid_t pid, GError **error)
{
  ClockSource *self = (ClockSource *) source;
  GHashTableIter iter;
  Meter *meter;

  want_living (self);
  for (g_hash_table_iter_init (&iter, self->meters);
       g_hash_table_iter_next (&iter, NULL, (gpointer *) &meter);)
    {
      meter->is_root = TRUE;
      read_own_clock (self, meter);
      read_children_clock (meter);
      count_as_known (&meter->threads, meter->threads.latest_ns);
      count_as_known (&meter->children, meter->children.latest_ns);
      meter->threads.lowest_ns = meter->children.lowest_ns = 0;
    }
  return TRUE;
}

static void
clock_finish (StkSource *source)
{
  ((ClockSource *) source)->is_finished = TRUE;
}

static StkSource *
clock_create (StkSession *session, GError **error)
{
  ClockSource *self;

  if (!stk_session_get_rules (session)->records_cpu)
    return NULL;

  self = g_new0 (ClockSource, 1);
  self->parent = (StkSource){ &stk_process_clock_source_class, -1, STK_SECOND };
  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->builder = stk_session_get_builder (session);
  self->meters = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->n_flushes = 1;
  return &self->parent;
}

static void
clock_free (StkSource *source)
{
  g_hash_table_unref (((ClockSource *) source)->meters);
  g_free (source);
}

const StkSourceClass stk_process_clock_source_class = {
  .create = clock_create,
  .start = clock_start,
  .drain = clock_drain,
  .flush = clock_flush,
  .finish = clock_finish,
  .free = clock_free,
};
