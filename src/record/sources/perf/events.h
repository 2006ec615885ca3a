/* A user may lock little memory, far too little for a ring to each event. So all perf events share
 * one ring for each CPU.
 *
 * Each ring belongs to an idle event of the recorder itself, so it can be sized before the real
 * events are chosen, and outlives any thread of the target.
 */
#pragma once

#include "perf/open.h"
#include "perf/records.h"
#include "record/session/permissions.h"

typedef struct
{
  int cpu;
  int fd; /* readable when the ring has filled by another quarter, or half of a large one */
  struct perf_event_mmap_page *control;
  const guint8 *data;
  gsize size; /* a power of two */
} StkKernelRing;

typedef struct _StkPerfEvents StkPerfEvents;

/* Maps the largest rings that the limits allow, leaving half of the locked memory to the target.
 * Returns NULL, with @obstacle set, if even the smallest don't fit; with @needs_room, if they would
 * be too small for whole stacks.
 */
StkPerfEvents *stk_perf_events_new (gboolean needs_room, StkObstacle *obstacle);
void stk_perf_events_free (StkPerfEvents *self);

const StkKernelRing *stk_perf_events_get_rings (StkPerfEvents *self, guint *n_rings);

/* Whether a CPU is online now on which the events are not open. */
gboolean stk_perf_events_lack_a_cpu (StkPerfEvents *self);

/* Opens an event on every CPU for the thread @tid, or for all with -1. There may be more events
 * than the limit on open files. A thread that has ended is no error.
 */
gboolean stk_perf_events_add (StkPerfEvents *self,
                              const struct perf_event_attr *attr,
                              pid_t tid,
                              GError **error);

/* Likewise, for a clock that can be paused, apart from the other events. Fails, with nothing added,
 * if descriptors are scarce.
 */
gboolean
stk_perf_events_add_clock (StkPerfEvents *self, const struct perf_event_attr *attr, pid_t tid);
/* For all tasks that have inherited it too. */
void stk_perf_events_pause_clock (StkPerfEvents *self, gboolean is_paused);

/* What an event's read_format must be. */
guint64 stk_perf_events_get_read_format (StkPerfEvents *self);

/* Changes the period of the events, and of those that tasks inherit from now on. */
void stk_perf_events_set_period (StkPerfEvents *self, guint64 period);
/* A clock's samples go on naming an earlier period after such a change. This gives the true one. */
guint64 stk_perf_events_get_period (StkPerfEvents *self, const StkPerfSample *sample);

/* The sum of what the events have counted, in ended tasks too; or -1 if not all are at hand. */
gint64 stk_perf_events_read_total (StkPerfEvents *self);

/* Returns how many records the kernel says that it dropped, or 0 if it is too old to say. */
guint64 stk_perf_events_count_lost (StkPerfEvents *self);
/* The same, and closes the events, but not the rings. */
guint64 stk_perf_events_remove_all (StkPerfEvents *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPerfEvents, stk_perf_events_free)
