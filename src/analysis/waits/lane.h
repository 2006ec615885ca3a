/* Samples and wake-ups describe the same waits, each with gaps, and stand in any order. A lane is
 * one thread's life with the two joined, in the order of time.
 */
#pragma once

#include "analysis/query/scope.h"

/* A wait, or several short ones, whichever table told of it. Times lie within the profile. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 wait_ns;
  gint64 woke_ns; /* when the waker acted; before the start if a join did not have to wait */
  gint64 joining_since_ns; /* the start of the first of several joins in a row, or its own */
  guint32 count;
  StkStackId stack;
  StkStackId waker_stack;
  StkThreadId waker;
  StkStringId on;
  StkThreadId peer;
  guint16 flags;        /* StkWakeupFlags */
  guint8 subject_flags; /* StkSubjectFlags */
  guint8 state;         /* StkThreadState */
  guint8 is_only_sampled;
  guint8 is_round_trip; /* the critical path does not go on to its waker; see round-trips.h */
  guint8 is_pause;      /* the waker itself brought it about, and nothing depends on when */
} StkLaneWait;

/* Time at one stack, somewhere between the start and the end. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 weight_ns;
  StkStackId stack;
  StkThreadId waker;       /* that it was spent waiting for, or 0 */
  guint32 state;           /* StkThreadState */
  gint32 wait;             /* an index into the lane's waits, or -1 */
  StkStackId client_stack; /* that a runtime did this work for, or 0; see delegation.h */

  /* For overlaps.h. */
  guint32 outlasted_by; /* the last earlier piece that ends later, counted from 1; or 0 */
  guint32 n_gaps_before;
  gint64 free_start_ns; /* on a clock that stops in single waits; 0 if the weight fills the span */
  gint64 free_end_ns;
} StkPiece;

/* One of a lane's single waits. These don't overlap. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 earlier_ns; /* the length of all before it */
  guint32 wait;
} StkGap;

typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  StkThreadId creator; /* 0 unless it was seen */
  StkStackId creator_stack;
  gboolean is_terminated; /* of a first thread: a recorded process told this one to end */
  GArray *waits;          /* StkLaneWait, by their starts */
  GArray *gaps;           /* StkGap */
  GArray *pieces;         /* StkPiece, by their starts: all of the thread's time */
} StkLane;

static inline gboolean
stk_lane_wait_is_single (const StkLaneWait *self)
{
  return !(self->flags & STK_WAKEUP_MERGED);
}

/* A sleep, or a wait that timed out. */
static inline gboolean
stk_lane_wait_is_timer (const StkLaneWait *self)
{
  return (self->flags & STK_WAKEUP_TIMED_OUT) || (self->state == STK_STATE_SLEEP && self->on == 0);
}

/* For an answer on a connection that the process made. */
static inline gboolean
stk_lane_wait_is_for_reply (const StkLaneWait *self)
{
  return (self->flags & STK_WAKEUP_REPLY)
         || (self->is_only_sampled && (self->subject_flags & STK_SUBJECT_SERVER));
}

/* For a client, a user or a signal. */
static inline gboolean
stk_lane_wait_is_for_request (const StkLaneWait *self)
{
  return ((self->flags & STK_WAKEUP_REQUEST)
          || (self->subject_flags & (STK_SUBJECT_OUTSIDE | STK_SUBJECT_CLIENT)))
         && !(self->flags & STK_WAKEUP_END) && !(self->subject_flags & STK_SUBJECT_OUTPUT)
         && !stk_lane_wait_is_for_reply (self);
}

/* Where the critical path shows it. */
static inline StkStackId
stk_piece_get_cause (const StkPiece *self)
{
  return self->client_stack != 0 ? self->client_stack : self->stack;
}

static inline const StkLaneWait *
stk_lane_get_wait (const StkLane *self, guint index)
{
  return &g_array_index (self->waits, StkLaneWait, index);
}

/* How many rows of @rows have the gint64 at @offset, by which they ascend, below @time_ns. */
static inline guint
stk_rows_count_before (GArray *rows, gsize offset, gint64 time_ns)
{
  gsize size = g_array_get_element_size (rows);
  guint low = 0;

  for (guint high = rows->len; low < high;)
    {
      guint middle = low + (high - low) / 2;

      if (G_STRUCT_MEMBER (gint64, rows->data, middle * size + offset) < time_ns)
        low = middle + 1;
      else
        high = middle;
    }
  return low;
}
