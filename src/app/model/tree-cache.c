#include "config.h"

#include "app/model/tree-cache.h"

#include "app/model/comparison.h"

struct _StkTreeCache
{
  GMutex mutex; /* held while a tree is made, so that a second asker waits for it */
  StkProfile *profile;
  StkProfile *baseline;
  StkSelection *selection;
  StkCallTree *tree;
};

static void
forget_tree (StkTreeCache *self)
{
  g_clear_pointer (&self->profile, stk_profile_unref);
  g_clear_pointer (&self->baseline, stk_profile_unref);
  g_clear_pointer (&self->selection, stk_selection_free);
  g_clear_pointer (&self->tree, stk_call_tree_unref);
}

static void
clear_cache (gpointer data)
{
  StkTreeCache *self = data;

  forget_tree (self);
  g_mutex_clear (&self->mutex);
}

StkTreeCache *
stk_tree_cache_new (void)
{
  StkTreeCache *self = g_atomic_rc_box_new0 (StkTreeCache);

  g_mutex_init (&self->mutex);
  return self;
}

StkTreeCache *
stk_tree_cache_ref (StkTreeCache *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
stk_tree_cache_unref (StkTreeCache *self)
{
  g_atomic_rc_box_release_full (self, clear_cache);
}

StkCallTree *
stk_tree_cache_get (StkTreeCache *self,
                    const StkProfile *profile,
                    const StkProfile *baseline,
                    const StkSelection *selection,
                    GCancellable *cancellable,
                    GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);

  if (self->profile == profile && self->baseline == baseline
      && stk_selection_equal (self->selection, selection))
    return stk_call_tree_ref (self->tree);

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  forget_tree (self);
  if (baseline != NULL)
    {
      g_autoptr (StkDiff) diff = stk_compare (baseline, profile, selection, cancellable, error);

      self->tree = diff != NULL ? stk_call_tree_ref (diff->tree) : NULL;
    }
  else
    self->tree = stk_call_tree_new (profile, selection, cancellable, error);
  if (self->tree == NULL)
    return NULL;

  self->profile = stk_profile_ref (profile);
  self->baseline = baseline != NULL ? stk_profile_ref (baseline) : NULL;
  self->selection = stk_selection_copy (selection);
  return stk_call_tree_ref (self->tree);
}
