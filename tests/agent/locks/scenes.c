#include "scenes.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPINNING_NS 10000000

static int64_t
read_clock (clockid_t clock)
{
  struct timespec time;

  clock_gettime (clock, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t
now_ns (void)
{
  return read_clock (CLOCK_MONOTONIC);
}

void
sleep_ms (int ms)
{
  usleep (ms * 1000);
}

struct timespec
deadline_in_ms (clockid_t clock, int ms)
{
  int64_t time_ns = read_clock (clock) + (int64_t) ms * 1000000;

  return (struct timespec){ time_ns / 1000000000, time_ns % 1000000000 };
}

static void *
run_task (void *data)
{
  Task *self = data;

  self->tid = gettid ();
  self->function (self->data);
  return NULL;
}

void
task_start (Task *self, void (*function) (void *), void *data)
{
  *self = (Task){ .function = function, .data = data };
  if (pthread_create (&self->thread, NULL, run_task, self) != 0)
    abort ();
}

static bool
is_blocked (Task *self, int system_call)
{
  char text[64] = "";
  clockid_t clock;
  FILE *file;

  snprintf (text, sizeof text, "/proc/self/task/%d/syscall", self->tid);
  if ((file = fopen (text, "re")) == NULL)
    return false;
  if (fgets (text, sizeof text, file) == NULL)
    abort ();
  fclose (file);

  pthread_getcpuclockid (self->thread, &clock);
  return atoi (text) == system_call || (text[0] == 'r' && read_clock (clock) > SPINNING_NS);
}

void
task_await_call (Task *self, int system_call)
{
  while (!is_blocked (self, system_call))
    sleep_ms (1);
}

void
task_await_blocked (Task *self)
{
  task_await_call (self, SYS_futex);
}

void
task_start_blocked (Task *self, void (*function) (void *), void *data)
{
  task_start (self, function, data);
  task_await_blocked (self);
}

void
task_join (Task *self)
{
  pthread_join (self->thread, NULL);
}

void
mutex_init (pthread_mutex_t *mutex, int type, int robustness, int protocol, int sharing)
{
  pthread_mutexattr_t attributes;

  pthread_mutexattr_init (&attributes);
  pthread_mutexattr_settype (&attributes, type);
  pthread_mutexattr_setrobust (&attributes, robustness);
  pthread_mutexattr_setprotocol (&attributes, protocol);
  pthread_mutexattr_setpshared (&attributes, sharing);
  if (pthread_mutex_init (mutex, &attributes) != 0)
    abort ();
}

VISIBLE void
lock_and_unlock (void *mutex)
{
  pthread_mutex_lock (mutex);
  pthread_mutex_unlock (mutex);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    void (*play) (void);
  } scenes[] = {
    { "allocator", scene_allocator }, { "behaviour", scene_behaviour },
    { "deadlock", scene_deadlock },   { "duels", scene_duels },
    { "herd", scene_herd },           { "hot", scene_hot },
    { "idle", scene_idle },           { "kernel", scene_kernel },
    { "names", scene_names },         { "processes", scene_processes },
    { "readers", scene_readers },     { "tail-call", scene_tail_call },
  };

  setvbuf (stdout, NULL, _IOLBF, 0);
  for (size_t i = 0; argc == 2 && i < N_ELEMENTS (scenes); i++)
    if (strcmp (argv[1], scenes[i].name) == 0)
      {
        scenes[i].play ();
        return 0;
      }
  return 2;
}
