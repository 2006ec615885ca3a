/* Threads that wait for each other's locks. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/locks/locks.h"

#define MAX_TOLD_WAITS 4

static void
add_deadlock (StkFinder *self, const GArray *open_waits, guint cycle)
{
  g_autoptr (GString) steps = g_string_new (NULL);
  const StkOpenWait *first = NULL;
  StkFinding *finding;
  guint n_waits = 0;

  for (guint i = 0; i < open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (open_waits, StkOpenWait, i);
      g_autofree char *step = NULL;

      if (wait->cycle != cycle || ++n_waits > MAX_TOLD_WAITS)
        continue;
      step = stk_open_wait_describe (self->profile, wait);
      g_string_append_printf (steps, "%s%s", first != NULL ? "; " : "", step);
      first = first != NULL ? first : wait;
    }

  finding = stk_finder_add (self, STK_FINDING_LOCK, STK_METRIC_LOCK_WAIT,
                            &(StkFunctionSum){ first->waited_ns, first->function, first->stack });
  finding->text =
      g_strdup_printf (_ ("Deadlock: %s%s."), steps->str, n_waits > MAX_TOLD_WAITS ? "; …" : "");
  stk_finding_advise (finding, "deadlock",
                      n_waits > 1 ? _ ("Take these locks in the same order everywhere.")
                                  : _ ("The thread already holds the lock."));
  finding->gain_ns = first->waited_ns;
  finding->severity = 1;
}

void
stk_find_deadlocks (StkFinder *self)
{
  g_autoptr (GArray) open_waits = g_array_new (FALSE, FALSE, sizeof (StkOpenWait));
  g_auto (StkScope) scope = stk_scope_new (self->profile, self->selection);
  guint n_cycles = stk_find_open_waits (self->profile, &scope, self->own_functions, open_waits);

  for (guint cycle = 1; cycle <= MIN (n_cycles, STK_MAX_FINDINGS_OF_A_KIND); cycle++)
    add_deadlock (self, open_waits, cycle);
}
