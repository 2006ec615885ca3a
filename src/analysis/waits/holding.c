#include "analysis/waits/holding.h"

#include "analysis/waits/schedule.h"

/* A shorter wait has no sample of its own, and the nearest may be from outside the lock. */
#define MIN_SAMPLED_NS 500000

typedef struct
{
  const StkLane *lanes;
  gint64 quantum_ns;
  gint64 skipped_ns;
  double scale; /* of the wait that is being followed */
  StkShareFunc func;
  gpointer user_data;
} Sharer;

static void
forward_share (const StkShare *share, gpointer data)
{
  static const StkPiece unknown = { .wait = -1 };
  const Sharer *self = data;
  StkShare scaled = *share;

  if (share->is_passed_on)
    return;
  scaled.piece = share->piece != NULL ? share->piece : &unknown;
  scaled.value_ns = stk_round (self->scale * (double) share->value_ns);
  self->func (&scaled, self->user_data);
}

/* A thread often loses its CPU to one that it signals with the lock held. No sample says where, and
 * its time without a CPU is put down to what it mostly does.
 */
static gboolean
was_only_preempted (const StkLane *holder, StkInterval held)
{
  double preempted_ns = 0;

  for (StkOverlap at = stk_lane_find_overlaps (holder, held); stk_overlap_next (&at);)
    {
      if (at.piece->state != STK_STATE_PREEMPTED)
        return FALSE;
      preempted_ns += at.weight_ns;
    }
  return preempted_ns > (double) (held.end_ns - held.start_ns) / 3;
}

static void
share_wait (Sharer *self, const StkLaneWait *wait)
{
  gboolean is_single = stk_lane_wait_is_single (wait);
  gint64 held_ns = is_single ? MAX (wait->woke_ns - wait->start_ns, 0) : wait->wait_ns;
  StkInterval held = { wait->start_ns, wait->woke_ns };

  if (!is_single || held_ns < MIN_SAMPLED_NS
      || was_only_preempted (&self->lanes[wait->waker], held))
    {
      self->func (&(StkShare){ wait->start_ns, wait->end_ns - wait->start_ns, held_ns, wait->waker,
                               &(StkPiece){ .stack = wait->waker_stack, .wait = -1 } },
                  self->user_data);
      return;
    }
  if (held_ns < self->quantum_ns)
    {
      if ((self->skipped_ns += held_ns) < self->quantum_ns)
        return;
      self->skipped_ns -= self->quantum_ns;
    }
  self->scale = MAX (stk_fraction (self->quantum_ns, held_ns), 1);
  stk_lanes_share_out (self->lanes, wait->waker, &held, 1, forward_share, self);
}

/* Wake-ups don't name their lock, so it is known by the stacks that waited for it. */
static guint8 *
list_waiting_stacks (const StkProfile *profile, const StkScope *scope)
{
  guint8 *stacks = g_new0 (guint8, profile->n_stacks);

  for (guint32 i = 0; i < profile->n_waits; i++)
    stacks[profile->waits[i].stack] |= stk_scope_has_lock (scope, profile->waits[i].lock);
  return stacks;
}

void
stk_holding_share_out (const StkProfile *profile,
                       const StkScope *scope,
                       gint64 quantum_ns,
                       StkShareFunc func,
                       gpointer user_data)
{
  g_return_if_fail (profile != NULL && scope != NULL && func != NULL);

  g_autofree guint8 *stacks = list_waiting_stacks (profile, scope);
  Sharer self = { stk_lanes_get (profile), quantum_ns, .func = func, .user_data = user_data };

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; i < self.lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&self.lanes[id], i);

        if (wait->state == STK_STATE_LOCK && wait->waker != 0 && stacks[wait->stack])
          share_wait (&self, wait);
      }
}
