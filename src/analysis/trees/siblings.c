#include "analysis/trees/siblings.h"

StkSiblings
stk_siblings_new (const StkProfile *profile)
{
  return (StkSiblings){ g_new (StkSiblingKey, profile->n_functions),
                        g_new (StkSiblingKey, profile->n_functions) };
}

void
stk_siblings_clear (StkSiblings *self)
{
  g_free (self->keys);
  g_free (self->scratch);
}

static inline void
merge (const StkSiblingKey *keys, gsize n_left, gsize n_keys, StkSiblingKey *out)
{
  gsize left = 0;
  gsize right = n_left;

  while (left < n_left && right < n_keys)
    {
      gsize takes_right = keys[right] < keys[left];

      *out++ = keys[left + ((right - left) & -takes_right)];
      right += takes_right;
      left += 1 - takes_right;
    }
  while (left < n_left)
    *out++ = keys[left++];
  while (right < n_keys)
    *out++ = keys[right++];
}

void
stk_siblings_sort (StkSiblings *self)
{
  for (gsize width = 1; width < self->length; width *= 2)
    {
      StkSiblingKey *merged = self->scratch;

      for (gsize at = 0; at < self->length; at += 2 * width)
        merge (self->keys + at, MIN (width, self->length - at), MIN (2 * width, self->length - at),
               merged + at);
      self->scratch = self->keys;
      self->keys = merged;
    }
}
