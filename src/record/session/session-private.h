/* The session as the recorder sees it, and the source that follows threads from start to end. */
#pragma once

#include "base/procfs.h"
#include "record/session/session.h"
#include "record/time/ledger.h"

/* The most that is read of a sleeping thread's stack. */
#define STK_STACK_BUFFER_SIZE ((gsize) 1 << 20)

/* The flags of a tracked process. */
enum
{
  STK_PROCESS_HAS_TIMER = 1 << 0,
  STK_PROCESS_PREFERS_TIMER = 1 << 1,
  STK_PROCESS_IS_POLLED = 1 << 2, /* its script's frames are read from outside */
};

#define STK_MAX_CALLEES 64

/* In a polled process: the native frames that the interpreter had called at perf's latest sample.
 */
typedef struct
{
  gint64 time_ns;
  gint64 since_ns; /* every sample after this time had some */
  guint64 stack_pointer;
  guint count;
  guint64 addresses[STK_MAX_CALLEES]; /* innermost first */
} StkCallees;

struct _StkThreadAccount
{
  StkLedger ledger;
  StkCallees *callees; /* NULL until the thread is polled */
  StkExit exit;        /* of the thread alone */
  guint n_flushes_since_end;
  gboolean was_last_sample_cut;
  gboolean is_in_exec; /* it may not have reached its new program yet */
};

/* The source that measures each thread's time: perf or, failing that, /proc. */
typedef struct
{
  /* Accounts for the rest of the thread's time, up to @end_ns, and frees its state. */
  void (*close_thread) (gpointer data, StkTrackedThread *thread, gint64 end_ns);
  /* These may be NULL. */
  void (*report_cpu_clock) (gpointer data, StkTrackedThread *thread, gint64 time_ns, gint64 cpu_ns);
  void (*report_exec) (gpointer data, StkTrackedThread *main_thread, gint64 time_ns);
} StkThreadMonitor;

/* What time/wait-subject.c has found out, and when it may search again. */
typedef struct
{
  GHashTable *known; /* may be NULL */
  gint64 next_search_ns;
} StkSubjectCache;

StkSubjectCache *stk_session_get_subject_cache (StkSession *self);

/* @options must outlive the session. */
StkSession *stk_session_new (const StkRecordOptions *options);
void stk_session_free (StkSession *self);

/* Who runs the command. */
void stk_session_set_user (StkSession *self, uid_t uid);
void stk_session_start_clock (StkSession *self);

/* @data must last until the tasks are closed. */
void stk_session_set_monitor (StkSession *self, const StkThreadMonitor *monitor, gpointer data);
void stk_session_read_command_line (StkSession *self, StkTrackedProcess *process);

/* CPU time that a process's own clock shows to have been used by threads, or with @of_children by
 * processes, that came and went unseen.
 */
void stk_session_add_missed_time (StkSession *self,
                                  StkProcessId process,
                                  StkStretch time,
                                  gboolean of_children);

/* Says how CPU samples will arrive. Perf is in use unless they are delayed. */
void stk_session_set_sampling (StkSession *self, StkSampling sampling, gint64 period_ns);
const StkLedgerRules *stk_session_get_rules (StkSession *self);

/* From now until it is called with FALSE, perf takes no samples. */
void stk_session_pause_perf (StkSession *self, gboolean is_paused);

/* CPU time that recording has taken inside the program. */
void stk_session_add_overhead (StkSession *self, gint64 cost_ns);
gint64 stk_session_get_overhead (StkSession *self);
/* How many times rarer samples and looks should be, to stay within the budget: see overhead.h. */
guint stk_session_get_thinning (StkSession *self);
void stk_session_set_thinning (StkSession *self, guint thinning);
/* Call the first at each review that finds any sampling thinned; the second sums up that time. */
void stk_session_note_thinning (StkSession *self);
gint64 stk_session_get_thinned_time (StkSession *self);

StkStackId stk_session_unwind (StkSession *self,
                               const StkTrackedThread *thread,
                               gint64 time_ns,
                               const StkUnwindRegisters *registers,
                               const StkUnwindStack *bytes,
                               StkUnwindResult *result);
guint8 *stk_session_get_stack_buffer (StkSession *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSession, stk_session_free)
