/* This machine's own libc and vdso. */
#include <dlfcn.h>

#include "symbols/symbols-test.h"

#define N_COMPARED 400

static StkBinary *
open_library (const char *name, const char *function, guint64 *offset)
{
  void *code = dlsym (dlopen (name, RTLD_LAZY | RTLD_NOLOAD), function);
  StkBinary *binary;
  Dl_info info;

  g_assert_cmpint (dladdr (code, &info), !=, 0);
  binary = g_str_has_prefix (name, "libc.") ? stk_binary_open (info.dli_fname, NULL, NULL)
                                            : stk_binary_open_vdso (NULL, NULL);
  g_assert_true (
      stk_binary_address_to_offset (binary, (char *) code - (char *) info.dli_fbase, offset));
  return binary;
}

static void
assert_name (const char *library, const char *function, const char *expected)
{
  guint64 offset;
  g_autoptr (StkBinary) binary = open_library (library, function, &offset);
  StkSymbol symbol;

  g_assert_true (stk_binary_find_function (binary, offset + 1, &symbol));
  g_assert_cmpstr (symbol.name, ==, expected);
  g_assert_cmpuint (symbol.offset, ==, 1);
}

static void
test_aliases (void)
{
  static const char *const functions[] = {
    "malloc",
    "free",
    "calloc",
    "realloc",
    "open",
    "read",
    "fopen",
    "raise",
    "clock_nanosleep",
    "pthread_mutex_lock",
    "pthread_cond_wait",
    "_exit",
  };

  for (gsize i = 0; i < G_N_ELEMENTS (functions); i++)
    assert_name ("libc.so.6", functions[i], functions[i]);
}

static void
test_vdso (void)
{
  if (dlopen ("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD) == NULL)
    g_test_skip ("This process has no vdso");
  else
    assert_name ("linux-vdso.so.1", "__vdso_clock_gettime", "clock_gettime");
}

/* As `eu-addr2line -i` has it, but with no folders: FILE:LINE for each, innermost first. */
static void
append_lines (GString *text, GArray *locations)
{
  for (guint i = locations->len; i-- > 0;)
    {
      const StkSourceLocation *location = &g_array_index (locations, StkSourceLocation, i);
      const char *slash = strrchr (location->file, '/');

      g_string_append_printf (text, "%s:%u\n", slash ? slash + 1 : location->file, location->line);
    }
}

/* They also list the pieces of a split function as calls, which we leave out. */
static void
assert_nearly_same_lines (const char *ours, const char *theirs)
{
  g_auto (GStrv) our_lines = g_strsplit (ours, "\n", -1);
  g_auto (GStrv) their_lines = g_strsplit (theirs, "\n", -1);
  guint n_matched = 0;

  for (char **line = their_lines; *line != NULL; line++)
    n_matched += g_strcmp0 (*line, our_lines[n_matched]) == 0;
  g_assert_cmpstr (our_lines[n_matched], ==, NULL);
  stk_assert_within_percent (n_matched, g_strv_length (their_lines), 10);
}

/* Such as glibc's read(), whose pieces bear the internal name. */
static void
test_split_function (void)
{
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  guint64 start;
  g_autoptr (StkBinary) libc = open_library ("libc.so.6", "read", &start);
  StkSymbol symbol;

  g_assert_true (stk_binary_find_function (libc, start, &symbol));
  for (guint64 offset = start; offset < start + symbol.size; offset++)
    {
      g_autofree char *found = NULL;

      g_assert_true (stk_binary_find_locations (libc, offset, locations, NULL));
      found = describe_locations (locations);
      g_assert_true (g_str_has_prefix (found, "read:"));
      g_assert_null (strstr (found, "__libc_read"));
    }
}

static void
test_against_addr2line (void)
{
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_autoptr (GPtrArray) argv = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GRegex) extras = g_regex_new ("^.*/|(?<=\\d):\\d+$", G_REGEX_MULTILINE, 0, NULL);
  g_autoptr (GString) ours = g_string_new (NULL);
  g_autoptr (StkRun) run = NULL;
  g_autofree char *theirs = NULL;
  guint64 offset, address;
  g_autoptr (StkBinary) libc = open_library ("libc.so.6", "malloc", &offset);
  const StkSection *code = &stk_binary_get_unwind_sections (libc)->code[0];

  stk_binary_find_locations (libc, offset, locations, NULL);
  if (g_array_index (locations, StkSourceLocation, 0).file == NULL)
    {
      g_test_skip ("libc's debug information is not installed");
      return;
    }
  if (stk_test_require_program ("eu-addr2line") == NULL)
    return;

  g_ptr_array_add (argv, g_strdup ("eu-addr2line"));
  g_ptr_array_add (argv, g_strconcat ("-ie", stk_binary_get_path (libc), NULL));
  for (guint i = 0; i < N_COMPARED; i++)
    {
      address = code->address + code->size / N_COMPARED * i;
      g_assert_true (stk_binary_address_to_offset (libc, address, &offset));
      if (!stk_binary_find_locations (libc, offset, locations, NULL)
          || g_array_index (locations, StkSourceLocation, 0).file == NULL)
        continue;
      append_lines (ours, locations);
      g_ptr_array_add (argv, g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", address));
    }
  g_assert_cmpuint (argv->len, >, N_COMPARED * 9 / 10);

  g_ptr_array_add (argv, NULL);
  run = stk_test_run (NULL, (const char *const *) argv->pdata);
  theirs = g_regex_replace_literal (extras, run->out, -1, 0, "", 0, NULL);
  assert_nearly_same_lines (ours->str, theirs);
}

void
add_system_tests (void)
{
  g_test_add_func ("/system/aliases", test_aliases);
  g_test_add_func ("/system/split-function", test_split_function);
  g_test_add_func ("/system/vdso", test_vdso);
  g_test_add_func ("/system/against-addr2line", test_against_addr2line);
}
