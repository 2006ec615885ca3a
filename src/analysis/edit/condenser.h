/* An hour of a busy server is more events than fit in memory, and far more than a screen can show.
 * A condenser watches a builder while a capture is read into it. Once the events exceed a limit, it
 * sums up those of the largest tables in steps of time, which it widens as needed.
 *
 * Every metric keeps its total for each thread and stack, in the whole and in the chosen range.
 * Only times are blurred. Definitions and blocks that may still be freed are not bounded.
 */
#pragma once

#include "profile/builder.h"

#define STK_CONDENSER_DEFAULT_LIMIT ((guint64) 512 << 20)

typedef struct _StkCondenser StkCondenser;

/* @builder must outlive it. A @limit_bytes of 0 is the default, or less where memory is short. */
StkCondenser *stk_condenser_new (StkBuilder *builder, guint64 limit_bytes);
void stk_condenser_free (StkCondenser *self);

/* Before any event: what lies in this range keeps its detail, as long as that alone fits. */
void stk_condenser_set_range (StkCondenser *self, gint64 from_ns, gint64 to_ns);

/* Call between chunks. @progress is the part of the capture that has been read, or 0 if unknown. */
void stk_condenser_update (StkCondenser *self, double progress);
/* Call after the last event. */
void stk_condenser_finish (StkCondenser *self);
/* As stk_forget_before(). Detail comes back if what is left is small. */
void stk_condenser_forget_before (StkCondenser *self, gint64 time_ns);

/* Tells in @builder, which may be another one, what the range has lost, if anything. */
void stk_condenser_add_notices (StkCondenser *self, StkBuilder *builder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCondenser, stk_condenser_free)
