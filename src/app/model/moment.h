/* What a track of the timeline shows at one time, for the pointer and the keyboard. */
#pragma once

#include "app/model/tracks.h"

typedef struct
{
  char *text;         /* one line */
  StkStackId stack;   /* or 0 */
  StkTimeRange span;  /* of the wait or mark that is there; empty if there is none */
  StkThreadId holder; /* of the lock that is waited for, or who ended the wait; or 0 */
  gint64 woke_ns;     /* when it did; 0 if that is not known */
} StkMoment;

/* @answer is one to stk_tracks_question, which has built the indexes, so this is quick. @row
 * counts from the track's top.
 */
StkMoment
stk_moment_find (const StkAnswer *answer, const StkTrack *track, guint row, gint64 time_ns);
void stk_moment_clear (StkMoment *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkMoment, stk_moment_clear)
