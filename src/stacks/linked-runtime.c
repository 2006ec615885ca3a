#include "stacks/linked-runtime.h"

/* More than any of an interpreter's source files has static functions in a row. */
#define MAX_NEIGHBOURS 400
#define MAX_PADDING 64

static gboolean
is_start_up (const StkSymbol *symbol)
{
  return g_str_equal (symbol->name, "_start") || g_str_equal (symbol->name, "main");
}

/* Moves @offset into the next function in @direction, which is 1 or -1. */
static gboolean
step (StkBinary *binary, guint64 *offset, StkSymbol *symbol, int direction)
{
  guint64 start = *offset - symbol->offset;

  *offset = direction > 0 ? start + MAX (symbol->size, symbol->offset + 1) : start - 1;
  for (guint i = 0; i < MAX_PADDING; i++, *offset += direction)
    if (stk_binary_find_function (binary, *offset, symbol))
      return TRUE;
  return FALSE;
}

static gboolean
has_neighbour (const StkRuntimeClass *klass,
               StkBinary *binary,
               guint64 offset,
               StkSymbol symbol,
               int direction)
{
  for (guint i = 0; i < MAX_NEIGHBOURS && step (binary, &offset, &symbol, direction); i++)
    {
      if (is_start_up (&symbol))
        return FALSE;
      if (klass->is_own_function (symbol.name))
        return TRUE;
    }
  return FALSE;
}

gboolean
stk_linked_runtime_contains (const StkRuntimeClass *klass, StkBinary *binary, guint64 offset)
{
  StkSymbol symbol;

  g_return_val_if_fail (klass != NULL && binary != NULL, FALSE);

  if (!stk_binary_find_function (binary, offset, &symbol) || klass->is_own_function (symbol.name))
    return TRUE;
  return !is_start_up (&symbol) && has_neighbour (klass, binary, offset, symbol, -1)
         && has_neighbour (klass, binary, offset, symbol, 1);
}
