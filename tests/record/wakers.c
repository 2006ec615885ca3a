/* Three threads take turns, in a random order, at waking the main thread through one mechanism
 * after another. Each has a function of its own to do so, and the main thread waits in a function
 * named after the one whose turn it is. So a capture shows whether each waker is right.
 */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define N_ROUNDS 100
#define N_WAKERS 3
#define KEPT __attribute__ ((noipa))

static const char *mechanism;
static sem_t turns[N_WAKERS], ready, semaphore, watcher_turn;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static atomic_int word, is_waiting, is_over;
static int ends[2], epoll_fd, semaphore_set, queue;
static struct sockaddr_in address;
static sem_t *views[2]; /* of one semaphore */

static int
is (const char *name)
{
  return strcmp (mechanism, name) == 0;
}

static void
check (long is_right)
{
  if (!is_right)
    abort ();
}

static void
wake (void)
{
  if (is ("mutex"))
    pthread_mutex_lock (&mutex);
  sem_post (&ready);
  do
    usleep (500);
  while (!is_waiting);

  if (is ("mutex"))
    pthread_mutex_unlock (&mutex);
  else if (is ("condition") || is ("shared-condition"))
    {
      pthread_mutex_lock (&mutex);
      word = 1;
      pthread_mutex_unlock (&mutex);
      pthread_cond_signal (&condition);
    }
  else if (is ("semaphore"))
    sem_post (&semaphore);
  else if (is ("barrier") || is ("shared-barrier"))
    pthread_barrier_wait (&barrier);
  else if (is ("message"))
    msgsnd (queue, &(long){ 1 }, 0, 0);
  else if (is ("futex"))
    {
      word = 1;
      syscall (SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, NULL);
    }
  else if (is ("twice-mapped"))
    sem_post (views[1]);
  else if (is ("sysv"))
    semop (semaphore_set, &(struct sembuf){ .sem_op = 1 }, 1);
  else if (is ("udp"))
    sendto (ends[1], "", 1, 0, (void *) &address, sizeof address);
  else if (is ("accept"))
    {
      int client = socket (AF_INET, SOCK_STREAM, 0);

      check (connect (client, (void *) &address, sizeof address) == 0);
      close (client);
    }
  else if (is ("signal"))
    kill (getpid (), SIGUSR1);
  else
    check (write (ends[1], &(uint64_t){ 1 }, 8) == 8);
}

static void
await (void)
{
  struct signalfd_siginfo value;

  is_waiting = 1;
  if (is ("mutex") || is ("condition") || is ("shared-condition"))
    {
      pthread_mutex_lock (&mutex);
      while (!is ("mutex") && !word)
        pthread_cond_wait (&condition, &mutex);
      pthread_mutex_unlock (&mutex);
    }
  else if (is ("semaphore"))
    sem_wait (&semaphore);
  else if (is ("barrier") || is ("shared-barrier"))
    pthread_barrier_wait (&barrier);
  else if (is ("message"))
    msgrcv (queue, &(long){ 0 }, 0, 0, 0);
  else if (is ("futex"))
    while (!word)
      syscall (SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
  else if (is ("twice-mapped"))
    sem_wait (views[0]);
  else if (is ("sysv"))
    semop (semaphore_set, &(struct sembuf){ .sem_op = -1 }, 1);
  else if (is ("accept"))
    close (accept (ends[0], NULL, NULL));
  else
    {
      if (is ("poll") || is ("shared-poll"))
        poll (&(struct pollfd){ ends[0], POLLIN }, 1, -1);
      if (is ("shared-poll"))
        return;
      if (is ("epoll"))
        epoll_wait (epoll_fd, &(struct epoll_event){ 0 }, 1, -1);
      check (read (ends[0], &value, sizeof value) > 0);
    }
  word = is_waiting = 0;
}

#define WAKER(n)                                                                                   \
  static KEPT void *waker_##n (void *data)                                                         \
  {                                                                                                \
    while (sem_wait (&turns[n]) == 0 && !is_over)                                                  \
      wake ();                                                                                     \
    return data;                                                                                   \
  }                                                                                                \
  static KEPT void await_##n (void)                                                                \
  {                                                                                                \
    await ();                                                                                      \
    __asm__ volatile("");                                                                          \
  }

WAKER (0)
WAKER (1)
WAKER (2)

/* One write wakes it and the main thread. */
static void *
watch (void *data)
{
  for (int round = 0; round < N_ROUNDS; round++)
    {
      sem_wait (&watcher_turn);
      poll (&(struct pollfd){ ends[0], POLLIN }, 1, -1);
      pthread_barrier_wait (&barrier);
    }
  return data;
}

static void
finish_shared_poll (void)
{
  pthread_barrier_wait (&barrier);
  check (read (ends[0], &(uint64_t){ 0 }, 8) == 8);
  is_waiting = 0;
}

static int
serve (int type)
{
  int server = socket (AF_INET, type, 0);
  socklen_t size = sizeof address;

  address = (struct sockaddr_in){ AF_INET, 0, { htonl (INADDR_LOOPBACK) } };
  check (bind (server, (void *) &address, size) == 0
         && (type == SOCK_DGRAM || listen (server, 1) == 0));
  getsockname (server, (void *) &address, &size);
  return server;
}

/* As processes that are not related would. */
static void
map_twice (void)
{
  int fd = memfd_create ("semaphore", 0);

  check (ftruncate (fd, sizeof (sem_t)) == 0);
  for (int i = 0; i < 2; i++)
    views[i] = mmap (NULL, sizeof (sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  sem_init (views[0], 1, 0);
}

static void
share_condition (void)
{
  pthread_condattr_t attributes;

  pthread_condattr_init (&attributes);
  pthread_condattr_setpshared (&attributes, PTHREAD_PROCESS_SHARED);
  pthread_cond_init (&condition, &attributes);
}

static void
connect_to_self (void)
{
  int listener = serve (SOCK_STREAM);

  ends[1] = socket (AF_INET, SOCK_STREAM, 0);
  setsockopt (ends[1], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof (int));
  check (connect (ends[1], (void *) &address, sizeof address) == 0);
  ends[0] = accept (listener, NULL, NULL);
}

static int
take_signal (void)
{
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGUSR1);
  pthread_sigmask (SIG_BLOCK, &signals, NULL);
  return signalfd (-1, &signals, 0);
}

int
main (int argc, char **argv)
{
  static void *(*const wakers[]) (void *) = { waker_0, waker_1, waker_2 };
  static void (*const awaits[]) (void) = { await_0, await_1, await_2 };
  pthread_barrierattr_t sharing;
  unsigned seed = 1;
  pthread_t threads[N_WAKERS];

  mechanism = argv[argc - 1];
  if (is ("socketpair"))
    socketpair (AF_UNIX, SOCK_STREAM, 0, ends);
  else if (is ("signal"))
    ends[0] = take_signal ();
  else if (is ("udp") || is ("accept"))
    {
      ends[0] = serve (is ("udp") ? SOCK_DGRAM : SOCK_STREAM);
      ends[1] = socket (AF_INET, SOCK_DGRAM, 0);
    }
  else if (is ("sysv"))
    semaphore_set = semget (IPC_PRIVATE, 1, 0600);
  else if (is ("message"))
    queue = msgget (IPC_PRIVATE, 0600);
  else if (is ("twice-mapped"))
    map_twice ();
  else if (is ("shared-condition"))
    share_condition ();
  else if (is ("tcp"))
    connect_to_self ();
  else if (is ("eventfd") || is ("epoll"))
    ends[0] = ends[1] = eventfd (0, 0);
  else
    check (pipe (ends) == 0);
  epoll_fd = epoll_create1 (0);
  epoll_ctl (epoll_fd, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){ EPOLLIN, { &seed } });
  pthread_barrierattr_init (&sharing);
  pthread_barrierattr_setpshared (&sharing, is ("shared-barrier") ? PTHREAD_PROCESS_SHARED
                                                                  : PTHREAD_PROCESS_PRIVATE);
  pthread_barrier_init (&barrier, &sharing, 2);
  sem_init (&ready, 0, 0);
  sem_init (&semaphore, 0, 0);
  sem_init (&watcher_turn, 0, 0);
  if (is ("shared-poll"))
    pthread_create (&(pthread_t){ 0 }, NULL, watch, NULL);

  for (int i = 0; i < N_WAKERS; i++)
    {
      sem_init (&turns[i], 0, 0);
      pthread_create (&threads[i], NULL, wakers[i], NULL);
    }
  for (int round = 0; round < N_ROUNDS; round++)
    {
      int turn = rand_r (&seed) % N_WAKERS;

      sem_post (&watcher_turn);
      sem_post (&turns[turn]);
      sem_wait (&ready);
      awaits[turn]();
      if (is ("shared-poll"))
        finish_shared_poll ();
    }
  is_over = 1;
  for (int i = 0; i < N_WAKERS; i++)
    {
      sem_post (&turns[i]);
      pthread_join (threads[i], NULL);
    }
  if (is ("sysv"))
    semctl (semaphore_set, 0, IPC_RMID);
  if (is ("message"))
    msgctl (queue, IPC_RMID, NULL);
  return 0;
}
