#include "agent/locks/real.h"

#define NAME(name) #name,
#define NAME_TWICE(name) #name, #name,

void *stk_real[STK_N_REAL];
bool stk_real_is_glibc_mutex;

static const char *const names[STK_N_REAL] = { STK_REAL_CONDITION_FUNCTIONS (NAME_TWICE)
                                                   STK_REAL_FUNCTIONS (NAME) };

static void *
find_condition_function (const char *name, StkConditionAbi abi)
{
  if (!STK_ARCH_HAS_OLD_VERSIONS)
    return stk_agent_find_next (name, NULL);
  return abi == STK_ABI_OLD ? stk_agent_find_version (name, STK_ARCH_FIRST_GLIBC, "GLIBC_2.3.2")
                            : stk_agent_find_version (name, "GLIBC_2.3.2", STK_ARCH_FIRST_GLIBC);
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
stk_real_resolve_all (void)
{
  for (StkRealId id = 0; id < STK_N_REAL; id++)
    stk_real_get (id);
  stk_real_is_glibc_mutex = stk_real[STK_REAL_pthread_mutex_lock]
                            == stk_agent_find_next ("__pthread_mutex_lock", STK_ARCH_FIRST_GLIBC);
}
