#include "config.h"

#include "analysis/edit/merge.h"

#include <glib/gi18n.h>

#include "analysis/edit/copier.h"
#include "analysis/metrics/metric.h"
#include "base/id-map.h"

#define PID_STEP 10000000 /* above the kernel's highest, and the old pid still shows */

typedef struct
{
  StkBuilder *builder;
  StkIdMap pid_owners; /* to the number of the profile that has it */
} Merger;

static gint64
claim_pid (Merger *self, gint64 pid, guint32 owner)
{
  for (;; pid = (gint64) ((guint64) pid + PID_STEP))
    {
      guint32 *known = stk_id_map_slot (&self->pid_owners, pid, 0);

      if (*known == 0 || *known == owner)
        {
          *known = owner;
          return pid;
        }
    }
}

static gboolean
uses_thread_zero (const StkProfile *profile)
{
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    {
      const StkField *field = stk_table_find_reference (table, STK_TABLE_THREADS);
      guint32 n_rows;
      const guint8 *row = stk_profile_get_rows (profile, table, &n_rows);

      if (field == NULL || (field->roles & (STK_ROLE_OWNER | STK_ROLE_OPTIONAL)) != STK_ROLE_OWNER)
        continue;
      for (; n_rows > 0; n_rows--, row += stk_table_schemas[table].row_size)
        if (stk_field_get (field, row) == 0)
          return TRUE;
    }
  return FALSE;
}

static void
copy_threads (
    Merger *self, StkCopier *copier, const StkProfile *profile, const char *name, guint32 owner)
{
  StkProcessId nobody = 0;
  gboolean has_thread_zero = uses_thread_zero (profile);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      StkProcessId copy = stk_copier_map (copier, STK_TABLE_PROCESSES, id);
      gint64 pid = claim_pid (self, profile->processes[id].pid, owner);

      stk_builder_edit_process (self->builder, copy)->pid = pid;
      if (pid != profile->processes[id].pid && profile->processes[id].pid != 0)
        stk_builder_add_notice (self->builder, "renumbered",
                                _ ("Where files had the same process id, a multiple of 10000000 "
                                   "was added to it and to the ids of its threads."),
                                NULL);
    }

  for (StkThreadId id = !has_thread_zero; id < profile->n_threads; id++)
    {
      StkThread thread = profile->threads[id];
      guint64 old_pid = profile->processes[thread.process].pid;

      stk_copier_map_row (copier, STK_TABLE_THREADS, &thread);
      if (thread.process == 0 && nobody == 0)
        nobody = stk_builder_add_process (self->builder, claim_pid (self, 0, owner), name, 0);
      if (thread.process == 0)
        thread.process = nobody;
      thread.tid =
          (gint64) (thread.tid
                    + (stk_builder_edit_process (self->builder, thread.process)->pid - old_pid));
      stk_copier_assign (copier, STK_TABLE_THREADS, id,
                         stk_builder_peek (self->builder)->n_threads);
      stk_builder_append_rows (self->builder, STK_TABLE_THREADS, &thread, 1);
    }
}

static void
copy_events (StkCopier *copier, const StkProfile *profile, GCancellable *cancellable)
{
  for (StkColumnId id = 1; id < profile->n_columns; id++)
    stk_copier_map (copier, STK_TABLE_COLUMNS, id);

  for (StkTableId table = STK_TABLE_FIRST_EVENT;
       table < STK_N_TABLES && !g_cancellable_is_cancelled (cancellable); table++)
    {
      guint32 n_rows;

      stk_profile_get_rows (profile, table, &n_rows);
      for (guint32 i = 0; i < n_rows; i++)
        {
          StkAnyRow row;

          stk_any_row_load (&row, profile, table, i);
          stk_copier_map_row (copier, table, &row);
          stk_copier_add_event (copier, table, i, &row);
        }
    }
}

typedef struct
{
  StkBuilder *builder;
  StkCopier *copier;
  StkColumnId column;
} Totals;

static void
add_totals (const StkMetricRow *rows, guint n_rows, gpointer data)
{
  Totals *totals = data;

  for (const StkMetricRow *row = rows; row < rows + n_rows; row++)
    {
      StkValue value = { .value = row->value, .stack = row->stack, .thread = row->thread };

      stk_copier_map_row (totals->copier, STK_TABLE_VALUES, &value);
      value.column = totals->column;
      stk_builder_add_value (totals->builder, &value);
    }
}

/* As events at time 0, a profile without times would be in no range but the first. */
static void
copy_as_totals (Totals totals,
                const StkProfile *profile,
                const char *name,
                GCancellable *cancellable)
{
  g_autofree char *text =
      g_strdup_printf (_ ("“%s” has no times, so all of it counts in every time range."), name);
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    {
      g_autoptr (StkSelection) all = stk_selection_new (metric->name);
      StkColumn column = { stk_builder_intern (totals.builder, metric->name), metric->unit, TRUE,
                           metric->estimated };

      totals.column = stk_builder_intern_row (totals.builder, STK_TABLE_COLUMNS, &column);
      stk_metric_scan (profile, all, add_totals, &totals, cancellable, NULL);
    }
  stk_builder_add_notice (totals.builder, "timeless-part", text,
                          _ ("To leave it out, select the other files' processes with --pid."));
}

static void
add_info (StkProfileInfo *sum, const StkProfileInfo *part)
{
  sum->duration_ns = MAX (sum->duration_ns, part->duration_ns);
  sum->lost_samples += part->lost_samples;
  sum->lost_records += part->lost_records;
  sum->cut_stacks += part->cut_stacks;
  sum->skipped_lines += part->skipped_lines;
  sum->data |= part->data;
  sum->truncated |= part->truncated;
}

/* Whether a fact about one profile holds for the merged one. */
static gboolean
holds_for_all (const GPtrArray *properties, const char *key, const char *value)
{
  for (guint i = 0; i < properties->len && !g_str_equal (key, STK_PROPERTY_LEAK_SUPPRESSIONS); i++)
    {
      const char *other = g_hash_table_lookup (properties->pdata[i], key);

      if (g_str_equal (key, STK_PROPERTY_HEAP_INTERVAL)
              ? other != NULL
                    && g_ascii_strtoull (other, NULL, 10) > g_ascii_strtoull (value, NULL, 10)
              : g_strcmp0 (other, value) != 0)
        return FALSE;
    }
  return TRUE;
}

/* For each profile, a table of its properties. */
static GPtrArray *
index_properties (const StkProfile *const *profiles, guint n_profiles)
{
  GPtrArray *tables = g_ptr_array_new_with_free_func ((GDestroyNotify) g_hash_table_unref);

  for (guint i = 0; i < n_profiles; i++)
    {
      const StkProfile *profile = profiles[i];

      g_ptr_array_add (tables, g_hash_table_new (g_str_hash, g_str_equal));
      for (guint32 row = 0; row < profile->n_properties; row++)
        g_hash_table_insert (tables->pdata[i],
                             (gpointer) profile->strings[profile->properties[row].key],
                             (gpointer) profile->strings[profile->properties[row].value]);
    }
  return tables;
}

static void
copy_properties (StkBuilder *builder, const GPtrArray *properties, const StkProfile *profile)
{
  for (guint32 i = 0; i < profile->n_properties; i++)
    {
      const char *key = profile->strings[profile->properties[i].key];
      const char *value = profile->strings[profile->properties[i].value];

      if (holds_for_all (properties, key, value))
        stk_builder_set_property (builder, key, value);
    }
}

StkProfile *
stk_merge (const StkProfile *const *profiles,
           const char *const *names,
           guint n_profiles,
           GCancellable *cancellable,
           GError **error)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (GPtrArray) properties = index_properties (profiles, n_profiles);
  Merger self = { builder };
  gboolean has_times = FALSE;

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  for (guint i = 0; i < n_profiles; i++)
    has_times |= (profiles[i]->info.data & STK_DATA_TIMES) != 0;
  stk_id_map_init (&self.pid_owners);
  for (guint i = 0; i < n_profiles; i++)
    {
      g_autoptr (StkCopier) copier = stk_copier_new (profiles[i], NULL, builder);
      StkProfileInfo info = profiles[i]->info;

      copy_threads (&self, copier, profiles[i], names[i], i + 1);
      if (has_times && !(profiles[i]->info.data & STK_DATA_TIMES))
        {
          copy_as_totals ((Totals){ builder, copier }, profiles[i], names[i], cancellable);
          info.data = 0;
        }
      else
        copy_events (copier, profiles[i], cancellable);
      copy_properties (builder, properties, profiles[i]);
      stk_copier_add_notices (copier);
      add_info (stk_builder_get_info (builder), &info);
    }
  stk_id_map_clear (&self.pid_owners);
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL
                                                                   : stk_builder_snapshot (builder);
}
