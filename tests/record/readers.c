/* As wakers.c, but the main thread waits for room to write, and the others take turns at reading.
 * The arguments are the channel and the call that waits.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define N_ROUNDS 40
#define N_READERS 3
#define PAUSE_US 6000
#define KEPT __attribute__ ((noipa))

static const char *call;
static sem_t turns[N_READERS], drained;
static int ends[2], epoll_fd, file;
static char buffer[1 << 20];
static size_t n_unread;

static void
check (long is_right)
{
  if (!is_right)
    abort ();
}

static void
drain (void)
{
  usleep (PAUSE_US);
  for (ssize_t size; n_unread > 0; n_unread -= size)
    check ((size = read (ends[0], buffer, sizeof buffer < n_unread ? sizeof buffer : n_unread))
           > 0);
  sem_post (&drained);
}

static void
fill (void)
{
  fcntl (ends[1], F_SETFL, O_NONBLOCK);
  for (ssize_t size; (size = write (ends[1], buffer, 4096)) > 0;)
    n_unread += size;
  fcntl (ends[1], F_SETFL, 0);
}

/* Returns how much it has written. */
static size_t
await (void)
{
  fd_set set;

  FD_ZERO (&set);
  FD_SET (ends[1], &set);
  if (strcmp (call, "write") == 0)
    return write (ends[1], buffer, 4096);
  if (strcmp (call, "sendfile") == 0)
    return sendfile (ends[1], file, &(off_t){ 0 }, 4096);
  if (strcmp (call, "poll") == 0)
    poll (&(struct pollfd){ ends[1], POLLOUT }, 1, -1);
  else if (strcmp (call, "select") == 0)
    select (ends[1] + 1, NULL, &set, NULL, NULL);
  else
    epoll_wait (epoll_fd, &(struct epoll_event){ 0 }, 1, -1);
  return 0;
}

#define READER(n)                                                                                  \
  static KEPT void *waker_##n (void *data)                                                         \
  {                                                                                                \
    while (sem_wait (&turns[n]) == 0)                                                              \
      drain ();                                                                                    \
    return data;                                                                                   \
  }                                                                                                \
  static KEPT void await_##n (size_t *size) { *size = await (); }

READER (0)
READER (1)
READER (2)

static void
connect_to_self (void)
{
  struct sockaddr_in address = { AF_INET, 0, { htonl (INADDR_LOOPBACK) } };
  int listener = socket (AF_INET, SOCK_STREAM, 0);
  socklen_t size = sizeof address;

  ends[1] = socket (AF_INET, SOCK_STREAM, 0);
  setsockopt (ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 128 << 10 }, sizeof (int));
  setsockopt (listener, SOL_SOCKET, SO_RCVBUF, &(int){ 128 << 10 }, sizeof (int));
  check (bind (listener, (void *) &address, size) == 0 && listen (listener, 1) == 0
         && getsockname (listener, (void *) &address, &size) == 0
         && connect (ends[1], (void *) &address, size) == 0);
  ends[0] = accept (listener, NULL, NULL);
}

int
main (int argc, char **argv)
{
  static void *(*const readers[]) (void *) = { waker_0, waker_1, waker_2 };
  static void (*const awaits[]) (size_t *) = { await_0, await_1, await_2 };
  unsigned seed = 1;

  check (argc == 3);
  call = argv[2];
  if (strcmp (argv[1], "tcp") == 0)
    connect_to_self ();
  else if (strcmp (argv[1], "socketpair") == 0)
    check (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  else
    check (pipe (ends) == 0);
  file = memfd_create ("page", 0);
  check (ftruncate (file, 4096) == 0);
  epoll_fd = epoll_create1 (0);
  epoll_ctl (epoll_fd, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){ EPOLLOUT, { &seed } });

  sem_init (&drained, 0, 0);
  for (int i = 0; i < N_READERS; i++)
    {
      sem_init (&turns[i], 0, 0);
      pthread_create (&(pthread_t){ 0 }, NULL, readers[i], NULL);
    }
  for (int round = 0; round < N_ROUNDS; round++)
    {
      int turn = rand_r (&seed) % N_READERS;
      size_t size;

      fill ();
      sem_post (&turns[turn]);
      awaits[turn](&size);
      sem_wait (&drained);
      n_unread = size;
    }
  return 0;
}
