/* Well-known code, and enough of the instruction set to tell an instruction's length and what it
 * does to the stack.
 */
#include "arch/description.h"

#include <elf.h>

#define HAS_CODE(code, address, bytes)                                                             \
  STK_CURSOR_HAS_PREFIX (stk_unwind_cursor_at_code (code, address), bytes)

static uint64_t
skip_endbr (const StkUnwindSegment *code, uint64_t address)
{
  return HAS_CODE (code, address, "\xf3\x0f\x1e\xfa") ? address + 4 : address;
}

/* mov $SYS_rt_sigreturn,%rax; syscall */
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"

static bool
is_signal_return (const StkUnwindSegment *code, uint64_t pc)
{
  /* At its start, at the system call, or inside that. */
  return HAS_CODE (code, pc, SIGNAL_RETURN) || HAS_CODE (code, pc - 7, SIGNAL_RETURN)
         || HAS_CODE (code, pc - 9, SIGNAL_RETURN);
}

static bool
is_coroutine_root (const StkUnwindSegment *code, uint64_t pc)
{
  /* makecontext's: mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi; je over the call */
  if (HAS_CODE (code, skip_endbr (code, pc),
                "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74\x08\xe8"))
    return true;

  /* Go's goexit, entered after its first byte: int3 padding; nop; call; nop; int3 padding */
  return HAS_CODE (code, pc - 2, "\xcc\x90\xe8") && HAS_CODE (code, pc + 5, "\x90\xcc");
}

static bool
is_start_code (const StkUnwindSegment *code, uint64_t entry)
{
  entry = skip_endbr (code, entry);

  /* The loader's mov %rsp,%rdi; call. Or the xor of the frame pointer that the ABI asks for. */
  return HAS_CODE (code, entry, "\x48\x89\xe7\xe8") || HAS_CODE (code, entry, "\x31\xed")
         || HAS_CODE (code, entry, "\x48\x31\xed");
}

/* What follows each opcode:
 *   .  nothing          m  ModRM                     p  it is a prefix
 *   b  8-bit value      B  ModRM, 8-bit value        x  it leads to another opcode map
 *   w  16-bit value     Z  ModRM, 16 or 32 bits      t  ModRM, and a value if it is a test
 *   z  16 or 32 bits    v  16, 32 or 64 bits         a  an address
 *   d  32-bit value     ?  invalid, or never in a program */
static const char one_byte_forms[] = "mmmmbz??mmmmbz?x"  /* 00 */
                                     "mmmmbz??mmmmbz??"  /* 10 */
                                     "mmmmbzp?mmmmbzp?"  /* 20 */
                                     "mmmmbzp?mmmmbzp?"  /* 30 */
                                     "pppppppppppppppp"  /* 40 */
                                     "................"  /* 50 */
                                     "??xmppppzZbB...."  /* 60 */
                                     "bbbbbbbbbbbbbbbb"  /* 70 */
                                     "BZ?Bmmmmmmmmmmmm"  /* 80 */
                                     "..........?....."  /* 90 */
                                     "aaaa....bz......"  /* a0 */
                                     "bbbbbbbbvvvvvvvv"  /* b0 */
                                     "BBw.xxBZ?.??.b??"  /* c0 */
                                     "mmmm???.mmmmmmmm"  /* d0 */
                                     "bbbbbbbbdd?b...."  /* e0 */
                                     "p?pp..tt......mm"; /* f0 */

static const char two_byte_forms[] = "mmmm?.....?.?m??"  /* 00 */
                                     "mmmmmmmmmmmmmmmm"  /* 10 */
                                     "????????mmmmmmmm"  /* 20 */
                                     "......?.x?x?????"  /* 30 */
                                     "mmmmmmmmmmmmmmmm"  /* 40 */
                                     "mmmmmmmmmmmmmmmm"  /* 50 */
                                     "mmmmmmmmmmmmmmmm"  /* 60 */
                                     "BBBBmmm.mmmmmmmm"  /* 70 */
                                     "dddddddddddddddd"  /* 80 */
                                     "mmmmmmmmmmmmmmmm"  /* 90 */
                                     "...mBm??...mBmmm"  /* a0 */
                                     "mmmmmmmmmmBmmmmm"  /* b0 */
                                     "mmBmBBBm........"  /* c0 */
                                     "mmmmmmmmmmmmmmmm"  /* d0 */
                                     "mmmmmmmmmmmmmmmm"  /* e0 */
                                     "mmmmmmmmmmmmmmmm"; /* f0 */

#define MAX_INSTRUCTION_SIZE 15

/* As instructions number them. */
enum
{
  RAX = 0,
  RBX = 3,
  RSP = 4,
  RBP = 5,
  R12 = 12,
  RIP = 16,
  NO_REGISTER,
};

enum
{
  REX_B = 1 << 0,
  REX_X = 1 << 1,
  REX_R = 1 << 2,
  REX_W = 1 << 3,
};

enum
{
  MAP_ONE_BYTE,
  MAP_0F,
  MAP_0F38,
  MAP_0F3A,
};

typedef struct
{
  uint8_t map;
  uint8_t opcode;
  uint8_t rex;
  bool has_short_operand;
  bool has_short_address;
  uint8_t reg;  /* ModRM's register operand, or more of the opcode in its low 3 bits. */
  uint8_t rm;   /* ModRM's other operand, if that is a register. */
  uint8_t base; /* If that operand is memory at base + displacement, with no index. */
  int64_t displacement;
  int64_t value;
} Fields;

/* Returns the opcode's form. */
static char
read_opcode (StkCursor *cursor, Fields *fields)
{
  uint8_t byte = stk_cursor_read_u8 (cursor);

  for (size_t i = 0; one_byte_forms[byte] == 'p' && i < MAX_INSTRUCTION_SIZE; i++)
    {
      fields->rex = (byte & 0xf0) == 0x40 ? byte : 0;
      fields->has_short_operand |= byte == 0x66;
      fields->has_short_address |= byte == 0x67;
      byte = stk_cursor_read_u8 (cursor);
    }

  fields->opcode = byte;
  if (one_byte_forms[byte] != 'x')
    return one_byte_forms[byte];

  fields->map = MAP_0F;
  if (byte == 0xc5) /* Two-byte VEX */
    stk_cursor_take (cursor, 1);
  else if (byte != 0x0f) /* Three-byte VEX, or EVEX */
    fields->map = stk_cursor_read_unsigned (cursor, byte == 0xc4 ? 2 : 3) & 7;

  fields->opcode = stk_cursor_read_u8 (cursor);
  if (byte == 0x0f && two_byte_forms[fields->opcode] == 'x')
    {
      fields->map = fields->opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
      fields->opcode = stk_cursor_read_u8 (cursor);
    }

  if (fields->map == MAP_0F)
    return two_byte_forms[fields->opcode];
  return fields->map == MAP_0F3A ? 'B' : 'm';
}

static uint8_t
extend (const Fields *fields, uint8_t number, uint8_t rex_bit)
{
  return (number & 7) | (fields->rex & rex_bit ? 8 : 0);
}

static void
read_modrm (StkCursor *cursor, Fields *fields)
{
  uint8_t modrm = stk_cursor_read_u8 (cursor);
  uint8_t mode = modrm >> 6;
  bool has_sib = (modrm & 7) == RSP;
  uint8_t base;

  fields->reg = extend (fields, modrm >> 3, REX_R);
  if (mode == 3)
    {
      fields->rm = extend (fields, modrm, REX_B);
      return;
    }

  base = has_sib ? stk_cursor_read_u8 (cursor) : modrm;
  if (mode == 0 && (base & 7) == RBP)
    {
      fields->base = has_sib ? NO_REGISTER : RIP;
      fields->displacement = stk_cursor_read_signed (cursor, 4);
      return;
    }

  if (!has_sib || extend (fields, base >> 3, REX_X) == RSP)
    fields->base = extend (fields, base, REX_B);
  fields->displacement = stk_cursor_read_signed (cursor, mode == 2 ? 4 : mode);
}

static size_t
get_value_size (const Fields *fields, char form)
{
  size_t operand_size = fields->has_short_operand && !(fields->rex & REX_W) ? 2 : 4;

  switch (form)
    {
    case 'b':
    case 'B':
      return 1;
    case 'w':
      return 2;
    case 'd':
      return 4;
    case 'z':
    case 'Z':
      return operand_size;
    case 'v':
      return fields->rex & REX_W ? 8 : operand_size;
    case 'a':
      return fields->has_short_address ? 4 : 8;
    case 't':
      if ((fields->reg & 7) > 1)
        return 0;
      return fields->opcode == 0xf6 ? 1 : operand_size;
    default:
      return 0;
    }
}

static bool
read_fields (StkCursor *cursor, Fields *fields)
{
  char form;

  *fields = (Fields){ .reg = NO_REGISTER, .rm = NO_REGISTER, .base = NO_REGISTER };
  form = read_opcode (cursor, fields);
  if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
    read_modrm (cursor, fields);
  fields->value = stk_cursor_read_signed (cursor, get_value_size (fields, form));

  /* Zeros are an instruction too, but no code has it. */
  if (fields->map == MAP_ONE_BYTE && fields->opcode == 0 && fields->reg == 0 && fields->base == 0
      && fields->displacement == 0)
    return false;
  return !cursor->overrun && form != '?' && form != 'p' && form != 'x';
}

static StkUnwindInstruction
does (StkUnwindEffect effect, int64_t operand)
{
  return (StkUnwindInstruction){ effect, operand };
}

static StkUnwindInstruction
classify_write (uint8_t destination)
{
  return does (destination == RSP ? STK_UNWIND_DOES_LOSE_SP : STK_UNWIND_DOES_NOTHING, 0);
}

static StkUnwindInstruction
classify_move (uint8_t destination, uint8_t source, int64_t offset)
{
  if (destination == RSP && source == RSP)
    return does (STK_UNWIND_DOES_ADD_SP, offset);
  if (destination == RSP && source == RBP)
    return does (STK_UNWIND_DOES_SET_SP, offset);
  if (destination == RBP && source == RSP)
    return does (STK_UNWIND_DOES_SET_FP, offset);
  return classify_write (destination);
}

static StkUnwindInstruction
classify_push (uint8_t source)
{
  if (source == RBP)
    return does (STK_UNWIND_DOES_PUSH_FP, -8);
  return does (source == RBX || source >= R12 ? STK_UNWIND_DOES_SAVE : STK_UNWIND_DOES_ADD_SP, -8);
}

static StkUnwindInstruction
classify_pop (uint8_t destination)
{
  if (destination == RSP)
    return classify_write (destination);
  return does (destination == RBP ? STK_UNWIND_DOES_POP_FP : STK_UNWIND_DOES_ADD_SP, 8);
}

static StkUnwindInstruction
classify_arithmetic_with_value (const Fields *fields)
{
  enum
  {
    ADD = 0,
    AND = 4,
    SUB = 5,
    CMP = 7
  } operation = fields->reg & 7;

  if (operation == ADD || operation == SUB)
    return fields->rm == RSP
               ? does (STK_UNWIND_DOES_ADD_SP, operation == ADD ? fields->value : -fields->value)
               : does (STK_UNWIND_DOES_NOTHING, 0);
  if (operation == AND && fields->rm == RSP)
    return does (STK_UNWIND_DOES_ALIGN_SP, 0);
  return classify_write (operation == CMP ? NO_REGISTER : fields->rm);
}

static StkUnwindInstruction
classify_group_ff (const Fields *fields)
{
  switch (fields->reg & 7)
    {
    case 2:
      return does (STK_UNWIND_DOES_CALL, 0);
    case 4:
      return does (fields->base == RIP ? STK_UNWIND_DOES_TAIL_CALL : STK_UNWIND_DOES_COMPUTED_JUMP,
                   0);
    case 6:
      return does (STK_UNWIND_DOES_ADD_SP, -8);
    default:
      return classify_write (fields->rm);
    }
}

static StkUnwindInstruction
classify (const Fields *fields, uint64_t next)
{
  int64_t target = (int64_t) (next + fields->value);

  switch (fields->map << 8 | fields->opcode)
    {
    case 0x01: /* add, and, sub */
    case 0x21:
    case 0x29:
      return classify_write (fields->rm);
    case 0x03: /* The same, the other way round; cmov */
    case 0x23:
    case 0x2b:
    case 0x140 ... 0x14f:
      return classify_write (fields->reg);
    case 0x87: /* xchg */
      return classify_write (fields->reg == RSP ? RSP : fields->rm);
    case 0x81:
    case 0x83:
      return classify_arithmetic_with_value (fields);
    case 0x89: /* mov */
      if (fields->reg == RBP && fields->base == RSP)
        return does (STK_UNWIND_DOES_STORE_FP, fields->displacement);
      return classify_move (fields->rm, fields->reg, 0);
    case 0x8b:
      if (fields->reg == RBP && fields->base == RSP)
        return does (STK_UNWIND_DOES_LOAD_FP, fields->displacement);
      return classify_move (fields->reg, fields->rm, 0);
    case 0x8d: /* lea */
      return classify_move (fields->reg, fields->base, fields->displacement);
    case 0x50 ... 0x57:
      return classify_push (extend (fields, fields->opcode, REX_B));
    case 0x58 ... 0x5f:
      return classify_pop (extend (fields, fields->opcode, REX_B));
    case 0x68: /* push of a value or of the flags */
    case 0x6a:
    case 0x9c:
      return does (STK_UNWIND_DOES_ADD_SP, -8);
    case 0x8f: /* pop to memory or to the flags */
    case 0x9d:
      return does (STK_UNWIND_DOES_ADD_SP, 8);
    case 0xc9:
      return does (STK_UNWIND_DOES_LEAVE, 0);
    case 0xe8:
      return does (STK_UNWIND_DOES_CALL, 0);
    case 0xe9:
    case 0xeb:
      return does (STK_UNWIND_DOES_JUMP, target);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case 0x180 ... 0x18f:
      return does (STK_UNWIND_DOES_BRANCH, target);
    case 0xc2:
    case 0xc3:
      return does (STK_UNWIND_DOES_RETURN, 0);
    case 0xcc: /* int3, hlt, ud2 */
    case 0xf4:
    case 0x10b:
      return does (STK_UNWIND_DOES_TRAP, 0);
    case 0xff:
      return classify_group_ff (fields);
    default:
      return does (STK_UNWIND_DOES_NOTHING, 0);
    }
}

static StkArchNumberUse
classify_number_use (const Fields *fields)
{
  switch (fields->map << 8 | fields->opcode)
    {
    case 0x105:
      return STK_ARCH_NUMBER_USED;
    case 0xb8: /* mov of a value */
      return fields->rex & REX_B ? STK_ARCH_NUMBER_KEPT : STK_ARCH_NUMBER_CONSTANT;
    case 0x31: /* xor */
    case 0xc7:
      return fields->rm == RAX ? STK_ARCH_NUMBER_CONSTANT : STK_ARCH_NUMBER_KEPT;
    case 0x89:
      return fields->rm == RAX ? STK_ARCH_NUMBER_VARIABLE : STK_ARCH_NUMBER_KEPT;
    case 0x63: /* movslq */
    case 0x8b:
      return fields->reg == RAX ? STK_ARCH_NUMBER_VARIABLE : STK_ARCH_NUMBER_KEPT;
    default:
      return STK_ARCH_NUMBER_KEPT;
    }
}

/* Every linker's PLT enters the lazy resolver by "push GOT[1]; jmp *GOT[2]", with a relocation's
 * index pushed before that. */
static bool
is_jump_to_resolver (const StkUnwindSegment *code, uint64_t address, uint64_t got_slot)
{
  StkCursor push = stk_unwind_cursor_at_code (code, address - 6);

  return stk_cursor_read_unsigned (&push, 2) == 0x35ff
         && address + stk_cursor_read_signed (&push, 4) + 8 == got_slot;
}

static StkUnwindInstruction
decode (const StkUnwindSegment *code, uint64_t address)
{
  StkCursor cursor = stk_unwind_cursor_at_code (code, address);
  StkUnwindInstruction instruction;
  Fields fields;

  if (!read_fields (&cursor, &fields))
    return does (STK_UNWIND_DOES_UNKNOWN, 0);

  instruction = classify (&fields, stk_cursor_get_offset (&cursor));
  instruction.next = stk_cursor_get_offset (&cursor);
  instruction.number_use = classify_number_use (&fields);
  if (instruction.effect == STK_UNWIND_DOES_TAIL_CALL
      && is_jump_to_resolver (code, address, instruction.next + fields.displacement))
    instruction.operand = 16;
  return instruction;
}

static uint64_t
get_callee (const StkUnwindSegment *code, uint64_t return_address)
{
  StkCursor call = stk_unwind_cursor_at_code (code, return_address - 5);
  uint64_t target;

  if (stk_cursor_read_u8 (&call) != 0xe8)
    return 0;
  target = return_address + stk_cursor_read_signed (&call, 4);
  return stk_unwind_cursor_at_code (code, target).overrun ? 0 : target;
}

static StkArchStub
decode_stub (const StkUnwindSegment *code, uint64_t address)
{
  StkCursor cursor;

  address = skip_endbr (code, address);
  if (HAS_CODE (code, address, "\x41\xbb")) /* mold's mov $index, %r11d */
    address += 6;
  address += HAS_CODE (code, address, "\xf2"); /* bnd */

  cursor = stk_unwind_cursor_at_code (code, address + 2);
  if (HAS_CODE (code, address, "\xff\x25")) /* jmp *slot(%rip) */
    return (StkArchStub){ address + 6 + stk_cursor_read_signed (&cursor, 4), -1 };

  cursor = stk_unwind_cursor_at_code (code, address);
  if (stk_cursor_read_u8 (&cursor) == 0x68) /* push $index */
    return (StkArchStub){ 0, stk_cursor_read_signed (&cursor, 4) };
  return (StkArchStub){ 0, -1 };
}

/* A short stub is a jump, and two bytes of padding. */
static StkArchPltLayout
measure_plt (const uint8_t *head, uint64_t entry_size)
{
  bool is_short = head[0] == 0xff && head[1] == 0x25 && (head[6] == 0x66 || head[6] == 0xcc);

  return (StkArchPltLayout){ 0, is_short && entry_size != 16 ? 8 : 16 };
}

static bool
follows_call (const StkUnwindSegment *code, uint64_t return_address)
{
  if (HAS_CODE (code, return_address - 5, "\xe8"))
    return true;

  for (uint64_t size = 2; size <= STK_UNWIND_MAX_CALL_SIZE; size++)
    if (HAS_CODE (code, return_address - size, "\xff"))
      {
        StkUnwindInstruction instruction = decode (code, return_address - size);

        if (instruction.effect == STK_UNWIND_DOES_CALL && instruction.next == return_address)
          return true;
      }

  return false;
}

static bool
follows_system_call (const StkUnwindSegment *code, uint64_t pc)
{
  return HAS_CODE (code, pc - 2, "\x0f\x05");
}

/* In ucontext_t, r8 comes first. */
#define GREG(index) (40 + 8 * (index))

const StkArch stk_arch_x86_64 = {
  .uname = "x86_64",
  .elf_machine = EM_X86_64,
  .max_page_size = 4096,
  /* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip */
  .dwarf_numbers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 },
  .perf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
  .context_offsets = { GREG (13), GREG (12), GREG (14), GREG (11), GREG (9), GREG (8), GREG (10),
                       GREG (15), GREG (0), GREG (1), GREG (2), GREG (3), GREG (4), GREG (5),
                       GREG (6), GREG (7), GREG (16) },
  .preserved_registers = 0xf048, /* rbx, rbp and r12 to r15 */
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
