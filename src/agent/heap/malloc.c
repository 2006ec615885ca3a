/* The wrappers of the malloc family. */
#include "agent/heap/allocator.h"
#include "agent/heap/heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#define CALLER __builtin_return_address (0)

/* Programs built before glibc 2.26 may call it. */
STK_EXPORT void cfree (void *ptr);

typedef struct
{
  StkChoice choice;
  bool is_nested;
  const void *caller;
} Call;

static inline Call
begin_chosen_call (StkChoice choice, const void *caller)
{
  Call call = { choice, stk_heap_thread.is_in_allocator, caller };

  stk_heap_thread.is_in_allocator = true;
  atomic_signal_fence (memory_order_seq_cst);
  return call;
}

static inline Call
begin_call (size_t size, const void *caller)
{
  return begin_chosen_call (stk_heap_count (size, caller), caller);
}

static inline void *
end_call (Call call, void *block, size_t size)
{
  stk_heap_thread.is_in_allocator = call.is_nested;
  stk_heap_record_if_chosen (block, size, call.choice, call.caller);
  return block;
}

static __attribute__ ((noinline)) void *
malloc_slowly (size_t size, const void *caller)
{
  Call call = begin_chosen_call (stk_heap_choose (size, caller), caller);

  return end_call (call, stk_allocator.malloc (size), size);
}

STK_EXPORT void *
malloc (size_t size)
{
  if (STK_LIKELY (stk_countdown_passes (size)))
    return stk_allocator.malloc (size);
  return malloc_slowly (size, CALLER);
}

static __attribute__ ((noinline)) void
free_slowly (void *block)
{
  stk_heap_record_free (block);
  stk_allocator.free (block);
}

static inline void
free_block (void *block)
{
  if (STK_UNLIKELY (stk_live_may_contain (block)))
    free_slowly (block);
  else
    stk_allocator.free (block);
}

STK_EXPORT void
free (void *ptr)
{
  free_block (ptr);
}

void
cfree (void *ptr)
{
  free_block (ptr);
}

/* A product that overflows is left to the allocator to refuse. */
STK_EXPORT void *
calloc (size_t nmemb, size_t size)
{
  Call call = begin_call (nmemb * size, CALLER);

  return end_call (call, stk_allocator.calloc (nmemb, size), nmemb * size);
}

/* A null result for a size of zero means that the block was freed; otherwise it is still there. */
static __attribute__ ((noinline)) void *
reallocate_recorded (void *old, size_t size, const void *caller)
{
  StkFreeing freeing = stk_heap_begin_freeing (old);
  Call call = begin_call (size, caller);
  void *block = stk_allocator.realloc (old, size);

  stk_heap_thread.is_in_allocator = call.is_nested;
  stk_heap_end_freeing (&freeing, block != NULL || size == 0);
  return end_call (call, block, size);
}

static inline void *
reallocate (void *old, size_t size, const void *caller)
{
  Call call;

  if (STK_UNLIKELY (stk_live_may_contain (old)))
    return reallocate_recorded (old, size, caller);

  call = begin_call (size, caller);
  return end_call (call, stk_allocator.realloc (old, size), size);
}

STK_EXPORT void *
realloc (void *ptr, size_t size)
{
  return reallocate (ptr, size, CALLER);
}

STK_EXPORT void *
reallocarray (void *ptr, size_t nmemb, size_t size)
{
  size_t total;

  if (!__builtin_mul_overflow (nmemb, size, &total))
    return reallocate (ptr, total, CALLER);
  errno = ENOMEM;
  return NULL;
}

/* A thread's first allocation takes the slow path, and that starts the agent. So the extras are
 * known once a call has begun.
 */
STK_EXPORT int
posix_memalign (void **memptr, size_t alignment, size_t size)
{
  Call call = begin_call (size, CALLER);
  int result = stk_allocator_extras.posix_memalign (memptr, alignment, size);

  end_call (call, result == 0 ? *memptr : NULL, size);
  return result;
}

STK_EXPORT void *
aligned_alloc (size_t alignment, size_t size)
{
  Call call = begin_call (size, CALLER);

  return end_call (call, stk_allocator_extras.aligned_alloc (alignment, size), size);
}

STK_EXPORT void *
memalign (size_t alignment, size_t size)
{
  Call call = begin_call (size, CALLER);

  return end_call (call, stk_allocator_extras.memalign (alignment, size), size);
}

STK_EXPORT void *
valloc (size_t size)
{
  Call call = begin_call (size, CALLER);

  return end_call (call, stk_allocator_extras.valloc (size), size);
}

STK_EXPORT void *
pvalloc (size_t size)
{
  Call call = begin_call (size, CALLER);

  return end_call (call, stk_allocator_extras.pvalloc (size), size);
}

/* Each of these takes a block and at most two more integers. Where the allocator lacks one, only a
 * weak reference can have led here.
 */
#define DEFINE_FREE(name)                                                                          \
  STK_EXPORT void name (void *block, uintptr_t second, uintptr_t third);                           \
  void name (void *block, uintptr_t second, uintptr_t third)                                       \
  {                                                                                                \
    stk_agent_start ();                                                                            \
    stk_heap_before_free (block);                                                                  \
    if (stk_allocator_extras.name != NULL)                                                         \
      ((__typeof__ (name) *) stk_allocator_extras.name) (block, second, third);                    \
    else                                                                                           \
      stk_allocator.free (block);                                                                  \
  }

DEFINE_FREE (free_sized)
DEFINE_FREE (free_aligned_sized)
DEFINE_FREE (dallocx)
DEFINE_FREE (sdallocx)
DEFINE_FREE (__libc_free)
DEFINE_FREE (tc_free)
DEFINE_FREE (tc_free_sized)
DEFINE_FREE (mi_free)

/* The new block is not recorded, like those of the functions that go with these. */
#define DEFINE_PRIVATE_REALLOC(name)                                                               \
  STK_EXPORT void *name (void *old, size_t size);                                                  \
  void *name (void *old, size_t size)                                                              \
  {                                                                                                \
    StkFreeing freeing = stk_heap_begin_freeing (old);                                             \
    void *block;                                                                                   \
                                                                                                   \
    stk_agent_start ();                                                                            \
    block = stk_allocator_extras.name != NULL                                                      \
                ? ((__typeof__ (name) *) stk_allocator_extras.name) (old, size)                    \
                : stk_allocator.realloc (old, size);                                               \
    stk_heap_end_freeing (&freeing, block != NULL || size == 0);                                   \
    return block;                                                                                  \
  }

DEFINE_PRIVATE_REALLOC (__libc_realloc)
DEFINE_PRIVATE_REALLOC (tc_realloc)
DEFINE_PRIVATE_REALLOC (mi_realloc)

STK_EXPORT void *mallocx (size_t size, int flags);
STK_EXPORT void *rallocx (void *old, size_t size, int flags);
STK_EXPORT size_t xallocx (void *block, size_t size, size_t extra, int flags);

#define JEMALLOC(name) ((__typeof__ (name) *) stk_allocator_extras.name)

void *
mallocx (size_t size, int flags)
{
  Call call = begin_call (size, CALLER);

  return end_call (call, JEMALLOC (mallocx) != NULL ? JEMALLOC (mallocx) (size, flags) : NULL,
                   size);
}

void *
rallocx (void *old, size_t size, int flags)
{
  StkFreeing freeing = stk_heap_begin_freeing (old);
  Call call = begin_call (size, CALLER);
  void *block = JEMALLOC (rallocx) != NULL ? JEMALLOC (rallocx) (old, size, flags) : NULL;

  stk_heap_thread.is_in_allocator = call.is_nested;
  stk_heap_end_freeing (&freeing, block != NULL);
  return end_call (call, block, size);
}

/* It resizes in place, and returns a size below @size if it could not. */
size_t
xallocx (void *block, size_t size, size_t extra, int flags)
{
  StkFreeing freeing = stk_heap_begin_freeing (block);
  Call call = begin_call (size, CALLER);
  size_t new_size = JEMALLOC (xallocx) != NULL ? JEMALLOC (xallocx) (block, size, extra, flags) : 0;

  stk_heap_thread.is_in_allocator = call.is_nested;
  stk_heap_end_freeing (&freeing, new_size >= size);
  end_call (call, new_size >= size ? block : NULL, size);
  return new_size;
}
