#include "formats/pprof/pprof-labels.h"

#include "analysis/trees/diff.h"
#include "formats/io/import.h"
#include "stacks/tasks.h"

#define MAX_LABEL_SETS 4096
#define MAX_NAME_BYTES 1024

struct _StkPprofLabels
{
  StkBuilder *builder;
  StkTasks *tasks;
  StkIdMap threads; /* by process and name, and tid */

  GString *name;
  StkStringId process_name;
  gint64 pid;
  gint64 tid;
  gboolean is_baseline;
};

StkPprofLabels *
stk_pprof_labels_new (StkBuilder *builder)
{
  StkPprofLabels *self = g_new0 (StkPprofLabels, 1);

  self->builder = builder;
  self->name = g_string_new (NULL);
  self->tasks = stk_tasks_new_for_file (builder, NULL);
  stk_id_map_init (&self->threads);
  return self;
}

void
stk_pprof_labels_free (StkPprofLabels *self)
{
  g_string_free (self->name, TRUE);
  stk_tasks_free (self->tasks);
  stk_id_map_clear (&self->threads);
  g_free (self);
}

void
stk_pprof_labels_add (StkPprofLabels *self, const char *key, const char *text, gint64 number)
{
  static const char *const pid_keys[] = { "pid", "process_id", "process.pid", NULL };
  static const char *const tid_keys[] = { "tid", "thread_id", "thread id", "thread.id", NULL };
  static const char *const name_keys[] = { "thread", "thread_name", "thread name", "thread.name",
                                           NULL };

  if (*text != '\0')
    number = strnlen (text, MAX_NAME_BYTES) < MAX_NAME_BYTES ? g_ascii_strtoll (text, NULL, 10) : 0;
  if (g_strv_contains (pid_keys, key))
    self->pid = number;
  else if (g_strv_contains (tid_keys, key))
    self->tid = number;
  else if (g_str_equal (key, "pprof::base"))
    self->is_baseline = g_str_equal (text, "true");
  else if (g_str_equal (key, "process"))
    self->process_name = stk_builder_intern (self->builder, text);
  else if (*text != '\0' && self->name->len < MAX_NAME_BYTES)
    {
      if (self->name->len > 0)
        g_string_append (self->name, ", ");
      if (!g_strv_contains (name_keys, key))
        g_string_append_printf (self->name, "%.*s=", MAX_NAME_BYTES, key);
      g_string_append_printf (self->name, "%.*s", MAX_NAME_BYTES, text);
    }
}

static StkThreadId
intern_thread (StkPprofLabels *self)
{
  StkProcessId process = 0;
  guint64 key;
  StkThreadId *thread;

  if (self->pid != 0 || self->process_name != 0)
    process = stk_tasks_get_process (self->tasks, self->pid, 0);
  if (self->process_name != 0 && process != 0)
    stk_builder_edit_process (self->builder, process)->name = self->process_name;

  if (self->is_baseline)
    g_string_append (self->name, STK_NAME_BASELINE);

  /* Labels such as the ids of requests would give as many threads as samples. */
  key = (guint64) process << 32 | stk_builder_intern (self->builder, self->name->str);
  if (self->tid == 0 && stk_id_map_get_size (&self->threads) >= MAX_LABEL_SETS
      && stk_id_map_lookup (&self->threads, key, 0) == 0)
    key = (guint64) process << 32
          | stk_builder_intern (
              self->builder,
              g_string_assign (self->name, self->is_baseline ? "[other labels]" STK_NAME_BASELINE
                                                             : "[other labels]")
                  ->str);

  thread = stk_id_map_slot (&self->threads, key, self->tid);
  if (*thread == 0)
    *thread = stk_builder_add_thread (self->builder, process, self->tid, self->name->str, 0);
  return *thread;
}

StkThreadId
stk_pprof_labels_take_thread (StkPprofLabels *self)
{
  StkThreadId thread = 0;

  if (self->pid != 0 || self->tid != 0 || self->process_name != 0 || self->name->len > 0
      || self->is_baseline)
    thread = intern_thread (self);
  g_string_truncate (self->name, 0);
  self->pid = self->tid = self->process_name = self->is_baseline = 0;
  return thread;
}
