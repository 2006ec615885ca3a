/* Turns registers and stack bytes into the addresses of a call stack.
 *
 * The rule for each code address is compiled from the module's call frame information (CFI) on
 * first use and kept in a cache that the caller owns. Nothing here allocates, locks, sets errno or
 * makes a system call, so all of it may run in a signal handler or inside malloc. Modules and
 * stacks are untrusted. docs/internals/unwinding.md has the method and its limits.
 */
#pragma once

#include "unwind/module.h"
#include "unwind/registers.h"

/* Rules by address and generation. Any number of threads and signal handlers may share one cache.
 * Zero bytes are an empty cache; only the pages that get used are touched. */
#define STK_UNWIND_CACHE_SLOTS 16384

typedef struct
{
  uint64_t words[2 * STK_UNWIND_CACHE_SLOTS];
} StkUnwindCache;

/* One address space. It is only read, and cheap to fill in for each stack. */
typedef struct
{
  StkUnwindCache *cache;

  /* Names this state of this address space among all that share the cache. Take a value not used
   * before when code is unmapped or replaced (dlclose, exec); added code needs no new one. */
  uint64_t generation;

  /* Returns whether @address is executable. If a file backs it, also fills in @module, which
   * arrives zeroed, and is left so for JIT code. Called only when the cache has no answer.
   * Code further than 4 KiB from every address asked about may be left as zeros. */
  bool (*find_module) (void *user_data, uint64_t address, StkUnwindModule *module);

  /* Only for a process that unwinds itself, else NULL: may this range, which lies within one page,
   * be read? Lets the unwinder leave the given stack (sigaltstack, coroutines), and recognise JIT
   * code that find_module does not know. */
  bool (*is_readable) (void *user_data, uint64_t address, size_t size);

  void *user_data;
} StkUnwinder;

/* @size bytes at @data hold what the target has at @address. For a copy, @address is the stack
 * pointer. For a live stack, @data and @address are both its lowest address; it may be empty. */
typedef struct
{
  const void *data;
  uint64_t address;
  size_t size;
} StkUnwindStack;

typedef enum
{
  STK_UNWIND_ROOT,      /* Whole: it ends where the program, thread or coroutine began. */
  STK_UNWIND_TRUNCATED, /* The next frame lies outside the stack bytes. */
  STK_UNWIND_NO_RULE,   /* No caller could be found that is certain enough. */
  STK_UNWIND_TOO_DEEP,  /* There are more frames than room for them. */
} StkUnwindEnd;

typedef struct
{
  uint32_t n_frames;
  StkUnwindEnd end;
  uint64_t last_sp; /* Of the outermost frame found: tells how much stack was needed. */
} StkUnwindResult;

/**
 * stk_unwind:
 * @registers: at least pc and sp. A frame pointer that is needed but unknown is searched for.
 * @frames: (out): the stack, innermost first; entries beyond the result's count are scratch
 *
 * The addresses are ready for look-up: a caller's is its return address minus one, while the first
 * frame, a frame that a signal interrupted and a trampoline that no call precedes are exact. The
 * first frame is always given. Needs under 3 KiB of stack, besides what the callbacks use.
 */
StkUnwindResult stk_unwind (const StkUnwinder *self,
                            const StkUnwindRegisters *registers,
                            const StkUnwindStack *stack,
                            uint64_t *frames,
                            uint32_t max_frames);
