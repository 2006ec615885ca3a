/* Each thread needs some memory of the agent's, but a mapping for each would cost system calls, and
 * count against the program's limit on mappings. A pool hands out blocks of one size, from slabs
 * that grow to 64 blocks. It takes no lock, and zero bytes are an empty pool.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

#define STK_POOL_N_SLABS 512
#define STK_SCRATCH_SIZE ((size_t) 16384)
#define STK_MAX_FRAMES ((uint32_t) (STK_SCRATCH_SIZE / sizeof (uint64_t)))

typedef struct
{
  struct
  {
    char *_Atomic start;
    _Atomic uint64_t taken;
  } slabs[STK_POOL_N_SLABS];
} StkPool;

/* @size is the same in all calls for a pool. A block is not zeroed, and may be NULL. */
void *stk_pool_take (StkPool *self, size_t size);
void stk_pool_give (StkPool *self, void *block, size_t size);

/* Blocks of STK_SCRATCH_SIZE. */
void *stk_scratch_take (void);
void stk_scratch_give (void *scratch);

#pragma GCC visibility pop
