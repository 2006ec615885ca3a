#include <signal.h>
#include <sys/stat.h>

#include "cli/tests.h"

#define HEAD                                                                                       \
  "Total%  Count   Time/ms          Lock                       Caller\n"                           \
  "------ ------- --------- ---------------------- ------------------------------\n"

typedef struct
{
  StkLockId lock;
  StkWaitEvent event;
  const char *function; /* NULL for an unnamed one in the kernel */
  guint32 return_offset;
  guint32 count;
  gint64 wait_ms;
} Row;

static void
add_row (StkBuilder *builder, Row row)
{
  gboolean is_kernel = row.function == NULL;
  StkModuleId module = stk_builder_intern_module (builder, is_kernel ? "[kernel]" : "/app", NULL,
                                                  is_kernel ? STK_MODULE_KERNEL : 0);
  StkFrameId frame =
      stk_builder_intern_frame (builder, module, 0xffffffff81000000 + row.return_offset - 1);
  StkLocation location = { 0 };

  if (!is_kernel)
    {
      location.function = stk_builder_intern_function (
          builder, stk_builder_intern (builder, row.function), module, 0);
      stk_builder_name_frame (builder, frame, stk_builder_intern_location (builder, &location),
                              row.return_offset - 1);
    }
  stk_builder_add_wait (builder, &(StkWait){ 0, 2000 * MS, row.wait_ms * MS, MS, row.count,
                                             row.lock, stk_builder_intern_stack (builder, 0, frame),
                                             WORKER, 0, row.event });
}

static const char *
save_waits (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_LOCKS | STK_DATA_OFF_CPU, 2000 * MS);
  StkLockId queue = fixture_lock (builder, STK_LOCK_MUTEX, "queue_lock", 0);
  StkLockId first = fixture_lock (builder, STK_LOCK_RWLOCK, "shards", 0);
  StkLockId second = fixture_lock (builder, STK_LOCK_RWLOCK, "shards", 0x38);
  StkLockId ready = fixture_lock (builder, STK_LOCK_CONDITION, "ready", 0);
  StkLockId kernel =
      stk_builder_add_lock (builder, &(StkLock){ 0xffffffff82000008, .type = STK_LOCK_KERNEL });

  add_row (builder, (Row){ queue, STK_WAIT_SLEEP_EXCLUSIVE, "pop", 0x2a, 10, 2 });
  add_row (builder, (Row){ queue, STK_WAIT_SLEEP_EXCLUSIVE, "push", 0x1c, 30, 6 });
  add_row (builder, (Row){ first, STK_WAIT_SLEEP_SHARED, "get", 0x10, 1, 9 });
  add_row (builder, (Row){ second, STK_WAIT_SLEEP_SHARED, "get", 0x20, 3, 1 });
  add_row (builder, (Row){ second, STK_WAIT_SLEEP_EXCLUSIVE, "put", 0x30, 1, 12 });
  add_row (builder, (Row){ ready, STK_WAIT_SLEEP_EXCLUSIVE, "idle", 0x40, 1, 900 });
  add_row (builder, (Row){ kernel, STK_WAIT_SPIN, NULL, 0x50, 1, 1 });
  fixture_spend (builder, MAIN, "main;crunch", STK_STATE_PREEMPTED, 0, 5 * MS);
  stk_builder_set_property (builder, STK_PROPERTY_CPUS, "4");
  return save_capture (builder, "waits.stoker");
}

#define LOCKS(...) STOKER ("locks", "--input", path, __VA_ARGS__)

static void
test_layout (void)
{
  const char *path = save_waits ();
  const char *all;

  g_assert_cmpstr (LOCKS ("-T", "Adaptive_Mutex"), ==,
                   "Elapsed time: 2.00 seconds.\n\n-- Adaptive mutex sleep\n\n" HEAD
                   "100.00      40      8.00 queue_lock             <all>\n"
                   " 75.00      30      6.00 queue_lock             push+1c\n"
                   " 25.00      10      2.00 queue_lock             pop+2a\n");
  all = LOCKS ("-b", "1000");
  g_assert_true (g_regex_match_simple (
      "-- Adaptive mutex sleep.*-- RW lock sleep \\(writer\\).*-- RW lock sleep \\(reader\\).*"
      "-- Kernel lock spin.*ffffffff82000008.*-- Miscellaneous wait",
      all, G_REGEX_DOTALL, 0));
  g_assert_null (strstr (all, "preemption"));
  stk_assert_contains (LOCKS ("-T", "preemption"),
                       "100.00       1      5.00 <cpu>                  crunch\n");
  g_assert_cmpstr (LOCKS ("-T", "spin_mutex"), ==,
                   "Elapsed time: 2.00 seconds.\nNone of the selected events were recorded.\n");
  g_assert_cmpstr (STOKER ("locks", "-e"), ==, "spin\nsleep_exclusive\nsleep_shared\n");
  g_assert_cmpstr (STOKER ("locks", "-t"), ==,
                   "adaptive_mutex\nspin_mutex\nrwlock\nkernel_lock\npreemption\nmisc\n");
}

static void
test_merging_and_order (void)
{
  const char *path = save_waits ();

  stk_assert_contains (LOCKS ("-cE", "sleep_shared"),
                       HEAD " 75.00       3      1.00 shards+38              get+20\n");
  stk_assert_contains (LOCKS ("-MmE", "sleep_shared"),
                       HEAD "100.00       4     10.00 shards                 get\n");
  stk_assert_contains (LOCKS ("-fmE", "sleep_shared"),
                       HEAD "100.00       4     10.00 0000000000000000       get\n");
  stk_assert_contains (LOCKS ("-l"),
                       HEAD "100.00      40      8.00 queue_lock             <all>\n\n");
  stk_assert_contains (
      LOCKS ("-xl", "-T", "rwlock,adaptive_mutex"),
      "-- Sleep (writer)\n\n" HEAD " 60.00       1     12.00 shards+38              <all>\n"
      " 40.00      40      8.00 queue_lock             <all>\n\n-- Sleep (reader)");
  stk_assert_contains (LOCKS ("-ps"), "seconds. Displaying per-CPU per-second averages.\n");
  stk_assert_contains (LOCKS ("-ps"), " 25.00    1.25      0.25 queue_lock             pop+2a\n");
}

static void
test_heap_locks (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_LOCKS, 2000 * MS);
  StkLock lock = { .origin = fixture_stack (builder, "main;new_table") };
  const char *path;

  for (lock.address = 0x100; lock.address <= 0x200; lock.address += 0x100)
    add_row (builder, (Row){ stk_builder_add_lock (builder, &lock), STK_WAIT_SLEEP_EXCLUSIVE, "get",
                             0x10, 1, 3 });
  path = save_capture (builder, "heap-locks.stoker");

  stk_assert_contains (LOCKS ("-m"), HEAD " 50.00       1      3.00 @new_table             get\n");
  stk_assert_contains (LOCKS ("-M"),
                       HEAD "100.00       2      6.00 @new_table             get+10\n");
  stk_assert_contains (STOKER ("report", path, "--view", "locks"),
                       "mutex created in new_table (0x200)");
}

static void
test_filters (void)
{
  const char *path = save_waits ();

  g_assert_true (g_str_has_suffix (LOCKS ("-F", "pop"), HEAD
                                   "100.00      10      2.00 queue_lock             pop+2a\n"));
  g_assert_null (strstr (LOCKS ("-L", "shards+38"), "get+10"));
  stk_assert_contains (LOCKS ("-L", "shards"), "get+10");
  stk_assert_contains (LOCKS ("-L", "0xffffffff82000008"), "seconds.\n\n-- Kernel lock spin");

  assert_fails (1, "did you mean “queue_lock”", "locks", "--input", path, "-L", "queue_lok");
  assert_fails (1, "push", "locks", "--input", path, "-F", "frobnicate");
  assert_fails (2, "adaptive_mutex, spin_mutex", "locks", "-T", "mutex", "true");
  assert_fails (2, "sleep_shared", "locks", "-E", "spin,nap", "true");
  assert_fails (2, "-l", "locks", "-l", "-F", "pop", "true");
  assert_fails (2, "1000", "locks", "-b", "10", "true");
  assert_fails (2, "command", "locks", "-c");
}

static void
test_files (void)
{
  const char *path = save_waits ();
  const char *output = stk_test_scratch ("report.txt");
  const char *symbols = stk_test_write ("kallsyms",
                                        "ffffffff81000000 T do_work\nffffffff81000100 T _etext\n"
                                        "ffffffff82000000 B run_queue\nffffffff82000100 B _end\n",
                                        -1);
  g_autofree char *text = NULL;
  struct stat status;

  LOCKS ("-o", output);
  g_assert_cmpstr (LOCKS ("-N", symbols, "-T", "kernel_lock", "-o", output), ==, "");
  g_assert_true (g_file_get_contents (output, &text, NULL, NULL));
  g_assert_true (
      g_str_has_suffix (text, HEAD "100.00       1      1.00 run_queue+8            do_work+50\n"));
  g_assert_true (stat (output, &status) == 0 && (status.st_mode & 0777) == 0600);

  assert_fails (1, "also an input", "locks", "--input", path, "-o", path);
  assert_fails (1, "kallsyms", "locks", "--input", path, "-N", output);
}

static void
test_command (void)
{
  stk_assert_contains (run_stoker (7, STK_ARGV ("stoker", "locks", "sh", "-c", "exit 7"))->out,
                       "None of the selected events");
  assert_fails (127, "no-such-program", "locks", "no-such-program");
}

static void
test_stop (void)
{
  g_autoptr (StkRun) running = NULL;

  assert_fails (1, "no “stoker locks” running", "locks", "-d");
  running = stk_test_start (
      NULL, STK_ARGV ("stoker", "locks", "sh", "-c", "echo started; exec sleep 100"));
  stk_run_wait_for_output (running, "started");
  stk_assert_contains (STOKER ("locks", "-d"), "Elapsed time");
  stk_run_wait (running);
  stk_run_assert_status (running, 128 + SIGTERM);
  stk_assert_contains (running->out, "Elapsed time");
}

void
add_lockstat_tests (void)
{
  g_test_add_func ("/lockstat/layout", test_layout);
  g_test_add_func ("/lockstat/merging-and-order", test_merging_and_order);
  g_test_add_func ("/lockstat/heap-locks", test_heap_locks);
  g_test_add_func ("/lockstat/filters", test_filters);
  g_test_add_func ("/lockstat/files", test_files);
  g_test_add_func ("/lockstat/command", test_command);
  g_test_add_func ("/lockstat/stop", test_stop);
}
