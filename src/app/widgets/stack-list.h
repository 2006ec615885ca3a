/* One stack as a table, the innermost function first, each with its file and line. Activating
 * one opens its source there.
 */
#pragma once

#include "app/widgets/table.h"

StkTableView *stk_stack_list_new (const char *title);
/* @answer may be NULL for none. Frames within @own_function's callees are dimmed. */
void stk_stack_list_show (StkTableView *self,
                          StkAnswer *answer,
                          StkStackId stack,
                          StkFunctionId own_function);
