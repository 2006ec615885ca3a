#include <zstd.h>

#include "base/error.h"
#include "capture/column.h"
#include "capture/layout.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "support/support.h"

static guint64
pick_value (GRand *random, StkBuilder *builder, const StkField *field)
{
  guint32 n_rows;

  switch (field->kind)
    {
    case STK_FIELD_ENUM:
      return g_rand_int_range (random, 0, (gint32) field->target);
    case STK_FIELD_ID:
      stk_profile_get_rows (stk_builder_peek (builder), field->target, &n_rows);
      return g_rand_int_range (random, n_rows > 1, (gint32) n_rows);
    case STK_FIELD_TIME:
      return (guint64) g_rand_int_range (random, -5, 1000000) * 1000;
    case STK_FIELD_DURATION:
      return g_rand_int (random);
    default:
      return ((guint64) g_rand_int (random) << 32 | g_rand_int (random))
             >> g_rand_int_range (random, 0, 64);
    }
}

/* Gives every field of every table random values. */
static void
add_random_rows (StkBuilder *builder, guint32 seed, guint n_rows)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);

  for (guint i = 0; i < n_rows; i++)
    {
      g_autofree char *text = g_strdup_printf ("näme %u", g_rand_int (random));

      stk_builder_intern (builder, text);
    }

  for (StkTableId table = STK_TABLE_STRINGS + 1; table < STK_N_TABLES; table++)
    for (guint i = 0; i < n_rows; i++)
      {
        const StkTableSchema *schema = &stk_table_schemas[table];
        g_autofree gpointer row = g_malloc0 (schema->row_size);

        for (guint f = 0; f < schema->n_fields; f++)
          stk_field_set (&schema->fields[f], row, pick_value (random, builder, &schema->fields[f]));
        stk_builder_append_rows (builder, table, row, 1);
      }
  stk_builder_get_info (builder)->lost_samples += seed;
}

static void
assert_equal_profiles (const StkProfile *actual, const StkProfile *expected)
{
  g_assert_cmpmem (&actual->info, sizeof actual->info, &expected->info, sizeof expected->info);
  g_assert_cmpuint (actual->n_strings, ==, expected->n_strings);
  for (StkStringId id = 0; id < expected->n_strings; id++)
    g_assert_cmpstr (actual->strings[id], ==, expected->strings[id]);

  for (StkTableId table = STK_TABLE_STRINGS + 1; table < STK_N_TABLES; table++)
    {
      guint32 n_actual, n_expected;
      gconstpointer actual_rows = stk_profile_get_rows (actual, table, &n_actual);
      gconstpointer expected_rows = stk_profile_get_rows (expected, table, &n_expected);
      gsize row_size = stk_table_schemas[table].row_size;

      g_assert_cmpmem (actual_rows, n_actual * row_size, expected_rows, n_expected * row_size);
    }
}

static StkProfile *
read_in_pieces (const guint8 *bytes, gsize size, gsize piece_size, GError **error)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkCaptureReader) reader = stk_capture_reader_new (builder);

  for (gsize at = 0; at < size; at += piece_size)
    {
      if (!stk_capture_reader_feed (reader, bytes + at, MIN (piece_size, size - at), error))
        return NULL;
      stk_profile_unref (stk_builder_snapshot (builder));
    }
  return stk_capture_reader_finish (reader, error) ? stk_builder_snapshot (builder) : NULL;
}

static StkProfile *
read_bytes (const GByteArray *capture, GError **error)
{
  return read_in_pieces (capture->data, capture->len, MAX (capture->len, 1), error);
}

static GByteArray *
take_bytes (GOutputStream *stream)
{
  g_assert_true (g_output_stream_close (stream, NULL, NULL));
  return g_bytes_unref_to_array (
      g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream)));
}

#define N_STEPS 3
#define ROWS_PER_STEP 2

static void
take_step (StkBuilder *builder, guint step)
{
  add_random_rows (builder, step + 1, ROWS_PER_STEP);
  stk_builder_edit_thread (builder, 1)->end_ns = step;
  stk_builder_name_frame (builder, 1, step + 1, step);
}

static GByteArray *
record_in_steps (gsize step_ends[N_STEPS])
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkCaptureWriter) writer = stk_capture_writer_new (stream);
  g_autoptr (StkBuilder) builder = stk_builder_new ();

  for (guint step = 0; step < N_STEPS; step++)
    {
      take_step (builder, step);
      g_assert_true (stk_capture_writer_drain (writer, builder, NULL));
      g_assert_cmpuint (stk_builder_peek (builder)->n_samples, ==, 0);
      step_ends[step] = stk_capture_writer_get_size (writer);
    }
  g_assert_true (stk_capture_writer_finish (writer, builder, NULL));
  return take_bytes (stream);
}

static void
test_round_trip (void)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkProfile) written = NULL;
  g_autoptr (StkProfile) read = NULL;
  g_autoptr (GByteArray) capture = NULL;
  g_autoptr (GError) error = NULL;

  add_random_rows (builder, 1, STK_CAPTURE_MAX_RECORD_ROWS + 1);
  written = stk_builder_snapshot (builder);
  g_assert_true (stk_capture_write (written, stream, NULL, NULL));
  capture = take_bytes (stream);

  read = read_in_pieces (capture->data, capture->len, 70001, &error);
  g_assert_no_error (error);
  assert_equal_profiles (read, written);
}

static void
test_edits_reach_the_reader (void)
{
  gsize step_ends[N_STEPS];
  g_autoptr (GByteArray) capture = record_in_steps (step_ends);
  g_autoptr (StkProfile) profile = read_in_pieces (capture->data, capture->len, 1, NULL);

  g_assert_false (profile->info.truncated);
  g_assert_cmpuint (profile->n_samples, ==, N_STEPS * ROWS_PER_STEP);
  g_assert_cmpint (profile->threads[1].end_ns, ==, N_STEPS - 1);
  g_assert_cmpuint (profile->frames[1].location, ==, N_STEPS);
}

static void
assert_holds_steps_before (const GByteArray *capture, const gsize step_ends[N_STEPS], gsize offset)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = read_bytes (capture, &error);
  guint n_steps = 0;

  while (n_steps < N_STEPS && step_ends[n_steps] <= offset)
    n_steps++;

  if (n_steps == 0)
    {
      g_assert_nonnull (error);
      return;
    }
  g_assert_no_error (error);
  g_assert_true (profile->info.truncated);
  g_assert_cmpuint (profile->n_samples, ==, n_steps * ROWS_PER_STEP);
}

static void
test_every_prefix_keeps_its_chunks (void)
{
  gsize step_ends[N_STEPS];
  g_autoptr (GByteArray) capture = record_in_steps (step_ends);

  while (capture->len > 0)
    {
      g_byte_array_set_size (capture, capture->len - 1);
      assert_holds_steps_before (capture, step_ends, capture->len);
    }
}

static void
test_every_flipped_bit_is_noticed (void)
{
  gsize step_ends[N_STEPS];
  g_autoptr (GByteArray) capture = record_in_steps (step_ends);

  for (guint offset = 0; offset < capture->len; offset++)
    {
      capture->data[offset] ^= 1U << offset % 8;
      assert_holds_steps_before (capture, step_ends, offset);
      capture->data[offset] ^= 1U << offset % 8;
    }
}

static GByteArray *
wrap_records (const guint8 *records, gsize size, guint32 version)
{
  GByteArray *capture = g_byte_array_new ();
  guint32 chunk[64] = { 0 };
  gsize stored_size =
      ZSTD_compress (chunk + 3, sizeof chunk - sizeof (StkChunkHeader), records, size, 1);

  chunk[1] = stored_size;
  chunk[2] = size;
  chunk[0] = stk_chunk_compute_checksum ((guint8 *) chunk, sizeof (StkChunkHeader) + stored_size);
  g_byte_array_append (capture, (const guint8 *) STK_CAPTURE_MAGIC, STK_CAPTURE_MAGIC_SIZE);
  g_byte_array_append (capture, (guint8 *) &version, sizeof version);
  return g_byte_array_append (capture, (guint8 *) chunk, sizeof (StkChunkHeader) + stored_size);
}

/* The numbers of tables, as the format fixes them. */
enum
{
  STRINGS = 0,
  MODULES = 1,
  FRAMES = 4,
  STACKS = 5,
  PROPERTIES = 12,
  SAMPLES = 13,
  FREES = 15,
};

static void
test_later_additions_are_noted (void)
{
  /* clang-format off */
  static const guint8 records[] = {
    63, 2, 1, 2,                                           /* an unknown table */
    PROPERTIES, 10, 1, 2, 2, 0, 2, 2, 0, 2, 2, 9,          /* a row with a third field */
    SAMPLES, 22, 1, 2, 2, 20, 2, 2, 0, 2, 2, 7, 2, 2, 0,   /* a row with an unknown state */
                    2, 2, 0, 2, 2, 0, 2, 2, 99,
    SAMPLES, 6, 2, 4, 1, 10, 6, 2,                         /* two rows with one field */
    STK_RECORD_END, 0,
  };
  /* clang-format on */
  g_autoptr (GByteArray) capture = wrap_records (records, sizeof records, STK_CAPTURE_VERSION);
  g_autoptr (GError) error = NULL;
  g_autoptr (StkProfile) profile = read_bytes (capture, &error);

  g_assert_no_error (error);
  g_assert_false (profile->info.truncated);
  g_assert_cmpuint (profile->n_properties, ==, 1);
  g_assert_cmpuint (profile->n_samples, ==, 3);
  g_assert_cmpint (profile->samples[0].weight_ns, ==, 7);
  g_assert_cmpuint (profile->samples[0].state, ==, STK_STATE_OTHER_WAIT);
  g_assert_cmpint (profile->samples[1].time_ns, ==, 30);
  g_assert_cmpint (profile->samples[2].time_ns, ==, 40);
  g_assert_cmpuint (profile->n_notices, ==, 1);
  g_assert_cmpstr (profile->strings[profile->notices[0].kind], ==, "newer-capture");
}

static void
test_schema_is_sound (void)
{
  guint64 numbers = 0;

  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    {
      const StkTableSchema *schema = &stk_table_schemas[table];

      g_assert_cmpuint (schema->number, <, STK_RECORD_EDITS);
      g_assert_false (numbers >> schema->number & 1);
      numbers |= (guint64) 1 << schema->number;
      for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields;
           field++)
        {
          g_assert_nonnull (field->name);
          g_assert_true (field->kind != STK_FIELD_ID || field->target <= table);
        }
      if (table >= STK_TABLE_FIRST_EVENT)
        g_assert_true (schema->fields[0].kind == STK_FIELD_TIME && schema->fields[0].offset == 0);
    }
}

static void
assert_refused (
    const guint8 *records, gsize size, guint32 version, StkError code, const char *words)
{
  g_autoptr (GByteArray) capture = wrap_records (records, size, version);
  g_autoptr (GError) error = NULL;

  g_assert_null (read_bytes (capture, &error));
  g_assert_error (error, STK_ERROR, (int) code);
  stk_assert_contains (error->message, words);
}

static void
test_unsound_captures_are_refused (void)
{
  static const guint8 own_parent[] = { STACKS, 4, 1, 2, 2, 1 };
  static const guint8 missing_string[] = { MODULES, 4, 1, 2, 2, 5 };
  static const guint8 nameless_frame[] = { FRAMES, 1, 1 };
  static const guint8 free_of_nothing[] = { FREES, 1, 1 };
  static const guint8 overrun[] = { STRINGS, 9, 1 };

  assert_refused (own_parent, sizeof own_parent, 1, STK_ERROR_CORRUPT, "stacks");
  assert_refused (missing_string, sizeof missing_string, 1, STK_ERROR_CORRUPT, "modules");
  assert_refused (nameless_frame, sizeof nameless_frame, 1, STK_ERROR_CORRUPT, "frames");
  assert_refused (free_of_nothing, sizeof free_of_nothing, 1, STK_ERROR_CORRUPT, "frees");
  assert_refused (overrun, sizeof overrun, 1, STK_ERROR_CORRUPT, "at byte 12");
  assert_refused (overrun, sizeof overrun, 2, STK_ERROR_UNSUPPORTED, "version 2");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/capture/round-trip", test_round_trip);
  g_test_add_func ("/capture/edits-reach-the-reader", test_edits_reach_the_reader);
  g_test_add_func ("/capture/every-prefix-keeps-its-chunks", test_every_prefix_keeps_its_chunks);
  g_test_add_func ("/capture/every-flipped-bit-is-noticed", test_every_flipped_bit_is_noticed);
  g_test_add_func ("/capture/later-additions-are-noted", test_later_additions_are_noted);
  g_test_add_func ("/capture/schema-is-sound", test_schema_is_sound);
  g_test_add_func ("/capture/unsound-captures-are-refused", test_unsound_captures_are_refused);
  return g_test_run ();
}
