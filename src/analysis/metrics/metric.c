#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metric-families.h"
#include "analysis/metrics/metric.h"
#include "analysis/query/units.h"
#include "base/error.h"
#include "base/text.h"

#define FAMILY(name) extern const StkMetricSource stk_metrics_##name[];
STK_METRIC_FAMILIES
#undef FAMILY

#define FAMILY(name) stk_metrics_##name,
static const StkMetricSource *const families[] = { STK_METRIC_FAMILIES };

#define FOR_EACH_SOURCE(source)                                                                    \
  for (guint family = 0; family < G_N_ELEMENTS (families); family++)                               \
    for (const StkMetricSource *(source) = families[family]; (source)->name != NULL; (source)++)

static const char *const default_order[] = {
  STK_METRIC_CPU,     STK_METRIC_SAMPLES,     STK_METRIC_WALL,
  STK_METRIC_OFF_CPU, STK_METRIC_ALLOC_BYTES, STK_METRIC_LOCK_WAIT,
};

typedef struct
{
  GArray *metrics;
  GHashTable *by_name; /* name → index + 1 */
  GStringChunk *names;
  guint *of_column; /* an index into the metrics */
} MetricList;

static const StkMetricSource *
find_source (const char *name)
{
  FOR_EACH_SOURCE (source)
    {
      if (g_str_equal (source->name, name))
        return source;
    }
  return NULL;
}

const char **
stk_metric_list_built_in (void)
{
  GPtrArray *names = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  FOR_EACH_SOURCE (source)
    {
      g_ptr_array_add (names, (gpointer) source->name);
    }
  return (const char **) g_ptr_array_free (names, FALSE);
}

static StkMetric *
look_up (const MetricList *list, const char *name)
{
  guint position = GPOINTER_TO_UINT (g_hash_table_lookup (list->by_name, name));

  return position > 0 ? &g_array_index (list->metrics, StkMetric, position - 1) : NULL;
}

static StkMetric *
add_metric (MetricList *list, const char *name, StkUnit unit)
{
  const StkMetricSource *source = find_source (name);
  const char *kept = g_string_chunk_insert (list->names, name);
  StkMetric metric = { kept, kept, "", unit, STK_TOPIC_OTHER, .additive = TRUE };

  if (source != NULL)
    {
      metric.title = _ (source->title);
      metric.description = _ (source->description);
      metric.topic = source->topic;
      metric.additive = !source->is_level;
    }
  g_array_append_val (list->metrics, metric);
  g_hash_table_insert (list->by_name, (gpointer) kept, GUINT_TO_POINTER (list->metrics->len));
  return look_up (list, name);
}

static gboolean
has_column_for (const StkProfile *profile, const StkMetricSource *source)
{
  for (StkColumnId id = 1; id < profile->n_columns; id++)
    if (profile->columns[id].unit == source->unit
        && g_str_equal (profile->strings[profile->columns[id].name], source->name))
      return TRUE;
  return FALSE;
}

static void
add_built_in (MetricList *list, const StkProfile *profile, const StkMetricSource *source)
{
  gboolean has_events = (profile->info.data & source->needs) == source->needs;
  StkMetric *metric;

  if (!has_events && !has_column_for (profile, source))
    return;

  metric = add_metric (list, source->name, source->unit);
  if (has_events)
    {
      metric->source = source;
      metric->estimated = source->is_estimated != NULL && source->is_estimated (profile);
    }
}

static guint
add_column (MetricList *list, const StkProfile *profile, const StkColumn *column)
{
  g_autofree char *name = g_strdup (column->name != 0 ? profile->strings[column->name] : "value");
  const StkMetricSource *source = find_source (name);
  StkMetric *metric = look_up (list, name);

  /* Values in different units must never be added. */
  if ((source != NULL && source->unit != column->unit)
      || (metric != NULL && metric->unit != column->unit))
    {
      g_autofree char *taken = name;

      name = g_strdup_printf ("%s (%s)", taken, stk_unit_get_name (column->unit));
      metric = look_up (list, name);
    }
  if (metric == NULL)
    metric = add_metric (list, name, column->unit);
  metric->has_columns = TRUE;
  metric->additive &= column->timeless == 0;
  metric->estimated |= column->estimated != 0;
  return metric - (StkMetric *) list->metrics->data;
}

static gpointer
compute_list (const StkProfile *profile)
{
  MetricList *list = g_new0 (MetricList, 1);

  list->metrics = g_array_new (FALSE, FALSE, sizeof (StkMetric));
  list->by_name = g_hash_table_new (g_str_hash, g_str_equal);
  list->names = g_string_chunk_new (256);
  list->of_column = g_new (guint, profile->n_columns);
  list->of_column[0] = G_MAXUINT;

  FOR_EACH_SOURCE (source)
    {
      add_built_in (list, profile, source);
    }
  for (StkColumnId id = 1; id < profile->n_columns; id++)
    list->of_column[id] = add_column (list, profile, &profile->columns[id]);
  if (list->metrics->len == 0)
    add_metric (list, STK_METRIC_SAMPLES, STK_UNIT_COUNT)->source =
        find_source (STK_METRIC_SAMPLES);
  return list;
}

static void
free_list (gpointer data)
{
  MetricList *list = data;

  g_array_unref (list->metrics);
  g_hash_table_unref (list->by_name);
  g_string_chunk_free (list->names);
  g_free (list->of_column);
  g_free (list);
}

static const MetricList *
get_list (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_list, free_list };

  return stk_profile_derive (profile, &derivation);
}

const StkMetric *
stk_metric_list (const StkProfile *profile, guint *n_metrics)
{
  const GArray *metrics = get_list (profile)->metrics;

  *n_metrics = metrics->len;
  return (const StkMetric *) metrics->data;
}

static const StkMetric *
find_default (const StkProfile *profile, const MetricList *list)
{
  const char *wish = stk_profile_get_property (profile, STK_PROPERTY_DEFAULT_METRIC);

  if (wish != NULL && look_up (list, wish) != NULL)
    return look_up (list, wish);
  for (guint i = 0; i < G_N_ELEMENTS (default_order); i++)
    if (look_up (list, default_order[i]) != NULL)
      return look_up (list, default_order[i]);
  return &g_array_index (list->metrics, StkMetric, 0);
}

const StkMetric *
stk_metric_find (const StkProfile *profile, const char *name, GError **error)
{
  const MetricList *list = get_list (profile);
  const StkMetric *metric = name != NULL ? look_up (list, name) : find_default (profile, list);
  g_autoptr (GString) choices = NULL;
  g_autofree char *clean = NULL;

  if (metric != NULL || error == NULL)
    return metric;

  choices = g_string_new (NULL);
  for (guint i = 0; i < list->metrics->len; i++)
    g_string_append_printf (choices, "%s%s", i > 0 ? ", " : "",
                            g_array_index (list->metrics, StkMetric, i).name);
  clean = stk_text_clean (name, -1);
  g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
               _ ("This profile has no data for the metric “%s”; it has %s"), clean, choices->str);
  return NULL;
}

static void
scan_columns (StkScan *scan, const StkMetric *metric)
{
  const StkProfile *profile = scan->profile;
  const MetricList *list = get_list (profile);
  guint index = metric - (const StkMetric *) list->metrics->data;
  gint64 from_ns = MAX (scan->scope.from_ns, 0);

  for (guint32 i = 0; i < profile->n_values && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkValue *row = &profile->values[i];
      StkMetricRow part = { row->time_ns, 0, row->value, row->stack, row->thread };

      if (list->of_column[row->column] != index)
        continue;
      if (!profile->columns[row->column].timeless)
        stk_scan_emit (scan, part);
      else if (stk_scope_has_thread (&scan->scope, row->thread))
        {
          part.time_ns = from_ns;
          part.span_ns =
              MAX (stk_subtract (MIN (scan->scope.to_ns, profile->info.duration_ns), from_ns), 0);
          stk_scan_push (scan, part);
        }
    }
}

guint
stk_scan_count_parts (const StkProfile *profile, const StkMetric *metric)
{
  if (metric->source == NULL || metric->source->count_parts == NULL || metric->has_columns)
    return 1;
  return metric->source->count_parts (profile);
}

gboolean
stk_scan_run (StkScan *self, const StkSelection *selection, GError **error)
{
  const StkMetric *metric = stk_metric_find (self->profile, selection->metric, error);

  if (metric == NULL)
    return FALSE;

  self->scope = stk_scope_new (self->profile, selection);
  if (metric->source != NULL)
    metric->source->scan (self, metric->source->variant);
  if (metric->has_columns)
    scan_columns (self, metric);
  stk_scan_flush (self);
  stk_scope_clear (&self->scope);
  return !g_cancellable_set_error_if_cancelled (self->cancellable, error);
}

gboolean
stk_metric_scan (const StkProfile *profile,
                 const StkSelection *selection,
                 StkMetricRowsFunc func,
                 gpointer user_data,
                 GCancellable *cancellable,
                 GError **error)
{
  StkScan scan = { profile, .cancellable = cancellable, .func = func, .user_data = user_data };

  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  return stk_scan_run (&scan, selection, error);
}
