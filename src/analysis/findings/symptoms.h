/* A finding opens with what was measured: so much CPU time, so long a wait, so much waiting for a
 * lock. These add a finding with that sentence, and with the proof whose page shows the same
 * figure.
 */
#pragma once

#include "analysis/findings/causes.h"
#include "analysis/findings/contention.h"

StkFinding *stk_finder_add_symptom (StkFinder *self,
                                    const StkOwnTree *tree,
                                    const StkDelays *delays,
                                    const StkCase *c);

/* It names @function, and says that @holder held the lock. */
StkFinding *stk_finder_add_contention (StkFinder *self,
                                       const StkContention *lock,
                                       StkFunctionId holder,
                                       StkFunctionId function);
/* @waits tells that the holder itself waited. */
void stk_finding_advise_on_lock (StkFinding *self, const StkContention *lock, gboolean waits);

/* "Most of that was in …", unless @inner is 0 or the finding's own function. */
void stk_finder_say_inside (const StkFinder *self, StkFinding *finding, StkFunctionId inner);
