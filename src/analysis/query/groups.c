#include "analysis/query/groups.h"

StkGroups
stk_groups_new (gsize row_size, gsize key_size)
{
  StkGroups self = { .rows = g_array_new (FALSE, TRUE, row_size), .key_size = key_size };

  stk_hash_index_init (&self.index);
  return self;
}

void
stk_groups_clear (StkGroups *self)
{
  g_clear_pointer (&self->rows, g_array_unref);
  stk_hash_index_clear (&self->index);
}

static gpointer
get_row (const StkGroups *self, guint32 index)
{
  return self->rows->data + (gsize) index * g_array_get_element_size (self->rows);
}

guint32
stk_groups_get_index (StkGroups *self, gconstpointer key)
{
  StkProbe probe = stk_hash_index_probe (&self->index, stk_hash_bytes (key, self->key_size));

  for (guint32 position; (position = stk_probe_next (&probe)) != 0;)
    if (memcmp (get_row (self, position - 1), key, self->key_size) == 0)
      return position - 1;

  g_array_set_size (self->rows, self->rows->len + 1);
  memcpy (get_row (self, self->rows->len - 1), key, self->key_size);
  stk_hash_index_insert (&self->index, &probe, self->rows->len);
  return self->rows->len - 1;
}

gpointer
stk_groups_get (StkGroups *self, gconstpointer key)
{
  return get_row (self, stk_groups_get_index (self, key));
}

GArray *
stk_groups_finish (StkGroups *self, GCompareFunc compare)
{
  g_array_sort (self->rows, compare);
  return g_steal_pointer (&self->rows);
}
