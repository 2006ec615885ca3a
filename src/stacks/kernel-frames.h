/* The kernel's addresses are the same in every process, and no mapping tells of them. They are
 * named from its list of symbols, or failing that from its vmlinux.
 */
#pragma once

#include "stacks/frame-query.h"
#include "stacks/namer.h"

#define STK_KERNEL_MODULE_PATH "[kernel]"

typedef struct
{
  StkNamer *namer;
  StkKernelSymbols *symbols; /* or NULL */
  guint64 shift;             /* of the frames' addresses above those in the symbols */
  StkCodeRegion text;        /* empty unless there is a vmlinux to look for */
} StkKernelFrames;

/* An StkFrameLink. */
gboolean
stk_kernel_frames_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer);
