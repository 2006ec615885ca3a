#include "analysis/edit/forget.h"

#include "base/arithmetic.h"

/* The process that a row belongs to, by way of its thread or its counter; or 0. */
static StkProcessId
find_process (const StkProfile *profile, StkTableId table, gconstpointer row)
{
  const StkField *field = stk_table_find_reference (table, STK_TABLE_PROCESSES);
  const guint8 *owners;
  guint32 n_owners;

  if (field != NULL)
    return stk_field_get (field, row);
  if ((field = stk_table_find_field (table, STK_ROLE_OWNER)) == NULL)
    return 0;
  owners = stk_profile_get_rows (profile, field->target, &n_owners);
  return find_process (
      profile, field->target,
      owners + stk_field_get (field, row) * stk_table_schemas[field->target].row_size);
}

/* Of the old rows that @is_kept, leaves only each owner's last. */
static void
keep_last_levels (const StkProfile *profile, StkTableId table, gint64 time_ns, guint8 *is_kept)
{
  const StkField *owner = stk_table_find_field (table, STK_ROLE_OWNER);
  const gsize row_size = stk_table_schemas[table].row_size;
  guint32 n_rows, n_owners;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);
  g_autofree const guint8 **last_rows = NULL;

  stk_profile_get_rows (profile, owner->target, &n_owners);
  last_rows = g_new0 (const guint8 *, n_owners);
  for (guint32 i = 0; i < n_rows; i++)
    {
      const guint8 *row = rows + i * row_size;
      const guint8 **last = &last_rows[stk_field_get (owner, row)];

      if (!is_kept[i] || *(const gint64 *) row >= time_ns)
        continue;
      if (*last != NULL && *(const gint64 *) *last > *(const gint64 *) row)
        is_kept[i] = FALSE;
      else
        {
          if (*last != NULL)
            is_kept[(*last - rows) / row_size] = FALSE;
          *last = row;
        }
    }
}

static void
forget_rows (StkBuilder *builder, StkTableId table, gint64 time_ns)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  const StkField *span = stk_table_find_field (table, STK_ROLE_SPAN);
  const gboolean may_last = (schema->fields[0].roles & (STK_ROLE_LASTING | STK_ROLE_LEVEL)) != 0;
  guint8 *rows = stk_builder_edit_row (builder, table, 0);
  const StkProfile *profile = stk_builder_peek (builder);
  const guint32 n_rows = stk_builder_count_rows (builder, table);
  g_autofree guint8 *is_kept = g_malloc (n_rows);

  for (guint32 i = 0; i < n_rows; i++)
    {
      const gint64 *row = (const gint64 *) (rows + i * schema->row_size);

      is_kept[i] =
          *row >= time_ns
          || (span != NULL && stk_add (*row, (gint64) stk_field_get (span, row)) > time_ns)
          || (may_last && profile->processes[find_process (profile, table, row)].end_ns > time_ns);
    }
  if (schema->fields[0].roles & STK_ROLE_LEVEL)
    keep_last_levels (profile, table, time_ns, is_kept);
  for (guint32 i = 0; i < profile->n_frees && table == STK_TABLE_ALLOCATIONS; i++)
    if (profile->frees[i].time_ns < time_ns
        && profile->allocations[profile->frees[i].allocation].time_ns < time_ns)
      is_kept[profile->frees[i].allocation] = FALSE;

  for (guint32 i = 0; i < n_rows && may_last; i++)
    {
      gint64 *row = (gint64 *) (rows + i * schema->row_size);

      if (*row < time_ns && table == STK_TABLE_ALLOCATIONS)
        ((StkAllocation *) row)->flags |= STK_ALLOCATION_EARLIER;
      *row = MAX (*row, time_ns);
    }
  stk_builder_filter_events (builder, table, is_kept);
}

void
stk_forget_before (StkBuilder *builder, gint64 time_ns)
{
  g_return_if_fail (builder != NULL);

  /* Frees go with their blocks. */
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    if (table != STK_TABLE_FREES && stk_builder_count_rows (builder, table) > 0)
      forget_rows (builder, table, time_ns);
}
