#include "config.h"

#include "analysis/waits/waits.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/paths.h"
#include "analysis/timeline/processes.h"
#include "analysis/waits/idle.h"
#include "analysis/waits/schedule.h"

typedef struct
{
  guint32 site;
  guint32 padding;
  StkWaker waker;
} SiteWaker;

char *
stk_wait_describe_subject (const StkProfile *profile, const StkLaneWait *wait)
{
  g_return_val_if_fail (profile != NULL && wait != NULL, NULL);

  if ((wait->flags & STK_WAKEUP_END) && wait->waker != 0)
    return wait->state == STK_STATE_JOIN ? stk_thread_describe (profile, wait->waker)
                                         : g_strdup (stk_process_get_command (
                                             profile, profile->threads[wait->waker].process));
  return g_strdup (stk_lane_wait_is_timer (wait) ? "timer" : profile->strings[wait->on]);
}

const StkLaneWait *
stk_wait_find (const StkProfile *profile, StkThreadId thread, gint64 time_ns)
{
  const StkLaneWait *best = NULL;
  const StkLane *lane;

  g_return_val_if_fail (profile != NULL && thread < profile->n_threads, NULL);

  lane = &stk_lanes_get (profile)[thread];
  for (guint i = 0; i < lane->waits->len && stk_lane_get_wait (lane, i)->start_ns <= time_ns; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);

      if (wait->end_ns > time_ns && stk_lane_wait_is_single (wait))
        return wait;
      if (wait->end_ns > time_ns && (best == NULL || wait->wait_ns > best->wait_ns))
        best = wait;
    }
  return best;
}

static int
compare_sites (gconstpointer a, gconstpointer b)
{
  const StkWaitSite *x = a;
  const StkWaitSite *y = b;

  return x->is_idle != y->is_idle ? STK_COMPARE (x->is_idle, y->is_idle)
                                  : STK_COMPARE (y->wait_ns, x->wait_ns);
}

static int
compare_wakers (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const SiteWaker *) b)->waker.wait_ns,
                      ((const SiteWaker *) a)->waker.wait_ns);
}

static void
clear_site (gpointer data)
{
  StkWaitSite *site = data;

  g_free (site->on);
  g_array_unref (site->wakers);
}

typedef struct
{
  StkWaitReport *report;
  const StkFunctionId *own_functions;
  const StkFunctionId *waker_functions; /* a focus picks the waits, and leaves their wakers */
  const StkPathId *paths;               /* by stack */
  StkGroups sites;
  StkGroups wakers;
} Lister;

static void
add_wait (
    Lister *self, StkThreadId thread, const StkLaneWait *wait, gboolean is_idle, gint64 wait_ns)
{
  gboolean is_end = (wait->flags & STK_WAKEUP_END) != 0;
  StkWaitSite key = { thread,
                      self->paths[wait->stack],
                      wait->state,
                      is_end || stk_lane_wait_is_timer (wait) ? 0 : wait->on,
                      is_end ? wait->waker : 0,
                      stk_lane_wait_is_timer (wait),
                      is_idle };
  guint32 index = stk_groups_get_index (&self->sites, &key);
  StkWaitSite *site = &g_array_index (self->sites.rows, StkWaitSite, index);
  gint64 count = MAX (stk_share_before (wait->count, 0, wait->wait_ns, wait_ns), 1);
  StkStackId waker_stack =
      self->waker_functions[wait->waker_stack] != STK_FUNCTION_DROPPED ? wait->waker_stack : 0;
  SiteWaker *row;

  if (site->wakers == NULL)
    {
      site->stack = wait->stack;
      site->function = self->own_functions[wait->stack];
      site->on = stk_wait_describe_subject (self->report->profile, wait);
      site->wakers = g_array_new (FALSE, FALSE, sizeof (StkWaker));
    }
  stk_accumulate (&site->count, count);
  stk_accumulate (&site->wait_ns, wait_ns);
  stk_accumulate (is_idle ? &self->report->idle_ns : &self->report->blocked_ns, wait_ns);
  if (wait->waker == 0)
    return;

  row = stk_groups_get (
      &self->wakers,
      &(SiteWaker){
          index, 0, { wait->waker, waker_stack, (wait->flags & STK_WAKEUP_INFERRED) != 0 } });
  row->waker.function = waker_stack != 0 ? self->waker_functions[waker_stack] : 0;
  stk_accumulate (&row->waker.count, count);
  stk_accumulate (&row->waker.wait_ns, wait_ns);
}

static void
add_lanes (Lister *self, const StkScope *scope)
{
  const StkProfile *profile = self->report->profile;
  const StkIdleWaits *idle = stk_idle_waits_get (profile);
  const StkLane *lanes = stk_lanes_get (profile);

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; stk_scope_has_thread (scope, id) && i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);
        gint64 wait_ns =
            stk_scope_share (scope, wait->wait_ns, wait->start_ns, wait->end_ns - wait->start_ns);

        if (wait_ns > 0 && stk_scope_has_state (scope, wait->state)
            && self->own_functions[wait->stack] != STK_FUNCTION_DROPPED)
          add_wait (self, id, wait, stk_idle_waits_has (idle, id, i), wait_ns);
      }
}

StkWaitReport *
stk_wait_report_new (const StkProfile *profile, const StkSelection *selection, GError **error)
{
  g_return_val_if_fail (profile != NULL && selection != NULL, NULL);

  if (stk_metric_find (profile, STK_METRIC_BLOCKED, error) == NULL)
    return NULL;

  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree StkFunctionId *own_functions = stk_own_functions_new (profile, selection);
  g_autoptr (StkSelection) folds = stk_selection_dup_folds_and_drops (selection);
  g_autofree StkFunctionId *waker_functions = stk_own_functions_new (profile, folds);
  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);
  g_autoptr (GArray) wakers = NULL;
  Lister lister = {
    g_new0 (StkWaitReport, 1),
    own_functions,
    waker_functions,
    paths->of_stack,
    stk_groups_new (sizeof (StkWaitSite), offsetof (StkWaitSite, function)),
    stk_groups_new (sizeof (SiteWaker), offsetof (SiteWaker, waker.function)),
  };

  lister.report->profile = stk_profile_ref (profile);
  add_lanes (&lister, &scope);

  wakers = stk_groups_finish (&lister.wakers, compare_wakers);
  for (guint i = 0; i < wakers->len; i++)
    {
      const SiteWaker *row = &g_array_index (wakers, SiteWaker, i);

      g_array_append_val (g_array_index (lister.sites.rows, StkWaitSite, row->site).wakers,
                          row->waker);
    }
  lister.report->sites = stk_groups_finish (&lister.sites, compare_sites);
  g_array_set_clear_func (lister.report->sites, clear_site);
  stk_groups_clear (&lister.sites);
  stk_groups_clear (&lister.wakers);
  return lister.report;
}

void
stk_wait_report_free (StkWaitReport *self)
{
  g_array_unref (self->sites);
  stk_profile_unref (self->profile);
  g_free (self);
}
