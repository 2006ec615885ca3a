/* The hooks of the locks feature. docs/internals/heap-and-locks.md says how it works. */
#include "agent/locks/mutex.h"
#include "agent/locks/openmp.h"
#include "agent/locks/rwlock.h"

static void
resolve (void)
{
  stk_real_start ();
  stk_openmp_resolve ();
}

static void
start (StkWriter *writer)
{
  stk_mutex_learn_layout ();
  stk_rwlock_learn_layout ();
}

/* The waiters were other threads, which the child does not have. */
static void
fork_child (StkWriter *writer)
{
  stk_contention_forget_all ();
  stk_sites_forget_all ();
  stk_waits_fork_child ();
}

static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  stk_mutex_expect_rivals ();
  return 0;
}

const StkAgentHooks stk_locks_hooks = {
  .resolve = resolve,
  .feature = STK_FEATURE_LOCKS,
  .start = start,
  .fork_child = fork_child,
  .thread_create = thread_create,
  .thread_exit = stk_waits_abandon,
};
