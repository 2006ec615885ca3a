#include "analysis/waits/delegation.h"

#include "analysis/query/origin.h"
#include "analysis/query/runtime-work.h"

/* A shorter wait that was only probed is most likely the edge of one that was seen. */
#define MIN_PROBED_NS 5000000

/* From here on, a thread works on another job. */
typedef struct
{
  gint64 time_ns;
  StkThreadId thread;
  const StkLaneWait *wait;
} Handover;

static gboolean
is_upkeep (StkStackWork work)
{
  return work.work == STK_RUNTIME_WORK_UPKEEP && !work.has_user_code;
}

static gboolean
is_between_jobs (const StkLaneWait *wait)
{
  return wait->state != STK_STATE_LOCK && wait->state != STK_STATE_DISK
         && wait->state != STK_STATE_OTHER_WAIT
         && (!wait->is_only_sampled || wait->wait_ns >= MIN_PROBED_NS);
}

static int
compare_handovers (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Handover *) a)->time_ns, ((const Handover *) b)->time_ns);
}

/* Only those of processes in which a runtime's thread is given a job by the program. */
static GArray *
list_handovers (const StkLane *lanes, const StkProfile *profile, const StkStackWork *works)
{
  g_autofree guint8 *delegates = g_new0 (guint8, profile->n_processes);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (Handover));

  for (const StkWakeup *row = profile->wakeups; row < profile->wakeups + profile->n_wakeups; row++)
    delegates[profile->threads[row->thread].process] |= row->state == STK_STATE_CONDITION
                                                        && is_upkeep (works[row->stack])
                                                        && works[row->waker_stack].has_user_code;

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    for (guint i = 0; delegates[profile->threads[id].process] && i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);
        Handover next = { stk_lane_wait_is_single (wait) ? wait->woke_ns : wait->start_ns, id,
                          wait };

        if (is_between_jobs (wait))
          g_array_append_val (all, next);
      }
  g_array_sort (all, compare_handovers);
  return all;
}

/* Without the frames that only wake the other thread. */
static StkStackId
find_call (const StkProfile *profile, StkStackId stack)
{
  const StkProvenance *known = stk_provenances_get (profile);

  for (; stack != 0; stack = profile->stacks[stack].parent)
    {
      StkLocationId at = profile->frames[profile->stacks[stack].frame].location;
      const StkProvenance *function = &known[profile->locations[at].function];

      if (function->origin == STK_ORIGIN_USER || !stk_language_is_native (function->language))
        break;
    }
  return stack;
}

typedef struct
{
  StkStackId client_stack;
  guint n_done; /* of its pieces */
} Worker;

static void
mark_pieces (Worker *self, StkLane *lane, const StkStackWork *works, gint64 until_ns)
{
  for (; self->n_done < lane->pieces->len; self->n_done++)
    {
      StkPiece *piece = &g_array_index (lane->pieces, StkPiece, self->n_done);

      if (piece->start_ns >= until_ns)
        break;
      if (is_upkeep (works[piece->stack])
          && (piece->state <= STK_STATE_PREEMPTED || piece->state == STK_STATE_DISK))
        piece->client_stack = self->client_stack;
    }
}

void
stk_lanes_find_clients (StkLane *lanes, const StkProfile *profile)
{
  g_return_if_fail (lanes != NULL && profile != NULL);

  const StkStackWork *works = stk_stack_works_get (profile);
  g_autoptr (GArray) handovers = list_handovers (lanes, profile, works);
  g_autofree Worker *workers = g_new0 (Worker, profile->n_threads);

  for (guint i = 0; i < handovers->len; i++)
    {
      const Handover *next = &g_array_index (handovers, Handover, i);
      const StkLaneWait *wait = next->wait;
      Worker *worker = &workers[next->thread];

      mark_pieces (worker, &lanes[next->thread], works, next->time_ns);
      if (profile->threads[wait->waker].process != profile->threads[next->thread].process
          || (wait->flags & STK_WAKEUP_END))
        worker->client_stack = 0;
      else
        worker->client_stack = works[wait->waker_stack].has_user_code
                                   ? find_call (profile, wait->waker_stack)
                                   : workers[wait->waker].client_stack;
    }
  for (StkThreadId id = 1; id < profile->n_threads && handovers->len > 0; id++)
    mark_pieces (&workers[id], &lanes[id], works, G_MAXINT64);
}
