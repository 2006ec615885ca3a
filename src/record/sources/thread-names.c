/* The kernel keeps 15 bytes of a thread's name, so "ForkJoinPool-1-worker-3" is cut before what
 * tells it from its fellows, and a JVM's main thread is just "java". This asks the runtime for the
 * name.
 */
#include "record/session/clock.h"
#include "record/session/session-private.h"
#include "record/sources/sources.h"

#define INTERVAL (50 * STK_MILLISECOND)
/* A thread may be seen long before its runtime has a name for it, and many never get one. So the
 * tries grow rarer.
 */
#define EARLY_ROUNDS 100
#define EARLY_PAUSE 4
#define MAX_ROUNDS 256

typedef struct
{
  StkSource parent;
  StkSession *session;
} Namer;

static StkSource *
namer_create (StkSession *session, GError **error)
{
  return g_memdup2 (&(Namer){ { NULL, -1, INTERVAL }, session }, sizeof (Namer));
}

static gboolean
is_due (guint round)
{
  return (round & (round - 1)) == 0 || (round < EARLY_ROUNDS && round % EARLY_PAUSE == 0);
}

static void
ask_runtime (Namer *self, StkTrackedThread *thread)
{
  StkResolver *resolver = stk_session_get_resolver (self->session);
  StkInterpreter *interpreter = stk_resolver_get_interpreter (resolver, thread->process->row.id);
  g_autofree char *name = NULL;

  if (interpreter == NULL || !is_due (++thread->n_name_queries))
    return;

  if ((name = stk_resolver_dup_thread_name (resolver, interpreter, thread->tid)) == NULL)
    return;
  thread->n_name_queries = MAX_ROUNDS;
  stk_tasks_complete_thread_name (stk_session_get_tasks (self->session), thread, name);
}

static gboolean
namer_drain (StkSource *source, gint64 deadline_ns)
{
  Namer *self = (Namer *) source;
  const GQueue *threads = stk_tasks_get_threads (stk_session_get_tasks (self->session));

  for (GList *link = threads->head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;

      if (thread->n_name_queries < MAX_ROUNDS && thread->tid != thread->process->pid)
        ask_runtime (self, thread);
    }
  return FALSE;
}

static void
namer_free (StkSource *source)
{
  g_free (source);
}

const StkSourceClass stk_thread_namer_class = {
  .create = namer_create,
  .drain = namer_drain,
  .free = namer_free,
};
