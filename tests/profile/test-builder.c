#include "base/text.h"
#include "profile/builder.h"

static void
test_equal_things_share_an_id (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkModuleId module = stk_builder_intern_module (builder, "/lib/libc.so.6", "ab", 0);
  StkFrameId frame = stk_builder_intern_frame (builder, module, 0x10);
  StkStackId stack = 0;

  g_assert_cmpuint (stk_builder_intern (builder, ""), ==, 0);
  g_assert_cmpuint (stk_builder_intern (builder, "main"), ==,
                    stk_builder_intern_len (builder, "mainly", 4));
  g_assert_cmpuint (stk_builder_intern_module (builder, "/lib/libc.so.6", "ab", 0), ==, module);
  g_assert_cmpuint (stk_builder_intern_module (builder, "/lib/libc.so.6", "cd", 0), !=, module);
  g_assert_cmpuint (stk_builder_intern_pseudo_frame (builder, "a"), !=,
                    stk_builder_intern_pseudo_frame (builder, "b"));

  stk_builder_name_new_frames (builder);
  g_assert_cmpuint (stk_builder_intern_frame (builder, module, 0x10), ==, frame);

  for (guint round = 0; round < 2; round++)
    for (stack = 0; stack < 10000;)
      {
        g_assert_cmpuint (stk_builder_intern_stack (builder, stack, frame), ==, stack + 1);
        stack++;
      }
}

static void
test_foreign_bytes_become_text (void)
{
  static const struct
  {
    const char *raw;
    const char *clean;
  } cases[] = {
    { "größe<&>", "größe<&>" },   { "a\033[31m\n", "a\\x1b[31m\\x0a" }, { "caf\351", "caf\\xe9" },
    { "\302\233", "\\xc2\\x9b" }, { "\342\202", "\\xe2\\x82" },
  };
  g_autoptr (StkBuilder) builder = stk_builder_new ();

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_assert_cmpstr (stk_builder_get_string (builder, stk_builder_intern (builder, cases[i].raw)),
                     ==, cases[i].clean);
  g_assert_cmpstr (stk_builder_get_string (builder, stk_builder_intern_len (builder, "a\0b", 3)),
                   ==, "a\\x00b");
}

static const char *
get_frame_name (const StkProfile *profile, StkFrameId frame)
{
  return stk_profile_get_function_name (
      profile, profile->locations[profile->frames[frame].location].function);
}

static void
test_snapshot_never_changes (void)
{
  StkBuilder *builder = stk_builder_new ();
  StkModuleId module = stk_builder_intern_module (builder, "/bin/true", NULL, 0);
  StkFrameId frame = stk_builder_intern_frame (builder, module, 0x1a0);
  StkLocation location = { stk_builder_intern_function (
      builder, stk_builder_intern (builder, "main"), module, 0) };
  g_autoptr (StkProfile) before = NULL;
  g_autoptr (StkProfile) after = NULL;

  stk_builder_add_sample (builder, &(StkSample){ .time_ns = 5, .span_ns = 2 });
  before = stk_builder_snapshot (builder);

  stk_builder_name_frame (builder, frame, stk_builder_intern_location (builder, &location), 0);
  for (gint64 time_ns = 10; time_ns < 10000; time_ns++)
    stk_builder_add_sample (builder, &(StkSample){ .time_ns = time_ns, .span_ns = 1 });
  after = stk_builder_snapshot (builder);
  stk_builder_free (builder);

  g_assert_cmpstr (get_frame_name (before, frame), ==, "true+0x1a0");
  g_assert_cmpuint (before->n_samples, ==, 1);
  g_assert_cmpint (before->samples[0].time_ns, ==, 5);
  g_assert_cmpint (before->info.duration_ns, ==, 7);
  g_assert_cmpstr (get_frame_name (after, frame), ==, "main");
  g_assert_cmpint (after->info.duration_ns, ==, 10000);
}

static void
test_copy_keeps_ids (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkFrameId frame = stk_builder_intern_pseudo_frame (builder, STK_NAME_CUT);
  StkStackId stack = stk_builder_intern_stack (builder, 0, frame);
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkBuilder) copy = stk_builder_new_from_profile (profile);

  g_assert_cmpuint (stk_builder_intern_pseudo_frame (copy, STK_NAME_CUT), ==, frame);
  g_assert_cmpuint (stk_builder_intern_stack (copy, 0, frame), ==, stack);
  g_assert_cmpuint (stk_builder_intern_stack (copy, stack, frame), ==, stack + 1);
}

static gpointer
make_marker (const StkProfile *profile)
{
  return g_strdup (stk_profile_get_property (profile, "key"));
}

static void
test_derivation_is_computed_once (void)
{
  static const StkDerivation marker = { make_marker, g_free };
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkProfile) profile = NULL;
  const char *first;

  stk_builder_set_property (builder, "key", "old");
  stk_builder_set_property (builder, "key", "new");
  profile = stk_builder_snapshot (builder);

  first = stk_profile_derive (profile, &marker);
  g_assert_cmpstr (first, ==, "new");
  g_assert_true (stk_profile_derive (profile, &marker) == first);
}

/* A field that the schema lacks would silently be missing from captures. */
static void
test_schema_covers_every_field (void)
{
  for (StkTableId table = STK_TABLE_STRINGS + 1; table < STK_N_TABLES; table++)
    {
      const StkTableSchema *schema = &stk_table_schemas[table];
      gsize size = 0;
      gsize alignment = 4;

      for (guint i = 0; i < schema->n_fields; i++)
        {
          size += schema->fields[i].size;
          alignment = MAX (alignment, schema->fields[i].size);
          if (schema->fields[i].kind == STK_FIELD_ID)
            g_assert_cmpuint (schema->fields[i].target, <=, table);
        }
      g_assert_cmpuint ((size + alignment - 1) / alignment * alignment, ==, schema->row_size);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/builder/equal-things-share-an-id", test_equal_things_share_an_id);
  g_test_add_func ("/builder/foreign-bytes-become-text", test_foreign_bytes_become_text);
  g_test_add_func ("/builder/snapshot-never-changes", test_snapshot_never_changes);
  g_test_add_func ("/builder/copy-keeps-ids", test_copy_keeps_ids);
  g_test_add_func ("/builder/derivation-is-computed-once", test_derivation_is_computed_once);
  g_test_add_func ("/builder/schema-covers-every-field", test_schema_covers_every_field);
  return g_test_run ();
}
