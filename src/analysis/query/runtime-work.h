/* A runtime collects garbage, compiles and keeps house, on threads of its own and in the middle of
 * the program's calls. None of that is a fault in a function of the user's, yet it may be a third
 * of the run.
 *
 * So each stack is the program's work or one kind of the runtime's. Its innermost marker decides:
 * a label such as "[garbage collection]", which the recorder puts in place of the runtime's frames,
 * or a function by which a runtime is known to enter that work. The user's own code below a marker,
 * such as a finalizer, is the program's again.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/query/selection.h"

typedef enum
{
  STK_RUNTIME_WORK_NONE, /* the program's */
  STK_RUNTIME_WORK_GARBAGE_COLLECTION,
  STK_RUNTIME_WORK_COMPILATION,
  STK_RUNTIME_WORK_UPKEEP, /* start-up, shutdown, its event loop and its helper threads */
  STK_N_RUNTIME_WORKS
} StkRuntimeWork;

typedef struct
{
  guint8 work;          /* StkRuntimeWork */
  guint8 has_user_code; /* anywhere in the stack: that function set the work off */
} StkStackWork;

/* One for each stack. They last as long as the profile. */
const StkStackWork *stk_stack_works_get (const StkProfile *profile);

/* Whether the runtime does this for itself, with no function of the user's to point at. What it
 * allocates, locks or waits for there deserves no finding.
 */
static inline gboolean
stk_stack_work_is_background (StkStackWork self)
{
  return self.work != STK_RUNTIME_WORK_NONE && !self.has_user_code;
}

typedef struct
{
  gint64 values[STK_N_RUNTIME_WORKS];
  gint64 total;
} StkRuntimeWorkSums;

/* Shares out the metric of @selection. Its transforms are ignored, as they may hide the markers. */
gboolean stk_runtime_work_sum (const StkProfile *profile,
                               const StkSelection *selection,
                               StkRuntimeWorkSums *sums,
                               GCancellable *cancellable,
                               GError **error);

/* For scripts: "program", "garbage-collection", "compilation" or "upkeep". */
const char *stk_runtime_work_get_name (StkRuntimeWork work);
/* "garbage collection, 31 %; compilation, 4 %". NULL unless one of the two has 1 % or more. */
char *stk_runtime_work_describe (const StkRuntimeWorkSums *sums);
