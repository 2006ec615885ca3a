/* Compares two profiles of any formats. Functions are matched as matching.h describes. */
#pragma once

#include "analysis/trees/call-tree.h"
#include "analysis/trees/noise.h"

typedef struct
{
  StkFunctionId function; /* in the comparison's own profile */
  gint64 self_before;
  gint64 self_after;
  gint64 total_before;
  gint64 total_after;
} StkDiffRow;

typedef struct
{
  StkProfile *profile; /* holds the functions of both sides */
  const StkMetric *metric;
  gint64 before;
  gint64 after;
  StkNoise noise;
  GArray *rows; /* StkDiffRow, by the size of the change in self */
  /* Its values are those after and its baseline those before. A node is as wide as the larger of
   * the two, so code that vanished shows too. It is inverted if the later selection is.
   */
  StkCallTree *tree;
} StkDiff;

/* The metric is that of @after_selection; if it has none, the first that both profiles have. */
StkDiff *stk_diff_new (const StkProfile *before,
                       const StkSelection *before_selection,
                       const StkProfile *after,
                       const StkSelection *after_selection,
                       GCancellable *cancellable,
                       GError **error);
void stk_diff_free (StkDiff *self);

/* Whether the total grew by more than @percent. Any growth from nothing does. */
gboolean stk_diff_exceeds (const StkDiff *self, double percent);

/* The StkMetric of @after that @before has too, the default first. Free only the array. */
GPtrArray *stk_diff_list_metrics (const StkProfile *before, const StkProfile *after);

/* A file that is itself a comparison has its earlier side, negated, in threads whose names end so.
 */
#define STK_NAME_BASELINE "[baseline]"

gboolean stk_thread_is_baseline (const StkProfile *profile, StkThreadId thread);
gboolean stk_profile_has_baseline (const StkProfile *profile);
/* What shares are taken of: @total, or, as in pprof, the total of the baseline if there is one. */
gint64 stk_get_whole (const StkProfile *profile, const StkMetric *metric, gint64 total);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDiff, stk_diff_free)
