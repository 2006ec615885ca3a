/* The agent runs inside a program that must not notice it, so it uses no GLib, and of libc only
 * what imports.txt lists. These take the place of their macros.
 */
#pragma once

#include "protocol/kernel.h"

#include <stdatomic.h>

#define STK_EXPORT __attribute__ ((visibility ("default")))
/* It comes out of each thread's stack, so keep it small. */
#define STK_THREAD_LOCAL __thread __attribute__ ((tls_model ("initial-exec")))
/* For a large variable that starts as zeros. These lie apart, so that the small ones share a few
 * pages: each page that a process touches costs it a fault.
 */
#define STK_TABLE __attribute__ ((section (".noinit")))
#define STK_LIKELY(condition) __builtin_expect (!!(condition), 1)
#define STK_UNLIKELY(condition) __builtin_expect (!!(condition), 0)
#define STK_N_ELEMENTS(array) (sizeof (array) / sizeof *(array))

/* The linker's names for the start of the agent and the ends of its code and its data. */
extern const char __ehdr_start[] __attribute__ ((visibility ("hidden")));
extern const char _etext[] __attribute__ ((visibility ("hidden")));
extern const char _end[] __attribute__ ((visibility ("hidden")));

/* Whether @address is in the agent's own code. */
static inline bool
stk_agent_contains (uintptr_t address)
{
  return address - (uintptr_t) __ehdr_start < (uintptr_t) _etext - (uintptr_t) __ehdr_start;
}

/* Sets the lowest clear bit of the first @n_bits, which keeps the pages in use few. Or gives -1. */
static inline int
stk_take_bit (_Atomic uint64_t *words, size_t n_bits)
{
  for (size_t first = 0; first < n_bits; first += 64, words++)
    {
      uint64_t word = atomic_load_explicit (words, memory_order_relaxed);
      size_t bit;

      while (word != UINT64_MAX && first + (bit = __builtin_ctzll (~word)) < n_bits)
        if (atomic_compare_exchange_weak (words, &word, word | UINT64_C (1) << bit))
          return (int) (first + bit);
    }
  return -1;
}

/* Turns the result of stk_syscall() into that of a function of libc. */
static inline long
stk_set_errno (long result)
{
  if (result >= 0)
    return result;
  errno = (int) -result;
  return -1;
}

static inline uint64_t
stk_mix (uint64_t state, uint64_t word)
{
  unsigned __int128 product = (unsigned __int128) (state ^ word) * 0x9e3779b97f4a7c15U;

  return (uint64_t) product ^ (uint64_t) (product >> 64);
}
