/* The allocator that the program would have used without the agent. */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

/* Each may be called at any time. Until the real ones are known they start the agent, and serve the
 * loader's calls that come of that from a small arena.
 */
typedef struct
{
  void *(*malloc) (size_t size);
  void (*free) (void *block);
  void *(*calloc) (size_t count, size_t size);
  void *(*realloc) (void *block, size_t size);
} StkAllocator;

/* These are set once the agent has started, and may be NULL. */
typedef struct
{
  int (*posix_memalign) (void **block, size_t alignment, size_t size);
  void *(*aligned_alloc) (size_t alignment, size_t size);
  void *(*memalign) (size_t alignment, size_t size);
  void *(*valloc) (size_t size);
  void *(*pvalloc) (size_t size);
  void (*free_sized) (void *block, size_t size);
  void (*free_aligned_sized) (void *block, size_t alignment, size_t size);
  void (*dallocx) (void *block, int flags);
  void (*sdallocx) (void *block, size_t size, int flags);
} StkAllocatorExtras;

extern StkAllocator stk_allocator;
extern StkAllocatorExtras stk_allocator_extras;

void stk_allocator_resolve (void);
StkAllocatorKind stk_allocator_get_kind (void);
/* Whether @code is in the library that defines malloc. */
bool stk_allocator_contains (const void *code);

/* operators.c, for stk_allocator_resolve() */
void stk_operators_resolve (const void *allocator_object);
bool stk_operators_is_missing (const char *symbol);

#pragma GCC visibility pop
