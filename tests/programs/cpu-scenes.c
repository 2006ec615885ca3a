/* Uses the CPU in known amounts, and in frames that are hard to unwind or name. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "measure.h"

#define SHORT (60 * MILLISECOND)

KEPT void
light (int64_t duration_ns)
{
  WORK (duration_ns);
}

KEPT void
heavy (void)
{
  WORK (600 * MILLISECOND);
}

KEPT void *
threaded (void *unused)
{
  pthread_setname_np (pthread_self (), "worker");
  WORK (450 * MILLISECOND);
  tell ("threaded", cpu_ns ());
  return NULL;
}

/* Long enough that a burst of interrupts, which a user cannot sample, is a small part of each. */
static void
play_shares (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, threaded, NULL);
  TIMED (cpu_ns, "light", light (300 * MILLISECOND));
  TIMED (cpu_ns, "heavy", heavy ());
  pthread_join (thread, NULL);
}

/* Where the timer alone gives its stacks, a few ticks must not matter. */
static int leaf_rounds = 1;

KEPT void
leaf (void)
{
  for (int i = 0; i < leaf_rounds; i++)
    WORK (SHORT);
}

KEPT void
read_zeroes (void)
{
  static char buffer[1 << 20];
  int fd = open ("/dev/zero", O_RDONLY);

  for (int64_t end_ns = cpu_ns () + 400 * MILLISECOND; cpu_ns () < end_ns;)
    if (read (fd, buffer, sizeof buffer) < 0)
      abort ();
}

KEPT void
touch_pages (void)
{
  const size_t size = 16 << 20;

  for (int64_t end_ns = cpu_ns () + 400 * MILLISECOND; cpu_ns () < end_ns;)
    {
      volatile char *pages = mmap (NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

      for (size_t i = 0; i < size; i += 4096)
        pages[i] = 1;
      munmap ((void *) pages, size);
    }
}

static void
play_kernel (void)
{
  TIMED (cpu_ns, "light", light (400 * MILLISECOND));
  TIMED (cpu_ns, "read_zeroes", read_zeroes ());
  TIMED (cpu_ns, "touch_pages", touch_pages ());
  leaf ();
  tell ("total", cpu_ns ());
}

KEPT void *
handle_request (void *total_ns)
{
  int64_t start_ns = cpu_ns ();

  WORK (MILLISECOND / 2);
  *(int64_t *) total_ns += cpu_ns () - start_ns;
  return NULL;
}

KEPT int64_t
accept_request (int n_rounds)
{
  int64_t start_ns = cpu_ns ();

  SPIN (n_rounds);
  return cpu_ns () - start_ns;
}

/* Samples split the main thread's time between accepting and starting threads. A thousand of them
 * leave a standard deviation of 1.5 %, provided that the requests don't keep time with the sampler.
 */
static void
play_thread_per_request (void)
{
  int64_t handling_ns = 0, accepting_ns = 0;
  unsigned seed = 1;
  pthread_t thread;

  while (accepting_ns < 1000 * MILLISECOND)
    {
      accepting_ns += accept_request (50000 + rand_r (&seed) % 200000);
      pthread_create (&thread, NULL, handle_request, &handling_ns);
      pthread_join (thread, NULL);
    }
  tell ("handle_request", handling_ns);
  tell ("accept_request", accepting_ns);
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID));
}

/* Switches often while the recorder, its parent, stands still. */
static void *
switch_often (void *unused)
{
  kill (getppid (), SIGSTOP);
  for (int i = 0; i < 1500; i++)
    {
      WORK (MILLISECOND / 10);
      nap (MILLISECOND / 100);
    }
  return NULL;
}

/* The thread is gone by the time that the recorder could read its clock. */
static void
play_restless (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, switch_often, NULL);
  pthread_join (thread, NULL);
  kill (getppid (), SIGCONT);
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID));
}

static void *
work_briefly (void *unused)
{
  SPIN (50000);
  return NULL;
}

/* Most of these threads come and go while the recorder stands still. */
static void
play_unseen_threads (void)
{
  pthread_t thread;

  for (int i = 0; i < 6000; i++)
    {
      if (i == 500 || i == 5000)
        kill (getppid (), i == 500 ? SIGSTOP : SIGCONT);
      pthread_create (&thread, NULL, work_briefly, NULL);
      pthread_join (thread, NULL);
      SPIN (50000);
    }
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID));
}

#define DEFINE_PADDED(name, size)                                                                  \
  KEPT void name (void)                                                                            \
  {                                                                                                \
    volatile char pad[size];                                                                       \
                                                                                                   \
    for (size_t i = 0; i < sizeof pad; i += 256)                                                   \
      pad[i] = 0;                                                                                  \
    leaf ();                                                                                       \
    pad[0] = 0;                                                                                    \
  }

DEFINE_PADDED (above_34_kib, 34 * 1024)
DEFINE_PADDED (above_100_kib, 100 * 1024)

KEPT void
recurse (int depth)
{
  volatile char pad[32];

  pad[0] = 0;
  if (depth > 0)
    recurse (depth - 1);
  else
    leaf ();
  pad[1] = pad[0];
}

static void
play_large_frame (void)
{
  above_34_kib ();
}

static void
play_huge_frame (void)
{
  leaf_rounds = 5;
  TIMED (cpu_ns, "leaf", above_100_kib ());
}

static void
play_recursion (void)
{
  leaf_rounds = 5;
  TIMED (cpu_ns, "leaf", recurse (5000));
}

KEPT void
in_vdso (void)
{
  for (int64_t end_ns = cpu_ns () + SHORT; cpu_ns () < end_ns;)
    for (int i = 0; i < 5000; i++)
      wall_ns ();
}

KEPT void
through_plt (void)
{
  for (int64_t end_ns = cpu_ns () + SHORT; cpu_ns () < end_ns;)
    for (int i = 0; i < 50000; i++)
      pthread_testcancel ();
}

KEPT void
on_signal (int number)
{
  WORK (SHORT);
}

KEPT void
interrupted (void)
{
  signal (SIGUSR1, on_signal);
  raise (SIGUSR1);
}

KEPT int
compare (const void *a, const void *b)
{
  WORK (SHORT);
  return 0;
}

KEPT void
through_libc (void)
{
  int numbers[2] = { 0 };

  qsort (numbers, 2, sizeof *numbers, compare);
}

KEPT void
realigned (size_t size)
{
  _Alignas(256) volatile char aligned[256];
  volatile char *dynamic = __builtin_alloca (size);

  aligned[0] = dynamic[0] = 0;
  dynamic[1] = aligned[0];
}

KEPT void
through_realigned (void)
{
  for (int64_t end_ns = cpu_ns () + SHORT; cpu_ns () < end_ns;)
    for (int i = 0; i < 50000; i++)
      realigned (16);
}

static void
play_unusual_frames (void)
{
  in_vdso ();
  through_plt ();
  interrupted ();
  through_libc ();
  through_realigned ();
}

static inline __attribute__ ((always_inline)) void
inlined_inner (void)
{
  WORK (SHORT);
}

static inline __attribute__ ((always_inline)) void
inlined_outer (void)
{
  inlined_inner ();
}

__attribute__ ((noreturn)) KEPT void
never_returns (void)
{
  inlined_outer ();
  _exit (0);
}

/* The return address of its call lies beyond its end. */
KEPT void
ends_in_call (void)
{
  tell ("line", __LINE__ + 1);
  never_returns ();
}

static void
play_inlines (void)
{
  ends_in_call ();
}

/* The hidden function follows the exported one in memory. */
void exported (void);

__attribute__ ((no_reorder)) void
exported (void)
{
  leaf ();
}

__attribute__ ((no_reorder)) KEPT void
hidden (void)
{
  WORK (SHORT);
}

static void
play_hidden (void)
{
  hidden ();
}

KEPT void
allocate (void)
{
  for (int64_t end_ns = cpu_ns () + SHORT; cpu_ns () < end_ns;)
    for (int i = 0; i < 5000; i++)
      {
        void *volatile block = malloc (2000);

        free (block);
      }
}

static int question_pipe[2], answer_pipe[2];

KEPT void
answer_turns (void)
{
  char byte;

  while (read (question_pipe[0], &byte, 1) == 1 && write (answer_pipe[1], &byte, 1) == 1)
    SPIN (2000);
}

static void *
run_answerer (void *unused)
{
  TIMED (cpu_ns, "answer_turns", answer_turns ());
  return NULL;
}

#define TAKE_TURNS(duration_ns)                                                                    \
  for (int64_t end_ns = cpu_ns () + (duration_ns); cpu_ns () < end_ns;)                            \
    for (char byte = 0; byte < 100; byte++)                                                        \
      if (write (question_pipe[1], &byte, 1) != 1 || read (answer_pipe[0], &byte, 1) != 1)         \
  abort ()

KEPT void
early_turns (void)
{
  TAKE_TURNS (12 * SHORT);
}

KEPT void
late_turns (void)
{
  TAKE_TURNS (10 * SHORT);
}

static void
play_turns (void)
{
  pthread_t answerer;

  if (pipe (question_pipe) != 0 || pipe (answer_pipe) != 0)
    abort ();
  pthread_create (&answerer, NULL, run_answerer, NULL);
  TIMED (cpu_ns, "early_turns", early_turns ());
  TIMED (cpu_ns, "late_turns", late_turns ());
  close (question_pipe[1]);
  pthread_join (answerer, NULL);
}

static void
play_turns_and_work (void)
{
  int64_t work_ns = 0;
  pthread_t answerer;

  if (pipe (question_pipe) != 0 || pipe (answer_pipe) != 0)
    abort ();
  pthread_create (&answerer, NULL, run_answerer, NULL);
  for (int i = 0; i < 6; i++)
    {
      TAKE_TURNS (SHORT);
      work_ns -= cpu_ns ();
      light (2 * SHORT);
      work_ns += cpu_ns ();
    }
  tell ("light", work_ns);
  close (question_pipe[1]);
  pthread_join (answerer, NULL);
}

SCENES ({ "shares", play_shares },
        { "turns-and-work", play_turns_and_work },
        { "turns", play_turns },
        { "allocation", allocate },
        { "kernel", play_kernel },
        { "thread-per-request", play_thread_per_request },
        { "restless", play_restless },
        { "unseen-threads", play_unseen_threads },
        { "large-frame", play_large_frame },
        { "huge-frame", play_huge_frame },
        { "recursion", play_recursion },
        { "unusual-frames", play_unusual_frames },
        { "inlines", play_inlines },
        { "exported", exported },
        { "hidden", play_hidden })
