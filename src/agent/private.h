/* What the files of the agent's base need of each other. */
#pragma once

#include "agent/agent.h"
#include "unwind/unwind.h"

#pragma GCC visibility push(hidden)

#define STK_SCRATCH_SIZE ((size_t) 16384)
#define STK_MAX_FRAMES ((uint32_t) (STK_SCRATCH_SIZE / sizeof (uint64_t)))
#define STK_PRELOAD_PREFIX "LD_PRELOAD="

#define STK_HAS_HOOK(id, hook) (stk_agent_hooks[id] != NULL && stk_agent_hooks[id]->hook != NULL)

#define STK_RUN_HOOKS(hook, writer)                                                                \
  for (int id = 0; id < STK_N_FEATURES; id++)                                                      \
    if (STK_HAS_HOOK (id, hook))                                                                   \
  stk_agent_hooks[id]->hook (writer)

/* Of the features that the recorder asked for. */
extern const StkAgentHooks *stk_agent_hooks[STK_N_FEATURES];
extern uint64_t stk_agent_pid_namespace;

/* agent.c */
bool stk_agent_check_recorder (void);
/* Stops recording in this process and all that it starts. @reason is an StkRefusal. */
void stk_agent_withdraw (StkWriter *writer, uint32_t reason);
void stk_agent_begin_image (StkWriter *writer, bool is_fork);

/* memory.c: blocks of STK_SCRATCH_SIZE, not zeroed. */
void *stk_scratch_take (void);
void stk_scratch_give (void *scratch);

/* environment.c */
typedef struct
{
  const char *agent_path;
  char variable[64]; /* NAME=VALUE */
  int segment;
  uint64_t cookie;
} StkHandover;

extern StkHandover stk_handover;

/* @prefix is a name with its "=". Returns the value. */
const char *stk_environment_get (char *const *environment, const char *prefix);
bool stk_environment_read_handover (void);
void stk_environment_hide_handover (void);
/* Returns the end of the digits. */
char *stk_format_number (char *text, uint64_t number, unsigned base);

/* threads.c, exec.c, shell.c */
void stk_threads_resolve (void);
void stk_threads_start (void);
void stk_exec_resolve (void);
void stk_exec_thread_exit (void);
void stk_shell_resolve (void);

/* sandbox.c */
void stk_sandbox_resolve (void);
/* Whether an agent may start in a new program, where it knows nothing of the inherited filters. */
bool stk_sandbox_spares_new_agent (void);

/* modules.c */
void stk_modules_resolve (void);
void stk_modules_fork_child (void);
const char *stk_modules_get_own_path (void);
/* Changes whenever an address may have come to mean other code. */
uint64_t stk_modules_get_generation (void);
bool stk_modules_find_code (void *user_data, uint64_t address, StkUnwindModule *module);

/* stacks.c: a lossy set of what the recorder has been told. */
uint64_t stk_told_get_salt (void);
bool stk_told_contains (uint64_t key);
void stk_told_add (uint64_t key);

static inline uint64_t
stk_mix (uint64_t state, uint64_t word)
{
  unsigned __int128 product = (unsigned __int128) (state ^ word) * 0x9e3779b97f4a7c15U;

  return (uint64_t) product ^ (uint64_t) (product >> 64);
}

#pragma GCC visibility pop
