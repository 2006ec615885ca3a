#include "config.h"

#include "analysis/edit/trim.h"

#include <glib/gi18n.h>

#include "analysis/edit/copier.h"
#include "analysis/query/scope.h"

#define CANCEL_CHECK_ROWS 65536

typedef struct
{
  const StkProfile *profile;
  StkBuilder *builder;
  StkCopier *copier;
  StkScope scope;
  gint64 origin_ns;
  guint8 *has_process;
  guint8 *has_block;
} Trimmer;

static gboolean
is_selected (Trimmer *self, StkTableId table, const StkAnyRow *row, StkThreadId thread)
{
  switch (table)
    {
    case STK_TABLE_FREES:
      return self->has_block[row->free.allocation] && row->free.time_ns < self->scope.to_ns;
    case STK_TABLE_READINGS:
      return self->has_process[self->profile->counters[row->reading.counter].process];
    case STK_TABLE_LOGS:
      return self->has_process[row->log.process];
    case STK_TABLE_MARKS:
      return thread == 0 || stk_scope_has_thread (&self->scope, thread);
    default:
      return stk_scope_has_thread (&self->scope, thread)
             && (table != STK_TABLE_SAMPLES
                 || stk_scope_has_state (&self->scope, row->sample.state))
             && (table != STK_TABLE_WAITS || stk_scope_has_lock (&self->scope, row->wait.lock))
             && (table != STK_TABLE_BLAMES || stk_scope_has_lock (&self->scope, row->blame.lock));
    }
}

static void
take_shares (
    const StkScope *scope, StkTableId table, StkAnyRow *row, gint64 time_ns, gint64 span_ns)
{
#define SHARE(member)                                                                              \
  (row->member = stk_scope_share (scope, stk_to_signed (row->member), time_ns, span_ns))
  if (table == STK_TABLE_SAMPLES)
    SHARE (sample.weight_ns), SHARE (sample.count);
  else if (table == STK_TABLE_CHURNS)
    SHARE (churn.bytes), SHARE (churn.count), SHARE (churn.temporary_count);
  else if (table == STK_TABLE_WAITS)
    SHARE (wait.wait_ns), SHARE (wait.count);
  else if (table == STK_TABLE_BLAMES)
    SHARE (blame.wait_ns);
#undef SHARE
}

/* Cuts an event down to the range and moves it. Returns FALSE if it lies outside. */
static gboolean
clip (Trimmer *self, StkTableId table, StkAnyRow *row)
{
  gboolean has_span = stk_table_schemas[table].has_span;
  gint64 time_ns = row->sample.time_ns;
  gint64 span_ns = has_span ? row->sample.span_ns : 0;
  gint64 start_ns = MAX (time_ns, self->scope.from_ns);

  if (table != STK_TABLE_FREES && !stk_scope_overlaps (&self->scope, time_ns, span_ns))
    return FALSE;
  take_shares (&self->scope, table, row, time_ns, span_ns);
  if (has_span)
    row->sample.span_ns =
        stk_subtract (MIN (stk_add (time_ns, span_ns), self->scope.to_ns), start_ns);
  row->sample.time_ns = stk_subtract (start_ns, self->origin_ns);
  return TRUE;
}

static void
copy_events (Trimmer *self, StkTableId table, GCancellable *cancellable)
{
  const StkField *thread_field = stk_find_id_field (table, STK_TABLE_THREADS);
  /* Transforms choose blocks by where they were allocated, not by where they were freed. */
  const StkField *stack_field =
      table != STK_TABLE_FREES ? stk_find_id_field (table, STK_TABLE_STACKS) : NULL;
  guint32 n_rows, n_copied = 0;

  stk_profile_get_rows (self->profile, table, &n_rows);
  for (guint32 i = 0; i < n_rows; i++)
    {
      StkStackId stack = 0;
      StkAnyRow row;

      if (i % CANCEL_CHECK_ROWS == 0 && g_cancellable_is_cancelled (cancellable))
        return;
      stk_any_row_load (&row, self->profile, table, i);
      if (!is_selected (self, table, &row,
                        thread_field != NULL ? stk_field_get (thread_field, &row) : 0)
          || !clip (self, table, &row))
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
      stk_builder_append_rows (self->builder, table, &row, 1);
      if (table == STK_TABLE_ALLOCATIONS)
        {
          self->has_block[i] = TRUE;
          stk_copier_assign (self->copier, table, i, n_copied++);
        }
    }
}

static void
clip_lifetime (const Trimmer *self, gint64 *start_ns, gint64 *end_ns)
{
  *start_ns = MAX (stk_subtract (*start_ns, self->origin_ns), 0);
  *end_ns = *end_ns >= self->scope.to_ns ? STK_TIME_OPEN
                                         : MAX (stk_subtract (*end_ns, self->origin_ns), 0);
}

static void
clip_lifetimes (Trimmer *self)
{
  for (StkProcessId id = 1; id < stk_builder_peek (self->builder)->n_processes; id++)
    {
      StkProcess *process = stk_builder_edit_process (self->builder, id);

      clip_lifetime (self, &process->start_ns, &process->end_ns);
    }
  for (StkThreadId id = 1; id < stk_builder_peek (self->builder)->n_threads; id++)
    {
      StkThread *thread = stk_builder_edit_thread (self->builder, id);

      clip_lifetime (self, &thread->start_ns, &thread->end_ns);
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
  if (self->origin_ns > 0 && profile->n_allocations > 0)
    stk_builder_add_notice (self->builder, "trimmed-heap",
                            _ ("This is part of a longer recording. Blocks allocated before it "
                               "are missing, so the heap's peak may be too low."),
                            _ ("Select the same range in the whole recording."));
}

static gboolean
selects_all (const StkSelection *selection)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  return stk_selection_equal_scope (selection, all)
         && stk_selection_equal_transforms (selection, all);
}

StkProfile *
stk_trim (const StkProfile *profile,
          const StkSelection *selection,
          GCancellable *cancellable,
          GError **error)
{
  g_autoptr (StkBuilder) builder = NULL;
  g_autoptr (StkCopier) copier = NULL;
  g_autofree guint8 *has_process = NULL;
  g_autofree guint8 *has_block = NULL;
  Trimmer self = { profile };
  gint64 end_ns;

  if (selects_all (selection))
    return stk_profile_ref (profile);

  self.builder = builder = stk_builder_new ();
  self.copier = copier = stk_copier_new (profile, selection, builder);
  self.has_process = has_process = stk_list_selected_processes (profile, selection);
  self.has_block = has_block = g_malloc0 (profile->n_allocations);
  self.scope = stk_scope_new (profile, selection);
  stk_selection_get_range (selection, profile, &self.origin_ns, &end_ns);

  copy_facts (&self, end_ns);
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    copy_events (&self, table, cancellable);
  clip_lifetimes (&self);
  stk_scope_clear (&self.scope);
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL
                                                                   : stk_builder_snapshot (builder);
}
