#include "agent/entry.h"

#include "agent/environment.h"
#include "agent/hooks.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#define LAST_BUILT_IN_KEY 31

extern void *__libc_stack_end;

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
  if (is_thread_news_wanted ())
    stk_writer_send_name (writer, STK_MESSAGE_THREAD_END, 0);
  stk_agent_thread.has_exited = true;
  stk_writer_close (&stk_agent_thread.writers[1]);
  stk_agent_leave (writer);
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
stk_agent_open (void)
{
  create_exit_key ();
  if (stk_syscall (SYS_gettid) == stk_syscall (SYS_getpid))
    stk_agent_thread.stack_top = (uintptr_t) __libc_stack_end + sizeof (void *);
}

/* The clock stops too, as reading it may be what the program is about to forbid. */
void
stk_agent_withdraw (StkWriter *writer, uint32_t reason)
{
  /* Other threads may be in the middle of recording a block. */
  const uint64_t margin_ns = 1000000000;

  stk_agent_note_unseen_frees (margin_ns);
  stk_writer_send_name (writer, STK_MESSAGE_REFUSAL, reason);
  stk_agent.features = 0;
  stk_agent.clock.stopped_ns = stk_agent_now_ns ();
  stk_agent.clock.ns_per_tick = 0;
}

/* Asking /proc is among the dearest steps of a start. A process that goes on under its pid, or sees
 * its parent under the pid that that one knows, is in the same namespace.
 */
static uint64_t
find_pid_namespace (int32_t parent, int32_t known_pid, uint64_t known_namespace)
{
  struct stat status = { 0 };

  if (parent != 0 && known_pid > 1 && (known_pid == parent || known_pid == stk_agent.pid)
      && known_namespace > STK_UNNAMED_NAMESPACE)
    return known_namespace;
  if (stk_syscall (SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0) == 0)
    return status.st_ino;
  /* Without /proc, as in a chroot, it is the parent's, unless that has no pid here. */
  return stk_agent.pid == 1 || parent == 0 ? STK_UNNAMED_NAMESPACE : stk_agent.pid_namespace;
}

static void
begin_image (StkWriter *writer, bool is_fork)
{
  static uint64_t n_unrecorded_images;
  int32_t parent = stk_syscall (SYS_getppid);
  int32_t earlier_pid = is_fork ? stk_agent.pid : stk_handover.pid;

  stk_agent.pid = stk_syscall (SYS_getpid);
  if (stk_agent.region != NULL)
    {
      stk_agent.pid_namespace = find_pid_namespace (
          parent, earlier_pid, is_fork ? stk_agent.pid_namespace : stk_handover.pid_namespace);
      *stk_agent.image = atomic_fetch_add (&stk_agent.region->n_images, 1) + 1;
    }
  else
    *stk_agent.image = ++n_unrecorded_images;

  stk_agent_thread.image = *stk_agent.image;
  stk_writer_send_name (writer, is_fork ? STK_MESSAGE_FORKED : STK_MESSAGE_EXECUTED,
                        is_fork && parent != 0 ? earlier_pid : parent);

  if (is_fork)
    {
      STK_RUN_HOOKS (fork_child, writer);
    }
  else
    {
      STK_RUN_HOOKS (start, writer);
    }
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
    begin_image (writer, is_fork);
  else if (is_thread_news_wanted ())
    stk_writer_send_simple (writer, STK_MESSAGE_THREAD_START, 0, NULL);

  if (has_exit_key)
    pthread_setspecific (exit_key, (void *) 1);
  STK_FOR_EACH_HOOK (thread_start)
    stk_agent_parts[part]->thread_start (writer, inherited != NULL ? inherited[part] : 0);
}
