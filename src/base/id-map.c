#include "base/id-map.h"

void
stk_id_map_init (StkIdMap *self)
{
  stk_hash_index_init (&self->index);
  self->entries = g_array_new (FALSE, FALSE, sizeof (StkIdEntry));
}

void
stk_id_map_clear (StkIdMap *self)
{
  stk_hash_index_clear (&self->index);
  g_clear_pointer (&self->entries, g_array_unref);
}

static inline guint32
hash_pair (guint64 first, guint64 second)
{
  return stk_hash_mix (stk_hash_mix (0, first), second);
}

void
stk_id_map_prefetch (const StkIdMap *self, guint64 first, guint64 second)
{
  __builtin_prefetch (&self->index.slots[hash_pair (first, second) & self->index.mask]);
}

static inline guint32
find (const StkIdMap *self, guint64 first, guint64 second, StkProbe *probe)
{
  guint32 number;

  *probe = stk_hash_index_probe (&self->index, hash_pair (first, second));
  while ((number = stk_probe_next (probe)) != 0)
    {
      const StkIdEntry *entry = stk_id_map_get_entry (self, number);

      if (entry->first == first && entry->second == second)
        break;
    }
  return number;
}

guint32
stk_id_map_intern (StkIdMap *self, guint64 first, guint64 second)
{
  StkIdEntry entry = { first, second };
  StkProbe probe;
  guint32 number = find (self, first, second, &probe);

  if (number != 0)
    return number;
  g_array_append_val (self->entries, entry);
  stk_hash_index_insert (&self->index, &probe, self->entries->len);
  return self->entries->len;
}

guint32
stk_id_map_lookup (const StkIdMap *self, guint64 first, guint64 second)
{
  StkProbe probe;
  guint32 number = find (self, first, second, &probe);

  return number != 0 ? stk_id_map_get_entry (self, number)->value : 0;
}
