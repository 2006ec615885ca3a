/* Replays the heap, keeping each layer's size for each process, so that an exit can take it away.
 */
#include "analysis/heap/heap.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/query/paths.h"
#include "analysis/timeline/timeline.h"

typedef struct
{
  gint64 bytes[STK_HEAP_CHART_MAX_SITES + 1];
  gint64 total;
} Layers;

typedef struct
{
  const StkHeapReport *report; /* of the whole time */
  const StkPaths *paths;
  guint8 *layer_of_site;
  guint n_sites;
  Layers live;
  Layers *of_process;
} Charter;

static gint64
get_size (const StkHeapSite *site)
{
  return MAX (site->peak_bytes, site->leaked_bytes);
}

static guint8 *
choose_sites (StkHeapChart *self, const GArray *sites, guint max_sites)
{
  const StkHeapSite *rows = (const StkHeapSite *) sites->data;
  guint8 *layer_of_site = g_new (guint8, sites->len);

  for (guint i = 0; i < sites->len; i++)
    layer_of_site[i] = G_MAXUINT8;

  for (; self->n_sites < MIN (max_sites, sites->len); self->n_sites++)
    {
      gboolean is_top_leak =
          self->n_sites == 0 && rows[0].leak == STK_LEAK_STEADY && get_size (rows) > 0;
      gint64 largest = 0;
      guint32 best = 0;

      for (guint i = 0; i < (is_top_leak ? 1 : sites->len); i++)
        if (layer_of_site[i] == G_MAXUINT8 && get_size (&rows[i]) > largest)
          largest = get_size (&rows[best = i]);
      if (largest == 0)
        break;
      self->sites[self->n_sites] = G_MAXUINT32;
      self->functions[self->n_sites] = rows[best].function;
      layer_of_site[best] = self->n_sites;
    }
  return layer_of_site;
}

static void
add_to_layer (Layers *layers, guint layer, gint64 change)
{
  stk_accumulate (&layers->bytes[layer], change);
  stk_accumulate (&layers->total, change);
}

static void
apply_step (Charter *self, const StkHeapReplay *replay)
{
  const StkAllocation *block = replay->block;
  Layers *process = &self->of_process[replay->process];

  if (block == NULL)
    for (guint layer = 0; layer <= self->n_sites; layer++)
      add_to_layer (&self->live, layer, -process->bytes[layer]);
  else if (self->paths->of_stack[block->stack] != STK_PATH_DROPPED)
    {
      guint32 site = self->report->site_of_stack[block->stack];
      guint layer =
          site != G_MAXUINT32 ? MIN (self->layer_of_site[site], self->n_sites) : self->n_sites;

      add_to_layer (&self->live, layer, replay->change);
      add_to_layer (process, layer, replay->change);
    }
}

/* Gives NULL if the selection has all of the time already. */
static StkHeapReport *
report_all_time (const StkProfile *profile,
                 const StkSelection *selection,
                 GCancellable *cancellable)
{
  g_autoptr (StkSelection) all = stk_selection_copy (selection);

  all->from_ns = STK_TIME_MIN;
  all->to_ns = STK_TIME_MAX;
  if (all->from_ns == selection->from_ns && all->to_ns == selection->to_ns)
    return NULL;
  return stk_heap_report_new (profile, all, NULL, cancellable, NULL);
}

/* The stack that stands for a site over the whole time may have nothing in the range. */
static void
find_layers (StkHeapChart *self,
             const StkHeapReport *report,
             const StkHeapReport *whole,
             const guint8 *layer_of_site)
{
  for (guint32 i = 0; i < report->sites->len; i++)
    {
      guint32 site = whole->site_of_stack[g_array_index (report->sites, StkHeapSite, i).stack];

      if (site != G_MAXUINT32 && layer_of_site[site] < self->n_sites)
        self->sites[layer_of_site[site]] = i;
    }
}

StkHeapChart *
stk_heap_chart_new (const StkHeapReport *report,
                    const StkSelection *selection,
                    guint max_sites,
                    guint n_bins,
                    GCancellable *cancellable,
                    GError **error)
{
  const StkProfile *profile = report->profile;
  g_autoptr (StkHeapChart) self = g_new0 (StkHeapChart, 1);
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_auto (StkHeapReplay) replay = stk_heap_replay_new (profile, &scope);
  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);
  g_autoptr (StkHeapReport) of_all_time =
      max_sites > 0 ? report_all_time (profile, selection, cancellable) : NULL;
  const StkHeapReport *whole = of_all_time != NULL ? of_all_time : report;
  g_autofree guint8 *layer_of_site =
      choose_sites (self, whole->sites, MIN (max_sites, STK_HEAP_CHART_MAX_SITES));
  g_autofree Layers *of_process = g_new0 (Layers, profile->n_processes);
  Charter charter = { whole, paths, layer_of_site, self->n_sites, .of_process = of_process };
  StkBins bins = { .n_bins = n_bins };

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

  stk_selection_get_range (selection, profile, &bins.from_ns, &bins.to_ns);
  self->from_ns = bins.from_ns;
  self->to_ns = bins.to_ns;
  self->n_bins = n_bins;
  find_layers (self, report, whole, layer_of_site);
  self->bytes = g_new0 (gint64, (gsize) n_bins * (self->n_sites + 1));

  while (stk_heap_replay_step (&replay, bins.from_ns))
    apply_step (&charter, &replay);
  for (guint bin = 0; bin < n_bins; bin++)
    {
      gint64 end_ns = bin + 1 < n_bins ? stk_bins_get_start (&bins, bin + 1) : scope.to_ns;
      Layers highest = charter.live;

      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return NULL;
      while (stk_heap_replay_step (&replay, end_ns))
        {
          apply_step (&charter, &replay);
          if (charter.live.total > highest.total)
            highest = charter.live;
        }
      for (gsize layer = 0; layer <= self->n_sites; layer++)
        self->bytes[layer * n_bins + bin] = highest.bytes[layer];
      self->max_bytes = MAX (self->max_bytes, highest.total);
    }
  return g_steal_pointer (&self);
}

void
stk_heap_chart_free (StkHeapChart *self)
{
  g_free (self->bytes);
  g_free (self);
}
