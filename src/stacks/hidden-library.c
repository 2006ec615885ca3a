#include "stacks/hidden-library.h"

gboolean
stk_hidden_library_name_frame (gpointer data, const StkFrameQuery *query, StkFrameAnswer *answer)
{
  /* A function that stands in for one of these has a name that ends in it. */
  static const char *const stand_ins[] = { "pthread_mutex_lock", "pthread_mutex_unlock" };
  const StkHiddenLibrary *self = data;
  const StkCodeRegion *region = query->region;
  StkBinary *binary;
  StkSymbol symbol;

  if (self->suffix == NULL || region == NULL || region->file == NULL
      || !g_str_has_suffix (stk_code_file_get_path (region->file), self->suffix))
    return FALSE;

  answer->kind = STK_ANSWER_HIDDEN;
  if ((binary = stk_code_file_get_binary (region->file)) == NULL
      || !stk_binary_find_function (binary, stk_code_region_get_offset (region, query->id),
                                    &symbol))
    return TRUE;

  for (gsize i = 0; i < G_N_ELEMENTS (stand_ins); i++)
    if (g_str_has_suffix (symbol.name, stand_ins[i]))
      *answer = (StkFrameAnswer){ stk_builder_intern_pseudo_frame (query->builder, stand_ins[i]) };
  return TRUE;
}

gboolean
stk_hidden_library_is_helper (StkBuilder *builder, StkFrameId frame)
{
  static const char *const prefixes[] = {
    "clock_gettime",
    "_dl_find_object",
    "__errno_location",
    "__tls_get_addr",
  };
  const StkProfile *profile = stk_builder_peek (builder);
  const StkLocation *location = &profile->locations[profile->frames[frame].location];
  const char *name;

  while (location->inlined_into != 0)
    location = &profile->locations[location->inlined_into];
  name = stk_profile_get_function_name (profile, location->function);

  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (name, prefixes[i]))
      return TRUE;
  return FALSE;
}
