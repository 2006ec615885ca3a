#include "agent/runtime/own-memory.h"

#include "agent/memory.h"
#include "agent/state.h"

#include <string.h>

static uint32_t
gather_directly (void *user_data, const StkMemoryRange *ranges, uint32_t count, void *buffer)
{
  for (uint32_t i = 0; i < count; i++)
    buffer = mempcpy (buffer, (const void *) ranges[i].address, ranges[i].size);
  return count;
}

static bool
is_readable (StkMemoryRange range)
{
  uint64_t last = range.address + range.size - 1;

  for (uint64_t block = range.address / STK_MEMORY_BLOCK; block <= last / STK_MEMORY_BLOCK; block++)
    if (!stk_agent_is_readable (block * STK_MEMORY_BLOCK))
      return false;
  return range.size == 0 || last >= range.address;
}

/* Where a sandbox forbids the copying, each page is tried just before it is read. */
static uint32_t
gather_after_trying (const StkMemoryRange *ranges, uint32_t count, char *buffer)
{
  uint32_t n_read = 0;

  for (; n_read < count && is_readable (ranges[n_read]); n_read++)
    buffer = mempcpy (buffer, (const void *) ranges[n_read].address, ranges[n_read].size);
  return n_read;
}

/* The ranges are the local side of a write to oneself, where each costs a fiftieth of what it would
 * on the remote side of a read.
 */
static uint32_t
gather (void *user_data, const StkMemoryRange *ranges, uint32_t count, void *buffer)
{
  const StkAgentThread *thread = &stk_agent_thread;
  StkMemoryRange stack = { thread->stack_low, thread->stack_top - thread->stack_low };
  StkMemoryRange whole = { (uintptr_t) buffer, stk_memory_ranges_sum (ranges, count) };
  long n_bytes;

  if (count == 1 && stk_memory_range_contains (stack, *ranges))
    return gather_directly (NULL, ranges, count, buffer);

  if (user_data != NULL)
    ++*(uint32_t *) user_data;
  n_bytes = stk_syscall (SYS_process_vm_writev, thread->tid, ranges, count, &whole, 1, 0);
  if (n_bytes < 0 && n_bytes != -EFAULT)
    return gather_after_trying (ranges, count, buffer);
  return stk_memory_ranges_count_whole (ranges, count, n_bytes > 0 ? n_bytes : 0);
}

const StkMemory stk_own_memory = { gather };
const StkMemory stk_trusted_memory = { gather_directly };
