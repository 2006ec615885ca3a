#include "config.h"

#include "formats/io/load-limits.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "base/error.h"

G_STATIC_ASSERT (STK_LIMIT_INLINE_DEPTH < STK_MAX_INLINE_DEPTH);

/* What queries need for each call in a stack: its path and its node in a tree. */
#define QUERY_BYTES_PER_CALL 64

gboolean
stk_check_stack_depth (gsize depth, GError **error)
{
  if (depth <= STK_LIMIT_STACK_DEPTH)
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
               _ ("A stack is deeper than the limit of %u frames"), STK_LIMIT_STACK_DEPTH);
  return FALSE;
}

gboolean
stk_check_inline_depth (gsize depth, GError **error)
{
  if (depth <= STK_LIMIT_INLINE_DEPTH)
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
               _ ("Functions in it are inlined deeper than the limit of %u levels"),
               STK_LIMIT_INLINE_DEPTH);
  return FALSE;
}

/* Stacks share their callers and frames share their inlines, so few rows can mean many calls. */
static gboolean
check_stacks (const StkProfile *profile, guint64 *n_calls, GError **error)
{
  g_autofree guint16 *n_inlined = g_new0 (guint16, profile->n_locations);
  g_autofree guint32 *depths = g_new0 (guint32, profile->n_stacks);

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    {
      StkLocationId outer = profile->locations[id].inlined_into;

      n_inlined[id] = outer != 0 ? n_inlined[outer] + 1 : 0;
      if (!stk_check_inline_depth (n_inlined[id], error))
        return FALSE;
    }
  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      guint32 n_own = 1 + n_inlined[profile->frames[profile->stacks[id].frame].location];

      *n_calls += n_own;
      depths[id] = depths[profile->stacks[id].parent] + n_own;
      if (!stk_check_stack_depth (depths[id], error))
        return FALSE;
    }
  return TRUE;
}

/* Each is tried on every name. */
static guint
count_suppressions (const StkProfile *profile)
{
  guint count = 0;

  for (guint32 i = 0; i < profile->n_properties; i++)
    count +=
        g_str_equal (profile->strings[profile->properties[i].key], STK_PROPERTY_LEAK_SUPPRESSIONS);
  return count;
}

gboolean
stk_import_check_limits (StkImport *self, GError **error)
{
  const StkProfile *profile = stk_builder_peek (self->builder);
  guint64 n_calls = 0;

  if (stk_builder_has_met_overlong_text (self->builder))
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("A name in it is longer than the limit of %u MiB"), STK_MAX_TEXT_SIZE >> 20);
  else if (profile->n_columns - 1 > STK_LIMIT_METRICS)
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT, _ ("It has more metrics than the limit of %u"),
                 STK_LIMIT_METRICS);
  else if (count_suppressions (profile) > STK_LIMIT_SUPPRESSIONS)
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("It has more leak suppressions than the limit of %u"), STK_LIMIT_SUPPRESSIONS);
  else if (check_stacks (profile, &n_calls, error))
    {
      if (stk_input_may_expand (self->input, n_calls * QUERY_BYTES_PER_CALL))
        stk_input_has_room (self->input, n_calls * QUERY_BYTES_PER_CALL);
      return stk_input_check (self->input, error);
    }
  return FALSE;
}
