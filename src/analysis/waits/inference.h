/* Many wakers are never seen: the program has no agent, or libc makes the call for itself, as stdio
 * and system() do. What a wait was on, and which child ended when it did, often tells all the same.
 */
#pragma once

#include "analysis/waits/lane.h"

/* Gives waits without a waker the likely one, with STK_WAKEUP_INFERRED. The lanes' pieces are in
 * order, but don't hold the waits yet.
 */
void stk_lanes_infer_wakers (StkLane *lanes, const StkProfile *profile);

/* For a thread whose creator was not seen: @waiter (which may be 0) if that is in the right
 * process, or else that process's first thread. 0 if there is none.
 */
StkThreadId
stk_thread_infer_creator (const StkProfile *profile, StkThreadId thread, StkThreadId waiter);

/* The first thread of each process, by StkProcessId. */
const StkThreadId *stk_first_threads_get (const StkProfile *profile);

/* Then its work moves to other threads and back unseen, and its waits tell little. */
gboolean stk_thread_runs_goroutines (const StkProfile *profile, StkThreadId thread);
