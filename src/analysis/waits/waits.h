/* "Waiting: 9 s" says neither for what nor for whom. This lists each place where a thread waited,
 * with what it waited on, whether that held up work, and who ended the waits from where.
 */
#pragma once

#include "analysis/waits/lane.h"

typedef struct
{
  StkThreadId thread;
  StkStackId stack; /* 0 if the waker ended, or was inferred */
  guint32 is_inferred;
  StkFunctionId function;
  gint64 count;
  gint64 wait_ns;
} StkWaker;

typedef struct
{
  StkThreadId thread;
  guint32 path;  /* StkPathId: calls from different lines of a function are one place */
  guint32 state; /* StkThreadState */
  StkStringId subject;
  StkThreadId ended; /* the thread or process whose end it waited for */
  guint32 is_timer;
  guint32 is_idle;
  StkFunctionId function;
  StkStackId stack;
  char *on; /* in words; empty if it is not known */
  gint64 count;
  gint64 wait_ns;
  GArray *wakers; /* StkWaker, the longest waits first */
} StkWaitSite;

typedef struct
{
  StkProfile *profile;
  gint64 blocked_ns;
  gint64 idle_ns;
  GArray *sites; /* StkWaitSite: the blocked ones first, each kind by time */
} StkWaitReport;

/* Fails with STK_ERROR_NO_DATA if waiting was not recorded. */
StkWaitReport *
stk_wait_report_new (const StkProfile *profile, const StkSelection *selection, GError **error);
void stk_wait_report_free (StkWaitReport *self);

/* The wait of @thread at @time_ns: a single one, or else the longest merged one, or NULL. */
const StkLaneWait *stk_wait_find (const StkProfile *profile, StkThreadId thread, gint64 time_ns);
/* What it was on, in words, or an empty string. */
char *stk_wait_describe_subject (const StkProfile *profile, const StkLaneWait *wait);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkWaitReport, stk_wait_report_free)
