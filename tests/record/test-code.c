/* Whole, named stacks where the code is in no plain file, or the process or its stack is unusual.
 */
#include <elf.h>

#include "recording.h"

#ifdef __x86_64__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#endif

#define PLUGIN_A "libscene-plugin-a.so"
#define EXACT "--heap-interval=exact"

static Recording *
start_scene (const StkRunOptions *options,
             const char *plugin,
             const char *scene,
             const char *interval)
{
  g_autofree char *first = g_strconcat ("PLUGIN_A=", plugin, NULL);
  g_autofree char *second = g_strconcat ("PLUGIN_B=", scenes ("libscene-plugin-b.so"), NULL);

  return recording_start (options, STK_ARGV ("--env", first, "--env", second, interval, "--",
                                             scenes ("code-scenes"), scene));
}

static gint64
count_allocations (const Recording *recording, const char *function)
{
  g_autoptr (JsonObject) report = stk_test_report (
      recording->path, STK_ARGV ("--view", "functions", "--metric", "alloc-count", "--limit", "0"));
  JsonObject *row = stk_test_find_row (report, "rows", "function", function);

  g_assert_nonnull (row);
  return json_object_get_int_member (row, "self");
}

static void
assert_stack (const StkRunOptions *options,
              const char *plugin,
              const char *scene,
              const char *stack)
{
  g_autoptr (Recording) recording = start_scene (options, plugin, scene, EXACT);

  recording_wait (recording, 0);
  g_assert_cmpint (weigh (recording->profile, stack, .states = RUNNING), >, 100 * STK_MILLISECOND);
}

static void
test_memfd (gconstpointer options)
{
  if (can_record (options))
    assert_stack (options, scenes (PLUGIN_A), "memfd", ";main;play_memfd;call_plugin;in_plugin_a;");
}

static void
test_moved_code (gconstpointer options)
{
  if (can_record (options))
    assert_stack (options, scenes (PLUGIN_A), "moved-code", ";call_plugin;in_plugin_a;");
}

static void
test_fibre (gconstpointer options)
{
  if (can_record (options))
    assert_stack (options, "", "fibre", "^;in_fibre;");
}

/* They go to the end of the file, which is not loaded. */
static void
test_far_program_headers (void)
{
  g_autoptr (GByteArray) file = g_byte_array_new ();
  g_autofree char *contents = NULL;
  const Elf64_Ehdr *header;
  gsize size;

  g_assert_true (g_file_get_contents (scenes (PLUGIN_A), &contents, &size, NULL));
  header = (gconstpointer) contents;
  g_byte_array_append (file, (guint8 *) contents, size);
  g_byte_array_append (file, (guint8 *) contents + header->e_phoff,
                       header->e_phnum * sizeof (Elf64_Phdr));
  ((Elf64_Ehdr *) (gpointer) file->data)->e_phoff = size;

  assert_stack (&without_perf, stk_test_write ("far.so", file->data, file->len), "moved-code",
                ";main;play_moved_code;call_plugin;in_plugin_a;");
}

static void
test_plugins_in_turn (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  /* The stacks stay the same, so the default's exact start must last. */
  recording = start_scene (options, scenes (PLUGIN_A), "plugins-in-turn", "--heap-interval=auto");
  recording_wait (recording, 0);

  g_assert_cmpint (count_allocations (recording, "in_plugin_a"), ==, 1000);
  g_assert_cmpint (count_allocations (recording, "in_plugin_b"), ==, 1000);
}

static void
test_sandbox (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = start_scene (options, "", "sandbox", EXACT);
  stk_run_wait (recording->run);
  if (recording->run->status == 77)
    {
      g_test_skip ("This user may not make namespaces");
      return;
    }
  stk_run_assert_status (recording->run, 0);
  recording->profile = load_capture (recording->path);

  g_assert_cmpint (count_allocations (recording, "in_sandbox"), ==, 900);
  g_assert_cmpuint (recording->profile->n_processes - 1, ==, 5);
  g_assert_null (find_notice (recording->profile, "agent-damaged"));
}

static void
test_through_loader (void)
{
  g_autoptr (Recording) recording =
      record (&without_perf, STK_ARGV (LOADER, scenes ("code-scenes"), "fibre"));

  g_assert_null (find_notice (recording->profile, "static-program"));
  g_assert_cmpint (weigh (recording->profile, ";in_fibre;", .states = RUNNING), >,
                   100 * STK_MILLISECOND);
}

/* The collector works on another stack. Without perf it takes cgo for the agent to be loaded. */
static void
test_go (gconstpointer data)
{
  static const char source[] =
      "package main\nimport \"C\"\nimport (\"fmt\"; \"runtime\"; \"syscall\")\n"
      "type node struct { left, right *node }\n"
      "func grow (n int) *node { if n == 0 { return nil }; return &node{grow (n - 1), grow (n - "
      "1)} }\n"
      "func main () { var used syscall.Rusage; tree := grow (19)\n"
      "  for used.Utime.Nano () < 4e8 { runtime.GC (); syscall.Getrusage (0, &used) }\n"
      "  fmt.Printf (\"total=%d\\n\", used.Utime.Nano () + used.Stime.Nano ())\n"
      "  runtime.KeepAlive (tree) }\n";
  const char *program = stk_test_scratch ("collector");
  g_autoptr (Recording) recording = NULL;

  if (!can_record (data) || stk_test_require_program ("go") == NULL)
    return;
  if (!g_file_test (program, G_FILE_TEST_EXISTS))
    {
      g_autoptr (StkRun) build =
          stk_test_run (NULL, STK_ARGV ("go", "build", "-o", program,
                                        stk_test_write ("collector.go", source, -1)));

      stk_run_assert_status (build, 0);
    }

  recording = record_timed (data, STK_ARGV ("--collect", "cpu", program));
  /* Both the agent's timer and the recorder could sample it, but only one may. */
  assert_time (weigh (recording->profile, NULL), stk_run_get_number (recording->run, "total"));
  g_assert_cmpint (weigh (recording->profile, "^;runtime.goexit;.*runtime.systemstack;"), >,
                   200 * STK_MILLISECOND);
  g_assert_cmpint (recording->profile->info.cut_stacks * 20, <,
                   count_samples (recording->profile, NULL));
}

void
add_code_tests (void)
{
  add_user_tests ("/code/memfd", test_memfd);
  add_user_tests ("/code/moved", test_moved_code);
  add_user_tests ("/code/fibre", test_fibre);
  g_test_add_func ("/code/far-program-headers", test_far_program_headers);
  add_user_tests ("/code/plugins-in-turn", test_plugins_in_turn);
  add_user_tests ("/code/sandbox", test_sandbox);
  g_test_add_func ("/code/through-loader", test_through_loader);
  add_user_tests ("/code/go", test_go);
}
