#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "record/sources/perf/reader.h"
#include "record/sources/perf/records.h"

#define MAX_BUILD_ID_SIZE 20

/* Starts a sample, and ends every other record. */
typedef struct
{
  guint32 pid;
  guint32 tid;
  guint64 time;
} Origin;

typedef struct
{
  guint32 pid;
  guint32 parent_pid;
  guint32 tid;
  guint32 parent_tid;
} TaskRecord;

typedef struct
{
  guint32 pid;
  guint32 tid;
  char name[];
} NameRecord;

typedef struct
{
  guint32 pid;
  guint32 tid;
  guint64 start;
  guint64 size;
  guint64 offset;
  union
  {
    struct
    {
      guint32 device[2];
      guint64 inode;
      guint64 inode_generation;
    };
    struct
    {
      guint8 build_id_size;
      guint8 reserved[3];
      guint8 build_id[MAX_BUILD_ID_SIZE];
    };
  };
  guint32 protection;
  guint32 flags;
  char path[];
} MapRecord;

/* Returns NULL for what is no thread of the profile: an idle CPU, a task outside this pid
 * namespace, and a thread on its way out after its exit record.
 */
static StkTrackedThread *
get_thread (const StkPerfDecoder *self, guint32 pid, guint32 tid, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, (pid_t) tid);
  StkTaskStat stat;

  if (thread != NULL || (pid_t) pid <= 0 || (pid_t) tid <= 0)
    return stk_tracked_thread_is_alive (thread) ? thread : NULL;

  /* Its fork record was lost. */
  thread = stk_tasks_ensure_thread (self->tasks, (pid_t) pid, (pid_t) tid, time_ns);
  if (stk_proc_read_stat ((pid_t) pid, (pid_t) tid, &stat))
    stk_tasks_rename_thread (self->tasks, thread, time_ns, stat.name);
  return thread;
}

static StkStackId
unwind_user_part (const StkPerfDecoder *self,
                  const StkTrackedThread *thread,
                  const guint64 *words,
                  StkCpuSample *sample)
{
  guint64 abi = *words++;
  StkUnwindRegisters registers;
  StkUnwindStack bytes = { 0 };
  StkUnwindResult result;
  StkStackId stack;

  /* A kernel thread has no registers of this kind. */
  if (abi == PERF_SAMPLE_REGS_ABI_NONE)
    return 0;

  stk_unwind_registers_from_perf (&registers, STK_UNWIND_PERF_REGISTER_MASK, words);
  words += __builtin_popcountll (STK_UNWIND_PERF_REGISTER_MASK);

  bytes.address = registers.values[STK_UNWIND_SP];
  bytes.data = words + 1;
  if (words[0] != 0 && abi == PERF_SAMPLE_REGS_ABI_64)
    bytes.size = words[1 + words[0] / sizeof *words];

  stack = stk_session_unwind (self->session, thread, sample->time_ns, &registers, &bytes, &result);
  sample->is_cut = result.end != STK_UNWIND_ROOT;
  return stack;
}

static void
decode_sample (const StkPerfDecoder *self, const Origin *origin)
{
  StkCpuSample sample = { .time_ns = stk_session_convert_time (self->session, origin->time) };
  StkTrackedThread *thread = get_thread (self, origin->pid, origin->tid, sample.time_ns);
  const guint64 *words = (gconstpointer) (origin + 1);
  const guint64 *chain = words + 1;
  guint64 chain_length = self->has_kernel_stacks ? *words++ : 0;

  if (thread == NULL || sample.time_ns == 0)
    return;

  stk_schedule_see_running (self->schedule, thread, sample.time_ns);
  sample.stack = sample.user_stack = unwind_user_part (self, thread, words + chain_length, &sample);

  for (; chain_length > 0 && *chain >= (guint64) PERF_CONTEXT_MAX; chain_length--)
    chain++;

  /* Until an exec is through, the registers are those of a program that is no longer there. */
  thread->is_in_exec &= sample.is_cut && chain_length > 0;
  if (thread->is_in_exec)
    sample = (StkCpuSample){ .time_ns = sample.time_ns };

  if (chain_length > 0)
    sample.stack =
        stk_resolver_push_kernel_frames (self->resolver, sample.stack, chain, chain_length);

  stk_ledger_add_sample (&thread->ledger, &sample);
}

static void
decode_switch (const StkPerfDecoder *self, guint16 misc, const Origin *origin, gint64 time_ns)
{
  StkTrackedThread *thread = get_thread (self, origin->pid, origin->tid, time_ns);
  StkActivity next = STK_ACTIVITY_RUNNING;

  if (misc & PERF_RECORD_MISC_SWITCH_OUT)
    next = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STK_ACTIVITY_RUNNABLE : STK_ACTIVITY_ASLEEP;
  if (thread != NULL)
    stk_schedule_switch (self->schedule, thread, time_ns, next);
}

static void
decode_fork (const StkPerfDecoder *self, const TaskRecord *record, gint64 time_ns)
{
  StkTrackedThread *parent = stk_tasks_lookup_thread (self->tasks, (pid_t) record->parent_tid);
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, (pid_t) record->tid);

  /* A thread that started while attaching may have been found in /proc first. */
  if ((pid_t) record->pid <= 0 || (time_ns == 0 && thread != NULL))
    return;
  if (record->pid == (guint32) getpid ())
    return;

  thread = stk_tasks_start_thread (self->tasks, parent, (pid_t) record->pid, (pid_t) record->tid,
                                   time_ns);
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
  if (!stk_proc_read_stat (pid, 0, &stat) || stat.is_exiting || !stat.has_executed)
    return;

  text = g_strdup_printf (_ ("Nothing is recorded of %s and what it starts: the kernel shields "
                             "programs that are setuid, setgid or have capabilities."),
                          stat.name);
  stk_builder_add_notice (stk_session_get_builder (self->session), "privileged-program", text,
                          _ ("Put sudo before stoker, not after it; or use --system."));
}

static void
decode_exit (const StkPerfDecoder *self, const TaskRecord *record, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self->tasks, (pid_t) record->tid);

  if (!stk_tracked_thread_is_alive (thread))
    return;
  if (self->has_switches)
    stk_schedule_see_running (self->schedule, thread, time_ns);
  stk_tasks_end_thread (self->tasks, thread, time_ns);

  if (!stk_tracked_process_is_alive (thread->process) && record->tid == record->pid
      && !stk_session_get_options (self->session)->system)
    check_for_privilege (self, thread->tid);
}

static void
decode_name (const StkPerfDecoder *self, guint16 misc, const NameRecord *record, gint64 time_ns)
{
  StkTrackedThread *thread;

  if ((pid_t) record->pid <= 0 || record->pid == (guint32) getpid ())
    return;

  if (misc & PERF_RECORD_MISC_COMM_EXEC)
    {
      thread = stk_tasks_exec (self->tasks, (pid_t) record->pid, time_ns, record->name);
      if (self->has_switches)
        stk_schedule_see_running (self->schedule, thread, time_ns);
    }
  else if ((thread = get_thread (self, record->pid, record->tid, time_ns)) != NULL)
    stk_tasks_rename_thread (self->tasks, thread, time_ns, record->name);
}

static void
decode_map (const StkPerfDecoder *self, guint16 misc, const MapRecord *record, gint64 time_ns)
{
  StkMapping mapping = { record->start, record->start + record->size, record->offset,
                         record->path };
  StkTrackedProcess *process = stk_tasks_lookup_process (self->tasks, (pid_t) record->pid);
  char build_id[2 * MAX_BUILD_ID_SIZE + 1];

  if (!stk_tracked_process_is_alive (process))
    return;

  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) == 0)
    mapping.inode = record->inode;
  else
    for (guint i = 0; i < MIN (record->build_id_size, MAX_BUILD_ID_SIZE); i++)
      {
        g_snprintf (build_id + 2 * i, 3, "%02x", record->build_id[i]);
        mapping.build_id = build_id;
      }

  stk_resolver_map (self->resolver, process->row.id, time_ns, &mapping);
  if (process->needs_command_line)
    stk_session_read_command_line (self->session, process);
}

void
stk_perf_decode (const StkPerfDecoder *self, const struct perf_event_header *record)
{
  gconstpointer body = record + 1;
  const Origin *origin;
  gint64 time_ns;

  if (record->type == PERF_RECORD_SAMPLE)
    {
      decode_sample (self, body);
      return;
    }
  if (record->type == PERF_RECORD_LOST || record->type == STK_PERF_RECORD_GAP)
    {
      stk_schedule_see_loss (self->schedule, record->type == STK_PERF_RECORD_GAP);
      return;
    }

  origin = (gconstpointer) ((const guint8 *) record + record->size - sizeof *origin);
  time_ns = stk_session_convert_time (self->session, origin->time);
  switch (record->type)
    {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      decode_switch (self, record->misc, origin, time_ns);
      break;
    case PERF_RECORD_FORK:
      decode_fork (self, body, time_ns);
      break;
    case PERF_RECORD_EXIT:
      decode_exit (self, body, time_ns);
      break;
    case PERF_RECORD_COMM:
      decode_name (self, record->misc, body, time_ns);
      break;
    case PERF_RECORD_MMAP2:
      decode_map (self, record->misc, body, time_ns);
      break;
    default:
      break;
    }
}
