#include "config.h"

#include "analysis/edit/trim.h"

#include <glib/gi18n.h>

#include "analysis/edit/copier.h"
#include "analysis/query/scope.h"

typedef struct
{
  const StkProfile *profile;
  StkBuilder *builder;
  StkCopier *copier;
  StkScope scope;
  gint64 origin_ns;
  guint8 *has_process;
} Trimmer;

/* Whether a row is selected, apart from its own time. */
typedef enum
{
  LEFT_OUT,
  KEPT_IN_RANGE,
  KEPT_UNTIL_END, /* it follows from an event that was kept, as a free does */
  KEPT_ALWAYS,
} Verdict;

static Verdict judge_row (Trimmer *self, StkTableId table, const StkAnyRow *row);

static Verdict
judge_owner (Trimmer *self, StkTableId table, guint32 id)
{
  StkAnyRow row;

  if (table == STK_TABLE_THREADS)
    return stk_scope_has_thread (&self->scope, id) ? KEPT_IN_RANGE : LEFT_OUT;
  if (table == STK_TABLE_PROCESSES)
    return self->has_process[id] ? KEPT_IN_RANGE : LEFT_OUT;
  if (table == STK_TABLE_LOCKS)
    return stk_scope_has_lock (&self->scope, id) ? KEPT_IN_RANGE : LEFT_OUT;
  if (table >= STK_TABLE_FIRST_EVENT)
    return stk_copier_has_event (self->copier, table, id) ? KEPT_UNTIL_END : LEFT_OUT;
  stk_any_row_load (&row, self->profile, table, id);
  return judge_row (self, table, &row);
}

static Verdict
judge_row (Trimmer *self, StkTableId table, const StkAnyRow *row)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  Verdict verdict = KEPT_IN_RANGE;

  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    {
      guint64 value = stk_field_get (field, row);
      Verdict own = KEPT_IN_RANGE;

      if ((field->roles & STK_ROLE_OWNER) && (value != 0 || !(field->roles & STK_ROLE_OPTIONAL)))
        own = judge_owner (self, field->target, value);
      else if ((field->roles & STK_ROLE_TIMELESS) && value != 0)
        own = KEPT_ALWAYS;
      if (own == LEFT_OUT
          || ((field->roles & STK_ROLE_STATE) && !stk_scope_has_state (&self->scope, value)))
        return LEFT_OUT;
      verdict = MAX (verdict, own);
    }
  return verdict;
}

/* Cuts an event down to the range and moves it. Returns FALSE if it is not selected. */
static gboolean
clip (Trimmer *self, StkTableId table, const StkField *span, StkAnyRow *row)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  Verdict verdict = judge_row (self, table, row);
  gint64 time_ns = row->time_ns;
  gint64 span_ns = span != NULL ? (gint64) stk_field_get (span, row) : 0;
  gint64 start_ns = MAX (time_ns, self->scope.from_ns);

  if (verdict == LEFT_OUT || (verdict == KEPT_UNTIL_END && time_ns >= self->scope.to_ns)
      || (verdict == KEPT_IN_RANGE && !stk_scope_overlaps (&self->scope, time_ns, span_ns)))
    return FALSE;

  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    if (field->roles & STK_ROLE_SHARED)
      stk_field_set (field, row,
                     stk_scope_share (&self->scope, stk_to_signed (stk_field_get (field, row)),
                                      time_ns, span_ns));
  if (span != NULL)
    stk_field_set (span, row,
                   stk_subtract (MIN (stk_add (time_ns, span_ns), self->scope.to_ns), start_ns));
  row->time_ns = stk_subtract (start_ns, self->origin_ns);
  return TRUE;
}

static void
copy_events (Trimmer *self, StkTableId table, GCancellable *cancellable)
{
  const StkField *span_field = stk_table_find_field (table, STK_ROLE_SPAN);
  const StkField *stack_field = stk_table_find_field (table, STK_ROLE_STACK);
  guint32 n_rows;

  stk_profile_get_rows (self->profile, table, &n_rows);
  for (guint32 i = 0; i < n_rows && stk_may_continue (cancellable, i); i++)
    {
      StkStackId stack = 0;
      StkAnyRow row;

      stk_any_row_load (&row, self->profile, table, i);
      if (!clip (self, table, span_field, &row))
        continue;

      if (stack_field != NULL)
        {
          stack = stk_field_get (stack_field, &row);
          if (!stk_copier_transform_stack (self->copier, &stack))
            continue;
          stk_field_set (stack_field, &row, 0);
        }
      stk_copier_map_row (self->copier, table, &row);
      if (stack_field != NULL)
        stk_field_set (stack_field, &row, stack);
      stk_copier_add_event (self->copier, table, i, &row);
    }
}

static void
clip_lifetimes (Trimmer *self, StkTableId table, const StkField *field)
{
  for (guint32 id = 1; id < stk_builder_count_rows (self->builder, table); id++)
    {
      gpointer row = stk_builder_edit_row (self->builder, table, id);
      gint64 time_ns = (gint64) stk_field_get (field, row);

      stk_field_set (field, row,
                     (field->roles & STK_ROLE_END) && time_ns >= self->scope.to_ns
                         ? STK_TIME_OPEN
                         : MAX (stk_subtract (time_ns, self->origin_ns), 0));
    }
}

static void
copy_facts (Trimmer *self, gint64 end_ns)
{
  const StkProfile *profile = self->profile;
  StkProfileInfo *info = stk_builder_get_info (self->builder);

  stk_builder_set_format (self->builder, profile->format);
  *info = profile->info;
  info->duration_ns = MAX (stk_subtract (end_ns, self->origin_ns), 0);
  if (info->started_at_us != 0)
    stk_accumulate (&info->started_at_us, self->origin_ns / 1000);

  for (StkColumnId id = 1; id < profile->n_columns; id++)
    stk_copier_map (self->copier, STK_TABLE_COLUMNS, id);
  for (guint32 i = 0; i < profile->n_properties; i++)
    stk_builder_set_property (self->builder, profile->strings[profile->properties[i].key],
                              profile->strings[profile->properties[i].value]);
  stk_copier_add_notices (self->copier);
}

static gboolean
selects_all (const StkSelection *selection)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  return stk_selection_equal_scope (selection, all)
         && stk_selection_equal_transforms (selection, all);
}

StkBuilder *
stk_trim_to_builder (const StkProfile *profile,
                     const StkSelection *selection,
                     GCancellable *cancellable)
{
  g_autoptr (StkCopier) copier = NULL;
  g_autofree guint8 *has_process = NULL;
  Trimmer self = { profile, stk_builder_new () };
  gint64 end_ns;

  self.copier = copier = stk_copier_new (profile, selection, self.builder);
  self.has_process = has_process = stk_list_selected_processes (profile, selection);
  self.scope = stk_scope_new (profile, selection);
  stk_selection_get_range (selection, profile, &self.origin_ns, &end_ns);

  copy_facts (&self, end_ns);
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    copy_events (&self, table, cancellable);
  for (StkTableId table = 0; table <= STK_TABLE_LAST_DEFINITION; table++)
    for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
      if (stk_table_schemas[table].fields[i].kind == STK_FIELD_TIME)
        clip_lifetimes (&self, table, &stk_table_schemas[table].fields[i]);
  stk_scope_clear (&self.scope);
  return self.builder;
}

StkProfile *
stk_trim (const StkProfile *profile,
          const StkSelection *selection,
          GCancellable *cancellable,
          GError **error)
{
  g_autoptr (StkBuilder) builder = NULL;

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  if (selects_all (selection))
    return stk_profile_ref (profile);

  builder = stk_trim_to_builder (profile, selection, cancellable);
  if (selection->from_ns > 0 && profile->n_allocations > 0)
    stk_builder_add_notice (builder, "trimmed-heap",
                            _ ("This is part of a longer recording. Blocks allocated before it "
                               "are missing, so the heap's peak may be too low."),
                            _ ("Select the same range in the whole recording."));
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL
                                                                   : stk_builder_snapshot (builder);
}
