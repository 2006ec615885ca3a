/* The table of a function's instructions, apart from tables.h because few of its users need it. */
#pragma once

#include "disassembly/disassembly.h"
#include "tables/table.h"

extern const StkTableSpec stk_instruction_table;

/* The rows borrow from @code. */
StkTableRows stk_instruction_rows (const StkDisassembly *code);
