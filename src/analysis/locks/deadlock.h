/* A program that hangs has waits that never ended, and only some of those are the cause. This lists
 * them, and finds the cycles in which each thread waits for the next.
 */
#pragma once

#include "analysis/query/scope.h"

/* A thread that was still waiting at the end. */
typedef struct
{
  StkThreadId thread;
  StkThreadId holder; /* if known */
  StkLockId lock;
  StkStackId stack;
  StkFunctionId function; /* in the user's own code */
  gint64 waited_ns;
  guint cycle; /* the number of its deadlock, from 1, or 0 if it is in none */
  guint32 is_holder_inferred;
} StkOpenWait;

/* Fills @open_waits, without idle ones, and returns the number of deadlocks. Those come first, each
 * wait followed by its holder's. @functions has the own function of each stack.
 */
guint stk_find_open_waits (const StkProfile *profile,
                           const StkScope *scope,
                           const StkFunctionId *functions,
                           GArray *open_waits);
