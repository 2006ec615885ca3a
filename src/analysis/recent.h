/* The last few results of a query, so that changing one part of a selection does not redo the
 * work that depends only on the rest. Any thread may use it.
 */
#pragma once

#include "analysis/selection.h"

typedef struct _StkRecent StkRecent;
typedef gboolean (*StkSelectionEqualFunc) (const StkSelection *a, const StkSelection *b);

/* Values are atomic reference-counted boxes, which @unref releases. */
StkRecent *stk_recent_new (StkSelectionEqualFunc equal, GDestroyNotify unref);
void stk_recent_free (gpointer data);

/* A new reference, or NULL. */
gpointer stk_recent_find (StkRecent *self, const StkSelection *key);
void stk_recent_add (StkRecent *self, const StkSelection *key, gpointer value);
