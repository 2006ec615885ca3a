#include "record/sources/perf/faults.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "record/session/clock.h"
#include "record/session/session-private.h"

/* Faults come in bursts, and must not crowd the CPU's samples out of the rings. */
#define STACK_COPY_SIZE (12 << 10)
#define MIN_RING_SIZE (512 << 10)
#define CLOSE_FREQUENCY 1000
#define MAX_CLOSE_FDS 1024
#define MAX_SCRIPT_DISTANCE (20 * STK_MILLISECOND)

struct _StkFaultSampler
{
  StkSession *session;
  StkPerfEvents *events;
  struct perf_event_attr attr;
  GArray *fds;
  GArray *faults;
  GArray *scripts; /* StkFault, without addresses */
};

static void
close_descriptor (gpointer fd)
{
  close (*(int *) fd);
}

static GArray *
new_descriptors (void)
{
  GArray *fds = g_array_new (FALSE, FALSE, sizeof (int));

  g_array_set_clear_func (fds, close_descriptor);
  return fds;
}

void
stk_fault_sampler_offer (StkSession *session, StkPerfEvents *events, struct perf_event_attr *leader)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  struct perf_event_attr attr =
      stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN);
  StkFaultSampler *self;
  guint n_rings;

  if (options->system || !(options->collect & STK_COLLECT_HEAP)
      || stk_perf_events_get_rings (events, &n_rings)->size < MIN_RING_SIZE)
    return;

  leader->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  leader->sample_regs_user = STK_UNWIND_PERF_REGISTER_MASK;
  attr.sample_type = leader->sample_type;
  /* With the period among its fields, the kernel samples every fault. The CPU's number takes the
   * same place.
   */
  if (attr.sample_type & PERF_SAMPLE_PERIOD)
    attr.sample_type = (attr.sample_type & ~PERF_SAMPLE_PERIOD) | PERF_SAMPLE_CPU;
  attr.read_format = leader->read_format;
  attr.sample_regs_user = leader->sample_regs_user;
  attr.sample_stack_user = STACK_COPY_SIZE;
  attr.sample_period = STK_FAULTS_PER_SAMPLE;
  attr.exclude_kernel = leader->exclude_kernel;
  attr.exclude_callchain_kernel = attr.exclude_callchain_user = 1;
  attr.inherit = leader->inherit;
  attr.disabled = attr.enable_on_exec = leader->enable_on_exec;

  self = g_new (StkFaultSampler, 1);
  *self = (StkFaultSampler){ session,
                             events,
                             attr,
                             new_descriptors (),
                             g_array_new (FALSE, FALSE, sizeof (StkFault)),
                             g_array_new (FALSE, FALSE, sizeof (StkFault)) };
  stk_session_set_fault_sampler (session, self);
}

/* What a thread touches without the event has an unknown stack. */
static void
open_on_threads (StkFaultSampler *self,
                 struct perf_event_attr *attr,
                 const GQueue *threads,
                 GArray *fds,
                 guint max_fds)
{
  guint n_rings;
  const StkKernelRing *rings = stk_perf_events_get_rings (self->events, &n_rings);

  for (const GList *link = threads->head; link != NULL && fds->len < max_fds; link = link->next)
    for (guint i = 0; i < n_rings; i++)
      {
        int fd = stk_perf_open (attr, (pid_t) ((const StkTrackedThread *) link->data)->tid,
                                rings[i].cpu);

        if (fd >= 0 && stk_fd_is_affordable (fd)
            && ioctl (fd, PERF_EVENT_IOC_SET_OUTPUT, rings[i].fd) == 0)
          g_array_append_val (fds, fd);
        else if (fd >= 0)
          close (fd);
      }
}

void
stk_fault_sampler_start (StkFaultSampler *self)
{
  open_on_threads (self, &self->attr, stk_tasks_get_threads (stk_session_get_tasks (self->session)),
                   self->fds, G_MAXUINT);
}

GArray *
stk_fault_sampler_follow_closely (StkFaultSampler *self, const StkTrackedProcess *process)
{
  struct perf_event_attr attr = self->attr;
  GArray *fds = new_descriptors ();

  attr.freq = attr.inherit = attr.inherit_thread = 1;
  attr.sample_freq = CLOSE_FREQUENCY;
  attr.disabled = attr.enable_on_exec = 0;
  open_on_threads (self, &attr, &process->threads, fds, MAX_CLOSE_FDS);
  return fds;
}

void
stk_fault_sampler_free (StkFaultSampler *self)
{
  stk_session_set_fault_sampler (self->session, NULL);
  g_array_unref (self->fds);
  g_array_unref (self->faults);
  g_array_unref (self->scripts);
  g_free (self);
}

gboolean
stk_fault_sampler_add (StkFaultSampler *self, const StkPerfSample *record, gint64 time_ns)
{
  StkUnwindStack bytes = { record->stack.at, .size = stk_cursor_get_remaining (&record->stack) };
  StkFault fault = { time_ns, record->address };
  StkUnwindRegisters registers;
  StkTrackedThread *thread;
  StkUnwindResult result;

  if (self == NULL || record->address == 0)
    return record->address != 0;
  thread = stk_tasks_lookup_thread (stk_session_get_tasks (self->session), record->origin.tid);
  if (!stk_tracked_thread_is_alive (thread) || !record->is_64_bit
      || stk_cursor_get_remaining (&record->registers) == 0)
    return TRUE;

  stk_unwind_registers_from_perf (&registers, record->layout->user_registers, record->registers.at);
  bytes.address = registers.values[STK_UNWIND_SP];
  fault.stack = stk_session_unwind (self->session, thread, time_ns, &registers, &bytes, &result);
  fault.thread = thread->row.id;
  g_array_append_val (self->faults, fault);
  return TRUE;
}

void
stk_fault_sampler_add_script (StkFaultSampler *self,
                              StkThreadId thread,
                              gint64 time_ns,
                              StkStackId stack)
{
  if (self == NULL)
    return;

  g_array_append_vals (self->scripts, &(StkFault){ time_ns, 0, stack, thread }, 1);
  if (g_array_index (self->scripts, StkFault, self->scripts->len / 2).time_ns
      < time_ns - STK_SECOND)
    g_array_remove_range (self->scripts, 0, self->scripts->len / 2);
}

gboolean
stk_fault_sampler_has_scripts (StkFaultSampler *self)
{
  return self->scripts->len > 0;
}

void
stk_fault_sampler_find_script (StkFaultSampler *self,
                               StkThreadId thread,
                               gint64 time_ns,
                               StkStackId *stack)
{
  gint64 distance_ns = MAX_SCRIPT_DISTANCE;

  /* One thread's samples are in order. */
  for (guint i = self->scripts->len; i-- > 0;)
    {
      const StkFault *sample = &g_array_index (self->scripts, StkFault, i);

      if (sample->thread != thread)
        continue;
      if (sample->time_ns <= time_ns - distance_ns)
        return;
      if (ABS (sample->time_ns - time_ns) < distance_ns)
        {
          distance_ns = ABS (sample->time_ns - time_ns);
          *stack = sample->stack;
        }
    }
}

GArray *
stk_fault_sampler_get_faults (StkFaultSampler *self)
{
  return self->faults;
}
