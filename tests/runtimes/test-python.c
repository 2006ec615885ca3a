/* Records Python scripts. STK_TEST_PYTHON names the interpreter; by default it is Debian's. */
#include "recordings.h"

#include <glib/gstdio.h>

static const char *python;
static const char *scenes;

static char *
ask_python (const char *expression)
{
  g_autofree char *script = g_strdup_printf ("import sys, sysconfig; print(%s)", expression);
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV (python, "-c", script));

  stk_run_assert_status (run, 0);
  return g_strchomp (g_strdup (run->out));
}

static void
assert_function (JsonObject *report, const char *name, const char *origin)
{
  JsonObject *row = stk_test_find_row (report, "rows", "function", name);

  g_assert_nonnull (row);
  g_assert_cmpstr (json_object_get_string_member (row, "language"), ==, "python");
  g_assert_cmpstr (json_object_get_string_member (row, "origin"), ==, origin);
}

static void
test_cpu (gconstpointer options)
{
  g_autoptr (StkRun) run = record (options, STK_ARGV ("--", python, scenes, "cpu"));
  g_autoptr (JsonObject) heavy = stk_test_report (capture, STK_ARGV ("--function", "Heavy.run"));
  g_autoptr (JsonObject) summary = stk_test_report (capture, NULL);
  JsonArray *lines = json_object_get_array_member (heavy, "lines");
  JsonObject *line = json_array_get_object_element (lines, json_array_get_length (lines) - 1);
  JsonObject *finding =
      json_array_get_object_element (json_object_get_array_member (summary, "findings"), 0);
  g_auto (GStrv) cpu = fold ("cpu");

  stk_assert_within_percent (sum (cpu, "^<module>;cpu;timed;Heavy.run;spin[; ]"),
                             stk_run_get_number (run, "heavy_ns"), 5);
  stk_assert_within_percent (sum (cpu, "^<module>;cpu;timed;Light.run;spin[; ]"),
                             stk_run_get_number (run, "light_ns"), 5);
  g_assert_cmpstr (json_object_get_string_member (line, "file"), ==, scenes);
  g_assert_cmpint (json_object_get_int_member (line, "line"), ==,
                   stk_run_get_number (run, "heavy_line"));
  g_assert_cmpstr (json_object_get_string_member (finding, "function"), ==, "spin");
}

static void
check_shapes (const char *option)
{
  g_autoptr (StkRun) run =
      record (&with_perf, STK_ARGV ("--", python, "-X", option, scenes, "shapes"));
  g_autoptr (JsonObject) functions =
      stk_test_report (capture, STK_ARGV ("--view", "functions", "--limit", "100000"));
  g_auto (GStrv) cpu = fold ("cpu");
  g_auto (GStrv) waits = fold ("off-cpu");

  assert_shape (cpu, "produce;spin",
                "^<module>;shapes;decorate.<locals>.wrapper;consume;produce;spin");
  assert_shape (cpu, "__init__;spin", "^<module>;shapes;Größe.__init__;spin");
  assert_shape (cpu, "inner_task;spin",
                "^<module>;shapes;run;.*Handle._run;.*outer_task;inner_task;spin");
  assert_shape (
      cpu, "<module>;spin",
      "^<module>;shapes;load_plugin;import_module;.*;_call_with_frames_removed;<module>;spin");
  assert_shape (cpu, "descend;spin", "^<module>;shapes;(descend;){600}spin");
  assert_shape (cpu, "compare;spin", "^<module>;shapes;sort_in_c;.*compare;spin");
  g_assert_cmpfloat (sum (cpu, "^<module>;shapes;compress;.*deflate"), >, 0);
  g_assert_cmpfloat (sum (cpu, "^<module>;shapes;collect;\\[garbage collection\\]"), >, 0);
  g_assert_cmpfloat (sum (cpu, "<module>;shapes.*(_PyEval|py::|\\[jit\\])"), ==, 0);
  g_assert_cmpfloat (sum (waits, "^<module>;shapes;run;.*;outer_task;inner_task;(?!spin)"), >,
                     300 * MILLISECOND);
  /* Without frame pointers, native frames beyond a trampoline may be lost. */
  if (!g_str_equal (option, "perf"))
    assert_shape (cpu, "compare;spin", "sort_in_c;.*ffi.*qsort.*;compare;spin");

  assert_function (functions, "inner_task", "user");
  assert_function (functions, "BaseEventLoop.run_forever", "runtime");
}

static void
test_shapes (void)
{
  check_shapes ("utf8");
}

static void
test_perf_trampolines (void)
{
  /* Before 3.12 the option is ignored. */
  check_shapes ("perf");
}

static void
test_machinery (void)
{
  g_autoptr (StkRun) run =
      record (&with_perf, STK_ARGV ("--interpreter-frames", "--", python, scenes, "by_fork"));
  g_auto (GStrv) cpu = fold ("cpu");

  assert_shape (cpu, "by_fork", "^_start;.*_PyEval_EvalFrameDefault.*;<module>;.*by_fork");
}

static void
test_locks (void)
{
  g_autoptr (StkRun) run = record (&with_perf, STK_ARGV ("--", python, scenes, "locks"));
  g_autoptr (JsonObject) report = stk_test_report (capture, STK_ARGV ("--view", "locks"));
  g_auto (GStrv) blame = fold ("lock-blame");
  g_auto (GStrv) waits = fold ("lock-wait");
  JsonArray *rows = json_object_get_array_member (report, "rows");
  /* Each waits while the other runs; but with one CPU, up to half of that is a wait for the CPU. */
  double least_ns = (g_get_num_processors () > 1 ? 200 : 150) * MILLISECOND;

  assert_lock (report, "threading.Lock ", "hold_plain", stk_run_get_number (run, "plain_ns"));
  assert_lock (report, "threading.RLock ", "hold_recursive",
               stk_run_get_number (run, "recursive_ns"));
  assert_lock (report, "GIL", "spin", 0);
  g_assert_cmpfloat (sum (waits, ";hog;spin"), >, least_ns);
  g_assert_cmpfloat (sum (blame, ";hog;spin"), >, least_ns);

  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);

      /* These wait 50 ms for a queue, an event or a result. */
      if (g_str_has_prefix (json_object_get_string_member (row, "lock"), "threading.Lock")
          && json_object_get_int_member (row, "wait_ns") > 40 * MILLISECOND)
        g_assert_false (g_strv_contains (STK_ARGV ("Condition.wait", "_worker", "idle"),
                                         json_object_get_string_member (row, "top_caller")));
    }
}

static void
test_heap (gconstpointer option)
{
  g_autoptr (StkRun) run = record (
      &with_perf, STK_ARGV ("--heap-interval", "8192", "--", python, "-X", option, scenes, "heap"));
  g_auto (GStrv) allocated = fold ("alloc-bytes");
  g_auto (GStrv) live = fold ("leaked-bytes");

  /* About 3,000 samples each: 10 % is five standard deviations. */
  stk_assert_within_percent (sum (live, "^<module>;heap;keep_small "),
                             stk_run_get_number (run, "kept_bytes"), 10);
  stk_assert_within_percent (sum (allocated, "^<module>;heap;drop_small "),
                             stk_run_get_number (run, "dropped_bytes"), 10);
  g_assert_cmpfloat (sum (live, "drop_small"), <, 100000);
  stk_assert_within_percent (sum (live, "^<module>;heap;keep_large "), 30e6, 1);
}

static void
test_processes (gconstpointer options)
{
  g_autoptr (StkRun) run = record (options, STK_ARGV ("--", python, scenes, "processes"));
  g_auto (GStrv) cpu = fold ("cpu");

  assert_shape (cpu, "by_fork;spin", "^<module>;processes;.*BaseProcess.run;by_fork;spin");
  assert_shape (cpu, "by_spawn;spin", "^<module>;spawn_main;.*BaseProcess.run;by_spawn;spin");
  assert_shape (cpu, "by_forkserver;spin", "^<module>;main;.*BaseProcess.run;by_forkserver;spin");
}

static void
test_attach (gconstpointer options)
{
  g_autoptr (StkRun) server = NULL;
  g_autofree char *pid = NULL;
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) cpu = NULL;
  g_auto (GStrv) waits = NULL;

  g_unlink (capture);
  server = stk_test_start (options, STK_ARGV (python, scenes, "serve", capture));
  pid = g_strdup_printf ("%d", server->pid);
  stk_run_wait_for_output (server, "ready");
  run = record (options, STK_ARGV ("--pid", pid));
  stk_run_wait (server);

  cpu = fold ("cpu");
  waits = fold ("off-cpu");
  g_assert_cmpfloat (sum (cpu, "^<module>;serve;crunch;spin"), >, 0.75 * sum (cpu, "."));
  g_assert_cmpfloat (sum (waits, "^<module>;serve;rest;"), >, 100 * MILLISECOND);
}

/* What Python held is live at the end only if the program ends with Python. */
static void
test_embedded (void)
{
  g_autofree char *library = ask_python (
      "sysconfig.get_config_var('LIBDIR') + '/libpython%d.%d.so.1.0' % sys.version_info[:2]");
  g_autofree char *home = ask_python ("'PYTHONHOME=' + sys.base_prefix");
  const char *embedder = stk_test_built ("tests/runtimes/embedder");
  const char *script = "import time\n"
                       "def hoard(kept):\n"
                       "    for _ in range(100000): kept.append(bytes(100))\n"
                       "    end = time.thread_time() + 0.05\n"
                       "    while time.thread_time() < end: pass\n"
                       "kept = []\n"
                       "hoard(kept)";
  StkRunOptions options = { STK_ARGV (home), .unprivileged = TRUE };

  for (int lives_on = 0; lives_on <= 1; lives_on++)
    {
      g_autoptr (StkRun) run =
          record (&options, STK_ARGV ("--", embedder, library, script, lives_on ? "1.3" : "0"));
      g_auto (GStrv) cpu = fold ("cpu");
      g_auto (GStrv) live = fold ("leaked-bytes");

      assert_shape (cpu, "hoard", ";main;run_script;<module>;hoard");
      if (lives_on)
        g_assert_cmpfloat (sum (live, "hoard"), <, 1e6);
      else
        g_assert_cmpfloat (sum (live, "hoard"), >, 7e6);
    }
}

/* Addresses are reused at once, by code of the same shape. */
static void
test_code_that_comes_and_goes (void)
{
  g_autoptr (StkRun) run = record (
      &with_perf, STK_ARGV ("--heap-interval", "2048", "--", python, scenes, "stress", "0.5"));
  g_auto (GStrv) stacks = fold ("alloc-count");

  stk_assert_contains (run->out, "done=1");
  assert_shape (stacks, ";generate_\\d",
                "^Thread._bootstrap;.*;make_and_free;call_(\\d+);generate_\\1[; ]");
}

static void
test_costly_stacks (void)
{
  g_autoptr (StkRun) run = record (&with_perf, STK_ARGV ("--", python, scenes, "costly"));
  g_auto (GStrv) cpu = fold ("cpu");

  stk_assert_contains (run->out, "done=1");
  g_assert_cmpfloat (sum (cpu, "^<module>;costly;(delegate;){801}spin"), >, 0);
}

static void
test_unknown_build (void)
{
  g_autoptr (StkRun) run =
      record (&with_perf, STK_ARGV ("--", stk_test_built ("tests/runtimes/future-python")));
  g_autoptr (JsonObject) report = stk_test_report (capture, NULL);
  JsonObject *notice = stk_test_find_row (report, "notices", "kind", "unknown-runtime");
  g_auto (GStrv) cpu = fold ("cpu");

  g_assert_nonnull (notice);
  stk_assert_contains (json_object_get_string_member (notice, "text"), "CPython 3.99");
  assert_shape (cpu, "evaluate", "^_start;.*;main;evaluate");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  python = g_getenv ("STK_TEST_PYTHON") != NULL ? g_getenv ("STK_TEST_PYTHON") : "/usr/bin/python3";
  scenes = stk_test_source ("tests/runtimes/programs/scenes.py");
  capture = stk_test_scratch ("python.stoker");
  g_setenv ("PYTHONDONTWRITEBYTECODE", "1", TRUE);

  g_test_add_data_func ("/python/cpu/perf", &with_perf, test_cpu);
  g_test_add_data_func ("/python/cpu/no-perf", &without_perf, test_cpu);
  g_test_add_func ("/python/shapes", test_shapes);
  g_test_add_func ("/python/machinery", test_machinery);
  g_test_add_func ("/python/locks", test_locks);
  g_test_add_data_func ("/python/heap/plain", "utf8", test_heap);
  g_test_add_data_func ("/python/processes/perf", &with_perf, test_processes);
  g_test_add_data_func ("/python/attach/perf", &with_perf, test_attach);
  g_test_add_data_func ("/python/attach/no-perf", &without_perf, test_attach);
  g_test_add_func ("/python/embedded", test_embedded);
  g_test_add_func ("/python/code-that-comes-and-goes", test_code_that_comes_and_goes);
  g_test_add_func ("/python/costly-stacks", test_costly_stacks);
  g_test_add_func ("/python/unknown-build", test_unknown_build);
  /* For build-aux/test-pythons. */
  if (g_test_thorough ())
    {
      g_test_add_func ("/python/perf-trampolines", test_perf_trampolines);
      g_test_add_data_func ("/python/heap/debug-hooks", "dev", test_heap);
      g_test_add_data_func ("/python/processes/no-perf", &without_perf, test_processes);
    }
  return g_test_run ();
}
