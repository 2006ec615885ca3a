/* A long recording repeats itself: the same thread is at the same stack thousands of times a
 * second. This makes one row of those that differ only in their times and values, by the roles of
 * their table's fields.
 */
#pragma once

#include "analysis/edit/grid.h"
#include "profile/builder.h"

/* Whether the table's rows have values to add up. Of other rows, one is kept and the rest lost. */
gboolean stk_table_has_sums (StkTableId table);

/* Condenses the rows from @first on. No row of @table may be referred to. */
void stk_condense_rows (StkBuilder *builder, StkTableId table, const StkGrid *grid, guint32 first);

/* The same for samples. Their subjects, from @first_subject on, follow them. */
void stk_condense_samples (StkBuilder *builder,
                           const StkGrid *grid,
                           guint32 first,
                           guint32 first_subject);
