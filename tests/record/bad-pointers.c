/* Calls whose arguments the agent looks into must still refuse a bad pointer, not crash on it. */
#include <errno.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <unistd.h>

static int n_wrong;

static void
expect_fault (long result)
{
  n_wrong += result != -1 || errno != EFAULT;
}

int
main (void)
{
  size_t page = sysconf (_SC_PAGESIZE);
  char *pages = mmap (NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void *const places[] = { pages + page, pages + page - 2 };
  int datagrams = socket (AF_INET, SOCK_DGRAM, 0);
  int semaphores = semget (IPC_PRIVATE, 1, 0600);
  socklen_t size = sizeof (struct sockaddr_in);

  mprotect (pages + page, page, PROT_NONE);
  for (int i = 0; i < 2; i++)
    {
      expect_fault (connect (datagrams, places[i], size));
      expect_fault (sendto (datagrams, "", 1, 0, places[i], size));
      expect_fault (sendmsg (datagrams, places[i], 0));
      expect_fault (sendmsg (datagrams, &(struct msghdr){ places[i], size }, 0));
      expect_fault (semop (semaphores, places[i], 1));
    }
  semctl (semaphores, 0, IPC_RMID);
  return n_wrong;
}
