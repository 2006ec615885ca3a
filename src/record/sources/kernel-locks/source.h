/* The event source for contention inside the kernel. */
#pragma once

#include "record/session/permissions.h"
#include "record/sources/source.h"

extern const StkSourceClass stk_kernel_locks_source_class;

/* What keeps this user from recording it, if anything. */
StkObstacle stk_kernel_locks_check (void);
