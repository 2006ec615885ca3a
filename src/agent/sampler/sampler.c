/* Each thread's timer, from its start to its end, and the samples.
 *
 * The kernel looks at CPU timers only on its tick, so a sample's weight is not the timer's interval
 * but what the thread's clock has gained since the last one.
 */
#include "agent/bare-calls.h"
#include "agent/heap/leaks.h"
#include "agent/runtime/runtime.h"
#include "agent/sampler/actions.h"
#include "agent/sampler/bursts.h"
#include "agent/sampler/causes.h"
#include "agent/sampler/sharing.h"
#include "agent/sampler/signal-stack.h"
#include "agent/sampler/timer.h"
#include "agent/sandbox.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The kernel's encoding of the calling thread's ticks: those in user mode, and all. */
#define CLOCK_THREAD_USER_TIME ((clockid_t) -3)
#define CLOCK_THREAD_TICKS ((clockid_t) -4)
/* A sample that is this late says little about where the time went. */
#define MAX_DELAY_NS 50000000
/* A script's deep stack can take longer than a tick, and the thread would then never get on. So it
 * runs this many times as long as a sample took, before the next.
 */
#define RUNNING_PER_SAMPLING 8
/* Ticks that fall at random hardly ever miss so much running. */
#define MAX_UNSAMPLED_NS 20000000
#define CATCH_UP_INTERVAL_NS 8000000

typedef struct
{
  int timer;
  uint64_t clock_ns; /* up to which its time has been reported */
  uint64_t user_clock_ns;
  uint64_t tick_clock_ns;
  uint64_t resume_clock_ns; /* until then it takes no sample; only with a runtime */
  uint64_t caught_up_ns;    /* not on its CPU clock */
} Thread;

static STK_THREAD_LOCAL Thread thread;
static uint64_t interval_ns;
static uint64_t agent_start_ns; /* on the first thread's clock */
static bool is_user_time_only;
static bool wants_kernel_time;
static bool is_forked;
static _Atomic bool is_forbidden;

static struct
{
  void (*_exit) (int status) __attribute__ ((noreturn));
} real;

static uint64_t
advance (uint64_t *last_ns, clockid_t clock)
{
  uint64_t now_ns = stk_timer_read_clock_ns (clock);
  uint64_t gain_ns = now_ns > *last_ns ? now_ns - *last_ns : 0;

  *last_ns += gain_ns;
  return gain_ns;
}

/* Ticks are too coarse to measure time, but they tell what part of it was in user mode. */
static double
advance_user_share (void)
{
  uint64_t user_ns = advance (&thread.user_clock_ns, CLOCK_THREAD_USER_TIME);
  uint64_t all_ns = advance (&thread.tick_clock_ns, CLOCK_THREAD_TICKS);

  return user_ns < all_ns ? (double) user_ns / (double) all_ns : 1;
}

static void
delete_timer (void)
{
  stk_timer_delete (thread.timer);
  thread.timer = 0;
}

/* A timer of the program's that expires on the same tick has its handler set up just before ours.
 * That handler has not run yet, so the time is that of the code beneath.
 */
static const ucontext_t *
skip_unstarted_handlers (const ucontext_t *context)
{
  const ucontext_t *beneath;

  while ((beneath = stk_arch_get_unstarted_context (context)) != NULL
         && stk_agent_is_readable ((uintptr_t) &beneath->uc_sigmask))
    context = beneath;
  return context;
}

/* A call that sets the mask is known by the size in its last argument. */
static bool
has_just_set_mask (const ucontext_t *context)
{
  StkArchCall call = stk_arch_get_call (context, stk_agent_is_readable);

  return call.has_returned && call.result == 0 && call.arguments[3] == sizeof (uint64_t)
         && (uint32_t) call.arguments[0] <= SIG_SETMASK;
}

static void
send_weight (StkWriter *writer, StkSampleMessage sample)
{
  StkSampleMessage *message =
      stk_writer_begin (writer, STK_MESSAGE_SAMPLE, sample.header.value, sizeof *message);

  if (message == NULL)
    return;
  sample.header = message->header;
  *message = sample;
  stk_writer_send (writer, &message->header);
}

static void
take_and_send_sample (StkWriter *writer, const ucontext_t *context, bool is_overhead)
{
  uint64_t weight_ns = advance (&thread.clock_ns, CLOCK_THREAD_CPUTIME_ID);
  double user_share = is_user_time_only || wants_kernel_time ? advance_user_share () : 1;

  if (is_user_time_only)
    weight_ns = (uint64_t) ((double) weight_ns * user_share);
  if (weight_ns > interval_ns + MAX_DELAY_NS && has_just_set_mask (context))
    {
      stk_writer_send_simple (writer, STK_MESSAGE_SAMPLER_TROUBLE, STK_SAMPLER_BLOCKED, NULL);
      return;
    }

  send_weight (
      writer,
      (StkSampleMessage){
          .header.value = is_overhead,
          .weight_ns = weight_ns,
          .kernel_ns = wants_kernel_time ? (uint64_t) ((double) weight_ns * (1 - user_share)) : 0,
          .stack = stk_writer_capture_context (writer, context),
      });
}

/* Perf's samples keep their own pace, and need no such help. */
void
stk_sampler_catch_up (StkWriter *writer, StkStackKey stack, uint64_t now_ns)
{
  uint64_t mask;

  if (now_ns - thread.caught_up_ns < CATCH_UP_INTERVAL_NS || thread.timer == 0 || stack == 0
      || wants_kernel_time || is_user_time_only || is_forbidden)
    return;

  thread.caught_up_ns = now_ns;
  if (stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID)
      < thread.clock_ns + interval_ns + MAX_UNSAMPLED_NS)
    return;

  mask = stk_change_mask (SIG_BLOCK, STK_OUR_SIGNALS);
  if (!(mask & STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL)))
    send_weight (writer, (StkSampleMessage){
                             .weight_ns = advance (&thread.clock_ns, CLOCK_THREAD_CPUTIME_ID),
                             .stack = stack });
  stk_change_mask (SIG_SETMASK, mask);
}

static void
send_sample (StkWriter *writer, const ucontext_t *context, bool is_overhead)
{
  uint64_t end_ns;

  if (thread.resume_clock_ns != 0
      && stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID) < thread.resume_clock_ns)
    return;

  take_and_send_sample (writer, context, is_overhead);
  if (stk_agent_runtime != NULL
      && (end_ns = stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID)) > thread.clock_ns)
    thread.resume_clock_ns = end_ns + RUNNING_PER_SAMPLING * (end_ns - thread.clock_ns);
}

static void
take_sample (const ucontext_t *context)
{
  bool is_overhead = stk_agent_thread.depth > 0;
  StkWriter *writer;

  if (!stk_agent_records (STK_FEATURE_SAMPLER))
    delete_timer ();
  if (thread.timer == 0 || (writer = stk_agent_enter_nested ()) == NULL)
    return;

  send_sample (writer, skip_unstarted_handlers (context), is_overhead);
  stk_agent_leave (writer);
}

/* The first expiry is anywhere in the interval, so that a short thread has its fair chance. */
static void
run_timer (void)
{
  uint64_t noise = stk_agent_now_ns () * 0x9e3779b97f4a7c15U >> 24;

  stk_timer_set (thread.timer, 1 + noise % interval_ns, interval_ns);
}

static void
send_start (StkWriter *writer, StkSamplerOrigin origin, StkStackKey creator)
{
  StkSamplerStartMessage start = { .header.value = origin, .creator = creator };
  StkSamplerStartMessage *message;

  advance (&thread.clock_ns, CLOCK_THREAD_CPUTIME_ID);
  if (is_user_time_only || wants_kernel_time)
    start.kernel_ns = (uint64_t) ((double) thread.clock_ns * (1 - advance_user_share ()));
  start.clock_ns = thread.clock_ns;
  start.agent_start_ns = stk_agent_thread.tid == stk_agent.pid ? agent_start_ns : 0;
  stk_causes_find_for_start (writer, &start);

  if ((message = stk_writer_begin (writer, STK_MESSAGE_SAMPLER_START, origin, sizeof start))
      == NULL)
    return;
  start.header = message->header;
  *message = start;
  stk_writer_send (writer, &message->header);
}

/* @exit_function is what ends the process, unless that is exit(). */
static void
send_stop (StkWriter *writer, StkSamplerEnd end, const void *exit_function)
{
  uint64_t mask = stk_change_mask (SIG_BLOCK, STK_OUR_SIGNALS);
  uint64_t last_run_ns = advance (&thread.clock_ns, CLOCK_THREAD_CPUTIME_ID);
  bool is_late = last_run_ns > interval_ns + MAX_DELAY_NS;
  StkSamplerStopMessage stop = { .clock_ns = thread.clock_ns };
  StkSamplerStopMessage *message;

  stop.last_run_ns = thread.timer != 0 && !is_late && !is_forbidden ? last_run_ns : 0;
  stk_syscall (SYS_prctl, PR_GET_NAME, stop.name);
  if (end == STK_SAMPLER_PROCESS_ENDS && stk_agent_records (STK_FEATURE_SAMPLER))
    stop.exit = stk_causes_find_for_exit (writer, &stop, exit_function);

  if ((message = stk_writer_begin (writer, STK_MESSAGE_SAMPLER_STOP, end, sizeof stop)) != NULL)
    {
      stop.header = message->header;
      *message = stop;
      stk_writer_send (writer, &message->header);
    }
  if (is_late && (mask & STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL)))
    stk_writer_send_simple (writer, STK_MESSAGE_SAMPLER_TROUBLE, STK_SAMPLER_BLOCKED, NULL);
  stk_change_mask (SIG_SETMASK, mask);
}

static void
resolve (void)
{
  STK_RESOLVE (real, _exit);
  stk_actions_resolve ();
  stk_causes_resolve ();
  stk_signal_stack_resolve ();
}

static void
start (StkWriter *writer)
{
  const StkSamplerControl *control = &stk_agent.region->sampler;

  agent_start_ns = stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  interval_ns = control->interval_ns;
  is_user_time_only = control->is_user_time_only;
  wants_kernel_time = control->wants_kernel_time;
}

static void
fork_child (StkWriter *writer)
{
  agent_start_ns = stk_timer_read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  is_forked = true;
  stk_causes_fork_child ();
  stk_timers_fork_child ();
  stk_sharing_fork_child ();
}

static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  StkWriter *writer = stk_agent_enter ();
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
  bool is_first = stk_agent_thread.tid == stk_agent.pid;
  StkSamplerOrigin origin = is_first || creator != 0 ? STK_SAMPLER_NEW_TASK : STK_SAMPLER_RUNNING;

  thread = (Thread){ 0 };
  if (interval_ns == 0 || is_forbidden || stk_writer_get_ring (writer) == NULL)
    return;

  stk_actions_start ();
  if (stk_signal_stack_open () && stk_sharing_claim (take_sample))
    thread.timer = stk_timer_create (
        is_user_time_only ? CLOCK_THREAD_USER_TIME : CLOCK_THREAD_CPUTIME_ID, STK_SAMPLE_SIGNAL);
  if (thread.timer == 0)
    {
      bool is_allowed =
          stk_sandbox_will_allow (SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, 0, 0, 0, 0);

      stk_signal_stack_close ();
      stk_writer_send_simple (writer, STK_MESSAGE_SAMPLER_TROUBLE,
                              is_allowed ? STK_SAMPLER_NO_TIMER : STK_SAMPLER_SANDBOXED, NULL);
      return;
    }

  if (is_first)
    stk_sharing_start_reclaiming ();
  else
    stk_actions_start_relay ();
  stk_change_mask (SIG_UNBLOCK, STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL));
  send_start (writer, is_first && !is_forked ? STK_SAMPLER_NEW_PROGRAM : origin, creator);
  run_timer ();
}

static void
thread_exit (StkWriter *writer)
{
  send_stop (writer, STK_SAMPLER_THREAD_ENDS, NULL);
  delete_timer ();
  stk_signal_stack_close ();
}

/* The timer runs on, for the destructors that are still to come. */
static void
process_exit (StkWriter *writer)
{
  send_stop (writer, STK_SAMPLER_PROCESS_ENDS, NULL);
}

/* The kernel deletes the timers in exec, and drops their pending signals. */
static void
before_exec (StkWriter *writer)
{
  send_stop (writer, STK_SAMPLER_EXECUTES, NULL);
}

static void
stop_for_good (StkWriter *writer, StkSamplerTrouble trouble)
{
  if (!atomic_exchange (&is_forbidden, true) && stk_agent_records (STK_FEATURE_SAMPLER))
    stk_writer_send_simple (writer, STK_MESSAGE_SAMPLER_TROUBLE, trouble, NULL);
  stk_timers_stop_all ();
  stk_signal_stack_close ();
}

/* The handler's way out asks no filter. */
static void
before_sandbox (StkWriter *writer)
{
  bool may_sample =
      stk_sandbox_will_allow (SYS_rt_sigprocmask, SIG_SETMASK, 0, 0, 8, 0)
      && stk_sandbox_will_allow (SYS_rt_sigreturn, 0, 0, 0, 0, 0)
      && stk_sandbox_will_allow (SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, 0, 0, 0, 0);

  if (!may_sample || !stk_agent_records (STK_FEATURE_SAMPLER))
    stop_for_good (writer, STK_SAMPLER_SANDBOXED);
}

static void
code_loaded (StkWriter *writer)
{
  if (stk_bare_calls_get () & STK_BARE_SIGNAL_STACK)
    stop_for_good (writer, STK_SAMPLER_OWN_SIGNAL_STACK);
}

/* Shells and forked children leave this way, often before the recorder has read their clocks. */
STK_EXPORT void
_exit (int status)
{
  StkWriter *writer;

  stk_agent_start ();
  if (stk_agent_records (STK_FEATURE_SAMPLER) && stk_agent.pid == stk_syscall (SYS_getpid)
      && (writer = stk_agent_enter_nested ()) != NULL)
    {
      send_stop (writer, STK_SAMPLER_PROCESS_ENDS, real._exit);
      stk_agent_leave (writer);
    }
  stk_leaks_before_quick_exit ();
  real._exit (status);
}

STK_EXPORT void
_Exit (int status)
{
  _exit (status);
}

const StkAgentHooks stk_sampler_hooks = {
  .resolve = resolve,
  .feature = STK_FEATURE_SAMPLER,
  .start = start,
  .fork_child = fork_child,
  .thread_create = thread_create,
  .thread_start = thread_start,
  .thread_exit = thread_exit,
  .process_exit = process_exit,
  .before_exec = before_exec,
  .code_loaded = code_loaded,
  .before_sandbox = before_sandbox,
};
