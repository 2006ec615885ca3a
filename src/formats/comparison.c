#include "formats/comparison.h"

#include "analysis/trees/diff.h"
#include "base/arithmetic.h"
#include "profile/builder.h"

StkProfile *
stk_comparison_get_side (const StkProfile *profile, StkSide side)
{
  g_autoptr (StkBuilder) builder = NULL;

  g_return_val_if_fail (profile != NULL, NULL);

  if (!stk_profile_has_baseline (profile))
    return NULL;
  builder = stk_builder_new_from_profile (profile);
  for (guint32 i = 0; i < profile->n_values; i++)
    {
      StkValue *row = stk_builder_edit_row (builder, STK_TABLE_VALUES, i);

      if (stk_thread_is_baseline (profile, row->thread) != (side == STK_SIDE_BEFORE))
        row->value = 0;
      else if (side == STK_SIDE_BEFORE)
        row->value = stk_subtract (0, row->value);
    }
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    if (stk_thread_is_baseline (profile, id))
      {
        const char *name = profile->strings[profile->threads[id].name];
        StkStringId bare =
            stk_builder_intern_len (builder, name, strlen (name) - strlen (STK_NAME_BASELINE));

        stk_builder_edit_thread (builder, id)->name = bare;
      }
  return stk_builder_snapshot (builder);
}
