/* Several event sources fill one profile, and must agree on its clock, its tasks and their address
 * spaces, and count no CPU time twice. The session is what they share. For the recorder's main
 * thread only.
 */
#pragma once

#include "record/session/options.h"
#include "record/session/tasks.h"
#include "stacks/resolver.h"

typedef struct _StkSession StkSession;

const StkRecordOptions *stk_session_get_options (StkSession *self);
StkTasks *stk_session_get_tasks (StkSession *self);

/* The session tells it of forks and execs, and has it name frames before each chunk. */
StkResolver *stk_session_get_resolver (StkSession *self);

/* Each source sets the STK_DATA_ flags of what it records, and adds its own notices and losses. */
StkBuilder *stk_session_get_builder (StkSession *self);

/* Whether perf_event_open works for this recording. The first source settles it. */
gboolean stk_session_has_perf (StkSession *self);

/* Tells how much of the process's present program has been resident at most. */
void stk_session_report_peak_memory (StkSession *self, StkProcessId process, gint64 bytes);

/* Tells what a program was started with, in case it has ended unread. @text has the working folder
 * and then the arguments, each with its NUL.
 */
void stk_session_report_command_line (
    StkSession *self, pid_t pid, gint64 time_ns, const char *text, gsize size);

/* For a pid that the target gave: root looks into no process that the command's user could not. */
gboolean stk_session_may_follow (StkSession *self, pid_t pid);

/* The session's clock is the profile's: nanoseconds since the target was let go, never negative.
 * It stands at 0 until every source has started.
 */
gint64 stk_session_get_time (StkSession *self);
gint64 stk_session_convert_time (StkSession *self, guint64 clock_monotonic_ns);

/* From the source that has perf's rings to the one that wants page faults. It may be NULL. */
typedef struct _StkFaultSampler StkFaultSampler;

StkFaultSampler *stk_session_get_fault_sampler (StkSession *self);
void stk_session_set_fault_sampler (StkSession *self, StkFaultSampler *sampler);

/* Sources may have a last look at a launched command, in turn, just before it is asked to end. */
void stk_session_add_stop_hook (StkSession *self, void (*hook) (gpointer data), gpointer data);
void stk_session_remove_stop_hook (StkSession *self, gpointer data);
void stk_session_run_stop_hook (StkSession *self);

/* Says that programs will start with the agent's timer, where they can. */
void stk_session_expect_timer (StkSession *self);

/* Has samples from other sources count in place of perf's, in @process and its forks until they
 * exec. It is for an interpreter, whose own frames perf can't see.
 */
void stk_session_prefer_timer (StkSession *self, StkProcessId process);

typedef enum
{
  STK_CPU_IN_KERNEL = 1 << 0, /* the time was used there, on behalf of the stack */
  STK_CPU_INFERRED = 1 << 1,  /* the stack is known without a sample, as for a thread's start-up */
} StkCpuFlags;

/* Adds a CPU sample from a source other than perf. It places CPU time that the recorder measures
 * for the thread, so nothing counts twice: with perf, only what perf's samples leave over. The
 * source sets STK_DATA_SAMPLES; cut stacks are counted here.
 */
void stk_session_add_cpu_sample (
    StkSession *self, StkThreadId thread, gint64 time_ns, StkStackId stack, gint64 weight_ns);
void stk_session_add_cpu_time (StkSession *self,
                               StkThreadId thread,
                               gint64 time_ns,
                               StkStackId stack,
                               gint64 weight_ns,
                               StkCpuFlags flags);

/* Tells what a thread's own CPU clock read at @time_ns. Optional, but when a thread ends it saves
 * the time since the recorder last looked.
 */
void
stk_session_report_cpu_clock (StkSession *self, StkThreadId thread, gint64 time_ns, gint64 cpu_ns);
