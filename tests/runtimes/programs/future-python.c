/* Has the exports of a CPython 3.99, and nothing behind them. */
#include <stdlib.h>
#include <time.h>

#define EXPORT __attribute__ ((visibility ("default")))

EXPORT const unsigned long Py_Version = 0x036300f0;
EXPORT void *PyGILState_GetThisThreadState (void);

void *
PyGILState_GetThisThreadState (void)
{
  abort ();
}

static __attribute__ ((noipa)) void
evaluate (void)
{
  while (clock () < CLOCKS_PER_SEC / 20)
    for (volatile int i = 0; i < 100000; i++)
      continue;
}

int
main (void)
{
  evaluate ();
  return 0;
}
