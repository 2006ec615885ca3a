/* Turns slices of time that lie within each other into stacks and the time spent at each. */
#pragma once

#include "profile/builder.h"

typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  StkThreadId thread;
  StkFrameId frame;
} StkSlice;

/* Adds a sample for each stretch in which a thread's open slices stay the same. Of two slices that
 * start together the longer is the outer, and of two equal ones the first. Sorts @slices.
 */
gboolean stk_slices_add_samples (GArray *slices, StkBuilder *builder, GError **error);

/* Says, once, that slices in the file were not nested as they should be. */
void stk_slices_report_bad_nesting (StkBuilder *builder);
