#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/cross-thread.h"
#include "analysis/heap/sites.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/query/groups.h"
#include "analysis/query/own-code.h"
#include "analysis/query/paths.h"
#include "base/error.h"
#include "base/id-map.h"

typedef struct
{
  StkCrossThreadRow row;
  double lifetime_sum_ns;
} Entry;

GArray *
stk_cross_thread_list_frees (const StkProfile *profile,
                             const StkSelection *selection,
                             GCancellable *cancellable,
                             GError **error)
{
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autoptr (StkPaths) paths = NULL;
  const StkHeapIndex *index;
  GArray *frees;

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  if (!(profile->info.data & STK_DATA_HEAP) || !(profile->info.data & STK_DATA_HEAP_THREADS))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                   _ ("This profile does not say which threads allocated and freed memory; “stoker "
                      "record” collects that from a program that it launches"));
      return NULL;
    }

  paths = stk_paths_get (profile, selection);
  index = stk_heap_index_get (profile);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  frees = g_array_new (FALSE, FALSE, sizeof (guint32));
  for (guint32 i = 0; i < profile->n_frees; i++)
    {
      const StkFree *row = &profile->frees[i];
      const StkAllocation *block = &profile->allocations[row->allocation];

      if (stk_free_is_cross_thread (profile, row) && index->free_of[row->allocation] == i
          && stk_scope_has_block (&scope, block)
          && paths->of_stack[block->stack] != STK_PATH_DROPPED)
        g_array_append_val (frees, i);
    }
  stk_heap_sort_frees (profile, frees);
  return frees;
}

static void
add_block (Entry *entry, const StkAllocation *block, gint64 lifetime_ns)
{
  stk_accumulate (&entry->row.count, block->count);
  stk_accumulate (&entry->row.bytes, stk_to_signed (block->bytes));
  entry->row.max_lifetime_ns = MAX (entry->row.max_lifetime_ns, lifetime_ns);
  entry->lifetime_sum_ns += (double) lifetime_ns * block->count;
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const StkCrossThreadRow *x = a;
  const StkCrossThreadRow *y = b;

  return x->count != y->count ? STK_COMPARE (y->count, x->count) : STK_COMPARE (y->bytes, x->bytes);
}

static GArray *
list_rows (const GArray *entries)
{
  GArray *rows = g_array_sized_new (FALSE, FALSE, sizeof (StkCrossThreadRow), entries->len);

  for (guint i = 0; i < entries->len; i++)
    {
      Entry entry = g_array_index (entries, Entry, i);

      entry.row.mean_lifetime_ns =
          stk_round (entry.lifetime_sum_ns / (double) MAX (entry.row.count, 1));
      g_array_append_val (rows, entry.row);
    }
  g_array_sort (rows, compare_rows);
  return rows;
}

static GArray *
list_threads (const StkCrossThreadReport *self, gsize offset)
{
  g_autofree guint8 *seen = g_new0 (guint8, self->profile->n_threads);
  GArray *threads = g_array_new (FALSE, FALSE, sizeof (StkThreadId));

  for (guint i = 0; i < self->cells->len; i++)
    {
      StkThreadId thread =
          G_STRUCT_MEMBER (StkThreadId, &g_array_index (self->cells, StkCrossThreadRow, i), offset);

      if (!seen[thread])
        g_array_append_val (threads, thread);
      seen[thread] = TRUE;
    }
  return threads;
}

/* For each stack, the first that looks the same once other people's code is folded away. */
static StkStackId *
find_alike_stacks (const StkProfile *profile, const StkSelection *folds)
{
  g_autoptr (StkPaths) paths = stk_paths_get (profile, folds);
  g_autofree StkFunctionId *functions = stk_own_functions_new (profile, folds);
  g_autofree StkLocationId *lines = stk_own_locations_new (profile, functions);
  StkStackId *alike = g_new0 (StkStackId, profile->n_stacks);
  g_auto (StkIdMap) firsts = { 0 };

  stk_id_map_init (&firsts);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      guint32 *first = stk_id_map_slot (&firsts, paths->of_stack[stack], lines[stack]);

      alike[stack] = *first = *first != 0 ? *first : stack;
    }
  return alike;
}

static void
group_frees (StkCrossThreadReport *self, const StkSelection *selection, const GArray *frees)
{
  const StkProfile *profile = self->profile;
  g_auto (StkGroups) rows = stk_groups_new (sizeof (Entry), offsetof (StkCrossThreadRow, count));
  g_auto (StkGroups) cells =
      stk_groups_new (sizeof (Entry), offsetof (StkCrossThreadRow, alloc_stack));
  g_autofree StkFunctionId *allocators = stk_site_functions_new (profile, selection);
  g_autoptr (StkSelection) folds = stk_selection_dup_folds (selection);
  g_autofree StkFunctionId *freers = stk_own_functions_new (profile, folds);
  g_autofree StkStackId *alike = folds != NULL ? find_alike_stacks (profile, folds) : NULL;

  for (guint i = 0; i < frees->len; i++)
    {
      const StkFree *end = &profile->frees[g_array_index (frees, guint32, i)];
      const StkAllocation *block = &profile->allocations[end->allocation];
      gint64 lifetime_ns = MAX (stk_subtract (end->time_ns, block->time_ns), 0);
      StkCrossThreadRow key = {
        block->thread,     end->thread, block->stack, end->stack, allocators[block->stack],
        freers[end->stack]
      };

      if (alike != NULL)
        {
          key.alloc_stack = alike[key.alloc_stack];
          key.free_stack = alike[key.free_stack];
        }
      add_block (stk_groups_get (&rows, &key), block, lifetime_ns);
      add_block (stk_groups_get (&cells, &key), block, lifetime_ns);
      stk_accumulate (&self->count, block->count);
      stk_accumulate (&self->bytes, stk_to_signed (block->bytes));
      self->estimated |= (block->flags & STK_ALLOCATION_SAMPLED) != 0;
    }
  self->rows = list_rows (rows.rows);
  self->cells = list_rows (cells.rows);
}

StkCrossThreadReport *
stk_cross_thread_report_new (const StkProfile *profile,
                             const StkSelection *selection,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autoptr (GArray) frees = stk_cross_thread_list_frees (profile, selection, cancellable, error);
  StkCrossThreadReport *self;

  if (frees == NULL)
    return NULL;

  self = g_new0 (StkCrossThreadReport, 1);
  self->profile = stk_profile_ref (profile);
  group_frees (self, selection, frees);
  self->alloc_threads = list_threads (self, offsetof (StkCrossThreadRow, alloc_thread));
  self->free_threads = list_threads (self, offsetof (StkCrossThreadRow, free_thread));
  return self;
}

void
stk_cross_thread_report_free (StkCrossThreadReport *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->rows);
  g_array_unref (self->cells);
  g_array_unref (self->alloc_threads);
  g_array_unref (self->free_threads);
  g_free (self);
}
