/* Sorting a million rows takes longer than a frame, so it is a question for a worker. */
#pragma once

#include "app/model/query.h"
#include "tables/table.h"

typedef struct
{
  StkAnswer *answer; /* which the rows borrow from */
  StkTableRows rows;
  const StkColumnSpec *column;
  gboolean is_descending;
} StkTableSort;

/* Its parameters are a StkTableSort, and its result a GArray of the rows' indices. */
extern const StkQuestion stk_table_sort_question;

StkTableSort *stk_table_sort_copy (const StkTableSort *sort);
