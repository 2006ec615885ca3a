#include "agent/wakeups/wakeups.h"

#include "agent/locks/sites.h"
#include "agent/sampler/bursts.h"

#define MIN_SLEEP_NS 1500
/* Writing takes longer than reading, and a descriptor that is polled for room mostly has some. */
#define MIN_OUTPUT_SLEEP_NS 50000
/* A wait this long weighs too much to do with a borrowed stack. */
#define LONG_WAIT_NS 2000000
/* Further from its thread's top, a stack is a coroutine's or a signal handler's. */
#define MAX_STACK_SIZE (8 << 20)

/* Handlers write to pipes, and may run on a stack that has no room for unwinding. */
static bool
is_on_own_stack (void)
{
  uintptr_t here = (uintptr_t) __builtin_frame_address (0);

  return here > stk_agent_thread.stack_floor && stk_agent_thread.stack_top - here < MAX_STACK_SIZE;
}

static StkStackKey
get_stack (StkWriter *writer, const void *caller, uint64_t since_ns, uint64_t now_ns)
{
  if (caller == NULL || !is_on_own_stack ())
    return 0;
  if (now_ns - since_ns >= LONG_WAIT_NS)
    return stk_writer_capture_stack (writer);
  return stk_site_get_stack (writer, STK_SITE_WAKING, caller, now_ns).key;
}

static void
send_message (StkWriter *writer, uint16_t kind, StkWakeupMessage body, uint64_t now_ns)
{
  StkWakeupMessage *message = stk_writer_begin (writer, kind, body.header.value, sizeof *message);

  if (message == NULL)
    return;
  message->object = body.object;
  message->stack = body.stack;
  message->since_ns = body.since_ns;
  stk_writer_send_at (writer, &message->header, now_ns);
}

uint64_t
stk_wakeups_post_at (uint64_t object, unsigned flags, const void *caller, uint64_t time_ns)
{
  StkWriter *writer = stk_agent_records (STK_FEATURE_WAKEUPS) ? stk_agent_enter () : NULL;
  StkWakeupMessage body = { { .value = flags }, object, 0, time_ns };
  uint64_t now_ns;

  if (writer == NULL)
    return 0;

  now_ns = stk_clock_read_unfenced_ns (&stk_agent.clock);
  body.stack = get_stack (writer, caller, now_ns, now_ns);
  /* After any message that the stack needed. */
  now_ns = stk_clock_read_unfenced_ns (&stk_agent.clock);
  body.since_ns = time_ns != 0 ? time_ns : now_ns;
  send_message (writer, STK_MESSAGE_POST, body, now_ns);
  stk_agent_leave (writer);
  return now_ns;
}

uint64_t
stk_wakeups_post (uint64_t object, unsigned flags, const void *caller)
{
  return stk_wakeups_post_at (object, flags, caller, 0);
}

void
stk_wakeups_end_wait (uint64_t object, unsigned how, const void *caller, uint64_t begin_ns)
{
  StkWakeupMessage body = { { .value = how }, object, 0, begin_ns };
  StkWriter *writer;
  uint64_t now_ns;

  if (begin_ns == 0 || (now_ns = stk_wakeups_begin ()) == 0
      || (now_ns - begin_ns < (how & STK_WOKEN_OUTPUT ? MIN_OUTPUT_SLEEP_NS : MIN_SLEEP_NS)
          && (how & STK_WOKEN_KIND_MASK) <= STK_WOKEN_SEMAPHORE)
      || (writer = stk_agent_enter ()) == NULL)
    return;

  body.stack = get_stack (writer, caller, begin_ns, now_ns);
  send_message (writer, STK_MESSAGE_WOKEN, body, stk_agent_now_ns ());
  stk_sampler_catch_up (writer, body.stack, now_ns);
  stk_agent_leave (writer);
}

/* Odd numbers are the address of no lock and no thread. */
static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  static _Atomic uint64_t n_created;
  uint64_t object = 2 * n_created++ + 1;

  stk_wakeups_post (object, 0, (const void *) object);
  return object;
}

static void
thread_start (StkWriter *writer, uint64_t inherited)
{
  if (inherited != 0 && stk_agent_records (STK_FEATURE_WAKEUPS))
    {
      uint64_t now_ns = stk_agent_now_ns ();

      send_message (writer, STK_MESSAGE_WOKEN,
                    (StkWakeupMessage){ { .value = STK_WOKEN_START }, inherited, 0, now_ns },
                    now_ns);
    }
}

static void
thread_exit (StkWriter *writer)
{
  if (stk_agent_records (STK_FEATURE_WAKEUPS))
    {
      uint64_t now_ns = stk_agent_now_ns ();

      send_message (writer, STK_MESSAGE_POST,
                    (StkWakeupMessage){ { .value = STK_POST_END }, pthread_self (), 0, now_ns },
                    now_ns);
    }
}

const StkAgentHooks stk_wakeups_hooks = {
  .feature = STK_FEATURE_WAKEUPS,
  .thread_create = thread_create,
  .thread_start = thread_start,
  .thread_exit = thread_exit,
};
