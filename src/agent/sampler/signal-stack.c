#include "agent/sampler/signal-stack.h"
#include "agent/bare-calls.h"

#include <setjmp.h>

#define BLOCK_SIZE ((size_t) 128 << 10)
#define SS_AUTODISARM ((int) (1U << 31))
/* Returning from a signal sets the stack that its context names, unless the kernel refuses that. */
#define REFUSED_FLAG (1 << 30)

/* It lies just above the stack, where a handler's context leads to it. */
typedef struct State
{
  _Alignas(64) struct State *self;
  stack_t programs; /* with a size of 0 if there is none */
} State;

#define STACK_SIZE (BLOCK_SIZE - sizeof (State))

static STK_THREAD_LOCAL State *own;
static StkPool pool STK_TABLE;

static struct
{
  __typeof__ (sigaltstack) *sigaltstack;
  void (*siglongjmp) (sigjmp_buf place, int value) __attribute__ ((noreturn));
  void (*__longjmp_chk) (sigjmp_buf place, int value) __attribute__ ((noreturn));
} real;

STK_EXPORT void __longjmp_chk (sigjmp_buf place, int value) __attribute__ ((noreturn));

void
stk_signal_stack_resolve (void)
{
  STK_RESOLVE (real, sigaltstack);
  STK_RESOLVE (real, siglongjmp);
  STK_RESOLVE (real, __longjmp_chk);
}

static stack_t
get_stack (State *state)
{
  return (stack_t){ (char *) state - STACK_SIZE, 0, STACK_SIZE };
}

static State *
find_state (const stack_t *stack)
{
  State *state = (State *) ((char *) stack->ss_sp + STACK_SIZE);

  return stack->ss_size == STACK_SIZE && state->self == state ? state : NULL;
}

/* As the kernel has it, a stack that disarms itself is never in use. */
static bool
is_in_use (const stack_t *stack, uintptr_t sp)
{
  return !(stack->ss_flags & SS_AUTODISARM) && sp - 1 - (uintptr_t) stack->ss_sp < stack->ss_size;
}

static stack_t
describe (stack_t stack, uintptr_t sp)
{
  int mode = is_in_use (&stack, sp) ? SS_ONSTACK : 0;

  stack.ss_flags = (stack.ss_flags & SS_AUTODISARM) | (stack.ss_size == 0 ? SS_DISABLE : mode);
  return stack;
}

bool
stk_signal_stack_open (void)
{
  char *block;
  stack_t stack;

  /* A forked thread has its parent's. */
  if (own != NULL || (block = stk_pool_take (&pool, BLOCK_SIZE)) == NULL)
    return own != NULL;

  own = (State *) (block + STACK_SIZE);
  *own = (State){ own };
  stack = get_stack (own);
  if (stk_syscall (SYS_sigaltstack, &stack, &own->programs) == 0)
    return true;

  own = NULL;
  stk_pool_give (&pool, block, BLOCK_SIZE);
  return false;
}

void
stk_signal_stack_close (void)
{
  State *state = own;
  stack_t programs;

  if (state == NULL)
    return;

  programs = describe (state->programs, 0);
  if (stk_syscall (SYS_sigaltstack, &programs, NULL) != 0)
    return;
  own = NULL;
  stk_pool_give (&pool, get_stack (state).ss_sp, BLOCK_SIZE);
}

/* The call is the program's, so no filter is asked. */
static long
call_kernel (const stack_t *wanted, stack_t *old)
{
  return stk_syscall6 (SYS_sigaltstack, (long) wanted, (long) old, 0, 0, 0, 0);
}

/* The kernel judges the size and the flags, on a stack that this thread can't be running on. */
static long
set_programs (stack_t wanted)
{
  const stack_t trial = { (char *) __builtin_frame_address (0) + 1, wanted.ss_flags,
                          wanted.ss_size };
  const stack_t ours = get_stack (own);
  uint64_t mask = stk_change_mask (SIG_SETMASK, STK_ALL_SIGNALS);
  long result = call_kernel (&trial, NULL);

  if (result == 0)
    {
      call_kernel (&ours, &own->programs);
      if (own->programs.ss_size != 0)
        own->programs.ss_sp = wanted.ss_sp;
    }
  stk_change_mask (SIG_SETMASK, mask);
  return result;
}

long
stk_signal_stack_exchange (const stack_t *wanted, stack_t *old)
{
  stack_t before;
  long result = 0;

  if (own == NULL || (wanted != NULL && stk_agent_is_vfork_child ()))
    return call_kernel (wanted, old);

  before = describe (own->programs, (uintptr_t) __builtin_frame_address (0));
  if (wanted != NULL)
    result = before.ss_flags & SS_ONSTACK ? -EPERM : set_programs (*wanted);
  if (result == 0 && old != NULL)
    *old = before;
  return result;
}

STK_EXPORT int
sigaltstack (const stack_t *ss, stack_t *oss)
{
  stk_agent_start ();
  return own != NULL ? (int) stk_set_errno (stk_signal_stack_exchange (ss, oss))
                     : real.sigaltstack (ss, oss);
}

/* glibc lets a jump go to a lower address only if the kernel says that it leaves a signal stack. */
void
__longjmp_chk (sigjmp_buf place, int value)
{
  stk_agent_start ();
  if (own != NULL && is_in_use (&own->programs, (uintptr_t) __builtin_frame_address (0)))
    real.siglongjmp (place, value);
  real.__longjmp_chk (place, value);
}

bool
stk_signal_stack_holds (const ucontext_t *context)
{
  return find_state (&context->uc_stack) != NULL
         && is_in_use (&context->uc_stack, (uintptr_t) context);
}

/* Samples have the upper half. The lower is for Go's handlers. */
static uintptr_t
get_middle (const stack_t *stack)
{
  return (uintptr_t) stack->ss_sp + BLOCK_SIZE / 2;
}

ucontext_t *
stk_signal_stack_find_sample (const ucontext_t *context)
{
  uintptr_t sp = stk_arch_get_context_sp (context);

  return is_in_use (&context->uc_stack, sp) && sp > get_middle (&context->uc_stack)
             ? stk_arch_find_top_context (context, STK_OUR_SIGNALS)
             : NULL;
}

bool
stk_signal_stack_was_in_use (const ucontext_t *context)
{
  return is_in_use (&context->uc_stack, stk_arch_get_context_sp (context));
}

/* The handler travels in the context's link, which the kernel leaves unused. */
static void
run_disarmed (int number, siginfo_t *info, void *data)
{
  ucontext_t *context = data;
  StkHandler handler = (StkHandler) context->uc_link;

  context->uc_link = NULL;
  handler (number, info, context);
  if (own != NULL)
    own->programs = (stack_t){ context->uc_stack.ss_sp, SS_AUTODISARM, context->uc_stack.ss_size };
}

void
stk_signal_stack_deliver (ucontext_t *context, const StkDelivery *delivery)
{
  State *state = find_state (&context->uc_stack);
  const stack_t programs = state->programs;
  uintptr_t top = stk_arch_get_context_sp (context) - STK_ARCH_RED_ZONE;
  /* Go asks the kernel for each thread's signal stack, and makes the one that it finds its own. */
  bool is_kept = stk_signal_stack_was_in_use (context)
                 || (delivery->wants_signal_stack
                     && stk_bare_calls_is_go (programs.ss_size != 0 ? delivery->handler : NULL));
  bool switches = !is_kept && delivery->wants_signal_stack && programs.ss_size != 0
                  && !is_in_use (&programs, top);
  bool disarms = switches && (programs.ss_flags & SS_AUTODISARM);
  ucontext_t *copy;

  if (switches)
    top = (uintptr_t) programs.ss_sp + programs.ss_size;
  else if (is_kept && !is_in_use (&context->uc_stack, top))
    top = get_middle (&context->uc_stack);
  copy = stk_arch_deliver_signal (
      context, delivery->source, delivery->number, disarms ? run_disarmed : delivery->handler, top,
      switches || is_in_use (&programs, top) ? (uintptr_t) programs.ss_sp : 0);

  /* The kernel answers a frame that doesn't fit with SIGSEGV, which has no room either. */
  if (copy == NULL)
    {
      stk_exchange_action (SIGSEGV, &(StkKernelAction){ 0 }, NULL);
      stk_syscall (SYS_tkill, stk_syscall (SYS_gettid), SIGSEGV);
      context->uc_sigmask.__val[0] &= ~STK_SIGNAL_BIT (SIGSEGV);
      return;
    }

  context->uc_sigmask.__val[0] = delivery->mask;
  copy->uc_stack = programs;
  copy->uc_stack.ss_flags |= REFUSED_FLAG;
  if (disarms)
    {
      copy->uc_link = (ucontext_t *) delivery->handler;
      state->programs = (stack_t){ 0 };
    }
}
