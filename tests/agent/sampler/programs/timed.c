/* Usage: timed SCENARIO. Works in first() and second(), and prints how long each took. */
#include "../../../support/generated-code.h"
#include "burn.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct
{
  _Atomic int64_t first_ns;
  _Atomic int64_t second_ns;
  _Atomic int64_t nap_ns;
} Totals;

static Totals *totals;
static pthread_t main_thread;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

static NOINLINE void
first (int64_t duration_ns)
{
  totals->first_ns += spin (duration_ns);
}

static NOINLINE void
second (int64_t duration_ns)
{
  totals->second_ns += spin (duration_ns);
}

static NOINLINE void
nap (int64_t duration_ns)
{
  int64_t start_ns = read_ns (CLOCK_MONOTONIC);

  CHECK (nanosleep (&(struct timespec){ 0, duration_ns }, NULL) == 0);
  totals->nap_ns += read_ns (CLOCK_MONOTONIC) - start_ns;
}

static void
report (void)
{
  printf ("first=%ld second=%ld nap=%ld process=%ld\n", totals->first_ns, totals->second_ns,
          totals->nap_ns, read_ns (CLOCK_PROCESS_CPUTIME_ID));
}

static pthread_t
start_thread (void *(*function) (void *) )
{
  pthread_t thread;

  CHECK (pthread_create (&thread, NULL, function, NULL) == 0);
  return thread;
}

static NOINLINE void
leak (void)
{
  block = malloc (123456);
}

static void *
contend (void *unused)
{
  pthread_mutex_lock (&mutex);
  second (500 * MS);
  pthread_mutex_unlock (&mutex);
  return NULL;
}

static void
do_everything (void)
{
  pthread_t thread;

  pthread_mutex_lock (&mutex);
  thread = start_thread (contend);
  first (600 * MS);
  nap (400 * MS);
  pthread_mutex_unlock (&mutex);
  leak ();
  pthread_join (thread, NULL);
}

static NOINLINE void
read_much (int fd, char *buffer, size_t size)
{
  int64_t start_ns = read_ns (CLOCK_THREAD_CPUTIME_ID);

  while (read_ns (CLOCK_THREAD_CPUTIME_ID) - start_ns < 250 * MS)
    CHECK (read (fd, buffer, size) == (ssize_t) size);
  totals->second_ns += read_ns (CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/* Each call outlasts several ticks, and would be cut short by a signal. */
static void
work_in_kernel (void)
{
  static char buffer[32 << 20];

  first (200 * MS);
  read_much (open ("/dev/urandom", O_RDONLY), buffer, sizeof buffer);
}

/* One call that outlasts several chunks of the capture. */
static void
stay_in_kernel (void)
{
  static char buffer[1 << 20];
  struct iovec parts[256];
  int fd = open ("/dev/urandom", O_RDONLY);

  for (size_t i = 0; i < N_ELEMENTS (parts); i++)
    parts[i] = (struct iovec){ buffer, sizeof buffer };
  CHECK (readv (fd, parts, N_ELEMENTS (parts)) == N_ELEMENTS (parts) * sizeof buffer);
}

/* A busy machine may start each short life just after a tick, so some have to outlast one. */
static int64_t
choose_length (int64_t usual_ns)
{
  static int n_chosen;

  return n_chosen++ % 8 == 0 ? 6 * MS : usual_ns;
}

static void *
work_briefly (void *unused)
{
  first (choose_length (MS));
  return NULL;
}

static void *
work_less_briefly (void *unused)
{
  second (choose_length (3 * MS));
  return NULL;
}

static void
run_short_threads (void)
{
  for (int i = 0; i < 400; i++)
    pthread_join (start_thread (work_briefly), NULL);
  for (int i = 0; i < 130; i++)
    pthread_join (start_thread (work_less_briefly), NULL);
}

static void
run_short_processes (void)
{
  for (int i = 0; i < 200; i++)
    {
      int64_t length_ns = choose_length (2 * MS);

      if (fork () == 0)
        {
          first (length_ns);
          _exit (0);
        }
      wait (NULL);
    }
  second (200 * MS);
}

/* It wakes just after each tick, and is asleep at the next. */
static NOINLINE void
dodge_ticks (void)
{
  struct timespec tick, last, now;
  int ends[2];

  CHECK (pipe (ends) == 0 && clock_getres (CLOCK_MONOTONIC_COARSE, &tick) == 0);
  for (long total_ns = 0; total_ns < 120 * MS; total_ns += tick.tv_nsec / 4)
    {
      clock_gettime (CLOCK_MONOTONIC_COARSE, &last);
      do
        {
          ppoll (&(struct pollfd){ ends[0], POLLIN }, 1, &(struct timespec){ 0, tick.tv_nsec / 4 },
                 NULL);
          clock_gettime (CLOCK_MONOTONIC_COARSE, &now);
        }
      while (now.tv_nsec == last.tv_nsec);
      first (tick.tv_nsec / 4);
    }
}

static void
run_in_bursts (void)
{
  dodge_ticks ();
  second (200 * MS);
}

static void *
outlive_main (void *unused)
{
  pthread_join (main_thread, NULL);
  second (250 * MS);
  report ();
  return NULL;
}

static void
leave_first (void)
{
  main_thread = pthread_self ();
  start_thread (outlive_main);
  first (200 * MS);
  pthread_exit (NULL);
}

static NOINLINE void
recurse (int depth)
{
  if (depth > 0)
    recurse (depth - 1);
  else
    second (200 * MS);
  __asm__ volatile("");
}

static void
go_deep (void)
{
  volatile char large[100 << 10];

  large[0] = 0;
  first (200 * MS + large[0]);
  recurse (5000);
}

static NOINLINE void
work_for_generated_code (void)
{
  second (200 * MS);
}

/* As in the JVM, the outer function pushes its return address and jumps to the inner one. */
static void
run_generated_code (void)
{
#ifdef __x86_64__
  static const char code[] = "\x55\x48\x89\xe5"             /* push rbp; mov rbp, rsp */
                             "\x48\x8d\x05\x03\x00\x00\x00" /* lea rax, [rip + 3] */
                             "\x50\xeb\x02"                 /* push rax; jmp inner */
                             "\x5d\xc3"                     /* pop rbp; ret */
                             "\x55\x48\x89\xe5"             /* inner: push rbp; mov rbp, rsp */
                             "\xff\xd7\x5d\xc3";            /* call rdi; pop rbp; ret */
#else
  static const char code[] =
      "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" /* stp x29, x30, [sp, #-16]!; mov x29, sp */
      "\x5e\x00\x00\x10\x03\x00\x00\x14" /* adr x30, .+8; b inner */
      "\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6" /* ldp x29, x30, [sp], #16; ret */
      /* inner */ CALL_WITH_FRAME_POINTER;
#endif
  void *page = map_code (code, sizeof code);

  ((void (*) (void (*) (void))) page) (work_for_generated_code);
}

static NOINLINE void
churn (void)
{
  for (int i = 0; i < 1000000; i++)
    {
      block = malloc (32);
      free (block);
    }
}

int
main (int argc, char **argv)
{
  static const Scenario scenarios[] = {
    { "everything", do_everything },
    { "kernel", work_in_kernel },
    { "long-call", stay_in_kernel },
    { "short-threads", run_short_threads },
    { "short-processes", run_short_processes },
    { "bursts", run_in_bursts },
    { "main-leaves", leave_first },
    { "deep", go_deep },
    { "churn", churn },
    { "generated", run_generated_code },
  };

  totals = mmap (NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK (totals != MAP_FAILED);
  run_scenario (scenarios, N_ELEMENTS (scenarios), argv[1]);
  report ();
  return 0;
}
