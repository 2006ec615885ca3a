/* Taking events out of a builder, while later ones still name them by their old numbers. */
#include "profile/builder-private.h"

static gboolean
is_referred_to (StkTableId table)
{
  for (StkTableId other = table + 1; other < STK_N_TABLES; other++)
    if (stk_table_find_reference (other, table) != NULL)
      return TRUE;
  return FALSE;
}

static void
shorten (StkBuilder *self, StkTableId table, guint32 n_rows)
{
  self->n_dropped[table] += self->tables[table].n_rows - n_rows;
  self->tables[table].n_rows = n_rows;
  self->n_timed_rows[table] = 0;
  stk_table_unshare (&self->tables[table]);
}

void
stk_builder_truncate_events (StkBuilder *self, StkTableId table, guint32 n_rows)
{
  g_return_if_fail (table >= STK_TABLE_FIRST_EVENT && !is_referred_to (table));
  g_return_if_fail (n_rows <= self->tables[table].n_rows);

  shorten (self, table, n_rows);
}

/* @is_kept starts at row @first. Rows before that lose their numbers. */
static void
filter_numbers (StkBuilder *self, StkTableId table, guint32 first, const guint8 *is_kept)
{
  StkNumbering *numbering = &self->numberings[table];
  g_autoptr (GArray) old = numbering->numbers;
  const guint32 old_start = numbering->n_unnumbered;
  const guint32 old_end = old_start + (old != NULL ? old->len : 0);

  *numbering = (StkNumbering){ first, g_array_new (FALSE, FALSE, sizeof (guint64)) };
  for (guint32 i = first; i < self->tables[table].n_rows; i++)
    if (is_kept[i - first] && i < old_start)
      numbering->n_unnumbered++;
    else if (is_kept[i - first])
      {
        guint64 number =
            i < old_end ? g_array_index (old, guint64, i - old_start) : self->n_dropped[table] + i;

        g_array_append_val (numbering->numbers, number);
      }
}

static void
filter_rows (StkBuilder *self, StkTableId table, guint32 first, const guint8 *is_kept)
{
  StkTable *rows = &self->tables[table];
  guint32 n_kept = first;

  stk_table_unshare (rows);
  for (guint32 i = first; i < rows->n_rows; i++)
    if (is_kept[i - first])
      memmove (stk_table_get_row (rows, n_kept++), stk_table_get_row (rows, i), rows->row_size);
  shorten (self, table, n_kept);
}

void
stk_builder_replace_events (StkBuilder *self,
                            StkTableId table,
                            guint32 first,
                            const guint8 *is_kept,
                            gconstpointer rows,
                            guint32 n_rows)
{
  StkTable *own = &self->tables[table];
  guint32 n_kept;

  g_return_if_fail (table >= STK_TABLE_FIRST_EVENT && first <= own->n_rows);

  filter_numbers (self, table, first, is_kept);
  filter_rows (self, table, first, is_kept);
  n_kept = own->n_rows - first;
  stk_table_extend (own, n_rows);
  memmove (stk_table_get_row (own, first + n_rows), stk_table_get_row (own, first),
           n_kept * own->row_size);
  memcpy (stk_table_get_row (own, first), rows, n_rows * own->row_size);
  self->numberings[table].n_unnumbered += n_rows;
  self->n_dropped[table] -= n_rows;
}

static void
follow_filter (StkBuilder *self, StkTableId table, const StkField *field, const guint32 *new_index)
{
  StkTable *rows = &self->tables[table];
  g_autofree guint8 *is_kept = g_malloc (rows->n_rows);

  stk_table_unshare (rows);
  for (guint32 i = 0; i < rows->n_rows; i++)
    {
      gpointer row = stk_table_get_row (rows, i);
      guint32 index = new_index[stk_field_get (field, row)];

      stk_field_set (field, row, index);
      is_kept[i] = index != STK_NO_EVENT;
    }
  stk_builder_filter_events (self, table, is_kept);
}

void
stk_builder_filter_events (StkBuilder *self, StkTableId table, const guint8 *is_kept)
{
  const guint32 n_rows = self->tables[table].n_rows;
  g_autofree guint32 *new_index = NULL;

  g_return_if_fail (table >= STK_TABLE_FIRST_EVENT && !self->has_dropped_events);

  if (n_rows > 0 && is_referred_to (table))
    {
      new_index = g_new (guint32, n_rows);
      for (guint32 i = 0, n_kept = 0; i < n_rows; i++)
        new_index[i] = is_kept[i] ? n_kept++ : STK_NO_EVENT;
      filter_numbers (self, table, 0, is_kept);
    }
  filter_rows (self, table, 0, is_kept);

  for (StkTableId other = table + 1; other < STK_N_TABLES && new_index != NULL; other++)
    if (stk_table_find_reference (other, table) != NULL)
      follow_filter (self, other, stk_table_find_reference (other, table), new_index);
}

guint64
stk_builder_count_added_rows (StkBuilder *self, StkTableId table)
{
  return self->n_dropped[table] + self->tables[table].n_rows;
}

guint32
stk_builder_find_event (StkBuilder *self, StkTableId table, guint32 number)
{
  const StkNumbering *numbering = &self->numberings[table];
  const guint32 n_rows = self->tables[table].n_rows;
  const guint64 last = self->n_dropped[table] + n_rows - 1;
  const guint32 n_later = (guint32) last - number;
  guint32 n_left = numbering->numbers != NULL ? numbering->numbers->len : 0;
  const guint64 *found;

  if (n_later < n_rows - numbering->n_unnumbered - n_left)
    return n_rows - 1 - n_later;
  if (n_left == 0)
    return STK_NO_EVENT;

  for (found = (const guint64 *) numbering->numbers->data; n_left > 1; n_left -= n_left / 2)
    found += found[n_left / 2] <= last - n_later ? n_left / 2 : 0;
  if (*found != last - n_later)
    return STK_NO_EVENT;
  return numbering->n_unnumbered + (found - (const guint64 *) numbering->numbers->data);
}
