/* Hands out the profile's rows for processes and threads. With reuse, a new task continues the row
 * of an ended one with the same name, so that a build or a pool of workers shows as a few tracks.
 */
#pragma once

#include <sys/types.h>

#include "profile/builder.h"

typedef struct
{
  StkBuilder *builder;
  GHashTable *ended; /* from a process and a name to a GQueue of rows; NULL without reuse */
} StkTaskRows;

void stk_task_rows_init (StkTaskRows *self, StkBuilder *builder, gboolean reuse);
void stk_task_rows_clear (StkTaskRows *self);

StkProcessId
stk_task_rows_open_process (StkTaskRows *self, pid_t pid, StkStringId name, gint64 time_ns);
StkThreadId stk_task_rows_open_thread (
    StkTaskRows *self, StkProcessId process, pid_t tid, StkStringId name, gint64 time_ns);

void stk_task_rows_end_process (StkTaskRows *self, StkProcessId process, gint64 time_ns);
void stk_task_rows_end_thread (StkTaskRows *self, StkThreadId thread, gint64 time_ns);
