/* A service is seldom one process: its master has workers, and those have helpers. Attaching takes
 * the processes that were named, and all that descend from them.
 */
#pragma once

#include "record/session/options.h"

/* Returns pid_t, parents before their children. The recorder and its own children are left out. */
GArray *stk_attach_list_processes (const StkRecordOptions *options);
