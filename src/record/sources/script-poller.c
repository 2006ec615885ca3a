/* A script that runs without the agent, as under --pid, has nobody inside to read its frames, and
 * perf's samples hold only the interpreter's. So this reads them from outside, whenever it finds a
 * thread running, and hands them in as the agent's timer would.
 *
 * The thread is not stopped, so now and then a stack changes while it is read.
 */
#include "base/smaps.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"

#define MIN_INTERVAL (4 * STK_MILLISECOND)
#define SEARCH_INTERVAL (100 * STK_MILLISECOND)
/* By then a program's agent has been heard of, if it has one. */
#define AGENT_DELAY (250 * STK_MILLISECOND)
/* An idle thread is looked at ever less often, but late by no more than this part of its sleep. */
#define IDLE_BACK_OFF 16
/* A sample takes this part of the CPU time that has no stack yet. If it took all, code that runs
 * after a short burst and a sleep would get that burst's time.
 */
#define SMOOTHING 4
/* More than lies above main() on the first thread's stack. */
#define START_UP_STACK_SIZE (48 << 10)

typedef struct
{
  StkProcFile schedstat;
  StkSchedStat totals;
  StkRemoteThread remote;
  guint64 in_stack; /* some address in its machine stack, or 0 */
  gint64 unplaced_ns;
  gint64 active_ns; /* when it was last seen to have run */
  gint64 due_ns;
  gboolean is_asleep;
  StkStackId last_stack;
  gint64 last_sample_ns;
} Thread;

typedef struct
{
  StkSource parent;
  StkSession *session;
  StkTasks *tasks;
  StkResolver *resolver;
  gint64 period_ns;
  gint64 search_due_ns;
  GHashTable *threads; /* by StkThreadId */
} Poller;

static void
free_thread (gpointer data)
{
  stk_proc_file_close (&((Thread *) data)->schedstat);
  g_free (data);
}

static StkSource *
poller_create (StkSession *session, GError **error)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  Poller *self;

  if (!(options->collect & STK_COLLECT_CPU))
    return NULL;

  self = g_new0 (Poller, 1);
  self->parent = (StkSource){ &stk_script_poller_class, -1, SEARCH_INTERVAL };
  self->session = session;
  self->tasks = stk_session_get_tasks (session);
  self->resolver = stk_session_get_resolver (session);
  self->period_ns = MAX (STK_SECOND / options->frequency_hz, MIN_INTERVAL);
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, free_thread);
  return &self->parent;
}

static gboolean
may_have_agent (Poller *self, const StkTrackedProcess *process, gint64 now_ns)
{
  const StkTrackedThread *thread = process->threads.head->data;

  return !(process->flags & STK_PROCESS_IS_POLLED)
         && ((process->flags & STK_PROCESS_HAS_TIMER)
             || (stk_session_get_options (self->session)->command != NULL
                 && now_ns - thread->account->ledger.program_start_ns < AGENT_DELAY));
}

static StkInterpreter *
find_interpreter (Poller *self, const StkTrackedProcess *process)
{
  /* Perf's samples lead to the runtime soon, and most of a whole system is never sampled. */
  if (stk_session_get_options (self->session)->system
      || (stk_session_has_perf (self->session) && process->start_ns > 0
          && !(process->flags & STK_PROCESS_PREFERS_TIMER)))
    return stk_resolver_get_interpreter (self->resolver, process->row.id);
  return stk_resolver_find_interpreter (self->resolver, process->row.id);
}

/* Frames on the machine's stack can't be followed while it changes, and perf's samples have them.
 */
static gboolean
runs_script (Poller *self, const StkTrackedProcess *process)
{
  StkInterpreter *interpreter = find_interpreter (self, process);

  return interpreter != NULL
         && !stk_interpreter_get_runtime (interpreter)->klass->is_on_machine_stack;
}

static void
search (Poller *self, gint64 now_ns)
{
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (self->tasks);
  const guint flags = STK_PROCESS_IS_POLLED | STK_PROCESS_PREFERS_TIMER;

  for (guint i = 0; i < processes->len; i++)
    {
      StkTrackedProcess *process = processes->pdata[i];

      if (process->threads.length > 0 && !may_have_agent (self, process, now_ns))
        process->flags =
            runs_script (self, process) ? process->flags | flags : process->flags & ~flags;
    }
  self->search_due_ns = now_ns + SEARCH_INTERVAL;
}

/* One that has woken but has yet to get a CPU is still at the place of its sleep. */
static gboolean
is_running (const StkTrackedThread *tracked, Thread *thread, gint64 now_ns)
{
  StkSchedStat before = thread->totals;
  StkSystemCall call;
  StkTaskStat stat;

  if (!stk_proc_read_schedstat (&thread->schedstat, tracked->process->pid, tracked->tid,
                                &thread->totals))
    return FALSE;

  thread->unplaced_ns += MAX (thread->totals.run_ns - before.run_ns, 0);
  if (thread->totals.n_runs == before.n_runs
      && (thread->is_asleep || thread->totals.run_ns == before.run_ns))
    {
      thread->due_ns = now_ns + MIN ((now_ns - thread->active_ns) / IDLE_BACK_OFF, SEARCH_INTERVAL);
      return FALSE;
    }

  thread->active_ns = now_ns;
  thread->is_asleep =
      !stk_proc_read_stat (tracked->process->pid, tracked->tid, &stat) || stat.state != 'R';
  if (thread->is_asleep && thread->in_stack == 0
      && stk_proc_read_system_call (NULL, tracked->process->pid, tracked->tid, &call))
    thread->in_stack = call.sp;
  return !thread->is_asleep;
}

/* Only perf tells where a running thread's stack is. But it was there when the thread last slept,
 * and the first thread's has a name.
 */
static guint64
locate_stack (const StkTrackedThread *tracked, Thread *thread)
{
  g_autoptr (GArray) areas = NULL;

  if (tracked->account->callees->stack_pointer != 0)
    return tracked->account->callees->stack_pointer;
  if (thread->in_stack != 0 || tracked->tid != tracked->process->pid)
    return thread->in_stack;

  areas = stk_smaps_read (tracked->tid);
  for (guint i = 0; i < areas->len; i++)
    if (g_str_equal (g_array_index (areas, StkArea, i).path, "[stack]"))
      thread->in_stack = g_array_index (areas, StkArea, i).end - START_UP_STACK_SIZE;
  return thread->in_stack;
}

/* Perf's samples were taken at other moments. But if the script stood still from one look to the
 * next, and all of them were in an extension, they were in the call that it stood at.
 */
static StkStackId
add_native_callees (Poller *self, StkTrackedThread *tracked, StkStackId stack, gint64 now_ns)
{
  const StkCallees *callees = tracked->account->callees;

  for (guint i = callees->count; i-- > 0;)
    stack = stk_resolver_push_frame (self->resolver, stack, tracked->process->row.id, now_ns,
                                     callees->addresses[i]);
  return stack;
}

static void
take_sample (Poller *self, StkTrackedThread *tracked, Thread *thread, gint64 now_ns)
{
  StkInterpreter *interpreter =
      stk_resolver_get_interpreter (self->resolver, tracked->process->row.id);
  StkCallees *callees = tracked->account->callees;
  gint64 weight_ns = thread->unplaced_ns / SMOOTHING;
  gboolean stood_still;
  StkFrameList frames;
  StkStackId stack;

  if (interpreter == NULL)
    return;

  if (callees == NULL)
    callees = tracked->account->callees = g_new0 (StkCallees, 1);
  if (stk_interpreter_get_runtime (interpreter)->klass->find_thread == NULL)
    thread->remote.state = locate_stack (tracked, thread);
  thread->remote.memory = (StkProcessMemory){ tracked->tid };
  frames = stk_resolver_add_runtime_frames (self->resolver, interpreter, &thread->remote,
                                            &(StkFrameList){ 0 });
  /* A thread that runs no script keeps perf's samples. */
  if (frames.count == 0 && thread->last_stack == 0)
    thread->unplaced_ns = 0;
  if (frames.count == 0 || frames.is_cut)
    return;

  stack =
      stk_resolver_intern_frames (self->resolver, tracked->row.id, now_ns, &frames, interpreter);
  stood_still = stack == thread->last_stack && callees->since_ns <= thread->last_sample_ns
                && callees->time_ns > thread->last_sample_ns;
  thread->last_stack = stack;
  thread->last_sample_ns = now_ns;
  thread->unplaced_ns -= weight_ns;

  if (stood_still)
    stack = add_native_callees (self, tracked, stack, now_ns);
  stk_builder_get_info (stk_session_get_builder (self->session))->data |= STK_DATA_SAMPLES;
  stk_session_add_cpu_sample (self->session, tracked->row.id, now_ns, stack, weight_ns);
}

static Thread *
get_thread (Poller *self, const StkTrackedThread *tracked)
{
  gpointer key = GUINT_TO_POINTER (tracked->row.id);
  Thread *thread = g_hash_table_lookup (self->threads, key);

  if (thread == NULL)
    {
      thread = g_new0 (Thread, 1);
      stk_proc_read_schedstat (NULL, tracked->process->pid, tracked->tid, &thread->totals);
      g_hash_table_insert (self->threads, key, thread);
    }
  return thread;
}

static void
poll_thread (Poller *self, StkTrackedThread *tracked, gint64 now_ns)
{
  Thread *thread = get_thread (self, tracked);

  if (now_ns >= thread->due_ns && is_running (tracked, thread, now_ns))
    take_sample (self, tracked, thread, now_ns);
}

/* The time that is still without a stack goes to the thread's last. */
static gboolean
close_thread (gpointer row, gpointer value, gpointer data)
{
  const Thread *thread = value;
  Poller *self = data;

  if (thread->last_stack != 0)
    stk_session_add_cpu_time (self->session, GPOINTER_TO_UINT (row), thread->last_sample_ns,
                              thread->last_stack, thread->unplaced_ns, STK_CPU_INFERRED);
  return TRUE;
}

static gboolean
close_thread_if_gone (gpointer row, gpointer value, gpointer data)
{
  StkTrackedThread *tracked =
      stk_tasks_lookup_row (((Poller *) data)->tasks, GPOINTER_TO_UINT (row));

  return (!stk_tracked_thread_is_alive (tracked)
          || !(tracked->process->flags & STK_PROCESS_IS_POLLED))
         && close_thread (row, value, data);
}

static gboolean
poller_drain (StkSource *source, gint64 deadline_ns)
{
  Poller *self = (Poller *) source;
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean has_work = FALSE;

  if (now_ns >= self->search_due_ns)
    {
      g_hash_table_foreach_remove (self->threads, close_thread_if_gone, self);
      search (self, now_ns);
    }

  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    if (((StkTrackedThread *) link->data)->process->flags & STK_PROCESS_IS_POLLED)
      {
        poll_thread (self, link->data, now_ns);
        has_work = TRUE;
      }

  /* At uneven steps, so as not to keep time with the program. */
  source->interval_ns =
      has_work ? (gint64) ((double) self->period_ns * g_random_double_range (0.75, 1.25))
               : SEARCH_INTERVAL;
  return FALSE;
}

static gboolean
poller_start (StkSource *source, pid_t pid, GError **error)
{
  Poller *self = (Poller *) source;
  const StkRecordOptions *options = stk_session_get_options (self->session);

  if (options->command != NULL || options->system)
    return TRUE;

  /* The search takes a while, and what the threads use meanwhile needs a stack too. */
  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    get_thread (self, link->data);
  search (self, 0);
  source->interval_ns = self->period_ns;
  return TRUE;
}

static void
poller_finish (StkSource *source)
{
  Poller *self = (Poller *) source;

  g_hash_table_foreach_remove (self->threads, close_thread, self);
}

static void
poller_free (StkSource *source)
{
  g_hash_table_unref (((Poller *) source)->threads);
  g_free (source);
}

const StkSourceClass stk_script_poller_class = {
  .create = poller_create,
  .start = poller_start,
  .drain = poller_drain,
  .finish = poller_finish,
  .free = poller_free,
};
