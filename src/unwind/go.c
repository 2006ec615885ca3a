#include "unwind/go.h"

bool
stk_unwind_find_go_function (const StkUnwindModule *module,
                             uint64_t address,
                             StkGoFunction *function)
{
  /* C code that Go's linker placed is listed too, without sizes. */
  return stk_go_find_function (&module->go_table, module->text, address, function)
         && stk_go_get_value (function, STK_GO_FRAME_SIZE, function->start) >= 0;
}

static bool
is_root (const StkGoFunction *function)
{
  /* The first three leave the goroutine for good, and go on in the scheduler. The signal handler is
   * a top frame only to Go, which does not read signal contexts. */
  return STK_CURSOR_HAS_STRING (function->name, "runtime.mcall")
         || STK_CURSOR_HAS_STRING (function->name, "runtime.goschedImpl")
         || STK_CURSOR_HAS_STRING (function->name, "runtime.preemptPark")
         || (function->flags & STK_GO_TOP_FRAME
             && !STK_CURSOR_HAS_STRING (function->name, "runtime.sigtramp"));
}

static StkUnwindRule
describe_frame (const StkArch *arch, int64_t size)
{
  const int64_t word_size = STK_UNWIND_WORD_SIZE;
  StkUnwindRule rule;

  if (!stk_arch_has_link_register (arch))
    return stk_unwind_rule_of_frame (STK_UNWIND_RULE_FROM_SP, size + word_size,
                                     size > 0 ? 2 * word_size : 0, 0);
  if (size == 0)
    return stk_unwind_rule_of_leaf (0);

  /* The return address is at sp, and the caller's fp just below. */
  rule = stk_unwind_rule_of_frame (STK_UNWIND_RULE_FROM_SP, word_size, 0, size - word_size);
  rule.fp_words = 2;
  return rule;
}

StkUnwindRule
stk_unwind_compile_go (const StkUnwindModule *module, uint64_t address)
{
  StkGoFunction function;
  StkUnwindRule rule;
  int64_t size;

  if (!stk_unwind_find_go_function (module, address, &function))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  if (is_root (&function))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_ROOT, 0);

  size = stk_go_get_value (&function, STK_GO_FRAME_SIZE, address);
  if (function.flags & STK_GO_WRITES_SP)
    return stk_unwind_rule_of_kind (
        size > 0 ? STK_UNWIND_RULE_GUESS_FP : STK_UNWIND_RULE_OTHER_STACK, 0);

  rule = describe_frame (module->arch, size);
  if (STK_CURSOR_HAS_STRING (function.name, "runtime.asyncPreempt"))
    rule.flags = STK_UNWIND_RULE_INTERRUPTS;
  return rule;
}
