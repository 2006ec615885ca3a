#include "config.h"

#include "app/widgets/figures.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/units.h"
#include "app/widgets/helpers.h"

#define MAX_BAR_WIDTH 8
#define REACH 6

struct _StkSeriesFigure
{
  StkFigure parent_instance;
  const StkMarkSeries *series;
  StkTimeRange range;
  gint64 highest_ns;
};

G_DEFINE_FINAL_TYPE (StkSeriesFigure, stk_series_figure, STK_TYPE_FIGURE)

static guint activated_signal;

static char *
describe_series (const StkMarkSeries *series)
{
  g_autofree char *limit = stk_format_value (series->limit_ns, STK_UNIT_NANOSECONDS);

  if (series->n_slow == 0)
    return g_strdup (series->budget_ns > 0 ? _ ("Frame times") : _ ("Durations"));
  return g_strdup_printf (series->budget_ns > 0 ? _ ("%1$u of %2$u frames took over %3$s")
                                                : _ ("%1$u of %2$u took over %3$s"),
                          series->n_slow, series->members->len, limit);
}

void
stk_series_figure_show (StkSeriesFigure *self, const StkMarkSeries *series, StkTimeRange range)
{
  self->series = series;
  self->range = range;
  self->highest_ns = series != NULL ? MAX (series->budget_ns * 5 / 4, 1) : 1;
  for (guint i = 0; series != NULL && i < series->members->len; i++)
    self->highest_ns =
        MAX (self->highest_ns, g_array_index (series->members, StkSeriesMember, i).span_ns);
  stk_figure_update (self, series != NULL ? describe_series (series) : g_strdup (""));
}

static double
get_x (StkSeriesFigure *self, const StkSeriesMember *member)
{
  const double place = stk_time_range_locate (self->range, member->time_ns);

  return floor (CLAMP (place, 0, 1) * (gtk_widget_get_width (GTK_WIDGET (self)) - 2));
}

static void
draw_bar (StkSeriesFigure *self,
          const StkPainter *painter,
          const StkSeriesMember *member,
          const graphene_rect_t *plot,
          double width)
{
  const double bottom = plot->origin.y + plot->size.height;
  const double whole = ceil (stk_fraction (member->span_ns, self->highest_ns) * plot->size.height);
  const double own = ceil (stk_fraction (member->span_ns - member->preempted_ns, self->highest_ns)
                           * plot->size.height);

  width = MAX (width, member->is_slow ? 3 : 1);
  stk_paint_rect (painter,
                  stk_rgba (stk_state_get_color (STK_STATE_PREEMPTED, painter->dark), 0.6f),
                  STK_RECT (get_x (self, member), bottom - whole, width, whole - own));
  stk_paint_rect (
      painter,
      stk_rgba (
          stk_state_get_color (member->is_slow ? STK_STATE_LOCK : STK_STATE_RUNNING, painter->dark),
          1),
      STK_RECT (get_x (self, member), bottom - own, width, own));
}

static void
draw_level (StkSeriesFigure *self,
            const StkPainter *painter,
            const graphene_rect_t *plot,
            const char *title,
            gint64 level_ns)
{
  const float line = (float) stk_widget_get_line_height (painter->widget);
  const double y =
      round (plot->origin.y + (1 - stk_fraction (level_ns, self->highest_ns)) * plot->size.height);
  g_autofree char *value = stk_format_value (level_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *label = g_strjoin (" ", value, title, NULL);

  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, title != NULL ? 0.6f : 0.15f),
                  STK_RECT (0, y, painter->width, 1));
  stk_paint_text (painter, label, title != NULL ? 0 : STK_TEXT_END | STK_TEXT_DIM,
                  STK_RECT (0, y - line, painter->width, line));
}

static gboolean
outranks (const StkSeriesMember *a, const StkSeriesMember *b)
{
  return b == NULL || (a->is_slow != b->is_slow ? a->is_slow : a->span_ns > b->span_ns);
}

static void
draw (StkFigure *figure, const StkPainter *painter)
{
  StkSeriesFigure *self = STK_SERIES_FIGURE (figure);
  const StkMarkSeries *series = self->series;
  const float line = (float) stk_widget_get_line_height (painter->widget) + 2;
  const graphene_rect_t *plot =
      STK_RECT (0, line + 2, painter->width, painter->height - 2 * line - 2);
  const StkSeriesMember *worst = NULL;
  g_autofree char *title = NULL;

  if (series == NULL || plot->size.height <= 0)
    return;

  title = describe_series (series);
  stk_paint_text (painter, title, STK_TEXT_BOLD, STK_RECT (0, 0, painter->width - 4 * line, line));
  stk_paint_ruler (painter, self->range,
                   STK_RECT (0, painter->height - line, painter->width, line));

  /* Of those at one pixel, the worst stands for all. */
  for (guint i = 0; i < series->members->len; i++)
    {
      const StkSeriesMember *member = &g_array_index (series->members, StkSeriesMember, i);
      const double gap =
          i + 1 < series->members->len ? get_x (self, member + 1) - get_x (self, member) : 3;

      worst = outranks (member, worst) ? member : worst;
      if (gap > 0)
        draw_bar (self, painter, g_steal_pointer (&worst), plot, MIN (gap - 1, MAX_BAR_WIDTH));
    }

  draw_level (self, painter, plot, NULL, self->highest_ns);
  if (series->budget_ns > 0)
    draw_level (self, painter, plot, _ ("budget"), series->budget_ns);
  else if (series->n_slow > 0)
    draw_level (self, painter, plot, _ ("limit"), series->limit_ns);
}

static const StkSeriesMember *
find_member (StkSeriesFigure *self, double x)
{
  const StkSeriesMember *worst = NULL;

  for (guint i = 0; self->series != NULL && i < self->series->members->len; i++)
    {
      const StkSeriesMember *member = &g_array_index (self->series->members, StkSeriesMember, i);

      if (fabs (get_x (self, member) + 2 - x) <= REACH && outranks (member, worst))
        worst = member;
    }
  return worst;
}

static void
describe (StkFigure *figure, StkPoint point, GString *markup)
{
  const StkSeriesMember *member = find_member (STK_SERIES_FIGURE (figure), point.x);
  g_autofree char *span = NULL;
  g_autofree char *preempted = NULL;
  g_autofree char *waiting = NULL;

  if (member == NULL)
    return;

  span = stk_format_value (member->span_ns, STK_UNIT_NANOSECONDS);
  preempted = stk_format_value (member->preempted_ns, STK_UNIT_NANOSECONDS);
  waiting = g_strdup_printf (_ ("%s of it waiting for a CPU"), preempted);
  stk_markup_add_line (markup, "b", span);
  stk_markup_add_line (markup, NULL, member->preempted_ns > 0 ? waiting : "");
  stk_markup_add_line (markup, "small", _ ("Click to see what it did"));
}

static void
released_cb (StkSeriesFigure *self, int n_press, double x, double y)
{
  const StkSeriesMember *member = find_member (self, x);

  if (member != NULL)
    g_signal_emit (self, activated_signal, 0, member);
}

static void
stk_series_figure_class_init (StkSeriesFigureClass *klass)
{
  STK_FIGURE_CLASS (klass)->draw = draw;
  STK_FIGURE_CLASS (klass)->describe = describe;
  activated_signal = g_signal_new ("activated", G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0,
                                   NULL, NULL, NULL, G_TYPE_NONE, 1, G_TYPE_POINTER);
}

static void
stk_series_figure_init (StkSeriesFigure *self)
{
  gtk_widget_add_controller (GTK_WIDGET (self),
                             g_object_connect (gtk_gesture_click_new (), "swapped-signal::released",
                                               released_cb, self, NULL));
  gtk_widget_set_size_request (GTK_WIDGET (self), -1, 110);
  gtk_widget_set_hexpand (GTK_WIDGET (self), TRUE);
  stk_widget_set_accessible_name (self, _ ("Durations Along Time"));
}
