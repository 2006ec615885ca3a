#include "config.h"

#include "analysis/query/labels.h"

#include <glib/gi18n.h>

#include "base/arithmetic.h"

/* A file may give any number of functions the same long name, and each label is a copy. */
#define MAX_TEXT_LENGTH 4096

/* The ways to describe a place, shortest first. */
static const struct
{
  guint n_parts;
  gboolean has_line;
} styles[] = { { 1 }, { 2 }, { 1, TRUE }, { 3 }, { 2, TRUE }, { G_MAXUINT }, { G_MAXUINT, TRUE } };

const char *
stk_path_get_tail (const char *path, guint n_parts)
{
  const char *at = path + strlen (path);

  while (at > path && (at[-1] != '/' || --n_parts > 0))
    at--;
  return at;
}

static char *
describe_place (const StkProfile *profile, StkFunctionId id, guint style)
{
  const StkFunction *function = &profile->functions[id];
  const char *file = stk_path_get_tail (profile->strings[function->file], styles[style].n_parts);

  return styles[style].has_line && function->line != 0
             ? g_strdup_printf ("%s:%u", file, function->line)
             : g_strdup (file);
}

static void
label_namesakes (const StkProfile *profile,
                 const StkFunctionId *ids,
                 guint n_ids,
                 GHashTable *labels)
{
  guint best = 0, most_places = 1;

  for (guint style = 0; style < G_N_ELEMENTS (styles) && most_places < n_ids; style++)
    {
      g_autoptr (GHashTable) places = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

      for (guint i = 0; i < n_ids; i++)
        g_hash_table_add (places, describe_place (profile, ids[i], style));
      if (g_hash_table_size (places) > most_places)
        best = style, most_places = g_hash_table_size (places);
    }

  for (guint i = 0; i < n_ids && most_places > 1; i++)
    {
      g_autofree char *place = describe_place (profile, ids[i], best);

      g_hash_table_insert (
          labels, GUINT_TO_POINTER (ids[i]),
          g_strdup_printf ("%s (%s)", stk_profile_get_function_name (profile, ids[i]), place));
    }
}

static int
compare_names (gconstpointer a, gconstpointer b, gpointer functions)
{
  return STK_COMPARE (((const StkFunction *) functions)[*(const StkFunctionId *) a].name,
                      ((const StkFunction *) functions)[*(const StkFunctionId *) b].name);
}

static gpointer
compute_labels (const StkProfile *profile)
{
  GHashTable *labels = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GArray) placed = g_array_new (FALSE, FALSE, sizeof (StkFunctionId));
  const StkFunctionId *ids;

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    if (strnlen (stk_profile_get_function_name (profile, id), MAX_TEXT_LENGTH) == MAX_TEXT_LENGTH
        || strnlen (profile->strings[profile->functions[id].file], MAX_TEXT_LENGTH)
               == MAX_TEXT_LENGTH)
      continue;
    else if (profile->functions[id].flags & STK_FUNCTION_SHARED)
      g_hash_table_insert (labels, GUINT_TO_POINTER (id),
                           g_strdup_printf (_ ("%s (name shared by folded code)"),
                                            stk_profile_get_function_name (profile, id)));
    else if (profile->functions[id].file != 0)
      g_array_append_val (placed, id);

  g_array_sort_with_data (placed, compare_names, (gpointer) profile->functions);
  ids = (const StkFunctionId *) placed->data;
  for (guint first = 0, end = 0; first < placed->len; first = end)
    {
      while (end < placed->len
             && profile->functions[ids[end]].name == profile->functions[ids[first]].name)
        end++;
      label_namesakes (profile, ids + first, end - first, labels);
    }
  return labels;
}

const char *
stk_function_get_label (const StkProfile *profile, StkFunctionId function)
{
  static const StkDerivation derivation = { compute_labels, (GDestroyNotify) g_hash_table_unref };

  g_return_val_if_fail (function < profile->n_functions, NULL);

  if (profile->functions[function].file == 0
      && !(profile->functions[function].flags & STK_FUNCTION_SHARED))
    return NULL;
  return g_hash_table_lookup ((GHashTable *) stk_profile_derive (profile, &derivation),
                              GUINT_TO_POINTER (function));
}
