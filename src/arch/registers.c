#include "arch/description.h"

/* The builtin would need libgcc. */
static size_t
count_bits (uint64_t bits)
{
  size_t count = 0;

  for (; bits != 0; bits &= bits - 1)
    count++;
  return count;
}

void
stk_arch_read_perf_registers (const StkArch *self,
                              StkUnwindRegisters *registers,
                              uint64_t mask,
                              const void *values)
{
  *registers = (StkUnwindRegisters){ .known = 0 };

  for (size_t i = 0; i < STK_UNWIND_N_REGISTERS; i++)
    {
      uint64_t bit = UINT64_C (1) << self->perf_numbers[i];

      if (mask & bit)
        {
          __builtin_memcpy (&registers->values[i],
                            (const uint8_t *) values + 8 * count_bits (mask & (bit - 1)), 8);
          registers->known |= 1U << i;
        }
    }
}

void
stk_arch_read_frame_registers (const StkArch *self,
                               StkUnwindRegisters *registers,
                               const void *frame)
{
  for (size_t i = 0; i < STK_UNWIND_N_REGISTERS; i++)
    __builtin_memcpy (&registers->values[i], (const char *) frame + self->context_offsets[i], 8);
  registers->known = (1U << STK_UNWIND_N_REGISTERS) - 1;
}
