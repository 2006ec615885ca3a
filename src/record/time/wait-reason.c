#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/procfs-files.h"
#include "record/time/wait-reason.h"
#include "stacks/process-memory.h"

#define MAX_FRAMES_SEARCHED 5
#define CONTENDED 2 /* the value of a futex mutex that has waiters */

/* Parts of the names of the functions that wait on a futex: in libc, GLib, Rust and Go. */
static const struct
{
  const char *part;
  StkThreadState state;
} futex_callers[] = {
  { "lll_lock_wait", STK_STATE_LOCK },        { "pthread_mutex_", STK_STATE_LOCK },
  { "pthread_rwlock_", STK_STATE_LOCK },      { "g_mutex_lock", STK_STATE_LOCK },
  { "_contended", STK_STATE_LOCK },           { "runtime.lock", STK_STATE_LOCK },
  { "pthread_cond_", STK_STATE_CONDITION },   { "g_cond_wait", STK_STATE_CONDITION },
  { "Condvar", STK_STATE_CONDITION },         { "sem_wait", STK_STATE_CONDITION },
  { "pthread_barrier", STK_STATE_CONDITION }, { "pthread_join", STK_STATE_JOIN },
  { "pthread_clockjoin", STK_STATE_JOIN },
};

static StkThreadState
classify_futex (const StkSystemCall *call, StkBuilder *builder, StkStackId stack)
{
  const StkProfile *profile = stk_builder_peek (builder);
  guint32 operation = call->arguments[1];
  guint32 command = operation & FUTEX_CMD_MASK;
  guint32 value = call->arguments[2];

  if (command == FUTEX_LOCK_PI)
    return STK_STATE_LOCK;

  for (guint depth = 0; depth < MAX_FRAMES_SEARCHED && stack != 0; depth++)
    {
      StkLocationId location = profile->frames[profile->stacks[stack].frame].location;
      const char *name =
          stk_profile_get_function_name (profile, profile->locations[location].function);

      for (guint i = 0; i < G_N_ELEMENTS (futex_callers); i++)
        if (strstr (name, futex_callers[i].part) != NULL)
          return futex_callers[i].state;
      stack = profile->stacks[stack].parent;
    }

  /* A join waits for the kernel to clear a tid, which is never a private futex. */
  if ((operation & FUTEX_PRIVATE_FLAG) == 0 && command == FUTEX_WAIT_BITSET && value > CONTENDED)
    return STK_STATE_JOIN;
  return command == FUTEX_WAIT && value == CONTENDED ? STK_STATE_LOCK : STK_STATE_CONDITION;
}

static StkThreadState
classify_descriptor (pid_t pid, pid_t tid, int fd)
{
  int type = stk_proc_read_descriptor_type (pid, tid, fd);

  if (type < 0)
    return STK_STATE_OTHER_WAIT;
  return type == S_IFREG || type == S_IFBLK ? STK_STATE_DISK : STK_STATE_PIPE;
}

/* Opening a FIFO lasts until somebody opens its other end. A disk is waited for in state 'D', and
 * looking that path up would make the recorder wait too.
 */
static StkThreadState
classify_open (const StkSystemCall *call, pid_t pid, pid_t tid)
{
  gboolean has_folder = call->number == SYS_openat;
  int folder = has_folder ? (int) call->arguments[0] : AT_FDCWD;
  g_autofree char *path = NULL;
  char name[PATH_MAX + 1] = "";
  struct statx status;
  StkTaskStat stat;

  if (!stk_proc_read_stat (pid, tid, &stat) || stat.state != 'S')
    return STK_STATE_DISK;

  stk_process_memory_read (tid, call->arguments[has_folder], name, PATH_MAX);
  if (*name == '/' || folder == AT_FDCWD)
    path =
        g_strdup_printf ("/proc/%d/task/%d/%s/%s", pid, tid, *name == '/' ? "root" : "cwd", name);
  else
    path = g_strdup_printf ("/proc/%d/task/%d/fd/%d/%s", pid, tid, folder, name);

  return statx (AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0
                 && S_ISFIFO (status.stx_mode)
             ? STK_STATE_PIPE
             : STK_STATE_DISK;
}

StkThreadState
stk_wait_reason_find (
    const StkSystemCall *call, pid_t pid, pid_t tid, StkBuilder *builder, StkStackId stack)
{
  switch (stk_arch_get_generic_call (call->number))
    {
    case SYS_futex:
      return classify_futex (call, builder, stack);

    case SYS_flock:
    case SYS_fcntl:
      return STK_STATE_LOCK;

    case SYS_semop:
    case SYS_semtimedop:
      return STK_STATE_CONDITION;

    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      return STK_STATE_SLEEP;

    case SYS_pselect6:
      return call->arguments[0] == 0 ? STK_STATE_SLEEP : STK_STATE_POLL;
    case SYS_ppoll:
      return call->arguments[1] == 0 ? STK_STATE_SLEEP : STK_STATE_POLL;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
      return STK_STATE_POLL;

    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_splice:
      return classify_descriptor (pid, tid, (int) call->arguments[0]);

    case SYS_openat:
      return classify_open (call, pid, tid);

    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
      return STK_STATE_PIPE;

    case -1:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_copy_file_range:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_fallocate:
    case SYS_ftruncate:
    case SYS_io_getevents:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_mkdirat:
    case SYS_renameat:
    case SYS_renameat2:
    case SYS_unlinkat:
      return STK_STATE_DISK;

    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
      return STK_STATE_CHILD;

    default:
      return STK_STATE_OTHER_WAIT;
    }
}
