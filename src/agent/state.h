/* A wrapper may run on any thread at any moment, and has to learn in a few instructions whether to
 * record. What it needs is in two plain variables: one for the process, and one for the thread.
 */
#pragma once

#include "agent/common.h"
#include "protocol/region.h"

#pragma GCC visibility push(hidden)

typedef struct _StkStackMemo StkStackMemo;

/* A thread's way to the recorder. Its fields are the base's. */
typedef struct
{
  StkRing *ring;
  uint8_t *cursor;
  uint8_t *chunk_end;
  uint64_t n_bytes;
  uint64_t *frames;
  StkStackMemo *memo;
  uint32_t n_memo_wishes;
  uint32_t extra_work; /* that deep and new stacks have made, in shallow known ones; anyone may
                          reset it */
} StkWriter;

typedef struct
{
  uint32_t depth; /* the number of writers in use: not 0 while the thread is inside the agent */
  int32_t tid;    /* valid once the thread has entered */
  uint64_t image;
  bool has_exited;
  StkWriter writers[2];

  /* [stack_low, stack_top) is known to be mapped; below stack_floor lies something else. */
  uintptr_t stack_floor;
  uintptr_t stack_low;
  uintptr_t stack_top;
  uint64_t closing_generation; /* not 0 inside dlclose */
} StkAgentThread;

typedef struct
{
  _Atomic uint32_t features; /* 0 without a recorder */
  bool has_started;
  int32_t pid;
  uint64_t pid_namespace;
  StkClock clock;
  StkRegion *region; /* NULL if there never was a recorder; it stays mapped */
  size_t region_size;
  _Atomic uint64_t *image; /* in a page that any kind of fork zeroes */
} StkAgent;

extern StkAgent stk_agent;
extern STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

/* Whether a recorder wants the feature, and was alive when last looked at. */
static inline bool
stk_agent_records (StkFeatureId feature)
{
  return atomic_load_explicit (&stk_agent.features, memory_order_relaxed) & 1U << feature;
}

static inline uint64_t
stk_agent_now_ns (void)
{
  return stk_clock_read_ns (&stk_agent.clock);
}

/* By what factor the recorder wants fewer stacks. */
static inline uint32_t
stk_agent_get_thinning (void)
{
  const StkRegion *region = stk_agent.region;

  return region != NULL ? 1U << region->thinning_shift % 8 : 1;
}

bool stk_agent_is_recorder_alive (const StkRegion *region);
/* Whether there is a recorder. If it has gone, all features are switched off. */
bool stk_agent_check_recorder (void);

/* For an event that had to be dropped. */
void stk_agent_count_loss (void);
/* The blocks that are live up to @ahead_ns from now may have been freed without a word. */
void stk_agent_note_unseen_frees (uint64_t ahead_ns);

#pragma GCC visibility pop
