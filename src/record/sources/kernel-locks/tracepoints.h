/* The kernel's two lock tracepoints: their ids, and the layout of their data, from tracefs. */
#pragma once

#include "record/session/permissions.h"
#include "record/sources/kernel-locks/pairing.h"
#include "record/sources/perf/events.h"

typedef struct _StkTracepoints StkTracepoints;

typedef enum
{
  STK_TRACEPOINT_BEGIN,
  STK_TRACEPOINT_END,
  STK_N_TRACEPOINTS
} StkTracepointId;

/* Returns NULL, with @obstacle set, unless this user can record them. */
StkTracepoints *stk_tracepoints_new (StkObstacle *obstacle);
void stk_tracepoints_free (StkTracepoints *self);

/* Its samples have the tid, the time, the CPU, the kernel's call chain and the raw data. */
struct perf_event_attr stk_tracepoints_get_attr (StkTracepoints *self, StkTracepointId id);

/* Fills in the address and the flags. Returns STK_N_TRACEPOINTS for other data. */
StkTracepointId stk_tracepoints_decode (StkTracepoints *self,
                                        const guint8 *data,
                                        gsize size,
                                        StkContentionEvent *event);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkTracepoints, stk_tracepoints_free)
