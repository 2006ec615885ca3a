/* The wrappers of OpenMP's critical sections, in GCC's runtime and in LLVM's. Both spin, and then
 * sleep, on x86-64 by a bare instruction, so nothing below them would tell of a whole wait. Neither
 * can be tried without waiting, so the threads in and before each section are counted here.
 */
#include "agent/locks/openmp.h"

#include "agent/bindings.h"
#include "agent/locks/waits.h"

#include <string.h>

#define SECTION_BITS 7
#define N_SECTIONS (1 << SECTION_BITS)

void GOMP_critical_start (void);
void GOMP_critical_end (void);
void GOMP_critical_name_start (void **name);
void GOMP_critical_name_end (void **name);
void __kmpc_critical (void *location, int32_t thread, void *name);
void __kmpc_critical_with_hint (void *location, int32_t thread, void *name, uint32_t hint);
void __kmpc_end_critical (void *location, int32_t thread, void *name);

#define FUNCTIONS(X)                                                                               \
  X (GOMP_critical_start)                                                                          \
  X (GOMP_critical_end)                                                                            \
  X (GOMP_critical_name_start)                                                                     \
  X (GOMP_critical_name_end)                                                                       \
  X (__kmpc_critical)                                                                              \
  X (__kmpc_critical_with_hint)                                                                    \
  X (__kmpc_end_critical)

#define FIELD(name) __typeof__ (name) *(name);
#define RESOLVE(name) STK_RESOLVE (real, name);
#define IS_MISSING(name) || (real.name == NULL && strcmp (symbol, #name) == 0)

typedef struct
{
  _Alignas(64) const void *_Atomic lock;
  _Atomic int32_t n_users;
} Section;

static struct
{
  FUNCTIONS (FIELD)
} real;

static Section sections[N_SECTIONS] STK_TABLE;

/* LLVM's runtime builds some of these functions on the others. */
static STK_THREAD_LOCAL bool is_inside;

static bool
is_missing (const char *symbol)
{
  return false FUNCTIONS (IS_MISSING);
}

static __attribute__ ((cold)) void
find_real (void)
{
  FUNCTIONS (RESOLVE)
}

void
stk_openmp_resolve (void)
{
  find_real ();
  stk_bindings_withdraw (is_missing);
}

bool
stk_openmp_is_inside (void)
{
  return is_inside;
}

/* NULL if there are too many. */
static Section *
find_section (const void *lock)
{
  size_t first = stk_hash_address (lock, SECTION_BITS);

  for (size_t i = 0; i < N_SECTIONS; i++)
    {
      Section *self = &sections[(first + i) % N_SECTIONS];
      const void *known = self->lock;

      if (known == NULL && atomic_compare_exchange_strong (&self->lock, &known, lock))
        return self;
      if (known == lock)
        return self;
    }
  return NULL;
}

static StkWaitToken
arrive (const void *lock, const void *caller)
{
  Section *section = find_section (lock);

  is_inside = true;
  return section != NULL && section->n_users++ > 0
             ? stk_wait_begin (lock, STK_SYNC_FUTEX_MUTEX, 0, 0, caller)
             : 0;
}

static void
enter (const void *lock, StkWaitToken token)
{
  if (token != 0)
    stk_wait_end (token, STK_OUTCOME_ACQUIRED);
  stk_held_add (lock, 0);
  is_inside = false;
}

static StkClaim
prepare_to_leave (const void *lock)
{
  Section *section = find_section (lock);
  StkContention *contention;

  is_inside = true;
  stk_held_remove (lock);
  if (section == NULL || --section->n_users == 0
      || (contention = stk_contention_find (lock)) == NULL)
    return (StkClaim){ 0 };
  return stk_contention_claim (contention);
}

static void
leave (const void *lock, const StkClaim *claim)
{
  is_inside = false;
  stk_claim_send (claim, lock, STK_SYNC_FUTEX_MUTEX, 0);
}

/* A library's constructor may get here before the agent has started. */
#define WRAP_START(name, lock, ...)                                                                \
  if (STK_UNLIKELY (real.name == NULL))                                                            \
    find_real ();                                                                                  \
  if (is_inside)                                                                                   \
    return real.name (__VA_ARGS__);                                                                \
  StkWaitToken token = arrive (lock, STK_CALLER);                                                  \
  real.name (__VA_ARGS__);                                                                         \
  enter (lock, token)

#define WRAP_END(name, lock, ...)                                                                  \
  if (is_inside)                                                                                   \
    return real.name (__VA_ARGS__);                                                                \
  StkClaim claim = prepare_to_leave (lock);                                                        \
  real.name (__VA_ARGS__);                                                                         \
  leave (lock, &claim)

/* The section without a name has no address that the runtime would tell. */
#define UNNAMED ((const void *) real.GOMP_critical_start)

STK_EXPORT void
GOMP_critical_start (void)
{
  WRAP_START (GOMP_critical_start, UNNAMED);
}

STK_EXPORT void
GOMP_critical_end (void)
{
  WRAP_END (GOMP_critical_end, UNNAMED);
}

STK_EXPORT void
GOMP_critical_name_start (void **name)
{
  WRAP_START (GOMP_critical_name_start, name, name);
}

STK_EXPORT void
GOMP_critical_name_end (void **name)
{
  WRAP_END (GOMP_critical_name_end, name, name);
}

STK_EXPORT void
__kmpc_critical (void *location, int32_t thread, void *name)
{
  WRAP_START (__kmpc_critical, name, location, thread, name);
}

STK_EXPORT void
__kmpc_critical_with_hint (void *location, int32_t thread, void *name, uint32_t hint)
{
  WRAP_START (__kmpc_critical_with_hint, name, location, thread, name, hint);
}

STK_EXPORT void
__kmpc_end_critical (void *location, int32_t thread, void *name)
{
  WRAP_END (__kmpc_end_critical, name, location, thread, name);
}
