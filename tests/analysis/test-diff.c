#include "analysis/edit/merge.h"
#include "analysis/edit/trim.h"
#include "analysis/tests.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/flame.h"

static void
test_compare (gconstpointer invert)
{
  g_autoptr (StkProfile) before =
      fixture_from_folded ("main@old;same@old 50\nmain@old;gone@old 20\nmain@old;grew@old 30\n");
  g_autoptr (StkProfile) after =
      fixture_from_folded ("main@new;grew@new 60\nmain@new;same@new 50\n");
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkDiff) diff = NULL;
  const StkDiffRow *rows;
  StkNodeId first = invert != NULL ? 1 : 2;
  StkColor grew;
  StkColor gone;

  all->invert = invert != NULL;
  diff = stk_diff_new (before, all, after, all, NULL, NULL);
  rows = (const StkDiffRow *) diff->rows->data;

  g_assert_true (diff->before == 100 && diff->after == 110 && diff->rows->len == 4);
  assert_function (diff->profile, rows[0].function, "grew");
  g_assert_true (rows[1].self_before == 20 && rows[1].self_after == 0);
  g_assert_true (rows[2].total_before == 100 && rows[2].total_after == 110);
  g_assert_true (stk_diff_exceeds (diff, 9.9));
  g_assert_false (stk_diff_exceeds (diff, 10));

  g_assert_cmpint (diff->tree->nodes[0].weight, ==, 130);
  g_assert_cmpint (diff->tree->baseline[0], ==, 100);
  g_assert_cmpstr (stk_call_tree_get_name (diff->tree, first + 2), ==, "gone");
  grew = stk_flame_get_color (diff->tree, first, FALSE);
  gone = stk_flame_get_color (diff->tree, first + 2, FALSE);
  g_assert_true (grew.red > grew.blue && gone.blue > gone.red);
}

static void
test_merge_with_timeless (void)
{
  g_autoptr (StkBuilder) timed = fixture_new (STK_DATA_SAMPLES, 100 * MS);
  g_autoptr (StkBuilder) timeless = fixture_new (STK_DATA_SAMPLES, 0);
  g_autoptr (GPtrArray) parts = g_ptr_array_new_with_free_func ((GDestroyNotify) stk_profile_unref);
  g_autoptr (StkSelection) range = stk_selection_new (NULL);
  g_autoptr (StkProfile) merged = NULL;

  fixture_spend (timed, MAIN, "main", STK_STATE_RUNNING, 0, 100 * MS);
  stk_builder_get_info (timeless)->data = STK_DATA_SAMPLES;
  stk_builder_add_sample (timeless,
                          &(StkSample){ .stack = fixture_stack (timeless, "old"), .count = 7 });
  g_ptr_array_add (parts, stk_builder_snapshot (timed));
  g_ptr_array_add (parts, stk_builder_snapshot (timeless));
  merged = stk_merge ((const StkProfile *const *) parts->pdata, STK_ARGV ("a", "b"), 2, NULL, NULL);

  g_assert_cmpint (fixture_total (merged, NULL, STK_METRIC_SAMPLES), ==, 107);
  range->to_ns = 80 * MS;
  for (gint64 from_ms = 20; from_ms < 23; from_ms++)
    {
      g_autoptr (StkProfile) trimmed = NULL;

      range->from_ns = from_ms * MS;
      trimmed = stk_trim (merged, range, NULL, NULL);
      g_assert_cmpint (fixture_total (merged, range, STK_METRIC_SAMPLES), ==, 87 - from_ms);
      g_assert_cmpint (fixture_total (trimmed, NULL, STK_METRIC_SAMPLES), ==, 87 - from_ms);
    }
}

void
add_diff_tests (void)
{
  g_test_add_func ("/merge/with-timeless", test_merge_with_timeless);
  g_test_add_data_func ("/diff/compare", NULL, test_compare);
  g_test_add_data_func ("/diff/compare-inverted", "inverted", test_compare);
}
