/* A typed frame has to become one of the builder's, with a name. The first link that knows it does
 * that; see frame-query.h.
 */
#pragma once

#include "stacks/hidden-library.h"
#include "stacks/kernel-frames.h"

/* The state of the links that have any. */
typedef struct
{
  StkNamer *namer;
  StkKernelFrames kernel;
  StkHiddenLibrary hidden_library;
} StkFrameChain;

StkFrameAnswer stk_frame_chain_ask (StkFrameChain *self, const StkFrameQuery *query);
