/* Unwinds other processes' sleeping threads from nothing but pc, sp and a copy of the stack. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "space.h"
#include "support/support.h"

#define COPY_SIZE 65536

#ifdef SYS_pause
#define PAUSE SYS_pause
#else
#define PAUSE SYS_ppoll
#endif

/* Returns the system call that the thread sleeps in, or -1. */
static long
trace_thread (Space *space, GPid pid, const char *thread, Trace *trace)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task/%s/syscall", pid, thread);
  g_autofree char *before = NULL, *after = NULL;
  g_autofree void *bytes = g_malloc (COPY_SIZE);
  g_auto (GStrv) fields = NULL;
  StkUnwindRegisters registers;
  StkUnwindStack stack = { bytes };

  g_assert_true (g_file_get_contents (path, &before, NULL, NULL));
  fields = g_strsplit (before, " ", -1);
  if (g_strv_length (fields) != 9)
    return -1;

  stack.address = g_ascii_strtoull (fields[7], NULL, 16);
  stack.size = process_vm_readv (pid, &(struct iovec){ bytes, COPY_SIZE }, 1,
                                 &(struct iovec){ (void *) stack.address, COPY_SIZE }, 1, 0);
  g_assert_cmpuint (stack.size, <=, COPY_SIZE);
  g_assert_true (g_file_get_contents (path, &after, NULL, NULL));
  if (!g_str_equal (before, after))
    return -1;

  stk_unwind_registers_from_pc_sp (&registers, g_ascii_strtoull (fields[8], NULL, 16),
                                   stack.address);
  trace_take (trace, &space->unwinder, &registers, &stack);
  return (long) g_ascii_strtoll (fields[0], NULL, 10);
}

/* Waits until a thread is in pause, and gives its stack. */
static void
trace_pause (StkRun *run, long number, Trace *trace)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/task", run->pid);
  g_autoptr (Space) space = NULL;

  stk_run_wait_for_output (run, "asleep");
  space = space_new (run->pid);

  for (;; g_usleep (1000))
    {
      g_autoptr (GDir) threads = g_dir_open (path, 0, NULL);
      const char *thread;

      g_assert_cmpint (g_get_monotonic_time (), <, run->deadline_us);
      while ((thread = g_dir_read_name (threads)) != NULL)
        if (trace_thread (space, run->pid, thread, trace) == number)
          return;
    }
}

/* The program prints its stack but for the innermost frames, whose number is given here. */
static void
check_sleeper (const char *const *argv, guint min_unprinted, guint max_unprinted)
{
  g_autoptr (StkRun) run = stk_test_start (NULL, argv);
  Trace trace, truth = { 0 };
  guint n_unprinted;

  trace_pause (run, argv[2] != NULL ? SYS_ppoll : PAUSE, &trace);
  kill (run->pid, SIGKILL);
  stk_run_wait (run);

  for (char *word = run->out; g_str_has_prefix (word, "0x"); word++)
    truth.frames[truth.result.n_frames++] = g_ascii_strtoull (word, &word, 16) - 1;

  /* Go's root is a trampoline, so it is listed as it is. */
  if (g_str_has_suffix (argv[0], "-go"))
    truth.frames[truth.result.n_frames - 1]++;

  n_unprinted = trace.result.n_frames - truth.result.n_frames;
  if (trace.result.end != STK_UNWIND_ROOT || n_unprinted < min_unprinted
      || n_unprinted > max_unprinted
      || (truth.result.n_frames > 0 && !trace_is_prefix (&trace, n_unprinted, &truth)))
    {
      trace_print (&trace, argv[1]);
      trace_print (&truth, "expected");
      g_test_fail ();
    }
}

static void
test_sleeper (gconstpointer variant)
{
  g_autofree char *name = g_strconcat ("tests/unwind/sleeper-", variant, NULL);
  const char *path = stk_test_built (name);
  const char *const *ways =
      STK_ARGV ("locals", "locals-by-pointer", "alloca", "alloca-by-pointer", "aligned-by-pointer",
                "called-before", "recursion", "interpreter", "thread");

  for (; *ways != NULL; ways++)
    {
      /* There, nothing of the earlier call is overwritten, and it can't be told from the true. */
      if (STK_ARCH_HAS_LINK_REGISTER && g_str_equal (*ways, "called-before"))
        continue;
      check_sleeper (STK_ARGV (path, *ways), 2, 2);
      if (STK_ARCH_HAS_LINK_REGISTER)
        check_sleeper (STK_ARGV (path, *ways, "leaf"), 2, 2);
    }
  check_sleeper (STK_ARGV (path, "generated"), 3, 3);

  /* backtrace does not work so early in a static program. */
  if (!g_str_equal (variant, "static"))
    check_sleeper (STK_ARGV (path, "loader"), 2, 2);
}

static void
test_go (void)
{
  const char *go = stk_test_require_program ("go");
  const char *path = stk_test_scratch ("sleeper-go");
  g_autofree char *cache =
      g_strconcat ("GOCACHE=", stk_test_built ("tests/unwind"), "/go-cache", NULL);
  g_autoptr (StkRun) build = NULL;

  if (go == NULL)
    return;

  build = stk_test_run (&(StkRunOptions){ .environment = STK_ARGV (cache) },
                        STK_ARGV (go, "build", "-ldflags=-s -w", "-o", path,
                                  stk_test_source ("tests/unwind/sleeper.go")));
  stk_run_assert_status (build, 0);
  check_sleeper (STK_ARGV (path, "go", "ppoll"), 3, 7);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  g_test_add_data_func ("/unwind/sleeping/unoptimized", "unoptimized", test_sleeper);
  g_test_add_data_func ("/unwind/sleeping/frame-pointers", "frame-pointers", test_sleeper);
  g_test_add_data_func ("/unwind/sleeping/static", "static", test_sleeper);
  g_test_add_func ("/unwind/sleeping/go", test_go);

  return g_test_run ();
}
