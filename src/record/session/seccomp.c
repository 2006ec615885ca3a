#include "record/session/seccomp.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The answer comes through a pipe, as SIGCHLD may be ignored. */
gboolean
stk_seccomp_spares (void (*make_calls) (void))
{
  char answer = FALSE;
  int ends[2];
  pid_t child;

  g_return_val_if_fail (make_calls != NULL, FALSE);

  if (prctl (PR_GET_SECCOMP) == 0 || pipe2 (ends, O_CLOEXEC) != 0)
    return TRUE;

  child = fork ();
  if (child == 0)
    {
      sigset_t none;

      sigemptyset (&none);
      sigprocmask (SIG_SETMASK, &none, NULL);
      prctl (PR_SET_DUMPABLE, 0);
      make_calls ();
      _exit (write (ends[1], &(char){ TRUE }, 1) != 1);
    }

  close (ends[1]);
  if (TEMP_FAILURE_RETRY (read (ends[0], &answer, 1)) != 1)
    answer = child < 0;
  close (ends[0]);
  if (child > 0)
    TEMP_FAILURE_RETRY (waitpid (child, NULL, 0));
  return answer;
}
