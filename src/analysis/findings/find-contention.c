/* Deadlocks, and the locks that threads waited longest for. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/locks/locks.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"

#define MIN_TIME_NS 10000000
#define MIN_SHARE_OF_RUN 0.03
#define MAX_TOLD_WAITS 4

/* The locks with one name, such as all that one function creates, are one fault. */
typedef struct
{
  const StkLockCost *worst;
  gint64 wait_ns;
  gboolean has_several;
  GPtrArray *costs;
} Family;

static void
add_deadlock (StkFinder *self, const StkLockReport *report, guint cycle)
{
  g_autoptr (GString) steps = g_string_new (NULL);
  const StkOpenWait *first = NULL;
  StkFinding *finding;
  guint n_waits = 0;

  for (guint i = 0; i < report->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (report->open_waits, StkOpenWait, i);
      g_autofree char *step = NULL;

      if (wait->cycle != cycle || ++n_waits > MAX_TOLD_WAITS)
        continue;
      step = stk_open_wait_describe (self->profile, wait);
      g_string_append_printf (steps, "%s%s", first != NULL ? "; " : "", step);
      first = first != NULL ? first : wait;
    }

  finding = stk_finder_add (self, STK_FINDING_LOCK, STK_METRIC_LOCK_WAIT,
                            &(StkCulprit){ first->waited_ns, first->function, first->stack });
  finding->text =
      g_strdup_printf (_ ("Deadlock: %s%s."), steps->str, n_waits > MAX_TOLD_WAITS ? "; …" : "");
  finding->advice = g_strdup (n_waits > 1 ? _ ("Take these locks in the same order everywhere.")
                                          : _ ("The thread already holds the lock."));
  finding->severity = 1;
}

static guint8 *
mark_deadlocked (const StkLockReport *report)
{
  guint8 *is_deadlocked = g_new0 (guint8, report->profile->n_locks);

  for (guint i = 0; i < report->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (report->open_waits, StkOpenWait, i);

      is_deadlocked[wait->lock] |= wait->cycle != 0;
    }
  return is_deadlocked;
}

static void
clear_family (gpointer data)
{
  g_ptr_array_unref (((Family *) data)->costs);
}

static int
compare_families (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Family *) b)->wait_ns, ((const Family *) a)->wait_ns);
}

static GArray *
list_families (const StkLockReport *report)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree guint8 *is_deadlocked = mark_deadlocked (report);
  GArray *families = g_array_new (FALSE, FALSE, sizeof (Family));

  g_array_set_clear_func (families, clear_family);
  for (guint i = 0; i < report->locks->len; i++)
    {
      StkLockCost *cost = report->locks->pdata[i];
      Family *family;

      if (cost->is_idle || is_deadlocked[cost->lock])
        continue;
      if (!g_hash_table_contains (by_name, cost->name))
        {
          g_hash_table_insert (by_name, cost->name, GUINT_TO_POINTER (families->len));
          g_array_append_vals (families, &(Family){ cost, .costs = g_ptr_array_new () }, 1);
        }
      family = &g_array_index (families, Family,
                               GPOINTER_TO_UINT (g_hash_table_lookup (by_name, cost->name)));
      stk_accumulate (&family->wait_ns, cost->wait_ns);
      family->has_several |= cost->lock != family->worst->lock;
      g_ptr_array_add (family->costs, cost);
    }
  g_array_sort (families, compare_families);
  return families;
}

/* The function that held the family's locks most, or that waited most. Its value is 0 if none. */
static StkCulprit
find_top_site (const StkFinder *self, const Family *family, gboolean of_holders)
{
  g_autofree gint64 *sums = g_new0 (gint64, self->profile->n_functions);
  StkCulprit top = { 0 };

  for (guint i = 0; i < family->costs->len; i++)
    {
      const StkLockCost *cost = family->costs->pdata[i];
      const GArray *sites = of_holders ? cost->holders : cost->callers;

      for (guint j = 0; j < sites->len; j++)
        {
          const StkLockSite *site = &g_array_index (sites, StkLockSite, j);

          stk_accumulate (&sums[site->function], site->wait_ns);
          if (sums[site->function] > top.value
              && site->function != stk_function_get_unknown (self->profile))
            top = (StkCulprit){ sums[site->function], site->function, site->stack };
        }
    }
  return top;
}

static const char *
get_advice (const StkProfile *profile, StkLockId lock)
{
  if (g_str_equal (profile->strings[profile->locks[lock].kind], "GIL"))
    return _ ("Only one thread runs Python at a time: give this work to processes, or to native "
              "code that lets go of the GIL.");
  return _ ("Do less while holding the lock, or split it.");
}

static void
add_family (StkFinder *self, const Family *family)
{
  StkCulprit holder = find_top_site (self, family, TRUE);
  gboolean has_holder = holder.value > family->wait_ns / 10;
  StkCulprit culprit = has_holder ? holder : find_top_site (self, family, FALSE);
  g_autofree char *time = stk_format_value (family->wait_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *share = stk_format_percent (culprit.value, family->wait_ns);
  g_autofree char *name = stk_finder_quote (self, culprit.function);
  StkFinding *finding = stk_finder_add (
      self, STK_FINDING_LOCK, has_holder ? STK_METRIC_LOCK_BLAME : STK_METRIC_LOCK_WAIT, &culprit);

  finding->cost = family->wait_ns;
  finding->text =
      has_holder
          ? g_strdup_printf (_ ("Threads waited %s for “%s”; %s held it for %s of that time."),
                             time, family->worst->name, name, share)
          : g_strdup_printf (_ ("Threads waited %s for “%s”, %s of that time in %s."), time,
                             family->worst->name, share, name);
  finding->advice = g_strdup (get_advice (self->profile, family->worst->lock));
  finding->severity = MIN (stk_finder_get_share_of_run (self, family->wait_ns), 0.99);
  finding->selection->lock = family->has_several ? 0 : family->worst->lock;
  if (has_holder)
    stk_selection_set_threads (finding->selection, NULL, 0);
}

void
stk_find_contention (StkFinder *self)
{
  g_autoptr (StkLockReport) report =
      stk_lock_report_new (self->profile, self->selection, self->cancellable, NULL);
  g_autoptr (GArray) families = NULL;

  if (report == NULL)
    return;

  for (guint cycle = 1; cycle <= MIN (report->n_cycles, STK_MAX_FINDINGS_OF_A_KIND); cycle++)
    add_deadlock (self, report, cycle);

  families = list_families (report);
  for (guint i = 0; i < MIN (families->len, STK_MAX_FINDINGS_OF_A_KIND); i++)
    {
      const Family *family = &g_array_index (families, Family, i);

      if (family->wait_ns >= MIN_TIME_NS
          && stk_finder_get_share_of_run (self, family->wait_ns) >= MIN_SHARE_OF_RUN)
        add_family (self, family);
    }
}
