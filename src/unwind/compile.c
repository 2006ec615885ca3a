#include "unwind/compile.h"

#include "unwind/cfi.h"
#include "unwind/go.h"
#include "unwind/inspect.h"

bool
stk_unwind_find_module (const StkUnwinder *self, uint64_t address, StkUnwindModule *module)
{
  *module = (StkUnwindModule){ 0 };
  return self->find_module (self->user_data, address, module);
}

/* On aarch64 its CFI leaves out the two words that the PLT has pushed. */
static bool
is_lazy_resolver (const StkUnwindRow *row)
{
  return row->how[STK_UNWIND_PC] == STK_UNWIND_AT_OFFSET
         && row->operands[STK_UNWIND_PC] == STK_UNWIND_WORD_SIZE
         && row->cfa_register == STK_UNWIND_SP;
}

static StkUnwindRule
reduce_row (const StkUnwindRow *row, bool has_link_register)
{
  const StkUnwindRule none = { 0 };
  int64_t size_above = -(int64_t) row->operands[STK_UNWIND_PC] - (int) STK_UNWIND_WORD_SIZE;
  const int64_t record_end = row->cfa_offset - size_above;
  int64_t fp_distance = 0;

  if (row->cfa_expression != 0 || row->how[STK_UNWIND_SP] != STK_UNWIND_SAME)
    return none;
  if (has_link_register && row->how[STK_UNWIND_PC] == STK_UNWIND_IN_REGISTER
      && row->operands[STK_UNWIND_PC] == STK_UNWIND_LINK && row->cfa_register == STK_UNWIND_SP
      && row->how[STK_UNWIND_FP] == STK_UNWIND_SAME)
    return stk_unwind_rule_of_leaf (row->cfa_offset);
  if (row->how[STK_UNWIND_PC] != STK_UNWIND_AT_OFFSET || (size_above != 0 && !has_link_register))
    return none;

  if (row->how[STK_UNWIND_FP] == STK_UNWIND_AT_OFFSET)
    fp_distance = -(int64_t) row->operands[STK_UNWIND_FP] - size_above;
  else if (row->how[STK_UNWIND_FP] != STK_UNWIND_SAME)
    return none;

  if (is_lazy_resolver (row))
    size_above = 0;

  if (row->cfa_register == STK_UNWIND_FP)
    return stk_unwind_rule_of_frame (STK_UNWIND_RULE_FROM_FP, record_end, fp_distance, size_above);
  if (row->cfa_register != STK_UNWIND_SP)
    return none;

  /* A slot below sp has been popped, so the register has its value back. */
  return stk_unwind_rule_of_frame (STK_UNWIND_RULE_FROM_SP, record_end,
                                   fp_distance > record_end ? 0 : fp_distance, size_above);
}

static __attribute__ ((noinline)) StkUnwindRule
compile_cfi (const StkUnwindModule *module, uint64_t address)
{
  StkUnwindRule rule;
  StkUnwindFde fde;
  StkUnwindRow row;

  if (!stk_unwind_find_fde (module, address, &fde) || !stk_unwind_find_row (&fde, address, &row))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  if (row.how[STK_UNWIND_PC] == STK_UNWIND_UNDEFINED)
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_ROOT, STK_UNWIND_RULE_HAS_CFI);
  if (fde.is_signal_frame)
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_WHOLE_ROW,
                                    STK_UNWIND_RULE_HAS_CFI | STK_UNWIND_RULE_INTERRUPTS);

  rule = reduce_row (&row, stk_arch_has_link_register (module->arch));
  /* The lazy resolver's does not hold for the first instruction, or for the last. */
  if (stk_arch_has_link_register (module->arch) && address + 4 == fde.end
      && is_lazy_resolver (&row))
    rule = stk_unwind_rule_of_leaf (0);
  else if (rule.kind == STK_UNWIND_RULE_LEAF && address == fde.start
           && stk_unwind_find_row (&fde, address + 4, &row) && is_lazy_resolver (&row))
    rule = reduce_row (&row, true);
  if (rule.kind == STK_UNWIND_RULE_NONE)
    rule.kind = STK_UNWIND_RULE_WHOLE_ROW;
  rule.flags = STK_UNWIND_RULE_HAS_CFI;
  return rule;
}

static StkUnwindRule
compile_tables (const StkUnwindModule *module, uint64_t address)
{
  StkUnwindRule rule = stk_unwind_compile_go (module, address);

  return rule.kind != STK_UNWIND_RULE_NONE ? rule : compile_cfi (module, address);
}

/* Only a few kinds of code are returned to without having made a call. */
static StkUnwindRule
compile_without_call (const StkUnwindModule *module, uint64_t pc)
{
  StkUnwindRule rule = compile_tables (module, pc - 1);

  if (rule.kind != STK_UNWIND_RULE_ROOT && !(rule.flags & STK_UNWIND_RULE_INTERRUPTS))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_IMPOSSIBLE, 0);
  rule.flags |= STK_UNWIND_RULE_TRAMPOLINE;
  return rule;
}

static StkUnwindRule
compile (const StkUnwindModule *module, uint64_t pc, bool is_exact)
{
  const StkArch *arch = stk_unwind_module_get_arch (module);
  uint64_t address = pc - !is_exact;
  StkUnwindRule rule;

  if (arch->is_signal_return (module->code, pc))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_SIGNAL,
                                    STK_UNWIND_RULE_TRAMPOLINE | STK_UNWIND_RULE_INTERRUPTS);
  if (arch->is_coroutine_root (module->code, pc))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_ROOT, STK_UNWIND_RULE_TRAMPOLINE);
  if (!is_exact && !stk_unwind_cursor_at_code (module->code, address).overrun
      && !arch->follows_call (module->code, pc))
    return compile_without_call (module, pc);

  rule = compile_tables (module, address);
  if (rule.kind != STK_UNWIND_RULE_NONE)
    return rule;
  if (stk_unwind_inspect_is_entry (module, address))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_ROOT, 0);

  rule = stk_unwind_inspect_way_out (module, pc, is_exact);
  return rule.kind != STK_UNWIND_RULE_NONE ? rule
                                           : stk_unwind_rule_of_kind (STK_UNWIND_RULE_GUESS_FP, 0);
}

/* A process has no list of its own JIT code, but it can look at the bytes. */
static bool
is_unlisted_code (const StkUnwinder *self, uint64_t pc, bool is_exact, StkUnwindModule *scratch)
{
  uint64_t start = pc - STK_UNWIND_MAX_CALL_SIZE;

  if (self->is_readable == NULL || pc < STK_ARCH_MIN_PAGE_SIZE || pc >= STK_UNWIND_ADDRESS_LIMIT
      || !self->is_readable (self->user_data, pc - !is_exact, 1))
    return false;
  if (is_exact)
    return true;

  if (!self->is_readable (self->user_data, start, 1))
    start = pc & -STK_ARCH_MIN_PAGE_SIZE;
  *scratch = (StkUnwindModule){ .code[0].bytes = { (const uint8_t *) start, pc - start, start } };
  return stk_arch_native->follows_call (scratch->code, pc);
}

static __attribute__ ((noinline)) StkUnwindRule
compile_and_keep (
    const StkUnwinder *self, uint64_t pc, bool is_exact, uint64_t salt, StkUnwindRule cached)
{
  StkUnwindModule module;
  StkUnwindRule rule;

  if (stk_unwind_find_module (self, pc - !is_exact, &module))
    rule = compile (&module, pc - module.bias, is_exact);
  else if (cached.kind != STK_UNWIND_RULE_NONE)
    return cached;
  else if (is_unlisted_code (self, pc, is_exact, &module))
    rule = stk_unwind_rule_of_kind (STK_UNWIND_RULE_GUESS_FP, STK_UNWIND_RULE_UNLISTED);
  else /* Not kept: code may be mapped here later in this generation. */
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_IMPOSSIBLE, 0);

  stk_unwind_cache_insert (self->cache, pc, salt, rule.word);
  return rule;
}

StkUnwindRule
stk_unwind_get_rule (const StkUnwinder *self, uint64_t pc, bool is_exact)
{
  uint64_t salt = stk_unwind_get_salt (self, is_exact ? STK_UNWIND_KEY_EXACT_ADDRESS
                                                      : STK_UNWIND_KEY_RETURN_ADDRESS);
  StkUnwindRule rule = { .word = stk_unwind_cache_lookup (self->cache, pc, salt) };

  /* Unlisted code goes away without notice, and a library may take its place. */
  if (rule.kind == STK_UNWIND_RULE_NONE || rule.flags & STK_UNWIND_RULE_UNLISTED)
    return compile_and_keep (self, pc, is_exact, salt, rule);
  return rule;
}
