/* CPU time: its amounts, its stacks and their names. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "record/session/permissions.h"
#include "recording.h"

#define FROM_MAIN "^;_start;.*;main;"
#define CPU_ONLY "--collect", "cpu", "--"

static void
assert_mostly (const StkProfile *profile, const char *all, const char *part, int percent)
{
  gint64 n_samples = count_samples (profile, all);

  g_assert_cmpint (n_samples, >, 20);
  g_assert_cmpint (count_samples (profile, part) * 100, >=, n_samples * percent);
}

static void
test_shares (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV ("--", scenes ("cpu-scenes"), "shares"));

  assert_cpu_time (recording->profile, recording->run, "light");
  assert_cpu_time (recording->profile, recording->run, "heavy");
  assert_cpu_time (recording->profile, recording->run, "threaded");
  assert_time (weigh (recording->profile, .thread = "worker", .states = RUNNING),
               stk_run_get_number (recording->run, "threaded"));
  g_assert_cmpuint (recording->profile->info.lost_samples, ==, 0);
}

/* Time in the kernel goes to the function that caused it, by a system call or by a page fault. */
static void
test_kernel_time (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes"), "kernel"));
  profile = recording->profile;

  assert_time (weigh (profile, .states = RUNNING), stk_run_get_number (recording->run, "total"));
  g_assert_cmpint (weigh (profile, .states = WAITING), ==, 0);
  assert_cpu_time (profile, recording->run, "light");
  assert_cpu_time (profile, recording->run, "read_zeroes");
  assert_cpu_time (profile, recording->run, "touch_pages");
  if (options == &as_is)
    assert_mostly (profile, ";read_zeroes;", ";read_zeroes;.*read;.*;vfs_read;", 80);
}

/* A static program has no timer, and so nothing says which function called the kernel. */
static void
test_kernel_time_without_timer (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_timed (&as_user, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes-static"), "kernel"));

  assert_time (weigh (recording->profile, "^;\\[kernel\\];$|;read_zeroes;|;touch_pages;"),
               stk_run_get_number (recording->run, "read_zeroes")
                   + stk_run_get_number (recording->run, "touch_pages"));
  g_assert_cmpint (weigh (recording->profile, ".;\\[kernel\\];$"), ==, 0);
}

static void
assert_short_threads (const StkRunOptions *options, const char *program)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record_timed (options, STK_ARGV (CPU_ONLY, scenes (program), "thread-per-request"));

  assert_time (weigh (recording->profile, .states = RUNNING),
               stk_run_get_number (recording->run, "total"));
  assert_cpu_time (recording->profile, recording->run, "handle_request");
  /* The timer alone would have too few samples of it. */
  if (!options->deny_perf)
    assert_time (weigh (recording->profile, .thread_id = 1,
                        .stack = ";play_thread_per_request;(accept_request;|$)"),
                 stk_run_get_number (recording->run, "accept_request"));
}

static void
test_short_threads (gconstpointer options)
{
  assert_short_threads (options, "cpu-scenes");
}

static void
test_short_threads_without_timer (void)
{
  assert_short_threads (&as_is, "cpu-scenes-static");
}

/* Perf copies less than 64 KiB of a stack. */
static void
test_deep_stack (gconstpointer scene)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_timed (&as_user, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes"), scene));

  assert_time (weigh (recording->profile, FROM_MAIN "play_.*;leaf;"),
               stk_run_get_number (recording->run, "leaf"));
  g_assert_cmpint (recording->profile->info.cut_stacks, ==, 0);
}

static void
test_large_frame (gconstpointer options)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes"), "large-frame"));
  assert_mostly (recording->profile, ";leaf;", FROM_MAIN "play_large_frame;above_34_kib;leaf;",
                 100);
}

static void
test_cut_stack (gconstpointer scene)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_is))
    return;
  recording = record_timed (NULL, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes-static"), scene));

  assert_cpu_time (recording->profile, recording->run, "leaf");
  /* On aarch64 a frame has its return address at the bottom, so the copy names one more caller. */
  assert_mostly (recording->profile, ";leaf;",
                 "^;\\[cut stack\\];((play_huge_frame;)?above_100_kib|recurse);", 100);
  g_assert_cmpint (recording->profile->info.cut_stacks, ==,
                   count_samples (recording->profile, "^;\\[cut stack\\];"));
  stk_assert_contains (find_notice (recording->profile, "cut-stacks"), "too deep");
}

static void
test_fold_recursive_prefix (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_is))
    return;
  recording = record (NULL, STK_ARGV ("--fold-recursive-prefix", CPU_ONLY,
                                      scenes ("cpu-scenes-static"), "recursion"));
  assert_mostly (recording->profile, ";leaf;", "^;\\[cut stack\\];recurse;leaf;", 100);
}

static void
test_unusual_frames (gconstpointer program)
{
  static const char *const paths[][2] = {
    { ";in_vdso;", "in_vdso;wall_ns;read_clock;.*clock_gettime" },
    { ";through_plt;", "through_plt;" },
    { ";on_signal;", "interrupted;.*raise;.*;on_signal;" },
    { ";compare;", "through_libc;.*qsort.*;compare;" },
    { ";realigned;", "through_realigned;realigned;" },
  };
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_is))
    return;
  recording = record (NULL, STK_ARGV (CPU_ONLY, scenes (program), "unusual-frames"));

  assert_mostly (recording->profile, NULL, FROM_MAIN "|;_dl_start", 98);
  for (guint i = 0; i < G_N_ELEMENTS (paths); i++)
    {
      g_autofree char *path = g_strconcat (FROM_MAIN "play_unusual_frames;", paths[i][1], NULL);

      assert_mostly (recording->profile, paths[i][0], path, i == 0 ? 70 : 100);
    }
}

static void
assert_call_line (const Recording *recording, const char *function)
{
  const StkProfile *profile = recording->profile;
  guint line = 0;

  for (guint i = 1; i < profile->n_samples; i++)
    for (StkStackId stack = profile->samples[i].stack; stack != 0;
         stack = profile->stacks[stack].parent)
      {
        const StkLocation *place =
            &profile->locations[profile->frames[profile->stacks[stack].frame].location];

        if (g_str_equal (stk_profile_get_function_name (profile, place->function), function))
          line = MAX (line, place->line);
      }
  g_assert_cmpuint (line, ==, stk_run_get_number (recording->run, "line"));
}

static void
test_layout (gconstpointer program)
{
  g_autoptr (Recording) recording = NULL;

  if (!g_file_test (scenes (program), G_FILE_TEST_EXISTS))
    {
      g_test_skip ("This linker is not installed");
      return;
    }
  if (!can_record (&as_is))
    return;
  recording = record (NULL, STK_ARGV (CPU_ONLY, scenes (program), "inlines"));

  assert_mostly (recording->profile, FROM_MAIN,
                 FROM_MAIN "play_inlines;ends_in_call;never_returns;inlined_outer;inlined_inner;",
                 90);
  assert_call_line (recording, "ends_in_call");
}

static void
run_tool (const char *const *argv)
{
  g_autoptr (StkRun) run = stk_test_run (NULL, argv);

  stk_run_assert_status (run, 0);
}

static void
test_overhead (void)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (!can_record (&as_user))
    return;
  recording = record (&as_user, STK_ARGV ("--heap-interval", "4K", "--frequency", "4000", "--",
                                          scenes ("cpu-scenes"), "allocation"));
  profile = recording->profile;

  g_assert_cmpint (count_samples (profile, ";allocate;\\[stoker overhead\\];$"), >, 0);
  g_assert_cmpint (count_samples (profile, ";allocate;[_a-zA-Z]*(malloc|free);"), >, 0);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      const StkModule *module =
          &profile->modules[profile->frames[profile->stacks[stack].frame].module];

      g_assert_null (strstr (profile->strings[module->name], "stoker-agent"));
    }
}

/* The kernel takes its events away from such a program. */
static void
test_setuid (void)
{
  const char *program = stk_test_scratch ("setuid-sh");
  g_autoptr (Recording) recording = NULL;

  if (!require_root () || !can_record (&as_is))
    return;
  run_tool (STK_ARGV ("cp", "/bin/sh", program));
  g_assert_no_errno (chown (program, 65534, 65534));
  g_assert_no_errno (chmod (program, 04700));

  recording = recording_start (
      NULL, STK_ARGV (CPU_ONLY, program, "-p", "-c", "echo uid=$(id -u); exec sleep 100"));
  stk_run_wait_for_output (recording->run, "uid=");
  recording_wait_for_capture (recording, 0);
  kill (recording->run->pid, SIGTERM);
  recording_wait (recording, 128 + SIGTERM);
  if (g_str_equal (recording->run->out, "uid=0\n"))
    g_test_skip ("The setuid bit has no effect here");
  else
    stk_assert_contains (find_notice (recording->profile, "privileged-program"), "shields");
}

static void
test_stripped (void)
{
  const char *program = stk_test_scratch ("stripped");
  const char *debug_file = stk_test_scratch ("stripped.debug");
  g_autoptr (Recording) bare = NULL;
  g_autoptr (Recording) linked = NULL;

  if (!can_record (&as_is) || stk_test_require_program ("objcopy") == NULL)
    return;

  run_tool (STK_ARGV ("objcopy", "--strip-all", scenes ("cpu-scenes"), program));
  bare = record (NULL, STK_ARGV (CPU_ONLY, program, "hidden"));
  assert_mostly (bare->profile, FROM_MAIN, ";main;(stripped\\+0x[0-9a-f]+;){2}(?!stripped)", 90);
  g_assert_cmpint (count_samples (bare->profile, ";exported;"), ==, 0);

  run_tool (STK_ARGV ("objcopy", "--only-keep-debug", "--compress-debug-sections",
                      scenes ("cpu-scenes"), debug_file));
  run_tool (STK_ARGV ("objcopy", "--add-gnu-debuglink", debug_file, program));
  linked = record (NULL, STK_ARGV (CPU_ONLY, program, "hidden"));
  assert_mostly (linked->profile, FROM_MAIN, ";main;play_hidden;hidden;", 90);
}

/* While it runs, its file is replaced by another program. Afterwards there is none at all. */
static void
test_replaced_binary (gconstpointer options)
{
  static const char script[] = "cp \"$1\" \"$3\"; \"$3\" kernel >\"$3.out\" & "
                               "until [ -s \"$3.out\" ]; do sleep 0.01; done; "
                               "cp \"$2\" \"$3.new\"; mv \"$3.new\" \"$3\"; wait; rm \"$3\"";
  g_autoptr (Recording) recording = NULL;

  if (!can_record (options))
    return;
  recording = record (options, STK_ARGV (CPU_ONLY, "sh", "-c", script, "sh", scenes ("cpu-scenes"),
                                         scenes ("task-scenes"), stk_test_scratch ("replaced")));
  g_assert_cmpint (count_samples (recording->profile, ";main;play_kernel;leaf;"), >, 40);
}

/* The path that it runs from holds another program everywhere but in its own namespace. */
static void
test_mount_namespace (void)
{
  static const char script[] = "mount --bind \"$1\" \"$2\" && exec \"$2\" exported";
  const char *path = stk_test_scratch ("covered");
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) trial = NULL;

  if (!can_record (&as_is) || stk_test_require_program ("unshare") == NULL)
    return;
  if ((trial = stk_test_run (NULL, STK_ARGV ("unshare", "--mount", "true")))->status != 0)
    {
      g_test_skip ("Mount namespaces are denied here");
      return;
    }

  run_tool (STK_ARGV ("cp", scenes ("task-scenes"), path));
  recording = record (NULL, STK_ARGV (CPU_ONLY, "unshare", "--mount", "sh", "-c", script, "sh",
                                      scenes ("cpu-scenes"), path));
  g_assert_cmpint (count_samples (recording->profile, ";main;exported;leaf;"), >, 40);
}

static void
assert_whole_stacks (const StkRunOptions *options, const char *const *arguments)
{
  g_autoptr (Recording) recording = record (options, arguments);
  gint64 n_samples = count_samples (recording->profile, NULL);

  g_assert_cmpint (n_samples, >, 50);
  g_assert_cmpint (recording->profile->info.cut_stacks * 100, <=, n_samples);
  assert_mostly (recording->profile, NULL, ";__libc_start_main|;<module>;", 80);
}

static void
test_python (gconstpointer options)
{
  static const char script[] = "import json, time\n"
                               "while time.process_time() < 0.5:\n"
                               "  json.loads(json.dumps([{'a': i} for i in range(500)]))";

  if (can_record (options) && stk_test_require_program ("/usr/bin/python3") != NULL)
    assert_whole_stacks (options, STK_ARGV (CPU_ONLY, "/usr/bin/python3", "-c", script));
}

static void
test_sqlite (gconstpointer options)
{
  static const char query[] = "with recursive n(i) as (select 1 union all select i + 1 from n "
                              "limit 200000) select count(distinct hex(i * 7919)) from n";

  if (can_record (options) && stk_test_require_program ("sqlite3") != NULL)
    assert_whole_stacks (options,
                         STK_ARGV ("--frequency", "4000", CPU_ONLY, "sqlite3", ":memory:", query));
}

static void
test_git (gconstpointer options)
{
  g_autoptr (GString) lines = g_string_new (NULL);
  const char *before;

  if (!can_record (options) || stk_test_require_program ("git") == NULL)
    return;

  for (guint i = 0; i < 300000; i++)
    g_string_append_printf (lines, "%u\n", i);
  before = stk_test_write ("before", lines->str, -1);
  for (gsize i = 0; i < lines->len; i += 1000)
    lines->str[i] = 'x';

  assert_whole_stacks (
      options, STK_ARGV ("--frequency", "8000", CPU_ONLY, "sh", "-c",
                         "git diff --no-index --patience \"$1\" \"$2\" >/dev/null; test $? = 1",
                         "sh", before, stk_test_write ("after", lines->str, -1)));
}

static void
test_javascript (void)
{
  static const char script[] = "function hot (n) { return n < 2 ? n : hot (n - 1) + hot (n - 2) }"
                               "while (process.cpuUsage ().user < 500000) hot (30);"
                               "console.log ('pid=' + process.pid)";
  StkRunOptions options = { .directory = stk_test_scratch (".") };
  g_autoptr (Recording) recording = NULL;
  g_autofree char *map = NULL;

  if (!can_record (&as_is) || stk_test_require_node () == NULL)
    return;
  recording = record (&options, STK_ARGV ("--interpreter-frames", CPU_ONLY, "node",
                                          "--perf-basic-prof", "-e", script));
  map = g_strdup_printf ("/tmp/perf-%.0f.map", stk_run_get_number (recording->run, "pid"));
  unlink (map);

  assert_mostly (recording->profile, "hot \\[eval\\]", "^;_start;.*hot \\[eval\\]", 95);
}

static void
forbid_locked_memory (gpointer data)
{
  setrlimit (RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 });
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 40 + 2 * g_get_num_processors (),
                                              40 + 2 * g_get_num_processors () });
}

static void
test_small_limits (void)
{
  StkRunOptions options = { .unprivileged = TRUE, .child_setup = forbid_locked_memory };
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&options))
    return;
  recording = record (&options, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes"), "exported"));

  /* What little may be locked stays with the program, and the timer samples it. */
  stk_assert_contains (find_notice (recording->profile, "no-perf"), "locked memory");
  g_assert_cmpint (weigh (recording->profile, FROM_MAIN "exported;leaf;"), >, 50 * STK_MILLISECOND);
}

/* The program stops the recorder, so the kernel's rings overflow, and even switches are lost. */
static void
test_overflow (gconstpointer program)
{
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (!can_record (&as_is))
    return;
  recording = record_timed (NULL, STK_ARGV ("--", scenes (program), "restless"));
  profile = recording->profile;

  g_assert_cmpuint (profile->info.lost_samples, >, 0);
  g_assert_cmpfloat (profile->info.lost_samples * STK_MILLISECOND, <,
                     1.1 * stk_run_get_number (recording->run, "total"));
  g_assert_nonnull (find_notice (profile, "ring-overflow"));
  stk_assert_contains (recording->run->err, "Samples lost: ");
  assert_time (weigh (profile, .thread_id = 2), get_lifetime (profile, 2));
  assert_time (weigh (profile, .states = RUNNING), stk_run_get_number (recording->run, "total"));
}

static void
test_overflow_with_short_threads (void)
{
  g_autoptr (Recording) recording = NULL;

  if (!can_record (&as_user))
    return;
  recording = record_timed (&as_user, STK_ARGV (CPU_ONLY, scenes ("cpu-scenes"), "unseen-threads"));

  g_assert_nonnull (find_notice (recording->profile, "ring-overflow"));
  assert_time (weigh (recording->profile, .states = RUNNING),
               stk_run_get_number (recording->run, "total"));
}

void
add_cpu_tests (void)
{
  static const char *const layouts[] = {
    "cpu-scenes-bfd-pie",   "cpu-scenes-bfd-fixed", "cpu-scenes-lld-pie",
    "cpu-scenes-lld-fixed", "cpu-scenes-mold-pie",  "cpu-scenes-mold-fixed",
  };

  add_perf_tests ("/cpu/shares", test_shares);
  add_perf_tests ("/cpu/kernel-time", test_kernel_time);
  g_test_add_func ("/cpu/kernel-time/without-timer", test_kernel_time_without_timer);
  add_user_tests ("/cpu/short-threads", test_short_threads);
  g_test_add_func ("/cpu/short-threads/without-timer", test_short_threads_without_timer);
  g_test_add_data_func ("/cpu/deep/huge-frame", "huge-frame", test_deep_stack);
  g_test_add_data_func ("/cpu/deep/recursion", "recursion", test_deep_stack);
  g_test_add_data_func ("/cpu/large-frame", &as_user, test_large_frame);
  g_test_add_func ("/cpu/overhead", test_overhead);
  g_test_add_func ("/cpu/setuid", test_setuid);
  g_test_add_data_func ("/cpu/cut/huge-frame", "huge-frame", test_cut_stack);
  g_test_add_data_func ("/cpu/cut/recursion", "recursion", test_cut_stack);
  g_test_add_func ("/cpu/cut/folded", test_fold_recursive_prefix);
  g_test_add_data_func ("/cpu/unusual-frames/eh-frame", "cpu-scenes", test_unusual_frames);
  g_test_add_data_func ("/cpu/unusual-frames/debug-frame", "cpu-scenes-debug-frame",
                        test_unusual_frames);
  for (guint i = 0; i < G_N_ELEMENTS (layouts); i++)
    {
      g_autofree char *path = g_strconcat ("/cpu/layout/", layouts[i], NULL);

      g_test_add_data_func (path, layouts[i], test_layout);
    }
  g_test_add_func ("/cpu/stripped", test_stripped);
  g_test_add_data_func ("/cpu/replaced-binary", &as_user, test_replaced_binary);
  g_test_add_func ("/cpu/mount-namespace", test_mount_namespace);
  add_perf_tests ("/cpu/whole-stacks/python", test_python);
  add_perf_tests ("/cpu/whole-stacks/sqlite", test_sqlite);
  add_perf_tests ("/cpu/whole-stacks/git", test_git);
  g_test_add_func ("/cpu/javascript", test_javascript);
  g_test_add_func ("/cpu/limits/small", test_small_limits);
  g_test_add_data_func ("/cpu/limits/overflow", "cpu-scenes", test_overflow);
  g_test_add_func ("/cpu/limits/overflow-with-short-threads", test_overflow_with_short_threads);
  g_test_add_data_func ("/cpu/limits/overflow-without-agent", "cpu-scenes-static", test_overflow);
}
