#include "analysis/query/scope.h"

StkScope
stk_scope_new (const StkProfile *profile, const StkSelection *selection)
{
  StkScope self = { selection->from_ns, selection->to_ns,
                    selection->states != 0 ? selection->states : G_MAXUINT32, selection->lock };

  if (selection->threads == NULL)
    return self;

  self.threads = g_new0 (guint8, profile->n_threads);
  for (guint i = 0; i < selection->threads->len; i++)
    {
      StkThreadId thread = g_array_index (selection->threads, StkThreadId, i);

      if (thread < profile->n_threads)
        self.threads[thread] = TRUE;
    }
  return self;
}

void
stk_scope_clear (StkScope *self)
{
  g_clear_pointer (&self->threads, g_free);
}
