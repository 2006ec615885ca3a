/* The program may bring any allocator. This finds the one that it
 * would have used without the agent. */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

/* Each may be called at any time. Until the real ones are known they start the agent. */
typedef struct
{
  void *(*malloc) (size_t size);
  void (*free) (void *block);
  void *(*calloc) (size_t count, size_t size);
  void *(*realloc) (void *block, size_t size);
} StkAllocator;

/* Other ways to get or release a block of malloc's: those of C23 and glibc, and those that only
 * jemalloc, tcmalloc or mimalloc have.
 */
#define STK_LIBC_FUNCTIONS(X)                                                                      \
  X (free_sized) X (free_aligned_sized) X (__libc_free) X (__libc_realloc)
#define STK_OTHER_FUNCTIONS(X)                                                                     \
  X (mallocx)                                                                                      \
  X (rallocx)                                                                                      \
  X (xallocx)                                                                                      \
  X (dallocx) X (sdallocx) X (tc_free) X (tc_free_sized) X (tc_realloc) X (mi_free) X (mi_realloc)
#define STK_OPTIONAL_FUNCTIONS(X) STK_LIBC_FUNCTIONS (X) STK_OTHER_FUNCTIONS (X)

/* These are set once the agent has started, and may be NULL. */
typedef struct
{
  int (*posix_memalign) (void **block, size_t alignment, size_t size);
  void *(*aligned_alloc) (size_t alignment, size_t size);
  void *(*memalign) (size_t alignment, size_t size);
  void *(*valloc) (size_t size);
  void *(*pvalloc) (size_t size);
#define STK_DECLARE_OPTIONAL(name) void *(name);
  STK_OPTIONAL_FUNCTIONS (STK_DECLARE_OPTIONAL)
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
