/* The Firefox Profiler's processed format. It upgrades old versions as it loads them, so this is
 * the oldest that has shared tables and lets a counter say how it is to be drawn.
 */
#include "config.h"

#include <math.h>

#include "analysis/query/names.h"
#include "base/arithmetic.h"
#include "formats/extract.h"
#include "formats/firefox/firefox-tables.h"
#include "formats/firefox/firefox-write.h"
#include "formats/io/import.h"

#define MS_DECIMALS 6

typedef struct
{
  gint64 time_ns;
  gint64 values[2]; /* the weight, and the CPU time */
  guint32 stack;
} Sample;

typedef struct
{
  const StkExport *export;
  const StkExtract *extract;
  const StkProfile *profile;
  const StkMetric *metrics[2];
  guint n_metrics;
  gboolean has_times;
  StkJsonWriter *json;
  guint32 *stack_rows;
  StkIdMap categories; /* of marks */
  GArray *threads;     /* those that are written, in order */
} Writer;

static void
write_ms (StkJsonWriter *json, const char *key, gint64 time_ns)
{
  if (time_ns == STK_TIME_OPEN)
    stk_json_put_literal (json, key, "null");
  else
    stk_json_put_decimal (json, key, time_ns, MS_DECIMALS);
}

static void
write_pid (Writer *self, StkProcessId process)
{
  g_autofree char *pid =
      g_strdup_printf ("%" G_GINT64_FORMAT, self->profile->processes[process].pid);

  stk_json_put_string (self->json, "pid", pid);
}

static void
write_category (StkJsonWriter *json, const char *name, const char *colour)
{
  stk_json_open_object (json, NULL);
  stk_json_put_string (json, "name", name);
  stk_json_put_string (json, "color", colour);
  stk_json_put_literal (json, "subcategories", "[\"Other\"]");
  stk_json_close_object (json);
}

static void
write_meta (Writer *self)
{
  static const char *const constants[][2] = {
    { "preprocessedProfileVersion", "62" },
    { "version", "33" },
    { "processType", "0" },
    { "stackwalk", "1" },
    { "symbolicated", "true" },
    { "importedFrom", "\"Stoker\"" },
    { "usesOnlyOneStackType", "true" },
    { "sourceCodeIsNotOnSearchfox", "true" },
    { "sampleUnits", "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}" },
    { "markerSchema",
      "[{\"name\":\"Mark\",\"display\":[\"marker-chart\",\"marker-table\"],"
      "\"chartLabel\":\"{marker.data.name}\",\"tableLabel\":\"{marker.data.name}\","
      "\"fields\":[{\"key\":\"name\",\"label\":\"Message\",\"format\":\"string\"}]}]" },
  };
  static const char *const categories[STK_FIREFOX_N_CATEGORIES][2] = {
    { "Other", "grey" }, { "Program", "yellow" }, { "Kernel", "orange" }, { "JIT", "green" }
  };
  const StkProfile *whole = self->export->profile;
  StkJsonWriter *json = self->json;

  stk_json_open_object (json, "meta");
  for (guint i = 0; i < G_N_ELEMENTS (constants); i++)
    stk_json_put_literal (json, constants[i][0], constants[i][1]);
  stk_json_put_string (json, "product",
                       self->export->title != NULL ? self->export->title : "Stoker");
  write_ms (json, "interval", stk_get_sampling_period (whole, STK_NS_PER_MS));
  stk_json_put_decimal (json, "startTime", whole->info.started_at_us, 3);
  stk_json_open_object (json, STK_NOTE_KEY);
  stk_json_put_string (json, "metric", self->metrics[0]->name);
  if (!self->has_times)
    stk_json_put_literal (json, "times", "false");
  stk_json_close_object (json);

  stk_json_open_array (json, "categories");
  for (guint i = 0; i < G_N_ELEMENTS (categories); i++)
    write_category (json, categories[i][0], categories[i][1]);
  for (guint32 i = 0; i < self->profile->n_marks; i++)
    {
      StkStringId name = self->profile->marks[i].category;
      guint32 *category = stk_id_map_slot (&self->categories, name, 0);

      if (*category != 0)
        continue;
      *category = STK_FIREFOX_N_CATEGORIES + stk_id_map_get_size (&self->categories) - 1;
      write_category (json, name != 0 ? self->profile->strings[name] : "Marks", "blue");
    }
  stk_json_close_array (json);
  stk_json_close_object (json);
}

static GArray *
take_samples (Writer *self, StkThreadId thread, guint *next_row)
{
  GArray *samples = g_array_new (FALSE, FALSE, sizeof (Sample));
  const GArray *rows = self->extract->rows;

  while (*next_row < rows->len && g_array_index (rows, StkExtractRow, *next_row).thread == thread)
    {
      Sample sample;
      const StkExtractRow *row =
          stk_extract_take (self->extract, next_row, sample.values, self->n_metrics);

      sample.stack = self->stack_rows[row->stack];
      /* The viewer needs a timeline, so mere totals get a millisecond each. */
      sample.time_ns = self->has_times ? row->time_ns : (gint64) samples->len * STK_NS_PER_MS;
      g_array_append_val (samples, sample);
    }
  return samples;
}

static void
write_samples (Writer *self, const Sample *samples, guint32 n_samples)
{
  StkUnit unit = self->metrics[0]->unit;
  StkJsonWriter *json = self->json;

  stk_firefox_open_table (json, "samples", n_samples);
  stk_json_put_string (json, "weightType",
                       unit == STK_UNIT_NANOSECONDS ? "tracing-ms"
                       : unit == STK_UNIT_BYTES     ? "bytes"
                                                    : "samples");
  STK_FIREFOX_COLUMN (json, "stack", n_samples,
                      stk_json_put_integer (json, NULL, samples[i].stack));
  STK_FIREFOX_COLUMN (json, "time", n_samples,
                      stk_json_put_decimal (json, NULL, samples[i].time_ns, MS_DECIMALS));
  STK_FIREFOX_COLUMN (json, "weight", n_samples,
                      stk_json_put_decimal (json, NULL, samples[i].values[0],
                                            unit == STK_UNIT_NANOSECONDS ? MS_DECIMALS : 0));
  if (self->n_metrics > 1)
    STK_FIREFOX_COLUMN (json, "threadCPUDelta", n_samples,
                        stk_json_put_integer (json, NULL, samples[i].values[1]));
  stk_json_close_object (json);
}

static void
write_payload (Writer *self, const StkMark *mark)
{
  stk_json_open_object (self->json, NULL);
  stk_json_put_string (self->json, "type", "Mark");
  stk_json_put_string (self->json, "name", self->profile->strings[mark->message]);
  stk_json_close_object (self->json);
}

static void
write_markers (Writer *self, const StkMark *marks, guint32 n_marks)
{
  StkJsonWriter *json = self->json;

  stk_firefox_open_table (json, "markers", n_marks);
  STK_FIREFOX_COLUMN (json, "name", n_marks, stk_json_put_integer (json, NULL, marks[i].name));
  STK_FIREFOX_COLUMN (json, "startTime", n_marks, write_ms (json, NULL, marks[i].time_ns));
  STK_FIREFOX_COLUMN (json, "endTime", n_marks,
                      write_ms (json, NULL,
                                marks[i].span_ns > 0 ? stk_add (marks[i].time_ns, marks[i].span_ns)
                                                     : STK_TIME_OPEN));
  STK_FIREFOX_COLUMN (json, "phase", n_marks,
                      stk_json_put_integer (json, NULL, marks[i].span_ns > 0));
  STK_FIREFOX_COLUMN (json, "category", n_marks,
                      stk_json_put_integer (
                          json, NULL, stk_id_map_lookup (&self->categories, marks[i].category, 0)));
  STK_FIREFOX_COLUMN (json, "data", n_marks, write_payload (self, &marks[i]));
  stk_json_close_object (json);
}

static void
open_thread (Writer *self, StkThreadId id)
{
  const StkThread *thread = &self->profile->threads[id];
  const StkProcess *process = &self->profile->processes[thread->process];
  const char *name = stk_thread_get_name (self->profile, id);
  StkJsonWriter *json = self->json;

  stk_json_open_object (json, NULL);
  stk_json_put_string (json, "name", *name != '\0' || id != 0 ? name : self->metrics[0]->name);
  stk_json_put_string (json, "processName", self->profile->strings[process->name]);
  write_pid (self, thread->process);
  stk_json_put_integer (json, "tid", thread->tid);
  stk_json_put_literal (json, "isMainThread", thread->tid == process->pid ? "true" : "false");
  stk_json_put_string (json, "processType", "default");
  stk_json_put_literal (json, "pausedRanges", "[]");
  write_ms (json, "registerTime", thread->start_ns);
  write_ms (json, "unregisterTime", thread->end_ns);
  write_ms (json, "processStartupTime", process->start_ns);
  write_ms (json, "processShutdownTime", process->end_ns);
  g_array_append_val (self->threads, id);
}

static int
compare_marks (gconstpointer first, gconstpointer second)
{
  const StkMark *a = first, *b = second;

  return a->thread != b->thread ? STK_COMPARE (a->thread, b->thread)
                                : STK_COMPARE (a->time_ns, b->time_ns);
}

static void
write_threads (Writer *self)
{
  g_autoptr (GArray) marks = g_array_sized_new (FALSE, FALSE, sizeof (StkMark), 1);
  guint next_row = 0, next_mark = 0;

  g_array_append_vals (marks, self->profile->marks, self->profile->n_marks);
  g_array_sort (marks, compare_marks);
  stk_json_open_array (self->json, "threads");
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    {
      g_autoptr (GArray) samples = take_samples (self, id, &next_row);
      guint first_mark = next_mark;

      while (next_mark < marks->len && g_array_index (marks, StkMark, next_mark).thread == id)
        next_mark++;
      if (id == 0 && samples->len == 0 && next_mark == 0 && self->profile->n_threads > 1)
        continue;
      open_thread (self, id);
      write_samples (self, (const Sample *) samples->data, samples->len);
      write_markers (self, &g_array_index (marks, StkMark, first_mark), next_mark - first_mark);
      stk_json_close_object (self->json);
    }
  stk_json_close_array (self->json);
}

/* The viewer adds the changes up again. */
static void
write_change (StkJsonWriter *json, const StkReading *readings, guint32 index)
{
  double change = readings[index].value - (index > 0 ? readings[index - 1].value : 0);
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  stk_json_put_literal (
      json, NULL, g_ascii_formatd (text, sizeof text, "%.15g", isfinite (change) ? change : 0));
}

/* A counter is shown with a thread, if possible one of its process. */
static guint *
find_host_threads (Writer *self)
{
  guint *of_process = g_new0 (guint, self->profile->n_processes);

  for (guint i = self->threads->len; i-- > 0;)
    of_process[self->profile->threads[g_array_index (self->threads, StkThreadId, i)].process] = i;
  return of_process;
}

static void
write_counter (Writer *self, const guint *hosts, const StkReading *readings, guint32 n_readings)
{
  const StkCounter *counter = &self->profile->counters[readings->counter];
  guint host = hosts[counter->process];
  StkJsonWriter *json = self->json;

  stk_json_open_object (json, NULL);
  stk_json_put_string (json, "description", "");
  stk_json_put_string (json, "name", self->profile->strings[counter->name]);
  stk_json_put_string (json, "category", self->profile->strings[counter->category]);
  write_pid (self,
             self->profile->threads[g_array_index (self->threads, StkThreadId, host)].process);
  stk_json_put_integer (json, "mainThreadIndex", host);
  stk_json_open_object (json, "display");
  stk_json_put_string (json, "graphType", "line-accumulated");
  stk_json_put_string (json, "unit", counter->unit == STK_UNIT_BYTES ? "bytes" : "");
  stk_json_put_string (json, "color", "orange");
  stk_json_put_literal (json, "markerSchemaLocation", "null");
  stk_json_put_integer (json, "sortWeight", 50);
  stk_json_put_string (json, "label", self->profile->strings[counter->name]);
  stk_json_close_object (json);
  stk_firefox_open_table (json, "samples", n_readings);
  STK_FIREFOX_COLUMN (json, "time", n_readings, write_ms (json, NULL, readings[i].time_ns));
  STK_FIREFOX_COLUMN (json, "count", n_readings, write_change (json, readings, i));
  stk_json_close_object (json);
  stk_json_close_object (json);
}

static int
compare_readings (gconstpointer first, gconstpointer second)
{
  const StkReading *a = first, *b = second;

  return a->counter != b->counter ? STK_COMPARE (a->counter, b->counter)
                                  : STK_COMPARE (a->time_ns, b->time_ns);
}

static void
write_counters (Writer *self)
{
  g_autoptr (GArray) sorted = g_array_new (FALSE, FALSE, sizeof (StkReading));
  g_autofree guint *hosts = find_host_threads (self);
  const StkReading *readings;

  g_array_append_vals (sorted, self->profile->readings, self->profile->n_readings);
  g_array_sort (sorted, compare_readings);
  readings = (const StkReading *) sorted->data;
  stk_json_open_array (self->json, "counters");
  for (guint first = 0, end = 0; first < sorted->len; first = end)
    {
      while (end < sorted->len && readings[end].counter == readings[first].counter)
        end++;
      write_counter (self, hosts, readings + first, end - first);
    }
  stk_json_close_array (self->json);
}

/* The viewer expects samples to be counted, with CPU time beside them. */
static void
choose_metrics (Writer *self)
{
  const StkProfile *profile = self->export->profile;
  const StkMetric *chosen = stk_metric_find (profile, self->export->selection->metric, NULL);
  const StkMetric *samples = stk_metric_find (profile, STK_METRIC_SAMPLES, NULL);
  const StkMetric *cpu = stk_metric_find (profile, STK_METRIC_CPU, NULL);

  if (chosen == cpu && samples != NULL && !self->export->only_metric)
    chosen = samples;
  self->metrics[self->n_metrics++] = chosen;
  if (cpu != NULL
      && (chosen->topic == STK_TOPIC_CPU || g_str_equal (chosen->name, STK_METRIC_WALL)))
    self->metrics[self->n_metrics++] = cpu;
}

gboolean
stk_firefox_write (const StkExport *export, GError **error)
{
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (StkThreadId));
  g_autoptr (StkExtract) extract = NULL;
  Writer self = { export, .has_times = (export->profile->info.data & STK_DATA_TIMES) != 0,
                  .threads = threads };
  StkJsonWriter json;

  choose_metrics (&self);
  self.extract = extract = stk_extract_new (export, self.metrics, self.n_metrics,
                                            STK_EXTRACT_TIMES | STK_EXTRACT_TIMELINE, error);
  if (extract == NULL)
    return FALSE;

  stk_json_start (&json, export);
  self.json = &json;
  self.profile = extract->profile;
  stk_id_map_init (&self.categories);
  write_meta (&self);
  self.stack_rows = stk_firefox_write_tables (&json, self.profile);
  write_threads (&self);
  write_counters (&self);
  stk_json_put_literal (&json, "pages", "[]");
  stk_id_map_clear (&self.categories);
  g_free (self.stack_rows);
  return stk_json_finish (&json, error);
}
