#include "fuzz/targets.h"

#include <fcntl.h>
#include <unistd.h>

#include "analysis/heap/suppressions.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/io/naming.h"
#include "fuzz/checks.h"
#include "stacks/mapping.h"
#include "support/support.h"
#include "symbols/demangle.h"
#include "symbols/jit-symbols.h"
#include "symbols/kernel-symbols.h"

#define KIB ((gsize) 1024)

/* A JIT's files grow while they are read, so this one comes in two halves. */
static void
fuzz_jit (const guint8 *data, gsize size)
{
  static char *path;
  static int fd;
  g_autoptr (StkJitSymbols) symbols = stk_jit_symbols_new ();

  if (path == NULL)
    {
      path = g_strdup (stk_test_scratch ("jit"));
      fd = open (path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    }
  g_assert_no_errno (ftruncate (fd, 0));
  for (int half = 0; half < 2; half++)
    {
      gsize length = half == 0 ? size / 2 : size - size / 2;

      g_assert_cmpint (write (fd, data + half * (size / 2), length), ==, length);
      if (size > 0 && data[0] == 'D')
        stk_jit_symbols_read_jitdump (symbols, path, STK_ANY_OWNER);
      else
        stk_jit_symbols_read_perf_map (symbols, path, STK_ANY_OWNER, half);
    }

  for (guint64 address = 0x1000; address != 0; address <<= 4)
    {
      const StkJitSymbol *symbol = stk_jit_symbols_find (symbols, address, (gint64) size);

      if (symbol != NULL)
        {
          g_assert_cmpuint (address - symbol->start, <, symbol->size);
          g_assert_cmpuint (strlen (symbol->name), <=, size);
        }
    }
}

/* The small parsers of lines: kallsyms, maps, suppressions and symbols. */
static void
fuzz_lines (const guint8 *data, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (StkKernelSymbols) kernel = stk_kernel_symbols_new_from_text (bytes);
  g_autofree char *text = g_strndup ((const char *) data, size);
  g_auto (GStrv) patterns = stk_suppressions_parse (text, NULL);
  guint64 start = stk_kernel_symbols_get_address (kernel, "_text");
  StkMapping mapping;
  StkSymbol symbol;

  for (guint64 offset = 0; offset < 0x3000; offset += 0x800)
    if (stk_kernel_symbols_find_function (kernel, start + offset, &symbol, NULL)
        || stk_kernel_symbols_find_variable (kernel, start + offset, &symbol))
      g_assert_nonnull (symbol.name);
  if (stk_mapping_parse (text, &mapping))
    g_assert_cmpuint (strlen (mapping.path), <, size);
  for (gsize i = 0; patterns != NULL && patterns[i] != NULL; i++)
    stk_suppression_matches (patterns[i], text);
  g_free (stk_demangle (text));
}

/* Every other format that is read gets a target of the usual size. */
static const FuzzTarget special_targets[] = {
  { "stoker", 4 * KIB, fuzz_capture_records },
  { "syscap", 8 * KIB },
  { "perf-data", 12 * KIB },
  { "firefox", 6 * KIB },
  { "wrappers", 2 * KIB, check_loading }, /* gzip, zstd, UTF-16, chunks, and telling formats */
  { "cfi", 4 * KIB, fuzz_cfi },
  { "elf", 24 * KIB, fuzz_elf },
  { "rings", 3 * KIB, fuzz_rings },
  { "jit", 1 * KIB, fuzz_jit },
  { "lines", 1 * KIB, fuzz_lines },
};

const FuzzTarget *
fuzz_list_targets (void)
{
  static GArray *targets;
  const StkFormat *format;

  if (targets == NULL)
    {
      targets = g_array_new (TRUE, TRUE, sizeof (FuzzTarget));
      g_array_append_vals (targets, special_targets, G_N_ELEMENTS (special_targets));
      for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
        if (format->read != NULL && fuzz_find_target (format->name) == NULL)
          g_array_append_vals (targets, &(FuzzTarget){ format->name, 3 * KIB }, 1);
    }
  return (const FuzzTarget *) targets->data;
}

const FuzzTarget *
fuzz_find_target (const char *name)
{
  for (const FuzzTarget *target = fuzz_list_targets (); target->name != NULL; target++)
    if (g_strcmp0 (target->name, name) == 0)
      return target;
  return NULL;
}

/* The loader would let a target drift off to whichever format is easiest to hit. */
static void
read_as (const StkFormat *format, const guint8 *data, gsize size)
{
  g_autoptr (GInputStream) stream = g_memory_input_stream_new_from_data (data, (gssize) size, NULL);
  g_autoptr (StkInput) input = stk_input_new (stream, size, NULL);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (GError) error = NULL;
  StkImport import = { input, builder, &(StkLoadOptions){ 0 } };

  if (!format->read (&import, &error) || !stk_import_check_limits (&import, &error))
    {
      g_assert_true (error != NULL || !stk_input_check (input, &error));
      g_assert_true (stk_text_is_clean (error->message, strlen (error->message)));
      return;
    }
  if (import.naming != STK_NAMING_DONE)
    stk_import_name_frames (&import);
  profile = stk_builder_snapshot (builder);
  check_profile (profile);
  use_profile (profile, size);
}

void
fuzz_run (const FuzzTarget *target, const guint8 *data, gsize size)
{
  const StkFormat *format;

  if (target->run != NULL)
    target->run (data, size);
  for (guint i = 0; target->run == NULL && (format = stk_format_get (i)) != NULL; i++)
    if (g_str_equal (format->name, target->name)
        && (format->recognise == NULL || format->recognise (&(StkHead){ data, size, TRUE })))
      read_as (format, data, size);
}
