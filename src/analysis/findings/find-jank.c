/* Frames, requests and other repeating marks of which a few are slow, and what those did more. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/jank.h"
#include "base/arithmetic.h"

#define MIN_SLOW 2
#define MIN_LOST_NS 20000000
#define MIN_SHARE_OF_SERIES 0.1
#define MAX_EXAMINED_SERIES 20
#define NAME_COLUMNS 40

/* A stutter is what the user of a window notices first, however small a part of the run it is. */
#define STUTTER_SEVERITY 0.99

static char *
describe (const StkFinder *self, const StkMarkSeries *series, const StkSlowCause *cause)
{
  g_autofree char *mark =
      stk_text_ellipsize (self->profile->strings[series->group.name], NAME_COLUMNS);
  g_autofree char *function = stk_finder_quote (self, cause->function);
  g_autofree char *slow = stk_format_value (cause->span_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *usual = stk_format_value (series->usual_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *extra =
      stk_format_value (MIN (cause->slow_ns - cause->usual_ns, cause->span_ns - series->usual_ns),
                        STK_UNIT_NANOSECONDS);

  if (series->budget_ns > 0)
    return g_strdup_printf (_ ("%1$s made %2$u of %3$u frames slow: they took %4$s where %5$s is "
                               "usual, and it added %6$s to each."),
                            function, (guint) cause->n_slow, series->members->len, slow, usual,
                            extra);
  return g_strdup_printf (_ ("%1$s made “%2$s” slow %3$u times in %4$u: that took %5$s where %6$s "
                             "is usual, and it added %7$s each time."),
                          function, mark, (guint) cause->n_slow, series->members->len, slow, usual,
                          extra);
}

/* Nested marks are slow for one reason, and its CPU time or its waiting is the same fault. Returns
 * FALSE if it has been told already, and else takes over the severity of what it replaces.
 */
static gboolean
absorb_symptoms (StkFinder *self, StkFunctionId function, gint64 lost_ns, double *severity)
{
  for (guint i = self->findings->len; i-- > 0;)
    {
      const StkFinding *other = self->findings->pdata[i];

      if (other->function == function && other->kind == STK_FINDING_FRAME)
        return FALSE;
      if (other->function == function && other->cost / 2 < lost_ns
          && other->kind != STK_FINDING_LOCK)
        {
          *severity = MAX (*severity, other->severity);
          g_ptr_array_remove_index (self->findings, i);
        }
    }
  return TRUE;
}

static gboolean
examine (StkFinder *self, const StkMarkSeries *series)
{
  g_autoptr (GArray) causes =
      stk_mark_series_list_causes (self->profile, series, self->own_functions);
  const StkSlowCause *cause = (const StkSlowCause *) causes->data;
  StkFunctionSum culprit;
  StkFinding *finding;
  double severity;

  if (causes->len == 0 || cause->n_slow < MIN_SLOW
      || stk_function_get_name (self->profile, cause->function)[0] == '[')
    return FALSE;

  culprit = (StkFunctionSum){ stk_slow_cause_get_lost_time (cause), cause->function, cause->stack };
  severity = series->budget_ns > 0 ? STUTTER_SEVERITY
                                   : stk_fraction (culprit.value, series->group.total_ns);
  if (culprit.value < MIN_LOST_NS || severity < MIN_SHARE_OF_SERIES
      || !absorb_symptoms (self, culprit.function, culprit.value, &severity))
    return FALSE;

  finding = stk_finder_add (self, STK_FINDING_FRAME, NULL, &culprit);
  finding->unit = STK_UNIT_NANOSECONDS;
  finding->severity = severity;
  finding->gain_ns = culprit.value;
  finding->text = describe (self, series, cause);
  stk_finding_advise (
      finding, "slow-frames",
      series->budget_ns > 0
          ? _ ("Move that work to another thread, or spread it over several frames.")
          : _ ("Make that case cheaper, or do its work ahead of time."));
  return TRUE;
}

void
stk_find_jank (StkFinder *self)
{
  g_autoptr (GArray) all = NULL;
  StkStringId toolkit = 0;
  guint n_found = 0, n_examined = 0;

  if (self->profile->n_marks == 0)
    return;

  /* Frames go first. A toolkit's other marks are their phases, which matter only through them. */
  all = stk_mark_series_list (self->profile, self->selection);
  for (guint i = 0; i < 2 * all->len && n_found < STK_MAX_FINDINGS_OF_A_KIND; i++)
    {
      const StkMarkSeries *series = &g_array_index (all, StkMarkSeries, i % all->len);

      if (series->budget_ns > 0)
        toolkit = series->group.category;
      else if (i < all->len || (toolkit != 0 && series->group.category == toolkit))
        continue;

      if ((series->budget_ns == 0 || i < all->len) && series->n_slow >= MIN_SLOW
          && n_examined++ < MAX_EXAMINED_SERIES)
        n_found += examine (self, series);
    }
}
