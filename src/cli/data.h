/* Results for scripts, streamed to standard output. One description gives both JSON and CSV.
 *
 * The result is an object. CSV is its one table: it has a column for each key in the table's
 * header, joins lists of text with semicolons, and leaves out everything else.
 */
#pragma once

#include "analysis/query/histogram.h"
#include "profile/profile.h"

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
/* Ends the result. */
void stk_data_free (StkData *self);

/* @key is NULL for an element of a list. @header has the keys of a row in the order in which they
 * will come, such as "function,self".
 */
void stk_data_begin_table (StkData *self, const char *key, const char *header);
void stk_data_begin_list (StkData *self, const char *key);
void stk_data_begin_object (StkData *self, const char *key);
void stk_data_end (StkData *self);

/* @text must be clean, as a profile's is. NULL gives null. */
void stk_data_add_text (StkData *self, const char *key, const char *text);
void stk_data_add_integer (StkData *self, const char *key, gint64 value);
void stk_data_add_real (StkData *self, const char *key, double value);
void stk_data_add_boolean (StkData *self, const char *key, gboolean value);
/* The members "function" and "module". */
void stk_data_add_function (StkData *self, const StkProfile *profile, StkFunctionId function);
/* The members "file" and "line". */
void stk_data_add_location (StkData *self, const StkProfile *profile, StkLocationId location);
/* A list of the buckets in use, each with its "up_to" and its "count". */
void stk_data_add_histogram (StkData *self, const char *key, const StkHistogram *histogram);
/* A list of names from the root. */
void
stk_data_add_stack (StkData *self, const char *key, const StkProfile *profile, StkStackId stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkData, stk_data_free)
