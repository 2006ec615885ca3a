/* What the rules for findings share. Each rule looks at one kind of fault, and adds the worst
 * first. */
#pragma once

#include "analysis/findings/findings.h"

#define STK_MAX_FINDINGS_OF_A_KIND 3
/* Less is not worth a person's time, and may be noise. */
#define STK_MIN_GAIN_SHARE 0.05
#define STK_MIN_GAIN_NS 20000000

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
} StkFunctionSum;

void stk_find_deadlocks (StkFinder *self);
/* Every kind that is about time, but frames. */
void stk_find_delays (StkFinder *finder);
void stk_find_leaks (StkFinder *self);
void stk_find_growth (StkFinder *self);
void stk_find_peak (StkFinder *self);
/* In place of leaks, for a file that does not say what is lost. */
void stk_find_unfreed (StkFinder *self);
/* For a profile with no times for it to be judged by. */
void stk_find_churn (StkFinder *self);
void stk_find_jank (StkFinder *self);

/* A copy of the metric's value at each stack, which is 0 throughout if there is no such metric. */
gint64 *stk_finder_weigh (const StkFinder *self, const char *metric);
/* The StkFunctionSum of each function with a positive sum of @values, the heaviest first. */
GArray *stk_finder_sum_by_function (const StkFinder *self, const gint64 *values, gint64 *total);

/* Whether a reader could do anything with it: it is no label, no event loop, and no address in a
 * library.
 */
gboolean stk_finder_may_name (const StkFinder *self, StkFunctionId function);
/* A function's name, short enough for a sentence, in quotes. */
char *stk_finder_quote (const StkFinder *self, StkFunctionId function);
/* With "about" if it is an estimate. */
char *stk_finder_format_amount (gint64 value, StkUnit unit, gboolean estimated);
/* A part of the range's length; 0 for a profile without times. */
double stk_finder_get_share_of_run (const StkFinder *self, gint64 time_ns);

/* Adds a finding with this @proof, which it takes, for the caller to give its text, advice and
 * gain. The cost and the line are those that the proof's page shows for @function: with all that it
 * calls, unless @is_self.
 */
StkFinding *stk_finder_add_with_proof (StkFinder *self,
                                       StkFindingKind kind,
                                       StkSelection *proof,
                                       StkFunctionId function,
                                       gboolean is_self);
/* The same, for a finding that @metric proves and whose cost is known. */
StkFinding *stk_finder_add (StkFinder *self,
                            StkFindingKind kind,
                            const char *metric,
                            const StkFunctionSum *sum);
/* Appends a sentence to the finding's text. */
void stk_finding_say (StkFinding *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
void stk_finding_advise (StkFinding *self, const char *cause, const char *advice);
