#include "agent/sampler/causes.h"

#include "agent/environment.h"
#include "agent/sampler/bursts.h"
#include "agent/sampler/timer.h"

#include <link.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Nothing tells where exec ends and the loader begins. But it takes less than this, and freeing the
 * old program less than that for each KiB.
 */
#define MAX_EXEC_NS 1000000
#define MAX_FREEING_NS_PER_KIB 100
/* Beside so much CPU time, a stack costs little. */
#define WORTH_A_STACK_NS 4000000
#define FIRST_EXITS 4
#define EXITS_PER_STACK 32
#define MAX_EXIT_SIZE 64 /* of the code of exit(), up to its one call */

static struct
{
  __typeof__ (fork) *fork;
} real;

/* The call of fork() that is in progress, and in a child the one that made it. */
static STK_THREAD_LOCAL StkStackKey forking_call;
static StkStackKey fork_call;
static bool is_forked;
static _Atomic StkStackKey thread_root;

void
stk_causes_resolve (void)
{
  STK_RESOLVE (real, fork);
}

void
stk_causes_fork_child (void)
{
  fork_call = forking_call;
  is_forked = true;
  thread_root = 0;
}

static void
drop_callees_of_exit (StkFrames *frames)
{
  for (uint32_t i = 0; i < frames->count; i++)
    if (frames->addresses[i] - (uintptr_t) exit < MAX_EXIT_SIZE)
      {
        frames->addresses += i;
        frames->count -= i;
        return;
      }
}

static StkStackKey
capture_call (StkWriter *writer, const void *function)
{
  StkUnwindRegisters registers;
  StkFrames frames;

  stk_unwind_registers_from_here (&registers);
  frames = stk_writer_unwind (writer, &registers, false);
  if (frames.addresses == NULL)
    return 0;

  if (function != NULL)
    stk_frames_prepend (&frames, (uintptr_t) function);
  else
    drop_callees_of_exit (&frames);
  return stk_writer_intern_stack (writer, &frames);
}

/* The key is this program's, so the recorder is told to keep it for another. */
static StkStackKey
share_call (const void *function)
{
  StkWriter *writer = stk_agent_records (STK_FEATURE_SAMPLER) ? stk_agent_enter () : NULL;
  StkSamplerCallMessage *message;
  StkStackKey call;

  if (writer == NULL)
    return 0;

  call = capture_call (writer, function);
  message = stk_writer_begin (writer, STK_MESSAGE_SAMPLER_CALL, 0, sizeof *message);
  if (message != NULL)
    {
      message->call = call;
      stk_writer_send (writer, &message->header);
    }
  stk_sampler_catch_up (writer, call, stk_agent_now_ns ());
  stk_agent_leave (writer);
  return call;
}

STK_EXPORT pid_t
fork (void)
{
  pid_t pid;

  stk_agent_start ();
  forking_call = share_call (real.fork);
  pid = real.fork ();
  forking_call = 0;
  return pid;
}

StkStartCause
stk_causes_find_for_spawn (const void *function)
{
  return (StkStartCause){ share_call (function), MAX_EXEC_NS };
}

StkStartCause
stk_causes_find_for_exec (const void *function)
{
  struct rusage usage = { 0 };
  uint64_t clock_ns;

  if (!stk_agent_records (STK_FEATURE_SAMPLER))
    return (StkStartCause){ 0 };

  clock_ns = stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  if (stk_agent_is_vfork_child ())
    return (StkStartCause){ share_call (function), clock_ns + MAX_EXEC_NS };

  stk_syscall (SYS_getrusage, RUSAGE_SELF, &usage);
  return (StkStartCause){ fork_call != 0 && clock_ns < WORTH_A_STACK_NS ? fork_call
                                                                        : share_call (function),
                          clock_ns + MAX_EXEC_NS + usage.ru_maxrss * MAX_FREEING_NS_PER_KIB };
}

static StkStackKey
intern_loader_entry (StkWriter *writer)
{
  const Elf64_Ehdr *loader = (const Elf64_Ehdr *) _r_debug.r_ldbase;
  uint64_t entry = loader != NULL ? (uintptr_t) loader + loader->e_entry : 0;

  return entry != 0 ? stk_writer_intern_stack (writer, &(StkFrames){ &entry, 1 }) : 0;
}

void
stk_causes_find_for_start (StkWriter *writer, StkSamplerStartMessage *start)
{
  if (start->header.value == STK_SAMPLER_NEW_PROGRAM)
    {
      start->cause = stk_handover.cause;
      if (start->cause.call == 0 || start->clock_ns > start->cause.until_ns + WORTH_A_STACK_NS / 2)
        start->root = intern_loader_entry (writer);
    }
  else if (start->creator != 0)
    {
      if (thread_root == 0)
        thread_root = stk_writer_capture_stack (writer);
      start->root = thread_root;
    }
  else if (stk_agent_thread.tid == stk_agent.pid)
    start->cause.call = fork_call;
}

static bool
is_turn_to_show_exit (const StkSamplerStopMessage *stop)
{
  uint64_t hash = is_forked;
  uint16_t n_exits;

  for (size_t i = 0; i < sizeof stop->name; i++)
    hash = stk_mix (hash, (uint8_t) stop->name[i]);
  n_exits = stk_agent.region->sampler.n_exits[hash % STK_N_EXIT_COUNTS]++;
  return n_exits < FIRST_EXITS || n_exits % EXITS_PER_STACK == 0;
}

StkStackKey
stk_causes_find_for_exit (StkWriter *writer,
                          const StkSamplerStopMessage *stop,
                          const void *function)
{
  return stop->clock_ns >= 2 * WORTH_A_STACK_NS || is_turn_to_show_exit (stop)
             ? capture_call (writer, function)
             : 0;
}
