/* Loses memory in known ways, and keeps some in every kind of root. */
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SITE static __attribute__ ((noinline, noclone))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define MIB ((size_t) 1 << 20)

typedef struct Node
{
  struct Node *next;
  char text[40];
} Node;

static void *volatile global;
static char *volatile inner;
static void *volatile *volatile mapped;
static __thread void *volatile local;
static pthread_barrier_t ready;

static inline __attribute__ ((always_inline)) void *
make (size_t size)
{
  void *block = calloc (1, size);

  KEEP (block);
  return block;
}

static inline __attribute__ ((always_inline)) char *
map (size_t size)
{
  char *pages = mmap (NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  memset (pages, 1, size);
  KEEP (pages);
  return pages;
}

static void
sleep_ms (long ms)
{
  nanosleep (&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
}

SITE void
lose_plain (void)
{
  for (int i = 0; i < 100; i++)
    make (100);
}

SITE Node *
make_tail (Node *next)
{
  Node *node = malloc (sizeof *node);

  *node = (Node){ next };
  return node;
}

SITE void
lose_list (void)
{
  Node *head = malloc (sizeof *head);

  *head = (Node){ NULL };
  for (int i = 0; i < 9; i++)
    head->next = make_tail (head->next);
  KEEP (head);
}

SITE void
lose_cycle (void)
{
  void **a = make (64), **b = make (64);

  *a = b;
  *b = a;
  KEEP (a);
}

SITE void
lose_large (void)
{
  make (MIB);
}

/* The freed block stays in the thread's cache, with its pointer. */
SITE void
lose_behind_freed (void)
{
  void **holder = make (200);

  holder[5] = make (333);
  KEEP (holder);
  free (holder);
}

SITE void
lose_mappings (void)
{
  for (int i = 0; i < 4; i++)
    munmap (map (2 * MIB) + MIB, MIB);
}

/* Its address stays behind on the thread's stack. */
SITE void
lose_last_in_thread (void)
{
  make (123);
}

SITE void *
lose_in_thread (void *unused)
{
  for (int i = 0; i < 700; i++)
    make (100000);
  lose_last_in_thread ();
  return NULL;
}

static void *
tell_id (void *id)
{
  *(_Atomic pid_t *) id = gettid ();
  return NULL;
}

SITE void
forget_threads (void)
{
  _Atomic pid_t ids[4] = { 0 };
  pthread_t thread;

  for (int i = 0; i < 4; i++)
    pthread_create (&thread, NULL, tell_id, (void *) &ids[i]);
  pthread_detach (thread);

  /* One that still runs is not lost. */
  for (int i = 0; i < 4; i++)
    while (ids[i] == 0 || tgkill (getpid (), ids[i], 0) == 0)
      sleep_ms (1);
}

/* It ends the program if its sleep is ever cut short. */
SITE void *
keep_in_register (void *unused)
{
#ifdef __x86_64__
  register void *block __asm__("r14") = malloc (77);
#else
  register void *block __asm__("x27") = malloc (77);
#endif

  local = malloc (78);
  pthread_barrier_wait (&ready);
  __asm__ volatile("" : "+r"(block));
  poll (NULL, 0, 100000);
  __asm__ volatile("" : "+r"(block));
  _exit (9);
}

SITE void *
keep_moving (void *unused)
{
  void *volatile *slots = make (1000 * sizeof *slots);

  slots[0] = make (79);
  pthread_barrier_wait (&ready);
  for (unsigned i = 0;; i = (i + 999) % 1000)
    {
      void *block = slots[i];

      slots[i] = NULL;
      free (make (24 + i));
      for (int turn = 0; turn < 3000; turn++)
        KEEP (block);
      slots[(i + 999) % 1000] = block;
    }
  return NULL;
}

SITE void
keep (void)
{
  struct epoll_event event = { .data.ptr = make (83) };
  pthread_t thread;
  int ends[2];

  global = make_tail (make_tail (NULL));
  inner = (char *) make (24) + 16;
  local = make (81);
  mapped = (void *) map (MIB);
  mapped[1000] = make (82);
  if (pipe (ends) != 0 || epoll_ctl (epoll_create1 (0), EPOLL_CTL_ADD, ends[0], &event) != 0)
    abort ();

  pthread_barrier_init (&ready, NULL, 3);
  pthread_create (&thread, NULL, keep_in_register, make (84));
  pthread_create (&thread, NULL, keep_moving, NULL);
  pthread_barrier_wait (&ready);
}

SITE void
wipe_stack (void)
{
  char junk[32768];

  memset (junk, 0, sizeof junk);
  KEEP (junk);
}

SITE void
plant (void)
{
  pthread_t thread;

  keep ();
  pthread_create (&thread, NULL, lose_in_thread, NULL);
  pthread_join (thread, NULL);
  forget_threads ();
  lose_plain ();
  lose_list ();
  lose_cycle ();
  lose_large ();
  lose_mappings ();
  lose_behind_freed ();
}

/* One helper, and callers that lose, grow, fill a cache, and make a peak. */

SITE void *
grab (size_t size)
{
  void **block = make (size);

  KEEP (block);
  return block;
}

SITE void
drip (void)
{
  KEEP (grab (2000));
}

SITE void
hoard (void)
{
  void **block = grab (MIB / 2);

  *block = global;
  global = block;
}

SITE void
fill_cache (unsigned round)
{
  static void *cache[20];

  free (cache[round % 20]);
  cache[round % 20] = grab (2 * MIB);
}

SITE void
spike (void)
{
  void *block;

  fill_cache (0);
  block = memset (grab (120 * MIB), 1, 120 * MIB);
  KEEP (block);

  sleep_ms (20);
  free (block);
}

/* Each sleeps for a second, in its own way, and the main thread has them checked halfway. */

static long
read_ms (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *
sleep_a_second (void *way)
{
  const struct timespec second = { 1 };
  const int epoll = epoll_create1 (0);
  const long start_ms = read_ms ();
  struct epoll_event event;
  struct timespec left;
  int word = 0;
  long result;

  switch ((long) way)
    {
    case 0:
      result = usleep (1000000);
      break;
    case 1:
      result = nanosleep (&second, &left);
      break;
    case 2:
      result = poll (NULL, 0, 1000);
      break;
    case 3:
      result = epoll_wait (epoll, &event, 1, 1000);
      break;
    default:
      result =
          syscall (SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &second) == 0 || errno != ETIMEDOUT;
    }
  return (void *) (result == 0 ? read_ms () - start_ms : -1);
}

static void
doze (void)
{
  pthread_t threads[5];
  void *slept_ms;

  signal (SIGTERM, SIG_IGN);
  for (long way = 0; way < 5; way++)
    pthread_create (&threads[way], NULL, sleep_a_second, (void *) way);
  sleep_ms (600);
  puts ("ready");
  fflush (stdout);
  for (long way = 0; way < 5; way++)
    if (pthread_join (threads[way], &slept_ms) == 0)
      printf ("slept%ld=%ld\n", way, (long) slept_ms);
}

/* A shell's background job inherits the signal as ignored. */
static void
interrupt (void)
{
  struct sigaction action;

  sigaction (SIGINT, NULL, &action);
  if (action.sa_handler == SIG_IGN)
    signal (SIGINT, SIG_DFL);
  else if (action.sa_handler != SIG_DFL || action.sa_flags != 0)
    abort ();
  raise (SIGINT);
}

static void
serve (void)
{
  for (unsigned round = 0; round < 100; round++)
    {
      drip ();
      hoard ();
      fill_cache (round);
      sleep_ms (5);
    }
  for (void **next; global != NULL; global = next)
    {
      next = *(void **) global;
      free (global);
    }
}

/* Of a large reservation, it keeps what it touches; what it only reads takes no memory. */
SITE void
fill_pool (void)
{
  char *pool = mmap (NULL, 1024 * MIB, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

  global = pool;
  madvise (pool, 1024 * MIB, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < 64 * MIB; i += 4096)
    {
      pool[i] = pool[512 * MIB + i / 2];
      /* A slower pace than the rings can hold on a busy machine. */
      if (i % (8 * MIB) == 0)
        sleep_ms (5);
    }
  KEEP (pool);
}

/* Its 96 faults are fewer than lie between two ordinary samples. */
SITE void
fill_huge_pages (void)
{
  char *pool = mmap (NULL, 192 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  global = pool;
  madvise (pool, 192 * MIB, MADV_HUGEPAGE);
  for (size_t i = 0; i < 192 * MIB; i += 4096)
    {
      pool[i] = 1;
      if (i % (4 * MIB) == 0)
        sleep_ms (5);
    }
  /* The recorder rests 50 times as long as its last look took. */
  sleep_ms (1000);
}

SITE void
fragment (void)
{
  static void *blocks[16000];

  for (int i = 0; i < 16000; i++)
    blocks[i] = memset (make (1000), 1, 1000);
  KEEP (blocks);
  for (int i = 0; i < 16000; i++)
    if (i % 4 != 3)
      free (blocks[i]);
}

SITE void
build_index (long n_blocks)
{
  for (long i = 0; i < n_blocks; i++)
    global = make_tail (global);
}

int
main (int argc, char **argv)
{
  const char *scene = argc > 1 ? argv[1] : "";

  if (strcmp (scene, "serve") == 0)
    serve ();
  else if (strcmp (scene, "pool") == 0)
    {
      fragment ();
      fill_pool ();
      sleep_ms (300);
    }
  else if (strcmp (scene, "huge-pages") == 0)
    fill_huge_pages ();
  else if (strcmp (scene, "doze") == 0)
    doze ();
  else if (strcmp (scene, "spike") == 0)
    spike ();
  else if (strcmp (scene, "index") == 0 && argc > 2)
    build_index (strtol (argv[2], NULL, 10));
  else
    {
      plant ();
      wipe_stack ();
      sleep_ms (50);
    }

  if (strcmp (scene, "wait") == 0)
    {
      puts ("ready");
      fflush (stdout);
      pause ();
      return 8;
    }
  if (strcmp (scene, "quick") == 0)
    _exit (0);
  if (strcmp (scene, "interrupt") == 0)
    interrupt ();
  if (strcmp (scene, "die") == 0)
    raise (SIGKILL);
  return 0;
}
