/* Fork, exec, endings, and programs that can't take the agent. */
#include "recording.h"

#include <glib/gstdio.h>
#include <gnu/libc-version.h>
#include <signal.h>

#define NOBODY 65534
#define WORKER_STATUS 7

static guint
count_workers (const Recording *self)
{
  g_autoptr (GHashTable) processes = g_hash_table_new (NULL, NULL);
  const StkProfile *profile = self->profile;

  for (guint32 i = 0; i < profile->n_allocations; i++)
    if (recording_stack_ends_in (self, profile->allocations[i].stack, "allocate_in_worker"))
      {
        StkProcessId process = profile->threads[profile->allocations[i].thread].process;

        g_assert_true (g_hash_table_add (processes, GUINT_TO_POINTER (process)));
      }
  return g_hash_table_size (processes);
}

static Recording *
record_with_status (const char *const *command, int status)
{
  Recording *self = recording_start ("heap", "exact", NULL, command);

  recording_finish (self, status);
  return self;
}

static void
test_fork_while_threads_allocate (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("forks"));

  g_assert_cmpuint (count_workers (self), ==, 1000);
  assert_metric (self, "alloc-count", "allocate_busily", stk_run_get_number (self->run, "busy"));
  assert_metric (self, "leaked-count", "allocate_busily", 0);
  assert_metric (self, "leaked-count", "allocate_in_parent", 1);
}

static void
test_every_way_to_start (void)
{
  g_autoptr (Recording) self = record_exactly (SCENE ("spawns"));

  g_assert_cmpuint (count_workers (self), ==, 15);
  assert_metric (self, "leaked-count", "allocate_in_parent", 1);
  g_assert_cmpuint (self->profile->n_notices, ==, 0);
}

static void
test_script (void)
{
  const char *script = stk_test_write ("script",
                                       "#!/bin/sh\n"
                                       "cd /\n"
                                       "\"$1\" worker & env -i \"$1\" worker & wait\n"
                                       "exec \"$1\" exec \"$1\" worker\n",
                                       -1);
  g_autoptr (Recording) self = NULL;

  g_assert_no_errno (g_chmod (script, 0755));
  self = record_with_status (STK_ARGV (script, get_program ("scenes")), WORKER_STATUS);
  g_assert_cmpuint (count_workers (self), ==, 3);
  assert_metric (self, "alloc-count", "allocate_in_parent", 1);
  assert_metric (self, "leaked-count", "allocate_in_parent", 0);
  assert_metric (self, "leaked-count", "allocate_in_worker", 3);
}

static void
test_closed_descriptors (void)
{
  const char *path = stk_test_scratch ("daemon-output");
  g_autoptr (Recording) self = record_with_status (SCENE ("daemon", path), WORKER_STATUS);
  g_autofree char *contents = NULL;

  g_assert_true (g_file_get_contents (path, &contents, NULL, NULL));
  g_assert_cmpstr (contents, ==, "xxxxxxxxxxxxxxxx");
  assert_metric (self, "alloc-count", "allocate_in_parent", 16);
  g_assert_cmpuint (count_workers (self), ==, 1);
}

static void
test_endings (void)
{
  static const struct
  {
    const char *way;
    int status;
  } endings[] = {
    { "exit", 0 },
    { "_exit", 3 },
    { "abort", 128 + SIGABRT },
    { "kill", 128 + SIGKILL },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (endings); i++)
    {
      g_autoptr (Recording) self =
          record_with_status (SCENE ("ending", endings[i].way), endings[i].status);

      assert_metric (self, "leaked-bytes", "leak_blocks", 10000);
      assert_metric (self, "leaked-bytes", "allocate_for_late_free", i == 0 ? 0 : 500);
    }
}

static void
check_refusal (const char *program, const char *kind)
{
  g_autofree char *name = g_path_get_basename (program);
  g_autoptr (Recording) direct = recording_start ("cpu,heap", "auto", NULL, STK_ARGV (program));
  g_autoptr (Recording) child = record_exactly (STK_ARGV ("sh", "-c", "\"$0\"; true", program));

  recording_finish (direct, 0);
  g_assert_cmpstr (direct->run->out, ==, "computed\n");
  g_assert_nonnull (recording_find_notice (direct, kind));
  stk_assert_contains (recording_find_notice (direct, kind), name);
  stk_assert_contains (direct->run->err, name);
  g_assert_false (direct->profile->info.data & STK_DATA_HEAP);
  g_assert_cmpint (recording_get (direct, "cpu", NULL), >, 0);

  g_assert_cmpstr (child->run->out, ==, "computed\n");
  g_assert_nonnull (recording_find_notice (child, kind));
}

static void
test_static (void)
{
  check_refusal (get_program ("small-static"), "static-program");
}

static void
test_sanitized (void)
{
  check_refusal (get_program ("small-sanitized"), "sanitized-program");
}

static void
test_own_malloc (void)
{
  check_refusal (get_program ("small-own-malloc"), "own-allocator");
}

static gboolean
require_root (void)
{
  if (getuid () != 0)
    g_test_skip ("only root can change to another user");
  return getuid () == 0;
}

static void
test_setuid (void)
{
  const char *copy = stk_test_scratch ("small-setuid");
  g_autoptr (StkRun) run = NULL;

  if (!require_root ())
    return;

  run = stk_test_run (NULL, STK_ARGV ("install", "--owner=65534", "--mode=4755",
                                      get_program ("small-own-malloc"), copy));
  stk_run_assert_status (run, 0);
  check_refusal (copy, "setuid-program");
}

static void
test_change_of_user (void)
{
  g_autoptr (Recording) self = NULL;

  if (!require_root ())
    return;

  self = record_exactly (SCENE ("drop-privileges", "/bin/sh", "-c", "id -u"));
  g_assert_cmpstr (self->run->out, ==, G_STRINGIFY (NOBODY) "\n");
  assert_metric (self, "alloc-count", "allocate_in_parent", 1);
  g_assert_nonnull (recording_find_notice (self, "other-user"));
}

static void
test_pid_namespace (void)
{
  const char *const *command =
      STK_ARGV ("unshare", "--map-current-user", "--pid", "--fork", "sh", "-c",
                "\"$0\" worker; \"$0\" worker; \"$0\" crowd 4", get_program ("scenes"));
  g_autoptr (StkRun) plain = stk_test_run (NULL, command);
  g_autoptr (Recording) self = NULL;

  if (plain->status != 0)
    {
      g_test_skip ("this user may not make namespaces");
      return;
    }

  self = record_exactly (command);
  g_assert_cmpuint (count_workers (self), ==, 2);
  assert_metric (self, "alloc-count", "allocate_in_crowd", 4);
  for (guint32 i = 1; i < self->profile->n_processes; i++)
    g_assert_cmpint (self->profile->processes[i].pid, >, 4);
}

static void
test_no_needless_libraries (void)
{
  g_autoptr (Recording) self = NULL;

  if (strverscmp (gnu_get_libc_version (), "2.34") < 0)
    {
      g_test_skip ("This glibc needs libdl and libpthread");
      return;
    }
  self = record_exactly (STK_ARGV ("env", "env", "cat", "/proc/self/maps"));
  g_assert_nonnull (strstr (self->run->out, "libstoker-agent.so"));
  g_assert_null (strstr (self->run->out, "libpthread"));
}

/* STK_TEST_OLD_SYSROOT names a folder with the headers and libraries of glibc 2.17. */
static void
test_old_glibc (void)
{
  const char *compile =
      "cc -O2 -g -D_GNU_SOURCE --sysroot=\"$0\" -B\"$0/usr/lib64\" -L\"$0/usr/lib64\" "
      "-L\"$0/lib64\" -Wl,--dynamic-linker=\"$0/lib64/ld-linux-x86-64.so.2\" "
      "-o \"$1\" \"$2\" -pthread -ldl";
  const char *sysroot = g_getenv ("STK_TEST_OLD_SYSROOT");
  const char *program = stk_test_scratch ("old-program");
  g_autofree char *library_path = NULL;
  g_autoptr (Recording) self = NULL;
  g_autoptr (StkRun) build = NULL;

  if (sysroot == NULL)
    {
      g_test_skip ("STK_TEST_OLD_SYSROOT is not set");
      return;
    }

  build = stk_test_run (NULL, STK_ARGV ("sh", "-c", compile, sysroot, program,
                                        stk_test_source ("tests/agent/programs/old-libc.c")));
  stk_run_assert_status (build, 0);

  library_path = g_strdup_printf ("LD_LIBRARY_PATH=%s/lib64", sysroot);
  self = recording_start (
      "heap,locks", "exact", NULL,
      STK_ARGV ("env", "env", library_path, program, get_program ("libplugin-first.so")));
  recording_finish (self, 0);
  g_assert_cmpstr (self->run->out, ==, "2.17\n");
  assert_metric (self, "cross-thread-bytes", "allocate_in_thread", 2 * 123);
  assert_metric (self, "leaked-bytes", "allocate_in_first", 2 * 100);
  for (guint32 i = 0; i < self->profile->n_allocations; i++)
    if (self->profile->allocations[i].size == 100)
      {
        g_autofree char *stack =
            recording_describe_stack (self, self->profile->allocations[i].stack);

        g_assert_false (g_str_has_prefix (stack, STK_NAME_CUT));
      }
}

void
add_process_tests (void)
{
  g_test_add_func ("/processes/fork-while-threads-allocate", test_fork_while_threads_allocate);
  g_test_add_func ("/processes/every-way-to-start", test_every_way_to_start);
  g_test_add_func ("/processes/script", test_script);
  g_test_add_func ("/processes/closed-descriptors", test_closed_descriptors);
  g_test_add_func ("/processes/endings", test_endings);
  g_test_add_func ("/processes/refusal/static", test_static);
  g_test_add_func ("/processes/refusal/sanitized", test_sanitized);
  g_test_add_func ("/processes/refusal/own-malloc", test_own_malloc);
  g_test_add_func ("/processes/refusal/setuid", test_setuid);
  g_test_add_func ("/processes/change-of-user", test_change_of_user);
  g_test_add_func ("/processes/pid-namespace", test_pid_namespace);
  g_test_add_func ("/processes/no-needless-libraries", test_no_needless_libraries);
  g_test_add_func ("/processes/old-glibc", test_old_glibc);
}
