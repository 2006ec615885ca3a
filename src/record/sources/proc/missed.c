#include "record/sources/proc/missed.h"

#include "record/session/clock.h"

#define INTERVAL (20 * STK_MILLISECOND)
#define INTERVAL_PER_PROCESS STK_MILLISECOND
/* Less may be no more than the steps in which the clocks move. */
#define MIN_MISSED (30 * STK_MILLISECOND)

/* How far a clock is ahead of what is accounted for. Looks may be late, so only the lowest reading
 * between two flushes is certain.
 */
typedef struct
{
  gint64 origin_ns;
  gint64 latest_ns;
  gint64 lowest_ns;
  gint64 written_ns;
  gint64 written_at_ns;
} Lead;

typedef struct
{
  StkTrackedProcess *process; /* which is forgotten only long after its end */
  Lead threads;
  Lead children;
  gint64 children_known_ns; /* of those that were followed, and have ended */

} Meter;

struct _StkMissedTime
{
  StkSession *session;
  GHashTable *meters; /* by the process's row */
  gint64 due_ns;
};

StkMissedTime *
stk_missed_time_new (StkSession *session)
{
  StkMissedTime *self = g_new0 (StkMissedTime, 1);

  self->session = session;
  self->meters = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  return self;
}

void
stk_missed_time_free (StkMissedTime *self)
{
  g_hash_table_unref (self->meters);
  g_free (self);
}

static void
set_lead (Lead *self, gint64 clock_ns, gboolean is_origin)
{
  if (is_origin)
    self->origin_ns = clock_ns;
  self->latest_ns = clock_ns - self->origin_ns;
  self->lowest_ns = MIN (self->lowest_ns, self->latest_ns);
}

static void
measure (StkMissedTime *self, StkTrackedProcess *process, gboolean is_origin)
{
  Meter *meter = g_hash_table_lookup (self->meters, GUINT_TO_POINTER (process->row.id));
  StkTaskStat stat;
  clockid_t clock;
  gint64 cpu_ns;

  if (meter == NULL || meter->process != process)
    {
      meter = g_new (Meter, 1);
      *meter = (Meter){ process, .threads.written_at_ns = process->start_ns,
                        .children.written_at_ns = process->start_ns };
      g_hash_table_insert (self->meters, GUINT_TO_POINTER (process->row.id), meter);
    }

  if (clock_getcpuclockid (process->pid, &clock) == 0 && (cpu_ns = stk_clock_read (clock)) >= 0)
    set_lead (&meter->threads, cpu_ns - process->run_ns, is_origin);
  if (stk_proc_read_stat (process->pid, process->pid, &stat))
    set_lead (&meter->children, stat.children_cpu_ns - meter->children_known_ns, is_origin);
}

/* All that is known of an ended process will turn up among its parent's children. */
static void
hand_to_parent (StkMissedTime *self, Meter *meter)
{
  const StkProfile *profile = stk_builder_peek (stk_session_get_builder (self->session));
  Meter *parent = g_hash_table_lookup (
      self->meters, GUINT_TO_POINTER (profile->processes[meter->process->row.id].parent));

  if (parent != NULL)
    parent->children_known_ns += meter->process->run_ns + meter->children_known_ns
                                 + meter->threads.origin_ns + meter->children.origin_ns
                                 + meter->threads.written_ns + meter->children.written_ns;
}

static void
write_lead (StkMissedTime *self, Meter *meter, Lead *lead, gboolean is_last)
{
  gint64 missed_ns = is_last ? lead->latest_ns : MIN (lead->lowest_ns, lead->latest_ns);
  gint64 now_ns = MIN (stk_session_get_time (self->session), meter->process->end_ns);

  lead->lowest_ns = G_MAXINT64;
  if (missed_ns < MIN_MISSED || missed_ns <= lead->written_ns)
    return;

  stk_session_add_missed_time (
      self->session, meter->process->row.id,
      (StkStretch){ lead->written_at_ns, now_ns, missed_ns - lead->written_ns },
      lead == &meter->children);
  lead->written_ns = missed_ns;
  lead->written_at_ns = now_ns;
}

static gboolean
finish_if_ended (gpointer key, gpointer value, gpointer self)
{
  Meter *meter = value;

  if (stk_tracked_process_is_alive (meter->process))
    return FALSE;

  write_lead (self, meter, &meter->threads, TRUE);
  write_lead (self, meter, &meter->children, TRUE);
  hand_to_parent (self, meter);
  return TRUE;
}

void
stk_missed_time_measure (StkMissedTime *self, gboolean at_once)
{
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean is_due = now_ns >= self->due_ns || at_once;
  g_autoptr (GPtrArray) processes = NULL;
  const GQueue *threads = stk_tasks_get_threads (stk_session_get_tasks (self->session));
  const StkTrackedThread *newest = threads->tail != NULL ? threads->tail->data : NULL;

  /* With the agent, threads report their own clocks. */
  if (stk_session_get_rules (self->session)->expects_timer)
    return;

  /* Even the briefest process that is seen needs a meter, to be handed to its parent. */
  if (!is_due
      && (newest == NULL
          || g_hash_table_contains (self->meters, GUINT_TO_POINTER (newest->process->row.id))))
    return;

  processes = stk_tasks_list_processes (stk_session_get_tasks (self->session));
  g_hash_table_foreach_remove (self->meters, finish_if_ended, self);
  for (guint i = 0; i < processes->len; i++)
    if (is_due
        || !g_hash_table_contains (
            self->meters, GUINT_TO_POINTER (((StkTrackedProcess *) processes->pdata[i])->row.id)))
      measure (self, processes->pdata[i], self->due_ns == 0);
  if (is_due)
    self->due_ns = now_ns + MAX (INTERVAL, processes->len * INTERVAL_PER_PROCESS);
}

void
stk_missed_time_flush (StkMissedTime *self, gboolean is_last)
{
  GHashTableIter iter;
  Meter *meter;

  g_hash_table_foreach_remove (self->meters, finish_if_ended, self);
  for (g_hash_table_iter_init (&iter, self->meters);
       g_hash_table_iter_next (&iter, NULL, (gpointer *) &meter);)
    {
      write_lead (self, meter, &meter->threads, is_last);
      write_lead (self, meter, &meter->children, is_last);
    }
}
