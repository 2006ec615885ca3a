/* Start-up, fork and exit. */
#include "agent/private.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

/* What pthread_atfork() calls, which is itself in no shared library. */
int __register_atfork (void (*prepare) (void), void (*parent) (void), void (*child) (void), void *);

StkAgent stk_agent;
const StkAgentHooks *stk_agent_hooks[STK_N_FEATURES];
uint64_t stk_agent_pid_namespace;

static const StkAgentHooks *const all_hooks[STK_N_FEATURES] = {
  [STK_FEATURE_HEAP] = &stk_heap_hooks,
  [STK_FEATURE_LOCKS] = &stk_locks_hooks,
  [STK_FEATURE_SAMPLER] = &stk_sampler_hooks,
};

/* The program must not find an error that is ours, and a look-up that succeeds clears it. dlerror()
 * would too, but it takes locks for its translation, which the caller of malloc may be holding.
 */
void *
stk_agent_look_up (void *handle, const char *name, const char *version)
{
  void *function = version != NULL ? dlvsym (handle, name, version) : dlsym (handle, name);

  if (function == NULL)
    (void) dlsym (RTLD_DEFAULT, "malloc");
  /* dlsym() looks at its return address, so none of this may become a jump. */
  __asm__ volatile("");
  return function;
}

void *
stk_agent_find_next (const char *name, const char *version)
{
  return stk_agent_look_up (RTLD_NEXT, name, version);
}

/* A search by version passes over other preloaded libraries, such as a sanitizer's, and one without
 * gives either version, depending on the glibc.
 */
void *
stk_agent_find_version (const char *name, const char *wanted, const char *other)
{
  void *next = stk_agent_find_next (name, NULL);
  void *function = stk_agent_find_next (name, wanted);

  return next == function || next == stk_agent_find_next (name, other) ? function : next;
}

static bool
is_recorder_alive (StkRegion *region)
{
  return (atomic_load_explicit (&region->recorder, memory_order_relaxed) & FUTEX_TID_MASK) != 0;
}

bool
stk_agent_check_recorder (void)
{
  if (!stk_agent_records (STK_FEATURE_BASE))
    return false;
  if (is_recorder_alive (stk_agent.region))
    return true;

  atomic_store_explicit (&stk_agent.features, 0, memory_order_relaxed);
  return false;
}

void
stk_agent_withdraw (StkWriter *writer, uint32_t reason)
{
  stk_writer_send_name (writer, STK_MESSAGE_REFUSAL, reason);
  stk_agent.features = 0;
}

void
stk_agent_count_loss (void)
{
  if (stk_agent.region != NULL)
    atomic_fetch_add (&stk_agent.region->n_lost_messages, 1);
}

static void
attach_region (void)
{
  struct shmid_ds status = { 0 };
  StkRegion *region;
  long address;

  if (!stk_environment_read_handover ()
      || stk_syscall (SYS_shmctl, stk_handover.segment, IPC_STAT, &status) != 0
      || status.shm_segsz != sizeof *region)
    return;

  address = stk_syscall (SYS_shmat, stk_handover.segment, NULL, 0);
  if (address < 0)
    return;

  region = (StkRegion *) address;
  if (region->cookie != stk_handover.cookie || region->version != STK_REGION_VERSION
      || !is_recorder_alive (region))
    {
      stk_syscall (SYS_shmdt, region);
      return;
    }

  stk_syscall (SYS_madvise, region, sizeof *region, MADV_DONTDUMP);
  stk_agent.region = region;
  stk_agent.clock = region->clock;
  stk_agent.features = region->features | 1U << STK_FEATURE_BASE;
}

void
stk_agent_begin_image (StkWriter *writer, bool is_fork)
{
  static uint64_t n_unrecorded_images;
  struct stat status = { 0 };
  int32_t parent = stk_syscall (SYS_getppid);

  if (is_fork && parent != 0)
    parent = stk_agent.pid;
  stk_agent.pid = stk_syscall (SYS_getpid);
  if (stk_agent.region != NULL)
    {
      /* Without /proc, as in a chroot, the parent's is the best guess. */
      if (stk_syscall (SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0) == 0)
        stk_agent_pid_namespace = status.st_ino;
      *stk_agent.image = atomic_fetch_add (&stk_agent.region->n_images, 1) + 1;
    }
  else
    *stk_agent.image = ++n_unrecorded_images;

  stk_agent_thread.image = *stk_agent.image;
  stk_writer_send_name (writer, is_fork ? STK_MESSAGE_FORKED : STK_MESSAGE_EXECUTED, parent);

  if (is_fork)
    {
      stk_modules_fork_child ();
      STK_RUN_HOOKS (fork_child, writer);
    }
  else
    {
      STK_RUN_HOOKS (start, writer);
    }
}

static void
enter_and_leave (void)
{
  StkWriter *writer = stk_agent_enter_nested ();

  if (writer != NULL)
    stk_agent_leave (writer);
}

static void
after_fork_in_child (void)
{
  /* An earlier handler may have entered the agent already; an old kernel has wiped nothing. */
  if (stk_agent.pid != stk_syscall (SYS_getpid))
    *stk_agent.image = 0;
  enter_and_leave ();
}

/* A failed look-up allocates, and allocators take locks. So locks come first and the heap last. */
static void
resolve (void)
{
  for (int i = 0; i < STK_N_FEATURES; i++)
    if (i != STK_FEATURE_HEAP && all_hooks[i] != NULL && all_hooks[i]->resolve != NULL)
      all_hooks[i]->resolve ();
  stk_threads_resolve ();
  stk_exec_resolve ();
  stk_shell_resolve ();
  stk_sandbox_resolve ();
  stk_modules_resolve ();
  stk_heap_hooks.resolve ();
}

static void
connect_to_recorder (void)
{
  void *image_page = stk_agent_map_unforked (stk_arch_get_page_size ());

  if (image_page == NULL)
    return;

  attach_region ();
  for (int i = 0; i < STK_N_FEATURES; i++)
    if (stk_agent_records (i) || (all_hooks[i] != NULL && all_hooks[i]->works_without_recorder))
      stk_agent_hooks[i] = all_hooks[i];

  stk_threads_start ();
  stk_agent.image = image_page;
  enter_and_leave ();
}

/* It needs no lock: there is no second thread before pthread_create(), which comes here first. */
void
stk_agent_start (void)
{
  static bool is_starting;
  static bool is_resolved;
  int saved_errno;

  if (stk_agent.has_started || is_starting)
    return;

  is_starting = true;
  saved_errno = errno;
  if (!is_resolved)
    resolve ();
  is_resolved = true;

  /* The loader may allocate before libc has set up the environment. */
  if (environ != NULL)
    {
      connect_to_recorder ();
      stk_agent.has_started = true;
    }
  errno = saved_errno;
  is_starting = false;
}

/* What is not safe inside a wrapper, whose caller may hold libc's locks, waits until here. */
__attribute__ ((constructor)) static void
on_load (void)
{
  stk_agent_start ();
  stk_agent.has_started = true;
  stk_environment_hide_handover ();
  if (stk_agent.image != NULL)
    __register_atfork (NULL, NULL, after_fork_in_child, NULL);
}

__attribute__ ((destructor)) static void
on_exit_called (void)
{
  StkWriter *writer = stk_agent_enter ();

  if (writer == NULL)
    return;

  STK_RUN_HOOKS (process_exit, writer);
  stk_writer_send_name (writer, STK_MESSAGE_EXIT, 0);
  stk_agent_leave (writer);
}
