/* Go's own table of frame sizes, as of Go 1.18. Stripping leaves it in place, and unlike the frame
 * pointer it is right in prologues and in functions that have no frame. */
#pragma once

#include "unwind/go-table.h"
#include "unwind/rule.h"

bool stk_unwind_find_go_function (const StkUnwindModule *module,
                                  uint64_t address,
                                  StkGoFunction *function);

/* Gives STK_UNWIND_RULE_NONE for code that is not Go's. */
StkUnwindRule stk_unwind_compile_go (const StkUnwindModule *module, uint64_t address);
