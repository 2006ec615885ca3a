/* alloc_churn: malloc and free of mixed sizes from 256 stacks about 20 deep.
 *
 * usage: alloc_churn [scale] [threads] [classes|any]
 *
 * The total number of allocations depends on the scale only. Each thread keeps
 * a window of live blocks. One block in 16 goes to a shared exchange table, so
 * with several threads it is usually freed by a thread that did not allocate
 * it. Everything is freed before exit.
 *
 * Sizes come from 28 classes. With "any" they vary byte by byte, which gives
 * hundreds of thousands of distinct (size, stack) pairs.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  ALLOCATIONS_PER_SCALE = 10000000,
  STACK_COUNT = 256,
  STACK_DEPTH = 18,
  WINDOW_SLOTS = 4096,
  EXCHANGE_SLOTS = 1024,
  MAX_THREADS = 1024
};

struct worker
{
  pthread_t id;
  uint64_t seed;
  uint64_t bytes;
};

typedef char *layer_fn (unsigned path, int depth, size_t size);

static layer_fn *const layers[4];
static void *_Atomic exchange[EXCHANGE_SLOTS];
static long allocations_per_thread;
static int any_size;

static inline uint64_t
xorshift (uint64_t x)
{
  x ^= x << 13;
  x ^= x >> 7;
  return x ^ (x << 17);
}

/* Mostly small, sometimes a page or so, rarely tens of kilobytes. */
static size_t
pick_size (uint64_t random)
{
  unsigned bucket = random & 1023;
  size_t step = bucket < 820 ? 16 : bucket < 1003 ? 128 : bucket < 1023 ? 1024 : 8192;
  size_t size = step * (1 + ((random >> 10) & 255) % 7);
  return any_size ? size + ((random >> 18) & (step - 1)) : size;
}

/* The store after the call touches the block and prevents a tail call. */
#define LAYER(name, mark)                                                                          \
  __attribute__ ((noipa)) static char *name (unsigned path, int depth, size_t size)                \
  {                                                                                                \
    char *block = depth ? layers[path & 3](path >> 2, depth - 1, size) : malloc (size);            \
    if (!block)                                                                                    \
      abort ();                                                                                    \
    block[0] = (mark);                                                                             \
    return block;                                                                                  \
  }

LAYER (build_node, 1)
LAYER (copy_string, 2)
LAYER (grow_table, 3)
LAYER (read_record, 4)

static layer_fn *const layers[4] = { build_node, copy_string, grow_table, read_record };

static void *
churn (void *arg)
{
  struct worker *self = arg;
  void *window[WINDOW_SLOTS] = { 0 };
  uint64_t random = self->seed, bytes = 0;

  for (long i = 0; i < allocations_per_thread; i++)
    {
      random = xorshift (random);
      size_t size = pick_size (random);
      unsigned slot = (unsigned) (random >> 32);
      void *block = build_node ((random >> 56) % STACK_COUNT, STACK_DEPTH, size);
      bytes += size;
      if (i % 16 == 0)
        {
          free (atomic_exchange (&exchange[slot % EXCHANGE_SLOTS], block));
        }
      else
        {
          free (window[slot % WINDOW_SLOTS]);
          window[slot % WINDOW_SLOTS] = block;
        }
    }
  for (int i = 0; i < WINDOW_SLOTS; i++)
    free (window[i]);
  self->bytes = bytes;
  return NULL;
}

int
main (int argc, char **argv)
{
  static struct worker workers[MAX_THREADS];
  double scale = argc > 1 ? atof (argv[1]) : 1;
  int threads = argc > 2 ? atoi (argv[2]) : 1;
  const char *sizes = argc > 3 ? argv[3] : "classes";
  any_size = strcmp (sizes, "any") == 0;
  if (scale <= 0 || threads < 1 || threads > MAX_THREADS
      || (!any_size && strcmp (sizes, "classes") != 0))
    {
      fprintf (stderr, "usage: alloc_churn [scale] [threads] [classes|any]\n");
      return 2;
    }
  allocations_per_thread = (long) (scale * ALLOCATIONS_PER_SCALE) / threads;

  for (int t = 0; t < threads; t++)
    {
      workers[t].seed = (uint64_t) (t + 1) * 0x9e3779b97f4a7c15u;
      if (pthread_create (&workers[t].id, NULL, churn, &workers[t]) != 0)
        {
          fprintf (stderr, "alloc_churn: cannot start thread %d\n", t);
          return 1;
        }
    }
  uint64_t bytes = 0;
  for (int t = 0; t < threads; t++)
    {
      pthread_join (workers[t].id, NULL);
      bytes += workers[t].bytes;
    }
  for (int i = 0; i < EXCHANGE_SLOTS; i++)
    free (exchange[i]);
  printf ("allocations=%ld bytes=%llu\n", allocations_per_thread * threads,
          (unsigned long long) bytes);
  return 0;
}
