/* An interpreter publishes pointers before it has filled them in, and frees a thread's state from
 * another thread. A plain read would then crash the program, so the kernel does the copying.
 */
#pragma once

#include "agent/common.h"
#include "runtimes/memory.h"

#pragma GCC visibility push(hidden)

/* In a copy, the user data may point to a uint32_t that counts the system calls. */
extern const StkMemory stk_own_memory;
/* Reads directly: only for addresses that are known to be mapped, and to stay so. */
extern const StkMemory stk_trusted_memory;

#pragma GCC visibility pop
