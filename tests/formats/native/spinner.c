/* Spends a fifth of a second in two functions, one of them in a child process. */
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__ ((noinline))

static inline __attribute__ ((always_inline)) void
spin (long milliseconds)
{
  while (clock () < milliseconds * (CLOCKS_PER_SEC / 1000))
    for (volatile int i = 0; i < 100000; i++)
      ;
}

static APART void
heavy (void)
{
  spin (140);
}

static APART void
light (void)
{
  spin (60);
}

int
main (void)
{
  if (fork () == 0)
    light ();
  else
    heavy ();
  wait (NULL);
  return 0;
}
