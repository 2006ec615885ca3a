#include "agent/start.h"

#include "agent/command-line.h"
#include "agent/entry.h"
#include "agent/environment.h"
#include "agent/hooks.h"
#include "agent/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

/* What pthread_atfork() calls, which is itself in no shared library. */
int __register_atfork (void (*prepare) (void), void (*parent) (void), void (*child) (void), void *);

static void
attach_region (void)
{
  struct shmid_ds status = { 0 };
  StkRegion *region;
  long address;

  if (!stk_environment_read_handover ()
      || stk_syscall (SYS_shmctl, stk_handover.segment, IPC_STAT, &status) != 0
      || status.shm_segsz <= offsetof (StkRegion, chunks) || status.shm_segsz > sizeof *region)
    return;

  stk_limits_start (&stk_handover.excess, status.shm_segsz);
  address = stk_syscall (SYS_shmat, stk_handover.segment, NULL, 0);
  if (address < 0)
    return;

  region = (StkRegion *) address;
  if (region->cookie != stk_handover.cookie || region->version != STK_REGION_VERSION
      || !stk_agent_is_recorder_alive (region))
    {
      stk_syscall (SYS_shmdt, region);
      return;
    }

  stk_syscall (SYS_madvise, region, status.shm_segsz, MADV_DONTDUMP);
  stk_agent.region = region;
  stk_agent.region_size = status.shm_segsz;
  stk_agent.clock = region->clock;
  stk_agent.features = region->features | 1U << STK_FEATURE_BASE;
}

static void
after_fork_in_child (void)
{
  /* An earlier handler may have entered the agent already; an old kernel has wiped nothing. */
  if (stk_agent.pid != stk_syscall (SYS_getpid))
    *stk_agent.image = 0;
  stk_agent_enter_and_leave ();
}

static void
resolve (void)
{
  for (const StkAgentHooks *const *part = stk_agent_all_parts; *part != NULL; part++)
    if ((*part)->resolve != NULL)
      (*part)->resolve ();
}

static void
connect_to_recorder (void)
{
  void *image_page = stk_agent_map_unforked (stk_arch_get_page_size ());
  size_t n_parts = 0;

  if (image_page == NULL)
    return;

  attach_region ();
  for (const StkAgentHooks *const *part = stk_agent_all_parts; *part != NULL; part++)
    if (stk_agent_records ((*part)->feature) || (*part)->works_without_recorder)
      stk_agent_parts[n_parts++] = *part;

  stk_agent_open ();
  stk_agent.image = image_page;
  stk_agent_enter_and_leave ();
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

/* The kernel's figure includes the programs before an exec, so it counts only once it has grown. */
static long inherited_peak_kib;

static long
read_peak_kib (void)
{
  struct rusage usage = { 0 };

  stk_syscall (SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* What is not safe inside a wrapper, whose caller may hold libc's locks, waits until here. */
__attribute__ ((constructor)) static void
on_load (int argc, char **argv)
{
  stk_agent_start ();
  stk_agent.has_started = true;
  stk_environment_hide_handover ();
  if (stk_agent.image == NULL)
    return;
  __register_atfork (NULL, NULL, after_fork_in_child, NULL);
  inherited_peak_kib = read_peak_kib ();
  stk_agent_send_command_line (argv);
}

__attribute__ ((destructor)) static void
on_exit_called (void)
{
  StkWriter *writer = stk_agent_enter ();
  long peak_kib;

  if (writer == NULL)
    return;

  STK_RUN_HOOKS (process_exit, writer);
  peak_kib = read_peak_kib ();
  stk_writer_send_name (writer, STK_MESSAGE_EXIT, peak_kib > inherited_peak_kib ? peak_kib : 0);
  stk_agent_leave (writer);
}
