/* What must hold for any profile, tried on seeded random ones. */
#include "analysis/findings/findings.h"
#include "analysis/findings/quality.h"
#include "analysis/heap/cross-thread.h"
#include "analysis/heap/heap.h"
#include "analysis/locks/locks.h"
#include "analysis/tests.h"
#include "analysis/timeline/mark-lanes.h"
#include "analysis/timeline/marks.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/flame.h"
#include "analysis/trees/functions.h"
#include "formats/export.h"
#include "formats/load.h"

#define N_SEEDS 60
#define N_ROWS 60
#define DURATION_NS 1000
#define FUNCTIONS "abcde"

typedef gint64 (*NumberFunc) (GRand *random, gint32 limit);

static gint64
get_modest (GRand *random, gint32 limit)
{
  return g_rand_int_range (random, 0, limit);
}

static gint64
get_absurd (GRand *random, gint32 limit)
{
  static const gint64 extremes[] = {
    0, -1, G_MAXINT64, G_MAXINT64 - 1, G_MININT64, G_MAXINT64 / 2
  };

  return g_rand_boolean (random) ? get_modest (random, limit)
                                 : extremes[get_modest (random, G_N_ELEMENTS (extremes))];
}

/* Functions have one letter, so that a stack is a word. */
static char *
make_word (GRand *random)
{
  char *word = g_strnfill (get_modest (random, 8), ' ');

  for (char *letter = word; *letter != '\0'; letter++)
    *letter = FUNCTIONS[get_modest (random, strlen (FUNCTIONS))];
  return word;
}

/* With @random, some functions are inlined. */
static char *
spell_stack (const char *word, GRand *random)
{
  GString *stack = g_string_new (NULL);

  for (const char *letter = word; *letter != '\0'; letter++)
    g_string_append_printf (stack, "%s%c",
                            letter == word                              ? ""
                            : random != NULL && g_rand_boolean (random) ? ";+"
                                                                        : ";",
                            *letter);
  return g_string_free (stack, FALSE);
}

static void
add_rows (StkBuilder *builder, GRand *random, NumberFunc get)
{
  g_autofree char *word = make_word (random);
  g_autofree char *text = spell_stack (word, random);
  StkStackId stack = fixture_stack (builder, text);
  StkThreadId thread = get_modest (random, HELPER + 1);
  StkThreadId other = get_modest (random, HELPER + 1);
  StkLockId lock = get_modest (random, 3);
  gint64 time_ns = get (random, DURATION_NS);
  gint64 span_ns = get (random, 200) & G_MAXINT64;
  gint64 value = get (random, 1000);
  guint32 count = (guint32) get (random, 9);
  guint32 flags = get_modest (random, 4);
  StkAllocationId block = stk_builder_add_allocation (
      builder, &(StkAllocation){ time_ns, value, value, count, stack, thread, flags });

  if (g_rand_boolean (random))
    stk_builder_add_free (builder,
                          &(StkFree){ get (random, DURATION_NS), get_modest (random, block + 1),
                                      stack, other, flags });
  stk_builder_add_sample (builder, &(StkSample){ time_ns, span_ns, value, stack, thread, count,
                                                 get_modest (random, STK_N_STATES) });
  stk_builder_add_churn (
      builder, &(StkChurn){ time_ns, span_ns, value, count, count / 2, value, stack, thread });
  stk_builder_add_wait (builder, &(StkWait){ time_ns, span_ns, value, get (random, 1000), count,
                                             lock, stack, thread, other, flags % 3, flags });
  stk_builder_add_blame (builder, &(StkBlame){ .time_ns = time_ns,
                                               .span_ns = span_ns,
                                               .wait_ns = get (random, 1000),
                                               .lock = lock,
                                               .stack = stack,
                                               .thread = other });
  stk_builder_add_mark (builder, &(StkMark){ time_ns, span_ns, thread });
  stk_builder_add_value (builder,
                         &(StkValue){ time_ns, get (random, 1000) / 2 - 200, 1, stack, thread });
}

static StkProfile *
make_profile (GRand *random, NumberFunc get)
{
  g_autoptr (StkBuilder) builder = fixture_new (2 * STK_DATA_BLAME - 1, DURATION_NS);

  fixture_lock (builder, STK_LOCK_MUTEX, "mutex", 0);
  fixture_lock (builder, STK_LOCK_CONDITION, "condition", 0);
  stk_builder_intern_column (builder, "signed", STK_UNIT_COUNT, FALSE);
  stk_builder_edit_process (builder, 1)->start_ns = get (random, 10);
  stk_builder_edit_process (builder, 1)->end_ns = get (random, 2 * DURATION_NS);
  for (int i = 0; i < N_ROWS; i++)
    add_rows (builder, random, get);
  return stk_builder_snapshot (builder);
}

static void
check_tree (const StkProfile *profile, const StkSelection *selection, gint64 total)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  g_autoptr (StkFunctionList) list = stk_function_list_new (profile, selection, NULL, NULL);
  gint64 selves = 0;

  g_assert_cmpint (tree->nodes[0].total, ==, total);
  for (const StkNode *node = tree->nodes; node < tree->nodes + tree->n_nodes; node++)
    {
      gint64 sum = node->self;

      for (StkNodeId child = node->first_child; child < node->first_child + node->n_children;
           child++)
        {
          sum += tree->nodes[child].total;
          g_assert_true (tree->nodes + tree->nodes[child].parent == node);
          g_assert_true (child == node->first_child
                         || tree->nodes[child].weight <= tree->nodes[child - 1].weight);
        }
      g_assert_cmpint (sum, ==, node->total);
    }

  for (guint i = 0; i < list->rows->len; i++)
    selves += g_array_index (list->rows, StkFunctionCost, i).self;
  g_assert_cmpint (selves, ==, total);
}

static void
check_metric (const StkProfile *profile, const StkMetric *metric, GRand *random)
{
  g_autoptr (StkSelection) selection = stk_selection_new (metric->name);
  gint64 total = fixture_total (profile, NULL, metric->name);
  gint64 sum = 0;

  check_tree (profile, selection, total);
  selection->invert = TRUE;
  check_tree (profile, selection, total);
  stk_selection_add_pattern (selection, STK_TRANSFORM_HIDE, "[ab]", NULL);
  stk_selection_add_pattern (selection, STK_TRANSFORM_FOLD_RECURSION, NULL, NULL);
  check_tree (profile, selection, total);
  if (!metric->additive)
    return;

  for (selection->to_ns = 0; selection->from_ns < 2 * DURATION_NS;
       selection->from_ns = selection->to_ns, selection->to_ns += get_modest (random, 400))
    for (StkThreadId thread = 0; thread <= HELPER; thread++)
      {
        stk_selection_set_threads (selection, &thread, 1);
        sum += fixture_total (profile, selection, metric->name);
      }
  g_assert_cmpint (sum, ==, total);
}

/* A range worked out from the one before it equals one worked out afresh. */
static void
test_dragging_a_range (void)
{
  for (guint32 seed = 0; seed < N_SEEDS; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkProfile) profile =
          make_profile (random, seed % 4 != 0 ? get_modest : get_absurd);
      g_autoptr (StkBuilder) builder = stk_builder_new_from_profile (profile);
      g_autoptr (StkSelection) selection =
          stk_selection_new (seed % 3 != 0 ? STK_METRIC_WALL : "signed");

      for (int step = 0; step < 6; step++)
        {
          g_autoptr (StkProfile) fresh = stk_builder_snapshot (builder);
          g_autoptr (StkCallTree) dragged = stk_call_tree_new (profile, selection, NULL, NULL);
          g_autoptr (StkCallTree) direct = stk_call_tree_new (fresh, selection, NULL, NULL);

          g_assert_cmpmem (dragged->nodes, dragged->n_nodes * sizeof (StkNode), direct->nodes,
                           direct->n_nodes * sizeof (StkNode));
          selection->from_ns = get_modest (random, DURATION_NS / 2);
          selection->to_ns = DURATION_NS - get_modest (random, DURATION_NS / 2);
        }
    }
}

static void
test_values_add_up (void)
{
  for (guint32 seed = 0; seed < N_SEEDS; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkProfile) profile = make_profile (random, get_modest);
      guint n_metrics;
      const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

      g_assert_cmpuint (n_metrics, ==, 19);
      for (guint i = 0; i < n_metrics; i++)
        check_metric (profile, &metrics[i], random);
      g_assert_cmpint (fixture_total (profile, NULL, STK_METRIC_WALL), >=,
                       fixture_total (profile, NULL, STK_METRIC_CPU)
                           + fixture_total (profile, NULL, STK_METRIC_OFF_CPU));
    }
}

static StkProfile *
write_and_read (const StkProfile *profile)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GBytes) bytes = NULL;

  g_assert_true (stk_export_to_stream (stk_format_find ("stoker"),
                                       &(StkExport){ profile, all, .stream = stream }, NULL));
  g_output_stream_close (stream, NULL, NULL);
  bytes = g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
  return stk_load_bytes (bytes, NULL, NULL, NULL);
}

static void
test_round_trip (void)
{
  for (guint32 seed = 0; seed < N_SEEDS / 4; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkProfile) profile = make_profile (random, get_modest);
      g_autoptr (StkProfile) copy = write_and_read (profile);
      guint n_metrics;
      const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

      g_assert_nonnull (copy);
      for (guint i = 0; i < n_metrics; i++)
        {
          g_autoptr (StkSelection) selection = stk_selection_new (metrics[i].name);
          g_autoptr (StkCallTree) before = stk_call_tree_new (profile, selection, NULL, NULL);
          g_autoptr (StkCallTree) after = stk_call_tree_new (copy, selection, NULL, NULL);
          g_autofree char *expected = fixture_fold_tree (before);

          assert_takes (fixture_fold_tree (after), expected);
        }
    }
}

/* The plain definition of each transform, on one word. Returns FALSE if it is left out. */
static gboolean
transform_word (char *word, StkTransformKind kind, char match)
{
  const char *first = strchr (word, match);
  char *end = word;

  if (kind == STK_TRANSFORM_FOCUS && first != NULL)
    memmove (word, first, strlen (first) + 1);
  if (kind == STK_TRANSFORM_FOCUS || kind == STK_TRANSFORM_DROP)
    return (first != NULL) == (kind == STK_TRANSFORM_FOCUS);

  for (const char *letter = word; *letter != '\0'; letter++)
    {
      char *earlier = memchr (word, *letter, end - word);

      if (kind == STK_TRANSFORM_FOLD_RECURSION && earlier != NULL)
        end = earlier + 1;
      else if (kind != STK_TRANSFORM_HIDE || *letter != match)
        *end++ = *letter;
    }
  *end = '\0';
  return TRUE;
}

static char *
fold (const char *text, const StkSelection *selection)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (text);
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);

  return fixture_fold_tree (tree);
}

static void
test_transforms_match_their_definition (void)
{
  for (guint32 seed = 0; seed < 5 * N_SEEDS; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkSelection) selection = stk_selection_new (NULL);
      g_autoptr (StkSelection) plain = stk_selection_new (NULL);
      g_autoptr (GString) input = g_string_new (NULL);
      g_autoptr (GString) output = g_string_new (NULL);
      g_autofree char *expected = NULL;

      selection->invert = g_rand_boolean (random);
      for (int i = 0; i < 3; i++)
        {
          StkTransformKind kind = get_modest (random, STK_TRANSFORM_FOLD_RECURSION + 1);
          char pattern[] = { FUNCTIONS[get_modest (random, strlen (FUNCTIONS))], '\0' };

          stk_selection_add_pattern (selection, kind,
                                     kind == STK_TRANSFORM_FOLD_RECURSION ? NULL : pattern, NULL);
        }

      for (int row = 1; row <= N_ROWS; row++)
        {
          g_autofree char *word = make_word (random);
          g_autofree char *before = spell_stack (word, random);
          g_autofree char *after = NULL;
          gboolean is_kept = TRUE;

          for (guint i = 0; i < selection->transforms->len && is_kept; i++)
            {
              const StkTransform *step = &g_array_index (selection->transforms, StkTransform, i);

              is_kept =
                  transform_word (word, step->kind, step->pattern != NULL ? step->pattern[0] : '?');
            }
          after = spell_stack (selection->invert ? g_strreverse (word) : word, NULL);
          g_string_append_printf (input, "%s %d\n", before, row);
          if (is_kept)
            g_string_append_printf (output, "%s %d\n", after, row);
        }
      expected = fold (output->str, plain);
      assert_takes (fold (input->str, selection), expected);
    }
}

static void
check_timeline (const StkProfile *profile, const StkBins *bins)
{
  g_autoptr (GArray) marks = stk_mark_lanes_list (profile, WORKER, 0, bins);
  g_autoptr (GArray) boxes = stk_chart_layout (profile, NULL, WORKER, bins, 4);
  StkStateBin states[8];
  double heap[8];
  StkThreadId holder;

  stk_timeline_bin_states (profile, WORKER, bins, states);
  stk_timeline_bin_heap (profile, bins, heap);
  stk_timeline_find_wait (profile, WORKER, bins->from_ns, 10, &holder);
  for (guint bin = 0; bin < bins->n_bins; bin++)
    for (StkThreadState state = 0; state < STK_N_STATES; state++)
      g_assert_true (states[bin].shares[state] >= 0 && states[bin].shares[state] <= 1);
  for (guint i = 0; i < boxes->len; i++)
    g_assert_cmpint (g_array_index (boxes, StkChartBox, i).from_ns, <,
                     g_array_index (boxes, StkChartBox, i).to_ns);
  g_assert_cmpuint (marks->len, <=, profile->n_marks);
}

static void
check_reports (const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (GPtrArray) findings = stk_findings_new (profile, selection, NULL, NULL);
  g_autoptr (GPtrArray) notes = stk_quality_notes_new (profile, NULL, NULL);
  g_autoptr (GArray) threads = stk_thread_times_new (profile, selection, NULL, NULL);
  g_autoptr (StkHeapReport) heap = stk_heap_report_new (profile, selection, NULL, NULL, NULL);
  g_autoptr (StkHeapChart) chart = stk_heap_chart_new (heap, selection, 3, 8, NULL, NULL);
  g_autoptr (StkDiff) diff = stk_diff_new (profile, selection, profile, selection, NULL, NULL);
  g_autoptr (GArray) boxes = stk_flame_layout (diff->tree, &(StkFlameView){ 0, 1, 100, 1 });
  g_autoptr (GArray) marks = stk_marks_list (profile, selection);
  g_autoptr (GArray) groups = stk_marks_group (profile, marks);

  g_assert_true (findings != NULL && notes != NULL && threads != NULL && chart != NULL
                 && groups != NULL);
  g_assert_cmpint (diff->before, ==, diff->after);
  for (guint i = 0; i < boxes->len; i++)
    g_assert_true (g_array_index (boxes, StkFlameBox, i).width > 0
                   && g_array_index (boxes, StkFlameBox, i).width <= 100);
}

/* The sanitizers add most to this one. */
static void
test_absurd_numbers (void)
{
  for (guint32 seed = 0; seed < N_SEEDS; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkProfile) profile = make_profile (random, get_absurd);
      g_autoptr (StkSelection) selection = stk_selection_new (NULL);
      StkBins bins = { .n_bins = 8 };

      for (int round = 0; round < 4; round++)
        {
          stk_selection_get_range (selection, profile, &bins.from_ns, &bins.to_ns);
          check_reports (profile, selection);
          check_timeline (profile, &bins);
          selection->from_ns = get_absurd (random, DURATION_NS);
          selection->to_ns = round == 0 ? selection->from_ns : get_absurd (random, DURATION_NS);
        }
    }
}

static void
test_reports_agree_with_metrics (void)
{
  for (guint32 seed = 0; seed < N_SEEDS; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (StkProfile) profile = make_profile (random, get_modest);
      g_autoptr (StkSelection) part = stk_selection_new (STK_METRIC_CPU);
      g_autoptr (StkLockReport) locks = NULL;
      g_autoptr (StkCrossThreadReport) frees = NULL;
      g_autoptr (GArray) threads = NULL;

      part->from_ns = get_modest (random, DURATION_NS / 2);
      part->to_ns = part->from_ns + get_modest (random, DURATION_NS);
      stk_selection_set_threads (part, (StkThreadId[]){ MAIN, HELPER }, 2);
      stk_selection_add_pattern (part, STK_TRANSFORM_DROP, "a", NULL);
      locks = stk_lock_report_new (profile, part, NULL, NULL);
      frees = stk_cross_thread_report_new (profile, part, NULL, NULL);
      threads = stk_thread_times_new (profile, part, NULL, NULL);

      g_assert_cmpint (locks->wait_ns, ==, fixture_total (profile, part, STK_METRIC_LOCK_WAIT));
      g_assert_cmpint (locks->count, ==, fixture_total (profile, part, STK_METRIC_LOCK_COUNT));
      g_assert_cmpint (frees->bytes, ==,
                       fixture_total (profile, part, STK_METRIC_CROSS_THREAD_BYTES));
      g_assert_cmpint (stk_thread_times_sum (threads).state_ns[STK_STATE_RUNNING], ==,
                       fixture_total (profile, part, STK_METRIC_CPU));
      for (guint i = 0; i < locks->locks->len; i++)
        {
          const StkLockCost *cost = locks->locks->pdata[i];
          gint64 held_ns = 0;

          for (guint j = 0; j < cost->holders->len; j++)
            held_ns += g_array_index (cost->holders, StkLockSite, j).wait_ns;
          g_assert_true (cost->is_idle || held_ns == cost->wait_ns);
        }
    }
}

void
add_property_tests (void)
{
  g_test_add_func ("/properties/values-add-up", test_values_add_up);
  g_test_add_func ("/properties/transforms-match-their-definition",
                   test_transforms_match_their_definition);
  g_test_add_func ("/properties/reports-agree-with-metrics", test_reports_agree_with_metrics);
  g_test_add_func ("/properties/dragging-a-range", test_dragging_a_range);
  g_test_add_func ("/properties/round-trip", test_round_trip);
  g_test_add_func ("/properties/absurd-numbers", test_absurd_numbers);
}
