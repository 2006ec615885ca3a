#include "analysis/waits/shares.h"

/* Stretches are shared out together until they are long enough to have samples. */
#define BATCH_NS 16000000
#define MAX_CHAIN 4
/* Less than this is not worth following to another thread. */
#define MIN_PASSED_NS 2000

typedef struct
{
  const StkLane *lanes;
  const StkInterval *stretches;
  guint n_stretches;
  StkThreadId chain[MAX_CHAIN]; /* each waits for the next */
  guint depth;
  gboolean keeps_round_trips;
  StkShareFunc func;
  gpointer user_data;
} Batch;

typedef struct
{
  const StkPiece *piece;
  StkInterval place;
  double weight_ns;
  StkThreadId waker; /* that it goes on to, or 0 */
} Claim;

static gboolean
is_in_chain (const Batch *batch, StkThreadId thread)
{
  for (guint i = 0; i < batch->depth; i++)
    if (batch->chain[i] == thread)
      return TRUE;
  return FALSE;
}

static int
compare_wakers (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Claim *) a)->waker, ((const Claim *) b)->waker);
}

/* For time without a sample: the nearest piece of the thread's own work, or else any. */
static const StkPiece *
find_nearest (const StkLane *lane, gint64 time_ns)
{
  const StkPiece *pieces = (const StkPiece *) lane->pieces->data;
  guint place = stk_rows_count_before (lane->pieces, 0, time_ns);

  for (guint distance = 0; distance < 64; distance++)
    {
      if (place + distance < lane->pieces->len && pieces[place + distance].wait < 0)
        return &pieces[place + distance];
      if (distance < place && pieces[place - distance - 1].wait < 0)
        return &pieces[place - distance - 1];
    }
  return lane->pieces->len > 0 ? &pieces[MIN (place, lane->pieces->len - 1)] : NULL;
}

/* A stretch between two CPU samples may hold only a thin part of some merged waits. The rest of it
 * was work.
 */
static void
claim_unsampled_work (const Batch *batch, const StkLane *lane, GArray *claims, double *sum_ns)
{
  Claim claim = { .place = batch->stretches[0], .weight_ns = -*sum_ns };

  for (guint i = 0; i < claims->len; i++)
    if (g_array_index (claims, Claim, i).piece->state < STK_STATE_PREEMPTED)
      return;
  for (guint i = 0; i < batch->n_stretches; i++)
    claim.weight_ns += (double) (batch->stretches[i].end_ns - batch->stretches[i].start_ns);
  if (claim.weight_ns <= *sum_ns)
    return;

  claim.piece = find_nearest (lane, claim.place.start_ns);
  if (claim.piece->wait >= 0)
    return;
  g_array_append_val (claims, claim);
  *sum_ns += claim.weight_ns;
}

/* While others wait for a thread, it can't be waiting for them. */
static GArray *
list_claims (const Batch *batch, const StkLane *lane, double *sum_ns)
{
  GArray *claims = g_array_sized_new (FALSE, FALSE, sizeof (Claim), 16);
  gboolean has_wakers = FALSE;

  *sum_ns = 0;
  for (const StkInterval *in = batch->stretches; in < batch->stretches + batch->n_stretches; in++)
    for (StkOverlap at = stk_lane_find_overlaps (lane, *in); stk_overlap_next (&at);)
      {
        gboolean is_kept = batch->keeps_round_trips && at.piece->wait >= 0
                           && stk_lane_get_wait (lane, at.piece->wait)->is_round_trip;
        Claim claim = { at.piece, at.place, at.weight_ns, is_kept ? 0 : at.piece->waker };

        if (!is_in_chain (batch, at.piece->waker))
          {
            g_array_append_val (claims, claim);
            *sum_ns += claim.weight_ns;
            has_wakers |= claim.waker != 0;
          }
      }
  if (batch->depth == 0 && claims->len > 0)
    claim_unsampled_work (batch, lane, claims, sum_ns);
  if (has_wakers)
    g_array_sort (claims, compare_wakers);
  return claims;
}

static gboolean share_batch (Batch *batch, StkThreadId thread, gint64 value_ns);

/* Gives @value_ns to claims with the same waker, whose weights add up to @sum_ns. */
static void
pay_claims (Batch *batch, const Claim *claims, guint n_claims, double sum_ns, gint64 value_ns)
{
  StkThreadId waker = claims->waker;
  StkShare share = { .thread = batch->chain[batch->depth - 1] };

  share.is_passed_on = waker != 0 && batch->depth < MAX_CHAIN && value_ns >= MIN_PASSED_NS
                       && share_batch (batch, waker, value_ns);
  for (const Claim *claim = claims; claim < claims + n_claims; claim++)
    {
      share.time_ns = claim->place.start_ns;
      share.span_ns = claim->place.end_ns - claim->place.start_ns;
      share.piece = claim->piece;
      share.value_ns =
          claim == claims + n_claims - 1
              ? value_ns
              : CLAMP (stk_round (claim->weight_ns / sum_ns * (double) value_ns), 0, value_ns);
      value_ns -= share.value_ns;
      sum_ns -= claim->weight_ns;
      if (share.value_ns > 0)
        batch->func (&share, batch->user_data);
    }
}

/* Returns FALSE, having given out nothing, if the thread has no piece there. */
static gboolean
share_batch (Batch *batch, StkThreadId thread, gint64 value_ns)
{
  double sum_ns;
  g_autoptr (GArray) list = list_claims (batch, &batch->lanes[thread], &sum_ns);
  const Claim *claims = (const Claim *) list->data;

  batch->chain[batch->depth++] = thread;
  for (guint first = 0, end = 0; first < list->len; first = end)
    {
      double group_ns = 0;
      gint64 part_ns;

      for (; end < list->len && claims[end].waker == claims[first].waker; end++)
        group_ns += claims[end].weight_ns;
      part_ns = end == list->len
                    ? value_ns
                    : CLAMP (stk_round (group_ns / sum_ns * (double) value_ns), 0, value_ns);
      pay_claims (batch, claims + first, end - first, group_ns, part_ns);
      value_ns -= part_ns;
      sum_ns -= group_ns;
    }
  batch->depth--;
  return list->len > 0;
}

static void
share_out (const StkLane *lanes,
           StkThreadId thread,
           const StkInterval *stretches,
           guint n_stretches,
           gboolean keeps_round_trips,
           StkShareFunc func,
           gpointer user_data)
{
  for (guint first = 0, end = 0; first < n_stretches; first = end)
    {
      Batch batch = { lanes, stretches + first, .keeps_round_trips = keeps_round_trips,
                      .func = func, .user_data = user_data };
      gint64 length_ns = 0;

      for (; end < n_stretches && length_ns < BATCH_NS; end++)
        length_ns += stretches[end].end_ns - stretches[end].start_ns;
      batch.n_stretches = end - first;
      if (share_batch (&batch, thread, length_ns))
        continue;

      for (const StkInterval *in = stretches + first; in < stretches + end; in++)
        func (&(StkShare){ in->start_ns, in->end_ns - in->start_ns, in->end_ns - in->start_ns,
                           thread, find_nearest (&lanes[thread], in->start_ns) },
              user_data);
    }
}

void
stk_lanes_share_out (const StkLane *lanes,
                     StkThreadId thread,
                     const StkInterval *stretches,
                     guint n_stretches,
                     StkShareFunc func,
                     gpointer user_data)
{
  g_return_if_fail (lanes != NULL && func != NULL);

  share_out (lanes, thread, stretches, n_stretches, TRUE, func, user_data);
}

void
stk_lanes_trace_causes (const StkLane *lanes,
                        StkThreadId thread,
                        StkInterval stretch,
                        StkShareFunc func,
                        gpointer user_data)
{
  g_return_if_fail (lanes != NULL && func != NULL);

  share_out (lanes, thread, &stretch, 1, FALSE, func, user_data);
}
