/* Only the program knows where a frame or a request begins. These carry the marks and counters that
 * it reports through stoker.h. */
#pragma once

#include "protocol/messages.h"

enum
{
  STK_MESSAGE_MARK = STK_FIRST_MESSAGE_OF (STK_FEATURE_TIMELINE),
  STK_MESSAGE_READING,
};

typedef struct
{
  StkMessage header;
  union
  {
    uint64_t start_ns; /* of a mark, on the agent's clock; 0 for an instant */
    double value;      /* of a counter */
  };
  char texts[]; /* category, name and message, each with its NUL */
} StkTimelineMessage;
