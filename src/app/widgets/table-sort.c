#include "config.h"

#include "app/widgets/table-sort.h"

#include "base/arithmetic.h"

typedef struct
{
  int sign;
  gint64 *values; /* for each row; or else */
  char **texts;
} Keys;

static int
compare_rows (gconstpointer first, gconstpointer second, gpointer data)
{
  const Keys *keys = data;
  guint a = *(const guint *) first, b = *(const guint *) second;

  return keys->sign
         * (keys->values != NULL ? STK_COMPARE (keys->values[a], keys->values[b])
                                 : g_ascii_strcasecmp (keys->texts[a], keys->texts[b]));
}

static gpointer
sort_rows (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  const StkTableSort *sort = asked->parameters;
  const guint n_rows = sort->rows.n_rows;
  const StkCellKind kind = sort->column->kind;
  g_autofree gint64 *values = stk_cell_kind_is_numeric (kind) ? g_new (gint64, n_rows) : NULL;
  g_auto (GStrv) texts = values == NULL ? g_new0 (char *, n_rows + 1) : NULL;
  GArray *order = g_array_sized_new (FALSE, FALSE, sizeof (guint), n_rows);

  for (guint i = 0; i < n_rows; i++)
    {
      g_auto (StkCell) cell = stk_table_get_cell (&sort->rows, i, sort->column);

      if (values != NULL)
        values[i] = cell.value;
      else
        texts[i] = g_strdup (stk_cell_peek_text (&cell));
      g_array_append_val (order, i);
    }

  g_array_sort_with_data (order, compare_rows,
                          &(Keys){ sort->is_descending ? -1 : 1, values, texts });
  return order;
}

StkTableSort *
stk_table_sort_copy (const StkTableSort *sort)
{
  stk_answer_ref (sort->answer);
  if (sort->rows.array != NULL)
    g_array_ref (sort->rows.array);
  return g_memdup2 (sort, sizeof *sort);
}

static void
free_sort (gpointer data)
{
  StkTableSort *sort = data;

  g_clear_pointer (&sort->rows.array, g_array_unref);
  stk_answer_unref (sort->answer);
  g_free (sort);
}

const StkQuestion stk_table_sort_question = { sort_rows, (GDestroyNotify) g_array_unref,
                                              free_sort };
