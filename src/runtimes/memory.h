/* A runtime's data may be half written or freed when it is looked at, and may be in another
 * process. So no address in it is ever followed directly: all reading goes through a callback,
 * which copies, and fails where there is nothing.
 *
 * A call may cost a system call, whereas one more range in it costs little.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every page is a multiple of this. A read that keeps within one succeeds or fails as a whole. */
#define STK_MEMORY_BLOCK 4096
#define STK_MAX_MEMORY_RANGES 256

/* Laid out as struct iovec. */
typedef struct
{
  uint64_t address;
  uint64_t size;
} StkMemoryRange;

typedef struct
{
  /* Copies the ranges into @buffer, one after the other, until one can't be read. Returns how many
   * it has copied whole.
   */
  uint32_t (*gather) (void *user_data, const StkMemoryRange *ranges, uint32_t count, void *buffer);
  void *user_data;
} StkMemory;

static inline bool
stk_memory_read (const StkMemory *self, uint64_t address, void *buffer, size_t size)
{
  return self->gather (self->user_data, &(StkMemoryRange){ address, size }, 1, buffer) == 1;
}

/* Gives 0 where nothing can be read. */
static inline uint64_t
stk_memory_read_word (const StkMemory *self, uint64_t address)
{
  uint64_t word;

  return stk_memory_read (self, address, &word, sizeof word) ? word : 0;
}

static inline bool
stk_memory_range_contains (StkMemoryRange self, StkMemoryRange part)
{
  return part.size <= self.size && part.address - self.address <= self.size - part.size;
}

/* The part of a range that is in the block of its start: for data whose size is not known yet. */
static inline StkMemoryRange
stk_memory_range_clip (uint64_t address, uint64_t size)
{
  uint64_t room = STK_MEMORY_BLOCK - address % STK_MEMORY_BLOCK;

  return (StkMemoryRange){ address, size < room ? size : room };
}

/* For a gather that went through the kernel, which counts in bytes. */
static inline uint32_t
stk_memory_ranges_count_whole (const StkMemoryRange *ranges, uint32_t count, uint64_t n_bytes)
{
  uint32_t n_whole = 0;

  for (; n_whole < count && ranges[n_whole].size <= n_bytes; n_whole++)
    n_bytes -= ranges[n_whole].size;
  return n_whole;
}

static inline uint64_t
stk_memory_ranges_sum (const StkMemoryRange *ranges, uint32_t count)
{
  uint64_t n_bytes = 0;

  for (uint32_t i = 0; i < count; i++)
    n_bytes += ranges[i].size;
  return n_bytes;
}

/* Fields of what has been copied, which may be at any alignment. */

static inline uint64_t
stk_load_u64 (const void *bytes, size_t offset)
{
  uint64_t value;

  __builtin_memcpy (&value, (const char *) bytes + offset, sizeof value);
  return value;
}

static inline int32_t
stk_load_i32 (const void *bytes, size_t offset)
{
  int32_t value;

  __builtin_memcpy (&value, (const char *) bytes + offset, sizeof value);
  return value;
}
