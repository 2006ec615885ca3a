#include "config.h"

#include "analysis/findings/symptoms.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"

#define UNNAMED "\\+0x[0-9a-f]+$"

static void
say_running (const StkFinder *self, StkFinding *finding)
{
  const char *metric = finding->selection->metric;
  g_autofree char *name = stk_finder_quote (self, finding->function);
  g_autofree char *cost = stk_format_value (finding->cost, finding->unit);
  g_autofree char *share = NULL;
  StkTotal total = { 0 };

  stk_metric_get_total (self->profile, finding->selection, &total, self->cancellable, NULL);
  share = stk_format_percent (finding->cost, total.value);
  if (g_str_equal (metric, STK_METRIC_CRITICAL))
    stk_finding_say (finding,
                     _ ("%s took %s, %s of the critical path, mostly in work that it gave to the "
                        "runtime's threads."),
                     name, cost, share);
  else if (g_str_equal (metric, STK_METRIC_WALL))
    stk_finding_say (finding, _ ("%s took %s, %s of all."), name, cost, share);
  else if (finding->unit == STK_UNIT_NANOSECONDS)
    stk_finding_say (finding, _ ("%s used %s of CPU time, %s of all."), name, cost, share);
  else if (g_str_equal (metric, STK_METRIC_SAMPLES))
    stk_finding_say (finding, _ ("%s has %s samples, %s of all."), name, cost, share);
  else
    stk_finding_say (finding, _ ("%s ran %s instructions, %s of all."), name, cost, share);
}

static void
say_waiting (const StkFinder *self, const StkFacts *facts, StkFinding *finding)
{
  g_autofree char *name = stk_finder_quote (self, finding->function);
  g_autofree char *time = stk_format_value (finding->cost, finding->unit);
  StkStall top = 0;
  const char *subject;

  for (StkStall stall = 0; stall < STK_N_STALLS; stall++)
    top = facts->stalls[stall].share > facts->stalls[top].share ? stall : top;
  subject = self->profile
                ->strings[facts->stalls[top].longest != NULL ? facts->stalls[top].longest->on : 0];

  if (top == STK_STALL_TIMER)
    stk_finding_say (finding, _ ("%s slept %s."), name, time);
  else if (top == STK_STALL_DISK)
    stk_finding_say (finding, _ ("%s waited %s for the disk."), name, time);
  else if (top == STK_STALL_LOCK)
    stk_finding_say (finding, _ ("%s waited %s for a lock."), name, time);
  else if (top == STK_STALL_CHILD || *subject == '\0')
    stk_finding_say (finding, _ ("%s waited %s."), name, time);
  else
    stk_finding_say (finding, _ ("%s waited %s on %s."), name, time, subject);
}

void
stk_finder_say_inside (const StkFinder *self, StkFinding *finding, StkFunctionId inner)
{
  g_autofree char *name = inner != 0 ? stk_finder_quote (self, inner) : NULL;

  if (inner != 0 && inner != finding->function)
    stk_finding_say (finding, _ ("Most of that was in %s."), name);
}

StkFinding *
stk_finder_add_symptom (StkFinder *self,
                        const StkOwnTree *tree,
                        const StkDelays *delays,
                        const StkCase *c)
{
  const StkCulprit *culprit = c->culprit;
  StkFindingKind kind = stk_case_get_kind (c);
  gboolean waits = kind == STK_FINDING_WAIT;
  gboolean is_own = tree->kinds[culprit->function] == STK_CODE_OWN;
  gboolean is_self = culprit->extent == STK_EXTENT_OWN && (is_own || !waits);
  const char *running = c->facts->delegated > 0.5 ? STK_METRIC_CRITICAL : delays->running_metric;
  StkSelection *proof =
      stk_selection_copy_for_metric (self->selection, waits ? delays->waiting_metric : running);
  StkFinding *finding;

  if (waits)
    proof->states = c->facts->states;
  if (is_self && is_own)
    stk_selection_set_own_code (proof, TRUE);
  else if (is_self && !(self->profile->functions[culprit->function].flags & STK_FUNCTION_UNNAMED))
    stk_selection_add_pattern (proof, STK_TRANSFORM_HIDE, UNNAMED, NULL);

  finding = stk_finder_add_with_proof (self, kind, proof, culprit->function, is_self);
  finding->topic = waits || c->facts->delegated > 0.5 ? STK_TOPIC_WAITING : STK_TOPIC_CPU;
  if (waits)
    say_waiting (self, c->facts, finding);
  else
    say_running (self, finding);
  if (stk_function_is_entry (self->profile, culprit->function))
    stk_finding_say (finding, _ ("That is at its top level, outside its other functions."));
  else if (is_self)
    stk_finding_say (finding, _ ("That is without the other functions that it calls."));
  stk_finder_say_inside (self, finding, culprit->helper);
  return finding;
}

StkFinding *
stk_finder_add_contention (StkFinder *self,
                           const StkContention *lock,
                           StkFunctionId holder,
                           StkFunctionId function)
{
  StkSelection *proof = stk_selection_copy_for_metric (
      self->selection, lock->has_holder ? STK_METRIC_LOCK_BLAME : STK_METRIC_LOCK_WAIT);
  g_autofree char *time = stk_format_value (lock->wait_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *share = stk_format_percent (lock->function_ns, lock->wait_ns);
  g_autofree char *name = stk_finder_quote (self, holder);
  StkFinding *finding;

  proof->lock = lock->is_alone ? lock->lock : 0;
  if (lock->has_holder)
    stk_selection_set_threads (proof, NULL, 0);
  finding = stk_finder_add_with_proof (self, STK_FINDING_LOCK, proof, function, FALSE);
  finding->cost = lock->wait_ns;
  finding->unit = STK_UNIT_NANOSECONDS;
  if (lock->has_holder)
    stk_finding_say (finding, _ ("Threads waited %s for “%s”; %s held it for %s of that time."),
                     time, lock->name, name, share);
  else
    stk_finding_say (finding, _ ("Threads waited %s for “%s”, %s of that time in %s."), time,
                     lock->name, share, name);
  return finding;
}

void
stk_finding_advise_on_lock (StkFinding *self, const StkContention *lock, gboolean waits)
{
  if (lock->is_global)
    stk_finding_advise (
        self, "global-lock",
        _ ("Only one thread runs the script at a time: give this work to processes, "
           "or to native code that lets go of the lock."));
  else if (waits)
    stk_finding_advise (
        self, "waiting-under-lock",
        _ ("Let go of the lock before the sleep or the I/O, and take it again afterwards."));
  else if (*self->cause == '\0')
    stk_finding_advise (self, "contention",
                        _ ("Do less while holding the lock, take it less often, or split it."));
}
