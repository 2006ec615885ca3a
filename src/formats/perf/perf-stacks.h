/* A sample of perf.data may hold its stack in three ways: as a call chain, as the processor's
 * record of branches, or as registers and a copy of the stack. This makes one stack of whichever it
 * has.
 */
#pragma once

#include "perf/records.h"
#include "stacks/resolver.h"

typedef struct
{
  StkResolver *resolver;
  const StkArch *arch; /* NULL if the file's stacks can't be unwound */
  gboolean has_skipped_unwinding;
  GArray *user;
  GArray *kernel;
} StkPerfStacks;

/* A call chain of @max_stack addresses counts as cut. @user_chain is the part that was deferred,
 * or NULL; the stack is cut if that has overrun.
 */
StkStackId stk_perf_stacks_intern (StkPerfStacks *self,
                                   const StkPerfSample *sample,
                                   const StkCursor *user_chain,
                                   guint max_stack,
                                   StkThreadId thread,
                                   gint64 time_ns,
                                   gboolean *is_cut);
