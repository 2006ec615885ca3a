#include "agent/locks/real.h"

#define NAME(name) #name,
#define NAME_TWICE(name) #name, #name,

void *stk_real[STK_N_REAL];

static const char *const names[STK_N_REAL] = { STK_REAL_CONDITION_FUNCTIONS (NAME_TWICE)
                                                   STK_REAL_FUNCTIONS (NAME) };

static void *
find_condition_function (const char *name, StkConditionAbi abi)
{
  return stk_agent_find_next (name, abi == STK_ABI_OLD ? STK_ARCH_FIRST_GLIBC : NULL);
}

void *
stk_real_resolve (StkRealId id)
{
  bool has_two_versions = id < STK_REAL_pthread_mutex_lock;

  stk_real[id] = has_two_versions ? find_condition_function (names[id], id % 2)
                                  : stk_agent_find_next (names[id], NULL);
  return stk_real[id];
}

void
stk_real_start (void)
{
  /* A quick path reads the first two from the table, and bindings.c hides the third. */
  stk_real_get (STK_REAL_pthread_mutex_lock);
  stk_real_get (STK_REAL_pthread_mutex_unlock);
  stk_real_get (STK_REAL_syscall);
}

bool
stk_real_is_glibc_mutex (void)
{
  return stk_agent_find_object ((uintptr_t) STK_REAL (pthread_mutex_lock))
         == stk_agent_find_object ((uintptr_t) stk_agent_find_next ("_pthread_cleanup_push", NULL));
}
