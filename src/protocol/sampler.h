/* A timer misses a thread's first and last moments. So besides its samples, the sampler sends the
 * thread's CPU clock at both ends. */
#pragma once

#include "protocol/messages.h"

enum
{
  STK_MESSAGE_SAMPLER_START = STK_FIRST_MESSAGE_OF (STK_FEATURE_SAMPLER),
  STK_MESSAGE_SAMPLE,
  STK_MESSAGE_SAMPLER_STOP,
  STK_MESSAGE_SAMPLER_TROUBLE, /* value: StkSamplerTrouble */
};

typedef enum
{
  STK_SAMPLER_NO_TIMER,
  STK_SAMPLER_BLOCKED,
  STK_SAMPLER_SANDBOXED,
  STK_SAMPLER_OWN_SIGNAL_STACK,
  STK_N_SAMPLER_TROUBLES
} StkSamplerTrouble;

typedef enum
{
  STK_SAMPLER_NEW_PROGRAM,
  STK_SAMPLER_NEW_TASK, /* a thread, or a forked process */
  STK_SAMPLER_RUNNING,  /* a thread that began unnoticed */
} StkSamplerOrigin;

/* A thread's timer runs. value: StkSamplerOrigin */
typedef struct
{
  StkMessage header;
  uint64_t clock_ns;   /* the thread's CPU clock */
  StkStackKey creator; /* the call that made the thread, or 0 */
} StkSamplerStartMessage;

/* value: whether the thread was inside the agent */
typedef struct
{
  StkMessage header;
  uint64_t weight_ns;
  uint64_t kernel_ns; /* of that, if the recorder has asked */
  StkStackKey stack;
} StkSampleMessage;

/* The thread is about to end, or its program is. value: whether that is by exec, which may fail */
typedef struct
{
  StkMessage header;
  uint64_t clock_ns;
  uint64_t last_run_ns; /* CPU time since the last sample */
  char name[16];
} StkSamplerStopMessage;

/* One for the recording. */
typedef struct
{
  uint64_t interval_ns;
  uint32_t is_user_time_only;
  uint32_t wants_kernel_time;
  _Atomic uint32_t n_timers; /* in all processes, as far as the recorder has heard */
} StkSamplerControl;

/* One for each ring, zeroed when a thread takes the ring. */
typedef struct
{
  uint64_t reserved;
} StkSamplerStatus;
