#include "config.h"

#include "app/model/document.h"

#include "analysis/query/names.h"
#include "analysis/trees/palette.h"
#include "app/model/comparison.h"
#include "app/model/discard.h"
#include "app/model/history.h"
#include "app/model/steps.h"

struct _StkDocument
{
  GObject parent_instance;

  StkDocumentState state;
  StkTimeRange zoom; /* empty for all */
  guint n_queries;
  StkHistory history;

  /* Where the user left each page. */
  StkViewId page_views[STK_N_PAGES];
  char *page_metrics[STK_N_PAGES];
};

G_DEFINE_FINAL_TYPE (StkDocument, stk_document, G_TYPE_OBJECT)

static guint changed_signal;
static guint busy_signal;

static void
announce (StkDocument *self, StkChange change)
{
  if (change != 0)
    g_signal_emit (self, changed_signal, 0, change);
}

static StkChange
replace_selection (StkDocument *self, const StkSelection *selection)
{
  g_autoptr (StkSelection) old = self->state.selection;
  StkChange change = 0;

  if (!stk_selection_equal_scope (old, selection))
    change |= STK_CHANGE_SCOPE;
  if (!stk_selection_equal_transforms (old, selection))
    change |= STK_CHANGE_STACKS;
  if (g_strcmp0 (old->metric, selection->metric) != 0 || old->invert != selection->invert)
    change |= STK_CHANGE_METRIC;

  self->state.selection = stk_selection_copy (selection);
  return change;
}

/* The same for what the user did, which can be undone. */
static StkChange
take_step (StkDocument *self, const StkSelection *selection)
{
  if (!stk_selection_equal_scope (self->state.selection, selection)
      || !stk_selection_equal_transforms (self->state.selection, selection))
    stk_history_add (&self->history, self->state.selection);
  return replace_selection (self, selection);
}

static StkChange
choose (StkDocument *self, StkFunctionId function, StkLocationId location)
{
  self->state.function = function;
  self->state.location = location;
  return STK_CHANGE_FUNCTION;
}

/* Goes as near to @page as the data allows. A NULL @wanted_metric means the one last used there. */
static StkChange
go_to (StkDocument *self, StkPageId page, const char *wanted_metric)
{
  StkDocumentState *state = &self->state;
  g_autoptr (StkSelection) selection = stk_selection_copy (state->selection);
  const StkMetric *metric;
  StkViewId view;
  StkChange change;

  if (!stk_page_has_data (page, &state->subject))
    page = STK_PAGE_SUMMARY;

  view = self->page_views[page];
  if (!stk_page_has_view (page, view, &state->subject))
    for (view = 0; !stk_page_has_view (page, view, &state->subject);)
      view++;

  metric = stk_page_choose_metric (
      page, wanted_metric != NULL ? wanted_metric : self->page_metrics[page], &state->subject);
  if (metric != NULL)
    {
      stk_selection_set_metric (selection, metric->name);
      g_free (self->page_metrics[page]);
      self->page_metrics[page] = g_strdup (metric->name);
    }

  /* These mean something only on their own pages. */
  if (page != STK_PAGE_WAITING && page != STK_PAGE_PATH)
    selection->states = 0;
  if (page != STK_PAGE_LOCKS)
    selection->lock = 0;

  change = replace_selection (self, selection);
  if (page != state->page || view != state->view)
    change |= STK_CHANGE_PLACE;
  state->page = page;
  state->view = view;
  return change;
}

/* A file with one kind of data opens at it; a summary is for choosing between several. */
static StkPageId
choose_first_page (const StkSubject *subject)
{
  StkPageId first = STK_PAGE_SUMMARY;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    if (stk_pages[page].has_topic && stk_page_has_data (page, subject))
      {
        if (first != STK_PAGE_SUMMARY)
          return STK_PAGE_SUMMARY;
        first = page;
      }

  return first;
}

StkProfile *
stk_document_prepare_profile (StkProfile *profile)
{
  guint n_metrics;

  g_return_val_if_fail (profile != NULL, NULL);

  stk_metric_list (profile, &n_metrics);
  stk_library_shades_get (profile);
  for (StkFunctionId function = 1; function < profile->n_functions; function++)
    if (profile->functions[function].file != 0)
      {
        stk_function_get_name (profile, function); /* the first works out the labels of all */
        break;
      }
  return profile;
}

StkDocument *
stk_document_new (StkProfile *profile, gboolean is_live)
{
  StkDocument *self = g_object_new (STK_TYPE_DOCUMENT, NULL);

  self->state.subject.profile = stk_profile_ref (profile);
  self->state.is_live = is_live;
  go_to (self, is_live ? STK_PAGE_SUMMARY : choose_first_page (&self->state.subject), NULL);
  return self;
}

const StkDocumentState *
stk_document_get_state (StkDocument *self)
{
  return &self->state;
}

void
stk_document_set_binary_places (StkDocument *self, GStrv symbol_folders, const char *sysroot)
{
  g_return_if_fail (self->state.symbol_folders == NULL && self->state.sysroot == NULL);

  self->state.symbol_folders = g_strdupv (symbol_folders);
  self->state.sysroot = g_strdup (sysroot);
}

void
stk_document_advance (StkDocument *self, StkProfile *profile, gboolean is_live)
{
  g_autoptr (StkProfile) old = self->state.subject.profile;

  self->state.subject.profile = stk_profile_ref (profile);
  self->state.is_live = is_live;
  announce (self, STK_CHANGE_PROFILE | go_to (self, self->state.page, NULL));
}

void
stk_document_set_baseline (StkDocument *self, StkProfile *baseline, const char *name)
{
  g_autoptr (StkProfile) old = self->state.subject.baseline;

  self->state.subject.baseline = baseline != NULL ? stk_profile_ref (baseline) : NULL;
  g_free (self->state.baseline_name);
  self->state.baseline_name = g_strdup (name);
  announce (self, STK_CHANGE_PROFILE
                      | go_to (self, baseline != NULL ? STK_PAGE_COMPARE : self->state.page,
                               self->state.selection->metric));
}

void
stk_document_show_page (StkDocument *self, StkPageId page)
{
  announce (self, go_to (self, page, NULL));
}

void
stk_document_show_view (StkDocument *self, StkViewId view)
{
  if (!stk_page_has_view (self->state.page, view, &self->state.subject))
    return;

  self->page_views[self->state.page] = view;
  stk_document_show_page (self, self->state.page);
}

void
stk_document_show_metric (StkDocument *self, const char *name)
{
  const StkMetric *metric = stk_metric_find (self->state.subject.profile, name, NULL);
  StkPageId page = self->state.page;

  if (metric == NULL)
    return;

  if (!stk_page_has_metric (page, metric, &self->state.subject))
    page = stk_page_for_metric (metric->name, metric->topic);
  announce (self, go_to (self, page, metric->name));
}

void
stk_document_select (StkDocument *self, const StkSelection *selection)
{
  announce (self, take_step (self, selection));
}

static StkSelection *
copy_with_range (StkDocument *self, gint64 from_ns, gint64 to_ns)
{
  StkSelection *selection = stk_selection_copy (self->state.selection);

  selection->from_ns = MIN (from_ns, to_ns);
  selection->to_ns = MAX (from_ns, to_ns);
  return selection;
}

void
stk_document_select_range (StkDocument *self, gint64 from_ns, gint64 to_ns)
{
  g_autoptr (StkSelection) selection = copy_with_range (self, from_ns, to_ns);

  stk_document_select (self, selection);
}

void
stk_document_adjust_range (StkDocument *self, gint64 from_ns, gint64 to_ns)
{
  g_autoptr (StkSelection) selection = copy_with_range (self, from_ns, to_ns);

  announce (self, replace_selection (self, selection));
}

void
stk_document_pick_threads (StkDocument *self,
                           const StkThreadId *threads,
                           guint n_threads,
                           gboolean extend)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (self->state.selection);
  g_autoptr (GArray) picked = g_array_new (FALSE, FALSE, sizeof (StkThreadId));
  g_autoptr (StkSelection) clicked = stk_selection_new (NULL);
  const GArray *old = extend ? selection->threads : NULL;

  stk_selection_set_threads (clicked, threads, n_threads);
  for (guint i = 0; old != NULL && i < old->len; i++)
    if (!stk_selection_has_thread (clicked, g_array_index (old, StkThreadId, i)))
      g_array_append_val (picked, g_array_index (old, StkThreadId, i));
  for (guint i = 0; i < n_threads; i++)
    if (old == NULL || !stk_selection_has_thread (selection, threads[i]))
      g_array_append_val (picked, threads[i]);

  stk_selection_set_threads (selection, picked->len > 0 ? (StkThreadId *) picked->data : NULL,
                             picked->len);
  stk_document_select (self, selection);
}

void
stk_document_transform (StkDocument *self, StkTransformKind kind)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (self->state.selection);
  StkChange change = 0;

  if (self->state.function != 0)
    stk_selection_add_function (selection, kind, self->state.subject.profile, self->state.function);
  else if (kind == STK_TRANSFORM_FOLD_RECURSION)
    stk_selection_add_pattern (selection, kind, NULL, NULL);

  if (kind == STK_TRANSFORM_DROP || kind == STK_TRANSFORM_HIDE)
    change = choose (self, 0, 0);

  announce (self, change | take_step (self, selection));
}

GStrv
stk_document_describe_steps (StkDocument *self)
{
  return stk_steps_describe (self->state.subject.profile, self->state.selection);
}

void
stk_document_undo_steps (StkDocument *self, guint first, guint end)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (self->state.selection);

  stk_steps_undo (selection, first, end);
  stk_document_select (self, selection);
}

void
stk_document_go_through_history (StkDocument *self, gboolean forward)
{
  g_autoptr (StkSelection) selection =
      stk_history_move (&self->history, self->state.selection, forward);
  StkChange change = selection != NULL ? replace_selection (self, selection) : 0;

  announce (self, change | go_to (self, self->state.page, NULL));
}

void
stk_document_choose_function (StkDocument *self, StkFunctionId function)
{
  if (function != self->state.function)
    announce (self, choose (self, function, 0));
}

void
stk_document_choose_equivalent (StkDocument *self,
                                const StkProfile *profile,
                                StkFunctionId function)
{
  const StkProfile *own = self->state.subject.profile;

  if (self->state.page == STK_PAGE_COMPARE)
    function = stk_function_find_equivalent (own, profile, function);

  stk_document_choose_function (self, function < own->n_functions ? function : 0);
}

void
stk_document_follow (StkDocument *self,
                     StkPageId page,
                     const StkSelection *selection,
                     StkFunctionId function)
{
  StkChange change = take_step (self, selection) | choose (self, function, 0);

  self->page_views[page] = STK_VIEW_SUMMARY;
  announce (self, change | go_to (self, page, selection->metric));
}

void
stk_document_show_source (StkDocument *self, StkFunctionId function, StkLocationId location)
{
  const StkProfile *profile = self->state.subject.profile;
  StkPageId page = self->state.page;

  g_return_if_fail (function < profile->n_functions && location < profile->n_locations);

  if (!stk_page_has_view (page, STK_VIEW_SOURCE, &self->state.subject))
    page = stk_page_for_topic (stk_metric_find (profile, NULL, NULL)->topic);
  self->page_views[page] = STK_VIEW_SOURCE;
  announce (self, choose (self, function, location) | go_to (self, page, NULL));
}

void
stk_document_search (StkDocument *self, const char *text)
{
  if (g_str_equal (text, self->state.search))
    return;

  g_free (self->state.search);
  self->state.search = g_strdup (text);
  announce (self, STK_CHANGE_SEARCH);
}

StkTimeRange
stk_document_get_zoom (StkDocument *self)
{
  return self->zoom.to_ns > self->zoom.from_ns ? self->zoom
                                               : stk_time_range_all (self->state.subject.profile);
}

void
stk_document_set_zoom (StkDocument *self, StkTimeRange range)
{
  StkTimeRange all = stk_time_range_all (self->state.subject.profile);

  self->zoom = stk_time_range_fit (range, all);
  if (stk_time_range_equal (self->zoom, all))
    self->zoom = (StkTimeRange){ 0 };
  announce (self, STK_CHANGE_ZOOM);
}

void
stk_document_move_zoom (StkDocument *self, double pivot, double factor, double shift)
{
  stk_document_set_zoom (self,
                         stk_time_range_move (stk_document_get_zoom (self),
                                              stk_time_range_all (self->state.subject.profile),
                                              pivot, factor, shift));
}

gboolean
stk_document_zoom_to_range (StkDocument *self)
{
  StkTimeRange zoom = stk_document_get_zoom (self);
  StkTimeRange range = stk_time_range_selected (self->state.subject.profile, self->state.selection);

  if (range.from_ns <= zoom.from_ns && range.to_ns >= zoom.to_ns)
    return FALSE;

  stk_document_set_zoom (self, range);
  return TRUE;
}

void
stk_document_hold (StkDocument *self)
{
  if (self->n_queries++ == 0)
    g_signal_emit (self, busy_signal, 0);
}

void
stk_document_release (StkDocument *self)
{
  if (--self->n_queries == 0)
    g_signal_emit (self, busy_signal, 0);
}

gboolean
stk_document_is_busy (StkDocument *self)
{
  return self->n_queries > 0;
}

static void
stk_document_finalize (GObject *object)
{
  StkDocument *self = STK_DOCUMENT (object);

  stk_discard (self->state.subject.profile, (GDestroyNotify) stk_profile_unref);
  stk_discard (self->state.subject.baseline, (GDestroyNotify) stk_profile_unref);
  g_free (self->state.baseline_name);
  stk_selection_free (self->state.selection);
  g_free (self->state.search);
  g_strfreev (self->state.symbol_folders);
  g_free (self->state.sysroot);
  stk_history_clear (&self->history);
  stk_discard (self->state.trees, (GDestroyNotify) stk_tree_cache_unref);
  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    g_free (self->page_metrics[page]);

  G_OBJECT_CLASS (stk_document_parent_class)->finalize (object);
}

static void
stk_document_class_init (StkDocumentClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = stk_document_finalize;

  changed_signal = g_signal_new ("changed", STK_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 1, G_TYPE_UINT);
  busy_signal = g_signal_new ("busy", STK_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                              G_TYPE_NONE, 0);
}

static void
stk_document_init (StkDocument *self)
{
  self->state.selection = stk_selection_new (NULL);
  self->state.search = g_strdup ("");
  self->state.trees = stk_tree_cache_new ();
}
