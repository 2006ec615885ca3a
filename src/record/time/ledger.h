/* How long a thread ran, slept or was preempted is measured; where it did so is only sampled. The
 * ledger joins the two, and writes sample rows that add up to the thread's lifetime.
 *
 * Measured CPU time is a credit that each sample draws on. Perf's samples leave some of it over:
 * time in the kernel, which a user may not sample, and the whole of a thread that ends within one
 * period. The agent's timer is coarser but sees those, so its samples place what is left. They also
 * stand in for perf's where those are lost or of no use. What nothing places is written as kernel
 * or unknown time.
 *
 * A sleep whose stack was not probed goes to a probed sleep of about the same length: the next one
 * or, if none comes soon, the last.
 */
#pragma once

#include "profile/builder.h"

#define STK_SLEEP_CLASSES 12

/* CPU time before a task's timer runs, and after it has said that it ends. */
#define STK_NAME_START_UP "[start-up]"
#define STK_NAME_EXIT "[exit]"
/* The largest programs take so much CPU time to load. */
#define STK_MAX_LOADING_NS G_GINT64_CONSTANT (1000000000)

typedef enum
{
  STK_SAMPLING_EVERYWHERE,
  STK_SAMPLING_USER_ONLY, /* samples that fall in the kernel never arrive */
  STK_SAMPLING_DELAYED,   /* no perf: all samples are the timer's */
} StkSampling;

typedef struct
{
  gint64 run_ns;
  gint64 stackless_ns;        /* of that */
  gint64 kernel_ns;           /* likewise, as STK_NAME_KERNEL */
  gint64 untimed_ns;          /* likewise, in threads that have no timer */
  gint64 timer_only_ns;       /* likewise, in threads that have no use for perf's samples */
  gboolean has_unsettled_gap; /* in the kernel's records, whose running is still to be written */
  guint n_untimed_programs;
  gboolean is_timer_forbidden; /* in some threads, by a seccomp filter */

  guint64 n_samples;
  guint64 n_too_deep; /* of the cut ones */
  /* The outermost frame's module that most of the other cut ones share, if most do. */
  StkModuleId cut_module;
  guint64 cut_module_lead;
} StkLedgerTotals;

/* @weight_ns of time, somewhere in [start_ns, end_ns). */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 weight_ns;
} StkStretch;

/* The same for all threads of a recording. */
typedef struct
{
  StkBuilder *builder;
  StkLedgerTotals *totals;
  StkSampling sampling;
  gint64 period_ns;

  gboolean records_cpu;
  gboolean records_waits;
  gboolean expects_timer; /* in each program that starts */
  StkStretch perf_pause;  /* the latest time in which perf took no samples */
} StkLedgerRules;

/* Where and why a thread sleeps. A stack of 0 is unknown. */
typedef struct
{
  StkStackId stack;
  StkThreadState state;
  /* As in StkWaitSubject. */
  StkStringId on;
  StkThreadId peer;
  guint32 flags;
} StkSleepSite;

typedef struct
{
  StkStretch unprobed;
  StkSleepSite site;
  gboolean has_site;
} StkSleepClass;

/* Set the first two members, and leave the rest at zero. */
typedef struct
{
  const StkLedgerRules *rules;
  StkThreadId thread;

  StkStretch credit;
  gint64 overdue_ns; /* of the credit, what was already there at the last flush */
  gint64 run_ns;     /* in all */
  gboolean has_lost_samples;
  StkStackId last_stack;

  gboolean
      has_timer; /* its samples will cover the thread's time, however long a system call takes */
  gint64 program_start_ns; /* of the thread, or its last exec */
  gint64 timer_due_ns;     /* until then it may have one that the recorder has yet to hear of */
  gint64 timer_due_run_ns; /* likewise, by its CPU time, as a busy machine draws a start out */
  gint64 loaded_run_ns;    /* until then a new program may yet account for its start */
  GArray *timer_samples;   /* since the last flush; may be NULL */
  StkStackId last_kernel_stack;
  gint64 last_kernel_run_ns; /* run_ns at that sample */
  gint64 unplaced_ns;        /* the credit that the last flush left over */
  gint64 perf_ns;            /* what perf's samples have claimed since then */
  gint64 last_perf_ns;       /* the time of the last of those */
  StkStretch timer_only;     /* in which the timer's samples count, and perf's don't */

  StkStretch preempted;
  StkStackId last_probed_stack;
  guint n_probed_in_a_row;
  StkSleepClass sleeps[STK_SLEEP_CLASSES]; /* each twice as long as the one before */
} StkLedger;

typedef struct
{
  gint64 time_ns;
  gint64 weight_ns; /* for perf's, the most that it can stand for: its period */
  StkStackId stack;
  StkStackId user_stack; /* the same, less any kernel frames */
  gboolean is_cut;
  gboolean is_in_kernel; /* for the timer's: what it weighs was used there */

  gboolean is_inferred; /* for the timer's: it places time, but counts as no sample */
  gboolean is_too_deep; /* it is cut for its size, not for want of unwind tables */
} StkCpuSample;

static inline StkStretch
stk_stretch_between (gint64 start_ns, gint64 end_ns)
{
  return (StkStretch){ start_ns, end_ns, end_ns - start_ns };
}

static inline void
stk_stretch_extend (StkStretch *self, StkStretch more)
{
  if (self->weight_ns <= 0)
    self->start_ns = more.start_ns;
  self->end_ns = more.end_ns;
  self->weight_ns += more.weight_ns;
}

void stk_ledger_add_run (StkLedger *self, StkStretch run);
/* Takes back up to @weight_ns of running that no sample has claimed, and returns how much. */
gint64 stk_ledger_take_back_run (StkLedger *self, gint64 weight_ns);
/* Writes the running that is too much for samples to claim. */
void stk_ledger_settle (StkLedger *self);

void stk_ledger_add_perf_sample (StkLedger *self, const StkCpuSample *sample);
/* These may trail the measurements. */
void stk_ledger_add_timer_sample (StkLedger *self, const StkCpuSample *sample);

/* Whether it has a timer, or is too new to tell while all programs so far have had one. */
gboolean stk_ledger_counts_on_timer (const StkLedger *self, gint64 time_ns);
/* Has the timer's samples stand in for perf's, from @time_ns for @length_ns. Returns FALSE if the
 * thread has no timer.
 */
gboolean stk_ledger_prefer_timer (StkLedger *self, gint64 time_ns, gint64 length_ns);
/* Some of perf's samples before @time_ns are missing. */
void stk_ledger_see_loss (StkLedger *self, gint64 time_ns);

void stk_ledger_add_preemption (StkLedger *self, StkStretch wait);

/* @sleep is all or a piece of a sleep that has lasted @length_ns. Without a @site, it was not
 * probed.
 */
void stk_ledger_add_sleep (StkLedger *self,
                           StkStretch sleep,
                           gint64 length_ns,
                           const StkSleepSite *site);

/* Time off the CPU of which nothing else is known. */
void stk_ledger_add_unknown_wait (StkLedger *self, StkStretch wait);
/* Time of which only the amount of running is known. */
void stk_ledger_add_unseen (StkLedger *self, StkStretch time, gint64 run_ns);

/* The thread starts, or starts a new program. */
void stk_ledger_see_start (StkLedger *self, gint64 time_ns);
/* After that, for the first thread of a process: it may take long to get its timer. */
void stk_ledger_see_loading (StkLedger *self);

/* The thread has ended, as it or its process said at the start of @time. Running that is left over,
 * and fits in that time, went into that end, which @cause brought about, if it is not 0.
 */
void stk_ledger_see_exit (StkLedger *self, StkStretch time, StkStackId cause);

/* Writes what has waited too long for a stack. */
void stk_ledger_flush (StkLedger *self, gint64 now_ns);
/* Writes everything, and frees what the ledger holds. It may be used again. */
void stk_ledger_close (StkLedger *self);
