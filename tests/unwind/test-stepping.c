/* Unwinds at every instruction of some code.
 *
 * The right answer comes from watching the calls and returns go by, on top of what libunwind gave
 * when stepping began. So it is also known where there is no CFI.
 */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>

#include "space.h"
#include "support/support.h"
#include "trap.h"

#define OTHER_STACK_SIZE (256 * 1024)

typedef struct
{
  uint64_t pc;
  uint64_t sp;
  uint64_t listed;
} Caller;

static struct
{
  Space *space;
  StkUnwinder live;
  StkUnwindStack stack;
  gboolean is_on_other_stack;
  gboolean has_no_loaded_cfi;
  void (*scene) (void);

  Caller callers[MAX_FRAMES]; /* Outermost first. */
  guint n_callers;
  uint64_t last_pc;
  uint64_t last_sp;
  guint n_steps;
  guint n_wrong;
} stepper;

static void
follow_calls (uint64_t pc, uint64_t sp, uint64_t link)
{
  const Caller *innermost = &stepper.callers[stepper.n_callers - 1];

  if (pc == innermost->pc && sp == innermost->sp)
    stepper.n_callers--;
  else if (STK_ARCH_HAS_LINK_REGISTER)
    {
      uint64_t next = stepper.last_pc + 4;

      if (link == next && pc != next)
        stepper.callers[stepper.n_callers++] = (Caller){ next, sp, next - 1 };
    }
  else if (sp == stepper.last_sp - 8)
    {
      uint64_t pushed = *(uint64_t *) sp;

      if (pushed != pc && pushed - stepper.last_pc - 2 < 14)
        stepper.callers[stepper.n_callers++] = (Caller){ pushed, sp + 8, pushed - 1 };
    }

  stepper.last_pc = pc;
  stepper.last_sp = sp;
}

static void
check (
    const char *title, const Trace *trace, guint first, const Trace *truth, gboolean must_be_whole)
{
  gboolean is_whole = trace->result.n_frames - first == truth->result.n_frames;

  if (trace_is_prefix (trace, first, truth)
      && (trace->result.end == STK_UNWIND_ROOT ? is_whole : !must_be_whole))
    return;

  if (stepper.n_wrong++ < 5)
    {
      trace_print (trace, title);
      trace_print (truth, "expected");
    }
}

static void
on_trap (int number, siginfo_t *info, void *context)
{
  StkUnwindRegisters registers;
  StkUnwindStack copy = { 0 };
  Trace truth, trace;
  uint64_t sp;

  stk_unwind_registers_from_context (&registers, context);
  sp = registers.values[STK_UNWIND_SP];
  follow_calls (registers.values[STK_UNWIND_PC], sp, registers.values[STK_UNWIND_LINK]);
  stepper.n_steps++;

  truth.result = (StkUnwindResult){ stepper.n_callers + 1 };
  truth.frames[0] = registers.values[STK_UNWIND_PC];
  for (guint i = 0; i < stepper.n_callers; i++)
    truth.frames[i + 1] = stepper.callers[stepper.n_callers - 1 - i].listed;

  /* As perf gives it: nothing below sp, and nothing of another stack. */
  copy = (StkUnwindStack){
    (void *) sp, sp, stepper.is_on_other_stack ? 0 : stepper.stack.address + stepper.stack.size - sp
  };
  trace_take (&trace, &stepper.space->unwinder, &registers, &copy);
  check ("copy", &trace, 0, &truth, !stepper.is_on_other_stack);

  trace_take (&trace, &stepper.live, &registers, &stepper.stack);
  check ("live", &trace, 0, &truth, !stepper.has_no_loaded_cfi);

  /* This handler and the trampoline come first. */
  stk_unwind_registers_from_here (&registers);
  trace_take (&trace, &stepper.live, &registers, &stepper.stack);
  check ("through the signal", &trace, 2, &truth, !stepper.has_no_loaded_cfi);
  trap_end_handler ();
}

static inline __attribute__ ((always_inline)) void
note_callers (uint64_t coroutine_root)
{
  unw_context_t context;
  unw_cursor_t cursor;
  Caller callers[MAX_FRAMES];
  gboolean follows_trampoline = FALSE;
  guint n = 0;

  unw_getcontext (&context);
  unw_init_local (&cursor, &context);
  while ((n == 0 || callers[n - 1].pc != coroutine_root) && unw_step (&cursor) > 0)
    {
      Caller *caller = &callers[n++];

      unw_get_reg (&cursor, UNW_REG_IP, &caller->pc);
      unw_get_reg (&cursor, UNW_REG_SP, &caller->sp);
      caller->listed = caller->pc - (caller->pc != coroutine_root);

      /* libunwind says this of the interrupted frame, but on aarch64 of the trampoline. */
      if (STK_ARCH_HAS_LINK_REGISTER ? follows_trampoline
                                     : n > 1 && unw_is_signal_frame (&cursor) > 0)
        {
          caller[0].listed = caller[0].pc;
          caller[-1].listed = caller[-1].pc;
        }
      follows_trampoline = unw_is_signal_frame (&cursor) > 0;
    }

  stepper.n_callers = n;
  for (guint i = 0; i < n; i++)
    stepper.callers[i] = callers[n - 1 - i];
}

static __attribute__ ((noipa)) void
step_through_scene (uint64_t coroutine_root)
{
  note_callers (coroutine_root);
  stepper.last_sp = 0;
  trap_prepare ();
  trap_switch (true);
  stepper.scene ();
  trap_switch (false);
  stepper.last_pc = 0;
}

static void
begin (void (*scene) (void))
{
  struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

  memset (&stepper, 0, sizeof stepper);
  stepper.scene = scene;
  stepper.space = space_new (getpid ());
  stepper.live = live_unwinder (g_new0 (StkUnwindCache, 1));
  stepper.stack = live_stack ();
  sigaction (SIGTRAP, &action, NULL);
}

static void
finish (guint min_steps)
{
  g_test_message ("%u instructions", stepper.n_steps);
  g_assert_cmpuint (stepper.n_wrong, ==, 0);
  g_assert_cmpuint (stepper.n_steps, >=, min_steps);
  space_free (stepper.space);
  g_free (stepper.live.cache);
}

static void *
open_scenes (const char *variant)
{
  g_autofree char *path = g_strdup_printf ("tests/unwind/libscenes-%s.so", variant);
  void *library = dlopen (stk_test_built (path), RTLD_LAZY);

  g_assert_nonnull (library);
  return library;
}

static void
test_scenes (gconstpointer variant)
{
  void *library = open_scenes (variant);

  begin (dlsym (library, "scenes_play"));
  stepper.has_no_loaded_cfi = g_str_equal (variant, "debug-frame");
  step_through_scene (0);
  finish (2000);
  dlclose (library);
}

static struct link_map *startup_library;

/* .init, .fini and the C runtime's constructor and destructor have no CFI. */
static void
play_startup_code (void)
{
  for (const Elf64_Dyn *entry = startup_library->l_ld; entry->d_tag != DT_NULL; entry++)
    {
      uintptr_t address = startup_library->l_addr + entry->d_un.d_ptr;

      if (entry->d_tag == DT_INIT || entry->d_tag == DT_FINI)
        ((void (*) (void)) address) ();
      else if (entry->d_tag == DT_INIT_ARRAY || entry->d_tag == DT_FINI_ARRAY)
        (*(void (**) (void)) address) ();
    }
}

static void
test_startup_code (void)
{
  void *library = open_scenes ("plain");

  g_assert_cmpint (dlinfo (library, RTLD_DI_LINKMAP, &startup_library), ==, 0);
  begin (play_startup_code);
  step_through_scene (0);
  finish (100);
  dlclose (library);
}

static void
step_in_handler (int number)
{
  step_through_scene (0);
}

static void
test_signal_handler (gconstpointer on_other_stack)
{
  struct sigaction action = { .sa_handler = step_in_handler,
                              .sa_flags = on_other_stack ? SA_ONSTACK : 0 };
  g_autofree void *memory = g_malloc (OTHER_STACK_SIZE);
  stack_t stack = { .ss_sp = memory, .ss_size = OTHER_STACK_SIZE }, old_stack;
  void *library = open_scenes ("plain");

  begin (dlsym (library, "scenes_play"));
  stepper.is_on_other_stack = on_other_stack != NULL;
  sigaltstack (&stack, &old_stack);
  sigaction (SIGUSR1, &action, NULL);
  raise (SIGUSR1);
  sigaltstack (&old_stack, NULL);
  finish (2000);
  dlclose (library);
}

static void
step_in_coroutine (void)
{
  step_through_scene ((uintptr_t) __builtin_return_address (0));
}

static void
test_coroutine (void)
{
  g_autofree void *memory = g_malloc (OTHER_STACK_SIZE);
  void *library = open_scenes ("plain");
  ucontext_t coroutine, caller;

  begin (dlsym (library, "scenes_play"));
  stepper.is_on_other_stack = TRUE;
  getcontext (&coroutine);
  coroutine.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = OTHER_STACK_SIZE };
  coroutine.uc_link = &caller;
  makecontext (&coroutine, step_in_coroutine, 0);
  swapcontext (&caller, &coroutine);
  finish (2000);
  dlclose (library);
}

static gpointer
step_in_thread (gpointer data)
{
  stepper.stack = live_stack ();
  step_through_scene (0);
  return NULL;
}

static void
test_thread (void)
{
  void *library = open_scenes ("plain");

  begin (dlsym (library, "scenes_play"));
  g_thread_join (g_thread_new ("stepper", step_in_thread, NULL));
  finish (2000);
  dlclose (library);
}

int
main (int argc, char **argv)
{
  g_auto (GStrv) variants = g_strsplit (SCENE_VARIANTS, " ", -1);

  g_test_init (&argc, &argv, NULL);

  for (char **variant = variants; *variant != NULL; variant++)
    {
      g_autofree char *name = g_strconcat ("/unwind/stepping/built/", *variant, NULL);

      g_test_add_data_func (name, *variant, test_scenes);
    }
  g_test_add_func ("/unwind/stepping/startup-code", test_startup_code);
  g_test_add_data_func ("/unwind/stepping/signal-handler", NULL, test_signal_handler);
  g_test_add_data_func ("/unwind/stepping/signal-stack", "", test_signal_handler);
  g_test_add_func ("/unwind/stepping/coroutine", test_coroutine);
  g_test_add_func ("/unwind/stepping/thread", test_thread);

  return g_test_run ();
}
