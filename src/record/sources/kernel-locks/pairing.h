/* Pairs the kernel's contention_begin and contention_end events into waits.
 *
 * A thread's waits nest, as when an interrupt spins during a sleep, so they are paired by thread
 * and address. A mutex begins again each time that it changes between spinning and sleeping: that
 * is one wait, and a sleep if it ever slept.
 */
#pragma once

#include "record/sources/agent/locks/totals.h"

/* The flags of contention_begin. */
typedef enum
{
  STK_CONTENTION_SPIN = 1 << 0,
  STK_CONTENTION_READ = 1 << 1,
  STK_CONTENTION_WRITE = 1 << 2,
  STK_CONTENTION_RT = 1 << 3,
  STK_CONTENTION_PERCPU = 1 << 4,
  STK_CONTENTION_MUTEX = 1 << 5,
} StkContentionFlags;

typedef struct
{
  gint64 time_ns;
  guint64 address;
  guint32 tid; /* 0 for a CPU's idle task */
  guint32 cpu;
  /* Only for a beginning. */
  guint32 flags; /* StkContentionFlags */
  StkThreadId thread;
  StkStackId stack;
} StkContentionEvent;

typedef struct _StkPairing StkPairing;

StkPairing *stk_pairing_new (StkBuilder *builder, StkLockTotals *totals);
void stk_pairing_free (StkPairing *self);

/* In the order of time. An end without a beginning is ignored. */
void stk_pairing_begin (StkPairing *self, const StkContentionEvent *event);
void stk_pairing_end (StkPairing *self, const StkContentionEvent *event);
/* Events were lost, so any open wait may have ended unseen. */
void stk_pairing_forget (StkPairing *self);
/* Adds the sleeps that are still open as unfinished. */
void stk_pairing_finish (StkPairing *self, gint64 time_ns);
