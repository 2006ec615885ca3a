/* Every block comes from malloc(), and by a thousand different stacks, so neither tells what to
 * change. This sums the heap by site: a line of the user's own code that allocates, whoever called
 * it.
 */
#pragma once

#include "analysis/heap/heap-report.h"
#include "analysis/metrics/metric.h"

/* The selection's metric is ignored. @suppressions, which may be NULL, add to the profile's own. */
StkHeapReport *stk_heap_report_new (const StkProfile *profile,
                                    const StkSelection *selection,
                                    const char *const *suppressions,
                                    GCancellable *cancellable,
                                    GError **error);
/* Far quicker, with only the sites that leak and their figures of leaks. */
StkHeapReport *stk_heap_report_new_of_leaks (const StkProfile *profile,
                                             const StkSelection *selection,
                                             const char *const *suppressions,
                                             GCancellable *cancellable,
                                             GError **error);
void stk_heap_report_free (StkHeapReport *self);

/* For scripts, such as "steady", and for people, such as "grows steadily". */
const char *stk_leak_kind_get_name (StkLeakKind kind);
const char *stk_leak_kind_get_title (StkLeakKind kind);

#define STK_HEAP_CHART_MAX_SITES 16

/* The live heap along the selection's range, as layers to stack. */
typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
  guint n_bins;
  guint n_sites;
  guint32 sites[STK_HEAP_CHART_MAX_SITES]; /* indexes into the report's sites, or G_MAXUINT32 */
  StkFunctionId functions[STK_HEAP_CHART_MAX_SITES];
  /* bytes[layer * n_bins + bin], at the moment in the bin when the heap was largest. There are
   * n_sites + 1 layers, of which the last is all other sites.
   */
  gint64 *bytes;
  gint64 max_bytes; /* of all layers together */
} StkHeapChart;

/* Shows the top leak and the largest sites. They are those of the whole time, so that a site has
 * the same layer in every range. @report must be that of @selection.
 */
StkHeapChart *stk_heap_chart_new (const StkHeapReport *report,
                                  const StkSelection *selection,
                                  guint max_sites,
                                  guint n_bins,
                                  GCancellable *cancellable,
                                  GError **error);
void stk_heap_chart_free (StkHeapChart *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkHeapReport, stk_heap_report_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkHeapChart, stk_heap_chart_free)
