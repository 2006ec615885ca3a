#include "config.h"

#include "app/widgets/figures.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "app/widgets/helpers.h"

#define MAX_THREADS 12
#define TITLES_WIDTH 108
#define MAX_CELL_WIDTH 76
#define MAX_CELLS_WIDTH 228
#define MIN_NAMED_WIDTH 50 /* narrower columns get upright titles */

struct _StkMatrixFigure
{
  StkFigure parent_instance;

  const StkCrossThreadReport *report;
  guint n_rows;
  guint n_columns;
  const StkCrossThreadRow *cells[MAX_THREADS][MAX_THREADS];

  gboolean has_picked;
  StkThreadId picked_alloc_thread;
  StkThreadId picked_free_thread;
};

G_DEFINE_FINAL_TYPE (StkMatrixFigure, stk_matrix_figure, STK_TYPE_FIGURE)

static guint changed_signal;

static float
get_cell_width (StkMatrixFigure *self)
{
  return floorf (
      fminf (MAX_CELL_WIDTH, (float) MAX_CELLS_WIDTH / (float) MAX (self->n_columns, 1)));
}

static graphene_rect_t
get_cell_rect (StkMatrixFigure *self, guint row, guint column)
{
  const float line = (float) stk_widget_get_line_height (GTK_WIDGET (self)) + 2;
  const float width = get_cell_width (self);
  const float top = line + (width < MIN_NAMED_WIDTH ? 3 * line : line);
  const float room = (float) gtk_widget_get_height (GTK_WIDGET (self)) - top;
  const float height = floorf (CLAMP (room / (float) MAX (self->n_rows, 1), 6, line * 1.6f));

  return *STK_RECT (TITLES_WIDTH + (float) column * width, top + (float) row * height, width - 2,
                    height - 2);
}

static guint
find_thread (const GArray *threads, guint n_threads, StkThreadId thread)
{
  guint index = 0;

  while (index < n_threads && g_array_index (threads, StkThreadId, index) != thread)
    index++;
  return index;
}

const StkCrossThreadRow *
stk_matrix_figure_get_picked (StkMatrixFigure *self)
{
  guint row, column;

  if (!self->has_picked || self->report == NULL)
    return NULL;

  row = find_thread (self->report->alloc_threads, self->n_rows, self->picked_alloc_thread);
  column = find_thread (self->report->free_threads, self->n_columns, self->picked_free_thread);
  return row < self->n_rows && column < self->n_columns ? self->cells[row][column] : NULL;
}

static char *
describe_cell (StkMatrixFigure *self, const StkCrossThreadRow *cell)
{
  g_autofree char *from = stk_thread_describe (self->report->profile, cell->alloc_thread);
  g_autofree char *to = stk_thread_describe (self->report->profile, cell->free_thread);
  g_autofree char *count = stk_format_value (cell->count, STK_UNIT_COUNT);
  g_autofree char *bytes = stk_format_value (cell->bytes, STK_UNIT_BYTES);

  return g_strdup_printf (_ ("Allocated by %1$s, freed by %2$s. Blocks: %3$s (%4$s)"), from, to,
                          count, bytes);
}

static void
update (StkMatrixFigure *self)
{
  const StkCrossThreadRow *picked = stk_matrix_figure_get_picked (self);

  stk_figure_update (self, picked != NULL ? describe_cell (self, picked) : g_strdup (""));
}

void
stk_matrix_figure_show (StkMatrixFigure *self, const StkCrossThreadReport *report)
{
  int cells_width;

  self->report = report;
  self->n_rows = report != NULL ? MIN (report->alloc_threads->len, MAX_THREADS) : 0;
  self->n_columns = report != NULL ? MIN (report->free_threads->len, MAX_THREADS) : 0;
  memset (self->cells, 0, sizeof self->cells);

  for (guint i = 0; report != NULL && i < report->cells->len; i++)
    {
      const StkCrossThreadRow *cell = &g_array_index (report->cells, StkCrossThreadRow, i);
      guint row = find_thread (report->alloc_threads, self->n_rows, cell->alloc_thread);
      guint column = find_thread (report->free_threads, self->n_columns, cell->free_thread);

      if (row < self->n_rows && column < self->n_columns)
        self->cells[row][column] = cell;
    }

  cells_width = MAX ((int) (get_cell_width (self) * (float) self->n_columns),
                     stk_widget_get_text_width (self, _ ("Freed by"), STK_TEXT_BOLD) + 16);
  gtk_widget_set_size_request (GTK_WIDGET (self), MAX (TITLES_WIDTH + cells_width + 16, 210), -1);
  update (self);
}

static char *
name_column (StkMatrixFigure *self, guint index)
{
  const GArray *threads = self->report->free_threads;
  const StkProfile *profile = self->report->profile;
  StkThreadId thread = g_array_index (threads, StkThreadId, index);
  const char *name = stk_thread_get_name (profile, thread);

  /* Threads that share a name are told apart by their ids. */
  for (guint i = 0; i < MIN (threads->len, MAX_THREADS); i++)
    if (i != index
        && g_str_equal (name,
                        stk_thread_get_name (profile, g_array_index (threads, StkThreadId, i))))
      name = "";

  return *name != '\0' ? g_strdup (name)
                       : g_strdup_printf ("%" G_GINT64_FORMAT, profile->threads[thread].tid);
}

static void
draw_column_title (StkMatrixFigure *self, const StkPainter *painter, guint column, float line)
{
  g_autofree char *name = name_column (self, column);
  graphene_rect_t cell = get_cell_rect (self, 0, column);

  if (get_cell_width (self) >= MIN_NAMED_WIDTH)
    {
      stk_paint_text (painter, name, STK_TEXT_CENTER,
                      STK_RECT (cell.origin.x, line, cell.size.width, line));
      return;
    }

  gtk_snapshot_save (painter->snapshot);
  gtk_snapshot_translate (painter->snapshot,
                          &GRAPHENE_POINT_INIT (cell.origin.x, cell.origin.y - 3));
  gtk_snapshot_rotate (painter->snapshot, -90);
  stk_paint_text (painter, name, 0, STK_RECT (0, 0, cell.origin.y - line - 3, cell.size.width));
  gtk_snapshot_restore (painter->snapshot);
}

static void
draw_cell (StkMatrixFigure *self, const StkPainter *painter, guint row, guint column)
{
  const StkCrossThreadRow *cell = self->cells[row][column];
  const gint64 most = g_array_index (self->report->cells, StkCrossThreadRow, 0).count;
  graphene_rect_t rect = get_cell_rect (self, row, column);
  g_autofree char *count = NULL;
  double share;

  if (cell == NULL)
    {
      stk_paint_rounded (painter, stk_rgba_fade (painter->text_color, 0.04f), &rect);
      return;
    }

  share = stk_fraction (cell->count, most);
  count = stk_format_value (cell->count, STK_UNIT_COUNT);
  stk_paint_rounded (
      painter, stk_rgba_fade (painter->accent_color, 0.12f + 0.5f * sqrtf (CLAMP (share, 0, 1))),
      &rect);
  if (rect.size.width >= 7 * strlen (count) && rect.size.height >= 14)
    stk_paint_text (painter, count, STK_TEXT_CENTER, &rect);
  if (cell == stk_matrix_figure_get_picked (self))
    stk_paint_outline (painter, painter->text_color, 2, &rect);
}

static void
draw (StkFigure *figure, const StkPainter *painter)
{
  StkMatrixFigure *self = STK_MATRIX_FIGURE (figure);
  const float line = (float) stk_widget_get_line_height (painter->widget) + 2;
  const float top = get_cell_rect (self, 0, 0).origin.y;

  if (self->n_rows == 0)
    return;

  stk_paint_text (painter, _ ("Freed by"), STK_TEXT_DIM | STK_TEXT_BOLD,
                  STK_RECT (TITLES_WIDTH, 0, painter->width - TITLES_WIDTH, line));
  stk_paint_text (painter, _ ("Allocated by"), STK_TEXT_DIM | STK_TEXT_BOLD,
                  STK_RECT (0, top - line, TITLES_WIDTH, line));
  for (guint column = 0; column < self->n_columns; column++)
    draw_column_title (self, painter, column, line);

  for (guint row = 0; row < self->n_rows; row++)
    {
      g_autofree char *name = stk_thread_describe (
          self->report->profile, g_array_index (self->report->alloc_threads, StkThreadId, row));
      graphene_rect_t rect = get_cell_rect (self, row, 0);

      if (rect.size.height >= 10)
        stk_paint_text (painter, name, 0,
                        STK_RECT (0, rect.origin.y, TITLES_WIDTH - 6, rect.size.height));
      for (guint column = 0; column < self->n_columns; column++)
        draw_cell (self, painter, row, column);
    }
}

static const StkCrossThreadRow *
find_cell (StkMatrixFigure *self, StkPoint point)
{
  const graphene_rect_t first = get_cell_rect (self, 0, 0);
  const double row = (point.y - first.origin.y) / (first.size.height + 2);
  const double column = (point.x - first.origin.x) / (first.size.width + 2);

  if (row < 0 || row >= self->n_rows || column < 0 || column >= self->n_columns)
    return NULL;
  return self->cells[(guint) row][(guint) column];
}

static void
describe (StkFigure *figure, StkPoint point, GString *markup)
{
  const StkCrossThreadRow *cell = find_cell (STK_MATRIX_FIGURE (figure), point);
  g_autofree char *text = cell != NULL ? describe_cell (STK_MATRIX_FIGURE (figure), cell) : NULL;

  if (text != NULL)
    stk_markup_add_line (markup, NULL, text);
}

static void
pick (StkMatrixFigure *self, const StkCrossThreadRow *cell)
{
  self->has_picked = cell != NULL;
  if (cell != NULL)
    {
      self->picked_alloc_thread = cell->alloc_thread;
      self->picked_free_thread = cell->free_thread;
    }

  update (self);
  g_signal_emit (self, changed_signal, 0);
}

static void
released_cb (StkMatrixFigure *self, int n_press, double x, double y)
{
  const StkCrossThreadRow *cell = find_cell (self, (StkPoint){ x, y });

  gtk_widget_grab_focus (GTK_WIDGET (self));
  pick (self, cell != stk_matrix_figure_get_picked (self) ? cell : NULL);
}

/* The arrow keys go through the cells that are not empty, in reading order. */
static gboolean
key_pressed_cb (StkMatrixFigure *self, guint keyval)
{
  const StkCrossThreadRow *picked = stk_matrix_figure_get_picked (self);
  const gboolean is_forward = keyval == GDK_KEY_Right || keyval == GDK_KEY_Down;
  const guint n_cells = self->n_rows * self->n_columns;
  gboolean is_past = picked == NULL;

  if (keyval == GDK_KEY_Escape && picked != NULL)
    pick (self, NULL);
  else if (keyval < GDK_KEY_Left || keyval > GDK_KEY_Down)
    return FALSE;

  for (guint i = 0; i < n_cells && keyval != GDK_KEY_Escape; i++)
    {
      guint index = is_forward ? i : n_cells - 1 - i;
      const StkCrossThreadRow *cell = self->cells[index / self->n_columns][index % self->n_columns];

      if (is_past && cell != NULL)
        {
          pick (self, cell);
          break;
        }
      is_past |= cell == picked;
    }

  return TRUE;
}

static void
stk_matrix_figure_class_init (StkMatrixFigureClass *klass)
{
  STK_FIGURE_CLASS (klass)->draw = draw;
  STK_FIGURE_CLASS (klass)->describe = describe;

  changed_signal = g_signal_new ("changed", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, NULL,
                                 NULL, NULL, G_TYPE_NONE, 0);
}

static void
stk_matrix_figure_init (StkMatrixFigure *self)
{
  gtk_widget_add_controller (GTK_WIDGET (self),
                             g_object_connect (gtk_gesture_click_new (), "swapped-signal::released",
                                               released_cb, self, NULL));
  gtk_widget_add_controller (GTK_WIDGET (self), g_object_connect (gtk_event_controller_key_new (),
                                                                  "swapped-signal::key-pressed",
                                                                  key_pressed_cb, self, NULL));
  gtk_widget_set_focusable (GTK_WIDGET (self), TRUE);
  stk_widget_set_accessible_name (self, _ ("Allocating and Freeing Threads"));
}
