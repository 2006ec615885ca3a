#include "config.h"

#include "app/model/steps.h"

#include "analysis/locks/locks.h"
#include "analysis/query/names.h"

/* In the order in which they are shown. The transforms follow. */
typedef enum
{
  FILTER_THREADS,
  FILTER_RANGE,
  FILTER_STATES,
  FILTER_LOCK,
  N_FILTERS
} Filter;

static guint
list_filters (const StkSelection *selection, Filter filters[N_FILTERS])
{
  const gboolean applies[N_FILTERS] = {
    [FILTER_THREADS] = selection->threads != NULL,
    [FILTER_RANGE] = stk_selection_has_range (selection),
    [FILTER_STATES] = selection->states != 0,
    [FILTER_LOCK] = selection->lock != 0,
  };
  guint n_filters = 0;

  for (Filter filter = 0; filter < N_FILTERS; filter++)
    if (applies[filter])
      filters[n_filters++] = filter;

  return n_filters;
}

static char *
describe_filter (const StkProfile *profile, const StkSelection *selection, Filter filter)
{
  switch (filter)
    {
    case FILTER_THREADS:
      return stk_selection_describe_threads (selection, profile);
    case FILTER_RANGE:
      return stk_selection_describe_range (selection, profile);
    case FILTER_STATES:
      return g_strdup (stk_state_get_title (g_bit_nth_lsf (selection->states, -1)));
    default:
      return stk_lock_describe (profile, selection->lock);
    }
}

GStrv
stk_steps_describe (const StkProfile *profile, const StkSelection *selection)
{
  Filter filters[N_FILTERS];
  guint n_filters = list_filters (selection, filters);
  GStrv steps = g_new0 (char *, n_filters + selection->transforms->len + 1);

  for (guint i = 0; i < n_filters; i++)
    steps[i] = describe_filter (profile, selection, filters[i]);
  for (guint i = 0; i < selection->transforms->len; i++)
    steps[n_filters + i] =
        stk_transform_describe (&g_array_index (selection->transforms, StkTransform, i));

  return steps;
}

static void
undo_filter (StkSelection *selection, Filter filter)
{
  switch (filter)
    {
    case FILTER_THREADS:
      stk_selection_set_threads (selection, NULL, 0);
      break;
    case FILTER_RANGE:
      selection->from_ns = STK_TIME_MIN;
      selection->to_ns = STK_TIME_MAX;
      break;
    case FILTER_STATES:
      selection->states = 0;
      break;
    default:
      selection->lock = 0;
    }
}

void
stk_steps_undo (StkSelection *selection, guint first, guint end)
{
  Filter filters[N_FILTERS];
  guint n_filters = list_filters (selection, filters);

  for (guint step = MIN (end, n_filters + selection->transforms->len); step-- > first;)
    if (step >= n_filters)
      stk_selection_remove_transform (selection, step - n_filters);
    else
      undo_filter (selection, filters[step]);
}
