#include "trap.h"

#include <elf.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

void
trap_prepare (void)
{
}

void
trap_end_handler (void)
{
}

/* The trap flag takes effect after the instruction that follows popf. */
__asm__(".text\n"
        ".globl trap_switch\n"
        "trap_switch:\n"
        "  .cfi_startproc\n"
        "  movzbl %dil, %edi\n"
        "  shl $8, %edi\n"
        "  push %rdi\n"
        "  .cfi_adjust_cfa_offset 8\n"
        "  popf\n"
        "  .cfi_adjust_cfa_offset -8\n"
        "  ret\n"
        "  .cfi_endproc\n");

#else

#define END_SIGNAL SIGWINCH

/* Only a tracer can step here. It returns from this function in the thread's place. */
__asm__(".text\n"
        ".globl trap_switch\n"
        ".type trap_switch, %function\n"
        "trap_switch:\n"
        "  brk #0\n");

static struct user_regs_struct
wait_for_stop (pid_t tid)
{
  struct user_regs_struct registers;
  int status;

  if (waitpid (tid, &status, __WALL) != tid || !WIFSTOPPED (status))
    _exit (1);
  /* A crash must end the test. */
  if (WSTOPSIG (status) != SIGTRAP && WSTOPSIG (status) != END_SIGNAL)
    _exit ((int) ptrace (PTRACE_DETACH, tid, 0, WSTOPSIG (status)));
  ptrace (PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &registers, sizeof registers });
  return registers;
}

static void
return_from_switch (pid_t tid, struct user_regs_struct registers)
{
  registers.pc = registers.regs[30];
  ptrace (PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &registers, sizeof registers });
}

static void
trace (pid_t tid)
{
  struct user_regs_struct registers;

  return_from_switch (tid, wait_for_stop (tid));
  do
    {
      /* The handler runs freely to its end; then to the entry and the exit of rt_sigreturn. */
      ptrace (PTRACE_CONT, tid, 0, SIGTRAP);
      while (wait_for_stop (tid).regs[8] != SYS_rt_sigreturn)
        ptrace (PTRACE_SYSCALL, tid, 0, 0);
      ptrace (PTRACE_SYSCALL, tid, 0, 0);
      wait_for_stop (tid);

      ptrace (PTRACE_SINGLESTEP, tid, 0, 0);
      registers = wait_for_stop (tid);
    }
  while (registers.pc != (uintptr_t) trap_switch);

  return_from_switch (tid, registers);
  ptrace (PTRACE_DETACH, tid, 0, 0);
}

void
trap_prepare (void)
{
  pid_t tid = gettid ();
  int ends[2];
  char byte;

  prctl (PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  g_assert_no_errno (pipe (ends));
  if (fork () == 0)
    {
      if (ptrace (PTRACE_SEIZE, tid, 0, 0) == 0 && write (ends[1], "", 1) == 1)
        trace (tid);
      _exit (0);
    }

  close (ends[1]);
  g_assert_cmpint (read (ends[0], &byte, 1), ==, 1);
  close (ends[0]);
}

void
trap_end_handler (void)
{
  raise (END_SIGNAL);
}

#endif
