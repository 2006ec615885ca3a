#include "stacks/task-rows.h"

#include "base/key-hash.h"

#define MIN_ROWS_TO_RECYCLE 4096

void
stk_task_rows_init (StkTaskRows *self, StkBuilder *builder, gboolean reuse)
{
  *self = (StkTaskRows){ builder };
  if (reuse)
    self->ended = g_hash_table_new_full (stk_int64_hash, g_int64_equal, g_free,
                                         (GDestroyNotify) g_queue_free);
}

void
stk_task_rows_recycle (StkTaskRows *self, gint64 age_ns)
{
  if (self->ended != NULL)
    return;
  stk_task_rows_init (self, self->builder, TRUE);
  self->recycle_after_ns = age_ns;
}

void
stk_task_rows_clear (StkTaskRows *self)
{
  g_clear_pointer (&self->ended, g_hash_table_unref);
}

/* Processes are kept under process 0. */
static GQueue *
get_ended (StkTaskRows *self, StkProcessId process, StkStringId name)
{
  guint64 key = (guint64) process << 32 | (self->recycle_after_ns == 0 ? name : 0);
  GQueue *rows;

  if (self->ended == NULL || (name == 0 && self->recycle_after_ns == 0))
    return NULL;

  if ((rows = g_hash_table_lookup (self->ended, &key)) == NULL)
    {
      rows = g_queue_new ();
      g_hash_table_insert (self->ended, g_memdup2 (&key, sizeof key), rows);
    }
  return rows;
}

static guint32
recycle (StkTaskRows *self, GQueue *rows, StkProcessId process, gint64 time_ns)
{
  const StkProfile *profile = stk_builder_peek (self->builder);

  while (rows->length > 0 && profile->n_threads >= MIN_ROWS_TO_RECYCLE)
    {
      guint32 id = GPOINTER_TO_UINT (g_queue_peek_head (rows));
      gint64 end_ns = process != 0 ? profile->threads[id].end_ns : profile->processes[id].end_ns;

      if (end_ns != STK_TIME_OPEN && time_ns - end_ns < self->recycle_after_ns)
        break;
      g_queue_pop_head (rows);
      if (end_ns == STK_TIME_OPEN)
        continue;

      if (process != 0)
        stk_builder_edit_thread (self->builder, id)->start_ns = time_ns;
      else
        *stk_builder_edit_process (self->builder, id) = (StkProcess){ time_ns };
      return id;
    }
  return 0;
}

static guint32
take_ended (StkTaskRows *self, StkProcessId process, StkStringId name, gint64 time_ns)
{
  GQueue *rows = get_ended (self, process, name);

  if (rows != NULL && self->recycle_after_ns != 0)
    return recycle (self, rows, process, time_ns);
  return rows != NULL ? GPOINTER_TO_UINT (g_queue_pop_head (rows)) : 0;
}

static void
keep_ended (StkTaskRows *self, StkProcessId process, StkStringId name, guint32 row)
{
  GQueue *rows = get_ended (self, process, name);

  if (rows != NULL)
    g_queue_push_tail (rows, GUINT_TO_POINTER (row));
}

StkProcessId
stk_task_rows_open_process (StkTaskRows *self, gint64 pid, StkStringId name, gint64 time_ns)
{
  StkProcessId id = take_ended (self, 0, name, time_ns);
  StkProcess *row;

  if (id == 0)
    id = stk_builder_add_process (self->builder, pid, NULL, time_ns);

  row = stk_builder_edit_process (self->builder, id);
  row->pid = pid;
  row->name = name;
  row->end_ns = STK_TIME_OPEN;
  return id;
}

StkThreadId
stk_task_rows_open_thread (
    StkTaskRows *self, StkProcessId process, gint64 tid, StkStringId name, gint64 time_ns)
{
  StkThreadId id = take_ended (self, process, name, time_ns);
  StkThread *row;

  if (id == 0)
    id = stk_builder_add_thread (self->builder, process, tid, NULL, time_ns);

  row = stk_builder_edit_thread (self->builder, id);
  row->tid = tid;
  row->name = name;
  row->end_ns = STK_TIME_OPEN;
  return id;
}

void
stk_task_rows_end_process (StkTaskRows *self, StkProcessId process, gint64 time_ns)
{
  StkProcess *row = stk_builder_edit_process (self->builder, process);

  row->end_ns = MAX (time_ns, row->start_ns);
  keep_ended (self, 0, row->name, process);
}

void
stk_task_rows_end_thread (StkTaskRows *self, StkThreadId thread, gint64 time_ns)
{
  StkThread *row = stk_builder_edit_thread (self->builder, thread);

  row->end_ns = MAX (time_ns, row->start_ns);
  keep_ended (self, row->process, row->name, thread);
}
