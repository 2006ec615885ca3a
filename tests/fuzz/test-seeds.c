/* Runs each fuzz target on its seeds: the files in seeds/NAME, among them what the fuzzers have
 * found, and what our own writers make.
 */
#include <zstd.h>

#include "capture/layout.h"
#include "formats/export.h"
#include "formats/load.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "support/support.h"

static GHashTable *seeded_targets;

/* Takes @seed. */
static void
replay (const char *name, GBytes *seed)
{
  const FuzzTarget *target = fuzz_find_target (name);
  gsize size;
  g_autofree guint8 *data = g_bytes_unref_to_data (seed, &size);

  keep_seed (name, data, size);
  fuzz_run (target, data, size);
  g_hash_table_add (seeded_targets, (gpointer) target);
}

static GBytes *
read_file (const char *path)
{
  char *contents;
  gsize size;

  g_assert_true (g_file_get_contents (path, &contents, &size, NULL));
  return g_bytes_new_take (contents, size);
}

static void
visit_folder (const char *folder, void (*visit) (const char *path, const char *), const char *name)
{
  g_autoptr (GDir) files = g_dir_open (folder, 0, NULL);

  for (const char *file; files != NULL && (file = g_dir_read_name (files)) != NULL;)
    {
      g_autofree char *path = g_build_filename (folder, file, NULL);

      visit (path, name);
    }
}

static GBytes *
unpack_chunks (GBytes *capture)
{
  GByteArray *plain = g_byte_array_new ();
  gsize size;
  const guint8 *data = g_bytes_get_data (capture, &size);
  StkChunkHeader header;

  for (gsize at = STK_CAPTURE_HEADER_SIZE; at < size; at += sizeof header + header.stored_size)
    {
      memcpy (&header, data + at, sizeof header);
      g_byte_array_set_size (plain, plain->len + header.plain_size);
      g_assert_cmpuint (ZSTD_decompress (plain->data + plain->len - header.plain_size,
                                         header.plain_size, data + at + sizeof header,
                                         header.stored_size),
                        ==, header.plain_size);
    }
  return g_byte_array_free_to_bytes (plain);
}

/* Gives the file whole to the target of wrappers, and unwrapped to that of its format. */
static void
replay_profile (const char *format, GBytes *file)
{
  g_autoptr (GInputStream) stream = g_memory_input_stream_new_from_bytes (file);
  g_autoptr (StkInput) input = stk_input_new (stream, 0, NULL);

  stk_input_unwrap (input);
  replay (format,
          g_str_equal (format, "stoker") ? unpack_chunks (file) : stk_input_read_all (input));
  replay ("wrappers", g_bytes_ref (file));
}

static void
replay_fixture (const char *path, const char *unused)
{
  g_autoptr (GBytes) file = read_file (path);
  g_autoptr (StkProfile) profile = stk_load_bytes (file, NULL, NULL, NULL);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  const StkFormat *format;

  replay_profile (get_target_name (profile), file);
  for (guint i = 0; (format = stk_format_get (i)) != NULL; i++)
    {
      g_autoptr (GOutputStream) stream = new_small_stream ();
      g_autoptr (GBytes) written = NULL;

      if (format->read == NULL || format->write == NULL
          || !stk_export_to_stream (format, &(StkExport){ profile, selection, .stream = stream },
                                    NULL))
        continue;
      g_output_stream_close (stream, NULL, NULL);
      written = g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
      replay_profile (format->name, written);
    }
}

static void
replay_file (const char *path, const char *name)
{
  g_test_message ("%s", path);
  replay (name, read_file (path));
}

/* With what only other toolchains and distributions put in. */
static void
replay_reworked_binary (const char *option, const char *section_path)
{
  g_autofree char *argument = g_strconcat (option, section_path, NULL);
  g_autoptr (StkRun) run = stk_test_run (
      NULL, STK_ARGV ("objcopy", argument, stk_test_built ("tests/formats/native/libplugin-a.so"),
                      stk_test_scratch ("reworked")));

  stk_run_assert_status (run, 0);
  replay ("elf", read_file (stk_test_scratch ("reworked")));
}

static void
replay_reworked_binaries (void)
{
  const char *table = stk_test_write ("table", fuzz_go_table, sizeof fuzz_go_table);
  g_autoptr (StkRun) xz =
      stk_test_run (NULL, STK_ARGV ("xz", "-0", "--check=none", "-c",
                                    stk_test_built ("tests/formats/native/libplugin-a.so")));

  replay_reworked_binary ("--compress-debug-sections=zlib", "");
  replay_reworked_binary ("--compress-debug-sections=zlib-gnu", "");
  replay_reworked_binary ("--compress-debug-sections=zstd", "");
  replay_reworked_binary ("--add-gnu-debuglink=", table);
  replay_reworked_binary ("--add-section=.gopclntab=", table);
  replay_reworked_binary ("--add-section=.gnu_debugaltlink=", table);
  replay_reworked_binary ("--add-section=.gnu_debugdata=", xz->out_path);
}

static void
test_seeds (void)
{
  static const char *const binaries[] = {
    "tests/formats/native/libplugin-a.so",
    "tests/formats/native/spinner",
    "tests/unwind/libscenes-debug-frame.so",
    "tests/unwind/libscenes-frame-pointers.so",
  };
  static const char text[] = "main;work 3\n";
  char packed[64];

  seeded_targets = g_hash_table_new (NULL, NULL);
  visit_folder (stk_test_source ("tests/formats/fixtures"), replay_fixture, NULL);
  replay_fixture (stk_test_source ("tests/capture/version-1.stoker"), NULL);
  replay ("wrappers",
          g_bytes_new (packed, ZSTD_compress (packed, sizeof packed, text, strlen (text), 1)));
  replay ("wrappers", g_bytes_new (u"\ufeffa;\U0001f525 3\r\n", 18));
  replay ("rings", fuzz_make_rings_seed ());
  replay_reworked_binaries ();
  for (gsize i = 0; i < G_N_ELEMENTS (binaries); i++)
    {
      GBytes *binary = read_file (stk_test_built (binaries[i]));

      replay ("cfi", fuzz_make_cfi_seed (binary));
      replay ("elf", binary);
    }

  for (const FuzzTarget *target = fuzz_list_targets (); target->name != NULL; target++)
    {
      g_autofree char *folder =
          g_build_filename (stk_test_source ("tests/fuzz/seeds"), target->name, NULL);

      visit_folder (folder, replay_file, target->name);
      if (!g_hash_table_contains (seeded_targets, target))
        g_test_fail_printf ("The target %s has no seed", target->name);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/fuzz/seeds", test_seeds);
  return g_test_run ();
}
