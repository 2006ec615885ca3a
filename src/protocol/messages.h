/* The recorder reads messages of many features from one ring, and has to step over those that it
 * doesn't want. So all have this header. The messages of the agent's base follow. */
#pragma once

#include <stdint.h>

/* The high byte of a message's kind. */
typedef enum
{
  STK_FEATURE_BASE,
  STK_FEATURE_HEAP,
  STK_FEATURE_LOCKS,
  STK_FEATURE_SAMPLER,
  STK_FEATURE_TIMELINE,
  STK_FEATURE_RUNTIME,
  STK_FEATURE_WAKEUPS,
  STK_N_FEATURES
} StkFeatureId;

#define STK_FIRST_MESSAGE_OF(feature) ((feature) << 8)
#define STK_MAX_MESSAGE_SIZE 4064

typedef struct
{
  uint16_t size; /* with this header; a multiple of 8 */
  uint16_t kind;
  uint32_t value;   /* each kind gives it a meaning */
  uint64_t time_ns; /* when it was sent, on the agent's clock */
} StkMessage;

/* Names a stack within an image. It is a hash of the frames, and 0 for no stack. */
typedef uint64_t StkStackKey;

enum
{
  STK_MESSAGE_NEXT_CHUNK, /* value: the chunk in which the ring goes on */
  STK_MESSAGE_FORKED,     /* an image begins; StkTextMessage with its name; value: the parent */
  STK_MESSAGE_EXECUTED,   /* the same */
  STK_MESSAGE_EXIT, /* exit() was called; the same, and the value is the peak RSS in KiB, or 0 */
  STK_MESSAGE_THREAD_START,
  STK_MESSAGE_THREAD_END,  /* StkTextMessage with its name */
  STK_MESSAGE_EXEC,        /* the image is about to be replaced */
  STK_MESSAGE_EXEC_FAILED, /* it was not, after all */
  STK_MESSAGE_REFUSAL,     /* StkTextMessage with a program's name; value: its StkRefusal */
  STK_MESSAGE_MODULE,      /* StkModuleMessage */
  STK_MESSAGE_STACK,       /* StkStackMessage; value: whether its root is cut off */
  /* StkTextMessage with the working folder, or "", and then each argument; value: their size */
  STK_MESSAGE_COMMAND_LINE,
};

typedef struct
{
  StkMessage header;
  char text[]; /* ends with a NUL */
} StkTextMessage;

#define STK_MAX_BUILD_ID_SIZE 44

/* A segment of code. It replaces those that it overlaps, and precedes the stacks that need it. */
typedef struct
{
  StkMessage header;
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  uint32_t build_id_size;
  uint8_t build_id[STK_MAX_BUILD_ID_SIZE];
  char path[]; /* ends with a NUL */
} StkModuleMessage;

/* Defines a key before its first use, and perhaps again. A deep stack comes in pieces. */
typedef struct
{
  StkMessage header;
  StkStackKey key;
  StkStackKey callers; /* the piece that this one continues, or 0 */
  uint64_t frames[];   /* innermost first, as the unwinder gives them */
} StkStackMessage;
