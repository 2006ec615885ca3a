/* Records programs in JavaScript, Ruby and PHP. STK_TEST_NODE, STK_TEST_RUBY and STK_TEST_PHP name
 * the runtimes; by default they are those on the PATH.
 */
#include "recordings.h"

#include <glib/gstdio.h>

/* A stretch of CPU time is sampled at each tick, so either of its ends may be a tick off. Node's
 * clock also counts the threads that compile meanwhile.
 */
#define TOLERANCE_PERCENT 15

typedef struct
{
  const char *part;
  const char *whole;
} Shape;

typedef struct
{
  const char *program;
  const char *variable;
  const char *script;
  const char *heavy; /* a method */
  const char *light; /* a part of a stack */
  const char *rest;
  Shape shapes[6];
} Language;

static const Language node = {
  "node",
  "STK_TEST_NODE",
  "scenes.js",
  "heavy",
  ";light;spin",
  ";rest;execFileSync;spawnSync;",
  {
      { ";heavy;spin;step", "^\\(top level\\);.*;\\(top level\\);scenes;heavy;spin;step" },
      { ";stringify", ";scenes;copyOften;clone;stringify" },
      { ";litter;.*\\[garbage collection\\]", ";scenes;litter;" },
      { ";work;spin", ";\\(top level\\);work;spin" },
  },
};

static const Language ruby = {
  "ruby",
  "STK_TEST_RUBY",
  "scenes.rb",
  "Shop::Größe#heavy",
  ";Shop::Größe.light;Enumerable#sort_by;(Array#)?each;block in Shop::Größe.light;spin",
  ";rest;Kernel#sleep",
  {
      { "#heavy;spin", "^<main>;scenes;Shop::Größe#heavy;spin" },
      { ";search;.*include", "^<main>;scenes;search;Array#include\\?" },
      { ";compress;.*;deflate[; ]", "^<main>;scenes;compress;deflate;" },
      { ";litter;.*\\[garbage collection\\]", "^<main>;scenes;litter;" },
      { ";work;spin", "^block \\(2 levels\\) in scenes;work;spin" },
  },
};

static const Language php = {
  "php",
  "STK_TEST_PHP",
  "scenes.php",
  "Shop\\Größe::heavy",
  "Größe::light;array_map;Shop.Größe::(Shop.)?\\{closure\\};Shop.spin",
  ";Shop.rest;usleep;",
  {
      { "::heavy;Shop.spin", "^\\{main\\};Shop.scenes;Shop.Größe::heavy;Shop.spin" },
      { "produce;Shop.spin", "^\\{main\\};Shop.scenes;Shop.work;Shop.produce;Shop.spin" },
      { "litter;.*\\[garbage collection\\]", "^\\{main\\};Shop.scenes;Shop.litter;" },
  },
};

typedef struct
{
  const Language *language;
  const StkRunOptions *options;
} Case;

static const char *
find_runtime (const Language *language)
{
  const char *chosen = g_getenv (language->variable);

  if (chosen != NULL)
    return chosen;
  return language == &node ? stk_test_require_node ()
                           : stk_test_require_program (language->program);
}

static const char *
find_script (const Language *language)
{
  g_autofree char *path = g_strconcat ("tests/runtimes/programs/", language->script, NULL);

  return stk_test_source (path);
}

static void
assert_heavy_line (const Language *language, const StkRun *run)
{
  g_autoptr (JsonObject) heavy =
      stk_test_report (capture, STK_ARGV ("--function", language->heavy));
  JsonArray *lines = json_object_get_array_member (heavy, "lines");
  JsonObject *line = json_array_get_object_element (lines, json_array_get_length (lines) - 1);

  g_assert_cmpstr (json_object_get_string_member (line, "file"), ==, find_script (language));
  g_assert_cmpint (json_object_get_int_member (line, "line"), ==,
                   stk_run_get_number (run, "heavy_line"));
}

/* The scene keeps 40 MiB or more in the runtime's own heap. */
static void
assert_hoard_is_resident (void)
{
  g_auto (GStrv) resident = fold ("resident-bytes");

  g_assert_cmpfloat (sum (resident, "hoard|^\\[garbage collection\\]"), >, 20 << 20);
  g_assert_cmpfloat (sum (resident, "^\\[unknown\\]"), <, 0.2 * sum (resident, "."));
}

static void
test_scenes (gconstpointer data)
{
  const Language *language = ((const Case *) data)->language;
  const char *runtime = find_runtime (language);
  g_autofree char *escaped = g_regex_escape_string (language->heavy, -1);
  g_autofree char *heavy = g_strconcat (";", escaped, ";", NULL);
  g_autoptr (JsonObject) summary = NULL;
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) cpu = NULL;
  g_auto (GStrv) waits = NULL;
  JsonObject *finding;

  if (runtime == NULL)
    return;

  run = record (((const Case *) data)->options,
                STK_ARGV ("--budget", "none", "--", runtime, find_script (language), "scenes"));
  cpu = fold ("cpu");
  waits = fold ("off-cpu");
  summary = stk_test_report (capture, NULL);

  stk_assert_within_percent (sum (cpu, heavy), 300 * MILLISECOND, TOLERANCE_PERCENT);
  g_assert_cmpfloat (sum (cpu, language->light), >, 50 * MILLISECOND);
  g_assert_cmpfloat (sum (waits, language->rest), >, 150 * MILLISECOND);
  for (const Shape *shape = language->shapes; shape->part != NULL; shape++)
    {
      g_autofree char *both = g_strdup_printf ("^(?=.*%s)(?=.*%s)", shape->part, shape->whole);

      assert_shape (cpu, shape->part, both);
    }
  g_assert_cmpfloat (sum (cpu, "\\[jit\\]|Builtins_|v8::|rb_vm_exec|execute_ex"), ==, 0);
  assert_heavy_line (language, run);
  if (!((const Case *) data)->options->deny_perf)
    assert_hoard_is_resident ();

  g_assert_nonnull (stk_test_find_row (summary, "runtime_work", "kind", "garbage-collection"));
  g_assert_null (stk_test_find_row (summary, "notices", "kind", "unknown-runtime"));
  g_assert_null (stk_test_find_row (summary, "findings", "kind", "leak"));
  g_assert_null (stk_test_find_row (summary, "findings", "kind", "lock"));
  finding = stk_test_find_row (summary, "findings", "kind", "cpu");
  g_assert_cmpstr (json_object_get_string_member (finding, "file"), ==, find_script (language));
}

static void
test_attach (gconstpointer data)
{
  const Language *language = ((const Case *) data)->language;
  const StkRunOptions *options = ((const Case *) data)->options;
  const char *runtime = find_runtime (language);
  g_autoptr (StkRun) server = NULL;
  g_autoptr (StkRun) run = NULL;
  g_autofree char *pid = NULL;
  g_auto (GStrv) cpu = NULL;
  g_auto (GStrv) waits = NULL;

  if (runtime == NULL)
    return;

  g_unlink (capture);
  server = stk_test_start (options, STK_ARGV (runtime, find_script (language), "serve", capture));
  pid = g_strdup_printf ("%d", server->pid);
  stk_run_wait_for_output (server, "ready");
  run = record (options, STK_ARGV ("--pid", pid));
  stk_run_wait (server);

  cpu = fold ("cpu");
  waits = fold ("off-cpu");
  /* Of 300 ms, some pass before the recording has begun. */
  g_assert_cmpfloat (sum (cpu, language->light), >, 100 * MILLISECOND);
  g_assert_cmpfloat (sum (waits, language->rest), >, 100 * MILLISECOND);
}

/* The scenes above mostly run in the highest. */
static void
test_tier (gconstpointer highest)
{
  const char *runtime = find_runtime (&node);
  g_autoptr (StkRun) run = NULL;
  g_autoptr (JsonObject) step = NULL;
  g_auto (GStrv) cpu = NULL;
  JsonArray *lines;

  if (runtime == NULL)
    return;

  run = record (&with_perf, STK_ARGV ("--collect", "cpu", "--", runtime, "--sparkplug", highest,
                                      find_script (&node), "tiers"));
  cpu = fold ("cpu");
  step = stk_test_report (capture, STK_ARGV ("--function", "step"));
  lines = json_object_get_array_member (step, "lines");

  assert_shape (cpu, ";step", ";tiers;heavy;spin;step");
  assert_heavy_line (&node, run);
  g_assert_cmpint (
      json_object_get_int_member (
          json_array_get_object_element (lines, json_array_get_length (lines) - 1), "line"),
      ==, 11);
}

/* Other profilers reach Node through its options, its environment and a file in /tmp. */
static void
test_unnoticed (void)
{
  const char *script = "const fs = require ('fs');"
                       "for (let h = 0, k = 0; k < 2e7; k++) h = h * 31 + k | 0;"
                       "console.log (process.execArgv.length, process.env, fs.readdirSync ('.'),"
                       "             fs.existsSync (`/tmp/perf-${process.pid}.map`), require "
                       "('v8').cachedDataVersionTag ())";
  const char *runtime = find_runtime (&node);
  StkRunOptions options = { .directory = stk_test_scratch ("empty"), .unprivileged = TRUE };
  g_autoptr (StkRun) plain = NULL;
  g_autoptr (StkRun) run = NULL;

  if (runtime == NULL)
    return;

  g_assert_cmpint (g_mkdir (options.directory, 0777), ==, 0);
  g_assert_cmpint (g_chmod (options.directory, 0777), ==, 0);
  plain = stk_test_run (&options, STK_ARGV (runtime, "-e", script));
  run = record (&options, STK_ARGV ("--", runtime, "-e", script));
  stk_run_assert_status (plain, 0);
  g_assert_cmpstr (run->out, ==, plain->out);
  g_assert_cmpint (g_rmdir (options.directory), ==, 0);
}

/* Each child frees Ruby while the parent's frames are still on its stack. */
static void
test_ruby_children (gconstpointer options)
{
  const char *script = "def spin = 300_000.times { 'text' * 20 }\n"
                       "def tell = puts(Process.wait2[1].exitstatus.inspect)\n"
                       "fork { spin }; tell\n"
                       "fork { at_exit { spin }; exit 3 }; tell\n"
                       "Thread.new { fork { spin; abort } }.join; tell\n"
                       "Fiber.new { fork { spin } }.resume; tell\n";
  const char *runtime = find_runtime (&ruby);
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) cpu = NULL;

  if (runtime == NULL)
    return;

  run = record (options, STK_ARGV ("--", runtime, "-e", script));
  g_assert_cmpstr (run->out, ==, "0\n3\n1\n0\n");
  cpu = fold ("cpu");
  g_assert_cmpfloat (sum (cpu, "block \\(2 levels\\) in <main>;spin;"), >, 0);
}

static void
test_other_interpreter (void)
{
  g_autoptr (JsonObject) summary = NULL;
  g_autoptr (StkRun) run = NULL;
  JsonObject *notice;

  if (stk_test_require_program ("perl") == NULL)
    return;

  run = record (&with_perf, STK_ARGV ("--frequency", "4000", "--", "perl", "-e",
                                      "until ((times)[0] > 0.1) { $x += $_ % 7 for 1..1e4 }"));
  summary = stk_test_report (capture, NULL);
  notice = stk_test_find_row (summary, "notices", "kind", "unknown-runtime");
  g_assert_nonnull (notice);
  stk_assert_contains (json_object_get_string_member (notice, "text"), "perl");
  g_assert_null (stk_test_find_row (summary, "notices", "kind", "no-symbols"));
}

static void
add_case (const Language *language,
          const char *name,
          const StkRunOptions *options,
          GTestDataFunc test)
{
  g_autofree char *path = g_strdup_printf ("/%s/%s", language->program, name);

  g_test_add_data_func_full (path, g_memdup2 (&(Case){ language, options }, sizeof (Case)), test,
                             g_free);
}

int
main (int argc, char **argv)
{
  const Language *const languages[] = { &node, &ruby, &php };

  g_test_init (&argc, &argv, NULL);
  capture = stk_test_scratch ("script.stoker");

  for (guint i = 0; i < G_N_ELEMENTS (languages); i++)
    {
      add_case (languages[i], "scenes/with-perf", &with_perf, test_scenes);
      /* A script's CPU time is the timer's either way. */
      if (g_test_slow () || languages[i] == &node)
        add_case (languages[i], "scenes/without-perf", &without_perf, test_scenes);
      if (g_test_slow () || languages[i] == &node)
        add_case (languages[i], "attach/with-perf", &with_perf, test_attach);
      if (languages[i] != &node)
        add_case (languages[i], "attach/without-perf", &without_perf, test_attach);
    }
  g_test_add_data_func ("/node/tiers/interpreter", "--max-opt=0", test_tier);
  g_test_add_data_func ("/node/tiers/baseline", "--max-opt=1", test_tier);
  g_test_add_func ("/node/unnoticed", test_unnoticed);
  g_test_add_data_func ("/ruby/children", &with_perf, test_ruby_children);
  g_test_add_func ("/perl/note", test_other_interpreter);
  return g_test_run ();
}
