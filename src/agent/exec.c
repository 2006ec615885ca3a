#include "agent/exec.h"

#include "agent/environment.h"
#include "agent/heap/pause.h"
#include "agent/sampler/causes.h"
#include "agent/sandbox.h"
#include "protocol/target.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#define MAX_SIZE_ON_STACK 1024

typedef enum
{
  CALL_EXECVE,
  CALL_EXECVPE,
  CALL_RAW_EXECVE,
  CALL_EXECVEAT,
  CALL_FEXECVE,
  CALL_SPAWN,
  CALL_SPAWNP,
} CallKind;

typedef struct
{
  CallKind kind;
  const char *path;
  char *const *arguments;
  char *const *environment;
  int fd;
  int flags;
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
  bool is_old_spawn; /* before glibc 2.15, a file without "#!" went to the shell */
} Call;

typedef struct
{
  void *start;
  size_t size;
} Pages;

/* What a child of vfork has left in this process by a successful exec. */
static STK_THREAD_LOCAL Pages left_behind;

static struct
{
  __typeof__ (execve) *execve;
  __typeof__ (execvpe) *execvpe;
  __typeof__ (fexecve) *fexecve;
  __typeof__ (posix_spawn) *spawn[2][2]; /* by whether it searches, and whether it is old */
} real;

static void
resolve (void)
{
  STK_RESOLVE (real, execve);
  STK_RESOLVE (real, execvpe);
  STK_RESOLVE (real, fexecve);
  for (int searches = 0; searches < 2; searches++)
    {
      const char *name = searches ? "posix_spawnp" : "posix_spawn";

      real.spawn[searches][false] = stk_agent_find_next (name, NULL);
      real.spawn[searches][true] = stk_agent_find_next (name, STK_ARCH_FIRST_GLIBC);
    }
}

static void
tell_recorder (uint16_t kind, uint32_t value, const char *text)
{
  StkWriter *writer = stk_agent_enter_nested ();

  if (writer == NULL)
    return;
  stk_writer_send_simple (writer, kind, value, text);
  stk_agent_leave (writer);
}

/* Returns whether the call is to replace this process's program. */
static bool
announce_exec (void)
{
  StkWriter *writer = stk_agent_enter_nested ();
  /* Entering has noticed any fork, so only a child of vfork still has another pid. */
  bool is_replacing = stk_agent.pid == stk_syscall (SYS_getpid);

  if (writer == NULL)
    return false;
  if (is_replacing)
    {
      STK_RUN_HOOKS (before_exec, writer);
      if (!stk_writer_send_simple (writer, STK_MESSAGE_EXEC, 0, NULL))
        stk_agent_note_unseen_frees (0);
    }
  stk_agent_leave (writer);
  return is_replacing;
}

/* If the loader can't open the agent, it complains on the program's standard error. */
static bool
can_open (const char *path)
{
  long fd = path != NULL ? stk_syscall (SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;

  if (fd >= 0)
    stk_syscall (SYS_close, fd);
  return fd >= 0;
}

static StkRefusal
check_reach (bool has_whole_libc, const char **agent)
{
  struct shmid_ds status = { 0 };
  uid_t uid = stk_syscall (SYS_getuid);
  StkLimitExcess excess;

  if (!stk_sandbox_spares_new_agent ())
    return STK_REFUSAL_SANDBOXED;
  if (!stk_limits_hand_over (&excess))
    return STK_REFUSAL_LITTLE_MEMORY;
  if (uid != stk_agent.region->uid && uid != 0)
    return STK_REFUSAL_OTHER_USER;
  if (stk_syscall (SYS_shmctl, stk_handover.segment, IPC_STAT, &status) != 0)
    return STK_REFUSAL_UNREACHABLE;

  *agent = stk_handover.lean_agent_path;
  if (has_whole_libc && can_open (*agent))
    return STK_REFUSAL_NONE;
  *agent = stk_handover.full_agent_path;
  return can_open (*agent) ? STK_REFUSAL_NONE : STK_REFUSAL_UNREACHABLE;
}

/* No more stack than libc's own search takes. */
static size_t
measure_search (const char *name, const char *search_path)
{
  size_t size =
      strlen (name) + 2 + (search_path != NULL ? strlen (search_path) : sizeof "/usr/bin");

  return size < PATH_MAX ? size : PATH_MAX;
}

/* Not inlined, so that its buffer and the new environment are not on the stack together. */
static __attribute__ ((noinline)) StkRefusal
find_refusal (const Call *call, const char **agent)
{
  bool has_whole_libc = false;
  const char *path = call->path;
  char fd_path[32];
  StkRefusal refusal;

  /* The variable is there if the program is a recorder itself, or the agent is still starting. */
  if (!stk_agent_check_recorder ()
      || (call->environment != NULL && !stk_agent_is_readable ((uintptr_t) call->environment))
      || stk_environment_get (call->environment, STK_AGENT_VARIABLE "=") != NULL
      || !stk_agent_is_readable ((uintptr_t) path))
    return STK_REFUSAL_UNREACHABLE;

  if (call->kind == CALL_EXECVPE || call->kind == CALL_SPAWNP)
    {
      const char *search_path = stk_environment_get (environ, "PATH=");
      size_t size = measure_search (path, search_path);
      char *found = alloca (size);

      if (!stk_target_find (path, search_path, found, size))
        return STK_REFUSAL_NOT_FOUND;
      path = found;
    }
  else if (path[0] == '\0' && call->fd >= 0)
    {
      stk_format_number (stpcpy (fd_path, "/proc/self/fd/"), call->fd, 10);
      path = fd_path;
    }

  refusal = stk_target_inspect (call->kind == CALL_EXECVEAT ? call->fd : AT_FDCWD, path,
                                stk_environment_get (call->environment, STK_PRELOAD_PREFIX),
                                &has_whole_libc);
  if (refusal == STK_REFUSAL_NONE)
    refusal = check_reach (has_whole_libc, agent);
  if (refusal != STK_REFUSAL_NONE && refusal != STK_REFUSAL_NOT_FOUND)
    {
      const char *slash = strrchr (path, '/');

      tell_recorder (STK_MESSAGE_REFUSAL, refusal, slash != NULL ? slash + 1 : path);
    }
  return refusal;
}

const char *
stk_exec_choose_agent (const char *path)
{
  const char *agent = NULL;

  return find_refusal (&(Call){ CALL_SPAWN, path, NULL, environ, -1 }, &agent) == STK_REFUSAL_NONE
             ? agent
             : NULL;
}

static int
call_real (const Call *call, char *const *environment)
{
  switch (call->kind)
    {
    case CALL_EXECVE:
      return real.execve (call->path, call->arguments, environment);
    case CALL_EXECVPE:
      return real.execvpe (call->path, call->arguments, environment);
    case CALL_FEXECVE:
      return real.fexecve (call->fd, call->arguments, environment);
    case CALL_RAW_EXECVE:
      errno = (int) -stk_syscall6 (SYS_execve, (long) call->path, (long) call->arguments,
                                   (long) environment, 0, 0, 0);
      return -1;
    case CALL_EXECVEAT:
      errno = (int) -stk_syscall6 (SYS_execveat, call->fd, (long) call->path,
                                   (long) call->arguments, (long) environment, call->flags, 0);
      return -1;
    default:
      return real.spawn[call->kind == CALL_SPAWNP][call->is_old_spawn](
          call->pid, call->path, call->actions, call->attributes, call->arguments, environment);
    }
}

static int
attempt_call (const Call *call, char *const *environment)
{
  bool is_replacing = call->kind < CALL_SPAWN && announce_exec ();
  int result;

  if (!is_replacing)
    return call_real (call, environment);

  stk_pause_begin_exec ();
  result = call_real (call, environment);
  stk_pause_end_exec ();
  tell_recorder (STK_MESSAGE_EXEC_FAILED, 0, NULL);
  return result;
}

size_t
stk_exec_measure_preload (const char *agent, const char *users)
{
  return sizeof STK_PRELOAD_PREFIX + strlen (agent) + (users != NULL ? 1 + strlen (users) : 0);
}

char *
stk_exec_write_preload (char *entry, const char *agent, const char *users)
{
  char *end = stpcpy (stpcpy (entry, STK_PRELOAD_PREFIX), agent);

  if (users != NULL)
    stpcpy (stpcpy (end, ":"), users);
  return entry;
}

/* @memory has room for @n variables, the three pointers after them, and the text of two. */
static char *const *
build_environment (void *memory,
                   char *const *original,
                   size_t n,
                   const char *agent,
                   const char *users,
                   StkStartCause cause)
{
  char **environment = memory;
  char *handover = stk_environment_write_handover ((char *) (environment + n + 3), cause);
  char *preload = stk_exec_write_preload (handover + STK_HANDOVER_SIZE, agent, users);

  for (size_t i = 0; i < n; i++)
    environment[i] = original[i] + strlen (STK_PRELOAD_PREFIX) == users ? preload : original[i];
  if (users == NULL)
    environment[n++] = preload;
  environment[n++] = handover;
  environment[n] = NULL;
  return environment;
}

static void
release_pages (Pages *pages)
{
  if (pages->start != NULL)
    stk_agent_unmap (pages->start, pages->size);
  *pages = (Pages){ 0 };
}

static void
thread_exit (StkWriter *writer)
{
  release_pages (&left_behind);
}

static __attribute__ ((noinline)) int
attempt_call_with_agent (const Call *call, const char *agent, StkStartCause cause)
{
  const char *users = stk_environment_get (call->environment, STK_PRELOAD_PREFIX);
  Pages own_pages = { 0 };
  Pages *pages = &own_pages;
  size_t n = 0;
  size_t size;
  int result;

  while (call->environment != NULL && call->environment[n] != NULL)
    n++;
  size = (n + 3) * sizeof (char *) + STK_HANDOVER_SIZE + stk_exec_measure_preload (agent, users);
  if (size <= MAX_SIZE_ON_STACK)
    return attempt_call (
        call, build_environment (alloca (size), call->environment, n, agent, users, cause));

  if (stk_agent.pid != stk_syscall (SYS_getpid))
    pages = &left_behind;
  release_pages (pages);
  *pages = (Pages){ stk_agent_map (size), size };
  if (pages->start == NULL)
    return attempt_call (call, call->environment);

  result = attempt_call (
      call, build_environment (pages->start, call->environment, n, agent, users, cause));
  release_pages (pages);
  return result;
}

/* The program gets the limits that it was meant to have. */
static int
attempt_call_alone (const Call *call)
{
  int result;

  if (call->kind < CALL_SPAWN)
    stk_limits_restore (0);
  result = attempt_call (call, call->environment);
  if (call->kind >= CALL_SPAWN && result == 0 && call->pid != NULL)
    stk_limits_restore (*call->pid);
  else if (!stk_agent_is_vfork_child ())
    stk_limits_resume ();
  return result;
}

static StkStartCause
find_cause (const Call *call)
{
  if (call->kind < CALL_SPAWN)
    return stk_causes_find_for_exec (real.execve);
  return stk_causes_find_for_spawn (real.spawn[call->kind == CALL_SPAWNP][call->is_old_spawn]);
}

static int
follow (const Call *call)
{
  const char *agent = NULL;
  StkRefusal refusal;

  stk_agent_start ();
  if (stk_agent.region == NULL)
    return call_real (call, call->environment);

  refusal = find_refusal (call, &agent);
  if (refusal == STK_REFUSAL_NOT_FOUND)
    return attempt_call (call, call->environment);
  if (refusal == STK_REFUSAL_NONE)
    {
      int result = attempt_call_with_agent (call, agent, find_cause (call));

      /* The agent's variables may be just what takes the arguments over the kernel's limit. */
      if ((call->kind >= CALL_SPAWN ? result : errno) != E2BIG)
        return result;
    }
  return attempt_call_alone (call);
}

STK_EXPORT int
execve (const char *path, char *const argv[], char *const envp[])
{
  return follow (&(Call){ CALL_EXECVE, path, argv, envp, -1 });
}

STK_EXPORT int
execv (const char *path, char *const argv[])
{
  return follow (&(Call){ CALL_EXECVE, path, argv, environ, -1 });
}

STK_EXPORT int
execvpe (const char *file, char *const argv[], char *const envp[])
{
  return follow (&(Call){ CALL_EXECVPE, file, argv, envp, -1 });
}

STK_EXPORT int
execvp (const char *file, char *const argv[])
{
  return follow (&(Call){ CALL_EXECVPE, file, argv, environ, -1 });
}

STK_EXPORT int
execveat (int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
  return follow (&(Call){ CALL_EXECVEAT, path, argv, envp, fd, flags });
}

STK_EXPORT int
fexecve (int fd, char *const argv[], char *const envp[])
{
  /* libc refuses a null environment here, so it has to stay null. */
  if (envp == NULL)
    {
      errno = EINVAL;
      return -1;
    }
  return follow (&(Call){ CALL_FEXECVE, "", argv, envp, fd });
}

static int
follow_list (CallKind kind, const char *path, const char *first, va_list rest, bool has_environment)
{
  char *const *environment = environ;
  size_t n = 1;
  char **arguments;
  va_list counted;

  va_copy (counted, rest);
  while (va_arg (counted, char *) != NULL)
    n++;
  va_end (counted);

  arguments = alloca ((n + 1) * sizeof *arguments);
  arguments[0] = (char *) first;
  for (size_t i = 1; i <= n; i++)
    arguments[i] = va_arg (rest, char *);
  if (has_environment)
    environment = va_arg (rest, char *const *);
  return follow (&(Call){ kind, path, arguments, environment, -1 });
}

#define DEFINE_LIST_EXEC(name, kind, path, has_environment)                                        \
  STK_EXPORT int name (const char *(path), const char *arg, ...)                                   \
  {                                                                                                \
    va_list rest;                                                                                  \
    int result;                                                                                    \
                                                                                                   \
    va_start (rest, arg);                                                                          \
    result = follow_list (kind, path, arg, rest, has_environment);                                 \
    va_end (rest);                                                                                 \
    return result;                                                                                 \
  }

DEFINE_LIST_EXEC (execl, CALL_EXECVE, path, false)
DEFINE_LIST_EXEC (execle, CALL_EXECVE, path, true)
DEFINE_LIST_EXEC (execlp, CALL_EXECVPE, file, false)

long
stk_exec_by_number (long number, long a, long b, long c, long d, long e)
{
  if (number == SYS_execve)
    return follow (&(Call){ CALL_RAW_EXECVE, (char *) a, (char **) b, (char **) c, -1 });
  return follow (&(Call){ CALL_EXECVEAT, (char *) b, (char **) c, (char **) d, (int) a, (int) e });
}

#define DEFINE_SPAWN(name, kind, is_old, version)                                                  \
  STK_EXPORT __typeof__ (posix_spawn) versioned_##name##_##is_old;                                 \
  int versioned_##name##_##is_old (                                                                \
      pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                     \
      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])                 \
  {                                                                                                \
    return follow (&(Call){ kind, path, argv, envp, -1, 0, pid, actions, attributes, is_old });    \
  }                                                                                                \
  __asm__(".symver versioned_" #name "_" #is_old "," #name version)

#if STK_ARCH_HAS_OLD_VERSIONS
DEFINE_SPAWN (posix_spawn, CALL_SPAWN, true, "@" STK_ARCH_FIRST_GLIBC);
DEFINE_SPAWN (posix_spawn, CALL_SPAWN, false, "@@GLIBC_2.15");
DEFINE_SPAWN (posix_spawnp, CALL_SPAWNP, true, "@" STK_ARCH_FIRST_GLIBC);
DEFINE_SPAWN (posix_spawnp, CALL_SPAWNP, false, "@@GLIBC_2.15");
#else
DEFINE_SPAWN (posix_spawn, CALL_SPAWN, false, "@@" STK_ARCH_FIRST_GLIBC);
DEFINE_SPAWN (posix_spawnp, CALL_SPAWNP, false, "@@" STK_ARCH_FIRST_GLIBC);
#endif

const StkAgentHooks stk_exec_hooks = {
  .resolve = resolve,
  .thread_exit = thread_exit,
};
