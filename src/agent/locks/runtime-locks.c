#include "agent/locks/runtime-locks.h"

#include "agent/runtime/own-memory.h"

/* What a semaphore is for costs a dozen system calls to learn, so it is believed for 16 ms. */
#define VERDICT_LIFE_BITS 24
#define N_VERDICTS 256

static const StkSyncKind kinds[STK_N_RUNTIME_LOCK_KINDS] = {
  [STK_RUNTIME_LOCK_NONE] = STK_SYNC_SEMAPHORE,
  [STK_RUNTIME_LOCK_GLOBAL] = STK_SYNC_GLOBAL_LOCK,
  [STK_RUNTIME_LOCK_PLAIN] = STK_SYNC_RUNTIME_LOCK,
  [STK_RUNTIME_LOCK_RECURSIVE] = STK_SYNC_RUNTIME_RECURSIVE_LOCK,
};

/* Each is a tag, with an StkRuntimeLockKind in its low byte. */
static _Atomic uint64_t verdicts[N_VERDICTS];
static STK_THREAD_LOCAL StkWaitToken global_lock_wait;

void
stk_global_lock_before_wait (const void *condition, const void *caller)
{
  if (global_lock_wait == 0)
    global_lock_wait = stk_wait_begin (condition, STK_SYNC_GLOBAL_LOCK, STK_SYNC_TIMED, 0, caller);
}

/* The thread has the mutex again, so a lock that is free now will be its own. */
void
stk_global_lock_after_wait (const void *condition)
{
  const int *flag = (const int *) stk_agent_find_global_lock (condition).flag;
  bool is_taken = flag == NULL || __atomic_load_n (flag, __ATOMIC_RELAXED) != 0;

  /* A runtime that shuts down leaves the other threads waiting for good. */
  if (is_taken && flag != NULL && !stk_agent_is_runtime_shutting_down ())
    return;

  stk_wait_end (global_lock_wait, is_taken ? STK_OUTCOME_GAVE_UP : STK_OUTCOME_ACQUIRED);
  global_lock_wait = 0;
}

void
stk_global_lock_release (const void *condition)
{
  StkContention *contention = stk_contention_find (condition);
  StkClaim claim = contention != NULL ? stk_contention_claim (contention) : (StkClaim){ 0 };

  stk_claim_send (&claim, condition, STK_SYNC_GLOBAL_LOCK, 0);
}

/* The runtime keeps its note of a parked thread in the same block as the semaphore. */
static const void *
locate_lock (const StkRuntime *runtime, const void *semaphore)
{
  StkRuntimeView view = { runtime, &stk_own_memory };
  uintptr_t address = (uintptr_t) semaphore;

  if (address % STK_MEMORY_BLOCK >= sizeof (uint64_t))
    view.memory = &stk_trusted_memory;
  return runtime->klass->locate_lock != NULL
             ? (const void *) runtime->klass->locate_lock (&view, address)
             : NULL;
}

/* The search is to find the registers of the runtime's frames, so all are saved in this one. */
static __attribute__ ((noinline)) StkRuntimeLock
identify_lock (const void *semaphore)
{
  StkWriter *writer = stk_agent_enter ();
  StkWorkspace *workspace = writer != NULL ? stk_workspace_take () : NULL;
  StkRuntimeLock lock = { 0 };

  __builtin_unwind_init ();
  if (workspace != NULL)
    {
      const StkRuntimeClass *klass = workspace->view.runtime->klass;
      StkUnwindRegisters registers;

      stk_unwind_registers_from_here (&registers);
      if (klass->identify_lock != NULL)
        lock = klass->identify_lock (&workspace->view, (uintptr_t) semaphore,
                                     registers.values[STK_UNWIND_SP]);
      stk_workspace_give (workspace);
    }
  if (writer != NULL)
    stk_agent_leave (writer);
  return lock;
}

StkWaitToken
stk_runtime_lock_begin_wait (const void *semaphore, unsigned flags, const void *caller)
{
  const StkRuntime *runtime = stk_agent_runtime;
  uintptr_t frame = (uintptr_t) __builtin_frame_address (0);
  bool is_parked = (uintptr_t) semaphore - frame < STK_MEMORY_BLOCK;
  const void *lock = is_parked && runtime != NULL ? locate_lock (runtime, semaphore) : semaphore;
  uint64_t place = stk_mix (frame << 16, (uintptr_t) lock);
  uint64_t tag = stk_mix (place, stk_contention_now_ns () >> VERDICT_LIFE_BITS) << 8;
  uint64_t verdict = verdicts[place % N_VERDICTS] ^ tag;

  if (verdict >= STK_N_RUNTIME_LOCK_KINDS)
    {
      verdict = identify_lock (semaphore).kind;
      verdicts[place % N_VERDICTS] = tag | verdict;
    }
  return stk_wait_begin (lock != NULL ? lock : semaphore, kinds[verdict], flags, 0, caller);
}

static StkContention *
find_contention (const void *lock)
{
  StkContention *contention = lock != NULL ? stk_contention_find (lock) : NULL;

  return contention != NULL
                 && (contention->kind == STK_SYNC_RUNTIME_LOCK
                     || contention->kind == STK_SYNC_RUNTIME_RECURSIVE_LOCK)
             ? contention
             : NULL;
}

StkContention *
stk_runtime_lock_find_contention (const void *semaphore, const void **lock)
{
  const StkRuntime *runtime = stk_agent_runtime;
  StkContention *contention = find_contention (*lock = semaphore);

  return contention != NULL || runtime == NULL
             ? contention
             : find_contention (*lock = locate_lock (runtime, semaphore));
}
