#include "analysis/findings/facts.h"

#include "analysis/findings/roles.h"
#include "analysis/query/names.h"
#include "analysis/query/paths.h"
#include "analysis/waits/schedule.h"

#define MIN_STATE_SHARE 0.1
#define MIN_COUNTED_SHARE 0.6
#define MIN_ALONE_SHARE 0.7

gint64
stk_facts_weigh (const StkFinder *finder, const StkCulprit *culprit, const char *metric)
{
  g_autofree gint64 *values = stk_finder_weigh (finder, metric);

  return stk_culprit_sum (culprit, finder->profile, values);
}

static void
add_activities (StkFacts *self,
                const StkProfile *profile,
                const StkDelays *delays,
                const StkCulprit *culprit)
{
  const StkStackActivity *activities = stk_stack_activities_get (profile);
  gint64 total = stk_culprit_sum (culprit, profile, delays->values);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (culprit->stacks[stack] && delays->values[stack] > 0)
      {
        double share = stk_fraction (delays->values[stack], total);

        self->activities[activities[stack].activity] += share;
        self->in_event_loop += activities[stack].in_event_loop ? share : 0;
        self->waiting += stk_fraction (delays->waiting[stack], total);
        self->delegated += stk_fraction (delays->delegated[stack], total);
      }
}

/* The function by which most of the time enters a library. */
static StkFunctionId
find_main_callee (const StkFinder *finder,
                  const StkOwnTree *tree,
                  const StkDelays *delays,
                  const StkCulprit *culprit)
{
  const StkProfile *profile = finder->profile;
  g_autoptr (StkPaths) paths = stk_paths_get (profile, finder->selection);
  g_autofree StkFunctionId *entered = g_new0 (StkFunctionId, paths->n_paths);
  g_autofree gint64 *sums = g_new0 (gint64, profile->n_functions);
  guint8 kind = tree->kinds[culprit->function];

  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      StkFunctionId function = paths->functions[path];

      if (tree->kinds[function] < kind)
        entered[path] = entered[paths->parents[path]] != 0
                                || (profile->functions[function].flags & STK_FUNCTION_UNNAMED)
                            ? entered[paths->parents[path]]
                            : function;
    }
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (culprit->stacks[stack] && delays->values[stack] > 0)
      {
        StkFunctionId function = entered[paths->of_stack[stack]];

        stk_accumulate (&sums[function], delays->values[stack]);
        if (function != 0 && sums[function] > culprit->value / 2)
          return function;
      }
  return 0;
}

static StkStall
classify (const StkProfile *profile, const StkLaneWait *wait)
{
  if (wait->state == STK_STATE_CHILD
      || (wait->waker != 0
          && stk_thread_get_role (profile, stk_process_roles_get (profile), wait->waker)
                 == STK_ROLE_ERRAND
          && !stk_lane_wait_is_for_reply (wait)))
    return STK_STALL_CHILD;
  if (wait->state == STK_STATE_LOCK)
    return STK_STALL_LOCK;
  if (stk_lane_wait_is_for_reply (wait))
    return STK_STALL_REPLY;
  if (stk_lane_wait_is_timer (wait))
    return STK_STALL_TIMER;
  return wait->state == STK_STATE_DISK ? STK_STALL_DISK : STK_STALL_OTHER;
}

static gint64
get_wait_in (const StkScope *scope, const StkLaneWait *wait)
{
  return stk_scope_share (scope, wait->wait_ns, wait->start_ns, wait->end_ns - wait->start_ns);
}

/* The StkLaneWait of the culprit's stacks in the selection. One stack may both rest on a condition
 * and wait for its mutex, so only the states that delayed anything count.
 */
static GPtrArray *
list_waits (const StkProfile *profile,
            const StkScope *scope,
            const StkDelays *delays,
            const StkCulprit *culprit)
{
  const StkLane *lanes = stk_lanes_get (profile);
  GPtrArray *waits = g_ptr_array_new ();

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; stk_scope_has_thread (scope, id) && i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);

        if (culprit->stacks[wait->stack] && (delays->states[wait->stack] & 1U << wait->state)
            && stk_scope_overlaps (scope, wait->start_ns, wait->end_ns - wait->start_ns))
          g_ptr_array_add (waits, (gpointer) wait);
      }
  return waits;
}

static guint
count_children (const StkProfile *profile, const GPtrArray *waits)
{
  g_autofree guint8 *is_counted = g_new0 (guint8, profile->n_processes);
  guint count = 0;

  for (guint i = 0; i < waits->len; i++)
    {
      const StkLaneWait *wait = waits->pdata[i];
      StkProcessId waker = profile->threads[wait->waker].process;

      if (waker != 0 && !is_counted[waker] && classify (profile, wait) == STK_STALL_CHILD)
        {
          is_counted[waker] = TRUE;
          count++;
        }
    }
  return count;
}

/* One with a waker tells more. */
static gboolean
is_better_example (const StkLaneWait *wait, const StkLaneWait *other)
{
  if (other == NULL || (wait->waker != 0) != (other->waker != 0))
    return other == NULL || wait->waker != 0;
  return wait->wait_ns > other->wait_ns;
}

/* Only some of a stack's waiting delayed anything, so each wait counts by its part of that. */
static void
add_stalls (StkFacts *self,
            const StkFinder *finder,
            const StkDelays *delays,
            const StkCulprit *culprit)
{
  const StkProfile *profile = finder->profile;
  g_auto (StkScope) scope = stk_scope_new (profile, finder->selection);
  g_autoptr (GPtrArray) waits = list_waits (profile, &scope, delays, culprit);
  g_autofree gint64 *of_stack = g_new0 (gint64, profile->n_stacks);
  gint64 total_ns = stk_culprit_sum (culprit, profile, delays->values);
  double of_state[STK_N_STATES] = { 0 };

  self->n_children = count_children (profile, waits);
  for (guint i = 0; i < waits->len; i++)
    stk_accumulate (&of_stack[((const StkLaneWait *) waits->pdata[i])->stack],
                    get_wait_in (&scope, waits->pdata[i]));

  for (guint i = 0; i < waits->len; i++)
    {
      const StkLaneWait *wait = waits->pdata[i];
      StkStallSum *sum = &self->stalls[classify (profile, wait)];
      gint64 wait_ns = get_wait_in (&scope, wait);
      double share = stk_fraction (wait_ns, of_stack[wait->stack])
                     * stk_fraction (delays->waiting[wait->stack], total_ns);

      if (share == 0)
        continue;
      sum->longest = is_better_example (wait, sum->longest) ? wait : sum->longest;
      if (!wait->is_only_sampled || stk_lane_wait_is_single (wait))
        sum->count += wait->count;
      else
        stk_accumulate (&sum->uncounted_ns, wait_ns);
      stk_accumulate (&sum->wait_ns, wait_ns);
      sum->share += share;
      of_state[wait->state] += share;
    }
  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    self->states |= of_state[state] > MIN_STATE_SHARE * self->waiting ? 1U << state : 0;
}

static StkThreadId
find_main_thread (const StkProfile *profile, const StkCulprit *culprit)
{
  g_autofree gint64 *sums = g_new0 (gint64, profile->n_threads);
  StkThreadId top = 0;

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    if (culprit->stacks[row->stack])
      {
        stk_accumulate (&sums[row->thread], row->weight_ns);
        top = sums[row->thread] > sums[top] ? row->thread : top;
      }
  return top;
}

static void
add_company (StkFacts *self,
             const StkProfile *profile,
             const StkDelays *delays,
             const StkCulprit *culprit)
{
  const guint8 *companies = stk_stack_companies_get (profile);
  double shares[STK_COMPANY_STRAGGLER + 1] = { 0 };

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (culprit->stacks[stack])
      shares[companies[stack]] += stk_fraction (delays->values[stack], culprit->value);
  self->alone = shares[STK_COMPANY_SERIAL] + shares[STK_COMPANY_STRAGGLER];
  if (self->alone >= MIN_ALONE_SHARE)
    self->company =
        shares[STK_COMPANY_SERIAL] > self->alone / 2 ? STK_COMPANY_SERIAL : STK_COMPANY_STRAGGLER;
}

StkFacts
stk_facts_gather (const StkFinder *finder,
                  const StkOwnTree *tree,
                  const StkDelays *delays,
                  const StkCulprit *culprit)
{
  const StkProfile *profile = finder->profile;
  StkThreadId thread = find_main_thread (profile, culprit);
  StkFacts self = { .process = profile->threads[thread].process, .n_samples = G_MAXINT64 };

  add_activities (&self, profile, delays, culprit);
  self.callee = find_main_callee (finder, tree, delays, culprit);
  if (delays->basis != STK_BASIS_RUNNING)
    add_stalls (&self, finder, delays, culprit);
  if (delays->basis == STK_BASIS_PATH && profile->n_threads > 2
      && tree->kinds[culprit->function] == STK_CODE_OWN)
    add_company (&self, profile, delays, culprit);
  if (stk_metric_find (profile, STK_METRIC_SAMPLES, NULL) != NULL && self.delegated < 0.5)
    self.n_samples = stk_facts_weigh (finder, culprit, STK_METRIC_SAMPLES);
  return self;
}

/* A reading is the rate since the one before, or for lookups their number so far. */
static double
integrate (const StkFinder *finder, StkProcessId process, const char *name)
{
  const StkProfile *profile = finder->profile;
  StkCounterId counter = 1;
  gint64 last_ns = profile->processes[process].start_ns;
  gboolean is_rate = !g_str_equal (name, STK_COUNTER_LOOKUPS);
  double sum = 0, last = G_MAXDOUBLE;

  while (counter < profile->n_counters
         && (profile->counters[counter].process != process
             || !g_str_equal (profile->strings[profile->counters[counter].name], name)))
    counter++;
  for (const StkReading *row = profile->readings; row < profile->readings + profile->n_readings;
       row++)
    if (row->counter == counter)
      {
        gint64 length_ns =
            stk_subtract (MIN (row->time_ns, finder->to_ns), MAX (last_ns, finder->from_ns));

        if (length_ns > 0)
          sum += is_rate ? row->value * (double) length_ns / 1e9 : MAX (row->value - last, 0);
        last = row->value;
        last_ns = row->time_ns;
      }
  return sum;
}

gint64
stk_facts_count (const StkFinder *finder,
                 const StkCulprit *culprit,
                 StkProcessId process,
                 StkActivity activity,
                 const char *counter)
{
  const StkProfile *profile = finder->profile;
  const StkStackActivity *activities = stk_stack_activities_get (profile);
  gint64 own_ns = 0, all_ns = 0;

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    if (row->state == STK_STATE_RUNNING && profile->threads[row->thread].process == process
        && row->time_ns >= finder->from_ns && row->time_ns < finder->to_ns
        && (activity == STK_ACTIVITY_NONE || activities[row->stack].activity == activity))
      {
        stk_accumulate (&all_ns, row->weight_ns);
        stk_accumulate (&own_ns, culprit->stacks[row->stack] ? row->weight_ns : 0);
      }
  return stk_fraction (own_ns, all_ns) >= MIN_COUNTED_SHARE
             ? stk_round (integrate (finder, process, counter) * stk_fraction (own_ns, all_ns))
             : 0;
}
