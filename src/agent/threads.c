/* The start and the end of each thread. */
#include "agent/private.h"

#include <limits.h>
#include <threads.h>

#define LAST_BUILT_IN_KEY 31

extern void *__libc_stack_end;

typedef struct
{
  void *(*function) (void *);
  void *argument;
  uint64_t inherited[STK_N_FEATURES];
} Launch;

STK_THREAD_LOCAL StkAgentThread stk_agent_thread;

static struct
{
  __typeof__ (pthread_create) *pthread_create;
  int (*thrd_create) (thrd_t *thread, void *(*function) (void *), void *argument);
} real;

static pthread_key_t exit_key;
static bool has_exit_key;

static bool
is_thread_news_wanted (void)
{
  return stk_agent.region != NULL && stk_agent.region->wants_threads;
}

/* It asks for more rounds until the other keys have had their turn. */
static void
on_thread_exit (void *value)
{
  uintptr_t round = (uintptr_t) value;
  StkWriter *writer;

  if (round < PTHREAD_DESTRUCTOR_ITERATIONS)
    {
      pthread_setspecific (exit_key, (void *) (round + 1));
      return;
    }

  writer = stk_agent_enter ();
  if (writer == NULL)
    return;

  STK_RUN_HOOKS (thread_exit, writer);
  stk_exec_thread_exit ();
  if (is_thread_news_wanted ())
    stk_writer_send_name (writer, STK_MESSAGE_THREAD_END, 0);
  stk_agent_thread.has_exited = true;
  stk_writer_close (&stk_agent_thread.writers[1]);
  stk_agent_leave (writer);
}

void
stk_threads_resolve (void)
{
  STK_RESOLVE (real, pthread_create);
  STK_RESOLVE (real, thrd_create);
}

/* Programs use a key that they never created, which is 0, and expect no stranger's value there. So
 * ours is the last that can be set without allocating.
 */
static void
create_exit_key (void)
{
  pthread_key_t spare_keys[LAST_BUILT_IN_KEY];
  size_t n_spare = 0;

  while (pthread_key_create (&exit_key, on_thread_exit) == 0 && exit_key < LAST_BUILT_IN_KEY)
    spare_keys[n_spare++] = exit_key;
  has_exit_key = exit_key == LAST_BUILT_IN_KEY;
  while (n_spare > 0)
    pthread_key_delete (spare_keys[--n_spare]);
}

void
stk_threads_start (void)
{
  create_exit_key ();
  if (stk_syscall (SYS_gettid) == stk_syscall (SYS_getpid))
    stk_agent_thread.stack_top = (uintptr_t) __libc_stack_end + sizeof (void *);
}

void
stk_agent_adopt_thread (StkWriter *writer, const uint64_t *inherited)
{
  StkAgentThread *thread = &stk_agent_thread;
  bool is_fork = stk_agent.pid != 0;

  /* After a fork, these rings are the parent's. */
  for (size_t i = 0; i < STK_N_ELEMENTS (thread->writers); i++)
    thread->writers[i] =
        (StkWriter){ .frames = thread->writers[i].frames, .memo = thread->writers[i].memo };

  thread->tid = stk_syscall (SYS_gettid);
  /* Every thread but the first has its descriptor just above its stack. */
  if (thread->stack_top == 0)
    thread->stack_top = (uintptr_t) pthread_self ();
  if (thread->stack_low == 0)
    thread->stack_low = thread->stack_top;

  thread->image = *stk_agent.image;
  if (thread->image == 0)
    stk_agent_begin_image (writer, is_fork);
  else if (is_thread_news_wanted ())
    stk_writer_send_simple (writer, STK_MESSAGE_THREAD_START, 0, NULL);

  if (has_exit_key)
    pthread_setspecific (exit_key, (void *) 1);
  for (int id = 0; id < STK_N_FEATURES; id++)
    if (STK_HAS_HOOK (id, thread_start))
      stk_agent_hooks[id]->thread_start (writer, inherited != NULL ? inherited[id] : 0);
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
  for (int id = 0; id < STK_N_FEATURES; id++)
    if (STK_HAS_HOOK (id, thread_create))
      launch->inherited[id] = stk_agent_hooks[id]->thread_create (attributes);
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
