/* A query tests millions of rows against a selection, which is made for editing. A scope is its
 * range, threads, states and lock in the form that tests a row quickly.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/query/selection.h"
#include "base/arithmetic.h"

typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
  guint32 states;
  StkLockId lock;
  guint8 *threads; /* one byte for each thread; NULL for all */
} StkScope;

StkScope stk_scope_new (const StkProfile *profile, const StkSelection *selection);
void stk_scope_clear (StkScope *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkScope, stk_scope_clear)

static inline gboolean
stk_scope_has_thread (const StkScope *self, StkThreadId thread)
{
  return self->threads == NULL || self->threads[thread];
}

static inline gboolean
stk_scope_has_state (const StkScope *self, StkThreadState state)
{
  return (self->states & 1U << state) != 0;
}

static inline gboolean
stk_scope_has_lock (const StkScope *self, StkLockId lock)
{
  return self->lock == 0 || self->lock == lock;
}

static inline gboolean
stk_scope_has_time (const StkScope *self, gint64 time_ns)
{
  return time_ns >= self->from_ns && time_ns < self->to_ns;
}

static inline gboolean
stk_scope_overlaps (const StkScope *self, gint64 time_ns, gint64 span_ns)
{
  if (span_ns == 0)
    return stk_scope_has_time (self, time_ns);
  return MAX (time_ns, self->from_ns) < MIN (stk_add (time_ns, span_ns), self->to_ns);
}

/* The part of a row's value that lies in the range. */
static inline gint64
stk_scope_share (const StkScope *self, gint64 value, gint64 time_ns, gint64 span_ns)
{
  if (G_LIKELY (time_ns >= self->from_ns && stk_add (time_ns, span_ns) < self->to_ns))
    return value;
  if (!stk_scope_overlaps (self, time_ns, span_ns))
    return 0;
  if (span_ns == 0)
    return value;
  return stk_share_before (value, time_ns, span_ns, self->to_ns)
         - stk_share_before (value, time_ns, span_ns, self->from_ns);
}

static inline gboolean
stk_scope_has_block (const StkScope *self, const StkAllocation *block)
{
  return stk_scope_has_time (self, block->time_ns) && stk_scope_has_thread (self, block->thread)
         && !(block->flags & STK_ALLOCATION_EARLIER);
}

/* Whether a loop that has reached row @index should go on. */
static inline gboolean
stk_may_continue (GCancellable *cancellable, guint32 index)
{
  return G_LIKELY (index % 65536 != 0) || !g_cancellable_is_cancelled (cancellable);
}
