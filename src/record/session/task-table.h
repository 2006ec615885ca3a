/* What tasks.c, which changes the table, shares with task-reports.c, which serves other sources. */
#pragma once

#include "record/session/task-rows.h"
#include "record/session/tasks-private.h"

struct _StkTasks
{
  const StkLedgerRules *rules;
  StkBuilder *builder;
  StkResolver *resolver;
  StkTaskRows rows;
  gboolean reuses_rows;
  StkTaskKeeper keeper;
  guint n_flushes;

  GHashTable *process_by_pid;
  GHashTable *thread_by_tid;
  GHashTable *thread_by_row; /* until it is closed */

  GQueue alive;
  GQueue ended;
  GQueue closed;
};

StkTrackedThread *
stk_tasks_add_thread (StkTasks *self, pid_t pid, pid_t tid, StkStringId name, gint64 time_ns);
void stk_tasks_move_start_back (StkTasks *self, StkTrackedThread *thread, gint64 time_ns);
void stk_tasks_inherit (StkTasks *self,
                        StkTrackedProcess *child,
                        StkTrackedProcess *parent,
                        gint64 time_ns);
StkStringId stk_tasks_get_process_name (StkTasks *self, const StkTrackedProcess *process);
guint32 stk_task_row_get_id (const StkTaskRow *row, gint64 time_ns);
