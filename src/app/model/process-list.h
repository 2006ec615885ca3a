/* The host's running processes, for attaching. */
#pragma once

#include "app/model/host.h"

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

extern const StkHostJob stk_process_list_job;
