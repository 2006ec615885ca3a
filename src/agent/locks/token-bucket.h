/* A hot lock must not take a stack for each wait. This limits the rate in one word: a token bucket,
 * kept as the time at which all that was spent will have been earned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t StkTokenBucket;

/* Succeeds @burst times at once, and then once each @interval_ns. */
static inline bool
stk_token_bucket_take (StkTokenBucket *self, uint64_t now_ns, uint64_t interval_ns, uint64_t burst)
{
  if (*self > now_ns + burst * interval_ns)
    return false;

  *self = (*self > now_ns ? *self : now_ns) + interval_ns;
  return true;
}
