/* A system call that is made again may need other arguments, such as a shorter timeout. */
#pragma once

#include "arch/arch.h"

/* For the call that stk_arch_repeat_call() has set up. @index counts from 0. */
static inline void
stk_arch_set_call_argument (ucontext_t *context, unsigned index, long value)
{
#ifdef __x86_64__
  static const uint8_t places[] = { REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9 };

  context->uc_mcontext.gregs[places[index]] = value;
#else
  context->uc_mcontext.regs[index] = value;
#endif
}
