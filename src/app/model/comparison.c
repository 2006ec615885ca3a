#include "config.h"

#include "app/model/comparison.h"

#include "analysis/query/names.h"

static void
select_threads_by_name (StkSelection *selection, const StkProfile *before, const StkProfile *after)
{
  g_autoptr (GHashTable) names = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree StkThreadId *threads = g_new (StkThreadId, before->n_threads);
  guint n_threads = 0;

  for (guint i = 0; i < selection->threads->len; i++)
    g_hash_table_add (names, (gpointer) stk_thread_get_name (
                                 after, g_array_index (selection->threads, StkThreadId, i)));
  for (StkThreadId thread = 0; thread < before->n_threads; thread++)
    if (g_hash_table_contains (names, stk_thread_get_name (before, thread)))
      threads[n_threads++] = thread;

  stk_selection_set_threads (selection, threads, n_threads);
}

static StkSelection *
select_earlier (const StkProfile *before, const StkProfile *after, const StkSelection *selection)
{
  StkSelection *earlier = stk_selection_copy (selection);

  if (selection->threads != NULL)
    select_threads_by_name (earlier, before, after);

  /* A rebuilt program or another format may call its modules differently. */
  for (guint i = 0; i < earlier->transforms->len; i++)
    g_clear_pointer (&g_array_index (earlier->transforms, StkTransform, i).module, g_free);

  return earlier;
}

StkDiff *
stk_compare (const StkProfile *before,
             const StkProfile *after,
             const StkSelection *selection,
             GCancellable *cancellable,
             GError **error)
{
  g_autoptr (StkSelection) earlier = select_earlier (before, after, selection);

  return stk_diff_new (before, earlier, after, selection, cancellable, error);
}

StkFunctionDetails *
stk_compare_function (const StkProfile *before,
                      const StkProfile *after,
                      const StkSelection *selection,
                      StkFunctionId function,
                      GCancellable *cancellable)
{
  g_autoptr (StkSelection) earlier = select_earlier (before, after, selection);
  StkFunctionId same = stk_function_find_equivalent (before, after, function);

  return same != 0 ? stk_function_details_new (before, earlier, same, cancellable, NULL) : NULL;
}

gint64
stk_compare_total (const StkProfile *before,
                   const StkProfile *after,
                   const StkSelection *selection,
                   GCancellable *cancellable)
{
  g_autoptr (StkSelection) earlier = select_earlier (before, after, selection);
  StkTotal total = { 0 };

  stk_metric_get_total (before, earlier, &total, cancellable, NULL);
  return total.value;
}

StkFunctionId
stk_function_find_equivalent (const StkProfile *to, const StkProfile *from, StkFunctionId function)
{
  const char *names[] = { stk_function_get_name (from, function),
                          stk_function_get_plain_name (from, function) };
  const char *modules[] = { stk_profile_get_module_name (from, function), NULL };
  StkFunctionId found = 0;

  for (guint i = 0; i < 4 && function != 0 && found == 0; i++)
    found = stk_function_find (to, names[i / 2], modules[i % 2]);
  return found;
}
