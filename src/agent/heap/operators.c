/* The wrappers of C++'s operator new and operator delete.
 *
 * Those of a C++ runtime call malloc and free, which count them, so they are only passed on. Those
 * of jemalloc or tcmalloc are counted here. Every form takes at most three integers or pointers, so
 * one signature serves for all. Exceptions pass through, and nothing here needs cleaning up.
 */
#include "agent/heap/allocator.h"
#include "agent/heap/heap.h"

#include <stdlib.h>
#include <string.h>

/* The mangled name, and whether the second argument is an alignment. */
#define FOR_EACH_NEW(X)                                                                            \
  X (_Znwm, false)                                                                                 \
  X (_Znam, false)                                                                                 \
  X (_ZnwmRKSt9nothrow_t, false)                                                                   \
  X (_ZnamRKSt9nothrow_t, false)                                                                   \
  X (_ZnwmSt11align_val_t, true)                                                                   \
  X (_ZnamSt11align_val_t, true)                                                                   \
  X (_ZnwmSt11align_val_tRKSt9nothrow_t, true)                                                     \
  X (_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define FOR_EACH_DELETE(X)                                                                         \
  X (_ZdlPv, false)                                                                                \
  X (_ZdaPv, false)                                                                                \
  X (_ZdlPvm, false)                                                                               \
  X (_ZdaPvm, false)                                                                               \
  X (_ZdlPvRKSt9nothrow_t, false)                                                                  \
  X (_ZdaPvRKSt9nothrow_t, false)                                                                  \
  X (_ZdlPvSt11align_val_t, true)                                                                  \
  X (_ZdaPvSt11align_val_t, true)                                                                  \
  X (_ZdlPvmSt11align_val_t, false)                                                                \
  X (_ZdaPvmSt11align_val_t, false)                                                                \
  X (_ZdlPvSt11align_val_tRKSt9nothrow_t, true)                                                    \
  X (_ZdaPvSt11align_val_tRKSt9nothrow_t, true)

#define AS_INDEX(name, is_aligned) INDEX##name,
#define AS_NAME(name, is_aligned) #name,

enum
{
  FOR_EACH_NEW (AS_INDEX) FOR_EACH_DELETE (AS_INDEX) N_OPERATORS
};

typedef void *New (size_t size, uintptr_t second, uintptr_t third);
typedef void Delete (void *block, uintptr_t second, uintptr_t third);

typedef struct
{
  void *passed_on; /* the real one, unless it is counted */
  void *counted;
} Operator;

static const char *const names[N_OPERATORS] = { FOR_EACH_NEW (AS_NAME) FOR_EACH_DELETE (AS_NAME) };
static Operator operators[N_OPERATORS];

void
stk_operators_resolve (const void *allocator_object)
{
  for (int i = 0; i < N_OPERATORS; i++)
    {
      void *function = stk_agent_find_next (names[i], NULL);

      /* A C program has none, and each failed look-up takes time. */
      if (function == NULL && i == INDEX_Znwm)
        return;
      if (function != NULL && stk_agent_find_object ((uintptr_t) function) == allocator_object)
        operators[i].counted = function;
      else
        operators[i].passed_on = function;
    }
}

bool
stk_operators_is_missing (const char *symbol)
{
  for (int i = 0; symbol[0] == '_' && i < N_OPERATORS; i++)
    if (strcmp (symbol, names[i]) == 0)
      return operators[i].passed_on == NULL && operators[i].counted == NULL;
  return false;
}

static void *
count_new (size_t size, uintptr_t second, uintptr_t third, New *function, const void *caller)
{
  StkChoice choice = stk_heap_count (size, caller);
  bool is_nested = stk_heap_thread.is_in_allocator;
  void *block;

  stk_heap_thread.is_in_allocator = true;
  block = function (size, second, third);
  stk_heap_thread.is_in_allocator = is_nested;
  stk_heap_record_if_chosen (block, size, choice, caller);
  return block;
}

/* With nothing to wrap, only a weak reference can have led here. */
static __attribute__ ((noinline, cold)) void *
new_at_start (size_t size, uintptr_t second, uintptr_t third, int index, bool is_aligned)
{
  const Operator *self = &operators[index];

  stk_agent_start ();
  if (self->passed_on != NULL)
    return ((New *) self->passed_on) (size, second, third);
  if (self->counted != NULL)
    return count_new (size, second, third, self->counted, NULL);
  return is_aligned ? aligned_alloc (second, size) : malloc (size);
}

static __attribute__ ((noinline)) void
delete_slowly (void *block, uintptr_t second, uintptr_t third, int index)
{
  const Operator *self = &operators[index];

  stk_agent_start ();
  if (self->passed_on != NULL)
    ((Delete *) self->passed_on) (block, second, third);
  else if (self->counted == NULL)
    free (block);
  else
    {
      stk_heap_before_free (block);
      ((Delete *) self->counted) (block, second, third);
    }
}

#define DEFINE_NEW(name, is_aligned)                                                               \
  STK_EXPORT New name;                                                                             \
  void *name (size_t size, uintptr_t second, uintptr_t third)                                      \
  {                                                                                                \
    const Operator *self = &operators[INDEX##name];                                                \
                                                                                                   \
    if (self->passed_on != NULL)                                                                   \
      return ((New *) self->passed_on) (size, second, third);                                      \
    if (self->counted != NULL)                                                                     \
      return count_new (size, second, third, self->counted, __builtin_return_address (0));         \
    return new_at_start (size, second, third, INDEX##name, is_aligned);                            \
  }

#define DEFINE_DELETE(name, is_aligned)                                                            \
  STK_EXPORT Delete name;                                                                          \
  void name (void *block, uintptr_t second, uintptr_t third)                                       \
  {                                                                                                \
    const Operator *self = &operators[INDEX##name];                                                \
                                                                                                   \
    if (self->passed_on != NULL)                                                                   \
      ((Delete *) self->passed_on) (block, second, third);                                         \
    else if (self->counted != NULL && !stk_live_may_contain (block))                               \
      ((Delete *) self->counted) (block, second, third);                                           \
    else                                                                                           \
      delete_slowly (block, second, third, INDEX##name);                                           \
  }

FOR_EACH_NEW (DEFINE_NEW)
FOR_EACH_DELETE (DEFINE_DELETE)
