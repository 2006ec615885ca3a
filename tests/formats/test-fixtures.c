/* Small files of each format with known answers, and what must hold for every one of them. */
#include <zstd.h>

#include "analysis/metrics/metric.h"
#include "formats/profiles.h"
#include "fuzz/checks.h"

typedef struct
{
  const char *name;
  const char *format;
  const char *expected;
  const char *threads;
  const char *notice; /* the one that it may have */
} Fixture;

#define HEAPTRACK                                                                                  \
  "alloc-bytes: main 64|main;fill cart;grow 200\n"                                                 \
  "alloc-count: main 2|main;fill cart;grow 2\n"                                                    \
  "leaked-bytes: main 32|main;fill cart;grow 100\n"                                                \
  "leaked-count: main 1|main;fill cart;grow 1\n"                                                   \
  "peak-bytes: main;fill cart;grow 200\n"
#define FIREFOX                                                                                    \
  "cpu: main;draw 1500000|main;shop+0x1f0 2500000\n"                                               \
  "samples: main;draw 2|main;shop+0x1f0 3\n"
#define CPU_PROFILE                                                                                \
  "cpu: run 50000|run;(anonymous app.js:5) 30000\n"                                                \
  "samples: (idle) 1|run 2|run;(anonymous app.js:5) 1\n"                                           \
  "wall: (idle) 10000|run 50000|run;(anonymous app.js:5) 30000\n"

#define SLEEP "<built-in method time.sleep>"
#define MAIN "Shop.main(String[])"
#define SIZE "Shop.größe(int, long[][])"

static const Fixture fixtures[] = {
  { "stacks.folded", "folded",
    "samples: main;draw<int, char> 4|main;größe;syscall 1|main;parse line 2;read 5\n", "" },
  { "chains.perf-script", "perf-script",
    "cpu: [unknown];libc.so.6+0x9999;work;square 500000|main;Pool::grow(int (*)(char));clear_page "
    "250000\n"
    "samples: [unknown];libc.so.6+0x9999;work;square 1|main;Pool::grow(int (*)(char));clear_page "
    "1\n"
    "page-faults: main 7\n",
    "41/42 web worker 2|41/41 dd" },
  { "flat.perf-script", "perf-script",
    "samples: lex 2|parse 1\ncycles:u: lex 1500|parse 3000\ninstructions:u: lex 40\n", "0/7 cc1" },
  { "v0.heaptrack", "heaptrack", HEAPTRACK "temporary-count: main 1\n", "0/0 " },
  { "v1.heaptrack", "heaptrack", HEAPTRACK "temporary-count: main 1|main;fill cart;grow 1\n",
    "0/0 " },
  { "v2.heaptrack", "heaptrack", HEAPTRACK "temporary-count: main 1|main;fill cart;grow 1\n",
    "0/0 shop" },
  { "v3.heaptrack", "heaptrack", HEAPTRACK "temporary-count: main 1|main;fill cart;grow 1\n",
    "0/0 shop" },
  { "per-thread.firefox.json", "firefox", FIREFOX, "5/6 ui" },
  { "shared.firefox.json", "firefox", FIREFOX, "5/6 ui" },
  { "gecko.json", "gecko",
    "samples: (root);libxul.so+0x10f;tick 2|(root);libxul.so+0x110 1|(root);memcpy 1|idle (for "
    "now) 1\n",
    "1/1 GeckoMain|2/2 Web" },
  { "speedscope.json", "speedscope", "wall: main 200001000|main;größe 300003000|main;wait 4000\n",
    "0/1 first|0/2 second" },
  { "nodes.cpuprofile", "cpuprofile", CPU_PROFILE, "0/0 JavaScript" },
  { "nested.cpuprofile", "cpuprofile", CPU_PROFILE, "0/0 JavaScript" },
  { "live.heapprofile", "heapprofile", "leaked-bytes: run 64|run;cache 5000000000\n", "" },
  { "slices.trace.json", "trace-event",
    "wall: outer 15000|outer;middle 2500|outer;middle;inner 2500\n", "1/8589934592 render" },
  { "chunks.trace.json", "trace-event",
    "cpu: run 10000|run;step 20000\nsamples: run 2|run;step 1\nwall: run 10000|run;step 20000\n",
    "1/2 " },
  { "shared.jslb", "jslb", FIREFOX, "5/6 ui" },
  { "shop.callgrind", "callgrind",
    "Ir: [unknown] 2|main 100|main;memcpy 300|main;shop::Cart::add(int) "
    "400|main;shop::Cart::add(int);memcpy 200\n"
    "Dr: main;shop::Cart::add(int) 10|main;shop::Cart::add(int);memcpy 20\n"
    "calls: main;memcpy 1|main;shop::Cart::add(int) 2|main;shop::Cart::add(int);memcpy 4\n",
    "", "estimated-stacks" },
  { "shop.cachegrind", "cachegrind", "Ir: count 8|main 45|step 7\nD1mr: main 1|step 2\n", "" },
  { "shop.xdebug", "callgrind",
    "wall: {main} 100|{main};php::sort 400\nmemory: {main} 64\ncalls: {main};php::sort 1\n", "",
    "estimated-stacks" },
  { "shop.massif", "massif",
    "peak-bytes: 0x492A4A2;keep(void (*)(int)) 90|[below Massif's threshold] 10|main;keep(void "
    "(*)(int)) 900\n",
    "" },
  { "shop.cprofile", "cprofile",
    "wall: main 1000000000|main;" SLEEP
    " 2000000000|main;even 2000000000|main;even;odd 2000000000|main;even;odd;" SLEEP
    " 2000000000|main;even;odd;even 1000000000\n"
    "calls: main 1|main;" SLEEP " 1|main;even 1|main;even;odd 1|main;even;odd;" SLEEP
    " 1|main;even;odd;even 1\n",
    "", "estimated-stacks" },
  { "shop.jfr", "jfr",
    "samples: " MAIN " 1|" MAIN ";" SIZE " 2|[cut stack];" SIZE " 1\n"
    "alloc-bytes: " MAIN ";" SIZE " 4096\nlock-wait: " MAIN " 55000000\nlock-count: " MAIN " 3\n",
    "0/41 clerk", "cut-stacks" },
  { "shop.jemalloc", "jemalloc",
    "leaked-bytes: shop+0x300;shop+0x200 4860\nleaked-count: shop+0x300;shop+0x200 5\n",
    "0/0 clerk|0/1 " },
  { "heap.go-text", "go-text",
    "alloc-bytes: main.keep 1658822\nalloc-count: main.keep 3\nleaked-bytes: main.keep "
    "829411\nleaked-count: main.keep 1\n",
    "" },
  { "mutex.go-text", "go-text",
    "lock-wait: main.pay;sync.(*Mutex).Unlock 1000\nlock-count: main.pay;sync.(*Mutex).Unlock 10\n",
    "" },
  { "goroutine.go-text", "go-text", "goroutine: main.main 1|main.serve 7\n", "0/0 route=/cart" },
  { "panic.go-traceback", "go-traceback", "goroutine: main.main;main.(*Cart).add 1|main.serve 1\n",
    "0/0 running|0/0 chan receive" },
  { "shop.dtrace", "dtrace", "samples: main;shop::Cart::add(int);memcpy 12|shop+0x401000;read 3\n",
    "0/0 shop" },
  { "shop.bpftrace", "bpftrace",
    "samples: [unknown] 1|main;0x7f4b1a;entry_SYSCALL_64_after_hwframe;vfs_read 2|main;add "
    "5\n@bytes: main;fill(int, char) 4096\n",
    "0/0 shop" },
};

static char *
read_text (const Fixture *fixture)
{
  gsize size;

  return g_bytes_unref_to_data (read_fixture (fixture->name), &size);
}

static gboolean
is_json (const char *text)
{
  return *text == '{' || *text == '[';
}

static gboolean
is_binary (const Fixture *fixture)
{
  return g_strv_contains (STK_ARGV ("jfr", "jslb", "cprofile"), fixture->format);
}

static void
check_bytes (const Fixture *fixture, const char *spelling, GBytes *owned)
{
  g_autoptr (GBytes) bytes = owned;
  g_autoptr (StkProfile) profile = NULL;

  g_test_message ("%s", spelling);
  profile = load_bytes (bytes);
  g_assert_cmpstr (profile->format, ==, fixture->format);
  assert_text (describe_all (profile), fixture->expected);
  assert_text (describe_threads (profile), fixture->threads);
  g_assert_false (profile->info.truncated);
  g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
  g_assert_cmpuint (profile->n_notices, ==,
                    has_notice (profile, "missing-binaries")
                        + (fixture->notice != NULL && has_notice (profile, fixture->notice)));
}

static GBytes *
respell (const char *start, const char *text, const char *from, const char *to)
{
  GString *copy = g_string_new (text);

  g_string_replace (copy, from, to, 0);
  return g_string_free_to_bytes (g_string_prepend (copy, start));
}

static GBytes *
encode (const char *start, const char *text, const char *encoding)
{
  g_autofree char *whole = g_strconcat (start, text, NULL);
  gsize size;
  char *encoded = g_convert (whole, -1, encoding, "UTF-8", NULL, &size, NULL);

  return g_bytes_new_take (encoded, size);
}

static GBytes *
compress_with_zstd (const char *text)
{
  gsize size = ZSTD_compressBound (strlen (text));
  char *packed = g_malloc (size);

  return g_bytes_new_take (packed, ZSTD_compress (packed, size, text, strlen (text), 1));
}

static void
test_spellings (gconstpointer data)
{
  const Fixture *fixture = data;
  g_autofree char *text = read_text (fixture);
  g_autoptr (GBytes) wide = encode ("\ufeff", text, "UTF-16LE");

  check_bytes (fixture, "plain", read_fixture (fixture->name));
  check_bytes (fixture, "CRLF", respell ("", text, "\n", "\r\n"));
  check_bytes (fixture, "byte-order mark", encode ("\ufeff", text, "UTF-8"));
  check_bytes (fixture, "UTF-16LE", g_bytes_ref (wide));
  check_bytes (fixture, "UTF-16BE", encode ("\ufeff", text, "UTF-16BE"));
  check_bytes (fixture, "blank lines", respell ("\n \n", text, "\n", "\n\n\t\n"));
  check_bytes (fixture, "blanks around lines", respell (" ", text, "\n", " \t\n  "));
  check_bytes (fixture, "comments",
               is_json (text) ? respell ("/* by hand */", text, "\n", " // line 1\n")
                              : respell ("# by hand 1\n", text, "\n", "\n# line 1\n"));
  check_bytes (fixture, "no last line end", g_bytes_new (text, strlen (text) - 1));
  check_bytes (fixture, "gzip of UTF-16", gzip (wide));
  check_bytes (fixture, "zstd", compress_with_zstd (text));
}

static void
test_binary (gconstpointer data)
{
  g_autoptr (GBytes) bytes = read_fixture (((const Fixture *) data)->name);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  gsize size = g_bytes_get_size (bytes);

  check_bytes (data, "plain", g_bytes_ref (bytes));
  check_bytes (data, "gzip", gzip (bytes));
  for (guint i = 0; i < 200; i++)
    {
      g_autofree guint8 *copy = g_memdup2 (g_bytes_get_data (bytes, NULL), size);

      copy[g_rand_int_range (random, 0, (gint32) size)] = g_rand_int (random);
      check_loading (copy, size);
    }
}

static JsonNode *
reverse_keys (JsonNode *node)
{
  JsonNode *copy;

  if (JSON_NODE_HOLDS_ARRAY (node))
    {
      JsonArray *array = json_array_new ();

      for (guint i = 0; i < json_array_get_length (json_node_get_array (node)); i++)
        json_array_add_element (
            array, reverse_keys (json_array_get_element (json_node_get_array (node), i)));
      copy = json_node_new (JSON_NODE_ARRAY);
      json_node_take_array (copy, array);
    }
  else if (JSON_NODE_HOLDS_OBJECT (node))
    {
      g_autoptr (GList) keys = json_object_get_members (json_node_get_object (node));
      JsonObject *object = json_object_new ();

      for (GList *key = g_list_last (keys); key != NULL; key = key->prev)
        json_object_set_member (
            object, key->data,
            reverse_keys (json_object_get_member (json_node_get_object (node), key->data)));
      copy = json_node_new (JSON_NODE_OBJECT);
      json_node_take_object (copy, object);
    }
  else
    copy = json_node_copy (node);
  return copy;
}

static void
test_key_order (gconstpointer data)
{
  g_autofree char *text = read_text (data);
  g_autoptr (JsonNode) root = json_from_string (text, NULL);
  g_autoptr (JsonNode) reversed = reverse_keys (root);
  g_autofree char *filler = g_strnfill (200000, 'x');
  GString *json = g_string_new (NULL);
  g_autofree char *printed = json_to_string (reversed, FALSE);

  /* Nothing that tells the format comes within the first bytes. */
  g_string_printf (json, *text == '{' ? "{\"note\":\"%s\",%s" : "[{\"note\":\"%s\"},%s", filler,
                   printed + 1);
  check_bytes (data, "reversed", g_string_free_to_bytes (json));
}

/* A cut is noticed, except where the format lets a file end: there, what is left must be a part. */
static void
check_prefixes (GBytes *whole, gboolean may_end_anywhere)
{
  g_autoptr (StkProfile) full = load_bytes (whole);

  for (gsize size = 0; size + 2 < g_bytes_get_size (whole); size++)
    {
      g_autoptr (GBytes) bytes = g_bytes_new (g_bytes_get_data (whole, NULL), size);
      g_autoptr (GError) error = NULL;
      g_autoptr (StkProfile) profile = stk_load_bytes (bytes, NULL, NULL, &error);

      if (profile == NULL)
        {
          if (!g_error_matches (error, STK_ERROR, STK_ERROR_UNKNOWN_FORMAT))
            stk_assert_contains (error->message, "offset");
          continue;
        }
      if (!may_end_anywhere)
        g_assert_true (profile->info.truncated);
      if (g_str_equal (profile->format, full->format))
        g_assert_cmpuint (profile->n_samples + profile->n_values + profile->n_allocations, <=,
                          full->n_samples + full->n_values + full->n_allocations);
    }
}

static void
test_cuts (gconstpointer data)
{
  const Fixture *fixture = data;
  g_autoptr (GBytes) plain = read_fixture (fixture->name);
  g_autoptr (GBytes) packed = gzip (plain);

  check_prefixes (plain, *(const char *) g_bytes_get_data (plain, NULL) != '{'
                             && !g_str_equal (fixture->format, "jslb"));
  check_prefixes (packed, FALSE);
}

static void
test_round_trips (gconstpointer data)
{
  g_autoptr (StkProfile) profile = load_fixture (((const Fixture *) data)->name);
  const char *const *formats = STK_ARGV ("stoker", "pprof", "firefox", "speedscope", "folded");
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

  for (; *formats != NULL; formats++)
    for (guint i = 0; i < 2 * n_metrics; i++)
      {
        g_autoptr (StkSelection) selection = stk_selection_new (metrics[i / 2].name);
        g_autoptr (GBytes) bytes = export_bytes (profile, *formats, selection, i % 2);
        g_autoptr (StkProfile) again = load_bytes (bytes);
        g_autofree char *expected = describe_selection (profile, selection);
        const char *metric = g_str_equal (*formats, "folded") ? NULL : selection->metric;

        g_test_message ("%s of %s", *formats, selection->metric);
        g_assert_cmpstr (again->format, ==, *formats);
        assert_stacks (again, metric, expected);
        if (metric != NULL)
          g_assert_cmpint (stk_metric_find (again, metric, NULL)->unit, ==, metrics[i / 2].unit);
      }
}

/* The fuzzer's checks, on a fixed series of changes to digits and other bytes. */
static void
test_mutations (gconstpointer data)
{
  static const char *const numbers[] = {
    "0",    "-1",   "7", "1e999", "-9e18", "9223372036854775807", "ffffffffffffffff",
    "null", "\"\"", "[]"
  };
  g_autofree char *text = read_text (data);
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (guint i = 0; i < 200; i++)
    {
      g_autoptr (GString) copy = g_string_new (text);
      gssize at = g_rand_int_range (random, 0, (gint32) copy->len);
      gsize n_before = strcspn (text + at, "0123456789");

      if (i % 4 == 0)
        copy->str[at] = (char) g_rand_int (random);
      else
        {
          at += (gssize) n_before;
          g_string_erase (copy, at, (gssize) strspn (text + at, "0123456789"));
          g_string_insert (copy, at, numbers[g_rand_int_range (random, 0, G_N_ELEMENTS (numbers))]);
        }
      check_loading ((const guint8 *) copy->str, copy->len);
    }
}

static void
add_test (const Fixture *fixture, const char *name, GTestDataFunc test)
{
  g_autofree char *path = g_strdup_printf ("/fixtures/%s/%s", fixture->name, name);

  g_test_add_data_func (path, fixture, test);
}

void
add_fixture_tests (void)
{
  for (const Fixture *fixture = fixtures; fixture < fixtures + G_N_ELEMENTS (fixtures); fixture++)
    {
      add_test (fixture, "spellings", is_binary (fixture) ? test_binary : test_spellings);
      add_test (fixture, "cuts", test_cuts);
      add_test (fixture, "round-trips", test_round_trips);
      if (is_binary (fixture))
        continue;
      add_test (fixture, "mutations", test_mutations);
      if (g_str_has_suffix (fixture->name, "json") || g_str_has_suffix (fixture->name, "profile"))
        add_test (fixture, "key-order", test_key_order);
    }
}
