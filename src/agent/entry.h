/* The agent must not record its own work, nor miss that it runs in a new thread or process, which
 * libc doesn't always say. So all recording happens between entering and leaving, and entering
 * notices the newcomer.
 */
#pragma once

#include "agent/writer.h"

#pragma GCC visibility push(hidden)

/* Prepares for the first entry, which begins the process's image. */
void stk_agent_open (void);
void stk_agent_adopt_thread (StkWriter *writer, const uint64_t *inherited);
/* Stops recording in this process and all that it starts. @reason is an StkRefusal. */
void stk_agent_withdraw (StkWriter *writer, uint32_t reason);

static inline StkWriter *
stk_agent_enter_up_to (uint32_t max_depth, const uint64_t *inherited)
{
  StkAgentThread *thread = &stk_agent_thread;
  StkWriter *writer;
  uint64_t image;

  if (STK_UNLIKELY (thread->depth >= max_depth || stk_agent.image == NULL))
    return NULL;

  writer = &thread->writers[thread->depth++];
  atomic_signal_fence (memory_order_seq_cst);
  image = atomic_load_explicit (stk_agent.image, memory_order_relaxed);
  if (STK_UNLIKELY (image == 0 || image != thread->image))
    stk_agent_adopt_thread (writer, inherited);
  return writer;
}

/* Returns NULL if the thread is inside the agent already, or the agent has yet to start. */
static inline StkWriter *
stk_agent_enter (void)
{
  return stk_agent_enter_up_to (1, NULL);
}

/* For signal handlers: also succeeds if the signal interrupted the agent, with a second writer. */
static inline StkWriter *
stk_agent_enter_nested (void)
{
  return stk_agent_enter_up_to (2, NULL);
}

static inline void
stk_agent_leave (StkWriter *writer)
{
  if (STK_UNLIKELY (stk_agent_thread.has_exited))
    stk_writer_close (writer);
  atomic_signal_fence (memory_order_seq_cst);
  stk_agent_thread.depth--;
}

/* Lets the agent notice a new thread or process now. */
static inline void
stk_agent_enter_and_leave (void)
{
  StkWriter *writer = stk_agent_enter_nested ();

  if (writer != NULL)
    stk_agent_leave (writer);
}

/* Whether this is a process of its own that runs in its parent's memory. It costs a system call. */
static inline bool
stk_agent_is_vfork_child (void)
{
  long pid = stk_syscall (SYS_getpid);

  /* Any other fork is noticed by entering. */
  if (pid > 0 && pid != stk_agent.pid)
    stk_agent_enter_and_leave ();
  return pid > 0 && pid != stk_agent.pid;
}

#pragma GCC visibility pop
