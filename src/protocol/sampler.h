/* What the agent's and the recorder's halves of the sampler feature share. */
#pragma once

#include "protocol/messages.h"

enum
{
  STK_MESSAGE_FIRST_OF_SAMPLER = STK_FIRST_MESSAGE_OF (STK_FEATURE_SAMPLER),
};

/* One for the recording. */
typedef struct
{
  uint64_t reserved;
} StkSamplerControl;

/* One for each ring, zeroed when a thread takes the ring. */
typedef struct
{
  uint64_t reserved;
} StkSamplerStatus;
