/* The particulars of the formats that are JSON. */
#include "formats/profiles.h"

#define TWO_FRAMES "'shared': {'frames': [{'name': 'a'}, {'name': 'b'}]}"

static void
assert_mark (const StkProfile *profile, guint index, const char *expected)
{
  const StkMark *mark = &profile->marks[index];

  g_assert_cmpuint (index, <, profile->n_marks);
  assert_text (g_strdup_printf ("%s/%s/%s %" G_GINT64_FORMAT "+%" G_GINT64_FORMAT,
                                profile->strings[mark->category], profile->strings[mark->name],
                                profile->strings[mark->message], mark->time_ns, mark->span_ns),
               expected);
}

static void
test_firefox_timeline (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("per-thread.firefox.json");
  g_autoptr (GBytes) bytes = export_bytes (profile, "firefox", NULL, FALSE);
  g_autoptr (StkProfile) again = load_bytes (bytes);
  const StkProfile *both[] = { profile, again };

  for (guint i = 0; i < G_N_ELEMENTS (both); i++)
    {
      const StkProfile *one = both[i];
      const StkLocation *draw =
          &one->locations[one->frames[one->stacks[one->samples[0].stack].frame].location];

      assert_text (describe_threads (one), "5/6 ui");
      assert_mark (one, 0, "Layout/Reflow/all 500000+1500000");
      assert_mark (one, 1, "Layout/draw/ 3000000+0");
      g_assert_cmpint (one->samples[2].time_ns, ==, 3500000);
      g_assert_cmpint (one->info.started_at_us, ==, 1700000000010000);
      g_assert_cmpfloat (one->readings[1].value, ==, 60);
      g_assert_cmpuint (one->counters[1].unit, ==, STK_UNIT_BYTES);
      g_assert_cmpstr (one->strings[one->modules[1].build_id], ==, "ab12");
      g_assert_cmpstr (one->strings[draw->file], ==, "shop.c");
      g_assert_cmpuint (draw->line, ==, 9);
      g_assert_cmpuint (one->locations[draw->inlined_into].line, ==, 7);
    }
}

static void
test_firefox_faults (void)
{
  assert_refused ("{'threads': [], 'meta': {'preprocessedProfileVersion': 999}}",
                  STK_ERROR_UNSUPPORTED, "version 999");
  assert_refused ("{'meta': {'version': 99}, 'threads': [{'samples': {'schema': {}}}]}",
                  STK_ERROR_UNSUPPORTED, "version 99");
  assert_refused ("{'threads': [{'samples': {'stack': [0]}}]}", STK_ERROR_CORRUPT, "stack");
  assert_refused (
      "{'threads': [{'stringArray': ['f'], 'funcTable': {'name': [0]}, 'frameTable': {'func': [0]},"
      "'stackTable': {'frame': [0], 'prefix': [0]}}]}",
      STK_ERROR_CORRUPT, "stack 0");
  assert_refused ("{'threads': [{'stringArray': [}]}", STK_ERROR_CORRUPT, "offset 31");
}

static void
test_gecko_clocks (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("gecko.json");

  assert_mark (profile, 0, "/Paint/interval=start 1000000+1000000");
  g_assert_cmpint (profile->samples[4].time_ns, ==, 100000000);
}

static void
test_speedscope_nesting (void)
{
  g_autoptr (StkProfile) profile =
      load_json ("{" TWO_FRAMES
                 ", 'profiles': [{'type': 'evented', 'unit': 'none', 'endValue': 10, 'events': ["
                 "{'type': 'O', 'frame': 0, 'at': 0}, {'type': 'O', 'frame': 1, 'at': 1},"
                 "{'type': 'C', 'frame': 0, 'at': 3}]}]}");

  assert_stacks (profile, "samples", "a 1|a;b 2|b 7");
  g_assert_true (has_notice (profile, "bad-nesting"));
}

static void
test_speedscope_faults (void)
{
  assert_refused ("{" TWO_FRAMES
                  ", 'profiles': [{'type': 'sampled', 'samples': [[1]], 'weights': [null]}]}",
                  STK_ERROR_CORRUPT, "not a number");
  assert_refused ("{" TWO_FRAMES
                  ", 'profiles': [{'type': 'sampled', 'samples': [[2]], 'weights': [1]}]}",
                  STK_ERROR_CORRUPT, "frame 2");
  assert_refused ("{" TWO_FRAMES
                  ", 'profiles': [{'type': 'sampled', 'samples': [[1]], 'weights': []}]}",
                  STK_ERROR_CORRUPT, "0 weights");
  assert_refused ("{" TWO_FRAMES ", 'profiles': [{'type': 'sampled', 'unit': 'joules'}]}",
                  STK_ERROR_UNSUPPORTED, "joules");
  assert_refused ("{" TWO_FRAMES ", 'profiles': [{'type': 'traced'}]}", STK_ERROR_UNSUPPORTED,
                  "traced");
}

static void
test_v8_times (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("nodes.cpuprofile");
  const gint64 times_us[] = { 10, 30, 40, 70 };

  for (guint i = 0; i < G_N_ELEMENTS (times_us); i++)
    g_assert_cmpint (profile->samples[i].time_ns, ==, times_us[i] * 1000);
  g_assert_cmpint (profile->info.duration_ns, ==, 100000);
}

static void
test_v8_odd_nodes (void)
{
  g_autoptr (StkProfile) cycle = load_json ("{'nodes': [{'id': 1, 'parent': 2, 'callFrame': {}}, "
                                            "{'id': 2, 'parent': 1, 'callFrame': {}}],"
                                            "'samples': [1, 7], 'timeDeltas': [1, 1]}");
  g_autoptr (StkProfile) counted =
      load_json ("{'nodes': [{'id': 1, 'hitCount': 3, 'callFrame': {'functionName': 'f'}}]}");

  assert_stacks (cycle, "samples", "[unknown] 2");
  g_assert_true (has_notice (cycle, "missing-stacks"));
  assert_stacks (counted, "samples", "f 3");
}

static void
test_v8_deep_tree (void)
{
  g_autoptr (GString) json = g_string_new ("{'head':");
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < 100000; i++)
    g_string_append (json, "{'selfSize':1,'children':[");
  for (guint i = 0; i < 100000; i++)
    g_string_append (json, "]}");
  profile = load_json (g_string_append (json, "}")->str);
  g_assert_cmpint (get_total (profile, "leaked-bytes"), ==, 100000);
  g_assert_cmpuint (profile->n_stacks, ==, 100001);
}

static void
test_trace_timeline (void)
{
  g_autoptr (StkProfile) profile = load_fixture ("slices.trace.json");

  assert_mark (profile, 0, "/click/x=3 2000+0");
  assert_mark (profile, 1, "net/fetch/ 1000+30000");
  g_assert_cmpfloat (profile->readings[0].value, ==, 4);
  g_assert_cmpint (profile->samples[2].time_ns, ==, 12500);
}

static void
test_trace_endings (void)
{
  const char *const *endings = STK_ARGV ("]", "", ",\n", ",\n]", ", {'ph': 'X', 'ts': 9, 'dur': 1");

  for (; *endings != NULL; endings++)
    {
      g_autofree char *json =
          g_strconcat ("[{'ph': 'X', 'name': 'a', 'ts': 1, 'dur': 2}", *endings, NULL);
      g_autoptr (StkProfile) profile = load_json (json);

      assert_stacks (profile, "wall", "a 2000");
      g_assert_cmpint (profile->info.truncated, ==, endings[1] == NULL);
    }
}

static void
test_trace_unfinished (void)
{
  g_autoptr (StkProfile) profile =
      load_json ("[{'ph': 'X', 'name': 'a', 'ts': 1, 'pid': 7}, {'ph': 'X', 'name': 'b', 'ts': 2, "
                 "'dur': -1, 'pid': 7}, {'ph': 'X', 'name': 'c', 'ts': '4', 'dur': '4', 'pid': 7, "
                 "'tid': 7}]");

  assert_stacks (profile, "wall", "a 1000|a;b 2000|a;b;c 4000");
  g_assert_cmpuint (profile->n_notices, ==, 0);
}

static void
test_trace_ids (void)
{
  g_autoptr (StkProfile) profile =
      load_json ("[{'ph': 'b', 'cat': 'x', 'name': 'a', 'id': 1, 'ts': 0, 'pid': 1},"
                 "{'ph': 'b', 'cat': 'y', 'name': 'a', 'id': 1, 'ts': 1, 'pid': 1},"
                 "{'ph': 'e', 'cat': 'x', 'name': 'a', 'id': 1, 'ts': 5, 'pid': 2},"
                 "{'ph': 'e', 'cat': 'y', 'name': 'a', 'id': 1, 'ts': 9, 'pid': 1},"
                 "{'ph': 'b', 'name': 'b', 'id2': {'local': 1}, 'ts': 0, 'pid': 1},"
                 "{'ph': 'e', 'name': 'b', 'id2': {'local': 1}, 'ts': 3, 'pid': 2},"
                 "{'ph': 'C', 'name': 'n', 'id': 1, 'ts': 0, 'args': {'v': 1}},"
                 "{'ph': 'C', 'name': 'n', 'id': '2', 'ts': 0, 'args': {'v': '2.5'}}]");

  assert_mark (profile, 0, "x/a/ 0+5000");
  assert_mark (profile, 1, "y/a/ 1000+8000");
  assert_mark (profile, 2, "/b/ 0+0");
  g_assert_cmpstr (profile->strings[profile->counters[2].category], ==, "n[2]");
  g_assert_cmpfloat (profile->readings[1].value, ==, 2.5);
}

static void
test_bad_numbers (void)
{
  static const char *const files[] = {
    "[{'ph': 'X', 'name': 'a', 'ts': 1, 'dur': 'long'}]",
    "[{'ph': 'X', 'name': 'a', 'ts': 1, 'dur': [2]}]",
    "[{'ph': 'X', 'name': 'a', 'ts': 1, 'dur': 1e999}]",
    "[{'ph': 'X', 'name': 'a', 'ts': '3 pm', 'dur': 2}]",
    "{'nodes': [{'id': 1, 'callFrame': {}}], 'samples': [1], 'timeDeltas': ['x']}",
    "{'head': {'callFrame': {}, 'selfSize': 'big'}}",
    ("{'shared': {'stringArray': ['f'], 'funcTable': {'name': [0]}, 'frameTable': {'func': [0]}, "
     "'stackTable': {'frame': [0]}}, 'threads': [{'samples': {'stack': [0], 'weight': ['x']}}]}"),
  };

  for (gsize i = 0; i < G_N_ELEMENTS (files); i++)
    {
      g_autoptr (StkProfile) profile = load_json (files[i]);

      g_assert_true (has_notice (profile, "bad-numbers"));
    }
  assert_refused ("{'profiles': [{'events': [{'type': 'o', 'at': 0, 'frame': 0}]}]}",
                  STK_ERROR_CORRUPT, "neither opens nor closes");
  assert_refused ("{'profiles': [{'samples': [0]}]}", STK_ERROR_CORRUPT, "index");
}

static void
test_trace_nesting (void)
{
  g_autoptr (StkProfile) ties = load_json (
      "[{'ph': 'B', 'name': 'a', 'ts': 0}, {'ph': 'B', 'name': 'b', 'ts': 0}, {'ph': 'E', 'ts': 2},"
      "{'ph': 'E', 'ts': 2}, {'ph': 'B', 'name': 'open', 'ts': 2}, {'ph': 'X', 'name': 'c', 'ts': "
      "3, 'dur': 4}]");
  g_autoptr (StkProfile) crossed =
      load_json ("[{'ph': 'X', 'name': 'a', 'ts': 0, 'dur': 10, 'tid': 'io'}, {'ph': 'X', 'name': "
                 "'b', 'ts': 5, 'dur': 10, 'tid': 'io'}]");

  assert_stacks (ties, "wall", "a;b 2000|open 1000|open;c 4000");
  g_assert_false (has_notice (ties, "bad-nesting"));
  assert_stacks (crossed, "wall", "a 5000|a;b 10000");
  g_assert_true (has_notice (crossed, "bad-nesting"));
  g_assert_cmpstr (crossed->strings[crossed->threads[1].name], ==, "io");
}

static void
test_trace_listed_samples (void)
{
  g_autoptr (StkProfile) profile =
      load_json ("{'samples': [{'ts': '5', 'pid': 1, 'tid': '2', 'sf': 2}, {'ts': '6', 'pid': 1, "
                 "'tid': '2', 'sf': 1}],"
                 "'stackFrames': {'1': {'name': 'main'}, '2': {'name': 'f', 'parent': 1}}, "
                 "'traceEvents': []}");

  assert_stacks (profile, "samples", "main 1|main;f 1");
  assert_text (describe_threads (profile), "1/2 ");
}

void
add_json_tests (void)
{
  g_test_add_func ("/firefox/timeline", test_firefox_timeline);
  g_test_add_func ("/firefox/faults", test_firefox_faults);
  g_test_add_func ("/gecko/clocks", test_gecko_clocks);
  g_test_add_func ("/speedscope/nesting", test_speedscope_nesting);
  g_test_add_func ("/speedscope/faults", test_speedscope_faults);
  g_test_add_func ("/v8/times", test_v8_times);
  g_test_add_func ("/v8/odd-nodes", test_v8_odd_nodes);
  g_test_add_func ("/v8/deep-tree", test_v8_deep_tree);
  g_test_add_func ("/trace-event/timeline", test_trace_timeline);
  g_test_add_func ("/trace-event/endings", test_trace_endings);
  g_test_add_func ("/trace-event/nesting", test_trace_nesting);
  g_test_add_func ("/trace-event/unfinished", test_trace_unfinished);
  g_test_add_func ("/trace-event/ids", test_trace_ids);
  g_test_add_func ("/json/bad-numbers", test_bad_numbers);
  g_test_add_func ("/trace-event/listed-samples", test_trace_listed_samples);
}
