/* The kernel's rings hold a few milliseconds of samples, and the recorder may be busy for longer,
 * as when it opens a large binary. So a thread that does nothing else moves the records into a
 * large queue, in time order.
 *
 * Stack copies shrink to the part that the kernel filled. When the queue runs low, they are first
 * cut to 1 KiB; then samples are dropped, and then context switches. That leaves room for the
 * records of mappings and tasks, without which all later samples would be misread.
 *
 * All events must come from stk_perf_attr_new() and have the same layout, in which a stack copy is
 * the last field.
 */
#pragma once

#include "perf/records.h"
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
  StkPerfLayout layout;
  gsize queue_size;
  pid_t excluded_pid; /* whose samples and switches are left out, or 0 */
  gboolean keep_stacks_whole;
  gsize quiet_size; /* less than this in the queue can wait until the consumer comes by itself */
} StkPerfReaderOptions;

/* The size of queue that suits this machine. */
gsize stk_perf_reader_choose_queue_size (gboolean system_wide);

StkPerfReader *stk_perf_reader_new (const StkPerfReaderOptions *options, GError **error);
void stk_perf_reader_free (StkPerfReader *self);

/* The rest is for the one consumer. */

/* Readable when the thread has queued more than the quiet size since the last sync. */
int stk_perf_reader_get_fd (StkPerfReader *self);

/* Queues all that has happened until now, and returns that time on the kernel's clock. A record
 * that was peeked must have been popped.
 */
guint64 stk_perf_reader_sync (StkPerfReader *self, StkPerfLosses *losses);

/* Gives the oldest record, which lasts until it is popped. Returns FALSE if there is none. */
gboolean stk_perf_reader_peek (StkPerfReader *self, StkPerfRecord *record);
void stk_perf_reader_pop (StkPerfReader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPerfReader, stk_perf_reader_free)
