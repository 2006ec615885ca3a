/* Since Linux 6.19, perf can leave a sample's user stack until its thread returns to user space.
 * The sample's call chain then ends in a cookie, and a later record has the same cookie and the
 * rest. This holds such samples until then.
 */
#pragma once

#include "perf/records.h"

#define STK_PERF_RECORD_DEFERRED_CHAIN 22

typedef struct _StkPerfDeferred StkPerfDeferred;

/* @user_chain has overrun if it never came. */
typedef void (*StkPerfSampleFunc) (gpointer data,
                                   const StkPerfRecord *sample,
                                   gint64 time_ns,
                                   const StkCursor *user_chain);

StkPerfDeferred *stk_perf_deferred_new (StkPerfSampleFunc func, gpointer data);
/* Returns FALSE for a sample that is whole. */
gboolean stk_perf_deferred_hold (StkPerfDeferred *self,
                                 const StkPerfRecord *record,
                                 const StkPerfSample *sample,
                                 gint64 time_ns);
/* Hands on the samples that waited for @record. */
void stk_perf_deferred_release (StkPerfDeferred *self,
                                const StkPerfRecord *record,
                                const StkPerfLayout *layout);
/* Hands on the rest, and frees @self. */
void stk_perf_deferred_finish (StkPerfDeferred *self);
