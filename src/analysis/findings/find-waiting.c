/* Waiting that held the program up: that of a main thread while no other thread got on with
 * anything, and any thread's for the disk. A worker that idles for work costs nothing.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/sample-runs.h"
#include "analysis/query/units.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"

#define N_BINS 512
#define MAX_MAIN_THREADS 8
#define MIN_MAIN_THREAD_LIFE 0.2
/* Others that are busy for this much of a bin were getting on with the work. */
#define BUSY_SHARE 0.2
#define MIN_TIME_NS 20000000
#define MIN_SHARE_OF_RUN 0.03
#define MIN_HANDOVER_SHARE_OF_RUN 0.5

typedef struct
{
  StkThreadId thread; /* 0 for the disk */
  StkFunctionId function;
  guint32 state;
  StkStackId stack; /* that of the longest row */
  gint64 longest_ns;
  gint64 wait_ns;
  double stalled_ns;
  gboolean is_handover; /* for a thread or process of the profile, where the cause lies */
} Stall;

/* Busy time in each bin, for all threads in row 0 and for each main thread in its own. */
typedef struct
{
  StkBins bins;
  guint8 *row_of_thread;
  double busy_ns[MAX_MAIN_THREADS + 1][N_BINS];
} Activity;

static guint8 *
choose_main_threads (const StkFinder *self)
{
  const StkProfile *profile = self->profile;
  guint8 *row_of_thread = g_new0 (guint8, profile->n_threads);
  guint n_rows = 0;

  for (StkThreadId thread = 1; thread < profile->n_threads && n_rows < MAX_MAIN_THREADS; thread++)
    {
      gint64 life_ns = stk_subtract (MIN (stk_thread_get_end (profile, thread), self->to_ns),
                                     MAX (profile->threads[thread].start_ns, self->from_ns));

      if (stk_thread_is_main (profile, thread)
          && stk_finder_get_share_of_run (self, life_ns) >= MIN_MAIN_THREAD_LIFE)
        row_of_thread[thread] = ++n_rows;
    }
  return row_of_thread;
}

/* Steps through the bins that a sample touches. Start with @bin at -1. */
static inline gboolean
next_bin (const StkBins *bins, const StkSample *sample, int *bin, double *share_ns)
{
  double scale = stk_fraction (N_BINS, bins->to_ns - bins->from_ns);
  double from = (double) stk_subtract (sample->time_ns, bins->from_ns) * scale;
  double length = MAX ((double) sample->span_ns * scale, 1e-9);

  *bin = *bin < 0 ? (int) CLAMP (from, 0, N_BINS) : *bin + 1;
  *share_ns =
      (double) sample->weight_ns * (MIN (from + length, *bin + 1) - MAX (from, *bin)) / length;
  return *bin < N_BINS && *bin < from + length;
}

static gboolean
is_busy (StkThreadState state)
{
  return state <= STK_STATE_LOCK || state == STK_STATE_DISK;
}

static void
measure_activity (const StkFinder *self, const StkScope *scope, Activity *activity)
{
  StkSampleRuns runs = stk_sample_runs_start (self->profile, scope, self->cancellable);
  double share_ns;

  while (stk_sample_runs_next (&runs))
    for (const StkSample *row = runs.begin; row < runs.end; row++)
      for (int bin = -1; is_busy (row->state) && next_bin (&activity->bins, row, &bin, &share_ns);)
        {
          activity->busy_ns[0][bin] += share_ns;
          if (activity->row_of_thread[row->thread] != 0)
            activity->busy_ns[activity->row_of_thread[row->thread]][bin] += share_ns;
        }
}

static double
get_stalled_time (const Activity *activity, const StkSample *sample)
{
  const double *own_ns = activity->busy_ns[activity->row_of_thread[sample->thread]];
  double bin_ns = (double) (activity->bins.to_ns - activity->bins.from_ns) / N_BINS;
  double stalled_ns = 0;
  double share_ns;

  for (int bin = -1; next_bin (&activity->bins, sample, &bin, &share_ns);)
    stalled_ns +=
        share_ns * MAX (1 - (activity->busy_ns[0][bin] - own_ns[bin]) / bin_ns / BUSY_SHARE, 0);
  return stalled_ns;
}

static void
add_sample (const StkFinder *self,
            StkGroups *stalls,
            const StkSample *row,
            gint64 wait_ns,
            double stalled_ns)
{
  Stall key = { row->state == STK_STATE_DISK ? 0 : row->thread, self->own_functions[row->stack],
                row->state };
  Stall *stall = stk_groups_get (stalls, &key);

  stk_accumulate (&stall->wait_ns, wait_ns);
  stall->stalled_ns += stalled_ns;
  stall->is_handover = row->state == STK_STATE_CONDITION || row->state == STK_STATE_JOIN
                       || (row->state == STK_STATE_CHILD && self->profile->n_processes > 2);
  if (wait_ns > stall->longest_ns)
    {
      stall->longest_ns = wait_ns;
      stall->stack = row->stack;
    }
}

static int
compare_stalls (gconstpointer a, gconstpointer b)
{
  const Stall *x = a;
  const Stall *y = b;

  return x->is_handover != y->is_handover ? STK_COMPARE (x->is_handover, y->is_handover)
                                          : STK_COMPARE (y->stalled_ns, x->stalled_ns);
}

static GArray *
list_stalls (const StkFinder *self)
{
  g_auto (StkScope) scope = stk_scope_new (self->profile, self->selection);
  g_auto (StkGroups) stalls = stk_groups_new (sizeof (Stall), offsetof (Stall, stack));
  g_autofree guint8 *row_of_thread = choose_main_threads (self);
  g_autofree Activity *activity = g_new0 (Activity, 1);
  StkSampleRuns runs = stk_sample_runs_start (self->profile, &scope, self->cancellable);

  activity->bins = (StkBins){ self->from_ns, self->to_ns, N_BINS };
  activity->row_of_thread = row_of_thread;
  measure_activity (self, &scope, activity);

  while (stk_sample_runs_next (&runs))
    for (const StkSample *row = runs.begin; row < runs.end; row++)
      {
        gboolean is_disk = row->state == STK_STATE_DISK;
        gint64 wait_ns;

        if ((!is_disk && (is_busy (row->state) || row_of_thread[row->thread] == 0))
            || row->state == STK_STATE_STOPPED || !stk_scope_has_thread (&scope, row->thread)
            || self->own_functions[row->stack] == STK_FUNCTION_DROPPED)
          continue;
        wait_ns = stk_scope_share (&scope, row->weight_ns, row->time_ns, row->span_ns);
        if (wait_ns > 0)
          add_sample (self, &stalls, row, wait_ns,
                      is_disk ? (double) wait_ns : get_stalled_time (activity, row));
      }
  return stk_groups_finish (&stalls, compare_stalls);
}

static char *
describe (const StkFinder *self, const Stall *stall)
{
  const StkProfile *profile = self->profile;
  g_autofree char *name = stk_finder_quote (self, stall->function);
  g_autofree char *time = stk_format_value (stall->wait_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *share = stk_format_percent (stall->wait_ns, self->to_ns - self->from_ns);
  g_autofree char *who = profile->n_processes > 2
                             ? g_strdup_printf (_ ("The main thread of %s"),
                                                stk_thread_get_name (profile, stall->thread))
                             : g_strdup (_ ("The main thread"));

  switch (stall->state)
    {
    case STK_STATE_DISK:
      return g_strdup_printf (_ ("%s waited %s for the disk."), name, time);
    case STK_STATE_SLEEP:
      return g_strdup_printf (_ ("%s slept %s in %s, %s of the run."), who, time, name, share);
    case STK_STATE_POLL:
      return g_strdup_printf (_ ("%s waited %s for events in %s, %s of the run."), who, time, name,
                              share);
    case STK_STATE_PIPE:
      return g_strdup_printf (
          _ ("%s waited %s for a pipe, socket or terminal in %s, %s of the run."), who, time, name,
          share);
    case STK_STATE_CHILD:
      return g_strdup_printf (_ ("%s waited %s for a child process in %s, %s of the run."), who,
                              time, name, share);
    case STK_STATE_CONDITION:
      return g_strdup_printf (_ ("%s waited %s for another thread in %s, %s of the run."), who,
                              time, name, share);
    default:
      return g_strdup_printf (_ ("%s waited %s in %s, %s of the run."), who, time, name, share);
    }
}

static const char *
get_advice (const Stall *stall)
{
  if (stall->is_handover)
    return _ ("The others were mostly waiting too; see what for.");
  if (stall->state == STK_STATE_SLEEP)
    return _ ("Wait for the event itself rather than for a fixed time.");
  if (stall->state == STK_STATE_DISK)
    return _ ("Read and write in fewer, larger pieces, and sync less often.");
  return _ ("Unless it was idle for lack of requests, the delay is at the other end.");
}

void
stk_find_waiting (StkFinder *self)
{
  g_autoptr (GArray) stalls = NULL;
  guint n_found = 0;

  if (!(self->profile->info.data & STK_DATA_OFF_CPU) || self->to_ns <= self->from_ns)
    return;

  stalls = list_stalls (self);
  for (guint i = 0; i < stalls->len && n_found < STK_MAX_FINDINGS_OF_A_KIND; i++)
    {
      const Stall *stall = &g_array_index (stalls, Stall, i);
      double share = stk_finder_get_share_of_run (self, stk_round (stall->stalled_ns));
      StkFinding *finding;

      if (stall->stalled_ns < MIN_TIME_NS || share < MIN_SHARE_OF_RUN
          || stk_function_get_name (self->profile, stall->function)[0] == '['
          || (stall->is_handover && (n_found > 0 || share < MIN_HANDOVER_SHARE_OF_RUN)))
        continue;

      finding = stk_finder_add (self, STK_FINDING_WAIT, STK_METRIC_OFF_CPU,
                                &(StkCulprit){ stall->wait_ns, stall->function, stall->stack });
      finding->text = describe (self, stall);
      finding->advice = g_strdup (get_advice (stall));
      finding->severity = share;
      finding->selection->states = 1U << stall->state;
      if (stall->thread != 0)
        stk_selection_set_threads (finding->selection, &stall->thread, 1);
      n_found++;
    }
}
