/* Constants in code, found by their bytes and the opcode before them, without decoding from the
 * start. */
#include "arch/arch.h"

#include <emmintrin.h>

typedef uint32_t __attribute__ ((aligned (1), may_alias)) UnalignedNumber;

/* mov $imm32, %ecx */

bool
stk_arch_sets_argument (const uint8_t *start, const uint8_t *end, unsigned index, uint32_t value)
{
  static const uint8_t moves[] = { 0xbf, 0xbe, 0xba, 0xb9 }; /* to edi, esi, edx and ecx */

  for (const uint8_t *at = start; at + 1 + sizeof value < end; at++)
    if (*at == moves[index] && *(const UnalignedNumber *) (at + 1) == value)
      return true;
  return false;
}

#define LONGEST_LEAD 3

static bool
is_loaded (const uint8_t *constant, bool as_number)
{
  uint8_t last = constant[-1];

  /* mov to a place on the stack, as in code that is not optimised */
  if (constant[-3] == 0xc7 && (constant[-2] & 0xbe) == 0x04)
    return true;
  /* mov to a 64-bit register, which then does as the short form */
  if (constant[-2] == 0xc7 && (last & 0xf8) == 0xc0)
    last -= 8;
  return as_number ? last == 0xb8 || last == 0xbf : (last & 0xf8) == 0xb8;
}

/* A bit for each of 16 places that have a sought constant's first byte, and its two zeros. */
static inline unsigned
find_likely (const uint8_t *at, const uint16_t sought[STK_ARCH_N_SOUGHT])
{
  __m128i first = _mm_loadu_si128 ((const __m128i *) at);
  __m128i rest = _mm_or_si128 (_mm_loadu_si128 ((const __m128i *) (at + 2)),
                               _mm_loadu_si128 ((const __m128i *) (at + 3)));
  __m128i matches =
      _mm_or_si128 (_mm_or_si128 (_mm_cmpeq_epi8 (first, _mm_set1_epi8 ((char) sought[0])),
                                  _mm_cmpeq_epi8 (first, _mm_set1_epi8 ((char) sought[1]))),
                    _mm_cmpeq_epi8 (first, _mm_set1_epi8 ((char) sought[2])));

  return _mm_movemask_epi8 (_mm_and_si128 (matches, _mm_cmpeq_epi8 (rest, _mm_setzero_si128 ())));
}

int
stk_arch_find_constant (const uint8_t *bytes,
                        size_t size,
                        size_t *offset,
                        const uint16_t sought[STK_ARCH_N_SOUGHT],
                        bool as_number)
{
  const size_t step = sizeof (__m128i);

  for (size_t at = *offset > LONGEST_LEAD ? *offset : LONGEST_LEAD; at + sizeof (uint32_t) <= size;
       at++)
    {
      uint32_t value;

      while (at + step + sizeof value <= size && find_likely (bytes + at, sought) == 0)
        at += step;
      if (at + step + sizeof value <= size)
        at += __builtin_ctz (find_likely (bytes + at, sought));

      value = *(const UnalignedNumber *) (bytes + at);
      if ((value == sought[0] || value == sought[1] || value == sought[2])
          && is_loaded (bytes + at, as_number))
        {
          *offset = at + sizeof value;
          return (int) value;
        }
    }
  return -1;
}
