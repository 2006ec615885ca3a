#include "agent/code-search.h"

#include <sys/prctl.h>

#define MAX_STEPS 600
#define MAX_DEPTH 4
/* How far from the number of prctl its option may be loaded. */
#define OPTION_DISTANCE (STK_CODE_SEARCH_OVERLAP / 2 - 8)

/* A call instruction counts unless its number has just been set to another constant. The number is
 * for the first function that is called, so the search does not go on after that one.
 */
static bool
leads_to_system_call (const StkUnwindSegment *code, uint64_t address)
{
  uint64_t returns[MAX_DEPTH];
  bool has_other_number = false;
  int depth = 0;

  for (int n_steps = 0; n_steps < MAX_STEPS; n_steps++)
    {
      StkUnwindInstruction instruction = stk_arch_native->decode (code, address);
      uint64_t callee = 0;

      if (instruction.number_use == STK_ARCH_NUMBER_USED && !has_other_number)
        return true;
      if (instruction.number_use != STK_ARCH_NUMBER_KEPT)
        has_other_number = instruction.number_use != STK_ARCH_NUMBER_VARIABLE;

      address = instruction.next;
      switch (instruction.effect)
        {
        case STK_UNWIND_DOES_JUMP:
          address = instruction.operand;
          break;
        case STK_UNWIND_DOES_CALL:
          if (depth < MAX_DEPTH)
            callee = stk_arch_native->get_callee (code, address);
          if (callee == 0 && depth == 0)
            return false;
          if (callee != 0)
            {
              returns[depth++] = address;
              address = callee;
            }
          break;
        case STK_UNWIND_DOES_COMPUTED_JUMP:
        case STK_UNWIND_DOES_TAIL_CALL:
        case STK_UNWIND_DOES_RETURN:
        case STK_UNWIND_DOES_TRAP:
        case STK_UNWIND_DOES_UNKNOWN:
          if (depth <= 1)
            return false;
          address = returns[--depth];
          break;
        default:
          break;
        }
    }
  return false;
}

static bool
has_sandbox_option (const StkUnwindSection *piece, size_t offset)
{
  static const uint16_t options[STK_ARCH_N_SOUGHT] = { PR_SET_SECCOMP, PR_SET_TSC, PR_SET_TSC };
  size_t from = offset > OPTION_DISTANCE ? offset - OPTION_DISTANCE : 0;
  size_t to = piece->size - offset > OPTION_DISTANCE ? offset + OPTION_DISTANCE : piece->size;

  return stk_arch_find_constant (piece->data, to, &from, options, false) >= 0;
}

unsigned
stk_code_search (const StkUnwindSegment *code, const StkUnwindSection *piece)
{
  static const uint16_t numbers[STK_ARCH_N_SOUGHT] = { SYS_seccomp, SYS_prctl, SYS_sigaltstack };
  unsigned calls = 0;
  size_t offset = 0;
  int number;

  while ((number = stk_arch_find_constant (piece->data, piece->size, &offset, numbers, true)) >= 0)
    if ((number != SYS_prctl || has_sandbox_option (piece, offset))
        && leads_to_system_call (code, piece->address + offset))
      calls |= number == SYS_sigaltstack ? STK_BARE_SIGNAL_STACK : STK_BARE_SANDBOX;
  return calls;
}
