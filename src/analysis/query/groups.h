/* Reports sum millions of rows under a few keys, which a GHashTable would do with an allocation for
 * each. Groups are an array of rows that start with their key, and an index of them.
 */
#pragma once

#include "base/hash-index.h"

typedef struct
{
  GArray *rows;
  StkHashIndex index;
  gsize key_size;
} StkGroups;

/* A key must have no padding. */
StkGroups stk_groups_new (gsize row_size, gsize key_size);
void stk_groups_clear (StkGroups *self);

/* The row that starts with @key. A new one is zero after its key. It moves when rows are added. */
gpointer stk_groups_get (StkGroups *self, gconstpointer key);
/* The same, as an index into the rows. */
guint32 stk_groups_get_index (StkGroups *self, gconstpointer key);
/* Takes the rows, sorted. */
GArray *stk_groups_finish (StkGroups *self, GCompareFunc compare);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkGroups, stk_groups_clear)
