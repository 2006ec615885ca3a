#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/heap-growth.h"
#include "analysis/heap/heap.h"
#include "analysis/heap/sites.h"
#include "analysis/heap/suppressions.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/groups.h"
#include "analysis/query/own-code.h"
#include "base/error.h"

#define NO_SITE G_MAXUINT32

/* The first that a profile has decides which stack stands for a site. */
static const struct
{
  const char *metric;
  gsize offset;
  gboolean is_of_leaks;
} figures[] = {
  { STK_METRIC_LOST_BYTES, offsetof (StkHeapSite, lost_bytes), TRUE },
  { STK_METRIC_LEAKED_BYTES, offsetof (StkHeapSite, leaked_bytes), TRUE },
  { STK_METRIC_ALLOC_BYTES, offsetof (StkHeapSite, alloc_bytes) },
  { STK_METRIC_PEAK_BYTES, offsetof (StkHeapSite, peak_bytes) },
  { STK_METRIC_LEAKED_COUNT, offsetof (StkHeapSite, leaked_count), TRUE },
  { STK_METRIC_LOST_COUNT, offsetof (StkHeapSite, lost_count), TRUE },
  { STK_METRIC_ALLOC_COUNT, offsetof (StkHeapSite, alloc_count) },
  { STK_METRIC_TEMPORARY_COUNT, offsetof (StkHeapSite, temporary_count) },
  { STK_METRIC_RESIDENT_BYTES, offsetof (StkHeapSite, resident_bytes) },
};

static const struct
{
  const char *name;
  const char *title;
} leak_kinds[] = {
  [STK_LEAK_STEADY] = { "steady", N_ ("grows steadily") },
  [STK_LEAK_PASSING] = { "passing", N_ ("grew for a while") },
  [STK_LEAK_ONCE] = { "once", N_ ("allocated at once") },
  [STK_LEAK_SUPPRESSED] = { "suppressed", N_ ("suppressed") },
  [STK_LEAK_RUNTIME] = { "runtime", N_ ("kept by the runtime") },
  [STK_LEAK_NONE] = { "none", N_ ("all freed") },
};

typedef struct
{
  StkFunctionId function;
  StkStringId file;
  guint32 line;
  guint32 exemption;
} SiteKey;

typedef struct
{
  SiteKey key;
  StkHeapSite site;
  gint64 stack_value; /* what its stack was chosen for */
  guint stack_figure;
} Entry;

typedef struct
{
  StkHeapReport *report;
  StkGroups entries;
  StkFunctionId *functions;
  StkLocationId *locations;
  guint8 *exemptions;
  gboolean only_leaks;
} Collector;

const char *
stk_leak_kind_get_name (StkLeakKind kind)
{
  return leak_kinds[kind].name;
}

const char *
stk_leak_kind_get_title (StkLeakKind kind)
{
  return _ (leak_kinds[kind].title);
}

static Entry *
get_entry (Collector *self, StkStackId stack)
{
  guint32 *index = &self->report->site_of_stack[stack];
  const StkLocation *location = &self->report->profile->locations[self->locations[stack]];
  SiteKey key = { self->functions[stack], location->file, location->line, self->exemptions[stack] };

  if (*index == NO_SITE)
    *index = stk_groups_get_index (&self->entries, &key);
  return &g_array_index (self->entries.rows, Entry, *index);
}

static void
add_figure (Collector *self, guint figure, const StkWeights *weights)
{
  if (figures[figure].offset != offsetof (StkHeapSite, resident_bytes))
    self->report->estimated |= weights->metric->estimated;
  for (StkStackId stack = 0; stack < self->report->profile->n_stacks; stack++)
    {
      gint64 value = weights->of_stack[stack];
      Entry *entry;

      if (value == 0 || self->functions[stack] == STK_FUNCTION_DROPPED)
        continue;

      entry = get_entry (self, stack);
      stk_accumulate (G_STRUCT_MEMBER_P (&entry->site, figures[figure].offset), value);
      stk_accumulate (G_STRUCT_MEMBER_P (&self->report->total, figures[figure].offset), value);
      if (entry->stack_value == 0 || (entry->stack_figure == figure && value > entry->stack_value))
        {
          entry->stack_value = value;
          entry->stack_figure = figure;
          entry->site.stack = stack;
          entry->site.location = self->locations[stack];
        }
    }
}

static gboolean
add_figures (Collector *self,
             const StkSelection *selection,
             GCancellable *cancellable,
             GError **error)
{
  const StkProfile *profile = self->report->profile;
  gboolean has_any = FALSE;

  for (guint i = 0; i < G_N_ELEMENTS (figures); i++)
    {
      g_autoptr (StkSelection) part = stk_selection_copy_for_metric (selection, figures[i].metric);
      g_autoptr (StkWeights) weights = NULL;

      if ((self->only_leaks && !figures[i].is_of_leaks)
          || stk_metric_find (profile, part->metric, NULL) == NULL)
        continue;
      weights = stk_weights_get (profile, part, cancellable, error);
      if (weights == NULL)
        return FALSE;
      add_figure (self, i, weights);
      has_any = TRUE;
    }

  if (!has_any)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("This profile holds no allocations; “stoker record” collects them from a "
                    "program that it launches"));
  return has_any;
}

static void
fill_histograms (StkHeapReport *self, const StkScope *scope, const StkFunctionId *functions)
{
  const StkProfile *profile = self->profile;
  const StkHeapIndex *index = stk_heap_index_get (profile);

  for (StkAllocationId id = 0; id < profile->n_allocations; id++)
    {
      const StkAllocation *block = &profile->allocations[id];
      const StkFree *end = stk_heap_get_free (profile, index, id);

      if (!stk_scope_has_block (scope, block) || functions[block->stack] == STK_FUNCTION_DROPPED)
        continue;
      stk_histogram_add (&self->sizes, stk_to_signed (block->size), block->count);
      stk_histogram_add (&self->size_bytes, stk_to_signed (block->size),
                         stk_to_signed (block->bytes));
      if (end != NULL && end->time_ns < scope->to_ns)
        stk_histogram_add (&self->lifetimes, stk_subtract (end->time_ns, block->time_ns),
                           block->count);
    }

  for (guint32 i = 0; i < profile->n_churns; i++)
    {
      const StkChurn *row = &profile->churns[i];
      gint64 size = row->count > 0 ? stk_to_signed (row->bytes / row->count) : 0;
      gint64 count =
          stk_scope_share (scope, stk_to_signed (row->count), row->time_ns, row->span_ns);

      if (!stk_scope_has_thread (scope, row->thread)
          || functions[row->stack] == STK_FUNCTION_DROPPED)
        continue;
      stk_histogram_add (&self->sizes, size, count);
      stk_histogram_add (
          &self->size_bytes, size,
          stk_scope_share (scope, stk_to_signed (row->bytes), row->time_ns, row->span_ns));
      stk_histogram_add (&self->lifetimes, row->mean_lifetime_ns, count);
    }
}

static void
list_sites (StkHeapReport *self, const GArray *entries)
{
  for (guint i = 0; i < entries->len; i++)
    {
      const Entry *entry = &g_array_index (entries, Entry, i);
      StkHeapSite site = entry->site;

      site.function = entry->key.function;
      if (site.leaked_bytes == 0 && site.leaked_count == 0 && site.lost_count == 0)
        site.leak = STK_LEAK_NONE;
      else
        site.leak = entry->key.exemption != 0 ? entry->key.exemption : STK_LEAK_ONCE;
      g_array_append_val (self->sites, site);
    }
}

static gint64
get_blamed_loss (const StkHeapSite *site)
{
  return site->leak <= STK_LEAK_ONCE ? site->lost_bytes : 0;
}

static int
compare_sites (gconstpointer a, gconstpointer b)
{
  const StkHeapSite *x = a;
  const StkHeapSite *y = b;

  if (get_blamed_loss (x) != get_blamed_loss (y))
    return STK_COMPARE (get_blamed_loss (y), get_blamed_loss (x));
  if (x->leak != y->leak)
    return STK_COMPARE (x->leak, y->leak);
  if (x->growth_bytes != y->growth_bytes)
    return STK_COMPARE (y->growth_bytes, x->growth_bytes);
  /* One block is a table; many are a habit. */
  if ((x->leaked_count > 1) != (y->leaked_count > 1))
    return STK_COMPARE (y->leaked_count, x->leaked_count);
  if (x->leaked_bytes != y->leaked_bytes)
    return STK_COMPARE (y->leaked_bytes, x->leaked_bytes);
  if (x->alloc_bytes != y->alloc_bytes)
    return STK_COMPARE (y->alloc_bytes, x->alloc_bytes);
  return STK_COMPARE (y->resident_bytes, x->resident_bytes);
}

static void
sort_sites (StkHeapReport *self)
{
  g_autofree guint32 *new_index = g_new (guint32, self->sites->len);

  g_array_sort (self->sites, compare_sites);
  for (guint32 i = 0; i < self->sites->len; i++)
    new_index[self->site_of_stack[g_array_index (self->sites, StkHeapSite, i).stack]] = i;
  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    if (self->site_of_stack[stack] != NO_SITE)
      self->site_of_stack[stack] = new_index[self->site_of_stack[stack]];
}

static StkHeapReport *
make_report (const StkProfile *profile,
             const StkSelection *selection,
             const char *const *suppressions,
             gboolean only_leaks,
             GCancellable *cancellable,
             GError **error)
{
  g_autoptr (StkHeapReport) self = g_new0 (StkHeapReport, 1);
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree StkFunctionId *functions = stk_site_functions_new (profile, selection);
  g_autofree StkLocationId *locations = stk_own_locations_new (profile, functions);
  g_autofree guint8 *exemptions = stk_leak_exemptions_new (profile, suppressions);
  Collector collector = { self,       stk_groups_new (sizeof (Entry), sizeof (SiteKey)),
                          functions,  locations,
                          exemptions, only_leaks };
  gboolean is_complete;

  self->profile = stk_profile_ref (profile);
  self->sites = g_array_new (FALSE, FALSE, sizeof (StkHeapSite));
  self->site_of_stack = g_new (guint32, profile->n_stacks);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    self->site_of_stack[stack] = NO_SITE;

  is_complete = add_figures (&collector, selection, cancellable, error);
  list_sites (self, collector.entries.rows);
  stk_groups_clear (&collector.entries);
  if (!is_complete)
    return NULL;

  if (!only_leaks)
    fill_histograms (self, &scope, functions);
  stk_heap_judge_growth (self, selection, &scope);
  sort_sites (self);
  return g_steal_pointer (&self);
}

StkHeapReport *
stk_heap_report_new (const StkProfile *profile,
                     const StkSelection *selection,
                     const char *const *suppressions,
                     GCancellable *cancellable,
                     GError **error)
{
  return make_report (profile, selection, suppressions, FALSE, cancellable, error);
}

StkHeapReport *
stk_heap_report_new_of_leaks (const StkProfile *profile,
                              const StkSelection *selection,
                              const char *const *suppressions,
                              GCancellable *cancellable,
                              GError **error)
{
  return make_report (profile, selection, suppressions, TRUE, cancellable, error);
}

void
stk_heap_report_free (StkHeapReport *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->sites);
  g_free (self->site_of_stack);
  g_free (self);
}
