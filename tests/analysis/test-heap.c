#include "analysis/heap/cross-thread.h"
#include "analysis/heap/heap.h"
#include "analysis/heap/suppressions.h"
#include "analysis/tests.h"

#define MIB (1 << 20)
#define HEAP (STK_DATA_HEAP | STK_DATA_HEAP_THREADS)

static void
test_peak_is_one_moment (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (HEAP, 100);
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_PEAK_BYTES);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkCallTree) tree = NULL;

  /* Out of order, and with the first free at the time of the second allocation. */
  fixture_free (builder, MAIN, "main", 40,
                fixture_allocate (builder, MAIN, "main;second", 20, MIB));
  fixture_free (builder, MAIN, "main", 20, fixture_allocate (builder, MAIN, "main;first", 10, MIB));
  fixture_allocate (builder, WORKER, "small", 50, 8);
  profile = stk_builder_snapshot (builder);

  tree = stk_call_tree_new (profile, selection, NULL, NULL);
  assert_takes (fixture_fold_tree (tree), "main;first 1048576\n");
  selection->from_ns = 30;
  g_assert_cmpint (fixture_total (profile, selection, STK_METRIC_PEAK_BYTES), ==, MIB);
  selection->from_ns = 45;
  g_assert_cmpint (fixture_total (profile, selection, STK_METRIC_PEAK_BYTES), ==, 8);
  selection->from_ns = 0;
  selection->to_ns = 30;
  g_assert_cmpint (fixture_total (profile, selection, STK_METRIC_LEAKED_BYTES), ==, MIB);
  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_LEAKED_BYTES), ==, 8);
}

static void
test_exit_and_exec (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (HEAP, 100);
  StkProcessId child = stk_builder_add_process (builder, 200, "child", 0);
  StkThreadId thread = stk_builder_add_thread (builder, child, 200, "child", 0);
  StkAllocationId replaced = fixture_allocate (builder, MAIN, "before_exec", 1, 10);
  g_autoptr (StkProfile) profile = NULL;

  stk_builder_add_free (builder, &(StkFree){ 2, replaced, 0, WORKER, STK_FREE_EXEC });
  fixture_allocate (builder, thread, "in_child", 10, 1000);
  stk_builder_edit_process (builder, child)->end_ns = 20;
  fixture_allocate (builder, MAIN, "later", 30, 600);
  profile = stk_builder_snapshot (builder);

  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_PEAK_BYTES), ==, 1000);
  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_LEAKED_BYTES), ==, 1600);
  g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_CROSS_THREAD_COUNT), ==, 0);
}

static void
test_estimates (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (HEAP, 100);
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_ALLOC_BYTES);
  g_autoptr (StkProfile) profile = NULL;
  StkTotal total;

  for (int i = 0; i < 400; i++)
    stk_builder_add_allocation (
        builder, &(StkAllocation){ i, 1, 10000, 10000, 0, MAIN, STK_ALLOCATION_SAMPLED });
  profile = stk_builder_snapshot (builder);

  stk_metric_get_total (profile, selection, &total, NULL, NULL);
  g_assert_true (stk_metric_find (profile, STK_METRIC_PEAK_BYTES, NULL)->estimated);
  /* 400 samples have a standard deviation of one twentieth. */
  stk_assert_within_percent (total.error, 0.1 * (double) total.value, 0.1);
}

static StkProfile *
build_leaky_profile (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (HEAP, 1000 * MS);
  StkAllocationId cache[10];

  fixture_allocate (builder, MAIN, "main;load_table:5;xmalloc", MS, 64 * MIB);
  fixture_allocate (builder, MAIN, "main;puts@libc.so.6;_IO_file_doallocate@libc.so.6", MS,
                    128 * MIB);
  for (int i = 0; i < 100; i++)
    {
      gint64 now_ns = MS * 10 * i;

      fixture_allocate (builder, WORKER, "run;leak:9;strdup@libc.so.6", now_ns, 100);
      fixture_allocate (builder, WORKER, "run;font_cache;grow", now_ns, 1000);
      fixture_allocate (builder, WORKER, "run;warm_up", now_ns / 5, 10000);
      if (i >= 10)
        fixture_free (builder, WORKER, "run", now_ns, cache[i % 10]);
      cache[i % 10] = fixture_allocate (builder, WORKER, "run;bounded_cache", now_ns, 5000);
    }
  stk_builder_set_property (builder, STK_PROPERTY_LEAK_SUPPRESSIONS, "^font_*e$");
  return stk_builder_snapshot (builder);
}

static char *
list_sites (const StkHeapReport *report)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < report->sites->len; i++)
    {
      const StkHeapSite *site = &g_array_index (report->sites, StkHeapSite, i);

      g_string_append_printf (text, "%s=%s ",
                              stk_function_get_name (report->profile, site->function),
                              stk_leak_kind_get_name (site->leak));
    }
  return g_string_free (text, FALSE);
}

static void
test_leak_ranking (void)
{
  g_autoptr (StkProfile) profile = build_leaky_profile ();
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkHeapReport) report = stk_heap_report_new (profile, all, NULL, NULL, NULL);
  g_autoptr (StkHeapReport) quiet =
      stk_heap_report_new (profile, all, STK_ARGV ("app.c"), NULL, NULL);
  g_autoptr (StkHeapChart) chart = stk_heap_chart_new (report, all, 2, 10, NULL, NULL);

  assert_takes (list_sites (report), "leak=steady warm_up=passing bounded_cache=passing "
                                     "load_table=once grow=suppressed main=runtime ");
  g_assert_cmpint (report->total.leaked_bytes, ==,
                   fixture_total (profile, NULL, STK_METRIC_LEAKED_BYTES));
  g_assert_cmpint (quiet->total.leaked_bytes, ==, report->total.leaked_bytes);
  assert_function (profile, g_array_index (quiet->sites, StkHeapSite, 0).function, "warm_up");
  g_assert_cmpint (report->sizes.counts[7], ==, 100);
  g_assert_cmpint (report->lifetimes.counts[27], ==, 90);

  g_assert_cmpint (chart->max_bytes, ==, report->total.peak_bytes);
  g_assert_cmpint (chart->bytes[4], ==, 50 * 100);
  g_assert_cmpint (chart->bytes[chart->n_bins + 4], ==, 128 * MIB);
}

static void
test_suppression_syntax (void)
{
  g_auto (GStrv) patterns =
      stk_suppressions_parse ("\xef\xbb\xbf# ours\r\n\r\n  leak:a*b \r\n", NULL);
  g_autoptr (GError) error = NULL;

  g_assert_cmpstrv (patterns, STK_ARGV ("a*b"));
  g_assert_null (stk_suppressions_parse ("leak:a\nrace:b\n", &error));
  stk_assert_contains (error->message, "Line 2");

  g_assert_true (stk_suppression_matches ("b*d", "abcde"));
  g_assert_true (stk_suppression_matches ("ab$", "abab"));
  g_assert_true (stk_suppression_matches ("^ab$", "ab"));
  g_assert_false (stk_suppression_matches ("^ab$", "abab"));
  g_assert_false (stk_suppression_matches ("^b", "ab"));
  g_assert_false (stk_suppression_matches ("d*b", "abcde"));
}

static void
test_cross_thread (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (HEAP, 100);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkCrossThreadReport) report = NULL;
  g_autoptr (GArray) frees = NULL;
  const StkCrossThreadRow *row;

  fixture_free (builder, WORKER, "run;consume", 40,
                fixture_allocate (builder, MAIN, "main;produce", 10, 1));
  fixture_free (builder, WORKER, "run;consume", 30,
                fixture_allocate (builder, MAIN, "main;produce", 20, 2));
  fixture_free (builder, MAIN, "main", 25, fixture_allocate (builder, HELPER, "reply", 20, 4));
  fixture_free (builder, MAIN, "main", 25, fixture_allocate (builder, MAIN, "main;produce", 20, 8));
  profile = stk_builder_snapshot (builder);

  report = stk_cross_thread_report_new (profile, all, NULL, NULL);
  row = &g_array_index (report->rows, StkCrossThreadRow, 0);
  g_assert_true (report->count == 3 && report->bytes == 7 && report->cells->len == 2);
  g_assert_true (row->alloc_thread == MAIN && row->free_thread == WORKER && row->count == 2);
  g_assert_true (row->mean_lifetime_ns == 20 && row->max_lifetime_ns == 30);
  assert_function (profile, row->alloc_function, "produce");
  assert_function (profile, row->free_function, "consume");

  frees = stk_cross_thread_list_frees (profile, all, NULL, NULL);
  g_assert_cmpmem (frees->data, frees->len * sizeof (guint32), ((guint32[]){ 2, 1, 0 }),
                   3 * sizeof (guint32));
}

static void
test_growth_is_within_one_process (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_HEAP, 100 * MS);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkHeapReport) report = NULL;

  for (gint64 i = 0; i < 10; i++)
    {
      StkProcessId process = stk_builder_add_process (builder, 200 + i, "child", 0);

      fixture_allocate (builder, stk_builder_add_thread (builder, process, 200 + i, "child", 0),
                        "main;set_up", i * 10 * MS, 1000);
      fixture_allocate (builder, MAIN, "main;leak", i * 10 * MS, 10);
    }
  profile = stk_builder_snapshot (builder);
  report = stk_heap_report_new (profile, all, NULL, NULL, NULL);

  assert_takes (list_sites (report), "leak=steady set_up=passing ");
}

void
add_heap_tests (void)
{
  g_test_add_func ("/heap/peak-is-one-moment", test_peak_is_one_moment);
  g_test_add_func ("/heap/exit-and-exec", test_exit_and_exec);
  g_test_add_func ("/heap/growth-is-within-one-process", test_growth_is_within_one_process);
  g_test_add_func ("/heap/estimates", test_estimates);
  g_test_add_func ("/heap/leak-ranking", test_leak_ranking);
  g_test_add_func ("/heap/suppression-syntax", test_suppression_syntax);
  g_test_add_func ("/heap/cross-thread", test_cross_thread);
}
