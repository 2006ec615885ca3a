#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "record/session/clock.h"
#include "record/sources/perf/queue.h"
#include "record/sources/perf/reader.h"

#define MIB ((gsize) 1 << 20)
#define CUT_STACK_SIZE 1024
#define HIGHEST_PRIORITY (-20)
#define WORD sizeof (guint64)
#define ROOM_FOR_A_SWITCH 256 /* and for the record of earlier losses that would go before it */

/* A kernel ring during one pass, with the header and time of its next record. */
typedef struct
{
  const StkKernelRing *ring;
  guint64 position;
  guint64 end;
  guint64 time;
  struct perf_event_header header;
  pid_t pid;
  gboolean was_full;
} Cursor;

struct _StkPerfReader
{
  StkPerfReaderOptions options;
  guint64 sample_type;
  gsize registers_size;
  gsize id_size; /* of the pid, time and so on that end every record but a sample */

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
  StkPerfLosses losses;
  gboolean is_notified;
  gboolean is_in_gap;
};

/* Records are aligned, so a word never wraps. */
static inline guint64
read_word (const Cursor *cursor, gsize offset)
{
  guint64 word;

  memcpy (&word, cursor->ring->data + ((cursor->position + offset) & (cursor->ring->size - 1)),
          sizeof word);
  return word;
}

static void
copy_out (const Cursor *cursor, gsize offset, gsize size, guint8 *destination)
{
  gsize start = (cursor->position + offset) & (cursor->ring->size - 1);
  gsize first_part = MIN (size, cursor->ring->size - start);

  memcpy (destination, cursor->ring->data + start, first_part);
  memcpy (destination + first_part, cursor->ring->data, size - first_part);
}

static guint32
read_half_word (const Cursor *cursor, gsize offset)
{
  guint32 value;

  copy_out (cursor, offset, sizeof value, (guint8 *) &value);
  return value;
}

/* Returns FALSE if the ring has no more records from before @horizon. */
static gboolean
load_next (StkPerfReader *self, Cursor *cursor, guint64 horizon)
{
  gsize id_offset = WORD;

  if (cursor->position >= cursor->end)
    return FALSE;

  copy_out (cursor, 0, sizeof cursor->header, (guint8 *) &cursor->header);
  if (cursor->header.type != PERF_RECORD_SAMPLE)
    id_offset = cursor->header.size - self->id_size;
  cursor->pid = (pid_t) read_half_word (cursor, id_offset);
  cursor->time = read_word (cursor, id_offset + WORD);
  return cursor->time <= horizon;
}

static gsize
find_stack_offset (StkPerfReader *self, const Cursor *cursor)
{
  gsize offset = WORD + self->id_size;

  if (self->sample_type & PERF_SAMPLE_PERIOD)
    offset += WORD;
  if (self->sample_type & PERF_SAMPLE_CALLCHAIN)
    offset += WORD + read_word (cursor, offset) * WORD;
  if (self->sample_type & PERF_SAMPLE_RAW)
    offset += sizeof (guint32) + read_half_word (cursor, offset);
  if (self->sample_type & PERF_SAMPLE_REGS_USER)
    offset +=
        WORD + (read_word (cursor, offset) != PERF_SAMPLE_REGS_ABI_NONE) * self->registers_size;
  return offset;
}

static gboolean
move_whole (StkPerfReader *self, const Cursor *cursor)
{
  guint8 *record = stk_perf_queue_reserve (&self->queue, cursor->header.size);

  if (record == NULL)
    return FALSE;
  copy_out (cursor, 0, cursor->header.size, record);
  stk_perf_queue_push (&self->queue, record, cursor->header.size);
  return TRUE;
}

/* A stack is its size, that many bytes, and how many of them are valid. */
static gboolean
move_sample (StkPerfReader *self, const Cursor *cursor, gsize free_space)
{
  gsize stack_offset = find_stack_offset (self, cursor);
  guint64 size = self->sample_type & PERF_SAMPLE_STACK_USER ? read_word (cursor, stack_offset) : 0;
  gsize rest_offset = stack_offset + WORD + size + WORD;
  struct perf_event_header header = cursor->header;
  guint64 valid;
  guint64 kept;
  guint8 *record;

  if (size == 0)
    return move_whole (self, cursor);

  /* It is 0 while the stack's page is being faulted in. The bytes are then some older record's. */
  valid = MIN (read_word (cursor, rest_offset - WORD), size);
  if (valid > CUT_STACK_SIZE && free_space < self->cut_stacks_below)
    {
      valid = CUT_STACK_SIZE;
      self->losses.cut_stacks++;
    }
  kept = MAX ((valid + WORD - 1) / WORD, 1) * WORD;

  header.size -= size - kept;
  if ((record = stk_perf_queue_reserve (&self->queue, header.size)) == NULL)
    return FALSE;

  copy_out (cursor, 0, stack_offset + WORD + kept, record);
  memcpy (record, &header, sizeof header);
  memcpy (record + stack_offset, &kept, WORD);
  memcpy (record + stack_offset + WORD + kept, &valid, WORD);
  copy_out (cursor, rest_offset, cursor->header.size - rest_offset,
            record + stack_offset + WORD + kept + WORD);
  stk_perf_queue_push (&self->queue, record, header.size);
  return TRUE;
}

static void
mark_gap (StkPerfReader *self)
{
  static const struct perf_event_header gap = { STK_PERF_RECORD_GAP, 0, sizeof gap };
  guint8 *record;

  if ((record = stk_perf_queue_reserve (&self->queue, sizeof gap)) == NULL)
    return;
  memcpy (record, &gap, sizeof gap);
  stk_perf_queue_push (&self->queue, record, sizeof gap);
  self->is_in_gap = TRUE;
}

static void
move_record (StkPerfReader *self, const Cursor *cursor)
{
  gboolean is_excluded = cursor->pid == self->options.excluded_pid && cursor->pid != 0;
  gsize free_space = stk_perf_queue_get_free (&self->queue);

  switch (cursor->header.type)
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
      self->losses.lost_in_kernel += read_word (cursor, 2 * WORD);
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

      if (child + 1 < n_cursors && heap[child + 1].time < heap[child].time)
        child++;
      if (moved.time <= heap[child].time)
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
      heap->position += heap->header.size;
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
      must_notify = !self->is_notified;
      self->is_notified = TRUE;
      if (must_notify)
        eventfd_write (self->notify_fd, 1);
      g_mutex_unlock (&self->producer_lock);
    }
  return NULL;
}

gsize
stk_perf_reader_choose_queue_size (gboolean system_wide)
{
  guint64 memory = (guint64) sysconf (_SC_PHYS_PAGES) * getpagesize ();

  return system_wide || memory > 3072 * (guint64) MIB ? 256 * MIB : 64 * MIB;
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
  g_autoptr (StkPerfReader) self = g_new0 (StkPerfReader, 1);

  self->options = *options;
  self->sample_type = options->attr->sample_type;
  self->registers_size = __builtin_popcountll (options->attr->sample_regs_user) * WORD;
  self->id_size = (self->sample_type & PERF_SAMPLE_CPU ? 3 : 2) * WORD;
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

const struct perf_event_header *
stk_perf_reader_peek (StkPerfReader *self)
{
  return stk_perf_queue_peek (&self->queue);
}

void
stk_perf_reader_pop (StkPerfReader *self, const struct perf_event_header *record)
{
  stk_perf_queue_pop (&self->queue, record);
}
