#include "fuzz/checks.h"

#include "analysis/findings/findings.h"
#include "analysis/findings/quality.h"
#include "analysis/heap/heap.h"
#include "analysis/locks/locks.h"
#include "analysis/timeline/mark-lanes.h"
#include "analysis/timeline/timeline.h"
#include "analysis/trees/call-tree.h"
#include "analysis/trees/functions.h"
#include "base/text.h"
#include "formats/export.h"
#include "formats/load.h"

#define MAX_SEED_SIZE (32 << 10)
#define N_BINS 5

static void
check_field (const StkProfile *profile, StkTableId table, const StkField *field)
{
  guint32 n_rows, n_targets = field->target;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

  if (field->kind == STK_FIELD_ID)
    stk_profile_get_rows (profile, field->target, &n_targets);
  for (guint32 i = 0; i < n_rows; i++)
    {
      guint64 value = stk_field_get (field, rows + i * stk_table_schemas[table].row_size);

      if (field->kind == STK_FIELD_DURATION)
        g_assert_cmpint ((gint64) value, >=, 0);
      else if (field->kind == STK_FIELD_ID && field->target == table)
        g_assert_cmpuint (value, <, MAX (i, 1));
      else if (field->kind == STK_FIELD_ID || field->kind == STK_FIELD_ENUM)
        g_assert_cmpuint (value, <, n_targets);
    }
}

void
check_profile (const StkProfile *profile)
{
  for (StkStringId id = 0; id < profile->n_strings; id++)
    g_assert_true (stk_text_is_clean (profile->strings[id], strlen (profile->strings[id])));
  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
      check_field (profile, table, &stk_table_schemas[table].fields[i]);
  for (StkStackId id = 1; id < profile->n_stacks; id++)
    g_assert_cmpuint (profile->stacks[id].frame, !=, 0);
}

GOutputStream *
new_small_stream (void)
{
  return g_memory_output_stream_new (g_malloc (MAX_SEED_SIZE), MAX_SEED_SIZE, NULL, g_free);
}

static void
query_stacks (const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  g_autoptr (StkFunctionList) functions = stk_function_list_new (profile, selection, NULL, NULL);

  g_assert_nonnull (tree);
  if (functions->rows->len > 0)
    stk_function_details_free (stk_function_details_new (
        profile, selection, g_array_index (functions->rows, StkFunctionCost, 0).function, NULL,
        NULL));
}

static void
query_findings (const StkProfile *profile, const StkSelection *selection)
{
  g_ptr_array_unref (stk_findings_new (profile, selection, NULL, NULL));
  g_ptr_array_unref (stk_quality_notes_new (profile, NULL, NULL));
}

static void
query_heap_and_locks (const StkProfile *profile, const StkSelection *selection)
{
  G_GNUC_UNUSED g_autoptr (StkLockReport) locks =
      stk_lock_report_new (profile, selection, NULL, NULL);
  g_autoptr (StkHeapReport) heap = stk_heap_report_new (profile, selection, NULL, NULL, NULL);

  if (heap != NULL)
    stk_heap_chart_free (stk_heap_chart_new (heap, selection, 3, N_BINS, NULL, NULL));
}

static void
query_timeline (const StkProfile *profile, const StkSelection *selection)
{
  StkBins bins = { selection->from_ns, profile->info.duration_ns, N_BINS };
  StkStateBin states[N_BINS];
  double values[N_BINS];

  if (bins.from_ns < 0)
    bins.from_ns = 0;
  if (bins.to_ns <= bins.from_ns)
    return;
  stk_timeline_bin_states (profile, profile->n_threads - 1, &bins, states);
  stk_timeline_bin_heap (profile, &bins, values);
  stk_timeline_bin_counter (profile, profile->n_counters - 1, &bins, values);
  g_array_unref (stk_mark_lanes_list (profile, profile->n_threads - 1, 0, &bins));
  g_array_unref (stk_chart_layout (profile, selection, profile->n_threads - 1, &bins, 8));
}

/* What we write, we can read. Folded stacks have no header, and may be empty or look like other
 * text. */
static void
check_written (const StkFormat *format, GMemoryOutputStream *stream)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (g_memory_output_stream_get_data (stream),
                                                 g_memory_output_stream_get_data_size (stream));
  g_autoptr (StkProfile) again = NULL;
  g_autoptr (GError) error = NULL;

  if (format->read == NULL || g_str_equal (format->name, "folded"))
    return;
  again = stk_load_bytes (bytes, NULL, NULL, &error);
  g_assert_no_error (error);
  g_assert_cmpstr (again->format, ==, format->name);
}

void
use_profile (const StkProfile *profile, gsize choice)
{
  static const struct
  {
    const char *writer;
    void (*query) (const StkProfile *profile, const StkSelection *selection);
  } uses[] = {
    { "folded" },
    { "svg" },
    { "pprof" },
    { "firefox" },
    { "speedscope" },
    { "syscap" },
    { "stoker" },
    { .query = query_stacks },
    { .query = query_findings },
    { .query = query_heap_and_locks },
    { .query = query_timeline },
  };
  gsize use = choice % G_N_ELEMENTS (uses), variant = choice / G_N_ELEMENTS (uses);
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (profile, &n_metrics);
  g_autoptr (StkSelection) selection =
      stk_selection_new (n_metrics > 0 ? metrics[variant / 2 % n_metrics].name : NULL);
  g_autoptr (GOutputStream) stream = new_small_stream ();

  if (variant % 2 == 1)
    {
      selection->from_ns = profile->info.duration_ns / 3;
      stk_selection_add_pattern (selection, STK_TRANSFORM_FOLD_RECURSION, NULL, NULL);
    }
  if (uses[use].query != NULL)
    uses[use].query (profile, selection);
  else if (stk_export_to_stream (stk_format_find (uses[use].writer),
                                 &(StkExport){ profile, selection, .stream = stream }, NULL))
    check_written (stk_format_find (uses[use].writer), G_MEMORY_OUTPUT_STREAM (stream));
}

void
check_loading (const guint8 *data, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = stk_load_bytes (bytes, NULL, NULL, &error);

  g_assert_true ((profile == NULL) == (error != NULL));
  if (profile == NULL)
    g_assert_true (stk_text_is_clean (error->message, strlen (error->message)));
  else
    {
      check_profile (profile);
      use_profile (profile, size);
    }
}

void
keep_seed (const char *target, gconstpointer data, gsize size)
{
  const char *root = g_getenv ("STK_FUZZ_SEEDS");

  if (root != NULL && size <= MAX_SEED_SIZE)
    {
      g_autofree char *name = g_compute_checksum_for_data (G_CHECKSUM_SHA1, data, size);
      g_autofree char *folder = g_build_filename (root, target, NULL);
      g_autofree char *path = g_build_filename (folder, name, NULL);

      g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
      g_assert_true (
          g_file_set_contents_full (path, data, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    }
}

const char *
get_target_name (const StkProfile *profile)
{
  return g_str_equal (profile->format, "heapprofile") ? "cpuprofile" : profile->format;
}
