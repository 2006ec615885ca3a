/* Names that come from text: mangled symbols, kallsyms and the files of JIT compilers. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/build-id.h"
#include "symbols/demangle.h"
#include "symbols/jit-symbols.h"
#include "symbols/kernel-symbols.h"
#include "symbols/symbols-test.h"

static void
test_demangle (void)
{
  static const char *const cases[][2] = {
    { "main", "main" },
    { "memcpy@@GLIBC_2.14", "memcpy" },
    { "__GI___libc_malloc", "__libc_malloc" },
    { "parse.constprop.0.isra.0", "parse" },
    { "parse.part.3.cold", "parse" },
    { "parse.llvm.8A3F0C", "parse" },
    { "solve._omp_fn.0", "solve._omp_fn" },
    { "_ZN4shop3buyEPKc.cold", "shop::buy(char const*)" },
    { "_Z3maxIiET_S0_S0_", "max<int>(int, int)" },
    { "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
    { "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.123",
      "core::ptr::drop_in_place<u8>" },
    { "_RNvNtCs1234_4shop6basket3add", "shop::basket::add" },
    { "_Znonsense", "_Znonsense" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *name = stk_demangle (cases[i][0]);

      g_assert_cmpstr (name, ==, cases[i][1]);
    }
}

static void
test_demangle_long (void)
{
  g_autofree char *letters = g_strnfill (2000, 'x');
  g_autofree char *symbol = g_strdup_printf ("_Z2000%sv", letters);
  g_autofree char *name = stk_demangle (symbol);
  g_autoptr (GString) doubling = g_string_new ("_Z1f1AIiiE");
  g_autofree char *refused = NULL;

  g_assert_cmpstr (name + 2000, ==, "()");

  /* Each parameter names the one before it twice. */
  for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id != '\0'; id++)
    g_string_append_printf (doubling, "S_IS%c_S%c_E", *id, *id);
  refused = stk_demangle (doubling->str);
  g_assert_cmpstr (refused, ==, doubling->str);
}

static void
test_build_ids (void)
{
  g_assert_true (stk_build_id_matches ("AB12", "ab12"));
  g_assert_true (stk_build_id_matches ("ab12000000000000000000000000000000000000", "ab12"));
  g_assert_false (stk_build_id_matches ("ab12000000000000000000000000000000000001", "ab12"));
  g_assert_false (stk_build_id_matches ("ab12", "ab1234"));
  g_assert_false (stk_build_id_matches ("ab12", NULL));
  g_assert_false (stk_build_id_is_valid ("../../ab12"));
}

static void
assert_kernel_function (StkKernelSymbols *symbols,
                        guint64 address,
                        const char *name,
                        const char *module)
{
  const char *found_module = NULL;
  StkSymbol symbol;
  gboolean found = stk_kernel_symbols_find_function (symbols, address, &symbol, &found_module);

  g_assert_cmpstr (found ? symbol.name : NULL, ==, name);
  g_assert_cmpstr (found_module, ==, module);
}

static void
test_kallsyms (void)
{
  static const char text[] = "0000000000000000 A fixed_percpu_data\n"
                             "ffffffff81000000 T startup_64\n"
                             "ffffffff81000000 T _text\n"
                             "ffffffff81000100 t schedule.cold\n"
                             "ffffffff81000200 T _etext\n"
                             "ffffffff82000000 D tasklist_lock\n"
                             "ffffffff82000040 B _end\n"
                             "ffffffffc0100000 t xfs_read\t[xfs]\n"
                             "ffffffffc0000000 t ext4_read\t[ext4]";
  g_autoptr (GBytes) bytes = g_bytes_new_static (text, strlen (text));
  StkKernelSymbols *both[] = { stk_kernel_symbols_new_from_text (bytes),
                               stk_kernel_symbols_new (stk_test_write ("kallsyms", text, -1)) };

  for (gsize i = 0; i < G_N_ELEMENTS (both); i++)
    {
      g_autoptr (StkKernelSymbols) symbols = both[i];
      StkSymbol symbol;

      assert_kernel_function (symbols, 0xffffffff81000010, "startup_64", NULL);
      assert_kernel_function (symbols, 0xffffffff810001ff, "schedule", NULL);
      assert_kernel_function (symbols, 0xffffffff81000200, NULL, NULL);
      assert_kernel_function (symbols, 0xffffffff82000008, NULL, NULL);
      assert_kernel_function (symbols, 0xffffffffc0000010, "ext4_read", "ext4");
      assert_kernel_function (symbols, 0xffffffffc0080000, NULL, NULL);
      assert_kernel_function (symbols, 0x1000, NULL, NULL);
      g_assert_true (stk_kernel_symbols_find_variable (symbols, 0xffffffff82000008, &symbol));
      g_assert_cmpstr (symbol.name, ==, "tasklist_lock");
      g_assert_cmpuint (symbol.offset, ==, 8);
      g_assert_cmpuint (stk_kernel_symbols_get_address (symbols, "_text"), ==, 0xffffffff81000000);
    }
}

static void
test_kallsyms_in_pieces (void)
{
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (StkKernelSymbols) symbols = NULL;
  g_autoptr (StkKernelSymbols) hidden =
      stk_kernel_symbols_new (stk_test_write ("hidden", "0000000000000000 T _text\n", -1));

  for (guint i = 0; i < 20000; i++)
    g_string_append_printf (text, "ffffffff81%06x T f%u\n", 16 * i, i);
  symbols = stk_kernel_symbols_new (stk_test_write ("long-kallsyms", text->str, -1));

  for (guint i = 0; i < 20000; i++)
    {
      g_autofree char *name = g_strdup_printf ("f%u", i);

      assert_kernel_function (symbols, 0xffffffff8100000f + 16 * i, name, NULL);
    }
  assert_kernel_function (hidden, 0xffffffff81000000, NULL, NULL);
}

static void
append_to_file (const char *path, gconstpointer bytes, gsize size)
{
  FILE *file = fopen (path, "a");

  g_assert_cmpuint (fwrite (bytes, 1, size, file), ==, size);
  g_assert_no_errno (fclose (file));
}

static void
assert_jit_name (StkJitSymbols *symbols, guint64 address, gint64 time_ns, const char *name)
{
  const StkJitSymbol *symbol = stk_jit_symbols_find (symbols, address, time_ns);

  g_assert_cmpstr (symbol != NULL ? symbol->name : NULL, ==, name);
}

static void
test_perf_map (void)
{
  g_autoptr (StkJitSymbols) symbols = stk_jit_symbols_new ();
  const char *path = stk_test_write (
      "perf.map", "3f0 20 JS:*f a.js:1\r\nnonsense\n0x100000 0x900000 huge\n3f8 10 unfini", -1);
  const char *link = stk_test_scratch ("link.map");

  g_assert_no_errno (symlink (path, link));
  g_assert_cmpuint (stk_jit_symbols_read_perf_map (symbols, link, geteuid (), 0), ==, 0);
  g_assert_no_errno (mkfifo (stk_test_scratch ("fifo.map"), 0600));
  g_assert_cmpuint (
      stk_jit_symbols_read_perf_map (symbols, stk_test_scratch ("fifo.map"), geteuid (), 0), ==, 0);
  g_assert_cmpuint (stk_jit_symbols_read_perf_map (symbols, path, geteuid () + 1, 0), ==, 0);
  g_assert_cmpuint (stk_jit_symbols_read_perf_map (symbols, path, geteuid (), 100), ==, 2);
  assert_jit_name (symbols, 0x40f, -50, "JS:*f a.js:1");
  assert_jit_name (symbols, 0x410, 50, NULL);
  assert_jit_name (symbols, 0x9fffff, 50, "huge");

  append_to_file (path, "shed\n", 5);
  g_assert_cmpuint (stk_jit_symbols_read_perf_map (symbols, path, geteuid (), 200), ==, 1);
  assert_jit_name (symbols, 0x400, 50, "JS:*f a.js:1");
  assert_jit_name (symbols, 0x400, 150, "unfinished");
}

static void
test_jitdump (void)
{
  const guint32 header[10] = { 0x4a695444, 1, sizeof header };
  const struct
  {
    guint32 type, size;
    guint64 time, address, n_entries, entry_address;
    guint32 line, column;
    char file[8];
  } lines = { 2, sizeof lines, 10, 0x1000, 1, 0x1000, 7, 0, "a.js" };
  struct
  {
    guint32 type, size;
    guint64 time, ids, mapped_address, address, code_size, index;
    char name_and_code[24];
  } load = { 0, sizeof load, 10, 0, 0x1000, 0x1000, 16, 1, "first" };
  const guint64 move[] = { 1 | sizeof (guint64[8]) << 32, 20, 0, 0x2000, 0x1000, 0x2000, 16, 1 };
  g_autoptr (StkJitSymbols) symbols = stk_jit_symbols_new ();
  const char *path = stk_test_write ("jit.dump", header, sizeof header);

  append_to_file (path, &lines, sizeof lines);
  append_to_file (path, &load, sizeof load);
  append_to_file (path, move, sizeof move);
  load.time = 30;
  g_strlcpy (load.name_and_code, "second", sizeof load.name_and_code);
  append_to_file (path, &load, 60);
  g_assert_cmpuint (stk_jit_symbols_read_jitdump (symbols, path, geteuid ()), ==, 2);
  append_to_file (path, (char *) &load + 60, sizeof load - 60);
  g_assert_cmpuint (stk_jit_symbols_read_jitdump (symbols, path, geteuid ()), ==, 1);

  assert_jit_name (symbols, 0x1008, 29, "first");
  assert_jit_name (symbols, 0x1008, 30, "second");
  assert_jit_name (symbols, 0x2008, 30, "first");
  g_assert_cmpstr (stk_jit_symbols_find (symbols, 0x2000, 30)->file, ==, "a.js");
  g_assert_cmpuint (stk_jit_symbols_find (symbols, 0x2000, 30)->line, ==, 7);
  g_assert_null (stk_jit_symbols_find (symbols, 0x1000, 30)->file);
}

void
add_text_tests (void)
{
  g_test_add_func ("/text/demangle", test_demangle);
  g_test_add_func ("/text/demangle-long", test_demangle_long);
  g_test_add_func ("/text/build-ids", test_build_ids);
  g_test_add_func ("/text/kallsyms", test_kallsyms);
  g_test_add_func ("/text/kallsyms-in-pieces", test_kallsyms_in_pieces);
  g_test_add_func ("/text/perf-map", test_perf_map);
  g_test_add_func ("/text/jitdump", test_jitdump);
}
