/* The session as the recorder and the keeper of tasks see it. */
#pragma once

#include "record/session/session.h"
#include "record/session/tasks-private.h"

/* The most that is read of a sleeping thread's stack. */
#define STK_STACK_BUFFER_SIZE ((gsize) 1 << 20)

/* @options must outlive the session. */
StkSession *stk_session_new (const StkRecordOptions *options);
void stk_session_free (StkSession *self);

/* Who runs the command. */
void stk_session_set_user (StkSession *self, uid_t uid);
void stk_session_start_clock (StkSession *self);

void stk_session_read_command_line (StkSession *self, StkTrackedProcess *process);

/* Says how CPU samples will arrive. Perf is in use unless they are delayed. */
void stk_session_set_sampling (StkSession *self, StkSampling sampling, gint64 period_ns);
const StkLedgerRules *stk_session_get_rules (StkSession *self);

StkStackId stk_session_unwind (StkSession *self,
                               const StkTrackedThread *thread,
                               gint64 time_ns,
                               const StkUnwindRegisters *registers,
                               const StkUnwindStack *bytes,
                               StkUnwindResult *result);
guint8 *stk_session_get_stack_buffer (StkSession *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSession, stk_session_free)
