/* libc starts the shell for system() and popen() by a call that can't be wrapped, and with the
 * program's environment. So that shell is told to make way for one that has the agent.
 */
#include "agent/environment.h"
#include "agent/exec.h"
#include "agent/sampler/causes.h"

#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHELL_PATH "/bin/sh"
/* The kernel's limit for one argument. */
#define MAX_COMMAND_SIZE (32 * stk_arch_get_page_size ())

typedef struct
{
  const char *command;
  char *pages;
  size_t size;
} ShellCall;

static struct
{
  __typeof__ (system) *system;
  __typeof__ (popen) *popen;
} real;

static void
resolve (void)
{
  STK_RESOLVE (real, system);
  STK_RESOLVE (real, popen);
}

static char *
append_quoted (char *end, const char *text)
{
  end = stpcpy (end, " '");
  for (; *text != '\0'; text++)
    if (*text == '\'')
      end = stpcpy (end, "'\\''");
    else
      *end++ = *text;
  return stpcpy (end, "'");
}

static void
wrap_command (ShellCall *self, const char *agent, StkStartCause cause)
{
  const char *users = stk_environment_get (environ, STK_PRELOAD_PREFIX);
  char *preload =
      stk_exec_write_preload (alloca (stk_exec_measure_preload (agent, users)), agent, users);
  char *end;

  self->size = 4 * (strlen (self->command) + strlen (preload)) + STK_HANDOVER_SIZE + 256;
  self->pages = stk_agent_map (self->size);
  if (self->pages == NULL)
    return;

  end = append_quoted (stpcpy (self->pages, "export"), preload);
  end = append_quoted (end, stk_environment_write_handover (alloca (STK_HANDOVER_SIZE), cause));
  end = append_quoted (stpcpy (end, "; exec " SHELL_PATH " -c"), self->command);
  end = stpcpy (end, " sh");
  if ((size_t) (end - self->pages) < MAX_COMMAND_SIZE)
    self->command = self->pages;
}

static void
begin_shell_call (ShellCall *self, const char *command, const void *function)
{
  const char *agent;

  *self = (ShellCall){ .command = command };
  /* Whether a leading sign is an option depends on the version of libc. */
  if (command != NULL && command[0] != '-' && command[0] != '+'
      && (agent = stk_exec_choose_agent (SHELL_PATH)) != NULL)
    wrap_command (self, agent, stk_causes_find_for_spawn (function));
}

static void
end_shell_call (ShellCall *self)
{
  if (self->pages != NULL)
    stk_agent_unmap (self->pages, self->size);
}

STK_EXPORT int
system (const char *command)
{
  ShellCall call;
  int status;

  stk_agent_start ();
  begin_shell_call (&call, command, real.system);
  status = real.system (call.command);
  end_shell_call (&call);
  return status;
}

STK_EXPORT FILE *
popen (const char *command, const char *modes)
{
  ShellCall call;
  FILE *stream;

  stk_agent_start ();
  begin_shell_call (&call, command, real.popen);
  stream = real.popen (call.command, modes);
  end_shell_call (&call);
  return stream;
}

const StkAgentHooks stk_shell_hooks = {
  .resolve = resolve,
};
