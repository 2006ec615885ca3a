#include <dlfcn.h>
#include <glib/gstdio.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/native/native-test.h"
#include "stacks/resolver.h"

#define BASE G_GUINT64_CONSTANT (0x7e0000000000)
#define FAR_FUTURE_NS (G_MAXINT64 / 4)

typedef void (*PluginFunction) (void (*callback) (void *), void *data);

typedef struct
{
  StkBuilder *builder;
  StkResolver *resolver;
  StkProcessId process;
  StkThreadId thread;
  gsize stack_size;
  StkStackId stack;
} Fixture;

static void
set_up (Fixture *f, gconstpointer unused)
{
  f->builder = stk_builder_new ();
  f->resolver = stk_resolver_new_live (f->builder, NULL, FALSE);
  f->process = stk_builder_add_process (f->builder, getpid (), "test", 0);
  f->thread = stk_builder_add_thread (f->builder, f->process, getpid (), "test", 0);
}

static void
tear_down (Fixture *f, gconstpointer unused)
{
  stk_resolver_free (f->resolver);
  stk_builder_free (f->builder);
}

static void
map_file (Fixture *f, StkProcessId process, gint64 time_ns, const char *path)
{
  stk_resolver_map (f->resolver, process, time_ns,
                    &(StkMapping){ .start = BASE, .end = BASE + 0x4000, .path = path });
}

static void
assert_function (Fixture *f, StkThreadId thread, gint64 time_ns, guint64 address, const char *name)
{
  StkStackId stack = stk_resolver_intern_stack (f->resolver, thread, time_ns, &address, 1, 0);
  g_autoptr (StkProfile) profile = stk_builder_snapshot (f->builder);

  assert_stack (profile, stack, name);
}

static G_GNUC_NO_INLINE void
unwind_here (void *data)
{
  Fixture *f = data;
  StkUnwindRegisters registers;
  StkUnwindStack stack = { 0 };
  pthread_attr_t attributes;
  void *lowest;
  size_t size;

  pthread_getattr_np (pthread_self (), &attributes);
  pthread_attr_getstack (&attributes, &lowest, &size);
  pthread_attr_destroy (&attributes);

  stk_unwind_registers_from_here (&registers);
  stack.address = registers.values[STK_UNWIND_SP];
  stack.data = (const void *) stack.address;
  stack.size = MIN (f->stack_size, (guint64) lowest + size - stack.address);
  f->stack = stk_resolver_unwind (f->resolver, f->thread, 0, &registers, &stack, NULL);
  __asm__ volatile("");
}

static char *
unwind_through_plugin (Fixture *f, gsize stack_size)
{
  void *library = dlopen (get_plugin ('a')->path, RTLD_NOW);
  g_autoptr (StkProfile) profile = NULL;

  f->stack_size = stack_size;
  ((PluginFunction) dlsym (library, "plugin_a")) (unwind_here, f);
  stk_resolver_finish (f->resolver, NULL);
  dlclose (library);
  profile = stk_builder_snapshot (f->builder);
  return describe_stack (profile, f->stack);
}

static void
test_unwind (Fixture *f, gconstpointer unused)
{
  g_autofree char *whole = unwind_through_plugin (f, G_MAXSIZE);
  g_autofree char *cut = unwind_through_plugin (f, 0);
  const StkProfile *profile = stk_builder_peek (f->builder);

  g_assert_true (g_str_has_prefix (whole, "_start;__libc_start_main;"));
  stk_assert_contains (whole, ";main;");
  stk_assert_contains (whole, ";plugin_a;call_back;unwind_here");
  g_assert_true (g_str_has_prefix (cut, STK_NAME_CUT ";unwind_here"));

  for (guint i = 1; i < profile->n_modules; i++)
    g_assert_cmpint (!!(profile->modules[i].flags & STK_MODULE_PROGRAM), ==,
                     g_str_equal (profile->strings[profile->modules[i].name], "test-native"));
}

static void
test_hidden_library (Fixture *f, gconstpointer unused)
{
  guint64 hidden = BASE + get_plugin ('a')->function;
  guint64 outer = (guint64) set_up, inner = (guint64) tear_down;
  guint64 helper = (guint64) dlsym (dlopen ("libc.so.6", RTLD_NOW), "__errno_location");
  g_autoptr (StkProfile) profile = NULL;
  StkStackId stacks[4];

  stk_resolver_hide_library (f->resolver, "libplugin-a.so");
  map_file (f, f->process, 0, get_plugin ('a')->path);
  stacks[0] = stk_resolver_intern_stack (f->resolver, f->thread, 0,
                                         (guint64[]){ inner, hidden, outer }, 3, 0);
  stacks[1] =
      stk_resolver_intern_stack (f->resolver, f->thread, 0, (guint64[]){ hidden, outer }, 2, 0);
  stacks[2] = stk_resolver_intern_stack (f->resolver, f->thread, 0,
                                         (guint64[]){ inner, helper, hidden, outer }, 4, 0);
  stacks[3] = stk_resolver_push_frame (f->resolver, stacks[0], f->process, 0, hidden);

  profile = stk_builder_snapshot (f->builder);
  assert_stack (profile, stacks[0], "set_up;tear_down");
  assert_stack (profile, stacks[1], "set_up;" STK_NAME_OVERHEAD);
  g_assert_cmpuint (stacks[2], ==, stacks[1]);
  g_assert_cmpuint (stacks[3], ==, stacks[0]);
}

static void
test_return_addresses (Fixture *f, gconstpointer unused)
{
  guint64 start = (guint64) set_up;
  guint64 addresses[] = { start, start + 1 };
  StkStackId exact = stk_resolver_intern_stack (f->resolver, f->thread, 0, addresses, 2,
                                                STK_ADDRESSES_CALLERS_RETURN);
  StkStackId before = stk_resolver_intern_stack (f->resolver, f->thread, 0, addresses + 1, 1,
                                                 STK_ADDRESSES_FIRST_RETURNS);
  const StkStack *row = stk_builder_get_stack (f->builder, exact);

  g_assert_cmpuint (row->parent, ==, before);
  g_assert_cmpuint (row->frame, ==, stk_builder_get_stack (f->builder, before)->frame);
}

static void
test_replaced_plugin (Fixture *f, gconstpointer unused)
{
  guint64 address = BASE + get_plugin ('a')->function;

  map_file (f, f->process, 10, get_plugin ('a')->path);
  assert_function (f, f->thread, 15, address, "plugin_a");
  map_file (f, f->process, 20, get_plugin ('b')->path);
  assert_function (f, f->thread, 25, address, "plugin_b");
  assert_function (f, f->thread, 15, address, "plugin_a");

  /* A second source reports the first mapping late. */
  map_file (f, f->process, 11, get_plugin ('a')->path);
  assert_function (f, f->thread, 25, address, "plugin_b");

  /* Replacing the first page leaves the rest at its offsets. */
  stk_resolver_map (f->resolver, f->process, 30, &(StkMapping){ BASE, BASE + 0x1000 });
  assert_function (f, f->thread, 35, address, "plugin_b");
}

static void
test_fork_and_exec (Fixture *f, gconstpointer unused)
{
  guint64 address = BASE + get_plugin ('a')->function;
  g_autofree char *bare = g_strdup_printf ("0x%" G_GINT64_MODIFIER "x", address);
  StkProcessId child = stk_builder_add_process (f->builder, G_MAXINT, "child", 0);
  StkThreadId thread = stk_builder_add_thread (f->builder, child, G_MAXINT, "child", 0);

  map_file (f, f->process, 10, get_plugin ('a')->path);
  map_file (f, f->process, 30, get_plugin ('b')->path);
  stk_resolver_fork (f->resolver, f->process, child, 20);
  assert_function (f, thread, 35, address, "plugin_a");

  stk_resolver_exec (f->resolver, child, 40);
  assert_function (f, thread, 45, address, bare);
  map_file (f, child, 50, get_plugin ('b')->path);
  assert_function (f, thread, 55, address, "plugin_b");
  assert_function (f, thread, 35, address, "plugin_a");
}

static void
test_wrong_file_at_path (Fixture *f, gconstpointer unused)
{
  guint64 offset = get_plugin ('a')->function;
  const char *path = copy_plugin ('a', "plugin.so");
  StkMapping mapping = { BASE, BASE + 0x4000, 0, path };
  g_autofree char *unnamed = g_strdup_printf ("plugin.so+0x%" G_GINT64_MODIFIER "x", offset);
  struct stat status;

  g_assert_no_errno (stat (path, &status));
  mapping.inode = status.st_ino;
  stk_resolver_map (f->resolver, f->process, 10, &mapping);
  g_assert_no_errno (g_rename (copy_plugin ('b', "new.so"), path));
  assert_function (f, f->thread, 15, BASE + offset, "plugin_a");

  mapping.build_id = "0123456789abcdef";
  stk_resolver_map (f->resolver, f->process, 20, &mapping);
  assert_function (f, f->thread, 25, BASE + offset, unnamed);
}

static void
test_unnamed_code_groups_by_function (Fixture *f, gconstpointer unused)
{
  guint64 offset = get_plugin ('a')->function;
  const char *path = copy_plugin ('a', "nameless.so");
  g_autofree char *name = g_strdup_printf ("nameless.so+0x%" G_GINT64_MODIFIER "x", offset);
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program ("objcopy") == NULL)
    return;
  run = stk_test_run (NULL, STK_ARGV ("objcopy", "-S", "-R", ".dynsym", path));
  stk_run_assert_status (run, 0);

  map_file (f, f->process, 0, path);
  assert_function (f, f->thread, 0, BASE + offset + 1, name);
  assert_function (f, f->thread, 0, BASE + offset + 5, name);
}

static void
test_many_modules (Fixture *f, gconstpointer unused)
{
  guint64 address = BASE + get_plugin ('a')->function;
  struct rlimit usual, low;

  getrlimit (RLIMIT_NOFILE, &usual);
  low = (struct rlimit){ 32, usual.rlim_max };
  g_assert_no_errno (setrlimit (RLIMIT_NOFILE, &low));
  for (int i = 0; i < 100; i++)
    {
      g_autofree char *name = g_strdup_printf ("many-%d.so", i);

      map_file (f, f->process, i, copy_plugin (i % 2 ? 'b' : 'a', name));
      assert_function (f, f->thread, i, address, i % 2 ? "plugin_b" : "plugin_a");
    }
  stk_resolver_finish (f->resolver, NULL);
  setrlimit (RLIMIT_NOFILE, &usual);
}

static void
test_variable (Fixture *f, gconstpointer unused)
{
  void *library = dlopen (get_plugin ('a')->path, RTLD_NOW);
  int *table = dlsym (library, "plugin_table");
  g_autofree int *on_heap = g_new (int, 1);
  StkSymbol symbol;

  g_assert_true (
      stk_resolver_find_variable (f->resolver, f->process, 0, (guint64) &table[4000], &symbol));
  g_assert_cmpstr (symbol.name, ==, "plugin_table");
  g_assert_cmpuint (symbol.offset, ==, 4000 * sizeof (int));
  g_assert_false (
      stk_resolver_find_variable (f->resolver, f->process, 0, (guint64) on_heap, &symbol));
  dlclose (library);
}

static void
test_generated_code (Fixture *f, gconstpointer unused)
{
  g_autofree char *path = g_strdup_printf ("/tmp/perf-%d.map", getpid ());
  g_autoptr (StkProfile) profile = NULL;
  guint64 address = BASE + 0x10;
  StkStackId early;

  stk_resolver_map (f->resolver, f->process, 0, &(StkMapping){ BASE, BASE + 0x1000, 0, "//anon" });
  assert_function (f, f->thread, 0, address, "[jit]+0x7e0000000010");
  early = stk_resolver_intern_stack (f->resolver, f->thread, 0, &address, 1, 0);

  g_assert_true (g_file_set_contents (path, "7e0000000000 20 first\n", -1, NULL));
  stk_resolver_update (f->resolver);
  profile = stk_builder_snapshot (f->builder);
  assert_stack (profile, early, "first");

  g_assert_true (
      g_file_set_contents (path, "7e0000000000 20 first\n7e0000000008 20 second\n", -1, NULL));
  assert_function (f, f->thread, FAR_FUTURE_NS, address, "second");
  assert_function (f, f->thread, 0, address, "first");
  g_unlink (path);
}

static void
adopt (Fixture *f, pid_t pid)
{
  f->process = stk_builder_add_process (f->builder, pid, "other", 0);
  f->thread = stk_builder_add_thread (f->builder, f->process, pid, "other", 0);
}

static void *
outlive_main (void *pipe_ends)
{
  char byte;

  _exit (read (((int *) pipe_ends)[0], &byte, 1) != 0);
}

static void
test_main_thread_gone (Fixture *f, gconstpointer unused)
{
  static int ends[2];
  g_autofree char *program = NULL;
  pthread_t thread;
  pid_t pid;

  g_assert_no_errno (pipe (ends));
  if ((pid = fork ()) == 0)
    {
      close (ends[1]);
      pthread_create (&thread, NULL, outlive_main, ends);
      syscall (SYS_exit, 0);
    }

  program = g_strdup_printf ("/proc/%d/exe", pid);
  while (g_file_test (program, G_FILE_TEST_EXISTS))
    g_usleep (1000);
  adopt (f, pid);
  assert_function (f, f->thread, 0, (guint64) set_up, "set_up");

  close (ends[0]);
  close (ends[1]);
  waitpid (pid, NULL, 0);
}

/* @script maps the plugin at "$0", shows where, and waits. */
static void
check_other_process (Fixture *f, const char *script, const char *expected)
{
  g_autoptr (StkRun) probe = NULL;
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program ("unshare") == NULL)
    return;
  probe = stk_test_run (NULL, STK_ARGV ("unshare", "--mount", "true"));
  if (probe->status != 0)
    {
      g_test_skip ("This user may not make a mount namespace");
      return;
    }

  run = stk_test_start (NULL, STK_ARGV ("unshare", "--mount", "sh", "-ec", script,
                                        copy_plugin ('a', "held.so"), get_plugin ('b')->path));
  stk_run_wait_for_output (run, "ready");
  adopt (f, run->pid);
  g_assert_true (stk_resolver_read_maps (f->resolver, f->process));
  kill (-run->pid, SIGKILL);
  stk_run_wait (run);

  assert_function (f, f->thread, 0,
                   g_ascii_strtoull (run->out, NULL, 16) + get_plugin ('a')->function, expected);
}

#define HOLD(then)                                                                                 \
  "LD_PRELOAD=$0 exec sh -c 'unset LD_PRELOAD; grep held.so /proc/$$/maps; " then                  \
  "; echo ready; sleep 100; :' \"$0\""

static void
test_mount_namespace (Fixture *f, gconstpointer unused)
{
  check_other_process (f, "mount --bind \"$1\" \"$0\"; " HOLD (":"), "plugin_b");
}

static void
test_deleted_library (Fixture *f, gconstpointer unused)
{
  check_other_process (f, HOLD ("rm \"$0\""), "plugin_a");
}

void
add_resolver_tests (void)
{
  static const struct
  {
    const char *path;
    void (*run) (Fixture *, gconstpointer);
  } tests[] = {
    { "/resolver/unwind", test_unwind },
    { "/resolver/hidden-library", test_hidden_library },
    { "/resolver/return-addresses", test_return_addresses },
    { "/resolver/replaced-plugin", test_replaced_plugin },
    { "/resolver/fork-and-exec", test_fork_and_exec },
    { "/resolver/wrong-file-at-path", test_wrong_file_at_path },
    { "/resolver/unnamed-code-groups-by-function", test_unnamed_code_groups_by_function },
    { "/resolver/many-modules", test_many_modules },
    { "/resolver/main-thread-gone", test_main_thread_gone },
    { "/resolver/mount-namespace", test_mount_namespace },
    { "/resolver/deleted-library", test_deleted_library },
    { "/resolver/variable", test_variable },
    { "/resolver/generated-code", test_generated_code },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add (tests[i].path, Fixture, NULL, set_up, tests[i].run, tear_down);
}
