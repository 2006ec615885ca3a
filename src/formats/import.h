/* What the readers of several formats need. */
#pragma once

#include "formats/format.h"

/* Takes the next line that is not blank, and gives it without blanks around it. */
gboolean stk_import_read_line (StkImport *self, StkSpan *line);

gboolean stk_check_stack_depth (gsize depth, GError **error);

/* To the nearest whole number, stopping at the limits. NaN gives 0. */
gint64 stk_round (double value);
/* Rounds one of a series, so that the series keeps its sum. @remainder starts at 0. */
gint64 stk_round_with_carry (double value, double *remainder);

/* An element of an array that clears new ones, grown to hold it. */
static inline gpointer
stk_array_slot (GArray *array, guint index)
{
  if (G_UNLIKELY (index >= array->len))
    g_array_set_size (array, index + 1);
  return array->data + (gsize) index * g_array_get_element_size (array);
}
