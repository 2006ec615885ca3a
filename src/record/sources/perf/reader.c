#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory-limits.h"
#include "record/session/clock.h"
#include "record/sources/perf/queue.h"
#include "record/sources/perf/reader.h"

#define MIB ((gsize) 1 << 20)
#define CUT_STACK_SIZE 1024
#define HIGHEST_PRIORITY (-20)
#define WORD sizeof (guint64)
#define MAX_RECORD_SIZE ((gsize) 1 << 16)
#define HEADER_SIZE sizeof (struct perf_event_header)
#define ROOM_FOR_A_SWITCH 256 /* and for the record of earlier losses that would go before it */

/* A kernel ring during one pass, with its next record. */
typedef struct
{
  const StkKernelRing *ring;
  guint64 position;
  guint64 end;
  const guint8 *bytes; /* of the next record */
  StkPerfRecord record;
  StkPerfOrigin origin;
  gboolean was_full;
} Cursor;

struct _StkPerfReader
{
  StkPerfReaderOptions options;

  /* The free space in the queue below which these happen. */
  gsize cut_stacks_below;
  gsize drop_samples_below;
  gsize drop_switches_below;

  StkPerfQueue queue;
  GThread *thread;
  int stop_fd;
  int notify_fd;

  GMutex producer_lock; /* guards all below */
  Cursor *cursors;      /* a heap, with the earliest first */
  guint8 *unwrapped;    /* for each ring, room for the record that lies across its end */
  StkPerfLosses losses;
  gboolean is_notified;
  gboolean is_in_gap;
};

static gsize
get_size (const Cursor *cursor)
{
  return HEADER_SIZE + stk_cursor_get_remaining (&cursor->record.body);
}

/* Returns FALSE if the ring has no more records from before @horizon. */
static gboolean
load_next (StkPerfReader *self, Cursor *cursor, guint64 horizon)
{
  const StkKernelRing *ring = cursor->ring;
  gsize start = cursor->position & (ring->size - 1);
  gsize size;
  StkCursor bytes;

  if (cursor->position >= cursor->end)
    return FALSE;

  /* Records are aligned, so a header never wraps. */
  cursor->bytes = ring->data + start;
  size = ((const struct perf_event_header *) (gconstpointer) cursor->bytes)->size;
  if (start + size > ring->size)
    {
      guint8 *whole = self->unwrapped + (ring - self->options.rings) * MAX_RECORD_SIZE;

      memcpy (whole, cursor->bytes, ring->size - start);
      memcpy (whole + ring->size - start, ring->data, start + size - ring->size);
      cursor->bytes = whole;
    }

  bytes = stk_cursor_make (cursor->bytes, size, 0);
  if (!stk_perf_record_take (&bytes, &cursor->record))
    return FALSE;
  cursor->origin = stk_perf_record_get_origin (&cursor->record, &self->options.layout);
  return cursor->origin.time_ns <= horizon;
}

static gboolean
push (StkPerfReader *self, gconstpointer bytes, gsize size)
{
  guint8 *record = stk_perf_queue_reserve (&self->queue, size);

  if (record == NULL)
    return FALSE;
  memcpy (record, bytes, size);
  stk_perf_queue_push (&self->queue, record, size);
  return TRUE;
}

static gboolean
move_whole (StkPerfReader *self, const Cursor *cursor)
{
  return push (self, cursor->bytes, get_size (cursor));
}

/* A stack copy is its size, that many bytes, and how many of them are valid. */
static gboolean
move_sample (StkPerfReader *self, const Cursor *cursor, gsize free_space)
{
  StkPerfSample sample;
  guint64 valid, kept;
  gsize offset;
  guint16 size;
  guint8 *record;

  if (!stk_perf_sample_parse (&sample, &self->options.layout, &cursor->record)
      || sample.stack.at == NULL || sample.stack.at == cursor->record.body.end)
    return move_whole (self, cursor);

  /* It is 0 while the stack's page is being faulted in. The bytes are then some older record's. */
  valid = stk_cursor_get_remaining (&sample.stack);
  if (valid > CUT_STACK_SIZE && free_space < self->cut_stacks_below)
    {
      valid = CUT_STACK_SIZE;
      self->losses.cut_stacks++;
    }
  kept = MAX ((valid + WORD - 1) / WORD, 1) * WORD;

  offset = sample.stack.at - cursor->bytes;
  size = offset + kept + WORD;
  if ((record = stk_perf_queue_reserve (&self->queue, size)) == NULL)
    return FALSE;

  memcpy (record, cursor->bytes, offset + kept);
  memcpy (record + offsetof (struct perf_event_header, size), &size, sizeof size);
  memcpy (record + offset - WORD, &kept, WORD);
  memcpy (record + offset + kept, &valid, WORD);
  stk_perf_queue_push (&self->queue, record, size);
  return TRUE;
}

static void
mark_gap (StkPerfReader *self)
{
  static const struct perf_event_header gap = { STK_PERF_RECORD_GAP, 0, sizeof gap };

  self->is_in_gap |= push (self, &gap, sizeof gap);
}

static void
move_record (StkPerfReader *self, const Cursor *cursor)
{
  gboolean is_excluded =
      cursor->origin.pid == self->options.excluded_pid && cursor->origin.pid != 0;
  gsize free_space = stk_perf_queue_get_free (&self->queue);

  switch (cursor->record.type)
    {
    case PERF_RECORD_SAMPLE:
      if (!is_excluded
          && (free_space < self->drop_samples_below || !move_sample (self, cursor, free_space)))
        self->losses.lost_samples++;
      return;

    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      if (is_excluded)
        return;
      if (free_space >= self->drop_switches_below && move_whole (self, cursor))
        {
          self->is_in_gap = FALSE;
          return;
        }
      self->losses.lost_records++;
      if (!self->is_in_gap)
        mark_gap (self);
      return;

    case PERF_RECORD_LOST:
      self->losses.lost_in_kernel += stk_perf_record_count_lost (&cursor->record);
      break;

    default:
      break;
    }

  if (!move_whole (self, cursor))
    self->losses.lost_records++;
}

static void
sift_down (Cursor *heap, guint n_cursors, guint parent)
{
  for (guint child; (child = 2 * parent + 1) < n_cursors; parent = child)
    {
      Cursor moved = heap[parent];

      if (child + 1 < n_cursors && heap[child + 1].origin.time_ns < heap[child].origin.time_ns)
        child++;
      if (moved.origin.time_ns <= heap[child].origin.time_ns)
        return;
      heap[parent] = heap[child];
      heap[child] = moved;
    }
}

/* Records from after the pass began wait for the next one. So when one record caused another, as
 * a fork causes a child's samples, it comes first even if its ring was looked at earlier.
 */
static guint64
move_records (StkPerfReader *self)
{
  guint64 horizon = stk_clock_read_kernel ();
  Cursor *heap = self->cursors;
  guint n_cursors = 0;

  for (guint i = 0; i < self->options.n_rings; i++)
    {
      const StkKernelRing *ring = &self->options.rings[i];

      heap[n_cursors] = (Cursor){ ring, ring->control->data_tail,
                                  __atomic_load_n (&ring->control->data_head, __ATOMIC_ACQUIRE) };
      heap[n_cursors].was_full =
          heap[n_cursors].end - heap[n_cursors].position + ROOM_FOR_A_SWITCH > ring->size;
      n_cursors += load_next (self, &heap[n_cursors], horizon);
    }
  for (guint i = n_cursors / 2; i-- > 0;)
    sift_down (heap, n_cursors, i);

  while (n_cursors > 0)
    {
      move_record (self, heap);
      heap->position += get_size (heap);
      __atomic_store_n (&heap->ring->control->data_tail, heap->position, __ATOMIC_RELEASE);
      /* The kernel will tell of its losses too, but only after other rings' later records. */
      if (heap->was_full && heap->position == heap->end)
        mark_gap (self);
      if (!load_next (self, heap, horizon))
        *heap = heap[--n_cursors];
      sift_down (heap, n_cursors, 0);
    }
  return horizon;
}

/* Takes the best priority that this user may have. On Linux it is the thread's own. */
static void
raise_priority (void)
{
  int current = getpriority (PRIO_PROCESS, 0);

  for (int priority = HIGHEST_PRIORITY; priority < current; priority++)
    if (setpriority (PRIO_PROCESS, 0, priority) == 0)
      return;
}

static gpointer
run_thread (gpointer data)
{
  StkPerfReader *self = data;
  guint n_rings = self->options.n_rings;
  g_autofree struct pollfd *files = g_new (struct pollfd, n_rings + 1);

  raise_priority ();
  for (guint i = 0; i <= n_rings; i++)
    files[i] = (struct pollfd){ i < n_rings ? self->options.rings[i].fd : self->stop_fd, POLLIN };

  while (TEMP_FAILURE_RETRY (poll (files, n_rings + 1, -1)) > 0 && files[n_rings].revents == 0)
    {
      gboolean must_notify;

      g_mutex_lock (&self->producer_lock);
      move_records (self);
      must_notify =
          !self->is_notified
          && self->queue.size - stk_perf_queue_get_free (&self->queue) > self->options.quiet_size;
      self->is_notified |= must_notify;
      if (must_notify)
        eventfd_write (self->notify_fd, 1);
      g_mutex_unlock (&self->producer_lock);
    }
  return NULL;
}

gsize
stk_perf_reader_choose_queue_size (gboolean system_wide)
{
  guint64 memory = stk_memory_get_limit ();
  gsize size = system_wide || memory > 3072 * (guint64) MIB ? 256 * MIB : 64 * MIB;

  while (size > memory / 8 && size > 4 * MIB)
    size /= 2;
  return size;
}

static gboolean
set_up_queue (StkPerfReader *self)
{
  gsize size = self->options.queue_size;

  while (!stk_perf_queue_init (&self->queue, size))
    if ((size /= 2) < MIB)
      return FALSE;

  self->cut_stacks_below = self->options.keep_stacks_whole ? 0 : MIN (size / 4, 10 * MIB);
  self->drop_samples_below = MIN (size / 6, 5 * MIB);
  self->drop_switches_below = self->drop_samples_below / 2;
  return TRUE;
}

StkPerfReader *
stk_perf_reader_new (const StkPerfReaderOptions *options, GError **error)
{
  g_autoptr (StkPerfReader) self = NULL;

  g_return_val_if_fail (options != NULL && options->n_rings > 0, NULL);

  self = g_new0 (StkPerfReader, 1);
  self->options = *options;
  self->unwrapped = g_malloc (options->n_rings * MAX_RECORD_SIZE);
  self->cursors = g_new (Cursor, options->n_rings);
  self->stop_fd = eventfd (0, EFD_CLOEXEC);
  self->notify_fd = eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);
  g_mutex_init (&self->producer_lock);

  if (self->stop_fd < 0 || self->notify_fd < 0 || !set_up_queue (self))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                   _ ("Cannot set up the reading of perf events: %s; check “ulimit -a”"),
                   g_strerror (errno));
      return NULL;
    }

  self->thread = g_thread_try_new ("perf-reader", run_thread, self, error);
  return self->thread != NULL ? g_steal_pointer (&self) : NULL;
}

void
stk_perf_reader_free (StkPerfReader *self)
{
  if (self->thread != NULL)
    {
      eventfd_write (self->stop_fd, 1);
      g_thread_join (self->thread);
    }
  if (self->stop_fd >= 0)
    close (self->stop_fd);
  if (self->notify_fd >= 0)
    close (self->notify_fd);
  stk_perf_queue_clear (&self->queue);
  g_mutex_clear (&self->producer_lock);
  g_free (self->cursors);
  g_free (self->unwrapped);
  g_free (self);
}

int
stk_perf_reader_get_fd (StkPerfReader *self)
{
  return self->notify_fd;
}

/* The consumer makes this pass itself, which is far cheaper than waking the thread and waiting. */
guint64
stk_perf_reader_sync (StkPerfReader *self, StkPerfLosses *losses)
{
  eventfd_t n_notifications;
  guint64 horizon;

  g_mutex_lock (&self->producer_lock);
  if (self->is_notified)
    eventfd_read (self->notify_fd, &n_notifications);
  self->is_notified = FALSE;

  stk_perf_queue_rewind (&self->queue);
  horizon = move_records (self);
  *losses = self->losses;
  g_mutex_unlock (&self->producer_lock);
  return horizon;
}

gboolean
stk_perf_reader_peek (StkPerfReader *self, StkPerfRecord *record)
{
  const struct perf_event_header *header = stk_perf_queue_peek (&self->queue);
  StkCursor bytes = stk_cursor_make (header, header != NULL ? header->size : 0, 0);

  return stk_perf_record_take (&bytes, record);
}

void
stk_perf_reader_pop (StkPerfReader *self)
{
  stk_perf_queue_pop (&self->queue, stk_perf_queue_peek (&self->queue));
}
