#include "agent/sandbox.h"

#include "agent/agent.h"
#include "agent/bare-calls.h"
#include "agent/seccomp.h"
#include "protocol/target.h"

#include <errno.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

typedef enum
{
  FILTER_COMING,
  FILTER_INSTALLED,
  FILTER_REJECTED,
} FilterState;

typedef struct Filter
{
  struct Filter *earlier;
  _Atomic FilterState state;
  size_t n_steps;
  struct sock_filter *steps;
} Filter;

/* From the mildest. */
typedef enum
{
  VERDICT_ALLOWED,
  VERDICT_FAILS,
  VERDICT_FATAL, /* or noticed in some other way */
} Verdict;

_Atomic bool stk_is_sandboxed;

static Filter *_Atomic filters;
/* It stands for the strict mode, and for a filter that there is no memory to copy. */
static Filter forbid_all;

static struct
{
  int (*prctl) (int option, long a, long b, long c, long d);
} real;

STK_EXPORT int wrap_prctl (int option, long a, long b, long c, long d) __asm__("prctl");

static void
resolve (void)
{
  STK_RESOLVE (real, prctl);
}

static Verdict
judge (struct seccomp_data call, bool is_for_now)
{
  Verdict verdict = VERDICT_ALLOWED;

  call.arch = STK_ARCH_AUDIT;
  call.instruction_pointer = (uintptr_t) judge;
  for (Filter *filter = filters; filter != NULL && verdict != VERDICT_FATAL;
       filter = filter->earlier)
    if (filter->state == FILTER_INSTALLED || (filter->state == FILTER_COMING && !is_for_now))
      {
        uint32_t action =
            stk_seccomp_run (filter->steps, filter->n_steps, &call) & SECCOMP_RET_ACTION_FULL;

        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
          verdict = action == SECCOMP_RET_ERRNO ? VERDICT_FAILS : VERDICT_FATAL;
      }
  return verdict;
}

bool
stk_sandbox_allows (long number, long a, long b, long c, long d, long e, long f)
{
  const struct seccomp_data call = { (int) number, .args = { a, b, c, d, e, f } };

  return judge (call, true) == VERDICT_ALLOWED;
}

bool
stk_sandbox_will_allow (long number, long a, long b, long c, long d, long e)
{
  const struct seccomp_data call = { (int) number, .args = { a, b, c, d, e } };

  return judge (call, false) == VERDICT_ALLOWED;
}

bool
stk_sandbox_spares_new_agent (void)
{
  for (size_t i = 0; stk_is_sandboxed && i < stk_n_agent_calls; i++)
    {
      const long *arguments = stk_agent_calls[i].arguments;
      struct seccomp_data call = { stk_agent_calls[i].number,
                                   .args = { arguments[0], arguments[1], arguments[2] } };

      if (judge (call, false) == VERDICT_FATAL)
        return false;
    }
  return true;
}

static bool
can_read (const void *start, size_t size)
{
  for (size_t offset = 0; offset < size; offset += STK_ARCH_MIN_PAGE_SIZE)
    if (!stk_agent_is_readable ((uintptr_t) start + offset))
      return false;
  return stk_agent_is_readable ((uintptr_t) start + size - 1);
}

/* Libraries probe for features with a filter that is sure to be rejected. */
static bool
is_plausible (const struct sock_fprog *program)
{
  return can_read (program, sizeof *program) && program->len > 0 && program->len <= BPF_MAXINSNS
         && can_read (program->filter, program->len * sizeof *program->filter);
}

static Filter *
copy_filter (const struct sock_fprog *program)
{
  size_t size = program->len * sizeof *program->filter;
  Filter *filter = stk_agent_map (sizeof *filter + size);

  if (filter == NULL)
    return &forbid_all;
  filter->n_steps = program->len;
  filter->steps = memcpy (filter + 1, program->filter, size);
  return filter;
}

static void
add_filter (Filter *filter)
{
  static _Atomic bool has_forbid_all;

  if (filter == &forbid_all && atomic_exchange (&has_forbid_all, true))
    return;
  filter->earlier = filters;
  while (!atomic_compare_exchange_weak (&filters, &filter->earlier, filter))
    continue;
}

/* Without these, events would have no stack or the wrong thread. */
static bool
can_go_on (void)
{
  return stk_sandbox_will_allow (SYS_gettid, 0, 0, 0, 0, 0)
         && stk_sandbox_will_allow (SYS_getpid, 0, 0, 0, 0, 0)
         && stk_sandbox_will_allow (SYS_rt_sigprocmask, -1, 0, 0, 8, 0)
         && stk_sandbox_will_allow (SYS_mmap, 0, STK_SCRATCH_SIZE, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void
prepare_for (StkWriter *writer, Filter *filter, StkRefusal refusal)
{
  add_filter (filter);
  if (writer != NULL && !can_go_on ())
    stk_agent_withdraw (writer, refusal);
  if (writer != NULL)
    STK_RUN_HOOKS (before_sandbox, writer);
  filter->state = FILTER_INSTALLED;
  stk_is_sandboxed = true;
}

/* There is no telling when the filter comes, or what it forbids. */
static void
code_loaded (StkWriter *writer)
{
  if (stk_bare_calls_get () & STK_BARE_SANDBOX)
    prepare_for (writer, &forbid_all, STK_REFUSAL_BARE_SANDBOX);
}

/* The kernel's clock in the vDSO reads the same counter. */
static void
prepare_for_no_clock (void)
{
  StkWriter *writer = stk_agent_enter_nested ();

  if (writer == NULL)
    return;
  stk_agent_withdraw (writer, STK_REFUSAL_NO_CLOCK);
  STK_RUN_HOOKS (before_sandbox, writer);
  stk_agent_leave (writer);
}

long
stk_sandbox_install (long number, long a, long b, long c, long d, long e)
{
  const struct sock_fprog *program = (const struct sock_fprog *) c;
  bool is_prctl = number == SYS_prctl;
  bool is_strict =
      is_prctl ? b == SECCOMP_MODE_STRICT : (int) a == SECCOMP_SET_MODE_STRICT && (int) b == 0;
  bool is_filter = is_prctl ? b == SECCOMP_MODE_FILTER : (int) a == SECCOMP_SET_MODE_FILTER;
  Filter *filter = NULL;
  long result;

  stk_agent_start ();
  if (is_prctl && (int) a == PR_SET_TSC)
    {
      if (b == PR_TSC_SIGSEGV)
        prepare_for_no_clock ();
      return stk_set_errno (stk_syscall6 (number, a, b, c, d, e, 0));
    }

  /* Under an earlier filter, there may be no telling whether this one can be read. */
  if (is_strict || (is_filter && !stk_agent_is_readable ((uintptr_t) &filter)))
    filter = &forbid_all;
  else if (is_filter && is_plausible (program))
    filter = copy_filter (program);
  if (filter != NULL)
    {
      StkWriter *writer = stk_agent_enter_nested ();

      prepare_for (writer, filter, STK_REFUSAL_SANDBOXED);
      if (writer != NULL)
        stk_agent_leave (writer);
    }

  result = stk_syscall6 (number, a, b, c, d, e, 0);
  if (result < 0 && filter != NULL && filter != &forbid_all)
    filter->state = FILTER_REJECTED;
  return stk_set_errno (result);
}

/* It must not start the agent for other options: allocators call it while they set themselves up.
 */
int
wrap_prctl (int option, long a, long b, long c, long d)
{
  if (stk_sandbox_is_option (option))
    return (int) stk_sandbox_install (SYS_prctl, option, a, b, c, d);
  if (real.prctl != NULL)
    return real.prctl (option, a, b, c, d);
  return (int) stk_set_errno (stk_syscall6 (SYS_prctl, option, a, b, c, d, 0));
}

const StkAgentHooks stk_sandbox_hooks = {
  .resolve = resolve,
  .code_loaded = code_loaded,
};
