/* CPython takes its small objects from arenas of its own, so malloc sees none of them. This wraps
 * that allocator, through CPython's interface for the purpose.
 *
 * A wrapper costs a loop over integers a fifth of its time, so frees get none. A block that is
 * sampled is moved out to malloc instead. CPython then gives it back to free(), as it does any
 * block that lies in no arena. Only where a hook comes in between are frees wrapped too.
 *
 * Start-up may replace the allocator, as `-X dev` does. So the arenas' allocator is wrapped first,
 * and its first call, which comes after that, puts the real wrappers in.
 */
#include "runtimes/cpython/cpython.h"

#include "agent/heap/heap.h"
#include "agent/runtime/own-memory.h"
#include "agent/runtime/runtime.h"
#include <string.h>

/* A larger block goes to malloc. With debugging hooks, so does one that their guards make so. */
#define MAX_SMALL_SIZE 512
#define GUARD_SIZE (3 * sizeof (size_t))
/* The arenas' allocator also gives smaller pieces, for frames. */
#define MIN_ARENA_SIZE (256 << 10)

enum
{
  DOMAIN_MEM = 1,
  DOMAIN_OBJ = 2,
};

/* PyMemAllocatorEx */
typedef struct
{
  void *context;
  void *(*malloc) (void *context, size_t size);
  void *(*calloc) (void *context, size_t count, size_t size);
  void *(*realloc) (void *context, void *block, size_t size);
  void (*free) (void *context, void *block);
} Allocator;

/* PyObjectArenaAllocator */
typedef struct
{
  void *context;
  void *(*allocate) (void *context, size_t size);
  void (*free) (void *context, void *arena, size_t size);
} ArenaAllocator;

static struct
{
  void (*PyMem_GetAllocator) (int domain, Allocator *allocator);
  void (*PyMem_SetAllocator) (int domain, Allocator *allocator);
  void (*PyObject_GetArenaAllocator) (ArenaAllocator *allocator);
  void (*PyObject_SetArenaAllocator) (ArenaAllocator *allocator);
} python;

/* The wrappers keep each domain's context, so that they can end in a jump. */
static Allocator real;
static ArenaAllocator real_arenas;
static size_t max_small_size;
static bool moves_blocks;
static atomic_bool is_wrapped;

static inline bool
is_small (size_t size)
{
  return size - 1 < max_small_size;
}

/* Asks for a large block, and shrinks it. Tells how many bytes malloc's wrappers would have
 * counted. */
static void *
allocate_outside_arenas (void *context, size_t size, uint64_t *n_counted)
{
  uint64_t bytes_left = stk_countdown.bytes_left;
  void *block, *shrunk;

  stk_countdown.bytes_left = UINT64_MAX;
  block = real.malloc (context, MAX_SMALL_SIZE + 1);
  shrunk = block != NULL ? real.realloc (context, block, size) : NULL;
  *n_counted = UINT64_MAX - stk_countdown.bytes_left;
  stk_countdown.bytes_left = bytes_left;
  return shrunk != NULL ? shrunk : block;
}

/* For a new small block that the countdown did not let pass. Returns where it is now. */
static __attribute__ ((noinline)) void *
sample (void *context, void *block, size_t size)
{
  StkChoice choice;
  uint64_t n_counted;
  void *moved;

  if (!moves_blocks || block == NULL)
    {
      stk_heap_report_allocation (block, size, 0);
      return block;
    }

  choice = stk_heap_choose (size, __builtin_return_address (0));
  if ((!choice.is_for_recorder && choice.profiler_total == 0)
      || (moved = allocate_outside_arenas (context, size, &n_counted)) == NULL)
    return block;

  memcpy (moved, block, size);
  real.free (context, block);
  stk_heap_record (moved, size, choice, __builtin_return_address (0));
  return moved;
}

static __attribute__ ((noinline)) void *
malloc_slowly (void *context, size_t size)
{
  return sample (context, real.malloc (context, size), size);
}

static void *
wrap_malloc (void *context, size_t size)
{
  if (STK_LIKELY (is_small (size)) && STK_UNLIKELY (!stk_countdown_passes (size)))
    return malloc_slowly (context, size);
  return real.malloc (context, size);
}

static void *
wrap_calloc (void *context, size_t count, size_t size)
{
  void *block = real.calloc (context, count, size);

  if (is_small (count * size) && !stk_countdown_passes (count * size))
    return sample (context, block, count * size);
  return block;
}

static __attribute__ ((noinline)) void
free_slowly (void *context, void *block)
{
  stk_heap_report_free (block, 0);
  real.free (context, block);
}

static void
wrap_free (void *context, void *block)
{
  if (STK_UNLIKELY (stk_live_may_contain (block)))
    free_slowly (context, block);
  else
    real.free (context, block);
}

/* A large block stays with malloc however it shrinks, and then malloc's wrapper has counted it. An
 * arena's block is given to no other thread before this one lets go of the GIL.
 */
static void *
wrap_realloc (void *context, void *old, size_t size)
{
  uint64_t bytes_left = stk_countdown.bytes_left;
  void *block = real.realloc (context, old, size);

  if (!moves_blocks && block != NULL && stk_live_may_contain (old))
    stk_heap_report_free (old, 0);
  if (is_small (size) && bytes_left == stk_countdown.bytes_left && !stk_countdown_passes (size)
      && stk_live_find ((uintptr_t) block, 0).place == NULL)
    return sample (context, block, size);
  return block;
}

static void
wrap_domain (int domain)
{
  Allocator allocator;

  python.PyMem_GetAllocator (domain, &allocator);
  if (allocator.malloc == real.malloc)
    python.PyMem_SetAllocator (domain,
                               &(Allocator){ allocator.context, wrap_malloc, wrap_calloc,
                                             wrap_realloc, moves_blocks ? real.free : wrap_free });
}

/* A hook that adds to a block, or another allocator than malloc, shows in what is counted. */
static bool
does_malloc_get_large_blocks (void)
{
  uint64_t n_counted;

  real.free (real.context, allocate_outside_arenas (real.context, 1, &n_counted));
  return n_counted == MAX_SMALL_SIZE + 1 + 1;
}

static void *
allocate_arena (void *context, size_t size)
{
  if (size >= MIN_ARENA_SIZE && !atomic_exchange (&is_wrapped, true))
    {
      python.PyMem_GetAllocator (DOMAIN_OBJ, &real);
      max_small_size = MAX_SMALL_SIZE - (real.context != NULL ? GUARD_SIZE : 0);
      moves_blocks = does_malloc_get_large_blocks ();
      wrap_domain (DOMAIN_MEM);
      wrap_domain (DOMAIN_OBJ);
    }
  return real_arenas.allocate (context, size);
}

/* It takes a lock of CPython's. */
static void
wrap_arenas (void)
{
  const StkRuntime *runtime = stk_agent_confirm_runtime ();
  StkDynamicSymbols symbols;
  ArenaAllocator arenas;

#define FIND(name) (python.name = (void *) stk_dynamic_symbols_find (&symbols, #name).address)
  if (runtime == NULL || runtime->klass != &stk_cpython_class
      || !stk_dynamic_symbols_init (&symbols, &stk_trusted_memory, runtime->start)
      || !FIND (PyMem_GetAllocator) || !FIND (PyMem_SetAllocator)
      || !FIND (PyObject_GetArenaAllocator) || !FIND (PyObject_SetArenaAllocator))
    return;
#undef FIND

  python.PyObject_GetArenaAllocator (&arenas);
  if (arenas.allocate == allocate_arena)
    return;

  real_arenas = arenas;
  is_wrapped = false;
  arenas.allocate = allocate_arena;
  python.PyObject_SetArenaAllocator (&arenas);
}

static void
on_runtime_found (StkWriter *writer)
{
  if (stk_agent.has_started)
    stk_heap_defer_until_runtime_allocates (wrap_arenas);
  else
    wrap_arenas ();
}

const StkAgentHooks stk_cpython_heap_hooks = {
  .feature = STK_FEATURE_HEAP,
  .runtime_found = on_runtime_found,
};
