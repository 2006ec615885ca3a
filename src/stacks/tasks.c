#include "stacks/tasks.h"

#include "base/hash-index.h"
#include "base/procfs.h"
#include "stacks/task-rows.h"

#define N_RECENT 256
#define FLUSHES_UNTIL_CLOSED 2
/* The agent's last messages may miss a round that began just before the end, and take the next. */
#define FLUSHES_UNTIL_CLOSED_IF_INEXACT 3
#define FLUSHES_UNTIL_FORGOTTEN 25
/* A task that reports its own end does so from a destructor, and may do more afterwards. */
#define MAX_ACTIVITY_AFTER_END_NS 1000000000

struct _StkTasks
{
  StkBuilder *builder;
  StkResolver *resolver;
  StkTaskRows rows;
  gboolean reuses_rows;
  gboolean is_exact;
  const StkTaskObserver *observer; /* NULL for a file */
  gpointer data;
  guint n_flushes;

  GHashTable *processes; /* the latest with each id */
  GHashTable *threads;
  StkTrackedThread *recent[N_RECENT]; /* some of those, by tid */
  GHashTable *thread_by_row;          /* until it is closed */

  GQueue alive;
  GQueue ended;
  GQueue closed;
};

static guint
hash_process (gconstpointer process)
{
  return stk_hash_mix (0, ((const StkTrackedProcess *) process)->pid);
}

static guint
hash_thread (gconstpointer data)
{
  const StkTrackedThread *thread = data;

  return stk_hash_mix (stk_hash_mix (0, thread->scope), thread->tid);
}

static gboolean
have_same_tid (gconstpointer a, gconstpointer b)
{
  const StkTrackedThread *first = a, *second = b;

  return first->tid == second->tid && first->scope == second->scope;
}

StkTasks *
stk_tasks_new_for_file (StkBuilder *builder, StkResolver *resolver)
{
  StkTasks *self;

  g_return_val_if_fail (builder != NULL, NULL);

  self = g_new (StkTasks, 1);
  *self = (StkTasks){ builder, resolver, .rows = { builder }, .is_exact = TRUE };
  self->processes = g_hash_table_new (hash_process, g_int64_equal);
  self->threads = g_hash_table_new (hash_thread, have_same_tid);
  self->thread_by_row = g_hash_table_new (NULL, NULL);
  return self;
}

StkTasks *
stk_tasks_new_live (StkBuilder *builder,
                    StkResolver *resolver,
                    gboolean reuse_rows,
                    const StkTaskObserver *observer,
                    gpointer data)
{
  StkTasks *self;

  g_return_val_if_fail (builder != NULL && resolver != NULL && observer != NULL, NULL);

  self = stk_tasks_new_for_file (builder, resolver);
  self->is_exact = FALSE;
  self->reuses_rows = reuse_rows;
  self->observer = observer;
  self->data = data;
  stk_task_rows_init (&self->rows, builder, reuse_rows);
  return self;
}

static gboolean
is_live (const StkTasks *self)
{
  return self->observer != NULL;
}

void
stk_tasks_set_exact (StkTasks *self)
{
  self->is_exact = TRUE;
}

gboolean
stk_tasks_is_exact (StkTasks *self)
{
  return self->is_exact;
}

/* Finding. */

const GQueue *
stk_tasks_get_threads (StkTasks *self)
{
  return &self->alive;
}

const GQueue *
stk_tasks_get_ended_threads (StkTasks *self)
{
  return &self->ended;
}

GPtrArray *
stk_tasks_list_processes (StkTasks *self)
{
  GPtrArray *processes = g_ptr_array_new ();

  for (GList *link = self->alive.head; link != NULL; link = link->next)
    {
      StkTrackedThread *thread = link->data;

      if (thread->process_link.prev == NULL)
        g_ptr_array_add (processes, thread->process);
    }
  return processes;
}

static StkTrackedThread *
lookup_in_scope (StkTasks *self, StkProcessId scope, gint64 tid)
{
  return g_hash_table_lookup (self->threads, &(StkTrackedThread){ tid, .scope = scope });
}

StkTrackedThread *
stk_tasks_lookup_thread (StkTasks *self, gint64 tid)
{
  StkTrackedThread **recent = &self->recent[(guint64) tid % N_RECENT];

  if (*recent == NULL || (*recent)->tid != tid)
    *recent = lookup_in_scope (self, 0, tid);
  return *recent;
}

StkTrackedProcess *
stk_tasks_lookup_process (StkTasks *self, gint64 pid)
{
  return g_hash_table_lookup (self->processes, &pid);
}

StkTrackedThread *
stk_tasks_lookup_row (StkTasks *self, StkThreadId thread)
{
  return g_hash_table_lookup (self->thread_by_row, GUINT_TO_POINTER (thread));
}

StkTrackedThread *
stk_tasks_lookup_row_at (StkTasks *self, StkThreadId row, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_row (self, row);

  while (thread != NULL && time_ns < thread->start_ns && thread->row_link.next != NULL
         && time_ns <= ((StkTrackedThread *) thread->row_link.next->data)->end_ns)
    thread = thread->row_link.next->data;
  return thread;
}

static void
enter_row (StkTasks *self, StkTrackedThread *thread)
{
  StkTrackedThread *before = stk_tasks_lookup_row (self, thread->row.id);

  thread->row_link = (GList){ thread, before != NULL ? &before->row_link : NULL };
  if (before != NULL)
    before->row_link.prev = &thread->row_link;
  g_hash_table_insert (self->thread_by_row, GUINT_TO_POINTER (thread->row.id), thread);
}

static void
leave_row (StkTasks *self, StkTrackedThread *thread)
{
  GList *earlier = g_list_remove_link (&thread->row_link, &thread->row_link);

  if (stk_tasks_lookup_row (self, thread->row.id) != thread)
    return;
  if (earlier != NULL)
    g_hash_table_insert (self->thread_by_row, GUINT_TO_POINTER (thread->row.id), earlier->data);
  else
    g_hash_table_remove (self->thread_by_row, GUINT_TO_POINTER (thread->row.id));
}

static gboolean
is_too_late (StkTasks *self, gint64 time_ns, gint64 end_ns)
{
  return is_live (self) && time_ns - (self->is_exact ? 0 : MAX_ACTIVITY_AFTER_END_NS) > end_ns;
}

StkTrackedProcess *
stk_tasks_lookup_process_at (StkTasks *self, gint64 pid, gint64 time_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self, pid);

  while (process != NULL && time_ns < process->start_ns && process->earlier != NULL
         && (!is_live (self) || time_ns <= process->earlier->end_ns))
    process = process->earlier;
  return process != NULL && !is_too_late (self, time_ns, process->end_ns) ? process : NULL;
}

static StkTrackedThread *
lookup_thread_at (StkTasks *self, StkProcessId scope, gint64 tid, gint64 time_ns)
{
  StkTrackedThread *thread = lookup_in_scope (self, scope, tid);

  while (thread != NULL && time_ns < thread->start_ns && thread->earlier != NULL
         && time_ns <= thread->earlier->end_ns)
    thread = thread->earlier;
  return thread != NULL && !is_too_late (self, time_ns, thread->end_ns) ? thread : NULL;
}

static guint32
get_row_at (const StkTaskRow *row, gint64 time_ns)
{
  return time_ns < row->since_ns ? row->earlier_id : row->id;
}

StkThreadId
stk_tasks_find_thread (StkTasks *self, gint64 tid, gint64 time_ns)
{
  StkTrackedThread *thread = lookup_thread_at (self, 0, tid, time_ns);

  return thread != NULL ? get_row_at (&thread->row, time_ns) : 0;
}

gboolean
stk_tasks_has_process_ended (StkTasks *self, StkProcessId process)
{
  return stk_builder_peek (self->builder)->processes[process].end_ns != STK_TIME_OPEN;
}

/* Adding. */

static void
set_row (StkTaskRow *row, guint32 id, gint64 time_ns)
{
  *row = (StkTaskRow){ id, row->id != 0 ? row->id : id, time_ns };
}

static void
open_thread_row (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkProcessId process = thread->process->row.id;

  leave_row (self, thread);
  if (thread->name == 0)
    thread->name = stk_builder_peek (self->builder)->processes[process].name;
  set_row (&thread->row,
           stk_task_rows_open_thread (&self->rows, process, thread->tid, thread->name, time_ns),
           time_ns);

  if (is_live (self))
    {
      enter_row (self, thread);
      self->observer->open_row (self->data, thread);
    }
  else if (!stk_tracked_thread_is_alive (thread))
    stk_task_rows_end_thread (&self->rows, thread->row.id, thread->end_ns);
}

static void
open_process_row (StkTasks *self, StkTrackedProcess *process, StkStringId name, gint64 time_ns)
{
  set_row (&process->row, stk_task_rows_open_process (&self->rows, process->pid, name, time_ns),
           time_ns);
  /* A reused row still has the pid and the mappings of its last process. */
  if (self->rows.ended != NULL)
    stk_resolver_forget_process (self->resolver, process->row.id);
}

static StkTrackedProcess *
add_process (StkTasks *self, gint64 pid, StkStringId name, gint64 time_ns)
{
  StkTrackedProcess *process = g_new (StkTrackedProcess, 1);

  *process = (StkTrackedProcess){
    .pid = pid,
    .start_ns = time_ns,
    .end_ns = STK_TIME_OPEN,
    .needs_command_line = TRUE,
    .earlier = stk_tasks_lookup_process (self, pid),
  };
  if (pid != STK_NO_PID)
    open_process_row (self, process, name, MAX (time_ns, 0));
  g_hash_table_add (self->processes, process);
  return process;
}

static StkTrackedThread *
add_thread (
    StkTasks *self, StkTrackedProcess *process, gint64 tid, StkStringId name, gint64 time_ns)
{
  StkTrackedThread *thread = g_new (StkTrackedThread, 1);
  StkProcessId scope = is_live (self) ? 0 : process->row.id;

  *thread = (StkTrackedThread){
    .tid = tid,
    .process = process,
    .start_ns = MAX (time_ns, 0),
    .end_ns = STK_TIME_OPEN,
    .name = name,
    .scope = scope,
    .link.data = thread,
    .process_link.data = thread,
    .earlier = lookup_in_scope (self, scope, tid),
  };
  if (is_live (self))
    open_thread_row (self, thread, time_ns);
  g_queue_push_tail_link (&self->alive, &thread->link);
  g_queue_push_tail_link (&process->threads, &thread->process_link);
  process->n_references++;
  g_hash_table_add (self->threads, thread);
  self->recent[(guint64) thread->tid % N_RECENT] = NULL;

  /* It is first heard of when its process is known to have ended. */
  if (!stk_tracked_process_is_alive (process))
    stk_tasks_end_thread (self, thread, process->end_ns);
  return thread;
}

static StkTrackedProcess *
ensure_process_at (StkTasks *self, gint64 pid, gint64 time_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process_at (self, pid, time_ns);

  if (process != NULL)
    return process;
  return is_live (self) ? stk_tasks_ensure_thread (self, pid, pid, time_ns)->process
                        : add_process (self, pid, 0, G_MININT64);
}

/* Any thread that still has the tid has ended unseen. */
static StkTrackedThread *
add_living_thread (StkTasks *self, gint64 pid, gint64 tid, StkStringId name, gint64 time_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self, pid);
  StkTrackedThread *earlier =
      lookup_in_scope (self, is_live (self) || process == NULL ? 0 : process->row.id, tid);

  if (earlier != NULL && (is_live (self) || pid != tid))
    stk_tasks_end_thread (self, earlier, time_ns);

  if (!is_live (self) && pid != tid)
    process = ensure_process_at (self, pid, G_MAXINT64);
  else if (!is_live (self) || !stk_tracked_process_is_alive (process))
    process = add_process (self, pid, name, time_ns);
  return add_thread (self, process, tid, name, time_ns);
}

static void
move_start_back (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkTrackedProcess *process = thread->process;

  if (time_ns < thread->start_ns)
    {
      StkThread *row = stk_builder_edit_thread (self->builder, thread->row.id);

      thread->start_ns = time_ns;
      row->start_ns = MIN (row->start_ns, time_ns);
    }
  if (time_ns < process->start_ns)
    {
      StkProcess *row = stk_builder_edit_process (self->builder, process->row.id);

      process->start_ns = time_ns;
      row->start_ns = MIN (row->start_ns, time_ns);
    }
}

static StkTrackedThread *
find_alive (StkTasks *self, gint64 pid, gint64 tid)
{
  StkTrackedThread *thread = is_live (self) ? stk_tasks_lookup_thread (self, tid) : NULL;

  return stk_tracked_thread_is_alive (thread) && thread->process->pid == pid ? thread : NULL;
}

StkTrackedThread *
stk_tasks_ensure_thread (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_alive (self, pid, tid);

  g_return_val_if_fail (is_live (self), NULL);

  return thread != NULL ? thread : add_living_thread (self, pid, tid, 0, time_ns);
}

StkTrackedThread *
stk_tasks_ensure_thread_at (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns)
{
  StkTrackedProcess *process = is_live (self) ? NULL : ensure_process_at (self, pid, time_ns);
  StkTrackedThread *thread =
      lookup_thread_at (self, process != NULL ? process->row.id : 0, tid, time_ns);

  if (!is_live (self))
    return thread != NULL ? thread : add_thread (self, process, tid, 0, process->start_ns);

  if (thread != NULL && thread->process->pid == pid)
    {
      move_start_back (self, thread, time_ns);
      return thread;
    }

  process = ensure_process_at (self, pid, time_ns);
  if (!stk_tracked_process_is_alive (process) && !self->reuses_rows && thread == NULL)
    return add_thread (self, process, tid, 0, time_ns);
  return stk_tasks_ensure_thread (self, pid, tid, time_ns);
}

StkProcessId
stk_tasks_get_process (StkTasks *self, gint64 pid, gint64 time_ns)
{
  return get_row_at (&ensure_process_at (self, pid, time_ns)->row, time_ns);
}

StkThreadId
stk_tasks_get_thread (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_ensure_thread_at (self, pid, tid, time_ns);

  if (G_UNLIKELY (thread->row.id == 0))
    open_thread_row (self, thread, thread->start_ns);
  return get_row_at (&thread->row, time_ns);
}

/* Changing. */

void
stk_tasks_recycle_rows (StkTasks *self, gint64 age_ns)
{
  g_return_if_fail (age_ns > 0);

  stk_task_rows_recycle (&self->rows, age_ns);
}

void
stk_tasks_set_parent (StkTasks *self, StkTrackedProcess *process, gint64 parent_pid)
{
  StkTrackedProcess *parent = stk_tasks_lookup_process (self, parent_pid);

  process->parent_pid = parent != NULL ? parent_pid : 0;
  /* A reused row may be older than its parent's. Leaving it out keeps the parents a tree. */
  if (parent != NULL && parent->row.id < process->row.id)
    stk_builder_edit_process (self->builder, process->row.id)->parent = parent->row.id;
}

void
stk_tasks_inherit (StkTasks *self,
                   StkTrackedProcess *child,
                   StkTrackedProcess *parent,
                   gint64 time_ns)
{
  StkProcessId parent_id = get_row_at (&parent->row, time_ns);
  StkProcess from = stk_builder_peek (self->builder)->processes[parent_id];
  StkProcess *row;

  if (child == parent || child->has_forked || child->row.id == 0)
    return;

  row = stk_builder_edit_process (self->builder, child->row.id);
  row->name = row->name != 0 ? row->name : from.name;
  row->command_line = row->command_line != 0 ? row->command_line : from.command_line;
  child->has_forked = TRUE;
  child->flags |= parent->flags;
  stk_tasks_set_parent (self, child, parent->pid);
  if (self->resolver != NULL)
    stk_resolver_fork (self->resolver, parent_id, get_row_at (&child->row, time_ns), time_ns);
}

static StkStringId
get_short_name (const StkTrackedThread *thread)
{
  return thread->short_name != 0 ? thread->short_name : thread->name;
}

static void
set_name (StkTasks *self, StkTrackedThread *thread, StkStringId name)
{
  thread->name = name;
  thread->short_name = thread->n_name_queries = 0;
  if (thread->row.id != 0)
    stk_builder_edit_thread (self->builder, thread->row.id)->name = name;
  if (thread->tid == thread->process->pid && thread->process->row.id != 0)
    stk_builder_edit_process (self->builder, thread->process->row.id)->name = name;
}

StkTrackedThread *
stk_tasks_start_thread (
    StkTasks *self, StkTrackedThread *parent, gint64 pid, gint64 tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_alive (self, pid, tid);
  StkStringId name = parent != NULL ? get_short_name (parent) : 0;

  /* If it has been followed, this is another thread, and the end of the first was lost. */
  if (thread == NULL || (self->is_exact && thread->state != NULL))
    thread = add_living_thread (self, pid, tid, name, time_ns);
  else
    {
      if (name != 0 && thread->state == NULL)
        set_name (self, thread, name);
      move_start_back (self, thread, time_ns);
    }

  if (parent != NULL && (is_live (self) || pid == tid))
    stk_tasks_inherit (self, thread->process, parent->process, time_ns);
  return thread;
}

void
stk_tasks_end_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkTrackedProcess *process = thread->process;

  if (!stk_tracked_thread_is_alive (thread) || process->row.id == 0)
    return;

  thread->end_ns = MAX (time_ns, thread->start_ns);
  thread->ended_at_flush = self->n_flushes;
  if (thread->row.id != 0)
    stk_task_rows_end_thread (&self->rows, thread->row.id, thread->end_ns);
  g_queue_unlink (&self->alive, &thread->link);
  g_queue_push_tail_link (&self->ended, &thread->link);
  g_queue_unlink (&process->threads, &thread->process_link);

  /* Ends may be heard of out of order. */
  process->last_thread_end_ns = MAX (process->last_thread_end_ns, thread->end_ns);
  if (g_queue_is_empty (&process->threads))
    stk_tasks_end_process (self, process, process->last_thread_end_ns);
}

void
stk_tasks_end_process (StkTasks *self, StkTrackedProcess *process, gint64 time_ns)
{
  if (!stk_tracked_process_is_alive (process) || process->row.id == 0)
    return;

  process->end_ns = MAX (time_ns, process->start_ns);
  stk_task_rows_end_process (&self->rows, process->row.id, process->end_ns);
  while (process->threads.head != NULL)
    stk_tasks_end_thread (self, process->threads.head->data, time_ns);
}

void
stk_tasks_correct_end (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkTrackedProcess *process = thread->process;

  /* A reused row may be another's by now. */
  if (stk_tracked_process_is_alive (process) || process->n_references > 1 || self->reuses_rows
      || time_ns < thread->start_ns || time_ns >= thread->end_ns)
    return;

  thread->end_ns = stk_builder_edit_thread (self->builder, thread->row.id)->end_ns = time_ns;
  process->end_ns = stk_builder_edit_process (self->builder, process->row.id)->end_ns = time_ns;
}

static void
move_to_row_named (StkTasks *self, StkTrackedThread *thread, StkStringId name, gint64 time_ns)
{
  stk_task_rows_end_thread (&self->rows, thread->row.id, time_ns);
  thread->name = name;
  open_thread_row (self, thread, time_ns);
}

void
stk_tasks_rename_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns, const char *name)
{
  StkStringId id = stk_builder_intern (self->builder, name);

  if (id == get_short_name (thread) && is_live (self))
    return;
  if (self->reuses_rows && stk_tracked_thread_is_alive (thread) && thread->start_ns > 0
      && thread->tid != thread->process->pid)
    move_to_row_named (self, thread, id, time_ns);
  else
    set_name (self, thread, id);
}

void
stk_tasks_complete_thread_name (StkTasks *self, StkTrackedThread *thread, const char *name)
{
  g_return_if_fail (self != NULL && thread != NULL && name != NULL);

  thread->short_name = get_short_name (thread);
  thread->name = stk_builder_intern (self->builder, name);
  if (thread->row.id != 0)
    stk_builder_edit_thread (self->builder, thread->row.id)->name = thread->name;
}

static void
move_process_to_row_named (StkTasks *self,
                           StkTrackedThread *leader,
                           StkStringId name,
                           gint64 time_ns)
{
  StkTrackedProcess *process = leader->process;
  StkProcessId parent = stk_builder_peek (self->builder)->processes[process->row.id].parent;

  stk_task_rows_end_process (&self->rows, process->row.id, time_ns);
  open_process_row (self, process, name, time_ns);
  stk_builder_edit_process (self->builder, process->row.id)->parent =
      parent < process->row.id ? parent : 0;
  move_to_row_named (self, leader, name, time_ns);
}

/* Without perf a thread's start is an estimate, but one that is still there came after the exec. */
static gboolean
is_from_before (StkTasks *self, const StkTrackedThread *thread, gint64 exec_ns)
{
  StkTaskStat stat;

  return thread->start_ns < exec_ns
         && (self->is_exact || !stk_proc_read_stat (thread->process->pid, thread->tid, &stat));
}

StkTrackedThread *
stk_tasks_exec (StkTasks *self, gint64 pid, gint64 time_ns, const char *name)
{
  /* When another thread executes, the main one ends first, and that thread takes over its tid. */
  StkTrackedThread *leader = self->is_exact && is_live (self)
                                 ? stk_tasks_ensure_thread (self, pid, pid, time_ns)
                                 : stk_tasks_ensure_thread_at (self, pid, pid, time_ns);
  StkTrackedProcess *process = leader->process;
  StkStringId id = name != NULL ? stk_builder_intern (self->builder, name) : leader->name;

  process->exec_ns = time_ns;
  if (!stk_tracked_thread_is_alive (leader) && is_live (self))
    {
      stk_builder_edit_process (self->builder, process->row.id)->command_line = 0;
      stk_resolver_exec (self->resolver, process->row.id, time_ns);
      return leader;
    }

  for (GList *link = process->threads.head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;

      next = link->next;
      if (thread != leader && stk_tracked_thread_is_alive (leader)
          && is_from_before (self, thread, time_ns))
        stk_tasks_end_thread (self, thread, time_ns);
    }

  if (self->reuses_rows && process->has_forked && id != leader->name)
    move_process_to_row_named (self, leader, id, time_ns);
  else
    set_name (self, leader, id);

  process->needs_command_line = TRUE;
  process->flags = 0;
  if (is_live (self))
    self->observer->exec (self->data, leader, time_ns);
  if (self->resolver != NULL)
    stk_resolver_exec (self->resolver, process->row.id, time_ns);
  return leader;
}

/* Closing and forgetting. */

static void
close_thread (StkTasks *self, StkTrackedThread *thread, GQueue *from, gint64 now_ns)
{
  if (is_live (self))
    self->observer->close (self->data, thread, MIN (thread->end_ns, now_ns));
  leave_row (self, thread);
  g_queue_unlink (from, &thread->link);
  g_queue_push_tail_link (&self->closed, &thread->link);
}

/* Tasks are forgotten in the order of their ends, so each is the earliest with its id. */
static void
forget_process (StkTasks *self, StkTrackedProcess *process)
{
  StkTrackedProcess *later = stk_tasks_lookup_process (self, process->pid);

  if (later == process)
    g_hash_table_remove (self->processes, process);
  for (; later != NULL; later = later->earlier)
    if (later->earlier == process)
      later->earlier = process->earlier;

  if (stk_builder_peek (self->builder)->processes[process->row.id].end_ns <= process->end_ns)
    stk_resolver_forget_process (self->resolver, process->row.id);
  g_free (process);
}

static void
forget_thread (StkTasks *self, StkTrackedThread *thread)
{
  StkTrackedThread *later = stk_tasks_lookup_thread (self, thread->tid);

  if (later == thread)
    g_hash_table_remove (self->threads, thread);
  self->recent[(guint64) thread->tid % N_RECENT] = NULL;
  for (; later != NULL; later = later->earlier)
    if (later->earlier == thread)
      later->earlier = thread->earlier;

  stk_resolver_forget_thread (self->resolver, thread->row.id);
  if (--thread->process->n_references == 0)
    forget_process (self, thread->process);
  g_queue_unlink (&self->closed, &thread->link);
  g_free (thread);
}

static StkTrackedThread *
peek_older_than (StkTasks *self, GQueue *threads, guint n_flushes)
{
  StkTrackedThread *thread = g_queue_peek_head (threads);

  return thread != NULL && self->n_flushes - thread->ended_at_flush >= n_flushes ? thread : NULL;
}

void
stk_tasks_flush (StkTasks *self, gint64 now_ns, gboolean is_caught_up)
{
  guint n_until_closed = self->is_exact ? FLUSHES_UNTIL_CLOSED : FLUSHES_UNTIL_CLOSED_IF_INEXACT;
  StkTrackedThread *thread;

  g_return_if_fail (is_live (self));

  /* Samples for these threads may yet come. */
  if (!is_caught_up && !self->is_exact)
    return;

  self->n_flushes += is_caught_up;
  for (GList *link = self->alive.head; link != NULL; link = link->next)
    self->observer->flush (self->data, link->data, now_ns);

  while ((thread = peek_older_than (self, &self->ended, n_until_closed)) != NULL)
    close_thread (self, thread, &self->ended, now_ns);
  while ((thread = peek_older_than (self, &self->closed, FLUSHES_UNTIL_FORGOTTEN)) != NULL)
    forget_thread (self, thread);
}

void
stk_tasks_close_all (StkTasks *self, gint64 now_ns)
{
  while (self->ended.head != NULL)
    close_thread (self, self->ended.head->data, &self->ended, now_ns);
  while (self->alive.head != NULL)
    close_thread (self, self->alive.head->data, &self->alive, now_ns);
}

void
stk_tasks_free (StkTasks *self)
{
  GHashTableIter iter;
  gpointer latest;

  stk_tasks_close_all (self, 0);
  while (self->closed.head != NULL)
    g_free (g_queue_pop_head_link (&self->closed)->data);
  for (g_hash_table_iter_init (&iter, self->processes);
       g_hash_table_iter_next (&iter, &latest, NULL);)
    for (StkTrackedProcess *process = latest, *earlier; process != NULL; process = earlier)
      {
        earlier = process->earlier;
        g_free (process);
      }

  g_hash_table_unref (self->thread_by_row);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->processes);
  stk_task_rows_clear (&self->rows);
  g_free (self);
}
