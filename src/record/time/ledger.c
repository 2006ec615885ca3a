#include "record/time/ledger.h"
#include "record/session/clock.h"

/* Rounder numbers make a much smaller capture. */
#define TIME_STEP (10 * STK_MICROSECOND)
#define STEPS_PER_PERIOD 20

/* The kernel hands one timer from thread to thread, so a thread's credit wanders by a few periods
 * even if no sample is missing.
 */
#define WANDERING_PERIODS 8
#define FEW_PERIODS 3

#define SHORTEST_SLEEP_CLASS (16 * STK_MICROSECOND)
#define SIMILAR_CLASSES 2
#define DELAYED_CLASSES 11 /* a busy machine may delay a waking by so much */
#define PROBES_FOR_A_HABIT 3
#define LONG_WAIT STK_MILLISECOND /* has a row to itself */
#define PATIENCE (200 * STK_MILLISECOND)

static gint64
round_down (gint64 time_ns)
{
  return time_ns - time_ns % TIME_STEP;
}

static StkStackId
push_label (StkLedger *self, StkStackId parent, const char *name)
{
  StkBuilder *builder = self->rules->builder;

  return stk_builder_intern_stack (builder, parent,
                                   stk_builder_intern_pseudo_frame (builder, name));
}

/* Writes @stretch and empties it. */
static void
write_row (StkLedger *self, StkStretch *stretch, StkStackId stack, StkThreadState state)
{
  gint64 start_ns = MAX (MIN (stretch->start_ns, stretch->end_ns - stretch->weight_ns), 0);
  StkSample row = { .thread = self->thread, .state = state };

  /* Rounding both ends, not the length, leaves no gaps and no drift. */
  row.time_ns = round_down (start_ns);
  row.weight_ns = round_down (start_ns + stretch->weight_ns) - row.time_ns;
  row.span_ns = MAX (round_down (stretch->end_ns) - row.time_ns, row.weight_ns);
  stretch->weight_ns = 0;

  if (row.weight_ns <= 0)
    return;
  if (stack == 0 && state == STK_STATE_RUNNING)
    self->rules->totals->stackless_ns += row.weight_ns;
  row.stack = stack != 0 ? stack : push_label (self, 0, STK_NAME_UNKNOWN);
  stk_builder_add_sample (self->rules->builder, &row);
}

/* Which call entered the kernel can't be told: one that does little else is never sampled. Only the
 * thread's outermost frame is certain.
 */
static StkStackId
get_kernel_stack (StkLedger *self)
{
  StkStackId root = self->last_whole_stack;
  StkStackId parent;

  while (root != 0 && (parent = stk_builder_get_stack (self->rules->builder, root)->parent) != 0)
    root = parent;
  return push_label (self, root, STK_NAME_KERNEL);
}

static StkStackId
get_unsampled_stack (StkLedger *self)
{
  if (self->has_lost_samples || self->rules->sampling == STK_SAMPLING_DELAYED)
    return 0;
  /* If the kernel is sampled too, only the moments around a context switch are left over. */
  return self->rules->sampling == STK_SAMPLING_USER_ONLY ? get_kernel_stack (self)
                                                         : self->last_stack;
}

static void
write_unsampled (StkLedger *self, gint64 weight_ns)
{
  StkStretch part = { self->credit.start_ns, self->credit.end_ns, weight_ns };

  if (weight_ns <= 0)
    return;
  write_row (self, &part, get_unsampled_stack (self), STK_STATE_RUNNING);
  self->credit.weight_ns -= weight_ns;
  self->credit.start_ns = self->credit.end_ns;
}

void
stk_ledger_add_run (StkLedger *self, StkStretch run)
{
  if (!self->rules->records_cpu)
    return;

  /* What is left over from sampled time says nothing of when unsampled time began. */
  if (self->credit.weight_ns <= self->rules->period_ns)
    self->credit.start_ns = run.start_ns;
  stk_stretch_extend (&self->credit, run);
  self->rules->totals->run_ns += run.weight_ns;
}

gint64
stk_ledger_take_back_run (StkLedger *self, gint64 weight_ns)
{
  gint64 taken_ns = CLAMP (self->credit.weight_ns - self->rules->period_ns, 0, weight_ns);

  self->credit.weight_ns -= taken_ns;
  return taken_ns;
}

void
stk_ledger_settle (StkLedger *self)
{
  gint64 period_ns = self->rules->period_ns;
  int n_periods = self->rules->sampling == STK_SAMPLING_USER_ONLY ? WANDERING_PERIODS : FEW_PERIODS;

  if (self->credit.weight_ns > n_periods * period_ns)
    write_unsampled (self, self->credit.weight_ns - period_ns);
}

static gint64
choose_weight (StkLedger *self)
{
  gint64 period_ns = self->rules->period_ns;
  gint64 step_ns = period_ns / STEPS_PER_PERIOD;
  gint64 credit_ns;

  if (self->has_lost_samples)
    write_unsampled (self, self->credit.weight_ns - period_ns);
  self->has_lost_samples = FALSE;

  credit_ns = self->credit.weight_ns;
  if (credit_ns < period_ns - step_ns)
    return MAX (credit_ns, 0) / step_ns * step_ns;
  return period_ns;
}

void
stk_ledger_add_sample (StkLedger *self, const StkCpuSample *sample)
{
  StkSample row = {
    .time_ns = round_down (sample->time_ns),
    .stack = sample->stack,
    .thread = self->thread,
    .count = 1,
    .state = STK_STATE_RUNNING,
  };

  self->has_timer = self->rules->sampling == STK_SAMPLING_DELAYED;
  self->last_stack = sample->user_stack;
  if (!sample->is_cut)
    self->last_whole_stack = sample->user_stack;

  row.weight_ns =
      self->rules->sampling == STK_SAMPLING_DELAYED ? sample->weight_ns : choose_weight (self);
  self->credit.weight_ns -= row.weight_ns;
  self->overdue_ns -= row.weight_ns;
  stk_builder_add_sample (self->rules->builder, &row);
  stk_builder_get_info (self->rules->builder)->cut_stacks += sample->is_cut;

  if (self->preempted.weight_ns >= LONG_WAIT / 4)
    write_row (self, &self->preempted, self->last_stack, STK_STATE_PREEMPTED);
}

void
stk_ledger_place_run (StkLedger *self, StkStretch run, StkStackId stack)
{
  self->has_timer = TRUE;
  self->credit.weight_ns -= run.weight_ns;
  self->overdue_ns -= run.weight_ns;
  write_row (self, &run, stack, STK_STATE_RUNNING);
}

/* A preempted thread can't be looked at, but it is at most a period away from its last sample. */
void
stk_ledger_add_preemption (StkLedger *self, StkStretch wait)
{
  if (!self->rules->records_waits || wait.weight_ns <= 0)
    return;

  if (wait.weight_ns >= LONG_WAIT && self->last_stack != 0
      && self->rules->sampling != STK_SAMPLING_DELAYED)
    write_row (self, &wait, self->last_stack, STK_STATE_PREEMPTED);
  else
    stk_stretch_extend (&self->preempted, wait);
}

/* If a thread keeps sleeping in one place, then sleeps that seem longer and are never probed are
 * the same ones, followed by a wait for a CPU.
 */
static void
follow_habit (StkLedger *self, const StkSleepClass *class)
{
  if (class->site.stack != self->last_probed_stack)
    self->n_probed_in_a_row = 0;
  self->last_probed_stack = class->site.stack;
  if (++self->n_probed_in_a_row < PROBES_FOR_A_HABIT)
    return;

  for (gsize i = class - self->sleeps + 1; i < DELAYED_CLASSES; i++)
    if (!self->sleeps[i].has_site || self->sleeps[i].site.stack == class->site.stack)
      write_row (self, &self->sleeps[i].unprobed, class->site.stack, class->site.state);
}

void
stk_ledger_add_sleep (StkLedger *self, StkStretch sleep, gint64 length_ns, const StkSleepSite *site)
{
  guint index = g_bit_storage (MAX (length_ns, 0) / SHORTEST_SLEEP_CLASS) - 1;
  StkSleepClass *class = &self->sleeps[MIN (index, STK_SLEEP_CLASSES - 1)];

  if (!self->rules->records_waits)
    return;

  if (site != NULL && sleep.weight_ns >= LONG_WAIT)
    write_row (self, &sleep, site->stack, site->state);
  else if (sleep.weight_ns > 0)
    stk_stretch_extend (&class->unprobed, sleep);

  if (site != NULL)
    {
      class->site = *site;
      class->has_site = TRUE;
      write_row (self, &class->unprobed, site->stack, site->state);
      follow_habit (self, class);
    }
}

void
stk_ledger_add_unknown_wait (StkLedger *self, StkStretch wait)
{
  if (self->rules->records_waits)
    write_row (self, &wait, 0, STK_STATE_OTHER_WAIT);
}

void
stk_ledger_add_unseen (StkLedger *self, StkStretch time, gint64 run_ns)
{
  StkStretch run = { time.start_ns, time.end_ns, run_ns };

  time.weight_ns -= run_ns;
  stk_ledger_add_unknown_wait (self, time);
  if (self->rules->records_cpu)
    {
      self->rules->totals->run_ns += run_ns;
      write_row (self, &run, 0, STK_STATE_RUNNING);
    }
}

static StkSleepSite
find_similar_site (const StkLedger *self, int index)
{
  for (int distance = 0; distance <= SIMILAR_CLASSES; distance++)
    {
      if (index - distance >= 0 && self->sleeps[index - distance].has_site)
        return self->sleeps[index - distance].site;
      if (index + distance < STK_SLEEP_CLASSES && self->sleeps[index + distance].has_site)
        return self->sleeps[index + distance].site;
    }
  return (StkSleepSite){ 0, STK_STATE_OTHER_WAIT };
}

static void
write_waits_before (StkLedger *self, gint64 time_ns)
{
  if (self->preempted.weight_ns > 0 && self->preempted.start_ns < time_ns)
    write_row (self, &self->preempted, self->last_stack, STK_STATE_PREEMPTED);

  for (int i = 0; i < STK_SLEEP_CLASSES; i++)
    {
      StkStretch *unprobed = &self->sleeps[i].unprobed;

      if (unprobed->weight_ns > 0 && unprobed->start_ns < time_ns)
        {
          StkSleepSite site = find_similar_site (self, i);

          write_row (self, unprobed, site.stack, site.state);
        }
    }
}

void
stk_ledger_see_exec (StkLedger *self)
{
  self->has_timer = FALSE;
  self->last_stack = self->last_whole_stack = 0;
}

void
stk_ledger_flush (StkLedger *self, gint64 now_ns)
{
  const StkLedgerRules *rules = self->rules;
  gint64 unclaimed_ns =
      rules->sampling == STK_SAMPLING_DELAYED ? self->overdue_ns : self->credit.weight_ns;

  if (unclaimed_ns > FEW_PERIODS * rules->period_ns && !self->has_timer)
    write_unsampled (self, unclaimed_ns - rules->period_ns);
  self->overdue_ns = self->credit.weight_ns;

  write_waits_before (self, now_ns - PATIENCE);
}

void
stk_ledger_close (StkLedger *self)
{
  /* The time since the last sample was too short for another. */
  StkStretch tail = self->credit;

  tail.weight_ns = CLAMP (tail.weight_ns, 0, self->rules->period_ns);
  write_unsampled (self, self->credit.weight_ns - tail.weight_ns);
  write_row (self, &tail, self->last_stack, STK_STATE_RUNNING);
  self->credit.weight_ns = 0;
  self->overdue_ns = 0;

  write_waits_before (self, G_MAXINT64);
}
