/* What the wrappers of system() and popen() share with those of exec. */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  StkExecKind kind;
  uint64_t saved[STK_N_FEATURES];
} StkExecAttempt;

/* These tell the features and the recorder. The second is for a call that has returned. */
void stk_exec_begin_attempt (StkExecAttempt *self, bool is_spawn);
void stk_exec_end_attempt (const StkExecAttempt *self);

/* With the program's own environment. A refusal is reported. */
bool stk_exec_can_hand_over_to (const char *path);

/* The entry for LD_PRELOAD: the agent, and then @users, which may be NULL. */
size_t stk_exec_measure_preload (const char *users);
char *stk_exec_write_preload (char *entry, const char *users);

#pragma GCC visibility pop
