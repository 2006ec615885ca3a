/* The views of "stoker report". Each prints text, or describes its result to the data writer. */
#pragma once

#include "analysis/functions.h"
#include "cli/data.h"
#include "cli/sheet.h"

typedef struct
{
  const StkProfile *profile;
  const StkSelection *selection;
  const char *path;
  StkData *data;        /* NULL for text */
  int limit;            /* as given: -1 if not, 0 for all */
  const char *function; /* --function */
  gboolean list;        /* --list */
} StkReport;

gboolean stk_report_summary (const StkReport *self, GError **error);
gboolean stk_report_functions (const StkReport *self, GError **error);
gboolean stk_report_tree (const StkReport *self, GError **error);
gboolean stk_report_threads (const StkReport *self, GError **error);

/* How many of @n_rows to show. Unless told otherwise that is all, or in text @text_limit. */
guint stk_report_limit (const StkReport *self, guint n_rows, guint text_limit);
/* Says how many rows were left out, if any. */
void stk_report_print_rest (guint n_shown, guint n_rows);
/* A line such as "CPU Time: 1.2 s", and one on what is selected. */
void stk_report_print_total (const StkReport *self, const StkMetric *metric);
void stk_report_print_selection (const StkReport *self);
/* Says that there is nothing to show, and why. */
void stk_report_print_empty (const StkReport *self);
/* The members "metric", "unit", "total" and "estimated". */
void stk_report_add_total (const StkReport *self, const StkMetric *metric, gint64 total);
/* The members "pid", "tid" and "name". */
void stk_report_add_thread (const StkReport *self, StkThreadId thread);
void stk_report_print_functions (const StkFunctionList *list, guint n_rows);
/* "1.2 MiB", or for an estimate "≈ 1.2 MiB ± 4 %". */
char *stk_format_total (const StkMetric *metric, StkTotal total);
