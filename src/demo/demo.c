/* A toy search service with six faults, one for each kind of finding:
 *
 *   waiting       wait_for_database sleeps at the start
 *   CPU           checksum is slow, and inlined into its caller
 *   lock          rebuild_index holds index_lock while it writes a backup
 *   leak          remember_query drops the query before; the far larger dictionary is harmless
 *   cross-thread  make_log_entry allocates what the logger frees
 *   churn         split_words allocates for every word
 *
 * Try: stoker record -- stoker-demo [SECONDS]
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps a small function a frame of its own, as it would be in a real program. */
#define NOINLINE __attribute__ ((noinline))

enum
{
  DICTIONARY_SIZE = 32 << 20,
  DOCUMENT_SIZE = 224 << 10,
  QUERY_SIZE = 16 << 10,
  WORDS_PER_QUERY = 1000,
  PASSES_PER_QUERY = 16,
  MAX_UNLOGGED_QUERIES = 16, /* on a busy machine the logger falls behind */
  LOG_ENTRY_SIZE = 200,
  LOG_ENTRIES_PER_QUERY = 10000,
};

typedef struct Entry
{
  struct Entry *next;
  char text[];
} Entry;

static double closing_time;
static atomic_bool stopping;
static atomic_ulong n_requests;
static unsigned char *dictionary;

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t index_version;

static Entry *volatile last_query;
static _Atomic (Entry *) log_queue;
static atomic_uint n_unlogged;

static struct timespec
to_timespec (double seconds)
{
  return (struct timespec){ (time_t) seconds,
                            (long) ((seconds - (double) (time_t) seconds) * 1e9) };
}

static double
now (void)
{
  struct timespec time;

  clock_gettime (CLOCK_MONOTONIC, &time);
  return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static void
pause_ms (double milliseconds)
{
  struct timespec delay = to_timespec (milliseconds / 1000);

  nanosleep (&delay, NULL);
}

static void
push (_Atomic (Entry *) *list, Entry *entry)
{
  entry->next = atomic_load (list);
  while (!atomic_compare_exchange_weak (list, &entry->next, entry))
    continue;
}

static NOINLINE void
wait_for_database (double seconds)
{
  struct timespec delay = to_timespec (seconds);

  /* It was ready long ago, but nobody asks. */
  nanosleep (&delay, NULL);
}

static NOINLINE void
load_dictionary (void)
{
  dictionary = malloc (DICTIONARY_SIZE);
  if (dictionary == NULL)
    abort ();
  memset (dictionary, 'a', DOCUMENT_SIZE);
}

static inline __attribute__ ((always_inline)) uint64_t
checksum (const unsigned char *bytes, size_t size)
{
  uint64_t sum = 0;

  for (size_t i = 0; i < size; i++)
    sum = (sum * 31 + bytes[i]) % 1000000007;
  return sum;
}

static NOINLINE uint64_t
verify_document (void)
{
  return checksum (dictionary, DOCUMENT_SIZE);
}

static NOINLINE size_t
split_words (const char *query)
{
  size_t n_words = 0;
  char *words[WORDS_PER_QUERY];

  for (int pass = 0; pass < PASSES_PER_QUERY; pass++)
    {
      for (int i = 0; i < WORDS_PER_QUERY; i++)
        words[i] = strdup (query);
      for (int i = 0; i < WORDS_PER_QUERY; i++)
        {
          n_words += words[i] != NULL;
          free (words[i]);
        }
    }
  return n_words;
}

static NOINLINE uint64_t
look_up (void)
{
  uint64_t version;

  pthread_mutex_lock (&index_lock);
  version = index_version;
  pthread_mutex_unlock (&index_lock);
  return version;
}

static NOINLINE void
remember_query (const char *query)
{
  Entry *entry = malloc (sizeof *entry + QUERY_SIZE);

  if (entry == NULL)
    return;
  snprintf (entry->text, QUERY_SIZE, "%s", query);
  last_query = entry;
}

static NOINLINE Entry *
make_log_entry (uint64_t answer)
{
  Entry *entry = malloc (sizeof *entry + LOG_ENTRY_SIZE);

  if (entry == NULL)
    abort ();
  memcpy (entry->text, &answer, sizeof answer);
  return entry;
}

static NOINLINE void
handle_request (const char *query)
{
  uint64_t answer = verify_document () + split_words (query) + look_up ();

  remember_query (query);
  if (n_unlogged++ < MAX_UNLOGGED_QUERIES)
    for (int step = 0; step < LOG_ENTRIES_PER_QUERY; step++)
      push (&log_queue, make_log_entry (answer));
  n_requests++;
}

static void *
run_worker (void *unused)
{
  while (now () < closing_time)
    handle_request ("why is my program slow");
  return NULL;
}

static NOINLINE void
rebuild_index (void)
{
  pthread_mutex_lock (&index_lock);
  index_version++;
  pause_ms (40); /* the backup, which needs no lock */
  pthread_mutex_unlock (&index_lock);
}

static void *
run_indexer (void *unused)
{
  while (!stopping)
    {
      pause_ms (100);
      rebuild_index ();
    }
  return NULL;
}

static NOINLINE void
flush_log (void)
{
  n_unlogged = 0;
  for (Entry *entry = atomic_exchange (&log_queue, NULL), *next; entry != NULL; entry = next)
    {
      next = entry->next;
      free (entry);
    }
}

static void *
run_logger (void *unused)
{
  while (!stopping)
    {
      pause_ms (20);
      flush_log ();
    }
  return NULL;
}

static pthread_t
start_thread_named (const char *name, void *(*run) (void *) )
{
  pthread_t thread;

  if (pthread_create (&thread, NULL, run, NULL) != 0)
    abort ();
  pthread_setname_np (thread, name);
  return thread;
}

static NOINLINE void
serve (double seconds)
{
  pthread_t indexer = start_thread_named ("indexer", run_indexer);
  pthread_t logger = start_thread_named ("logger", run_logger);

  closing_time = now () + seconds;
  pthread_join (start_thread_named ("worker", run_worker), NULL);

  stopping = true;
  pthread_join (logger, NULL);
  pthread_join (indexer, NULL);
  flush_log ();
}

int
main (int argc, char **argv)
{
  double seconds = argc > 1 ? strtod (argv[1], NULL) : 3;

  if (argc > 2 || !(seconds > 0 && seconds < 1e6))
    {
      fputs ("Usage: stoker-demo [SECONDS]\nA program with faults for Stoker to find.\n", stderr);
      return 2;
    }

  load_dictionary ();
  wait_for_database (seconds / 6);
  serve (seconds * 5 / 6);
  printf ("Served %lu requests.\n", n_requests);
  return 0;
}
