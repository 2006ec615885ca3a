/* Which blocks are lost shows only in the program's memory and registers, while they stand still.
 *
 * The recorder does the looking, from outside. The agent tells it where things are, waits for it at
 * the process's end, and holds each thread that the recorder signals.
 */
#pragma once

#include "protocol/messages.h"

/* glibc's own, which a program can neither block nor handle. Its value has a place and a turn. */
#define STK_PAUSE_SIGNAL 33
#define STK_N_EXECUTING_IMAGES 256
#define STK_MAX_PAUSED_THREADS 4096
#define STK_MAX_WAITING_RINGS 16384

/* The agent's set of live blocks: levels of words, each level four times the last. */
#define STK_LIVE_N_LEVELS 10
#define STK_LIVE_FIRST_LEVEL_SLOTS 8192
#define STK_LIVE_ADDRESS_MASK ((UINT64_C (1) << 48) - 1)
#define STK_LIVE_SPECIAL_MASK (UINT64_C (7) << 48) /* none is set for a settled block of malloc */

enum
{
  STK_MESSAGE_LEAKS_LAYOUT = STK_FIRST_MESSAGE_OF (STK_FEATURE_HEAP) + 0x80, /* StkLayoutMessage */
  STK_MESSAGE_LEAKS_SANDBOXED, /* threads can't be paused any more */
  STK_MESSAGE_LEAKS_THREAD,    /* StkRangeMessage: its descriptor, and who created it */
  STK_MESSAGE_LEAKS_MAP,       /* StkRangeMessage; value: its StkMappingKind */
  STK_MESSAGE_LEAKS_UNMAP,     /* StkRangeMessage, sent before the call */
  STK_MESSAGE_LEAKS_EXIT,      /* StkExitMessage; value: whether the thread waits for a check */
};

typedef enum
{
  STK_MAPPING_ANONYMOUS,
  STK_MAPPING_FILE,
  STK_MAPPING_PLACED, /* at an address of the program's choice, or code: found without a pointer */
} StkMappingKind;

typedef struct
{
  uint64_t start;
  uint64_t end;
} StkAddressRange;

typedef struct
{
  StkMessage header; /* value: whether malloc is glibc's */
  uint64_t malloc_code;
  uint64_t live_levels; /* STK_LIVE_N_LEVELS pointers */
  StkAddressRange library;
  StkAddressRange region;
  StkAddressRange own_ranges;   /* an array of StkAddressRange: the rest of the agent's memory */
  uint64_t thread_state_offset; /* of `cancelhandling` in a thread's descriptor, or 0 */
} StkLayoutMessage;

typedef struct
{
  StkMessage header;
  StkAddressRange range;
  StkStackKey stack;
} StkRangeMessage;

/* Where a thread that stands still keeps its pointers. */
typedef struct
{
  uint64_t sp;
  uint64_t descriptor;
  StkAddressRange registers;
} StkThreadRoots;

typedef struct
{
  StkMessage header;
  StkThreadRoots roots;
  uint64_t is_interrupted; /* by Ctrl-C */
} StkExitMessage;

typedef enum
{
  STK_PAUSE_NONE,
  STK_PAUSE_WANTED,
  STK_PAUSE_HELD,
} StkPauseState;

/* The system call that a thread slept in just before the signal, so that it can be made again. */
typedef struct
{
  int64_t call;           /* or -1 */
  int64_t first_argument; /* which its result may overwrite */
  uint64_t pc;
  uint64_t sp;
  uint64_t slept_ns; /* at least, if the thread has still slept only n_sleeps times */
  uint64_t n_sleeps;
} StkSeenSleep;

typedef struct
{
  _Atomic uint32_t state; /* StkPauseState. Whoever ends the pause sets it to none. */
  _Atomic uint16_t turn;  /* tells a signal, and a wait, from those for an earlier pause */
  uint16_t is_starting;   /* the thread has yet to be handed its argument */
  StkSeenSleep sleep;
  StkThreadRoots roots;
} StkPausedThread;

typedef struct
{
  _Atomic uint32_t checks_children; /* and not only the command's own process */
  _Atomic uint32_t command_pid;
  _Atomic uint8_t is_waiting[STK_MAX_WAITING_RINGS]; /* by ring. Whoever ends the wait clears it. */
  StkPausedThread threads[STK_MAX_PAUSED_THREADS];

  /* A signal that is pending across exec would end the new program, which has no handler yet. So
   * each side names the image here, and then looks whether the other has.
   */
  _Atomic uint64_t pausing_image;
  _Atomic uint64_t executing_images[STK_N_EXECUTING_IMAGES]; /* each at its remainder */
} StkLeakControl;
