#include "record/sources/perf/schedule.h"
#include "record/time/budget.h"
#include "record/time/pace.h"
#include "record/time/probe.h"

#define SLOW_TICK (8 * STK_MILLISECOND)
#define TICK_WITHOUT_WAITS (25 * STK_MILLISECOND)

/* Ticks stay quick while sleeps that slow ones could miss take a fiftieth of a thread's time. */
#define HURRY_PER_SLEEP 50

/* Switch records differ from a thread's CPU clock by some microseconds at each waking, and by the
 * time that a virtual machine's host takes. So the two are compared after this many runs, or this
 * much running.
 */
#define RUNS_PER_COMPARISON 16
#define RUNNING_PER_COMPARISON (8 * STK_MILLISECOND)

/* Telling a stopped thread from a sleeping one doubles a probe's cost, so short sleeps go without.
 */
#define SHORTEST_STOP (16 * STK_MILLISECOND)

/* A thread's report of its clock is stamped a little after the reading. */
#define MIN_STOLEN (500 * STK_MICROSECOND)

/* Less is within the error of comparing perf's total with the switch records. */
#define MIN_MISSED_RUNNING (10 * STK_MILLISECOND)

typedef struct
{
  StkProcFile schedstat;
  GList link; /* among those due for a comparison, if its data is set */
  gboolean has_origin;
  gint64 expected_ns; /* what the thread's CPU clock should read */
  gint64 progress_ns; /* towards the next comparison */
  gint64 reported_ns; /* what it read by the thread's last report from inside a gap, or 0 */
  gint64 excess_ns;   /* added as running, and still to be taken out of the waiting */
  gint64 lag_ns;      /* behind the recording's time, by the thread's last report, or 0 */
} CpuClock;

/* Time in which switches went missing. It is held back until the CPU clock says what it was. */
typedef struct
{
  StkStretch time;
  gint64 run_ns; /* of that, what seems to have been running */
} Gap;

typedef struct
{
  StkActivity activity;
  gboolean is_guess;
  gint64 since_ns;
  gint64 accounted_ns; /* up to when the ledger knows */

  CpuClock clock;
  Gap gap;

  StkSleepProbe probe;
  GList link; /* among the unprobed sleepers, if its data is set */
  gboolean was_ever_probed;
  gint64 unprobed_ns; /* slept since the last probe */
  gint64 awake_by_ns; /* when it was first seen to have woken from this sleep, or 0 */
  gint64 last_length_ns;

  /* A probe is ahead of the records, so it may belong to a later sleep than the present one. */
  gboolean has_site;
  gboolean needs_second_look; /* for a stop or a peer; until then it stays among the unprobed */
  StkSleepSite site;
  gint64 probe_start_ns;
  gint64 probe_end_ns;
} ThreadState;

struct _StkSchedule
{
  StkSession *session;
  StkTasks *tasks;
  gboolean records_waits;
  GQueue unprobed;
  GQueue uncompared;
  gint64 scheduler_tick_ns;
  StkProbeBudget budget;
  StkPace pace;
  gint64 known_until_ns;
  gboolean has_loss;
  gboolean has_gap;
  gboolean has_unsettled_gaps;

  gint64 run_ns;   /* of all threads, as accounted for or guessed */
  gint64 drift_ns; /* of perf's total from that, when it was last given */
  gint64 total_at_ns;
  gboolean needs_total;
  StkStretch missed; /* running that no known thread has, or, if negative, that is too much */
  StkTrackedProcess *missed_in; /* where a whole thread has gone unseen since then, or NULL */
  GPtrArray *ended_unseen;      /* threads that ended before their gaps could be settled */
  guint n_flushes_to_wait;      /* for the agent's reports on those */
};

static void
set_unprobed (StkSchedule *self, StkTrackedThread *thread, gboolean is_unprobed)
{
  ThreadState *state = thread->state;

  if (is_unprobed == (state->link.data != NULL) || !self->records_waits)
    return;

  state->link.data = is_unprobed ? thread : NULL;
  if (is_unprobed)
    g_queue_push_tail_link (&self->unprobed, &state->link);
  else
    g_queue_unlink (&self->unprobed, &state->link);
}

static void
begin (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, StkActivity activity)
{
  ThreadState *state = thread->state;

  if (state == NULL)
    {
      state = thread->state = g_new0 (ThreadState, 1);
      state->clock.has_origin = activity == STK_ACTIVITY_RUNNABLE;
    }
  else if (activity == STK_ACTIVITY_RUNNING && state->activity != activity)
    state->clock.progress_ns += RUNNING_PER_COMPARISON / RUNS_PER_COMPARISON;

  state->activity = activity;
  state->is_guess = FALSE;
  state->awake_by_ns = 0;
  state->since_ns = state->accounted_ns = time_ns;
  if (time_ns > state->probe_start_ns)
    state->has_site = FALSE;
  set_unprobed (self, thread,
                activity == STK_ACTIVITY_ASLEEP && (!state->has_site || state->needs_second_look));
}

static gboolean
is_probed_by (const ThreadState *state, gint64 time_ns)
{
  return state->has_site && state->probe_end_ns <= time_ns;
}

static void
account_for_sleep (StkSchedule *self, StkTrackedThread *thread, StkStretch sleep)
{
  ThreadState *state = thread->state;
  gboolean is_probed = is_probed_by (state, sleep.end_ns);
  gint64 length_ns = sleep.end_ns - state->since_ns;

  /* A short sleep and a long wait for a CPU must not pass for a long sleep. */
  if (state->awake_by_ns != 0 && state->awake_by_ns < sleep.end_ns)
    length_ns = MIN (state->awake_by_ns - state->since_ns, state->last_length_ns);
  else
    state->last_length_ns = length_ns;

  stk_ledger_add_sleep (&thread->account->ledger, sleep, length_ns,
                        is_probed ? &state->site : NULL);
  state->unprobed_ns = is_probed ? 0 : state->unprobed_ns + sleep.weight_ns;
  if (length_ns < 2 * SLOW_TICK && self->records_waits)
    stk_pace_hurry (&self->pace, sleep.end_ns, length_ns * HURRY_PER_SLEEP);
  else if (length_ns < 4 * SLOW_TICK)
    stk_pace_hurry (&self->pace, sleep.end_ns, 0);
}

static void
queue_comparison (StkSchedule *self, StkTrackedThread *thread)
{
  CpuClock *clock = &((ThreadState *) thread->state)->clock;

  if (clock->link.data == NULL)
    {
      clock->link.data = thread;
      g_queue_push_tail_link (&self->uncompared, &clock->link);
    }
}

static void
account_for_run (StkSchedule *self, StkTrackedThread *thread, StkStretch run)
{
  CpuClock *clock = &((ThreadState *) thread->state)->clock;

  stk_ledger_add_run (&thread->account->ledger, run);
  clock->expected_ns += run.weight_ns;
  self->run_ns += run.weight_ns;
  thread->process->run_ns += run.weight_ns;
  clock->progress_ns += run.weight_ns;
  if (clock->progress_ns >= RUNNING_PER_COMPARISON)
    queue_comparison (self, thread);
}

static void
add_to_gap (StkSchedule *self, StkTrackedThread *thread, StkStretch time, gboolean seems_running)
{
  ThreadState *state = thread->state;

  if (time.weight_ns <= 0)
    return;

  stk_stretch_extend (&state->gap.time, time);
  state->gap.run_ns += seems_running * time.weight_ns;
  state->clock.expected_ns += seems_running * time.weight_ns;
  self->run_ns += seems_running * time.weight_ns;
  self->has_unsettled_gaps = TRUE;
  queue_comparison (self, thread);
}

static void
write_gap (StkTrackedThread *thread)
{
  Gap *gap = &((ThreadState *) thread->state)->gap;

  stk_ledger_add_unseen (&thread->account->ledger, gap->time, gap->run_ns);
  thread->process->run_ns += gap->run_ns;
  *gap = (Gap){ 0 };
}

/* A run that is sampled as it should be hides no switch. */
static gboolean
may_hide_switches (StkSchedule *self, const StkTrackedThread *thread, StkStretch time)
{
  const ThreadState *state = thread->state;

  return self->has_gap
         && (state->activity != STK_ACTIVITY_RUNNING
             || time.weight_ns > 2 * thread->account->ledger.rules->period_ns);
}

static void
account_until (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns)
{
  ThreadState *state = thread->state;
  StkStretch stretch = stk_stretch_between (state->accounted_ns, time_ns);
  gint64 excess_ns;

  if (stretch.weight_ns <= 0)
    return;

  state->accounted_ns = time_ns;
  if (may_hide_switches (self, thread, stretch))
    {
      add_to_gap (self, thread, stretch, state->activity == STK_ACTIVITY_RUNNING);
      return;
    }
  if (state->activity == STK_ACTIVITY_RUNNING)
    {
      account_for_run (self, thread, stretch);
      return;
    }

  excess_ns = MIN (state->clock.excess_ns, stretch.weight_ns / 2);
  state->clock.excess_ns -= excess_ns;
  stretch.weight_ns -= excess_ns;
  if (state->activity == STK_ACTIVITY_RUNNABLE)
    stk_ledger_add_preemption (&thread->account->ledger, stretch);
  else
    account_for_sleep (self, thread, stretch);
}

/* A record shows whether the thread was running just before. If that is news, either the guess was
 * wrong or a record was lost.
 */
static void
account_as (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, gboolean was_running)
{
  ThreadState *state = thread->state;

  if (was_running == (state->activity == STK_ACTIVITY_RUNNING))
    account_until (self, thread, time_ns);
  else if (state->is_guess)
    {
      state->activity = was_running ? STK_ACTIVITY_RUNNING : STK_ACTIVITY_RUNNABLE;
      account_until (self, thread, time_ns);
    }
  else
    add_to_gap (self, thread, stk_stretch_between (state->accounted_ns, time_ns), FALSE);
}

void
stk_schedule_switch (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, StkActivity next)
{
  ThreadState *state;

  if (thread->state != NULL)
    account_as (self, thread, time_ns, next != STK_ACTIVITY_RUNNING);
  begin (self, thread, time_ns, next);

  /* It ran while the recorder was still attaching. */
  state = thread->state;
  state->is_guess = time_ns == 0;
  state->clock.has_origin &= time_ns > 0;
}

void
stk_schedule_see_running (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns)
{
  if (thread->state != NULL)
    account_as (self, thread, time_ns, TRUE);
  begin (self, thread, time_ns, STK_ACTIVITY_RUNNING);
}

void
stk_schedule_adopt (StkSchedule *self, StkTrackedThread *thread, StkActivity guess)
{
  StkSchedStat stat;
  ThreadState *state;

  begin (self, thread, thread->start_ns, guess);
  state = thread->state;
  state->is_guess = TRUE;

  if (guess == STK_ACTIVITY_ASLEEP
      && stk_proc_read_schedstat (NULL, thread->process->pid, thread->tid, &stat))
    state->clock = (CpuClock){ .has_origin = TRUE, .expected_ns = stat.run_ns };
}

void
stk_schedule_see_loss (StkSchedule *self, gboolean of_switches)
{
  gint64 now_ns = stk_session_get_time (self->session);

  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    stk_ledger_see_loss (&((StkTrackedThread *) link->data)->account->ledger, now_ns);
  self->has_loss = TRUE;
  self->has_gap |= of_switches;
  stk_session_get_rules (self->session)->totals->has_unsettled_gap |= of_switches;
}

/* A lost switch or exit would leave a thread in the wrong state for good. */
static void
recover_from_loss (StkSchedule *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;
      ThreadState *state = thread->state;
      StkTaskStat stat = { .state = 'X' };

      next = link->next;
      if (state == NULL)
        continue;

      stk_proc_read_stat (thread->process->pid, thread->tid, &stat);
      account_until (self, thread, self->known_until_ns);
      state->has_site = FALSE;
      begin (self, thread, self->known_until_ns,
             stat.state == 'R' ? STK_ACTIVITY_RUNNING : STK_ACTIVITY_ASLEEP);
      state->is_guess = TRUE;
      if (stk_task_stat_is_dead (&stat))
        stk_tasks_end_thread (self->tasks, thread, self->known_until_ns);
    }
  if (self->has_gap)
    {
      self->needs_total = TRUE;
      self->n_flushes_to_wait = 1;
    }
  self->has_loss = self->has_gap = FALSE;
}

/* Returns how much of @change_ns is left. */
static gint64
correct_gap (StkSchedule *self, ThreadState *state, gint64 change_ns)
{
  Gap *gap = &state->gap;
  gint64 part_ns = CLAMP (change_ns, -gap->run_ns, gap->time.weight_ns - gap->run_ns);

  gap->run_ns += part_ns;
  state->clock.expected_ns += part_ns;
  self->run_ns += part_ns;
  return change_ns - part_ns;
}

/* Corrects only by what is certain: the clock may trail, and the thread may run on meanwhile. */
static void
correct_by_clock (StkSchedule *self, StkTrackedThread *thread, gint64 clock_ns)
{
  ThreadState *state = thread->state;
  gint64 known_ns = self->known_until_ns;
  gint64 least_ns = clock_ns - (stk_session_get_time (self->session) - known_ns);
  gint64 most_ns = clock_ns + (state->activity == STK_ACTIVITY_RUNNING) * self->scheduler_tick_ns;
  gint64 change_ns = CLAMP (state->clock.expected_ns, least_ns, most_ns) - state->clock.expected_ns;

  change_ns = correct_gap (self, state, change_ns);
  if (change_ns > 0)
    {
      stk_ledger_add_run (&thread->account->ledger,
                          stk_stretch_between (known_ns - change_ns, known_ns));
      state->clock.excess_ns += change_ns;
    }
  else
    {
      change_ns = -stk_ledger_take_back_run (&thread->account->ledger, -change_ns);
      stk_ledger_add_preemption (&thread->account->ledger,
                                 stk_stretch_between (known_ns + change_ns, known_ns));
    }
  state->clock.expected_ns += change_ns;
  self->run_ns += change_ns;
  thread->process->run_ns += change_ns;
}

static gboolean
read_clock (StkTrackedThread *thread, StkSchedStat *stat)
{
  ThreadState *state = thread->state;

  return stk_proc_read_schedstat (&state->clock.schedstat, thread->process->pid, thread->tid, stat)
         && stat->n_runs > 0;
}

static void
compare_with_clock (StkSchedule *self, StkTrackedThread *thread)
{
  ThreadState *state = thread->state;
  StkSchedStat stat;

  if (!stk_tracked_thread_is_alive (thread))
    {
      /* A process's clock can be read until its parent has waited for it. */
      if (state->gap.time.weight_ns > 0 && state->clock.has_origin && read_clock (thread, &stat))
        correct_gap (self, state, stat.run_ns - state->clock.expected_ns);
      else if (state->gap.time.weight_ns > 0
               && !g_ptr_array_find (self->ended_unseen, thread, NULL))
        g_ptr_array_add (self->ended_unseen, thread);
    }
  else if (read_clock (thread, &stat))
    {
      if (state->activity == STK_ACTIVITY_RUNNING)
        account_until (self, thread, self->known_until_ns);
      if (state->clock.has_origin)
        correct_by_clock (self, thread, stat.run_ns);
      else
        {
          state->clock.expected_ns =
              stat.run_ns + (state->activity == STK_ACTIVITY_RUNNING) * self->scheduler_tick_ns / 2;
          state->clock.has_origin = TRUE;
        }
    }

  stk_ledger_settle (&thread->account->ledger);
  g_queue_unlink (&self->uncompared, &state->clock.link);
  state->clock.link.data = NULL;
  state->clock.progress_ns = 0;
}

/* Comparisons are exact only while the records are fresh. */
static void
settle_gaps (StkSchedule *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;
      ThreadState *state = thread->state;

      if (state == NULL || state->gap.time.weight_ns == 0)
        continue;

      queue_comparison (self, thread);
      compare_with_clock (self, thread);
      if (stk_session_get_time (self->session) - self->known_until_ns > self->scheduler_tick_ns)
        return;
      write_gap (thread);
    }
  self->has_unsettled_gaps = FALSE;
}

static gint64
check_for_stop (StkSchedule *self, StkTrackedThread *thread, gint64 start_ns)
{
  ThreadState *state = thread->state;
  gint64 end_ns;

  stk_sleep_probe_check_for_stop (thread, &state->site);
  state->needs_second_look = FALSE;
  set_unprobed (self, thread, FALSE);
  end_ns = stk_session_get_time (self->session);
  stk_probe_budget_spend (&self->budget, end_ns - start_ns);
  return end_ns;
}

/* Returns the time afterwards. */
static gint64
probe_sleeper (StkSchedule *self, StkTrackedThread *thread, gint64 start_ns)
{
  ThreadState *state = thread->state;
  gboolean is_short = start_ns - state->since_ns < SHORTEST_STOP;
  StkProbeOutcome outcome;
  gint64 end_ns;

  if (state->has_site)
    return is_short
                   || !stk_sleep_probe_complete (&state->probe, self->session, thread, &state->site)
               ? start_ns
               : check_for_stop (self, thread, start_ns);

  outcome = stk_sleep_probe_look (&state->probe, self->session, thread, is_short, &state->site);
  end_ns = stk_session_get_time (self->session);
  stk_probe_budget_spend (&self->budget, end_ns - start_ns);
  state->needs_second_look = outcome == STK_PROBE_ASLEEP && (is_short || state->probe.lacks_peer);
  if (outcome == STK_PROBE_ASLEEP)
    {
      state->has_site = state->was_ever_probed = TRUE;
      state->probe_start_ns = start_ns;
      state->probe_end_ns = state->probe.copied_at_ns;
    }
  if (outcome != STK_PROBE_RUNNABLE)
    set_unprobed (self, thread, state->needs_second_look);
  else if (state->awake_by_ns == 0)
    state->awake_by_ns = end_ns;
  return end_ns;
}

gint64
stk_schedule_tick (StkSchedule *self, gint64 time_ns, gint64 deadline_ns)
{
  gint64 now_ns;

  self->known_until_ns = time_ns;
  if (self->has_loss)
    recover_from_loss (self);
  while (self->uncompared.head != NULL)
    compare_with_clock (self, self->uncompared.head->data);
  if (self->has_unsettled_gaps)
    settle_gaps (self);
  if (!self->records_waits)
    return TICK_WITHOUT_WAITS;

  now_ns = stk_session_get_time (self->session);
  stk_probe_budget_refill (&self->budget, now_ns, stk_session_get_thinning (self->session));
  for (GList *link = self->unprobed.head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;
      ThreadState *state = thread->state;
      gint64 delay_ns = stk_probe_budget_get_delay (&self->budget);
      gint64 unseen_ns = state->unprobed_ns + now_ns - state->since_ns;

      next = link->next;
      if (now_ns > deadline_ns)
        return 0;
      if (unseen_ns >= (state->was_ever_probed ? delay_ns : delay_ns / 16))
        now_ns = probe_sleeper (self, thread, now_ns);
    }

  if (stk_probe_budget_get_delay (&self->budget) > SLOW_TICK)
    return SLOW_TICK;
  return stk_pace_get_tick (&self->pace, now_ns, SLOW_TICK,
                            stk_session_get_thinning (self->session));
}

gint64
stk_schedule_get_run_time (StkSchedule *self)
{
  return self->run_ns + MAX (self->missed.weight_ns, 0);
}

gboolean
stk_schedule_needs_total (StkSchedule *self)
{
  return self->needs_total;
}

void
stk_schedule_see_total (StkSchedule *self, gint64 run_ns)
{
  gint64 drift_ns = run_ns - self->run_ns;

  /* The recorder was held up after the tick, so the total is ahead of the records. */
  if (!self->needs_total
      && stk_session_get_time (self->session) - self->known_until_ns > self->scheduler_tick_ns)
    return;

  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    {
      const ThreadState *state = ((StkTrackedThread *) link->data)->state;

      if (state != NULL && state->activity == STK_ACTIVITY_RUNNING)
        drift_ns -= self->known_until_ns - state->accounted_ns;
    }

  if (self->needs_total && run_ns >= 0)
    self->missed =
        (StkStretch){ self->missed.end_ns != 0 ? self->missed.start_ns : self->total_at_ns,
                      self->known_until_ns, self->missed.weight_ns + drift_ns - self->drift_ns };
  self->needs_total = FALSE;
  self->drift_ns = drift_ns;
  self->total_at_ns = self->known_until_ns;
}

/* Changes the running in the gap of a thread that has ended, at the cost of the missed running. */
static void
move_missed (StkSchedule *self, ThreadState *state, gint64 change_ns)
{
  gint64 moved_ns = change_ns - correct_gap (self, state, change_ns);

  self->missed.weight_ns -= moved_ns;
  self->drift_ns -= moved_ns;
}

/* The agent's report of a thread's clock is exact. The others share what perf's total leaves, by
 * the lengths of their gaps.
 */
static void
settle_ended_unseen (StkSchedule *self)
{
  GPtrArray *threads = self->ended_unseen;
  StkTrackedProcess *process =
      threads->len > 0 ? ((StkTrackedThread *) threads->pdata[0])->process : self->missed_in;
  gint64 gaps_ns = 0;

  for (guint i = threads->len; i-- > 0;)
    {
      ThreadState *state = ((StkTrackedThread *) threads->pdata[i])->state;
      gboolean is_known = state->clock.reported_ns > 0 && state->clock.has_origin;

      if (is_known)
        {
          move_missed (self, state, state->clock.reported_ns - state->clock.expected_ns);
          write_gap (g_ptr_array_steal_index_fast (threads, i));
        }
      else if (self->missed.end_ns != 0)
        {
          move_missed (self, state, -state->gap.run_ns);
          gaps_ns += state->gap.time.weight_ns;
        }
    }

  for (guint i = 0; i < threads->len && gaps_ns > 0; i++)
    {
      ThreadState *state = ((StkTrackedThread *) threads->pdata[i])->state;

      move_missed (self, state,
                   (gint64) ((double) state->gap.time.weight_ns / (double) gaps_ns
                             * (double) self->missed.weight_ns));
      gaps_ns -= state->gap.time.weight_ns;
    }

  for (guint i = 0; i < threads->len; i++)
    write_gap (threads->pdata[i]);

  if (self->missed.end_ns != 0 && self->missed.weight_ns >= MIN_MISSED_RUNNING)
    {
      stk_session_add_missed_time (self->session, process != NULL ? process->row.id : 1,
                                   self->missed, FALSE);
      /* Or its clock's lead would be written again, as the threads' endings. */
      if (process != NULL)
        process->run_ns += self->missed.weight_ns;
    }
  self->missed = (StkStretch){ 0 };
  self->missed_in = NULL;
  g_ptr_array_set_size (threads, 0);
}

/* Perf may have lost all of a thread's records, from its start to its end. */
static void
report_cpu_clock (gpointer data, StkTrackedThread *thread, gint64 time_ns, gint64 cpu_ns)
{
  StkSchedule *self = data;
  ThreadState *state = thread->state;
  gint64 run_ns = MIN (cpu_ns, time_ns - thread->start_ns);

  if (state != NULL)
    {
      state->clock.reported_ns =
          state->gap.time.weight_ns > 0 && time_ns > state->gap.time.start_ns ? cpu_ns : 0;
      state->clock.lag_ns = time_ns - cpu_ns;
    }
  else if (self->missed.end_ns != 0 && time_ns < self->missed.end_ns
           && stk_tracked_thread_is_alive (thread))
    {
      stk_ledger_add_unseen (&thread->account->ledger,
                             stk_stretch_between (thread->start_ns, time_ns), run_ns);
      stk_tasks_end_thread (self->tasks, thread, time_ns);
      self->missed.weight_ns -= run_ns;
      thread->process->run_ns += run_ns;
      self->missed_in = thread->process;
    }
}

void
stk_schedule_flush (StkSchedule *self)
{
  const GQueue *threads = stk_tasks_get_threads (self->tasks);
  gboolean writes_sleeps = stk_pace_should_write_sleeps (&self->pace, threads->length);

  for (GList *link = threads->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;
      const ThreadState *state = thread->state;

      if (state != NULL
          && (state->activity != STK_ACTIVITY_ASLEEP
              || (writes_sleeps && is_probed_by (state, self->known_until_ns))))
        account_until (self, thread, self->known_until_ns);
    }

  if (self->n_flushes_to_wait > 0)
    {
      self->n_flushes_to_wait--;
      return;
    }
  settle_ended_unseen (self);
  stk_session_get_rules (self->session)->totals->has_unsettled_gap = self->has_gap;
}

void
stk_schedule_finish (StkSchedule *self)
{
  self->n_flushes_to_wait = 0;
  for (GList *link = self->unprobed.head, *next; link != NULL; link = next)
    {
      next = link->next;
      probe_sleeper (self, link->data, stk_session_get_time (self->session));
    }
}

/* A short thread ends before its clock can be compared. But the clock can't have gained more since
 * the thread's last report than the time that has passed, so the rest is the host's.
 */
static void
take_back_stolen_time (StkTrackedThread *thread, gint64 end_ns)
{
  const CpuClock *clock = &((ThreadState *) thread->state)->clock;
  StkLedger *ledger = &thread->account->ledger;
  gint64 stolen_ns = MIN (clock->expected_ns - (end_ns - clock->lag_ns), ledger->credit.weight_ns);

  if (clock->lag_ns == 0 || !clock->has_origin || stolen_ns < MIN_STOLEN)
    return;

  stk_ledger_take_back_run (ledger, stolen_ns);
  stk_ledger_add_preemption (ledger, stk_stretch_between (end_ns - stolen_ns, end_ns));
  thread->process->run_ns -= stolen_ns;
}

static void
close_thread (gpointer data, StkTrackedThread *thread, gint64 end_ns)
{
  StkSchedule *self = data;
  ThreadState *state = thread->state;

  if (state == NULL)
    return;

  if (g_ptr_array_find (self->ended_unseen, thread, NULL))
    settle_ended_unseen (self);
  account_until (self, thread, end_ns);
  write_gap (thread);
  take_back_stolen_time (thread, end_ns);
  set_unprobed (self, thread, FALSE);
  if (state->clock.link.data != NULL)
    g_queue_unlink (&self->uncompared, &state->clock.link);
  stk_proc_file_close (&state->clock.schedstat);
  stk_sleep_probe_clear (&state->probe);
  g_clear_pointer (&thread->state, g_free);
}

static const StkThreadMonitor monitor = { close_thread, report_cpu_clock };

StkSchedule *
stk_schedule_new (StkSession *session)
{
  StkSchedule *self = g_new0 (StkSchedule, 1);

  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->records_waits = stk_session_get_rules (session)->records_waits;
  self->ended_unseen = g_ptr_array_new ();
  self->scheduler_tick_ns = stk_clock_get_scheduler_tick ();
  stk_pace_hurry (&self->pace, 0, STK_PACE_MAX_HURRY);
  stk_tasks_set_exact (self->tasks);
  stk_session_set_monitor (session, &monitor, self);
  return self;
}

void
stk_schedule_free (StkSchedule *self)
{
  g_ptr_array_unref (self->ended_unseen);
  g_free (self);
}
