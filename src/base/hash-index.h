/* An open-addressing index from a hash to row numbers, for interning rows that live in an array.
 * The caller compares the keys:
 *
 *   StkProbe probe = stk_hash_index_probe (&index, hash);
 *   while ((id = stk_probe_next (&probe)) != 0)
 *     if (equal (rows[id], key))
 *       return id;
 *   stk_hash_index_insert (&index, &probe, new_id);
 */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct
{
  guint32 hash;
  guint32 id; /* 0 in an empty slot */
} StkHashSlot;

typedef struct
{
  StkHashSlot *slots;
  gsize mask;
  gsize n_used;
} StkHashIndex;

typedef struct
{
  const StkHashIndex *index;
  gsize position;
  guint32 hash;
} StkProbe;

void stk_hash_index_init (StkHashIndex *self);
void stk_hash_index_clear (StkHashIndex *self);
void stk_hash_index_remove_all (StkHashIndex *self);
void stk_hash_index_grow (StkHashIndex *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkHashIndex, stk_hash_index_clear)

static inline guint64
stk_hash_mix (guint64 state, guint64 word)
{
  unsigned __int128 product =
      (unsigned __int128) (state ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;

  return (guint64) product ^ (guint64) (product >> 64);
}

static inline guint32
stk_hash_bytes (gconstpointer data, gsize size)
{
  const guint8 *bytes = data;
  guint64 state = size;
  guint64 word;

  for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word)
    {
      memcpy (&word, bytes, sizeof word);
      state = stk_hash_mix (state, word);
    }
  if (size == 0)
    return (guint32) state;

  for (word = 0; size > 0; size--)
    word = word << 8 | bytes[size - 1];
  return (guint32) stk_hash_mix (state, word);
}

static inline StkProbe
stk_hash_index_probe (const StkHashIndex *self, guint32 hash)
{
  return (StkProbe){ self, hash & self->mask, hash };
}

/* Returns the next row with the probe's hash, or 0. */
static inline guint32
stk_probe_next (StkProbe *probe)
{
  for (;;)
    {
      StkHashSlot slot = probe->index->slots[probe->position];

      if (slot.id == 0)
        return 0;
      probe->position = (probe->position + 1) & probe->index->mask;
      if (slot.hash == probe->hash)
        return slot.id;
    }
}

/* @probe must have just returned 0, and @id must not be 0. */
static inline void
stk_hash_index_insert (StkHashIndex *self, const StkProbe *probe, guint32 id)
{
  self->slots[probe->position] = (StkHashSlot){ probe->hash, id };
  if (G_UNLIKELY (++self->n_used > self->mask / 8 * 5))
    stk_hash_index_grow (self);
}
