/* The kernel tells a user that a thread sleeps, but not why. This infers the reason from the system
 * call and the functions that made it.
 */
#pragma once

#include <sys/types.h>

#include "profile/builder.h"

/* A line of /proc/PID/task/TID/syscall. */
typedef struct
{
  gint64 number; /* -1 outside a system call, as in a page fault */
  guint64 arguments[6];
  guint64 sp;
  guint64 pc;
} StkSystemCall;

/* Returns FALSE for the line of a thread that is not asleep. */
gboolean stk_system_call_parse (const char *line, StkSystemCall *call);

StkThreadState stk_wait_reason_find (
    const StkSystemCall *call, pid_t pid, pid_t tid, StkBuilder *builder, StkStackId stack);
