#include "config.h"

#include "symbols/decode.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <glib/gi18n.h>

#include "arch/arch.h"
#include "base/error.h"

#define CAPSTONE_LIBRARY "libcapstone.so." G_STRINGIFY (CS_API_MAJOR)
#define ARM_INSTRUCTION_SIZE 4

/* Linked in, its 77,000 relocations would slow every start of the command. */
static struct
{
  GMutex mutex;
  csh handle;
  cs_insn *instruction;
  __typeof__ (cs_disasm_iter) *disassemble;
} capstone;

static gpointer
load_capstone (gpointer unused)
{
  void *library = dlopen (CAPSTONE_LIBRARY, RTLD_LAZY);

  if (library == NULL
      || ((__typeof__ (cs_open) *) dlsym (library, "cs_open")) (
             CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle)
             != CS_ERR_OK)
    return NULL;

  capstone.disassemble = dlsym (library, "cs_disasm_iter");
  capstone.instruction =
      ((__typeof__ (cs_malloc) *) dlsym (library, "cs_malloc")) (capstone.handle);
  return capstone.instruction;
}

static gboolean
has_capstone (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, load_capstone, NULL) != NULL;
}

gboolean
stk_can_decode (guint machine, const char *path, GError **error)
{
  g_return_val_if_fail (path != NULL, FALSE);

  if (machine == EM_X86_64 || (machine == EM_AARCH64 && has_capstone ()))
    return TRUE;

  if (machine == EM_AARCH64)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("Showing the instructions of “%s” needs Capstone, and %s is not installed"),
                 path, CAPSTONE_LIBRARY);
  else
    g_set_error (
        error, STK_ERROR, STK_ERROR_NO_DATA,
        _ ("“%s” is not built for x86-64 or aarch64, and Stoker can show no other instructions"),
        path);
  return FALSE;
}

/* An address takes two instructions: adrp for its page, then an add, a load or a store. Returns 0
 * if the code does not start with such a pair.
 */
static guint64
read_aarch64_address (const guint8 *code, gsize size, guint64 address)
{
  StkCursor cursor = stk_cursor_make (code, size, 0);
  guint32 first = stk_cursor_read_u32 (&cursor);
  guint32 second = stk_cursor_read_u32 (&cursor);
  gint32 n_pages = (gint32) ((first >> 5 << 2 | (first >> 29 & 3)) << 11) >> 11;
  guint64 page = (address & ~G_GUINT64_CONSTANT (0xfff)) + (gint64) n_pages * 4096;
  guint64 offset = second >> 10 & 0xfff;

  if ((first & 0x9f000000U) != 0x90000000U || (second >> 5 & 31) != (first & 31))
    return 0;
  if ((second & 0xffc00000U) == 0x91000000U)
    return page + offset;
  /* The offset counts in the size of the access. A whole vector has the code of a byte. */
  if ((second & 0x3b000000U) == 0x39000000U)
    return page + (offset << ((second & 0x04800000U) == 0x04800000U ? 4 : second >> 30));
  return 0;
}

/* Capstone may be older than the instruction, which is then shown as a number. */
static StkDecoded
decode_aarch64 (const guint8 *code, gsize size, guint64 address)
{
  const StkUnwindSegment segments[STK_UNWIND_MAX_CODE_SEGMENTS] = { { { code, size, address } } };
  StkDecoded result = { MIN (size, ARM_INSTRUCTION_SIZE), .text = "(bad)" };
  StkUnwindInstruction flow = stk_arch_aarch64.decode (segments, address);
  const cs_insn *instruction = capstone.instruction;
  StkCursor word = stk_cursor_make (code, size, 0);
  guint64 data = read_aarch64_address (code, size, address);

  g_mutex_lock (&capstone.mutex);
  if (capstone.disassemble (capstone.handle, &code, &size, &address, capstone.instruction))
    g_snprintf (result.text, sizeof result.text, "%s %s", instruction->mnemonic,
                instruction->op_str);
  else if (size >= ARM_INSTRUCTION_SIZE)
    g_snprintf (result.text, sizeof result.text, ".inst 0x%08x", stk_cursor_read_u32 (&word));
  g_mutex_unlock (&capstone.mutex);
  g_strchomp (result.text);

  result.target = data != 0 ? data : (guint64) flow.operand;
  if (data != 0)
    result.reference = STK_REFERENCE_MEMORY;
  else if (flow.effect == STK_UNWIND_DOES_JUMP || flow.effect == STK_UNWIND_DOES_BRANCH)
    result.reference = STK_REFERENCE_JUMP;
  else if (flow.effect == STK_UNWIND_DOES_CALL && flow.operand != 0)
    result.reference = STK_REFERENCE_CALL;
  return result;
}

static void
format (const ZydisDecodedInstruction *instruction,
        const ZydisDecodedOperand *operands,
        guint64 address,
        StkDecoded *result)
{
  static const ZydisFormatterProperty turned_off[] = {
    ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
    ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
    ZYDIS_FORMATTER_PROP_DISP_PADDING,
    ZYDIS_FORMATTER_PROP_IMM_PADDING,
  };
  ZydisFormatter formatter;

  ZydisFormatterInit (&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  for (guint i = 0; i < G_N_ELEMENTS (turned_off); i++)
    ZydisFormatterSetProperty (&formatter, turned_off[i], 0);
  ZydisFormatterFormatInstruction (&formatter, instruction, operands,
                                   instruction->operand_count_visible, result->text,
                                   sizeof result->text, address, NULL);
}

static StkDecoded
decode_x86_64 (const guint8 *code, gsize size, guint64 address)
{
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  StkDecoded result = { 1, .text = "(bad)" };
  ZydisDecodedInstruction instruction;
  ZydisDecoder decoder;

  ZydisDecoderInit (&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (ZYAN_FAILED (ZydisDecoderDecodeFull (&decoder, code, size, &instruction, operands)))
    return result;

  result.size = instruction.length;
  format (&instruction, operands, address, &result);
  for (guint i = 0; i < instruction.operand_count_visible; i++)
    {
      gboolean is_memory = operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY;
      ZyanU64 target;

      /* Thread-local storage has offsets that only look like addresses. */
      if ((is_memory
               ? operands[i].mem.segment == ZYDIS_REGISTER_FS
               : operands[i].type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !operands[i].imm.is_relative)
          || ZYAN_FAILED (ZydisCalcAbsoluteAddress (&instruction, &operands[i], address, &target)))
        continue;
      result.target = target;
      result.reference = is_memory                                          ? STK_REFERENCE_MEMORY
                         : instruction.meta.category == ZYDIS_CATEGORY_CALL ? STK_REFERENCE_CALL
                                                                            : STK_REFERENCE_JUMP;
    }
  return result;
}

StkDecoded
stk_decode (guint machine, const guint8 *code, gsize size, guint64 address)
{
  g_return_val_if_fail (code != NULL && size > 0, ((StkDecoded){ 1 }));
  g_return_val_if_fail (stk_can_decode (machine, "", NULL), ((StkDecoded){ 1 }));

  return (machine == EM_AARCH64 ? decode_aarch64 : decode_x86_64) (code, size, address);
}

static void
list_aarch64_addresses (const guint8 *code, gsize size, guint64 address, GArray *addresses)
{
  for (gsize at = 0; at < size; at += ARM_INSTRUCTION_SIZE)
    {
      guint64 data = read_aarch64_address (code + at, size - at, address + at);
      StkCursor cursor = stk_cursor_make (code + at, size - at, 0);
      guint32 sum, next;

      if (data == 0)
        continue;
      g_array_append_val (addresses, data);

      /* ldp or stp through the sum names the next word too. */
      stk_cursor_read_u32 (&cursor);
      sum = stk_cursor_read_u32 (&cursor);
      next = stk_cursor_read_u32 (&cursor);
      if ((next & 0xffbf83e0U) == (0xa9000000U | (sum & 31) << 5))
        g_array_append_vals (addresses, &(guint64){ data + sizeof data }, 1);
    }
}

void
stk_decode_data_addresses (
    guint machine, const guint8 *code, gsize size, guint64 address, GArray *addresses)
{
  g_return_if_fail ((code != NULL || size == 0) && addresses != NULL);

  if (machine == EM_AARCH64)
    list_aarch64_addresses (code, size, address, addresses);
  for (gsize at = 0; machine == EM_X86_64 && at < size;)
    {
      StkDecoded decoded = decode_x86_64 (code + at, size - at, address + at);

      if (decoded.reference == STK_REFERENCE_MEMORY)
        g_array_append_val (addresses, decoded.target);
      at += decoded.size;
    }
}
