/* How long a thread ran, slept or was preempted is measured; where it did so is only sampled. The
 * ledger joins the two, and writes sample rows that add up to the thread's lifetime.
 *
 * Measured CPU time is a credit that each sample draws on, and what no sample
 * claims is written as kernel or unknown time. A sleep whose stack was not probed goes to a caught
 * sleep of about the same length: the next one or, if none comes soon, the last.
 */
#pragma once

#include "profile/builder.h"

#define STK_SLEEP_CLASSES 12

typedef enum
{
  STK_SAMPLING_EVERYWHERE,
  STK_SAMPLING_USER_ONLY, /* samples that fall in the kernel never arrive */
  STK_SAMPLING_DELAYED,   /* samples bring their own weights, and may trail the measurements */
} StkSampling;

typedef struct
{
  gint64 run_ns;
  gint64 stackless_ns; /* of that */
} StkLedgerTotals;

/* The same for all threads of a recording. */
typedef struct
{
  StkBuilder *builder;
  StkLedgerTotals *totals;
  StkSampling sampling;
  gint64 period_ns;
  gboolean records_cpu;
  gboolean records_waits;
} StkLedgerRules;

/* @weight_ns of time, somewhere in [start_ns, end_ns). */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  gint64 weight_ns;
} StkStretch;

/* Where and why a thread sleeps. A stack of 0 is unknown. */
typedef struct
{
  StkStackId stack;
  StkThreadState state;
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
  gboolean has_lost_samples;
  gboolean has_timer; /* delayed samples will cover its time, however long a system call takes */
  StkStackId last_stack;
  StkStackId last_whole_stack;
  StkStretch preempted;
  StkStackId last_probed_stack;
  guint n_probed_in_a_row;
  StkSleepClass sleeps[STK_SLEEP_CLASSES]; /* each twice as long as the one before */
} StkLedger;

typedef struct
{
  gint64 time_ns;
  gint64 weight_ns; /* for STK_SAMPLING_DELAYED */
  StkStackId stack;
  StkStackId user_stack; /* the same, less any kernel frames */
  gboolean is_cut;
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

void stk_ledger_add_sample (StkLedger *self, const StkCpuSample *sample);
/* Claims running for @stack, as a sample would, but counts as none. */
void stk_ledger_place_run (StkLedger *self, StkStretch run, StkStackId stack);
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

/* The stacks so far belong to a program that is gone. */
void stk_ledger_see_exec (StkLedger *self);

/* Writes what has waited too long for a stack. */
void stk_ledger_flush (StkLedger *self, gint64 now_ns);
/* Writes everything. */
void stk_ledger_close (StkLedger *self);
