/* What the timeline's input, in timeline.c, shares with its drawing, in timeline-draw.c. */
#pragma once

#include "app/model/moment.h"
#include "app/panes/panes.h"

typedef struct
{
  gboolean is_set;
  guint track;
  guint row; /* within the track */
  gint64 time_ns;
} StkTimelineCursor;

struct _StkTimeline
{
  StkCanvas parent_instance;

  GPtrArray *textures;      /* for each of the answer's pictures; may hold NULL */
  StkTimelineCursor cursor; /* of the pointer or the keyboard, whichever moved last */
  StkTimelineCursor pinned; /* the wait that was clicked, shown once the pointer has left */
  StkMoment moment;         /* at the cursor */

  gint64 anchor_ns; /* the end of the range that stays while the other is moved */
  gboolean has_anchor;
  gboolean shows_counters;
  gboolean reveals_counters; /* once they have come */
};

/* NULL until the first answer. */
const StkTrackList *stk_timeline_get_tracks (StkTimeline *self);

double stk_timeline_get_x (StkTimeline *self, gint64 time_ns);

#define STK_TRACK_GAP 4

void stk_timeline_draw (StkCanvas *canvas, const StkPainter *painter);
void
stk_timeline_draw_overlay (StkCanvas *canvas, const StkPainter *painter, const StkPoint *pointer);
/* The lines that the legend takes. */
guint stk_timeline_measure_legend (StkTimeline *self);
void stk_timeline_draw_legend (StkCanvas *canvas,
                               const StkPainter *painter,
                               const graphene_rect_t *rect);
