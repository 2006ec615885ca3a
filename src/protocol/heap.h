/* An address may be freed and given out again before the recorder hears of either.
 *
 * A recorded block is named by its slot in the agent's set of live blocks. The slot is given to no
 * other block until the free has been sent, so reuse of an address can't be misread.
 */
#pragma once

#include "protocol/leaks.h"

#define STK_HEAP_AUTO_EXACT_BLOCKS 100000
#define STK_HEAP_AUTO_MAX_INTERVAL (512 * 1024)
#define STK_HEAP_MAX_INTERVAL (UINT32_C (1) << 30)

enum
{
  /* StkTextMessage with the program's name; value: its StkAllocatorKind */
  STK_MESSAGE_HEAP_START = STK_FIRST_MESSAGE_OF (STK_FEATURE_HEAP),

  /* In all of these, the value is the slot. */
  STK_MESSAGE_ALLOCATION,     /* StkAllocationMessage */
  STK_MESSAGE_FREE,           /* by the thread that allocated it */
  STK_MESSAGE_TEMPORARY_FREE, /* the same, before it allocated again */
  STK_MESSAGE_FOREIGN_FREE,   /* StkFreeMessage: perhaps by another thread */
  STK_MESSAGE_UNSEEN_FREE,    /* its address was allocated again, so it has been freed somehow */
  STK_MESSAGE_SHUTDOWN_FREE,  /* by a runtime that is tearing down what its script held */
};

typedef enum
{
  STK_ALLOCATOR_WRAPPED,
  STK_ALLOCATOR_BUILT_IN, /* the program defines malloc itself */
  STK_ALLOCATOR_PRIVATE,  /* it has another allocator besides malloc */
} StkAllocatorKind;

typedef struct
{
  StkMessage header;
  StkStackKey stack;
  uint64_t size;
  /* The mean bytes between samples, or 0. The block had a chance of 1 - exp (-cost / interval). */
  uint32_t interval;
  uint16_t is_custom;
  uint16_t is_mapped; /* by glibc, for this block alone */
} StkAllocationMessage;

typedef struct
{
  StkMessage header;
  StkStackKey stack;
  uint64_t is_temporary;
} StkFreeMessage;

typedef struct
{
  _Atomic uint32_t interval; /* 0 to record every block */
  _Atomic uint32_t largest_interval;
  uint32_t is_automatic;

  /* With these the agents steer the interval themselves, so a burst need not await the recorder. */
  _Alignas(64) _Atomic uint64_t work; /* in samples, of which a dear one counts as several */
  _Atomic uint64_t n_exact_blocks;
  _Atomic uint64_t window_first_work; /* 0 while the first blocks are all recorded */
  _Atomic uint64_t window_start_ns;

  /* Up to when frees may have been lost, on the agent's clock. It is no message, as it has to be
   * said when there is no room for one.
   */
  _Alignas(64) _Atomic uint64_t unseen_ns[4096];

  StkLeakControl leaks;
} StkHeapControl;

static inline _Atomic uint64_t *
stk_heap_get_unseen_time (StkHeapControl *control, uint64_t image)
{
  return &control->unseen_ns[image % (sizeof control->unseen_ns / sizeof *control->unseen_ns)];
}

/* An empty block counts as one byte, or it could never be sampled. */
static inline uint64_t
stk_heap_get_cost (uint64_t size)
{
  return size + (size == 0);
}
