/* A capture that is too large is condensed, and an endless one forgotten. Both are compared with
 * the full profile.
 */
#include "analysis/edit/forget.h"
#include "analysis/edit/trim.h"
#include "analysis/heap/heap.h"
#include "analysis/metrics/weights.h"
#include "analysis/tests.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "formats/load.h"

#define SECOND (1000 * MS)
#define LENGTH_NS (20 * SECOND)
#define TICK_NS (MS / 2)
#define N_SITES 3
#define N_SLOTS 50
#define LIMIT_BYTES (1 << 20)

typedef struct
{
  StkBuilder *builder;
  GRand *random;
  StkStackId sites[N_SITES];
  StkLockId lock;
  StkThreadId other_process;
  StkAllocationId slots[N_SLOTS]; /* plus one */
} Server;

static gint32
pick (Server *self, gint32 limit)
{
  return g_rand_int_range (self->random, 0, limit);
}

/* Low slots are reused at once, and high ones seldom. The last few are another process's. */
static void
use_heap (Server *self, gint64 time_ns)
{
  guint slot = pick (self, 1 + pick (self, 1 + pick (self, N_SLOTS)));
  StkThreadId thread = slot >= N_SLOTS / 2 ? self->other_process : MAIN;
  guint64 size = 1000 + pick (self, 24);

  if (self->slots[slot] != 0)
    stk_builder_add_free (self->builder, &(StkFree){ time_ns, self->slots[slot] - 1, 0,
                                                     slot == 1 ? WORKER : thread,
                                                     slot == 0 ? STK_FREE_TEMPORARY : 0 });
  self->slots[slot] = 1
                      + stk_builder_add_allocation (
                          self->builder, &(StkAllocation){ time_ns + 1, size, 8 * size, 8,
                                                           self->sites[slot % N_SITES], thread,
                                                           STK_ALLOCATION_SAMPLED });
}

static void
serve (Server *self, gint64 time_ns)
{
  StkBuilder *builder = self->builder;
  StkStackId stack = self->sites[pick (self, N_SITES)];
  gint64 wait_ns = 1 + pick (self, TICK_NS / 2);

  use_heap (self, time_ns);
  stk_builder_add_sample (builder, &(StkSample){ time_ns, 0, TICK_NS, stack, MAIN, 1 });
  stk_builder_add_sample (builder, &(StkSample){ time_ns, wait_ns, wait_ns, self->sites[0], WORKER,
                                                 0, STK_STATE_PIPE });
  stk_builder_add_subject (
      builder, &(StkWaitSubject){ time_ns, wait_ns, WORKER,
                                  stk_builder_intern (builder, pick (self, 4) ? "db" : "cache") });
  stk_builder_add_wait (builder, &(StkWait){ time_ns, wait_ns, wait_ns, wait_ns, 1, self->lock,
                                             stack, HELPER, MAIN });
  stk_builder_add_churn (builder, &(StkChurn){ time_ns, wait_ns, 300, 3, 2, 10, stack, MAIN });
}

/* Written as a recorder would. */
static GBytes *
record_server (void)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkCaptureWriter) writer = stk_capture_writer_new (stream);
  g_autoptr (StkBuilder) builder = fixture_new (2 * STK_DATA_BLAME - 1, 0);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  Server self = { builder,
                  random,
                  { fixture_stack (builder, "main;get"), fixture_stack (builder, "main;set"),
                    fixture_stack (builder, "main;expire") },
                  fixture_lock (builder, STK_LOCK_MUTEX, "mutex", 0),
                  stk_builder_add_thread (builder,
                                          stk_builder_add_process (builder, 200, "child", 0), 200,
                                          "child", 0) };

  for (gint64 time_ns = 0; time_ns < LENGTH_NS; time_ns += TICK_NS)
    {
      serve (&self, time_ns);
      stk_builder_get_info (builder)->duration_ns = time_ns + TICK_NS;
      if (time_ns % (200 * MS) == 0)
        g_assert_true (stk_capture_writer_drain (writer, builder, NULL));
    }
  g_assert_true (stk_capture_writer_finish (writer, builder, NULL));
  g_output_stream_close (stream, NULL, NULL);
  return g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
}

static GBytes *
get_capture (void)
{
  static GBytes *capture;

  return capture != NULL ? capture : (capture = record_server ());
}

static StkProfile *
load (GBytes *capture, StkLoadOptions options)
{
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_bytes (capture, &options, NULL, &error);

  g_assert_no_error (error);
  return profile;
}

static gsize
measure (const StkProfile *profile)
{
  gsize size = 0;

  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    {
      guint32 n_rows;

      stk_profile_get_rows (profile, table, &n_rows);
      size += n_rows * stk_table_schemas[table].row_size;
    }
  return size;
}

static gboolean
has_notice (const StkProfile *profile, const char *kind)
{
  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return TRUE;
  return FALSE;
}

static void
assert_same_weights (const StkProfile *full,
                     const StkProfile *other,
                     const StkSelection *range,
                     const char *metric)
{
  g_autoptr (StkSelection) selection = stk_selection_copy_for_metric (range, metric);
  g_autoptr (StkWeights) expected = stk_weights_get (full, selection, NULL, NULL);
  g_autoptr (StkWeights) actual = stk_weights_get (other, selection, NULL, NULL);

  g_test_message ("%s", metric);
  for (StkStackId stack = 0; stack < full->n_stacks; stack++)
    g_assert_cmpint (actual->of_stack[stack], ==, expected->of_stack[stack]);
}

static void
assert_same_metrics (const StkProfile *full, const StkProfile *other, const StkSelection *range)
{
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (full, &n_metrics);

  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    if (g_str_equal (metric->name, "critical"))
      g_assert_cmpint (fixture_total (other, range, metric->name), ==,
                       fixture_total (full, range, metric->name));
    else
      assert_same_weights (full, other, range, metric->name);
}

static gint64
sum_waits_on (const StkProfile *profile, const char *on)
{
  gint64 sum_ns = 0;
  guint32 next = 0;

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    if (row->state == STK_STATE_PIPE)
      {
        const StkWaitSubject *subject = &profile->subjects[next++];

        g_assert_true (subject->time_ns == row->time_ns && subject->span_ns == row->span_ns);
        sum_ns += g_str_equal (profile->strings[subject->on], on) ? row->weight_ns : 0;
      }
  g_assert_cmpuint (next, ==, profile->n_subjects);
  return sum_ns;
}

static void
test_totals (void)
{
  g_autoptr (StkProfile) full = load (get_capture (), (StkLoadOptions){ 0 });
  g_autoptr (StkProfile) small =
      load (get_capture (), (StkLoadOptions){ .max_event_bytes = LIMIT_BYTES });
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_ALLOC_BYTES);
  StkTotal expected, actual;

  g_assert_false (has_notice (full, "condensed"));
  g_assert_true (has_notice (small, "condensed"));
  g_assert_cmpuint (measure (full), >, 10 * LIMIT_BYTES);
  g_assert_cmpuint (measure (small), <=, LIMIT_BYTES);
  g_assert_cmpint (small->info.duration_ns, ==, full->info.duration_ns);
  assert_same_metrics (full, small, selection);
  g_assert_cmpint (sum_waits_on (small, "cache"), ==, sum_waits_on (full, "cache"));

  /* An estimate's error follows from the number of samples, not of rows. */
  stk_metric_get_total (full, selection, &expected, NULL, NULL);
  stk_metric_get_total (small, selection, &actual, NULL, NULL);
  g_assert_cmpfloat_with_epsilon ((double) actual.error / (double) expected.error, 1, 0.01);

  stk_selection_set_threads (selection, &(StkThreadId){ HELPER + 1 }, 1);
  assert_same_metrics (full, small, selection);
}

static void
test_range (gconstpointer length_ms)
{
  g_autoptr (StkSelection) range = stk_selection_new (NULL);
  gboolean fits = GPOINTER_TO_INT (length_ms) < 1000;
  g_autoptr (StkProfile) full = load (get_capture (), (StkLoadOptions){ 0 });
  g_autoptr (StkProfile) small = NULL;

  range->from_ns = 7 * SECOND + 12345;
  range->to_ns = range->from_ns + GPOINTER_TO_INT (length_ms) * MS;
  small = load (get_capture (), (StkLoadOptions){ .max_event_bytes = LIMIT_BYTES,
                                                  .from_ns = range->from_ns,
                                                  .to_ns = range->to_ns });
  g_assert_cmpuint (measure (small), <=, 2 * LIMIT_BYTES);
  g_assert_cmpint (has_notice (small, "condensed"), ==, !fits);
  assert_same_metrics (full, small, range);

  range->from_ns += 3 * MS + 1;
  range->to_ns -= 5 * MS;
  if (fits)
    assert_same_metrics (full, small, range);
}

static void
test_marks (void)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES, LENGTH_NS);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkProfile) small = NULL;
  g_autoptr (GBytes) capture = NULL;
  gint64 longest_ns = 0;

  for (gint64 time_ns = 0; time_ns < LENGTH_NS; time_ns += TICK_NS)
    stk_builder_add_mark (builder, &(StkMark){ time_ns, time_ns == 5 * SECOND ? 99 : 10, MAIN });
  profile = stk_builder_snapshot (builder);
  g_assert_true (stk_capture_write (profile, stream, NULL, NULL));
  g_output_stream_close (stream, NULL, NULL);
  capture = g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));

  small = load (capture, (StkLoadOptions){ .max_event_bytes = LIMIT_BYTES / 4 });
  g_assert_true (has_notice (small, "left-out"));
  g_assert_cmpuint (measure (small), <=, LIMIT_BYTES / 4);
  for (guint32 i = 0; i < small->n_marks; i++)
    longest_ns = MAX (longest_ns, small->marks[i].span_ns);
  g_assert_cmpint (longest_ns, ==, 99);
}

static void
forget_old (gpointer builder, guint64 offset)
{
  stk_forget_before (builder, stk_builder_get_info (builder)->duration_ns - SECOND);
}

static void
test_forget (void)
{
  g_autoptr (StkProfile) full = load (get_capture (), (StkLoadOptions){ 0 });
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkCaptureReader) reader = stk_capture_reader_new (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkSelection) last = stk_selection_new (NULL);
  g_autoptr (StkProfile) kept = NULL;
  static const char *const metrics[] = { STK_METRIC_CPU,         STK_METRIC_OFF_CPU,
                                         STK_METRIC_ALLOC_BYTES, STK_METRIC_TEMPORARY_COUNT,
                                         STK_METRIC_PEAK_BYTES,  STK_METRIC_CROSS_THREAD_COUNT,
                                         STK_METRIC_LOCK_WAIT };

  stk_capture_reader_set_chunk_func (reader, forget_old, builder);
  stk_capture_reader_allow_thread (reader, 1000);
  g_assert_true (stk_capture_reader_feed (reader, g_bytes_get_data (get_capture (), NULL),
                                          g_bytes_get_size (get_capture ()), NULL));
  g_assert_true (stk_capture_reader_finish (reader, NULL));
  kept = stk_builder_snapshot (builder);
  g_assert_cmpuint (measure (kept), <, measure (full) / 19);

  last->from_ns = LENGTH_NS - SECOND;
  for (guint i = 0; i < G_N_ELEMENTS (metrics); i++)
    assert_same_weights (full, kept, last, metrics[i]);
  assert_same_weights (full, kept, all, STK_METRIC_LEAKED_BYTES);
  g_assert_cmpint (fixture_total (full, last, STK_METRIC_LEAKED_BYTES), <,
                   fixture_total (full, all, STK_METRIC_LEAKED_BYTES));
}

static void
test_forget_levels (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_HEAP, 100);
  StkProcessId ended = stk_builder_add_process (builder, 200, "child", 0);
  StkCounterId counter = stk_builder_intern_counter (builder, &(StkCounter){ .process = 1 });
  g_autoptr (StkProfile) profile = NULL;

  stk_builder_edit_process (builder, ended)->end_ns = 40;
  fixture_allocate (builder, stk_builder_add_thread (builder, ended, 200, NULL, 0), "main", 10, 8);
  stk_builder_add_footprint (builder, &(StkFootprint){ 10, .process = ended });
  stk_builder_add_reading (builder, &(StkReading){ 30, 3, counter });
  stk_builder_add_reading (builder, &(StkReading){ 20, 2, counter });
  stk_builder_add_reading (builder, &(StkReading){ 60, 6, counter });
  stk_builder_add_loss (builder, &(StkLoss){ 5, 64, 1, .thread = MAIN });
  stk_forget_before (builder, 50);

  profile = stk_builder_snapshot (builder);
  g_assert_cmpuint (profile->n_allocations + profile->n_footprints, ==, 0);
  g_assert_cmpuint (profile->n_readings, ==, 2);
  g_assert_true (profile->readings[0].time_ns == 50 && profile->readings[0].value == 3);
  g_assert_true (profile->n_losses == 1 && profile->losses[0].time_ns == 50);
}

/* In a short stretch of a long life, a leak still grows and a full cache does not. */
static void
test_forget_growth (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_HEAP, 2000 * MS);
  g_autoptr (StkSelection) last = stk_selection_new (NULL);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkProfile) stretch = NULL;
  g_autoptr (StkHeapReport) report = NULL;
  StkAllocationId cached[500];

  for (guint i = 0; i < 2000; i++)
    {
      if (i >= G_N_ELEMENTS (cached))
        fixture_free (builder, MAIN, "main", i * MS, cached[i % G_N_ELEMENTS (cached)]);
      cached[i % G_N_ELEMENTS (cached)] =
          fixture_allocate (builder, MAIN, "main;cache", i * MS, 1000);
      fixture_allocate (builder, MAIN, "main;leak", i * MS, 1000);
    }
  last->from_ns = 1900 * MS;
  stk_forget_before (builder, last->from_ns);
  profile = stk_builder_snapshot (builder);
  stretch = stk_trim (profile, last, NULL, NULL);

  report = stk_heap_report_new (stretch, all, NULL, NULL, NULL);
  g_assert_cmpuint (report->sites->len, ==, 2);
  assert_function (stretch, g_array_index (report->sites, StkHeapSite, 0).function, "leak");
  g_assert_cmpint (g_array_index (report->sites, StkHeapSite, 0).leak, ==, STK_LEAK_STEADY);
  g_assert_cmpint (g_array_index (report->sites, StkHeapSite, 1).leak, ==, STK_LEAK_ONCE);
}

void
add_condense_tests (void)
{
  g_test_add_func ("/condense/totals", test_totals);
  g_test_add_data_func ("/condense/short-range", GINT_TO_POINTER (500), test_range);
  g_test_add_data_func ("/condense/long-range", GINT_TO_POINTER (9000), test_range);
  g_test_add_func ("/condense/marks", test_marks);
  g_test_add_func ("/forget/totals", test_forget);
  g_test_add_func ("/forget/growth", test_forget_growth);
  g_test_add_func ("/forget/levels", test_forget_levels);
}
