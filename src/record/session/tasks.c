#include "record/session/task-table.h"

#define FLUSHES_UNTIL_CLOSED 2
/* The agent's last messages may miss a round that began just before the end, and take the next. */
#define FLUSHES_UNTIL_CLOSED_WITHOUT_PERF 3
#define FLUSHES_UNTIL_FORGOTTEN 25

StkTasks *
stk_tasks_new (const StkLedgerRules *rules, StkResolver *resolver, gboolean reuse_rows)
{
  StkTasks *self = g_new0 (StkTasks, 1);

  self->rules = rules;
  self->builder = rules->builder;
  self->resolver = resolver;
  self->reuses_rows = reuse_rows;
  stk_task_rows_init (&self->rows, rules->builder, reuse_rows);
  self->process_by_pid = g_hash_table_new (NULL, NULL);
  self->thread_by_tid = g_hash_table_new (NULL, NULL);
  self->thread_by_row = g_hash_table_new (NULL, NULL);
  return self;
}

void
stk_tasks_set_keeper (StkTasks *self, const StkTaskKeeper *keeper)
{
  self->keeper = *keeper;
}

const StkTaskKeeper *
stk_tasks_get_keeper (StkTasks *self)
{
  return &self->keeper;
}

const GQueue *
stk_tasks_get_threads (StkTasks *self)
{
  return &self->alive;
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

StkTrackedThread *
stk_tasks_lookup_thread (StkTasks *self, pid_t tid)
{
  return g_hash_table_lookup (self->thread_by_tid, GINT_TO_POINTER (tid));
}

StkTrackedProcess *
stk_tasks_lookup_process (StkTasks *self, pid_t pid)
{
  return g_hash_table_lookup (self->process_by_pid, GINT_TO_POINTER (pid));
}

StkTrackedThread *
stk_tasks_lookup_row (StkTasks *self, StkThreadId thread)
{
  return g_hash_table_lookup (self->thread_by_row, GUINT_TO_POINTER (thread));
}

StkStringId
stk_tasks_get_process_name (StkTasks *self, const StkTrackedProcess *process)
{
  return stk_builder_peek (self->builder)->processes[process->row.id].name;
}

static void
set_row (StkTaskRow *row, guint32 id, gint64 time_ns)
{
  *row = (StkTaskRow){ id, row->id != 0 ? row->id : id, time_ns };
}

guint32
stk_task_row_get_id (const StkTaskRow *row, gint64 time_ns)
{
  return time_ns < row->since_ns ? row->earlier_id : row->id;
}

static void
open_thread_row (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkThreadId id = stk_task_rows_open_thread (&self->rows, thread->process->row.id, thread->tid,
                                              thread->name, time_ns);

  if (stk_tasks_lookup_row (self, thread->row.id) == thread)
    g_hash_table_remove (self->thread_by_row, GUINT_TO_POINTER (thread->row.id));
  set_row (&thread->row, id, time_ns);
  thread->ledger.thread = id;
  g_hash_table_insert (self->thread_by_row, GUINT_TO_POINTER (id), thread);
}

static void
open_process_row (StkTasks *self, StkTrackedProcess *process, StkStringId name, gint64 time_ns)
{
  set_row (&process->row, stk_task_rows_open_process (&self->rows, process->pid, name, time_ns),
           time_ns);
  /* A reused row still has the pid and the mappings of its last process. */
  stk_resolver_forget_process (self->resolver, process->row.id);
}

static StkTrackedProcess *
add_process (StkTasks *self, pid_t pid, StkStringId name, gint64 time_ns)
{
  StkTrackedProcess *process = g_new (StkTrackedProcess, 1);

  *process = (StkTrackedProcess){
    .pid = pid,
    .start_ns = time_ns,
    .end_ns = STK_TIME_OPEN,
    .needs_command_line = TRUE,
    .earlier = stk_tasks_lookup_process (self, pid),
  };
  open_process_row (self, process, name, time_ns);
  g_hash_table_insert (self->process_by_pid, GINT_TO_POINTER (pid), process);
  return process;
}

StkTrackedThread *
stk_tasks_add_thread (StkTasks *self, pid_t pid, pid_t tid, StkStringId name, gint64 time_ns)
{
  StkTrackedThread *earlier = stk_tasks_lookup_thread (self, tid);
  StkTrackedThread *thread = g_new (StkTrackedThread, 1);
  StkTrackedProcess *process;

  if (stk_tracked_thread_is_alive (earlier))
    stk_tasks_end_thread (self, earlier, time_ns);
  if (!stk_tracked_process_is_alive (process = stk_tasks_lookup_process (self, pid)))
    process = add_process (self, pid, name, time_ns);

  *thread = (StkTrackedThread){
    .tid = tid,
    .process = process,
    .start_ns = time_ns,
    .end_ns = STK_TIME_OPEN,
    .name = name != 0 ? name : stk_tasks_get_process_name (self, process),
    .ledger.rules = self->rules,
    .link.data = thread,
    .process_link.data = thread,
    .earlier = earlier,
  };
  open_thread_row (self, thread, time_ns);
  g_queue_push_tail_link (&self->alive, &thread->link);
  g_queue_push_tail_link (&process->threads, &thread->process_link);
  process->n_unretired_threads++;
  g_hash_table_insert (self->thread_by_tid, GINT_TO_POINTER (tid), thread);
  return thread;
}

void
stk_tasks_move_start_back (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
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
find_alive (StkTasks *self, pid_t pid, pid_t tid)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self, tid);

  return stk_tracked_thread_is_alive (thread) && thread->process->pid == pid ? thread : NULL;
}

StkTrackedThread *
stk_tasks_ensure_thread (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_alive (self, pid, tid);

  return thread != NULL ? thread : stk_tasks_add_thread (self, pid, tid, 0, time_ns);
}

void
stk_tasks_set_parent (StkTasks *self, StkTrackedProcess *process, pid_t parent_pid)
{
  StkTrackedProcess *parent = stk_tasks_lookup_process (self, parent_pid);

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
  StkProcessId parent_id = stk_task_row_get_id (&parent->row, time_ns);
  StkStringId command_line = stk_builder_peek (self->builder)->processes[parent_id].command_line;
  StkProcess *row = stk_builder_edit_process (self->builder, child->row.id);

  if (row->command_line == 0)
    row->command_line = command_line;
  child->has_forked = TRUE;
  stk_tasks_set_parent (self, child, parent->pid);
  stk_resolver_fork (self->resolver, parent_id, stk_task_row_get_id (&child->row, time_ns),
                     time_ns);
}

static void
set_name (StkTasks *self, StkTrackedThread *thread, StkStringId name)
{
  thread->name = name;
  stk_builder_edit_thread (self->builder, thread->row.id)->name = name;
  if (thread->tid == thread->process->pid)
    stk_builder_edit_process (self->builder, thread->process->row.id)->name = name;
}

StkTrackedThread *
stk_tasks_start_thread (
    StkTasks *self, StkTrackedThread *parent, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_alive (self, pid, tid);
  StkStringId name = parent != NULL ? parent->name : 0;

  /* If it has been watched, this is another thread, and the end of the first was lost. */
  if (thread == NULL || (self->keeper.is_exact && thread->watch != NULL))
    thread = stk_tasks_add_thread (self, pid, tid, name, time_ns);
  else if (name != 0 && thread->watch == NULL)
    set_name (self, thread, name);
  stk_tasks_move_start_back (self, thread, time_ns);

  if (parent != NULL && parent->process != thread->process && !thread->process->has_forked)
    stk_tasks_inherit (self, thread->process, parent->process, time_ns);
  return thread;
}

void
stk_tasks_end_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns)
{
  StkTrackedProcess *process = thread->process;

  thread->end_ns = MAX (time_ns, thread->start_ns);
  thread->ended_at_flush = self->n_flushes;
  stk_task_rows_end_thread (&self->rows, thread->row.id, thread->end_ns);
  g_queue_unlink (&self->alive, &thread->link);
  g_queue_push_tail_link (&self->ended, &thread->link);
  g_queue_unlink (&process->threads, &thread->process_link);

  if (g_queue_is_empty (&process->threads))
    {
      process->end_ns = thread->end_ns;
      stk_task_rows_end_process (&self->rows, process->row.id, process->end_ns);
    }
}

static void
move_to_row_named (StkTasks *self, StkTrackedThread *thread, StkStringId name, gint64 time_ns)
{
  stk_ledger_close (&thread->ledger);
  stk_task_rows_end_thread (&self->rows, thread->row.id, time_ns);
  thread->name = name;
  open_thread_row (self, thread, time_ns);
}

void
stk_tasks_rename_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns, const char *name)
{
  StkStringId id = stk_builder_intern (self->builder, name);

  if (id == thread->name)
    return;
  if (self->reuses_rows && stk_tracked_thread_is_alive (thread) && thread->start_ns > 0
      && thread->tid != thread->process->pid)
    move_to_row_named (self, thread, id, time_ns);
  else
    set_name (self, thread, id);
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
         && (self->keeper.is_exact
             || !stk_proc_read_stat (thread->process->pid, thread->tid, &stat));
}

StkTrackedThread *
stk_tasks_exec (StkTasks *self, pid_t pid, gint64 time_ns, const char *name)
{
  /* When another thread executes, the main one ends first, and that thread takes over its tid. */
  StkTrackedThread *leader = stk_tasks_ensure_thread (self, pid, pid, time_ns);
  StkTrackedProcess *process = leader->process;
  StkStringId id = name != NULL ? stk_builder_intern (self->builder, name) : leader->name;

  for (GList *link = process->threads.head, *next; link != NULL; link = next)
    {
      StkTrackedThread *thread = link->data;

      next = link->next;
      if (thread != leader && is_from_before (self, thread, time_ns))
        stk_tasks_end_thread (self, thread, time_ns);
    }

  if (self->reuses_rows && process->has_forked && id != leader->name)
    move_process_to_row_named (self, leader, id, time_ns);
  else
    set_name (self, leader, id);

  process->needs_command_line = TRUE;
  leader->is_in_exec = TRUE;
  leader->ledger.has_timer = FALSE;
  leader->ledger.last_stack = 0;
  leader->ledger.last_whole_stack = 0;
  stk_resolver_exec (self->resolver, process->row.id, time_ns);
  return leader;
}

/* Closing and forgetting. */

static void
close_thread (StkTasks *self, StkTrackedThread *thread, GQueue *from, gint64 now_ns)
{
  if (self->keeper.close_thread != NULL)
    self->keeper.close_thread (self->keeper.data, thread, MIN (thread->end_ns, now_ns));
  stk_ledger_close (&thread->ledger);

  if (stk_tasks_lookup_row (self, thread->row.id) == thread)
    g_hash_table_remove (self->thread_by_row, GUINT_TO_POINTER (thread->row.id));
  g_queue_unlink (from, &thread->link);
  g_queue_push_tail_link (&self->closed, &thread->link);
}

/* Tasks are forgotten in the order of their ends, so each is the earliest with its id. */
static void
forget_process (StkTasks *self, StkTrackedProcess *process)
{
  StkTrackedProcess *later = stk_tasks_lookup_process (self, process->pid);

  if (later == process)
    g_hash_table_remove (self->process_by_pid, GINT_TO_POINTER (process->pid));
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
    g_hash_table_remove (self->thread_by_tid, GINT_TO_POINTER (thread->tid));
  for (; later != NULL; later = later->earlier)
    if (later->earlier == thread)
      later->earlier = thread->earlier;

  stk_resolver_forget_thread (self->resolver, thread->row.id);
  if (--thread->process->n_unretired_threads == 0)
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
  guint n_until_closed =
      self->keeper.is_exact ? FLUSHES_UNTIL_CLOSED : FLUSHES_UNTIL_CLOSED_WITHOUT_PERF;
  StkTrackedThread *thread;

  /* Samples for these threads may yet come. */
  if (!is_caught_up && !self->keeper.is_exact)
    return;

  self->n_flushes += is_caught_up;
  for (GList *link = self->alive.head; link != NULL; link = link->next)
    stk_ledger_flush (&((StkTrackedThread *) link->data)->ledger, now_ns);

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
  self->keeper = (StkTaskKeeper){ 0 };
}

void
stk_tasks_free (StkTasks *self)
{
  stk_tasks_close_all (self, 0);
  while (self->closed.head != NULL)
    forget_thread (self, self->closed.head->data);

  g_hash_table_unref (self->thread_by_row);
  g_hash_table_unref (self->thread_by_tid);
  g_hash_table_unref (self->process_by_pid);
  stk_task_rows_clear (&self->rows);
  g_free (self);
}
