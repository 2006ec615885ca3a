#include "agent/wakeups/real.h"

#define NAME(name) #name,

void *stk_next[STK_N_NEXT];

void *
stk_next_resolve (StkNextId id)
{
  static const char *const names[STK_N_NEXT] = { STK_NEXT_FUNCTIONS (NAME) };

  return stk_next[id] = stk_agent_find_next (names[id], NULL);
}
