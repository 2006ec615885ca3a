/* The kernel frees a thread or a process after the last that perf or the agent tells of it. Only
 * clocks that sum up many tasks have that time. This keeps the stacks of recent endings, with the
 * most that each can have taken, and shares such a sum among them.
 */
#pragma once

#include "profile/builder.h"

#define STK_MAX_ENDINGS 8

typedef struct
{
  StkStackId stack; /* 0 if it is unknown */
  gint64 weight_ns;
} StkEnding;

/* Zero bytes are an empty set. */
typedef struct
{
  StkEnding items[STK_MAX_ENDINGS]; /* the first has no stack */
  gint64 total_ns;
} StkEndings;

void stk_endings_add (StkEndings *self, StkEnding ending);
void stk_endings_move (StkEndings *self, StkEndings *from);
/* Removes and returns up to @weight_ns, the same part of each. */
StkEndings stk_endings_take (StkEndings *self, gint64 weight_ns);
