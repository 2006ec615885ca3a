/* A frame's rule may point anywhere, and a stray read would crash the program. So this is the one
 * way in which stack bytes are read. The window is the range known to be readable: the caller's
 * stack, or in a live process the pages that is_readable has last vouched for. */
#pragma once

#include "unwind/unwinder.h"

#define STK_UNWIND_WORD_SIZE UINT64_C (8)

/* No stack lies above this, so adding a frame's size to a stack address cannot wrap. */
#define STK_UNWIND_ADDRESS_LIMIT (UINT64_C (1) << 62)

typedef struct
{
  uint64_t low;
  uint64_t high;
  uintptr_t displacement; /* From the target's address to ours. */
} StkUnwindWindow;

typedef struct
{
  const StkUnwinder *unwinder;
  const StkArch *arch;
  StkUnwindWindow given;
  StkUnwindWindow window;
  uint64_t word_below_sp; /* Not in a stack copy, but a search may have found it. Else 0. */
} StkUnwindMemory;

static inline void
stk_unwind_memory_init (StkUnwindMemory *self,
                        const StkUnwinder *unwinder,
                        const StkUnwindStack *stack)
{
  StkUnwindWindow given = { 0 };

  if ((stack->address | stack->size) < STK_UNWIND_ADDRESS_LIMIT)
    given = (StkUnwindWindow){ stack->address, stack->address + stack->size,
                               (uintptr_t) stack->data - stack->address };
  self->unwinder = unwinder;
  self->arch = stk_arch_or_native (stack->arch);
  self->given = given;
  self->window = given;
  self->word_below_sp = 0;
}

static inline bool
stk_unwind_window_holds (const StkUnwindWindow *self, uint64_t address)
{
  return address >= self->low && address < self->high
         && self->high - address >= STK_UNWIND_WORD_SIZE;
}

/* A live stack has AddressSanitizer's poisoned gaps in it, which a search may cross. */
static inline __attribute__ ((no_sanitize ("address"))) uint64_t
stk_unwind_window_load (const StkUnwindWindow *self, uint64_t address)
{
  typedef uint64_t __attribute__ ((aligned (1), may_alias)) UnalignedWord;

  return *(const UnalignedWord *) (self->displacement + address);
}

static inline bool
stk_unwind_memory_move_window (StkUnwindMemory *self, uint64_t address)
{
  const StkUnwinder *unwinder = self->unwinder;
  uint64_t page = address & -STK_ARCH_MIN_PAGE_SIZE;

  if (stk_unwind_window_holds (&self->given, address))
    {
      self->window = self->given;
      return true;
    }

  if (unwinder->is_readable == NULL || page == 0 || page >= STK_UNWIND_ADDRESS_LIMIT
      || !unwinder->is_readable (unwinder->user_data, page, STK_ARCH_MIN_PAGE_SIZE))
    return false;

  if (page != self->window.high)
    self->window.low = page;
  self->window.high = page + STK_ARCH_MIN_PAGE_SIZE;
  self->window.displacement = 0;
  return stk_unwind_window_holds (&self->window, address);
}

static inline bool
stk_unwind_memory_read (StkUnwindMemory *self, uint64_t address, uint64_t *value)
{
  if (!stk_unwind_window_holds (&self->window, address)
      && !stk_unwind_memory_move_window (self, address))
    return false;

  *value = stk_unwind_window_load (&self->window, address);
  return true;
}

/* Without its signature. */
static inline bool
stk_unwind_memory_read_return_address (StkUnwindMemory *self, uint64_t address, uint64_t *value)
{
  if (!stk_unwind_memory_read (self, address, value))
    return false;

  *value &= stk_arch_get_return_mask (self->arch);
  return true;
}
