/* Many parts of the agent have to hear of a start, a fork or a new thread, while the code that
 * notices those must not depend on them. So each part has a table of hooks, listed in hooks.c.
 */
#pragma once

#include "agent/state.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

#define STK_MAX_PARTS 24

/* Any hook may be NULL. Those with a writer run inside the agent. */
typedef struct
{
  /* Always runs, once, before any other. It finds the functions that the part wraps. */
  void (*resolve) (void);

  StkFeatureId feature;
  bool works_without_recorder;

  /* The others run only with that, or if the recorder asked for the feature, be it gone since. */
  void (*start) (StkWriter *writer);
  /* In a new process, before thread_start for its one thread. That is at once after fork(), and at
   * the first entry after _Fork() or a raw clone. Writers and status blocks are new.
   */
  void (*fork_child) (StkWriter *writer);
  /* In the creating thread. The result is the new thread's @inherited. */
  uint64_t (*thread_create) (const pthread_attr_t *attributes);
  /* In each thread, the first included, before its own code. A thread that libc made for itself
   * gets it at its first entry. @inherited is 0 unless thread_create ran.
   */
  void (*thread_start) (StkWriter *writer, uint64_t inherited);
  /* In the last round of the thread's key destructors; wrappers may still be called afterwards. */
  void (*thread_exit) (StkWriter *writer);
  /* During exit(), in the thread that called it. Other threads and destructors still run. */
  void (*process_exit) (StkWriter *writer);
  /* The process is about to replace its program, and goes on only if that fails. */
  void (*before_exec) (StkWriter *writer);
  /* A stack has led into a loaded object, with this ELF header, for what may be the first time. */
  void (*object_found) (StkWriter *writer, const void *header);
  /* A library has been relocated, and its constructors are about to run. */
  void (*library_loading) (StkWriter *writer, const void *header);
  /* The process has a known runtime: after start, or at any later time, even in a signal handler.
   */
  void (*runtime_found) (StkWriter *writer);
  /* Between start and thread_start, and after a dlopen(): stk_bare_calls_get() has news. */
  void (*code_loaded) (StkWriter *writer);
  /* A seccomp filter is about to come, which stk_sandbox_will_allow() knows. */
  void (*before_sandbox) (StkWriter *writer);
} StkAgentHooks;

/* Both end with NULL. The second has those whose hooks run in this process. */
extern const StkAgentHooks *const stk_agent_all_parts[STK_MAX_PARTS];
extern const StkAgentHooks *stk_agent_parts[STK_MAX_PARTS];

#define STK_FOR_EACH_HOOK(hook)                                                                    \
  for (int part = 0; stk_agent_parts[part] != NULL; part++)                                        \
    if (stk_agent_parts[part]->hook != NULL)

#define STK_RUN_HOOKS(hook, writer)                                                                \
  STK_FOR_EACH_HOOK (hook)                                                                         \
  stk_agent_parts[part]->hook (writer)

#pragma GCC visibility pop
