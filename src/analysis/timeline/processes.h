/* In a build or a server, the question is which process did the work, and functions can't say: a
 * thousand compilers share theirs. This gives the tree of processes, each with its cost and that of
 * its descendants, and the same summed by program.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef struct
{
  StkProcessId process; /* of a program: its heaviest run */
  guint32 depth;        /* in the tree */
  gint64 count;         /* of processes that the row stands for */
  gint64 value;         /* of the selection's metric */
  gint64 total;         /* with the descendants */
  gint64 cpu_ns;
  gint64 critical_ns;
  gint64 peak_rss_bytes; /* of one process; 0 if it is not known */
} StkProcessCost;

typedef struct
{
  StkProfile *profile;
  const StkMetric *metric;
  gint64 total;
  guint32 max_depth;
  GArray *tree;     /* StkProcessCost, depth first and the heaviest first */
  GArray *programs; /* StkProcessCost, by value */
} StkProcessReport;

/* It has the processes with a selected thread that lived or did something in the range. */
StkProcessReport *stk_process_report_new (const StkProfile *profile,
                                          const StkSelection *selection,
                                          GCancellable *cancellable,
                                          GError **error);
void stk_process_report_free (StkProcessReport *self);

/* The @n_rows heaviest of the tree, which form a tree too. */
GArray *stk_process_report_prune (const StkProcessReport *self, guint n_rows);

/* The command line of its last program, or else its name. */
const char *stk_process_get_command (const StkProfile *profile, StkProcessId process);
/* When it ended, or the profile did. */
gint64 stk_process_get_end (const StkProfile *profile, StkProcessId process);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkProcessReport, stk_process_report_free)
