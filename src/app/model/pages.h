/* The pages of the sidebar, and the views that each offers. */
#pragma once

#include "analysis/metrics/metric.h"

typedef enum
{
  STK_PAGE_SUMMARY,
  STK_PAGE_CPU,
  STK_PAGE_WAITING,
  STK_PAGE_PATH,
  STK_PAGE_MEMORY,
  STK_PAGE_CROSS_THREAD,
  STK_PAGE_LOCKS,
  STK_PAGE_VALUES,
  STK_PAGE_PROCESSES,
  STK_PAGE_THREADS,
  STK_PAGE_MARKS,
  STK_PAGE_OUTPUT,
  STK_PAGE_COMPARE,
  STK_N_PAGES
} StkPageId;

/* A page opens at the first of its views. */
typedef enum
{
  STK_VIEW_SUMMARY,
  STK_VIEW_SITES,
  STK_VIEW_HANDOFFS,
  STK_VIEW_LOCKS,
  STK_VIEW_FLAME,
  STK_VIEW_TREE,
  STK_VIEW_FUNCTIONS,
  STK_VIEW_CHART,
  STK_VIEW_WAITS,
  STK_VIEW_SIZES,
  STK_VIEW_CHANGES,
  STK_VIEW_SOURCE,
  STK_VIEW_PROCESSES,
  STK_VIEW_PROGRAMS,
  STK_VIEW_THREADS,
  STK_VIEW_MARKS,
  STK_VIEW_OUTPUT,
  STK_N_VIEWS
} StkViewId;

typedef struct
{
  const char *name;  /* in actions */
  const char *title; /* to be translated */
  const char *icon;
  guint views; /* a bit for each StkViewId */
  gboolean has_topic;
  StkTopic topic;
  const char *favourite_metric;
  const char *headline_metric; /* whose total stands for the page, if not the favourite */
} StkPage;

typedef enum
{
  STK_VIEW_USES_METRIC = 1 << 0,
  STK_VIEW_USES_INVERT = 1 << 1,
  STK_VIEW_USES_DETAILS = 1 << 2,
  STK_VIEW_USES_SEARCH = 1 << 3,
} StkViewFlags;

typedef struct
{
  const char *name;
  const char *title;
  StkViewFlags flags;
} StkView;

extern const StkPage stk_pages[STK_N_PAGES];
extern const StkView stk_views[STK_N_VIEWS];

/* STK_N_PAGES and STK_N_VIEWS for an unknown name. */
StkPageId stk_page_find (const char *name);
StkViewId stk_view_find (const char *name);
StkPageId stk_page_for_topic (StkTopic topic);
/* The same, for a metric that may have a page to itself. */
StkPageId stk_page_for_metric (const char *name, StkTopic topic);

/* What a window shows: a profile, and perhaps an earlier one to compare it with. */
typedef struct
{
  StkProfile *profile;
  StkProfile *baseline;
} StkSubject;

const char *stk_page_get_title (StkPageId page, const StkProfile *profile);
gboolean stk_page_has_data (StkPageId page, const StkSubject *subject);
gboolean stk_page_has_view (StkPageId page, StkViewId view, const StkSubject *subject);
gboolean stk_page_has_metric (StkPageId page, const StkMetric *metric, const StkSubject *subject);
/* The metric called @wanted if the page has it, or else the page's own choice, or NULL. */
const StkMetric *
stk_page_choose_metric (StkPageId page, const char *wanted, const StkSubject *subject);
