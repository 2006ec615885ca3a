/* pprof files, put together by hand from the format's field numbers. */
#include "analysis/metrics/metric.h"
#include "formats/io/protobuf.h"
#include "formats/profiles.h"
#include "fuzz/checks.h"

enum
{
  EMPTY,
  OBJECTS,
  COUNT,
  SPACE,
  BYTES,
  DELAY,
  MILLISECONDS,
  MAIN,
  GROW,
  HELPER,
  PATH,
  KEY,
  VALUE,
  PATTERN,
  NO_PATTERN,
};

static const char *const strings[] = {
  "",     "alloc_objects", "count",  "alloc_space",   "bytes", "delay", "milliseconds",
  "main", "grow(int)",     "helper", "/nowhere/shop", "route", "/cart", "gr.w",
  "[",
};

/* A message of pairs of a field and a number, up to field 0. Repeated fields are not packed. */
static GString *
make_message (const gint64 *pairs)
{
  GString *message = g_string_new (NULL);

  for (; pairs[0] != 0; pairs += 2)
    {
      stk_proto_add_varint (message, pairs[0] << 3);
      stk_proto_add_varint (message, pairs[1]);
    }
  return message;
}

#define MESSAGE(...) make_message ((const gint64[]){ __VA_ARGS__, 0 })

static GString *
nest (GString *outer, guint field, GString *inner)
{
  stk_proto_add_bytes (outer, field, inner->str, inner->len);
  g_string_free (inner, TRUE);
  return outer;
}

static GBytes *
make_profile (GString *file)
{
  nest (file, 1, MESSAGE (1, OBJECTS, 2, COUNT));
  nest (file, 1, MESSAGE (1, SPACE, 2, BYTES));
  nest (file, 1, MESSAGE (1, DELAY, 2, MILLISECONDS));
  nest (file, 2, MESSAGE (1, 900, 1, 70, 2, 3, 2, 5000000000, 2, 2));
  nest (file, 2,
        nest (nest (MESSAGE (1, 5, 1, 70), 2, g_string_new_len ("\1\x20\0", 3)), 3,
              MESSAGE (1, KEY, 2, VALUE)));
  nest (file, 2, MESSAGE (1, 70, 2, -1, 2, 0, 2, 0));
  nest (file, 3, MESSAGE (1, 4, 2, 0x400000, 3, 0x500000, 4, 0x1000, 5, PATH));
  nest (file, 4, nest (MESSAGE (1, 70, 2, 4, 3, 0x400010), 4, MESSAGE (1, 11, 2, 7)));
  nest (file, 4,
        nest (nest (MESSAGE (1, 900, 2, 4, 3, 0x400020), 4, MESSAGE (1, 12)), 4, MESSAGE (1, 13)));
  nest (file, 4, MESSAGE (1, 5, 2, 4, 3, 0x400030));
  nest (file, 5, MESSAGE (1, 11, 2, MAIN));
  nest (file, 5, MESSAGE (1, 12, 2, GROW));
  nest (file, 5, MESSAGE (1, 13, 3, HELPER));
  for (guint i = 0; i < G_N_ELEMENTS (strings); i++)
    nest (file, 6, g_string_new (strings[i]));
  return g_string_free_to_bytes (file);
}

static void
test_values (void)
{
  g_autoptr (GBytes) bytes = make_profile (MESSAGE (12, 512));
  g_autoptr (StkProfile) profile = load_bytes (bytes);

  assert_text (describe_all (profile),
               "alloc-bytes: main;helper;grow(int) 5000000000|main;shop+0x1030 32\n"
               "alloc-count: main -1|main;helper;grow(int) 3|main;shop+0x1030 1\n"
               "lock-wait: main;helper;grow(int) 2000000\n");
  assert_text (describe_threads (profile), "0/0 route=/cart");
  g_assert_cmpstr (stk_metric_find (profile, NULL, NULL)->name, ==, "lock-wait");
  g_assert_cmpint (stk_metric_find (profile, "alloc-bytes", NULL)->unit, ==, STK_UNIT_BYTES);
}

static void
test_default_type (void)
{
  g_autoptr (GBytes) bytes = make_profile (MESSAGE (14, OBJECTS));
  g_autoptr (StkProfile) profile = load_bytes (bytes);

  g_assert_cmpstr (stk_metric_find (profile, NULL, NULL)->name, ==, "alloc-count");
}

static void
test_dropped_frames (void)
{
  g_autoptr (GBytes) dropping = make_profile (MESSAGE (7, PATTERN));
  g_autoptr (GBytes) keeping = make_profile (MESSAGE (7, PATTERN, 8, PATTERN));
  g_autoptr (StkProfile) dropped = load_bytes (dropping);
  g_autoptr (StkProfile) kept = load_bytes (keeping);
  g_autoptr (GBytes) unclear = make_profile (MESSAGE (7, PATTERN, 8, NO_PATTERN));
  g_autoptr (StkProfile) untouched = load_bytes (unclear);
  g_autoptr (GBytes) at_root =
      make_profile (nest (MESSAGE (7, PATTERN), 2, MESSAGE (1, 70, 1, 900, 2, 0, 2, 0, 2, 1)));
  g_autoptr (StkProfile) rooted = load_bytes (at_root);

  assert_stacks (untouched, "lock-wait", "main;helper;grow(int) 2000000");
  assert_stacks (rooted, "lock-wait", "helper;main 1000000|main;helper 2000000");
  assert_stacks (dropped, "lock-wait", "main;helper 2000000");
  assert_stacks (kept, "lock-wait", "main;helper;grow(int) 2000000");
}

static void
test_faults (void)
{
  g_autoptr (GBytes) few_values = make_profile (nest (MESSAGE (12, 1), 2, MESSAGE (1, 70, 2, 1)));
  g_autoptr (GBytes) no_location =
      make_profile (nest (MESSAGE (12, 1), 2, MESSAGE (1, 71, 2, 1, 2, 1, 2, 1)));
  g_autoptr (GBytes) whole = make_profile (MESSAGE (7, PATTERN, 8, NO_PATTERN));

  assert_bytes_refused (few_values, STK_ERROR_CORRUPT, "offset 2");
  assert_bytes_refused (no_location, STK_ERROR_CORRUPT, "offset 2");
  for (gsize size = 16; size < g_bytes_get_size (whole); size++)
    {
      g_autoptr (GBytes) cut = g_bytes_new (g_bytes_get_data (whole, NULL), size);

      assert_bytes_refused (cut, STK_ERROR_CORRUPT, "offset");
    }
}

static void
test_mutations (void)
{
  g_autoptr (GBytes) whole = make_profile (MESSAGE (7, PATTERN));
  gsize size = g_bytes_get_size (whole);

  for (gsize i = 0; i < 8 * size; i++)
    {
      g_autofree guint8 *copy = g_memdup2 (g_bytes_get_data (whole, NULL), size);

      copy[i / 8] ^= 1 << i % 8;
      check_loading (copy, size);
    }
}

void
add_pprof_tests (void)
{
  g_test_add_func ("/pprof/values", test_values);
  g_test_add_func ("/pprof/default-type", test_default_type);
  g_test_add_func ("/pprof/dropped-frames", test_dropped_frames);
  g_test_add_func ("/pprof/faults", test_faults);
  g_test_add_func ("/pprof/mutations", test_mutations);
}
