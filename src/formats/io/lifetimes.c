#include "formats/io/lifetimes.h"

#include "formats/io/import.h"

typedef struct
{
  gint64 start_ns;
  StkProcessId earlier; /* with the same pid */
  guint n_live_threads;
} Process;

typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  StkStringId name;
  StkThreadId row; /* 0 until it has an event */
} Thread;

void
stk_lifetimes_init (StkLifetimes *self, StkBuilder *builder, StkResolver *resolver)
{
  self->builder = builder;
  self->resolver = resolver;
  self->processes = g_array_new (FALSE, TRUE, sizeof (Process));
  self->threads = g_array_new (FALSE, TRUE, sizeof (Thread));
  stk_id_map_init (&self->latest_processes);
  stk_id_map_init (&self->thread_numbers);
}

void
stk_lifetimes_clear (StkLifetimes *self)
{
  stk_id_map_clear (&self->thread_numbers);
  stk_id_map_clear (&self->latest_processes);
  g_array_unref (self->threads);
  g_array_unref (self->processes);
}

static Process *
get_process (StkLifetimes *self, StkProcessId id)
{
  return stk_array_slot (self->processes, id);
}

static StkProcessId
start_process (StkLifetimes *self, gint32 pid, gint64 time_ns)
{
  StkProcessId id = stk_builder_add_process (self->builder, pid, NULL, MAX (time_ns, 0));
  StkProcessId *latest = stk_id_map_slot (&self->latest_processes, pid, 0);

  *get_process (self, id) = (Process){ time_ns, *latest };
  return *latest = id;
}

StkProcessId
stk_lifetimes_get_process (StkLifetimes *self, gint32 pid, gint64 time_ns)
{
  StkProcessId id = stk_id_map_lookup (&self->latest_processes, pid, 0);

  if (id == 0)
    return pid >= 0 ? start_process (self, pid, G_MININT64) : 0;

  while (get_process (self, id)->start_ns > time_ns && get_process (self, id)->earlier != 0)
    id = get_process (self, id)->earlier;
  return id;
}

static Thread *
get_thread (StkLifetimes *self, StkProcessId process, gint32 tid)
{
  guint32 number = stk_id_map_intern (&self->thread_numbers, process, tid);

  if (G_UNLIKELY (number >= self->threads->len))
    {
      const StkProcess *row = &stk_builder_peek (self->builder)->processes[process];

      *(Thread *) stk_array_slot (self->threads, number) = (Thread){ row->start_ns, row->end_ns };
      get_process (self, process)->n_live_threads++;
    }
  return &g_array_index (self->threads, Thread, number);
}

StkThreadId
stk_lifetimes_get_thread (StkLifetimes *self, StkProcessId process, gint32 tid)
{
  Thread *thread = get_thread (self, process, tid);
  StkStringId name = thread->name;
  StkThread *row;

  if (G_LIKELY (thread->row != 0))
    return thread->row;

  if (name == 0)
    name = stk_builder_peek (self->builder)->processes[process].name;
  thread->row = stk_builder_add_thread (self->builder, process, tid, NULL, thread->start_ns);
  row = stk_builder_edit_thread (self->builder, thread->row);
  row->name = name;
  row->end_ns = thread->end_ns;
  return thread->row;
}

StkProcessId
stk_lifetimes_fork (
    StkLifetimes *self, StkProcessId parent, gint32 pid, gint64 time_ns, gboolean shares_code)
{
  StkProcessId child = start_process (self, pid, time_ns);
  StkProcess from = stk_builder_peek (self->builder)->processes[parent];
  StkProcess *to = stk_builder_edit_process (self->builder, child);

  to->parent = parent;
  to->name = from.name;
  to->command_line = from.command_line;
  if (shares_code)
    stk_resolver_fork (self->resolver, parent, child, time_ns);
  return child;
}

void
stk_lifetimes_start_thread (StkLifetimes *self,
                            StkProcessId process,
                            gint32 tid,
                            StkProcessId parent,
                            gint32 parent_tid,
                            gint64 time_ns)
{
  StkStringId name = get_thread (self, parent, parent_tid)->name;
  Thread *thread = get_thread (self, process, tid);

  if (thread->end_ns != STK_TIME_OPEN)
    get_process (self, process)->n_live_threads++;
  *thread = (Thread){ MAX (time_ns, 0), STK_TIME_OPEN, name };
}

void
stk_lifetimes_name_thread (StkLifetimes *self, StkProcessId process, gint32 tid, StkStringId name)
{
  Thread *thread = get_thread (self, process, tid);

  thread->name = name;
  if (thread->row != 0)
    stk_builder_edit_thread (self->builder, thread->row)->name = name;
}

void
stk_lifetimes_end_thread (StkLifetimes *self, StkProcessId process, gint32 tid, gint64 time_ns)
{
  Thread *thread = get_thread (self, process, tid);

  if (thread->end_ns != STK_TIME_OPEN || process == 0)
    return;

  thread->end_ns = MAX (time_ns, thread->start_ns);
  if (thread->row != 0)
    stk_builder_edit_thread (self->builder, thread->row)->end_ns = thread->end_ns;
  if (--get_process (self, process)->n_live_threads == 0)
    stk_builder_edit_process (self->builder, process)->end_ns = thread->end_ns;
}
