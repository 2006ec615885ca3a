/* The tables of processes and of programs; see tables.h. */
#pragma once

#include "analysis/timeline/processes.h"
#include "tables/table.h"

extern const StkTableSpec stk_process_table, stk_program_table;

/* @tree is that of @report, or a pruned one. */
StkTableRows stk_process_rows (const StkProcessReport *report, GArray *tree);
StkTableRows stk_program_rows (const StkProcessReport *report);
