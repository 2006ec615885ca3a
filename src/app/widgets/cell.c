#include "config.h"

#include "app/widgets/cell.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"
#include "base/arithmetic.h"

#define EXPANDER_WIDTH 18
#define SWATCH_SIZE 10
#define GAP 6
#define INDENT_WIDTH 12
#define NAME_ROOM 170 /* that indents leave */

struct _StkCellView
{
  GtkWidget parent_instance;

  StkCellContent content;
  gboolean has_percent;
  char *spoken;
};

G_DEFINE_FINAL_TYPE (StkCellView, stk_cell_view, GTK_TYPE_WIDGET)

void
stk_cell_content_clear (StkCellContent *self)
{
  stk_cell_clear (&self->cell);
  stk_cell_clear (&self->note);
}

char *
stk_cell_describe (const StkCell *cell)
{
  return cell->kind >= STK_CELL_VALUE && cell->value == 0 ? g_strdup ("–")
                                                          : stk_cell_to_string (cell);
}

void
stk_cell_view_show (StkCellView *self, const StkCellContent *content, gboolean has_percent)
{
  g_autofree char *spoken = stk_cell_describe (&content->cell);

  stk_cell_content_clear (&self->content);
  self->content = *content;
  self->has_percent = has_percent;

  if (g_strcmp0 (spoken, self->spoken) != 0)
    {
      g_free (self->spoken);
      self->spoken = g_steal_pointer (&spoken);
      stk_widget_set_accessible_name (self, self->spoken);
      /* GTK's own cell would be read out by the name of its class. */
      if (gtk_widget_get_parent (GTK_WIDGET (self)) != NULL)
        stk_widget_set_accessible_name (gtk_widget_get_parent (GTK_WIDGET (self)), self->spoken);
      stk_widget_forget_text (GTK_WIDGET (self));
    }
  if (content->expander >= STK_EXPANDER_CLOSED)
    gtk_accessible_update_state (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_STATE_EXPANDED,
                                 content->expander == STK_EXPANDER_OPEN, -1);
  else if (content->expander == STK_EXPANDER_LEAF)
    gtk_accessible_reset_state (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_STATE_EXPANDED);

  gtk_widget_queue_draw (GTK_WIDGET (self));
}

/* The deepest row keeps room for its name, and every child is further in than its parent. */
static float
get_indent_step (StkCellView *self)
{
  const float room = fmaxf ((float) gtk_widget_get_width (GTK_WIDGET (self)) - NAME_ROOM, 30);

  return fminf (INDENT_WIDTH, room / (float) MAX (self->content.max_depth, 1));
}

static float
get_indent (StkCellView *self)
{
  return floorf ((float) (MAX (self->content.depth, 1) - 1) * get_indent_step (self));
}

gboolean
stk_cell_view_has_expander_at (StkCellView *self, double x)
{
  return self->content.expander >= STK_EXPANDER_CLOSED && x < get_indent (self) + EXPANDER_WIDTH;
}

static void
paint_name (StkCellView *self, const StkPainter *painter)
{
  const StkCellContent *content = &self->content;
  const StkCell *cell = &content->cell;
  StkTextFlags flags = (cell->dimmed ? STK_TEXT_DIM : 0) | (cell->emphasized ? STK_TEXT_BOLD : 0)
                       | (cell->inlined ? STK_TEXT_ITALIC : 0)
                       | (cell->kind == STK_CELL_FUNCTION ? STK_TEXT_FUNCTION : 0);
  float x = get_indent (self);

  if (content->expander >= STK_EXPANDER_CLOSED)
    stk_paint_expander (painter, content->expander == STK_EXPANDER_OPEN, x, painter->height / 2);
  if (content->expander != STK_EXPANDER_NONE)
    x += EXPANDER_WIDTH;

  /* Steps this small can't be counted by eye. */
  if (content->depth > 0 && get_indent_step (self) < INDENT_WIDTH / 2.0)
    {
      g_autofree char *depth = g_strdup_printf ("%u", content->depth);

      x += stk_paint_text (painter, depth, STK_TEXT_DIM,
                           STK_RECT (x, 0, painter->width - x, painter->height))
           + GAP;
    }

  if (content->series != 0 || (cell->kind == STK_CELL_FUNCTION && cell->profile != NULL))
    {
      StkColor color = content->series != 0
                           ? stk_series_get_color (content->series - 1, painter->dark)
                           : stk_function_get_color (cell->profile, cell->function, painter->dark);

      stk_paint_rounded (
          painter,
          content->series == STK_SERIES_OTHER ? stk_rgba_fade (painter->text_color, 0.25f)
                                              : stk_rgba (color, 1),
          STK_RECT (x, floorf ((painter->height - SWATCH_SIZE) / 2), SWATCH_SIZE, SWATCH_SIZE));
      x += SWATCH_SIZE + GAP;
    }

  x += stk_paint_text (painter, self->spoken, flags,
                       STK_RECT (x, 0, painter->width - x, painter->height))
       + GAP;
  if (painter->width - x > 40)
    stk_paint_text (painter, stk_cell_peek_text (&content->note), STK_TEXT_DIM,
                    STK_RECT (x, 0, painter->width - x, painter->height));
}

static void
paint_bar (const StkCell *cell, const StkPainter *painter)
{
  const GdkRGBA grew = { 0.93f, 0.20f, 0.23f, 1 }, shrank = { 0.21f, 0.52f, 0.89f, 1 };
  double fraction = fmin (fabs (stk_fraction (cell->value, cell->whole)), 1);
  GdkRGBA color = painter->accent_color;

  if (cell->kind == STK_CELL_CHANGE || cell->emphasized)
    color = cell->value > 0 ? grew : shrank;

  stk_paint_rounded (painter, stk_rgba_fade (color, painter->dark ? 0.4f : 0.22f),
                     STK_RECT (0, 2, round (fraction * painter->width), painter->height - 4));
}

static void
paint_number (StkCellView *self, const StkPainter *painter)
{
  const StkCell *cell = &self->content.cell;

  gboolean dimmed = cell->dimmed || (cell->value == 0 && cell->kind != STK_CELL_TIME);
  float width = painter->width - 2;

  if (cell->kind >= STK_CELL_PART && cell->kind <= STK_CELL_CHANGE)
    paint_bar (cell, painter);

  if (cell->kind == STK_CELL_SHARE && self->has_percent)
    {
      g_autofree char *percent = stk_format_percent (cell->value, cell->whole);

      if (cell->value != 0 && cell->whole != 0)
        stk_paint_text (painter, percent, STK_TEXT_END | STK_TEXT_DIM,
                        STK_RECT (0, 0, width, painter->height));
      width -= (float) stk_painter_measure (painter, STK_PERCENT_SAMPLE);
    }

  stk_paint_text (painter, self->spoken,
                  STK_TEXT_END | (dimmed ? STK_TEXT_DIM : 0)
                      | (cell->emphasized ? STK_TEXT_BOLD : 0),
                  STK_RECT (0, 0, width, painter->height));
}

static void
paint_states (const StkCell *cell, const StkPainter *painter)
{
  const gint64 *state_ns = cell->data;
  double x = 0;

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    {
      double width = CLAMP (stk_fraction (state_ns[state], cell->whole), 0, 1) * painter->width;

      width = fmin (width, painter->width - x);
      stk_paint_rect (painter, stk_rgba (stk_state_get_color (state, painter->dark), 1),
                      STK_RECT (round (x), 5, round (x + width) - round (x), painter->height - 10));
      x += width;
    }
}

static void
stk_cell_view_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  StkCellView *self = STK_CELL_VIEW (widget);
  StkPainter painter = stk_painter_begin (widget, snapshot);

  if (self->content.cell.kind == STK_CELL_STATES)
    paint_states (&self->content.cell, &painter);
  else if (stk_cell_kind_is_numeric (self->content.cell.kind))
    paint_number (self, &painter);
  else
    paint_name (self, &painter);
}

static void
stk_cell_view_measure (GtkWidget *widget,
                       GtkOrientation orientation,
                       int for_size,
                       int *minimum,
                       int *natural,
                       int *minimum_baseline,
                       int *natural_baseline)
{
  *minimum = orientation == GTK_ORIENTATION_VERTICAL ? stk_widget_get_line_height (widget) + 6 : 0;
  *natural = *minimum;
}

/* Whether the text and its note may not be there in full. */
static gboolean
is_cut (StkCellView *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  const float room = (float) gtk_widget_get_width (widget) - get_indent (self) - EXPANDER_WIDTH
                     - SWATCH_SIZE - 2 * GAP;
  g_autofree char *text =
      g_strjoin (" ", self->spoken, stk_cell_peek_text (&self->content.note), NULL);
  g_autofree char *bounded = stk_text_ellipsize (text, (guint) fmaxf (room, 1));
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (widget, bounded);
  int width;

  pango_layout_get_pixel_size (layout, &width, NULL);
  return (float) width > room;
}

static gboolean
stk_cell_view_query_tooltip (
    GtkWidget *widget, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  StkCellView *self = STK_CELL_VIEW (widget);
  const StkCell *cell = &self->content.cell;
  g_autoptr (GString) markup = g_string_new (NULL);

  if (cell->kind == STK_CELL_STATES
      || (!stk_cell_kind_is_numeric (cell->kind) && self->spoken != NULL && is_cut (self)))
    {
      stk_markup_add_line (markup, NULL, self->spoken);
      stk_markup_add_line (markup, "small", stk_cell_peek_text (&self->content.note));
    }
  if (cell->inlined)
    stk_markup_add_line (markup, "small", _ ("Inlined into its caller"));
  if (cell->estimated && cell->value != 0)
    stk_markup_add_line (markup, NULL, _ ("Estimated from samples"));

  gtk_tooltip_set_markup (tooltip, markup->str);
  return markup->len > 0;
}

static void
stk_cell_view_finalize (GObject *object)
{
  StkCellView *self = STK_CELL_VIEW (object);

  stk_cell_content_clear (&self->content);
  g_free (self->spoken);

  G_OBJECT_CLASS (stk_cell_view_parent_class)->finalize (object);
}

static void
stk_cell_view_class_init (StkCellViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = stk_cell_view_finalize;
  widget_class->snapshot = stk_cell_view_snapshot;
  widget_class->measure = stk_cell_view_measure;
  widget_class->query_tooltip = stk_cell_view_query_tooltip;

  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_LABEL);
}

static void
stk_cell_view_init (StkCellView *self)
{
  gtk_widget_set_has_tooltip (GTK_WIDGET (self), TRUE);
}
