#include "config.h"

#include "app/model/process-list.h"

#include <unistd.h>

#include "base/procfs.h"
#include "base/text.h"

/* Appends a line of tab-separated fields. Cleaned text holds neither tabs nor line ends. */
static void
describe_process (GString *lines, pid_t pid)
{
  g_auto (GStrv) arguments = stk_proc_read_list (pid, "cmdline", '\0');
  g_autofree char *words = NULL;
  g_autofree char *command_line = NULL;
  g_autofree char *name = NULL;
  StkTaskStat stat;

  /* Kernel threads and zombies have no command line. */
  if (arguments == NULL || arguments[0] == NULL || !stk_proc_read_stat (pid, 0, &stat))
    return;

  words = g_strjoinv (" ", arguments);
  command_line = stk_text_clean (g_strchomp (words), -1);
  name = stk_text_clean (stat.name, -1);
  g_string_append_printf (lines, "%d\t%d\t%" G_GINT64_FORMAT "\t%s\t%s\n", pid,
                          stk_proc_read_owner (pid) == getuid (), stat.cpu_ns, name, command_line);
}

static char *
describe_processes (const char *const *arguments)
{
  g_autoptr (GArray) pids = stk_proc_list_processes ();
  GString *lines = g_string_new (NULL);

  for (guint i = 0; i < pids->len; i++)
    if (g_array_index (pids, pid_t, i) != getpid ())
      describe_process (lines, g_array_index (pids, pid_t, i));

  return g_string_free (lines, FALSE);
}

const StkHostJob stk_process_list_job = { "processes", 0, describe_processes };

static void
clear_process (gpointer data)
{
  StkRunningProcess *process = data;

  g_free (process->name);
  g_free (process->command_line);
}

static int
compare_processes (gconstpointer first, gconstpointer second)
{
  const StkRunningProcess *a = first, *b = second;

  return a->is_own != b->is_own ? b->is_own - a->is_own : b->pid - a->pid;
}

GArray *
stk_process_list_read (GCancellable *cancellable)
{
  g_autofree char *text =
      stk_host_run (&stk_process_list_job, (const char *[]){ NULL }, cancellable);
  g_auto (GStrv) lines = g_strsplit (text != NULL ? text : "", "\n", 0);
  GArray *processes = g_array_new (FALSE, FALSE, sizeof (StkRunningProcess));

  g_array_set_clear_func (processes, clear_process);
  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) fields = g_strsplit (*line, "\t", 0);
      StkRunningProcess process;

      if (g_strv_length (fields) != 5)
        continue;

      process = (StkRunningProcess){
        .pid = (int) g_ascii_strtoll (fields[0], NULL, 10),
        .is_own = fields[1][0] == '1',
        .cpu_ns = g_ascii_strtoll (fields[2], NULL, 10),
        .name = g_strdup (fields[3]),
        .command_line = g_strdup (fields[4]),
      };
      g_array_append_val (processes, process);
    }

  g_array_sort (processes, compare_processes);
  return processes;
}
