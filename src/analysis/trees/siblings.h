/* A node may have any number of children, and sorting them is most of the work of building a tree.
 * This puts them in order quickly: heaviest first, and then by function.
 */
#pragma once

#include "profile/profile.h"

/* Each is one number, which makes a comparison too cheap to need a branch. */
typedef unsigned __int128 StkSiblingKey;

typedef struct
{
  StkSiblingKey *keys;
  StkSiblingKey *scratch;
  guint32 length; /* set it to 0 for the next node */
} StkSiblings;

/* Has room for each function once. */
StkSiblings stk_siblings_new (const StkProfile *profile);
void stk_siblings_clear (StkSiblings *self);
void stk_siblings_sort (StkSiblings *self);

/* @weight must not be negative. @id is the caller's, to get back. */
static inline void
stk_siblings_add (StkSiblings *self, gint64 weight, StkFunctionId function, guint32 id)
{
  self->keys[self->length++] =
      (StkSiblingKey) (G_MAXINT64 - weight) << 64 | (guint64) function << 32 | id;
}

static inline guint32
stk_siblings_get (const StkSiblings *self, guint32 index)
{
  return (guint32) self->keys[index];
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkSiblings, stk_siblings_clear)
