/* What the rules for findings share. Each rule looks at one kind of fault, and adds the worst
 * first. */
#pragma once

#include "analysis/findings/findings.h"

#define STK_MAX_FINDINGS_OF_A_KIND 3

typedef struct
{
  const StkProfile *profile;
  const StkSelection *selection;
  const char *const *suppressions;
  GCancellable *cancellable;
  gint64 from_ns;
  gint64 to_ns;
  double stretch; /* how much longer running took for want of a CPU: 1 or more */
  const StkFunctionId *own_functions; /* by stack; for memory, without allocation helpers */
  GPtrArray *findings;
} StkFinder;

/* A metric's value that falls to one function of the user's own. */
typedef struct
{
  gint64 value;
  StkFunctionId function;
  StkStackId stack; /* its heaviest */
} StkCulprit;

void stk_find_hot_code (StkFinder *self);
void stk_find_waiting (StkFinder *self);
void stk_find_contention (StkFinder *self);
void stk_find_leaks (StkFinder *self);
void stk_find_growth (StkFinder *self);
void stk_find_peak (StkFinder *self);
/* In place of leaks, for a file that does not say what is lost. */
void stk_find_unfreed (StkFinder *self);
void stk_find_churn (StkFinder *self);
void stk_find_cross_thread_frees (StkFinder *self);
void stk_find_jank (StkFinder *self);

/* A copy of the metric's value at each stack, which is 0 throughout if there is no such metric. */
gint64 *stk_finder_weigh (const StkFinder *self, const char *metric);
/* The StkCulprit of each function with a positive sum of @values, the heaviest first. */
GArray *stk_finder_list_culprits (const StkFinder *self, const gint64 *values, gint64 *total);

/* A function's name, short enough for a sentence, in quotes. */
char *stk_finder_quote (const StkFinder *self, StkFunctionId function);
/* With "about" if it is an estimate. */
char *stk_finder_format_amount (gint64 value, StkUnit unit, gboolean estimated);
/* A part of the range's length; 0 for a profile without times. */
double stk_finder_get_share_of_run (const StkFinder *self, gint64 time_ns);

/* Adds a finding that @metric proves, for the caller to give its text, advice and severity. */
StkFinding *stk_finder_add (StkFinder *self,
                            StkFindingKind kind,
                            const char *metric,
                            const StkCulprit *culprit);
