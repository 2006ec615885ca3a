/* Room for the signal's frame, of up to 12 KiB, which a small thread or a coroutine doesn't have.
 *
 * A thread has one signal stack. Ours stands in whenever the program has none that could hold a
 * frame, and sigaltstack() hides it. The handler's own work is done on a further stack, above ours.
 */
#include "agent/sampler/private.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define GUARD_SIZE stk_arch_get_page_size ()
/* The program's SA_ONSTACK handlers run here too, if it has no signal stack of its own. */
#define SIGNAL_STACK_SIZE (56 * stk_arch_get_page_size ())
#define WORK_STACK_SIZE (7 * stk_arch_get_page_size ())
#define BLOCK_SIZE (GUARD_SIZE + SIGNAL_STACK_SIZE + WORK_STACK_SIZE)

/* Enough for AVX-512. Once a program uses AMX, the kernel refuses stacks that are too small. */
#define MAX_PLAIN_FRAME_SIZE 4096
/* Leaves room for our frame on top of a handler's. */
#define ROOMY_SIZE 32768

STK_THREAD_LOCAL char *stk_work_stack_top;
/* What the program believes it has, while ours stands in. */
static STK_THREAD_LOCAL stack_t hidden;

static struct
{
  __typeof__ (sigaltstack) *sigaltstack;
} real;

static char *_Atomic spare_blocks[16];
static size_t frame_size;

void
stk_signal_stack_resolve (void)
{
  STK_RESOLVE (real, sigaltstack);
  frame_size = getauxval (AT_MINSIGSTKSZ);
  if (frame_size == 0 || frame_size > MAX_PLAIN_FRAME_SIZE)
    frame_size = MAX_PLAIN_FRAME_SIZE;
}

static char *
take_block (void)
{
  char *block;

  for (size_t i = 0; i < STK_N_ELEMENTS (spare_blocks); i++)
    if (spare_blocks[i] != NULL && (block = atomic_exchange (&spare_blocks[i], NULL)) != NULL)
      return block;

  block = stk_agent_map (BLOCK_SIZE);
  if (block != NULL)
    stk_syscall (SYS_mprotect, block, GUARD_SIZE, PROT_NONE);
  return block;
}

static void
give_block (char *block)
{
  for (size_t i = 0; block != NULL && i < STK_N_ELEMENTS (spare_blocks); i++)
    block = atomic_exchange (&spare_blocks[i], block);
  if (block != NULL)
    stk_agent_unmap (block, BLOCK_SIZE);
}

static stack_t
get_own (void)
{
  return (stack_t){ stk_work_stack_top - BLOCK_SIZE + GUARD_SIZE, 0, SIGNAL_STACK_SIZE };
}

static stack_t
get_current (void)
{
  stack_t current = { .ss_flags = SS_DISABLE };

  stk_syscall (SYS_sigaltstack, NULL, &current);
  return current;
}

static bool
can_hold_frame (const stack_t *stack)
{
  return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= frame_size;
}

/* Returns whether the signal now has a stack to go to. */
static bool
stand_in_if_needed (void)
{
  stack_t current = get_current ();
  stack_t own = get_own ();

  if (!can_hold_frame (&current))
    {
      hidden = current;
      return stk_syscall (SYS_sigaltstack, &own, NULL) == 0;
    }
  if (current.ss_size < ROOMY_SIZE)
    stk_actions_spare_signal_stacks ();
  return true;
}

bool
stk_signal_stack_open (void)
{
  /* A forked thread has its parent's. */
  if (stk_work_stack_top == NULL)
    {
      char *block = take_block ();

      if (block == NULL)
        return false;
      stk_work_stack_top = block + BLOCK_SIZE;
    }
  return stand_in_if_needed ();
}

void
stk_signal_stack_close (void)
{
  char *top = stk_work_stack_top;

  if (top == NULL
      || (get_current ().ss_sp == get_own ().ss_sp
          && stk_syscall (SYS_sigaltstack, &hidden, NULL) != 0))
    return;

  stk_work_stack_top = NULL;
  give_block (top - BLOCK_SIZE);
}

static void
disguise (stack_t *stack)
{
  int in_use = stack->ss_flags & SS_ONSTACK;

  if (stack->ss_sp != get_own ().ss_sp)
    return;
  *stack = hidden;
  if (!(hidden.ss_flags & SS_DISABLE))
    stack->ss_flags |= in_use;
}

STK_EXPORT int
sigaltstack (const stack_t *ss, stack_t *oss)
{
  uint64_t mask;
  int result;

  stk_agent_start ();
  if (stk_work_stack_top == NULL)
    return real.sigaltstack (ss, oss);

  mask = stk_change_mask (SIG_BLOCK, STK_OUR_SIGNALS);
  result = real.sigaltstack (ss, oss);
  if (result == 0 && oss != NULL)
    disguise (oss);
  if (ss != NULL)
    stand_in_if_needed ();
  stk_change_mask (SIG_SETMASK, mask);
  return result;
}
