#include "analysis/query/recent.h"

typedef struct
{
  StkSelection *key;
  gpointer value;
} Entry;

struct _StkRecent
{
  guint capacity;
  StkSelectionEqualFunc equal;
  GDestroyNotify unref;
  GMutex mutex;
  GQueue entries; /* the most recently used first */
};

StkRecent *
stk_recent_new (guint capacity, StkSelectionEqualFunc equal, GDestroyNotify unref)
{
  StkRecent *self = g_new0 (StkRecent, 1);

  self->capacity = capacity;
  self->equal = equal;
  self->unref = unref;
  g_mutex_init (&self->mutex);
  return self;
}

static void
trim (StkRecent *self, guint length)
{
  while (self->entries.length > length)
    {
      g_autofree Entry *entry = g_queue_pop_tail (&self->entries);

      stk_selection_free (entry->key);
      self->unref (entry->value);
    }
}

void
stk_recent_free (gpointer data)
{
  StkRecent *self = data;

  trim (self, 0);
  g_mutex_clear (&self->mutex);
  g_free (self);
}

gpointer
stk_recent_find (StkRecent *self, const StkSelection *key)
{
  gpointer value = NULL;

  g_mutex_lock (&self->mutex);
  for (GList *link = self->entries.head; link != NULL && value == NULL; link = link->next)
    {
      const Entry *entry = link->data;

      if (self->equal (entry->key, key))
        {
          value = g_atomic_rc_box_acquire (entry->value);
          g_queue_unlink (&self->entries, link);
          g_queue_push_head_link (&self->entries, link);
        }
    }
  g_mutex_unlock (&self->mutex);
  return value;
}

gpointer
stk_recent_find_cheapest (StkRecent *self,
                          double (*get_cost) (const StkSelection *key, gconstpointer user_data),
                          gconstpointer user_data,
                          double limit)
{
  gpointer value = NULL;

  g_mutex_lock (&self->mutex);
  for (GList *link = self->entries.head; link != NULL; link = link->next)
    {
      const Entry *entry = link->data;
      double cost = get_cost (entry->key, user_data);

      if (cost < limit)
        {
          limit = cost;
          value = entry->value;
        }
    }
  if (value != NULL)
    value = g_atomic_rc_box_acquire (value);
  g_mutex_unlock (&self->mutex);
  return value;
}

void
stk_recent_add (StkRecent *self, const StkSelection *key, gpointer value)
{
  Entry entry = { stk_selection_copy (key), g_atomic_rc_box_acquire (value) };

  g_mutex_lock (&self->mutex);
  g_queue_push_head (&self->entries, g_memdup2 (&entry, sizeof entry));
  trim (self, self->capacity);
  g_mutex_unlock (&self->mutex);
}
