#include "analysis/query/sample-runs.h"

#define RUN_LENGTH 1024

static guint32
count_runs (const StkProfile *profile)
{
  return profile->n_samples / RUN_LENGTH + (profile->n_samples % RUN_LENGTH != 0);
}

typedef struct
{
  const StkProfile *profile;
  gint64 *bounds; /* the first start and the last end of each run */
} Index;

static void
fill_bounds (StkPart part, gpointer user_data)
{
  const StkProfile *profile = ((const Index *) user_data)->profile;
  gint64 *bounds = ((const Index *) user_data)->bounds;
  gsize end = stk_part_get_end (part, count_runs (profile));

  for (gsize run = stk_part_get_begin (part, count_runs (profile)); run < end; run++)
    {
      gint64 first_ns = G_MAXINT64;
      gint64 last_ns = G_MININT64;

      for (gsize i = run * RUN_LENGTH; i < MIN ((run + 1) * RUN_LENGTH, profile->n_samples); i++)
        {
          const StkSample *sample = &profile->samples[i];

          first_ns = MIN (first_ns, sample->time_ns);
          last_ns = MAX (last_ns, stk_add (sample->time_ns, sample->span_ns));
        }
      bounds[2 * run] = first_ns;
      bounds[2 * run + 1] = last_ns;
    }
}

static gpointer
compute_bounds (const StkProfile *profile)
{
  Index index = { profile, g_new (gint64, 2 * (gsize) count_runs (profile) + 1) };

  stk_run_parts (stk_count_parts (profile->n_samples), fill_bounds, &index);
  return index.bounds;
}

static const StkDerivation run_bounds = { compute_bounds, g_free };

void
stk_sample_runs_prepare (const StkProfile *profile)
{
  stk_profile_derive (profile, &run_bounds);
}

StkSampleRuns
stk_sample_runs_start (const StkProfile *profile, const StkScope *scope, GCancellable *cancellable)
{
  StkSampleRuns self = {
    .profile = profile, .scope = scope, .cancellable = cancellable, .stride = 1
  };

  if (scope->from_ns != STK_TIME_MIN || scope->to_ns != STK_TIME_MAX)
    self.bounds = stk_profile_derive (profile, &run_bounds);
  return self;
}

/* Parts take turns, so that each has its share of any range. */
void
stk_sample_runs_keep_part (StkSampleRuns *self, StkPart part)
{
  self->next = part.index;
  self->stride = part.count;
}

gboolean
stk_sample_runs_next (StkSampleRuns *self)
{
  while (self->next < count_runs (self->profile))
    {
      gsize run = self->next;

      self->next += self->stride;
      if (self->bounds != NULL
          && (self->bounds[2 * run] >= self->scope->to_ns
              || self->bounds[2 * run + 1] < self->scope->from_ns))
        continue;

      self->is_inside = self->bounds == NULL
                        || (self->bounds[2 * run] >= self->scope->from_ns
                            && self->bounds[2 * run + 1] < self->scope->to_ns);
      self->begin = self->profile->samples + run * RUN_LENGTH;
      self->end = self->profile->samples + MIN ((run + 1) * RUN_LENGTH, self->profile->n_samples);
      return !g_cancellable_is_cancelled (self->cancellable);
    }
  return FALSE;
}
