#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "base/error.h"

/* Waiting or blame at one stack. Its owner is a lock and an event, as one number. */
typedef struct
{
  guint32 owner;
  StkFunctionId function;
  StkStackId stack;
  gint64 count;
  gint64 wait_ns;
} Share;

#define SHARE_KEY_SIZE (3 * sizeof (guint32))

typedef struct
{
  const StkProfile *profile;
  const StkScope *scope;
  StkLockCost **costs; /* by owner */
} Collector;

static guint32
get_owner (StkLockId lock, StkWaitEvent event)
{
  return lock * STK_N_WAIT_EVENTS + event;
}

static void
free_cost (gpointer data)
{
  StkLockCost *cost = data;

  g_free (cost->name);
  g_array_unref (cost->callers);
  g_array_unref (cost->holders);
  g_free (cost);
}

static StkLockCost *
get_cost (Collector *self, const StkWait *row)
{
  StkLockCost **cost = &self->costs[get_owner (row->lock, row->event)];

  if (*cost == NULL)
    {
      *cost = g_new0 (StkLockCost, 1);
      (*cost)->lock = row->lock;
      (*cost)->event = row->event;
      (*cost)->is_idle = stk_lock_type_is_idle (self->profile->locks[row->lock].type);
      (*cost)->name = stk_lock_describe (self->profile, row->lock);
      (*cost)->callers = g_array_new (FALSE, FALSE, sizeof (StkLockSite));
      (*cost)->holders = g_array_new (FALSE, FALSE, sizeof (StkLockSite));
    }
  return *cost;
}

/* Of a row that stands for several waits, the longest is known and the others get their mean. A
 * wait in pieces counts with its last piece, which knows the whole length.
 */
static void
add_to_histogram (StkLockCost *cost, const StkWait *row, gint64 count)
{
  gint64 longest_ns = row->longest_ns > 0 ? row->longest_ns : row->wait_ns / MAX (row->count, 1);

  cost->max_ns = MAX (cost->max_ns, longest_ns);
  if (!(row->flags & STK_WAIT_UNFINISHED) && (count > 0 || row->count == 0))
    stk_histogram_add (&cost->waits, longest_ns, 1);
  if (count > 1)
    stk_histogram_add (&cost->waits, stk_subtract (row->wait_ns, longest_ns) / (row->count - 1),
                       count - 1);
}

static int
compare_shares (gconstpointer a, gconstpointer b)
{
  const Share *x = a;
  const Share *y = b;

  if (x->owner != y->owner)
    return STK_COMPARE (x->owner, y->owner);
  return x->function != y->function ? STK_COMPARE (x->function, y->function)
                                    : STK_COMPARE (y->wait_ns, x->wait_ns);
}

static void
add_share (StkGroups *shares, Share share)
{
  Share *sum = stk_groups_get (shares, &share);

  stk_accumulate (&sum->count, share.count);
  stk_accumulate (&sum->wait_ns, share.wait_ns);
}

/* Shares come by function, the heaviest stack first. */
static void
add_to_sites (GArray *sites, const Share *share)
{
  StkLockSite *site;

  if (sites->len == 0
      || g_array_index (sites, StkLockSite, sites->len - 1).function != share->function)
    g_array_append_vals (sites, &(StkLockSite){ share->function, share->stack }, 1);
  site = &g_array_index (sites, StkLockSite, sites->len - 1);
  stk_accumulate (&site->count, share->count);
  stk_accumulate (&site->wait_ns, share->wait_ns);
}

static void
collect_waits (Collector *self, const StkFunctionId *functions)
{
  const StkScope *scope = self->scope;
  g_auto (StkGroups) shares = stk_groups_new (sizeof (Share), SHARE_KEY_SIZE);
  g_autoptr (GArray) sorted = NULL;

  for (guint32 i = 0; i < self->profile->n_waits; i++)
    {
      const StkWait *row = &self->profile->waits[i];
      Share share = { get_owner (row->lock, row->event), functions[row->stack], row->stack,
                      stk_scope_share (scope, row->count, row->time_ns, row->span_ns),
                      stk_scope_share (scope, row->wait_ns, row->time_ns, row->span_ns) };
      StkLockCost *cost;

      if ((share.count == 0 && share.wait_ns == 0) || share.function == STK_FUNCTION_DROPPED
          || !stk_scope_has_thread (scope, row->thread) || !stk_scope_has_lock (scope, row->lock))
        continue;
      cost = get_cost (self, row);
      stk_accumulate (&cost->count, share.count);
      stk_accumulate (&cost->wait_ns, share.wait_ns);
      add_to_histogram (cost, row, share.count);
      add_share (&shares, share);
    }

  sorted = stk_groups_finish (&shares, compare_shares);
  for (guint i = 0; i < sorted->len; i++)
    add_to_sites (self->costs[g_array_index (sorted, Share, i).owner]->callers,
                  &g_array_index (sorted, Share, i));
}

/* The holders are other threads than the waiters, so only the range selects among them. */
static void
collect_blames (Collector *self, const StkFunctionId *functions)
{
  StkFunctionId unknown = stk_function_get_unknown (self->profile);
  g_autofree guint8 *has_events = g_new0 (guint8, self->profile->n_locks);
  g_auto (StkGroups) shares = stk_groups_new (sizeof (Share), SHARE_KEY_SIZE);
  g_autoptr (GArray) sorted = NULL;

  /* Blame that does not tell a lock's events apart counts for each of them. */
  for (guint32 i = 0; i < self->profile->n_blames; i++)
    has_events[self->profile->blames[i].lock] |= self->profile->blames[i].event != 0;

  for (guint32 i = 0; i < self->profile->n_blames; i++)
    {
      const StkBlame *row = &self->profile->blames[i];
      Share share = { 0, functions[row->stack], row->stack, 0,
                      stk_scope_share (self->scope, row->wait_ns, row->time_ns, row->span_ns) };

      if (share.wait_ns <= 0 || share.function == unknown)
        continue;
      for (StkWaitEvent event = 0; event < STK_N_WAIT_EVENTS; event++)
        {
          share.owner = get_owner (row->lock, event);
          if (self->costs[share.owner] != NULL && (event == row->event || !has_events[row->lock]))
            add_share (&shares, share);
        }
    }

  sorted = stk_groups_finish (&shares, compare_shares);
  for (guint i = 0; i < sorted->len; i++)
    add_to_sites (self->costs[g_array_index (sorted, Share, i).owner]->holders,
                  &g_array_index (sorted, Share, i));
}

/* Blame for other waits is taken off in proportion; what is missing is unknown. */
static void
balance_holders (const StkProfile *profile, StkLockCost *cost)
{
  StkLockSite unknown = { .function = stk_function_get_unknown (profile) };
  gint64 rest_ns = MAX (cost->wait_ns, 0);
  gint64 blamed_ns = 0;

  for (guint i = 0; i < cost->holders->len; i++)
    stk_accumulate (&blamed_ns, g_array_index (cost->holders, StkLockSite, i).wait_ns);

  unknown.wait_ns = rest_ns - blamed_ns;
  if (unknown.wait_ns > 0)
    g_array_append_val (cost->holders, unknown);
  for (guint i = 0; i < cost->holders->len && unknown.wait_ns < 0 && blamed_ns > 0; i++)
    {
      gint64 *wait_ns = &g_array_index (cost->holders, StkLockSite, i).wait_ns;
      gint64 share_ns = stk_share_before (rest_ns, 0, blamed_ns, *wait_ns);

      blamed_ns -= *wait_ns;
      rest_ns -= *wait_ns = share_ns;
    }
}

static int
compare_sites (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkLockSite *) b)->wait_ns, ((const StkLockSite *) a)->wait_ns);
}

static int
compare_costs (gconstpointer a, gconstpointer b)
{
  const StkLockCost *x = *(StkLockCost *const *) a;
  const StkLockCost *y = *(StkLockCost *const *) b;

  return x->is_idle != y->is_idle ? STK_COMPARE (x->is_idle, y->is_idle)
                                  : STK_COMPARE (y->wait_ns, x->wait_ns);
}

static void
add_cost (StkLockReport *self, StkLockCost *cost)
{
  if (!cost->is_idle)
    {
      stk_accumulate (&self->count, cost->count);
      stk_accumulate (&self->wait_ns, cost->wait_ns);
    }
  if (!cost->is_idle && (self->profile->info.data & STK_DATA_BLAME))
    balance_holders (self->profile, cost);
  g_array_sort (cost->callers, compare_sites);
  g_array_sort (cost->holders, compare_sites);
  g_ptr_array_add (self->locks, cost);
}

StkLockReport *
stk_lock_report_new (const StkProfile *profile,
                     const StkSelection *selection,
                     GCancellable *cancellable,
                     GError **error)
{
  gsize n_owners = (gsize) profile->n_locks * STK_N_WAIT_EVENTS;
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree StkLockCost **costs = g_new0 (StkLockCost *, n_owners);
  g_autoptr (StkSelection) folds = stk_selection_dup_folds (selection);
  g_autofree StkFunctionId *waiters = NULL;
  g_autofree StkFunctionId *holders = NULL;
  g_autoptr (StkLockReport) self = NULL;
  Collector collector = { profile, &scope, costs };

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  if (!stk_profile_check_locks (profile, error))
    return NULL;

  self = g_new0 (StkLockReport, 1);
  self->profile = stk_profile_ref (profile);
  self->locks = g_ptr_array_new_with_free_func (free_cost);
  self->open_waits = g_array_new (FALSE, FALSE, sizeof (StkOpenWait));

  waiters = stk_own_functions_new (profile, selection);
  holders = stk_own_functions_new (profile, folds);
  collect_waits (&collector, waiters);
  collect_blames (&collector, holders);
  for (gsize owner = 0; owner < n_owners; owner++)
    if (costs[owner] != NULL)
      add_cost (self, costs[owner]);
  g_ptr_array_sort (self->locks, compare_costs);
  self->n_cycles = stk_find_open_waits (profile, &scope, waiters, self->open_waits);

  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL : g_steal_pointer (&self);
}

void
stk_lock_report_free (StkLockReport *self)
{
  stk_profile_unref (self->profile);
  g_ptr_array_unref (self->locks);
  g_array_unref (self->open_waits);
  g_free (self);
}

gboolean
stk_profile_check_locks (const StkProfile *profile, GError **error)
{
  if (profile->info.data & STK_DATA_LOCKS)
    return TRUE;

  if (stk_metric_find (profile, STK_METRIC_LOCK_WAIT, NULL) != NULL)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile does not tell locks apart; see its waiting with “stoker report "
                    "--view functions --metric lock-wait”"));
  else
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile holds no waits for locks; “stoker record” collects them from a "
                    "program that it launches"));
  return FALSE;
}
