/* Finds programs that a recorded process has started behind the agent's back. */
#pragma once

#include "record/session/session.h"

typedef struct _StkStrays StkStrays;

StkStrays *stk_strays_new (void);
void stk_strays_free (StkStrays *self);

/* Call it at each poll. @images_by_pid holds the living StkImages. Returns the name of a program
 * that is newly known to lack the agent, or NULL.
 */
char *stk_strays_find (StkStrays *self, StkSession *session, GHashTable *images_by_pid);
