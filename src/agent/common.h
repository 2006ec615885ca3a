/* The agent runs inside a program that must not notice it, so it uses no GLib, and of libc only
 * what imports.txt lists. These take the place of their macros.
 */
#pragma once

#include "protocol/kernel.h"

#include <stdatomic.h>

#define STK_EXPORT __attribute__ ((visibility ("default")))
/* It comes out of each thread's stack, so keep it small. */
#define STK_THREAD_LOCAL __thread __attribute__ ((tls_model ("initial-exec")))
#define STK_LIKELY(condition) __builtin_expect (!!(condition), 1)
#define STK_UNLIKELY(condition) __builtin_expect (!!(condition), 0)
#define STK_N_ELEMENTS(array) (sizeof (array) / sizeof *(array))

/* The linker's names for the start of the agent and the end of its code. */
extern const char __ehdr_start[] __attribute__ ((visibility ("hidden")));
extern const char __etext[] __attribute__ ((visibility ("hidden")));

/* Whether @address is in the agent's own code. */
static inline bool
stk_agent_contains (uintptr_t address)
{
  return address - (uintptr_t) __ehdr_start < (uintptr_t) __etext - (uintptr_t) __ehdr_start;
}

static inline uint64_t
stk_mix (uint64_t state, uint64_t word)
{
  unsigned __int128 product = (unsigned __int128) (state ^ word) * 0x9e3779b97f4a7c15U;

  return (uint64_t) product ^ (uint64_t) (product >> 64);
}
