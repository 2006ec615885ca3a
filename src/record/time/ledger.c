#include "record/time/ledger.h"
#include "record/session/clock.h"

/* Rounder numbers make a much smaller capture. */
#define TIME_STEP (10 * STK_MICROSECOND)
#define STEPS_PER_PERIOD 20

/* A thread has a perf timer on each CPU, so its credit wanders by a few periods even if no sample
 * is missing.
 */
#define WANDERING_PERIODS 8
#define FEW_PERIODS 3

/* The recorder hears of a new program's timer within this time. */
#define TIMER_DELAY (50 * STK_MILLISECOND)
#define MAX_START_UP (100 * STK_MILLISECOND)
/* So much credit may be kernel time that has yet to meet a tick. */
#define KERNEL_RESERVE (16 * STK_MILLISECOND)
/* Or so much, if a tick has fallen in the kernel within so much running. On a busy machine threads
 * often start to run at a tick, so the ticks can miss brief system calls for long.
 */
#define BUSY_KERNEL_RESERVE (64 * STK_MILLISECOND)
#define BUSY_KERNEL_MEMORY (400 * STK_MILLISECOND)
/* A timer that misses so much running in user mode has been stopped. */
#define FEW_TICKS (12 * STK_MILLISECOND)
#define MAX_TIMER_SILENCE (40 * STK_MILLISECOND)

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
write_site (StkLedger *self, StkStretch *stretch, const StkSleepSite *site)
{
  StkThreadState state = site->state;
  StkStackId stack = site->stack;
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
  if (site->on != 0 || site->peer != 0)
    stk_builder_add_subject (self->rules->builder,
                             &(StkWaitSubject){ row.time_ns, row.span_ns, row.thread, site->on,
                                                site->peer, site->flags });
}

static void
write_row (StkLedger *self, StkStretch *stretch, StkStackId stack, StkThreadState state)
{
  write_site (self, stretch, &(StkSleepSite){ stack, state });
}

static gboolean
covers (StkStretch stretch, gint64 time_ns)
{
  return stretch.start_ns < time_ns && time_ns <= stretch.end_ns;
}

static gboolean
may_have_timer (const StkLedger *self, gint64 time_ns)
{
  return self->has_timer || time_ns < self->timer_due_ns || self->run_ns < self->timer_due_run_ns;
}

static gboolean
may_be_placed (const StkLedger *self, gint64 time_ns)
{
  return may_have_timer (self, time_ns) || self->run_ns < self->loaded_run_ns;
}

static StkStackId
get_unsampled_stack (StkLedger *self)
{
  if (self->has_lost_samples || self->rules->sampling == STK_SAMPLING_DELAYED)
    return 0;
  /* If the kernel is sampled too, only the moments around a context switch are left over. */
  return self->rules->sampling == STK_SAMPLING_USER_ONLY ? push_label (self, 0, STK_NAME_KERNEL)
                                                         : self->last_stack;
}

static void
write_unsampled (StkLedger *self, gint64 weight_ns)
{
  StkStretch part = { self->credit.start_ns, self->credit.end_ns, weight_ns };
  StkStackId stack;

  if (weight_ns <= 0)
    return;
  stack = get_unsampled_stack (self);
  write_row (self, &part, stack, STK_STATE_RUNNING);
  if (stack != 0 && self->rules->sampling == STK_SAMPLING_USER_ONLY)
    self->rules->totals->kernel_ns += weight_ns;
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
  self->run_ns += run.weight_ns;
  self->rules->totals->run_ns += run.weight_ns;

  if (!may_have_timer (self, run.end_ns))
    self->rules->totals->untimed_ns += run.weight_ns;
  else if (covers (self->timer_only, run.end_ns))
    self->rules->totals->timer_only_ns += run.weight_ns;
  self->has_lost_samples |= !self->has_timer && covers (self->rules->perf_pause, run.end_ns);
}

/* What samples have claimed already comes off the next ones. */
gint64
stk_ledger_take_back_run (StkLedger *self, gint64 weight_ns)
{
  gint64 taken_ns = CLAMP (self->credit.weight_ns + self->rules->period_ns, 0, weight_ns);

  self->credit.weight_ns -= taken_ns;
  return taken_ns;
}

/* The module is chosen by Boyer and Moore's vote. */
static void
count_cut (StkLedger *self, const StkCpuSample *sample)
{
  const StkProfile *profile = stk_builder_peek (self->rules->builder);
  StkLedgerTotals *totals = self->rules->totals;
  StkModuleId module = 0;

  stk_builder_get_info (self->rules->builder)->cut_stacks++;
  totals->n_too_deep += sample->is_too_deep;
  if (sample->is_too_deep)
    return;

  for (StkStackId stack = sample->user_stack; profile->stacks[stack].parent != 0;
       stack = profile->stacks[stack].parent)
    module = profile->frames[profile->stacks[stack].frame].module;
  if (totals->cut_module_lead == 0)
    totals->cut_module = module;
  totals->cut_module_lead += totals->cut_module == module ? 1 : -1;
}

static void
write_sample (StkLedger *self, const StkCpuSample *sample, gint64 weight_ns)
{
  StkSample row = {
    .time_ns = round_down (sample->time_ns),
    .weight_ns = weight_ns,
    .stack = sample->stack,
    .thread = self->thread,
    .count = 1,
    .state = STK_STATE_RUNNING,
  };
  StkStretch run = stk_stretch_between (sample->time_ns - weight_ns, sample->time_ns);

  self->credit.weight_ns -= weight_ns;
  self->overdue_ns -= weight_ns;
  if (sample->is_inferred)
    {
      write_row (self, &run, sample->stack, STK_STATE_RUNNING);
      return;
    }

  stk_builder_add_sample (self->rules->builder, &row);
  self->rules->totals->n_samples++;
  if (sample->is_cut)
    count_cut (self, sample);
}

static void
see_stack (StkLedger *self, StkStackId stack)
{
  self->last_stack = stack;
  if (self->preempted.weight_ns >= LONG_WAIT / 4)
    write_row (self, &self->preempted, stack, STK_STATE_PREEMPTED);
}

/* The timer's samples. */

static gboolean
is_timer_only (const StkLedger *self, gint64 time_ns)
{
  return self->rules->sampling == STK_SAMPLING_DELAYED || covers (self->timer_only, time_ns)
         || covers (self->rules->perf_pause, time_ns);
}

gboolean
stk_ledger_counts_on_timer (const StkLedger *self, gint64 time_ns)
{
  return self->has_timer
         || (self->rules->totals->n_untimed_programs == 0 && may_have_timer (self, time_ns));
}

gboolean
stk_ledger_prefer_timer (StkLedger *self, gint64 time_ns, gint64 length_ns)
{
  if (!may_have_timer (self, time_ns))
    return FALSE;

  self->has_lost_samples = !self->has_timer;

  /* Samples from the last such stretch may still be on their way. */
  if (self->last_perf_ns > self->timer_only.end_ns + TIMER_DELAY || self->timer_only.end_ns == 0)
    self->timer_only.start_ns = self->last_perf_ns;
  self->timer_only.end_ns = MAX (self->timer_only.end_ns, time_ns + length_ns);
  return TRUE;
}

void
stk_ledger_see_loss (StkLedger *self, gint64 time_ns)
{
  self->has_lost_samples = TRUE;
  /* The timer of a program that began before the loss may be heard of only after it. */
  if (!self->has_timer && may_have_timer (self, MAX (self->last_perf_ns, self->credit.end_ns)))
    self->timer_due_ns = time_ns + TIMER_DELAY;
  stk_ledger_prefer_timer (self, time_ns, 0);
}

static gint64
sum_timer_samples (const StkLedger *self, gboolean is_in_kernel)
{
  gint64 sum_ns = 0;

  for (guint i = 0; self->timer_samples != NULL && i < self->timer_samples->len; i++)
    {
      const StkCpuSample *sample = &g_array_index (self->timer_samples, StkCpuSample, i);

      sum_ns += sample->is_in_kernel == is_in_kernel ? sample->weight_ns : 0;
    }
  return sum_ns;
}

/* Shares @weight_ns of the credit among the samples of one kind, by their own weights. */
static void
write_timer_samples (StkLedger *self, gboolean is_in_kernel, gint64 weight_ns)
{
  gint64 sum_ns = sum_timer_samples (self, is_in_kernel);

  for (guint i = 0; weight_ns > 0 && sum_ns > 0; i++)
    {
      StkCpuSample *sample = &g_array_index (self->timer_samples, StkCpuSample, i);
      gint64 part_ns;

      if (sample->is_in_kernel != is_in_kernel)
        continue;

      part_ns = round_down (
          (gint64) ((double) sample->weight_ns / (double) sum_ns * (double) weight_ns + 0.5));
      sample->is_inferred |= part_ns < sample->weight_ns / 4;
      if (part_ns > 0)
        write_sample (self, sample, part_ns);
      weight_ns -= part_ns;
      sum_ns -= sample->weight_ns;
    }
}

/* While the recorder is behind with perf's records, the timer's samples come before the running
 * that they stand for. Returns those, or NULL.
 */
static GArray *
take_early_samples (StkLedger *self)
{
  GArray *samples = self->timer_samples;
  guint first = samples != NULL ? samples->len : 0;
  GArray *early;

  while (first > 0
         && g_array_index (samples, StkCpuSample, first - 1).time_ns > self->credit.end_ns)
    first--;
  if (samples == NULL || first == samples->len)
    return NULL;

  early = g_array_new (FALSE, FALSE, sizeof (StkCpuSample));
  g_array_append_vals (early, &g_array_index (samples, StkCpuSample, first), samples->len - first);
  g_array_set_size (samples, first);
  return early;
}

static gint64
get_kernel_reserve (const StkLedger *self)
{
  return self->last_kernel_stack != 0 && self->perf_ns > 0
                 && self->run_ns - self->last_kernel_run_ns < BUSY_KERNEL_MEMORY
             ? BUSY_KERNEL_RESERVE
             : KERNEL_RESERVE;
}

/* Where perf has sampled the user's code, the credit that it left measures the kernel's time far
 * better than a count of ticks does. So the kernel's samples go first, and may grow by half, and by
 * what earlier ones left.
 */
static void
place_credit (StkLedger *self, gboolean is_last_chance)
{
  GArray *early = is_last_chance ? NULL : take_early_samples (self);
  gint64 kernel_ns = sum_timer_samples (self, TRUE);
  gint64 user_ns = sum_timer_samples (self, FALSE);
  /* Where perf has missed most of the user's code, what it left is no measure of the kernel's. */
  gboolean keeps_reserve = !is_last_chance && user_ns <= 2 * self->perf_ns + FEW_TICKS;

  if (kernel_ns + user_ns == 0 && early == NULL && self->perf_ns > MAX_TIMER_SILENCE)
    self->has_timer = FALSE;

  write_timer_samples (
      self, TRUE,
      MIN (self->credit.weight_ns,
           kernel_ns + (self->perf_ns > 0) * (kernel_ns / 2 + MAX (self->unplaced_ns, 0))));
  write_timer_samples (self, FALSE,
                       MIN (self->credit.weight_ns - keeps_reserve * get_kernel_reserve (self),
                            MAX (user_ns - self->perf_ns, 0)
                                + is_last_chance * MIN (user_ns, self->rules->period_ns)));
  g_clear_pointer (&self->timer_samples, g_array_unref);
  self->timer_samples = early;
  self->unplaced_ns = self->credit.weight_ns;
  self->perf_ns = 0;
}

void
stk_ledger_add_timer_sample (StkLedger *self, const StkCpuSample *sample)
{
  StkCpuSample kept = *sample;

  self->has_timer |= sample->time_ns >= self->program_start_ns;
  self->loaded_run_ns *= !self->has_timer;
  if (is_timer_only (self, sample->time_ns))
    {
      write_sample (self, sample, sample->weight_ns);
      if (!sample->is_inferred)
        see_stack (self, sample->user_stack);
      return;
    }

  /* The recorder has unwind tables that the agent lacks. */
  if (sample->is_cut && !sample->is_in_kernel && self->perf_ns > 0)
    return;

  if (self->perf_ns == 0 && sample->time_ns >= self->program_start_ns)
    self->last_stack = sample->user_stack;
  if (self->timer_samples == NULL)
    self->timer_samples = g_array_new (FALSE, FALSE, sizeof (StkCpuSample));
  kept.is_in_kernel = sample->is_in_kernel && self->rules->sampling == STK_SAMPLING_USER_ONLY;
  g_array_append_val (self->timer_samples, kept);
  if (kept.is_in_kernel && !kept.is_inferred)
    {
      self->last_kernel_stack = kept.stack;
      self->last_kernel_run_ns = self->run_ns;
    }
}

/* Perf's samples. */

void
stk_ledger_settle (StkLedger *self)
{
  gint64 period_ns = self->rules->period_ns;
  int n_periods = self->rules->sampling == STK_SAMPLING_USER_ONLY ? WANDERING_PERIODS : FEW_PERIODS;

  if (self->credit.weight_ns > n_periods * period_ns && !may_be_placed (self, self->credit.end_ns)
      && self->timer_samples == NULL)
    write_unsampled (self, self->credit.weight_ns - period_ns);
}

void
stk_ledger_add_perf_sample (StkLedger *self, const StkCpuSample *sample)
{
  gint64 step_ns = MAX (sample->weight_ns / STEPS_PER_PERIOD, 1);
  gint64 weight_ns = sample->weight_ns;

  if (is_timer_only (self, sample->time_ns) && may_have_timer (self, sample->time_ns))
    return;

  if (self->has_lost_samples && !may_have_timer (self, sample->time_ns))
    write_unsampled (self, self->credit.weight_ns - weight_ns);
  self->has_lost_samples &= !self->has_timer && may_have_timer (self, sample->time_ns);

  if (self->credit.weight_ns < weight_ns - step_ns)
    weight_ns = MAX (self->credit.weight_ns, 0) / step_ns * step_ns;
  if (weight_ns > 0)
    write_sample (self, sample, weight_ns);
  see_stack (self, sample->user_stack);
  self->perf_ns += weight_ns;
  self->last_perf_ns = sample->time_ns;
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
      write_site (self, &self->sleeps[i].unprobed, &class->site);
}

void
stk_ledger_add_sleep (StkLedger *self, StkStretch sleep, gint64 length_ns, const StkSleepSite *site)
{
  guint index = g_bit_storage (MAX (length_ns, 0) / SHORTEST_SLEEP_CLASS) - 1;
  StkSleepClass *class = &self->sleeps[MIN (index, STK_SLEEP_CLASSES - 1)];

  if (!self->rules->records_waits)
    return;

  if (site != NULL && sleep.weight_ns >= LONG_WAIT)
    write_site (self, &sleep, site);
  else if (sleep.weight_ns > 0)
    stk_stretch_extend (&class->unprobed, sleep);

  if (site != NULL)
    {
      class->site = *site;
      class->has_site = TRUE;
      write_site (self, &class->unprobed, site);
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
  StkStretch run = { time.start_ns, time.end_ns, round_down (run_ns + TIME_STEP / 2) };

  time.weight_ns -= run.weight_ns;
  stk_ledger_add_unknown_wait (self, time);
  if (run.weight_ns <= 0)
    return;

  if (may_have_timer (self, time.end_ns))
    stk_ledger_add_run (self, run);
  else if (self->rules->records_cpu)
    {
      self->rules->totals->run_ns += run.weight_ns;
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

          write_site (self, unprobed, &site);
        }
    }
}

void
stk_ledger_see_start (StkLedger *self, gint64 time_ns)
{
  self->program_start_ns = time_ns;
  self->timer_due_ns = self->rules->expects_timer ? time_ns + TIMER_DELAY : 0;
  self->timer_due_run_ns = self->rules->expects_timer ? self->run_ns + MAX_START_UP : 0;
  self->timer_only.end_ns = MIN (self->timer_only.end_ns, time_ns);
  self->has_timer = FALSE;
  self->last_stack = self->last_kernel_stack = 0;
}

void
stk_ledger_see_loading (StkLedger *self)
{
  self->loaded_run_ns = self->rules->expects_timer ? self->run_ns + STK_MAX_LOADING_NS : 0;
}

void
stk_ledger_see_exit (StkLedger *self, StkStretch time, StkStackId cause)
{
  place_credit (self, TRUE);
  time.weight_ns = MIN (time.weight_ns, self->credit.weight_ns);
  if (time.weight_ns <= 0 || self->rules->sampling == STK_SAMPLING_EVERYWHERE)
    return;

  self->credit.weight_ns -= time.weight_ns;
  write_row (self, &time, push_label (self, cause, STK_NAME_EXIT), STK_STATE_RUNNING);
}

void
stk_ledger_flush (StkLedger *self, gint64 now_ns)
{
  const StkLedgerRules *rules = self->rules;
  gint64 unclaimed_ns;

  place_credit (self, FALSE);
  unclaimed_ns =
      rules->sampling == STK_SAMPLING_DELAYED ? self->overdue_ns : self->credit.weight_ns;
  if (unclaimed_ns > FEW_PERIODS * rules->period_ns && !may_be_placed (self, now_ns))
    write_unsampled (self, unclaimed_ns - rules->period_ns);
  self->overdue_ns = self->credit.weight_ns;

  write_waits_before (self, now_ns - PATIENCE);
}

void
stk_ledger_close (StkLedger *self)
{
  gint64 reserve_ns = get_kernel_reserve (self);
  StkStretch last_run;

  /* It ended before it was clear that no timer would come. */
  if (!self->has_timer && self->run_ns < self->timer_due_run_ns)
    self->rules->totals->untimed_ns +=
        MAX (self->run_ns + MAX_START_UP - self->timer_due_run_ns, 0);
  place_credit (self, TRUE);

  /* The time since the last sample was too short for another. */
  last_run = self->credit;
  last_run.weight_ns =
      self->last_stack != 0 ? CLAMP (last_run.weight_ns, 0, self->rules->period_ns) : 0;
  /* Likewise, the kernel's time since the last tick that fell there. */
  if (self->has_timer && self->last_kernel_stack != 0
      && self->credit.weight_ns > last_run.weight_ns)
    write_sample (
        self,
        &(StkCpuSample){ last_run.end_ns, .stack = self->last_kernel_stack, .is_inferred = TRUE },
        MIN (self->credit.weight_ns - last_run.weight_ns, reserve_ns / 2));
  write_unsampled (self, self->credit.weight_ns - last_run.weight_ns);
  write_row (self, &last_run, self->last_stack, STK_STATE_RUNNING);
  self->credit.weight_ns = 0;
  self->overdue_ns = 0;

  write_waits_before (self, G_MAXINT64);
}
