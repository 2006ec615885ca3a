#include "record/session/attach.h"

#include <unistd.h>

#include "base/procfs.h"

GArray *
stk_attach_list_processes (const StkRecordOptions *options)
{
  g_autoptr (GHashTable) children = NULL;
  g_autoptr (GHashTable) listed = NULL;
  g_autoptr (GArray) all = NULL;
  GArray *pids;

  g_return_val_if_fail (options != NULL && options->n_pids > 0, NULL);

  all = stk_proc_list_processes ();
  children = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_queue_free);
  for (guint i = 0; i < all->len; i++)
    {
      pid_t pid = g_array_index (all, pid_t, i);
      StkTaskStat stat;

      if (pid == getpid () || !stk_proc_read_stat (pid, 0, &stat))
        continue;
      if (!g_hash_table_contains (children, GINT_TO_POINTER (stat.parent)))
        g_hash_table_insert (children, GINT_TO_POINTER (stat.parent), g_queue_new ());
      g_queue_push_tail (g_hash_table_lookup (children, GINT_TO_POINTER (stat.parent)),
                         GINT_TO_POINTER (pid));
    }

  listed = g_hash_table_new (NULL, NULL);
  pids = g_array_new (FALSE, FALSE, sizeof (pid_t));
  for (guint i = 0, n_expanded = 0; i < options->n_pids; i++)
    {
      if (g_hash_table_add (listed, GINT_TO_POINTER (options->pids[i])))
        g_array_append_val (pids, options->pids[i]);

      for (; n_expanded < pids->len; n_expanded++)
        {
          GQueue *next = g_hash_table_lookup (
              children, GINT_TO_POINTER (g_array_index (pids, pid_t, n_expanded)));

          for (GList *link = next != NULL ? next->head : NULL; link != NULL; link = link->next)
            if (g_hash_table_add (listed, link->data))
              g_array_append_vals (pids, &(pid_t){ GPOINTER_TO_INT (link->data) }, 1);
        }
    }
  return pids;
}
