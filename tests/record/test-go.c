/* A static, stripped Go program, which has neither the agent nor symbols.
 *
 * STK_TEST_GO names another go command, to test another release.
 */
#include <signal.h>

#include "record/sources/go/program.h"
#include "recording.h"
#include "stacks/process-memory.h"

#define FULL_RATE "--budget", "none"

/* Returns NULL after skipping the test. */
static const char *
get_program (gconstpointer options)
{
  const char *go = g_getenv ("STK_TEST_GO") != NULL ? g_getenv ("STK_TEST_GO") : "go";
  const char *program = stk_test_scratch ("goroutines");
  g_autofree char *cache =
      g_strconcat ("GOCACHE=", stk_test_built ("tests/symbols/go-cache"), NULL);
  g_autoptr (StkRun) build = NULL;

  if (!can_record (options) || stk_test_require_program (go) == NULL)
    return NULL;
  if (g_file_test (program, G_FILE_TEST_EXISTS))
    return program;

  build = stk_test_run (NULL, STK_ARGV ("env", cache, "CGO_ENABLED=0", "GOTOOLCHAIN=local", go,
                                        "build", "-ldflags=-s -w", "-o", program,
                                        stk_test_source ("tests/record/goroutines.go")));
  stk_run_assert_status (build, 0);
  return program;
}

/* Whether the kernel's buffers overflow depends on how long the machine holds the recorder up. */
static void
assert_no_notice_but_perf (const StkProfile *profile)
{
  for (guint i = 0; i < profile->n_notices; i++)
    if (!g_str_equal (profile->strings[profile->notices[i].kind], "no-perf")
        && !g_str_equal (profile->strings[profile->notices[i].kind], "ring-overflow"))
      g_assert_cmpstr (profile->strings[profile->notices[i].text], ==, NULL);
}

/* The total of a function in a metric. */
static double
get_total (const Recording *recording, const char *metric, const char *function)
{
  g_autoptr (JsonObject) report = stk_test_report (
      recording->path, STK_ARGV ("--view", "functions", "--metric", metric, "--limit", "0"));
  JsonObject *row = stk_test_find_row (report, "rows", "function", function);

  return row != NULL ? json_object_get_double_member (row, "total") : 0;
}

static void
test_cpu (gconstpointer options)
{
  const char *program = get_program (options);
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;

  if (program == NULL)
    return;
  recording = record_timed (options, STK_ARGV (FULL_RATE, "--", program, "cpu"));
  profile = recording->profile;

  assert_time (weigh (profile, "^;runtime.goexit;.*;main.compute;", .states = RUNNING),
               stk_run_get_number (recording->run, "compute"));
  assert_time (weigh (profile, "^;runtime.goexit;.*;syscall.read;", .states = RUNNING),
               stk_run_get_number (recording->run, "read"));
  /* That stack is larger than perf's copy. */
  assert_time (weigh (profile, "^;runtime.goexit;.*;main.descend;", .states = RUNNING),
               stk_run_get_number (recording->run, "descend"));
  g_assert_cmpint (weigh (profile, ";main.litter;.*runtime.systemstack;", .states = RUNNING), >, 0);
  g_assert_cmpint (weigh (profile, "^;\\[(cut|kernel|unknown)", .states = RUNNING) * 50, <,
                   weigh (profile, .states = RUNNING));
  /* Only the runtime's tables tell of an inlined function. */
  g_assert_cmpfloat (get_total (recording, "cpu", "main.mix"), >,
                     stk_run_get_number (recording->run, "compute"));
  assert_no_notice_but_perf (profile);
}

static void
test_waits (gconstpointer options)
{
  const char *program = get_program (options);
  g_autoptr (Recording) recording = NULL;
  const StkProfile *profile;
  double get_ns, put_ns;

  if (program == NULL)
    return;
  recording = record_timed (options, STK_ARGV (FULL_RATE, "--", program, "waits"));
  profile = recording->profile;
  get_ns = stk_run_get_number (recording->run, "get");
  put_ns = stk_run_get_number (recording->run, "put");

  assert_time (weigh (profile, ";main.nap;", .states = 1U << STK_STATE_SLEEP),
               stk_run_get_number (recording->run, "nap"));
  assert_time (weigh (profile, ";main.receive;", .states = 1U << STK_STATE_CONDITION),
               stk_run_get_number (recording->run, "receive"));
  assert_time (get_total (recording, "lock-wait", "main.(*store).get"), get_ns);
  assert_time (get_total (recording, "lock-wait", "main.(*store).put"), put_ns);
  assert_time (get_total (recording, "lock-blame", "main.(*store).reload"), get_ns);
  assert_time (get_total (recording, "lock-blame", "main.(*store).scan"), put_ns);
  assert_time (get_total (recording, "lock-holding", "time.Sleep"), get_ns);
  g_assert_cmpfloat (get_total (recording, "blocked", "main.(*store).holdOther"), ==, 0);
  g_assert_cmpfloat (get_total (recording, "lock-blame", "main.(*store).holdOther"), <,
                     put_ns / 20);
  assert_no_notice_but_perf (profile);
}

/* The threads only rest in the scheduler, and another goroutine sleeps as much. */
static void
test_critical_path (gconstpointer options)
{
  const char *program = get_program (options);
  g_autoptr (Recording) recording = NULL;

  if (program == NULL)
    return;
  recording = record_timed (options, STK_ARGV (FULL_RATE, "--", program, "naps"));
  g_assert_cmpfloat (get_total (recording, "critical", "main.lookUp"), >,
                     stk_run_get_number (recording->run, "lookUp") / 2);
  g_assert_cmpfloat (get_total (recording, "blocked", "main.nap"), ==, 0);
  /* Without perf, the monitor's few short sleeps may all go unseen. */
  g_assert_cmpfloat (get_total (recording, "blocked", "runtime.usleep"), <=,
                     get_total (recording, "off-cpu", "runtime.usleep") / 2);
}

static void
test_heap (void)
{
  const char *program = get_program (&without_perf);
  g_autoptr (Recording) recording = NULL;

  if (program == NULL)
    return;
  recording = record (&without_perf, STK_ARGV (FULL_RATE, "--", program, "heap"));

  /* Of 2,000 samples, a tenth is over four standard deviations. */
  stk_assert_within_percent (get_total (recording, "alloc-bytes", "main.litter"),
                             stk_run_get_number (recording->run, "litter"), 10);
  stk_assert_within_percent (get_total (recording, "leaked-bytes", "main.keep"),
                             stk_run_get_number (recording->run, "keep"), 15);
  g_assert_cmpfloat (get_total (recording, "leaked-bytes", "main.litter"), <, 1 << 20);
}

static void
test_unnoticed (void)
{
  const char *program = get_program (&without_perf);
  g_autoptr (Recording) recording = NULL;

  if (program == NULL)
    return;
  recording = record (&without_perf, STK_ARGV (FULL_RATE, "--", "env", "GODEBUG=asyncpreemptoff=1",
                                               program, "unnoticed"));
  g_assert_cmpstr (recording->run->out, ==, "interrupted=0 signals=0\n");
  g_assert_cmpint (weigh (recording->profile, ";main.compute;", .states = RUNNING), >, 0);
}

static void
test_attach (void)
{
  const char *program = get_program (&without_perf);
  g_autoptr (Recording) recording = NULL;
  g_autoptr (StkRun) server = NULL;
  g_autofree char *pid = NULL;

  if (program == NULL)
    return;
  server = stk_test_start (&without_perf, STK_ARGV (program, "serve"));
  stk_run_wait_for_output (server, "ready");
  pid = g_strdup_printf ("%d", server->pid);
  recording = recording_start (&without_perf, STK_ARGV (FULL_RATE, "--pid", pid));
  recording_wait_for_capture (recording, 0);
  kill (server->pid, SIGUSR1);
  stk_run_wait (server);
  recording_wait (recording, 0);

  assert_time (weigh (recording->profile, "^;runtime.goexit;.*;main.compute;", .states = RUNNING),
               stk_run_get_number (server, "compute"));
  assert_time (weigh (recording->profile, ";main.receive;"), recording->profile->info.duration_ns);
}

/* A process's memory in which one word is still 0. */
typedef struct
{
  StkMemory real;
  guint64 unset;
} EarlierMemory;

static uint32_t
gather_earlier (void *data, const StkMemoryRange *ranges, uint32_t count, void *buffer)
{
  const EarlierMemory *self = data;
  uint32_t n_read = self->real.gather (self->real.user_data, ranges, count, buffer);

  if (ranges[0].address == self->unset)
    memset (buffer, 0, sizeof (guint64));
  return n_read;
}

/* The runtime lists a new thread before it gives it a goroutine to schedule on. */
static void
test_while_starting_thread (void)
{
  const char *path = get_program (&without_perf);
  g_autoptr (StkBinary) binary = NULL;
  g_autoptr (StkRun) server = NULL;
  StkGoProgram *settled, *starting;
  StkProcessMemory source;
  EarlierMemory earlier;

  if (path == NULL)
    return;
  server = stk_test_start (NULL, STK_ARGV (path, "serve"));
  stk_run_wait_for_output (server, "ready");
  binary = stk_binary_open (path, NULL, NULL);
  source = (StkProcessMemory){ server->pid };
  earlier.real = stk_process_memory_open (&source);
  settled = stk_go_program_new (binary, &earlier.real, 0);
  earlier.unset = stk_memory_read_word (&earlier.real, settled->threads) + settled->layout.m.g0;
  starting = stk_go_program_new (binary, &(StkMemory){ gather_earlier, &earlier }, 0);
  kill (server->pid, SIGKILL);
  stk_run_wait (server);

  g_assert_true (starting->is_known);
  g_assert_cmphex (starting->threads, ==, settled->threads);
  stk_go_program_free (settled);
  stk_go_program_free (starting);
}

void
add_go_tests (void)
{
  add_user_tests ("/go/cpu", test_cpu);
  add_user_tests ("/go/waits", test_waits);
  add_user_tests ("/go/critical-path", test_critical_path);
  g_test_add_func ("/go/heap", test_heap);
  g_test_add_func ("/go/unnoticed", test_unnoticed);
  g_test_add_func ("/go/attach", test_attach);
  g_test_add_func ("/go/while-starting-thread", test_while_starting_thread);
}
