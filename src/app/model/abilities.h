/* What this machine lets this user record, as `stoker check` tells it. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  gboolean available;
  gboolean needs_privilege; /* recording as root would lift the limit */
  char *explanation;        /* the reason and the remedy; empty if all is well */
} StkHostAbility;

/* Maps names such as "heap" and "system" to their StkHostAbility. It blocks. */
GHashTable *stk_host_abilities_check (GCancellable *cancellable, GError **error);
GHashTable *stk_host_abilities_parse (const char *json, GError **error);

/* @abilities may be NULL. What is not known is taken to work: the recorder will say if not. */
const StkHostAbility *stk_host_abilities_get (GHashTable *abilities, const char *name);
