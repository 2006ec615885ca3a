/* A process in a sandbox knows itself by ids of its own pid namespace, in which many may be pid 1.
 * These find the ids that the recorder knows it by. They read /proc, and give 0 for a task that has
 * ended.
 */
#pragma once

#include "record/session/session.h"
#include "record/sources/agent/reader.h"

/* @images_by_pid has the processes that are known to hold an image. */
pid_t stk_namespace_find_process (StkSession *session,
                                  const StkRingOwner *owner,
                                  GHashTable *images_by_pid);
pid_t stk_namespace_find_thread (pid_t pid, pid_t inner_tid);
