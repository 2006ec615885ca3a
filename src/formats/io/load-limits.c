#include "config.h"

#include "formats/io/load-limits.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "base/error.h"

G_STATIC_ASSERT (STK_LIMIT_INLINE_DEPTH < STK_MAX_INLINE_DEPTH);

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
