#include "analysis/heap/sites.h"

#include "analysis/metrics/heap-index.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "base/large.h"

#define MAX_LAYERS 8
#define MAX_SEARCHED_FRAMES 64
#define MAX_PLACES 3
/* Of more stacks than this, a sample tells the helpers as well. */
#define MAX_CHAINS 30000
#define MIN_SIZE_RATIO 1.25
/* So many blocks with a fate would be expected, where a caller has none. */
#define MIN_MISSING 5
/* Of its process's life: a block that lives longer counts as kept. */
#define MIN_KEPT_SHARE 0.25

/* Rows are counted, not the blocks that they stand for, as only rows are evidence. */
typedef struct
{
  double n_rows;
  double n_kept;
  double
      n_late; /* made in the second half of their process's life, and never freed before its end */
  double n_lost;
  double size;
  double size_squared;
} Use;

/* The functions that could be the site of a stack, innermost first. */
typedef struct
{
  Use use;
  StkLocationId chain[MAX_LAYERS + 2];
  guint length;
  guint site;
} Chain;

typedef struct
{
  StkFunctionId function;
  StkFunctionId caller;
  StkFunctionId next_caller; /* or 0 for all of them */
  guint32 padding;
  Use use;
} Call;

typedef struct
{
  guint32 places[MAX_PLACES];
  guint n_places;
  guint n_callers;
  guint n_losing;
  guint n_with_one_size;
  double min_size;
  double max_size;
  double max_kept_share;
  double max_late_share;
  double max_lost_share;
  double most_never_kept; /* rows of one caller */
  double most_never_late;
  double most_never_lost;
} Verdict;

static Use *
measure_uses (const StkProfile *profile)
{
  const StkHeapIndex *index = stk_heap_index_get (profile);
  Use *uses = stk_large_new0 (Use, profile->n_stacks);

  for (StkAllocationId id = 0; id < profile->n_allocations; id++)
    {
      const StkAllocation *block = &profile->allocations[id];
      const StkFree *end = stk_heap_get_free (profile, index, id);
      const StkProcess *process = &profile->processes[profile->threads[block->thread].process];
      double life_ns =
          (double) MIN (process->end_ns, profile->info.duration_ns) - (double) process->start_ns;
      double n_rows = stk_allocation_count_rows (block);

      uses[block->stack].n_rows += n_rows;
      uses[block->stack].size += n_rows * (double) block->size;
      uses[block->stack].size_squared += n_rows * (double) block->size * (double) block->size;
      if (end == NULL || (double) end->time_ns - (double) block->time_ns > MIN_KEPT_SHARE * life_ns)
        uses[block->stack].n_kept += n_rows;
      if ((double) block->time_ns - (double) process->start_ns > life_ns / 2
          && (end == NULL
              || (double) end->time_ns - (double) process->start_ns
                     > (1 - MIN_KEPT_SHARE / 2) * life_ns)
          && (end == NULL
              || (double) end->time_ns - (double) block->time_ns > MIN_KEPT_SHARE / 2 * life_ns))
        uses[block->stack].n_late += n_rows;
    }
  for (const StkChurn *row = profile->churns; row < profile->churns + profile->n_churns; row++)
    {
      uses[row->stack].n_rows += (double) row->count;
      uses[row->stack].size += (double) row->bytes;
      uses[row->stack].size_squared +=
          (double) row->bytes * (double) row->bytes / (double) MAX (row->count, 1);
    }
  for (const StkLoss *row = profile->losses; row < profile->losses + profile->n_losses; row++)
    if (row->kind <= STK_LOSS_INDIRECT)
      uses[row->own_stack].n_lost++;
  return uses;
}

static Chain
make_chain (const StkProfile *profile, const guint8 *kinds, StkStackId stack)
{
  StkLocationId locations[STK_MAX_INLINE_DEPTH];
  StkCodeKind best = STK_CODE_LIBRARY;
  StkFunctionId last = 0;
  Chain self = { 0 };

  for (guint n = 0; stack != 0 && n < MAX_SEARCHED_FRAMES;
       stack = profile->stacks[stack].parent, n++)
    for (guint i = 0, n_inlined = stk_frame_get_locations (profile, profile->stacks[stack].frame,
                                                           locations);
         i < n_inlined; i++)
      {
        StkFunctionId function = profile->locations[locations[i]].function;

        if (kinds[function] > best)
          self.length = 0;
        best = MAX (best, kinds[function]);
        if (kinds[function] == best && function != last && self.length < G_N_ELEMENTS (self.chain))
          {
            self.chain[self.length++] = locations[i];
            last = function;
          }
      }
  return self;
}

static void
add_use (Use *sum, const Use *use)
{
  *sum = (Use){ sum->n_rows + use->n_rows, sum->n_kept + use->n_kept,
                sum->n_late + use->n_late, sum->n_lost + use->n_lost,
                sum->size + use->size,     sum->size_squared + use->size_squared };
}

static void
add_place (Verdict *self, guint32 place)
{
  for (guint i = 0; i < MIN (self->n_places, MAX_PLACES); i++)
    if (self->places[i] == place)
      return;
  if (self->n_places < MAX_PLACES)
    self->places[self->n_places] = place;
  self->n_places++;
}

static void
add_caller (Verdict *self, const Use *use)
{
  double size = use->size / use->n_rows;

  self->min_size = self->n_callers++ == 0 ? size : MIN (self->min_size, size);
  self->max_size = MAX (self->max_size, size);
  self->n_with_one_size += use->size_squared / use->n_rows <= 1.001 * size * size;
  self->n_losing += use->n_lost > 0;
  self->max_kept_share = MAX (self->max_kept_share, use->n_kept / use->n_rows);
  self->max_lost_share = MAX (self->max_lost_share, use->n_lost / use->n_rows);
  if (use->n_kept == 0)
    self->most_never_kept = MAX (self->most_never_kept, use->n_rows);
  self->max_late_share = MAX (self->max_late_share, use->n_late / use->n_rows);
  if (use->n_late == 0)
    self->most_never_late = MAX (self->most_never_late, use->n_rows);
  if (use->n_lost == 0)
    self->most_never_lost = MAX (self->most_never_lost, use->n_rows);
}

static gboolean
do_fates_differ (const Verdict *self)
{
  return self->most_never_lost * self->max_lost_share >= MIN_MISSING
         || self->most_never_kept * self->max_kept_share >= MIN_MISSING
         || (self->n_losing == 0 && self->most_never_late * self->max_late_share >= MIN_MISSING);
}

/* A script's blocks are its values, whose sizes say nothing about who asked for them. */
static gboolean
do_sizes_differ (const Verdict *self, gboolean is_native, gboolean needs_one_each)
{
  return is_native && self->max_size >= MIN_SIZE_RATIO * MAX (self->min_size, 1)
         && (!needs_one_each || self->n_with_one_size == self->n_callers);
}

static gboolean
is_helper (const Verdict *direct, const Verdict *indirect, gboolean is_native)
{
  if (direct->n_places > MAX_PLACES || direct->n_callers == 0)
    return FALSE;
  /* The private part of another helper. */
  if (direct->n_callers == 1)
    return direct->n_places == 1 && indirect->n_places == 1
           && (do_fates_differ (indirect) || do_sizes_differ (indirect, is_native, TRUE));
  return do_fates_differ (direct)
         || do_sizes_differ (direct, is_native, direct->n_losing == direct->n_callers);
}

/* Demotes the helpers among the present sites. Returns whether there were any. */
static gboolean
peel_layer (const StkProfile *profile, GArray *chains, guint8 *kinds)
{
  const guint8 *first_kinds = stk_code_kinds_get (profile);
  g_auto (StkGroups) calls = stk_groups_new (sizeof (Call), G_STRUCT_OFFSET (Call, use));
  g_autofree Verdict *direct = g_new0 (Verdict, profile->n_functions);
  g_autofree Verdict *indirect = g_new0 (Verdict, profile->n_functions);
  gboolean has_found = FALSE;

  for (Chain *row = (Chain *) chains->data; row < (Chain *) chains->data + chains->len; row++)
    {
      Call key = { 0 };

      for (; row->site + 1 < row->length; row->site++)
        {
          key.function = profile->locations[row->chain[row->site]].function;
          if (kinds[key.function] == first_kinds[key.function])
            break;
        }
      if (row->site + 1 >= row->length)
        continue;

      key.caller = profile->locations[row->chain[row->site + 1]].function;
      add_place (&direct[key.function], profile->locations[row->chain[row->site]].line);
      add_place (&indirect[key.function], profile->locations[row->chain[row->site + 1]].line);
      add_use (&((Call *) stk_groups_get (&calls, &key))->use, &row->use);
      if (row->site + 2 < row->length)
        {
          key.next_caller = profile->locations[row->chain[row->site + 2]].function;
          add_use (&((Call *) stk_groups_get (&calls, &key))->use, &row->use);
        }
    }

  for (guint i = 0; i < calls.rows->len; i++)
    {
      const Call *call = &g_array_index (calls.rows, Call, i);

      add_caller (&(call->next_caller == 0 ? direct : indirect)[call->function], &call->use);
    }
  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    if (is_helper (&direct[id], &indirect[id],
                   stk_language_is_native (stk_function_get_language (profile, id))))
      {
        kinds[id]--;
        has_found = TRUE;
      }
  return has_found;
}

static gpointer
compute_kinds (const StkProfile *profile)
{
  guint8 *kinds = g_memdup2 (stk_code_kinds_get (profile), profile->n_functions);
  g_autofree Use *uses = measure_uses (profile);
  g_autoptr (GArray) chains = g_array_new (FALSE, FALSE, sizeof (Chain));
  guint n_used = 0, n_seen = 0;

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    n_used += uses[stack].n_rows > 0;
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    if (uses[stack].n_rows > 0
        && (n_seen++ % (1 + n_used / MAX_CHAINS) == 0 || uses[stack].n_lost > 0))
      {
        Chain chain = make_chain (profile, kinds, stack);

        chain.use = uses[stack];
        g_array_append_val (chains, chain);
      }
  for (guint layer = 0; layer < MAX_LAYERS && peel_layer (profile, chains, kinds); layer++)
    continue;
  return kinds;
}

StkFunctionId *
stk_site_functions_new (const StkProfile *profile, const StkSelection *selection)
{
  static const StkDerivation derivation = { compute_kinds, g_free };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_own_functions_new_by_kinds (profile, selection,
                                         stk_profile_derive (profile, &derivation));
}
