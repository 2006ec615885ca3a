#include <errno.h>

#include "record/sources/proc/poller.h"
#include "record/time/budget.h"
#include "record/time/pace.h"
#include "record/time/probe.h"

#define SLOW_TICK (4 * STK_MILLISECOND)
#define TICK_PER_THREAD (25 * STK_MICROSECOND)
#define MAX_TICK (50 * STK_MILLISECOND)
#define HURRY_PER_WAKING (20 * STK_MILLISECOND)

/* An idle thread is looked at ever less often, but late by no more than this part of its sleep. */
#define IDLE_BACK_OFF 16
#define CROWDED_BACK_OFF 4
#define CROWD 256
#define MAX_IDLE_INTERVAL_PER_THREAD STK_MILLISECOND
#define MAX_IDLE_INTERVAL STK_SECOND

#define NAME_INTERVAL (40 * STK_MILLISECOND)
#define CLASSIFY_INTERVAL (30 * STK_MILLISECOND)
#define LONG_SLEEP (250 * STK_MILLISECOND)
#define LONG_GAP (12 * STK_MILLISECOND)
#define LAST_RUN (2 * STK_MILLISECOND)
#define SHORT_RUN (200 * STK_MICROSECOND)

typedef struct
{
  gint64 start_ns; /* of the thread, as far as it is accounted for */
  gint64 due_ns;
  gint64 looked_ns;
  gint64 alive_ns; /* the last look that found it running or asleep */
  gint64 reported_run_ns;
  StkSchedStat totals;
  StkProcFile schedstat;
  StkSleepProbe probe;

  gboolean has_ever_slept;
  gboolean is_asleep;
  StkSleepSite site;
  gint64 asleep_since_ns;
  gint64 sleep_written_ns;
  gint64 run_when_asleep_ns; /* the CPU clock at the last probe */

  StkStretch unexplained; /* neither run nor queued, and not yet written; may be negative */
  gint64 ambiguous_ns;    /* queued, either after short sleeps or after preemption */
  gint64 classified_ns;
  gint64 n_sleeps; /* at the last classify_unexplained, or -1 */
  gint64 named_ns;

  /* Another thread that executes a program takes over the main one's tid, with its own totals. */
  StkSchedStat last_runner;  /* those of the last of the others to run */
  gint64 runner_reported_ns; /* 0 if the main thread has reported its clock since */
  gint64 replaced_ns;
  gboolean is_put_off;
} ThreadState;

struct _StkProcPoller
{
  StkSession *session;
  StkTasks *tasks;
  StkThreadFinder find_threads;
  gpointer finder_data;
  StkProbeBudget budget;
  StkPace pace;
  gint64 scheduler_tick_ns;
};

static gboolean
read_totals (StkTrackedThread *thread, StkSchedStat *totals)
{
  ThreadState *state = thread->state;

  return stk_proc_read_schedstat (&state->schedstat, thread->process->pid, thread->tid, totals);
}

static ThreadState *
get_state (StkTrackedThread *thread)
{
  ThreadState *state = thread->state;

  if (state == NULL)
    {
      state = thread->state = g_new0 (ThreadState, 1);
      state->looked_ns = state->classified_ns = state->unexplained.start_ns = thread->start_ns;
      state->start_ns = thread->start_ns;
      state->named_ns = -NAME_INTERVAL;
      state->n_sleeps = -1;
    }
  else if (thread->start_ns < state->start_ns)
    {
      /* The thread's own report shows it to be older than /proc let on. */
      StkStretch missed = stk_stretch_between (thread->start_ns, state->start_ns);

      stk_ledger_add_sleep (&thread->account->ledger, missed, 0, NULL);
      state->start_ns = thread->start_ns;
    }
  return state;
}

void
stk_proc_poller_adopt (StkProcPoller *self, StkTrackedThread *thread)
{
  read_totals (thread, &get_state (thread)->totals);
}

/* The lengths of single sleeps are unknown here, so the ledger gets them all as one class. */
static void
write_sleep (StkTrackedThread *thread, gint64 end_ns)
{
  ThreadState *state = thread->state;

  if (end_ns <= state->sleep_written_ns)
    return;
  stk_ledger_add_sleep (&thread->account->ledger,
                        stk_stretch_between (state->sleep_written_ns, end_ns), 0, &state->site);
  state->sleep_written_ns = end_ns;
}

static StkStretch
take_unexplained (ThreadState *state, gint64 kept_ns)
{
  StkStretch taken = { state->unexplained.start_ns, state->looked_ns,
                       MAX (state->unexplained.weight_ns - kept_ns, 0) };

  state->unexplained.start_ns = state->looked_ns;
  state->unexplained.weight_ns -= taken.weight_ns;
  return taken;
}

static void
settle_ambiguous (StkTrackedThread *thread, gboolean keeps_sleeping)
{
  ThreadState *state = thread->state;

  if (keeps_sleeping)
    state->unexplained.weight_ns += state->ambiguous_ns;
  else
    stk_ledger_add_preemption (
        &thread->account->ledger,
        stk_stretch_between (state->looked_ns - state->ambiguous_ns, state->looked_ns));
  state->ambiguous_ns = 0;
}

static gboolean
could_follow (StkProcPoller *self,
              const StkSchedStat *before,
              const StkSchedStat *after,
              gint64 elapsed_ns)
{
  gint64 gain_ns = after->run_ns - before->run_ns;
  gint64 slack_ns = 2 * self->scheduler_tick_ns;

  return after->n_runs >= before->n_runs && after->queued_ns >= before->queued_ns
         && gain_ns >= -slack_ns && gain_ns <= elapsed_ns + slack_ns;
}

static void
notice_replacement (StkProcPoller *self, ThreadState *state, const StkSchedStat *totals)
{
  gint64 now_ns;
  gint64 elapsed_ns;

  if (state->last_runner.run_ns == 0)
    return;

  /* The recorder may have been kept waiting since the look began. */
  now_ns = stk_session_get_time (self->session);
  elapsed_ns = now_ns - state->looked_ns;
  if (could_follow (self, &state->totals, totals, elapsed_ns))
    return;
  state->totals =
      could_follow (self, &state->last_runner, totals, elapsed_ns) ? state->last_runner : *totals;
  state->last_runner = (StkSchedStat){ 0 };
  state->replaced_ns = now_ns;
}

/* After a long gap, another thread's totals would pass for the main one's. So the agent's reports
 * get their turn first.
 */
static gboolean
put_off (StkTrackedThread *thread, const StkSchedStat *totals)
{
  ThreadState *state = thread->state;

  state->is_put_off = !state->is_put_off && thread->tid == thread->process->pid
                      && totals->run_ns - state->totals.run_ns > LONG_GAP;
  return state->is_put_off;
}

/* Returns NULL for the main thread itself. */
static ThreadState *
find_main_state (StkProcPoller *self, const StkTrackedThread *thread)
{
  StkTrackedThread *main_thread = stk_tasks_lookup_thread (self->tasks, thread->process->pid);

  return main_thread != thread && stk_tracked_thread_is_alive (main_thread)
             ? get_state (main_thread)
             : NULL;
}

/* The thread has run since the last look. */
static void
account (StkProcPoller *self, StkTrackedThread *thread, const StkSchedStat *totals, gint64 now_ns)
{
  ThreadState *state = thread->state;
  StkStretch run = { state->looked_ns, now_ns, MAX (totals->run_ns - state->totals.run_ns, 0) };
  StkStretch queued = { state->looked_ns, now_ns,
                        MAX (totals->queued_ns - state->totals.queued_ns, 0) };
  gint64 n_runs = totals->n_runs - state->totals.n_runs;
  gint64 waking_ns = 0;
  gint64 rest_ns = now_ns - state->looked_ns - run.weight_ns;
  ThreadState *main_state;

  stk_ledger_add_run (&thread->account->ledger, run);
  thread->process->run_ns += run.weight_ns;
  if (state->totals.n_runs == 0)
    queued.weight_ns = stk_proc_poller_get_queued_since_start (totals);

  /* The wait for a CPU after a sleep is part of that sleep, as the program would measure it. Short
   * runs may have ended in sleeps or in preemption.
   */
  if (state->is_asleep)
    waking_ns = queued.weight_ns / MAX (n_runs, 1);
  queued.weight_ns -= waking_ns;
  rest_ns -= queued.weight_ns;
  if (state->has_ever_slept && run.weight_ns < n_runs * SHORT_RUN)
    state->ambiguous_ns += queued.weight_ns;
  else
    stk_ledger_add_preemption (&thread->account->ledger, queued);

  if (state->is_asleep)
    {
      gint64 woke_ns = state->looked_ns + MAX (MIN (rest_ns, (rest_ns + waking_ns) / 2), 0);

      write_sleep (thread, woke_ns);
      rest_ns -= state->sleep_written_ns - state->looked_ns;
      state->unexplained.start_ns = state->classified_ns = woke_ns;
      state->is_asleep = FALSE;
      state->n_sleeps = -1;
      stk_pace_hurry (&self->pace, now_ns, HURRY_PER_WAKING);
    }

  state->unexplained.weight_ns += rest_ns;
  state->totals =
      (StkSchedStat){ state->totals.run_ns + run.weight_ns, totals->queued_ns, totals->n_runs };
  state->looked_ns = now_ns;
  if (run.weight_ns > 0 && (main_state = find_main_state (self, thread)) != NULL)
    main_state->last_runner = state->totals;
}

/* A busy thread's unexplained time is sleeps too short to probe; or, if it has not slept at all,
 * time that the machine's host took away.
 */
static void
classify_unexplained (StkProcPoller *self, StkTrackedThread *thread)
{
  ThreadState *state = thread->state;
  gint64 n_sleeps =
      stk_proc_read_status (thread->process->pid, thread->tid, "voluntary_ctxt_switches");

  if (state->n_sleeps >= 0)
    settle_ambiguous (thread, n_sleeps != state->n_sleeps);
  if (n_sleeps == state->n_sleeps)
    stk_ledger_add_preemption (&thread->account->ledger,
                               take_unexplained (state, self->scheduler_tick_ns));
  else if (state->n_sleeps >= 0)
    stk_ledger_add_sleep (&thread->account->ledger,
                          take_unexplained (state, self->scheduler_tick_ns), 0, NULL);
  state->n_sleeps = n_sleeps;
  state->classified_ns = state->looked_ns;
}

static void
fall_asleep (StkTrackedThread *thread, const StkSleepSite *site)
{
  ThreadState *state = thread->state;

  settle_ambiguous (thread, site->stack == state->site.stack);
  stk_ledger_add_sleep (&thread->account->ledger, take_unexplained (state, 0), 0, site);
  state->is_asleep = state->has_ever_slept = TRUE;
  state->site = *site;
  state->run_when_asleep_ns = state->totals.run_ns;
  state->asleep_since_ns = state->looked_ns;

  /* What was written in excess comes off this sleep. */
  state->sleep_written_ns = state->looked_ns - state->unexplained.weight_ns;
  state->unexplained.weight_ns = 0;
}

static void
read_name (StkProcPoller *self, StkTrackedThread *thread, gint64 now_ns)
{
  StkStringId old_name = thread->name;
  char name[STK_TASK_NAME_SIZE];

  ((ThreadState *) thread->state)->named_ns = now_ns;
  if (!stk_proc_read_name (thread->process->pid, thread->tid, name))
    return;

  stk_tasks_rename_thread (self->tasks, thread, now_ns, name);

  /* This may be all that shows of an exec. */
  if (thread->name != old_name && thread->tid == thread->process->pid)
    {
      stk_resolver_read_maps (stk_session_get_resolver (self->session), thread->process->row.id);
      thread->process->needs_command_line = TRUE;
    }
}

/* Returns FALSE if the thread has ended. */
static gboolean
look_closer (StkProcPoller *self, StkTrackedThread *thread, gboolean has_run)
{
  ThreadState *state = thread->state;
  gboolean in_a_hurry = stk_probe_budget_get_delay (&self->budget) > 0;
  gint64 now_ns = state->looked_ns;
  StkProbeOutcome outcome;
  StkSleepSite site;
  StkSchedStat totals;

  if (now_ns - state->named_ns >= NAME_INTERVAL)
    read_name (self, thread, now_ns);

  outcome = stk_sleep_probe_look (&state->probe, self->session, thread, in_a_hurry, &site);
  if (outcome == STK_PROBE_ASLEEP && read_totals (thread, &totals)
      && totals.n_runs == state->totals.n_runs)
    {
      account (self, thread, &totals, now_ns);
      fall_asleep (thread, &site);
    }
  else if (has_run && now_ns - state->classified_ns >= CLASSIFY_INTERVAL)
    classify_unexplained (self, thread);
  if (outcome != STK_PROBE_ENDED)
    state->alive_ns = now_ns;
  return outcome != STK_PROBE_ENDED;
}

static gint64
choose_idle_interval (StkProcPoller *self, const ThreadState *state)
{
  guint n_threads = stk_tasks_get_threads (self->tasks)->length;
  gint64 idle_ns = state->looked_ns - state->asleep_since_ns;

  return MIN (idle_ns / (n_threads > CROWD ? CROWDED_BACK_OFF : IDLE_BACK_OFF),
              MIN (n_threads * MAX_IDLE_INTERVAL_PER_THREAD, MAX_IDLE_INTERVAL));
}

/* A thread that executes a program seems to end, but goes on under the main thread's tid. */
static void
follow_exec (StkProcPoller *self, StkTrackedThread *thread, gint64 time_ns)
{
  pid_t pid = thread->process->pid;
  StkTaskStat stat;

  if (!stk_tracked_thread_is_alive (stk_tasks_lookup_thread (self->tasks, pid))
      && stk_proc_read_stat (pid, pid, &stat) && !stat.is_exiting)
    get_state (stk_tasks_ensure_thread (self->tasks, pid, pid, time_ns))->totals =
        get_state (thread)->totals;
}

/* A look notices an end late, but a process that has called exit needs only its last run. */
static void
correct_end (StkProcPoller *self, StkTrackedThread *thread)
{
  const ThreadState *state = get_state (thread);
  gint64 exit_ns = thread->process->exit.time_ns;

  if (exit_ns > 0)
    stk_tasks_correct_end (
        self->tasks, thread,
        MAX (state->alive_ns, exit_ns + MAX (state->totals.run_ns - state->reported_run_ns, 0)));
}

static void
end_thread (StkProcPoller *self, StkTrackedThread *thread, gint64 time_ns)
{
  pid_t pid = thread->process->pid;
  StkTaskStat stat;

  follow_exec (self, thread, time_ns);
  if (thread->process->threads.length == 1)
    self->find_threads (self->finder_data, pid);
  /* Its successor may have taken its place just now, and so have gone unfound. */
  if (thread->tid == pid && stk_proc_read_stat (pid, pid, &stat) && !stat.is_exiting)
    stk_proc_file_close (&get_state (thread)->schedstat);
  else
    stk_tasks_end_thread (self->tasks, thread, time_ns);
  correct_end (self, thread);
}

static void
look (StkProcPoller *self, StkTrackedThread *thread, gint64 now_ns)
{
  ThreadState *state = thread->state;
  gint64 last_look_ns = state->looked_ns;
  gboolean has_run;
  StkSchedStat totals;

  if (!read_totals (thread, &totals))
    {
      if (errno == ESRCH || errno == ENOENT)
        end_thread (self, thread, (last_look_ns + now_ns) / 2);
      return;
    }

  has_run = totals.n_runs != state->totals.n_runs || totals.run_ns > state->totals.run_ns;
  if (state->is_asleep && !has_run)
    {
      state->looked_ns = state->alive_ns = now_ns;
      state->due_ns = now_ns + choose_idle_interval (self, state);
      stk_sleep_probe_complete (&state->probe, self->session, thread, &state->site);
      /* Descriptors may be scarce, and schedstat has more use for one. */
      if (now_ns - state->asleep_since_ns > LONG_SLEEP)
        stk_sleep_probe_clear (&state->probe);
      /* It may have named itself just before this sleep. */
      if (state->named_ns < state->asleep_since_ns && now_ns - state->named_ns >= NAME_INTERVAL)
        read_name (self, thread, now_ns);
      return;
    }

  if (put_off (thread, &totals))
    return;
  if (totals.n_runs != state->totals.n_runs || state->is_asleep)
    notice_replacement (self, state, &totals);
  account (self, thread, &totals, now_ns);
  if (!look_closer (self, thread, has_run))
    end_thread (self, thread, now_ns);
}

gint64
stk_proc_poller_tick (StkProcPoller *self, gint64 deadline_ns)
{
  const GQueue *threads = stk_tasks_get_threads (self->tasks);
  gint64 now_ns = stk_session_get_time (self->session);

  stk_probe_budget_refill (&self->budget, now_ns, stk_session_get_thinning (self->session));
  for (GList *link = threads->head, *next; link != NULL; link = next)
    {
      ThreadState *state = get_state (link->data);
      gint64 start_ns = now_ns;

      next = link->next;
      if (now_ns < state->due_ns
          || now_ns < state->looked_ns + stk_probe_budget_get_delay (&self->budget))
        continue;
      if (now_ns > deadline_ns)
        return 0;

      look (self, link->data, now_ns);
      now_ns = stk_session_get_time (self->session);
      stk_probe_budget_spend (&self->budget, now_ns - start_ns);
    }

  /* Even passing over the threads that are not due takes time. */
  if (threads->length > CROWD)
    return MIN (threads->length * TICK_PER_THREAD, MAX_TICK);
  return stk_pace_get_tick (&self->pace, now_ns, SLOW_TICK,
                            stk_session_get_thinning (self->session));
}

void
stk_proc_poller_flush (StkProcPoller *self)
{
  const GQueue *threads = stk_tasks_get_threads (self->tasks);

  if (!stk_pace_should_write_sleeps (&self->pace, threads->length))
    return;

  for (GList *link = threads->head; link != NULL; link = link->next)
    {
      ThreadState *state = get_state (link->data);

      if (state->is_asleep)
        write_sleep (link->data, state->looked_ns);
    }
}

void
stk_proc_poller_finish (StkProcPoller *self)
{
  for (GList *link = stk_tasks_get_threads (self->tasks)->head, *next; link != NULL; link = next)
    {
      next = link->next;
      get_state (link->data)->named_ns = -NAME_INTERVAL;
      get_state (link->data)->is_put_off = TRUE;
      look (self, link->data, stk_session_get_time (self->session));
    }
}

static void
report_cpu_clock (gpointer data, StkTrackedThread *thread, gint64 time_ns, gint64 cpu_ns)
{
  ThreadState *state = get_state (thread);
  ThreadState *main_state = find_main_state (data, thread);
  StkSchedStat totals = state->totals;

  totals.run_ns = cpu_ns;
  if (time_ns > state->looked_ns && cpu_ns > state->totals.run_ns)
    account (data, thread, &totals, time_ns);

  state->reported_run_ns = cpu_ns;
  correct_end (data, thread);
  state->runner_reported_ns = 0;
  if (main_state != NULL)
    {
      main_state->last_runner = state->totals;
      main_state->runner_reported_ns = time_ns;
    }
}

/* A thread reports its clock just before it executes a program. */
static void
report_exec (gpointer data, StkTrackedThread *main_thread, gint64 time_ns)
{
  ThreadState *state = get_state (main_thread);

  if (state->runner_reported_ns > state->replaced_ns && state->looked_ns < time_ns)
    state->totals = state->last_runner;
  state->last_runner = (StkSchedStat){ 0 };
  state->runner_reported_ns = 0;
}

static void
close_thread (gpointer data, StkTrackedThread *thread, gint64 end_ns)
{
  ThreadState *state = get_state (thread);

  settle_ambiguous (thread, FALSE);
  if (state->is_asleep)
    write_sleep (thread, end_ns);
  else
    {
      state->unexplained.weight_ns += end_ns - state->looked_ns;
      state->looked_ns = MAX (end_ns, state->unexplained.start_ns);

      /* If it only woke to end, it slept for all of the time since it was last seen asleep. */
      if (state->has_ever_slept && state->totals.run_ns - state->run_when_asleep_ns < LAST_RUN)
        stk_ledger_add_sleep (&thread->account->ledger, take_unexplained (state, 0), 0,
                              &state->site);
      else
        stk_ledger_add_unknown_wait (&thread->account->ledger, take_unexplained (state, 0));
    }

  stk_proc_file_close (&state->schedstat);
  stk_sleep_probe_clear (&state->probe);
  g_clear_pointer (&thread->state, g_free);
}

static const StkThreadMonitor monitor = { close_thread, report_cpu_clock, report_exec };

StkProcPoller *
stk_proc_poller_new (StkSession *session, StkThreadFinder find_threads, gpointer finder_data)
{
  StkProcPoller *self = g_new0 (StkProcPoller, 1);

  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->find_threads = find_threads;
  self->finder_data = finder_data;
  self->scheduler_tick_ns = stk_clock_get_scheduler_tick ();

  /* Timers on a CPU clock fire on the scheduler's ticks only. */
  stk_session_set_sampling (session, STK_SAMPLING_DELAYED,
                            self->scheduler_tick_ns
                                + STK_SECOND / stk_session_get_options (session)->frequency_hz);
  stk_pace_hurry (&self->pace, 0, STK_PACE_MAX_HURRY);
  stk_session_set_monitor (session, &monitor, self);
  return self;
}

void
stk_proc_poller_free (StkProcPoller *self)
{
  g_free (self);
}
