#include "agent/heap/allocator.h"

#include "agent/bindings.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define ARENA_ALIGNMENT 16

static void *early_malloc (size_t size);
static void early_free (void *block);
static void *early_calloc (size_t count, size_t size);
static void *early_realloc (void *block, size_t size);

StkAllocator stk_allocator = { early_malloc, early_free, early_calloc, early_realloc };
StkAllocatorExtras stk_allocator_extras;

static StkAllocator real;
static const void *allocator_object;
static StkAllocatorKind allocator_kind;

/* Each block has its size before it. Nothing is reused, so all is zero. */
static _Alignas(ARENA_ALIGNMENT) char arena[256 * 1024] STK_TABLE;
static size_t arena_used;
static _Atomic size_t n_arena_blocks;

static bool
is_in_arena (const void *block)
{
  return (uintptr_t) block - (uintptr_t) arena < sizeof arena;
}

static void *
take_from_arena (size_t size)
{
  size_t room = sizeof arena - arena_used;
  char *block = arena + arena_used + ARENA_ALIGNMENT;

  if (size >= room || room - size < (size_t) 2 * ARENA_ALIGNMENT)
    {
      errno = ENOMEM;
      return NULL;
    }

  ((size_t *) block)[-1] = size;
  arena_used += (size / ARENA_ALIGNMENT + 2) * ARENA_ALIGNMENT;
  n_arena_blocks++;
  return block;
}

static void *
early_malloc (size_t size)
{
  stk_agent_start ();
  return real.malloc != NULL ? real.malloc (size) : take_from_arena (size);
}

static void *
early_calloc (size_t count, size_t size)
{
  size_t total;

  stk_agent_start ();
  if (real.calloc != NULL)
    return real.calloc (count, size);
  return take_from_arena (__builtin_mul_overflow (count, size, &total) ? SIZE_MAX : total);
}

static void
early_free (void *block)
{
  if (is_in_arena (block))
    n_arena_blocks--;
  else if (block != NULL)
    {
      stk_agent_start ();
      if (real.free != NULL)
        real.free (block);
    }
}

static void *
early_realloc (void *block, size_t size)
{
  size_t old_size;
  void *moved;

  stk_agent_start ();
  if (!is_in_arena (block))
    return real.realloc != NULL ? real.realloc (block, size) : take_from_arena (size);

  old_size = ((size_t *) block)[-1];
  moved = early_malloc (size);
  if (moved != NULL)
    {
      memcpy (moved, block, old_size < size ? old_size : size);
      early_free (block);
    }
  return moved;
}

static bool
is_missing (const char *symbol)
{
#define IS_MISSING(name) || (stk_allocator_extras.name == NULL && strcmp (symbol, #name) == 0)

  return stk_operators_is_missing (symbol) STK_OPTIONAL_FUNCTIONS (IS_MISSING);
}

/* A program that merely takes a function's address has an undefined symbol with a value. */
static bool
is_defined_before_agent (const char *name)
{
  void *function = stk_agent_look_up (RTLD_DEFAULT, name, NULL);
  const Elf64_Sym *symbol = NULL;
  Dl_info info;

  return function != NULL && !stk_agent_contains ((uintptr_t) function)
         && function != stk_agent_find_next (name, NULL)
         && dladdr1 (function, &info, (void **) &symbol, RTLD_DL_SYMENT) != 0 && symbol != NULL
         && symbol->st_shndx != SHN_UNDEF;
}

static StkAllocatorKind
identify_allocator (void)
{
  if (is_defined_before_agent ("malloc"))
    return STK_ALLOCATOR_BUILT_IN;
  /* jemalloc as redis builds it, and Go's runtime. */
  if (is_defined_before_agent ("je_malloc") || is_defined_before_agent ("crosscall2"))
    return STK_ALLOCATOR_PRIVATE;
  return STK_ALLOCATOR_WRAPPED;
}

/* glibc's libc_malloc_debug.so has only versioned symbols, which a plain look-up passes over. */
static void *
find_function (const char *name, const char *version)
{
  void *function = stk_agent_find_next (name, NULL);
  bool is_libcs =
      stk_agent_find_object ((uintptr_t) function)
      == stk_agent_find_object ((uintptr_t) stk_agent_find_next ("__errno_location", NULL));
  void *versioned = is_libcs ? stk_agent_find_next (name, version) : NULL;

  return versioned != NULL ? versioned : function;
}

static void
resolve_extras (void)
{
  stk_allocator_extras.posix_memalign = find_function ("posix_memalign", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.aligned_alloc = find_function (
      "aligned_alloc", STK_ARCH_HAS_OLD_VERSIONS ? "GLIBC_2.16" : STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.memalign = find_function ("memalign", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.valloc = find_function ("valloc", STK_ARCH_FIRST_GLIBC);
  stk_allocator_extras.pvalloc = find_function ("pvalloc", STK_ARCH_FIRST_GLIBC);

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
  StkAllocator found;

  found.malloc = find_function ("malloc", STK_ARCH_FIRST_GLIBC);
  found.free = find_function ("free", STK_ARCH_FIRST_GLIBC);
  found.calloc = find_function ("calloc", STK_ARCH_FIRST_GLIBC);
  found.realloc = find_function ("realloc", STK_ARCH_FIRST_GLIBC);
  allocator_object = stk_agent_find_object ((uintptr_t) found.malloc);
  resolve_extras ();
  stk_operators_resolve (allocator_object);
  allocator_kind = identify_allocator ();
  stk_bindings_withdraw (is_missing);

  real = found;
  stk_allocator.malloc = real.malloc;
  stk_allocator.calloc = real.calloc;
  if (n_arena_blocks == 0)
    stk_allocator = real;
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
