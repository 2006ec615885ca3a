/* Translates the ids that a process in a sandbox knows itself by. A pid namespace is named by the
 * inode of /proc/PID/ns/pid. The searches read /proc, and give 0 for a task that has ended.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* An unknown namespace, 0, counts as the recorder's own. */
gboolean stk_namespace_is_own (guint64 pid_namespace);
pid_t stk_namespace_find_process (guint64 pid_namespace, pid_t inner_pid);
pid_t stk_namespace_find_thread (pid_t pid, pid_t inner_tid);
