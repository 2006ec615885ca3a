#include "agent/heap/allocator.h"

#include "agent/bindings.h"

#include <string.h>

static void *early_malloc (size_t size);
static void early_free (void *block);
static void *early_calloc (size_t count, size_t size);
static void *early_realloc (void *block, size_t size);

StkAllocator stk_allocator = { early_malloc, early_free, early_calloc, early_realloc };
StkAllocatorExtras stk_allocator_extras;

static const void *allocator_object;
static StkAllocatorKind allocator_kind;

static void *
early_malloc (size_t size)
{
  stk_agent_start ();
  return stk_allocator.malloc (size);
}

static void *
early_calloc (size_t count, size_t size)
{
  stk_agent_start ();
  return stk_allocator.calloc (count, size);
}

static void
early_free (void *block)
{
  stk_agent_start ();
  stk_allocator.free (block);
}

static void *
early_realloc (void *block, size_t size)
{
  stk_agent_start ();
  return stk_allocator.realloc (block, size);
}

static bool
is_missing (const char *symbol)
{
#define IS_MISSING(name) || (stk_allocator_extras.name == NULL && strcmp (symbol, #name) == 0)

  return stk_operators_is_missing (symbol) STK_OPTIONAL_FUNCTIONS (IS_MISSING);
}

static StkAllocatorKind
identify_allocator (void)
{
  if (stk_agent_is_preceded ("malloc"))
    return STK_ALLOCATOR_BUILT_IN;
  /* jemalloc as redis builds it, and Go's runtime. */
  if (stk_agent_is_preceded ("je_malloc") || stk_agent_is_preceded ("crosscall2"))
    return STK_ALLOCATOR_PRIVATE;
  return STK_ALLOCATOR_WRAPPED;
}

static void
resolve_extras (void)
{
  stk_allocator_extras.posix_memalign =
      stk_agent_find_next ("posix_memalign", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.aligned_alloc = stk_agent_find_next (
      "aligned_alloc", STK_ARCH_HAS_OLD_VERSIONS ? "GLIBC_2.16" : STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.memalign = stk_agent_find_next ("memalign", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.valloc = stk_agent_find_next ("valloc", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.pvalloc = stk_agent_find_next ("pvalloc", STK_ARCH_FIRST_GLIBC);

#define RESOLVE(name) STK_RESOLVE (stk_allocator_extras, name);
  STK_LIBC_FUNCTIONS (RESOLVE)
  /* Each failed look-up takes time. */
  if (stk_agent_find_object ((uintptr_t) stk_agent_find_next ("__errno_location", NULL))
      != allocator_object)
    {
      STK_OTHER_FUNCTIONS (RESOLVE)
    }
}

void
stk_allocator_resolve (void)
{
  /* glibc's libc_malloc_debug.so has no default versions. */
  stk_allocator.malloc = stk_agent_find_next ("malloc", STK_ARCH_FIRST_GLIBC);
  stk_allocator.free = stk_agent_find_next ("free", STK_ARCH_FIRST_GLIBC);
  stk_allocator.calloc = stk_agent_find_next ("calloc", STK_ARCH_FIRST_GLIBC);
  stk_allocator.realloc = stk_agent_find_next ("realloc", STK_ARCH_FIRST_GLIBC);
  allocator_object = stk_agent_find_object ((uintptr_t) stk_allocator.malloc);
  resolve_extras ();
  stk_operators_resolve (allocator_object);
  allocator_kind = identify_allocator ();
  stk_bindings_withdraw (is_missing);
}

StkAllocatorKind
stk_allocator_get_kind (void)
{
  return allocator_kind;
}

bool
stk_allocator_contains (const void *code)
{
  return stk_agent_find_object ((uintptr_t) code) == allocator_object;
}
