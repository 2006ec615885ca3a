/* Protocol buffers that follow each other merge, so the profile is packed a record at a time. */
#include "analysis/units.h"
#include "formats/extract.h"
#include "formats/format-list.h"
#include "formats/import.h"
#include "formats/output.h"
#include "formats/pprof-names.h"
#include "pprof.pb-c.h"

#define GZIP_LEVEL 3
#define N_LABELS 4

typedef struct
{
  const StkProfile *profile; /* whose ids of strings, modules and frames the file keeps */
  StkOutput output;
  GPtrArray *more_strings;
  StkIdMap functions; /* pprof has one for each function and file */
  gint64 label_keys[N_LABELS];
} Writer;

static void
write_part (Writer *self, const Pprof__Profile *part)
{
  GString *bytes = self->output.text;
  gsize start = bytes->len;

  g_string_set_size (bytes, start + pprof__profile__get_packed_size (part));
  pprof__profile__pack (part, (guint8 *) bytes->str + start);
  stk_output_pass_on (&self->output);
}

#define WRITE_RECORD(self, list, record)                                                           \
  G_STMT_START                                                                                     \
  {                                                                                                \
    __auto_type element = (record);                                                                \
    Pprof__Profile part = PPROF__PROFILE__INIT;                                                    \
    part.n_##list = 1;                                                                             \
    part.list = &element;                                                                          \
    write_part (self, &part);                                                                      \
  }                                                                                                \
  G_STMT_END

static gint64
add_string (Writer *self, const char *text)
{
  g_ptr_array_add (self->more_strings, (gpointer) text);
  return self->profile->n_strings + self->more_strings->len - 1;
}

static Pprof__ValueType
get_type (Writer *self, const char *name, StkUnit unit)
{
  Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

  type.name = add_string (self, name);
  type.unit = add_string (self, stk_unit_get_name (unit));
  return type;
}

/* Stores tell what kind of profile they have been given by the type of its period. */
static Pprof__ValueType
get_period_type (Writer *self, const StkMetric *metric)
{
  if (metric->topic == STK_TOPIC_CPU)
    return get_type (self, "cpu", STK_UNIT_NANOSECONDS);
  if (metric->topic == STK_TOPIC_MEMORY || metric->topic == STK_TOPIC_CROSS_THREAD)
    return get_type (self, "space", STK_UNIT_BYTES);
  if (metric->topic == STK_TOPIC_LOCKS)
    return get_type (self, "contentions", STK_UNIT_COUNT);
  return get_type (self, metric->name, metric->unit);
}

static void
write_head (Writer *self, const StkExport *export, const GPtrArray *metrics)
{
  const StkMetric *chosen = stk_metric_find (export->profile, export->selection->metric, NULL);
  const char *frequency = stk_profile_get_property (export->profile, STK_PROPERTY_FREQUENCY);
  gint64 rate_hz = frequency != NULL ? g_ascii_strtoll (frequency, NULL, 10) : 0;
  Pprof__ValueType period_type = get_period_type (self, chosen);
  Pprof__Profile head = PPROF__PROFILE__INIT;
  gint64 from_ns, to_ns;

  for (guint i = 0; i < metrics->len; i++)
    {
      const StkMetric *metric = metrics->pdata[i];
      Pprof__ValueType type =
          get_type (self, stk_pprof_metric_to_type (metric->name), metric->unit);

      WRITE_RECORD (self, sample_types, &type);
      if (metric == chosen)
        head.default_sample_type = type.name;
    }

  stk_selection_get_range (export->selection, export->profile, &from_ns, &to_ns);
  head.duration_ns = to_ns - from_ns;
  if (export->profile->info.started_at_us > 0)
    head.start_ns =
        (gint64) ((guint64) export->profile->info.started_at_us * STK_NS_PER_US + from_ns);
  head.period_type = &period_type;
  head.period = chosen->topic == STK_TOPIC_CPU && rate_hz > 0 ? STK_NS_PER_S / rate_hz : 1;
  write_part (self, &head);
}

static gsize
get_labels (Writer *self, StkThreadId id, Pprof__Label *labels, Pprof__Label **pointers)
{
  const StkThread *thread = &self->profile->threads[id];
  const StkProcess *process = &self->profile->processes[thread->process];
  const gint64 texts[N_LABELS] = { thread->name, process->name };
  const gint64 numbers[N_LABELS] = { 0, 0, thread->tid, process->pid };
  gsize n_labels = 0;

  for (guint i = 0; i < N_LABELS; i++)
    if (texts[i] != 0 || numbers[i] != 0)
      {
        pprof__label__init (&labels[i]);
        labels[i].key = self->label_keys[i];
        labels[i].text = texts[i];
        labels[i].number = numbers[i];
        pointers[n_labels++] = &labels[i];
      }
  return n_labels;
}

static void
write_samples (Writer *self, const StkExtract *extract, guint n_metrics)
{
  static const char *const keys[N_LABELS] = { "thread", "process", "tid", "pid" };
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autofree gint64 *values = g_new (gint64, n_metrics);
  Pprof__Sample sample = PPROF__SAMPLE__INIT;
  Pprof__Label labels[N_LABELS], *label_pointers[N_LABELS];

  for (guint i = 0; i < N_LABELS; i++)
    self->label_keys[i] = add_string (self, keys[i]);
  sample.values = values;
  sample.n_values = n_metrics;
  sample.labels = label_pointers;
  for (guint i = 0; i < extract->rows->len && self->output.error == NULL;)
    {
      const StkExtractRow *row = stk_extract_take (extract, &i, values, n_metrics);

      g_array_set_size (frames, 0);
      for (StkStackId stack = row->stack; stack != 0; stack = self->profile->stacks[stack].parent)
        {
          guint64 id = (guint64) self->profile->stacks[stack].frame + 1;

          g_array_append_val (frames, id);
        }
      sample.locations = (guint64 *) frames->data;
      sample.n_locations = frames->len;
      sample.n_labels = get_labels (self, row->thread, labels, label_pointers);
      WRITE_RECORD (self, samples, &sample);
    }
}

/* Each module is mapped at 0, so that addresses are offsets. pprof takes the first for the program.
 */
static void
write_mappings (Writer *self, gboolean programs)
{
  for (StkModuleId id = 1; id < self->profile->n_modules; id++)
    {
      const StkModule *module = &self->profile->modules[id];
      Pprof__Mapping mapping = PPROF__MAPPING__INIT;

      if (((module->flags & STK_MODULE_PROGRAM) != 0) != programs)
        continue;
      mapping.id = id;
      mapping.end = G_MAXUINT64;
      mapping.path = module->path;
      mapping.build_id = module->build_id;
      mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = TRUE;
      WRITE_RECORD (self, mappings, &mapping);
    }
}

static void
write_location (Writer *self, StkFrameId id)
{
  const StkFrame *frame = &self->profile->frames[id];
  g_autoptr (GPtrArray) lines = g_ptr_array_new_with_free_func (g_free);
  Pprof__Location location = PPROF__LOCATION__INIT;

  for (StkLocationId at = frame->location; at != 0; at = self->profile->locations[at].inlined_into)
    {
      const StkLocation *place = &self->profile->locations[at];
      Pprof__Line line = PPROF__LINE__INIT;

      line.function = stk_id_map_intern (&self->functions, place->function, place->file);
      line.line = place->line;
      g_ptr_array_add (lines, g_memdup2 (&line, sizeof line));
    }
  location.id = (guint64) id + 1;
  location.mapping = frame->module;
  location.address = frame->offset != STK_OFFSET_NONE ? frame->offset : 0;
  location.lines = (Pprof__Line **) lines->pdata;
  location.n_lines = lines->len;
  WRITE_RECORD (self, locations, &location);
}

static void
write_functions (Writer *self)
{
  for (guint32 id = 1; id <= stk_id_map_get_size (&self->functions); id++)
    {
      const StkIdEntry *entry = stk_id_map_get_entry (&self->functions, id);
      Pprof__Function function = PPROF__FUNCTION__INIT;

      function.id = id;
      function.name = self->profile->functions[entry->first].name;
      function.file = (gint64) entry->second;
      WRITE_RECORD (self, functions, &function);
    }
}

static void
write_strings (Writer *self, const char *const *strings, gsize n_strings)
{
  for (gsize i = 0; i < n_strings; i++)
    {
      ProtobufCBinaryData text = { strlen (strings[i]), (guint8 *) strings[i] };

      WRITE_RECORD (self, strings, text);
    }
}

static gboolean
write_profile (const StkExport *export,
               const StkExtract *extract,
               const GPtrArray *metrics,
               GError **error)
{
  g_autoptr (GPtrArray) more_strings = g_ptr_array_new ();
  Writer self = { extract->profile, stk_output_start (export), more_strings };

  stk_id_map_init (&self.functions);
  write_head (&self, export, metrics);
  write_samples (&self, extract, metrics->len);
  write_mappings (&self, TRUE);
  write_mappings (&self, FALSE);
  for (StkFrameId id = 1; id < self.profile->n_frames; id++)
    write_location (&self, id);
  write_functions (&self);
  write_strings (&self, self.profile->strings, self.profile->n_strings);
  write_strings (&self, (const char *const *) more_strings->pdata, more_strings->len);
  stk_id_map_clear (&self.functions);
  return stk_output_finish (&self.output, error);
}

/* Counts go before amounts, as in Go's files. */
static GPtrArray *
choose_metrics (const StkExport *export)
{
  const StkMetric *chosen = stk_metric_find (export->profile, export->selection->metric, NULL);
  GPtrArray *metrics = g_ptr_array_new ();
  guint n_metrics;
  const StkMetric *all = stk_metric_list (export->profile, &n_metrics);

  for (guint i = 0; i < n_metrics; i++)
    if (!export->only_metric || &all[i] == chosen)
      {
        const StkMetric *last = metrics->len > 0 ? metrics->pdata[metrics->len - 1] : NULL;
        gboolean goes_before = last != NULL && last->topic == all[i].topic
                               && all[i].topic != STK_TOPIC_OTHER && last->unit != STK_UNIT_COUNT
                               && all[i].unit == STK_UNIT_COUNT;

        g_ptr_array_insert (metrics, (gint) metrics->len - goes_before, (gpointer) &all[i]);
      }
  return metrics;
}

gboolean
stk_pprof_write (const StkExport *export, GError **error)
{
  g_autoptr (GPtrArray) metrics = choose_metrics (export);
  g_autoptr (StkExtract) extract =
      stk_extract_new (export, (const StkMetric *const *) metrics->pdata, metrics->len, 0, error);
  g_autoptr (GZlibCompressor) compressor = NULL;
  g_autoptr (GOutputStream) stream = NULL;
  StkExport packed = *export;

  if (extract == NULL)
    return FALSE;
  compressor = g_zlib_compressor_new (G_ZLIB_COMPRESSOR_FORMAT_GZIP, GZIP_LEVEL);
  packed.stream = stream = g_converter_output_stream_new (export->stream, G_CONVERTER (compressor));
  g_filter_output_stream_set_close_base_stream (G_FILTER_OUTPUT_STREAM (stream), FALSE);
  return write_profile (&packed, extract, metrics, error)
         && g_output_stream_close (stream, export->cancellable, error);
}
