#include "config.h"

#include "app/model/process-list.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/model/host.h"
#include "base/text.h"

/* Of /proc/PID/stat, counted from the field after the name. */
enum
{
  FIELD_USER_TICKS = 11,
  FIELD_SYSTEM_TICKS = 12,
};

static char *
read_command_line (const char *folder)
{
  g_autofree char *path = g_build_filename (folder, "cmdline", NULL);
  g_autofree char *words = NULL;
  gsize size;

  if (!g_file_get_contents (path, &words, &size, NULL) || size == 0)
    return NULL;

  for (gsize i = 0; i < size; i++)
    if (words[i] == '\0')
      words[i] = ' ';

  return stk_text_clean (g_strchomp (words), -1);
}

/* Appends a line of tab-separated fields. Cleaned text holds neither tabs nor line ends. */
static void
describe_process (GString *lines, const char *pid)
{
  g_autofree char *folder = g_build_filename ("/proc", pid, NULL);
  g_autofree char *path = g_build_filename (folder, "stat", NULL);
  g_autofree char *command_line = read_command_line (folder);
  g_autofree char *status = NULL;
  g_autofree char *name = NULL;
  g_auto (GStrv) fields = NULL;
  const char *name_start, *name_end;
  struct stat info;
  gint64 ticks;

  /* Kernel threads and zombies have no command line. */
  if (command_line == NULL || stat (folder, &info) != 0
      || !g_file_get_contents (path, &status, NULL, NULL))
    return;

  name_start = strchr (status, '(');
  name_end = strrchr (status, ')');
  if (name_start == NULL || name_end == NULL || name_end[1] == '\0')
    return;

  fields = g_strsplit (name_end + 2, " ", 0);
  if (g_strv_length (fields) <= FIELD_SYSTEM_TICKS)
    return;

  name = stk_text_clean (name_start + 1, name_end - name_start - 1);
  ticks = g_ascii_strtoll (fields[FIELD_USER_TICKS], NULL, 10)
          + g_ascii_strtoll (fields[FIELD_SYSTEM_TICKS], NULL, 10);
  g_string_append_printf (lines, "%s\t%d\t%" G_GINT64_FORMAT "\t%s\t%s\n", pid,
                          info.st_uid == getuid (), ticks * (1000000000 / sysconf (_SC_CLK_TCK)),
                          name, command_line);
}

static char *
describe_processes (void)
{
  g_autoptr (GDir) proc = g_dir_open ("/proc", 0, NULL);
  GString *lines = g_string_new (NULL);
  const char *entry;

  while (proc != NULL && (entry = g_dir_read_name (proc)) != NULL)
    if (g_ascii_isdigit (entry[0]) && g_ascii_strtoll (entry, NULL, 10) != getpid ())
      describe_process (lines, entry);

  return g_string_free (lines, FALSE);
}

void
stk_process_list_print (void)
{
  g_autofree char *lines = describe_processes ();

  fputs (lines, stdout);
}

static char *
describe_host_processes (GCancellable *cancellable)
{
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);

  return stk_host_read_output (program, (const char *[]){ STK_PROCESS_LIST_OPTION, NULL },
                               cancellable, NULL);
}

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
      stk_host_is_sandboxed () ? describe_host_processes (cancellable) : describe_processes ();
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
