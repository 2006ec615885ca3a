/* A program that draws 60 frames a second stutters if one in thirty is slow, and yet that frame may
 * be too small a part of the run for any total to show. A server's slow requests are the same.
 *
 * So the marks of one name form a series, whose slow members are set against the others.
 * docs/manual/marks.md gives the rules.
 */
#pragma once

#include "analysis/timeline/marks.h"

typedef struct
{
  gint64 time_ns;
  gint64 span_ns;      /* a frame's includes the work that kept it from starting */
  gint64 preempted_ns; /* the part spent waiting for a CPU, which makes no mark slow */
  guint32 mark;
  gboolean is_slow;
} StkSeriesMember;

typedef struct
{
  StkMarkGroup group;
  GArray *members;  /* StkSeriesMember, in time order */
  gint64 budget_ns; /* for the frames of a display; else 0 */
  gint64 usual_ns;  /* the median, without waiting for a CPU */
  gint64 limit_ns;  /* a member that takes longer is slow */
  guint n_slow;
} StkMarkSeries;

/* A function of the user's own that took most of the extra time in some of the slow members. */
typedef struct
{
  StkFunctionId function;
  StkStackId stack; /* its heaviest in those */
  gint64 n_slow;    /* their number */
  gint64 span_ns;   /* their mean length, without waiting for a CPU */
  gint64 slow_ns;   /* its mean time in them */
  gint64 usual_ns;  /* and in the members that are not slow */
} StkSlowCause;

gint64 stk_slow_cause_get_lost_time (const StkSlowCause *self);

/* A StkMarkSeries for each name within the selection, by total time. */
GArray *stk_mark_series_list (const StkProfile *profile, const StkSelection *selection);

/* A copy of the slow members alone. */
GArray *stk_mark_series_list_slow (const StkMarkSeries *series);

/* The StkSlowCause of @series, by the time that each lost.
 * @own_functions is as from stk_own_functions_new().
 */
GArray *stk_mark_series_list_causes (const StkProfile *profile,
                                     const StkMarkSeries *series,
                                     const StkFunctionId *own_functions);

/* The index of the series to look at first: slow frames, else other slow marks. 0 if none is. */
guint stk_mark_series_find_worst (const GArray *all);
