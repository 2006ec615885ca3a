/* Tasks and their time from /proc, where there is no perf. This file finds the tasks. */

#include "config.h"

#include <glib/gi18n.h>

#include "record/session/attach.h"
#include "record/session/clock.h"
#include "record/session/permissions.h"
#include "record/sources/proc/poller.h"
#include "record/sources/sources.h"

/* Containers may fake the latest pid, so a search is also made now and then without cause. */
#define MAX_SEARCH_INTERVAL (500 * STK_MILLISECOND)
#define REST_PER_SEARCH_COST 100

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkTasks *tasks;
  StkProcPoller *poller;

  StkProcFile loadavg;
  gint64 latest_pid; /* that the system had given out at the last search */
  guint n_threads;   /* known after it */
  GHashTable *seen_pids;
  gint64 searched_ns;
  gint64 search_cost_ns;
} ProcSource;

/* Returns NULL if the thread is known already, or gone. */
static StkTrackedThread *
add_thread (ProcSource *self, pid_t pid, pid_t tid)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, tid);
  gint64 now_ns;
  gint64 start_ns;
  StkSchedStat totals = { 0 };
  StkTaskStat stat;

  if (stk_tracked_thread_is_alive (thread))
    return NULL;

  /* One that has just reported its end may still be here. */
  now_ns = stk_session_get_time (self->session);
  if ((thread != NULL && now_ns - thread->end_ns < STK_SECOND)
      || !stk_proc_read_stat (pid, tid, &stat) || stk_task_stat_is_dead (&stat) || stat.is_exiting)
    return NULL;

  /* It is at least as old as the time that it has run or waited to. */
  if (!stk_proc_read_schedstat (NULL, pid, tid, &totals) && self->poller != NULL)
    return NULL;
  now_ns = stk_session_get_time (self->session);
  start_ns = MIN (now_ns - totals.run_ns - stk_proc_poller_get_queued_since_start (&totals),
                  now_ns - MIN ((now_ns - self->searched_ns) / 2, STK_MILLISECOND));
  start_ns = MAX (start_ns, 0);
  thread = stk_tasks_ensure_thread (self->tasks, pid, tid, start_ns);
  stk_tasks_rename_thread (self->tasks, thread, start_ns, stat.name);
  return thread;
}

static void
find_threads (gpointer self, pid_t pid)
{
  g_autoptr (GArray) tids = stk_proc_list_threads (pid);

  for (guint i = 0; i < tids->len; i++)
    add_thread (self, pid, g_array_index (tids, pid_t, i));
}

/* A new process may have executed already, so its mappings are read later, not inherited. */
static void
find_children (ProcSource *self)
{
  g_autoptr (GArray) pids = stk_proc_list_processes ();
  g_autoptr (GHashTable) seen_before = self->seen_pids;

  self->seen_pids = g_hash_table_new (NULL, NULL);
  for (guint i = 0; i < pids->len; i++)
    {
      pid_t pid = g_array_index (pids, pid_t, i);
      StkTrackedProcess *process;
      StkTaskStat stat;

      g_hash_table_add (self->seen_pids, GINT_TO_POINTER (pid));
      if (seen_before == NULL || g_hash_table_contains (seen_before, GINT_TO_POINTER (pid))
          || !stk_proc_read_stat (pid, 0, &stat)
          || !stk_tracked_process_is_alive (stk_tasks_lookup_process (self->tasks, stat.parent)))
        continue;

      /* An agent in a pid namespace has reported its process, but could not name the parent. */
      add_thread (self, pid, pid);
      process = stk_tasks_lookup_process (self->tasks, pid);
      if (stk_tracked_process_is_alive (process) && process->parent_pid == 0)
        stk_tasks_set_parent (self->tasks, process, stat.parent);
    }
}

static void
search_if_due (ProcSource *self)
{
  gint64 now_ns = stk_session_get_time (self->session);
  g_autoptr (GPtrArray) processes = NULL;
  gint64 latest_pid;
  gint64 start_cpu_ns;

  if (now_ns - self->searched_ns < self->search_cost_ns * REST_PER_SEARCH_COST)
    return;
  latest_pid = stk_proc_read_latest_pid (&self->loadavg);
  if (latest_pid == self->latest_pid
      && stk_tasks_get_threads (self->tasks)->length == self->n_threads
      && now_ns - self->searched_ns < MAX_SEARCH_INTERVAL)
    return;

  start_cpu_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
  find_children (self);
  processes = stk_tasks_list_processes (self->tasks);
  for (guint i = 0; i < processes->len; i++)
    {
      const StkTrackedProcess *process = processes->pdata[i];

      /* If one thread has replaced another, the counts differ once that one's end is noticed. */
      if (stk_proc_count_threads (process->pid) != process->threads.length)
        find_threads (self, process->pid);
    }

  self->latest_pid = latest_pid;
  self->n_threads = stk_tasks_get_threads (self->tasks)->length;
  self->searched_ns = now_ns;
  self->search_cost_ns = MIN (stk_clock_read (CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns,
                              MAX_SEARCH_INTERVAL / REST_PER_SEARCH_COST);
}

static StkSource *
proc_create (StkSession *session, GError **error)
{
  const StkLedgerRules *rules = stk_session_get_rules (session);
  StkProfileInfo *info = stk_builder_get_info (stk_session_get_builder (session));
  StkObstacle obstacle;
  ProcSource *self;

  if (stk_session_has_perf (session))
    return NULL;

  self = g_new0 (ProcSource, 1);
  self->parent = (StkSource){ &stk_proc_source_class, -1, 0 };
  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  info->data |= rules->records_cpu ? STK_DATA_CPU : 0;

  obstacle = stk_permissions_check_schedstat ();
  if (obstacle.reason == NULL)
    {
      self->poller = stk_proc_poller_new (session, find_threads, self);
      info->data |= rules->records_waits ? STK_DATA_OFF_CPU | STK_DATA_WALL : 0;
    }
  else if (rules->records_waits)
    {
      g_autofree char *text = g_strdup_printf (_ ("Waiting is not recorded: %s."), obstacle.reason);

      stk_builder_add_notice (stk_session_get_builder (session), "no-wall", text, obstacle.remedy);
    }
  return &self->parent;
}

static void
adopt_process (ProcSource *self, pid_t pid)
{
  StkTrackedProcess *process;
  StkTaskStat stat;

  find_threads (self, pid);
  if ((process = stk_tasks_lookup_process (self->tasks, pid)) != NULL
      && stk_proc_read_stat (pid, 0, &stat))
    stk_tasks_set_parent (self->tasks, process, stat.parent);
}

static gboolean
proc_start (StkSource *source, pid_t pid, GError **error)
{
  ProcSource *self = (ProcSource *) source;
  const StkRecordOptions *options = stk_session_get_options (self->session);
  g_autoptr (GArray) pids = NULL;

  find_children (self);
  find_threads (self, pid);
  pids = options->n_pids > 0 ? stk_attach_list_processes (options) : NULL;
  for (guint i = 0; pids != NULL && i < pids->len; i++)
    adopt_process (self, g_array_index (pids, pid_t, i));

  if (self->poller != NULL)
    for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
      stk_proc_poller_adopt (self->poller, link->data);
  return TRUE;
}

/* All that can be done without schedstat. */
static void
find_ends (ProcSource *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;
      StkTaskStat stat;

      next = link->next;
      if (!stk_proc_read_stat (thread->process->pid, thread->tid, &stat)
          || stk_task_stat_is_dead (&stat))
        stk_tasks_end_thread (self->tasks, thread, stk_session_get_time (self->session));
    }
}

static gboolean
proc_drain (StkSource *source, gint64 deadline_ns)
{
  ProcSource *self = (ProcSource *) source;

  search_if_due (self);
  source->interval_ns =
      self->poller != NULL ? stk_proc_poller_tick (self->poller, deadline_ns) : MAX_SEARCH_INTERVAL;
  return FALSE;
}

static void
proc_flush (StkSource *source)
{
  ProcSource *self = (ProcSource *) source;

  if (self->poller != NULL)
    stk_proc_poller_flush (self->poller);
  else
    find_ends (self);
}

static void
proc_finish (StkSource *source)
{
  ProcSource *self = (ProcSource *) source;

  if (self->poller != NULL)
    stk_proc_poller_finish (self->poller);
}

static void
proc_free (StkSource *source)
{
  ProcSource *self = (ProcSource *) source;

  stk_proc_file_close (&self->loadavg);
  g_clear_pointer (&self->seen_pids, g_hash_table_unref);
  g_clear_pointer (&self->poller, stk_proc_poller_free);
  g_free (self);
}

const StkSourceClass stk_proc_source_class = {
  .create = proc_create,
  .start = proc_start,
  .drain = proc_drain,
  .flush = proc_flush,
  .finish = proc_finish,
  .free = proc_free,
};
