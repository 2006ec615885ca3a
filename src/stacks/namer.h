/* Reading debug information takes seconds, during which a recorder must go on emptying its buffers.
 * This names a builder's frames: at once from symbol tables, and then better from worker threads.
 *
 * New frames are gathered for each binary and handed to the workers in batches. Workers never touch
 * the builder: their results wait in a queue until its thread applies them. All calls are for that
 * thread.
 */
#pragma once

#include "stacks/code-files.h"
#include "symbols/kernel-symbols.h"

typedef struct _StkNamer StkNamer;

StkNamer *stk_namer_new (StkBuilder *builder);
/* Drops the work that is left. */
void stk_namer_free (StkNamer *self);

/* Leaves the C library's frames without lines and inlined functions, unless they are many. */
void stk_namer_spare_c_library (StkNamer *self);

/* @offset is in @file, which must outlive @self. */
void stk_namer_add_frame (StkNamer *self, StkFrameId frame, StkCodeFile *file, guint64 offset);
/* @address is as @symbols, which must outlive @self, counts them. */
void stk_namer_add_kernel_frame (StkNamer *self,
                                 StkFrameId frame,
                                 StkKernelSymbols *symbols,
                                 guint64 address);

void stk_namer_update (StkNamer *self);
void stk_namer_finish (StkNamer *self, GCancellable *cancellable);

gboolean stk_frame_is_unnamed (StkBuilder *builder, StkFrameId frame);

/* Gives @frame a @function of its own module, with no line. */
void stk_name_frame_plainly (StkBuilder *builder,
                             StkFrameId frame,
                             const char *function,
                             guint32 function_offset);
/* Names @frame `module+0xoffset`, after the place @function_offset before it. */
void stk_name_frame_by_offset (StkBuilder *builder, StkFrameId frame, guint32 function_offset);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkNamer, stk_namer_free)
