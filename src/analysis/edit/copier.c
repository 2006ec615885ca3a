#include "analysis/edit/copier.h"

#include "analysis/query/paths.h"
#include "profile/frames.h"

struct _StkCopier
{
  const StkProfile *profile;
  StkBuilder *builder;
  guint32 *new_ids[STK_N_TABLES]; /* plus one; 0 for what is not copied yet */
  gboolean is_referred_to[STK_N_TABLES];
  StkCopier *folder; /* for the stacks that only folds and drops apply to; NULL without those */
  StkPaths *paths;   /* NULL without transforms */
  StkStackId *stack_of_path;
  gboolean omits_command_lines;
};

static StkCopier *
create (const StkProfile *profile, const StkSelection *selection, StkBuilder *builder)
{
  StkCopier *self = g_new0 (StkCopier, 1);

  self->profile = profile;
  self->builder = builder;
  for (StkTableId table = 0; table <= STK_TABLE_LAST_DEFINITION; table++)
    stk_copier_assign (self, table, 0, 0);
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    for (StkTableId other = table; other < STK_N_TABLES; other++)
      self->is_referred_to[table] |= stk_table_find_reference (other, table) != NULL;
  if (selection != NULL && selection->transforms != NULL && selection->transforms->len > 0)
    {
      self->paths = stk_paths_get (profile, selection);
      self->stack_of_path = g_new0 (StkStackId, self->paths->n_paths);
    }
  return self;
}

StkCopier *
stk_copier_new (const StkProfile *profile, const StkSelection *selection, StkBuilder *builder)
{
  StkCopier *self = create (profile, selection, builder);
  g_autoptr (StkSelection) folds =
      self->paths != NULL ? stk_selection_dup_folds_and_drops (selection) : NULL;

  if (folds != NULL)
    self->folder = create (profile, folds, builder);
  return self;
}

void
stk_copier_free (StkCopier *self)
{
  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    g_free (self->new_ids[table]);
  g_clear_pointer (&self->folder, stk_copier_free);
  g_clear_pointer (&self->paths, stk_paths_unref);
  g_free (self->stack_of_path);
  g_free (self);
}

void
stk_any_row_load (StkAnyRow *self, const StkProfile *profile, StkTableId table, guint32 index)
{
  gsize size = stk_table_schemas[table].row_size;
  guint32 n_rows;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

  g_assert (index < n_rows);
  memcpy (self, rows + index * size, size);
}

void
stk_copier_assign (StkCopier *self, StkTableId table, guint32 id, guint32 new_id)
{
  if (self->new_ids[table] == NULL)
    {
      guint32 n_rows;

      stk_profile_get_rows (self->profile, table, &n_rows);
      self->new_ids[table] = g_new0 (guint32, n_rows);
    }
  self->new_ids[table][id] = new_id + 1;
}

/* The earlier row of its own table that a row refers to, such as a stack's parent, or 0. */
static guint32
get_ancestor (StkCopier *self, StkTableId table, guint32 id)
{
  const StkField *field = stk_table_find_reference (table, table);
  StkAnyRow row;

  stk_any_row_load (&row, self->profile, table, id);
  return field != NULL && stk_field_get (field, &row) < id ? stk_field_get (field, &row) : 0;
}

/* From the root on, as a chain may be too long for recursion. */
static void
copy_with_ancestors (StkCopier *self, StkTableId table, guint32 id)
{
  g_autoptr (GArray) chain = g_array_new (FALSE, FALSE, sizeof (guint32));

  for (; self->new_ids[table][id] == 0; id = get_ancestor (self, table, id))
    g_array_append_val (chain, id);
  for (guint i = chain->len; i-- > 0;)
    {
      StkAnyRow row;

      id = g_array_index (chain, guint32, i);
      stk_any_row_load (&row, self->profile, table, id);
      stk_copier_assign (self, table, id, 0); /* for a row that refers to itself */
      stk_copier_map_row (self, table, &row);
      stk_copier_assign (self, table, id, stk_builder_intern_row (self->builder, table, &row));
    }
}

guint32
stk_copier_map (StkCopier *self, StkTableId table, guint32 id)
{
  if (G_UNLIKELY (self->new_ids[table][id] == 0))
    {
      if (table == STK_TABLE_STRINGS)
        stk_copier_assign (self, table, id,
                           stk_builder_intern (self->builder, self->profile->strings[id]));
      else if (table == STK_TABLE_STACKS && self->folder != NULL)
        {
          StkStackId folded = id;

          stk_copier_assign (self, table, id,
                             stk_copier_transform_stack (self->folder, &folded) ? folded : 0);
        }
      else
        copy_with_ancestors (self, table, id);
    }
  return self->new_ids[table][id] - 1;
}

void
stk_copier_omit_command_lines (StkCopier *self)
{
  self->omits_command_lines = TRUE;
}

void
stk_copier_map_row (StkCopier *self, StkTableId table, gpointer row)
{
  const StkTableSchema *schema = &stk_table_schemas[table];

  if (table == STK_TABLE_PROCESSES && self->omits_command_lines)
    ((StkProcess *) row)->command_line = 0;
  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    if (field->kind == STK_FIELD_ID)
      stk_field_set (field, row, stk_copier_map (self, field->target, stk_field_get (field, row)));
}

void
stk_copier_add_event (StkCopier *self, StkTableId table, guint32 index, gconstpointer row)
{
  if (self->is_referred_to[table])
    stk_copier_assign (self, table, index, stk_builder_count_rows (self->builder, table));
  stk_builder_append_rows (self->builder, table, row, 1);
}

gboolean
stk_copier_has_event (const StkCopier *self, StkTableId table, guint32 index)
{
  return self->new_ids[table] != NULL && self->new_ids[table][index] != 0;
}

static StkStackId
push_path (StkCopier *self, StkStackId caller, StkPathId path)
{
  StkFunctionId function = stk_copier_map (self, STK_TABLE_FUNCTIONS, self->paths->functions[path]);

  if (function == 0)
    return stk_builder_intern_stack (
        self->builder, caller, stk_builder_intern_pseudo_frame (self->builder, STK_NAME_UNKNOWN));
  if (self->paths->inlined[path])
    return stk_push_inlined (self->builder, caller, (StkLocation){ function });
  return stk_builder_intern_stack (self->builder, caller,
                                   stk_builder_intern_function_frame (self->builder, function));
}

static void
copy_path (StkCopier *self, StkPathId path)
{
  g_autoptr (GArray) chain = g_array_new (FALSE, FALSE, sizeof (StkPathId));

  for (; path != 0 && self->stack_of_path[path] == 0; path = self->paths->parents[path])
    g_array_append_val (chain, path);
  for (guint i = chain->len; i-- > 0;)
    {
      path = g_array_index (chain, StkPathId, i);
      self->stack_of_path[path] =
          push_path (self, self->stack_of_path[self->paths->parents[path]], path);
    }
}

gboolean
stk_copier_transform_stack (StkCopier *self, StkStackId *stack)
{
  StkPathId path;

  if (self->paths == NULL)
    {
      *stack = stk_copier_map (self, STK_TABLE_STACKS, *stack);
      return TRUE;
    }
  path = self->paths->of_stack[*stack];
  if (path == STK_PATH_DROPPED)
    return FALSE;
  if (self->stack_of_path[path] == 0)
    copy_path (self, path);
  *stack = self->stack_of_path[path];
  return TRUE;
}

void
stk_copier_add_notices (StkCopier *self)
{
  const char *const *strings = self->profile->strings;

  for (guint32 i = 0; i < self->profile->n_notices; i++)
    {
      const StkNotice *notice = &self->profile->notices[i];

      stk_builder_add_notice (self->builder, strings[notice->kind], strings[notice->text],
                              strings[notice->remedy]);
    }
}

guint8 *
stk_list_selected_processes (const StkProfile *profile, const StkSelection *selection)
{
  guint8 *is_selected = g_malloc (profile->n_processes);

  memset (is_selected, selection->threads == NULL, profile->n_processes);
  is_selected[0] = TRUE;
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    is_selected[profile->threads[id].process] |= stk_selection_has_thread (selection, id);
  return is_selected;
}
