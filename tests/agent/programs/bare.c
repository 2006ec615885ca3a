/* A plug-in and a program that make a system call without libc: the one that WAY names. */
#include "bare-call.h"
#include "filter.h"
#include "scenes.h"

#include <signal.h>
#include <string.h>

#define INLINED 1
#define BY_FUNCTION 2
#define SIGNAL_STACK 3

void run (void);

/* Code of more than a page is searched in its file. */
#if WAY == BY_FUNCTION
__asm__(".pushsection .text\n.skip 40000, 0x90\n.popsection");
#endif

#if WAY == BY_FUNCTION
SITE long
call_by_function (long number, long a, long b, long c)
{
  return call_kernel (number, a, b, c);
}
#endif

void
run (void)
{
  static char stack[65536];
  static const char blank[sizeof stack];

  CHECK (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
#if WAY == INLINED
  CHECK (call_kernel (SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long) &deadly_filter) == 0);
#elif WAY == BY_FUNCTION
  CHECK (call_by_function (SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (long) &deadly_filter)
         == 0);
#else
  keep (&deadly_filter);
  CHECK (call_kernel (SYS_sigaltstack, (long) &(stack_t){ stack, 0, sizeof stack }, 0, 0) == 0);
#endif

  free (keep (malloc (10)));
  for (volatile int i = 0; i < 30000000; i++)
    continue;
  CHECK (memcmp (keep (stack), blank, sizeof stack) == 0);
}

int
main (void)
{
  run ();
  return 0;
}
