/* Scripts want a result as JSON or as CSV, and each view should describe it only once.
 *
 * A result is an object, streamed to standard output. CSV is its main table alone: the other
 * members are left out, and a stack's names are joined with semicolons.
 */
#pragma once

#include "analysis/query/histogram.h"
#include "tables/table.h"

typedef enum
{
  STK_OUTPUT_TEXT,
  STK_OUTPUT_JSON,
  STK_OUTPUT_CSV,
} StkOutputFormat;

typedef struct _StkData StkData;

/* A NULL @name means text. */
gboolean stk_output_format_parse (const char *name, StkOutputFormat *format, GError **error);

/* Returns NULL for text. Nothing is written before the first member. */
StkData *stk_data_new (StkOutputFormat format);
/* Stacks are then listed with its folds. It must outlive @self. */
void stk_data_set_selection (StkData *self, const StkSelection *selection);
/* Ends the result. */
void stk_data_free (StkData *self);

/* @key is NULL for an element of a list. */
void stk_data_begin_list (StkData *self, const char *key);
void stk_data_begin_object (StkData *self, const char *key);
void stk_data_end (StkData *self);

/* NULL gives null. */
void stk_data_add_text (StkData *self, const char *key, const char *text);
void stk_data_add_integer (StkData *self, const char *key, gint64 value);
void stk_data_add_boolean (StkData *self, const char *key, gboolean value);
/* A list of the buckets in use, each with its "up_to" and its "count". */
void stk_data_add_histogram (StkData *self, const char *key, const StkHistogram *histogram);

/* A list with an object for each row. */
void stk_data_add_table (StkData *self, const char *key, StkTableRows rows);
void stk_data_add_main_table (StkData *self, const char *key, StkTableRows rows);
/* The cells of one row in the layout @names, as members of the open object. */
void stk_data_add_cells (StkData *self, StkTableRows rows, guint index, const char *names);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkData, stk_data_free)
