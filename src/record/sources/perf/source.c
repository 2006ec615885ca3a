/* CPU samples, context switches, tasks and mappings from perf_event_open. */

#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "record/session/attach.h"
#include "record/session/clock.h"
#include "record/session/permissions.h"
#include "record/sources/perf/faults.h"
#include "record/sources/perf/pause.h"
#include "record/sources/perf/reader.h"
#include "record/sources/perf/records.h"
#include "record/sources/sources.h"

/* The kernel reserves the whole of a stack copy in the ring, however little of it is there. */
#define MAX_STACK_COPY 65528
#define SMALLER_STACK_COPY (36 * 1024)
#define MIN_LARGE_COPIES_PER_RING 16
#define MIN_COPIES_PER_RING 4

#define TOTAL_INTERVAL (200 * STK_MILLISECOND)
#define REST_PER_TOTAL_COST 1000
#define MAX_ATTACH_PASSES 16
/* A thread inherits events at the start of its creation, and is reported at the end. */
#define CREATION_TIME_US 1000
#define CENSUS_INTERVAL STK_SECOND
#define QUIET_QUEUE_SIZE (512 << 10)
#define RECORDS_BETWEEN_CLOCK_READS 64

typedef struct
{
  StkSource parent;
  StkSession *session;
  struct perf_event_attr attr;
  StkPerfEvents *events;
  StkPerfReader *reader;
  StkPerfDecoder decoder;
  StkPeriod period;
  StkSamplingPause pause;
  gint64 next_total_ns;
  StkPerfLosses losses;
  gint64 next_census_ns;
  gboolean lacks_a_cpu;

  /* As of the last flush. */
  StkPerfLosses counted;
  guint64 n_samples;
  gint64 run_ns;
  gint64 n_missing_samples; /* that the CPU time called for while the kernel was losing records */
  guint64 n_kernel_lost_samples;
} PerfSource;

static guint
choose_frequency (StkSession *session)
{
  guint wanted = stk_session_get_options (session)->frequency_hz;
  g_autofree char *text = NULL;
  gint64 limit;

  if (!stk_proc_read_setting ("perf_event_max_sample_rate", &limit) || wanted <= limit || limit < 1)
    return wanted;

  text = g_strdup_printf (_ ("The kernel allows only %u samples a second."), (guint) limit);
  stk_builder_add_notice (stk_session_get_builder (session), "frequency-limited", text,
                          _ ("Raise kernel.perf_event_max_sample_rate."));
  return limit;
}

static guint32
choose_stack_copy_size (PerfSource *self)
{
  guint n_rings;
  gsize ring_size = stk_perf_events_get_rings (self->events, &n_rings)->size;
  g_autofree char *text = NULL;

  if (ring_size / MAX_STACK_COPY >= MIN_LARGE_COPIES_PER_RING)
    return MAX_STACK_COPY;
  if (ring_size / SMALLER_STACK_COPY >= MIN_COPIES_PER_RING)
    return SMALLER_STACK_COPY;

  text = g_strdup_printf (_ ("Little memory may be locked, so stacks beyond %u KiB are cut."),
                          (guint) (ring_size / MIN_COPIES_PER_RING / 1024));
  stk_builder_add_notice (stk_session_get_builder (self->session), "small-buffers", text,
                          _ ("Raise “ulimit -l” or kernel.perf_event_mlock_kb."));
  return ring_size / MIN_COPIES_PER_RING;
}

static void
add_sampling (PerfSource *self)
{
  struct perf_event_attr *attr = &self->attr;
  StkBuilder *builder = stk_session_get_builder (self->session);
  guint frequency = choose_frequency (self->session);
  g_autofree char *text = g_strdup_printf ("%u", frequency);

  /* The software clock works on every machine, and its period is time itself. */
  attr->config = PERF_COUNT_SW_CPU_CLOCK;
  attr->sample_period = STK_SECOND / frequency;
  attr->sample_type |= PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN
                       | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attr->sample_regs_user = STK_UNWIND_PERF_REGISTER_MASK;
  attr->sample_stack_user = choose_stack_copy_size (self);
  attr->context_switch = 1;
  attr->exclude_idle = stk_session_get_options (self->session)->system;

  if (stk_permissions_check_perf (STK_PERF_KERNEL_STACKS).reason == NULL)
    attr->exclude_kernel = 0;
  attr->exclude_callchain_kernel = attr->exclude_kernel;

  /* Since Linux 6.12 this field forbids all swaps. Without the agent's timer, nothing would place
   * the time that they move between threads' samples.
   */
  attr->sample_type |= PERF_SAMPLE_READ;
  if (stk_session_get_options (self->session)->command != NULL || !attr->inherit
      || stk_perf_try (attr, 0) != 0)
    attr->sample_type &= ~PERF_SAMPLE_READ;

  self->period = (StkPeriod){ (gint64) attr->sample_period, (gint64) attr->sample_period };
  stk_builder_set_property (builder, STK_PROPERTY_FREQUENCY, text);
  stk_builder_get_info (builder)->data |= STK_DATA_SAMPLES | STK_DATA_CPU;
  if (stk_session_get_rules (self->session)->records_waits)
    stk_builder_get_info (builder)->data |= STK_DATA_OFF_CPU | STK_DATA_WALL;
}

static void
choose_event (PerfSource *self)
{
  const StkRecordOptions *options = stk_session_get_options (self->session);
  struct perf_event_attr *attr = &self->attr;

  *attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attr->exclude_kernel = 1;
  attr->read_format = stk_perf_events_get_read_format (self->events);
  attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = 1;
  attr->inherit = !options->system;
  attr->disabled = attr->enable_on_exec = options->command != NULL;

  /* Build ids came with Linux 5.12. */
  attr->build_id = 1;
  attr->build_id = stk_perf_try (attr, 0) == 0;

  if (stk_session_get_rules (self->session)->records_cpu)
    add_sampling (self);
}

static void
note_absence (StkSession *session, const char *reason, const char *remedy)
{
  g_autofree char *text = NULL;

  if (!stk_session_get_rules (session)->records_cpu)
    return;

  if (stk_session_get_options (session)->command != NULL)
    text =
        g_strdup_printf (_ ("CPU samples are coarser and lack the kernel's frames: %s."), reason);
  else
    text = g_strdup_printf (_ ("CPU time has no stacks: %s."), reason);
  stk_builder_add_notice (stk_session_get_builder (session), "no-perf", text, remedy);
}

static StkPerfEvents *
map_rings (StkSession *session, GError **error)
{
  gboolean is_system = stk_session_get_options (session)->system;
  StkObstacle obstacle =
      stk_permissions_check_perf (is_system ? STK_PERF_ALL_PROCESSES : STK_PERF_OWN_PROCESSES);
  StkPerfEvents *events =
      obstacle.reason == NULL
          ? stk_perf_events_new (stk_session_get_options (session)->command != NULL, &obstacle)
          : NULL;

  if (events == NULL && is_system)
    stk_obstacle_set_error (&obstacle, _ ("Cannot record the whole system"), error);
  else if (events == NULL)
    note_absence (session, obstacle.reason, obstacle.remedy);
  return events;
}

static StkSource *
perf_create (StkSession *session, GError **error)
{
  StkPerfEvents *events = map_rings (session, error);
  PerfSource *self;

  if (events == NULL)
    return NULL;

  self = g_new0 (PerfSource, 1);
  self->parent = (StkSource){ &stk_perf_source_class, -1, 0 };
  self->session = session;
  self->events = events;
  choose_event (self);
  stk_sampling_pause_init (&self->pause, session, NULL);
  stk_fault_sampler_offer (session, events, &self->attr);

  stk_session_set_sampling (
      session, self->attr.exclude_kernel ? STK_SAMPLING_USER_ONLY : STK_SAMPLING_EVERYWHERE,
      (gint64) self->attr.sample_period);
  self->decoder = (StkPerfDecoder){
    .session = session,
    .tasks = stk_session_get_tasks (session),
    .resolver = stk_session_get_resolver (session),
    .schedule = stk_schedule_new (session),
    .events = events,
    .period = &self->period,
    .stack_copy_size = self->attr.sample_stack_user,
    .layout = stk_perf_layout_from_attr (&self->attr),
    .kernel_chain = g_array_new (FALSE, FALSE, sizeof (guint64)),
    .user_chain = g_array_new (FALSE, FALSE, sizeof (guint64)),
    .has_switches = self->attr.context_switch,
  };
  return &self->parent;
}

/* Returns up to when all records are in, or -1 if the deadline came first. */
static gint64
decode_records (PerfSource *self, gint64 deadline_ns)
{
  guint64 n_lost = self->losses.lost_samples;
  guint64 horizon = stk_perf_reader_sync (self->reader, &self->losses);
  StkPerfRecord record;

  if (self->losses.lost_samples != n_lost)
    stk_schedule_see_loss (self->decoder.schedule, FALSE);

  for (guint i = 1; stk_perf_reader_peek (self->reader, &record); i++)
    {
      stk_perf_decode (&self->decoder, &record);
      stk_perf_reader_pop (self->reader);
      if (i % RECORDS_BETWEEN_CLOCK_READS == 0
          && stk_session_get_time (self->session) > deadline_ns)
        return -1;
    }
  return stk_session_convert_time (self->session, horizon);
}

static gboolean
adopt_thread (PerfSource *self, pid_t pid, pid_t tid)
{
  StkTasks *tasks = self->decoder.tasks;
  StkTrackedThread *thread;
  StkTaskStat stat;

  if (!stk_proc_read_stat (pid, tid, &stat) || stk_task_stat_is_dead (&stat) || stat.is_exiting)
    return FALSE;
  if ((thread = stk_tasks_lookup_thread (tasks, tid)) != NULL)
    return stk_tracked_thread_is_alive (thread);

  thread = stk_tasks_ensure_thread (tasks, pid, tid, 0);
  stk_tasks_rename_thread (tasks, thread, 0, stat.name);
  stk_tasks_set_parent (tasks, thread->process, stat.parent);
  if (self->decoder.has_switches)
    stk_schedule_adopt (self->decoder.schedule, thread,
                        stat.state == 'R' ? STK_ACTIVITY_RUNNING : STK_ACTIVITY_ASLEEP);
  return TRUE;
}

static void
read_maps (PerfSource *self, pid_t pid)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self->decoder.tasks, pid);

  if (process != NULL)
    stk_resolver_read_maps (self->decoder.resolver, process->row.id);
}

static gboolean
prevent_swaps (PerfSource *self, pid_t tid, GError **error)
{
  struct perf_event_attr attr = stk_swap_guard_make_event ();

  return (self->attr.sample_type & PERF_SAMPLE_READ)
         || stk_perf_events_add (self->events, &attr, tid, error);
}

static gboolean
is_named (const StkRecordOptions *options, pid_t pid)
{
  for (guint i = 0; i < options->n_pids; i++)
    if (options->pids[i] == pid)
      return TRUE;
  return FALSE;
}

static void
note_denied_descendant (PerfSource *self, pid_t pid, const GError *cause)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self->decoder.tasks, pid);
  g_autofree char *text =
      g_strdup_printf (_ ("Some descendants are not recorded. %s"), cause->message);

  stk_builder_add_notice (stk_session_get_builder (self->session), "descendant-denied", text, NULL);
  stk_tasks_end_process (self->decoder.tasks, process, 0);
}

/* Opens the events on those threads of @pid that may lack them. */
static gboolean
cover_process (PerfSource *self, pid_t pid, gboolean *found_more, GError **error)
{
  g_autoptr (GArray) tids = stk_proc_list_threads (pid);

  decode_records (self, G_MAXINT64);
  for (guint i = 0; i < tids->len; i++)
    {
      pid_t tid = g_array_index (tids, pid_t, i);
      g_autoptr (GError) failure = NULL;

      if (g_hash_table_contains (self->decoder.covered_us, GINT_TO_POINTER (tid))
          || !adopt_thread (self, pid, tid))
        continue;

      *found_more = TRUE;
      stk_perf_events_add (self->events, &self->attr, tid, &failure);
      g_hash_table_insert (
          self->decoder.covered_us, GINT_TO_POINTER (tid),
          GSIZE_TO_POINTER (stk_clock_read_kernel () / STK_MICROSECOND + CREATION_TIME_US));
      if (failure != NULL && is_named (stk_session_get_options (self->session), pid))
        {
          g_propagate_error (error, g_steal_pointer (&failure));
          return FALSE;
        }
      if (failure != NULL)
        {
          note_denied_descendant (self, pid, failure);
          break;
        }
    }
  return TRUE;
}

/* A task that starts meanwhile may inherit all of its maker's events, some or none. Unless its fork
 * record proves the first, the next pass opens them again.
 */
static gboolean
attach (PerfSource *self, GError **error)
{
  g_autoptr (GHashTable) covered_us = g_hash_table_new (NULL, NULL);
  g_autoptr (GArray) pids = NULL;
  gboolean found_more = TRUE, is_open = TRUE;

  self->decoder.covered_us = covered_us;
  for (guint pass = 0; pass < MAX_ATTACH_PASSES && found_more && is_open; pass++)
    {
      g_usleep (pass > 0 ? CREATION_TIME_US : 0);
      g_clear_pointer (&pids, g_array_unref);
      pids = stk_attach_list_processes (stk_session_get_options (self->session));
      found_more = FALSE;
      for (guint i = 0; i < pids->len && is_open; i++)
        is_open = cover_process (self, g_array_index (pids, pid_t, i), &found_more, error);
    }
  self->decoder.covered_us = NULL;

  for (guint i = 0; i < pids->len && is_open; i++)
    {
      read_maps (self, g_array_index (pids, pid_t, i));
      prevent_swaps (self, g_array_index (pids, pid_t, i), NULL);
    }
  return is_open;
}

/* Maps are read when an address first needs them, so most processes' binaries are never opened. */
static gboolean
open_on_all_cpus (PerfSource *self, GError **error)
{
  g_autoptr (GArray) pids = NULL;

  if (!stk_perf_events_add (self->events, &self->attr, -1, error))
    return FALSE;

  pids = stk_proc_list_processes ();
  for (guint i = 0; i < pids->len; i++)
    {
      pid_t pid = g_array_index (pids, pid_t, i);
      g_autoptr (GArray) tids = stk_proc_list_threads (pid);

      for (guint j = 0; j < tids->len && pid != getpid (); j++)
        adopt_thread (self, pid, g_array_index (tids, pid_t, j));
    }
  return TRUE;
}

/* Where the agent's timer can stand in, the clock is apart from the event that follows the tasks,
 * so that it can be paused. That event then only counts their time, which needs no timer.
 */
static gboolean
open_on_command (PerfSource *self, pid_t pid, GError **error)
{
  struct perf_event_attr clock, follower;

  /* The timer takes over deeper stacks. */
  if (stk_session_get_rules (self->session)->expects_timer)
    self->attr.sample_stack_user = MIN (self->attr.sample_stack_user, SMALLER_STACK_COPY);
  self->decoder.stack_copy_size = self->attr.sample_stack_user;

  clock = follower = self->attr;
  clock.task = clock.comm = clock.comm_exec = clock.mmap = clock.mmap2 = clock.build_id = 0;
  clock.context_switch = 0;
  if (clock.sample_period > 0 && stk_session_get_rules (self->session)->expects_timer
      && stk_session_get_options (self->session)->budget_percent > 0
      && stk_perf_events_add_clock (self->events, &clock, pid))
    {
      follower.config = PERF_COUNT_SW_TASK_CLOCK;
      follower.sample_period = 0;
      stk_sampling_pause_init (&self->pause, self->session, self->events);
    }
  if (stk_session_get_rules (self->session)->expects_timer)
    self->decoder.swaps = stk_swap_guard_new ();
  stk_swap_guard_see_start (self->decoder.swaps, pid, 0);
  return (self->decoder.swaps != NULL || prevent_swaps (self, pid, error))
         && stk_perf_events_add (self->events, &follower, pid, error);
}

static gboolean
perf_start (StkSource *source, pid_t pid, GError **error)
{
  PerfSource *self = (PerfSource *) source;
  const StkRecordOptions *options = stk_session_get_options (self->session);
  StkPerfReaderOptions reading = {
    .layout = self->decoder.layout,
    .queue_size = stk_perf_reader_choose_queue_size (options->system),
    .quiet_size = QUIET_QUEUE_SIZE,
    .excluded_pid = getpid (),
    .keep_stacks_whole = options->keep_stacks_whole,
  };

  reading.rings = stk_perf_events_get_rings (self->events, &reading.n_rings);
  if ((self->reader = stk_perf_reader_new (&reading, error)) == NULL)
    return FALSE;
  source->wake_fd = stk_perf_reader_get_fd (self->reader);

  if (options->system)
    return open_on_all_cpus (self, error);
  if (options->command == NULL)
    return attach (self, error);

  /* Until its exec enables the events, the command counts as waiting for a CPU. */
  if (self->decoder.has_switches)
    stk_schedule_adopt (self->decoder.schedule,
                        stk_tasks_ensure_thread (self->decoder.tasks, pid, pid, 0),
                        STK_ACTIVITY_RUNNABLE);
  return open_on_command (self, pid, error);
}

static void
tick (PerfSource *self, gint64 known_until_ns, gint64 deadline_ns)
{
  const StkLedgerRules *rules = stk_session_get_rules (self->session);
  StkSchedule *schedule = self->decoder.schedule;
  gint64 start_ns;

  self->parent.interval_ns = stk_schedule_tick (schedule, known_until_ns, deadline_ns);
  if (!self->attr.inherit || !self->decoder.has_switches)
    return;

  self->period.usual_ns =
      (gint64) self->attr.sample_period
      * stk_sampling_pause_review (&self->pause, known_until_ns, self->decoder.n_runs);
  /* A thread keeps the period that it has inherited, so the ledgers must go on expecting it. */
  if (self->period.usual_ns > rules->period_ns)
    stk_session_set_sampling (self->session, rules->sampling, self->period.usual_ns);
  if (stk_period_review (&self->period, known_until_ns, rules->totals->run_ns))
    stk_perf_events_set_period (self->events, self->period.present_ns);

  if (stk_schedule_needs_total (schedule) || known_until_ns >= self->next_total_ns)
    {
      start_ns = stk_clock_read (CLOCK_THREAD_CPUTIME_ID);
      stk_schedule_see_total (schedule, stk_perf_events_read_total (self->events));
      self->next_total_ns =
          known_until_ns
          + MAX ((stk_clock_read (CLOCK_THREAD_CPUTIME_ID) - start_ns) * REST_PER_TOTAL_COST,
                 TOTAL_INTERVAL);
    }
}

/* Returns the tids of threads that count as alive, and are not. */
static GArray *
take_census (PerfSource *self)
{
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (self->decoder.tasks);
  GArray *gone = g_array_new (FALSE, FALSE, sizeof (pid_t));

  for (guint i = 0; i < processes->len; i++)
    {
      const StkTrackedProcess *process = processes->pdata[i];
      StkTaskStat stat;

      if (self->next_census_ns > 0 && process->threads.length > 1
          && stk_proc_count_threads (process->pid) == process->threads.length)
        continue;
      for (GList *link = process->threads.head; link != NULL; link = link->next)
        {
          pid_t tid = ((StkTrackedThread *) link->data)->tid;

          if (stk_proc_read_stat (process->pid, tid, &stat) ? stk_task_stat_is_dead (&stat)
                                                            : errno == ENOENT || errno == ESRCH)
            g_array_append_val (gone, tid);
        }
    }
  return gone;
}

/* A thread that ended just as it was attached to has no exit record. */
static gboolean
perf_drain (StkSource *source, gint64 deadline_ns)
{
  PerfSource *self = (PerfSource *) source;
  gboolean is_census_due = stk_session_get_options (self->session)->n_pids > 0
                           && stk_session_get_time (self->session) >= self->next_census_ns;
  g_autoptr (GArray) gone = is_census_due ? take_census (self) : NULL;
  gint64 known_until_ns;

  /* On such a CPU, threads come and go without a record. */
  if (self->lacks_a_cpu)
    stk_schedule_see_loss (self->decoder.schedule, TRUE);
  if ((known_until_ns = decode_records (self, is_census_due ? G_MAXINT64 : deadline_ns)) < 0)
    return TRUE;

  for (guint i = 0; is_census_due && i < gone->len; i++)
    stk_tasks_end_thread (
        self->decoder.tasks,
        stk_tasks_lookup_thread (self->decoder.tasks, g_array_index (gone, pid_t, i)),
        self->next_census_ns > 0 ? known_until_ns : 0);
  if (is_census_due)
    self->next_census_ns = known_until_ns + CENSUS_INTERVAL;
  tick (self, known_until_ns, deadline_ns);
  return FALSE;
}

/* The kernel counts lost records of all kinds as one. The CPU time tells how many of them were
 * samples.
 */
static void
count_losses (PerfSource *self, StkProfileInfo *info)
{
  const StkPerfLosses *now = &self->losses;
  gint64 run_ns = stk_schedule_get_run_time (self->decoder.schedule);
  guint64 n_samples = self->decoder.n_samples + now->lost_samples;
  guint64 n_lost = now->lost_in_kernel;
  gint64 n_missing =
      self->attr.sample_period > 0 && !self->pause.is_paused
          ? (run_ns - self->run_ns) / self->period.usual_ns - (gint64) (n_samples - self->n_samples)
          : 0;

  /* The time in a gap is a guess at first, so a later correction may take samples back. */
  if (self->decoder.has_seen_gap || n_lost > self->counted.lost_in_kernel)
    self->n_missing_samples += n_missing;
  n_lost = MIN (n_lost, (guint64) MAX (self->n_missing_samples, 0));

  info->lost_samples +=
      now->lost_samples - self->counted.lost_samples + n_lost - self->n_kernel_lost_samples;
  info->lost_records += now->lost_records - self->counted.lost_records
                        + (now->lost_in_kernel - n_lost)
                        - (self->counted.lost_in_kernel - self->n_kernel_lost_samples);
  self->counted = *now;
  self->n_kernel_lost_samples = n_lost;
  self->n_samples = n_samples;
  self->run_ns = run_ns;
}

static void
perf_flush (StkSource *source)
{
  PerfSource *self = (PerfSource *) source;
  StkBuilder *builder = stk_session_get_builder (self->session);
  const StkPerfLosses *now = &self->losses;

  stk_schedule_flush (self->decoder.schedule);
  stk_perf_recover_names (&self->decoder);
  count_losses (self, stk_builder_get_info (builder));

  self->lacks_a_cpu = self->decoder.has_switches && stk_perf_events_lack_a_cpu (self->events);
  if (self->lacks_a_cpu)
    stk_builder_add_notice (
        builder, "cpu-added",
        _ ("A CPU was added during the recording, so some time after that has no stack."),
        _ ("Record again."));
  if (now->lost_in_kernel > 0)
    stk_builder_add_notice (builder, "ring-overflow",
                            _ ("The kernel's buffers overflowed, so some samples were lost."),
                            _ ("Lower --frequency, or raise “ulimit -l” for larger buffers."));
  if (now->lost_samples + now->lost_records + now->cut_stacks > 0)
    stk_builder_add_notice (builder, "recorder-behind",
                            _ ("The recorder fell behind, so it cut stacks or dropped samples."),
                            _ ("Lower --frequency, or write the capture to a faster place."));
}

static void
perf_finish (StkSource *source)
{
  PerfSource *self = (PerfSource *) source;
  guint64 lost_in_kernel;

  perf_drain (source, stk_session_get_time (self->session) + STK_SECOND);
  stk_schedule_finish (self->decoder.schedule);

  /* The kernel reports a loss only along with the next record, which may never have come. */
  lost_in_kernel = stk_perf_events_count_lost (self->events);
  decode_records (self, G_MAXINT64);
  if (lost_in_kernel > self->losses.lost_in_kernel)
    {
      self->losses.lost_in_kernel = lost_in_kernel;
      stk_schedule_see_loss (self->decoder.schedule, FALSE);
    }
}

static void
perf_free (StkSource *source)
{
  PerfSource *self = (PerfSource *) source;

  g_clear_pointer (&self->reader, stk_perf_reader_free);
  stk_perf_events_free (self->events);
  g_clear_pointer (&self->decoder.swaps, stk_swap_guard_free);
  stk_schedule_free (self->decoder.schedule);
  g_array_unref (self->decoder.kernel_chain);
  g_array_unref (self->decoder.user_chain);
  g_free (self);
}

const StkSourceClass stk_perf_source_class = {
  .create = perf_create,
  .start = perf_start,
  .drain = perf_drain,
  .flush = perf_flush,
  .finish = perf_finish,
  .free = perf_free,
};
