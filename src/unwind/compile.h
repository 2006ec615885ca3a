/* A frame may be described by Go's table, by CFI, or by nothing but its code, and all are too slow
 * to read for each sample. So an address is compiled once, from the best that it has, into a rule.
 */
#pragma once

#include "unwind/rule.h"

bool stk_unwind_find_module (const StkUnwinder *self, uint64_t address, StkUnwindModule *module);

/* From the cache, or else compiled. @pc is a return address unless @is_exact. */
StkUnwindRule stk_unwind_get_rule (const StkUnwinder *self, uint64_t pc, bool is_exact);
