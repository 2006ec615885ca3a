#include "app/widgets/column-widths.h"

#include "analysis/query/names.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"

#define TITLE_SCALE 0.82 /* of the font, in Adwaita */
#define SLACK 1.06 /* a smaller font is not narrower in proportion, and its digits may be wider */
#define PADDING 16
#define N_MEASURED_ROWS 40
#define NAME_SAMPLE "a_name_of_some_length"
#define MAX_TEXT_COLUMNS 26

GtkColumnViewColumn *
stk_column_view_peek_column (GtkColumnView *view, guint index)
{
  g_autoptr (GtkColumnViewColumn) column =
      g_list_model_get_item (gtk_column_view_get_columns (view), index);

  return column;
}

static gboolean
names_row (const StkLayout *layout, guint index)
{
  const StkColumnSpec *column = layout->columns[index];

  return column->kind == STK_CELL_FUNCTION || layout->notes[index] != NULL
         || (index == 0 && column->kind == STK_CELL_TEXT
             && (column->flags & STK_COLUMN_FOR_PEOPLE));
}

gboolean
stk_column_takes_spare_room (const StkLayout *layout, guint index)
{
  if (names_row (layout, index) || layout->columns[index]->kind == STK_CELL_STATES)
    return TRUE;
  for (guint i = 0; i < index; i++)
    if (names_row (layout, i))
      return FALSE;
  return index + 1 == layout->n_columns;
}

static int
measure_text (StkColumnWidths *self, const char *text)
{
  return (int) (stk_widget_get_text_width (self->table, text, 0) * STK_CELL_SCALE * SLACK) + 1;
}

/* Later rows and live updates are likely to need this much. */
static const char *
get_sample (const StkColumnSpec *column)
{
  return column->kind == STK_CELL_VALUE && column->unit == STK_UNIT_COUNT
                 && !(column->flags & STK_COLUMN_OF_METRIC)
             ? "9,999"
             : "99.9 MiB";
}

/* What a column needs for its title and its longest cell among the first, without a percentage. */
static int
measure_column (StkColumnWidths *self, guint index, guint n_rows)
{
  GtkColumnViewColumn *column = stk_column_view_peek_column (self->view, index);
  const int title_width = stk_widget_get_text_width (
      self->table, gtk_column_view_column_get_title (column), STK_TEXT_BOLD);
  const gboolean expands = gtk_column_view_column_get_expand (column);
  g_autofree char *longest =
      g_strdup (expands ? NAME_SAMPLE : get_sample (self->layout->columns[index]));

  for (guint position = 0; !expands && position < MIN (n_rows, N_MEASURED_ROWS); position++)
    {
      g_autofree char *text = self->get_text (self->table, position, index);

      if (g_utf8_strlen (text, -1) >= g_utf8_strlen (longest, -1)
          && measure_text (self, text) > measure_text (self, longest))
        {
          g_free (longest);
          longest = stk_text_ellipsize (text, MAX_TEXT_COLUMNS);
        }
    }
  return MAX (measure_text (self, longest), (int) (title_width * TITLE_SCALE)) + PADDING;
}

void
stk_column_widths_fit (StkColumnWidths *self, guint n_rows)
{
  const double room =
      gtk_adjustment_get_page_size (gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (self->view)));
  const int percent_width = measure_text (self, STK_PERCENT_SAMPLE);
  int widths[STK_MAX_COLUMNS], total = 0;
  gboolean was_compact = self->is_compact;

  for (guint i = 0; i < self->layout->n_columns; i++)
    {
      widths[i] = measure_column (self, i, n_rows);
      if (gtk_column_view_column_get_visible (stk_column_view_peek_column (self->view, i)))
        total += widths[i] + (self->layout->columns[i]->kind == STK_CELL_SHARE ? percent_width : 0);
    }

  self->is_compact = room > 0 && total > room;
  for (guint i = 0; i < self->layout->n_columns; i++)
    {
      if (self->layout->columns[i]->kind == STK_CELL_SHARE && !self->is_compact)
        widths[i] += percent_width;
      if (self->is_compact
          && gtk_column_view_column_get_expand (stk_column_view_peek_column (self->view, i)))
        widths[i] = widths[i] * 3 / 4;
      /* GTK 4.8 keeps the room of a hidden column. */
      if (!gtk_column_view_column_get_visible (stk_column_view_peek_column (self->view, i)))
        widths[i] = 0;
      /* They only grow, so that they neither flicker in a recording nor undo the user's drag. */
      if (widths[i] == 0 || widths[i] > self->fitted[i] || self->is_compact != was_compact)
        gtk_column_view_column_set_fixed_width (stk_column_view_peek_column (self->view, i),
                                                self->fitted[i] = widths[i]);
    }
}
