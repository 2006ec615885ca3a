/* The same native frames run every function of a script, so they alone can't name a stack. In a
 * process with a runtime, its frames are merged in first, and described to the recorder.
 */
#pragma once

#include "agent/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* @native is the calling thread's, with stack pointers. Returns 0 if there is no recorder. */
StkStackKey stk_writer_intern_typed_stack (StkWriter *self,
                                           StkWorkspace *workspace,
                                           const StkFrameList *native);

#pragma GCC visibility pop
