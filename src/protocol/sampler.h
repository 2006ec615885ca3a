/* A timer misses a thread's first and last moments. So besides its samples, the sampler sends the
 * thread's CPU clock at both ends. */
#pragma once

#include "protocol/messages.h"

#define STK_N_EXIT_COUNTS 512

enum
{
  STK_MESSAGE_SAMPLER_START = STK_FIRST_MESSAGE_OF (STK_FEATURE_SAMPLER),
  STK_MESSAGE_SAMPLE,
  STK_MESSAGE_SAMPLER_STOP,
  STK_MESSAGE_SAMPLER_TROUBLE, /* value: StkSamplerTrouble */
  STK_MESSAGE_SAMPLER_CALL,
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

typedef enum
{
  STK_SAMPLER_THREAD_ENDS,
  STK_SAMPLER_PROCESS_ENDS,
  STK_SAMPLER_EXECUTES, /* which may fail */
} StkSamplerEnd;

/* A call that starts a process or a program, whose own agent will name it by this key. */
typedef struct
{
  StkMessage header;
  StkStackKey call;
} StkSamplerCallMessage;

typedef struct
{
  StkStackKey call;  /* or 0 */
  uint64_t until_ns; /* on the new program's CPU clock; any later time is surely the loader's */
} StkStartCause;

/* A thread's timer runs. value: StkSamplerOrigin */
typedef struct
{
  StkMessage header;
  uint64_t clock_ns;       /* the thread's CPU clock */
  uint64_t kernel_ns;      /* of that, by ticks, if the recorder has asked */
  uint64_t agent_start_ns; /* what it read when the agent began to set up the process, or 0 */
  StkStackKey creator;     /* the call that made the thread, or 0 */
  StkStartCause cause;     /* of a process or a program */
  StkStackKey root;        /* of the loader or of a thread, or 0 */
} StkSamplerStartMessage;

/* value: whether the thread was inside the agent */
typedef struct
{
  StkMessage header;
  uint64_t weight_ns;
  uint64_t kernel_ns; /* of that, if the recorder has asked */
  StkStackKey stack;
} StkSampleMessage;

/* The thread is about to end, or its program is. value: StkSamplerEnd */
typedef struct
{
  StkMessage header;
  uint64_t clock_ns;
  uint64_t last_run_ns; /* CPU time since the last sample */
  StkStackKey exit;     /* the call that ends the process, or 0 */
  char name[16];
} StkSamplerStopMessage;

/* One for the recording. */
typedef struct
{
  uint64_t interval_ns;
  uint32_t is_user_time_only;
  uint32_t wants_kernel_time;
  _Atomic uint32_t n_timers; /* in all processes, as far as the recorder has heard */
  _Atomic uint16_t n_exits[STK_N_EXIT_COUNTS]; /* of short processes, by a hash of the name */
} StkSamplerControl;

/* One for each ring, zeroed when a thread takes the ring. */
typedef struct
{
  uint64_t reserved;
} StkSamplerStatus;
