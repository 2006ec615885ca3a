/* The table of the places where threads waited, and that of one place's wakers. */
#pragma once

#include "analysis/waits/waits.h"
#include "tables/table.h"

extern const StkTableSpec stk_wait_site_table, stk_waker_table;

StkTableRows stk_wait_site_rows (const StkWaitReport *report);
StkTableRows stk_waker_rows (const StkProfile *profile, const StkWaitSite *site);
