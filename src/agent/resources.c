#include "agent/resources.h"

#include "agent/agent.h"
#include "agent/environment.h"
#include "agent/rlimits.h"

#include <fcntl.h>
#include <sys/mman.h>

#define LOCK_FLAGS (MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT)

typedef void (*RangeFunction) (uintptr_t start, uintptr_t end, void *data);

static struct
{
  __typeof__ (getrlimit) *getrlimit;
  __typeof__ (setrlimit) *setrlimit;
  __typeof__ (prlimit) *prlimit;
} real;

static void
resolve (void)
{
  STK_RESOLVE (real, getrlimit);
  STK_RESOLVE (real, setrlimit);
  STK_RESOLVE (real, prlimit);
}

static long
call_prlimit (int pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
  return stk_syscall6 (SYS_prlimit64, pid, resource, (long) wanted, (long) old, 0, 0);
}

static bool
is_recorded (int pid)
{
  const StkRegion *region = stk_agent.region;

  for (size_t i = 0; region != NULL && i < STK_N_RINGS; i++)
    if ((region->taken_rings[i / 64] >> i % 64 & 1) && region->rings[i].pid == pid)
      return true;
  return false;
}

long
stk_resources_prlimit (int pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
  struct rlimit raised;

  if (!stk_limits_is_raised (resource) || (wanted != NULL && stk_agent_is_vfork_child ()))
    return stk_set_errno (call_prlimit (pid, resource, wanted, old));
  if (pid == 0 || pid == stk_agent.pid)
    return stk_set_errno (stk_limits_exchange (resource, wanted, old));

  if (wanted != NULL && wanted->rlim_cur <= wanted->rlim_max && is_recorded (pid))
    {
      raised = stk_limits_raise_for_peer (resource, *wanted);
      if (call_prlimit (pid, resource, &raised, old) == 0)
        return 0;
    }
  return stk_set_errno (call_prlimit (pid, resource, wanted, old));
}

/* These don't start the agent: allocators call them while they set themselves up. */
static bool
is_for_libc (int resource, const void *function)
{
  return function != NULL && !stk_limits_is_raised (resource);
}

static int
get_limit (int resource, struct rlimit *rlimits)
{
  if (is_for_libc (resource, real.getrlimit))
    return real.getrlimit (resource, rlimits);
  return (int) stk_resources_prlimit (0, resource, NULL, rlimits);
}

static int
set_limit (int resource, const struct rlimit *rlimits)
{
  if (resource == RLIMIT_AS || resource == RLIMIT_DATA)
    stk_agent_start ();
  if (is_for_libc (resource, real.setrlimit))
    return real.setrlimit (resource, rlimits);
  return (int) stk_resources_prlimit (0, resource, rlimits, NULL);
}

static int
exchange_limit (pid_t pid, int resource, const struct rlimit *new_limit, struct rlimit *old_limit)
{
  if (is_for_libc (resource, real.prlimit))
    return real.prlimit (pid, resource, new_limit, old_limit);
  return (int) stk_resources_prlimit (pid, resource, new_limit, old_limit);
}

/* The header would give each function only its name for large files. */
#define EXPORT_BOTH_NAMES(name, function)                                                          \
  STK_EXPORT extern __typeof__ (function) plain_##name __asm__(#name)                              \
      __attribute__ ((alias (#function)));                                                         \
  STK_EXPORT extern __typeof__ (function) large_##name __asm__(#name "64")                         \
      __attribute__ ((alias (#function)))

EXPORT_BOTH_NAMES (getrlimit, get_limit);
EXPORT_BOTH_NAMES (setrlimit, set_limit);
EXPORT_BOTH_NAMES (prlimit, exchange_limit);

static void
visit_programs_part (uintptr_t start, uintptr_t end, RangeFunction visit, void *data)
{
  while (start < end)
    {
      StkAgentRange ours = stk_agent_find_range (start);

      if (ours.start > start)
        visit (start, ours.start < end ? ours.start : end, data);
      start = ours.end;
    }
}

/* Each line starts with a range. Locking may split and join mappings while they are being listed,
 * but the kernel goes on from the address that it has reached.
 */
static bool
visit_programs_memory (RangeFunction visit, void *data)
{
  long fd = stk_syscall (SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  char line[40];
  size_t length = 0;
  char text[1024];
  long size;

  while ((size = stk_syscall (SYS_read, fd, text, sizeof text)) > 0)
    for (const char *at = text; at < text + size; at++)
      if (*at == '\n')
        {
          const char *cursor = line;
          uintptr_t start;

          line[length] = '\0';
          start = stk_parse_hexadecimal (&cursor);
          if ((intptr_t) start > 0)
            visit_programs_part (start, stk_parse_hexadecimal (&cursor), visit, data);
          length = 0;
        }
      else if (length < sizeof line - 1)
        line[length++] = *at;

  if (fd >= 0)
    stk_syscall (SYS_close, fd);
  return size == 0;
}

static void
add_size (uintptr_t start, uintptr_t end, void *total)
{
  *(size_t *) total += end - start;
}

/* As in the real call, it doesn't matter if pages can't be brought in. */
static void
lock_range (uintptr_t start, uintptr_t end, void *flags)
{
  if (*(int *) flags & MCL_ONFAULT)
    stk_syscall (SYS_mlock2, start, end - start, MLOCK_ONFAULT);
  else
    stk_syscall (SYS_mlock, start, end - start);
}

static long
call_mlockall (int flags)
{
  return stk_syscall6 (SYS_mlockall, flags, 0, 0, 0, 0, 0);
}

/* The real call would hold all of the agent's memory against the limit, and bring it in. */
static long
lock_current (int flags)
{
  struct rlimit limit = { 0 };
  size_t size = 0;
  long result = 0;

  if (stk_syscall (SYS_mlock, NULL, 0) != 0 || !visit_programs_memory (add_size, &size))
    return call_mlockall (flags);

  /* Beyond the limit, the kernel knows whether the program has the privilege. */
  stk_syscall (SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
  if (size > limit.rlim_cur && (result = call_mlockall (MCL_CURRENT | MCL_ONFAULT)) != 0)
    return result;

  stk_syscall (SYS_munlockall);
  if (flags & MCL_FUTURE)
    result = call_mlockall (flags & ~MCL_CURRENT);
  visit_programs_memory (lock_range, &flags);
  return result;
}

long
stk_resources_mlockall (int flags)
{
  stk_agent_start ();
  if (flags & MCL_FUTURE)
    stk_agent_avoid_locking ();
  return stk_set_errno ((flags & MCL_CURRENT) && !(flags & ~LOCK_FLAGS) ? lock_current (flags)
                                                                        : call_mlockall (flags));
}

STK_EXPORT int
mlockall (int flags)
{
  return (int) stk_resources_mlockall (flags);
}

const StkAgentHooks stk_resources_hooks = {
  .resolve = resolve,
};
