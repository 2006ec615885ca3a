#include "agent/heap/resume.h"

#include "agent/memory.h"
#include "arch/arguments.h"
#include "protocol/timeouts.h"

#include <sys/resource.h>

#define NS_PER_MS 1000000
#define NS_PER_SECOND 1000000000

/* The kernel reads it after the handler has returned. */
static STK_THREAD_LOCAL struct timespec time_left;

static bool
is_same_sleep (const StkSeenSleep *seen)
{
  struct rusage usage = { 0 };

  return stk_syscall (SYS_getrusage, RUSAGE_THREAD, &usage) == 0
         && (uint64_t) usage.ru_nvcsw == seen->n_sleeps;
}

StkResumption
stk_resumption_prepare (const ucontext_t *context, const StkSeenSleep *seen)
{
  StkResumption self = { stk_arch_get_call (context, stk_agent_is_readable), stk_agent_now_ns () };
  StkArchCall *call = &self.call;
  StkUnwindRegisters registers;

  stk_unwind_registers_from_context (&registers, context);
  if (!call->has_returned || call->result != -EINTR)
    call->number = -1;
  else if (seen->call >= 0 && seen->pc == registers.values[STK_UNWIND_PC]
           && seen->sp == registers.values[STK_UNWIND_SP])
    {
      /* A call that the kernel has resumed after a stop goes by another number. */
      call->number =
          seen->call != SYS_restart_syscall ? seen->call : stk_arch_read_call_number (context);
      if (call->has_lost_first_argument)
        call->arguments[0] = seen->first_argument;
      if (seen->slept_ns > 0 && seen->slept_ns < self.since_ns && is_same_sleep (seen))
        self.since_ns -= seen->slept_ns;
    }
  else /* The thread has gone to sleep since the recorder looked. */
    call->number = call->has_lost_first_argument ? -1 : stk_arch_read_call_number (context);

  if (call->number == SYS_restart_syscall)
    call->number = -1;
  return self;
}

static void
shorten_milliseconds (long *argument, uint64_t slept_ns)
{
  const long slept = (long) (slept_ns / NS_PER_MS);
  const int wanted = (int) *argument;

  if (wanted > 0)
    *argument = wanted > slept ? wanted - slept : 0;
}

static void
shorten_timespec (long *argument, uint64_t slept_ns)
{
  struct timespec left;

  if (*argument == 0)
    return;

  left = *(const struct timespec *) *argument;
  left.tv_sec -= (time_t) (slept_ns / NS_PER_SECOND);
  left.tv_nsec -= (long) (slept_ns % NS_PER_SECOND);
  if (left.tv_nsec < 0)
    left = (struct timespec){ left.tv_sec - 1, left.tv_nsec + NS_PER_SECOND };
  time_left = left.tv_sec >= 0 ? left : (struct timespec){ 0 };
  *argument = (long) &time_left;
}

/* Code that has the call inlined may count on finding its arguments in their registers again. */
static bool
is_in_libc (const ucontext_t *context)
{
  StkUnwindRegisters registers;

  stk_unwind_registers_from_context (&registers, context);
  return stk_agent_find_object (registers.values[STK_UNWIND_PC])
         == stk_agent_find_object ((uintptr_t) __errno_location);
}

void
stk_resumption_apply (StkResumption *self, ucontext_t *context)
{
  const uint64_t slept_ns = stk_agent_now_ns () - self->since_ns;
  long *arguments = self->call.arguments;
  StkTimeout timeout;

  if (self->call.number < 0)
    return;

  timeout = stk_timeout_find (self->call.number, (const uint64_t *) arguments);
  if (timeout.kind != STK_TIMEOUT_NONE && is_in_libc (context))
    {
      if (timeout.kind == STK_TIMEOUT_MILLISECONDS)
        shorten_milliseconds (&arguments[timeout.argument], slept_ns);
      else if (timeout.kind == STK_TIMEOUT_TIMESPEC)
        shorten_timespec (&arguments[timeout.argument], slept_ns);
      else
        arguments[timeout.argument] = arguments[timeout.argument + 1];
    }
  stk_arch_repeat_call (context, self->call.number, arguments[0]);
  stk_arch_set_call_argument (context, timeout.argument, arguments[timeout.argument]);
}
