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
/* A new task that has used more than this was noticed late. */
#define MAX_START_NS (NS_PER_SECOND / 10)
/* Ticks tell the kernel's part of no less than this. */
#define MIN_SPLIT_NS (NS_PER_SECOND / 100)
#define N_CALLS 1024
#define MAX_EXITS 4096

typedef struct
{
  StkStackKey key;
  StkStackId stack;
} Call;

typedef struct
{
  StkSession *session;
  StkBuilder *builder;
  StkSamplerControl *control;
  StkLastRuns *last_runs;
  GHashTable *threads;     /* by StkThreadId, since a thread may have two senders */
  GHashTable *exec_clocks; /* by pid: the CPU clock, in microseconds, as it called exec */
  GHashTable *exits;       /* by family: the latest stack that ended such a process */
  Call calls[N_CALLS];     /* the latest that have started processes and programs, by key */
} Sampler;

typedef struct
{
  StkSender *owner;
  StkStackId creator;
  StkStackId root;     /* of a thread but the first: the C library's frames, which also end it */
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
                                  "forbids the sampler's timer or its signal."),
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
  self->exits = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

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
  g_hash_table_unref (self->exits);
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

/* @part is on the thread's clock, which read @start's at @place's time. */
static void
add_part_of_start (Place place,
                   const StkSamplerStartMessage *start,
                   StkStretch part,
                   StkStackId stack)
{
  gint64 clock_ns = limit_duration (start->clock_ns, place.time_ns);
  gint64 kernel_ns = part.weight_ns;

  /* Perf has sampled the rest. */
  if (part.weight_ns >= MIN_SPLIT_NS && start->kernel_ns < (guint64) clock_ns)
    kernel_ns = (gint64) ((double) kernel_ns * (double) start->kernel_ns / (double) clock_ns);

  place.time_ns = MAX (place.time_ns - (clock_ns - part.end_ns), 0);
  if (kernel_ns < part.weight_ns)
    add_share (&place, (StkShare){ stack, part.weight_ns - kernel_ns, FALSE });
  if (kernel_ns > 0)
    add_share (&place, (StkShare){ stack, kernel_ns, TRUE });
}

/* Of the time since the thread's clock read @from_ns, the first part belongs to the call that
 * started it, the next to the loader, and the last to the agent.
 */
static void
place_start (Sampler *self,
             Place place,
             const StkSamplerStartMessage *start,
             gint64 from_ns,
             StkStackId root)
{
  const Call *slot = &self->calls[start->cause.call % N_CALLS];
  StkStackId call = slot->key == start->cause.call ? slot->stack : 0;
  gint64 clock_ns = limit_duration (start->clock_ns, place.time_ns);
  gint64 agent_ns =
      start->agent_start_ns != 0 ? limit_duration (start->agent_start_ns, clock_ns) : clock_ns;
  gint64 loader_ns = call != 0 ? limit_duration (start->cause.until_ns, clock_ns) : 0;

  if (clock_ns <= from_ns
      || clock_ns - from_ns >= (start->header.value == STK_SAMPLER_NEW_PROGRAM ? STK_MAX_LOADING_NS
                                                                               : MAX_START_NS))
    return;

  agent_ns = CLAMP (agent_ns, from_ns, clock_ns);
  loader_ns = root != 0 ? CLAMP (loader_ns, from_ns, agent_ns) : agent_ns;

  /* The last stack stays the thread's own until its first sample. */
  add_part_of_start (place, start, stk_stretch_between (agent_ns, clock_ns),
                     push_label (self, root != 0 ? root : call, STK_NAME_OVERHEAD));
  add_part_of_start (place, start, stk_stretch_between (from_ns, loader_ns),
                     push_label (self, call, STK_NAME_START_UP));
  add_part_of_start (place, start, stk_stretch_between (loader_ns, agent_ns),
                     push_label (self, root, STK_NAME_START_UP));
}

static void
handle_start (Sampler *self, StkSender *sender, const StkSamplerStartMessage *start, gint64 time_ns)
{
  Thread *thread = g_new0 (Thread, 1);
  StkStackId root = stk_image_find_stack (sender->image, start->root).stack;
  gpointer exec_clock_us = NULL;

  thread->owner = sender;
  thread->creator = stk_image_find_stack (sender->image, start->creator).stack;
  thread->is_program = start->header.value == STK_SAMPLER_NEW_PROGRAM;
  thread->root = thread->is_program ? 0 : root;
  g_hash_table_insert (self->threads, GUINT_TO_POINTER (sender->thread), thread);
  self->control->n_timers = g_hash_table_size (self->threads);

  if (sender->tid == sender->image->pid)
    g_hash_table_steal_extended (self->exec_clocks, GINT_TO_POINTER (sender->tid), NULL,
                                 &exec_clock_us);
  if (start->header.value != STK_SAMPLER_RUNNING)
    place_start (self, (Place){ self->session, sender->thread, time_ns }, start,
                 thread->is_program * (gint64) GPOINTER_TO_SIZE (exec_clock_us) * 1000, root);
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

/* Of many short processes, only some send the stack. */
static StkStackId
find_exit (Sampler *self, const char *family, StkStackId sent)
{
  if (sent == 0)
    return GPOINTER_TO_UINT (g_hash_table_lookup (self->exits, family));

  if (g_hash_table_size (self->exits) >= MAX_EXITS)
    g_hash_table_remove_all (self->exits);
  g_hash_table_insert (self->exits, g_strdup (family), GUINT_TO_POINTER (sent));
  return sent;
}

static void
handle_stop (Sampler *self, StkSender *sender, const StkSamplerStopMessage *stop, gint64 time_ns)
{
  StkTrackedThread *tracked =
      stk_tasks_lookup_row_at (stk_session_get_tasks (self->session), sender->thread, time_ns);
  Thread *thread = find_thread (self, sender);
  gint64 clock_ns = limit_duration (stop->clock_ns, time_ns);
  g_autofree char *family = g_strdup_printf (
      "%u %d %u %.*s", thread != NULL ? thread->creator : 0, thread != NULL && thread->is_program,
      stop->header.value, (int) sizeof stop->name, stop->name);

  if (thread != NULL)
    {
      stk_last_runs_share (self->last_runs, family, &thread->life,
                           limit_duration (stop->last_run_ns, time_ns), add_share,
                           &(Place){ self->session, sender->thread, time_ns });
      thread->life.first = (StkShare){ 0 };
    }

  if (stop->header.value == STK_SAMPLER_EXECUTES)
    g_hash_table_insert (self->exec_clocks, GINT_TO_POINTER (sender->image->pid),
                         GSIZE_TO_POINTER (clock_ns / 1000));
  else if (tracked != NULL && stop->header.value == STK_SAMPLER_PROCESS_ENDS)
    tracked->process->exit =
        (StkExit){ time_ns, find_exit (self, family,
                                       stk_image_find_stack (sender->image, stop->exit).stack) };
  else if (tracked != NULL)
    tracked->account->exit = (StkExit){ time_ns, thread != NULL ? thread->root : 0 };
  stk_session_report_cpu_clock (self->session, sender->thread, time_ns, clock_ns);
}

static void
handle_trouble (Sampler *self, StkSamplerTrouble trouble)
{
  stk_session_get_rules (self->session)->totals->is_timer_forbidden |=
      trouble == STK_SAMPLER_SANDBOXED;
  if (!stk_session_has_perf (self->session))
    stk_builder_add_notice (self->builder, troubles[trouble].kind, _ (troubles[trouble].text),
                            _ (troubles[trouble].remedy));
}

static void
sampler_handle (gpointer data, StkSender *sender, const StkMessage *message, gint64 time_ns)
{
  const StkSamplerStartMessage *start = STK_MESSAGE_AS (StkSamplerStartMessage, message);
  const StkSampleMessage *sample = STK_MESSAGE_AS (StkSampleMessage, message);
  const StkSamplerStopMessage *stop = STK_MESSAGE_AS (StkSamplerStopMessage, message);
  const StkSamplerCallMessage *call = STK_MESSAGE_AS (StkSamplerCallMessage, message);
  Sampler *self = data;

  if (message->kind == STK_MESSAGE_SAMPLE && sample != NULL)
    handle_sample (self, sender, sample, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_START && start != NULL)
    handle_start (self, sender, start, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_STOP && stop != NULL)
    handle_stop (self, sender, stop, time_ns);
  else if (message->kind == STK_MESSAGE_SAMPLER_CALL && call != NULL)
    self->calls[call->call % N_CALLS] =
        (Call){ call->call, stk_image_find_stack (sender->image, call->call).stack };
  else if (message->kind == STK_MESSAGE_SAMPLER_TROUBLE && message->value < STK_N_SAMPLER_TROUBLES)
    handle_trouble (self, message->value);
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
