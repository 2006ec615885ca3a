/* Scenes that rely on what a careless agent would break. Each checks itself. */
#include "bare-call.h"
#include "scenes.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE_SIZE ((size_t) getpagesize ())
#define WORKER_STATUS 7
#define N_VARIABLES 5000

#ifdef __x86_64__
__typeof__ (posix_spawn) old_posix_spawn;
__asm__(".symver old_posix_spawn,posix_spawn@GLIBC_2.2.5");
#endif

static char *worker[] = { NULL, (char *) "worker", NULL };
static char *many_variables[N_VARIABLES + 1];

SITE void
allocate_in_odd_place (void)
{
  keep (malloc (10));
}

static void
expect_status (pid_t pid, int expected)
{
  int status;

  CHECK (pid > 0 && waitpid (pid, &status, 0) == pid);
  CHECK (WIFEXITED (status) && WEXITSTATUS (status) == expected);
}

/* It has a guard page below. */
static stack_t
make_stack (size_t size)
{
  char *pages =
      mmap (NULL, PAGE_SIZE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  CHECK (pages != MAP_FAILED && mprotect (pages, PAGE_SIZE, PROT_NONE) == 0);
  return (stack_t){ pages + PAGE_SIZE, 0, size };
}

static void
run_on_stack (void (*function) (void), size_t size)
{
  static ucontext_t outside;
  static ucontext_t inside;

  getcontext (&inside);
  inside.uc_stack = make_stack (size);
  inside.uc_link = &outside;
  makecontext (&inside, function, 0);
  CHECK (swapcontext (&outside, &inside) == 0);
  munmap (inside.uc_stack.ss_sp, size);
}

static void
use_unset_key (void)
{
  pthread_key_t key;

  CHECK (pthread_getspecific (0) == NULL);
  CHECK (pthread_key_create (&key, NULL) == 0 && key == 0);
}

/* Runtimes look for it behind the environment. */
static void
find_auxiliary_vector (void)
{
  const Elf64_auxv_t *entry;
  char **end = environ;

  while (*end != NULL)
    end++;
  for (entry = (const Elf64_auxv_t *) (end + 1); entry->a_type != AT_PAGESZ; entry++)
    CHECK (entry->a_type != AT_NULL);
  CHECK (entry->a_un.a_val == PAGE_SIZE);
}

static void
play_first_moments (char **unused)
{
  use_unset_key ();
  find_auxiliary_vector ();
}

#ifdef __x86_64__
/* Hand-written assembly gets this wrong, and glibc's common paths bear it. */
void *call_misaligned (uintptr_t argument, void *function);
__asm__(".pushsection .text\n"
        "call_misaligned:\n"
        "  .cfi_startproc\n"
        "  call *%rsi\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".popsection");
#endif

static void
play_misaligned_stack (char **unused)
{
#ifdef __x86_64__
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

  free (keep (malloc (24)));
  call_misaligned ((uintptr_t) call_misaligned (24, malloc), free);
  call_misaligned ((uintptr_t) &mutex, pthread_mutex_lock);
  call_misaligned ((uintptr_t) &mutex, pthread_mutex_unlock);
#endif
}

static void
execute_worker (void)
{
  execve (program_path, worker, many_variables);
  _exit (1);
}

static size_t
measure_address_space (void)
{
  FILE *file = fopen ("/proc/self/statm", "r");
  char text[64] = "";

  CHECK (file != NULL && fgets (text, sizeof text, file) != NULL);
  fclose (file);
  return strtoul (text, NULL, 10) * PAGE_SIZE;
}

SITE void
start_worker_by_vfork (void)
{
  pid_t pid = vfork (); /* NOLINT: programs do it, so the agent has to bear it. */

  if (pid == 0)
    execute_worker (); /* NOLINT */
  expect_status (pid, WORKER_STATUS);
}

/* As a crash handler starts its reporter. There are 31 workers. */
static void
play_exec_on_tiny_stack (char **unused)
{
  size_t size;
  pid_t pid;

  worker[0] = program_path;
  for (int i = 0; i < N_VARIABLES; i++)
    many_variables[i] = (char *) "A=1";

  size = measure_address_space ();
  for (int i = 0; i < 30; i++)
    start_worker_by_vfork ();
  CHECK (measure_address_space () - size < 15 * sizeof many_variables);

  if ((pid = fork ()) == 0)
    run_on_stack (execute_worker, 4096);
  expect_status (pid, WORKER_STATUS);
}

/* The first argument is an executable script without "#!". There are two workers. */
static void
play_exec_edges (char **arguments)
{
  char *const *nowhere = make_stack (PAGE_SIZE).ss_sp - PAGE_SIZE;
  pid_t pid;

  worker[0] = program_path;
  CHECK (execve (program_path, worker, nowhere) == -1 && errno == EFAULT);
  CHECK (syscall (SYS_execve, nowhere, worker, NULL) == -1 && errno == EFAULT);
  CHECK (posix_spawn (&pid, arguments[0], NULL, NULL, arguments, environ) == ENOEXEC);
#ifdef __x86_64__
  CHECK (old_posix_spawn (&pid, arguments[0], NULL, NULL, arguments, environ) == 0);
  expect_status (pid, 5);
#endif

  if ((pid = fork ()) == 0)
    _exit ((int) syscall (SYS_execve, program_path, worker, environ));
  expect_status (pid, WORKER_STATUS);
  if ((pid = fork ()) == 0)
    _exit ((int) syscall (SYS_execveat, AT_FDCWD, program_path, worker, environ, 0));
  expect_status (pid, WORKER_STATUS);
}

/* As Go does it. The child lives until the capture, which is the second argument, has grown four
 * times. */
static void
play_raw_exec (char **arguments)
{
  const char *command[] = { "/bin/sleep", "100", NULL };
  long result;
  off_t size = 0;
  int capture;
  int ends[2];
  pid_t pid;

  CHECK (pipe2 (ends, O_CLOEXEC) == 0);
  if ((pid = (pid_t) syscall (SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0)
    {
      call_kernel (SYS_execve, (long) command[0], (long) command, (long) environ);
      _exit (1);
    }

  close (ends[1]);
  CHECK (read (ends[0], &result, 1) == 0);
  capture = open (arguments[1], O_RDONLY);
  for (int n_chunks = 0; capture >= 0 && n_chunks < 5; usleep (10000))
    {
      off_t old_size = size;

      size = lseek (capture, 0, SEEK_END);
      n_chunks += size != old_size;
    }
  kill (pid, SIGKILL);
}

static void
allocate_on_signal (int number)
{
  allocate_in_odd_place ();
}

static void
allocate_again_and_again (void *value)
{
  allocate_in_odd_place ();
  pthread_setspecific (*(pthread_key_t *) value, value);
}

static void *
leave_late_work (void *key)
{
  pthread_setspecific (*(pthread_key_t *) key, key);
  return NULL;
}

static void *
wait_to_be_cancelled (void *semaphore)
{
  pthread_cleanup_push ((void (*) (void *)) allocate_in_odd_place, NULL);
  sem_wait (semaphore);
  pthread_cleanup_pop (0);
  return NULL;
}

static void
run_smallest_thread (void *(*function) (void *), void *data, void *expected)
{
  pthread_attr_t attributes;
  pthread_t thread;
  void *result;

  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, PTHREAD_STACK_MIN);
  CHECK (pthread_create (&thread, &attributes, function, data) == 0);
  if (expected == PTHREAD_CANCELED)
    pthread_cancel (thread);
  CHECK (pthread_join (thread, &result) == 0 && result == expected);
}

/* It allocates 12 blocks. */
static void
play_odd_places (char **unused)
{
  stack_t signal_stack = make_stack (8 * PAGE_SIZE);
  pthread_key_t key;
  sem_t semaphore;
  pid_t pid;

  free (keep (malloc (1)));
  run_on_stack (allocate_in_odd_place, 8192);

  CHECK (sigaltstack (&signal_stack, NULL) == 0);
  sigaction (SIGUSR1,
             &(struct sigaction){ .sa_handler = allocate_on_signal, .sa_flags = SA_ONSTACK }, NULL);
  raise (SIGUSR1);

  pthread_key_create (&key, allocate_again_and_again);
  run_smallest_thread (leave_late_work, &key, NULL);
  sem_init (&semaphore, 0, 0);
  run_smallest_thread (wait_to_be_cancelled, &semaphore, PTHREAD_CANCELED);

  pthread_atfork (allocate_in_odd_place, allocate_in_odd_place, allocate_in_odd_place);
  if ((pid = fork ()) == 0)
    _exit (0);
  expect_status (pid, 0);
  atexit (allocate_in_odd_place);

  /* No /proc, no descriptors, and no memory but what it has. */
  CHECK (geteuid () != 0 || chroot ("/proc/self/fdinfo") == 0);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
  setrlimit (RLIMIT_AS, &(struct rlimit){ 0, 0 });
  errno = EDOM;
  allocate_in_odd_place ();
  CHECK (errno == EDOM);
}

static int ends[2];
static sigjmp_buf out_of_read;

static void *
block_on_pipe (void *polls)
{
  char byte;

  if (polls != NULL)
    poll (&(struct pollfd){ ends[0], POLLIN }, 1, -1);
  else
    CHECK (read (ends[0], &byte, 1) == 1);
  return NULL;
}

static void
write_byte (int unused)
{
  CHECK (write (ends[1], "x", 1) == 1);
}

static void
jump_out (int unused)
{
  siglongjmp (out_of_read, 1);
}

static void
alarm_soon (void (*handler) (int))
{
  sigaction (SIGALRM,
             &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART },
             NULL);
  ualarm (5000, 0);
}

/* Reading and writing are wrapped for the sake of wake-ups. */
static void
play_descriptors (char **unused)
{
  stack_t stack = make_stack (sysconf (_SC_MINSIGSTKSZ) + 1024);
  pthread_t thread;
  void *result;
  pid_t pid;

  CHECK (pipe (ends) == 0);
  for (int polls = 0; polls < 2; polls++)
    {
      CHECK (pthread_create (&thread, NULL, block_on_pipe, polls ? ends : NULL) == 0);
      usleep (5000);
      CHECK (pthread_cancel (thread) == 0 && pthread_join (thread, &result) == 0);
      CHECK (result == PTHREAD_CANCELED);
    }

  errno = EDOM;
  write_byte (0);
  block_on_pipe (NULL);
  CHECK (errno == EDOM);
  CHECK (write (-1, "x", 1) == -1 && errno == EBADF && close (-1) == -1 && errno == EBADF);

  CHECK (sigaltstack (&stack, NULL) == 0);
  alarm_soon (write_byte);
  block_on_pipe (NULL);
  sigaltstack (&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
  if (sigsetjmp (out_of_read, 1) == 0)
    {
      alarm_soon (jump_out);
      block_on_pipe (NULL);
    }

  if ((pid = vfork ()) == 0)
    _exit (write (ends[1], "x", 1) + close (ends[0]) + close (ends[1])); /* NOLINT */
  expect_status (pid, 1);
  block_on_pipe (NULL);
  allocate_in_odd_place ();
}

/* It needs 100 MiB, and is run with little more. */
static void
play_large_block (char **unused)
{
  CHECK (keep (malloc (100 << 20)) != NULL);
}

const Scene fragile_scenes[] = {
  { "first-moments", play_first_moments },
  { "misaligned-stack", play_misaligned_stack },
  { "exec-on-tiny-stack", play_exec_on_tiny_stack },
  { "exec-edges", play_exec_edges },
  { "raw-exec", play_raw_exec },
  { "odd-places", play_odd_places },
  { "descriptors", play_descriptors },
  { "large-block", play_large_block },
  { NULL },
};
