/* The wrappers of waiting for a thread or a child to end, and of signalling a process. The waits
 * are told even if nobody had to wait, as the waiter could not have gone on any sooner than that
 * end.
 */
#include "agent/locks/sites.h"
#include "agent/wakeups/real.h"
#include "agent/wakeups/wakeups.h"

STK_EXPORT int
pthread_join (pthread_t th, void **thread_return)
{
  uint64_t begin_ns = stk_wakeups_begin ();
  int result = STK_NEXT (pthread_join) (th, thread_return);

  if (result == 0)
    stk_wakeups_end_wait (th, STK_WOKEN_JOIN, STK_CALLER, begin_ns);
  return result;
}

static pid_t
end_wait (pid_t child, uint64_t begin_ns, const void *caller)
{
  if (child > 0)
    stk_wakeups_end_wait (child, STK_WOKEN_CHILD, caller, begin_ns);
  return child;
}

STK_EXPORT pid_t
wait (int *stat_loc)
{
  uint64_t begin_ns = stk_wakeups_begin ();

  return end_wait (STK_NEXT (wait) (stat_loc), begin_ns, STK_CALLER);
}

STK_EXPORT pid_t
waitpid (pid_t pid, int *stat_loc, int options)
{
  uint64_t begin_ns = stk_wakeups_begin ();

  return end_wait (STK_NEXT (waitpid) (pid, stat_loc, options), begin_ns, STK_CALLER);
}

STK_EXPORT pid_t
wait3 (int *stat_loc, int options, struct rusage *usage)
{
  uint64_t begin_ns = stk_wakeups_begin ();

  return end_wait (STK_NEXT (wait3) (stat_loc, options, usage), begin_ns, STK_CALLER);
}

STK_EXPORT pid_t
wait4 (pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
  uint64_t begin_ns = stk_wakeups_begin ();

  return end_wait (STK_NEXT (wait4) (pid, stat_loc, options, usage), begin_ns, STK_CALLER);
}

STK_EXPORT int
waitid (idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
  uint64_t begin_ns = stk_wakeups_begin ();
  int result = STK_NEXT (waitid) (idtype, id, infop, options);

  if (result == 0 && infop != NULL)
    end_wait (infop->si_pid, begin_ns, STK_CALLER);
  return result;
}

STK_EXPORT int
kill (pid_t pid, int sig)
{
  bool is_termination = sig == SIGTERM || sig == SIGINT || sig == SIGQUIT || sig == SIGKILL;

  if (pid > 0 && sig != 0 && stk_wakeups_begin () != 0)
    stk_wakeups_post (pid, STK_POST_SIGNAL | (is_termination ? STK_POST_TERMINATION : 0),
                      STK_CALLER);
  return STK_NEXT (kill) (pid, sig);
}
