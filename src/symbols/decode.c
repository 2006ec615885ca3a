#include "symbols/decode.h"

#include <Zydis/Zydis.h>
#include <elf.h>

gboolean
stk_can_decode (guint machine)
{
  return machine == EM_X86_64;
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

StkDecoded
stk_decode (const guint8 *code, gsize size, guint64 address)
{
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  StkDecoded result = { 1, .text = "(bad)" };
  ZydisDecodedInstruction instruction;
  ZydisDecoder decoder;

  g_return_val_if_fail (code != NULL && size > 0, result);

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
