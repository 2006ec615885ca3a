#include "config.h"

#include "record/sources/perf/pause.h"

#include <glib/gi18n.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define RUNS_BEFORE_MEASURING 1000
#define N_TRIALS 16
#define NEGLIGIBLE_PART 50
/* A program that has started one without a timer will probably start more. */
#define BAR_PER_UNTIMED (10 * STK_SECOND)

void
stk_sampling_pause_init (StkSamplingPause *self, StkSession *session, StkPerfEvents *events)
{
  g_return_if_fail (self != NULL && session != NULL);

  *self =
      (StkSamplingPause){ session, events,
                          .switching = { stk_session_get_options (session)->budget_percent, 1 } };
}

/* Enabling and disabling a clock does the same to the timer as a switch. */
static gint64
measure_switch_cost (gint64 period_ns)
{
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  gint64 start_ns, cost_ns;
  int fd;

  attr.sample_period = period_ns / 2;
  attr.exclude_kernel = attr.disabled = 1;
  if ((fd = stk_perf_open (&attr, 0, -1)) < 0)
    return 1;

  start_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
  for (guint i = 0; i < N_TRIALS; i++)
    {
      ioctl (fd, PERF_EVENT_IOC_ENABLE, 0);
      ioctl (fd, PERF_EVENT_IOC_DISABLE, 0);
    }
  cost_ns = (stk_clock_read (CLOCK_THREAD_CPUTIME_ID) - start_ns) / N_TRIALS;
  close (fd);
  return MAX (cost_ns, 1);
}

static void
review_switching (StkSamplingPause *self, gint64 now_ns, guint64 n_runs)
{
  const StkLedgerRules *rules = stk_session_get_rules (self->session);
  gint64 cost_ns;

  if (self->switch_cost_ns == 0 && self->switching.percent > 0 && n_runs >= RUNS_BEFORE_MEASURING)
    self->switch_cost_ns = measure_switch_cost (rules->period_ns);
  cost_ns = (gint64) (n_runs - self->n_runs) * self->switch_cost_ns;
  self->n_runs = n_runs;

  if (!self->is_paused)
    stk_session_add_overhead (self->session, cost_ns);
  stk_overhead_review (&self->switching,
                       (StkOverheadReading){ now_ns, self->switching.last.cost_ns + cost_ns,
                                             rules->totals->run_ns });
}

/* Only perf has the kernel's frames, so for their sake it goes on unless it is the cause. */
static gboolean
is_too_dear (StkSamplingPause *self)
{
  return self->switching.thinning > 1
         || (stk_session_get_thinning (self->session) > 1
             && stk_session_get_rules (self->session)->sampling == STK_SAMPLING_USER_ONLY);
}

static void
note_pause (StkSamplingPause *self)
{
  gboolean is_first = !self->has_told;

  self->has_told = TRUE;
  stk_session_note_thinning (self->session);
  if (is_first && self->events != NULL
      && stk_session_get_rules (self->session)->sampling == STK_SAMPLING_EVERYWHERE)
    stk_builder_add_notice (stk_session_get_builder (self->session), "thinned-kernel",
                            _ ("While threads switched very often, time in the kernel counts for "
                               "the function that made the call."),
                            _ ("For the kernel's functions, add --budget none."));
}

static void
pause_or_resume (StkSamplingPause *self, gint64 now_ns)
{
  const StkLedgerTotals *totals = stk_session_get_rules (self->session)->totals;
  gint64 run_ns = totals->run_ns - self->totals.run_ns;
  gboolean is_unused, should_pause;

  if (totals->untimed_ns - self->totals.untimed_ns > run_ns / NEGLIGIBLE_PART
      || totals->n_untimed_programs != self->totals.n_untimed_programs)
    self->barred_until_ns = now_ns + BAR_PER_UNTIMED;
  is_unused =
      totals->timer_only_ns - self->totals.timer_only_ns > run_ns - run_ns / NEGLIGIBLE_PART;
  self->totals = *totals;

  should_pause = now_ns >= self->barred_until_ns && (is_unused || is_too_dear (self));
  if (should_pause && !is_unused && run_ns > 0)
    note_pause (self);
  if (should_pause == self->is_paused)
    return;

  self->is_paused = should_pause;
  stk_perf_events_pause_clock (self->events, should_pause);
  stk_session_pause_perf (self->session, should_pause);
}

guint
stk_sampling_pause_review (StkSamplingPause *self, gint64 now_ns, guint64 n_runs)
{
  g_return_val_if_fail (self != NULL && self->session != NULL, 1);

  if (now_ns - self->switching.last.time_ns >= STK_OVERHEAD_INTERVAL / 2)
    {
      review_switching (self, now_ns, n_runs);
      if (self->events != NULL)
        pause_or_resume (self, now_ns);
      else if (self->switching.thinning > 1)
        note_pause (self);
    }
  return self->events != NULL ? 1 : self->switching.thinning;
}
