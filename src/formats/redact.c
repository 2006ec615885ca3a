#include "formats/redact.h"

#include "profile/schema.h"

static gboolean
is_command (const StkProfile *profile, StkTableId table, const StkField *field, gconstpointer row)
{
  if (table == STK_TABLE_PROCESSES)
    return field->offset == G_STRUCT_OFFSET (StkProcess, command_line);
  return table == STK_TABLE_PROPERTIES && field->offset == G_STRUCT_OFFSET (StkProperty, value)
         && g_str_equal (profile->strings[((const StkProperty *) row)->key], STK_PROPERTY_COMMAND);
}

/* Sets @is_used for the strings in the field that are no command lines. */
static void
mark_strings (const StkProfile *profile, StkTableId table, const StkField *field, guint8 *is_used)
{
  guint32 n_rows;
  const guint8 *row = stk_profile_get_rows (profile, table, &n_rows);

  for (guint32 i = 0; i < n_rows; i++, row += stk_table_schemas[table].row_size)
    if (!is_command (profile, table, field, row))
      is_used[stk_field_get (field, row)] = TRUE;
}

static void
cut_to_program (GPtrArray *strings, const StkProfile *profile, StkStringId id)
{
  if (strings->pdata[id] == NULL)
    strings->pdata[id] = g_strndup (profile->strings[id], strcspn (profile->strings[id], " "));
}

GPtrArray *
stk_redact_strings (const StkExport *export, const StkProfile *profile)
{
  gboolean are_safe = stk_profile_get_property (profile, STK_PROPERTY_REDACTED) != NULL;
  g_autofree guint8 *is_used = g_malloc0 (profile->n_strings);
  GPtrArray *strings = g_ptr_array_new_full (profile->n_strings, g_free);

  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
      {
        const StkField *field = &stk_table_schemas[table].fields[i];

        if (field->kind == STK_FIELD_ID && field->target == STK_TABLE_STRINGS)
          mark_strings (profile, table, field, is_used);
      }
  for (StkProcessId id = 1; id < profile->n_processes && are_safe; id++)
    is_used[profile->processes[id].command_line] = TRUE;
  for (StkStringId id = 0; id < profile->n_strings; id++)
    g_ptr_array_add (strings, is_used[id] || export->full_command_lines
                                  ? g_strdup (profile->strings[id])
                                  : NULL);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    cut_to_program (strings, profile, profile->processes[id].command_line);
  for (guint32 i = 0; i < profile->n_properties; i++)
    cut_to_program (strings, profile, profile->properties[i].value);
  for (StkStringId id = 0; id < profile->n_strings; id++)
    if (strings->pdata[id] == NULL)
      strings->pdata[id] = g_strdup ("");
  return strings;
}
