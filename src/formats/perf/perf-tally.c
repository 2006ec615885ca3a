#include "formats/perf/perf-tally.h"

#include "analysis/metrics/metric.h"

/* A processor with two kinds of core has an event on each: "cpu_core/cycles/", "cpu_atom/cycles/".
 */
static const char *
skip_kind_of_core (const char *name)
{
  const char *slash = strchr (name, '/');

  return slash != NULL && g_str_has_prefix (name, "cpu") ? slash + 1 : name;
}

static void
count_only (StkPerfTally *self, const StkTalliedEvent *event, int rank)
{
  guint32 n_rows = stk_builder_peek (self->builder)->n_samples;

  for (; self->first_counted_row < n_rows; self->first_counted_row++)
    ((StkSample *) stk_builder_edit_row (self->builder, STK_TABLE_SAMPLES, self->first_counted_row))
        ->count = 0;
  stk_builder_get_info (self->builder)->cut_stacks = 0;
  self->counted_name = event->name;
  self->rank = rank;
  self->choice++;
  self->n_counted = 0;
}

/* Two events may have the same name. */
static StkColumnId
add_column (StkBuilder *builder, const char *name, StkUnit unit)
{
  guint32 n_columns = stk_builder_peek (builder)->n_columns;
  StkColumnId column = stk_builder_intern_column (builder, name, unit, FALSE);
  g_autofree char *numbered = g_strdup_printf ("%s-%u", name, n_columns);

  return column < n_columns ? stk_builder_intern_column (builder, numbered, unit, FALSE) : column;
}

static void
meet_event (StkPerfTally *self, StkTalliedEvent *event, gboolean has_period)
{
  const char *name = stk_builder_get_string (self->builder, event->name);
  const char *counted = stk_builder_get_string (self->builder, self->counted_name);
  int order = strcmp (skip_kind_of_core (name), skip_kind_of_core (counted));
  int rank = g_str_has_prefix (skip_kind_of_core (name), "cycles") ? 2 : 1;

  event->has_samples = TRUE;
  event->is_cpu = event->is_clock && has_period && !self->has_cpu;
  if (event->is_cpu)
    {
      rank = 3;
      self->has_cpu = TRUE;
      stk_builder_get_info (self->builder)->data |= STK_DATA_CPU;
    }
  else if (event->name != 0)
    event->column = add_column (
        self->builder, name, event->is_time && has_period ? STK_UNIT_NANOSECONDS : STK_UNIT_COUNT);

  if (rank > self->rank || (rank == self->rank && order < 0))
    count_only (self, event, rank);
  else if (rank < self->rank || order != 0 || event->name == self->counted_name)
    return;
  event->choice = self->choice;
  self->n_counted++;
}

void
stk_perf_tally_add (
    StkPerfTally *self, StkTalliedEvent *event, StkSample sample, gint64 period, gboolean is_cut)
{
  if (G_UNLIKELY (!event->has_samples))
    meet_event (self, event, period >= 0);

  sample.count = event->choice == self->choice;
  sample.weight_ns = event->is_cpu ? MAX (period, 0) : 0;
  if (sample.count != 0)
    stk_builder_add_sample (self->builder, &sample);
  if (sample.count != 0 && is_cut)
    stk_builder_get_info (self->builder)->cut_stacks++;
  if (event->column != 0)
    stk_builder_add_value (self->builder,
                           &(StkValue){ sample.time_ns, period >= 0 ? period : 1, event->column,
                                        sample.stack, sample.thread });
}

void
stk_perf_tally_choose_default (StkPerfTally *self, const StkTalliedEvent *event)
{
  const StkProfile *profile = stk_builder_peek (self->builder);

  if (self->has_cpu)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC, STK_METRIC_CPU);
  else if (event != NULL && event->column != 0 && self->n_counted == 1)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC,
                              profile->strings[profile->columns[event->column].name]);
}
