#include "config.h"

#include "app/widgets/figures.h"

#include <glib/gi18n.h>

#include "analysis/query/units.h"
#include "app/widgets/helpers.h"

struct _StkAccountFigure
{
  StkFigure parent_instance;

  const StkProfile *profile;
  const StkSizeAccount *account;
};

G_DEFINE_FINAL_TYPE (StkAccountFigure, stk_account_figure, STK_TYPE_FIGURE)

static char *
describe_peak (StkAccountFigure *self)
{
  g_autofree char *peak = stk_format_value (self->account->highest.total, STK_UNIT_BYTES);

  return g_strdup_printf (
      _ ("Size of “%s”, at most %s"),
      self->profile->strings[self->profile->processes[self->account->process].name], peak);
}

void
stk_account_figure_show (StkAccountFigure *self,
                         const StkProfile *profile,
                         const StkSizeAccount *account)
{
  self->profile = profile;
  self->account = account != NULL && account->highest.total > 0 && account->to_ns > account->from_ns
                      ? account
                      : NULL;
  gtk_widget_set_visible (GTK_WIDGET (self), self->account != NULL);
  stk_figure_update (self, self->account != NULL ? describe_peak (self) : g_strdup (""));
}

/* Shades of one colour, so that none is taken for a site's. Waste stands out. */
static GdkRGBA
get_color (const StkPainter *painter, StkSizePart part)
{
  static const float shades[STK_N_SIZE_PARTS] = { 0.7f, 0, 0.42f, 0.26f, 0.12f };

  if (part == STK_PART_FREE_HEAP)
    return stk_rgba (stk_state_get_color (STK_STATE_LOCK, painter->dark), 0.55f);
  return stk_rgba_fade (painter->text_color, shades[part]);
}

static double
get_place (const StkSizeAccount *account, guint index)
{
  if (index >= account->points->len)
    return 1;
  return stk_fraction (
      stk_subtract (g_array_index (account->points, StkSizePoint, index).time_ns, account->from_ns),
      stk_subtract (account->to_ns, account->from_ns));
}

/* NULL before the first. */
static const StkSizePoint *
find_point (const StkSizeAccount *account, double place)
{
  guint count = 0;

  while (count < account->points->len && get_place (account, count) <= place)
    count++;
  return count > 0 ? &g_array_index (account->points, StkSizePoint, count - 1) : NULL;
}

static void
draw_parts (const StkSizeAccount *account, const StkPainter *painter, const graphene_rect_t *plot)
{
  for (guint i = 0; i < account->points->len; i++)
    {
      const StkSizePoint *point = &g_array_index (account->points, StkSizePoint, i);
      gint64 left = stk_round (get_place (account, i) * plot->size.width);
      gint64 right = stk_round (get_place (account, i + 1) * plot->size.width);
      double bottom = plot->origin.y + plot->size.height;

      for (StkSizePart part = 0; part < STK_N_SIZE_PARTS && right > left; part++)
        {
          double height = stk_fraction (MAX (point->bytes[part], 0), account->highest.total)
                          * plot->size.height;

          bottom -= height;
          stk_paint_rect (painter, get_color (painter, part),
                          STK_RECT (left, bottom, right - left, height));
        }
    }
}

static float
get_legend_width (GtkWidget *widget)
{
  return (float) MIN (9 * stk_widget_get_line_height (widget), gtk_widget_get_width (widget) / 2);
}

static void
draw (StkFigure *figure, const StkPainter *painter)
{
  StkAccountFigure *self = STK_ACCOUNT_FIGURE (figure);
  const StkSizeAccount *account = self->account;
  const float line = (float) stk_widget_get_line_height (painter->widget) + 2;
  const float width = painter->width - get_legend_width (painter->widget);
  const float row = MIN (line, (painter->height - line) / STK_N_SIZE_PARTS);
  g_autofree char *title = NULL;

  if (account == NULL || painter->height <= 2 * line)
    return;

  title = describe_peak (self);
  stk_paint_text (painter, title, STK_TEXT_BOLD, STK_RECT (0, 0, painter->width, line));
  draw_parts (account, painter, STK_RECT (0, line + 2, width, painter->height - 2 * line - 2));
  stk_paint_ruler (painter,
                   stk_time_range_fit ((StkTimeRange){ account->from_ns, account->to_ns },
                                       stk_time_range_all (self->profile)),
                   STK_RECT (0, painter->height - line, width, line));
  for (StkSizePart part = 0; part < STK_N_SIZE_PARTS; part++)
    {
      const float y = line + row * (float) (STK_N_SIZE_PARTS - 1 - part);

      stk_paint_rect (painter, get_color (painter, part),
                      STK_RECT (width + 8, y + row / 2 - 5, 10, 10));
      stk_paint_text (painter, stk_size_part_get_title (part), STK_TEXT_DIM,
                      STK_RECT (width + 20, y, painter->width - width - 20, row));
    }
}

static void
describe (StkFigure *figure, StkPoint at, GString *markup)
{
  const StkSizeAccount *account = STK_ACCOUNT_FIGURE (figure)->account;
  GtkWidget *widget = GTK_WIDGET (figure);
  double place = at.x / MAX ((float) gtk_widget_get_width (widget) - get_legend_width (widget), 1);
  const StkSizePoint *point = account == NULL ? NULL
                              : place < 1     ? find_point (account, place)
                                              : &account->highest;

  for (StkSizePart part = STK_N_SIZE_PARTS; point != NULL && part-- > 0;)
    {
      g_autofree char *amount = stk_format_value (point->bytes[part], STK_UNIT_BYTES);
      g_autofree char *line = g_strdup_printf ("%s: %s", stk_size_part_get_title (part), amount);

      if (point->bytes[part] > 0)
        stk_markup_add_line (markup, NULL, line);
    }
}

static void
stk_account_figure_class_init (StkAccountFigureClass *klass)
{
  STK_FIGURE_CLASS (klass)->draw = draw;
  STK_FIGURE_CLASS (klass)->describe = describe;
}

static void
stk_account_figure_init (StkAccountFigure *self)
{
  gtk_widget_set_size_request (GTK_WIDGET (self), 200, 110);
  stk_widget_set_accessible_name (self, _ ("Resident Memory by Kind"));
}
