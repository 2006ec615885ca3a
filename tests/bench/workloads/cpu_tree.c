/* cpu_tree: CPU-bound work under varied call stacks, 10 to 40 frames deep.
 *
 * usage: cpu_tree [scale] [threads] [frame_pad_bytes]
 *
 * Every thread descends the same fixed set of call paths and spins in the
 * leaf. frame_pad_bytes enlarges each frame, to make the stack deep in bytes
 * without changing the number of frames.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum
{
  DESCENTS_PER_SCALE = 50000,
  PATH_COUNT = 2048,
  MIN_DEPTH = 10,
  MAX_DEPTH = 40,
  LEAF_ROUNDS = 10000,
  MAX_THREADS = 64
};

typedef uint64_t stage_fn (uint64_t path, int depth);

static stage_fn *const stages[8];
static long descents_per_thread;
static size_t frame_pad;

static inline uint64_t
xorshift (uint64_t x)
{
  x ^= x << 13;
  x ^= x >> 7;
  return x ^ (x << 17);
}

__attribute__ ((noipa)) static uint64_t
spin_leaf (uint64_t x)
{
  for (int i = 0; i < LEAF_ROUNDS; i++)
    x = xorshift (x);
  return x;
}

/* Kept apart from the stages because alloca forces a frame pointer. */
__attribute__ ((noipa)) static uint64_t
padded_call (stage_fn *next, uint64_t path, int depth)
{
  volatile char *pad = alloca (frame_pad);
  pad[0] = 1;
  return next (path, depth) + pad[0];
}

/* The xor after each call keeps it from becoming a tail call. */
#define STAGE(name, salt)                                                                          \
  __attribute__ ((noipa)) static uint64_t name (uint64_t path, int depth)                          \
  {                                                                                                \
    if (depth <= 1)                                                                                \
      return spin_leaf (path) ^ (salt);                                                            \
    path = xorshift (path);                                                                        \
    stage_fn *next = stages[path >> 61];                                                           \
    if (frame_pad && depth > 2)                                                                    \
      return padded_call (next, path, depth - 2) ^ (salt);                                         \
    return next (path, depth - 1) ^ (salt);                                                        \
  }

STAGE (parse, 1)
STAGE (resolve, 2)
STAGE (check, 3)
STAGE (lower, 4)
STAGE (optimise, 5)
STAGE (schedule, 6)
STAGE (encode, 7)
STAGE (emit, 8)

static stage_fn *const stages[8] = {
  parse, resolve, check, lower, optimise, schedule, encode, emit
};

static void *
worker (void *checksum)
{
  uint64_t sum = 0;
  for (long i = 0; i < descents_per_thread; i++)
    {
      uint64_t id = (uint64_t) i % PATH_COUNT;
      int depth = MIN_DEPTH + (int) (id % (MAX_DEPTH - MIN_DEPTH + 1));
      sum += parse ((id + 1) * 0x9e3779b97f4a7c15u, depth);
    }
  *(uint64_t *) checksum = sum;
  return NULL;
}

int
main (int argc, char **argv)
{
  double scale = argc > 1 ? atof (argv[1]) : 1;
  int threads = argc > 2 ? atoi (argv[2]) : 2;
  long pad = argc > 3 ? atol (argv[3]) : 0;
  if (scale <= 0 || threads < 1 || threads > MAX_THREADS || pad < 0 || pad > 65536)
    {
      fprintf (stderr, "usage: cpu_tree [scale] [threads] [frame_pad_bytes]\n");
      return 2;
    }
  frame_pad = (size_t) pad;
  descents_per_thread = (long) (scale * DESCENTS_PER_SCALE);

  pthread_t ids[MAX_THREADS];
  uint64_t sums[MAX_THREADS], checksum = 0;
  for (int t = 0; t < threads; t++)
    {
      if (pthread_create (&ids[t], NULL, worker, &sums[t]) != 0)
        {
          fprintf (stderr, "cpu_tree: cannot start thread %d\n", t);
          return 1;
        }
    }
  for (int t = 0; t < threads; t++)
    {
      pthread_join (ids[t], NULL);
      checksum += sums[t];
    }
  printf ("descents=%ld checksum=%016llx\n", descents_per_thread * threads,
          (unsigned long long) checksum);
  return 0;
}
