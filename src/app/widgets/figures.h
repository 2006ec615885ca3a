#pragma once

#include "analysis/heap/account.h"
#include "analysis/heap/cross-thread.h"
#include "analysis/heap/heap.h"
#include "analysis/timeline/jank.h"
#include "app/widgets/figure.h"

/* Bars for the buckets of a histogram. */
G_DECLARE_FINAL_TYPE (StkHistogramFigure, stk_histogram_figure, STK, HISTOGRAM_FIGURE, StkFigure)

/* @title must be static. The units are those of the buckets' limits and of their counts. */
StkHistogramFigure *stk_histogram_figure_new (const char *title, StkUnit unit, StkUnit count_unit);
/* Copies @histogram, which may be NULL. */
void stk_histogram_figure_show (StkHistogramFigure *self, const StkHistogram *histogram);

/* The live heap along time, a layer for each of the largest sites. */
G_DECLARE_FINAL_TYPE (StkHeapFigure, stk_heap_figure, STK, HEAP_FIGURE, StkFigure)

/* Both must last until the next call, and may be NULL. */
void
stk_heap_figure_show (StkHeapFigure *self, const StkHeapReport *report, const StkHeapChart *chart);

/* A process's resident memory along time, a layer for each part. It hides while it has none. */
G_DECLARE_FINAL_TYPE (StkAccountFigure, stk_account_figure, STK, ACCOUNT_FIGURE, StkFigure)

/* Both must last until the next call, and may be NULL. */
void stk_account_figure_show (StkAccountFigure *self,
                              const StkProfile *profile,
                              const StkSizeAccount *account);

/* Allocating threads against freeing ones. It emits "changed" when the user picks a cell. */
G_DECLARE_FINAL_TYPE (StkMatrixFigure, stk_matrix_figure, STK, MATRIX_FIGURE, StkFigure)

/* @report must last until the next call, and may be NULL. */
void stk_matrix_figure_show (StkMatrixFigure *self, const StkCrossThreadReport *report);
/* NULL if no cell is picked. */
const StkCrossThreadRow *stk_matrix_figure_get_picked (StkMatrixFigure *self);

/* A bar for each mark of a series, along time, against the limit above which one is slow. A click
 * emits "activated" with a StkSeriesMember.
 */
G_DECLARE_FINAL_TYPE (StkSeriesFigure, stk_series_figure, STK, SERIES_FIGURE, StkFigure)

/* @series must last until the next call, and may be NULL. */
void
stk_series_figure_show (StkSeriesFigure *self, const StkMarkSeries *series, StkTimeRange range);
