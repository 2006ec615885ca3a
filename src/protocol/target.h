/* Preloading harms some programs, and makes the loader complain in others. This tells from a
 * program's file whether it can take the agent.
 *
 * The recorder asks before it launches a command, and the agent before each exec. Nothing here
 * allocates, locks or sets errno, so it may run after vfork.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum
{
  STK_REFUSAL_NONE,
  STK_REFUSAL_NOT_FOUND,
  STK_REFUSAL_STATIC,
  STK_REFUSAL_FOREIGN, /* another architecture or C library */
  STK_REFUSAL_PRIVILEGED,
  STK_REFUSAL_SANITIZER,
  STK_REFUSAL_OTHER_USER,
  STK_REFUSAL_UNREACHABLE, /* the agent's file or the shared memory is out of its sight */
  STK_REFUSAL_SANDBOXED,   /* by a seccomp filter */
  STK_REFUSAL_LITTLE_MEMORY,
  STK_REFUSAL_RAW_EXEC, /* it was started by a system call that the agent never saw */
  STK_REFUSAL_BARE_SANDBOX,
  STK_REFUSAL_NO_CLOCK,
  STK_REFUSAL_STATIC_GO, /* the recorder follows it from outside */
  STK_N_REFUSALS
} StkRefusal;

/* @path is relative to @folder_fd, and follows scripts to their interpreter. @preload is the
 * LD_PRELOAD that the program is to have besides the agent, or NULL.
 */
StkRefusal stk_target_check (int folder_fd, const char *path, const char *preload);
/* Also sets @has_whole_libc if the program is sure to get a glibc that needs no libpthread. */
StkRefusal
stk_target_inspect (int folder_fd, const char *path, const char *preload, bool *has_whole_libc);

/* A system call that a new agent makes unasked, with arguments that do nothing. */
typedef struct
{
  int number;
  long arguments[3];
} StkAgentCall;

/* No filter that a program inherits may kill for these. */
extern const StkAgentCall stk_agent_calls[];
extern const size_t stk_n_agent_calls;

/* Finds the file that execvp() would run. @search_path is the value of PATH, or NULL. */
bool stk_target_find (const char *name, const char *search_path, char *path, size_t path_size);
