/* Programs to which, or to whose recorder, something bad happens. */
#include <pthread.h>
#include <signal.h>
#include <sys/shm.h>
#include <unistd.h>

#include "measure.h"
#include "protocol/region.h"

#define N_THREADS 2
/* Their messages would more than fill the agent's rings. */
#define N_LAST_BLOCKS 1500000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long n_rounds;

KEPT void
churn (int n_blocks)
{
  for (int i = 0; i < n_blocks; i++)
    {
      void *volatile block = malloc (64);

      free (block);
    }
}

KEPT void *
keep_busy (void *count)
{
  while (access (getenv ("STOP_FILE"), F_OK) != 0)
    {
      churn (200);
      pthread_mutex_lock (&mutex);
      WORK (MILLISECOND);
      n_rounds++;
      pthread_mutex_unlock (&mutex);
      ++*(long *) count;
      nap (2 * MILLISECOND);
    }
  return NULL;
}

static void
play_steady (void)
{
  pthread_t threads[N_THREADS];
  long counts[N_THREADS] = { 0 };

  tell ("pid", getpid ());
  for (int i = 0; i < N_THREADS; i++)
    pthread_create (&threads[i], NULL, keep_busy, &counts[i]);
  for (int i = 0; i < N_THREADS; i++)
    {
      pthread_join (threads[i], NULL);
      counts[0] += i > 0 ? counts[i] : 0;
    }
  churn (N_LAST_BLOCKS);
  exit (counts[0] == n_rounds ? 7 : 1);
}

/* As a server tells its workers to reload, or its parent that it is ready. */
static void
play_signal_group (void)
{
  const int numbers[] = { SIGHUP, SIGTERM, SIGUSR1, SIGALRM, SIGRTMIN };
  const struct timespec patience = { 0, 100 * MILLISECOND };
  sigset_t all;

  sigfillset (&all);
  sigprocmask (SIG_BLOCK, &all, NULL);
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    if (kill (0, numbers[i]) != 0 || sigwaitinfo (&all, NULL) != numbers[i])
      abort ();
  kill (getppid (), SIGUSR2);
  tell ("echo", sigtimedwait (&all, NULL, &patience));
}

static int
find_segment (void)
{
  FILE *file = fopen ("/proc/self/environ", "r");
  char *setting = NULL;
  size_t size = 0;

  while (getdelim (&setting, &size, '\0', file) > 0)
    if (strncmp (setting, STK_AGENT_VARIABLE "=", sizeof STK_AGENT_VARIABLE) == 0)
      return (int) strtol (setting + sizeof STK_AGENT_VARIABLE, NULL, 16);
  abort ();
}

/* Writes a ring in the name of the process POSE_AS. */
static void
play_impostor (void)
{
  int segment = find_segment ();
  StkRegion *region = shmat (segment, NULL, 0);
  StkRing *ring = &region->rings[STK_N_RINGS - 1];
  struct shmid_ds status;

  shmctl (segment, IPC_STAT, &status);
  tell ("mode", status.shm_perm.mode & 0777);

  *(StkMessage *) region->chunks[STK_N_CHUNKS - 1] =
      (StkMessage){ sizeof (StkMessage), STK_MESSAGE_EXECUTED };
  ring->first_chunk = STK_N_CHUNKS - 1;
  ring->image = 1000;
  ring->pid = ring->tid = (int32_t) strtol (getenv ("POSE_AS"), NULL, 10);
  ring->n_bytes = sizeof (StkMessage);
  ring->state = STK_RING_CLOSED;
  region->taken_rings[STK_N_RINGS / 64 - 1] |= UINT64_C (1) << 63;
}

KEPT void
secretly_named (void)
{
  churn (1);
}

SCENES ({ "steady", play_steady },
        { "signal-group", play_signal_group },
        { "impostor", play_impostor },
        { "secret", secretly_named })
