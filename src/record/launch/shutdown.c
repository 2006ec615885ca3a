#include "record/launch/shutdown.h"

#include <signal.h>
#include <unistd.h>

#include "base/procfs.h"
#include "record/session/clock.h"

#define TIME_FOR_PARENTS (2 * STK_SECOND)

typedef struct
{
  StkTaskStat stat;
  gboolean is_original; /* unlike what a process starts in order to clean up */
  gboolean is_asked;
} Member;

struct _StkShutdown
{
  pid_t pid;
  StkTasks *tasks;
  gint64 start_ns;
  GHashTable *members; /* that live, by pid; NULL before the first look */
};

StkShutdown *
stk_shutdown_new (pid_t pid, StkTasks *tasks, gint64 now_ns)
{
  g_return_val_if_fail (pid >= 0 && tasks != NULL, NULL);

  return g_memdup2 (&(StkShutdown){ pid, tasks, now_ns }, sizeof (StkShutdown));
}

void
stk_shutdown_free (StkShutdown *self)
{
  g_clear_pointer (&self->members, g_hash_table_unref);
  g_free (self);
}

static Member *
find (GHashTable *members, pid_t pid)
{
  return members != NULL ? g_hash_table_lookup (members, GINT_TO_POINTER (pid)) : NULL;
}

/* This finds orphans too. */
static gboolean
is_recorded (StkShutdown *self, pid_t pid)
{
  return stk_tracked_process_is_alive (stk_tasks_lookup_process (self->tasks, pid))
         && (self->pid == 0 || getsid (pid) == getsid (0));
}

static void
find_members (StkShutdown *self)
{
  g_autoptr (GArray) pids = stk_proc_list_processes ();
  g_autoptr (GHashTable) before = self->members;

  self->members = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  for (guint i = 0; i < pids->len; i++)
    {
      pid_t pid = g_array_index (pids, pid_t, i);
      Member member = find (before, pid) != NULL ? *find (before, pid)
                                                 : (Member){ .is_original = before == NULL };

      /* A process whose main thread has ended shows as a zombie. */
      if (stk_proc_read_stat (pid, 0, &member.stat)
          && (!stk_task_stat_is_dead (&member.stat) || stk_proc_count_threads (pid) > 1)
          && (pid == self->pid || find (before, pid) != NULL || is_recorded (self, pid)
              || find (self->members, member.stat.parent) != NULL
              || find (before, member.stat.parent) != NULL))
        g_hash_table_insert (self->members, GINT_TO_POINTER (pid),
                             g_memdup2 (&member, sizeof member));
    }
}

pid_t
stk_shutdown_advance (StkShutdown *self, gint64 now_ns)
{
  GHashTableIter iter;
  gpointer pid = NULL;
  Member *member;

  g_return_val_if_fail (self != NULL, 0);

  find_members (self);
  g_hash_table_iter_init (&iter, self->members);
  while (g_hash_table_iter_next (&iter, &pid, (gpointer *) &member))
    if (!member->is_asked
        && (find (self->members, member->stat.parent) == NULL
            || (member->is_original && now_ns - self->start_ns >= TIME_FOR_PARENTS)))
      {
        member->is_asked = TRUE;
        kill (GPOINTER_TO_INT (pid), SIGTERM);
        if (member->stat.state == 'T')
          kill (GPOINTER_TO_INT (pid), SIGCONT);
      }
  return find (self->members, self->pid) != NULL ? self->pid : GPOINTER_TO_INT (pid);
}
