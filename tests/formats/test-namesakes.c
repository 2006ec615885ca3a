/* Readers keep two functions of one name apart, and one function's lines together. */
#include "analysis/query/names.h"
#include "analysis/trees/functions.h"
#include "formats/profiles.h"

static void
assert_functions (const StkProfile *profile, const char *expected)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkFunctionList) list = stk_function_list_new (profile, all, NULL, NULL);
  g_autoptr (GString) names = g_string_new (NULL);

  for (guint i = 0; i < list->rows->len; i++)
    g_string_append_printf (
        names, "%s;",
        stk_function_get_name (profile, g_array_index (list->rows, StkFunctionCost, i).function));
  g_assert_cmpstr (names->str, ==, expected);
}

#define SPEEDSCOPE(exporter, frames)                                                               \
  "{\"exporter\":\"" exporter "\",\"shared\":{\"frames\":[" frames "]},\"profiles\":[{\"type\":"   \
  "\"sampled\",\"unit\":\"none\",\"samples\":[[0],[1],[2]],\"weights\":[3,2,4]}]}"
#define RUN(file, line) "{\"name\":\"run\",\"file\":\"" file "\",\"line\":" #line "}"
#define THREE_RUNS RUN ("db.py", 10) "," RUN ("db.py", 20) "," RUN ("web.py", 5)

static void
test_speedscope (void)
{
  g_autoptr (StkProfile) by_running_line = load_text (SPEEDSCOPE ("py-spy@0.4", THREE_RUNS));
  g_autoptr (StkProfile) by_first_line = load_text (SPEEDSCOPE ("pyinstrument", THREE_RUNS));

  assert_functions (by_running_line, "run (db.py);run (web.py);");
  assert_functions (by_first_line, "run (web.py:5);run (db.py:10);run (db.py:20);");
}

#define NODE(id, line)                                                                             \
  "{\"id\":" #id                                                                                   \
  ",\"callFrame\":{\"functionName\":\"draw\",\"url\":\"file:///a.js\",\"lineNumber\":" #line "}}"

static void
test_v8_and_exports (void)
{
  static const char *const formats[] = { "stoker", "pprof", "speedscope", "firefox" };
  g_autoptr (StkProfile) profile = load_text (
      "{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"},\"children\":[2,3]}"
      "," NODE (2, 4) "," NODE (3, 9) "],\"startTime\":0,\"endTime\":40,"
                                      "\"samples\":[3,3,3,2],\"timeDeltas\":[0,10,10,10]}");
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  assert_functions (profile, "draw (a.js:10);draw (a.js:5);");
  for (guint i = 0; i < G_N_ELEMENTS (formats); i++)
    {
      g_autoptr (GBytes) bytes = export_bytes (profile, formats[i], all, FALSE);
      g_autoptr (StkProfile) again = load_bytes (bytes);

      assert_functions (again, "draw (a.js:10);draw (a.js:5);");
    }
}

static void
test_heaptrack (void)
{
  /* `step` allocates in a.c, in a header's code that is inlined there, and in b.c. */
  g_autoptr (StkProfile) profile =
      load_text ("v 10100 2\ns /p\ns step\ns a.c\ns list.h\ns b.c\n"
                 "i 10 1 2 3 7\ni 20 1 2 4 9\ni 30 1 2 5 7\n"
                 "t 1 0\nt 2 0\nt 3 0\na 10 1\na 10 2\na 10 3\n+ 0\n+ 1\n+ 2\n");

  assert_functions (profile, "step (a.c);step (b.c);");
}

void
add_namesake_tests (void)
{
  g_test_add_func ("/namesakes/speedscope", test_speedscope);
  g_test_add_func ("/namesakes/v8-and-exports", test_v8_and_exports);
  g_test_add_func ("/namesakes/heaptrack", test_heaptrack);
}
