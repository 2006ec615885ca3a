/* Compilers, linkers, languages, and files that are not what they should be. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/symbols-test.h"

typedef struct
{
  const char *name;
  const char *command;
  const char *linker; /* a further program that it needs */
} Variant;

static const Variant variants[] = {
  { "bfd-pie", "gcc -g -fPIE -pie" },
  { "bfd-fixed", "gcc -g -fno-pie -no-pie -Wl,-z,now" },
  { "bfd-moved", "gcc -g -fPIE -pie -Wl,-Ttext=0x345678" },
  { "bfd-branch-tracking", "gcc -g -fcf-protection -Wl,-z,ibtplt" },
  { "lld-pie", "gcc -g -fuse-ld=lld -fPIE -pie", "ld.lld" },
  { "lld-fixed", "gcc -g -fuse-ld=lld -fno-pie -no-pie", "ld.lld" },
  { "mold-pie", "gcc -g -fuse-ld=mold -fPIE -pie", "mold" },
  { "mold-fixed", "gcc -g -fuse-ld=mold -fno-pie -no-pie", "mold" },
  { "dwarf-4", "gcc -gdwarf-4" },
  { "split-dwarf-4", "gcc -gdwarf-4 -gsplit-dwarf" },
  { "split-dwarf-5", "gcc -gdwarf-5 -gsplit-dwarf" },
  { "compressed", "gcc -g -gz=zlib" },
  { "compressed-old-style", "gcc -g -gz=zlib-gnu" },
  { "link-time-optimised", "gcc -g -flto" },
  { "clang", "clang -gdwarf-5 -ffunction-sections" },
  { "clang-dwarf-4", "clang -gdwarf-4" },
  { "clang-split", "clang -gdwarf-5 -gsplit-dwarf" },
  { "g++", "g++ -g" },
  { "clang++", "clang++ -g" },
};

/* Every stub that the program calls has the name of a function that it imports. */
static void
check_plt (const Subject *subject)
{
  g_autoptr (StkBinary) binary = stk_binary_open (subject->path, NULL, NULL);
  g_autoptr (GRegex) call = g_regex_new ("(?:call|jmp) +([0-9a-f]+) <(\\w+)[@$]plt>", 0, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program ("objdump") == NULL)
    return;
  run = stk_test_run (NULL, STK_ARGV ("objdump", "-d", subject->path));

  g_assert_true (g_regex_match (call, run->out, 0, &match));
  for (; g_match_info_matches (match); g_match_info_next (match, NULL))
    {
      g_autofree char *address = g_match_info_fetch (match, 1);
      g_autofree char *name = g_match_info_expand_references (match, "\\2@plt", NULL);
      StkSymbol symbol;
      guint64 offset;

      g_assert_true (
          stk_binary_address_to_offset (binary, g_ascii_strtoull (address, NULL, 16), &offset));
      g_assert_true (stk_binary_find_function (binary, offset + 5, &symbol));
      g_assert_cmpstr (symbol.name, ==, name);
      g_assert_cmpuint (symbol.offset, ==, 5);
    }
}

static void
test_variant (gconstpointer data)
{
  const Variant *variant = data;
  g_autoptr (Subject) subject = NULL;

  if (variant->linker != NULL && stk_test_require_program (variant->linker) == NULL)
    return;
  subject = subject_compile (variant->name, variant->command,
                             strchr (variant->name, '+') ? "subject-names.cc" : "subject.c");
  if (subject == NULL)
    return;

  subject_check (subject, NULL, EXPECT_LINES);
  if (strstr (variant->name, "ld-") != NULL || g_str_has_prefix (variant->name, "bfd-"))
    check_plt (subject);
}

static void
test_go (void)
{
  const char *source = stk_test_write (
      "main.go",
      "package main\nimport \"runtime\"\n"
      "//go:noinline\nfunc part() { pc, _, line, _ := runtime.Caller(0)\n"
      "print(\"address=\", uint64(pc), \" line=\", line, \"\\n\") }\nfunc main() { part() }\n",
      -1);
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_autofree char *cache =
      g_strconcat ("GOCACHE=", stk_test_built ("tests/symbols/go-cache"), NULL);
  const char *const link_flags[] = { "-ldflags=", "-ldflags=-s -w" };

  if (stk_test_require_program ("go") == NULL)
    return;

  for (gsize i = 0; i < G_N_ELEMENTS (link_flags); i++)
    {
      const char *path = stk_test_scratch ("go-program");
      g_autoptr (StkBinary) binary = NULL;
      g_autoptr (StkRun) run = NULL;
      g_autofree char *found = NULL;
      guint64 offset;

      run_tool (
          STK_ARGV ("env", cache, "GOPROXY=off", "go", "build", link_flags[i], "-o", path, source));
      run = stk_test_run (NULL, STK_ARGV ("sh", "-c", "\"$0\" 2>&1", path));
      binary = stk_binary_open (path, NULL, NULL);
      g_assert_true (
          stk_binary_address_to_offset (binary, stk_run_get_number (run, "address"), &offset));
      g_assert_true (stk_binary_find_locations (binary, offset, locations, NULL));
      found = describe_locations (locations);
      g_assert_cmpstr (found, ==, "main.part:4");
      g_assert_cmpstr (g_array_index (locations, StkSourceLocation, 0).file, ==, source);
    }
}

static void
assert_function_at (StkBinary *binary, guint64 address, const char *name)
{
  StkSymbol symbol = { 0 };
  guint64 offset;

  g_assert_true (stk_binary_address_to_offset (binary, address, &offset));
  g_assert_cmpstr (stk_binary_find_function (binary, offset, &symbol) ? symbol.name : NULL, ==,
                   name);
}

static void
test_never_a_neighbour (void)
{
  const char *source = stk_test_write (
      "neighbours.s",
      ".text\n.globl sized, sizeless, unwound\n"
      ".type sized, @function\nsized: .skip 8\n.type inner, @function\ninner: .skip 4\n"
      ".size inner, 4\n.skip 4\n.size sized, 16\n.skip 16\n"
      ".type sizeless, @function\nsizeless: .skip 16\n"
      ".type hidden, @function\nhidden: .skip 16\n"
      ".type unwound, @function\nunwound: .cfi_startproc\n.skip 16\n.cfi_endproc\n"
      ".type private, @function\nprivate: .cfi_startproc\n.skip 16\n.cfi_endproc\n",
      -1);
  const char *path = stk_test_scratch ("neighbours.so");
  g_autoptr (StkBinary) whole = NULL;
  g_autoptr (StkBinary) stripped = NULL;

  if (!run_tool (STK_ARGV ("gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x5000", source, "-o", path))
      || !run_tool (STK_ARGV ("strip", path, "-o", "neighbours-stripped.so")))
    return;

  whole = stk_binary_open (path, NULL, NULL);
  assert_function_at (whole, 0x5009, "inner");
  assert_function_at (whole, 0x500f, "sized");
  assert_function_at (whole, 0x5010, NULL);
  assert_function_at (whole, 0x502f, "sizeless");
  assert_function_at (whole, 0x5031, "hidden");

  stripped = stk_binary_open (stk_test_scratch ("neighbours-stripped.so"), NULL, NULL);
  assert_function_at (stripped, 0x5020, "sizeless");
  assert_function_at (stripped, 0x5031, NULL);
  assert_function_at (stripped, 0x504f, "unwound");
  assert_function_at (stripped, 0x5051, NULL);
}

static void
test_32_bit (void)
{
  const char *source = stk_test_write ("narrow.c", "int narrow (int x) { return x + 1; }\n", -1);
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_autoptr (StkBinary) binary = NULL;
  g_autofree char *found = NULL;
  guint64 offset;

  if (!run_tool (STK_ARGV ("gcc", "-m32", "-g", "-O2", "-shared", "-nostdlib", "-Wl,-Ttext=0x5000",
                           source, "-o", "narrow.so")))
    return;

  binary = stk_binary_open (stk_test_scratch ("narrow.so"), NULL, NULL);
  g_assert_true (stk_binary_address_to_offset (binary, 0x5000, &offset));
  g_assert_true (stk_binary_find_locations (binary, offset, locations, NULL));
  found = describe_locations (locations);
  g_assert_cmpstr (found, ==, "narrow:1");
}

static void
assert_refused (const char *path, const char *build_id, GQuark domain, int code)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (stk_binary_open (path, &(StkBinaryOptions){ .build_id = build_id }, &error));
  g_assert_error (error, domain, code);
  stk_assert_contains (error->message, path);
}

static void
test_refusals (void)
{
  const char *fifo = stk_test_scratch ("fifo");

  g_assert_no_errno (mkfifo (fifo, 0600));
  assert_refused (fifo, NULL, STK_SYMBOLS_ERROR, STK_SYMBOLS_ERROR_NOT_ELF);
  assert_refused ("/dev/null", NULL, STK_SYMBOLS_ERROR, STK_SYMBOLS_ERROR_NOT_ELF);
  assert_refused (stk_test_write ("empty", "", 0), NULL, STK_SYMBOLS_ERROR,
                  STK_SYMBOLS_ERROR_NOT_ELF);
  assert_refused (stk_test_source ("COPYING"), NULL, STK_SYMBOLS_ERROR, STK_SYMBOLS_ERROR_NOT_ELF);
  assert_refused (stk_test_scratch ("absent"), NULL, G_FILE_ERROR, G_FILE_ERROR_NOENT);
  assert_refused (stk_test_built ("tests/symbols/subject"), "0123456789abcdef", STK_SYMBOLS_ERROR,
                  STK_SYMBOLS_ERROR_MISMATCH);
}

static void
test_holds_no_descriptor (void)
{
  g_autoptr (Subject) subject = subject_copy ("deleted");
  int fd = open (subject->path, O_RDONLY | O_CLOEXEC);
  g_autoptr (StkBinary) binary = NULL;
  int lowest_free;

  close (fd);
  binary = stk_binary_open (subject->path, NULL, NULL);
  g_assert_no_errno (g_unlink (subject->path));
  subject_check_quickly (subject, binary, EXPECT_LINES);
  subject_check_fully (subject, binary, EXPECT_LINES);

  for (int i = 0; i < 2; i++)
    {
      lowest_free = open ("/dev/null", O_RDONLY | O_CLOEXEC);
      g_assert_cmpint (lowest_free, ==, fd + i);
    }
  close (fd);
  close (fd + 1);
}

static void
test_changed_in_place (void)
{
  g_autoptr (Subject) subject = subject_copy ("changed");
  g_autoptr (StkBinary) used = stk_binary_open (subject->path, NULL, NULL);
  g_autoptr (StkBinary) overwritten = stk_binary_open (subject->path, NULL, NULL);
  g_autoptr (StkBinary) truncated = stk_binary_open (subject->path, NULL, NULL);
  const StkUnwindSections *sections;

  subject_check_quickly (subject, used, EXPECT_LINES);
  subject_check_fully (subject, used, EXPECT_LINES);

  g_assert_no_errno (truncate (subject->path, 2048));
  subject_check_quickly (subject, truncated, EXPECT_NOTHING);
  subject_check_fully (subject, truncated, EXPECT_NOTHING);

  run_tool (STK_ARGV ("cp", stk_test_built ("tests/symbols/subject-names"), subject->path));
  subject_check_quickly (subject, overwritten, EXPECT_NOTHING);
  subject_check_fully (subject, overwritten, EXPECT_NOTHING);

  subject_check_quickly (subject, used, EXPECT_LINES);
  subject_check_fully (subject, used, EXPECT_LINES);
  sections = stk_binary_get_unwind_sections (used);
  stk_binary_load_code (used, sections->code[0].address);
  g_assert_cmpuint (sections->code[0].data[0], ==, 0);
}

static void
test_without_section_headers (void)
{
  const char *path = stk_test_built ("tests/symbols/subject");
  g_autoptr (StkBinary) whole = stk_binary_open (path, NULL, NULL);
  const StkUnwindSections *expected = stk_binary_get_unwind_sections (whole), *found;
  g_autoptr (StkBinary) bare = NULL;
  g_autoptr (GBytes) image = NULL;
  char *contents;
  gsize size;

  /* They come last. */
  g_assert_true (g_file_get_contents (path, &contents, &size, NULL));
  image = g_bytes_new_take (contents, size - 1);
  bare = stk_binary_open_memory (image, "bare", NULL, NULL);
  found = stk_binary_get_unwind_sections (bare);

  g_assert_cmpstr (stk_binary_get_build_id (bare), ==, stk_binary_get_build_id (whole));
  g_assert_cmpuint (expected->eh_frame.size, >, 0);
  g_assert_cmpuint (found->eh_frame.address, ==, expected->eh_frame.address);
  g_assert_cmpmem (found->eh_frame.data, MIN (found->eh_frame.size, expected->eh_frame.size),
                   expected->eh_frame.data, expected->eh_frame.size);
}

/* Whatever is found in a damaged file, the look-ups have to return. */
static void
test_damaged (void)
{
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autofree char *original = NULL;
  guint n_named = 0;
  gsize size;

  g_assert_true (
      g_file_get_contents (stk_test_built ("tests/symbols/subject"), &original, &size, NULL));

  for (int round = 0; round < 300; round++)
    {
      guint8 *contents = g_memdup2 (original, size);
      g_autoptr (GBytes) image = g_bytes_new_take (contents, size);
      g_autoptr (StkBinary) binary = NULL;
      StkSymbol symbol;

      for (int i = 0; i < 40; i++)
        contents[g_rand_int_range (random, 0, size)] = g_rand_int (random);
      if ((binary = stk_binary_open_memory (image, "damaged", NULL, NULL)) == NULL)
        continue;

      stk_binary_get_debug_frame (binary);
      for (guint64 offset = 0x1000; offset < 0x5000; offset += offset < 0x1500 ? 7 : 512)
        {
          stk_binary_load_code (binary, offset);
          stk_binary_find_variable (binary, offset, &symbol);
          n_named += stk_binary_find_locations (binary, offset, locations, NULL);
        }
    }
  g_assert_cmpuint (n_named, >, 0);
}

/* Builds two files that each have a static `step`, and an equal function of their own. Returns the
 * files of the `step`s, then the names that are shared.
 */
static char *
describe_namesakes (const char *flag)
{
  static const char first[] = "static int step (int n) { return n * 3; }\n"
                              "int pears (int n) { return n - 7; }\n"
                              "int (*one) (int) = step;\n";
  static const char second[] = "static int step (int n) { return n * 5; }\n"
                               "int apples (int n) { return n - 7; }\n"
                               "int main (int n, char **v) { return step (n); }\n";
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  g_autoptr (GString) found = g_string_new (NULL);
  g_autoptr (StkBinary) binary = NULL;
  StkSymbol symbol;

  if (stk_test_require_program ("ld.lld") == NULL
      || !run_tool (STK_ARGV ("gcc", flag, "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                              stk_test_write ("a.c", first, -1), stk_test_write ("b.c", second, -1),
                              "-o", stk_test_scratch ("namesakes"))))
    return NULL;

  binary = stk_binary_open (stk_test_scratch ("namesakes"), NULL, NULL);
  for (guint64 offset = 0; offset < 8192; offset++)
    if (stk_binary_find_function (binary, offset, &symbol) && symbol.offset == 0
        && stk_binary_find_locations (binary, offset, locations, NULL))
      {
        StkDefinition definition = g_array_index (locations, StkSourceLocation, 0).definition;

        if (definition.is_shared)
          g_string_append_printf (found, "%s shared;", symbol.name);
        else if (g_str_equal (symbol.name, "step"))
          g_string_append_printf (found, "%s;", definition.file + strlen (definition.file) - 3);
      }
  return g_strdup (found->str);
}

static void
test_namesakes (gconstpointer flag)
{
  g_autofree char *found = describe_namesakes (flag);

  if (found != NULL)
    g_assert_cmpstr (found, ==, "a.c;pears shared;b.c;");
}

void
add_binary_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (variants); i++)
    {
      g_autofree char *path = g_strconcat ("/binary/built/", variants[i].name, NULL);

      g_test_add_data_func (path, &variants[i], test_variant);
    }
  g_test_add_data_func ("/binary/namesakes/with-dwarf", "-g", test_namesakes);
  g_test_add_data_func ("/binary/namesakes/without-dwarf", "-g0", test_namesakes);
  g_test_add_func ("/binary/go", test_go);
  g_test_add_func ("/binary/never-a-neighbour", test_never_a_neighbour);
  g_test_add_func ("/binary/32-bit", test_32_bit);
  g_test_add_func ("/binary/refusals", test_refusals);
  g_test_add_func ("/binary/holds-no-descriptor", test_holds_no_descriptor);
  g_test_add_func ("/binary/changed-in-place", test_changed_in_place);
  g_test_add_func ("/binary/without-section-headers", test_without_section_headers);
  g_test_add_func ("/binary/damaged", test_damaged);
}
