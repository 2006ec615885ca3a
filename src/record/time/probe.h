/* A sleeping thread is never sampled, and a signal or ptrace would cut its system call short. So a
 * probe takes its stack from outside.
 *
 * /proc gives the system call, the stack pointer and the pc, and process_vm_readv the stack. The
 * thread may wake at any moment, so the caller must check afterwards that it has not run.
 */
#pragma once

#include "record/session/session-private.h"

typedef enum
{
  STK_PROBE_ASLEEP,
  STK_PROBE_RUNNABLE,
  STK_PROBE_ENDED,
} StkProbeOutcome;

/* What is kept for each thread. Zero bytes are a new one. */
typedef struct
{
  StkProcFile system_call;
  gsize stack_size;    /* that was enough the last time */
  gint64 copied_at_ns; /* the thread must have slept until then */
  gboolean lacks_peer;
  StkRemoteThread remote;
} StkSleepProbe;

/* Fills in @site for a sleeping thread; with an unknown stack, after a notice, if it may not be
 * read. @in_a_hurry skips the check for a stopped thread, which then shows its last system call.
 */
StkProbeOutcome stk_sleep_probe_look (StkSleepProbe *self,
                                      StkSession *session,
                                      const StkTrackedThread *thread,
                                      gboolean in_a_hurry,
                                      StkSleepSite *site);
/* Makes up for that. */
void stk_sleep_probe_check_for_stop (const StkTrackedThread *thread, StkSleepSite *site);
/* While a pipeline starts, its descriptors are on the move and its processes not all known. So a
 * sleep that goes on gets one more search for its peer. Returns FALSE until that is due.
 */
gboolean stk_sleep_probe_complete (StkSleepProbe *self,
                                   StkSession *session,
                                   const StkTrackedThread *thread,
                                   StkSleepSite *site);
void stk_sleep_probe_clear (StkSleepProbe *self);
