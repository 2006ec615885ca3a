/* Registers as signals give them, and what they tell about the kernel's last move.
 *
 * From the lowest address, a signal's frame is the siginfo, the context, and a frame record. The
 * context ends in 4 KiB of records for the other registers, and goes on beyond if they need more.
 */
#include "arch/arch.h"

#include <signal.h>

#define INSTRUCTION_SIZE 4
#define SVC 0xd4000001U
#define MOVE_SIGRETURN_TO_X8 0xd2801168U
#define N_SYSTEM_CALLS 1024

#define FP 29
#define LINK 30
#define FRAME_RECORD_SIZE 16
/* The kind of the last branch, and the switch for memory tags, which a handler starts without. */
#define HANDLER_CLEARED_STATE 0x2000c00ULL

typedef struct
{
  siginfo_t info;
  ucontext_t context;
} Frame;

static Frame *
get_frame (const ucontext_t *context)
{
  return (Frame *) ((uintptr_t) context - offsetof (Frame, context));
}

void
stk_unwind_registers_from_context (StkUnwindRegisters *self, const ucontext_t *context)
{
  stk_arch_read_frame_registers (stk_arch_native, self, get_frame (context));
}

/* The record that leads beyond the 4 KiB, or NULL. */
static struct extra_context *
find_extra (const ucontext_t *context)
{
  const unsigned char *at = context->uc_mcontext.__reserved;

  for (; at + sizeof (struct extra_context) <= (const unsigned char *) (context + 1);
       at += ((const struct _aarch64_ctx *) at)->size)
    {
      const struct _aarch64_ctx *head = (const struct _aarch64_ctx *) at;

      if (head->magic == EXTRA_MAGIC)
        return (struct extra_context *) at;
      if (head->magic == 0 || head->size == 0)
        break;
    }
  return NULL;
}

/* Without the frame record. */
static size_t
measure_frame (const ucontext_t *context)
{
  const struct extra_context *extra = find_extra (context);
  size_t size = extra != NULL ? extra->datap + extra->size - (uintptr_t) get_frame (context) : 0;

  return size > sizeof (Frame) ? (size + 15) & -16 : sizeof (Frame);
}

const ucontext_t *
stk_arch_get_unstarted_context (const ucontext_t *context)
{
  const mcontext_t *machine = &context->uc_mcontext;
  const ucontext_t *beneath = &((const Frame *) machine->sp)->context;
  const uint64_t *record = (const uint64_t *) machine->regs[FP];
  bool is_entry =
      machine->regs[0] - 1 < NSIG - 1 && machine->regs[FP] == machine->sp + measure_frame (context)
      && beneath->uc_mcontext.regs[FP] == record[0] && beneath->uc_mcontext.regs[LINK] == record[1]
      && *(const uint32_t *) beneath->uc_mcontext.__reserved == FPSIMD_MAGIC;

  return is_entry ? beneath : NULL;
}

uintptr_t
stk_arch_get_context_sp (const ucontext_t *context)
{
  return context->uc_mcontext.sp;
}

/* Without SA_SIGINFO a handler gets only its first argument, though the frame is the same. */
bool
stk_arch_is_context_at_fault (const ucontext_t *context)
{
  return false;
}

ucontext_t *
stk_arch_get_entry_context (void *argument, void *cfa, const void *return_address)
{
  const uint32_t *code = return_address;

  return code[0] == MOVE_SIGRETURN_TO_X8 && code[1] == SVC ? &((Frame *) cfa)->context : NULL;
}

/* Debuggers and unwinders know these very bytes, and look for CFI at the byte before them. */
__asm__(".pushsection .text\n"
        ".globl stk_arch_return_from_signal\n"
        ".hidden stk_arch_return_from_signal\n"
        ".p2align 2\n"
        "  nop\n"
        "stk_arch_return_from_signal:\n"
        "  mov x8, #139\n"
        "  svc #0\n"
        ".popsection");

/* Lays out a frame below @top, like that of @model. */
static Frame *
place_frame (const ucontext_t *model, uintptr_t top)
{
  return (Frame *) (((top - FRAME_RECORD_SIZE) & -16) - measure_frame (model));
}

/* The restorer is in a register, not in the frame, so the signal's number has to tell. */
ucontext_t *
stk_arch_find_top_context (const ucontext_t *context, uint64_t signals)
{
  Frame *top =
      place_frame (context, (uintptr_t) context->uc_stack.ss_sp + context->uc_stack.ss_size);
  unsigned bit = top->info.si_signo - 1U;

  return bit < NSIG - 1 && signals >> bit & 1
                 && top->context.uc_stack.ss_sp == context->uc_stack.ss_sp
             ? &top->context
             : NULL;
}

/* The first record has the plain vector registers. Returning to a context with no other leaves the
 * scalable ones as a handler expects them. */
static void
keep_only_first_record (ucontext_t *context)
{
  unsigned char *records = context->uc_mcontext.__reserved;

  stk_arch_fill (records + ((struct _aarch64_ctx *) records)->size, 0,
                 sizeof (struct _aarch64_ctx));
}

ucontext_t *
stk_arch_deliver_signal (ucontext_t *context,
                         const ucontext_t *source,
                         int number,
                         void *handler,
                         uintptr_t top,
                         uintptr_t bottom)
{
  mcontext_t *machine = &context->uc_mcontext;
  const size_t size = measure_frame (context);
  Frame *copy = place_frame (context, top);
  uint64_t *record = (uint64_t *) ((char *) copy + size);
  struct extra_context *extra;

  if ((uintptr_t) copy <= bottom)
    return NULL;

  stk_arch_copy (&copy->context, context, size - sizeof copy->info);
  stk_arch_copy (&copy->info, &get_frame (source)->info, sizeof copy->info);
  if ((extra = find_extra (&copy->context)) != NULL)
    extra->datap += (uintptr_t) &copy->context - (uintptr_t) context;
  record[0] = machine->regs[FP];
  record[1] = machine->regs[LINK];

  keep_only_first_record (context);
  machine->pc = (uintptr_t) handler;
  machine->sp = (uintptr_t) copy;
  machine->regs[0] = number;
  machine->regs[1] = (uintptr_t) &copy->info;
  machine->regs[2] = (uintptr_t) &copy->context;
  machine->regs[FP] = (uintptr_t) record;
  machine->regs[LINK] = (uintptr_t) stk_arch_return_from_signal;
  machine->pstate &= ~HANDLER_CLEARED_STATE;
  return &copy->context;
}

/* A call that is restarting looks just like one that is about to be made, and is taken for one. */
StkArchCall
stk_arch_get_call (const ucontext_t *context, bool (*is_readable) (uintptr_t address))
{
  const mcontext_t *machine = &context->uc_mcontext;
  const uintptr_t pc = machine->pc;
  StkArchCall call = { .number = (long) machine->regs[8], .result = (long) machine->regs[0] };

  for (size_t i = 0; i < sizeof call.arguments / sizeof *call.arguments; i++)
    call.arguments[i] = (long) machine->regs[i];
  if (machine->regs[8] >= N_SYSTEM_CALLS || pc % INSTRUCTION_SIZE != 0 || !is_readable (pc))
    return call;

  call.is_restarting = *(const uint32_t *) pc == SVC;
  call.has_returned = (pc % STK_ARCH_MIN_PAGE_SIZE != 0 || is_readable (pc - INSTRUCTION_SIZE))
                      && ((const uint32_t *) pc)[-1] == SVC;
  call.has_lost_first_argument = call.has_returned;
  return call;
}

long
stk_arch_read_call_number (const ucontext_t *context)
{
  return (long) context->uc_mcontext.regs[8];
}

void
stk_arch_end_call (ucontext_t *context, long result)
{
  context->uc_mcontext.pc += INSTRUCTION_SIZE;
  context->uc_mcontext.regs[0] = result;
}

void
stk_arch_repeat_call (ucontext_t *context, long number, long first_argument)
{
  context->uc_mcontext.pc -= INSTRUCTION_SIZE;
  context->uc_mcontext.regs[0] = first_argument;
  context->uc_mcontext.regs[8] = number;
}

long
stk_arch_get_generic_call (long number)
{
  return number;
}
