#include "config.h"

#include "app/widgets/figures.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/units.h"
#include "app/widgets/helpers.h"

#define MIN_BUCKETS 8
#define LABEL_WIDTH 58

struct _StkHistogramFigure
{
  StkFigure parent_instance;

  const char *title;
  StkUnit unit;
  StkUnit count_unit;
  StkHistogram histogram;
  guint first; /* the buckets in sight */
  guint end;
  gint64 highest;
};

G_DEFINE_FINAL_TYPE (StkHistogramFigure, stk_histogram_figure, STK_TYPE_FIGURE)

static char *
describe_bucket (StkHistogramFigure *self, guint bucket)
{
  g_autofree char *limit = stk_format_value (stk_histogram_get_limit (bucket), self->unit);
  g_autofree char *count = stk_format_value (self->histogram.counts[bucket], self->count_unit);

  /* Translators: a bar of a histogram, as in "Up to 64 KiB: 1,200". */
  return g_strdup_printf (_ ("Up to %1$s: %2$s"), limit, count);
}

StkHistogramFigure *
stk_histogram_figure_new (const char *title, StkUnit unit, StkUnit count_unit)
{
  StkHistogramFigure *self = g_object_new (stk_histogram_figure_get_type (), NULL);

  self->title = title;
  self->unit = unit;
  self->count_unit = count_unit;
  stk_widget_set_accessible_name (self, title);
  return self;
}

void
stk_histogram_figure_show (StkHistogramFigure *self, const StkHistogram *histogram)
{
  GString *description = g_string_new (NULL);

  self->histogram = histogram != NULL ? *histogram : (StkHistogram){ 0 };
  self->highest = stk_histogram_get_extent (&self->histogram, &self->first, &self->end);
  for (guint bucket = self->first; bucket < self->end; bucket++)
    {
      g_autofree char *text = describe_bucket (self, bucket);

      g_string_append_printf (description, "%s. ", text);
    }

  while (self->end - self->first < MIN_BUCKETS)
    {
      self->first -= self->first > 0;
      self->end += self->end < STK_HISTOGRAM_BUCKETS;
    }

  stk_figure_update (self, g_string_free (description, FALSE));
}

static void
draw (StkFigure *figure, const StkPainter *painter)
{
  StkHistogramFigure *self = STK_HISTOGRAM_FIGURE (figure);
  const float line = (float) stk_widget_get_line_height (painter->widget) + 2;
  const float base = painter->height - line, room = fmaxf (base - 2 * line, 1);
  const float width = painter->width / (float) MAX (self->end - self->first, 1);
  const guint label_step = (guint) ceilf (LABEL_WIDTH / fmaxf (width, 1));

  stk_paint_text (painter, self->title, STK_TEXT_BOLD, STK_RECT (0, 0, painter->width, line));
  if (self->highest <= 0)
    {
      stk_paint_empty (painter);
      return;
    }

  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.2f),
                  STK_RECT (0, base, painter->width, 1));
  for (guint bucket = self->first; bucket < self->end; bucket++)
    {
      const gint64 count = self->histogram.counts[bucket];
      const float x = (float) (bucket - self->first) * width;
      const double height = ceil (MAX (stk_fraction (count, self->highest), 0) * room);
      const graphene_rect_t *label =
          STK_RECT (CLAMP (x + (width - LABEL_WIDTH) / 2, 0, painter->width - LABEL_WIDTH), 0,
                    LABEL_WIDTH, line);
      g_autofree char *limit = stk_format_value (stk_histogram_get_limit (bucket), self->unit);
      g_autofree char *amount = stk_format_value (count, self->count_unit);

      stk_paint_rect (painter, stk_rgba_fade (painter->accent_color, 0.8f),
                      STK_RECT (roundf (x) + 1, base - height, floorf (width) - 2, height));
      if (count > 0 && (label_step == 1 || count == self->highest))
        stk_paint_text (
            painter, amount, STK_TEXT_CENTER,
            STK_RECT (label->origin.x - 8, base - height - line, LABEL_WIDTH + 16, line));
      if ((bucket - self->first) % label_step == label_step / 2)
        stk_paint_text (painter, limit, STK_TEXT_CENTER | STK_TEXT_DIM,
                        STK_RECT (label->origin.x, base + 1, LABEL_WIDTH, line));
    }
}

static void
describe (StkFigure *figure, StkPoint point, GString *markup)
{
  StkHistogramFigure *self = STK_HISTOGRAM_FIGURE (figure);
  double place = point.x / MAX (gtk_widget_get_width (GTK_WIDGET (self)), 1);
  g_autofree char *text = NULL;

  if (self->highest <= 0 || place < 0 || place >= 1)
    return;

  text = describe_bucket (self, self->first + (guint) (place * (self->end - self->first)));
  stk_markup_add_line (markup, NULL, text);
}

static void
stk_histogram_figure_class_init (StkHistogramFigureClass *klass)
{
  STK_FIGURE_CLASS (klass)->draw = draw;
  STK_FIGURE_CLASS (klass)->describe = describe;
}

static void
stk_histogram_figure_init (StkHistogramFigure *self)
{
  gtk_widget_set_size_request (GTK_WIDGET (self), 220, 96);
}
