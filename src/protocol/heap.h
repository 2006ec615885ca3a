/* What the agent's and the recorder's halves of the heap feature share. */
#pragma once

#include "protocol/messages.h"

typedef struct
{
  uint64_t reserved;
} StkHeapControl;
