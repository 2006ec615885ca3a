/* Loads any bytes. What loads must keep the model's promises, and be fit for every writer. */
#include "formats/fuzz-load.h"

#include "formats/export.h"
#include "formats/load.h"
#include "profile/text.h"

static void
check_field (const StkProfile *profile, StkTableId table, const StkField *field)
{
  guint32 n_rows, n_targets = field->target;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

  if (field->kind == STK_FIELD_ID)
    stk_profile_get_rows (profile, field->target, &n_targets);
  for (guint32 i = 0; i < n_rows; i++)
    {
      guint64 value = stk_field_get (field, rows + i * stk_table_schemas[table].row_size);

      if (field->kind == STK_FIELD_DURATION)
        g_assert_cmpint ((gint64) value, >=, 0);
      else if (field->kind == STK_FIELD_ID && field->target == table)
        g_assert_cmpuint (value, <, MAX (i, 1));
      else if (field->kind == STK_FIELD_ID || field->kind == STK_FIELD_ENUM)
        g_assert_cmpuint (value, <, n_targets);
    }
}

static void
check_profile (const StkProfile *profile)
{
  for (StkStringId id = 0; id < profile->n_strings; id++)
    g_assert_true (stk_text_is_clean (profile->strings[id], strlen (profile->strings[id])));
  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
      check_field (profile, table, &stk_table_schemas[table].fields[i]);
}

/* One writer for each input keeps runs short. */
static void
write_profile (const StkProfile *profile, size_t choice)
{
  static const char *const writers[] = {
    "folded", "svg", "pprof", "firefox", "speedscope", "stoker"
  };
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();

  if (choice / G_N_ELEMENTS (writers) % 2 == 1)
    {
      selection->from_ns = profile->info.duration_ns / 3;
      stk_selection_add_pattern (selection, STK_TRANSFORM_FOLD_RECURSION, NULL, NULL);
    }
  stk_export_to_stream (stk_format_find (writers[choice % G_N_ELEMENTS (writers)]),
                        &(StkExport){ profile, selection, .stream = stream }, NULL);
}

int
LLVMFuzzerTestOneInput (const uint8_t *data, size_t size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = stk_load_bytes (bytes, NULL, NULL, &error);

  g_assert_true ((profile == NULL) == (error != NULL));
  if (profile == NULL)
    g_assert_true (stk_text_is_clean (error->message, strlen (error->message)));
  else
    {
      check_profile (profile);
      write_profile (profile, size);
    }
  return 0;
}
