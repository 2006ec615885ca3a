#include "config.h"

#include "app/model/pages.h"

#include <glib/gi18n.h>

#define VIEW(name) (1u << STK_VIEW_##name)
#define STACK_VIEWS (VIEW (FLAME) | VIEW (TREE) | VIEW (FUNCTIONS) | VIEW (SOURCE))

const StkPage stk_pages[STK_N_PAGES] = {
  [STK_PAGE_SUMMARY] = { "summary", N_ ("Summary"), "stk-summary-symbolic", VIEW (SUMMARY) },
  [STK_PAGE_CPU] = { "cpu", N_ ("CPU"), "stk-cpu-symbolic", STACK_VIEWS | VIEW (CHART), TRUE,
                     STK_TOPIC_CPU, STK_METRIC_CPU },
  [STK_PAGE_WAITING] = { "waiting", N_ ("Waiting"), "stk-waiting-symbolic",
                         STACK_VIEWS | VIEW (CHART) | VIEW (WAITS), TRUE, STK_TOPIC_WAITING,
                         STK_METRIC_BLOCKED },
  [STK_PAGE_PATH] = { "critical-path", N_ ("Critical Path"), "stk-path-symbolic", STACK_VIEWS, TRUE,
                      STK_TOPIC_WAITING, STK_METRIC_CRITICAL },
  [STK_PAGE_MEMORY] = { "memory", N_ ("Memory"), "stk-memory-symbolic",
                        VIEW (SITES) | STACK_VIEWS | VIEW (SIZES), TRUE, STK_TOPIC_MEMORY,
                        STK_METRIC_ALLOC_BYTES, STK_METRIC_PEAK_BYTES },
  [STK_PAGE_CROSS_THREAD] = { "cross-thread", N_ ("Cross-Thread"), "stk-cross-thread-symbolic",
                              VIEW (HANDOFFS) | STACK_VIEWS, TRUE, STK_TOPIC_CROSS_THREAD,
                              STK_METRIC_CROSS_THREAD_BYTES },
  [STK_PAGE_LOCKS] = { "locks", N_ ("Locks"), "stk-locks-symbolic", VIEW (LOCKS) | STACK_VIEWS,
                       TRUE, STK_TOPIC_LOCKS, STK_METRIC_LOCK_WAIT },
  [STK_PAGE_VALUES] = { "values", N_ ("Other Values"), "stk-values-symbolic", STACK_VIEWS, TRUE,
                        STK_TOPIC_OTHER },
  [STK_PAGE_PROCESSES] = { "processes", N_ ("Processes"), "stk-processes-symbolic",
                           VIEW (PROCESSES) | VIEW (PROGRAMS), .favourite_metric = STK_METRIC_CPU },
  [STK_PAGE_THREADS] = { "threads", N_ ("Threads"), "stk-threads-symbolic", VIEW (THREADS) },
  [STK_PAGE_MARKS] = { "marks", N_ ("Marks"), "stk-marks-symbolic", VIEW (MARKS) },
  [STK_PAGE_OUTPUT] = { "output", N_ ("Output"), "stk-output-symbolic", VIEW (OUTPUT) },
  [STK_PAGE_COMPARE] = { "compare", N_ ("Compare"), "stk-compare-symbolic",
                         VIEW (FLAME) | VIEW (CHANGES) | VIEW (SOURCE) },
};

#define OF_FUNCTIONS (STK_VIEW_USES_METRIC | STK_VIEW_USES_DETAILS | STK_VIEW_USES_SEARCH)

const StkView stk_views[STK_N_VIEWS] = {
  [STK_VIEW_SUMMARY] = { "summary", N_ ("Summary") },
  [STK_VIEW_SITES] = { "sites", N_ ("Sites"), STK_VIEW_USES_METRIC | STK_VIEW_USES_DETAILS },
  [STK_VIEW_HANDOFFS] = { "handoffs", N_ ("Handoffs") },
  [STK_VIEW_LOCKS] = { "locks", N_ ("Locks") },
  [STK_VIEW_FLAME] = { "flame", N_ ("Flame Graph"), OF_FUNCTIONS | STK_VIEW_USES_INVERT },
  [STK_VIEW_TREE] = { "tree", N_ ("Tree"), OF_FUNCTIONS | STK_VIEW_USES_INVERT },
  [STK_VIEW_FUNCTIONS] = { "functions", N_ ("Functions"), OF_FUNCTIONS },
  [STK_VIEW_CHART] = { "chart", N_ ("Chart"), STK_VIEW_USES_DETAILS | STK_VIEW_USES_SEARCH },
  [STK_VIEW_WAITS] = { "waits", N_ ("Wakers"), STK_VIEW_USES_METRIC },
  [STK_VIEW_SIZES] = { "sizes", N_ ("Sizes") },
  [STK_VIEW_CHANGES] = { "changes", N_ ("Changes"), STK_VIEW_USES_METRIC | STK_VIEW_USES_DETAILS },
  [STK_VIEW_SOURCE] = { "source", N_ ("Source"), STK_VIEW_USES_METRIC },
  [STK_VIEW_PROCESSES] = { "processes", N_ ("Tree"), STK_VIEW_USES_METRIC },
  [STK_VIEW_PROGRAMS] = { "programs", N_ ("By Program"), STK_VIEW_USES_METRIC },
  [STK_VIEW_THREADS] = { "threads", N_ ("Threads") },
  [STK_VIEW_MARKS] = { "marks", N_ ("Marks") },
  [STK_VIEW_OUTPUT] = { "output", N_ ("Output"), STK_VIEW_USES_SEARCH },
};

StkPageId
stk_page_find (const char *name)
{
  StkPageId page = 0;

  while (page < STK_N_PAGES && !g_str_equal (stk_pages[page].name, name))
    page++;
  return page;
}

/* A tracer's file has the time that passed, but doesn't say whether it was spent waiting. */
const char *
stk_page_get_title (StkPageId page, const StkProfile *profile)
{
  g_return_val_if_fail (page < STK_N_PAGES, NULL);

  if (page == STK_PAGE_WAITING && stk_metric_find (profile, STK_METRIC_OFF_CPU, NULL) == NULL)
    return _ ("Time");
  return _ (stk_pages[page].title);
}

StkViewId
stk_view_find (const char *name)
{
  StkViewId view = 0;

  while (view < STK_N_VIEWS && !g_str_equal (stk_views[view].name, name))
    view++;
  return view;
}

StkPageId
stk_page_for_topic (StkTopic topic)
{
  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    if (stk_pages[page].has_topic && stk_pages[page].topic == topic)
      return page;

  g_assert_not_reached ();
}

StkPageId
stk_page_for_metric (const char *name, StkTopic topic)
{
  return g_strcmp0 (name, STK_METRIC_CRITICAL) == 0 ? STK_PAGE_PATH : stk_page_for_topic (topic);
}

gboolean
stk_page_has_metric (StkPageId page, const StkMetric *metric, const StkSubject *subject)
{
  if (page == STK_PAGE_COMPARE)
    return subject->baseline != NULL && stk_metric_find (subject->baseline, metric->name, NULL);

  return page == STK_PAGE_PROCESSES || page == stk_page_for_metric (metric->name, metric->topic);
}

const StkMetric *
stk_page_choose_metric (StkPageId page, const char *wanted, const StkSubject *subject)
{
  const char *favourite =
      page == STK_PAGE_COMPARE ? STK_METRIC_CPU : stk_pages[page].favourite_metric;
  const StkMetric *choice = NULL;
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (subject->profile, &n_metrics);

  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    {
      if (!stk_page_has_metric (page, metric, subject))
        continue;
      if (g_strcmp0 (metric->name, wanted) == 0)
        return metric;
      if (choice == NULL || g_strcmp0 (metric->name, favourite) == 0)
        choice = metric;
    }

  return choice;
}

/* Data that was looked for and not found gets no page: the summary says so. */
static gboolean
has_events (StkTopic topic, const StkProfile *profile)
{
  switch (topic)
    {
    case STK_TOPIC_CPU:
    case STK_TOPIC_WAITING:
      return profile->n_samples > 0;
    case STK_TOPIC_MEMORY:
      return profile->n_allocations > 0 || profile->n_churns > 0 || profile->n_touches > 0;
    case STK_TOPIC_CROSS_THREAD:
      return profile->n_frees > 0 && profile->n_threads > 2;
    case STK_TOPIC_LOCKS:
      return profile->n_waits > 0;
    default:
      return FALSE;
    }
}

gboolean
stk_page_has_data (StkPageId page, const StkSubject *subject)
{
  const StkProfile *profile = subject->profile;
  const StkMetric *metric;

  switch (page)
    {
    case STK_PAGE_SUMMARY:
      return TRUE;
    case STK_PAGE_PROCESSES:
      return profile->n_processes > 2;
    case STK_PAGE_THREADS:
      return profile->n_threads > 1;
    case STK_PAGE_MARKS:
      return profile->n_marks > 0;
    case STK_PAGE_OUTPUT:
      return profile->n_logs > 0;
    case STK_PAGE_COMPARE:
      return subject->baseline != NULL;
    default:
      metric = stk_page_choose_metric (page, NULL, subject);
      return metric != NULL && (metric->has_columns || has_events (metric->topic, profile));
    }
}

gboolean
stk_page_has_view (StkPageId page, StkViewId view, const StkSubject *subject)
{
  const StkProfile *profile = subject->profile;

  if ((stk_pages[page].views & (1u << view)) == 0)
    return FALSE;

  switch (view)
    {
    case STK_VIEW_SITES:
    case STK_VIEW_SIZES:
    case STK_VIEW_HANDOFFS:
    case STK_VIEW_LOCKS:
      return has_events (stk_pages[page].topic, profile);
    case STK_VIEW_WAITS:
      return stk_metric_find (profile, STK_METRIC_BLOCKED, NULL) != NULL;
    case STK_VIEW_CHART:
      return (profile->info.data & STK_DATA_TIMES) != 0 && profile->n_samples > 0;
    default:
      return TRUE;
    }
}
