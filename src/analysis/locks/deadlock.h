#pragma once

#include "analysis/locks/locks.h"
#include "analysis/query/scope.h"

/* Fills in the report's open waits and cycles. @functions has the own function of each stack. */
void stk_lock_report_find_open_waits (StkLockReport *report,
                                      const StkScope *scope,
                                      const StkFunctionId *functions);
