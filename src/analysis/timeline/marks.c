#include "analysis/timeline/marks.h"

#include <math.h>

#include "analysis/query/scope.h"
#include "analysis/timeline/timeline-private.h"

GArray *
stk_marks_list (const StkProfile *profile, const StkSelection *selection)
{
  const StkTracks *marks = stk_timeline_get_marks (profile);
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (guint32));

  for (guint32 i = 0; i < profile->n_marks; i++)
    {
      const StkMark *mark = stk_tracks_get_row (marks, i);

      if (stk_scope_overlaps (&scope, mark->time_ns, mark->span_ns)
          && (mark->thread == 0 || stk_scope_has_thread (&scope, mark->thread)))
        g_array_append_val (ids, marks->ids[i]);
    }
  return ids;
}

static int
compare_names (const StkMark *x, const StkMark *y)
{
  return x->category != y->category ? STK_COMPARE (x->category, y->category)
                                    : STK_COMPARE (x->name, y->name);
}

static int
compare_marks (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const StkMark *x = (const StkMark *) user_data + *(const guint32 *) a;
  const StkMark *y = (const StkMark *) user_data + *(const guint32 *) b;

  return compare_names (x, y) != 0 ? compare_names (x, y) : STK_COMPARE (x->span_ns, y->span_ns);
}

static int
compare_groups (gconstpointer a, gconstpointer b)
{
  const StkMarkGroup *x = a;
  const StkMarkGroup *y = b;

  return x->total_ns != y->total_ns ? STK_COMPARE (y->total_ns, x->total_ns)
                                    : STK_COMPARE (y->count, x->count);
}

GArray *
stk_marks_group (const StkProfile *profile, const GArray *marks)
{
  g_autoptr (GArray) sorted = g_array_copy ((GArray *) marks);
  const guint32 *ids = (const guint32 *) sorted->data;
  GArray *groups = g_array_new (FALSE, FALSE, sizeof (StkMarkGroup));

  g_array_sort_with_data (sorted, compare_marks, (gpointer) profile->marks);
  for (guint start = 0, end = 0; start < sorted->len; start = end)
    {
      const StkMark *first = &profile->marks[ids[start]];
      StkMarkGroup group = { first->category, first->name, .min_ns = first->span_ns };

      for (; end < sorted->len && compare_names (first, &profile->marks[ids[end]]) == 0; end++)
        stk_accumulate (&group.total_ns, profile->marks[ids[end]].span_ns);
      group.count = end - start;
      group.median_ns = profile->marks[ids[start + (end - start) / 2]].span_ns;
      group.max_ns = profile->marks[ids[end - 1]].span_ns;
      g_array_append_val (groups, group);
    }
  g_array_sort (groups, compare_groups);
  return groups;
}

static StkCounterSummary
summarize (const StkTracks *readings, StkCounterId counter, const StkScope *scope)
{
  StkCounterSummary summary = { counter, .min = INFINITY, .max = -INFINITY };
  guint32 end = stk_tracks_seek (readings, counter, scope->to_ns);

  for (guint32 i = stk_tracks_seek (readings, counter, scope->from_ns); i < end; i++)
    {
      double value = ((const StkReading *) stk_tracks_get_row (readings, i))->value;

      if (!isfinite (value))
        continue;
      summary.n_readings++;
      summary.min = MIN (summary.min, value);
      summary.max = MAX (summary.max, value);
      summary.mean += (value - summary.mean) / summary.n_readings;
      summary.last = value;
    }
  return summary;
}

GArray *
stk_counters_summarize (const StkProfile *profile, const StkSelection *selection)
{
  const StkTracks *readings = stk_timeline_get_readings (profile);
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree guint8 *has_process = g_new0 (guint8, profile->n_processes);
  GArray *summaries = g_array_new (FALSE, FALSE, sizeof (StkCounterSummary));

  has_process[0] = TRUE;
  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    has_process[profile->threads[thread].process] |= stk_scope_has_thread (&scope, thread);

  for (StkCounterId counter = 1; counter < profile->n_counters; counter++)
    {
      StkCounterSummary summary = summarize (readings, counter, &scope);

      if (summary.n_readings > 0
          && (scope.threads == NULL || has_process[profile->counters[counter].process]))
        g_array_append_val (summaries, summary);
    }
  return summaries;
}
