#include "record/session/told-lines.h"

#define N_SLOTS 1024

typedef struct
{
  gint64 pid;
  gint64 time_ns;
  char *line;
} Told;

struct _StkToldLines
{
  Told slots[N_SLOTS]; /* by pid */
};

StkToldLines *
stk_told_lines_new (void)
{
  return g_new0 (StkToldLines, 1);
}

void
stk_told_lines_free (StkToldLines *self)
{
  for (guint i = 0; i < N_SLOTS; i++)
    g_free (self->slots[i].line);
  g_free (self);
}

void
stk_told_lines_add (StkToldLines *self, gint64 pid, gint64 time_ns, char *line)
{
  Told *slot = &self->slots[(guint64) pid % N_SLOTS];

  g_free (slot->line);
  *slot = (Told){ pid, time_ns, line };
}

void
stk_told_lines_apply (StkToldLines *self, const StkTrackedProcess *process, StkBuilder *builder)
{
  const Told *told = &self->slots[(guint64) process->pid % N_SLOTS];
  const StkProfile *profile = stk_builder_peek (builder);
  const char *known = profile->strings[profile->processes[process->row.id].command_line];
  StkStringId id;

  if (told->line == NULL || told->pid != process->pid || told->time_ns < process->exec_ns)
    return;
  /* /proc knows titles and other roots, but misses the files of a process that ends as it is read.
   */
  if (*known != '\0'
      && (strlen (known) >= strlen (told->line)
          || strncmp (known, told->line, strcspn (told->line, " ")) != 0))
    return;

  id = stk_builder_intern (builder, told->line);
  stk_builder_edit_process (builder, process->row.id)->command_line = id;
}
