/* Well-known code, and the few kinds of instruction that change the stack or the flow of control.
 * The encodings are those of the A64 instruction set.
 */
#include "arch/description.h"

#include <elf.h>

#define INSTRUCTION_SIZE UINT64_C (4)

/* As instructions number them. In most, 31 is the zero register instead. */
enum
{
  NUMBER = 8,
  IP0 = 16,
  IP1 = 17,
  FP = 29,
  LINK = 30,
  SP = 31,
  NO_REGISTER,
};

#define SVC 0xd4000001U
#define PUSH_IP0_AND_LINK 0xa9bf7bf0U /* stp x16, x30, [sp, #-16]! */

#define IS_BL(word) (((word) &0xfc000000U) == 0x94000000U)
/* Also its forms that authenticate. */
#define IS_BLR(word) (((word) &0xfefff000U) == 0xd63f0000U)
#define IS_HINT(word) (((word) &0xfffff01fU) == 0xd503201fU)
#define IS_ADRP_IP0(word) (((word) &0x9f00001fU) == (0x90000000U | IP0))

/* Gives 0, which is no instruction, where there is no code. */
static uint32_t
fetch (const StkUnwindSegment *code, uint64_t address)
{
  StkCursor cursor = stk_unwind_cursor_at_code (code, address);

  return address % INSTRUCTION_SIZE == 0 ? stk_cursor_read_u32 (&cursor) : 0;
}

static uint32_t
get_bits (uint32_t word, unsigned first, unsigned count)
{
  return word >> first & ((1U << count) - 1);
}

static int64_t
get_signed_bits (uint32_t word, unsigned first, unsigned count)
{
  const int64_t sign = INT64_C (1) << (count - 1);

  return (get_bits (word, first, count) ^ sign) - sign;
}

/* A function may open with bti, or with the nop that stands in its place. */
static uint64_t
skip_hint (const StkUnwindSegment *code, uint64_t address)
{
  return IS_HINT (fetch (code, address)) ? address + INSTRUCTION_SIZE : address;
}

static bool
is_signal_return (const StkUnwindSegment *code, uint64_t pc)
{
  /* mov x8, #SYS_rt_sigreturn; svc #0. At its start, at the system call, or inside that. */
  for (uint64_t back = 0; back <= 2 * INSTRUCTION_SIZE; back += INSTRUCTION_SIZE)
    if (fetch (code, pc - back) == 0xd2801168U && fetch (code, pc - back + INSTRUCTION_SIZE) == SVC)
      return true;
  return false;
}

static bool
is_coroutine_root (const StkUnwindSegment *code, uint64_t pc)
{
  /* makecontext's: bti or nop; mov x0, x19; cbnz x0; b */
  if (IS_HINT (fetch (code, pc)) && fetch (code, pc + 4) == 0xaa1303e0U
      && (fetch (code, pc + 8) & 0xff00001fU) == 0xb5000000U
      && (fetch (code, pc + 12) & 0xfc000000U) == 0x14000000U)
    return !IS_BL (fetch (code, pc - 4)) && !IS_BLR (fetch (code, pc - 4));

  /* Go's goexit, entered after its first instruction: mov x0, x0; bl */
  return fetch (code, pc - 4) == 0xaa0003e0U && IS_BL (fetch (code, pc));
}

static bool
is_start_code (const StkUnwindSegment *code, uint64_t entry)
{
  entry = skip_hint (code, entry);

  /* The mov x29, #0 that the ABI asks for. Or the loader's mov x0, sp; bl. */
  return fetch (code, entry) == 0xd280001dU
         || (fetch (code, entry) == 0x910003e0U && IS_BL (fetch (code, entry + 4)));
}

static StkUnwindInstruction
does (StkUnwindEffect effect, int64_t operand)
{
  return (StkUnwindInstruction){ effect, operand };
}

static StkUnwindInstruction
branches (StkUnwindEffect effect, uint64_t address, int64_t n_instructions)
{
  return does (effect, (int64_t) (address + n_instructions * INSTRUCTION_SIZE));
}

static StkUnwindInstruction
classify_move (unsigned destination, unsigned source, int64_t offset)
{
  if (destination == SP && source == SP)
    return does (STK_UNWIND_DOES_ADD_SP, offset);
  if (destination == SP)
    return source == FP ? does (STK_UNWIND_DOES_SET_SP, offset) : does (STK_UNWIND_DOES_LOSE_SP, 0);
  if (destination == FP && source == SP)
    return does (STK_UNWIND_DOES_SET_FP, offset);
  return does (STK_UNWIND_DOES_NOTHING, 0);
}

typedef enum
{
  AT_OFFSET,
  MOVES_AFTER,
  MOVES_BEFORE,
} Addressing;

/* A load or store relative to sp, of the registers @first and @second. */
static StkUnwindInstruction
classify_access (uint32_t word, unsigned first, unsigned second, int64_t offset, Addressing mode)
{
  StkUnwindInstruction result =
      does (get_bits (word, 22, 1) ? STK_UNWIND_DOES_LOAD_RECORD : STK_UNWIND_DOES_STORE_RECORD,
            mode != AT_OFFSET ? offset : 0);
  int slot = mode == MOVES_AFTER ? 0 : (int) offset;

  result.fp_slot = (int16_t) (first == FP ? slot : second == FP ? slot + 8 : STK_UNWIND_NO_SLOT);
  result.link_slot = (int16_t) (first == LINK    ? slot
                                : second == LINK ? slot + 8
                                                 : STK_UNWIND_NO_SLOT);
  if (result.fp_slot != STK_UNWIND_NO_SLOT || result.link_slot != STK_UNWIND_NO_SLOT)
    return result;
  return does (mode != AT_OFFSET ? STK_UNWIND_DOES_ADD_SP : STK_UNWIND_DOES_NOTHING,
               result.operand);
}

static StkUnwindInstruction
classify_pair (uint32_t word)
{
  static const Addressing modes[] = { AT_OFFSET, MOVES_AFTER, AT_OFFSET, MOVES_BEFORE };
  unsigned size_code = get_bits (word, 30, 2);
  bool is_vector = get_bits (word, 26, 1);
  bool has_words = !is_vector && size_code == 2;
  int size = is_vector ? 4 << size_code : has_words ? 8 : 4;

  return classify_access (word, has_words ? get_bits (word, 0, 5) : NO_REGISTER,
                          has_words ? get_bits (word, 10, 5) : NO_REGISTER,
                          get_signed_bits (word, 15, 7) * size, modes[get_bits (word, 23, 2)]);
}

static StkUnwindInstruction
classify_single (uint32_t word)
{
  static const Addressing modes[] = { AT_OFFSET, MOVES_AFTER, AT_OFFSET, MOVES_BEFORE };
  unsigned first = (word & 0xc4800000U) == 0xc0000000U ? get_bits (word, 0, 5) : NO_REGISTER;

  if (get_bits (word, 24, 1))
    return classify_access (word, first, NO_REGISTER, (int64_t) get_bits (word, 10, 12) * 8,
                            AT_OFFSET);
  if (get_bits (word, 21, 1)) /* With an index, or atomic. */
    return does (STK_UNWIND_DOES_NOTHING, 0);
  return classify_access (word, first, NO_REGISTER, get_signed_bits (word, 12, 9),
                          modes[get_bits (word, 10, 2)]);
}

/* GCC sizes a frame of more than 4 KiB by a scratch register that it has just set. */
static StkUnwindInstruction
classify_sum_with_register (const StkUnwindSegment *code, uint64_t address, uint32_t word)
{
  const unsigned source = get_bits (word, 16, 5);

  if ((word & 0xbfe0ffffU) == 0x8b2063ffU && source >= 12 && source <= IP1)
    for (uint64_t back = INSTRUCTION_SIZE; back <= 4 * INSTRUCTION_SIZE; back += INSTRUCTION_SIZE)
      {
        uint32_t move = fetch (code, address - back);
        int64_t size = get_bits (move, 5, 16);

        if ((move & 0x1f80001fU) != (0x12800000U | source))
          continue;
        if ((move & 0xffe00000U) != 0xd2800000U)
          break;
        return does (STK_UNWIND_DOES_ADD_SP, get_bits (word, 30, 1) ? -size : size);
      }
  return does (STK_UNWIND_DOES_LOSE_SP, 0);
}

/* Stubs and veneers jump through x16 or x17. The one that enters the lazy resolver has pushed two
 * words. */
static StkUnwindInstruction
classify_jump_to_register (const StkUnwindSegment *code, uint64_t address, unsigned target)
{
  if (target != IP0 && target != IP1)
    return does (STK_UNWIND_DOES_COMPUTED_JUMP, 0);
  return does (STK_UNWIND_DOES_TAIL_CALL,
               fetch (code, address - 4 * INSTRUCTION_SIZE) == PUSH_IP0_AND_LINK ? 16 : 0);
}

static StkUnwindInstruction
classify (const StkUnwindSegment *code, uint64_t address, uint32_t word)
{
  const unsigned destination = get_bits (word, 0, 5);
  const unsigned source = get_bits (word, 5, 5);

  if (IS_BL (word))
    return branches (STK_UNWIND_DOES_CALL, address, get_signed_bits (word, 0, 26));
  if (IS_BLR (word))
    return does (STK_UNWIND_DOES_CALL, 0);
  if ((word & 0xfc000000U) == 0x14000000U) /* b */
    return branches (STK_UNWIND_DOES_JUMP, address, get_signed_bits (word, 0, 26));
  if ((word & 0xff000000U) == 0x54000000U || (word & 0x7e000000U) == 0x34000000U) /* b.cc, cbz */
    return branches (STK_UNWIND_DOES_BRANCH, address, get_signed_bits (word, 5, 19));
  if ((word & 0x7e000000U) == 0x36000000U) /* tbz */
    return branches (STK_UNWIND_DOES_BRANCH, address, get_signed_bits (word, 5, 14));
  if ((word & 0xfefff000U) == 0xd61f0000U) /* br */
    return classify_jump_to_register (code, address, source);
  if (word == 0xd65f03c0U || (word & 0xfffffbffU) == 0xd65f0bffU) /* ret, retaa, retab */
    return does (STK_UNWIND_DOES_RETURN, 0);
  if ((word & 0xfffffc1fU) == 0xd65f0000U) /* ret through another register */
    return does (STK_UNWIND_DOES_COMPUTED_JUMP, 0);
  if (word >> 16 == 0 || word >> 21 == 0x6a1 || word >> 21 == 0x6a2) /* udf, brk, hlt */
    return does (STK_UNWIND_DOES_TRAP, 0);

  if ((word & 0xbf800000U) == 0x91000000U) /* add or sub of a value */
    {
      int64_t value = (int64_t) get_bits (word, 10, 12) << 12 * get_bits (word, 22, 1);

      return classify_move (destination, source, get_bits (word, 30, 1) ? -value : value);
    }
  if ((word & 0xbfe00000U) == 0x8b200000U && destination == SP)
    return classify_sum_with_register (code, address, word);
  if ((word & 0xff800000U) == 0x92000000U && destination == SP) /* and */
    return does (STK_UNWIND_DOES_ALIGN_SP, 0);
  if ((word & 0xffa0f800U) == 0x04205000U && destination == SP) /* addvl, addpl */
    return does (STK_UNWIND_DOES_LOSE_SP, 0);
  if ((word & 0x3a000000U) == 0x28000000U && source == SP)
    return classify_pair (word);
  if ((word & 0x3a000000U) == 0x38000000U && source == SP)
    return classify_single (word);
  return does (STK_UNWIND_DOES_NOTHING, 0);
}

static StkArchNumberUse
classify_number_use (uint32_t word)
{
  if (word == SVC)
    return STK_ARCH_NUMBER_USED;
  if (get_bits (word, 0, 5) != NUMBER)
    return STK_ARCH_NUMBER_KEPT;
  if ((word & 0x7f800000U) == 0x52800000U || (word & 0x7f8003e0U) == 0x320003e0U) /* movz, orr */
    return STK_ARCH_NUMBER_CONSTANT;
  /* mov, sxtw, ldr */
  return (word & 0x7fe0ffe0U) == 0x2a0003e0U || (word & 0xfffffc00U) == 0x93407c00U
                 || ((word & 0x3e000000U) == 0x38000000U && get_bits (word, 22, 2) != 0)
             ? STK_ARCH_NUMBER_VARIABLE
             : STK_ARCH_NUMBER_KEPT;
}

static StkUnwindInstruction
decode (const StkUnwindSegment *code, uint64_t address)
{
  uint32_t word = fetch (code, address);
  StkUnwindInstruction instruction;

  if (word == 0)
    return does (STK_UNWIND_DOES_UNKNOWN, 0);

  instruction = classify (code, address, word);
  instruction.next = address + INSTRUCTION_SIZE;
  instruction.number_use = classify_number_use (word);
  return instruction;
}

static uint64_t
get_callee (const StkUnwindSegment *code, uint64_t return_address)
{
  uint32_t word = fetch (code, return_address - INSTRUCTION_SIZE);
  uint64_t target = return_address + (get_signed_bits (word, 0, 26) - 1) * INSTRUCTION_SIZE;

  return IS_BL (word) && !stk_unwind_cursor_at_code (code, target).overrun ? target : 0;
}

/* adrp x16, page; ldr x17, [x16, #offset] */
static StkArchStub
decode_stub (const StkUnwindSegment *code, uint64_t address)
{
  const uint64_t start = skip_hint (code, address);
  const uint32_t page = fetch (code, start);
  const uint32_t load = fetch (code, start + INSTRUCTION_SIZE);
  const int64_t n_pages = get_signed_bits (page, 5, 19) * 4 + get_bits (page, 29, 2);

  if (!IS_ADRP_IP0 (page) || (load & 0xffc003ffU) != (0xf9400000U | IP0 << 5 | IP1))
    return (StkArchStub){ 0, -1 };
  return (StkArchStub){
    (start & ~UINT64_C (0xfff)) + n_pages * 4096 + (uint64_t) get_bits (load, 10, 12) * 8, -1
  };
}

/* Stubs grow by a landing pad, or by the check of a signature. */
static StkArchPltLayout
measure_plt (const uint8_t *head, uint64_t entry_size)
{
  const StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS] = {
    { { head, STK_ARCH_PLT_HEAD_SIZE } },
  };
  const uint32_t first = fetch (code, skip_hint (code, 0)) == PUSH_IP0_AND_LINK ? 32 : 0;

  /* The jump is the fourth instruction of a short one. */
  return (StkArchPltLayout){
    first, IS_HINT (fetch (code, first)) || IS_HINT (fetch (code, first + 12)) ? 24 : 16
  };
}

static bool
follows_call (const StkUnwindSegment *code, uint64_t return_address)
{
  uint32_t word = fetch (code, return_address - INSTRUCTION_SIZE);

  return IS_BL (word) || IS_BLR (word);
}

static bool
follows_system_call (const StkUnwindSegment *code, uint64_t pc)
{
  return fetch (code, pc - INSTRUCTION_SIZE) == SVC;
}

/* Besides the preserved ones, CFI names x11 and x12 while a stack is probed, and x15 in glibc's
 * string functions. sp and the pc count as 31 and 32 everywhere. */
#define LIST_REGISTERS(AS)                                                                         \
  {                                                                                                \
    AS (30), AS (11), AS (12), AS (15), AS (19), AS (20), AS (29), AS (31), AS (21), AS (22),      \
        AS (23), AS (24), AS (25), AS (26), AS (27), AS (28), AS (32)                              \
  }
#define AS_NUMBER(number) (number)
#define AS_OFFSET(number) (312 + 8 * (number))

const StkArch stk_arch_aarch64 = {
  .uname = "aarch64",
  .elf_machine = EM_AARCH64,
  .max_page_size = 65536,
  .has_link_register = true,
  .dwarf_numbers = LIST_REGISTERS (AS_NUMBER),
  .perf_numbers = LIST_REGISTERS (AS_NUMBER),
  .context_offsets = LIST_REGISTERS (AS_OFFSET),
  .preserved_registers = 0xff70, /* x19 to x29 */
  .decode = decode,
  .follows_call = follows_call,
  .follows_system_call = follows_system_call,
  .get_callee = get_callee,
  .decode_stub = decode_stub,
  .measure_plt = measure_plt,
  .is_signal_return = is_signal_return,
  .is_coroutine_root = is_coroutine_root,
  .is_start_code = is_start_code,
};
