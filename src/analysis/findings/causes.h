/* Why a function is slow decides what would help. Each cause here is a test of the facts, a
 * sentence that gives the evidence, and advice for that case.
 */
#pragma once

#include "analysis/findings/facts.h"

typedef struct
{
  const StkFinder *finder;
  const StkCulprit *culprit;
  const StkFacts *facts;
} StkCase;

/* The kind of finding that the facts make, if no lock is involved. */
StkFindingKind stk_case_get_kind (const StkCase *self);

/* Adds the sentences and the advice of the causes that fit. Returns FALSE if none does. */
gboolean stk_case_explain (const StkCase *self, StkFinding *finding);
