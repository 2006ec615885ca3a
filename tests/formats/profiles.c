#include "formats/profiles.h"

#include "analysis/metrics/metric.h"
#include "analysis/query/names.h"
#include "fuzz/checks.h"

StkProfile *
load_path (const char *path)
{
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_path (path, NULL, NULL, &error);

  g_assert_no_error (error);
  return profile;
}

StkProfile *
load_bytes (GBytes *bytes)
{
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_bytes (bytes, NULL, NULL, &error);

  g_assert_no_error (error);
  keep_seed (get_target_name (profile), g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
  return profile;
}

StkProfile *
load_text (const char *text)
{
  g_autoptr (GBytes) bytes = g_bytes_new (text, strlen (text));

  return load_bytes (bytes);
}

StkProfile *
load_json (const char *text)
{
  g_autofree char *json = g_strdelimit (g_strdup (text), "'", '"');

  return load_text (json);
}

void
assert_bytes_refused (GBytes *bytes, StkError code, const char *words)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (stk_load_bytes (bytes, NULL, NULL, &error));
  g_assert_error (error, STK_ERROR, (int) code);
  stk_assert_contains (error->message, words);
  g_assert_null (strchr (error->message, '\n'));
}

void
assert_refused (const char *json_or_text, StkError code, const char *words)
{
  g_autoptr (GBytes) bytes =
      g_bytes_new_take (g_strdelimit (g_strdup (json_or_text), "'", '"'), strlen (json_or_text));

  assert_bytes_refused (bytes, code, words);
}

GBytes *
read_fixture (const char *name)
{
  g_autofree char *path = g_build_filename ("tests/formats/fixtures", name, NULL);
  char *contents;
  gsize size;

  g_assert_true (g_file_get_contents (stk_test_source (path), &contents, &size, NULL));
  return g_bytes_new_take (contents, size);
}

StkProfile *
load_fixture (const char *name)
{
  g_autoptr (GBytes) bytes = read_fixture (name);

  return load_bytes (bytes);
}

GBytes *
gzip (GBytes *bytes)
{
  g_autoptr (GZlibCompressor) compressor = g_zlib_compressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP, 1);
  g_autoptr (GOutputStream) memory = g_memory_output_stream_new_resizable ();
  g_autoptr (GOutputStream) stream =
      g_converter_output_stream_new (memory, G_CONVERTER (compressor));

  g_assert_true (g_output_stream_write_all (stream, g_bytes_get_data (bytes, NULL),
                                            g_bytes_get_size (bytes), NULL, NULL, NULL));
  g_assert_true (g_output_stream_close (stream, NULL, NULL));
  return g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (memory));
}

GBytes *
export_bytes (const StkProfile *profile,
              const char *format,
              const StkSelection *selection,
              gboolean only_metric)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GError) error = NULL;
  StkExport export = { profile, selection != NULL ? selection : all, only_metric,
                       "a <title> & \"more\"\n", stream };

  stk_export_to_stream (stk_format_find (format), &export, &error);
  g_assert_no_error (error);
  g_assert_false (g_output_stream_is_closed (stream));
  g_output_stream_close (stream, NULL, NULL);
  return g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
}

gint64
get_total (const StkProfile *profile, const char *metric)
{
  g_autoptr (StkSelection) selection = stk_selection_new (metric);
  g_autoptr (GError) error = NULL;
  StkTotal total;

  stk_metric_get_total (profile, selection, &total, NULL, &error);
  g_assert_no_error (error);
  return total.value;
}

static int
compare_lines (const void *a, const void *b)
{
  return strcmp (*(char *const *) a, *(char *const *) b);
}

char *
describe_selection (const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (GBytes) bytes = export_bytes (profile, "folded", selection, TRUE);
  gsize size = g_bytes_get_size (bytes);
  g_autofree char *text =
      g_strndup (size > 0 ? g_bytes_get_data (bytes, NULL) : "", MAX (size, 1) - 1);
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  qsort (lines, g_strv_length (lines), sizeof *lines, compare_lines);
  return g_strjoinv ("|", lines);
}

char *
describe_stacks (const StkProfile *profile, const char *metric)
{
  g_autoptr (StkSelection) selection = stk_selection_new (metric);

  return describe_selection (profile, selection);
}

char *
describe_all (const StkProfile *profile)
{
  GString *text = g_string_new (NULL);
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

  for (guint i = 0; i < n_metrics; i++)
    {
      g_autofree char *stacks = describe_stacks (profile, metrics[i].name);

      g_string_append_printf (text, "%s: %s\n", metrics[i].name, stacks);
    }
  return g_string_free (text, FALSE);
}

char *
describe_threads (const StkProfile *profile)
{
  GString *text = g_string_new (NULL);

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " %s",
                            id > 1 ? "|" : "", profile->processes[profile->threads[id].process].pid,
                            profile->threads[id].tid, stk_thread_get_name (profile, id));
  return g_string_free (text, FALSE);
}

gboolean
has_notice (const StkProfile *profile, const char *kind)
{
  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return TRUE;
  return FALSE;
}
