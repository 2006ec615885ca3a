#include "agent/sampler/timer.h"

#include <sys/resource.h>

#define NS_PER_SECOND 1000000000

static _Atomic uint32_t n_timers;
static _Atomic bool is_stopped;
/* Each is at the place of its id, or at the next that was free. */
static _Alignas(STK_ARCH_MAX_PAGE_SIZE) _Atomic int timers[STK_N_RINGS] STK_TABLE;

uint64_t
stk_timer_read_clock_ns (clockid_t clock)
{
  struct timespec now = { 0 };

  stk_syscall (SYS_clock_gettime, clock, &now);
  return (uint64_t) now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static bool
replace_listed (int timer, int old, int replacement)
{
  for (size_t i = 0; i < STK_N_RINGS; i++)
    {
      int expected = old;

      if (atomic_compare_exchange_strong (&timers[(timer + i) % STK_N_RINGS], &expected,
                                          replacement))
        return true;
    }
  return false;
}

/* Half of the limit stays with the program. */
static bool
may_take_another (void)
{
  struct rlimit limit = { RLIM_INFINITY };

  stk_syscall (SYS_prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
  return n_timers < limit.rlim_cur / 2 && stk_agent.region->sampler.n_timers < limit.rlim_cur / 2;
}

static int
create (clockid_t clock, int signal)
{
  /* The handler compares the value with the thread pointer, before it trusts that. */
  struct sigevent event = {
    .sigev_value.sival_ptr = stk_arch_get_thread_pointer (),
    .sigev_signo = signal,
    .sigev_notify = SIGEV_THREAD_ID,
    ._sigev_un._tid = stk_agent_thread.tid,
  };
  int timer = -1;

  return stk_syscall (SYS_timer_create, clock, &event, &timer) == 0 ? timer : -1;
}

int
stk_timer_create (clockid_t clock, int signal)
{
  int timer = !is_stopped && may_take_another () ? create (clock, signal) : -1;

  /* Programs pass a timer_t that they never set, and expect that to fail. */
  if (timer == 0)
    {
      stk_syscall (SYS_timer_delete, timer);
      timer = create (clock, signal);
    }
  if (timer <= 0)
    return 0;

  if (!replace_listed (timer, 0, timer) || is_stopped)
    {
      stk_syscall (SYS_timer_delete, timer);
      return 0;
    }
  n_timers++;
  return timer;
}

static struct timespec
to_timespec (uint64_t ns)
{
  return (struct timespec){ (time_t) (ns / NS_PER_SECOND), (long) (ns % NS_PER_SECOND) };
}

void
stk_timer_set (int timer, uint64_t first_ns, uint64_t interval_ns)
{
  struct itimerspec times = { to_timespec (interval_ns), to_timespec (first_ns) };

  if (timer != 0)
    stk_syscall (SYS_timer_settime, timer, 0, &times, NULL);
}

void
stk_timer_delete (int timer)
{
  if (timer == 0 || !replace_listed (timer, timer, 0))
    return;
  stk_syscall (SYS_timer_delete, timer);
  n_timers--;
}

void
stk_timers_stop_all (void)
{
  is_stopped = true;
  for (size_t i = 0; i < STK_N_RINGS; i++)
    stk_timer_delete (timers[i]);
}

void
stk_timers_fork_child (void)
{
  n_timers = 0;
  stk_agent_wipe (timers, sizeof timers);
}
