/* Generated code has no file, and so no symbols. Runtimes list it for perf in a map or a jitdump
 * file, but may do so after it has run.
 *
 * So for one process, these files are read again whenever an event is newer than the last reading.
 * Code that they don't list yet gets a frame at its address, which is named once they do.
 */
#pragma once

#include <sys/types.h>

#include "stacks/frame-query.h"
#include "symbols/jit-symbols.h"

/* A live process is asked for its own view of /tmp and of its pid. */
StkJitFrames *stk_jit_frames_new (StkBuilder *builder, pid_t pid, gboolean is_live);
void stk_jit_frames_free (StkJitFrames *self);

/* Runtimes announce their jitdump file by mapping it. */
gboolean stk_is_jitdump_path (const char *path);
void stk_jit_frames_set_jitdump (StkJitFrames *self, const char *path);

/* For a runtime that lists its code through the agent. */
void stk_jit_frames_add (StkJitFrames *self, const StkJitSymbol *symbol);
/* Whether the runtime lists this @address, though it is not in anonymous memory. .NET maps
 * precompiled code from files that are no ELF, or from the end of its executable. @region may be
 * NULL.
 */
gboolean stk_jit_frames_cover (StkJitFrames *self,
                               const StkCodeRegion *region,
                               guint64 address,
                               gint64 monotonic_ns);

/* An StkFrameLink. @data is NULL for any frame but one in generated code. */
gboolean
stk_jit_frames_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer);

/* Tries again to name the frames that have no name. */
void stk_jit_frames_update (StkJitFrames *self);
