/* The timeline's tracks, and their pictures.
 *
 * A worker bins the tracks in sight and paints each into pixels, so the widget only shows a few
 * textures, however many events there are.
 */
#pragma once

#include "analysis/timeline/mark-lanes.h"
#include "app/model/query.h"

typedef enum
{
  STK_TRACK_HEAP,
  STK_TRACK_MARKS,   /* of one thread, with a row for each depth */
  STK_TRACK_PROCESS, /* the heading of the threads that follow */
  STK_TRACK_THREAD,
  STK_TRACK_COUNTERS, /* their heading, which folds them */
  STK_TRACK_COUNTER,
} StkTrackKind;

typedef struct
{
  StkTrackKind kind;
  guint32 id; /* of the process, thread or counter; the number of counters for their heading */
  guint first_row;
  guint n_rows;
  gboolean has_heading;
} StkTrack;

typedef struct
{
  StkTrack *tracks;
  guint n_tracks;
  guint n_rows;
  guint32 states; /* a bit for each StkThreadState that occurs */
} StkTrackList;

gboolean stk_profile_has_tracks (const StkProfile *profile);

/* The index of the track that holds @row, or n_tracks. */
guint stk_track_list_find_row (const StkTrackList *self, guint row);
/* NULL if the thread has none. */
const StkTrack *stk_track_list_find_thread (const StkTrackList *self, StkThreadId thread);
/* The StkThreadId of a thread's track, or of all below a process's. */
GArray *stk_track_get_threads (const StkTrackList *list, const StkTrack *track);
char *stk_track_get_title (const StkProfile *profile, const StkTrack *track);
/* For the heap or a counter. */
char *stk_track_format_value (const StkProfile *profile, const StkTrack *track, double value);

typedef struct
{
  StkTimeRange range;
  guint first_row;
  guint n_rows;
  guint width; /* in device pixels */
  guint row_height;
  guint gap; /* left out of each track's height */
  gboolean dark;
  gboolean shows_counters;
} StkTrackRequest;

typedef struct
{
  GBytes *pixels; /* premultiplied R, G, B, A; NULL for a track without a picture */
  guint height;
  double *values;                    /* the heap's or a counter's, for each column */
  double highest;                    /* the value at the top of the picture */
  GArray *marks[STK_MAX_MARK_LANES]; /* the indexes of those to draw */
} StkTrackPicture;

typedef struct
{
  const StkTrackList *list; /* it lasts as long as the profile */
  guint first_track;
  GArray *pictures;       /* StkTrackPicture */
  gboolean has_highlight; /* of what the search finds, or else of the chosen function */
  GArray *path;           /* StkPathStep, while the metric is the critical path; else NULL */
  gboolean is_by_path;    /* the order of the threads */
} StkTrackPictures;

/* Its parameters are a StkTrackRequest, and its result is a StkTrackPictures. */
extern const StkQuestion stk_tracks_question;
