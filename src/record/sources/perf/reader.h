/* The thread that moves records out of the kernel's small rings into a large queue, in time order,
 * so that a consumer that is busy for a while loses nothing. It does nothing else.
 *
 * Stack copies shrink to the part that the kernel filled. When the queue runs low, they are first
 * cut to 1 KiB; then samples are dropped, and then context switches. That leaves room for the
 * records of mappings and tasks, without which all later samples would be misread.
 *
 * All events must come from stk_perf_attr_new() and have the same sample type, which may add only
 * the CPU, period, call chain, raw data, user registers, user stack and what follows that.
 */
#pragma once

#include "record/sources/perf/events.h"

/* A record of the reader's own, with no body, that stands where context switches were dropped. */
#define STK_PERF_RECORD_GAP 0x10000

typedef struct _StkPerfReader StkPerfReader;

typedef struct
{
  guint64 lost_samples;
  guint64 lost_records;
  guint64 lost_in_kernel; /* records of any kind, mostly samples, that met a full kernel ring */
  guint64 cut_stacks;
} StkPerfLosses;

typedef struct
{
  const StkKernelRing *rings; /* these must outlive the reader */
  guint n_rings;
  const struct perf_event_attr *attr;
  gsize queue_size;
  pid_t excluded_pid; /* whose samples and switches are left out, or 0 */
  gboolean keep_stacks_whole;
} StkPerfReaderOptions;

/* The size of queue that suits this machine. */
gsize stk_perf_reader_choose_queue_size (gboolean system_wide);

StkPerfReader *stk_perf_reader_new (const StkPerfReaderOptions *options, GError **error);
void stk_perf_reader_free (StkPerfReader *self);

/* The rest is for the one consumer. */

/* Readable when the thread has queued records since the last sync. */
int stk_perf_reader_get_fd (StkPerfReader *self);

/* Queues all that has happened until now, and returns that time on the kernel's clock. A record
 * that was peeked must have been popped.
 */
guint64 stk_perf_reader_sync (StkPerfReader *self, StkPerfLosses *losses);

/* Returns the oldest record, or NULL. It lasts until it is popped. */
const struct perf_event_header *stk_perf_reader_peek (StkPerfReader *self);
void stk_perf_reader_pop (StkPerfReader *self, const struct perf_event_header *record);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPerfReader, stk_perf_reader_free)
