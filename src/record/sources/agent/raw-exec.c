#include "record/sources/agent/raw-exec.h"

#include "base/procfs.h"
#include "record/sources/agent/feature.h"
#include "symbols/go-symbols.h"

/* By the second poll, a refusal that the parent sent before the exec has been read. */
typedef enum
{
  UNSEEN,
  SEEN_ONCE,
  SETTLED,
} Sighting;

struct _StkRawExecs
{
  GHashTable *sightings; /* by pid, of the processes that had no image at the last poll */
};

StkRawExecs *
stk_raw_execs_new (void)
{
  StkRawExecs *self = g_new (StkRawExecs, 1);

  self->sightings = g_hash_table_new (NULL, NULL);
  return self;
}

void
stk_raw_execs_free (StkRawExecs *self)
{
  g_hash_table_unref (self->sightings);
  g_free (self);
}

/* That file has the variables as they were at the exec. */
static gboolean
was_denied_agent (pid_t pid)
{
  g_auto (GStrv) settings = stk_proc_read_list (pid, "environ", '\0');

  return settings != NULL && settings[0] != NULL
         && g_environ_getenv (settings, STK_AGENT_VARIABLE) == NULL;
}

static Sighting
look_at (pid_t pid, Sighting last, GHashTable *images_by_pid, char **name)
{
  const StkImage *parent;
  StkTaskStat stat;

  if (last == SETTLED || !stk_proc_read_stat (pid, 0, &stat) || !stat.has_executed)
    return last;
  if (last == UNSEEN || *name != NULL)
    return SEEN_ONCE;

  parent = g_hash_table_lookup (images_by_pid, GINT_TO_POINTER (stat.parent));
  if (parent != NULL && !parent->has_refused && was_denied_agent (pid) && !stk_go_is_process (pid))
    *name = g_strdup (stat.name);
  return SETTLED;
}

char *
stk_raw_execs_find (StkRawExecs *self, StkSession *session, GHashTable *images_by_pid)
{
  g_autoptr (GPtrArray) processes = stk_tasks_list_processes (stk_session_get_tasks (session));
  g_autoptr (GHashTable) before = self->sightings;
  char *name = NULL;

  self->sightings = g_hash_table_new (NULL, NULL);
  for (guint i = 0; i < processes->len; i++)
    {
      pid_t pid = ((StkTrackedProcess *) processes->pdata[i])->pid;
      Sighting last = GPOINTER_TO_INT (g_hash_table_lookup (before, GINT_TO_POINTER (pid)));

      if (!g_hash_table_contains (images_by_pid, GINT_TO_POINTER (pid)))
        g_hash_table_insert (self->sightings, GINT_TO_POINTER (pid),
                             GINT_TO_POINTER (look_at (pid, last, images_by_pid, &name)));
    }
  return name;
}
