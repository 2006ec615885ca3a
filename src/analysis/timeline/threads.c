#include "analysis/timeline/threads.h"

#include "analysis/query/paths.h"
#include "analysis/query/sample-runs.h"

typedef struct
{
  const StkProfile *profile;
  const StkPaths *paths; /* NULL without transforms */
  StkThreadTime *times;
  gint64 *process_load;
  gboolean is_by_cpu;
} Tally;

static inline gboolean
is_kept (const Tally *self, StkStackId stack)
{
  return self->paths == NULL || self->paths->of_stack[stack] != STK_PATH_DROPPED;
}

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer user_data)
{
  Tally *self = user_data;

  for (guint i = 0; i < n_rows; i++)
    if (is_kept (self, rows[i].stack))
      stk_accumulate (&self->times[rows[i].thread].value, rows[i].value);
}

static void
add_states (Tally *self, const StkScope *scope, GCancellable *cancellable)
{
  StkSampleRuns runs = stk_sample_runs_start (self->profile, scope, cancellable);

  while (stk_sample_runs_next (&runs))
    for (const StkSample *row = runs.begin; row < runs.end; row++)
      if (stk_scope_has_thread (scope, row->thread) && stk_scope_has_state (scope, row->state)
          && is_kept (self, row->stack))
        stk_accumulate (&self->times[row->thread].state_ns[row->state],
                        stk_scope_share (scope, row->weight_ns, row->time_ns, row->span_ns));
}

static gint64
get_load (const Tally *self, const StkThreadTime *time)
{
  return self->is_by_cpu ? time->state_ns[STK_STATE_RUNNING] : time->value;
}

static int
compare_threads (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const Tally *self = user_data;
  StkProcessId x = self->profile->threads[((const StkThreadTime *) a)->thread].process;
  StkProcessId y = self->profile->threads[((const StkThreadTime *) b)->thread].process;

  if (self->process_load[x] != self->process_load[y])
    return STK_COMPARE (self->process_load[y], self->process_load[x]);
  return x != y ? STK_COMPARE (x, y) : STK_COMPARE (get_load (self, b), get_load (self, a));
}

static gboolean
is_listed (const StkProfile *profile, const StkScope *scope, const StkThreadTime *time)
{
  const StkThread *thread = &profile->threads[time->thread];

  if (!stk_scope_has_thread (scope, time->thread))
    return FALSE;
  if (time->value != 0 || time->state_ns[STK_STATE_RUNNING] != 0
      || stk_thread_time_get_off_cpu (time) != 0)
    return TRUE;
  return time->thread != 0 && thread->start_ns < scope->to_ns && thread->end_ns >= scope->from_ns;
}

GArray *
stk_thread_times_new (const StkProfile *profile,
                      const StkSelection *selection,
                      GCancellable *cancellable,
                      GError **error)
{
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autoptr (StkPaths) paths =
      selection->transforms->len > 0 ? stk_paths_get (profile, selection) : NULL;
  g_autofree StkThreadTime *times = g_new0 (StkThreadTime, profile->n_threads);
  g_autofree gint64 *process_load = g_new0 (gint64, profile->n_processes);
  Tally tally = { profile, paths, times, process_load,
                  (profile->info.data & STK_DATA_CPU)
                      && g_strcmp0 (selection->metric, STK_METRIC_CRITICAL) != 0 };
  GArray *rows;

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  add_states (&tally, &scope, cancellable);
  if (!stk_metric_scan (profile, selection, add_rows, &tally, cancellable, error))
    return NULL;

  rows = g_array_new (FALSE, FALSE, sizeof (StkThreadTime));
  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    {
      times[thread].thread = thread;
      stk_accumulate (&process_load[profile->threads[thread].process],
                      get_load (&tally, &times[thread]));
      if (is_listed (profile, &scope, &times[thread]))
        g_array_append_val (rows, times[thread]);
    }
  g_array_sort_with_data (rows, compare_threads, &tally);
  return rows;
}

StkThreadTime
stk_thread_times_sum (const GArray *times)
{
  StkThreadTime sum = { 0 };

  for (guint i = 0; i < times->len; i++)
    {
      const StkThreadTime *time = &g_array_index (times, StkThreadTime, i);

      stk_accumulate (&sum.value, time->value);
      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        stk_accumulate (&sum.state_ns[state], time->state_ns[state]);
    }
  return sum;
}

gint64
stk_thread_time_get_off_cpu (const StkThreadTime *self)
{
  gint64 sum_ns = 0;

  for (StkThreadState state = STK_STATE_PREEMPTED; state < STK_N_STATES; state++)
    stk_accumulate (&sum_ns, self->state_ns[state]);
  return sum_ns;
}

StkThreadState
stk_thread_time_get_main_wait (const StkThreadTime *self)
{
  StkThreadState longest = STK_STATE_PREEMPTED;

  for (StkThreadState state = longest; state < STK_N_STATES; state++)
    if (self->state_ns[state] > self->state_ns[longest])
      longest = state;
  return longest;
}

gint64
stk_thread_get_end (const StkProfile *profile, StkThreadId thread)
{
  const StkThread *row = &profile->threads[thread];

  if (row->end_ns != STK_TIME_OPEN)
    return row->end_ns;
  return MAX (row->start_ns,
              MIN (profile->processes[row->process].end_ns, profile->info.duration_ns));
}

gboolean
stk_thread_is_main (const StkProfile *profile, StkThreadId thread)
{
  const StkThread *row = &profile->threads[thread];

  return row->tid != 0 && row->tid == profile->processes[row->process].pid;
}
