/* Scenes that install seccomp filters, which kill for a call that the program itself never makes.
 */
#include "scenes.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_STEPS 64
#define LIST(...) ((const int[]){ __VA_ARGS__, -1 })

static atomic_int stage;

SITE void
allocate_in_sandbox (void)
{
  keep (malloc (10));
}

/* Long enough for several ticks, with no system call. */
SITE void
work_in_sandbox (void)
{
  allocate_in_sandbox ();
  for (volatile int i = 0; i < 30000000; i++)
    continue;
}

/* The number goes by way of the scratch memory and some arithmetic, as in a generated filter. */
static void
install (const int *numbers, unsigned if_listed, unsigned otherwise, int flags)
{
  struct sock_filter steps[MAX_STEPS] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_STMT (BPF_ALU | BPF_LSH | BPF_K, 1),
    BPF_STMT (BPF_ST, 3),
    BPF_STMT (BPF_LD | BPF_IMM, 1),
    BPF_STMT (BPF_LDX | BPF_MEM, 3),
    BPF_STMT (BPF_ALU | BPF_OR | BPF_X, 0),
  };
  struct sock_fprog program = { 6, steps };

  for (; *numbers >= 0; numbers++)
    {
      steps[program.len++] =
          (struct sock_filter) BPF_JUMP (BPF_JMP | BPF_JEQ, 2 * *numbers + 1, 0, 1);
      steps[program.len++] = (struct sock_filter) BPF_STMT (BPF_RET, if_listed);
    }
  steps[program.len++] = (struct sock_filter) BPF_STMT (BPF_RET, otherwise);

  CHECK (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK (syscall (SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1 && errno == EFAULT);
  CHECK (syscall (SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
  if (flags != 0)
    CHECK (syscall (SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
  else
    CHECK (prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void *
work_later (void *unused)
{
  free (keep (malloc (1)));
  for (stage = 1; stage != 2;)
    continue;
  work_in_sandbox ();
  for (stage = 3; stage == 3;)
    continue;
  return NULL;
}

/* Another thread is running when the filter comes. */
static void
play_allow_little (char **unused)
{
  pthread_t thread;

  CHECK (pthread_create (&thread, NULL, work_later, NULL) == 0);
  while (stage != 1)
    usleep (1000);
  free (keep (malloc (1)));
  install (LIST (SYS_write, SYS_exit_group), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS,
           SECCOMP_FILTER_FLAG_TSYNC);
  stage = 2;
  work_in_sandbox ();
  while (stage != 3)
    continue;
}

static void
play_strict (char **unused)
{
  pid_t pid = fork ();
  int status;

  /* This mode can't follow a filter, such as a container's. */
  if (pid == 0)
    {
      free (keep (malloc (1)));
      CHECK (prctl (PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0 || errno == EINVAL);
      work_in_sandbox ();
      syscall (SYS_exit, 0);
    }
  CHECK (waitpid (pid, &status, 0) == pid && status == 0);
}

static void *
work_in_thread (void *unused)
{
  work_in_sandbox ();
  return NULL;
}

/* The agent can do without these. Three blocks are allocated. */
static void
play_forbid_some (char **unused)
{
  int ends[2];
  pthread_t thread;
  int status;
  pid_t pid;

  install (LIST (SYS_readlinkat, SYS_newfstatat, SYS_getppid, SYS_prctl, SYS_nanosleep,
                 SYS_getpeername, SYS_getsockopt),
           SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW, 0);
  CHECK (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write (ends[0], "x", 1) == 1);
  work_in_sandbox ();
  CHECK (pthread_create (&thread, NULL, work_in_thread, NULL) == 0);
  pthread_join (thread, NULL);
  if ((pid = fork ()) == 0)
    {
      allocate_in_sandbox ();
      exit (0);
    }
  CHECK (waitpid (pid, &status, 0) == pid && status == 0);
}

static void
play_forbid_signals (char **unused)
{
  install (LIST (SYS_rt_sigreturn), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0);
  work_in_sandbox ();
}

/* As a service manager does. */
static void
play_forbid_and_exec (char **unused)
{
  install (LIST (SYS_shmat), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0);
  execl ("/bin/true", "true", NULL);
  abort ();
}

const Scene sandbox_scenes[] = {
  { "allow-little", play_allow_little },       { "strict", play_strict },
  { "forbid-some", play_forbid_some },         { "forbid-signals", play_forbid_signals },
  { "forbid-and-exec", play_forbid_and_exec }, { NULL },
};
