#include <stdio.h>

#include "symbols/symbols-test.h"

gboolean
run_tool (const char *const *argv)
{
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program (argv[0]) == NULL)
    return FALSE;
  run = stk_test_run (&(StkRunOptions){ .directory = stk_test_scratch (".") }, argv);
  stk_run_assert_status (run, 0);
  return TRUE;
}

static Subject *
run_subject (const char *path)
{
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV (path));
  Subject *self = g_new (Subject, 1);

  stk_run_assert_status (run, 0);
  stk_assert_contains (run->out, "code ");
  *self = (Subject){ path, g_steal_pointer (&run->out) };
  return self;
}

Subject *
subject_compile (const char *name, const char *command, const char *source)
{
  g_autofree char *relative = g_build_filename ("tests/symbols", source, NULL);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) words = g_strsplit (command, " ", -1);
  g_auto (GStrv) argv = NULL;

  g_strv_builder_addv (builder, (const char **) words);
  g_strv_builder_add_many (builder, "-D_GNU_SOURCE", "-O2", stk_test_source (relative), "-o",
                           stk_test_scratch (name), NULL);
  argv = g_strv_builder_end (builder);
  return run_tool ((const char *const *) argv) ? run_subject (stk_test_scratch (name)) : NULL;
}

Subject *
subject_copy (const char *name)
{
  run_tool (STK_ARGV ("cp", stk_test_built ("tests/symbols/subject"), stk_test_scratch (name)));
  return run_subject (stk_test_scratch (name));
}

void
subject_free (Subject *self)
{
  g_free (self->answers);
  g_free (self);
}

char *
describe_locations (GArray *locations)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < locations->len; i++)
    {
      const StkSourceLocation *location = &g_array_index (locations, StkSourceLocation, i);

      g_string_append_printf (text, "%s%s:%u", i > 0 ? ";" : "", location->function,
                              location->line);
    }
  return g_string_free (text, FALSE);
}

static char *
dup_outermost_name (const char *expected)
{
  char *name = g_strndup (expected, strcspn (expected, ";"));

  *strrchr (name, ':') = '\0';
  return name;
}

void
subject_check_quickly (const Subject *self, StkBinary *binary, Expectation expectation)
{
  g_auto (GStrv) lines = g_strsplit (self->answers, "\n", -1);

  for (char **line = lines; **line != '\0'; line++)
    {
      g_autofree char *expected = NULL;
      g_autofree char *found = NULL;
      char *rest;
      guint64 place = g_ascii_strtoull (*line + strlen ("code "), &rest, 10);
      StkSymbol symbol;

      if (g_str_has_prefix (*line, "data "))
        {
          expected = g_strdup (rest + 1);
          if (stk_binary_find_variable (binary, place, &symbol))
            found = g_strdup_printf ("%s %" G_GUINT64_FORMAT, symbol.name, symbol.offset);
        }
      else
        {
          expected = dup_outermost_name (rest + 1);
          if (stk_binary_find_function (binary, place, &symbol))
            found = g_strdup (symbol.name);
        }

      /* MiniDebugInfo holds only functions. */
      if (expectation != EXPECT_NAMES || found != NULL || g_str_has_prefix (*line, "code "))
        g_assert_cmpstr (found, ==, expectation == EXPECT_NOTHING ? NULL : expected);
    }
}

void
subject_check_fully (const Subject *self, StkBinary *binary, Expectation expectation)
{
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_auto (GStrv) lines = g_strsplit (self->answers, "\n", -1);

  for (char **line = lines; **line != '\0'; line++)
    {
      g_autofree char *found = NULL;
      g_autofree char *name = NULL;
      g_autofree char *without_line = NULL;
      char *expected;
      guint64 offset = g_ascii_strtoull (*line + strlen ("code "), &expected, 10);

      if (!g_str_has_prefix (*line, "code "))
        continue;

      g_assert_cmpint (stk_binary_find_locations (binary, offset, locations, NULL), ==,
                       expectation != EXPECT_NOTHING);
      found = describe_locations (locations);
      name = dup_outermost_name (++expected);
      without_line = g_strconcat (name, ":0", NULL);
      if (expectation == EXPECT_NAMES)
        g_assert_cmpstr (found, ==, without_line);
      if (expectation != EXPECT_LINES)
        continue;

      g_assert_cmpstr (found, ==, expected);
      for (guint i = 0; i < locations->len; i++)
        {
          const StkSourceLocation *location = &g_array_index (locations, StkSourceLocation, i);
          const char *file = location->file;

          g_assert_cmpstr (location->definition.file, ==, file);
          g_assert_cmpuint (location->definition.line, >, 0);
          g_assert_cmpuint (location->definition.line, <=, location->line);
          g_assert_cmpuint (location->definition.language, !=, STK_LANGUAGE_UNKNOWN);
          stk_assert_contains (file, "/tests/symbols/subject");
          g_assert_true (g_path_is_absolute (file) && g_file_test (file, G_FILE_TEST_EXISTS));
        }
    }
}

void
subject_check (const Subject *self, StkDebugSearch *search, Expectation expectation)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkBinary) binary =
      stk_binary_open (self->path, &(StkBinaryOptions){ .search = search }, &error);

  g_assert_no_error (error);
  subject_check_quickly (self, binary, expectation);
  subject_check_fully (self, binary, expectation);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_setenv ("DEBUGINFOD_URLS", "", TRUE);
  add_binary_tests ();
  add_debug_file_tests ();
  add_system_tests ();
  add_text_tests ();
  return g_test_run ();
}
