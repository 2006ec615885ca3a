/* Frames come from many places: files, the kernel, a JIT, an interpreter. Each has its own way to a
 * name, and none should need to know of the others.
 *
 * So each is a link with this one signature, and frame-chain.c asks them in turn.
 */
#pragma once

#include "runtimes/frames.h"
#include "stacks/address-space.h"

typedef struct _StkInterpreter StkInterpreter;
typedef struct _StkJitFrames StkJitFrames;

typedef struct
{
  StkBuilder *builder;
  StkFrameKind kind;
  guint64 id;
  gint64 monotonic_ns;
  const StkCodeRegion *region; /* that holds a native frame, or NULL */
  StkJitFrames *jit;           /* the process's, if the frame is in its generated code */
  StkInterpreter *interpreter; /* that gave the stack, or NULL */
} StkFrameQuery;

typedef enum
{
  STK_ANSWER_LASTING,
  STK_ANSWER_CHANGEABLE, /* the id may come to mean something else, with no new mapping */
  STK_ANSWER_HIDDEN,     /* it has no frame, and is left out of stacks */
} StkAnswerKind;

typedef struct
{
  StkFrameId frame;
  StkAnswerKind kind;
} StkFrameAnswer;

/* Returns whether the frame is this link's to name. @answer arrives zeroed. */
typedef gboolean (*StkFrameLink) (gpointer self,
                                  const StkFrameQuery *query,
                                  StkFrameAnswer *answer);
