/* Those who wait for a lock are seldom at fault, and a program may have a thousand locks that one
 * function made. This gives the locks of one name as one, with the function to blame for holding
 * them.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/findings/culprits.h"

typedef struct
{
  char *name;
  StkLockId lock;     /* the worst */
  gboolean is_alone;  /* no other lock has its name */
  gboolean is_global; /* an interpreter's */
  gint64 wait_ns;
  gint64 *waits; /* by stack, as is the next */
  gint64 *blames;

  gboolean has_holder;
  StkFunctionId function; /* the holder; failing that, the main waiter; or 0 */
  gint64 function_ns;     /* its part of the waiting */
} StkContention;

/* At most @limit StkContention, the longest waits first, without deadlocks or those with less
 * waiting than @least_ns. */
GArray *stk_contentions_new (const StkOwnTree *tree,
                             const StkSelection *selection,
                             gint64 least_ns,
                             guint limit);

/* The function that both held the lock and led to most of the culprit's @values, or 0. */
StkFunctionId stk_contention_find_holder (const StkContention *self,
                                          const StkOwnTree *tree,
                                          const StkCulprit *culprit,
                                          const gint64 *values);
