/* Gains and advice depend on how many CPUs the program could use. Under taskset, or in a container
 * with a quota, that is fewer than the machine has. So this watches where its threads may run.
 */
#include <sched.h>
#include <time.h>

#include "base/cgroups.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"

#define FIRST_INTERVAL (25 * STK_MILLISECOND)
#define MAX_INTERVAL STK_SECOND
#define MAX_THREADS 256
/* A shell that only starts a confined command is not confined itself. */
#define MIN_CPU_NS (20 * STK_MILLISECOND)

typedef struct
{
  StkSource parent;
  StkSession *session;
  cpu_set_t allowed; /* to any thread of a process that has worked */
  double quota;      /* of the first of those, in CPUs */
  double told;
} Watcher;

static double
read_quota (pid_t pid)
{
  g_auto (GStrv) folders = stk_cgroup_list_folders (pid, "cpu");
  double lowest = CPU_SETSIZE;

  for (char **folder = folders; *folder != NULL; folder++)
    {
      g_autofree char *second_version = stk_cgroup_read (*folder, "cpu.max");
      g_autofree char *quota = stk_cgroup_read (*folder, "cpu.cfs_quota_us");
      g_autofree char *period = stk_cgroup_read (*folder, "cpu.cfs_period_us");
      g_autofree char *text = g_strconcat (second_version, quota, period, NULL);
      char *rest;
      double quota_us = g_ascii_strtod (text, &rest);
      double period_us = g_ascii_strtod (rest, NULL);

      if (quota_us > 0 && period_us > 0)
        lowest = MIN (lowest, quota_us / period_us);
    }
  return lowest;
}

static void
tell (Watcher *self, const cpu_set_t *allowed, double quota)
{
  double n_cpus = MIN (CPU_COUNT (allowed), quota);
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (n_cpus == 0 || n_cpus == self->told)
    return;
  self->told = n_cpus;
  stk_builder_set_property (stk_session_get_builder (self->session), STK_PROPERTY_USABLE_CPUS,
                            g_ascii_formatd (text, sizeof text, "%g", n_cpus));
}

static StkSource *
watcher_create (StkSession *session, GError **error)
{
  if (stk_session_get_options (session)->system)
    return NULL;
  return g_memdup2 (&(Watcher){ { NULL, -1, FIRST_INTERVAL }, session }, sizeof (Watcher));
}

/* This stands until a process has worked. */
static gboolean
watcher_start (StkSource *source, pid_t pid, GError **error)
{
  cpu_set_t allowed;

  if (sched_getaffinity (pid, sizeof allowed, &allowed) == 0)
    tell ((Watcher *) source, &allowed, read_quota (pid));
  return TRUE;
}

static gboolean
has_worked (pid_t pid)
{
  clockid_t clock;

  return clock_getcpuclockid (pid, &clock) == 0 && stk_clock_read (clock) >= MIN_CPU_NS;
}

static gboolean
watcher_drain (StkSource *source, gint64 deadline_ns)
{
  Watcher *self = (Watcher *) source;
  const GQueue *threads = stk_tasks_get_threads (stk_session_get_tasks (self->session));
  guint n_left = MAX_THREADS;

  for (GList *link = threads->head; link != NULL && n_left > 0; link = link->next, n_left--)
    {
      const StkTrackedThread *thread = link->data;
      cpu_set_t allowed, both;

      if (sched_getaffinity (thread->tid, sizeof allowed, &allowed) != 0)
        continue;
      CPU_OR (&both, &allowed, &self->allowed);
      if (CPU_EQUAL (&both, &self->allowed) || !has_worked (thread->process->pid))
        continue;
      self->allowed = both;
      if (self->quota == 0)
        self->quota = read_quota (thread->process->pid);
    }

  tell (self, &self->allowed, self->quota);
  source->interval_ns = MIN (source->interval_ns * 3 / 2, MAX_INTERVAL);
  return FALSE;
}

static void
watcher_free (StkSource *source)
{
  g_free (source);
}

const StkSourceClass stk_usable_cpus_source_class = {
  .create = watcher_create,
  .start = watcher_start,
  .drain = watcher_drain,
  .free = watcher_free,
};
