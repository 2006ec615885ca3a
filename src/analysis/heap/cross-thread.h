/* Memory that changes threads defeats an allocator's caches, and neither stack alone shows why.
 * These are the blocks that one thread allocated and another thread of its process freed. As
 * everywhere, a selection goes by the time, thread and stack of the allocation; its metric is
 * ignored.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef struct
{
  StkThreadId alloc_thread;
  StkThreadId free_thread;
  StkStackId alloc_stack; /* the stacks and functions are 0 in a cell of the matrix */
  StkStackId free_stack;
  StkFunctionId alloc_function; /* in the user's own code */
  StkFunctionId free_function;
  gint64 count;
  gint64 bytes;
  gint64 mean_lifetime_ns;
  gint64 max_lifetime_ns;
} StkCrossThreadRow;

typedef struct
{
  StkProfile *profile;
  gboolean estimated;
  gint64 count;
  gint64 bytes;
  GArray *rows; /* StkCrossThreadRow for each pair of threads and of stacks, by count */

  /* The matrix: a StkCrossThreadRow for each cell that is not empty, by count, and the
   * StkThreadId of its rows and of its columns, in the order of their first cells.
   */
  GArray *cells;
  GArray *alloc_threads;
  GArray *free_threads;
} StkCrossThreadReport;

StkCrossThreadReport *stk_cross_thread_report_new (const StkProfile *profile,
                                                   const StkSelection *selection,
                                                   GCancellable *cancellable,
                                                   GError **error);
void stk_cross_thread_report_free (StkCrossThreadReport *self);

/* The guint32 index of each such free in the profile's frees, in time order. */
GArray *stk_cross_thread_list_frees (const StkProfile *profile,
                                     const StkSelection *selection,
                                     GCancellable *cancellable,
                                     GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCrossThreadReport, stk_cross_thread_report_free)
