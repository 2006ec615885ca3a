/* Frames for one process's generated code, named by what its runtime writes for perf.
 *
 * The files are read again whenever an event is newer than the last reading. Code that they don't
 * list yet gets a frame at its address, which is named once they do.
 */
#pragma once

#include <sys/types.h>

#include "profile/builder.h"

typedef struct _StkJitFrames StkJitFrames;

/* A live process is asked for its own view of /tmp and of its pid. */
StkJitFrames *stk_jit_frames_new (StkBuilder *builder, pid_t pid, gboolean is_live);
void stk_jit_frames_free (StkJitFrames *self);

/* Runtimes announce their jitdump file by mapping it. */
gboolean stk_is_jitdump_path (const char *path);
void stk_jit_frames_set_jitdump (StkJitFrames *self, const char *path);

/* @time_ns is on CLOCK_MONOTONIC. */
StkFrameId stk_jit_frames_intern (StkJitFrames *self, guint64 address, gint64 time_ns);

/* Tries again to name the frames that have no name. */
void stk_jit_frames_update (StkJitFrames *self);
