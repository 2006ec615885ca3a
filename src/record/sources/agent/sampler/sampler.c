/* Turns the messages of the agent's CPU sampler into samples. */
#include "config.h"

#include "record/session/session-private.h"
#include "record/sources/agent/feature.h"
#include "record/sources/agent/sampler/last-runs.h"
#include "record/sources/perf/faults.h"

#include <glib/gi18n.h>
#include <string.h>
#include <sys/utsname.h>

#define NS_PER_SECOND G_GINT64_CONSTANT (1000000000)
/* So short that every tick finds the timer expired, however little the thread has run. */
#define EVERY_TICK_NS 10000
/* More than this is not start-up, but a program in between that went unsampled. */
#define MAX_START_NS (NS_PER_SECOND / 10)
/* What a thread used before it could be sampled: clone, exec and the dynamic loader. */
#define NAME_START_UP "[start-up]"

typedef struct
{
  StkSession *session;
  StkBuilder *builder;
  StkSamplerControl *control;
  StkLastRuns *last_runs;
  GHashTable *threads;     /* by StkThreadId, since a thread may have two senders */
  GHashTable *exec_clocks; /* by pid: the CPU clock, in microseconds, as it called exec */
} Sampler;

typedef struct
{
  StkSender *owner;
  StkStackId creator;
  gboolean is_program; /* the first thread after an exec */
  StkSampledLife life;
} Thread;

/* Where a share of a last run goes. */
typedef struct
{
  StkSession *session;
  StkThreadId thread;
  gint64 time_ns;
} Place;

static const struct
{
  const char *kind;
  const char *text;
  const char *remedy;
} troubles[STK_N_SAMPLER_TROUBLES] = {
  [STK_SAMPLER_NO_TIMER] = { "sampler-no-timer",
                             N_ ("Some threads have no CPU stacks: no timer could be had for "
                                 "them."),
                             N_ ("Raise the limit of pending signals (ulimit -i), or allow "
                                 "perf.") },
  [STK_SAMPLER_BLOCKED] = { "sampler-blocked",
                            N_ ("Some CPU time has no stack: the program held back the sampler's "
                                "signal."),
                            N_ ("Allow perf, which needs no signal.") },
  [STK_SAMPLER_SANDBOXED] = { "sampler-sandboxed",
                              N_ ("Some CPU time has no stack: the program's seccomp filter "
                                  "forbids "
                                  "the sampler's signal."),
                              N_ ("Allow perf, which needs no signal.") },
  [STK_SAMPLER_OWN_SIGNAL_STACK] = { "sampler-blocked",
                                     N_ ("Some CPU time has no stack: the program sets signal "
                                         "stacks without the C library, and samples would land on "
                                         "them."),
                                     N_ ("Allow perf, which needs no signal.") },
};

/* Before Linux 5.10, a tick in a system call raises the signal at once, and the call is cut short.
 * A timer on user time expires only on ticks in user mode.
 */
static gboolean
can_timers_interrupt_calls (void)
{
  struct utsname system;

  return uname (&system) != 0 || strverscmp (system.release, "5.10") < 0;
}

static gint64
get_tick_ns (void)
{
  struct timespec tick;

  return clock_getres (CLOCK_MONOTONIC_COARSE, &tick) == 0 ? tick.tv_nsec : NS_PER_SECOND / 100;
}

static gpointer
sampler_create (StkSession *session, StkRegion *region, const StkAgentTime *time)
{
  const StkRecordOptions *options = stk_session_get_options (session);
  gint64 tick_ns = get_tick_ns ();
  gboolean has_perf = stk_session_has_perf (session);
  /* Only a sample at every tick can tell whether its own tick fell in the kernel. */
  gint64 period_ns = has_perf ? tick_ns : MAX (NS_PER_SECOND / options->frequency_hz, tick_ns);
  g_autofree char *frequency = NULL;
  Sampler *self;

  if (!(options->collect & STK_COLLECT_CPU) || (has_perf && can_timers_interrupt_calls ()))
    return NULL;

  self = g_new0 (Sampler, 1);
  self->session = session;
  self->builder = stk_session_get_builder (session);
  self->control = &region->sampler;
  self->last_runs = stk_last_runs_new (period_ns);
  self->threads = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  self->exec_clocks = g_hash_table_new (NULL, NULL);

  self->control->interval_ns = period_ns > tick_ns ? period_ns : EVERY_TICK_NS;
  self->control->is_user_time_only = can_timers_interrupt_calls ();
  self->control->wants_kernel_time = has_perf;
  if (has_perf)
    return self;

  if (self->control->is_user_time_only)
    stk_builder_add_notice (self->builder, "sampler-old-kernel",
                            _ ("Time in the kernel has no stack: before Linux 5.10, sampling it "
                               "would interrupt system calls."),
                            _ ("Allow perf, or use a newer kernel."));

  frequency = g_strdup_printf ("%d", (int) ((NS_PER_SECOND + period_ns / 2) / period_ns));
  stk_builder_set_property (self->builder, STK_PROPERTY_FREQUENCY, frequency);
  stk_builder_get_info (self->builder)->data |= STK_DATA_SAMPLES;
  return self;
}

static void
sampler_free (gpointer data)
{
  Sampler *self = data;

  stk_last_runs_free (self->last_runs);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->exec_clocks);
  g_free (self);
}

static Thread *
find_thread (Sampler *self, const StkSender *sender)
{
  return g_hash_table_lookup (self->threads, GUINT_TO_POINTER (sender->thread));
}

static StkStackId
push_label (Sampler *self, StkStackId parent, const char *name)
{
  StkFrameId label = stk_builder_intern_pseudo_frame (self->builder, name);

  if (parent != 0 && stk_builder_get_stack (self->builder, parent)->frame == label)
    return parent;
  return stk_builder_intern_stack (self->builder, parent, label);
}

/* No thread can have used more than the time that has passed, give or take its start. */
static gint64
limit_duration (guint64 duration_ns, gint64 time_ns)
{
  return (gint64) MIN (duration_ns, (guint64) (time_ns + MAX_START_NS));
}

static void
add_share (gpointer data, StkShare share)
{
  const Place *place = data;

  stk_session_add_cpu_time (place->session, place->thread, place->time_ns, share.stack,
                            share.weight_ns,
                            STK_CPU_INFERRED | (share.is_in_kernel ? STK_CPU_IN_KERNEL : 0));
}

static void
handle_start (Sampler *self, StkSender *sender, const StkSamplerStartMessage *start, gint64 time_ns)
{
  Thread *thread = g_new0 (Thread, 1);
  gint64 used_ns = limit_duration (start->clock_ns, time_ns);
  gpointer exec_clock_us;

  thread->owner = sender;
  thread->creator = stk_image_find_stack (sender->image, start->creator).stack;
  thread->is_program = start->header.value == STK_SAMPLER_NEW_PROGRAM;
  g_hash_table_insert (self->threads, GUINT_TO_POINTER (sender->thread), thread);
  self->control->n_timers = g_hash_table_size (self->threads);

  if (sender->tid == sender->image->pid
      && g_hash_table_steal_extended (self->exec_clocks, GINT_TO_POINTER (sender->tid), NULL,
                                      &exec_clock_us)
      && thread->is_program)
    used_ns -= (gint64) GPOINTER_TO_SIZE (exec_clock_us) * 1000;

  if (start->header.value != STK_SAMPLER_RUNNING && used_ns > 0 && used_ns < MAX_START_NS)
    add_share (&(Place){ self->session, sender->thread, time_ns },
               (StkShare){ push_label (self, 0, NAME_START_UP), used_ns, TRUE });
}

static void
handle_sample (Sampler *self, StkSender *sender, const StkSampleMessage *message, gint64 time_ns)
{
  Thread *thread = find_thread (self, sender);
  StkInterpreter *interpreter = sender->image->data[STK_FEATURE_RUNTIME];
  StkShare sample = { stk_image_find_stack (sender->image, message->stack).stack,
                      limit_duration (message->weight_ns, time_ns),
                      message->kernel_ns > message->weight_ns / 2 };

  if (sample.stack != 0 && message->header.value == 0 && interpreter != NULL
      && stk_interpreter_get_runtime (interpreter)->is_known
      && !stk_interpreter_get_runtime (interpreter)->klass->is_on_machine_stack)
    stk_fault_sampler_add_script (stk_session_get_fault_sampler (self->session), sender->thread,
                                  time_ns, sample.stack);
  if (message->header.value != 0)
    {
      sample.stack = push_label (self, sample.stack, STK_NAME_OVERHEAD);
      stk_session_add_overhead (self->session, sample.weight_ns);
    }
  else if (sample.stack == 0)
    sample.stack = push_label (self, 0, STK_NAME_UNKNOWN);

  if (thread != NULL)
    stk_sampled_life_add (&thread->life, sample);
  stk_session_add_cpu_time (self->session, sender->thread, time_ns, sample.stack, sample.weight_ns,
                            sample.is_in_kernel ? STK_CPU_IN_KERNEL : 0);
}

static void
handle_stop (Sampler *self, StkSender *sender, const StkSamplerStopMessage *stop, gint64 time_ns)
{
  Thread *thread = find_thread (self, sender);
  gint64 clock_ns = limit_duration (stop->clock_ns, time_ns);

  if (thread != NULL)
    {
      g_autofree char *family =
          g_strdup_printf ("%u %d %u %.*s", thread->creator, thread->is_program, stop->header.value,
                           (int) sizeof stop->name, stop->name);

      stk_last_runs_share (self->last_runs, family, &thread->life,
                           limit_duration (stop->last_run_ns, time_ns), add_share,
                           &(Place){ self->session, sender->thread, time_ns });
      thread->life.first = (StkShare){ 0 };
    }

  if (stop->header.value != 0)
    g_hash_table_insert (self->exec_clocks, GINT_TO_POINTER (sender->image->pid),
                         GSIZE_TO_POINTER (clock_ns / 1000));
  stk_session_report_cpu_clock (self->session, sender->thread, time_ns, clock_ns);
}

static void
sampler_handle (gpointer data, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const StkSamplerStartMessage *start = STK_MESSAGE_AS (StkSamplerStartMessage, message);
  const StkSampleMessage *sample = STK_MESSAGE_AS (StkSampleMessage, message);
  const StkSamplerStopMessage *stop = STK_MESSAGE_AS (StkSamplerStopMessage, message);
  Sampler *self = data;

  if (message->kind == STK_MESSAGE_SAMPLE && sample != NULL)
    handle_sample (self, sender, sample, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_START && start != NULL)
    handle_start (self, sender, start, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_STOP && stop != NULL)
    handle_stop (self, sender, stop, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_TROUBLE && message->value < STK_N_SAMPLER_TROUBLES
           && !stk_session_has_perf (self->session))
    stk_builder_add_notice (self->builder, troubles[message->value].kind,
                            _ (troubles[message->value].text), _ (troubles[message->value].remedy));
}

static void
sampler_end_sender (gpointer data, StkSender *sender, gint64 time_ns)
{
  Sampler *self = data;
  Thread *thread = find_thread (self, sender);

  if (thread != NULL && thread->owner == sender)
    g_hash_table_remove (self->threads, GUINT_TO_POINTER (sender->thread));
  self->control->n_timers = g_hash_table_size (self->threads);
}

static void
sampler_end_image (gpointer data, StkImage *image, gint64 time_ns, gboolean is_exec)
{
  Sampler *self = data;

  if (!is_exec)
    g_hash_table_remove (self->exec_clocks, GINT_TO_POINTER (image->pid));
}

const StkFeatureClass stk_sampler_feature = {
  .create = sampler_create,
  .handle = sampler_handle,
  .end_sender = sampler_end_sender,
  .end_image = sampler_end_image,
  .free = sampler_free,
};
