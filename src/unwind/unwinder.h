/* The unwinder serves a process that walks its own stack and a recorder that has a copy of
 * another's. These types hide the difference: an address space behind callbacks, and stack bytes.
 */
#pragma once

#include "unwind/module.h"

/* Rules by address and generation. Any number of threads and signal handlers may share one cache.
 * Zero bytes are an empty cache. Each page that it touches costs a short process a fault, so it
 * starts with few slots, and takes more as it fills. Most rules are then found anew. */
#define STK_UNWIND_FIRST_CACHE_SLOTS 128
#define STK_UNWIND_CACHE_SLOTS 16384

typedef struct
{
  uint64_t more_slot_bits; /* of the mask for an index into the words */
  uint64_t n_inserted;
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

  /* Optional: reads the process's data, for the search for a link register's value. */
  bool (*read_data) (void *user_data, uint64_t address, void *buffer, size_t size);

  /* Optional: code whose frames the caller follows by other means. A return into it is the last
   * frame, and the stack counts as truncated. */
  uint64_t foreign_start;
  uint64_t foreign_size;
} StkUnwinder;

/* @size bytes at @data hold what the target has at @address. For a copy, @address is the stack
 * pointer. For a live stack, @data and @address are both its lowest address; it may be empty. */
typedef struct
{
  const void *data;
  uint64_t address;
  size_t size;

  /* Optional: the pc and return addresses that frame pointers gave when the copy was made. */
  const uint64_t *chain;
  uint32_t chain_length;
  /* Whether a stack with too many frames loses its middle, and not its outer end. */
  bool keeps_root;
  const StkArch *arch; /* NULL for the native one. */
} StkUnwindStack;

/* Stands for the frames that such a stack has lost. No code has this address. */
#define STK_UNWIND_OMITTED (UINT64_MAX - 1)

typedef enum
{
  STK_UNWIND_ROOT,      /* Whole: it ends where the program, thread or coroutine began. */
  STK_UNWIND_TRUNCATED, /* The next frame lies outside the stack bytes. */
  STK_UNWIND_NO_RULE,   /* No caller could be found that is certain enough. */
  STK_UNWIND_TOO_DEEP,  /* There are more frames than room for them. */
} StkUnwindEnd;
