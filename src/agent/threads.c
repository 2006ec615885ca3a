/* Gives each new thread its entry into the agent, before any code of its own runs. */
#include "agent/agent.h"

#include <threads.h>

typedef struct
{
  void *(*function) (void *);
  void *argument;
  uint64_t inherited[STK_MAX_PARTS];
} Launch;

static struct
{
  __typeof__ (pthread_create) *pthread_create;
  int (*thrd_create) (thrd_t *thread, void *(*function) (void *), void *argument);
} real;

/* glibc's descriptor would hold this for the thread's life, and a leak check has to find it. */
static STK_THREAD_LOCAL void *volatile kept_argument;

static void
resolve (void)
{
  STK_RESOLVE (real, pthread_create);
  STK_RESOLVE (real, thrd_create);
}

static __attribute__ ((noinline)) void
announce_thread (Launch *launch)
{
  StkWriter *writer = stk_agent_enter_up_to (1, launch->inherited);

  if (writer != NULL)
    stk_agent_leave (writer);
  stk_scratch_give (launch);
}

/* It ends in a jump, so that no frame of the agent lies under the thread's own. */
static void *
run_thread (void *data)
{
  Launch *launch = data;
  void *(*function) (void *) = launch->function;
  void *argument = launch->argument;

  kept_argument = argument;
  announce_thread (launch);
  return function (argument);
}

static Launch *
prepare_launch (const pthread_attr_t *attributes, void *(*function) (void *), void *argument)
{
  StkWriter *writer;
  Launch *launch;

  stk_agent_start ();
  /* A fork that went unnoticed is dealt with while there is still one thread. */
  writer = stk_agent_enter ();
  if (writer != NULL)
    stk_agent_leave (writer);

  launch = stk_agent.region != NULL ? stk_scratch_take () : NULL;
  if (launch == NULL)
    return NULL;

  *launch = (Launch){ function, argument };
  STK_FOR_EACH_HOOK (thread_create)
    launch->inherited[part] = stk_agent_parts[part]->thread_create (attributes);
  return launch;
}

STK_EXPORT int
pthread_create (pthread_t *thread,
                const pthread_attr_t *attr,
                void *(*start_routine) (void *),
                void *arg)
{
  Launch *launch = prepare_launch (attr, start_routine, arg);
  int result;

  if (launch == NULL)
    return real.pthread_create (thread, attr, start_routine, arg);

  result = real.pthread_create (thread, attr, run_thread, launch);
  if (result != 0)
    stk_scratch_give (launch);
  return result;
}

/* The function's int comes back in the same register as a pointer would. */
STK_EXPORT int
thrd_create (thrd_t *thr, thrd_start_t func, void *arg)
{
  void *(*function) (void *) = (void *(*) (void *) ) (void (*) (void)) func;
  Launch *launch = prepare_launch (NULL, function, arg);
  int result = thrd_error;

  if (real.thrd_create != NULL)
    result = launch != NULL ? real.thrd_create (thr, run_thread, launch)
                            : real.thrd_create (thr, function, arg);
  if (result != thrd_success && launch != NULL)
    stk_scratch_give (launch);
  return result;
}

const StkAgentHooks stk_threads_hooks = {
  .resolve = resolve,
};
