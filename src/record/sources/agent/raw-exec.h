/* A program that is started by a bare execve instruction, as Go's children are, lacks the agent,
 * and nobody says so. This finds such programs among the recording's processes.
 */
#pragma once

#include "record/session/session.h"

typedef struct _StkRawExecs StkRawExecs;

StkRawExecs *stk_raw_execs_new (void);
void stk_raw_execs_free (StkRawExecs *self);

/* Call it at each poll. @images_by_pid holds the living StkImages. Returns the name of a program
 * that is newly known to lack the agent, or NULL.
 */
char *stk_raw_execs_find (StkRawExecs *self, StkSession *session, GHashTable *images_by_pid);
