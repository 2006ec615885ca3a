#include "record/sources/agent/leaks/pause.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"

#define TIME_TO_ANSWER_US 300000
#define LOOK_INTERVAL_US 200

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

static void
signal_thread (StkPause *self, pid_t tid)
{
  StkPausedThread *place = get_place (self, self->tids->len);
  siginfo_t info = { .si_signo = STK_PAUSE_SIGNAL, .si_code = SI_QUEUE };
  StkSystemCall call;

  info.si_value.sival_int = (int) (self->tids->len + STK_MAX_PAUSED_THREADS * ++place->turn);
  g_array_append_val (self->tids, tid);
  if (!stk_proc_read_system_call (NULL, self->pid, tid, &call))
    call = (StkSystemCall){ .number = -1 };
  /* What the kernel resumes after a stop can't be resumed after a handler. */
  place->call = call.number != SYS_restart_syscall ? call.number : -1;
  place->call_argument = (gint64) call.arguments[0];
  place->call_pc = call.pc;
  place->call_sp = call.sp;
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

gboolean
stk_pause_begin (StkPause *self, StkRegion *region, pid_t pid, pid_t waiting_tid)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  *self = (StkPause){ region, pid, g_array_new (FALSE, FALSE, sizeof (pid_t)) };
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
          signal_thread (self, tid);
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

void
stk_pause_clear (StkPause *self)
{
  if (self->tids == NULL)
    return;
  for (guint i = 0; i < self->tids->len; i++)
    get_place (self, i)->state = STK_PAUSE_NONE;
  g_clear_pointer (&self->tids, g_array_unref);
}
