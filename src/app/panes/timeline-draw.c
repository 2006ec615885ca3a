#include "config.h"

#include "app/panes/timeline-private.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/waits/critical-path.h"
#include "base/arithmetic.h"

#define PADDING 8
#define INDENT 10
#define SWATCH_SIZE 10
#define MAX_LEGEND_LINES 3
#define MAX_NAME_COLUMNS 30

static graphene_rect_t
get_track_rect (StkTimeline *self, const StkTrack *track)
{
  const double row_height = stk_canvas_get_row_height (self);
  graphene_rect_t plot = stk_canvas_get_plot (self);

  return *STK_RECT (plot.origin.x,
                    plot.origin.y + track->first_row * row_height - stk_canvas_get_scroll (self)
                        + STK_TRACK_GAP / 2.0,
                    plot.size.width, track->n_rows * row_height - STK_TRACK_GAP);
}

/* The part of @rect that a stretch of time covers, and at least two pixels. */
static graphene_rect_t
get_span_rect (StkTimeline *self, graphene_rect_t rect, gint64 from_ns, gint64 to_ns)
{
  const double left = rect.origin.x, right = left + rect.size.width;
  double from = stk_timeline_get_x (self, from_ns), to = stk_timeline_get_x (self, to_ns);

  from = round (CLAMP (from, left - 4, right + 4));
  to = round (CLAMP (to, left - 4, right + 4));
  return *STK_RECT (from, rect.origin.y, MAX (to - from, 2), rect.size.height);
}

static void
draw_marks (StkTimeline *self, const StkPainter *painter, const GArray *marks, graphene_rect_t rect)
{
  const StkAnswer *answer = stk_panel_get_answer (self);
  double text_end = 0;

  for (guint i = 0; i < marks->len; i++)
    {
      const StkMark *mark = &answer->profile->marks[g_array_index (marks, guint32, i)];
      const char *name = answer->profile->strings[mark->name];
      graphene_rect_t box =
          get_span_rect (self, rect, mark->time_ns, stk_add (mark->time_ns, mark->span_ns));
      StkColor color = stk_series_get_color (stk_series_for_name (name), painter->dark);

      stk_paint_rect (painter, stk_rgba (color, 0.3f), &box);
      stk_paint_rect (painter, stk_rgba (color, 1),
                      STK_RECT (box.origin.x, box.origin.y, 2, box.size.height));
      if (box.size.width > 40 && box.origin.x >= text_end)
        {
          graphene_rect_inset (&box, 5, 0);
          text_end = box.origin.x + stk_paint_text (painter, name, 0, &box);
        }
    }
}

/* A picture of an earlier zoom is stretched to where its time now lies, until the next one comes.
 */
static void
draw_texture (StkTimeline *self, const StkPainter *painter, guint index, graphene_rect_t rect)
{
  const StkAnswer *answer = stk_panel_get_answer (self);
  const StkTrackRequest *request = answer->parameters;
  double from = stk_timeline_get_x (self, request->range.from_ns);
  double to = stk_timeline_get_x (self, request->range.to_ns);

  if (self->textures->pdata[index] != NULL && to - from > 1 && to - from < 16 * rect.size.width)
    gtk_snapshot_append_texture (painter->snapshot, self->textures->pdata[index],
                                 STK_RECT (from, rect.origin.y, to - from, rect.size.height));
}

/* A graph runs from 0 to its highest value. That stands below the title if there is room, and else
 * on a label over the graph.
 */
static void
draw_scale (StkTimeline *self, const StkPainter *painter, guint index)
{
  const StkTrackPictures *result = stk_panel_get_result (self);
  const StkProfile *profile = stk_panel_get_answer (self)->profile;
  const StkTrack *track = &result->list->tracks[index];
  const graphene_rect_t rect = get_track_rect (self, track);
  const float height = (float) stk_canvas_get_row_height (self) - STK_TRACK_GAP;
  const StkTrackPicture *picture =
      index - result->first_track < result->pictures->len
          ? &g_array_index (result->pictures, StkTrackPicture, index - result->first_track)
          : NULL;
  g_autofree char *highest = NULL;
  g_autofree char *text = NULL;
  graphene_rect_t label;

  if (picture == NULL || picture->values == NULL)
    return;

  highest = stk_track_format_value (profile, track, picture->highest);
  /* Translators: the highest value of a graph, such as "to 12 MiB". */
  text = g_strdup_printf (_ ("to %s"), highest);
  label =
      *STK_RECT (PADDING + INDENT * (float) track->has_heading, rect.origin.y + height, 0, height);
  label.size.width = rect.origin.x - label.origin.x - 4;
  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.15f),
                  STK_RECT (rect.origin.x, rect.origin.y, rect.size.width, 1));
  if (track->kind == STK_TRACK_COUNTER)
    {
      const float shade = painter->dark ? 0.12f : 1;

      label = *STK_RECT (rect.origin.x + 2, rect.origin.y + 2,
                         stk_widget_get_text_width (self, text, 0) + 8, height);
      stk_paint_rounded (painter, (GdkRGBA){ shade, shade, shade, 0.85f }, &label);
    }
  stk_paint_text (painter, text,
                  track->kind == STK_TRACK_COUNTER ? STK_TEXT_DIM | STK_TEXT_CENTER : STK_TEXT_DIM,
                  &label);
}

static void
draw_picture (StkTimeline *self, const StkPainter *painter, guint index, graphene_rect_t rect)
{
  const StkTrackPictures *result = stk_panel_get_result (self);
  const StkTrack *track = &result->list->tracks[index];
  const float row_height = (float) stk_canvas_get_row_height (self);
  const StkTrackPicture *picture;

  index -= result->first_track;
  if (index >= result->pictures->len)
    return;

  picture = &g_array_index (result->pictures, StkTrackPicture, index);
  draw_texture (self, painter, index, rect);
  for (guint lane = 0; track->kind == STK_TRACK_MARKS && lane < track->n_rows; lane++)
    draw_marks (self, painter, picture->marks[lane],
                *STK_RECT (rect.origin.x, rect.origin.y + (float) lane * row_height,
                           rect.size.width, row_height - STK_TRACK_GAP));
}

/* A counter's title takes two lines, as its track does. */
static void
draw_title (StkTimeline *self, const StkPainter *painter, const StkTrack *track, StkTextFlags flags)
{
  const float row_height = (float) stk_canvas_get_row_height (self) - STK_TRACK_GAP;
  const graphene_rect_t rect = get_track_rect (self, track);
  const gboolean is_heading = track->kind == STK_TRACK_PROCESS || track->kind == STK_TRACK_COUNTERS;
  g_autofree char *title = stk_track_get_title (stk_panel_get_answer (self)->profile, track);
  g_auto (GStrv) lines = g_strsplit (title, " · ", track->kind == STK_TRACK_COUNTER ? 2 : 1);
  float x =
      PADDING
      + INDENT * (float) (track->has_heading + (track->kind == STK_TRACK_MARKS && track->id != 0));

  if (track->kind == STK_TRACK_COUNTERS)
    {
      stk_paint_expander (painter, self->shows_counters, x - 4, rect.origin.y + row_height / 2);
      x += 14;
    }
  for (guint i = 0; lines[i] != NULL; i++)
    stk_paint_text (painter, lines[i], flags,
                    STK_RECT (x, rect.origin.y + (float) i * row_height,
                              (is_heading ? painter->width : rect.origin.x) - x - 4, row_height));
}

static void
draw_track (StkTimeline *self, const StkPainter *painter, guint index)
{
  const StkTrack *track = &stk_timeline_get_tracks (self)->tracks[index];
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  const gboolean is_filtered = selection->threads != NULL && track->kind == STK_TRACK_THREAD;
  const gboolean is_picked = is_filtered && stk_selection_has_thread (selection, track->id);
  graphene_rect_t rect = get_track_rect (self, track);
  StkTextFlags flags = STK_TEXT_DIM;

  if (track->kind == STK_TRACK_PROCESS || is_picked)
    flags = STK_TEXT_BOLD;
  else if (track->kind == STK_TRACK_THREAD && !is_filtered)
    flags = 0;

  if (is_picked)
    stk_paint_rect (painter, stk_rgba_fade (painter->accent_color, 0.2f),
                    STK_RECT (0, rect.origin.y - STK_TRACK_GAP / 2.0, painter->width,
                              rect.size.height + STK_TRACK_GAP));
  draw_title (self, painter, track, flags);

  gtk_snapshot_push_clip (painter->snapshot, &rect);
  gtk_snapshot_push_opacity (painter->snapshot, is_filtered && !is_picked ? 0.35 : 1);

  draw_picture (self, painter, index, rect);
  gtk_snapshot_pop (painter->snapshot);
  gtk_snapshot_pop (painter->snapshot);
  draw_scale (self, painter, index);
}

/* A line along the critical path. Of the steps within one pixel, only the first is drawn. */
static void
draw_path (StkTimeline *self, const StkPainter *painter, const GArray *steps)
{
  const StkTimeRange zoom = stk_document_get_zoom (stk_panel_get_document (self));
  graphene_rect_t last = { 0 };

  for (guint i = 0; i < steps->len; i++)
    {
      const StkPathStep *step = &g_array_index (steps, StkPathStep, i);
      const StkTrack *track;
      graphene_rect_t line;

      if (step->end_ns < zoom.from_ns || step->start_ns > zoom.to_ns
          || stk_timeline_get_x (self, step->end_ns) < last.origin.x + last.size.width
          || (track = stk_track_list_find_thread (stk_timeline_get_tracks (self), step->thread))
                 == NULL)
        continue;

      line = get_span_rect (self, get_track_rect (self, track), step->start_ns, step->end_ns);
      line.origin.y += roundf (line.size.height / 2) - 1;
      line.size.height = 3;
      stk_paint_rect (painter, painter->text_color, &line);
      if (last.size.width > 0)
        stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.5f),
                        STK_RECT (line.origin.x, MIN (last.origin.y, line.origin.y), 1,
                                  fabsf (line.origin.y - last.origin.y)));
      last = line;
    }
}

void
stk_timeline_draw (StkCanvas *canvas, const StkPainter *painter)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  const StkTrackList *list = stk_timeline_get_tracks (self);
  graphene_rect_t plot = stk_canvas_get_plot (self);
  const StkTrackPictures *result = stk_panel_get_result (self);
  guint first_row = (guint) (stk_canvas_get_scroll (self) / stk_canvas_get_row_height (self));

  stk_paint_ruler (painter, stk_document_get_zoom (stk_panel_get_document (self)),
                   STK_RECT (plot.origin.x, 0, plot.size.width, plot.origin.y - 1));
  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.12f),
                  STK_RECT (0, plot.origin.y - 1, painter->width, 1));
  if (list == NULL)
    return;

  gtk_snapshot_push_clip (painter->snapshot,
                          STK_RECT (0, plot.origin.y, painter->width, plot.size.height));
  for (guint i = stk_track_list_find_row (list, first_row);
       i < list->n_tracks && get_track_rect (self, &list->tracks[i]).origin.y < painter->height;
       i++)
    draw_track (self, painter, i);
  if (result->path != NULL)
    draw_path (self, painter, result->path);
  gtk_snapshot_pop (painter->snapshot);
}

/* A line from the waiter to the holder's track, or towards it if that is out of sight. */
static void
draw_holder (StkTimeline *self, const StkPainter *painter, graphene_rect_t waiter, double x)
{
  const StkTrack *track =
      stk_track_list_find_thread (stk_timeline_get_tracks (self), self->moment.holder);
  const double from = waiter.origin.y + waiter.size.height / 2;
  graphene_rect_t holder;
  double to;

  if (track == NULL)
    return;

  holder = get_span_rect (self, get_track_rect (self, track), self->moment.span.from_ns,
                          self->moment.span.to_ns);
  to = holder.origin.y + holder.size.height / 2;
  to = CLAMP (to, stk_canvas_get_plot (self).origin.y, painter->height);

  stk_paint_outline (painter, painter->text_color, 1, &holder);
  stk_paint_rect (painter, painter->text_color,
                  STK_RECT (x - 1, MIN (from, to), 2, fabs (to - from)));
  for (int i = 0; i < 6; i++)
    stk_paint_rect (painter, painter->text_color,
                    STK_RECT (x - 1 - i, to > from ? to - i : to + i - 1, 2 + 2 * i, 1));
}

static void
draw_cursor (StkTimeline *self, const StkPainter *painter)
{
  const StkTrack *track = &stk_timeline_get_tracks (self)->tracks[self->cursor.track];
  graphene_rect_t rect = get_track_rect (self, track);
  const double x = round (stk_timeline_get_x (self, self->cursor.time_ns));

  if (track->kind == STK_TRACK_MARKS)
    {
      rect.origin.y += (float) (self->cursor.row * stk_canvas_get_row_height (self));
      rect.size.height = (float) stk_canvas_get_row_height (self) - STK_TRACK_GAP;
    }

  stk_paint_rect (painter, stk_rgba_fade (painter->text_color, 0.45f),
                  STK_RECT (x, 0, 1, painter->height));
  if (self->moment.span.to_ns > self->moment.span.from_ns)
    {
      graphene_rect_t span =
          get_span_rect (self, rect, self->moment.span.from_ns, self->moment.span.to_ns);

      stk_paint_outline (painter, painter->text_color, 1, &span);
    }
  if (self->moment.holder != 0)
    draw_holder (self, painter, rect, x);
}

void
stk_timeline_draw_overlay (StkCanvas *canvas, const StkPainter *painter, const StkPoint *pointer)
{
  StkTimeline *self = STK_TIMELINE (canvas);
  graphene_rect_t plot = stk_canvas_get_plot (self);
  const StkSelection *selection = stk_panel_get_state (self)->selection;
  graphene_rect_t area = *STK_RECT (plot.origin.x, 0, plot.size.width, painter->height);

  if (self->cursor.is_set)
    {
      graphene_rect_t row =
          get_track_rect (self, &stk_timeline_get_tracks (self)->tracks[self->cursor.track]);

      if (row.origin.y + row.size.height > plot.origin.y)
        stk_paint_rounded (painter, stk_rgba_fade (painter->text_color, 0.08f),
                           STK_RECT (2, row.origin.y, plot.origin.x - 4, row.size.height));
    }

  gtk_snapshot_push_clip (painter->snapshot,
                          STK_RECT (area.origin.x - 1, 0, area.size.width + 2, area.size.height));
  if (stk_selection_has_range (selection))
    stk_paint_range (painter, get_span_rect (self, area, selection->from_ns, selection->to_ns),
                     plot.origin.y);
  if (self->cursor.is_set)
    draw_cursor (self, painter);
  gtk_snapshot_pop (painter->snapshot);
}

/* The title of the legend's @entry, which is a state, or after those the highlight; or NULL. */
static char *
get_legend_title (StkTimeline *self, guint entry)
{
  const StkAnswer *answer = stk_panel_get_answer (self);
  const StkTrackPictures *result = stk_panel_get_result (self);

  if (result == NULL || result->list->states == 0)
    return NULL;
  if (entry < STK_N_STATES)
    return (result->list->states & 1u << entry) != 0 ? g_strdup (stk_state_get_title (entry))
                                                     : NULL;
  if (!result->has_highlight)
    return NULL;
  return *answer->search != '\0'
             ? g_strdup (_ ("Matches"))
             : stk_name_shorten (stk_function_get_name (answer->profile, answer->function),
                                 MAX_NAME_COLUMNS);
}

/* Draws it if there is a @painter, and returns the number of its lines. */
static guint
lay_out_legend (StkTimeline *self, const StkPainter *painter, float top)
{
  const float right = (float) stk_canvas_get_width (self) - PADDING;
  const float row_height = (float) stk_canvas_get_row_height (self);
  float x = PADDING;
  guint line = 0;

  for (guint entry = 0; entry <= STK_N_STATES; entry++)
    {
      g_autofree char *title = get_legend_title (self, entry);
      const float width =
          title != NULL ? SWATCH_SIZE + 4 + (float) stk_widget_get_text_width (self, title, 0) : 0;
      float y;

      if (title == NULL)
        continue;
      if (x > PADDING && x + width > right && line + 1 < MAX_LEGEND_LINES)
        {
          x = PADDING;
          line++;
        }

      y = top + (float) line * row_height;
      if (painter != NULL)
        {
          StkColor color = entry < STK_N_STATES ? stk_state_get_color (entry, painter->dark)
                                                : stk_highlight_get_color (painter->dark);

          stk_paint_rounded (
              painter, stk_rgba (color, 1),
              STK_RECT (x, floorf (y + (row_height - SWATCH_SIZE) / 2), SWATCH_SIZE, SWATCH_SIZE));
          stk_paint_text (painter, title, STK_TEXT_DIM,
                          STK_RECT (x + SWATCH_SIZE + 4, y, right - x, row_height));
        }
      x += width + 12;
    }
  return line + 1;
}

guint
stk_timeline_measure_legend (StkTimeline *self)
{
  return lay_out_legend (self, NULL, 0);
}

void
stk_timeline_draw_legend (StkCanvas *canvas, const StkPainter *painter, const graphene_rect_t *rect)
{
  lay_out_legend (STK_TIMELINE (canvas), painter, rect->origin.y + 1);
}
