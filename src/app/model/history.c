#include "config.h"

#include "app/model/history.h"

#define MAX_STEPS 200

static void
empty (GQueue *selections)
{
  g_queue_clear_full (selections, (GDestroyNotify) stk_selection_free);
}

void
stk_history_clear (StkHistory *self)
{
  empty (&self->past);
  empty (&self->future);
}

void
stk_history_add (StkHistory *self, const StkSelection *selection)
{
  empty (&self->future);
  g_queue_push_head (&self->past, stk_selection_copy (selection));
  if (self->past.length > MAX_STEPS)
    stk_selection_free (g_queue_pop_tail (&self->past));
}

StkSelection *
stk_history_move (StkHistory *self, const StkSelection *present, gboolean forward)
{
  StkSelection *next;

  /* A step that held only on another page has gone by itself. */
  while ((next = g_queue_pop_head (forward ? &self->future : &self->past)) != NULL
         && stk_selection_equal_scope (next, present)
         && stk_selection_equal_transforms (next, present))
    stk_selection_free (next);
  if (next == NULL)
    return NULL;

  g_queue_push_head (forward ? &self->past : &self->future, stk_selection_copy (present));
  stk_selection_set_metric (next, present->metric);
  next->invert = present->invert;
  return next;
}
