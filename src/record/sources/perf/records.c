#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <unistd.h>

#include "record/sources/perf/faults.h"
#include "record/sources/perf/reader.h"
#include "record/sources/perf/records.h"
#include "runtimes/list.h"

/* A stack that was too deep once probably will be again. */
#define TIMER_TIME_PER_CUT STK_SECOND

/* Returns NULL for what is no thread of the profile: an idle CPU, a task outside this pid
 * namespace, and a thread on its way out after its exit record.
 */
static StkTrackedThread *
get_thread (const StkPerfDecoder *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, tid);
  StkTaskStat stat;

  if (thread != NULL || pid <= 0 || tid <= 0)
    return stk_tracked_thread_is_alive (thread) ? thread : NULL;

  if (pid == getpid ())
    return NULL;

  /* Its fork record was lost. */
  thread = stk_tasks_ensure_thread (self->tasks, pid, tid, time_ns);
  if (stk_proc_read_stat (pid, tid, &stat))
    stk_tasks_rename_thread (self->tasks, thread, time_ns, stat.name);
  return thread;
}

/* Fails for a kernel thread, which has no registers of this kind. */
static gboolean
get_user_part (const StkPerfDecoder *self,
               const StkPerfSample *record,
               StkUnwindRegisters *registers,
               StkUnwindStack *bytes)
{
  if (stk_cursor_get_remaining (&record->registers) == 0)
    return FALSE;

  stk_unwind_registers_from_perf (registers, self->layout.user_registers, record->registers.at);
  *bytes = (StkUnwindStack){ record->stack.at, registers->values[STK_UNWIND_SP],
                             record->is_64_bit ? stk_cursor_get_remaining (&record->stack) : 0 };
  return TRUE;
}

static void
note_callees (const StkPerfDecoder *self,
              const StkTrackedThread *thread,
              const StkPerfSample *record,
              gint64 time_ns)
{
  StkInterpreter *interpreter =
      stk_resolver_get_interpreter (self->resolver, thread->process->row.id);
  StkCallees *callees = thread->account->callees;
  StkUnwindRegisters registers;
  const StkRuntime *runtime;
  StkUnwindStack bytes;
  StkFrameList frames;

  if (interpreter == NULL || !get_user_part (self, record, &registers, &bytes))
    return;

  runtime = stk_interpreter_get_runtime (interpreter);
  frames = stk_resolver_unwind_frames (self->resolver, thread->row.id, time_ns, &registers, &bytes,
                                       NULL);
  callees->stack_pointer = bytes.address;
  callees->count = 0;
  while (callees->count < MIN (frames.count, STK_MAX_CALLEES)
         && !stk_runtime_contains (runtime, frames.ids[callees->count]))
    callees->count++;
  memcpy (callees->addresses, frames.ids, callees->count * sizeof *frames.ids);
  callees->time_ns = time_ns;
  if (callees->count == 0)
    callees->since_ns = time_ns;
}

static StkUnwindResult
unwind_user_part (const StkPerfDecoder *self,
                  const StkTrackedThread *thread,
                  const StkPerfSample *record,
                  StkCpuSample *sample,
                  guint64 *sp)
{
  StkUnwindResult result = { .end = STK_UNWIND_ROOT };
  StkUnwindRegisters registers;
  StkUnwindStack bytes;

  if (!get_user_part (self, record, &registers, &bytes))
    return result;

  *sp = bytes.address;
  bytes.chain = (gconstpointer) self->user_chain->data;
  bytes.chain_length = self->user_chain->len;
  sample->stack = sample->user_stack =
      stk_session_unwind (self->session, thread, sample->time_ns, &registers, &bytes, &result);
  sample->is_cut = result.end != STK_UNWIND_ROOT;
  sample->is_too_deep = result.end == STK_UNWIND_TRUNCATED || result.end == STK_UNWIND_TOO_DEEP;
  return result;
}

/* The timer unwinds the live stack, however deep it is and wherever it goes on. But a sample in the
 * timer's own handler, or in a fault of the stack, is an accident that says nothing of the next.
 */
static gboolean
leave_to_timer (const StkPerfDecoder *self,
                StkThreadAccount *account,
                const StkPerfSample *record,
                const StkCpuSample *sample,
                StkUnwindResult result,
                guint64 sp)
{
  StkBuilder *builder = stk_session_get_builder (self->session);
  gsize size = stk_cursor_get_remaining (&record->stack);
  gboolean is_too_deep = size > self->stack_copy_size / 2 && result.last_sp - sp <= size;
  gboolean was_last_cut = account->was_last_sample_cut;

  account->was_last_sample_cut = FALSE;
  if (result.end != STK_UNWIND_TRUNCATED && result.end != STK_UNWIND_TOO_DEEP)
    return FALSE;

  account->was_last_sample_cut =
      result.n_frames > 2
      && stk_builder_get_stack (builder, sample->stack)->frame
             != stk_builder_intern_pseudo_frame (builder, STK_NAME_OVERHEAD);
  if (is_too_deep || (was_last_cut && account->was_last_sample_cut))
    return stk_ledger_prefer_timer (&account->ledger, sample->time_ns, TIMER_TIME_PER_CUT);
  return stk_ledger_counts_on_timer (&account->ledger, sample->time_ns);
}

/* However far the agent's messages lag, its timer is counted on until the poller knows better. */
static gboolean
leave_script_to_timer (const StkTrackedThread *thread, gint64 time_ns)
{
  StkLedger *ledger = &thread->account->ledger;
  guint flags = thread->process->flags;

  if (!(flags & STK_PROCESS_PREFERS_TIMER))
    return FALSE;
  if (ledger->rules->expects_timer && !(flags & STK_PROCESS_IS_POLLED))
    ledger->timer_due_ns = MAX (ledger->timer_due_ns, time_ns + 1);
  return stk_ledger_prefer_timer (ledger, time_ns, STK_SECOND);
}

static void
decode_sample (const StkPerfDecoder *self, const StkPerfSample *record, gint64 time_ns)
{
  StkTrackedThread *thread = get_thread (self, record->origin.pid, record->origin.tid, time_ns);
  StkCpuSample sample = { time_ns, (gint64) stk_perf_events_get_period (self->events, record) };
  GArray *chain = self->kernel_chain;
  guint64 sp = 0;
  StkUnwindResult result;

  if (thread == NULL || time_ns == 0
      || stk_fault_sampler_add (stk_session_get_fault_sampler (self->session), record, time_ns))
    return;

  stk_schedule_see_running (self->schedule, thread, time_ns);
  if (thread->account->callees != NULL && (thread->process->flags & STK_PROCESS_IS_POLLED))
    note_callees (self, thread, record, time_ns);
  if (leave_script_to_timer (thread, time_ns))
    return;

  stk_perf_sample_split_chain (record, chain, self->user_chain);
  result = unwind_user_part (self, thread, record, &sample, &sp);

  /* Until an exec is through, the registers are those of a program that is no longer there. */
  thread->account->is_in_exec &= sample.is_cut && chain->len > 0;
  if (thread->account->is_in_exec)
    sample = (StkCpuSample){ time_ns, sample.weight_ns };
  else if (leave_to_timer (self, thread->account, record, &sample, result, sp))
    return;

  if (chain->len > 0)
    sample.stack = stk_resolver_push_kernel_frames (self->resolver, sample.stack,
                                                    (gconstpointer) chain->data, chain->len);
  stk_ledger_add_perf_sample (&thread->account->ledger, &sample);
}

static void
decode_switch (StkPerfDecoder *self, guint16 misc, StkPerfOrigin origin, gint64 time_ns)
{
  StkTrackedThread *thread = get_thread (self, origin.pid, origin.tid, time_ns);
  StkActivity next = STK_ACTIVITY_RUNNING;

  if (misc & PERF_RECORD_MISC_SWITCH_OUT)
    next = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STK_ACTIVITY_RUNNABLE : STK_ACTIVITY_ASLEEP;
  self->n_runs += next == STK_ACTIVITY_RUNNING;
  if (thread != NULL)
    stk_schedule_switch (self->schedule, thread, time_ns, next);
}

static void
inherit_cover (const StkPerfDecoder *self, StkPerfTask task, guint64 kernel_time_ns)
{
  gpointer since_us = g_hash_table_lookup (self->covered_us, GINT_TO_POINTER (task.parent_tid));

  if (since_us != NULL && GPOINTER_TO_SIZE (since_us) < kernel_time_ns / STK_MICROSECOND)
    g_hash_table_insert (self->covered_us, GINT_TO_POINTER (task.tid), since_us);
}

static void
decode_fork (const StkPerfDecoder *self, StkPerfTask task, gint64 time_ns)
{
  StkTrackedThread *parent = stk_tasks_lookup_thread (self->tasks, task.parent_tid);
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, task.tid);

  /* A thread that started while attaching may have been found in /proc first. */
  if (task.pid <= 0 || (time_ns == 0 && thread != NULL))
    return;
  if (task.pid == getpid ())
    return;
  /* Its parent may have got the events twice, by inheritance and by attaching. */
  if (stk_tracked_thread_is_alive (thread) && thread->state != NULL
      && time_ns - thread->start_ns < STK_MILLISECOND && thread->process->pid == task.pid)
    return;

  stk_swap_guard_see_start (self->swaps, task.tid, task.parent_tid);
  thread = stk_tasks_start_thread (self->tasks, parent, task.pid, task.tid, time_ns);
  if (self->has_switches)
    stk_schedule_switch (self->schedule, thread, time_ns, STK_ACTIVITY_RUNNABLE);
}

/* When a process executes a privileged program, the kernel ends its events as if it had exited. */
static void
check_for_privilege (const StkPerfDecoder *self, pid_t pid)
{
  g_autofree char *text = NULL;
  StkTaskStat stat;

  /* The last test rules out a fresh fork that has got the same pid. */
  if ((kill (pid, 0) != 0 && errno == ESRCH) || !stk_proc_read_stat (pid, 0, &stat)
      || stat.is_exiting || !stat.has_executed)
    return;

  text = g_strdup_printf (_ ("Nothing is recorded of %s and what it starts: the kernel shields "
                             "programs that are setuid, setgid or have capabilities."),
                          stat.name);
  stk_builder_add_notice (stk_session_get_builder (self->session), "privileged-program", text,
                          _ ("Put sudo before stoker, not after it; or use --system."));
}

/* A short process may end before its timer is heard of, and so may the first threads of any. */
static gboolean
lacks_timer (const StkTrackedThread *ended, gint64 time_ns)
{
  const StkTrackedProcess *process = ended->process;
  const StkTrackedThread *first =
      process->threads.head != NULL ? process->threads.head->data : NULL;

  if (process->flags & STK_PROCESS_HAS_TIMER)
    return FALSE;
  if (ended->tid == process->pid)
    return !ended->account->ledger.rules->expects_timer;
  return first == NULL || !stk_ledger_counts_on_timer (&first->account->ledger, time_ns);
}

static void
decode_exit (const StkPerfDecoder *self, StkPerfTask task, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, task.tid);

  stk_swap_guard_see_end (self->swaps, task.tid);
  if (!stk_tracked_thread_is_alive (thread))
    return;
  if (self->has_switches)
    stk_schedule_see_running (self->schedule, thread, time_ns);
  stk_tasks_end_thread (self->tasks, thread, time_ns);

  if (lacks_timer (thread, time_ns))
    stk_period_see_thread (self->period, thread->account->ledger.run_ns);

  if (!stk_tracked_process_is_alive (thread->process) && task.tid == task.pid
      && !stk_session_get_options (self->session)->system)
    check_for_privilege (self, thread->tid);
}

static void
decode_name (const StkPerfDecoder *self, StkPerfName task, gint64 time_ns)
{
  StkTrackedThread *thread;

  if (task.pid <= 0 || task.pid == getpid ())
    return;

  if (task.is_exec)
    {
      thread = stk_tasks_exec (self->tasks, task.pid, time_ns, task.name);
      if (self->has_switches)
        stk_schedule_see_running (self->schedule, thread, time_ns);
    }
  else if ((thread = get_thread (self, task.pid, task.tid, time_ns)) != NULL)
    stk_tasks_rename_thread (self->tasks, thread, time_ns, task.name);
}

static void
decode_map (const StkPerfDecoder *self, StkPerfMapping found, gint64 time_ns)
{
  StkMapping mapping = { found.start,
                         found.end,
                         found.offset,
                         found.path,
                         found.build_id[0] != '\0' ? found.build_id : NULL,
                         found.inode };
  StkTrackedProcess *process = stk_tasks_lookup_process (self->tasks, found.pid);

  if (!stk_tracked_process_is_alive (process))
    return;

  stk_resolver_map (self->resolver, process->row.id, time_ns, &mapping);
  /* Its agent will say so too, but these records are read first. */
  if (stk_session_get_rules (self->session)->expects_timer && stk_runtime_is_own_path (found.path))
    process->flags |= STK_PROCESS_PREFERS_TIMER;
  if (process->needs_command_line)
    stk_session_read_command_line (self->session, process);
}

void
stk_perf_decode (StkPerfDecoder *self, const StkPerfRecord *record)
{
  StkPerfOrigin origin = stk_perf_record_get_origin (record, &self->layout);
  gint64 time_ns = stk_session_convert_time (self->session, origin.time_ns);
  StkPerfSample sample;

  switch (record->type)
    {
    case PERF_RECORD_SAMPLE:
      self->n_samples++;
      if (stk_perf_sample_parse (&sample, &self->layout, record))
        decode_sample (self, &sample, time_ns);
      break;
    case PERF_RECORD_LOST:
    case STK_PERF_RECORD_GAP:
      self->may_lack_names |= record->type == PERF_RECORD_LOST;
      self->has_seen_gap |= record->type == STK_PERF_RECORD_GAP;
      stk_schedule_see_loss (self->schedule, record->type == STK_PERF_RECORD_GAP);
      break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      decode_switch (self, record->misc, origin, time_ns);
      break;
    case PERF_RECORD_FORK:
      if (self->covered_us != NULL)
        inherit_cover (self, stk_perf_record_get_task (record), origin.time_ns);
      decode_fork (self, stk_perf_record_get_task (record), time_ns);
      break;
    case PERF_RECORD_EXIT:
      decode_exit (self, stk_perf_record_get_task (record), time_ns);
      break;
    case PERF_RECORD_COMM:
      decode_name (self, stk_perf_record_get_name (record), time_ns);
      break;
    case PERF_RECORD_MMAP2:
      decode_map (self, stk_perf_record_get_mapping (record), time_ns);
      break;
    default:
      break;
    }
}

void
stk_perf_recover_names (StkPerfDecoder *self)
{
  gint64 now_ns = stk_session_get_time (self->session);

  if (!self->may_lack_names)
    return;

  self->may_lack_names = FALSE;
  for (GList *link = stk_tasks_get_threads (self->tasks)->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;
      StkStringId old_name = thread->name;
      char name[STK_TASK_NAME_SIZE];

      if (!stk_proc_read_name (thread->process->pid, thread->tid, name))
        continue;
      stk_tasks_rename_thread (self->tasks, thread, now_ns, name);
      /* This may be all that shows of an exec. */
      if (thread->name != old_name && thread->tid == thread->process->pid)
        {
          stk_resolver_read_maps (self->resolver, thread->process->row.id);
          stk_session_read_command_line (self->session, thread->process);
        }
    }
}
