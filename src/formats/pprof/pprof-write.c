#include "formats/pprof/pprof-write.h"
#include "analysis/query/units.h"
#include "formats/extract.h"
#include "formats/io/import.h"
#include "formats/io/output.h"
#include "formats/io/protobuf.h"
#include "formats/pprof/pprof-schema.h"

#define GZIP_LEVEL 3

typedef struct
{
  const StkProfile *profile; /* whose ids of modules and frames the file keeps */
  StkOutput output;
  GString *record;
  GPtrArray *strings;
  guint32 *string_indices; /* by the profile's ids; 0 until the string is used */
  StkIdMap functions;      /* pprof has one for each function and file */
} Writer;

static void
write_record (Writer *self, guint field)
{
  stk_proto_add_bytes (self->output.text, field, self->record->str, self->record->len);
  g_string_truncate (self->record, 0);
  stk_output_pass_on (&self->output);
}

static guint64
add_string (Writer *self, const char *text)
{
  g_ptr_array_add (self->strings, (gpointer) text);
  return self->strings->len - 1;
}

static guint64
use_string (Writer *self, StkStringId id)
{
  if (id != 0 && self->string_indices[id] == 0)
    self->string_indices[id] = add_string (self, self->profile->strings[id]);
  return self->string_indices[id];
}

/* Returns the index of its name. */
static guint64
write_type (Writer *self, guint field, const char *name, StkUnit unit)
{
  StkProtoNumbers type = { 0 };

  type.of[STK_PPROF_TYPE_NAME] = add_string (self, name);
  type.of[STK_PPROF_TYPE_UNIT] = add_string (self, stk_unit_get_name (unit));
  stk_proto_add_message (self->output.text, field, &type);
  return type.of[STK_PPROF_TYPE_NAME];
}

/* Stores tell what kind of profile they have been given by the type of its period. */
static void
write_period_type (Writer *self, const StkMetric *metric)
{
  if (metric->topic == STK_TOPIC_CPU)
    write_type (self, STK_PPROF_PERIOD_TYPE, "cpu", STK_UNIT_NANOSECONDS);
  else if (metric->topic == STK_TOPIC_MEMORY || metric->topic == STK_TOPIC_CROSS_THREAD)
    write_type (self, STK_PPROF_PERIOD_TYPE, "space", STK_UNIT_BYTES);
  else if (metric->topic == STK_TOPIC_LOCKS)
    write_type (self, STK_PPROF_PERIOD_TYPE, "contentions", STK_UNIT_COUNT);
  else
    write_type (self, STK_PPROF_PERIOD_TYPE, metric->name, metric->unit);
}

static void
write_head (Writer *self, const StkExport *export, const GPtrArray *metrics)
{
  const StkMetric *chosen = stk_metric_find (export->profile, export->selection->metric, NULL);
  StkProtoNumbers head = { 0 };
  gint64 from_ns, to_ns;

  for (guint i = 0; i < metrics->len; i++)
    {
      const StkMetric *metric = metrics->pdata[i];
      guint64 name = write_type (self, STK_PPROF_SAMPLE_TYPE,
                                 stk_pprof_metric_to_type (metric->name), metric->unit);

      if (metric == chosen)
        head.of[STK_PPROF_DEFAULT_SAMPLE_TYPE] = name;
    }
  write_period_type (self, chosen);

  stk_selection_get_range (export->selection, export->profile, &from_ns, &to_ns);
  head.of[STK_PPROF_DURATION_NS] = to_ns - from_ns;
  if (export->profile->info.started_at_us > 0)
    head.of[STK_PPROF_START_NS] =
        (guint64) export->profile->info.started_at_us * STK_NS_PER_US + from_ns;
  head.of[STK_PPROF_PERIOD] =
      chosen->topic == STK_TOPIC_CPU ? stk_get_sampling_period (export->profile, 1) : 1;
  stk_proto_add_numbers (self->output.text, &head);
}

/* @first_key is the first of the strings "thread", "process", "tid" and "pid". */
static void
add_labels (Writer *self, GString *sample, StkThreadId id, guint64 first_key)
{
  const StkThread *thread = &self->profile->threads[id];
  const StkProcess *process = &self->profile->processes[thread->process];
  const guint64 contents[] = { use_string (self, thread->name), use_string (self, process->name),
                               thread->tid, process->pid };

  for (guint i = 0; i < G_N_ELEMENTS (contents); i++)
    if (contents[i] != 0)
      {
        StkProtoNumbers label = { .of[STK_PPROF_LABEL_KEY] = first_key + i };

        label.of[i < 2 ? STK_PPROF_LABEL_TEXT : STK_PPROF_LABEL_NUMBER] = contents[i];
        stk_proto_add_message (sample, STK_PPROF_SAMPLE_LABEL, &label);
      }
}

static void
write_samples (Writer *self, const StkExtract *extract, guint n_metrics)
{
  g_autoptr (GString) packed = g_string_new (NULL);
  g_autofree gint64 *values = g_new (gint64, n_metrics);
  guint64 first_key = add_string (self, "thread");

  add_string (self, "process");
  add_string (self, "tid");
  add_string (self, "pid");
  for (guint i = 0; i < extract->rows->len && self->output.error == NULL;)
    {
      const StkExtractRow *row = stk_extract_take (extract, &i, values, n_metrics);

      g_string_truncate (packed, 0);
      for (StkStackId stack = row->stack; stack != 0; stack = self->profile->stacks[stack].parent)
        stk_proto_add_varint (packed, self->profile->stacks[stack].frame);
      stk_proto_add_bytes (self->record, STK_PPROF_SAMPLE_LOCATIONS, packed->str, packed->len);

      g_string_truncate (packed, 0);
      for (guint metric = 0; metric < n_metrics; metric++)
        stk_proto_add_varint (packed, values[metric]);
      stk_proto_add_bytes (self->record, STK_PPROF_SAMPLE_VALUES, packed->str, packed->len);
      add_labels (self, self->record, row->thread, first_key);
      write_record (self, STK_PPROF_SAMPLE);
    }
}

/* Each module is mapped at 0, so that addresses are offsets. */
static void
write_mappings (Writer *self, gboolean programs)
{
  for (StkModuleId id = 1; id < self->profile->n_modules; id++)
    {
      const StkModule *module = &self->profile->modules[id];
      StkProtoNumbers mapping = { {
          [STK_PPROF_ID] = id,
          [STK_PPROF_MAPPING_END] = G_MAXUINT64,
          [STK_PPROF_MAPPING_PATH] = use_string (self, module->path),
          [STK_PPROF_MAPPING_BUILD_ID] = use_string (self, module->build_id),
          [STK_PPROF_MAPPING_HAS_FUNCTIONS] = TRUE,
          [STK_PPROF_MAPPING_HAS_FILES] = TRUE,
          [STK_PPROF_MAPPING_HAS_LINES] = TRUE,
          [STK_PPROF_MAPPING_HAS_INLINES] = TRUE,
      } };

      if (((module->flags & STK_MODULE_PROGRAM) != 0) == programs)
        stk_proto_add_message (self->output.text, STK_PPROF_MAPPING, &mapping);
    }
}

static void
write_location (Writer *self, StkFrameId id)
{
  const StkFrame *frame = &self->profile->frames[id];
  /* Where the kernel lies is a secret of the machine's. */
  gboolean is_kernel = self->profile->modules[frame->module].flags & STK_MODULE_KERNEL;
  StkProtoNumbers location = { {
      [STK_PPROF_ID] = id,
      [STK_PPROF_LOCATION_MAPPING] = frame->module,
      [STK_PPROF_LOCATION_ADDRESS] =
          frame->offset != STK_OFFSET_NONE && !is_kernel ? frame->offset : 0,
  } };

  stk_proto_add_numbers (self->record, &location);
  for (StkLocationId at = frame->location; at != 0; at = self->profile->locations[at].inlined_into)
    {
      const StkLocation *place = &self->profile->locations[at];
      StkProtoNumbers line = { {
          [STK_PPROF_LINE_FUNCTION] =
              stk_id_map_intern (&self->functions, place->function, place->file),
          [STK_PPROF_LINE_NUMBER] = place->line,
      } };

      stk_proto_add_message (self->record, STK_PPROF_LOCATION_LINE, &line);
    }
  write_record (self, STK_PPROF_LOCATION);
}

static void
write_functions (Writer *self)
{
  for (guint32 id = 1; id <= stk_id_map_get_size (&self->functions); id++)
    {
      const StkIdEntry *entry = stk_id_map_get_entry (&self->functions, id);
      StkProtoNumbers function = { {
          [STK_PPROF_ID] = id,
          [STK_PPROF_FUNCTION_NAME] =
              use_string (self, self->profile->functions[entry->first].name),
          [STK_PPROF_FUNCTION_FILE] = use_string (self, entry->second),
          [STK_PPROF_FUNCTION_FIRST_LINE] = self->profile->functions[entry->first].line,
      } };

      stk_proto_add_numbers (self->record, &function);
      write_record (self, STK_PPROF_FUNCTION);
    }
}

static void
write_strings (Writer *self)
{
  for (guint i = 0; i < self->strings->len; i++)
    {
      g_string_append (self->record, self->strings->pdata[i]);
      write_record (self, STK_PPROF_STRING);
    }
}

static gboolean
write_profile (const StkExport *export,
               const StkExtract *extract,
               const GPtrArray *metrics,
               GError **error)
{
  g_autoptr (GPtrArray) strings = g_ptr_array_new ();
  g_autofree guint32 *string_indices = g_new0 (guint32, extract->profile->n_strings);
  g_autoptr (GString) record = g_string_new (NULL);
  Writer self = { extract->profile, stk_output_start (export), record, strings, string_indices };

  add_string (&self, "");
  stk_id_map_init (&self.functions);
  write_head (&self, export, metrics);
  write_samples (&self, extract, metrics->len);
  /* pprof takes the first mapping for the program. */
  write_mappings (&self, TRUE);
  write_mappings (&self, FALSE);
  for (StkFrameId id = 1; id < self.profile->n_frames; id++)
    write_location (&self, id);
  write_functions (&self);
  write_strings (&self);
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
