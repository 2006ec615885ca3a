/* A sampled profile for each thread. Running and waiting are in time order, other metrics summed.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/query/paths.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/extract.h"
#include "formats/io/import.h"
#include "formats/io/json-writer.h"
#include "formats/speedscope/speedscope-write.h"

/* speedscope tells its own files by this. */
#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

typedef struct
{
  StkThreadId thread;
  StkPathId path;
  gint64 weight;
} Sample;

/* Neighbours with the same stack become one. Fails on a negative weight. */
static GArray *
list_samples (const StkExtract *extract, const StkPaths *paths, GError **error)
{
  g_autoptr (GArray) samples = g_array_new (FALSE, FALSE, sizeof (Sample));

  for (guint i = 0; i < extract->rows->len;)
    {
      Sample *last = samples->len > 0 ? &g_array_index (samples, Sample, samples->len - 1) : NULL;
      Sample sample;
      const StkExtractRow *row = stk_extract_take (extract, &i, &sample.weight, 1);

      if (sample.weight < 0)
        {
          g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                               _ ("speedscope cannot show negative values; export as pprof"));
          return NULL;
        }
      sample.thread = row->thread;
      sample.path = paths->of_stack[row->stack];
      if (last != NULL && last->thread == sample.thread && last->path == sample.path)
        stk_accumulate (&last->weight, sample.weight);
      else
        g_array_append_val (samples, sample);
    }
  return g_steal_pointer (&samples);
}

/* A frame's index is its function's id. */
static void
write_frames (StkJsonWriter *json, const StkProfile *profile)
{
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    {
      stk_json_open_object (json, NULL);
      stk_json_put_string (json, "name", stk_function_get_plain_name (profile, id));
      if (*stk_function_get_file (profile, id) != '\0')
        stk_json_put_string (json, "file", stk_function_get_file (profile, id));
      if (profile->functions[id].line != 0)
        stk_json_put_integer (json, "line", profile->functions[id].line);
      stk_json_close_object (json);
    }
}

static void
write_stacks (StkJsonWriter *json, const StkPaths *paths, const Sample *samples, guint n_samples)
{
  g_autoptr (GArray) functions = g_array_new (FALSE, FALSE, sizeof (StkFunctionId));

  for (guint i = 0; i < n_samples && json->output.error == NULL; i++)
    {
      g_array_set_size (functions, 0);
      for (StkPathId path = samples[i].path; path != 0; path = paths->parents[path])
        g_array_append_val (functions, paths->functions[path]);
      stk_json_open_array (json, NULL);
      for (guint j = functions->len; j-- > 0;)
        stk_json_put_integer (json, NULL, g_array_index (functions, StkFunctionId, j));
      stk_json_close_array (json);
    }
}

static void
write_thread (StkJsonWriter *json,
              const char *name,
              StkUnit unit,
              const StkPaths *paths,
              const Sample *samples,
              guint n_samples)
{
  gint64 total = 0;

  stk_json_open_object (json, NULL);
  stk_json_put_string (json, "type", "sampled");
  stk_json_put_string (json, "name", name);
  stk_json_put_string (json, "unit",
                       unit == STK_UNIT_NANOSECONDS ? "nanoseconds"
                       : unit == STK_UNIT_BYTES     ? "bytes"
                                                    : "none");
  stk_json_open_array (json, "samples");
  write_stacks (json, paths, samples, n_samples);
  stk_json_close_array (json);
  stk_json_open_array (json, "weights");
  for (guint i = 0; i < n_samples; i++)
    {
      stk_json_put_integer (json, NULL, samples[i].weight);
      stk_accumulate (&total, samples[i].weight);
    }
  stk_json_close_array (json);
  stk_json_put_integer (json, "startValue", 0);
  stk_json_put_integer (json, "endValue", total);
  stk_json_close_object (json);
}

static void
write_threads (StkJsonWriter *json,
               const StkProfile *profile,
               const StkMetric *metric,
               const StkPaths *paths,
               const GArray *samples)
{
  const Sample *all = (const Sample *) samples->data;

  if (samples->len == 0)
    write_thread (json, metric->name, metric->unit, paths, NULL, 0);
  for (guint first = 0, end = 0; first < samples->len; first = end)
    {
      g_autofree char *name = stk_thread_describe (profile, all[first].thread);

      while (end < samples->len && all[end].thread == all[first].thread)
        end++;
      write_thread (json, all[first].thread != 0 ? name : metric->name, metric->unit, paths,
                    all + first, end - first);
    }
}

gboolean
stk_speedscope_write (const StkExport *export, GError **error)
{
  const StkMetric *metric = stk_metric_find (export->profile, export->selection->metric, NULL);
  gboolean is_timed = metric->topic == STK_TOPIC_CPU || metric->topic == STK_TOPIC_WAITING;
  g_autoptr (StkExtract) extract =
      stk_extract_new (export, &metric, 1, is_timed ? STK_EXTRACT_TIMES : 0, error);
  g_autoptr (StkPaths) paths = extract != NULL ? stk_paths_get (extract->profile, NULL) : NULL;
  g_autoptr (GArray) samples = extract != NULL ? list_samples (extract, paths, error) : NULL;
  StkJsonWriter json;

  if (samples == NULL)
    return FALSE;
  stk_json_start (&json, export);
  stk_json_put_string (&json, "$schema", SCHEMA);
  stk_json_put_string (&json, "exporter", "stoker@" STK_VERSION);
  stk_json_put_string (&json, "name", export->title != NULL ? export->title : metric->name);
  stk_json_open_object (&json, STK_NOTE_KEY);
  stk_json_put_string (&json, "metric", metric->name);
  stk_json_close_object (&json);
  stk_json_open_object (&json, "shared");
  stk_json_open_array (&json, "frames");
  write_frames (&json, extract->profile);
  stk_json_close_array (&json);
  stk_json_close_object (&json);
  stk_json_open_array (&json, "profiles");
  write_threads (&json, extract->profile, metric, paths, samples);
  stk_json_close_array (&json);
  return stk_json_finish (&json, error);
}
