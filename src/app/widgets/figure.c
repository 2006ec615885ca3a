#include "config.h"

#include "app/widgets/figure.h"

G_DEFINE_ABSTRACT_TYPE (StkFigure, stk_figure, GTK_TYPE_WIDGET)

void
stk_figure_update (gpointer self, char *description)
{
  gtk_accessible_update_property (self, GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, description, -1);
  g_free (description);
  stk_widget_forget_text (self);
  gtk_widget_queue_draw (self);
}

static void
stk_figure_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  StkPainter painter = stk_painter_begin (widget, snapshot);

  STK_FIGURE_GET_CLASS (widget)->draw (STK_FIGURE (widget), &painter);
}

static gboolean
stk_figure_query_tooltip (GtkWidget *widget, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  g_autoptr (GString) markup = g_string_new (NULL);

  if (!keyboard)
    STK_FIGURE_GET_CLASS (widget)->describe (STK_FIGURE (widget), (StkPoint){ x, y }, markup);
  gtk_tooltip_set_markup (tooltip, markup->str);
  gtk_tooltip_set_tip_area (tooltip, &(GdkRectangle){ x - 8, y - 8, 16, 24 });
  return markup->len > 0;
}

static void
stk_figure_class_init (StkFigureClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  widget_class->snapshot = stk_figure_snapshot;
  widget_class->query_tooltip = stk_figure_query_tooltip;

  gtk_widget_class_set_css_name (widget_class, "figure");
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_IMG);
}

static void
stk_figure_init (StkFigure *self)
{
  gtk_widget_set_has_tooltip (GTK_WIDGET (self), TRUE);
  gtk_widget_set_overflow (GTK_WIDGET (self), GTK_OVERFLOW_HIDDEN);
}
