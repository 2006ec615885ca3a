/* Keeps the session's thinning in step with what the recording costs. The other sources apply it.
 *
 * The cost is this thread's CPU time, and what the others report of their work inside the program.
 * Debug information is left out: it is read once, by other threads, however few samples there are.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "record/session/overhead.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"

#define PROPERTY_THINNED "thinned-percent"
#define NOTABLE_PERCENT 50

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkOverhead overhead;
} BudgetSource;

static StkSource *
budget_create (StkSession *session, GError **error)
{
  guint percent = stk_session_get_options (session)->budget_percent;
  BudgetSource *self;

  if (percent == 0)
    return NULL;

  self = g_new0 (BudgetSource, 1);
  self->parent = (StkSource){ &stk_budget_source_class, -1, STK_OVERHEAD_INTERVAL };
  self->session = session;
  self->overhead = (StkOverhead){ percent, 1 };
  return &self->parent;
}

static StkOverheadReading
take_reading (BudgetSource *self)
{
  return (StkOverheadReading){
    stk_session_get_time (self->session),
    stk_clock_read (CLOCK_THREAD_CPUTIME_ID) + stk_session_get_overhead (self->session),
    stk_session_get_rules (self->session)->totals->run_ns,
  };
}

static gboolean
budget_start (StkSource *source, pid_t pid, GError **error)
{
  ((BudgetSource *) source)->overhead.last = take_reading ((BudgetSource *) source);
  return TRUE;
}

static gboolean
budget_drain (StkSource *source, gint64 deadline_ns)
{
  BudgetSource *self = (BudgetSource *) source;

  stk_overhead_review (&self->overhead, take_reading (self));
  if (self->overhead.thinning > 1)
    stk_session_note_thinning (self->session);
  stk_session_set_thinning (self->session, self->overhead.thinning);
  return FALSE;
}

static void
budget_finish (StkSource *source)
{
  BudgetSource *self = (BudgetSource *) source;
  StkBuilder *builder = stk_session_get_builder (self->session);
  gint64 thinned_ns = stk_session_get_thinned_time (self->session);
  guint percent = 100 * thinned_ns / MAX (stk_session_get_time (self->session), 1);
  g_autofree char *number = g_strdup_printf ("%u", percent);
  g_autofree char *text = g_strdup_printf (_ ("To keep its cost near %u %%, Stoker sampled less "
                                              "often for %u %% of the run; totals are unbiased."),
                                           self->overhead.percent, percent);

  if (thinned_ns > 0)
    stk_builder_set_property (builder, PROPERTY_THINNED, number);
  if (percent >= NOTABLE_PERCENT)
    stk_builder_add_notice (builder, "thinned", text, _ ("For full detail, add --budget none."));
}

static void
budget_free (StkSource *source)
{
  g_free (source);
}

const StkSourceClass stk_budget_source_class = {
  .create = budget_create,
  .start = budget_start,
  .drain = budget_drain,
  .finish = budget_finish,
  .free = budget_free,
};
