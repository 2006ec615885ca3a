/* Sorting a table's rows, as a question for a worker. */
#pragma once

#include "app/widgets/table.h"

typedef struct
{
  const StkTableSpec *spec;
  StkAnswer *answer;
  GArray *rows;
  guint column;
  GtkSortType order;
} StkTableSort;

/* Its parameters are a StkTableSort, and its result a GArray of the rows' indices. */
extern const StkQuestion stk_table_sort_question;

StkTableSort *stk_table_sort_copy (const StkTableSort *sort);

static inline gconstpointer
stk_array_get_row (GArray *rows, guint index)
{
  return rows->data + (gsize) index * g_array_get_element_size (rows);
}
