#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "cli/sheet.h"

#define GAP 2
#define BAR_WIDTH 10
#define MIN_NAME_WIDTH 16

typedef struct
{
  char *text;
  char *prefix;
  char *suffix;
  StkStyle style;
} Cell;

struct _StkSheet
{
  StkSheetColumn *columns;
  guint n_columns;
  GArray *cells; /* the first row holds the titles */
  gboolean has_titles;
};

static void
clear_cell (gpointer data)
{
  Cell *cell = data;

  g_free (cell->text);
  g_free (cell->prefix);
  g_free (cell->suffix);
}

StkSheet *
stk_sheet_new (const StkSheetColumn *columns, guint n_columns)
{
  StkSheet *self = g_new (StkSheet, 1);

  *self = (StkSheet){ g_memdup2 (columns, n_columns * sizeof *columns), n_columns,
                      g_array_new (FALSE, FALSE, sizeof (Cell)) };
  g_array_set_clear_func (self->cells, clear_cell);
  for (guint i = 0; i < n_columns; i++)
    {
      stk_sheet_add (self, columns[i].title != NULL ? columns[i].title : "");
      stk_sheet_set_style (self, STK_STYLE_DIM);
      self->has_titles |= columns[i].title != NULL;
    }
  return self;
}

void
stk_sheet_free (StkSheet *self)
{
  g_array_unref (self->cells);
  g_free (self->columns);
  g_free (self);
}

void
stk_sheet_take (StkSheet *self, char *text)
{
  Cell cell = { text, .style = self->columns[self->cells->len % self->n_columns].style };

  g_array_append_val (self->cells, cell);
}

void
stk_sheet_add (StkSheet *self, const char *text)
{
  stk_sheet_take (self, g_strdup (text));
}

void
stk_sheet_add_value (StkSheet *self, gint64 value, StkUnit unit)
{
  stk_sheet_take (self, value != 0 ? stk_format_value (value, unit) : g_strdup (""));
}

void
stk_sheet_add_bar (StkSheet *self, gint64 part, gint64 whole)
{
  static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" };
  double fraction = stk_fraction (part, whole);
  GString *bar = g_string_new (NULL);

  for (gint64 rest = stk_round (CLAMP (fraction, 0, 1) * BAR_WIDTH * 8); rest > 0; rest -= 8)
    g_string_append (bar, eighths[MIN (rest, 8)]);
  stk_sheet_take (self, g_string_free (bar, FALSE));
}

void
stk_sheet_set_style (StkSheet *self, StkStyle style)
{
  g_array_index (self->cells, Cell, self->cells->len - 1).style = style;
}

void
stk_sheet_set_affixes (StkSheet *self, const char *prefix, const char *suffix)
{
  Cell *cell = &g_array_index (self->cells, Cell, self->cells->len - 1);

  cell->prefix = g_strdup (prefix);
  cell->suffix = g_strdup (suffix);
}

/* In a terminal a cell takes up to four columns: itself, its percentage, its bar and its note. */
#define COLUMNS_PER_CELL 4

static void
add_table_cell (StkSheet *self, StkCell *cell, const char *indent, gboolean has_bar)
{
  const gboolean has_share = cell->kind == STK_CELL_SHARE && cell->value != 0 && cell->whole != 0;

  /* The line above a table says once that it is estimated. */
  cell->estimated = FALSE;
  stk_sheet_take (self, stk_cell_to_string (cell));
  if (!stk_cell_kind_is_numeric (cell->kind))
    stk_sheet_set_affixes (self, indent, cell->inlined ? _ (" (inlined)") : NULL);

  if (cell->dimmed || cell->emphasized)
    stk_sheet_set_style (self, cell->dimmed ? STK_STYLE_DIM : STK_STYLE_WARNING);
  else if (cell->kind == STK_CELL_CHANGE)
    stk_sheet_set_style (self, cell->value > 0 ? STK_STYLE_BAD : STK_STYLE_GOOD);

  stk_sheet_take (self, has_share ? stk_format_percent (cell->value, cell->whole) : g_strdup (""));
  stk_sheet_add_bar (self, has_share && has_bar ? cell->value : 0, cell->whole);
}

StkSheet *
stk_sheet_new_for_table (StkTableRows rows, const char *names, char **indents)
{
  const StkLayout layout = stk_layout_parse (rows.spec, names);
  StkSheetColumn columns[STK_MAX_COLUMNS][COLUMNS_PER_CELL] = { 0 };
  guint bar_column = G_MAXUINT, indented = 0;
  StkSheet *self;

  for (guint i = 0; i < layout.n_columns; i++)
    {
      const StkColumnSpec *column = layout.columns[i], *note = layout.notes[i];

      columns[i][0].title = stk_column_get_title (column, &rows);
      if (!stk_cell_kind_is_numeric (column->kind))
        columns[i][0].kind = column->kind == STK_CELL_FUNCTION ? STK_SHEET_NAME : STK_SHEET_TEXT;
      if (column->kind == STK_CELL_FUNCTION
          || (column->kind == STK_CELL_TEXT && layout.columns[indented]->kind != STK_CELL_FUNCTION))
        indented = i;
      columns[i][2] = (StkSheetColumn){ NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT };
      columns[i][3] = (StkSheetColumn){ note != NULL ? stk_column_get_title (note, &rows) : NULL,
                                        STK_SHEET_TEXT, STK_STYLE_DIM };
      /* One bar is enough, and a tree needs the room. */
      if (column->kind == STK_CELL_SHARE && indents == NULL)
        bar_column = MIN (bar_column, i);
    }

  self = stk_sheet_new ((const StkSheetColumn *) columns, layout.n_columns * COLUMNS_PER_CELL);
  for (guint row = 0; row < rows.n_rows; row++)
    for (guint i = 0; i < layout.n_columns; i++)
      {
        g_auto (StkCell) cell = { 0 };
        g_auto (StkCell) note = { 0 };

        if (stk_column_is_telling (layout.columns[i], &rows))
          cell = stk_table_get_cell (&rows, row, layout.columns[i]);
        if (layout.notes[i] != NULL)
          note = stk_table_get_cell (&rows, row, layout.notes[i]);
        add_table_cell (self, &cell, indents != NULL && i == indented ? indents[row] : NULL,
                        i == bar_column);
        stk_sheet_take (self, stk_cell_to_string (&note));
      }
  return self;
}

static guint
measure_affixes (const Cell *cell)
{
  return (cell->prefix != NULL ? stk_text_get_width (cell->prefix) : 0)
         + (cell->suffix != NULL ? stk_text_get_width (cell->suffix) : 0);
}

static guint *
measure_columns (const StkSheet *self)
{
  guint *widths = g_new0 (guint, self->n_columns);

  /* Backwards, so that a title comes last and can see whether its column is empty. */
  for (guint i = self->cells->len; i-- > 0;)
    {
      const Cell *cell = &g_array_index (self->cells, Cell, i);
      guint *width = &widths[i % self->n_columns];

      if (i >= self->n_columns || *width > 0)
        *width = MAX (*width, stk_text_get_width (cell->text) + measure_affixes (cell));
    }
  return widths;
}

/* Narrows the widest name until the table fits. */
static void
fit_columns (const StkSheet *self, guint *widths)
{
  guint available = stk_terminal_get_width (stdout);
  guint total = 0;

  for (guint i = 0; i < self->n_columns; i++)
    {
      widths[i] = MIN (widths[i], available);
      total += widths[i] > 0 ? GAP + widths[i] : 0;
    }

  for (; total > available; total--)
    {
      guint *widest = NULL;

      for (guint i = 0; i < self->n_columns; i++)
        if (self->columns[i].kind != STK_SHEET_NUMBER && widths[i] > MIN_NAME_WIDTH
            && (widest == NULL || widths[i] > *widest))
          widest = &widths[i];
      if (widest == NULL)
        return;
      (*widest)--;
    }
}

/* Spaces are owed until something follows them, so that no line ends in any. */
static void
print_cell (const Cell *cell, StkSheetKind kind, guint width, guint *n_spaces)
{
  guint room = width - MIN (width, measure_affixes (cell));
  g_autofree char *text = (kind == STK_SHEET_NAME ? stk_name_shorten : stk_text_ellipsize) (
      cell->text, MAX (room, MIN_NAME_WIDTH));
  guint padding = room - MIN (room, stk_text_get_width (text));

  *n_spaces += GAP + (kind == STK_SHEET_NUMBER ? padding : 0);
  if (*text != '\0' || measure_affixes (cell) > 0)
    {
      printf ("%*s", *n_spaces, "");
      *n_spaces = 0;
      if (cell->prefix != NULL)
        stk_print_styled (stdout, STK_STYLE_DIM, cell->prefix);
      stk_print_styled (stdout, cell->style, text);
      if (cell->suffix != NULL)
        stk_print_styled (stdout, STK_STYLE_DIM, cell->suffix);
    }
  *n_spaces += kind == STK_SHEET_NUMBER ? 0 : padding;
}

void
stk_sheet_print (StkSheet *self)
{
  g_autofree guint *widths = measure_columns (self);

  if (self->cells->len == self->n_columns)
    return;

  fit_columns (self, widths);
  for (guint row = self->has_titles ? 0 : self->n_columns; row < self->cells->len;
       row += self->n_columns)
    {
      guint n_spaces = 0;

      for (guint i = 0; i < self->n_columns; i++)
        if (widths[i] > 0)
          print_cell (&g_array_index (self->cells, Cell, row + i), self->columns[i].kind, widths[i],
                      &n_spaces);
      putchar ('\n');
    }
}
