/* "Waiting for a pipe or socket" doesn't say which. The arguments of a sleeping thread's system
 * call do, and /proc names them: the file, the peer, the thread, the process at a pipe's other end.
 *
 * Another host's address is kept only with whole command lines, as it could identify somebody.
 */
#pragma once

#include "base/procfs.h"
#include "record/session/session.h"
#include "record/time/ledger.h"

/* Fills in what @site, which has its state, is on. Returns TRUE for a pipe or a file lock whose
 * other party was not found.
 */
gboolean stk_wait_subject_find (StkSession *session,
                                const StkTrackedThread *thread,
                                const StkSystemCall *call,
                                StkSleepSite *site);
