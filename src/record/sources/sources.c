#include "record/sources/sources.h"
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/agent/source.h"
#include "record/sources/go/source.h"
#include "record/sources/kernel-locks/source.h"

#define DRAIN_BUDGET (5 * STK_MILLISECOND)

/* Exactly one of the first two is created. It keeps the table of tasks, and so goes first. */
static const StkSourceClass *const classes[] = {
  &stk_perf_source_class,         &stk_proc_source_class,    &stk_agent_source_class,
  &stk_kernel_locks_source_class, &stk_counter_source_class, &stk_resident_source_class,
  &stk_output_source_class,       &stk_script_poller_class,  &stk_sysprof_source_class,
  &stk_thread_namer_class,        &stk_go_source_class,      &stk_process_clock_source_class,
  &stk_usable_cpus_source_class,  &stk_budget_source_class,
};

G_STATIC_ASSERT (G_N_ELEMENTS (classes) <= STK_MAX_SOURCES);

gboolean
stk_sources_create (StkSources *self, StkSession *session, GError **error)
{
  self->session = session;
  for (guint i = 0; i < G_N_ELEMENTS (classes); i++)
    {
      GError *failure = NULL;
      StkSource *source = classes[i]->create (session, &failure);

      if (failure != NULL)
        {
          g_propagate_error (error, failure);
          return FALSE;
        }
      if (source != NULL)
        {
          source->klass = classes[i];
          self->sources[self->n_sources++] = source;
        }
    }
  return TRUE;
}

void
stk_sources_clear (StkSources *self)
{
  if (self->n_sources > 0)
    stk_tasks_close_all (stk_session_get_tasks (self->session), 0);

  while (self->n_sources > 0)
    {
      StkSource *source = self->sources[--self->n_sources];

      source->klass->free (source);
    }
}

void
stk_sources_prepare (StkSources *self, StkLaunch *launch)
{
  for (guint i = 0; i < self->n_sources; i++)
    if (self->sources[i]->klass->prepare != NULL)
      self->sources[i]->klass->prepare (self->sources[i], launch);
}

gboolean
stk_sources_start (StkSources *self, pid_t pid, GError **error)
{
  for (guint i = 0; i < self->n_sources; i++)
    if (self->sources[i]->klass->start != NULL
        && !self->sources[i]->klass->start (self->sources[i], pid, error))
      return FALSE;
  return TRUE;
}

gint64
stk_sources_get_wakeups (StkSources *self, struct pollfd *files)
{
  gint64 due_ns = G_MAXINT64;

  for (guint i = 0; i < self->n_sources; i++)
    {
      files[i] = (struct pollfd){ self->sources[i]->wake_fd, POLLIN };
      due_ns = MIN (due_ns, self->due_ns[i]);
    }
  return due_ns;
}

/* A source may go early, to share a wake-up with another. */
static gboolean
is_due (StkSources *self, guint index, gint64 now_ns)
{
  return now_ns >= self->due_ns[index] - self->sources[index]->interval_ns / 2;
}

void
stk_sources_drain (StkSources *self, const struct pollfd *files)
{
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean wanted[STK_MAX_SOURCES] = { FALSE };

  /* The others look up tasks, so the first must not be behind them. */
  for (guint i = 0; i < self->n_sources; i++)
    if (files[i].revents != 0 || is_due (self, i, now_ns))
      wanted[0] = wanted[i] = TRUE;

  for (guint i = 0; i < self->n_sources; i++)
    {
      StkSource *source = self->sources[i];
      gboolean has_more;

      if (!wanted[i])
        continue;
      has_more =
          source->klass->drain != NULL && source->klass->drain (source, now_ns + DRAIN_BUDGET);
      now_ns = stk_session_get_time (self->session);
      self->is_behind[i] &= has_more;
      self->due_ns[i] = has_more ? now_ns : now_ns + source->interval_ns;
    }
}

gboolean
stk_sources_flush (StkSources *self)
{
  gint64 now_ns = stk_session_get_time (self->session);
  gboolean is_caught_up = TRUE;

  for (guint i = 0; i < self->n_sources; i++)
    {
      if (self->sources[i]->klass->flush != NULL)
        self->sources[i]->klass->flush (self->sources[i]);
      is_caught_up &= !self->is_behind[i];
      self->is_behind[i] = self->due_ns[i] <= now_ns;
    }
  return is_caught_up;
}

gint64
stk_sources_finish (StkSources *self)
{
  gint64 end_ns = 0;

  for (guint i = 0; i < self->n_sources; i++)
    {
      if (self->sources[i]->klass->finish != NULL)
        self->sources[i]->klass->finish (self->sources[i]);
      if (i == 0)
        end_ns = stk_session_get_time (self->session);
    }
  return end_ns;
}
