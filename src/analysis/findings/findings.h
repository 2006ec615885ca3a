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
  char *advice;           /* what to try; empty unless the recording gives a reason for any */
  const char *cause;      /* that reason, for scripts: "round-trips"; or empty */
  char *name;             /* of what to go and look at: the function, a script or a command */
  StkFunctionId function; /* in the user's own code; 0 for a command */
  StkProcessId process;   /* of a command; else 0 */
  StkLocationId location; /* the line in the function that costs most, or 0 */
  gint64 cost;
  StkUnit unit;
  gint64 gain_ns;    /* by how much sooner the work would be done, at most */
  gint64 gain_bytes; /* that the program would not need */
  double severity;   /* from 0 to 1, which orders the findings about time, and those about memory */

  /* The proof: this page, with this selection and the function chosen. */
  StkTopic topic;
  StkSelection *selection;
} StkFinding;

/* The StkFinding of a selection's range, threads and transforms. Those about time and those about
 * memory are each in the order of their gains.
 */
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

static inline gboolean
stk_finding_kind_is_of_memory (StkFindingKind kind)
{
  return kind == STK_FINDING_LEAK || kind == STK_FINDING_GROWTH || kind == STK_FINDING_PEAK;
}

/* For scripts, such as "cross-thread", and for people. */
const char *stk_finding_kind_get_name (StkFindingKind kind);
const char *stk_finding_kind_get_title (StkFindingKind kind);
