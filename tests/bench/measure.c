/* Runs a command and appends what it cost to a file, as one line:
 *
 *   CPU_SECONDS WALL_SECONDS PEAK_KIB END_TIME OWN_CPU_SECONDS
 *
 * The CPU time is that of all its descendants, also those it did not wait for. The peak is that of
 * the largest one. The end time, in seconds, lets a caller measure from one command's end to
 * another's. The last is the CPU time of the command's own process.
 */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double
get_time (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static double
to_seconds (struct timeval time)
{
  return (double) time.tv_sec + (double) time.tv_usec / 1e6;
}

int
main (int argc, char **argv)
{
  FILE *results = argc > 2 ? fopen (argv[1], "ae") : NULL;
  double start = get_time (CLOCK_MONOTONIC);
  double end, own;
  clockid_t clock;
  struct rusage usage;
  int status = 0;
  pid_t command;

  if (results == NULL)
    {
      fputs ("usage: measure RESULT_FILE COMMAND [ARG...]\n", stderr);
      return 2;
    }

  prctl (PR_SET_CHILD_SUBREAPER, 1);
  command = fork ();
  if (command == 0)
    {
      execvp (argv[2], argv + 2);
      perror (argv[2]);
      _exit (127);
    }
  if (command < 0 || clock_getcpuclockid (command, &clock) != 0
      || waitid (P_PID, command, &(siginfo_t){ 0 }, WEXITED | WNOWAIT) < 0)
    return 1;

  end = get_time (CLOCK_MONOTONIC);
  own = get_time (clock);
  waitpid (command, &status, 0);
  while (wait (NULL) > 0)
    continue;
  getrusage (RUSAGE_CHILDREN, &usage);

  fprintf (results, "%.6f %.6f %ld %.6f %.6f\n",
           to_seconds (usage.ru_utime) + to_seconds (usage.ru_stime), end - start, usage.ru_maxrss,
           end, own);
  if (fclose (results) != 0)
    return 1;
  return WIFEXITED (status) ? WEXITSTATUS (status) : 128 + WTERMSIG (status);
}
