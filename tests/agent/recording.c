#include "recording.h"

#include "formats/load.h"

const char *
get_program (const char *name)
{
  g_autofree char *path = g_build_filename ("tests/agent/programs", name, NULL);

  return stk_test_built (path);
}

Recording *
recording_start (const char *collect,
                 const char *interval,
                 const char *preload,
                 const char *const *command)
{
  static guint n_recordings;
  g_autofree char *name = g_strdup_printf ("%u.stoker", n_recordings++);
  g_autofree char *variable = g_strconcat ("LD_PRELOAD=", preload, NULL);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  Recording *self = g_new0 (Recording, 1);
  g_auto (GStrv) arguments = NULL;

  self->path = stk_test_scratch (name);
  g_strv_builder_add_many (builder, "stoker", "record", "--collect", collect, "--heap-interval",
                           interval, "--output", self->path, "--", NULL);
  /* The recorder itself may be built with a sanitizer, which bears no other allocator. */
  if (preload != NULL)
    g_strv_builder_add_many (builder, "env", variable, NULL);
  g_strv_builder_addv (builder, (const char **) command);
  arguments = g_strv_builder_end (builder);
  self->run = stk_test_start (NULL, (const char *const *) arguments);
  return self;
}

void
recording_finish (Recording *self, int status)
{
  g_autoptr (GError) error = NULL;

  stk_run_wait (self->run);
  stk_run_assert_status (self->run, status);
  g_assert_null (strstr (self->run->err, "ld.so"));
  self->profile = stk_load_path (self->path, NULL, NULL, &error);
  g_assert_no_error (error);
  g_assert_cmpint (self->profile->info.lost_records > 0, ==, self->is_lossy);
}

Recording *
record_heap (const char *interval, const char *preload, const char *const *command)
{
  Recording *self = recording_start ("heap", interval, preload, command);

  recording_finish (self, 0);
  return self;
}

Recording *
record_exactly (const char *const *command)
{
  return record_heap ("exact", NULL, command);
}

void
recording_free (Recording *self)
{
  g_clear_pointer (&self->profile, stk_profile_unref);
  stk_run_free (self->run);
  g_free (self);
}

gint64
recording_get (const Recording *self, const char *metric, const char *function)
{
  g_autoptr (JsonObject) report =
      stk_test_report (self->path, STK_ARGV ("--view", "functions", "--metric", metric));
  JsonObject *row;

  if (function == NULL)
    return json_object_get_int_member (report, "total");
  row = stk_test_find_row (report, "rows", "function", function);
  return row != NULL ? json_object_get_int_member (row, "self") : 0;
}

const char *
recording_find_notice (const Recording *self, const char *kind)
{
  const StkProfile *profile = self->profile;

  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return profile->strings[profile->notices[i].text];
  return NULL;
}

static const char *
get_leaf_name (const StkProfile *profile, StkStackId stack)
{
  StkLocationId location = profile->frames[profile->stacks[stack].frame].location;

  while (profile->locations[location].inlined_into != 0)
    location = profile->locations[location].inlined_into;
  return profile->strings[profile->functions[profile->locations[location].function].name];
}

char *
recording_describe_stack (const Recording *self, StkStackId stack)
{
  GString *text = g_string_new (NULL);

  for (; stack != 0; stack = self->profile->stacks[stack].parent)
    {
      if (text->len > 0)
        g_string_prepend_c (text, ';');
      g_string_prepend (text, get_leaf_name (self->profile, stack));
    }
  return g_string_free (text, FALSE);
}

gboolean
recording_stack_ends_in (const Recording *self, StkStackId stack, const char *function)
{
  return g_str_equal (get_leaf_name (self->profile, stack), function);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_block_tests ();
  add_allocator_tests ();
  add_leak_tests ();
  add_limit_tests ();
  add_process_tests ();
  add_fragile_tests ();
  add_header_tests ();
  return g_test_run ();
}
