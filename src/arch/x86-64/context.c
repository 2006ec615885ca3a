/* Registers as signals give them, and what they tell about the kernel's last move. */
#include "arch/arch.h"

#include <signal.h>

/* The kernel's ucontext is shorter than glibc's. */
#define KERNEL_CONTEXT_SIZE 304
#define SYSCALL_SIZE 2

/* Where the floating-point state says how long it is, if it has more than FXSAVE's part. */
#define FP_EXTENT_OFFSET 464
#define FP_ALIGNMENT 64
/* Trap, direction and resume, which the kernel clears for a handler. */
#define HANDLER_CLEARED_FLAGS 0x10500
#define USER_CODE_SEGMENT 0x33

void
stk_unwind_registers_from_context (StkUnwindRegisters *self, const ucontext_t *context)
{
  stk_arch_read_frame_registers (stk_arch_native, self, context);
}

const ucontext_t *
stk_arch_get_unstarted_context (const ucontext_t *context)
{
  const greg_t *registers = context->uc_mcontext.gregs;
  bool is_entry = registers[REG_RDX] == registers[REG_RSP] + 8 && registers[REG_RAX] == 0
                  && registers[REG_RSI] == registers[REG_RDX] + KERNEL_CONTEXT_SIZE
                  && (uint64_t) registers[REG_RDI] - 1 < NSIG - 1;

  return is_entry ? (const ucontext_t *) registers[REG_RDX] : NULL;
}

uintptr_t
stk_arch_get_context_sp (const ucontext_t *context)
{
  return context->uc_mcontext.gregs[REG_RSP];
}

/* A fault sets the resume flag, as its instruction will run again. */
bool
stk_arch_is_context_at_fault (const ucontext_t *context)
{
  return context->uc_mcontext.gregs[REG_EFL] & 1 << 16;
}

ucontext_t *
stk_arch_get_entry_context (void *argument, void *cfa, const void *return_address)
{
  return argument == cfa ? argument : NULL;
}

/* Debuggers and unwinders know these very bytes, and look for CFI at the byte before them. */
__asm__(".pushsection .text\n"
        ".globl stk_arch_return_from_signal\n"
        ".hidden stk_arch_return_from_signal\n"
        "  nop\n"
        "stk_arch_return_from_signal:\n"
        "  mov $15, %rax\n"
        "  syscall\n"
        ".popsection");

/* From the lowest address, a frame is the return address, the context, the siginfo, and the
 * floating-point state. This lays one out below @top, like that of @model.
 */
static ucontext_t *
place_frame (const ucontext_t *model, uintptr_t top, StkUnwindSection *fp_state)
{
  const char *models_state = (const char *) model->uc_mcontext.fpregs;
  const struct _fpx_sw_bytes *extent = (const void *) (models_state + FP_EXTENT_OFFSET);

  fp_state->size =
      extent->magic1 == FP_XSTATE_MAGIC1 ? extent->extended_size : sizeof (struct _fpstate);
  fp_state->address = (top - fp_state->size) & -FP_ALIGNMENT;
  return (ucontext_t *) (fp_state->address - (models_state - (const char *) model));
}

ucontext_t *
stk_arch_find_top_context (const ucontext_t *context, uint64_t signals)
{
  StkUnwindSection fp_state;
  ucontext_t *top = place_frame (
      context, (uintptr_t) context->uc_stack.ss_sp + context->uc_stack.ss_size, &fp_state);

  return ((void **) top)[-1] == stk_arch_return_from_signal ? top : NULL;
}

/* Returning to a context without a floating-point state resets that, as a signal does. */
ucontext_t *
stk_arch_deliver_signal (ucontext_t *context,
                         const ucontext_t *source,
                         int number,
                         void *handler,
                         uintptr_t top,
                         uintptr_t bottom)
{
  greg_t *registers = context->uc_mcontext.gregs;
  StkUnwindSection fp_state;
  ucontext_t *copy = place_frame (source, top, &fp_state);
  void **return_address = (void **) copy - 1;

  if ((uintptr_t) return_address <= bottom)
    return NULL;

  *return_address = ((void *const *) source)[-1];
  stk_arch_copy (stk_arch_copy (copy, context, KERNEL_CONTEXT_SIZE),
                 (const char *) source + KERNEL_CONTEXT_SIZE, sizeof (siginfo_t));
  if (context->uc_mcontext.fpregs != NULL)
    {
      stk_arch_copy ((void *) fp_state.address, context->uc_mcontext.fpregs, fp_state.size);
      copy->uc_mcontext.fpregs = (fpregset_t) fp_state.address;
    }

  context->uc_mcontext.fpregs = NULL;
  registers[REG_RIP] = (greg_t) handler;
  registers[REG_RSP] = (greg_t) return_address;
  registers[REG_RDI] = number;
  registers[REG_RSI] = (greg_t) copy + KERNEL_CONTEXT_SIZE;
  registers[REG_RDX] = (greg_t) copy;
  registers[REG_RAX] = 0;
  registers[REG_EFL] &= ~HANDLER_CLEARED_FLAGS;
  registers[REG_CSGSFS] = (registers[REG_CSGSFS] & ~0xffff) | USER_CODE_SEGMENT;
  return copy;
}

/* The instruction leaves its return address in rcx, and the flags in r11. */
StkArchCall
stk_arch_get_call (const ucontext_t *context, bool (*is_readable) (uintptr_t address))
{
  const greg_t *registers = context->uc_mcontext.gregs;

  return (StkArchCall){
    .has_returned = registers[REG_RCX] == registers[REG_RIP],
    .is_restarting = registers[REG_RCX] == registers[REG_RIP] + SYSCALL_SIZE
                     && registers[REG_R11] == registers[REG_EFL],
    .number = registers[REG_RAX],
    .result = registers[REG_RAX],
    .arguments = { registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10],
                   registers[REG_R8], registers[REG_R9] },
  };
}

/* mov $number, %eax; syscall */
long
stk_arch_read_call_number (const ucontext_t *context)
{
  const uint8_t *code = (const uint8_t *) context->uc_mcontext.gregs[REG_RIP] - SYSCALL_SIZE - 5;

  return code[0] == 0xb8 && code[3] == 0 && code[4] == 0 && code[5] == 0x0f && code[6] == 0x05
             ? code[1] | code[2] << 8
             : -1;
}

void
stk_arch_end_call (ucontext_t *context, long result)
{
  context->uc_mcontext.gregs[REG_RIP] += SYSCALL_SIZE;
  context->uc_mcontext.gregs[REG_RAX] = result;
}

void
stk_arch_repeat_call (ucontext_t *context, long number, long first_argument)
{
  context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_SIZE;
  context->uc_mcontext.gregs[REG_RAX] = number;
}

long
stk_arch_get_generic_call (long number)
{
  static const long pairs[][2] = {
    { SYS_epoll_wait, SYS_epoll_pwait },
    { SYS_lstat, SYS_newfstatat },
    { SYS_mkdir, SYS_mkdirat },
    { SYS_open, SYS_openat },
    { SYS_pause, SYS_rt_sigsuspend },
    { SYS_poll, SYS_ppoll },
    { SYS_rename, SYS_renameat },
    { SYS_select, SYS_pselect6 },
    { SYS_stat, SYS_newfstatat },
    { SYS_unlink, SYS_unlinkat },
    { SYS_vfork, SYS_clone },
  };

  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
    if (pairs[i][0] == number)
      return pairs[i][1];
  return number;
}
