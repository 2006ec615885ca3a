/* A program may want samples of its heap with no recorder around. This keeps them for it, behind
 * stoker.h. */
#pragma once

#include "agent/heap/live-set.h"
#include "agent/stacks.h"

#pragma GCC visibility push(hidden)

typedef struct _StkProfilerSample StkProfilerSample;

/* A sample is made inside the agent, where its frames are, and added outside, where observers may
 * run. Making gives NULL for an observer's own allocations, and for lack of memory.
 */
StkProfilerSample *stk_profiler_make_sample (const StkFrames *frames, size_t size, size_t total);
void stk_profiler_add_sample (StkProfilerSample *sample, const void *block, unsigned kind);
void stk_profiler_remove_sample (StkLiveBlock live);

void stk_profiler_fork_child (void);

#pragma GCC visibility pop
