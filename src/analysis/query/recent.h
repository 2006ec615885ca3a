/* The last few results of a query, so that changing one part of a selection does not redo the
 * work that depends only on the rest. Any thread may use it.
 */
#pragma once

#include "analysis/query/selection.h"

typedef struct _StkRecent StkRecent;
typedef gboolean (*StkSelectionEqualFunc) (const StkSelection *a, const StkSelection *b);

/* Values are atomic reference-counted boxes, which @unref releases. */
StkRecent *stk_recent_new (guint capacity, StkSelectionEqualFunc equal, GDestroyNotify unref);
void stk_recent_free (gpointer data);

/* A new reference, or NULL. */
gpointer stk_recent_find (StkRecent *self, const StkSelection *key);
/* A new reference to the value whose key costs least, if that is below @limit; or NULL. */
gpointer stk_recent_find_cheapest (StkRecent *self,
                                   double (*get_cost) (const StkSelection *key,
                                                       gconstpointer user_data),
                                   gconstpointer user_data,
                                   double limit);
void stk_recent_add (StkRecent *self, const StkSelection *key, gpointer value);
