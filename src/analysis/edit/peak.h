/* Replaying a heap needs its events in order, and sorting them would take longer than reading them.
 * But the peak can lie in few places. So this adds the events up in short bins, and sorts only
 * those of the bins that might reach it.
 */
#pragma once

#include <glib.h>

/* A block that is live in [start_ns, end_ns). */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 bytes;
} StkLifetime;

typedef struct
{
  gint64 time_ns;
  gint64 bytes;
} StkPeak;

/* Moves @self to the first moment at which the most bytes are live, from just before @from_ns until
 * @to_ns, unless it has as many already.
 */
void stk_peak_raise (
    StkPeak *self, const StkLifetime *blocks, gsize n_blocks, gint64 from_ns, gint64 to_ns);
