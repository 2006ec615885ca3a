#include "perf/open.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr
stk_perf_attr_new (guint32 type, guint64 config)
{
  return (struct perf_event_attr){
    .size = sizeof (struct perf_event_attr),
    .type = type,
    .config = config,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
    .sample_id_all = 1,
    .use_clockid = 1,
    .clockid = CLOCK_MONOTONIC,
    .exclude_hv = 1,
  };
}

int
stk_perf_open (const struct perf_event_attr *attr, pid_t pid, int cpu)
{
  /* The kernel may write to it. */
  struct perf_event_attr copy = *attr;

  return (int) syscall (SYS_perf_event_open, &copy, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int
stk_perf_try (const struct perf_event_attr *attr, pid_t pid)
{
  struct perf_event_attr idle = *attr;
  int fd;

  idle.disabled = 1;
  if ((fd = stk_perf_open (&idle, pid, pid == -1 ? MAX (sched_getcpu (), 0) : -1)) < 0)
    return errno;
  close (fd);
  return 0;
}
