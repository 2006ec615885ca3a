#include "agent/heap/leaks.h"

#include "agent/heap/allocator.h"
#include "agent/heap/interrupt.h"
#include "agent/heap/live-set.h"
#include "agent/heap/pause.h"
#include "agent/sandbox.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/mman.h>

/* Main and its callees never take as few frames to exit. */
#define MAX_EXIT_FRAMES 16

extern void *__libc_stack_end;

static struct
{
  __typeof__ (mmap) *mmap;
  __typeof__ (munmap) *munmap;
  __typeof__ (mremap) *mremap;
} real;

static const void *libc;
static uint32_t thread_state_offset;
static bool is_checkable;

static void
resolve (void)
{
  /* For debuggers: a field's bits, count and offset. */
  const uint32_t *field = stk_agent_find_next ("_thread_db_pthread_cancelhandling", NULL);

  thread_state_offset = field != NULL ? field[2] : 0;
  libc = stk_agent_find_object ((uintptr_t) stk_agent_find_next ("__errno_location", NULL));
  STK_RESOLVE (real, mmap);
  STK_RESOLVE (real, munmap);
  STK_RESOLVE (real, mremap);
}

static void
send_range (StkWriter *writer, uint16_t kind, uint32_t value, StkAddressRange range, uint64_t stack)
{
  StkRangeMessage *message = stk_writer_begin (writer, kind, value, sizeof *message);

  if (message == NULL)
    return;
  message->range = range;
  message->stack = stack;
  stk_writer_send (writer, &message->header);
}

static void
report_mapping (uint16_t kind, StkMappingKind mapping_kind, const void *start, size_t size)
{
  size_t page = stk_arch_get_page_size ();
  StkWriter *writer;

  if (!is_checkable || start == MAP_FAILED || !stk_agent_records (STK_FEATURE_HEAP)
      || (writer = stk_agent_enter_nested ()) == NULL)
    return;
  send_range (writer, kind, mapping_kind,
              (StkAddressRange){ (uintptr_t) start, ((uintptr_t) start + size + page - 1) & -page },
              kind == STK_MESSAGE_LEAKS_MAP && mapping_kind != STK_MAPPING_PLACED
                  ? stk_writer_capture_stack (writer)
                  : 0);
  stk_agent_leave (writer);
}

/* The header may give either name to mmap(). */
STK_EXPORT __typeof__ (mmap) wrap_mmap __asm__("mmap");
STK_EXPORT __typeof__ (mmap) wrap_mmap64 __asm__("mmap64") __attribute__ ((alias ("mmap")));

/* An allocator maps memory as it sets itself up, so these must not start the agent. */
void *
wrap_mmap (void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
  void *start =
      real.mmap != NULL
          ? real.mmap (addr, len, prot, flags, fd, offset)
          : (void *) stk_set_errno (stk_syscall (SYS_mmap, addr, len, prot, flags, fd, offset));

  report_mapping (STK_MESSAGE_LEAKS_MAP,
                  start == addr || (prot & PROT_EXEC) ? STK_MAPPING_PLACED
                  : (flags & MAP_ANONYMOUS)           ? STK_MAPPING_ANONYMOUS
                                                      : STK_MAPPING_FILE,
                  start, len);
  return start;
}

STK_EXPORT int
munmap (void *addr, size_t len)
{
  report_mapping (STK_MESSAGE_LEAKS_UNMAP, 0, addr, len);
  return real.munmap != NULL ? real.munmap (addr, len)
                             : (int) stk_set_errno (stk_syscall (SYS_munmap, addr, len));
}

STK_EXPORT void *
mremap (void *addr, size_t old_len, size_t new_len, int flags, ...)
{
  va_list arguments;
  void *wanted;
  void *start;

  va_start (arguments, flags);
  wanted = flags & ~MREMAP_MAYMOVE ? va_arg (arguments, void *) : NULL;
  va_end (arguments);

  report_mapping (STK_MESSAGE_LEAKS_UNMAP, 0, addr, old_len);
  start = real.mremap != NULL ? real.mremap (addr, old_len, new_len, flags, wanted)
                              : (void *) stk_set_errno (
                                  stk_syscall (SYS_mremap, addr, old_len, new_len, flags, wanted));
  report_mapping (STK_MESSAGE_LEAKS_MAP,
                  wanted != NULL ? STK_MAPPING_PLACED : STK_MAPPING_ANONYMOUS, start, new_len);
  return start;
}

/* A flag in the size before the block says so. */
bool
stk_leaks_is_mapped (const void *block)
{
  return is_checkable && (((const size_t *) block)[-1] & 2);
}

static void
send_layout (StkWriter *writer)
{
  uintptr_t region = (uintptr_t) stk_agent.region;
  StkLayoutMessage *message;
  StkAgentRange own = stk_agent_get_range_table ();

  is_checkable =
      stk_allocator_get_kind () == STK_ALLOCATOR_WRAPPED && stk_allocator_contains (libc);
  message = stk_writer_begin (writer, STK_MESSAGE_LEAKS_LAYOUT, is_checkable, sizeof *message);
  if (message == NULL)
    return;
  message->malloc_code = (uintptr_t) libc;
  message->live_levels = stk_live_get_levels ();
  message->library = (StkAddressRange){ (uintptr_t) __ehdr_start, (uintptr_t) _end };
  message->region = (StkAddressRange){ region, region + stk_agent.region_size };
  message->own_ranges = (StkAddressRange){ own.start, own.end };
  message->thread_state_offset = thread_state_offset;
  stk_writer_send (writer, &message->header);
  if (stk_is_sandboxed)
    stk_writer_send_simple (writer, STK_MESSAGE_LEAKS_SANDBOXED, 0, NULL);
}

static void check_before_death (const ucontext_t *context);

static void
start_process (StkWriter *writer)
{
  send_layout (writer);
  if (is_checkable && !stk_is_sandboxed && stk_agent_records (STK_FEATURE_HEAP))
    stk_interrupt_start (check_before_death);
}

static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  StkWriter *writer = is_checkable ? stk_agent_enter () : NULL;
  StkStackKey creator;

  if (writer == NULL)
    return 0;
  creator = stk_writer_capture_stack (writer);
  stk_agent_leave (writer);
  return creator;
}

static void
thread_start (StkWriter *writer, uint64_t creator)
{
  if (!is_checkable)
    return;
  if (!stk_agent_records (STK_FEATURE_SAMPLER))
    stk_pause_claim_signal ();
  if (creator != 0)
    send_range (writer, STK_MESSAGE_LEAKS_THREAD, 0,
                (StkAddressRange){ (uintptr_t) pthread_self () }, creator);
}

/* Then the frames of exit() lie where main's were, and what those left behind is no root. */
static bool
has_main_returned (StkWriter *writer, const StkUnwindRegisters *registers)
{
  const void *loader = stk_agent_find_object (_r_debug.r_brk);
  StkFrames frames = stk_writer_unwind (writer, registers, false);

  if (stk_agent_thread.tid != stk_agent.pid || frames.is_cut || frames.count < 2
      || frames.count > MAX_EXIT_FRAMES)
    return false;
  for (uint32_t i = 0; i + 1 < frames.count; i++)
    {
      const void *object = stk_agent_find_object (frames.addresses[i]);

      if (object != libc && object != loader)
        return false;
    }
  return true;
}

static bool
is_check_wanted (void)
{
  const StkLeakControl *control = &stk_agent.region->heap.leaks;

  return control->checks_children || control->command_pid == (uint32_t) stk_agent.pid;
}

static void
wait_for_check (StkWriter *writer, bool is_wanted, StkThreadRoots roots, bool is_interrupted)
{
  const StkRing *ring = stk_writer_get_ring (writer);
  StkPauseWait wait = { 0 };
  StkExitMessage *message;
  _Atomic uint8_t *is_waiting;

  if (ring == NULL
      || (message = stk_writer_begin (writer, STK_MESSAGE_LEAKS_EXIT, is_wanted, sizeof *message))
             == NULL)
    return;

  if (is_wanted)
    stk_pause_claim_signal ();
  is_waiting = &stk_agent.region->heap.leaks.is_waiting[ring - stk_agent.region->rings];
  *is_waiting = is_wanted;
  message->roots = roots;
  message->is_interrupted = is_interrupted;
  stk_writer_send (writer, &message->header);
  if (is_wanted)
    {
      stk_agent.region->bell++;
      stk_syscall (SYS_futex, &stk_agent.region->bell, FUTEX_WAKE, 1);
    }
  while (*is_waiting)
    if (!stk_pause_wait (&wait))
      *is_waiting = false;
}

static __attribute__ ((noinline)) void
check_at_exit (StkWriter *writer, uintptr_t sp)
{
  bool is_wanted = is_check_wanted ();
  StkUnwindRegisters registers;

  stk_unwind_registers_from_here (&registers);
  if (is_wanted && has_main_returned (writer, &registers))
    sp = (uintptr_t) __libc_stack_end;
  wait_for_check (writer, is_wanted, (StkThreadRoots){ sp, (uintptr_t) pthread_self () }, false);
}

static void
check_before_death (const ucontext_t *context)
{
  StkWriter *writer;

  if (!stk_agent_records (STK_FEATURE_HEAP) || (writer = stk_agent_enter_nested ()) == NULL)
    return;
  wait_for_check (writer, is_check_wanted (), stk_pause_get_roots (context), true);
  stk_agent_leave (writer);
}

static void
process_exit (StkWriter *writer)
{
  volatile char here = 0;

  if (!is_checkable || !stk_agent_records (STK_FEATURE_HEAP))
    return;
  /* This puts the callers' registers on the stack, above here. */
  __builtin_unwind_init ();
  check_at_exit (writer, (uintptr_t) &here);
  (void) here;
}

void
stk_leaks_before_quick_exit (void)
{
  StkWriter *writer;

  if (!is_checkable || stk_agent.pid != stk_syscall (SYS_getpid)
      || (writer = stk_agent_enter_nested ()) == NULL)
    return;
  process_exit (writer);
  stk_agent_leave (writer);
}

static void
before_sandbox (StkWriter *writer)
{
  stk_interrupt_stop ();
  if (!stk_sandbox_will_allow (SYS_rt_sigreturn, 0, 0, 0, 0, 0))
    stk_writer_send_simple (writer, STK_MESSAGE_LEAKS_SANDBOXED, 0, NULL);
}

const StkAgentHooks stk_leaks_hooks = {
  .resolve = resolve,
  .feature = STK_FEATURE_HEAP,
  .start = start_process,
  .fork_child = send_layout,
  .thread_create = thread_create,
  .thread_start = thread_start,
  .process_exit = process_exit,
  .before_sandbox = before_sandbox,
};
