/* What is wrong with a program, in plain sentences. docs/manual/findings.md gives the rules. */
#pragma once

#include "analysis/metrics/metric.h"

typedef enum
{
  STK_FINDING_CPU,
  STK_FINDING_WAIT,
  STK_FINDING_LOCK,
  STK_FINDING_LEAK,
  STK_FINDING_GROWTH,
  STK_FINDING_PEAK,
  STK_FINDING_CHURN,
  STK_FINDING_CROSS_THREAD,
  STK_FINDING_FRAME, /* its proof is on the page of marks */
  STK_N_FINDING_KINDS
} StkFindingKind;

typedef struct
{
  StkFindingKind kind;
  char *text;
  char *advice;           /* what to try */
  StkFunctionId function; /* the one in the user's own code to go and look at */
  StkLocationId location; /* the line in it that matters most, or 0 */
  gint64 cost;
  StkUnit unit;
  double severity; /* from 0 to 1, which orders findings of different kinds */

  /* The proof: this page, with this selection and the function chosen. */
  StkTopic topic;
  StkSelection *selection;
} StkFinding;

/* The StkFinding of a selection's range, threads and transforms, worst first. */
GPtrArray *stk_findings_new (const StkProfile *profile,
                             const StkSelection *selection,
                             GCancellable *cancellable,
                             GError **error);
/* The same, without the leaks that match these patterns of suppressions.h. */
GPtrArray *stk_findings_new_with_suppressions (const StkProfile *profile,
                                               const StkSelection *selection,
                                               const char *const *suppressions,
                                               GCancellable *cancellable,
                                               GError **error);

/* For scripts, such as "cross-thread", and for people. */
const char *stk_finding_kind_get_name (StkFindingKind kind);
const char *stk_finding_kind_get_title (StkFindingKind kind);
