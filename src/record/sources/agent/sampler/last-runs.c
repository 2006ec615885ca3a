#include "record/sources/agent/sampler/last-runs.h"

/* With fewer members, a family says too little of any one of them. */
#define MIN_MEMBERS 4
/* Beyond this, the last run is too small a part of a thread to be worth another's stack. */
#define MAX_SHORT_PERIODS 25
#define MAX_CLAIMS 32
#define MAX_FAMILIES 4096

typedef struct
{
  guint n_members;
  StkShare claims[MAX_CLAIMS]; /* a queue */
  guint first_claim;
  guint n_claims;
  StkStackId newest_stack;
} Family;

struct _StkLastRuns
{
  gint64 period_ns;
  GHashTable *families;
};

StkLastRuns *
stk_last_runs_new (gint64 period_ns)
{
  StkLastRuns *self = g_new (StkLastRuns, 1);

  self->period_ns = period_ns;
  self->families = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  return self;
}

void
stk_last_runs_free (StkLastRuns *self)
{
  g_hash_table_unref (self->families);
  g_free (self);
}

void
stk_sampled_life_add (StkSampledLife *self, StkShare sample)
{
  if (self->first.stack == 0)
    self->first = sample;
  self->last_stack = sample.stack;
  self->total_ns += sample.weight_ns;
}

static Family *
get_family (StkLastRuns *self, const char *name)
{
  Family *family = g_hash_table_lookup (self->families, name);

  if (family != NULL)
    return family;
  if (g_hash_table_size (self->families) >= MAX_FAMILIES)
    g_hash_table_remove_all (self->families);

  family = g_new0 (Family, 1);
  g_hash_table_insert (self->families, g_strdup (name), family);
  return family;
}

static void
drop_claim (Family *family)
{
  family->first_claim = (family->first_claim + 1) % MAX_CLAIMS;
  family->n_claims--;
}

static void
add_claim (Family *family, StkShare claim)
{
  if (claim.stack == 0)
    return;
  family->newest_stack = claim.stack;
  if (claim.weight_ns <= 0)
    return;
  if (family->n_claims == MAX_CLAIMS)
    drop_claim (family);
  family->claims[(family->first_claim + family->n_claims++) % MAX_CLAIMS] = claim;
}

/* Returns what is left of @last_run_ns. */
static gint64
pay_claims (Family *family, gint64 last_run_ns, StkShareFunc func, gpointer user_data)
{
  while (last_run_ns > 0 && family->n_claims > 0)
    {
      StkShare *claim = &family->claims[family->first_claim];
      gint64 paid_ns = MIN (last_run_ns, claim->weight_ns);

      func (user_data, (StkShare){ claim->stack, paid_ns, claim->is_in_kernel });
      last_run_ns -= paid_ns;
      claim->weight_ns -= paid_ns;
      if (claim->weight_ns == 0)
        drop_claim (family);
    }
  return last_run_ns;
}

void
stk_last_runs_share (StkLastRuns *self,
                     const char *family_name,
                     const StkSampledLife *life,
                     gint64 last_run_ns,
                     StkShareFunc func,
                     gpointer user_data)
{
  StkStackId fallback = life->last_stack;

  if (life->total_ns < MAX_SHORT_PERIODS * self->period_ns)
    {
      Family *family = get_family (self, family_name);

      add_claim (family, (StkShare){ life->first.stack, self->period_ns - life->first.weight_ns,
                                     life->first.is_in_kernel });
      if (++family->n_members >= MIN_MEMBERS)
        {
          last_run_ns = pay_claims (family, last_run_ns, func, user_data);
          if (family->newest_stack != 0)
            fallback = family->newest_stack;
        }
    }
  if (last_run_ns > 0 && fallback != 0)
    func (user_data, (StkShare){ fallback, last_run_ns });
}
