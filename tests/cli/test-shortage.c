/* Short of memory, or with a file that shrinks, a command works or refuses in one line. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapping-guard.h"
#include "cli/tests.h"
#include "formats/load.h"

#define N_STACKS 150000

static const char *
write_many_stacks (void)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < N_STACKS; i++)
    g_string_append_printf (text, "main;a%u;b%u;c%u 1\n", i % 100, i, i);
  return stk_test_write ("many.folded", text->str, (gssize) text->len);
}

/* Returns whether it worked. In @script, $0 is the command and $1 is @path. */
static gboolean
works_or_refuses (const char *script, const char *path, guint limit)
{
  g_autofree char *number = g_strdup_printf ("%u", limit);
  g_autoptr (StkRun) run = stk_test_run (
      NULL, STK_ARGV ("sh", "-c", script, stk_test_built ("src/cli/stoker"), path, number));

  if (run->status == 0)
    return TRUE;
  stk_run_assert_status (run, 1);
  stk_assert_contains (run->err, "ulimit -");
  g_assert_cmpstr (strchr (run->err, '\n'), ==, "\n");
  return FALSE;
}

static gboolean
can_limit_memory (void)
{
#ifdef __SANITIZE_ADDRESS__
  g_test_message ("AddressSanitizer needs terabytes of address space");
  return FALSE;
#else
  return TRUE;
#endif
}

/* The loader looks at the limit of address space. That of data shows only when an allocation fails.
 */
static void
test_resource_limits (void)
{
  const char *path = write_many_stacks ();

  g_assert_true (works_or_refuses ("\"$0\" diff \"$1\" \"$1\"", path, 0));
  if (!can_limit_memory ())
    return;
  g_assert_false (works_or_refuses ("ulimit -v $2; \"$0\" diff \"$1\" \"$1\"", path, 80000));
  g_assert_false (works_or_refuses ("ulimit -d $2; \"$0\" diff \"$1\" \"$1\"", path, 20000));
  g_assert_true (
      works_or_refuses ("ulimit -v $2; \"$0\" record -o \"$1.stoker\" sleep 0.1", path, 300000));
}

/* The control group is made up, in a mount namespace. */
static void
test_control_group (void)
{
  const char *script =
      "unshare -rm sh -ec 'cd /sys/fs; mount -t tmpfs none cgroup; mkdir cgroup/memory; echo $2 | "
      "tee cgroup/memory.max >cgroup/memory/memory.limit_in_bytes; \"$0\" diff \"$1\" \"$1\"' "
      "\"$0\" \"$@\"";
  g_autoptr (StkRun) trial = stk_test_run (
      NULL, STK_ARGV ("unshare", "-rm", "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"));

  if (trial->status != 0)
    g_test_skip ("This user may not mount in a namespace");
  else
    g_assert_false (works_or_refuses (script, write_many_stacks (), 40 << 20));
}

static void
shorten (guint64 done, guint64 total, gpointer path)
{
  g_assert_no_errno (truncate (path, (off_t) total / 2));
}

static void
test_shrinking_file (void)
{
  const char *path = write_many_stacks ();
  int fd = open (path, O_RDONLY | O_CLOEXEC);
  gsize size = lseek (fd, 0, SEEK_END);
  const volatile char *mapped = mmap (NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  g_autoptr (GError) error = NULL;
  guint n_faults = stk_guard_mappings ();

  g_assert_null (stk_load_path (
      path, &(StkLoadOptions){ .progress = shorten, .progress_data = (gpointer) path }, NULL,
      &error));
  stk_assert_contains (error->message, "shrank");

  /* Readers of perf.data and the like map their file. */
  g_assert_cmpint (mapped[size - 1], ==, 0);
  g_assert_cmpuint (stk_guard_mappings (), ==, n_faults + 1);
  munmap ((void *) mapped, size);
  close (fd);
}

void
add_shortage_tests (void)
{
  g_test_add_func ("/shortage/resource-limits", test_resource_limits);
  g_test_add_func ("/shortage/control-group", test_control_group);
  g_test_add_func ("/shortage/shrinking-file", test_shrinking_file);
}
