#include <errno.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/id-map.h"
#include "protocol/region.h"
#include "record/session/clock.h"
#include "record/session/command-line.h"
#include "record/session/overhead.h"
#include "record/session/seccomp.h"
#include "record/session/session-private.h"
#include "record/session/told-lines.h"
#include "stacks/process-memory.h"

/* Of the agent's stacks, only those that filled its room have so many frames. */
#define DEEP_STACK 512

struct _StkSession
{
  GHookList stop_hooks;
  StkFaultSampler *fault_sampler;
  const StkRecordOptions *options;
  StkBuilder *builder;
  StkResolver *resolver;
  StkTasks *tasks;
  const StkThreadMonitor *monitor;
  gpointer monitor_data;
  StkLedgerRules rules;
  StkLedgerTotals totals;
  gint64 epoch_ns; /* on the kernel's clock; the largest value until the clock starts */
  gint64 overhead_ns;
  guint thinning;
  gint64 thinned_ns;
  gint64 thinning_noted_ns;
  uid_t user;
  guint8 *stack_buffer;
  StkSubjectCache subjects;
  StkToldLines *told_lines;
  GArray *frames;
  StkFrameId cut_frame;
  StkIdMap missed_threads; /* by process, and whether it stands for children */
};

static void
open_row (gpointer data, StkTrackedThread *thread)
{
  if (thread->account == NULL)
    {
      thread->account = g_new0 (StkThreadAccount, 1);
      thread->account->ledger.rules = &((StkSession *) data)->rules;
      stk_ledger_see_start (&thread->account->ledger, thread->start_ns);
      if (thread->tid == thread->process->pid)
        stk_ledger_see_loading (&thread->account->ledger);
    }
  else
    stk_ledger_close (&thread->account->ledger);
  thread->account->ledger.thread = thread->row.id;
}

static void
see_exec (gpointer data, StkTrackedThread *thread, gint64 time_ns)
{
  StkSession *self = data;
  StkProcess *row = stk_builder_edit_process (self->builder, thread->process->row.id);

  /* Those were the old program's, and the new one may be short-lived. */
  row->command_line = 0;
  row->peak_rss_bytes = 0;
  if (stk_tracked_thread_is_alive (thread))
    stk_session_read_command_line (self, thread->process);
  stk_told_lines_apply (self->told_lines, thread->process, self->builder);

  if (self->monitor != NULL && self->monitor->report_exec != NULL)
    self->monitor->report_exec (self->monitor_data, thread, time_ns);
  thread->account->is_in_exec = TRUE;
  stk_ledger_see_start (&thread->account->ledger, time_ns);
  stk_ledger_see_loading (&thread->account->ledger);
}

static void
flush_thread (gpointer data, StkTrackedThread *thread, gint64 now_ns)
{
  stk_ledger_flush (&thread->account->ledger, now_ns);
}

static void
close_thread (gpointer data, StkTrackedThread *thread, gint64 end_ns)
{
  StkSession *self = data;
  StkLedger *ledger = &thread->account->ledger;
  StkExit exit = thread->account->exit;

  /* The last thread frees the process. But what one without a timer has left may be anything. */
  if (ledger->has_timer && end_ns > thread->process->exit.time_ns
      && thread->process->exit.time_ns > 0)
    exit = thread->process->exit;

  if (self->monitor != NULL)
    self->monitor->close_thread (self->monitor_data, thread, end_ns);
  if (exit.time_ns > ledger->program_start_ns && end_ns > exit.time_ns)
    stk_ledger_see_exit (ledger, stk_stretch_between (exit.time_ns, end_ns), exit.stack);
  stk_ledger_close (ledger);
  g_free (thread->account->callees);
  g_clear_pointer (&thread->account, g_free);
}

static const StkTaskObserver observer = { open_row, see_exec, flush_thread, close_thread };

static void
call_process_vm_readv (void)
{
  process_vm_readv (getpid (), NULL, 0, NULL, 0, 0);
}

StkSession *
stk_session_new (const StkRecordOptions *options)
{
  StkSession *self = g_new0 (StkSession, 1);
  g_autoptr (StkDebugSearch) search = stk_debug_search_new ();

  if (options->debuginfod)
    stk_debug_search_allow_downloads (search, STK_DOWNLOAD_TIMEOUT_MS, options->tell, NULL);
  self->options = options;
  g_hook_list_init (&self->stop_hooks, sizeof (GHook));
  self->builder = stk_builder_new ();
  self->resolver = stk_resolver_new_live (self->builder, search, options->recycle_after_ns > 0);
  self->rules = (StkLedgerRules){
    .builder = self->builder,
    .totals = &self->totals,
    .sampling = STK_SAMPLING_DELAYED,
    .records_cpu = (options->collect & (STK_COLLECT_CPU | STK_COLLECT_WALL)) != 0,
    .records_waits = (options->collect & STK_COLLECT_WALL) != 0,
  };
  self->tasks =
      stk_tasks_new_live (self->builder, self->resolver, options->reuse_threads, &observer, self);
  if (options->recycle_after_ns > 0)
    stk_tasks_recycle_rows (self->tasks, options->recycle_after_ns);
  self->epoch_ns = G_MAXINT64;
  self->thinning = 1;
  self->told_lines = stk_told_lines_new ();
  self->user = geteuid ();
  stk_id_map_init (&self->missed_threads);
  self->frames = g_array_new (FALSE, FALSE, sizeof (StkFrameId));

  if (!stk_seccomp_spares (call_process_vm_readv))
    stk_process_memory_use_only_file ();
  stk_resolver_hide_library (self->resolver, STK_AGENT_FILE_NAME);
  if (options->interpreter_frames)
    stk_resolver_show_machinery (self->resolver);
  return self;
}

void
stk_session_free (StkSession *self)
{
  g_hook_list_clear (&self->stop_hooks);
  stk_tasks_free (self->tasks);
  stk_resolver_free (self->resolver);
  stk_builder_free (self->builder);
  g_array_unref (self->frames);
  stk_told_lines_free (self->told_lines);
  stk_id_map_clear (&self->missed_threads);
  g_free (self->stack_buffer);
  g_clear_pointer (&self->subjects.known, g_hash_table_unref);
  g_free (self);
}

const StkRecordOptions *
stk_session_get_options (StkSession *self)
{
  return self->options;
}

StkSubjectCache *
stk_session_get_subject_cache (StkSession *self)
{
  return &self->subjects;
}

StkTasks *
stk_session_get_tasks (StkSession *self)
{
  return self->tasks;
}

StkResolver *
stk_session_get_resolver (StkSession *self)
{
  return self->resolver;
}

StkBuilder *
stk_session_get_builder (StkSession *self)
{
  return self->builder;
}

const StkLedgerRules *
stk_session_get_rules (StkSession *self)
{
  return &self->rules;
}

void
stk_session_set_monitor (StkSession *self, const StkThreadMonitor *monitor, gpointer data)
{
  g_return_if_fail (self->monitor == NULL && monitor->close_thread != NULL);

  self->monitor = monitor;
  self->monitor_data = data;
}

void
stk_session_set_sampling (StkSession *self, StkSampling sampling, gint64 period_ns)
{
  self->rules.sampling = sampling;
  self->rules.period_ns = period_ns;
}

void
stk_session_pause_perf (StkSession *self, gboolean is_paused)
{
  gint64 now_ns = stk_session_get_time (self);

  if (is_paused)
    self->rules.perf_pause.start_ns = now_ns;
  self->rules.perf_pause.end_ns = is_paused ? G_MAXINT64 : now_ns;
}

void
stk_session_add_overhead (StkSession *self, gint64 cost_ns)
{
  self->overhead_ns += cost_ns;
}

gint64
stk_session_get_overhead (StkSession *self)
{
  return self->overhead_ns;
}

guint
stk_session_get_thinning (StkSession *self)
{
  return self->thinning;
}

void
stk_session_set_thinning (StkSession *self, guint thinning)
{
  g_return_if_fail (thinning > 0);

  self->thinning = thinning;
}

void
stk_session_note_thinning (StkSession *self)
{
  gint64 now_ns = stk_session_get_time (self);

  self->thinned_ns += MIN (now_ns - self->thinning_noted_ns, 2 * STK_OVERHEAD_INTERVAL);
  self->thinning_noted_ns = now_ns;
}

gint64
stk_session_get_thinned_time (StkSession *self)
{
  return self->thinned_ns;
}

gboolean
stk_session_has_perf (StkSession *self)
{
  return self->rules.sampling != STK_SAMPLING_DELAYED;
}

void
stk_session_set_user (StkSession *self, uid_t uid)
{
  self->user = uid;
}

gboolean
stk_session_may_follow (StkSession *self, pid_t pid)
{
  gint64 owner;

  if (self->user == geteuid ()
      || stk_tracked_process_is_alive (stk_tasks_lookup_process (self->tasks, pid)))
    return TRUE;
  owner = stk_proc_read_status (pid, pid, "Uid");
  return owner < 0 || owner == self->user;
}

void
stk_session_start_clock (StkSession *self)
{
  self->epoch_ns = stk_clock_read_kernel ();
  stk_builder_get_info (self->builder)->started_at_us = g_get_real_time ();
  stk_resolver_set_epoch (self->resolver, stk_clock_read (CLOCK_MONOTONIC));
}

void
stk_session_report_peak_memory (StkSession *self, StkProcessId process, gint64 bytes)
{
  if (process != 0 && bytes > stk_builder_peek (self->builder)->processes[process].peak_rss_bytes)
    stk_builder_edit_process (self->builder, process)->peak_rss_bytes = bytes;
}

void
stk_session_read_command_line (StkSession *self, StkTrackedProcess *process)
{
  const StkTrackedThread *thread = g_queue_peek_head (&process->threads);
  g_autofree char *text =
      stk_command_line_read (process->pid, thread->tid, self->options->full_command_lines);
  StkStringId id = stk_builder_intern (self->builder, text);

  if (text == NULL)
    {
      process->needs_command_line &= kill (process->pid, 0) == 0 || errno != ESRCH;
      return;
    }
  if (id != stk_builder_peek (self->builder)->processes[process->row.id].command_line)
    stk_builder_edit_process (self->builder, process->row.id)->command_line = id;
  process->needs_command_line = FALSE;
}

void
stk_session_report_command_line (
    StkSession *self, pid_t pid, gint64 time_ns, const char *text, gsize size)
{
  const StkTrackedProcess *process = stk_tasks_lookup_process_at (self->tasks, pid, time_ns);

  stk_told_lines_add (
      self->told_lines, pid, time_ns,
      stk_command_line_parse_report (text, size, self->options->full_command_lines));
  if (process != NULL)
    stk_told_lines_apply (self->told_lines, process, self->builder);
}

gint64
stk_session_convert_time (StkSession *self, guint64 clock_monotonic_ns)
{
  return (gint64) clock_monotonic_ns > self->epoch_ns ? (gint64) clock_monotonic_ns - self->epoch_ns
                                                      : 0;
}

gint64
stk_session_get_time (StkSession *self)
{
  return stk_session_convert_time (self, stk_clock_read_kernel ());
}

guint8 *
stk_session_get_stack_buffer (StkSession *self)
{
  if (self->stack_buffer == NULL)
    self->stack_buffer = g_malloc (STK_STACK_BUFFER_SIZE);
  return self->stack_buffer;
}

/* Leaves the frames of @stack in self->frames, innermost first, and returns them. */
static const StkFrameId *
list_frames (StkSession *self, StkStackId stack)
{
  const StkStack *stacks = stk_builder_peek (self->builder)->stacks;

  g_array_set_size (self->frames, 0);
  for (; stack != 0; stack = stacks[stack].parent)
    g_array_append_val (self->frames, stacks[stack].frame);
  return (gconstpointer) self->frames->data;
}

static gboolean
is_in_same_function (const StkProfile *profile, StkFrameId a, StkFrameId b)
{
  const StkFrame *first = &profile->frames[a];
  const StkFrame *second = &profile->frames[b];

  return first->module == second->module
         && first->offset - first->function_offset == second->offset - second->function_offset;
}

/* A recursion that is deeper than the stack copy starts at a different depth in every sample. With
 * the repeats at its root folded into one frame, those samples line up again.
 */
static StkStackId
fold_recursive_prefix (StkSession *self, StkStackId stack)
{
  const StkProfile *profile = stk_builder_peek (self->builder);
  const StkFrameId *frames = list_frames (self, stack);
  guint n_left = self->frames->len;

  if (n_left < 3)
    return stack;

  stack = stk_builder_intern_stack (self->builder, 0, frames[--n_left]);
  while (n_left > 1 && is_in_same_function (profile, frames[n_left - 1], frames[n_left - 2]))
    n_left--;
  while (n_left > 0)
    stack = stk_builder_intern_stack (self->builder, stack, frames[--n_left]);
  return stack;
}

StkStackId
stk_session_unwind (StkSession *self,
                    const StkTrackedThread *thread,
                    gint64 time_ns,
                    const StkUnwindRegisters *registers,
                    const StkUnwindStack *bytes,
                    StkUnwindResult *result)
{
  StkStackId stack =
      stk_resolver_unwind (self->resolver, thread->row.id, time_ns, registers, bytes, result);

  if (self->options->fold_recursive_prefix && result->end != STK_UNWIND_ROOT)
    return fold_recursive_prefix (self, stack);
  return stack;
}

static gboolean
is_cut (StkSession *self, StkStackId stack)
{
  const StkStack *stacks;

  if (stack == 0)
    return FALSE;
  if (self->cut_frame == 0)
    self->cut_frame = stk_builder_intern_pseudo_frame (self->builder, STK_NAME_CUT);

  stacks = stk_builder_peek (self->builder)->stacks;
  while (stacks[stack].parent != 0)
    stack = stacks[stack].parent;
  return stacks[stack].frame == self->cut_frame;
}

StkFaultSampler *
stk_session_get_fault_sampler (StkSession *self)
{
  return self->fault_sampler;
}

void
stk_session_set_fault_sampler (StkSession *self, StkFaultSampler *sampler)
{
  self->fault_sampler = sampler;
}

void
stk_session_add_stop_hook (StkSession *self, void (*hook) (gpointer data), gpointer data)
{
  GHook *entry = g_hook_alloc (&self->stop_hooks);

  entry->func = hook;
  entry->data = data;
  g_hook_append (&self->stop_hooks, entry);
}

void
stk_session_remove_stop_hook (StkSession *self, gpointer data)
{
  GHook *entry = g_hook_find_data (&self->stop_hooks, TRUE, data);

  if (entry != NULL)
    g_hook_destroy_link (&self->stop_hooks, entry);
}

void
stk_session_run_stop_hook (StkSession *self)
{
  g_hook_list_invoke (&self->stop_hooks, FALSE);
}

void
stk_session_expect_timer (StkSession *self)
{
  self->rules.expects_timer = TRUE;
}

void
stk_session_prefer_timer (StkSession *self, StkProcessId process)
{
  StkTrackedProcess *tracked = stk_tasks_lookup_process (
      self->tasks, stk_builder_peek (self->builder)->processes[process].pid);

  if (tracked != NULL && tracked->row.id == process)
    tracked->flags = (tracked->flags | STK_PROCESS_PREFERS_TIMER) & ~STK_PROCESS_IS_POLLED;
}

void
stk_session_add_cpu_time (StkSession *self,
                          StkThreadId thread,
                          gint64 time_ns,
                          StkStackId stack,
                          gint64 weight_ns,
                          StkCpuFlags flags)
{
  StkTrackedThread *tracked = stk_tasks_lookup_row_at (self->tasks, thread, time_ns);
  StkCpuSample sample = { time_ns,
                          weight_ns,
                          stack,
                          stack,
                          is_cut (self, stack),
                          (flags & STK_CPU_IN_KERNEL) != 0,
                          (flags & STK_CPU_INFERRED) != 0 };

  /* A closed thread's time has been written already. */
  if (tracked == NULL)
    {
      stk_builder_get_info (self->builder)->lost_samples +=
          !sample.is_inferred && !stk_session_has_perf (self);
      return;
    }

  if (sample.is_cut)
    {
      list_frames (self, stack);
      sample.is_too_deep = self->frames->len > DEEP_STACK;
    }
  if (sample.is_cut && self->options->fold_recursive_prefix)
    sample.stack = sample.user_stack = fold_recursive_prefix (self, stack);

  tracked->account->ledger.has_timer |= time_ns >= tracked->account->ledger.program_start_ns;
  tracked->process->flags |= tracked->account->ledger.has_timer ? STK_PROCESS_HAS_TIMER : 0;
  if (tracked->process->flags & STK_PROCESS_PREFERS_TIMER)
    stk_ledger_prefer_timer (&tracked->account->ledger, time_ns, STK_SECOND);
  stk_ledger_add_timer_sample (&tracked->account->ledger, &sample);
}

void
stk_session_add_cpu_sample (
    StkSession *self, StkThreadId thread, gint64 time_ns, StkStackId stack, gint64 weight_ns)
{
  stk_session_add_cpu_time (self, thread, time_ns, stack, weight_ns, 0);
}

/* One row stands for all such threads. It has no id of its own, and so takes the process's. */
void
stk_session_add_missed_time (StkSession *self,
                             StkProcessId process,
                             StkStretch time,
                             gboolean of_children)
{
  StkThreadId *thread = stk_id_map_slot (&self->missed_threads, process, of_children);
  StkLedger ledger = { &self->rules };

  if (*thread == 0)
    *thread = stk_builder_add_thread (
        self->builder, process, stk_builder_peek (self->builder)->processes[process].pid,
        of_children ? "[missed processes]" : "[missed threads]", time.start_ns);
  stk_builder_edit_thread (self->builder, *thread)->end_ns = time.end_ns;
  ledger.thread = *thread;

  /* Several may have run at once, but no row may weigh more than its span. */
  for (gint64 span_ns = MAX (time.end_ns - time.start_ns, STK_MILLISECOND); time.weight_ns > 0;
       time.weight_ns -= span_ns)
    stk_ledger_add_unseen (
        &ledger, (StkStretch){ time.start_ns, time.end_ns, MIN (time.weight_ns, span_ns) },
        MIN (time.weight_ns, span_ns));
}

void
stk_session_report_cpu_clock (StkSession *self, StkThreadId thread, gint64 time_ns, gint64 cpu_ns)
{
  StkTrackedThread *tracked = stk_tasks_lookup_row_at (self->tasks, thread, time_ns);

  if (tracked != NULL && self->monitor != NULL && self->monitor->report_cpu_clock != NULL)
    self->monitor->report_cpu_clock (self->monitor_data, tracked, time_ns, cpu_ns);
}
