/* The tables of Stoker's results, each with the function that gives a result's rows. The rows
 * borrow from the result. docs/manual/command-line.md promises the names of their columns.
 */
#pragma once

#include "analysis/heap/cross-thread.h"
#include "analysis/heap/heap.h"
#include "analysis/locks/locks.h"
#include "analysis/timeline/jank.h"
#include "analysis/timeline/threads.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/functions.h"
#include "tables/table.h"

/* functions.c */

extern const StkTableSpec stk_function_table, stk_line_table, stk_node_table, stk_change_table,
    stk_frame_table;

StkTableRows stk_function_rows (const StkFunctionList *list);
/* @calls are the callers or the callees of @details. */
StkTableRows stk_call_rows (const StkFunctionDetails *details, GArray *calls);
StkTableRows stk_line_rows (const StkFunctionDetails *details);
/* Each element of @nodes starts with a StkNodeId. */
StkTableRows stk_node_rows (const StkCallTree *tree, GArray *nodes);
StkTableRows stk_change_rows (const StkDiff *diff);
/* Each element of @locations starts with a StkLocationId. */
StkTableRows stk_frame_rows (const StkProfile *profile, GArray *locations);

/* "600 ms → 200 ms (-67 %)", which also says if that is within the noise of sampling. */
char *stk_describe_change (const StkMetric *metric, StkNoise noise, gint64 before, gint64 after);

/* heap.c */

extern const StkTableSpec stk_site_table, stk_handoff_table;

/* @sites are those of @report, in any order. */
StkTableRows stk_site_rows (const StkHeapReport *report, GArray *sites);
/* @rows are some of the rows or cells of @report. */
StkTableRows stk_handoff_rows (const StkCrossThreadReport *report, GArray *rows);
/* @frees are guint32 indexes of the profile's. */
StkTableRows stk_free_rows (const StkProfile *profile, GArray *frees);

/* locks.c */

extern const StkTableSpec stk_lock_table, stk_waiter_table, stk_holder_table;

StkTableRows stk_lock_rows (const StkLockReport *report);
StkTableRows stk_waiter_rows (const StkProfile *profile, const StkLockCost *lock);
StkTableRows stk_holder_rows (const StkProfile *profile, const StkLockCost *lock);
StkTableRows stk_open_wait_rows (const StkLockReport *report);

/* marks.c */

extern const StkTableSpec stk_series_table, stk_member_table, stk_cause_table, stk_log_table;

/* @marks and @logs are guint32 indexes of the profile's. */
StkTableRows stk_mark_rows (const StkProfile *profile, GArray *marks);
StkTableRows stk_series_rows (const StkProfile *profile, GArray *series);
/* @members and @causes are some of those of @series. */
StkTableRows
stk_member_rows (const StkProfile *profile, const StkMarkSeries *series, GArray *members);
StkTableRows
stk_cause_rows (const StkProfile *profile, const StkMarkSeries *series, GArray *causes);
StkTableRows stk_counter_rows (const StkProfile *profile, GArray *summaries);
StkTableRows stk_log_rows (const StkProfile *profile, GArray *logs);

/* threads.c */

extern const StkTableSpec stk_thread_table;

StkTableRows stk_thread_rows (const StkProfile *profile, const StkMetric *metric, GArray *times);
