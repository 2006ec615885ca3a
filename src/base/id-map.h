/* Numbers the pairs of integers that a file uses as keys: 1, 2, 3 and so on, each with a value. */
#pragma once

#include "base/hash-index.h"

typedef struct
{
  guint64 first;
  guint64 second;
  guint32 value; /* the caller's; 0 at first */
} StkIdEntry;

typedef struct
{
  StkHashIndex index;
  GArray *entries;
} StkIdMap;

void stk_id_map_init (StkIdMap *self);
void stk_id_map_clear (StkIdMap *self);

/* Returns the pair's number, which is new if the pair is. */
guint32 stk_id_map_intern (StkIdMap *self, guint64 first, guint64 second);
/* Returns the pair's value, or 0. */
guint32 stk_id_map_lookup (const StkIdMap *self, guint64 first, guint64 second);

/* For a pair that will soon be looked up. */
void stk_id_map_prefetch (const StkIdMap *self, guint64 first, guint64 second);

static inline guint32
stk_id_map_get_size (const StkIdMap *self)
{
  return self->entries->len;
}

/* This pointer, and that of the next function, lasts until a pair is added. */
static inline StkIdEntry *
stk_id_map_get_entry (const StkIdMap *self, guint32 number)
{
  return &g_array_index (self->entries, StkIdEntry, number - 1);
}

static inline guint32 *
stk_id_map_slot (StkIdMap *self, guint64 first, guint64 second)
{
  return &stk_id_map_get_entry (self, stk_id_map_intern (self, first, second))->value;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkIdMap, stk_id_map_clear)
