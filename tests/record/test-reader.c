/* The reader thread and its queue, fed from rings that the test fills as the kernel would. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "record/sources/perf/queue.h"
#include "record/sources/perf/reader.h"
#include "recording.h"

#define N_RINGS 3
#define RING_SIZE 32768
#define QUEUE_SIZE (1 << 20)
#define STACK_WORDS 1024
#define OWN_PID 99

typedef struct
{
  struct perf_event_mmap_page controls[N_RINGS];
  guint64 data[N_RINGS][RING_SIZE / 8];
  StkKernelRing rings[N_RINGS];
  struct perf_event_attr attr;
  StkPerfReader *reader;
  StkPerfLosses losses;
} Fixture;

static void
set_up (Fixture *self, gconstpointer keep_stacks_whole)
{
  for (int i = 0; i < N_RINGS; i++)
    self->rings[i] = (StkKernelRing){ i, eventfd (0, 0), &self->controls[i],
                                      (guint8 *) self->data[i], RING_SIZE };

  self->attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  self->attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  self->attr.sample_regs_user = 3;
  self->reader = stk_perf_reader_new (
      &(StkPerfReaderOptions){ self->rings, N_RINGS, stk_perf_layout_from_attr (&self->attr),
                               QUEUE_SIZE, OWN_PID, keep_stacks_whole != NULL },
      NULL);
}

static void
tear_down (Fixture *self, gconstpointer data)
{
  stk_perf_reader_free (self->reader);
  for (int i = 0; i < N_RINGS; i++)
    close (self->rings[i].fd);
}

static void
put (Fixture *self, int ring, guint32 type, const guint64 *body, guint n_words)
{
  guint64 head = self->controls[ring].data_head / 8;

  self->data[ring][head++ % (RING_SIZE / 8)] = type | (guint64) (n_words + 1) * 8 << 48;
  for (guint i = 0; i < n_words; i++)
    self->data[ring][head++ % (RING_SIZE / 8)] = body[i];
  __atomic_store_n (&self->controls[ring].data_head, head * 8, __ATOMIC_RELEASE);
}

static void
put_other (Fixture *self, int ring, guint32 type, guint64 time)
{
  put (self, ring, type, (guint64[]){ 0, 7, 1, time }, 4);
}

enum
{
  TIME = 1,
  STACK_SIZE = 7,
  STACK = 8,
};

static void
put_sample (Fixture *self, int ring, guint64 pid, guint64 time, guint64 n_valid)
{
  /* A call chain of one, and two registers. */
  guint64 body[STACK + STACK_WORDS + 1] = { pid, time, 1, 0, PERF_SAMPLE_REGS_ABI_64 };

  body[STACK_SIZE] = STACK_WORDS * 8;
  for (guint i = 0; i < STACK_WORDS; i++)
    body[STACK + i] = time + i;
  body[STACK + STACK_WORDS] = n_valid;

  put (self, ring, PERF_RECORD_SAMPLE, body, G_N_ELEMENTS (body));
}

/* Checks that a sample is intact, and returns how much of its stack is valid. */
static guint64
check_sample (StkPerfRecord record)
{
  const guint64 *body = (gconstpointer) record.body.at;
  guint64 n_words = body[STACK_SIZE] / 8;

  g_assert_cmpuint (stk_cursor_get_remaining (&record.body), ==, (STACK + n_words + 1) * 8);
  g_assert_cmpuint (body[STACK + n_words - 1], ==, body[TIME] + n_words - 1);

  g_assert_cmpuint (n_words, ==, MAX ((body[STACK + n_words] + 7) / 8, 1));
  return body[STACK + n_words];
}

static void
test_merge (Fixture *self, gconstpointer data)
{
  StkPerfRecord record;
  guint64 time = 1;

  for (guint64 i = 1; i <= 300; i++)
    put_other (self, g_test_rand_int_range (0, N_RINGS), PERF_RECORD_FORK, i);
  put_other (self, 0, PERF_RECORD_FORK, G_MAXINT64);

  stk_perf_reader_sync (self->reader, &self->losses);
  for (; stk_perf_reader_peek (self->reader, &record); time++)
    {
      g_assert_cmpuint (((const guint64 *) record.body.at)[3], ==, time);
      stk_perf_reader_pop (self->reader);
    }
  g_assert_cmpuint (time, ==, 301);
}

/* The other rings' later records must not be believed to be all there are. */
static void
test_full_ring (Fixture *self, gconstpointer data)
{
  const guint n_fitting = RING_SIZE / 40;
  StkPerfRecord record;
  guint position = 0;

  for (guint i = 0; i < n_fitting; i++)
    put_other (self, 0, PERF_RECORD_FORK, i);
  put_other (self, 1, PERF_RECORD_FORK, n_fitting);

  stk_perf_reader_sync (self->reader, &self->losses);
  for (; stk_perf_reader_peek (self->reader, &record); position++)
    {
      g_assert_cmpuint (record.type, ==,
                        position == n_fitting ? STK_PERF_RECORD_GAP : PERF_RECORD_FORK);
      stk_perf_reader_pop (self->reader);
    }
  g_assert_cmpuint (position, ==, n_fitting + 2);
}

static void
test_trimming (Fixture *self, gconstpointer data)
{
  static const guint64 sizes[][2] = { { 100, 100 }, { 0, 0 }, { 8192, 8192 }, { 8, 8 } };

  /* Enough rounds for records to wrap at many places. */
  for (guint i = 0; i < 200; i++)
    {
      StkPerfRecord record;

      put_sample (self, 0, OWN_PID, i, 64);
      put_sample (self, 0, 1, i, sizes[i % 4][0]);
      stk_perf_reader_sync (self->reader, &self->losses);

      g_assert_true (stk_perf_reader_peek (self->reader, &record));
      g_assert_cmpuint (check_sample (record), ==, sizes[i % 4][1]);
      stk_perf_reader_pop (self->reader);
      g_assert_false (stk_perf_reader_peek (self->reader, &record));
    }
  g_assert_cmpuint (self->losses.cut_stacks + self->losses.lost_samples, ==, 0);
}

/* Lets the thread, and not the consumer, empty the first ring. */
static void
wait_for_thread (Fixture *self)
{
  eventfd_t count;

  eventfd_write (self->rings[0].fd, 1);
  while (__atomic_load_n (&self->controls[0].data_tail, __ATOMIC_ACQUIRE)
         != self->controls[0].data_head)
    g_thread_yield ();
  eventfd_read (self->rings[0].fd, &count);
}

static void
test_stalled_consumer (Fixture *self, gconstpointer keep_stacks_whole)
{
  const guint n_rounds = 300;
  const guint n_switches = 3000;
  StkPerfRecord record;
  guint counts[PERF_RECORD_MAX + 1] = { 0 };
  guint n_cut = 0;

  for (guint i = 0; i < n_rounds + n_switches; i++)
    {
      if (i < n_rounds)
        put_sample (self, 0, 1, i, 8192);
      put_other (self, 0, i % 10 == 0 ? PERF_RECORD_MMAP2 : PERF_RECORD_SWITCH, i);
      if (i < 2)
        wait_for_thread (self);
      else
        stk_perf_reader_sync (self->reader, &self->losses);
      if (i == 1)
        g_assert_cmpint (
            poll (&(struct pollfd){ stk_perf_reader_get_fd (self->reader), POLLIN }, 1, 60000), ==,
            1);
    }
  put_other (self, 0, PERF_RECORD_LOST, n_rounds + n_switches);
  stk_perf_reader_sync (self->reader, &self->losses);

  for (; stk_perf_reader_peek (self->reader, &record); stk_perf_reader_pop (self->reader))
    {
      counts[MIN (record.type, PERF_RECORD_MAX)]++;
      if (record.type == PERF_RECORD_SAMPLE && (check_sample (record) < 8192 || n_cut > 0))
        {
          g_assert_cmpuint (check_sample (record), ==, 1024);
          n_cut++;
        }
    }

  g_assert_cmpuint (counts[PERF_RECORD_MMAP2], ==, (n_rounds + n_switches) / 10);
  g_assert_cmpint (n_cut == 0, ==, keep_stacks_whole != NULL);
  g_assert_cmpuint (self->losses.cut_stacks, ==, n_cut);
  g_assert_cmpuint (self->losses.lost_samples, >, 0);
  g_assert_cmpuint (self->losses.lost_samples + counts[PERF_RECORD_SAMPLE], ==, n_rounds);
  g_assert_cmpuint (self->losses.lost_records + counts[PERF_RECORD_SWITCH], ==,
                    (n_rounds + n_switches) / 10 * 9);
  g_assert_cmpuint (counts[PERF_RECORD_MAX], ==, 1);
  g_assert_cmpuint (self->losses.lost_in_kernel, ==, 7);
}

#define N_QUEUED 20000

static gpointer
produce (gpointer queue)
{
  for (guint32 i = 0; i < N_QUEUED; i++)
    {
      struct perf_event_header header = { i, 0, 8 + i * 7 % 50 * 8 };
      guint8 *record;

      while ((record = stk_perf_queue_reserve (queue, header.size)) == NULL)
        g_usleep (10);
      memset (record, (int) i, header.size);
      memcpy (record, &header, sizeof header);
      stk_perf_queue_push (queue, record, header.size);
    }
  return NULL;
}

static void
test_queue (void)
{
  StkPerfQueue queue;
  GThread *producer;

  g_assert_true (stk_perf_queue_init (&queue, 65536));
  producer = g_thread_new ("producer", produce, &queue);

  for (guint32 i = 0; i < N_QUEUED; i++)
    {
      const struct perf_event_header *record;

      while ((record = stk_perf_queue_peek (&queue)) == NULL)
        g_usleep (10);
      g_assert_cmpuint (record->type, ==, i);
      if (record->size > sizeof *record)
        g_assert_cmpuint (((const guint8 *) record)[record->size - 1], ==, i % 256);
      stk_perf_queue_pop (&queue, record);
    }

  g_thread_join (producer);
  g_assert_null (stk_perf_queue_peek (&queue));
  stk_perf_queue_clear (&queue);
}

void
add_reader_tests (void)
{
  g_test_add_func ("/reader/queue", test_queue);
  g_test_add ("/reader/merge", Fixture, NULL, set_up, test_merge, tear_down);
  g_test_add ("/reader/full-ring", Fixture, NULL, set_up, test_full_ring, tear_down);
  g_test_add ("/reader/trimming", Fixture, NULL, set_up, test_trimming, tear_down);
  g_test_add ("/reader/stalled/cutting", Fixture, NULL, set_up, test_stalled_consumer, tear_down);
  g_test_add ("/reader/stalled/whole", Fixture, "", set_up, test_stalled_consumer, tear_down);
}
