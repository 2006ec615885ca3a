/* The timeline: a track for each thread, the heap, the marks and each counter. A drag selects a
 * range, and a click on a title picks threads.
 */
#include "config.h"

#include "app/panes/timeline-private.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/stack-list.h"
#include "app/widgets/helpers.h"

#define EDGE_REACH 5
#define KEY_STEP 0.01
#define EXTRA_ROWS 4 /* painted above and below, for scrolling */
#define MAX_TOOLTIP_FRAMES 12
#define MAX_TOOLTIP_COLUMNS 60

G_DEFINE_FINAL_TYPE (StkTimeline, stk_timeline, STK_TYPE_CANVAS)

static guint tracks_changed_signal;

const StkTrackList *
stk_timeline_get_tracks (StkTimeline *self)
{
  const StkTrackPictures *result = stk_panel_get_result (self);

  return result != NULL ? result->list : NULL;
}

static StkTimeRange
get_zoom (StkTimeline *self)
{
  return stk_document_get_zoom (stk_panel_get_document (self));
}

double
stk_timeline_get_x (StkTimeline *self, gint64 time_ns)
{
  graphene_rect_t plot = stk_canvas_get_plot (self);

  return plot.origin.x + stk_time_range_locate (get_zoom (self), time_ns) * plot.size.width;
}

static gint64
get_time (StkTimeline *self, double x)
{
  graphene_rect_t plot = stk_canvas_get_plot (self);

  return stk_time_range_get_time (get_zoom (self), (x - plot.origin.x) / plot.size.width);
}

static StkTimelineCursor
pick (StkTimeline *self, StkPoint point)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);
  const double y = point.y - stk_canvas_get_plot (self).origin.y;
  StkTimelineCursor cursor = { .time_ns = get_time (self, point.x) };

  if (list != NULL && y >= 0)
    {
      const guint row =
          (guint) ((y + stk_canvas_get_scroll (self)) / stk_canvas_get_row_height (self));

      cursor.track = stk_track_list_find_row (list, row);
      cursor.is_set = cursor.track < list->n_tracks;
      cursor.row = cursor.is_set ? row - list->tracks[cursor.track].first_row : 0;
    }

  return cursor;
}

static void
set_cursor (StkTimeline *self, StkTimelineCursor cursor)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);

  self->cursor = cursor;
  self->cursor.is_set &= list != NULL && cursor.track < list->n_tracks;
  stk_moment_clear (&self->moment);
  self->moment = self->cursor.is_set
                     ? stk_moment_find (stk_panel_get_answer (self), &list->tracks[cursor.track],
                                        cursor.row, cursor.time_ns)
                     : (StkMoment){ 0 };
  stk_canvas_set_status (self, g_strdup (self->moment.text));
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static StkTrackRequest
make_request (StkTimeline *self)
{
  const guint scale = gtk_widget_get_scale_factor (GTK_WIDGET (self));
  const guint row_height = stk_canvas_get_row_height (self);
  const guint first_row = (guint) (stk_canvas_get_scroll (self) / row_height);
  graphene_rect_t plot = stk_canvas_get_plot (self);

  return (StkTrackRequest){
    .range = get_zoom (self),
    .first_row = first_row - MIN (first_row, EXTRA_ROWS),
    .n_rows = (guint) plot.size.height / row_height + 2 + 2 * EXTRA_ROWS,
    .width = (guint) plot.size.width * scale,
    .row_height = row_height * scale,
    .gap = STK_TRACK_GAP * scale,
    .dark = stk_style_is_dark (),
    .shows_counters = self->shows_counters,
  };
}

static void
refresh (StkPanel *panel)
{
  StkTrackRequest request = make_request (STK_TIMELINE (panel));

  stk_panel_ask (panel, g_memdup2 (&request, sizeof request));
}

static void
update_height (StkTimeline *self)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);

  if (list != NULL)
    stk_canvas_set_content_height (self,
                                   stk_canvas_get_plot (self).origin.y
                                       + (double) list->n_rows * stk_canvas_get_row_height (self));
}

static void
viewport_changed (StkCanvas *canvas)
{
  update_height (STK_TIMELINE (canvas));
  stk_panel_refresh (canvas);
}

static void
free_texture (gpointer texture)
{
  g_clear_object (&texture);
}

/* Scrolls their heading to the top, as they mostly lie below the edge. */
static void
reveal_counters (StkTimeline *self)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);
  const StkTrack *heading = &list->tracks[list->n_tracks - 1];
  double top;

  while (heading->kind == STK_TRACK_COUNTER)
    heading--;
  top = (double) heading->first_row * stk_canvas_get_row_height (self);
  self->reveals_counters = FALSE;
  stk_canvas_reveal (self, top, top + stk_canvas_get_height (self));
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkTimeline *self = STK_TIMELINE (panel);
  const StkTrackRequest *request = answer->parameters;
  const GArray *pictures = ((const StkTrackPictures *) answer->result)->pictures;

  g_ptr_array_set_size (self->textures, 0);
  g_ptr_array_set_size (self->textures, (int) pictures->len);
  for (guint i = 0; i < pictures->len; i++)
    {
      const StkTrackPicture *picture = &g_array_index (pictures, StkTrackPicture, i);

      if (picture->pixels != NULL)
        self->textures->pdata[i] = gdk_memory_texture_new (
            (int) request->width, (int) picture->height, GDK_MEMORY_R8G8B8A8_PREMULTIPLIED,
            picture->pixels, (gsize) request->width * 4);
    }

  if (previous != NULL && previous->result != NULL
      && ((const StkTrackPictures *) previous->result)->is_by_path
             != ((const StkTrackPictures *) answer->result)->is_by_path)
    self->cursor.is_set = self->pinned.is_set = FALSE;

  stk_canvas_set_legend_lines (self, stk_timeline_measure_legend (self));
  update_height (self);
  set_cursor (self, self->cursor);
  if (self->reveals_counters && request->shows_counters)
    reveal_counters (self);
  stk_canvas_redraw (self);
  g_signal_emit (self, tracks_changed_signal, 0);
}

static void
changed (StkPanel *self, StkChange change)
{
  const StkTrackPictures *result = stk_panel_get_result (self);

  if ((change & (STK_CHANGE_SCOPE | STK_CHANGE_METRIC)) != 0
      && ((result != NULL && result->path != NULL)
          || g_strcmp0 (stk_panel_get_state (self)->selection->metric, STK_METRIC_CRITICAL) == 0))
    stk_panel_refresh (self);
  if ((change & (STK_CHANGE_EVENTS | STK_CHANGE_ZOOM)) != 0)
    stk_canvas_redraw (self);
}

static void
zoom (StkCanvas *canvas, double x, double factor, double shift)
{
  graphene_rect_t plot = stk_canvas_get_plot (STK_TIMELINE (canvas));

  stk_document_move_zoom (stk_panel_get_document (canvas), (x - plot.origin.x) / plot.size.width,
                          factor, shift / plot.size.width);
}

/* Returns whether @x is at an edge of the selected range, and then the other edge's time. */
static gboolean
find_edge (StkTimeline *self, double x, gint64 *opposite_ns)
{
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  gboolean is_at_end = fabs (x - stk_timeline_get_x (self, selection->to_ns)) <= EDGE_REACH;

  *opposite_ns = is_at_end ? selection->from_ns : selection->to_ns;
  return is_at_end || fabs (x - stk_timeline_get_x (self, selection->from_ns)) <= EDGE_REACH;
}

static gboolean
is_on_title (StkTimeline *self, StkPoint point)
{
  return point.x < stk_canvas_get_plot (self).origin.x;
}

static void
hover (StkCanvas *canvas, const StkPoint *pointer)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  gint64 opposite_ns;

  set_cursor (self, pointer != NULL ? pick (self, *pointer) : self->pinned);
  gtk_widget_set_cursor_from_name (
      GTK_WIDGET (self),
      pointer != NULL && find_edge (self, pointer->x, &opposite_ns) ? "col-resize" : NULL);
}

static void
describe_stack (const StkAnswer *answer, StkStackId stack, GString *markup)
{
  const StkProfile *profile = answer->profile;
  g_autoptr (GArray) functions = stk_stack_list_functions (profile, answer->selection, stack);

  for (guint i = 0; i < MIN (functions->len, MAX_TOOLTIP_FRAMES); i++)
    {
      StkFunctionId function = g_array_index (functions, StkFunctionId, functions->len - 1 - i);
      g_autofree char *name =
          stk_name_shorten (stk_function_get_name (profile, function), MAX_TOOLTIP_COLUMNS);

      stk_markup_add_line (markup, "small", name);
    }

  if (functions->len > MAX_TOOLTIP_FRAMES)
    stk_markup_add_line (markup, "small", "…");
}

static void
describe (StkCanvas *canvas, StkPoint point, GString *markup)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  StkTimelineCursor cursor = pick (self, point);
  const StkAnswer *answer = stk_panel_get_answer (self);
  g_auto (StkMoment) moment = { 0 };
  const StkTrack *track;

  if (!cursor.is_set)
    return;

  track = &stk_timeline_get_tracks (self)->tracks[cursor.track];
  if (is_on_title (self, point))
    {
      g_autofree char *title = stk_track_get_title (answer->profile, track);

      stk_markup_add_line (markup, "b", title);
      if (track->kind == STK_TRACK_THREAD || track->kind == STK_TRACK_PROCESS)
        stk_markup_add_line (markup, "small", _ ("Click to show only this, Ctrl+click to add it"));
      return;
    }

  moment = stk_moment_find (answer, track, cursor.row, cursor.time_ns);
  /* A tooltip would cover the arrow to the waker. */
  if (moment.stack != 0 && moment.holder == 0)
    {
      stk_markup_add_line (markup, "b", moment.text);
      describe_stack (answer, moment.stack, markup);
    }
}

/* Picking what is picked already shows all threads again. The counters' heading folds them. */
static void
pick_threads (StkTimeline *self, guint track, gboolean extend)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  g_autoptr (GArray) threads = stk_track_get_threads (list, &list->tracks[track]);
  const StkThreadId *ids = (const StkThreadId *) threads->data;

  if (list->tracks[track].kind == STK_TRACK_COUNTERS)
    {
      self->shows_counters = !self->shows_counters;
      self->reveals_counters = self->shows_counters;
      stk_panel_refresh (self);
    }
  else if (threads->len > 0)
    stk_document_pick_threads (stk_panel_get_document (self), ids, threads->len,
                               extend
                                   || (selection->threads != NULL
                                       && selection->threads->len == threads->len
                                       && stk_selection_has_thread (selection, ids[0])));
}

static void
toggle_zoom (StkTimeline *self)
{
  if (!stk_document_zoom_to_range (stk_panel_get_document (self)))
    gtk_widget_activate_action (GTK_WIDGET (self), "win.zoom-all", NULL);
}

static void
click (StkCanvas *canvas, StkPoint point, int n_press, GdkModifierType modifiers)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  StkTimelineCursor cursor = pick (self, point);

  set_cursor (self, cursor);
  self->pinned = cursor;
  self->pinned.is_set &= !is_on_title (self, point) && self->moment.stack != 0
                         && self->moment.span.to_ns > self->moment.span.from_ns;
  if (is_on_title (self, point))
    {
      if (cursor.is_set)
        pick_threads (self, cursor.track, (modifiers & (GDK_CONTROL_MASK | GDK_SHIFT_MASK)) != 0);
    }
  else if (n_press == 2)
    toggle_zoom (self);
  else if (cursor.time_ns < selection->from_ns || cursor.time_ns > selection->to_ns)
    stk_document_select_range (stk_panel_get_document (self), STK_TIME_MIN, STK_TIME_MAX);
}

static void
drag (StkCanvas *canvas, StkPoint start, StkPoint point, gboolean is_first)
{
  StkTimeline *self = STK_TIMELINE (canvas);

  if (is_first && !find_edge (self, start.x, &self->anchor_ns))
    self->anchor_ns = get_time (self, start.x);

  self->has_anchor = FALSE;
  (is_first ? stk_document_select_range : stk_document_adjust_range) (
      stk_panel_get_document (self), self->anchor_ns, get_time (self, point.x));
}

static void
step_in_time (StkTimeline *self, StkTimelineCursor *cursor, int direction, gboolean selects)
{
  StkDocument *document = stk_panel_get_document (self);
  double place = stk_time_range_locate (get_zoom (self), cursor->time_ns);
  const gboolean is_first = !self->has_anchor;

  if (is_first)
    self->anchor_ns = cursor->time_ns;
  self->has_anchor = selects;

  place += direction * KEY_STEP;
  if (place < 0 || place > 1)
    stk_document_move_zoom (document, 0, 1, direction * KEY_STEP);
  cursor->time_ns = stk_time_range_get_time (get_zoom (self), place);
  if (selects)
    (is_first ? stk_document_select_range : stk_document_adjust_range) (document, self->anchor_ns,
                                                                        cursor->time_ns);
}

/* From track to track, and among marks from depth to depth. */
static void
step_across (const StkTrackList *list, StkTimelineCursor *cursor, int direction)
{
  const StkTrack *track = &list->tracks[cursor->track];

  if (track->kind == STK_TRACK_MARKS && cursor->row + direction < track->n_rows)
    cursor->row += direction;
  else if (cursor->track + direction < list->n_tracks)
    {
      cursor->track += direction;
      cursor->row = direction < 0 ? track[-1].n_rows - 1 : 0;
    }
}

static void
reveal_track (StkTimeline *self, const StkTrack *track)
{
  const double row_height = stk_canvas_get_row_height (self);

  stk_canvas_reveal (self, track->first_row * row_height,
                     stk_canvas_get_plot (self).origin.y
                         + (track->first_row + track->n_rows) * row_height);
}

/* To just before the waking, so that the next step follows the waker's own wait, if it is in one.
 */
static void
step_to_waker (StkTimeline *self, StkTimelineCursor *cursor)
{
  const StkTrackList *list = stk_timeline_get_tracks (self);
  const StkTrack *track = stk_track_list_find_thread (list, self->moment.holder);

  if (track == NULL)
    return;
  cursor->track = (guint) (track - list->tracks);
  cursor->row = 0;
  if (self->moment.woke_ns > 0 && self->moment.woke_ns <= get_zoom (self).to_ns)
    cursor->time_ns = MAX (self->moment.woke_ns - 1, get_zoom (self).from_ns);
}

static gboolean
key (StkCanvas *canvas, guint keyval, GdkModifierType modifiers)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  const StkTrackList *list = stk_timeline_get_tracks (self);
  StkTimelineCursor cursor = self->cursor;
  const gboolean with_control = (modifiers & GDK_CONTROL_MASK) != 0;

  if (list == NULL || list->n_tracks == 0)
    return FALSE;
  if (!cursor.is_set)
    cursor = (StkTimelineCursor){ TRUE, .time_ns = get_zoom (self).from_ns };

  if ((keyval == GDK_KEY_Left || keyval == GDK_KEY_Right) && !with_control)
    step_in_time (self, &cursor, keyval == GDK_KEY_Left ? -1 : 1,
                  (modifiers & GDK_SHIFT_MASK) != 0);
  else if (keyval == GDK_KEY_Up || keyval == GDK_KEY_Down)
    step_across (list, &cursor, keyval == GDK_KEY_Up ? -1 : self->cursor.is_set);
  else if (keyval == GDK_KEY_w && !with_control && self->moment.holder != 0)
    step_to_waker (self, &cursor);
  else if (keyval == GDK_KEY_space)
    pick_threads (self, cursor.track, with_control);
  else if (keyval == GDK_KEY_Return || keyval == GDK_KEY_KP_Enter)
    toggle_zoom (self);
  else
    return FALSE;

  reveal_track (self, &list->tracks[cursor.track]);
  set_cursor (self, cursor);
  return TRUE;
}

static void
stk_timeline_finalize (GObject *object)
{
  StkTimeline *self = STK_TIMELINE (object);

  g_ptr_array_unref (self->textures);
  stk_moment_clear (&self->moment);

  G_OBJECT_CLASS (stk_timeline_parent_class)->finalize (object);
}

static void
stk_timeline_class_init (StkTimelineClass *klass)
{
  StkPanelClass *panel_class = STK_PANEL_CLASS (klass);
  StkCanvasClass *canvas_class = STK_CANVAS_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = stk_timeline_finalize;

  panel_class->interests =
      STK_CHANGE_PROFILE | STK_CHANGE_ZOOM | STK_CHANGE_FUNCTION | STK_CHANGE_SEARCH;
  panel_class->question = &stk_tracks_question;
  panel_class->refresh = refresh;
  panel_class->answered = answered;
  panel_class->changed = changed;

  canvas_class->draw = stk_timeline_draw;
  canvas_class->draw_overlay = stk_timeline_draw_overlay;
  canvas_class->draw_legend = stk_timeline_draw_legend;
  canvas_class->viewport_changed = viewport_changed;
  canvas_class->zoom = zoom;
  canvas_class->hover = hover;
  canvas_class->describe = describe;
  canvas_class->click = click;
  canvas_class->drag = drag;
  canvas_class->key = key;

  tracks_changed_signal = g_signal_new ("tracks-changed", G_TYPE_FROM_CLASS (klass),
                                        G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
stk_timeline_init (StkTimeline *self)
{
  self->textures = g_ptr_array_new_with_free_func (free_texture);
  stk_widget_set_accessible_name (self, _ ("Timeline"));
  g_signal_connect (self, "notify::scale-factor", G_CALLBACK (stk_panel_refresh), NULL);
}
