/* The kernel counts a process's reads and writes, but not how often it asks about a file by name.
 * These wrappers only count that, and pass the number on as a counter.
 */
#include "agent/agent.h"
#include "agent/bindings.h"
#include "agent/stoker.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#define CALLS_BETWEEN_LOOKS 128
#define INTERVAL_NS 20000000

/* None takes more than five integers or pointers. */
#define FUNCTIONS(X)                                                                               \
  X (access)                                                                                       \
  X (faccessat) X (fstatat) X (fstatat64) X (lstat) X (lstat64) X (stat) X (stat64) X (statx)

typedef int (*Function) (long, long, long, long, long);

#define ID(name) ID_##name,
#define NAME(name) #name,

enum
{
  FUNCTIONS (ID) N_FUNCTIONS
};

extern const StkAnnotations stk_agent_annotations_1;

static const char *const names[N_FUNCTIONS] = { FUNCTIONS (NAME) };
static Function real[N_FUNCTIONS];
static _Atomic uint64_t n_calls, told_ns;

static Function
find (int id)
{
  return real[id] = (Function) stk_agent_find_next (names[id], NULL);
}

__attribute__ ((cold, noinline)) static void
tell (uint64_t count)
{
  int saved_errno = errno;
  uint64_t now_ns = stk_agent_now_ns ();

  if (now_ns - atomic_load_explicit (&told_ns, memory_order_relaxed) >= INTERVAL_NS)
    {
      atomic_store_explicit (&told_ns, now_ns, memory_order_relaxed);
      stk_agent_annotations_1.counter ("I/O", "File Lookups", (double) count);
    }
  errno = saved_errno;
}

static inline Function
count_call (int id)
{
  if (stk_agent_records (STK_FEATURE_WAKEUPS))
    {
      uint64_t count = atomic_fetch_add_explicit (&n_calls, 1, memory_order_relaxed) + 1;

      if (count % CALLS_BETWEEN_LOOKS == 0)
        tell (count);
    }
  return STK_LIKELY (real[id] != NULL) ? real[id] : find (id);
}

#define DEFINE(name)                                                                               \
  STK_EXPORT int wrap_##name (long a, long b, long c, long d, long e) __asm__(#name);              \
  int wrap_##name (long a, long b, long c, long d, long e)                                         \
  {                                                                                                \
    return count_call (ID_##name) (a, b, c, d, e);                                                 \
  }

FUNCTIONS (DEFINE)

static bool
is_missing (const char *name)
{
  for (int id = 0; id < N_FUNCTIONS; id++)
    if (real[id] == NULL && strcmp (name, names[id]) == 0)
      return true;
  return false;
}

/* Before glibc 2.33, most of them are not in the shared library. */
static void
resolve (void)
{
  bool has_all = true;

  for (int id = 0; id < N_FUNCTIONS; id++)
    has_all &= find (id) != NULL;
  if (!has_all)
    stk_bindings_withdraw (is_missing);
}

const StkAgentHooks stk_file_lookups_hooks = { .resolve = resolve, .feature = STK_FEATURE_WAKEUPS };
