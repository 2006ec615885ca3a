#include "config.h"

#include "record/sources/go/cpu.h"

#include <glib/gi18n.h>

#include "record/session/clock.h"

#define MAX_THREADS 10000
/* An idle thread is looked at ever less often, but late by no more than this part of its sleep. */
#define IDLE_BACK_OFF 16
#define MAX_IDLE_INTERVAL (100 * STK_MILLISECOND)
#define LIST_INTERVAL (100 * STK_MILLISECOND)
#define N_RECENT 16
#define MIN_UNWELCOME 25
#define MONITOR_ID 1

typedef struct
{
  gint64 time_ns;
  StkStackId stack;
  StkCpuFlags flags;
  gint64 gain_ns; /* of the thread's clock, since the sample before */
} Sample;

typedef struct
{
  StkGoCpu *owner;
  StkThreadId row;
  guint64 address; /* of its `m`; 0 until that is found */
  pid_t inner_tid;
  gboolean is_monitor;
  gboolean has_found_signal_stack;

  StkProcFile schedstat;
  StkSchedStat totals;
  gint64 active_ns;
  gint64 due_ns;
  StkGoSnapshot *snapshot;
  gboolean is_asked; /* the workers have the snapshot */

  GArray *samples; /* since the last flush */
  Sample last;
  gint64 sampled_run_ns;
  gint64 placed_ns; /* of its CPU time */
} Thread;

struct _StkGoCpu
{
  StkGoProcess *process;
  StkGoWorkers *workers;
  StkTasks *tasks;
  GHashTable *threads; /* by row */
  gint64 list_due_ns;
  GArray *frames;

  Sample recent[N_RECENT];
  guint n_samples;
  guint n_unwelcome;
};

/* Go takes over a signal stack that it finds, and the agent's comes with a timer. The recorder may
 * hear of that timer only after it has met the thread, so this can change.
 */
static gboolean
has_agent (const Thread *thread, const StkTrackedThread *tracked)
{
  return thread->has_found_signal_stack && (tracked->process->flags & STK_PROCESS_HAS_TIMER);
}

/* Samples. */

static void
append_frames (StkGoCpu *self, StkFrameList frames, guint first)
{
  if (first < frames.count)
    g_array_append_vals (self->frames, frames.ids + first, frames.count - first);
}

/* Go runs its allocator, its collector and the vdso on the thread's own stack. Their callers are
 * on the goroutine's, from the place that it has saved. Returns whether the stack is cut.
 */
static gboolean
append_goroutine (StkGoCpu *self, const StkGoSnapshot *snapshot, gint64 time_ns)
{
  gboolean is_in_clock = snapshot->clock_call.sp != 0;
  StkGoPlace place = is_in_clock ? snapshot->clock_call : snapshot->goroutine.saved;
  StkFrameList frames = stk_go_process_unwind (
      self->process, time_ns, place,
      place.sp - snapshot->stack.address < snapshot->stack.size ? &snapshot->stack
                                                                : &snapshot->system_stack);

  if (frames.is_cut)
    return TRUE;
  append_frames (self, frames,
                 g_str_equal (stk_go_process_name_function (self->process, place.pc),
                              "runtime.systemstack_switch"));
  return FALSE;
}

static gboolean
follows_system_call (StkGoCpu *self, guint64 pc)
{
  guint8 bytes[8];
  StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS] = { { { bytes, sizeof bytes,
                                                              pc - sizeof bytes } } };

  return stk_memory_read (&self->process->memory, pc - sizeof bytes, bytes, sizeof bytes)
         && stk_arch_native->follows_system_call (code, pc);
}

/* Leaves the addresses in self->frames, or none if the sample is of no use. */
static gboolean
unwind_context (StkGoCpu *self, Thread *thread, Sample *sample)
{
  StkGoSnapshot *snapshot = thread->snapshot;
  guint64 pc = snapshot->registers.values[STK_UNWIND_PC];
  guint64 sp = snapshot->registers.values[STK_UNWIND_SP];
  gboolean is_on_goroutine =
      sp - snapshot->goroutine.stack.address < snapshot->goroutine.stack.size;
  /* If the runtime wanted the signal too, its handler has pushed a call onto the stack. */
  gboolean is_preempted = pc == self->process->program->preemption + self->process->bias;
  StkFrameList frames;

  if (is_preempted)
    stk_go_snapshot_refresh (snapshot, (StkMemoryRange){ sp, 2 * sizeof sp });
  frames = stk_resolver_unwind_frames (
      self->process->resolver, thread->row, sample->time_ns, &snapshot->registers,
      is_on_goroutine ? &snapshot->stack : &snapshot->system_stack, NULL);
  if (is_preempted && frames.is_cut)
    return TRUE;

  if (snapshot->is_at_fault || follows_system_call (self, pc))
    sample->flags = STK_CPU_IN_KERNEL;
  append_frames (self, frames, is_preempted);
  if (!frames.is_cut && snapshot->goroutine.saved.sp != 0
      && g_str_equal (stk_go_process_name_function (self->process, frames.ids[frames.count - 1]),
                      "runtime.morestack"))
    append_goroutine (self, snapshot, sample->time_ns);
  return frames.is_cut
         && ((is_on_goroutine && snapshot->clock_call.sp == 0)
             || append_goroutine (self, snapshot, sample->time_ns));
}

static gboolean
unwind_call (StkGoCpu *self, Thread *thread, Sample *sample)
{
  StkFrameList frames = stk_go_process_unwind (
      self->process, sample->time_ns, thread->snapshot->goroutine.call, &thread->snapshot->stack);

  if (!g_str_equal (stk_go_process_name_function (self->process, frames.ids[0]), "runtime.cgocall"))
    sample->flags = STK_CPU_IN_KERNEL;
  append_frames (self, frames, 0);
  return frames.is_cut;
}

static Sample
begin_sample (Thread *thread)
{
  const StkGoSnapshot *snapshot = thread->snapshot;

  return (
      Sample){ stk_session_convert_time (thread->owner->process->session, snapshot->kernel_time_ns),
               .gain_ns = MAX (snapshot->totals.run_ns - thread->sampled_run_ns, 1) };
}

static void
keep_sample (Thread *thread, Sample sample)
{
  thread->sampled_run_ns = thread->snapshot->totals.run_ns;
  g_array_append_val (thread->samples, sample);
}

static void
add_sample (Thread *thread)
{
  StkGoCpu *self = thread->owner;
  Sample sample = begin_sample (thread);
  gboolean is_cut;

  g_array_set_size (self->frames, 0);
  is_cut = thread->snapshot->state == STK_GO_SNAPSHOT_IN_CALL
               ? unwind_call (self, thread, &sample)
               : unwind_context (self, thread, &sample);
  if (self->frames->len == 0)
    return;

  sample.stack = stk_resolver_intern_stack (self->process->resolver, thread->row, sample.time_ns,
                                            (gconstpointer) self->frames->data, self->frames->len,
                                            is_cut ? STK_ADDRESSES_CUT : 0);
  keep_sample (thread, sample);
  thread->last = sample;
  if (!thread->is_monitor)
    self->recent[self->n_samples++ % N_RECENT] = sample;
}

static void
note_unwelcome (StkGoCpu *self)
{
  g_autofree char *text = g_strdup_printf (
      _ ("Most of the CPU time of %s has no stack: it asks os/signal for SIGURG, which Stoker "
         "would need to send."),
      stk_go_process_get_name (self->process));

  if (!stk_session_has_perf (self->process->session))
    stk_builder_add_notice (self->process->builder, "go-signals", text,
                            _ ("Give signal.Notify the signals that it should take, or allow "
                               "perf."));
}

static void
use_answer (Thread *thread)
{
  StkGoSnapshot *snapshot = thread->snapshot;

  if (snapshot->state == STK_GO_SNAPSHOT_SIGNALLED)
    return;

  /* Calls alone would get all of the time. */
  if (snapshot->state == STK_GO_SNAPSHOT_UNWELCOME)
    {
      if (++thread->owner->n_unwelcome == MIN_UNWELCOME)
        note_unwelcome (thread->owner);
      keep_sample (thread, begin_sample (thread));
    }
  else if (snapshot->state != STK_GO_SNAPSHOT_MISSED)
    add_sample (thread);
  snapshot->state = STK_GO_SNAPSHOT_MISSED;
}

void
stk_go_cpu_take_answers (StkGoWorkers *workers)
{
  StkGoSnapshot *snapshot;

  while ((snapshot = stk_go_workers_pop (workers)) != NULL)
    if (snapshot->user_data == NULL)
      stk_go_snapshot_free (snapshot);
    else
      {
        ((Thread *) snapshot->user_data)->is_asked = FALSE;
        use_answer (snapshot->user_data);
      }
}

/* Weights. */

/* Time that ended before another sample goes to the thread's last. Goroutines run on any thread, so
 * one that never had a sample borrows its siblings'.
 */
static void
infer_samples (Thread *thread, gint64 time_ns)
{
  StkGoCpu *self = thread->owner;
  StkBuilder *builder = self->process->builder;

  if (thread->last.stack != 0)
    g_array_append_val (thread->samples, thread->last);
  else if (thread->is_monitor)
    g_array_append_val (thread->samples,
                        ((Sample){ 0, stk_builder_intern_stack (builder, 0,
                                                                stk_builder_intern_pseudo_frame (
                                                                    builder, STK_NAME_RUNTIME)) }));
  else if (self->n_unwelcome == 0)
    g_array_append_vals (thread->samples, self->recent, MIN (self->n_samples, N_RECENT));

  for (guint i = 0; i < thread->samples->len; i++)
    {
      g_array_index (thread->samples, Sample, i).flags |= STK_CPU_INFERRED;
      g_array_index (thread->samples, Sample, i).time_ns = time_ns;
      g_array_index (thread->samples, Sample, i).gain_ns = 1;
    }
}

static void
place_time (Thread *thread, gboolean is_last)
{
  StkSession *session = thread->owner->process->session;
  StkTrackedThread *tracked = stk_tasks_lookup_row (thread->owner->tasks, thread->row);
  gint64 sum_ns = 0;
  gint64 owed_ns;

  if (tracked == NULL || has_agent (thread, tracked))
    return;

  owed_ns = tracked->account->ledger.run_ns - thread->placed_ns;
  if (thread->samples->len == 0 && is_last && owed_ns > 0)
    infer_samples (thread, MIN (tracked->end_ns, stk_session_get_time (session)));
  if (thread->samples->len == 0 || owed_ns < thread->samples->len * 10 * STK_MICROSECOND)
    return;

  for (guint i = 0; i < thread->samples->len; i++)
    sum_ns += g_array_index (thread->samples, Sample, i).gain_ns;
  for (guint i = 0; i < thread->samples->len; i++)
    {
      Sample sample = g_array_index (thread->samples, Sample, i);
      gint64 weight_ns = (gint64) ((double) owed_ns * (double) sample.gain_ns / (double) sum_ns);

      thread->placed_ns += weight_ns;
      if (sample.stack != 0 || !stk_session_has_perf (session))
        stk_session_add_cpu_time (session, thread->row, sample.time_ns, sample.stack, weight_ns,
                                  sample.flags | (sample.stack == 0 ? STK_CPU_INFERRED : 0));
    }
  g_array_set_size (thread->samples, 0);
}

/* Threads. */

static void
free_thread (gpointer data)
{
  Thread *thread = data;

  place_time (thread, TRUE);
  if (thread->is_asked)
    thread->snapshot->user_data = NULL;
  else
    g_clear_pointer (&thread->snapshot, stk_go_snapshot_free);
  stk_proc_file_close (&thread->schedstat);
  g_array_unref (thread->samples);
  g_free (thread);
}

static Thread *
get_thread (StkGoCpu *self, StkTrackedThread *tracked)
{
  Thread *thread = g_hash_table_lookup (self->threads, GUINT_TO_POINTER (tracked->row.id));
  StkLedger *ledger = &tracked->account->ledger;

  if (thread != NULL)
    return thread;

  thread = g_new (Thread, 1);
  *thread = (Thread){ self, tracked->row.id, .samples = g_array_new (FALSE, FALSE, sizeof (Sample)),
                      .active_ns = stk_session_get_time (self->process->session) };
  thread->placed_ns = ledger->run_ns - MAX (ledger->credit.weight_ns, 0);
  if (stk_proc_read_schedstat (&thread->schedstat, self->process->pid, tracked->tid,
                               &thread->totals))
    thread->sampled_run_ns = MAX (thread->totals.run_ns - MAX (ledger->credit.weight_ns, 0), 0);
  thread->inner_tid = stk_proc_read_status (self->process->pid, tracked->tid, "NSpid");
  if (thread->inner_tid <= 0)
    thread->inner_tid = tracked->tid;
  g_hash_table_insert (self->threads, GUINT_TO_POINTER (thread->row), thread);
  self->list_due_ns = 0;
  return thread;
}

static void
adopt (StkGoCpu *self, Thread *thread, guint64 address)
{
  const StkGoLayout *layout = &self->process->program->layout;
  const StkMemory *memory = &self->process->memory;
  StkTrackedThread *tracked = stk_tasks_lookup_row (self->tasks, thread->row);

  if (tracked == NULL)
    return;

  thread->address = address;
  thread->is_monitor = stk_memory_read_word (memory, address + layout->m.id) == MONITOR_ID;
  thread->has_found_signal_stack =
      (guint8) stk_memory_read_word (memory, address + layout->m.new_sigstack) == 0;
  if (has_agent (thread, tracked))
    return;

  tracked->account->ledger.has_timer = TRUE;
  stk_builder_get_info (self->process->builder)->data |= STK_DATA_SAMPLES;
  thread->snapshot = stk_go_snapshot_new ();
  thread->snapshot->pid = self->process->pid;
  thread->snapshot->tid = tracked->tid;
  thread->snapshot->inner_tid = thread->inner_tid;
  thread->snapshot->thread = address;
  thread->snapshot->wanted_signals = self->process->program->wanted_signals + self->process->bias;
  thread->snapshot->layout = *layout;
  thread->snapshot->user_data = thread;
}

/* A thread notes its id once it has set up its signals. */
static void
find_in_runtime (StkGoCpu *self)
{
  const StkGoLayout *layout = &self->process->program->layout;
  const StkMemory *memory = &self->process->memory;
  guint64 address = stk_go_process_read_variable (self->process, self->process->program->threads);
  g_autoptr (GHashTable) missing = g_hash_table_new (NULL, NULL);
  GHashTableIter iter;
  Thread *thread;

  for (g_hash_table_iter_init (&iter, self->threads);
       g_hash_table_iter_next (&iter, NULL, (gpointer *) &thread);)
    if (thread->address == 0)
      g_hash_table_insert (missing, GSIZE_TO_POINTER (thread->inner_tid), thread);

  for (guint i = 0; address != 0 && g_hash_table_size (missing) > 0 && i < MAX_THREADS; i++)
    {
      gpointer tid = GSIZE_TO_POINTER (stk_memory_read_word (memory, address + layout->m.procid));

      if (g_hash_table_steal_extended (missing, tid, NULL, (gpointer *) &thread))
        adopt (self, thread, address);
      address = stk_memory_read_word (memory, address + layout->m.alllink);
    }
}

static void
poll_thread (StkGoCpu *self, const StkTrackedThread *tracked, Thread *thread, gint64 now_ns)
{
  StkSchedStat before = thread->totals;
  StkTaskStat stat;

  if (thread->snapshot == NULL || thread->is_asked || now_ns < thread->due_ns
      || has_agent (thread, tracked))
    return;

  if (thread->snapshot->state == STK_GO_SNAPSHOT_SIGNALLED)
    {
      stk_go_snapshot_collect (thread->snapshot);
      use_answer (thread);
      if (thread->snapshot->state == STK_GO_SNAPSHOT_SIGNALLED)
        return;
    }

  if (!stk_proc_read_schedstat (&thread->schedstat, self->process->pid, tracked->tid,
                                &thread->totals))
    return;
  if (thread->totals.run_ns == before.run_ns && thread->totals.n_runs == before.n_runs
      && now_ns - thread->active_ns > 2 * stk_clock_get_scheduler_tick ())
    {
      thread->due_ns =
          now_ns + MIN ((now_ns - thread->active_ns) / IDLE_BACK_OFF, MAX_IDLE_INTERVAL);
      return;
    }

  if (thread->totals.run_ns != before.run_ns)
    thread->active_ns = now_ns;
  if (!stk_proc_read_stat (self->process->pid, tracked->tid, &stat))
    return;
  thread->is_asked = TRUE;
  thread->snapshot->was_ready = stat.state == 'R';
  stk_go_workers_push (self->workers, thread->snapshot, stat.cpu);
}

void
stk_go_cpu_tick (StkGoCpu *self, gint64 now_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self->tasks, self->process->pid);
  gint64 youngest_ns = G_MAXINT64;

  for (GList *link = process->threads.head; link != NULL; link = link->next)
    if (get_thread (self, link->data)->address == 0)
      youngest_ns = MIN (youngest_ns, now_ns - ((StkTrackedThread *) link->data)->start_ns);
  /* A thread that C has started may never be the runtime's. */
  if (youngest_ns != G_MAXINT64 && now_ns >= self->list_due_ns)
    {
      find_in_runtime (self);
      self->list_due_ns = now_ns + MIN (youngest_ns / 2, LIST_INTERVAL);
    }

  for (GList *link = process->threads.head; link != NULL; link = link->next)
    poll_thread (self, link->data, get_thread (self, link->data), now_ns);
}

static gboolean
flush_thread (gpointer row, gpointer value, gpointer data)
{
  StkGoCpu *self = data;

  place_time (value, FALSE);
  return !stk_tracked_thread_is_alive (stk_tasks_lookup_row (self->tasks, GPOINTER_TO_UINT (row)));
}

void
stk_go_cpu_flush (StkGoCpu *self)
{
  g_hash_table_foreach_remove (self->threads, flush_thread, self);
}

static gboolean
has_address (gpointer row, gpointer thread, gpointer address)
{
  return ((Thread *) thread)->address == *(guint64 *) address;
}

StkStackId
stk_go_cpu_get_last_stack (StkGoCpu *self, guint64 address)
{
  Thread *thread = g_hash_table_find (self->threads, has_address, &address);
  StkTrackedThread *tracked;

  if (thread == NULL || (tracked = stk_tasks_lookup_row (self->tasks, thread->row)) == NULL)
    return 0;
  return has_agent (thread, tracked) || thread->last.stack == 0
             ? tracked->account->ledger.last_stack
             : thread->last.stack;
}

StkGoCpu *
stk_go_cpu_new (StkGoProcess *process, StkGoWorkers *workers)
{
  StkGoCpu *self = g_new0 (StkGoCpu, 1);

  self->process = process;
  self->workers = workers;
  self->tasks = stk_session_get_tasks (process->session);
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, free_thread);
  self->frames = g_array_new (FALSE, FALSE, sizeof (guint64));
  return self;
}

void
stk_go_cpu_free (StkGoCpu *self)
{
  g_hash_table_unref (self->threads);
  g_array_unref (self->frames);
  g_free (self);
}
