/* Raw nanoseconds and bytes are hard to read and to compare. These give three significant digits
 * and a unit, in the user's locale.
 */
#pragma once

#include "profile/rows.h"

/* "1.4 s", "412 ms", "32 MiB", "12,345" */
char *stk_format_value (gint64 value, StkUnit unit);
/* The same, with no more digits of a count than an estimate can claim: "12,300" */
char *stk_format_estimate (gint64 value, StkUnit unit);
/* With its sign: "+1.4 s" */
char *stk_format_change (gint64 change, StkUnit unit);
/* A counter's reading, which may have a fraction. */
char *stk_format_reading (double value, StkUnit unit);
/* "13 %", "4.2 %", "<0.1 %". Only the whole is "100 %". */
char *stk_format_percent (gint64 part, gint64 whole);
/* A moment, with as many digits as tell it from one @resolution_ns later: "1.25 s" */
char *stk_format_time (gint64 time_ns, gint64 resolution_ns);

/* For scripts: "count", "nanoseconds", "bytes" */
const char *stk_unit_get_name (StkUnit unit);
