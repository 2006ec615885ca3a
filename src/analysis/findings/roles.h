/* The costliest function of `cc1` or `sha256sum` is no use to someone who only ran it. For them the
 * thing to change is a line of their script or build, or their own function that started it. So
 * each process has a role, which says what a finding about its time names.
 */
#pragma once

#include "profile/profile.h"

typedef enum
{
  STK_ROLE_PROGRAM, /* its own functions */
  STK_ROLE_DRIVER,  /* a shell or a build tool: its script, or the commands that it runs */
  STK_ROLE_COMMAND, /* run by a driver: its command line */
  STK_ROLE_ERRAND,  /* run by a program: the function that waited for it */
} StkRole;

/* The StkRole of each process. They last as long as the profile. */
const guint8 *stk_process_roles_get (const StkProfile *profile);

static inline StkRole
stk_thread_get_role (const StkProfile *profile, const guint8 *roles, StkThreadId thread)
{
  return roles[profile->threads[thread].process];
}

gboolean stk_process_is_shell (const StkProfile *profile, StkProcessId process);
/* Such as make, but not a compiler, which runs its own parts. */
gboolean stk_process_is_build_tool (const StkProfile *profile, StkProcessId process);
/* The name of the file that a shell runs, without its folder. NULL for any other process. */
char *stk_process_dup_script (const StkProfile *profile, StkProcessId process);
