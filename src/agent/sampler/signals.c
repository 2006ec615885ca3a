/* Shares two signals with glibc.
 *
 * Since 2.34, glibc installs its handler for the sample signal only when the second thread is made.
 * That handler ignores timers, so no harm is done until the new thread takes the signal back. But
 * threads that glibc makes for itself may never enter the agent. So a slow timer keeps watch for as
 * long as glibc's handler has yet to appear.
 */
#include "agent/sampler/private.h"

#define SA_RESTORER 0x04000000
#define WATCH_INTERVAL_NS 20000000

#pragma GCC visibility push(hidden)
void stk_signals_enter (int number, siginfo_t *info, void *context);
void stk_signals_return (void);
extern const char stk_signals_entered[];
void stk_signals_handle (int number, siginfo_t *info, void *context);
void stk_signals_forward (int number, siginfo_t *info, void *context);
#pragma GCC visibility pop

/* What the two signals would do without us. */
static void *_Atomic displaced[2];
static _Atomic int watch_timer;

_Static_assert(SI_TIMER == -2 && offsetof (siginfo_t, si_code) == 8
                   && offsetof (siginfo_t, si_value) == 24,
               "the entry has these numbers");

/* The entry writes nothing to the stack that the kernel chose, which may be a small one of the
 * program's. It ignores the timer if a runtime has replaced the thread pointer. Returning from
 * the signal restores every register.
 */
__asm__(".pushsection .text\n"
        ".globl stk_signals_enter, stk_signals_entered, stk_signals_return\n"
        ".hidden stk_signals_enter, stk_signals_entered, stk_signals_return\n"
        ".type stk_signals_enter, @function\n"
        "stk_signals_enter:\n"
        "  .cfi_startproc\n"
        "  endbr64\n"
        /* rt_sigprocmask (SIG_SETMASK, &everything, NULL, 8) */
        "  mov %rdi, %r12\n"
        "  mov %rsi, %r13\n"
        "  mov %rdx, %r14\n"
        "  mov $14, %eax\n"
        "  mov $2, %edi\n"
        "  lea 2f(%rip), %rsi\n"
        "  xor %edx, %edx\n"
        "  mov $8, %r10d\n"
        "  syscall\n"
        "stk_signals_entered:\n"
        "  mov %r12, %rdi\n"
        "  mov %r13, %rsi\n"
        "  mov %r14, %rdx\n"
        "  cmpl $-2, 8(%rsi)\n"
        "  jne stk_signals_forward\n"
        "  mov %fs:0, %rax\n"
        "  cmp %rax, 24(%rsi)\n"
        "  jne 1f\n"
        "  mov stk_work_stack_top@gottpoff(%rip), %rax\n"
        "  mov %fs:(%rax), %rax\n"
        "  test %rax, %rax\n"
        "  jz 1f\n"
        "  mov %rsp, %rbx\n"
        "  .cfi_def_cfa_register %rbx\n"
        "  mov %rax, %rsp\n"
        "  call stk_signals_handle\n"
        "  mov %rbx, %rsp\n"
        "  .cfi_def_cfa_register %rsp\n"
        "1:ret\n"
        "  .cfi_endproc\n"
        ".size stk_signals_enter, . - stk_signals_enter\n"
        "  nop\n"
        /* Debuggers and unwinders know these very bytes. */
        "stk_signals_return:\n"
        "  mov $15, %rax\n"
        "  syscall\n"
        ".section .rodata\n"
        "2:.quad -1\n"
        ".popsection");

static void *_Atomic *
get_displaced (int number)
{
  return &displaced[number == STK_SAMPLE_SIGNAL];
}

__attribute__ ((used)) void
stk_signals_forward (int number, siginfo_t *info, void *context)
{
  void *handler = *get_displaced (number);

  if (stk_is_function (handler))
    ((StkHandler) handler) (number, info, context);
  else if (handler == (void *) SIG_DFL)
    {
      stk_exchange_action (number, &(StkKernelAction){ 0 }, NULL);
      stk_syscall (SYS_tkill, stk_syscall (SYS_gettid), number);
    }
}

bool
stk_signals_is_entering (const ucontext_t *context)
{
  uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];

  return pc >= (uintptr_t) stk_signals_enter && pc < (uintptr_t) stk_signals_entered;
}

/* None of the program's handlers may find itself on top of ours. A relay may, if there is room. */
static bool
set_action (int number)
{
  const StkKernelAction action = {
    stk_signals_enter,
    SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER,
    stk_signals_return,
    stk_actions_has_small_stack () ? UINT64_MAX : ~stk_relay_get_signals (),
  };

  return stk_exchange_action (number, &action, NULL) == 0;
}

static bool
install (int number, void *old_handler)
{
  *get_displaced (number) = old_handler;
  return set_action (number);
}

static void *
get_handler (int number)
{
  StkKernelAction action = { 0 };

  stk_exchange_action (number, NULL, &action);
  return action.handler;
}

void
stk_signals_update_mask (void)
{
  if (get_handler (STK_SAMPLE_SIGNAL) == stk_signals_enter)
    set_action (STK_SAMPLE_SIGNAL);
}

static bool
shares_with_libc (void)
{
  return stk_is_function (*get_displaced (STK_SAMPLE_SIGNAL));
}

bool
stk_signals_claim (void)
{
  void *handler = get_handler (STK_SAMPLE_SIGNAL);

  if (handler != stk_signals_enter && !install (STK_SAMPLE_SIGNAL, handler))
    return false;
  if (shares_with_libc ())
    stk_timer_delete (atomic_exchange (&watch_timer, 0));
  return true;
}

void
stk_signals_fork_child (void)
{
  watch_timer = 0;
}

void
stk_signals_start_watch (void)
{
  void *handler;

  if (shares_with_libc ())
    return;

  handler = get_handler (STK_WATCH_SIGNAL);
  if (handler != stk_signals_enter
      && (stk_is_function (handler) || !install (STK_WATCH_SIGNAL, handler)))
    return;

  watch_timer = stk_timer_create (CLOCK_THREAD_CPUTIME_ID, STK_WATCH_SIGNAL);
  stk_timer_set (watch_timer, WATCH_INTERVAL_NS, WATCH_INTERVAL_NS);
}

__attribute__ ((used)) void
stk_signals_handle (int number, siginfo_t *info, void *context)
{
  stk_restart_correct (context);
  if (number == STK_SAMPLE_SIGNAL)
    stk_sampler_take_sample (context);
  else if (stk_signals_claim () && shares_with_libc ())
    stk_relay_start ();
}
