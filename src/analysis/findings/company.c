#include "analysis/findings/company.h"

#include "analysis/waits/inference.h"
#include "analysis/waits/schedule.h"

/* The run is cut into bins to see how many threads wanted a CPU at once. */
#define N_BINS 48
#define MAX_THREADS_ALONE 1.3
#define MIN_THREADS_TOGETHER 1.7
#define MIN_BINS_TOGETHER 7

typedef struct
{
  const StkLane *lanes;
  double bin_ns;
  double threads[N_BINS];
} Bins;

/* Waiting for a CPU counts, so that a busy machine changes nothing. */
static gboolean
wants_cpu (const StkPiece *piece)
{
  return piece->state <= STK_STATE_PREEMPTED && piece->wait < 0;
}

static void
add_piece (Bins *self, const StkPiece *piece)
{
  double start = (double) piece->start_ns / self->bin_ns;
  double end = MAX ((double) piece->end_ns / self->bin_ns, start + 1e-6);

  for (int bin = (int) MIN (start, N_BINS); bin < MIN (end, N_BINS); bin++)
    self->threads[bin] += (double) piece->weight_ns / self->bin_ns
                          * (MIN (end, bin + 1) - MAX (start, bin)) / (end - start);
}

static double
count_threads (const Bins *self, const StkPiece *piece)
{
  return self->threads[(int) MIN ((double) piece->start_ns / self->bin_ns, N_BINS - 1)];
}

static gboolean
is_worker (const Bins *self, const StkProfile *profile, StkThreadId thread, guint n_together)
{
  const GArray *pieces = self->lanes[thread].pieces;
  double together_ns = 0;

  for (const StkPiece *piece = (StkPiece *) pieces->data;
       piece < (StkPiece *) pieces->data + pieces->len; piece++)
    if (wants_cpu (piece) && count_threads (self, piece) >= MIN_THREADS_TOGETHER)
      together_ns += (double) piece->weight_ns;
  return together_ns > n_together * self->bin_ns / 2
         && thread != stk_first_threads_get (profile)[profile->threads[thread].process];
}

static gpointer
compute (const StkProfile *profile)
{
  Bins self = { stk_lanes_get (profile), (double) MAX (profile->info.duration_ns, 1) / N_BINS };
  guint8 *companies = g_new0 (guint8, profile->n_stacks);
  g_autofree double *balance = NULL;
  guint n_together = 0;

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; i < self.lanes[id].pieces->len; i++)
      if (wants_cpu (&g_array_index (self.lanes[id].pieces, StkPiece, i)))
        add_piece (&self, &g_array_index (self.lanes[id].pieces, StkPiece, i));
  for (int bin = 0; bin < N_BINS; bin++)
    n_together += self.threads[bin] >= MIN_THREADS_TOGETHER;
  if (n_together < MIN_BINS_TOGETHER
      || stk_profile_get_usable_cpus (profile) < MIN_THREADS_TOGETHER)
    return companies;

  balance = g_new0 (double, profile->n_stacks);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      StkCompany alone =
          is_worker (&self, profile, id, n_together) ? STK_COMPANY_STRAGGLER : STK_COMPANY_SERIAL;

      for (guint i = 0; i < self.lanes[id].pieces->len; i++)
        {
          const StkPiece *piece = &g_array_index (self.lanes[id].pieces, StkPiece, i);
          double n_threads = count_threads (&self, piece);

          if (!wants_cpu (piece))
            continue;
          /* As a part of the elapsed time. */
          balance[piece->stack] +=
              (double) piece->weight_ns / (n_threads <= MAX_THREADS_ALONE ? 1 : -n_threads);
          companies[piece->stack] = balance[piece->stack] > 0 ? alone : STK_COMPANY_USUAL;
        }
    }
  return companies;
}

const guint8 *
stk_stack_companies_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute, g_free };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_profile_derive (profile, &derivation);
}
