/* Scenes of several threads. */
#include "scenes.h"

#include <execinfo.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <threads.h>

#define N_TRADERS 16
#define N_TRADES 12000
#define N_LATE_BLOCKS 15000

typedef struct
{
  long owner;
} Token;

static Token *_Atomic market[8];
static atomic_long n_foreign;
static pthread_key_t late_key;

SITE Token *
make_token (long owner)
{
  Token *token = keep (malloc (40));

  token->owner = owner;
  return token;
}

SITE void
consume_token (Token *token, long owner)
{
  if (token != NULL && token->owner != owner)
    n_foreign++;
  free (token);
  keep (NULL);
}

/* It gets the address of the token that was just freed, and gives one up through realloc. */
SITE void
use_private_block (void)
{
  free (keep (realloc (keep (malloc (40)), 2000)));
  keep (NULL);
}

static void *
trade (void *data)
{
  long self = (long) data;

  for (int i = 0; i < N_TRADES; i++)
    {
      consume_token (atomic_exchange (&market[i % 8], make_token (self)), self);
      use_private_block ();
      if (i % 64 == 0)
        sched_yield ();
    }
  return NULL;
}

static void
play_trading (char **arguments)
{
  pthread_t threads[N_TRADERS];

  for (long i = 0; i < N_TRADERS; i++)
    CHECK (pthread_create (&threads[i], NULL, trade, (void *) i) == 0);
  for (int i = 0; i < N_TRADERS; i++)
    pthread_join (threads[i], NULL);
  for (int i = 0; i < 8; i++)
    consume_token (market[i], -1);
  printf ("tokens=%d foreign=%ld\n", N_TRADERS * N_TRADES, n_foreign);
}

/* It goes on into the last round of destructors, where the agent has said its farewell. */
static void
free_chain (void *value)
{
  static _Thread_local int round;

  if (++round < PTHREAD_DESTRUCTOR_ITERATIONS)
    {
      pthread_setspecific (late_key, value);
      return;
    }
  while (value != NULL)
    {
      void *next = *(void **) value;

      free (value);
      value = next;
    }
}

SITE void *
build_chain (void *length)
{
  void *chain = NULL;

  for (long i = 0; i < (long) length; i++)
    {
      void **link = keep (malloc (sizeof *link));

      *link = chain;
      chain = link;
    }
  pthread_setspecific (late_key, chain);
  return length;
}

static int
build_chain_in_c11 (void *data)
{
  build_chain (data);
  return -5;
}

static void
run_builder (const pthread_attr_t *attributes, long length)
{
  pthread_t thread;
  void *result;

  CHECK (pthread_create (&thread, attributes, build_chain, (void *) length) == 0);
  CHECK (pthread_join (thread, &result) == 0 && (long) result == length);
}

static void
play_thread_ends (char **arguments)
{
  pthread_attr_t small;
  thrd_t thread;
  int result;

  pthread_key_create (&late_key, free_chain);
  run_builder (NULL, N_LATE_BLOCKS);

  pthread_attr_init (&small);
  pthread_attr_setstacksize (&small, 16384);
  for (int i = 0; i < 500; i++)
    run_builder (&small, 1);

  CHECK (thrd_create (&thread, build_chain_in_c11, (void *) 1) == thrd_success);
  CHECK (thrd_join (thread, &result) == thrd_success && result == -5);
  printf ("links=%d\n", N_LATE_BLOCKS + 501);
}

static pthread_barrier_t everyone;

SITE void *
allocate_in_crowd (void *data)
{
  void *block = keep (malloc (64));

  pthread_barrier_wait (&everyone);
  free (block);
  return NULL;
}

static void
play_crowd (char **arguments)
{
  long n_threads = strtol (arguments[0], NULL, 10);
  pthread_attr_t attributes;
  pthread_t thread;

  /* Or pthread_exit() would load the unwinder, and that might be the heap's peak. */
  backtrace (&(void *){ NULL }, 1);
  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, 65536);
  pthread_attr_setdetachstate (&attributes, PTHREAD_CREATE_DETACHED);
  pthread_barrier_init (&everyone, NULL, n_threads);
  for (long i = 0; i < n_threads; i++)
    CHECK (pthread_create (&thread, &attributes, allocate_in_crowd, NULL) == 0);
  pthread_exit (NULL);
}

const Scene thread_scenes[] = {
  { "trading", play_trading },
  { "thread-ends", play_thread_ends },
  { "crowd", play_crowd },
  { NULL },
};
