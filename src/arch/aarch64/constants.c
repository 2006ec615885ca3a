/* Constants in code. A small one is always loaded by one instruction, movz. */
#include "arch/arch.h"

typedef uint32_t __attribute__ ((aligned (1), may_alias)) UnalignedInstruction;

#define INSTRUCTION_SIZE ((size_t) 4)
/* To a 32-bit or 64-bit register, with no shift. */
#define MOVZ_MASK 0x7fe00000U
#define MOVZ 0x52800000U
#define NUMBER_REGISTER 8

/* Returns the constant, or -1. */
static inline int
read_move (const uint8_t *at, unsigned *destination)
{
  uint32_t word = *(const UnalignedInstruction *) at;

  *destination = word & 31;
  return (word & MOVZ_MASK) == MOVZ ? (int) (word >> 5 & 0xffff) : -1;
}

/* Code that is not optimised keeps a value on the stack before it uses it. */
static bool
is_spill (const uint8_t *at, unsigned source)
{
  uint32_t word = *(const UnalignedInstruction *) at;
  unsigned base = word >> 5 & 31;

  /* str or stur of 4 or 8 bytes, from x29 or sp */
  return (word & 0xbec0001fU) == (0xb8000000U | source) && (base == 29 || base == 31);
}

bool
stk_arch_sets_argument (const uint8_t *start, const uint8_t *end, unsigned index, uint32_t value)
{
  unsigned destination;

  for (const uint8_t *at = end - INSTRUCTION_SIZE; at >= start; at -= INSTRUCTION_SIZE)
    {
      /* movn, for a value near the top. */
      uint32_t inverted = 0x12800000U | ~value << 5 | index;

      if ((read_move (at, &destination) == (int64_t) value && destination == index)
          || (~value <= 0xffff && *(const UnalignedInstruction *) at == inverted))
        return true;
    }
  return false;
}

int
stk_arch_find_constant (const uint8_t *bytes,
                        size_t size,
                        size_t *offset,
                        const uint16_t sought[STK_ARCH_N_SOUGHT],
                        bool as_number)
{
  for (size_t at = (*offset + INSTRUCTION_SIZE - 1) & -INSTRUCTION_SIZE;
       at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE)
    {
      unsigned destination;
      int value = read_move (bytes + at, &destination);

      if ((value == sought[0] || value == sought[1] || value == sought[2])
          && (!as_number || destination == 0 || destination == NUMBER_REGISTER
              || (size - at >= 2 * INSTRUCTION_SIZE
                  && is_spill (bytes + at + INSTRUCTION_SIZE, destination))))
        {
          *offset = at + INSTRUCTION_SIZE;
          return value;
        }
    }
  return -1;
}
