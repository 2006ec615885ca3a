/* A hot queue has a million wake-ups a second, too many for a row each. Long waits get their own,
 * and so do short ones within a thread's budget. The rest are merged by waiter, waker and stacks.
 */
#pragma once

#include "profile/builder.h"

typedef struct _StkWakeupRows StkWakeupRows;

StkWakeupRows *stk_wakeup_rows_new (StkBuilder *builder);
void stk_wakeup_rows_free (StkWakeupRows *self);

void stk_wakeup_rows_add (StkWakeupRows *self, const StkWakeup *wait);
/* Writes the merged rows. */
void stk_wakeup_rows_flush (StkWakeupRows *self);
