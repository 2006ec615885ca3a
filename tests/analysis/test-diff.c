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

void
add_diff_tests (void)
{
  g_test_add_data_func ("/diff/compare", NULL, test_compare);
  g_test_add_data_func ("/diff/compare-inverted", "inverted", test_compare);
}
