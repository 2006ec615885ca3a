#include "agent/locks/real.h"

#define NAME(name) #name,
#define NAME_TWICE(name) #name, #name,

void *stk_real[STK_N_REAL];
bool stk_real_is_glibc_mutex;

static const char *const names[STK_N_REAL] = { STK_REAL_CONDITION_FUNCTIONS (NAME_TWICE)
                                                   STK_REAL_FUNCTIONS (NAME) };

/* A search by version passes over other preloaded libraries, such as a sanitizer's, and one without
 * gives either version, depending on the glibc.
 */
static void *
find_condition_function (const char *name, StkConditionAbi abi)
{
  void *next = stk_agent_find_next (name, NULL);
  void *current = stk_agent_find_next (name, "GLIBC_2.3.2");
  void *old = stk_agent_find_next (name, "GLIBC_2.2.5");

  if (next != current && next != old)
    return next;
  return abi == STK_ABI_OLD ? old : current;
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
                            == stk_agent_find_next ("__pthread_mutex_lock", "GLIBC_2.2.5");
}
