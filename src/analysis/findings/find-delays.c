/* What held the program up. Running, waiting and holding a lock are symptoms: each finding is one
 * function with all of its own, and they are ranked by what fixing each would gain.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/commands.h"
#include "analysis/findings/symptoms.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/waits/gain.h"
#include "analysis/waits/holding.h"
#include "analysis/waits/schedule.h"

#define MAX_CULPRITS 6
#define MAX_CONTENTIONS 3
#define MIN_SAMPLES 12
#define MIN_LOCK_WAIT_NS 10000000
/* Of all delay: with less waiting, a lock cannot be part of any finding. */
#define MIN_LOCK_SHARE 0.005
/* This many of a lock's waits tell well enough what its holders did. */
#define MAX_FOLLOWED_WAITS 1000

/* What is merely heavy must be heavier, and more so in a library, or if it has no name. */
#define MIN_PLAIN_SHARE 0.1
#define MIN_FOREIGN_SHARE 0.15
#define MIN_UNNAMED_SHARE 0.25
/* Of the first finding's gain: a tie, for what is merely heavy, and a trifle beside it. */
#define MIN_TIE_SHARE 0.75
#define MIN_FURTHER_SHARE 0.15

/* Of a culprit's delay: with this much waiting for its lock, that is part of the fault. */
#define MIN_CONTENTION_SHARE 0.3
/* With this much waiting for answers, an interpreter's lock is not. */
#define MIN_ASKING_SHARE 0.15
/* And this much of it ran alone. */
#define MIN_LONELY_SHARE 0.35

/* In time; a share of all where values are not times. */
typedef struct
{
  gint64 time_ns;
  double share;
} Gain;

typedef struct
{
  StkFinder *finder;
  const StkProfile *profile;
  const StkOwnTree *tree;
  const StkDelays *delays;
  GArray *contentions;
  gint64 *holding; /* by stack, once it is needed */
  guint8 is_told[MAX_CONTENTIONS];
  Gain of_waiters[MAX_CONTENTIONS]; /* the most that one of them would gain */
} Search;

/* Several threads' time adds up to more than the run, and no fix gains more than that. */
static Gain
scale_gain (const Search *self, gint64 value, gint64 total)
{
  const StkFinder *finder = self->finder;
  gint64 run_ns = finder->to_ns - finder->from_ns;
  double share = MIN (stk_fraction (value, total), 1);

  if (self->delays != NULL && !self->delays->is_timed)
    return (Gain){ 0, share };
  if (run_ns <= 0)
    return (Gain){ value, share };
  return (Gain){ stk_round (share * (double) MIN (total, run_ns)),
                 share * MIN (finder->stretch * stk_fraction (total, run_ns), 1) };
}

/* A server's requests are no quicker for the idle time between them. So the part of @value that
 * went into them, @serving, is weighed against all that did.
 */
static Gain
scale_for_requests (const Search *self, gint64 value, gint64 total, double serving)
{
  Gain gain = scale_gain (self, value, total);

  if (self->delays->all_serving > 0)
    gain.share =
        MAX (gain.share, MIN (serving * stk_fraction (value, self->delays->all_serving), 1));
  return gain;
}

static Gain
scale_culprit (const Search *self, const StkCulprit *culprit, gint64 more)
{
  gint64 serving = stk_culprit_sum (culprit, self->profile, self->delays->serving);

  return scale_for_requests (self, stk_add (culprit->value, more), self->delays->total,
                             stk_fraction (serving, culprit->value));
}

/* A culprit may also wait for other threads, as main does for its workers. Unless that is much of
 * what it is charged with, mending it leaves their work to be done.
 */
static guint8 *
list_mended_stacks (const Search *self, const StkCulprit *culprit)
{
  const StkLane *lanes = stk_lanes_get (self->profile);
  guint8 *stacks = g_memdup2 (culprit->stacks, self->profile->n_stacks);
  gint64 awaited = 0;

  for (StkThreadId id = 1; id < self->profile->n_threads; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);

        if (wait->waker != 0 && wait->state != STK_STATE_LOCK && stacks[wait->stack])
          {
            stacks[wait->stack] = FALSE;
            stk_accumulate (&awaited, self->delays->values[wait->stack]);
          }
      }
  if (stk_fraction (awaited, culprit->value) >= MIN_ASKING_SHARE)
    memcpy (stacks, culprit->stacks, self->profile->n_stacks);
  return stacks;
}

static Gain
estimate_gain (const Search *self, const StkCulprit *culprit)
{
  const StkSelection *selection = self->finder->selection;
  g_autofree guint8 *stacks = NULL;
  gint64 gain_ns;

  if (self->delays->basis != STK_BASIS_PATH || stk_selection_has_range (selection))
    return scale_culprit (self, culprit, 0);
  stacks = list_mended_stacks (self, culprit);
  gain_ns = stk_gain_estimate_for_stacks (self->profile, stacks);
  return (Gain){ gain_ns, stk_finder_get_share_of_run (self->finder, gain_ns) };
}

static gboolean
is_worthwhile (const Search *self, Gain gain)
{
  return gain.share >= STK_MIN_GAIN_SHARE
         && (gain.time_ns >= STK_MIN_GAIN_NS || (self->delays != NULL && !self->delays->is_timed));
}

static void
set_gain (const Search *self, StkFinding *finding, Gain gain)
{
  g_autofree char *share = stk_format_percent (stk_round (MIN (gain.share, 0.99) * 100), 100);

  finding->gain_ns = gain.time_ns;
  finding->severity = MIN (gain.share, 0.98);
  if (self->delays != NULL && self->delays->basis == STK_BASIS_PATH)
    stk_finding_say (finding, _ ("The run could end up to %s sooner."), share);
}

typedef struct
{
  const StkScope *scope;
  gint64 *of_stack;
} Holding;

static void
add_holding (const StkShare *share, gpointer data)
{
  const Holding *self = data;

  if (stk_scope_has_thread (self->scope, share->thread))
    stk_accumulate (&self->of_stack[share->piece->stack],
                    stk_scope_share (self->scope, share->value_ns, share->time_ns, share->span_ns));
}

static gboolean
works_under (Search *self, const StkCulprit *culprit, const StkContention *lock)
{
  if (self->holding == NULL)
    {
      g_auto (StkScope) scope = stk_scope_new (self->profile, self->finder->selection);

      self->holding = g_new0 (gint64, self->profile->n_stacks);
      stk_holding_share_out (self->profile, &scope, lock->wait_ns / MAX_FOLLOWED_WAITS, add_holding,
                             &(Holding){ &scope, self->holding });
    }
  return stk_culprit_sum (culprit, self->profile, self->holding) > lock->wait_ns / 2;
}

static gboolean
is_waiter (const StkFacts *facts)
{
  return facts->stalls[STK_STALL_LOCK].share + facts->activities[STK_ACTIVITY_LOCKING] > 0.5;
}

/* Holding a lock and what was done meanwhile are one fault. The lock may be taken further out or
 * further in than the culprit.
 */
static int
find_held_lock (Search *self, const StkCulprit *culprit, const StkFacts *facts)
{
  for (guint i = 0; i < self->contentions->len; i++)
    {
      const StkContention *lock = &g_array_index (self->contentions, StkContention, i);

      if (lock->function == 0)
        continue;
      if (is_waiter (facts) && stk_culprit_sum (culprit, self->profile, lock->waits) > 0
          && lock->wait_ns > culprit->value / 10)
        return (int) i;
      /* A thread that waits has let go of an interpreter's lock, and each round trip passes it. */
      if (!lock->has_holder
          || (lock->is_global
              && (facts->waiting > 0.5 || facts->stalls[STK_STALL_REPLY].share > MIN_ASKING_SHARE))
          || stk_fraction (lock->wait_ns, culprit->value) < MIN_CONTENTION_SHARE)
        continue;
      if (stk_culprit_sum (culprit, self->profile, lock->blames) > lock->wait_ns / 2
          || (facts->waiting > 0.5
              && stk_contention_find_holder (lock, self->tree, culprit, self->delays->values)
                     == lock->function)
          || works_under (self, culprit, lock))
        return (int) i;
    }
  return -1;
}

/* The replay also takes away what a thread did for others, which is no fault of its lock. */
static Gain
limit_gain (const Search *self, Gain gain, const StkCulprit *culprit, const StkContention *lock)
{
  Gain most = scale_culprit (self, culprit, lock->wait_ns);

  return most.share < gain.share / 2 ? most : gain;
}

static void
add_lock_holder (Search *self, const StkCase *c, const StkContention *lock, Gain gain)
{
  gboolean waits = c->facts->waiting > 0.5;
  StkFunctionId culprit = c->culprit->function;
  const gint64 *values =
      waits && works_under (self, c->culprit, lock) ? self->holding : self->delays->values;
  StkFunctionId holder = stk_contention_find_holder (lock, self->tree, c->culprit, values);
  g_autofree char *name = stk_finder_quote (self->finder, culprit);
  StkFinding *finding;

  holder = holder != 0 ? holder : lock->function;
  /* A wait belongs outside the lock, which is the holder's to mend. Slow code is slow anywhere. */
  finding = stk_finder_add_contention (
      self->finder, lock, holder,
      !waits || stk_function_is_entry (self->profile, holder) ? culprit : holder);

  if (waits && culprit == holder)
    stk_finding_say (finding, "%s", _ ("It mostly waited while it held the lock."));
  else if (waits)
    stk_finding_say (finding, _ ("With the lock held, %s mostly waited."), name);
  else if (culprit != holder)
    stk_finding_say (finding, _ ("With the lock held, most time went to %s."), name);
  stk_case_explain (c, finding);
  stk_finding_advise_on_lock (finding, lock, waits);

  if (self->delays->basis != STK_BASIS_PATH)
    gain = scale_culprit (self, c->culprit, lock->function_ns);
  set_gain (self, finding, gain);
}

static double
get_least_share (const Search *self, StkFunctionId function)
{
  if (self->profile->functions[function].flags & STK_FUNCTION_UNNAMED)
    return MIN_UNNAMED_SHARE;
  return self->tree->kinds[function] == STK_CODE_OWN ? 0 : MIN_FOREIGN_SHARE;
}

/* A helper may serve a parallel step and a serial one alike. Then the serial one is at fault. */
static GArray *
choose_among_lonely (const Search *self, const StkCulprit *culprit)
{
  const guint8 *companies = stk_stack_companies_get (self->profile);
  g_autofree gint64 *values = g_new (gint64, self->profile->n_stacks);

  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    values[stack] = culprit->stacks[stack] && companies[stack] != STK_COMPANY_USUAL
                        ? self->delays->values[stack]
                        : 0;
  return stk_culprits_new (
      self->tree, (StkEvidence){ values, NULL, STK_WORK_SERVICE, self->delays->is_idle }, 1);
}

static void
examine (Search *self, const StkCulprit *culprit, gboolean is_first)
{
  StkFacts facts = stk_facts_gather (self->finder, self->tree, self->delays, culprit);
  g_autoptr (GArray) lonely =
      facts.alone > MIN_LONELY_SHARE && facts.alone < 1 - MIN_LONELY_SHARE / 2
          ? choose_among_lonely (self, culprit)
          : NULL;
  StkCase c = { self->finder, culprit, &facts };
  StkFinding *finding;
  gboolean is_overtaken;
  double share;
  Gain gain;
  int lock;

  if (lonely != NULL && lonely->len > 0
      && g_array_index (lonely, StkCulprit, 0).function != culprit->function)
    {
      c.culprit = culprit = &g_array_index (lonely, StkCulprit, 0);
      facts = stk_facts_gather (self->finder, self->tree, self->delays, culprit);
    }
  share = stk_fraction (culprit->value, self->delays->total);
  gain = estimate_gain (self, culprit);
  lock = is_worthwhile (self, gain) || self->delays->basis != STK_BASIS_PATH
             ? find_held_lock (self, culprit, &facts)
             : -1;
  if (lock >= 0)
    gain =
        limit_gain (self, gain, culprit, &g_array_index (self->contentions, StkContention, lock));
  if (lock >= 0 && is_waiter (&facts))
    {
      self->of_waiters[lock] =
          gain.share > self->of_waiters[lock].share ? gain : self->of_waiters[lock];
      return;
    }
  if (lock >= 0)
    {
      if (!self->is_told[lock])
        add_lock_holder (self, &c, &g_array_index (self->contentions, StkContention, lock), gain);
      self->is_told[lock] = TRUE;
      return;
    }

  /* Of two equal bottlenecks neither gains anything alone, yet they are all that there is to fix.
   */
  is_overtaken = is_first && share > 0.5 && gain.share < STK_MIN_GAIN_SHARE
                 && self->delays->basis == STK_BASIS_PATH && culprit->value >= STK_MIN_GAIN_NS;
  if (!(is_worthwhile (self, gain) || is_overtaken)
      || (facts.waiting < 0.5 && facts.n_samples < MIN_SAMPLES)
      || share < get_least_share (self, culprit->function))
    return;

  finding = stk_finder_add_symptom (self->finder, self->tree, self->delays, &c);
  if (!stk_case_explain (&c, finding) && culprit->helper == 0 && facts.delegated < 0.5)
    stk_finder_say_inside (self->finder, finding, facts.callee);
  if (!is_overtaken)
    {
      set_gain (self, finding, gain);
      return;
    }
  stk_finding_say (finding, "%s",
                   _ ("Fixing it alone may gain little, as other work lasts as long."));
  finding->gain_ns = gain.time_ns;
  finding->severity = MIN_PLAIN_SHARE;
}

/* Locks that no culprit explains: their holders are unknown, or each does little. */
static void
examine_locks (Search *self)
{
  for (guint i = 0; i < self->contentions->len; i++)
    {
      const StkContention *lock = &g_array_index (self->contentions, StkContention, i);
      gboolean knows_waits = self->delays != NULL && self->delays->basis != STK_BASIS_RUNNING;
      gint64 run_ns = self->finder->to_ns - self->finder->from_ns;
      Gain gain = { MIN (lock->wait_ns, run_ns), MIN (stk_fraction (lock->wait_ns, run_ns), 1) };
      StkFinding *finding;

      if (knows_waits)
        {
          gint64 delay_ns = 0;

          for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
            stk_accumulate (&delay_ns, MIN (lock->waits[stack], self->delays->values[stack]));
          gain = scale_gain (
              self, self->delays->basis == STK_BASIS_PATH ? delay_ns : lock->wait_ns,
              MAX (self->delays->total, self->delays->basis == STK_BASIS_PATH ? 0 : lock->wait_ns));
        }
      gain = self->of_waiters[i].share > gain.share ? self->of_waiters[i] : gain;
      if (self->is_told[i] || !stk_finder_may_name (self->finder, lock->function)
          || lock->wait_ns < MIN_LOCK_WAIT_NS
          || gain.share < (knows_waits ? MIN_PLAIN_SHARE : STK_MIN_GAIN_SHARE))
        continue;
      finding = stk_finder_add_contention (self->finder, lock, lock->function, lock->function);
      stk_finding_advise_on_lock (finding, lock, FALSE);
      set_gain (self, finding, gain);
    }
}

static int
compare_severities (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE ((*(StkFinding *const *) b)->severity, (*(StkFinding *const *) a)->severity);
}

/* A healthy program has a heaviest function, and the rest of that list is no news. */
static void
drop_trifles (GPtrArray *findings, guint first)
{
  guint n_of_kind[STK_N_FINDING_KINDS] = { 0 };
  double top = 0, top_plain = 0;

  g_ptr_array_sort (findings, compare_severities);
  for (guint i = first; i < findings->len;)
    {
      const StkFinding *finding = findings->pdata[i];
      gboolean is_plain = *finding->cause == '\0' && finding->kind == STK_FINDING_CPU;
      gboolean is_trifle =
          finding->severity < MAX (MIN_FURTHER_SHARE * top, STK_MIN_GAIN_SHARE)
          || n_of_kind[finding->kind] >= STK_MAX_FINDINGS_OF_A_KIND
          || (*finding->cause == '\0' && finding->severity < MIN_PLAIN_SHARE)
          || (is_plain && finding->severity < MAX (MIN_TIE_SHARE * top_plain, top / 3));

      for (guint j = first; j < i; j++)
        is_trifle |= finding->function != 0
                     && ((const StkFinding *) findings->pdata[j])->function == finding->function;
      if (is_trifle)
        {
          g_ptr_array_remove_index (findings, i);
          continue;
        }
      top = MAX (top, finding->severity);
      top_plain = MAX (top_plain, is_plain ? finding->severity : 0);
      n_of_kind[finding->kind]++;
      i++;
    }
}

void
stk_find_delays (StkFinder *finder)
{
  const StkProfile *profile = finder->profile;
  g_autoptr (StkOwnTree) tree = stk_own_tree_new (profile, finder->selection);
  g_autoptr (StkDelays) delays = stk_delays_new (profile, finder->selection, finder->cancellable);
  gint64 least_ns = delays != NULL && delays->basis != STK_BASIS_RUNNING
                        ? stk_round (MIN_LOCK_SHARE * (double) delays->total)
                        : 0;
  g_autoptr (GArray) contentions =
      stk_contentions_new (tree, finder->selection, least_ns, MAX_CONTENTIONS);
  g_autoptr (GArray) culprits =
      delays != NULL ? stk_culprits_new (tree, stk_delays_get_evidence (delays), MAX_CULPRITS)
                     : NULL;
  Search self = { finder, profile, tree, delays, contentions };
  guint n_deadlocks = finder->findings->len;

  for (guint i = 0;
       culprits != NULL && i < culprits->len && !g_cancellable_is_cancelled (finder->cancellable);
       i++)
    {
      const StkCulprit *culprit = &g_array_index (culprits, StkCulprit, i);

      if (stk_fraction (culprit->value, delays->total) >= STK_MIN_GAIN_SHARE
          && stk_finder_may_name (finder, culprit->function))
        examine (&self, culprit, i == 0);
    }
  examine_locks (&self);
  if (delays != NULL && delays->basis == STK_BASIS_PATH)
    stk_find_slow_commands (finder, delays);
  drop_trifles (finder->findings, n_deadlocks);
  g_free (self.holding);
}
