/* Links the agent, and checks the profiler of stoker.h. */
#include "agent/stoker.h"
#include "scenes.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define INTERVAL ((size_t) 1024)

typedef struct
{
  long n_added;
  long n_removed;
  size_t total;
  uint64_t last_id;
} Tally;

static Tally tally;
static int n_callbacks;
static void *doomed;

static void
on_added (void *user_data, uint64_t id, size_t size, size_t total)
{
  Tally *self = user_data;
  void *block = doomed;

  CHECK (id > self->last_id);
  self->last_id = id;
  self->n_added++;
  self->total += total;
  free (keep (malloc (10 * INTERVAL)));
  doomed = NULL;
  free (block);
}

static void
on_removed (void *user_data, uint64_t id)
{
  ((Tally *) user_data)->n_removed++;
}

static const StkHeapObserver observer = { on_added, on_removed, &tally };

static void
count_callback (void)
{
  n_callbacks++;
}

SITE void *
allocate (size_t size)
{
  return keep (malloc (size));
}

static size_t
count_samples (uint64_t since_id)
{
  size_t count;

  stk_heap_profiler_free_samples (stk_heap_profiler_get_samples (since_id, &count));
  return count;
}

static void
check_callback (void)
{
  int is_early;

  CHECK (stk_heap_profiler_on_first_start (count_callback));
  is_early = n_callbacks == 0;
  CHECK (stk_heap_profiler_start () == 0 && n_callbacks == 1);
  CHECK (stk_heap_profiler_on_first_start (count_callback) && n_callbacks == 2);
  stk_heap_profiler_stop ();
  printf ("waited=%d\n", is_early);
}

static void
check_nesting (void)
{
  uint64_t outer = stk_heap_profiler_start ();
  void *first = allocate (INTERVAL);
  uint64_t inner = stk_heap_profiler_start ();
  void *second = allocate (3 * INTERVAL);
  size_t count;
  StkHeapSample *samples = stk_heap_profiler_get_samples (outer, &count);

  CHECK (count == 2 && samples[0].id == inner && samples[1].id > inner);
  CHECK (samples[0].size == INTERVAL && samples[0].total == INTERVAL);
  CHECK (samples[1].size == 3 * INTERVAL && samples[1].total == 3 * INTERVAL);
  CHECK (samples[0].n_frames > 2 && samples[0].frames[0] - (uintptr_t) allocate < 32);
  stk_heap_profiler_free_samples (samples);
  CHECK (count_samples (inner) == 1);

  stk_heap_profiler_stop ();
  second = keep (realloc (second, 100 * INTERVAL));
  CHECK (count_samples (inner) == 1 && tally.n_added == 3);
  stk_heap_profiler_stop ();

  free (allocate (100 * INTERVAL));
  CHECK (tally.n_added == 3);
  free (first);
  free (second);
  CHECK (count_samples (0) == 0 && tally.n_removed == 3);
}

static void
check_small_and_custom_blocks (void)
{
  static char pool[1];
  int status;

  tally = (Tally){ 0 };
  stk_heap_profiler_start ();
  for (int i = 0; i < 640; i++)
    free (allocate (16));
  CHECK (tally.n_added == 10 && tally.total == 10 * INTERVAL);

  stk_heap_profiler_set_interval (1);
  doomed = allocate (1);
  STK_REPORT_ALLOCATION (pool, 5, 0);
  CHECK (doomed == NULL && count_samples (0) == 1);
  if (fork () == 0)
    _exit (count_samples (0) == 0 && allocate (1) != NULL && count_samples (0) == 1 ? 0 : 1);
  CHECK (wait (&status) > 0 && status == 0);
  STK_REPORT_FREE (pool, 0);
  CHECK (count_samples (0) == 0);
  stk_heap_profiler_stop ();
}

static void *
churn (void *data)
{
  for (int i = 0; i < 50000; i++)
    free (allocate (100));
  return NULL;
}

static void
check_random_gaps (void)
{
  const size_t expected = (size_t) 4 * 50000 * 100;
  pthread_t threads[4];

  tally = (Tally){ 0 };
  stk_heap_profiler_set_fixed_interval (0);
  stk_heap_profiler_set_interval (INTERVAL);
  stk_heap_profiler_start ();
  for (int i = 0; i < 4; i++)
    pthread_create (&threads[i], NULL, churn, NULL);
  for (int i = 0; i < 4; i++)
    pthread_join (threads[i], NULL);
  stk_heap_profiler_stop ();
  CHECK (tally.total > expected * 95 / 100 && tally.total < expected * 105 / 100);
  CHECK (tally.n_added - tally.n_removed == (long) count_samples (0));
}

int
main (void)
{
  long n_added;

  check_callback ();
  stk_heap_profiler_set_fixed_interval (1);
  stk_heap_profiler_set_interval (INTERVAL);
  CHECK (stk_heap_profiler_add_observer (&observer));
  check_nesting ();
  check_small_and_custom_blocks ();
  check_random_gaps ();

  stk_heap_profiler_remove_observer (&observer);
  n_added = tally.n_added;
  stk_heap_profiler_start ();
  free (allocate (100 * INTERVAL));
  CHECK (tally.n_added == n_added);
  return 0;
}
