/* Records Java and .NET programs. For build-aux/test-machines, STK_TEST_JAVA is another JVM's
 * command with its options, and STK_TEST_DOTNET a command that runs Scenes.cs.
 */
#include "recordings.h"

#include <glib/gstdio.h>

#define MAIN "^Scenes.main;"

/* @before is for "stoker record", or NULL to get the bare command. */
static GStrv
make_java_command (const char *const *before, const char *const *scene)
{
  const char *other = g_getenv ("STK_TEST_JAVA");
  g_auto (GStrv) java = g_strsplit (other != NULL ? other : "java", " ", -1);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();

  if (before != NULL)
    g_strv_builder_addv (builder, (const char **) before);
  g_strv_builder_addv (builder, (const char **) java);
  g_strv_builder_add_many (builder, "-cp", stk_test_built ("tests/runtimes"), "Scenes", NULL);
  g_strv_builder_addv (builder, (const char **) scene);
  return g_strv_builder_end (builder);
}

static StkRun *
record_java (const StkRunOptions *options, const char *scene)
{
  g_auto (GStrv) arguments =
      make_java_command (STK_ARGV ("--budget", "none", "--"), STK_ARGV (scene));

  return stk_test_require_program ("javac") != NULL
             ? record (options, (const char *const *) arguments)
             : NULL;
}

static void
assert_first_finding (const char *function)
{
  g_autoptr (JsonObject) summary = stk_test_report (capture, NULL);
  JsonArray *findings = json_object_get_array_member (summary, "findings");

  g_assert_cmpstr (
      json_object_get_string_member (json_array_get_object_element (findings, 0), "function"), ==,
      function);
}

static void
assert_function (const char *name, const char *language, const char *origin)
{
  g_autoptr (JsonObject) report =
      stk_test_report (capture, STK_ARGV ("--view", "functions", "--limit", "0"));
  JsonObject *row = stk_test_find_row (report, "rows", "function", name);

  g_assert_nonnull (row);
  g_assert_cmpstr (json_object_get_string_member (row, "language"), ==, language);
  g_assert_cmpstr (json_object_get_string_member (row, "origin"), ==, origin);
}

static void
test_java_cpu (gconstpointer options)
{
  g_autoptr (StkRun) run = record_java (options, "cpu");
  g_autoptr (JsonObject) heavy = NULL;
  g_auto (GStrv) cpu = NULL;
  JsonObject *line;

  if (run == NULL)
    return;

  cpu = fold ("cpu");
  /* The lambda's class is not in the stack. */
  stk_assert_within_percent (
      sum (cpu, MAIN "Scenes.cpu;Scenes.timed;Scenes.heavy;Scenes.spinFor[; ]"),
      stk_run_get_number (run, "heavy_ns"), 10);
  stk_assert_within_percent (
      sum (cpu, MAIN "Scenes.cpu;Scenes.timed;Scenes.light;Scenes.spinFor[; ]"),
      stk_run_get_number (run, "light_ns"), 10);
  assert_shape (cpu, "descend;Scenes.spinFor",
                MAIN "Scenes.cpu;(Scenes.descend;){300}Scenes.spinFor");
  /* It is inlined, and has no safepoint. */
  g_assert_cmpfloat (sum (cpu, "Scenes.spin;Scenes.divide "), >,
                     0.5 * sum (cpu, "Scenes.spin[; ]"));
  g_assert_cmpfloat (sum (cpu, "^\\[garbage collection\\]"), >, 0);
  g_assert_cmpfloat (sum (cpu, "^\\[compilation\\]"), >, 0);
  g_assert_cmpfloat (sum (cpu, "Scenes.*(\\[jit\\]|\\[unknown\\])"), ==, 0);

  heavy = stk_test_report (capture, STK_ARGV ("--function", "Scenes.heavy"));
  line = json_array_get_object_element (json_object_get_array_member (heavy, "lines"), 0);
  g_assert_true (g_str_has_suffix (json_object_get_string_member (line, "file"), "Scenes.java"));
  g_assert_cmpint (json_object_get_int_member (line, "line"), ==,
                   stk_run_get_number (run, "heavy_line"));
  assert_function ("Scenes.divide", "java", "user");
}

static void
test_java_locks (gconstpointer options)
{
  g_autoptr (StkRun) run = record_java (options, "locks");
  g_autoptr (JsonObject) threads = NULL;
  g_autoptr (JsonObject) locks = NULL;
  g_auto (GStrv) waits = NULL;
  g_auto (GStrv) sleeps = NULL;

  if (run == NULL)
    return;

  locks = stk_test_report (capture, STK_ARGV ("--view", "locks"));
  assert_lock (locks, "synchronized ", "Scenes.holdMonitor",
               stk_run_get_number (run, "monitor_ns"));
  assert_lock (locks, "java.util.concurrent lock ", "Scenes.holdLock",
               stk_run_get_number (run, "lock_ns"));

  /* To wait for a queue is to idle. */
  waits = fold ("lock-wait");
  sleeps = fold ("off-cpu");
  g_assert_cmpfloat (sum (waits, "awaitWork"), ==, 0);
  /* Nor do the JVM's own mutexes count. */
  g_assert_cmpfloat (sum (waits, "^\\[|pthread_mutex"), ==, 0);
  g_assert_cmpfloat (
      sum (sleeps, "^java.lang.Thread.run;.*Scenes.awaitWork;.*ArrayBlockingQueue.take"), >,
      300 * MILLISECOND);

  threads = stk_test_report (capture, STK_ARGV ("--view", "threads", "--limit", "0"));
  g_assert_nonnull (stk_test_find_row (threads, "rows", "name", "Größenprüfer-\u4e00-of-the-pool"));
  g_assert_nonnull (stk_test_find_row (threads, "rows", "name", "main"));
}

static void
test_java_deadlock (void)
{
  g_autoptr (StkRun) run = record_java (&with_perf, "deadlock");
  g_autoptr (JsonObject) summary = run != NULL ? stk_test_report (capture, NULL) : NULL;

  if (summary != NULL)
    g_assert_nonnull (stk_test_find_row (summary, "findings", "cause", "deadlock"));
}

static void
test_java_attach (void)
{
  g_auto (GStrv) command = make_java_command (NULL, STK_ARGV ("serve", capture));
  g_autoptr (StkRun) server = NULL;
  g_autofree char *pid = NULL;
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) cpu = NULL;
  g_auto (GStrv) waits = NULL;

  if (stk_test_require_program ("javac") == NULL)
    return;

  g_unlink (capture);
  server = stk_test_start (&with_perf, (const char *const *) command);
  pid = g_strdup_printf ("%d", server->pid);
  stk_run_wait_for_output (server, "ready");
  run = record (&with_perf, STK_ARGV ("--pid", pid));
  stk_run_wait (server);

  cpu = fold ("cpu");
  waits = fold ("off-cpu");
  g_assert_cmpfloat (sum (cpu, MAIN "Scenes.serve;Scenes.spinFor;Scenes.spin"), >,
                     0.6 * sum (cpu, "."));
  g_assert_cmpfloat (sum (cpu, "cut stack"), <, 0.03 * sum (cpu, "."));
  g_assert_cmpfloat (sum (waits, MAIN "Scenes.serve;Scenes.rest;Scenes.sleep;"), >,
                     100 * MILLISECOND);
}

static void
assert_same_output (const char *const *command)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autoptr (StkRun) plain = stk_test_run (&with_perf, command);
  g_autoptr (StkRun) recorded = NULL;
  g_auto (GStrv) arguments = NULL;

  g_strv_builder_add_many (builder, "--", "sh", "-c", "exec \"$@\" 2>&1", "-", NULL);
  g_strv_builder_addv (builder, (const char **) command);
  arguments = g_strv_builder_end (builder);
  recorded = record (&with_perf, (const char *const *) arguments);
  stk_run_assert_status (plain, 0);
  g_assert_cmpstr (recorded->out, ==, plain->out);
}

static void
test_java_unnoticed (void)
{
  g_auto (GStrv) command =
      make_java_command (STK_ARGV ("env", "-i", "PATH=/usr/bin:/bin"), STK_ARGV ("look"));

  if (stk_test_require_program ("javac") != NULL)
    assert_same_output ((const char *const *) command);
}

static void
test_dotnet_stand_in (gconstpointer data)
{
  StkRunOptions options = *(const StkRunOptions *) data;
  g_autofree char *folder = g_path_get_dirname (capture);
  g_autoptr (StkRun) run = NULL;
  g_autoptr (GDir) files = NULL;
  g_auto (GStrv) cpu = NULL;

  options.directory = folder;
  run = record (&options, STK_ARGV ("--", stk_test_built ("tests/runtimes/fake-dotnet"),
                                    stk_test_built ("tests/runtimes/libcoreclr.so")));
  cpu = fold ("cpu");
  assert_shape (cpu, "Hash", "^Shop.Program.Main;Shop.Till.PriceBasket;Interop\\+Sys.Hash ");
  assert_function ("Shop.Till.PriceBasket", "c#", "user");
  assert_function ("Interop+Sys.Hash", "c#", "runtime");

  g_assert_cmpfloat (stk_run_get_number (run, "variable"), ==, 0);
  files = g_dir_open (folder, 0, NULL);
  for (const char *name; (name = g_dir_read_name (files)) != NULL;)
    g_assert_false (g_str_has_prefix (name, "jit-"));
}

static void
test_dotnet_work (gconstpointer options)
{
  g_autofree char *line = g_strconcat ("-- ", g_getenv ("STK_TEST_DOTNET"), " work", NULL);
  g_auto (GStrv) arguments = g_strsplit (line, " ", -1);
  g_autoptr (StkRun) run = record (options, (const char *const *) arguments);
  g_auto (GStrv) cpu = fold ("cpu");
  g_auto (GStrv) waits = fold ("off-cpu");

  assert_shape (cpu, "Scenes.Hash",
                "^Shop.Scenes.Main;Shop.Scenes.Work;Shop.Scenes.Repeat;.*Scenes.Hash");
  assert_shape (cpu, "IntroSort",
                ";Shop.Scenes.SortNames;System.Collections.Generic.List.Sort;.*IntroSort");
  g_assert_cmpfloat (sum (cpu, "\\.dll\\+0x|\\[jit\\]|\\[cut stack\\]"), <, 0.03 * sum (cpu, "."));
  g_assert_cmpfloat (
      sum (waits, "Scenes.Work;Shop.Scenes.AwaitReply;System.Threading.Thread.Sleep"), >,
      150 * MILLISECOND);
  assert_first_finding ("Shop.Scenes.Hash");
}

static void
test_dotnet_unnoticed (void)
{
  g_autofree char *line = g_strconcat ("env -i DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 ",
                                       g_getenv ("STK_TEST_DOTNET"), " look", NULL);
  g_auto (GStrv) command = g_strsplit (line, " ", -1);

  assert_same_output ((const char *const *) command);
}

/* .NET has a thread that waits like this for a debugger. */
static void
test_fifo (void)
{
  g_autoptr (StkRun) run =
      record (&with_perf,
              STK_ARGV ("--", "sh", "-c",
                        "cd \"${0%/*}\"; mkfifo fifo; (sleep 0.3; : >fifo) & : <fifo", capture));
  g_autoptr (JsonObject) disk = stk_test_report (
      capture, STK_ARGV ("--view", "functions", "--metric", "off-cpu", "--state", "disk"));
  g_autoptr (JsonObject) pipe = stk_test_report (
      capture, STK_ARGV ("--view", "functions", "--metric", "off-cpu", "--state", "pipe"));

  g_assert_cmpfloat (json_object_get_int_member (pipe, "total"), >, 200 * MILLISECOND);
  g_assert_cmpfloat (json_object_get_int_member (disk, "total"), <, 200 * MILLISECOND);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  capture = stk_test_scratch ("machine.stoker");

  g_test_add_data_func ("/java/cpu/no-perf", &without_perf, test_java_cpu);
  g_test_add_data_func ("/java/locks/perf", &with_perf, test_java_locks);
  g_test_add_func ("/java/attach", test_java_attach);
  g_test_add_func ("/java/unnoticed", test_java_unnoticed);
  g_test_add_data_func ("/dotnet/stand-in/perf", &with_perf, test_dotnet_stand_in);
  g_test_add_data_func ("/dotnet/stand-in/no-perf", &without_perf, test_dotnet_stand_in);
  g_test_add_func ("/dotnet/fifo", test_fifo);
  if (g_test_thorough ())
    {
      g_test_add_func ("/java/deadlock", test_java_deadlock);
      g_test_add_data_func ("/java/cpu/perf", &with_perf, test_java_cpu);
      g_test_add_data_func ("/java/locks/no-perf", &without_perf, test_java_locks);
    }
  if (g_getenv ("STK_TEST_DOTNET") != NULL)
    {
      g_test_add_data_func ("/dotnet/work/perf", &with_perf, test_dotnet_work);
      g_test_add_data_func ("/dotnet/work/no-perf", &without_perf, test_dotnet_work);
      g_test_add_func ("/dotnet/unnoticed", test_dotnet_unnoticed);
    }
  return g_test_run ();
}
