#include "config.h"

#include "app/widgets/figures.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "app/widgets/helpers.h"

struct _StkHeapFigure
{
  StkFigure parent_instance;

  const StkHeapReport *report;
  const StkHeapChart *chart;
};

G_DEFINE_FINAL_TYPE (StkHeapFigure, stk_heap_figure, STK_TYPE_FIGURE)

static char *
describe_peak (StkHeapFigure *self)
{
  g_autofree char *peak = stk_format_value (self->chart->max_bytes, STK_UNIT_BYTES);

  return g_strdup_printf (self->report->estimated ? _ ("Live heap, at most about %s")
                                                  : _ ("Live heap, at most %s"),
                          peak);
}

void
stk_heap_figure_show (StkHeapFigure *self, const StkHeapReport *report, const StkHeapChart *chart)
{
  self->report = report;
  self->chart =
      chart != NULL && chart->max_bytes > 0 && chart->to_ns > chart->from_ns ? chart : NULL;
  stk_figure_update (self, self->chart != NULL ? describe_peak (self) : g_strdup (""));
}

/* Fills the band from @levels upwards, and raises them to its top. */
static void
draw_layer (cairo_t *cr, const gint64 *bytes, double *levels, guint n_bins)
{
  for (guint bin = n_bins; bin-- > 0;)
    {
      cairo_line_to (cr, bin + 1, levels[bin]);
      cairo_line_to (cr, bin, levels[bin]);
    }
  for (guint bin = 0; bin < n_bins; bin++)
    {
      levels[bin] += (double) bytes[bin];
      cairo_line_to (cr, bin, levels[bin]);
      cairo_line_to (cr, bin + 1, levels[bin]);
    }

  cairo_fill (cr);
}

static void
draw_layers (const StkHeapChart *chart, const StkPainter *painter, const graphene_rect_t *plot)
{
  g_autofree double *levels = g_new0 (double, chart->n_bins);
  cairo_t *cr = gtk_snapshot_append_cairo (painter->snapshot, plot);

  cairo_translate (cr, 0, plot->origin.y + plot->size.height);
  cairo_scale (cr, plot->size.width / (double) chart->n_bins,
               -plot->size.height / (double) chart->max_bytes);
  for (guint layer = 0; layer <= chart->n_sites; layer++)
    {
      GdkRGBA color = layer < chart->n_sites
                          ? stk_rgba (stk_series_get_color (layer, painter->dark), 0.85f)
                          : stk_rgba_fade (painter->text_color, 0.25f);

      gdk_cairo_set_source_rgba (cr, &color);
      draw_layer (cr, chart->bytes + (gsize) layer * chart->n_bins, levels, chart->n_bins);
    }

  cairo_destroy (cr);
}

static void
draw (StkFigure *figure, const StkPainter *painter)
{
  StkHeapFigure *self = STK_HEAP_FIGURE (figure);
  const float line = (float) stk_widget_get_line_height (painter->widget) + 2;
  g_autofree char *title = NULL;

  if (self->chart == NULL || painter->height <= 2 * line)
    return;

  title = describe_peak (self);
  stk_paint_text (painter, title, STK_TEXT_BOLD, STK_RECT (0, 0, painter->width, line));
  draw_layers (self->chart, painter,
               STK_RECT (0, line + 2, painter->width, painter->height - 2 * line - 2));
  stk_paint_ruler (painter,
                   stk_time_range_fit ((StkTimeRange){ self->chart->from_ns, self->chart->to_ns },
                                       stk_time_range_all (self->report->profile)),
                   STK_RECT (0, painter->height - line, painter->width, line));
}

static void
describe (StkFigure *figure, StkPoint point, GString *markup)
{
  StkHeapFigure *self = STK_HEAP_FIGURE (figure);
  const StkHeapChart *chart = self->chart;
  double place = point.x / MAX (gtk_widget_get_width (GTK_WIDGET (self)), 1);

  if (chart == NULL || place < 0 || place >= 1)
    return;

  for (guint layer = chart->n_sites + 1; layer-- > 0;)
    {
      gint64 bytes = chart->bytes[layer * chart->n_bins + (guint) (place * chart->n_bins)];
      g_autofree char *amount = stk_format_value (bytes, STK_UNIT_BYTES);
      g_autofree char *name = NULL;
      g_autofree char *line = NULL;

      if (layer < chart->n_sites)
        name = stk_name_shorten (
            stk_function_get_name (self->report->profile, chart->functions[layer]), 50);

      line = g_strdup_printf ("%s: %s", name != NULL ? name : _ ("Other sites"), amount);
      if (bytes > 0)
        stk_markup_add_line (markup, NULL, line);
    }
}

static void
stk_heap_figure_class_init (StkHeapFigureClass *klass)
{
  STK_FIGURE_CLASS (klass)->draw = draw;
  STK_FIGURE_CLASS (klass)->describe = describe;
}

static void
stk_heap_figure_init (StkHeapFigure *self)
{
  gtk_widget_set_size_request (GTK_WIDGET (self), 200, 110);
  stk_widget_set_accessible_name (self, _ ("Live Heap by Site"));
}
