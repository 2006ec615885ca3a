/* The two variables that bring the agent into a program. The program never sees them: they are
 * taken out before main(), and put back for each exec.
 *
 * This works on the array itself, because shells replace getenv() and its kin with their own.
 */
#pragma once

#include "agent/rlimits.h"
#include "protocol/sampler.h"

#pragma GCC visibility push(hidden)

#define STK_PRELOAD_PREFIX "LD_PRELOAD="
#define STK_HANDOVER_SIZE 192

typedef struct
{
  const char *agent_path;
  const char *full_agent_path;
  const char *lean_agent_path; /* see STK_LEAN_AGENT_FOLDER; may be NULL */
  int segment;
  uint64_t cookie;
  StkLimitExcess excess;
  StkStartCause cause;
  int32_t pid; /* of the process that has handed over, or 0 */
  uint64_t pid_namespace;
} StkHandover;

extern StkHandover stk_handover;

/* @prefix is a name with its "=". Returns the value. */
const char *stk_environment_get (char *const *environment, const char *prefix);
bool stk_environment_read_handover (void);
void stk_environment_hide_handover (void);
/* Writes the variable for a new program into STK_HANDOVER_SIZE bytes, and returns those. */
char *stk_environment_write_handover (char *entry, StkStartCause cause);

/* Steps over the digits, and the character after them. */
uint64_t stk_parse_hexadecimal (const char **text);
/* Returns the end of the digits. */
char *stk_format_number (char *text, uint64_t number, unsigned base);

#pragma GCC visibility pop
