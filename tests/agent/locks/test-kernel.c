/* These mount and unmount tracefs only in a mount namespace of the recorder's own. */
#include "locks-test.h"

#define TRACEFS "/sys/kernel/tracing"
#define MOUNT "mount -t tracefs nodev " TRACEFS " 2>/dev/null"
#define UNMOUNT "umount --all --lazy --types tracefs,debugfs"
#define AS_NOBODY                                                                                  \
  "setpriv --reuid=65534 --regid=65534 --clear-groups "                                            \
  "--inh-caps=+dac_read_search --ambient-caps=+dac_read_search "

/* Gives NULL after skipping the test. */
static Recording *
record_kernel_locks (const char *setup, const char *launcher)
{
  g_autofree char *script = g_strconcat (setup, "; exec ", launcher, " \"$@\"", NULL);
  const char *check = MOUNT "; test -e " TRACEFS "/events/lock/contention_begin";
  g_autoptr (StkRun) probe = NULL;
  Recording *self;

  if (stk_test_require_program ("unshare") == NULL)
    return NULL;
  probe = stk_test_run (NULL, STK_ARGV ("unshare", "--mount", "sh", "-c", check));
  if (probe->status != 0)
    {
      g_test_skip ("It needs root, and a kernel with the lock tracepoints");
      return NULL;
    }

  self = recording_start (STK_ARGV ("unshare", "--mount", "sh", "-c", script, "sh",
                                    stk_test_built ("src/cli/stoker"), "record", "--collect",
                                    "kernel-locks"),
                          LOCK_SCENE ("kernel"));
  recording_finish (self, 0);
  return self;
}

static void
test_contention (void)
{
  g_autoptr (Recording) recording = record_kernel_locks (MOUNT, "");
  const StkProfile *profile;
  Totals sum = { 0 };

  if (recording == NULL)
    return;

  profile = recording->profile;
  for (StkLockId lock = 1; lock < profile->n_locks; lock++)
    {
      g_assert_cmpint (profile->locks[lock].type, ==, STK_LOCK_KERNEL);
      if (g_str_equal (profile->strings[profile->locks[lock].kind], "mutex"))
        {
          sum.count += add_up (profile, lock, "pipe_ioctl").count;
          sum.wait_ns += add_up (profile, lock, "pipe_ioctl").wait_ns;
        }
    }
  g_assert_cmpint (sum.count, ==, 1);
  stk_assert_within_percent (sum.wait_ns, stk_run_get_number (recording->run, "wait"), 3);
}

static void
check_notice (const char *setup, const char *launcher, const char *text)
{
  g_autoptr (Recording) recording = record_kernel_locks (setup, launcher);

  if (recording == NULL)
    return;
  g_assert_false (recording->profile->info.data & STK_DATA_LOCKS);
  stk_assert_contains (recording->run->err, text);
}

static void
test_without_tracefs (void)
{
  check_notice (UNMOUNT, "", "tracefs is not mounted");
}

static void
test_without_privilege (void)
{
  check_notice (MOUNT, AS_NOBODY, "need privilege");
}

void
add_kernel_tests (void)
{
  g_test_add_func ("/locks/kernel/contention", test_contention);
  g_test_add_func ("/locks/kernel/without-tracefs", test_without_tracefs);
  g_test_add_func ("/locks/kernel/without-privilege", test_without_privilege);
}
