#include "config.h"

#include "tables/table.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/own-code.h"

static const StkColumnSpec *
find_column (const StkTableSpec *spec, const char *name, gsize length)
{
  for (const StkColumnSpec *column = spec->columns; column->name != NULL; column++)
    if (strlen (column->name) == length && strncmp (column->name, name, length) == 0)
      return column;

  g_error ("No column is named as in “%s”", name);
}

StkLayout
stk_layout_parse (const StkTableSpec *spec, const char *names)
{
  StkLayout self = { 0 };
  gboolean is_note = FALSE;

  g_return_val_if_fail (spec != NULL, self);

  for (const char *name = names != NULL ? names : spec->shown; *name != '\0';)
    {
      gsize length = strcspn (name, ",+");

      g_return_val_if_fail (self.n_columns < STK_MAX_COLUMNS, self);
      if (is_note)
        self.notes[self.n_columns - 1] = find_column (spec, name, length);
      else
        self.columns[self.n_columns++] = find_column (spec, name, length);
      is_note = name[length] == '+';
      name += length + (name[length] != '\0');
    }
  return self;
}

const char *
stk_column_get_title (const StkColumnSpec *column, const StkTableRows *rows)
{
  if (column->title != NULL)
    return _ (column->title);
  return (column->flags & STK_COLUMN_OF_METRIC) && rows != NULL ? rows->metric->title : "";
}

gboolean
stk_column_is_telling (const StkColumnSpec *column, const StkTableRows *rows)
{
  return column->is_telling == NULL || column->is_telling (rows);
}

StkCell
stk_table_get_cell (const StkTableRows *rows, guint index, const StkColumnSpec *column)
{
  const gboolean is_of_metric = (column->flags & STK_COLUMN_OF_METRIC) != 0;
  const guint8 *row = stk_table_get_element (rows, index);
  StkCell cell = {
    .kind = column->kind,
    .profile = rows->profile,
    .unit = is_of_metric ? rows->metric->unit : column->unit,
    .whole = rows->whole,
    .estimated = column->kind >= STK_CELL_VALUE && !(column->flags & STK_COLUMN_EXACT)
                 && (is_of_metric ? rows->metric->estimated : rows->estimated),
    .dimmed = (column->flags & STK_COLUMN_DIMMED) != 0,
  };

  if (rows->spec->resolve != NULL)
    row = rows->spec->resolve (rows, row);

  if (column->fill != NULL)
    column->fill (rows, row + column->offset, &cell);
  else
    {
      cell.value = G_STRUCT_MEMBER (gint64, row, column->offset);
      if (rows->totals != NULL)
        cell.whole = G_STRUCT_MEMBER (gint64, rows->totals, column->offset);
    }
  return cell;
}

StkTableRows
stk_table_slice (StkTableRows rows, guint first, guint end)
{
  g_return_val_if_fail (first <= end && end <= rows.n_rows, rows);

  if (first > 0)
    rows.elements = stk_table_get_element (&rows, first);
  rows.n_rows = end - first;
  return rows;
}

static guint32
get_id (gconstpointer field)
{
  return *(const guint32 *) field;
}

void
stk_fill_uint32 (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = get_id (field);
}

void
stk_fill_text (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->text = *(const char *const *) field;
}

void
stk_fill_string (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->text = rows->profile->strings[get_id (field)];
}

void
stk_fill_address (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->data = field;
}

void
stk_fill_pointer (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->data = *(const gconstpointer *) field;
}

void
stk_fill_function (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->function = get_id (field);
}

void
stk_fill_module (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->text = stk_profile_get_module_name (rows->profile, get_id (field));
}

void
stk_fill_file (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  stk_fill_string (rows, &rows->profile->locations[get_id (field)].file, cell);
}

void
stk_fill_line (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = rows->profile->locations[get_id (field)].line;
}

void
stk_fill_pid (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = rows->profile->processes[rows->profile->threads[get_id (field)].process].pid;
}

void
stk_fill_tid (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = rows->profile->threads[get_id (field)].tid;
}

void
stk_fill_thread_name (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->text = stk_thread_get_name (rows->profile, get_id (field));
}

void
stk_fill_thread (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  if (get_id (field) != 0)
    cell->owned_text = stk_thread_describe (rows->profile, get_id (field));
}

void
stk_cell_set_place (StkCell *cell, StkFunctionId function, StkLocationId location)
{
  if (cell->profile->locations[location].file != 0)
    cell->owned_text = stk_location_describe (cell->profile, location);
  else
    cell->text = stk_profile_get_module_name (cell->profile, function);
}
