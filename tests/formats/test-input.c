/* Getting at a file's bytes, and telling what they are. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "formats/profiles.h"

static void
test_cursor (void)
{
  StkCursor cursor = stk_cursor_make ("\x12\x34\xac\x02name\0\xff\xff", 11, 100);
  gsize length;

  cursor.swapped = G_BYTE_ORDER == G_LITTLE_ENDIAN;
  g_assert_cmpuint (stk_cursor_read_u16 (&cursor), ==, 0x1234);
  g_assert_cmpuint (stk_cursor_read_varint (&cursor), ==, 300);
  g_assert_cmpstr (stk_cursor_read_string (&cursor, &length), ==, "name");
  g_assert_false (cursor.overrun);
  g_assert_null (stk_cursor_take_array (&cursor, (G_MAXUINT64 >> 1) + 2, 2));
  g_assert_cmpuint (stk_cursor_read_u8 (&cursor), ==, 0);
  g_assert_true (cursor.overrun);
  g_assert_cmpuint (stk_cursor_get_offset (&cursor), ==, 109);
}

static void
test_strangers (void)
{
  assert_refused ("", STK_ERROR_UNKNOWN_FORMAT, "empty");
  assert_refused ("\177ELF\2\1\1", STK_ERROR_UNKNOWN_FORMAT, "stoker record");
  assert_refused ("BZh91AY", STK_ERROR_UNKNOWN_FORMAT, "bzip2");
  assert_refused ("{'name': 'left-pad', 'version': 1}", STK_ERROR_UNKNOWN_FORMAT, "JSON");
  assert_refused ("Chapter 1\nIt was a dark night; rain fell.\nThe end\n", STK_ERROR_UNKNOWN_FORMAT,
                  "not a profile");
  assert_refused ("name,count\nmain,3\n", STK_ERROR_UNKNOWN_FORMAT, "not a profile");
  assert_refused ("int a = 1;\nreturn 0;\n", STK_ERROR_UNKNOWN_FORMAT, "not a profile");
}

static void
test_encodings (void)
{
  g_autoptr (GBytes) unmarked = g_bytes_new_static ("a\0;\0b\0 \0001\0\n\0", 12);
  g_autoptr (GBytes) half_a_pair = g_bytes_new_static ("\xff\xfe\0\xd8 \0001\0\n\0", 10);

  assert_bytes_refused (unmarked, STK_ERROR_UNKNOWN_FORMAT, "byte-order mark");
  assert_bytes_refused (half_a_pair, STK_ERROR_CORRUPT, "UTF-16");
  assert_refused ("a;b 1\ra;c 2\r", STK_ERROR_UNKNOWN_FORMAT, "carriage return");
}

static void
test_bad_paths (void)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (stk_load_path (stk_test_scratch ("no\nfile"), NULL, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND);
  stk_assert_contains (error->message, "no\\x0afile");
  g_clear_error (&error);
  g_assert_null (stk_load_path (stk_test_source ("tests"), NULL, NULL, &error));
  stk_assert_contains (error->message, "folder");
}

static GBytes *
make_folded (guint n_lines)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < n_lines; i++)
    g_string_append_printf (text, "main;function %u;leaf%u 2\n", i % 1000, i % 7);
  return g_string_free_to_bytes (text);
}

static gpointer
feed_fifo (gpointer path)
{
  g_autoptr (GBytes) plain = make_folded (30000);
  g_autoptr (GBytes) packed = gzip (plain);
  FILE *fifo = fopen (path, "we");

  /* Two members, of which the first byte comes alone. */
  for (guint i = 0; i < 2; i++)
    {
      const char *bytes = g_bytes_get_data (packed, NULL);

      fputc (*bytes, fifo);
      fflush (fifo);
      fwrite (bytes + 1, 1, g_bytes_get_size (packed) - 1, fifo);
    }
  fclose (fifo);
  return NULL;
}

static void
test_pipe (void)
{
  const char *path = stk_test_scratch ("input.fifo");
  g_autoptr (StkProfile) profile = NULL;
  GThread *feeder;

  g_assert_no_errno (mkfifo (path, 0600));
  feeder = g_thread_new ("feeder", feed_fifo, (gpointer) path);
  profile = load_path (path);
  g_thread_join (feeder);
  g_assert_cmpint (get_total (profile, "samples"), ==, 120000);
  g_assert_false (profile->info.truncated);
}

static void
cancel_after_a_while (guint64 done, guint64 total, gpointer cancellable)
{
  g_assert_cmpuint (done, <, total);
  if (done > total / 2)
    g_cancellable_cancel (cancellable);
}

static void
test_cancel (void)
{
  g_autoptr (GBytes) bytes = make_folded (50000);
  g_autoptr (GFile) file = g_file_new_for_path (
      stk_test_write ("long", g_bytes_get_data (bytes, NULL), (gssize) g_bytes_get_size (bytes)));
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  StkLoadOptions options = { .progress = cancel_after_a_while, .progress_data = cancellable };
  g_autoptr (GError) error = NULL;

  g_assert_null (stk_load_file (file, &options, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_damaged_compression (void)
{
  g_autoptr (GBytes) plain = make_folded (100);
  GByteArray *packed = g_bytes_unref_to_array (gzip (plain));
  g_autoptr (GBytes) damaged = NULL;

  packed->data[packed->len - 6] ^= 1;
  damaged = g_byte_array_free_to_bytes (packed);
  assert_bytes_refused (damaged, STK_ERROR_CORRUPT, "offset");
}

void
add_input_tests (void)
{
  g_test_add_func ("/input/cursor", test_cursor);
  g_test_add_func ("/input/strangers", test_strangers);
  g_test_add_func ("/input/encodings", test_encodings);
  g_test_add_func ("/input/bad-paths", test_bad_paths);
  g_test_add_func ("/input/pipe", test_pipe);
  g_test_add_func ("/input/cancel", test_cancel);
  g_test_add_func ("/input/damaged-compression", test_damaged_compression);
}
