#include "config.h"

#include "formats/import.h"

#include <glib/gi18n.h>
#include <math.h>

#include "formats/load-limits.h"
#include "formats/span.h"
#include "profile/error.h"

void
stk_import_mark_truncated (StkImport *self, guint64 offset)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);
  g_autofree char *text = NULL;

  if (info->truncated)
    return;
  info->truncated = TRUE;
  text = g_strdup_printf (_ ("The file is cut short at offset %llu. What came before is shown."),
                          (unsigned long long) offset);
  stk_builder_add_notice (self->builder, "truncated", text,
                          _ ("Copy the file again, or let its profiler finish."));
}

void
stk_import_skip_line (StkImport *self)
{
  g_autofree char *text = NULL;

  if (stk_input_is_line_unfinished (self->input))
    stk_import_mark_truncated (self, stk_input_get_offset (self->input));
  if (stk_builder_get_info (self->builder)->skipped_lines++ > 0)
    return;
  text = g_strdup_printf (_ ("Line %llu is the first that made no sense and was skipped."),
                          (unsigned long long) stk_input_get_line_number (self->input));
  stk_builder_add_notice (self->builder, "skipped-lines", text,
                          _ ("Check that nothing else wrote to the file."));
}

gboolean
stk_import_read_line (StkImport *self, StkSpan *line)
{
  while (stk_input_read_line (self->input, line))
    {
      /* The stump of a line may well make sense, but another one. */
      if (stk_input_is_truncated (self->input) && stk_input_is_line_unfinished (self->input))
        break;
      if (stk_span_is_empty (*line))
        continue;
      if ((guchar) *line->start <= ' ')
        *line = stk_span_strip (*line);
      return TRUE;
    }
  return FALSE;
}

gboolean
stk_check_stack_depth (gsize depth, GError **error)
{
  if (depth <= STK_LIMIT_STACK_DEPTH)
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
               _ ("A stack is deeper than the limit of %u frames"), STK_LIMIT_STACK_DEPTH);
  return FALSE;
}

gint64
stk_round (double value)
{
  if (fabs (value) >= 0x1p63)
    return value > 0 ? G_MAXINT64 : -G_MAXINT64;
  return isnan (value) ? 0 : llround (value);
}

gint64
stk_round_with_carry (double value, double *remainder)
{
  gint64 whole = stk_round (value + *remainder);
  double rest = value + *remainder - (double) whole;

  /* A carry of exactly a half must not turn a later 0 into -1. */
  *remainder = fabs (rest) < 1 ? CLAMP (rest, -0.499999, 0.499999) : 0;
  return whole;
}
