#include "analysis/query/stack-list.h"

#include "analysis/query/names.h"
#include "analysis/query/recent.h"

/* For each fold, which functions it matches. A report asks for many stacks with the same folds. */
typedef struct
{
  GPtrArray *of_fold;
} Matches;

static void
clear_matches (gpointer data)
{
  g_ptr_array_unref (((Matches *) data)->of_fold);
}

static void
matches_unref (gpointer data)
{
  g_atomic_rc_box_release_full (data, clear_matches);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Matches, matches_unref)

static gpointer
create_recent (const StkProfile *profile)
{
  return stk_recent_new (1, stk_selection_equal_transforms, matches_unref);
}

static Matches *
get_matches (const StkProfile *profile, const StkSelection *folds)
{
  static const StkDerivation derivation = { create_recent, stk_recent_free };
  StkRecent *recent = (StkRecent *) stk_profile_derive (profile, &derivation);
  Matches *matches = stk_recent_find (recent, folds);

  if (matches != NULL)
    return matches;

  matches = g_atomic_rc_box_new (Matches);
  matches->of_fold = g_ptr_array_new_with_free_func (g_free);
  for (guint i = 0; i < folds->transforms->len; i++)
    g_ptr_array_add (
        matches->of_fold,
        stk_transform_match (&g_array_index (folds->transforms, StkTransform, i), profile));
  stk_recent_add (recent, folds, matches);
  return matches;
}

static void
fold (const StkProfile *profile, GArray *locations, StkTransformKind kind, const guint8 *matches)
{
  StkLocationId *ids = (StkLocationId *) locations->data;
  gboolean is_in_match = FALSE;
  guint n_kept = 0;

  for (guint i = 0; i < locations->len; i++)
    {
      gboolean is_match = matches[profile->locations[ids[i]].function];

      if (!is_match || (kind == STK_TRANSFORM_COLLAPSE && !is_in_match))
        ids[n_kept++] = ids[i];
      is_in_match = is_match;
    }
  g_array_set_size (locations, n_kept);
}

GArray *
stk_stack_list_locations (const StkProfile *profile,
                          const StkSelection *selection,
                          StkStackId stack)
{
  g_autoptr (StkSelection) folds = stk_selection_dup_folds (selection);
  g_autoptr (Matches) matches = folds != NULL ? get_matches (profile, folds) : NULL;
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  StkLocationId *ids;
  GArray *locations;

  g_return_val_if_fail (stack < profile->n_stacks, NULL);

  locations = g_array_new (FALSE, FALSE, sizeof (StkLocationId));
  for (; stack != 0; stack = profile->stacks[stack].parent)
    g_array_append_vals (locations, chain,
                         stk_frame_get_locations (profile, profile->stacks[stack].frame, chain));

  ids = (StkLocationId *) locations->data;
  for (guint i = 0; i < locations->len / 2; i++)
    {
      StkLocationId inner = ids[i];

      ids[i] = ids[locations->len - 1 - i];
      ids[locations->len - 1 - i] = inner;
    }

  for (guint i = 0; folds != NULL && i < folds->transforms->len; i++)
    fold (profile, locations, g_array_index (folds->transforms, StkTransform, i).kind,
          matches->of_fold->pdata[i]);
  return locations;
}

GArray *
stk_stack_list_functions (const StkProfile *profile,
                          const StkSelection *selection,
                          StkStackId stack)
{
  GArray *list = stk_stack_list_locations (profile, selection, stack);

  for (guint i = 0; list != NULL && i < list->len; i++)
    g_array_index (list, StkFunctionId, i) =
        profile->locations[g_array_index (list, StkLocationId, i)].function;
  return list;
}
