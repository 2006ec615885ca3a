/* What the agent's and the recorder's halves of the locks feature share. */
#pragma once

#include "protocol/messages.h"

enum
{
  STK_MESSAGE_FIRST_OF_LOCKS = STK_FIRST_MESSAGE_OF (STK_FEATURE_LOCKS),
};

/* One for the recording. */
typedef struct
{
  uint64_t reserved;
} StkLocksControl;

/* One for each ring, zeroed when a thread takes the ring. */
typedef struct
{
  uint64_t reserved;
} StkLocksStatus;
