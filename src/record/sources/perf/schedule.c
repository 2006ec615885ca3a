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

typedef struct
{
  StkProcFile schedstat;
  GList link; /* among those due for a comparison, if its data is set */
  gboolean has_origin;
  gint64 expected_ns; /* what the thread's CPU clock should read */
  gint64 progress_ns; /* towards the next comparison */
  gint64 excess_ns;   /* added as running, and still to be taken out of the waiting */
} CpuClock;

/* Time in which switches went missing. It is held back until the CPU clock says what it was. */
typedef struct
{
  StkStretch time;
  gint64 run_ns; /* of that, what seems to have been running */
} Doubt;

typedef struct
{
  StkActivity activity;
  gboolean is_guess;
  gint64 since_ns;
  gint64 accounted_ns; /* up to when the ledger knows */

  CpuClock clock;
  Doubt doubt;

  StkSleepProbe probe;
  GList link; /* among the uncaught sleepers, if its data is set */
  gboolean was_ever_caught;
  gint64 uncaught_ns; /* slept since the last catch */
  gint64 awake_by_ns; /* when it was first seen to have woken from this sleep, or 0 */
  gint64 last_length_ns;

  /* A catch is ahead of the records, so it may belong to a later sleep than the present one. */
  gboolean has_catch;
  StkSleepSite site;
  gint64 catch_start_ns;
  gint64 catch_end_ns;
} Watch;

struct _StkSchedule
{
  StkSession *session;
  StkTasks *tasks;
  gboolean records_waits;
  GQueue uncaught;
  GQueue uncompared;
  gint64 scheduler_tick_ns;
  StkBudget budget;
  StkPace pace;
  gint64 known_until_ns;
  gboolean has_loss;
  gboolean has_gap;
  gboolean has_doubts;
};

static void
set_uncaught (StkSchedule *self, StkTrackedThread *thread, gboolean is_uncaught)
{
  Watch *watch = thread->watch;

  if (is_uncaught == (watch->link.data != NULL) || !self->records_waits)
    return;

  watch->link.data = is_uncaught ? thread : NULL;
  if (is_uncaught)
    g_queue_push_tail_link (&self->uncaught, &watch->link);
  else
    g_queue_unlink (&self->uncaught, &watch->link);
}

static void
begin (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, StkActivity activity)
{
  Watch *watch = thread->watch;

  if (watch == NULL)
    {
      watch = thread->watch = g_new0 (Watch, 1);
      watch->clock.has_origin = activity == STK_ACTIVITY_RUNNABLE;
    }
  else if (activity == STK_ACTIVITY_RUNNING && watch->activity != activity)
    watch->clock.progress_ns += RUNNING_PER_COMPARISON / RUNS_PER_COMPARISON;

  watch->activity = activity;
  watch->is_guess = FALSE;
  watch->awake_by_ns = 0;
  watch->since_ns = watch->accounted_ns = time_ns;
  if (time_ns > watch->catch_start_ns)
    watch->has_catch = FALSE;
  set_uncaught (self, thread, activity == STK_ACTIVITY_ASLEEP && !watch->has_catch);
}

static gboolean
is_caught_by (const Watch *watch, gint64 time_ns)
{
  return watch->has_catch && watch->catch_end_ns <= time_ns;
}

static void
account_for_sleep (StkSchedule *self, StkTrackedThread *thread, StkStretch sleep)
{
  Watch *watch = thread->watch;
  gboolean is_caught = is_caught_by (watch, sleep.end_ns);
  gint64 length_ns = sleep.end_ns - watch->since_ns;

  /* A short sleep and a long wait for a CPU must not pass for a long sleep. */
  if (watch->awake_by_ns != 0 && watch->awake_by_ns < sleep.end_ns)
    length_ns = MIN (watch->awake_by_ns - watch->since_ns, watch->last_length_ns);
  else
    watch->last_length_ns = length_ns;

  stk_ledger_add_sleep (&thread->ledger, sleep, length_ns, is_caught ? &watch->site : NULL);
  watch->uncaught_ns = is_caught ? 0 : watch->uncaught_ns + sleep.weight_ns;
  if (length_ns < 2 * SLOW_TICK && self->records_waits)
    stk_pace_hurry (&self->pace, sleep.end_ns, length_ns * HURRY_PER_SLEEP);
}

static void
queue_comparison (StkSchedule *self, StkTrackedThread *thread)
{
  CpuClock *clock = &((Watch *) thread->watch)->clock;

  if (clock->link.data == NULL)
    {
      clock->link.data = thread;
      g_queue_push_tail_link (&self->uncompared, &clock->link);
    }
}

static void
account_for_run (StkSchedule *self, StkTrackedThread *thread, StkStretch run)
{
  CpuClock *clock = &((Watch *) thread->watch)->clock;

  stk_ledger_add_run (&thread->ledger, run);
  clock->expected_ns += run.weight_ns;
  clock->progress_ns += run.weight_ns;
  if (clock->progress_ns >= RUNNING_PER_COMPARISON)
    queue_comparison (self, thread);
}

static void
hold_in_doubt (StkSchedule *self, StkTrackedThread *thread, StkStretch time, gboolean seems_running)
{
  Watch *watch = thread->watch;

  if (time.weight_ns <= 0)
    return;

  stk_stretch_extend (&watch->doubt.time, time);
  watch->doubt.run_ns += seems_running * time.weight_ns;
  watch->clock.expected_ns += seems_running * time.weight_ns;
  self->has_doubts = TRUE;
  queue_comparison (self, thread);
}

static void
write_doubt (StkTrackedThread *thread)
{
  Doubt *doubt = &((Watch *) thread->watch)->doubt;

  stk_ledger_add_unseen (&thread->ledger, doubt->time, doubt->run_ns);
  *doubt = (Doubt){ 0 };
}

/* A run that is sampled as it should be hides no switch. */
static gboolean
is_doubtful (StkSchedule *self, const StkTrackedThread *thread, StkStretch time)
{
  const Watch *watch = thread->watch;

  return self->has_gap
         && (watch->activity != STK_ACTIVITY_RUNNING
             || time.weight_ns > 2 * thread->ledger.rules->period_ns);
}

static void
account_until (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns)
{
  Watch *watch = thread->watch;
  StkStretch stretch = stk_stretch_between (watch->accounted_ns, time_ns);
  gint64 excess_ns;

  if (stretch.weight_ns <= 0)
    return;

  watch->accounted_ns = time_ns;
  if (is_doubtful (self, thread, stretch))
    {
      hold_in_doubt (self, thread, stretch, watch->activity == STK_ACTIVITY_RUNNING);
      return;
    }
  if (watch->activity == STK_ACTIVITY_RUNNING)
    {
      account_for_run (self, thread, stretch);
      return;
    }

  excess_ns = MIN (watch->clock.excess_ns, stretch.weight_ns / 2);
  watch->clock.excess_ns -= excess_ns;
  stretch.weight_ns -= excess_ns;
  if (watch->activity == STK_ACTIVITY_RUNNABLE)
    stk_ledger_add_preemption (&thread->ledger, stretch);
  else
    account_for_sleep (self, thread, stretch);
}

/* A record shows whether the thread was running just before. If that is news, either the guess was
 * wrong or a record was lost.
 */
static void
account_as (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, gboolean was_running)
{
  Watch *watch = thread->watch;

  if (was_running == (watch->activity == STK_ACTIVITY_RUNNING))
    account_until (self, thread, time_ns);
  else if (watch->is_guess)
    {
      watch->activity = was_running ? STK_ACTIVITY_RUNNING : STK_ACTIVITY_RUNNABLE;
      account_until (self, thread, time_ns);
    }
  else
    hold_in_doubt (self, thread, stk_stretch_between (watch->accounted_ns, time_ns), FALSE);
}

void
stk_schedule_switch (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, StkActivity next)
{
  Watch *watch;

  if (thread->watch != NULL)
    account_as (self, thread, time_ns, next != STK_ACTIVITY_RUNNING);
  begin (self, thread, time_ns, next);

  /* It ran while the recorder was still attaching. */
  watch = thread->watch;
  watch->is_guess = time_ns == 0;
  watch->clock.has_origin &= time_ns > 0;
}

void
stk_schedule_see_running (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns)
{
  if (thread->watch != NULL)
    account_as (self, thread, time_ns, TRUE);
  begin (self, thread, time_ns, STK_ACTIVITY_RUNNING);
}

void
stk_schedule_adopt (StkSchedule *self, StkTrackedThread *thread, StkActivity guess)
{
  StkSchedStat stat;
  Watch *watch;

  begin (self, thread, thread->start_ns, guess);
  watch = thread->watch;
  watch->is_guess = TRUE;

  if (guess == STK_ACTIVITY_ASLEEP
      && stk_proc_read_schedstat (NULL, thread->process->pid, thread->tid, &stat))
    watch->clock = (CpuClock){ .has_origin = TRUE, .expected_ns = stat.run_ns };
}

void
stk_schedule_see_loss (StkSchedule *self, gboolean of_switches)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    ((StkTrackedThread *) link->data)->ledger.has_lost_samples = TRUE;
  self->has_loss = TRUE;
  self->has_gap |= of_switches;
}

/* A lost switch or exit would leave a thread in the wrong state for good. */
static void
recover_from_loss (StkSchedule *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;
      Watch *watch = thread->watch;
      StkTaskStat stat = { .state = 'X' };

      next = link->next;
      if (watch == NULL)
        continue;

      stk_proc_read_stat (thread->process->pid, thread->tid, &stat);
      account_until (self, thread, self->known_until_ns);
      watch->has_catch = FALSE;
      begin (self, thread, self->known_until_ns,
             stat.state == 'R' ? STK_ACTIVITY_RUNNING : STK_ACTIVITY_ASLEEP);
      watch->is_guess = TRUE;
      if (stk_task_stat_is_dead (&stat))
        stk_tasks_end_thread (self->tasks, thread, self->known_until_ns);
    }
  self->has_loss = self->has_gap = FALSE;
}

/* Returns how much of @change_ns is left. */
static gint64
correct_doubt (Watch *watch, gint64 change_ns)
{
  Doubt *doubt = &watch->doubt;
  gint64 part_ns = CLAMP (change_ns, -doubt->run_ns, doubt->time.weight_ns - doubt->run_ns);

  doubt->run_ns += part_ns;
  watch->clock.expected_ns += part_ns;
  return change_ns - part_ns;
}

/* Corrects only by what is certain: the clock may trail, and the thread may run on meanwhile. */
static void
correct_by_clock (StkSchedule *self, StkTrackedThread *thread, gint64 clock_ns)
{
  Watch *watch = thread->watch;
  gint64 known_ns = self->known_until_ns;
  gint64 least_ns = clock_ns - (stk_session_get_time (self->session) - known_ns);
  gint64 most_ns = clock_ns + (watch->activity == STK_ACTIVITY_RUNNING) * self->scheduler_tick_ns;
  gint64 change_ns = CLAMP (watch->clock.expected_ns, least_ns, most_ns) - watch->clock.expected_ns;

  change_ns = correct_doubt (watch, change_ns);
  if (change_ns > 0)
    {
      stk_ledger_add_run (&thread->ledger, stk_stretch_between (known_ns - change_ns, known_ns));
      watch->clock.excess_ns += change_ns;
    }
  else
    {
      change_ns = -stk_ledger_take_back_run (&thread->ledger, -change_ns);
      stk_ledger_add_preemption (&thread->ledger,
                                 stk_stretch_between (known_ns + change_ns, known_ns));
    }
  watch->clock.expected_ns += change_ns;
}

static gboolean
read_clock (StkTrackedThread *thread, StkSchedStat *stat)
{
  Watch *watch = thread->watch;

  return stk_proc_read_schedstat (&watch->clock.schedstat, thread->process->pid, thread->tid, stat)
         && stat->n_runs > 0;
}

static void
compare_with_clock (StkSchedule *self, StkTrackedThread *thread)
{
  Watch *watch = thread->watch;
  StkSchedStat stat;

  if (!stk_tracked_thread_is_alive (thread))
    {
      /* A process's clock can be read until its parent has waited for it. */
      if (watch->doubt.time.weight_ns > 0 && watch->clock.has_origin && read_clock (thread, &stat))
        correct_doubt (watch, stat.run_ns - watch->clock.expected_ns);
    }
  else if (read_clock (thread, &stat))
    {
      if (watch->activity == STK_ACTIVITY_RUNNING)
        account_until (self, thread, self->known_until_ns);
      if (watch->clock.has_origin)
        correct_by_clock (self, thread, stat.run_ns);
      else if (watch->activity != STK_ACTIVITY_RUNNING)
        {
          watch->clock.expected_ns = stat.run_ns;
          watch->clock.has_origin = TRUE;
        }
    }

  stk_ledger_settle (&thread->ledger);
  g_queue_unlink (&self->uncompared, &watch->clock.link);
  watch->clock.link.data = NULL;
  watch->clock.progress_ns = 0;
}

/* Comparisons are exact only while the records are fresh. */
static void
settle_doubts (StkSchedule *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;
      Watch *watch = thread->watch;

      if (watch == NULL || watch->doubt.time.weight_ns == 0)
        continue;

      queue_comparison (self, thread);
      compare_with_clock (self, thread);
      if (stk_session_get_time (self->session) - self->known_until_ns > self->scheduler_tick_ns)
        return;
      write_doubt (thread);
    }
  self->has_doubts = FALSE;
}

/* Returns the time afterwards. */
static gint64
try_to_catch (StkSchedule *self, StkTrackedThread *thread, gint64 start_ns, gboolean in_a_hurry)
{
  Watch *watch = thread->watch;
  StkProbeOutcome outcome =
      stk_sleep_probe_look (&watch->probe, self->session, thread, in_a_hurry, &watch->site);
  gint64 end_ns = stk_session_get_time (self->session);

  stk_budget_spend (&self->budget, end_ns - start_ns);
  if (outcome == STK_PROBE_ASLEEP)
    {
      watch->has_catch = watch->was_ever_caught = TRUE;
      watch->catch_start_ns = start_ns;
      watch->catch_end_ns = watch->probe.copied_at_ns;
    }
  if (outcome != STK_PROBE_RUNNABLE)
    set_uncaught (self, thread, FALSE);
  else if (watch->awake_by_ns == 0)
    watch->awake_by_ns = end_ns;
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
  if (self->has_doubts)
    settle_doubts (self);
  if (!self->records_waits)
    return TICK_WITHOUT_WAITS;

  now_ns = stk_session_get_time (self->session);
  stk_budget_refill (&self->budget, now_ns);
  for (GList *link = self->uncaught.head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;
      Watch *watch = thread->watch;
      gint64 delay_ns = stk_budget_get_delay (&self->budget);
      gint64 unseen_ns = watch->uncaught_ns + now_ns - watch->since_ns;

      next = link->next;
      if (now_ns > deadline_ns)
        return 0;
      if (unseen_ns >= (watch->was_ever_caught ? delay_ns : delay_ns / 16))
        now_ns = try_to_catch (self, thread, now_ns, delay_ns > 0);
    }

  if (stk_budget_get_delay (&self->budget) > SLOW_TICK)
    return SLOW_TICK;
  return stk_pace_get_tick (&self->pace, now_ns, SLOW_TICK);
}

void
stk_schedule_flush (StkSchedule *self)
{
  const GQueue *threads = stk_tasks_get_threads (self->tasks);
  gboolean writes_sleeps = stk_pace_should_write_sleeps (&self->pace, threads->length);

  for (GList *link = threads->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;
      const Watch *watch = thread->watch;

      if (watch != NULL
          && (watch->activity != STK_ACTIVITY_ASLEEP
              || (writes_sleeps && is_caught_by (watch, self->known_until_ns))))
        account_until (self, thread, self->known_until_ns);
    }
}

void
stk_schedule_finish (StkSchedule *self)
{
  for (GList *link = self->uncaught.head, *next; link != NULL; link = next)
    {
      next = link->next;
      try_to_catch (self, link->data, stk_session_get_time (self->session), FALSE);
    }
}

static void
close_thread (gpointer data, StkTrackedThread *thread, gint64 end_ns)
{
  StkSchedule *self = data;
  Watch *watch = thread->watch;

  if (watch == NULL)
    return;

  account_until (self, thread, end_ns);
  write_doubt (thread);
  set_uncaught (self, thread, FALSE);
  if (watch->clock.link.data != NULL)
    g_queue_unlink (&self->uncompared, &watch->clock.link);
  stk_proc_file_close (&watch->clock.schedstat);
  stk_sleep_probe_clear (&watch->probe);
  g_clear_pointer (&thread->watch, g_free);
}

StkSchedule *
stk_schedule_new (StkSession *session)
{
  StkSchedule *self = g_new0 (StkSchedule, 1);

  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->records_waits = stk_session_get_rules (session)->records_waits;
  self->scheduler_tick_ns = stk_clock_get_scheduler_tick ();
  stk_pace_hurry (&self->pace, 0, STK_PACE_MAX_HURRY);
  stk_tasks_set_keeper (
      self->tasks,
      &(StkTaskKeeper){ .is_exact = TRUE, .close_thread = close_thread, .data = self });
  return self;
}

void
stk_schedule_free (StkSchedule *self)
{
  g_free (self);
}
