/* A stack with an interpreter's frames is more than addresses, and only the agent can name those
 * frames: their code may be freed at any moment. These messages carry both to the recorder.
 */
#pragma once

#include "protocol/messages.h"

#define STK_RUNTIME_MESSAGE_VERSION_SIZE 32

enum
{
  STK_MESSAGE_RUNTIME = STK_FIRST_MESSAGE_OF (STK_FEATURE_RUNTIME),
  STK_MESSAGE_FRAME,
  STK_MESSAGE_TYPED_STACK,
  STK_MESSAGE_CODE,
};

/* The image has this runtime. value: its place in stk_runtime_classes */
typedef struct
{
  StkMessage header;
  uint64_t start;
  uint64_t end;
  uint64_t is_known;
  char version[STK_RUNTIME_MESSAGE_VERSION_SIZE];
} StkRuntimeMessage;

typedef enum
{
  STK_FRAME_NEEDS_QUALIFYING = 1 << 0,
  STK_FRAME_IS_HIDDEN = 1 << 1,
} StkFrameFlags;

/* Defines an interpreted frame before its first use, and perhaps again. value: StkFrameFlags */
typedef struct
{
  StkMessage header;
  uint64_t id;
  uint64_t outer; /* the frame that it was inlined into, or 0 */
  uint32_t line;
  uint32_t first_line;
  char text[]; /* the name and the file, each with a NUL */
} StkFrameMessage;

/* Names generated or precompiled code, from now on. */
typedef struct
{
  StkMessage header;
  uint64_t address;
  uint64_t size;
  char name[];
} StkCodeMessage;

typedef enum
{
  STK_PIECE_FIRST = 1 << 0,
  STK_PIECE_LAST = 1 << 1,
  STK_PIECE_OF_CUT_STACK = 1 << 2,
} StkPieceFlags;

/* As StkStackMessage, but the pieces of a deep stack come innermost first. value: StkPieceFlags */
typedef struct
{
  StkMessage header;
  StkStackKey key;
  uint64_t count;
  uint64_t ids[]; /* followed by a byte for each, its StkFrameKind */
} StkTypedStackMessage;
