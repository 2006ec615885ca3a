/* The function in which time is spent is often not the one to change. `db_query` waits, but its
 * caller asks once for each row; `next_entry` is hot, but its caller walks the whole table. This
 * starts at the costliest functions and moves outwards to the one that an expert would open.
 * docs/manual/findings.md has the rules.
 */
#pragma once

#include "analysis/findings/own-tree.h"

typedef enum
{
  STK_EXTENT_OWN,    /* the function's own lines, with the libraries that they call */
  STK_EXTENT_HELPER, /* its calls of the helper */
  STK_EXTENT_WHOLE,  /* all that it calls */
} StkExtent;

typedef struct
{
  StkFunctionId function;
  StkFunctionId helper; /* of the user's, that most of the cost is in; or 0 */
  StkExtent extent;
  gint64 value;
  guint8 *stacks; /* a byte for each, which is 1 if it is part of this */
} StkCulprit;

/* Whether a function's time says more about itself, or about who called it. */
typedef enum
{
  STK_WORK_COMPUTING,
  STK_WORK_LIBRARY, /* in calls of other people's code */
  STK_WORK_SERVICE, /* a wait, a system call or the allocator */
  STK_N_WORKS
} StkWork;

/* What to choose by. Each array is by stack. */
typedef struct
{
  const gint64 *values;
  const guint8 *works;   /* StkWork; or NULL, and all have */
  StkWork work;          /* this one */
  const guint8 *is_idle; /* a thread waits there for work; may be NULL */
} StkEvidence;

/* At most @limit StkCulprit, the costliest first. None shares most of its cost with another. */
GArray *stk_culprits_new (const StkOwnTree *tree, StkEvidence evidence, guint limit);

/* The sum of @values over the stacks of a culprit. */
gint64 stk_culprit_sum (const StkCulprit *self, const StkProfile *profile, const gint64 *values);
