/* One thread's stacks along time: the first picked thread, or else the busiest. It has the same
 * time in sight as the timeline, at the same places.
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"
#include "app/model/searched-tree.h"
#include "app/views/views.h"
#include "app/widgets/canvas.h"
#include "app/widgets/helpers.h"

#define MAX_DEPTH 500
#define BIN_WIDTH 2

G_DECLARE_FINAL_TYPE (StkChartView, stk_chart_view, STK, CHART_VIEW, StkCanvas)

struct _StkChartView
{
  StkCanvas parent_instance;

  StkChartBox selected; /* empty for none */
};

G_DEFINE_FINAL_TYPE (StkChartView, stk_chart_view, STK_TYPE_CANVAS)

typedef struct
{
  StkThreadId thread;
  GArray *boxes;
  guint n_depths;
  StkSearchedTree *searched; /* NULL without a search */
} Chart;

static gpointer
find_busiest_thread (const StkProfile *profile)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GArray) times = stk_thread_times_new (profile, all, NULL, NULL);

  StkThreadId thread = times->len > 0 ? g_array_index (times, StkThreadTime, 0).thread : 0;

  return g_memdup2 (&thread, sizeof thread);
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  static const StkDerivation busiest = { find_busiest_thread, g_free };
  const GArray *picked = asked->selection->threads;
  Chart *chart = g_new0 (Chart, 1);

  chart->thread = picked != NULL && picked->len > 0
                      ? g_array_index (picked, StkThreadId, 0)
                      : *(const StkThreadId *) stk_profile_derive (asked->profile, &busiest);
  chart->boxes = stk_chart_layout (asked->profile, asked->selection, chart->thread,
                                   asked->parameters, MAX_DEPTH);
  for (guint i = 0; i < chart->boxes->len; i++)
    chart->n_depths = MAX (chart->n_depths, g_array_index (chart->boxes, StkChartBox, i).depth + 1);
  if (*asked->search != '\0')
    chart->searched = stk_searched_tree_new (asked, cancellable, NULL);
  return chart;
}

static void
free_chart (gpointer data)
{
  Chart *chart = data;

  g_clear_pointer (&chart->searched, stk_searched_tree_free);
  g_array_unref (chart->boxes);
  g_free (chart);
}

static const StkQuestion question = { compute, free_chart, g_free };

static StkTimeRange
get_range (gpointer self)
{
  return stk_document_get_zoom (stk_panel_get_document (self));
}

static double
get_ruler_height (gpointer self)
{
  return stk_canvas_get_plot (self).origin.y;
}

static graphene_rect_t
get_box_rect (StkChartView *self, StkTimeRange range, const StkChartBox *box)
{
  const graphene_rect_t plot = stk_canvas_get_plot (self);
  const double row_height = stk_canvas_get_row_height (self);
  double from = stk_time_range_locate (range, box->from_ns);
  double to = stk_time_range_locate (range, box->to_ns);

  from = CLAMP (from, 0, 1) * plot.size.width + plot.origin.x;
  to = CLAMP (to, 0, 1) * plot.size.width + plot.origin.x;
  return *STK_RECT (
      from, get_ruler_height (self) + box->depth * row_height - stk_canvas_get_scroll (self),
      to - from, row_height);
}

/* The box at @depth that is nearest to @time_ns: one that holds it, or with a @direction the first
 * that lies wholly on that side of it.
 */
static const StkChartBox *
find_box (StkChartView *self, guint depth, gint64 time_ns, int direction)
{
  const Chart *chart = stk_panel_get_result (self);
  const StkChartBox *best = NULL;

  for (guint i = 0; chart != NULL && i < chart->boxes->len; i++)
    {
      const StkChartBox *box = &g_array_index (chart->boxes, StkChartBox, i);
      int side = (box->from_ns > time_ns) - (box->to_ns <= time_ns);

      if (box->depth == depth && side == direction
          && (best == NULL || (box->from_ns < best->from_ns) == (direction > 0)))
        best = box;
    }

  return best;
}

static const StkChartBox *
pick (StkChartView *self, StkPoint point)
{
  const graphene_rect_t plot = stk_canvas_get_plot (self);
  double y = point.y - plot.origin.y;

  if (y < 0 || point.x < plot.origin.x)
    return NULL;

  return find_box (
      self, (guint) ((y + stk_canvas_get_scroll (self)) / stk_canvas_get_row_height (self)),
      stk_time_range_get_time (get_range (self), (point.x - plot.origin.x) / plot.size.width), 0);
}

static void
draw_box (StkChartView *self,
          const StkPainter *painter,
          const StkChartBox *box,
          graphene_rect_t rect)
{
  const StkProfile *profile = stk_panel_get_answer (self)->profile;
  const StkSearchedTree *searched = ((const Chart *) stk_panel_get_result (self))->searched;
  StkBoxStyle style = {
    .name = stk_function_get_name (profile, box->function),
    .color = stk_function_get_color (profile, box->function, painter->dark),
    .inlined = box->inlined,
    .found = searched != NULL && searched->search->matches[box->function],
    .chosen = box->function != 0 && box->function == stk_panel_get_state (self)->function,
  };

  style.faded = searched != NULL && !style.found;
  stk_paint_box (painter, &style, &rect);
}

static void
draw (StkCanvas *canvas, const StkPainter *painter)
{
  StkChartView *self = STK_CHART_VIEW (canvas);
  const Chart *chart = stk_panel_get_result (self);
  const StkTimeRange range = get_range (self);
  const graphene_rect_t plot = stk_canvas_get_plot (self);
  const double top = plot.origin.y;
  g_autofree char *thread = NULL;

  stk_paint_ruler (painter, range, STK_RECT (plot.origin.x, 0, plot.size.width, top - 1));
  if (chart == NULL)
    return;
  thread = stk_thread_describe (stk_panel_get_answer (self)->profile, chart->thread);
  stk_paint_text (painter, thread, 0,
                  STK_RECT (8, top, plot.origin.x - 12, stk_canvas_get_row_height (self)));
  if (chart->boxes->len == 0)
    stk_paint_empty (painter);

  gtk_snapshot_push_clip (painter->snapshot, STK_RECT (0, top, painter->width, painter->height));
  for (guint i = 0; i < chart->boxes->len; i++)
    {
      const StkChartBox *box = &g_array_index (chart->boxes, StkChartBox, i);
      graphene_rect_t rect = get_box_rect (self, range, box);

      if (rect.size.width >= 1 && rect.origin.y > 0 && rect.origin.y < painter->height)
        draw_box (self, painter, box, rect);
    }
  gtk_snapshot_pop (painter->snapshot);
}

static gboolean
has_selected (StkChartView *self)
{
  return self->selected.to_ns > self->selected.from_ns;
}

static void
draw_overlay (StkCanvas *canvas, const StkPainter *painter, const StkPoint *pointer)
{
  StkChartView *self = STK_CHART_VIEW (canvas);
  const StkChartBox *box = pointer != NULL ? pick (self, *pointer) : NULL;
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  graphene_rect_t rect;

  if (stk_selection_has_range (selection))
    {
      const graphene_rect_t plot = stk_canvas_get_plot (self);

      gtk_snapshot_push_clip (
          painter->snapshot, STK_RECT (plot.origin.x - 1, 0, plot.size.width + 2, painter->height));
      stk_paint_range (painter,
                       get_box_rect (self, get_range (self),
                                     &(StkChartBox){ selection->from_ns, selection->to_ns }),
                       plot.origin.y);
      gtk_snapshot_pop (painter->snapshot);
    }
  if (box != NULL)
    {
      rect = get_box_rect (self, get_range (self), box);
      stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.15f), &rect);
    }
  if (has_selected (self))
    {
      rect = get_box_rect (self, get_range (self), &self->selected);
      stk_paint_outline (painter, painter->text_color, 2, &rect);
    }
}

static char *
describe_span (const StkChartBox *box)
{
  gint64 span_ns = box->to_ns - box->from_ns;
  g_autofree char *duration = stk_format_value (span_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *start = stk_format_time (box->from_ns, MAX (span_ns / 10, 1));

  /* Translators: a duration and when it began, as in "12 ms from 1.25 s". */
  return g_strdup_printf (_ ("%1$s from %2$s"), duration, start);
}

static void
show_status (StkChartView *self, const StkChartBox *box)
{
  const StkAnswer *answer = stk_panel_get_answer (self);
  g_autofree char *name = NULL;
  g_autofree char *span = NULL;

  if (answer == NULL)
    return;

  if (box == NULL)
    {
      name = stk_thread_describe (answer->profile, ((const Chart *) answer->result)->thread);
      stk_canvas_set_status (
          self, g_strdup_printf (_ ("%s. Pick another thread in the timeline."), name));
      return;
    }

  name = stk_name_shorten (stk_function_get_name (answer->profile, box->function), 70);
  span = describe_span (box);
  stk_canvas_set_status (self, g_strdup_printf ("%s: %s", name, span));
}

static void
hover (StkCanvas *canvas, const StkPoint *pointer)
{
  StkChartView *self = STK_CHART_VIEW (canvas);

  show_status (self, pointer != NULL ? pick (self, *pointer) : NULL);
}

static void
describe (StkCanvas *canvas, StkPoint point, GString *markup)
{
  const StkChartBox *box = pick (STK_CHART_VIEW (canvas), point);
  g_autofree char *span = box != NULL ? describe_span (box) : NULL;

  if (box == NULL)
    return;

  stk_markup_add_line (
      markup, "b", stk_function_get_name (stk_panel_get_answer (canvas)->profile, box->function));
  stk_markup_add_line (markup, NULL, span);
}

static void
zoom (StkCanvas *self, double x, double factor, double shift)
{
  const graphene_rect_t plot = stk_canvas_get_plot (self);

  stk_document_move_zoom (stk_panel_get_document (self), (x - plot.origin.x) / plot.size.width,
                          factor, shift / plot.size.width);
}

static void
select_box (StkChartView *self, const StkChartBox *box)
{
  self->selected = box != NULL ? *box : (StkChartBox){ 0 };
  show_status (self, box);
  stk_document_choose_function (stk_panel_get_document (self), self->selected.function);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
enter_selected (StkChartView *self)
{
  if (!has_selected (self))
    return;
  stk_document_select_range (stk_panel_get_document (self), self->selected.from_ns,
                             self->selected.to_ns);
  stk_document_zoom_to_range (stk_panel_get_document (self));
}

static void
click (StkCanvas *canvas, StkPoint point, int n_press, GdkModifierType modifiers)
{
  StkChartView *self = STK_CHART_VIEW (canvas);

  select_box (self, pick (self, point));
  if (n_press == 2)
    enter_selected (self);
}

static const StkChartBox *
find_neighbour (StkChartView *self, guint keyval)
{
  const StkChartBox *from = &self->selected;
  const StkChartBox *below;

  if (!has_selected (self))
    return find_box (self, 0, G_MININT64, 1);
  if (keyval == GDK_KEY_Up)
    return find_box (self, from->depth - 1, from->from_ns, 0);
  if (keyval != GDK_KEY_Down)
    return find_box (self, from->depth, from->from_ns, keyval == GDK_KEY_Left ? -1 : 1);

  below = find_box (self, from->depth + 1, from->from_ns, 0);
  return below != NULL ? below : find_box (self, from->depth + 1, from->from_ns, 1);
}

static gboolean
key (StkCanvas *canvas, guint keyval, GdkModifierType modifiers)
{
  StkChartView *self = STK_CHART_VIEW (canvas);
  const double row_height = stk_canvas_get_row_height (self);
  const StkChartBox *box;

  if (keyval == GDK_KEY_Return || keyval == GDK_KEY_KP_Enter)
    enter_selected (self);
  else if (keyval < GDK_KEY_Left || keyval > GDK_KEY_Down || (modifiers & GDK_CONTROL_MASK) != 0)
    return FALSE;
  else if ((box = find_neighbour (self, keyval)) != NULL)
    {
      stk_canvas_reveal (self, box->depth * row_height, (box->depth + 3) * row_height);
      select_box (self, box);
    }

  return TRUE;
}

static gboolean
prepare_menu (StkCanvas *canvas, const StkPoint *point, StkPoint *place)
{
  StkChartView *self = STK_CHART_VIEW (canvas);
  graphene_rect_t rect = get_box_rect (self, get_range (self), &self->selected);

  if (point != NULL)
    select_box (self, pick (self, *point));
  else
    *place = (StkPoint){ rect.origin.x, rect.origin.y + rect.size.height };

  return has_selected (self);
}

static void
refresh (StkPanel *self)
{
  StkTimeRange range = get_range (self);
  StkBins bins = { range.from_ns, range.to_ns,
                   (guint) stk_canvas_get_plot (self).size.width / BIN_WIDTH + 1 };

  stk_panel_ask (self, g_memdup2 (&bins, sizeof bins));
}

static void
viewport_changed (StkCanvas *self)
{
  stk_panel_refresh (self);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkChartView *self = STK_CHART_VIEW (panel);
  const Chart *chart = answer->result;

  if (previous != NULL && ((const Chart *) previous->result)->thread != chart->thread)
    self->selected = (StkChartBox){ 0 };

  stk_canvas_set_content_height (self, get_ruler_height (self)
                                           + chart->n_depths * stk_canvas_get_row_height (self));
  show_status (self, has_selected (self) ? &self->selected : NULL);
  stk_canvas_redraw (self);
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkChartView *self = STK_CHART_VIEW (panel);

  if ((change & STK_CHANGE_STACKS) != 0
      || self->selected.function != stk_panel_get_state (self)->function)
    self->selected = (StkChartBox){ 0 };
  stk_canvas_redraw (self);
}

static void
stk_chart_view_class_init (StkChartViewClass *klass)
{
  StkPanelClass *panel_class = STK_PANEL_CLASS (klass);
  StkCanvasClass *canvas_class = STK_CANVAS_CLASS (klass);

  panel_class->interests =
      STK_CHANGE_EVENTS | STK_CHANGE_STACKS | STK_CHANGE_ZOOM | STK_CHANGE_SEARCH;
  panel_class->question = &question;
  panel_class->refresh = refresh;
  panel_class->answered = answered;
  panel_class->changed = changed;

  canvas_class->draw = draw;
  canvas_class->draw_overlay = draw_overlay;
  canvas_class->viewport_changed = viewport_changed;
  canvas_class->zoom = zoom;
  canvas_class->hover = hover;
  canvas_class->describe = describe;
  canvas_class->click = click;
  canvas_class->key = key;
  canvas_class->prepare_menu = prepare_menu;
}

static void
stk_chart_view_init (StkChartView *self)
{
  stk_widget_set_accessible_name (self, _ ("Chart"));
}
