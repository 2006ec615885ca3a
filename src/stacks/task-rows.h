/* A build or a pool of workers has thousands of short tasks, too many for a track each. This hands
 * out the profile's rows for them: with reuse, a new task continues the row of an ended one with
 * the same name. A recording that forgets old events can instead recycle the rows of tasks that
 * ended before them, which nobody can tell from new ones.
 */
#pragma once

#include "profile/builder.h"

typedef struct
{
  StkBuilder *builder;
  GHashTable *ended;       /* from a process and a name to a GQueue of rows; NULL without reuse */
  gint64 recycle_after_ns; /* 0 unless rows are recycled, whatever their names */
} StkTaskRows;

void stk_task_rows_init (StkTaskRows *self, StkBuilder *builder, gboolean reuse);
/* Once there are many rows, recycles those that have been ended for @age_ns. Reuse goes first. */
void stk_task_rows_recycle (StkTaskRows *self, gint64 age_ns);
void stk_task_rows_clear (StkTaskRows *self);

StkProcessId
stk_task_rows_open_process (StkTaskRows *self, gint64 pid, StkStringId name, gint64 time_ns);
StkThreadId stk_task_rows_open_thread (
    StkTaskRows *self, StkProcessId process, gint64 tid, StkStringId name, gint64 time_ns);

void stk_task_rows_end_process (StkTaskRows *self, StkProcessId process, gint64 time_ns);
void stk_task_rows_end_thread (StkTaskRows *self, StkThreadId thread, gint64 time_ns);
