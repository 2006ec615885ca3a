/* The views of "stoker report". Each prints text, or describes its result to the data writer. */
#pragma once

#include "cli/data.h"
#include "cli/sheet.h"
#include "tables/instructions.h"
#include "tables/tables.h"

typedef struct
{
  const StkProfile *profile;
  const StkSelection *selection;
  const char *path;
  StkData *data;        /* NULL for text */
  int limit;            /* as given: -1 if not, 0 for all */
  const char *function; /* --function */
  gboolean list;        /* --list */
  const char *const *suppressions;
  const StkBinaryPlaces *binaries; /* with --disassemble; else NULL */
} StkReport;

gboolean stk_report_summary (const StkReport *self, GError **error);
/* The summary, for a bug tracker. */
gboolean stk_report_markdown (const StkReport *self, GError **error);
gboolean stk_report_functions (const StkReport *self, GError **error);
gboolean stk_report_tree (const StkReport *self, GError **error);
gboolean stk_report_threads (const StkReport *self, GError **error);
gboolean stk_report_processes (const StkReport *self, GError **error);
gboolean stk_report_waits (const StkReport *self, GError **error);
gboolean stk_report_heap (const StkReport *self, GError **error);
gboolean stk_report_cross_thread (const StkReport *self, GError **error);
gboolean stk_report_locks (const StkReport *self, GError **error);
gboolean stk_report_marks (const StkReport *self, GError **error);

/* How many of @n_rows to show. Unless told otherwise that is all, or in text @text_limit. */
guint stk_report_limit (const StkReport *self, guint n_rows, guint text_limit);
/* The first of @rows, as many as JSON or CSV is to have. */
StkTableRows stk_report_limit_rows (const StkReport *self, StkTableRows rows);
/* Prints @rows, if there are any, below @heading, which may be NULL. The layout is @names, or with
 * NULL their table's own.
 */
void stk_report_print_table (const StkReport *self,
                             const char *heading,
                             StkTableRows rows,
                             const char *names,
                             guint text_limit);
/* Says how many rows were left out, if any. */
void stk_report_print_rest (guint n_shown, guint n_rows);
/* A line such as "CPU Time: 1.2 s", and one on what is selected. */
void stk_report_print_total (const StkReport *self, const StkMetric *metric);
void stk_report_print_selection (const StkReport *self);
/* Says that there is nothing to show, and why. */
void stk_report_print_empty (const StkReport *self);
/* The members "metric", "unit", "total" and "estimated". */
void stk_report_add_total (const StkReport *self, const StkMetric *metric, gint64 total);

/* "1.2 MiB", or for an estimate "≈ 1.2 MiB ± 4 %". */
char *stk_format_total (const StkMetric *metric, StkTotal total);
/* A bar for each range of values, which are in @unit. */
void stk_print_histogram (const StkHistogram *histogram, StkUnit unit);
/* The selection's total for any metric. */
StkTotal stk_report_get_total (const StkReport *self, const StkMetric *metric);
/* A table of those, for the metrics of each 1 << StkTopic in @topics. */
void stk_report_print_totals (const StkReport *self, guint topics);
/* Deadlocks and other waits that never ended, if there are any. */
void stk_print_open_waits (FILE *stream, const StkLockReport *locks);
