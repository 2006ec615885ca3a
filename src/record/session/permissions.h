/* What this machine lets this user record, and why not more. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Static, translated text. The reason is a clause, and the remedy a sentence. Both are NULL where
 * nothing is in the way.
 */
typedef struct
{
  const char *reason;
  const char *remedy;
  gboolean yields_to_root;
} StkObstacle;

typedef enum
{
  STK_PERF_OWN_PROCESSES,
  STK_PERF_KERNEL_STACKS,
  STK_PERF_ALL_PROCESSES,
} StkPerfScope;

/* These try it out. */
StkObstacle stk_permissions_check_perf (StkPerfScope scope);
StkObstacle stk_permissions_check_attaching (void);
StkObstacle stk_permissions_check_schedstat (void);

/* Why perf_event_open failed with the errno @code. */
StkObstacle stk_permissions_explain_perf (StkPerfScope scope, int code);
/* Why a thread's system call or memory could not be read. */
StkObstacle stk_permissions_explain_tracing (void);

/* Checks that @pid may be attached to. Given a thread's id, it changes that to its process's. */
gboolean stk_permissions_check_process (pid_t *pid, GError **error);

/* Sets STK_ERROR_DENIED: "@what: reason. Remedy." */
void stk_obstacle_set_error (const StkObstacle *self, const char *what, GError **error);
