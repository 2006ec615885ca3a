#include "record/sources/perf/swaps.h"

#include <unistd.h>

#include "base/procfs.h"

#define BORNE_ENDS 4

typedef struct
{
  pid_t maker;
  guint n_ends; /* of its children */
  int fd;
} Task;

struct _StkSwapGuard
{
  GHashTable *tasks; /* by tid */
};

static void
free_task (gpointer data)
{
  Task *task = data;

  if (task->fd >= 0)
    close (task->fd);
  g_free (task);
}

StkSwapGuard *
stk_swap_guard_new (void)
{
  StkSwapGuard *self = g_new (StkSwapGuard, 1);

  self->tasks = g_hash_table_new_full (NULL, NULL, NULL, free_task);
  return self;
}

void
stk_swap_guard_free (StkSwapGuard *self)
{
  g_return_if_fail (self != NULL);

  g_hash_table_unref (self->tasks);
  g_free (self);
}

struct perf_event_attr
stk_swap_guard_make_event (void)
{
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

  attr.exclude_kernel = attr.disabled = 1;
  return attr;
}

void
stk_swap_guard_see_start (StkSwapGuard *self, pid_t tid, pid_t maker)
{
  if (self != NULL)
    g_hash_table_insert (self->tasks, GINT_TO_POINTER (tid),
                         g_memdup2 (&(Task){ maker, 0, -1 }, sizeof (Task)));
}

void
stk_swap_guard_see_end (StkSwapGuard *self, pid_t tid)
{
  const Task *task = self != NULL ? g_hash_table_lookup (self->tasks, GINT_TO_POINTER (tid)) : NULL;
  Task *maker;

  if (task == NULL)
    return;

  maker = g_hash_table_lookup (self->tasks, GINT_TO_POINTER (task->maker));
  if (maker != NULL && ++maker->n_ends == BORNE_ENDS)
    {
      struct perf_event_attr attr = stk_swap_guard_make_event ();
      int fd = stk_perf_open (&attr, task->maker, -1);

      if (fd >= 0 && stk_fd_is_affordable (fd))
        maker->fd = fd;
      else if (fd >= 0)
        close (fd);
    }
  g_hash_table_remove (self->tasks, GINT_TO_POINTER (tid));
}
