#include "formats/gperftools/address-stacks.h"

#include <math.h>

#include "analysis/metrics/metric.h"
#include "formats/io/naming.h"

StkAddressStacks
stk_address_stacks_make (StkImport *import)
{
  g_autoptr (StkDebugSearch) search = stk_import_make_search (import);

  import->naming = STK_NAMING_DONE;
  return (StkAddressStacks){
    import, stk_resolver_new_for_file (import->builder, search, import->cancellable),
    g_array_new (FALSE, FALSE, sizeof (guint64))
  };
}

void
stk_address_stacks_clear (StkAddressStacks *self)
{
  g_array_unref (self->addresses);
  stk_resolver_free (self->resolver);
}

void
stk_address_stacks_read_mappings (StkAddressStacks *self)
{
  gboolean has_mappings = FALSE;
  StkStr line;

  while (stk_import_read_line (self->import, &line))
    {
      g_autofree char *text = stk_str_dup (line);
      StkMapping mapping;

      if (!stk_mapping_parse (text, &mapping))
        continue;
      stk_resolver_map (self->resolver, 0, 0, &mapping);
      has_mappings = TRUE;
      if (!stk_import_may_continue (self->import, stk_resolver_take_work (self->resolver)))
        break;
    }
  if (!has_mappings)
    stk_import_mark_truncated (self->import, stk_input_get_offset (self->import->input));
}

gboolean
stk_address_stacks_read_line (StkAddressStacks *self, StkStr *line)
{
  while (stk_import_read_line (self->import, line)
         && !stk_str_has_prefix (*line, "MAPPED_LIBRARIES:")
         && !stk_str_has_prefix (*line, "--- Memory map")
         && !stk_input_is_line_unfinished (self->import->input))
    if (*line->start != '#')
      return TRUE;
  stk_address_stacks_read_mappings (self);
  return FALSE;
}

gboolean
stk_address_stacks_parse (StkAddressStacks *self, StkStr words, StkAddressStack *stack)
{
  *stack = (StkAddressStack){ self->addresses->len };
  for (words = stk_str_strip (words);
       !stk_str_is_empty (words) && stack->depth <= STK_LIMIT_STACK_DEPTH; stack->depth++)
    {
      StkStr word = stk_str_take_word (&words);
      guint64 address;

      if (!stk_str_parse_address (word, &address) && !stk_str_parse_integer (word, 16, &address))
        return FALSE;
      g_array_append_val (self->addresses, address);
    }
  return TRUE;
}

StkStackId
stk_address_stacks_intern (StkAddressStacks *self, StkAddressStack stack, StkAddressesFlags flags)
{
  if (stack.depth == 0 || !stk_import_has_room_for_stack (self->import, stack.depth)
      || !stk_import_may_continue (self->import, (gsize) stack.depth * 64))
    return 0;
  return stk_resolver_intern_stack (self->resolver, 0, 0,
                                    &g_array_index (self->addresses, guint64, stack.first),
                                    stack.depth, STK_ADDRESSES_CALLERS_RETURN | flags);
}

gboolean
stk_take_heap_numbers (StkStr *text, guint64 *numbers)
{
  static const char ends[STK_N_HEAP_NUMBERS] = { ':', '[', ':', ']' };

  for (guint i = 0; i < STK_N_HEAP_NUMBERS; i++)
    if (!stk_str_parse_integer (stk_str_strip (stk_str_take_until (text, ends[i])), 10,
                                &numbers[i]))
      return FALSE;
  *text = stk_str_strip (*text);
  return TRUE;
}

double
stk_scale_heap_number (const guint64 *numbers, guint index, double interval)
{
  double count = (double) numbers[index & ~1], bytes = (double) numbers[index | 1];

  if (interval <= 1 || count == 0 || bytes == 0)
    return (double) numbers[index];
  return (double) numbers[index] / -expm1 (-bytes / count / interval);
}

StkColumnId
stk_intern_heap_column (StkBuilder *builder, guint index, gboolean is_estimate)
{
  static const char *const names[STK_N_HEAP_NUMBERS] = {
    STK_METRIC_LEAKED_COUNT, STK_METRIC_LEAKED_BYTES, STK_METRIC_ALLOC_COUNT, STK_METRIC_ALLOC_BYTES
  };

  g_return_val_if_fail (index < STK_N_HEAP_NUMBERS, 0);

  stk_builder_set_property (builder, STK_PROPERTY_DEFAULT_METRIC, STK_METRIC_LEAKED_BYTES);
  return stk_builder_intern_column (builder, names[index],
                                    index & 1 ? STK_UNIT_BYTES : STK_UNIT_COUNT, is_estimate);
}
