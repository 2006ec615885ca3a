#include "record/sources/agent/leaks/pause.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"
#include "protocol/timeouts.h"

#define TIME_TO_ANSWER_US 300000
#define LOOK_INTERVAL_US 200
#define TEXT_SIZE 4096
/* In /proc/PID/stat, counted from the one after the name. */
#define FIELD_OF_CPU 36

typedef struct
{
  gint64 clocks_ns[CPU_SETSIZE]; /* as first read; 0 until then, and -1 if that failed */
} CpuClocks;

typedef struct
{
  guint64 n_sleeps; /* so far, with this one */
  gint64 slept_ns;  /* at least; 0 if that can't be told */
} SleepAge;

static StkPausedThread *
get_place (const StkPause *self, guint index)
{
  return &self->region->heap.leaks.threads[index];
}

/* The kernel's own workers, as for io_uring, take no signal and hold no pointer. */
static gboolean
runs_code (pid_t pid, pid_t tid)
{
  StkTaskStat stat;

  return stk_proc_read_stat (pid, tid, &stat) && !stk_task_stat_is_dead (&stat) && !stat.is_exiting
         && !g_str_has_prefix (stat.name, "iou-");
}

/* Without a handler, the signal would end the process. */
static gboolean
has_handler (pid_t pid)
{
  g_auto (GStrv) lines = stk_proc_read_list (pid, "status", '\n');

  for (char **line = lines; line != NULL && *line != NULL; line++)
    if (g_str_has_prefix (*line, "SigCgt:"))
      return (g_ascii_strtoull (*line + strlen ("SigCgt:"), NULL, 16) >> (STK_PAUSE_SIGNAL - 1) & 1)
             != 0;
  return FALSE;
}

/* Returns -1 if there is none. */
static double
find_value (const char *text, const char *key)
{
  const char *line = strstr (text, key);
  const char *colon = line != NULL ? strchr (line, ':') : NULL;

  return colon != NULL ? g_ascii_strtod (colon + 1, NULL) : -1;
}

/* Returns the time at which the thread last ran, or -1. */
static gint64
read_schedule (pid_t pid, pid_t tid, guint64 *n_sleeps)
{
  char text[TEXT_SIZE];
  double ran_ms;

  if (stk_proc_read (pid, tid, "sched", text, sizeof text) < 0
      || (ran_ms = find_value (text, "\nse.exec_start")) <= 0)
    return -1;
  *n_sleeps = (guint64) MAX (find_value (text, "\nnr_voluntary_switches"), 0);
  return (gint64) (ran_ms * 1e6);
}

static guint64
read_cpu (pid_t pid, pid_t tid)
{
  g_auto (GStrv) fields = NULL;
  char text[TEXT_SIZE];

  if (stk_proc_read (pid, tid, "stat", text, sizeof text) < 0 || strrchr (text, ')') == NULL)
    return CPU_SETSIZE;
  fields = g_strsplit (g_strchug (strrchr (text, ')') + 1), " ", -1);
  return g_strv_length (fields) > FIELD_OF_CPU ? g_ascii_strtoull (fields[FIELD_OF_CPU], NULL, 10)
                                               : CPU_SETSIZE;
}

static gint64
read_clock (guint64 cpu)
{
  cpu_set_t allowed, only;
  guint64 n_sleeps;
  gint64 now_ns;

  CPU_ZERO (&only);
  CPU_SET (cpu, &only);
  if (sched_getaffinity (0, sizeof allowed, &allowed) != 0
      || sched_setaffinity (0, sizeof only, &only) != 0)
    return -1;
  now_ns = read_schedule (getpid (), gettid (), &n_sleeps);
  sched_setaffinity (0, sizeof allowed, &allowed);
  return now_ns;
}

/* The scheduler tells when a thread last ran, but by the clock of that thread's CPU, which leaves
 * out interrupts and stolen time. So this reads that clock too, by running there for a moment.
 */
static SleepAge
measure_sleep (CpuClocks *self, pid_t pid, pid_t tid)
{
  SleepAge age = { 0 };
  gint64 ran_ns;
  guint64 cpu;

  /* If it runs after the first of these, its count gives that away. */
  if ((ran_ns = read_schedule (pid, tid, &age.n_sleeps)) < 0
      || (cpu = read_cpu (pid, tid)) >= CPU_SETSIZE)
    return age;
  if (self->clocks_ns[cpu] == 0)
    self->clocks_ns[cpu] = read_clock (cpu);
  age.slept_ns = MAX (self->clocks_ns[cpu] - ran_ns, 0);
  return age;
}

static StkSeenSleep
see_sleep (pid_t pid, pid_t tid, CpuClocks *clocks)
{
  SleepAge age = { 0 };
  StkSystemCall call;
  gboolean is_asleep = stk_proc_read_system_call (NULL, pid, tid, &call);

  /* The call is read again, as the thread must not go on between that and the signal. */
  if (is_asleep && stk_timeout_find (call.number, call.arguments).kind != STK_TIMEOUT_NONE)
    {
      age = measure_sleep (clocks, pid, tid);
      is_asleep = stk_proc_read_system_call (NULL, pid, tid, &call);
    }
  if (!is_asleep)
    return (StkSeenSleep){ .call = -1 };
  return (StkSeenSleep){ call.number, (gint64) call.arguments[0], call.pc, call.sp, age.slept_ns,
                         age.n_sleeps };
}

static void
signal_thread (StkPause *self, pid_t tid, CpuClocks *clocks)
{
  StkPausedThread *place = get_place (self, self->tids->len);
  siginfo_t info = { .si_signo = STK_PAUSE_SIGNAL, .si_code = SI_QUEUE };

  info.si_value.sival_int = (int) (self->tids->len + STK_MAX_PAUSED_THREADS * ++place->turn);
  g_array_append_val (self->tids, tid);
  place->sleep = see_sleep (self->pid, tid, clocks);
  place->state = STK_PAUSE_WANTED;
  syscall (SYS_rt_tgsigqueueinfo, self->pid, tid, STK_PAUSE_SIGNAL, &info);
}

static gboolean
wait_for_threads (StkPause *self, guint first)
{
  gint64 deadline_us = g_get_monotonic_time () + TIME_TO_ANSWER_US;

  for (guint i = first; i < self->tids->len; i++)
    while (get_place (self, i)->state != STK_PAUSE_HELD)
      {
        pid_t *tid = &g_array_index (self->tids, pid_t, i);

        if (!runs_code (self->pid, *tid))
          {
            *tid = 0;
            break;
          }
        if (g_get_monotonic_time () > deadline_us)
          return FALSE;
        self->region->n_rounds++;
        g_usleep (LOOK_INTERVAL_US);
      }
  return TRUE;
}

static gboolean
does_main_thread_block_all (pid_t pid)
{
  const guint32 all = G_MAXINT32 & ~(1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1));
  StkTaskStat stat;

  return stk_proc_read_stat (pid, pid, &stat) && !stk_task_stat_is_dead (&stat)
         && (stat.blocked_signals & all) == all;
}

gboolean
stk_pause_begin (StkPause *self, StkRegion *region, guint64 image, pid_t pid, pid_t waiting_tid)
{
  g_autofree CpuClocks *clocks = g_new0 (CpuClocks, 1);
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  *self = (StkPause){ region, pid, g_array_new (FALSE, FALSE, sizeof (pid_t)) };
  region->heap.leaks.pausing_image = image;
  if (region->heap.leaks.executing_images[image % STK_N_EXECUTING_IMAGES] == image)
    return FALSE;
  self->awaits_main_thread = waiting_tid == 0 && !does_main_thread_block_all (pid);
  g_hash_table_add (seen, GINT_TO_POINTER (waiting_tid));

  /* A thread may start another before it stops. */
  for (;;)
    {
      g_autoptr (GArray) tids = stk_proc_list_threads (pid);
      guint first = self->tids->len;

      for (guint i = 0; i < tids->len; i++)
        {
          pid_t tid = g_array_index (tids, pid_t, i);

          if (!g_hash_table_add (seen, GINT_TO_POINTER (tid)) || !runs_code (pid, tid))
            continue;
          if (self->tids->len == STK_MAX_PAUSED_THREADS
              || (self->tids->len == 0 && !has_handler (pid)))
            return FALSE;
          region->n_rounds++;
          signal_thread (self, tid, clocks);
        }
      if (self->tids->len == first)
        return tids->len > 0;
      if (!wait_for_threads (self, first))
        return FALSE;
    }
}

gboolean
stk_pause_list_roots (const StkPause *self, GArray *roots)
{
  gboolean have_all_started = TRUE;

  for (guint i = 0; i < self->tids->len; i++)
    if (g_array_index (self->tids, pid_t, i) != 0)
      {
        g_array_append_val (roots, get_place (self, i)->roots);
        have_all_started &= !get_place (self, i)->is_starting;
      }
  return have_all_started;
}

gboolean
stk_pause_has_held (const StkPause *self)
{
  for (guint i = 0; i < self->tids->len; i++)
    if (g_array_index (self->tids, pid_t, i) != 0 && get_place (self, i)->state != STK_PAUSE_HELD)
      return FALSE;
  return TRUE;
}

/* The signal that stops the recording comes next. While the main thread is in the handler, the
 * kernel would wake another thread for it, even if the program ignores it, and so end an
 * epoll_wait().
 */
static void
await_main_thread (const StkPause *self)
{
  gint64 deadline_us = g_get_monotonic_time () + TIME_TO_ANSWER_US;

  while (does_main_thread_block_all (self->pid) && g_get_monotonic_time () < deadline_us)
    g_usleep (LOOK_INTERVAL_US);
}

void
stk_pause_clear (StkPause *self)
{
  if (self->tids == NULL)
    return;
  for (guint i = 0; i < self->tids->len; i++)
    get_place (self, i)->state = STK_PAUSE_NONE;
  self->region->heap.leaks.pausing_image = 0;
  g_clear_pointer (&self->tids, g_array_unref);
  if (self->awaits_main_thread)
    await_main_thread (self);
}
