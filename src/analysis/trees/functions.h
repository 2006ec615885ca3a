/* Adding up a tree's nodes by function would count recursion many times over. These are costs by
 * function and by source line. A stack counts once towards a total, however often it holds the
 * function, the call or the line. Inverting a selection changes nothing here.
 */
#pragma once

#include "analysis/trees/source-lines.h"

typedef struct
{
  gint64 self;
  gint64 total;
  StkFunctionId function;
} StkFunctionCost;

typedef struct
{
  StkProfile *profile;
  const StkMetric *metric;
  gint64 total;
  GArray *rows; /* StkFunctionCost, by self and then by total, descending */
} StkFunctionList;

StkFunctionList *stk_function_list_new (const StkProfile *profile,
                                        const StkSelection *selection,
                                        GCancellable *cancellable,
                                        GError **error);
void stk_function_list_free (StkFunctionList *self);

typedef struct
{
  StkProfile *profile;
  const StkMetric *metric;
  gint64 selection_total;
  StkFunctionCost cost;
  /* StkFunctionCost, by total, descending. The total is that of the stacks with this call, and the
   * self that of those which end in it.
   */
  GArray *callers;
  GArray *callees;
  GArray *lines;    /* StkLineCost, by file and line; empty without debug information */
  StkStringId file; /* the one with most of the cost, or 0 */
} StkFunctionDetails;

StkFunctionDetails *stk_function_details_new (const StkProfile *profile,
                                              const StkSelection *selection,
                                              StkFunctionId function,
                                              GCancellable *cancellable,
                                              GError **error);
void stk_function_details_free (StkFunctionDetails *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkFunctionList, stk_function_list_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkFunctionDetails, stk_function_details_free)
