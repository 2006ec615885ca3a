/* A recording that goes on for days must let go of old events, yet some of them still matter: a
 * block that has not been freed, or the last reading of a counter.
 */
#pragma once

#include "profile/builder.h"

/* Removes the events that were over before @time_ns. Those that still hold then, in a process that
 * has not ended, are moved to that time; blocks among them get STK_ALLOCATION_EARLIER. A row whose
 * span reaches past it stays whole.
 */
void stk_forget_before (StkBuilder *builder, gint64 time_ns);
