#include <math.h>

#include "analysis/metrics/metric.h"
#include "formats/native/native-test.h"

#define BASE 0x10000000

static void
append (GByteArray *bytes, char *text)
{
  g_byte_array_append (bytes, (const guint8 *) text, strlen (text));
  g_free (text);
}

static char *
make_maps (const char *line_end)
{
  return g_strdup_printf ("0fff0000-10000000 r--p 00000000 00:00 0 /not/code%s"
                          "10000000-10004000 r-xp 00000000 00:00 0     %s%s",
                          line_end, get_plugin ('a')->path, line_end);
}

static GByteArray *
make_cpu_profile (gsize word_size, gboolean big_endian)
{
  guint64 leaf = BASE + get_plugin ('a')->function, call = BASE + get_plugin ('a')->call;
  const guint64 words[] = { 0, 3, 0, 4000, 0, 5, 2, leaf, call, 2, 2, leaf, leaf, 0, 1, 0 };
  GByteArray *bytes = g_byte_array_new ();

  for (gsize i = 0; i < G_N_ELEMENTS (words); i++)
    put_number (bytes, words[i], word_size, big_endian);
  append (bytes, make_maps ("\n"));
  return bytes;
}

static void
test_cpu (void)
{
  for (guint layout = 0; layout < 4; layout++)
    {
      g_autoptr (GByteArray) bytes = make_cpu_profile (layout & 1 ? 4 : 8, layout >> 1);
      g_autoptr (StkProfile) profile = load_bytes (bytes, NULL);
      g_autoptr (StkProfile) cut = NULL;

      g_assert_cmpint (sum_stacks (profile, "samples", "plugin_a;call_back;plugin_a*"), ==, 5);
      g_assert_cmpint (sum_stacks (profile, "samples", "*plugin_a*plugin_a*"), ==, 5);
      g_assert_cmpint (sum_stacks (profile, "cpu", "*"), ==, 7 * 4000000);
      g_assert_false (profile->info.truncated);

      cut = load_bytes (g_byte_array_set_size (bytes, 10 * (layout & 1 ? 4 : 8)), NULL);
      g_assert_cmpint (sum_stacks (cut, "samples", "*"), ==, 5);
      g_assert_true (cut->info.truncated);
    }
}

static GByteArray *
make_heap_profile (const char *heading, const char *line_end)
{
  GByteArray *bytes = g_byte_array_new ();

  append (bytes,
          g_strdup_printf ("heap profile: %s%s"
                           "     2:     2048 [    10:    10240] @ 0x%" G_GINT64_MODIFIER "x%s"
                           "\t0: 0 [3: 30] @ 0x1234 0x5678  %s%sMAPPED_LIBRARIES:%s",
                           heading, line_end, BASE + get_plugin ('a')->call, line_end, line_end,
                           line_end, line_end));
  append (bytes, make_maps (line_end));
  return bytes;
}

static void
test_heap (gconstpointer line_end)
{
  g_autoptr (GByteArray) bytes = make_heap_profile ("2: 2048 [13: 10270] @ heapprofile", line_end);
  g_autoptr (StkProfile) profile = load_bytes (bytes, NULL);

  g_assert_cmpint (sum_stacks (profile, "leaked-bytes", "plugin_a;call_back"), ==, 2048);
  g_assert_cmpint (sum_stacks (profile, "leaked-count", "*"), ==, 2);
  g_assert_cmpint (sum_stacks (profile, "alloc-bytes", "*"), ==, 10270);
  g_assert_cmpint (sum_stacks (profile, "alloc-count", "0x5677;0x1233"), ==, 3);
  g_assert_false (stk_metric_find (profile, "alloc-bytes", NULL)->estimated);
  g_assert_false (profile->info.truncated);
  g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
}

static void
test_sampled_heap (void)
{
  g_autoptr (GByteArray) bytes = make_heap_profile ("2: 2048 [0: 0] @ heap_v2/524288", "\n");
  g_autoptr (StkProfile) profile = load_bytes (bytes, NULL);

  stk_assert_within_percent (sum_stacks (profile, "leaked-bytes", "*"),
                             2048 / (1 - exp (-1024.0 / 524288)), 0.001);
  g_assert_true (stk_metric_find (profile, "leaked-bytes", NULL)->estimated);
  g_assert_null (stk_metric_find (profile, "alloc-bytes", NULL));
}

static void
test_damage (void)
{
  g_autoptr (GByteArray) cpu = make_cpu_profile (8, FALSE);
  g_autoptr (GByteArray) heap = make_heap_profile ("2: 2048 [13: 10270] @ heapprofile", "\n");

  check_damage (cpu, "cpu");
  check_damage (heap, "alloc-bytes");
}

void
add_gperftools_tests (void)
{
  g_test_add_func ("/gperftools/cpu", test_cpu);
  g_test_add_data_func ("/gperftools/heap", "\n", test_heap);
  g_test_add_data_func ("/gperftools/heap-crlf", "\r\n", test_heap);
  g_test_add_func ("/gperftools/sampled-heap", test_sampled_heap);
  g_test_add_func ("/gperftools/damage", test_damage);
}
