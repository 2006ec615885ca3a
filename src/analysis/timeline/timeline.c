/* The samples, sorted by thread and time, are summed up in blocks of 16, blocks of 16 such blocks,
 * and so on. Binning takes the largest blocks that fit into a bin.
 */
#include <math.h>

#include "analysis/query/sample-runs.h"
#include "analysis/timeline/timeline-private.h"
#include "base/large.h"

#define FANOUT_BITS 4
#define FANOUT_MASK ((1U << FANOUT_BITS) - 1)
#define N_LEVELS 5
/* Rows of one thread seldom overlap, so what covers a time starts shortly before it. */
#define MAX_LOOK_BACK 64
#define MAX_SPLIT_BLOCK_BINS 0.125

typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
  float state_ns[STK_N_STATES];
} Block;

typedef struct
{
  StkTracks *samples;
  guint32 n_samples;
  gint64 interval_ns;      /* what a sample stands for, in a file that only counts them */
  Block *levels[N_LEVELS]; /* a block that spans two threads is never used */
} StateIndex;

static inline gint64
get_weight (const StateIndex *index, const StkSample *sample)
{
  return sample->weight_ns > 0 ? sample->weight_ns
                               : stk_round ((double) index->interval_ns * sample->count);
}

static inline gint64
get_end (const StateIndex *index, const StkSample *sample)
{
  return stk_add (sample->time_ns,
                  sample->span_ns > 0 ? sample->span_ns : MAX (get_weight (index, sample), 1));
}

/* That of the busiest thread, which is taken to have run all along. */
static gint64
guess_interval (const StkProfile *profile, const StkTracks *samples)
{
  guint32 most = 1;

  if (profile->info.data & (STK_DATA_CPU | STK_DATA_WALL))
    return 0;
  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    most = MAX (most, samples->starts[thread + 1] - samples->starts[thread]);
  return MAX (profile->info.duration_ns, 0) / most;
}

static inline guint
get_shift (guint level)
{
  return (level + 1) * FANOUT_BITS;
}

static inline void
widen (Block *block, gboolean is_first, gint64 from_ns, gint64 to_ns)
{
  block->from_ns = is_first ? from_ns : block->from_ns;
  block->to_ns = is_first ? to_ns : MAX (block->to_ns, to_ns);
}

static void
fill_lowest_level (StkPart part, gpointer user_data)
{
  const StateIndex *self = user_data;
  /* A last block that is not full is never used. */
  guint32 n_blocks = self->n_samples >> FANOUT_BITS;
  guint32 end = stk_part_get_end (part, n_blocks) << FANOUT_BITS;

  for (guint32 i = stk_part_get_begin (part, n_blocks) << FANOUT_BITS; i < end; i++)
    {
      const StkSample *sample = stk_tracks_get_row (self->samples, i);
      const StkSample *ahead =
          stk_tracks_get_row (self->samples, i + MIN (FANOUT_MASK, end - 1 - i));
      Block *block = &self->levels[0][i >> FANOUT_BITS];

      __builtin_prefetch (&ahead->time_ns);
      __builtin_prefetch (&ahead->state);
      widen (block, (i & FANOUT_MASK) == 0, sample->time_ns, get_end (self, sample));
      block->state_ns[sample->state] += (float) get_weight (self, sample);
    }
}

static gpointer
compute_state_index (const StkProfile *profile)
{
  StateIndex *self = g_new0 (StateIndex, 1);

  self->samples = stk_tracks_new (profile->samples, profile->n_samples, sizeof (StkSample),
                                  offsetof (StkSample, thread), profile->n_threads);
  self->n_samples = profile->n_samples;
  self->interval_ns = guess_interval (profile, self->samples);
  for (guint level = 0; level < N_LEVELS; level++)
    self->levels[level] = stk_large_new0 (Block, (profile->n_samples >> get_shift (level)) + 1);

  stk_run_parts (stk_count_parts (profile->n_samples), fill_lowest_level, self);

  for (guint level = 1; level < N_LEVELS; level++)
    for (guint32 i = 0; i < profile->n_samples >> get_shift (level - 1); i++)
      {
        const Block *part = &self->levels[level - 1][i];
        Block *block = &self->levels[level][i >> FANOUT_BITS];

        widen (block, (i & FANOUT_MASK) == 0, part->from_ns, part->to_ns);
        for (StkThreadState state = 0; state < STK_N_STATES; state++)
          block->state_ns[state] += part->state_ns[state];
      }
  return self;
}

static void
free_state_index (gpointer data)
{
  StateIndex *self = data;

  stk_tracks_free (self->samples);
  for (guint level = 0; level < N_LEVELS; level++)
    g_free (self->levels[level]);
  g_free (self);
}

static const StateIndex *
get_state_index (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_state_index, free_state_index };

  return stk_profile_derive (profile, &derivation);
}

const StkTracks *
stk_timeline_get_samples (const StkProfile *profile)
{
  return get_state_index (profile)->samples;
}

gint64
stk_timeline_get_sample_end (const StkProfile *profile, const StkSample *sample)
{
  return sample->span_ns > 0 ? stk_add (sample->time_ns, sample->span_ns)
                             : get_end (get_state_index (profile), sample);
}

typedef struct
{
  const StkBins *bins;
  double bin_ns;
  StkStateBin *results;
} Binner;

static void
spread (const Binner *self, gint64 from_ns, gint64 to_ns, StkThreadState state, double amount_ns)
{
  double from = (double) stk_subtract (from_ns, self->bins->from_ns) / self->bin_ns;
  double to = (double) stk_subtract (to_ns, self->bins->from_ns) / self->bin_ns;
  double end = MIN (to, self->bins->n_bins);

  if (!(from < end))
    return;
  for (guint bin = (guint) MAX (from, 0); bin < end; bin++)
    self->results[bin].shares[state] +=
        (float) (amount_ns / self->bin_ns * (MIN (to, bin + 1) - MAX (from, bin)) / (to - from));
}

/* A block across an edge is shared out evenly, which would show as ripples unless it is short. */
static gboolean
is_fine_enough (const Binner *self, const Block *block)
{
  double from = (double) stk_subtract (block->from_ns, self->bins->from_ns) / self->bin_ns;
  double to = (double) stk_subtract (block->to_ns, self->bins->from_ns) / self->bin_ns;

  return to - from <= MAX_SPLIT_BLOCK_BINS || to <= floor (from) + 1;
}

/* Adds the largest block that starts at @position and needs no closer look. Returns its length. */
static guint32
add_block (const Binner *self, const StateIndex *index, guint32 position, guint32 end)
{
  const StkSample *sample;

  for (guint level = N_LEVELS; level-- > 0;)
    {
      guint32 length = 1U << get_shift (level);
      const Block *block = &index->levels[level][position / length];

      if (position % length != 0 || length > end - position)
        continue;
      if (block->to_ns <= self->bins->from_ns)
        return length;
      if (!is_fine_enough (self, block))
        continue;
      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        if (block->state_ns[state] > 0)
          spread (self, block->from_ns, block->to_ns, state, block->state_ns[state]);
      return length;
    }

  sample = stk_tracks_get_row (index->samples, position);
  spread (self, sample->time_ns, get_end (index, sample), sample->state,
          (double) get_weight (index, sample));
  return 1;
}

void
stk_timeline_bin_states (const StkProfile *profile,
                         StkThreadId thread,
                         const StkBins *bins,
                         StkStateBin *results)
{
  const StateIndex *index = get_state_index (profile);
  Binner binner = { bins, stk_fraction (stk_subtract (bins->to_ns, bins->from_ns), bins->n_bins),
                    results };
  guint32 end;

  for (guint bin = 0; bin < bins->n_bins; bin++)
    results[bin] = (StkStateBin){ 0 };
  if (binner.bin_ns <= 0 || thread >= profile->n_threads)
    return;

  end = stk_tracks_seek (index->samples, thread, bins->to_ns);
  for (guint32 position = index->samples->starts[thread]; position < end;)
    position += add_block (&binner, index, position, end);

  for (StkStateBin *bin = results; bin < results + bins->n_bins; bin++)
    {
      float sum = 0;

      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        sum += bin->shares[state];
      for (StkThreadState state = 0; state < STK_N_STATES && sum > 1; state++)
        bin->shares[state] /= sum;
    }
}

void
stk_timeline_bin_stacks (const StkProfile *profile,
                         StkThreadId thread,
                         const guint8 *is_wanted,
                         const StkBins *bins,
                         StkStateBin *results)
{
  const StateIndex *index = get_state_index (profile);
  Binner binner = { bins, stk_fraction (stk_subtract (bins->to_ns, bins->from_ns), bins->n_bins),
                    results };
  guint32 position, end;

  g_return_if_fail (thread < profile->n_threads && binner.bin_ns > 0);

  memset (results, 0, bins->n_bins * sizeof *results);
  position = stk_tracks_seek (index->samples, thread, bins->from_ns);
  position -= MIN (position - index->samples->starts[thread], MAX_LOOK_BACK);
  for (end = stk_tracks_seek (index->samples, thread, bins->to_ns); position < end; position++)
    {
      const StkSample *sample = stk_tracks_get_row (index->samples, position);

      if (is_wanted[sample->stack])
        spread (&binner, sample->time_ns, get_end (index, sample), sample->state,
                (double) get_weight (index, sample));
    }
}

/* The latest row to cover a time, or else the nearest. */
static gconstpointer
find_nearest (const StkProfile *profile,
              const StkTracks *tracks,
              guint32 track,
              gint64 time_ns,
              gint64 tolerance_ns)
{
  guint32 next = stk_tracks_seek (tracks, track, stk_add (time_ns, 1));
  guint32 first = next - MIN (next - tracks->starts[track], MAX_LOOK_BACK);
  gint64 best_ns = stk_add (tolerance_ns, 1);
  gconstpointer best = NULL;

  for (guint32 position = MIN (next + 1, tracks->starts[track + 1]); position-- > first;)
    {
      gconstpointer row = stk_tracks_get_row (tracks, position);
      gint64 start_ns = stk_tracks_get_time (tracks, position);
      gint64 end_ns = tracks->rows == (gconstpointer) profile->samples
                          ? stk_timeline_get_sample_end (profile, row)
                          : stk_tracks_get_end (tracks, position);
      gint64 distance_ns = start_ns > time_ns ? stk_subtract (start_ns, time_ns)
                                              : stk_add (stk_subtract (time_ns, end_ns), 1);

      if (distance_ns <= 0)
        return row;
      if (distance_ns < best_ns)
        {
          best_ns = distance_ns;
          best = row;
        }
    }
  return best;
}

const StkSample *
stk_timeline_find_sample (const StkProfile *profile,
                          StkThreadId thread,
                          gint64 time_ns,
                          gint64 tolerance_ns)
{
  if (thread >= profile->n_threads)
    return NULL;
  return find_nearest (profile, stk_timeline_get_samples (profile), thread, time_ns, tolerance_ns);
}

static gpointer
sort_waits (const StkProfile *profile)
{
  return stk_tracks_new (profile->waits, profile->n_waits, sizeof (StkWait),
                         offsetof (StkWait, thread), profile->n_threads);
}

static gpointer
sort_blames (const StkProfile *profile)
{
  return stk_tracks_new (profile->blames, profile->n_blames, sizeof (StkBlame),
                         offsetof (StkBlame, lock), profile->n_locks);
}

static gpointer
sort_marks (const StkProfile *profile)
{
  return stk_tracks_new (profile->marks, profile->n_marks, sizeof (StkMark), 0, 1);
}

static const StkDerivation waits_by_thread = { sort_waits, stk_tracks_free };
static const StkDerivation blames_by_lock = { sort_blames, stk_tracks_free };
static const StkDerivation marks_by_time = { sort_marks, stk_tracks_free };

const StkWait *
stk_timeline_find_wait (const StkProfile *profile,
                        StkThreadId thread,
                        gint64 time_ns,
                        gint64 tolerance_ns,
                        StkThreadId *holder)
{
  const StkWait *wait = NULL;
  const StkBlame *blame = NULL;

  if (thread < profile->n_threads)
    wait = find_nearest (profile, stk_profile_derive (profile, &waits_by_thread), thread, time_ns,
                         tolerance_ns);
  *holder = wait != NULL ? wait->holder : 0;

  /* A lock may pass through several hands during one wait, and blame knows each. */
  if (wait != NULL)
    blame = find_nearest (
        profile, stk_profile_derive (profile, &blames_by_lock), wait->lock,
        CLAMP (time_ns, wait->time_ns, stk_add (wait->time_ns, wait->span_ns - 1)), 0);
  if (blame != NULL && blame->thread != 0 && blame->thread != thread)
    *holder = blame->thread;
  return wait;
}

const StkTracks *
stk_timeline_get_marks (const StkProfile *profile)
{
  return stk_profile_derive (profile, &marks_by_time);
}

void
stk_timeline_prepare (const StkProfile *profile)
{
  get_state_index (profile);
  stk_sample_runs_prepare (profile);
  stk_profile_derive (profile, &waits_by_thread);
  stk_profile_derive (profile, &blames_by_lock);
  stk_timeline_prepare_series (profile);
}
