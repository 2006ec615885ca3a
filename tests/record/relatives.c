/* A parent waits for its child ten times, for 30 ms each, through the mechanism that is named. */
#include <fcntl.h>
#include <mqueue.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/wait.h>
#include <unistd.h>

#define N_ROUNDS 10
#define PAUSE_US 30000

static const char *mechanism;
static pthread_barrier_t *barrier;
static mqd_t posix_queue;
static int queue;
static struct
{
  long type;
  char text[8192];
} message = { 1 };

static int
is (const char *name)
{
  return strcmp (mechanism, name) == 0;
}

static int
prepare (void)
{
  pthread_barrierattr_t sharing;
  char name[32];

  if (is ("posix-queue"))
    {
      snprintf (name, sizeof name, "/stoker-test-%d", getpid ());
      posix_queue = mq_open (name, O_CREAT | O_EXCL | O_RDWR, 0600,
                             &(struct mq_attr){ .mq_maxmsg = 1, .mq_msgsize = 1 });
      return mq_unlink (name);
    }
  if (is ("full-queue"))
    {
      queue = msgget (IPC_PRIVATE, 0600);
      while (msgsnd (queue, &message, sizeof message.text, IPC_NOWAIT) == 0)
        continue;
      return queue < 0;
    }
  barrier = mmap (NULL, sizeof *barrier, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_init (&sharing);
  pthread_barrierattr_setpshared (&sharing, PTHREAD_PROCESS_SHARED);
  return pthread_barrier_init (barrier, &sharing, 2);
}

static void
take_turn (int is_child)
{
  if (is ("posix-queue") && is_child)
    mq_send (posix_queue, message.text, 1, 0);
  else if (is ("posix-queue"))
    mq_receive (posix_queue, message.text, sizeof message.text, NULL);
  else if (is ("full-queue") && is_child)
    msgrcv (queue, &message, sizeof message.text, 0, 0);
  else if (is ("full-queue"))
    msgsnd (queue, &message, sizeof message.text, 0);
  else
    pthread_barrier_wait (barrier);
}

int
main (int argc, char **argv)
{
  pid_t child;

  mechanism = argv[argc - 1];
  if (prepare () != 0 || (child = fork ()) < 0)
    return 1;

  for (int round = 0; round < N_ROUNDS; round++)
    {
      if (child == 0)
        usleep (PAUSE_US);
      take_turn (child == 0);
    }
  if (child != 0 && wait (NULL) == child && is ("full-queue"))
    msgctl (queue, IPC_RMID, NULL);
  return 0;
}
