/* The host's running processes, for attaching. */
#pragma once

#include <gio/gio.h>

/* With this option stoker-app only prints the list: a sandboxed window runs that on the host. */
#define STK_PROCESS_LIST_OPTION "--list-processes"

typedef struct
{
  int pid;
  gboolean is_own; /* it belongs to this user */
  gint64 cpu_ns;
  char *name;
  char *command_line;
} StkRunningProcess;

/* Returns an array of StkRunningProcess, the user's own and the newest first. It blocks. */
GArray *stk_process_list_read (GCancellable *cancellable);

void stk_process_list_print (void);
