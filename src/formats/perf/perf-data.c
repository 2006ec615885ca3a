/* perf.data, as `perf record` writes it to a file or a pipe. */
#include "config.h"

#include <glib/gi18n.h>

#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/io/naming.h"
#include "formats/perf/perf-deferred.h"
#include "formats/perf/perf-kernel.h"
#include "formats/perf/perf-stacks.h"
#include "formats/perf/perf-tally.h"
#include "stacks/tasks.h"

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkPerfFile *file;
  StkResolver *resolver;
  StkTasks *tasks;
  StkPerfStacks stacks;
  StkPerfDeferred *deferred;
  StkPerfTally tally;
  StkTalliedEvent *events;
  char *vdso_build_id; /* of this machine, if the file was recorded here */

  guint64 origin_ns; /* 0 until a record has a time */
  StkIdMap counter_numbers;
  GArray *last_counts;
  guint64 n_lost_records;
  guint64 n_lost_samples;
  guint64 n_unreadable;
} Reader;

static gboolean
recognise_perf_data (const StkHead *head)
{
  return head->size >= 8
         && (memcmp (head->bytes, "PERFILE", 7) == 0 || memcmp (head->bytes + 1, "ELIFREP", 7) == 0
             || memcmp (head->bytes, "PERFFILE", 8) == 0)
         && (head->size == 8 || memchr (head->bytes + 8, '\0', MIN (head->size - 8, 8)) != NULL);
}

static void
describe_events (Reader *self)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);

  info->data = STK_DATA_SAMPLES;
  for (guint i = 0; i < self->file->events->len; i++)
    {
      const StkPerfEvent *event = stk_perf_file_get_event (self->file, i);

      self->events[i] = (StkTalliedEvent){
        .name = stk_builder_intern (self->builder, event->name),
        .is_clock = stk_perf_event_is_clock (event),
        .is_time = stk_perf_event_is_clock (event) || g_str_equal (event->name, "offcpu-time"),
      };
      if (stk_perf_event_is_clock (event))
        info->data |= STK_DATA_CPU;
      if (event->layout.sample_type & PERF_SAMPLE_TIME)
        info->data |= STK_DATA_TIMES;
    }
}

static void
add_sample (Reader *self, guint event, StkSample sample, guint64 period, gboolean is_cut)
{
  const StkPerfLayout *layout = &stk_perf_file_get_event (self->file, event)->layout;
  gboolean has_period = period != 0 || layout->sample_type & PERF_SAMPLE_PERIOD;

  stk_perf_tally_add (&self->tally, &self->events[event], sample,
                      has_period ? stk_to_signed (period) : -1, is_cut);
}

/* A leader's sample has the running counts of its whole group, each kept by thread if inherited. */
static gboolean
add_group_samples (Reader *self,
                   const StkPerfEvent *leader,
                   StkPerfSample *parsed,
                   StkSample sample,
                   gboolean is_cut)
{
  gboolean has_counts = FALSE;
  guint64 id, count;

  while (stk_perf_sample_take_count (parsed, &id, &count))
    {
      guint32 number =
          stk_id_map_intern (&self->counter_numbers, id, leader->is_inherited ? sample.thread : 0);
      guint64 *last = stk_array_slot (self->last_counts, number);
      int event = stk_perf_file_find_event (self->file, id);

      if (event >= 0 && count > *last)
        add_sample (self, event, sample, count - *last, is_cut);
      *last = count;
      has_counts = TRUE;
    }
  return has_counts;
}

/* @user_chain is NULL until the sample has waited for it. */
static void
read_sample (gpointer data,
             const StkPerfRecord *record,
             gint64 time_ns,
             const StkCursor *user_chain)
{
  Reader *self = data;
  int index = stk_perf_file_identify (self->file, record);
  const StkPerfEvent *event = stk_perf_file_get_event (self->file, MAX (index, 0));
  StkSample sample = { .time_ns = time_ns };
  StkPerfSample parsed;
  gboolean is_cut;

  if (index < 0 || !stk_perf_sample_parse (&parsed, &event->layout, record))
    {
      self->n_unreadable++;
      return;
    }

  if (user_chain == NULL && stk_perf_deferred_hold (self->deferred, record, &parsed, time_ns))
    return;
  if (parsed.origin.tid >= 0)
    sample.thread =
        stk_tasks_get_thread (self->tasks, parsed.origin.pid, parsed.origin.tid, time_ns);
  sample.stack = stk_perf_stacks_intern (&self->stacks, &parsed, user_chain, event->max_stack,
                                         sample.thread, time_ns, &is_cut);
  if (!add_group_samples (self, event, &parsed, sample, is_cut))
    add_sample (self, index, sample, parsed.period, is_cut);
}

static const char *
find_build_id (Reader *self, const char *path)
{
  gboolean is_kernel = g_str_has_prefix (path, STK_PERF_KERNEL_PATH);
  const char *id =
      g_hash_table_lookup (self->file->build_ids, is_kernel ? STK_PERF_KERNEL_PATH : path);

  return id == NULL && g_str_equal (path, "[vdso]") ? self->vdso_build_id : id;
}

static void
read_mapping (Reader *self, const StkPerfRecord *record, gint64 time_ns)
{
  StkPerfMapping found = stk_perf_record_get_mapping (record);
  gboolean has_build_id = found.build_id[0] != '\0';
  StkMapping mapping = { found.start,
                         found.end,
                         found.offset,
                         found.path,
                         has_build_id ? found.build_id : find_build_id (self, found.path),
                         found.inode };
  guint mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

  if (record->misc & PERF_RECORD_MISC_MMAP_DATA)
    return;

  if (mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
    stk_resolver_map (self->resolver, stk_tasks_get_process (self->tasks, found.pid, time_ns),
                      time_ns, &mapping);
  else if (mode == PERF_RECORD_MISC_KERNEL && g_str_has_prefix (found.path, STK_PERF_KERNEL_PATH))
    {
      if (has_build_id)
        g_hash_table_insert (self->file->build_ids, g_strdup (STK_PERF_KERNEL_PATH),
                             g_strdup (found.build_id));
      stk_perf_find_kernel_names (self->file, self->import->options, &mapping, self->resolver);
    }
}

static void
read_name (Reader *self, const StkPerfRecord *record, gint64 time_ns)
{
  StkPerfName name = stk_perf_record_get_name (record);

  if (name.is_exec)
    stk_tasks_exec (self->tasks, name.pid, time_ns, name.name);
  else
    stk_tasks_rename_thread (self->tasks,
                             stk_tasks_ensure_thread_at (self->tasks, name.pid, name.tid, time_ns),
                             time_ns, name.name);
}

static void
read_task (Reader *self, const StkPerfRecord *record, gint64 time_ns)
{
  StkPerfTask task = stk_perf_record_get_task (record);
  StkTrackedThread *thread;

  if (record->type == PERF_RECORD_EXIT)
    {
      stk_tasks_end_thread (self->tasks,
                            stk_tasks_ensure_thread_at (self->tasks, task.pid, task.tid, time_ns),
                            time_ns);
      return;
    }

  thread = stk_tasks_start_thread (
      self->tasks,
      stk_tasks_ensure_thread_at (self->tasks, task.parent_pid, task.parent_tid, time_ns), task.pid,
      task.tid, time_ns);
  /* perf makes these up for what was already running, and then lists its own mappings. */
  if (task.pid == task.tid && (record->misc & PERF_RECORD_MISC_FORK_EXEC))
    stk_resolver_forget_process (self->resolver, thread->process->row.id);
}

static gint64
convert_time (Reader *self, guint64 time_ns)
{
  if (self->origin_ns == 0 && time_ns != 0)
    {
      self->origin_ns = time_ns;
      stk_resolver_set_epoch (self->resolver, time_ns);
    }
  return time_ns != 0 ? MAX ((gint64) (time_ns - self->origin_ns), 0) : 0;
}

static void
read_record (const StkPerfRecord *record, guint64 file_time_ns, gpointer data)
{
  Reader *self = data;
  gint64 time_ns = convert_time (self, file_time_ns);

  switch (record->type)
    {
    case PERF_RECORD_SAMPLE:
      read_sample (self, record, time_ns, NULL);
      break;
    case STK_PERF_RECORD_DEFERRED_CHAIN:
      stk_perf_deferred_release (
          self->deferred, record,
          &stk_perf_file_get_event (self->file,
                                    MAX (stk_perf_file_identify (self->file, record), 0))
               ->layout);
      break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      read_mapping (self, record, time_ns);
      break;
    case PERF_RECORD_COMM:
      read_name (self, record, time_ns);
      break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      read_task (self, record, time_ns);
      break;
    case PERF_RECORD_LOST:
      self->n_lost_records += stk_perf_record_count_lost (record);
      break;
    case PERF_RECORD_LOST_SAMPLES:
      self->n_lost_samples += stk_perf_record_count_lost (record);
      break;
    default:
      break;
    }
  if (record->type != PERF_RECORD_SAMPLE)
    stk_import_may_continue (self->import, stk_resolver_take_work (self->resolver));
}

static void
choose_default_metric (Reader *self)
{
  for (guint i = 0; i < self->file->events->len; i++)
    if (self->events[i].has_samples)
      {
        stk_perf_tally_choose_default (&self->tally, &self->events[i]);
        return;
      }
}

static void
add_facts (Reader *self)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);
  const StkPerfFile *file = self->file;
  g_autofree char *n_cpus = g_strdup_printf ("%u", file->n_cpus);

  /* perf repeats the kernel's count of lost records at the end, as lost samples. */
  info->lost_samples = MAX (self->n_lost_records, self->n_lost_samples) + self->n_unreadable;
  if (file->has_clock_reference)
    info->started_at_us = (gint64) (self->origin_ns + file->clock_to_calendar_ns) / STK_NS_PER_US;
  if (file->command != NULL)
    stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND, file->command);
  if (file->n_cpus > 0)
    stk_builder_set_property (self->builder, STK_PROPERTY_CPUS, n_cpus);
  choose_default_metric (self);

  if (self->n_unreadable > 0)
    stk_builder_add_notice (self->builder, "damaged-samples",
                            _ ("Some samples are damaged, and are counted as lost."), NULL);
  if (self->stacks.has_skipped_unwinding)
    stk_builder_add_notice (
        self->builder, "no-unwinding",
        _ ("Only x86-64 and aarch64 stacks can be unwound, so some lack callers."),
        _ ("Open the output of “perf script” from the machine that made the recording."));
}

static char *
dup_vdso_build_id (const StkPerfFile *file)
{
  g_autoptr (StkBinary) vdso =
      stk_perf_file_is_from_this_kernel (file) ? stk_binary_open_vdso (NULL, NULL) : NULL;

  return vdso != NULL ? g_strdup (stk_binary_get_build_id (vdso)) : NULL;
}

static void
read_records (StkImport *import, StkPerfFile *file)
{
  g_autoptr (StkDebugSearch) search = stk_import_make_search (import);
  g_autoptr (StkResolver) resolver =
      stk_resolver_new_for_file (import->builder, search, import->cancellable);
  g_autoptr (GArray) user = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) kernel = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) last_counts = g_array_new (FALSE, TRUE, sizeof (guint64));
  g_autofree StkTalliedEvent *events = g_new0 (StkTalliedEvent, file->events->len);
  g_autofree char *vdso_build_id = dup_vdso_build_id (file);
  Reader self = { import,
                  import->builder,
                  file,
                  resolver,
                  .tally = { import->builder },
                  .events = events,
                  .vdso_build_id = vdso_build_id,
                  .last_counts = last_counts };

  self.stacks = (StkPerfStacks){ resolver, .user = user, .kernel = kernel };
  if (!file->swapped)
    self.stacks.arch =
        file->architecture != NULL ? stk_arch_find_by_uname (file->architecture) : stk_arch_native;
  self.tasks = stk_tasks_new_for_file (self.builder, resolver);
  stk_id_map_init (&self.counter_numbers);
  describe_events (&self);

  self.deferred = stk_perf_deferred_new (read_sample, &self);
  stk_perf_file_replay (file, import, read_record, &self);
  stk_perf_deferred_finish (self.deferred);
  if (stk_import_may_continue (import, 0))
    {
      add_facts (&self);
      stk_resolver_finish (resolver, import->cancellable);
    }

  stk_id_map_clear (&self.counter_numbers);
  stk_tasks_free (self.tasks);
}

static gboolean
read_perf_data (StkImport *import, GError **error)
{
  g_autoptr (GBytes) contents = stk_input_read_all (import->input);
  g_auto (StkPerfFile) file = { 0 };

  import->naming = STK_NAMING_DONE;
  if (!stk_perf_file_init (&file, import, contents, error))
    return FALSE;
  read_records (import, &file);
  return TRUE;
}

const StkFormat stk_format_perf_data = {
  .name = "perf-data",
  .title = N_ ("perf recording"),
  .recognise = recognise_perf_data,
  .read = read_perf_data,
};
