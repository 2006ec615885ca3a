/* The thread that empties the kernel's rings must never wait for the recorder. This is the
 * lock-free ring of perf records between them, for one producer and one consumer.
 *
 * Records are contiguous. A zeroed header, or the ring's end, says that the next one is at the
 * start. The producer never quite catches up with the consumer, so equal positions mean empty.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdatomic.h>

typedef struct
{
  guint8 *data;
  gsize size;
  atomic_size_t head; /* where the producer goes on */
  atomic_size_t tail; /* where the consumer goes on */
} StkPerfQueue;

/* Only the pages that get used take memory. Fails if there is no address space left. */
gboolean stk_perf_queue_init (StkPerfQueue *self, gsize size);
void stk_perf_queue_clear (StkPerfQueue *self);

/* For the producer. Sizes are multiples of 8. Reserving gives NULL if there is no room. */
gsize stk_perf_queue_get_free (StkPerfQueue *self);
guint8 *stk_perf_queue_reserve (StkPerfQueue *self, gsize size);
void stk_perf_queue_push (StkPerfQueue *self, const guint8 *record, gsize size);

/* For the consumer. Peeking gives NULL if the queue is empty. */
const struct perf_event_header *stk_perf_queue_peek (StkPerfQueue *self);
void stk_perf_queue_pop (StkPerfQueue *self, const struct perf_event_header *record);

/* Starts over if the queue is empty, so that the same few pages serve again and again. Neither side
 * may be using it meanwhile.
 */
void stk_perf_queue_rewind (StkPerfQueue *self);
