/* The kernel tells a user that a thread sleeps, but not why. This infers the reason from the system
 * call and the functions that made it.
 */
#pragma once

#include "base/procfs.h"
#include "profile/builder.h"

StkThreadState stk_wait_reason_find (
    const StkSystemCall *call, pid_t pid, pid_t tid, StkBuilder *builder, StkStackId stack);
