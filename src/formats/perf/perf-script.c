/* The text of "perf script": a heading for each sample, then its frames from the innermost. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/perf/perf-script-line.h"
#include "formats/perf/perf-tally.h"
#include "stacks/tasks.h"

#define HEAD_SIZE (1 << 20)
#define MAX_LINES_BEFORE_HEADING 16 /* perf's own warnings may have got in */

typedef enum
{
  LAYOUT_NONE,
  LAYOUT_USUAL,      /* headings have a time or an event */
  LAYOUT_BARE,       /* they have neither, and may be empty; a blank line ends a call chain */
  LAYOUT_BARE_LINES, /* and there are no call chains */
} Layout;

typedef struct
{
  guint64 address;
  StkFunctionId function;
  gboolean is_inlined;
} Frame;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkTasks *tasks;
  StkIdMap threads_by_name; /* those without an id */
  StkIdMap event_numbers;   /* by name */
  GArray *events;           /* StkTalliedEvent, by number */
  StkPerfTally tally;
  StkIdMap modules; /* by path */
  gboolean has_objects;
  gboolean has_periods;
  Layout layout;
  gboolean has_clear_headings; /* with a time or an id, so that "warning: …" is none */
  gboolean is_after_chain;     /* with no blank line since */

  /* The sample being read, if the event is not 0. */
  guint32 event;
  gint64 period;
  StkSample sample;
  GArray *frames;
  Frame heading_frame; /* for a sample without a call chain */
} Reader;

static gboolean
is_other_record (const StkPerfHeading *heading)
{
  return stk_str_has_prefix (heading->event, "PERF_RECORD_")
         || stk_str_has_prefix (stk_str_strip (heading->rest), "PERF_RECORD_")
         || stk_str_has_prefix (stk_str_strip (heading->rest), "DEFERRED CALLCHAIN");
}

/* "file.c:12" or "libc.so.6[9c1a2]", which "-F +srcline" puts under a frame. */
static gboolean
is_source_line (StkStr line)
{
  const char *colon = stk_str_find_last (line, ':');
  StkPerfFrame frame;

  return stk_str_has_prefix (line, "  ") && !stk_perf_frame_parse (line, &frame)
         && (!stk_str_has_prefix (line, "   ") || !stk_str_contains (stk_str_strip (line), " "))
         && (stk_str_has_suffix (line, "]") || stk_str_has_suffix (line, "(inlined)")
             || (colon != NULL && colon + 1 < line.end
                 && (g_ascii_isdigit (colon[1]) || colon[1] == '?')));
}

/* Whether what passed for an event is a part of a symbol, or a field after it such as "insn:". */
static gboolean
is_in_frame (StkStr line, const StkPerfHeading *heading)
{
  StkPerfFrame frame;

  return heading->time_ns < 0
         && stk_perf_frame_find ((StkStr){ line.start, heading->event.start }, &frame);
}

/* A time or an event alone could be in a log or a folded stack; a frame then settles it. */
static gboolean
is_sure_heading (const StkPerfHeading *heading, StkStr next_lines)
{
  StkPerfFrame frame;
  StkStr line;

  if (heading->time_ns >= 0 && heading->tid >= 0 && !stk_str_is_empty (heading->event))
    return TRUE;
  if (stk_perf_frame_find (heading->rest, &frame))
    return TRUE;
  if (stk_perf_frame_parse (heading->rest, &frame) && frame.has_object)
    return TRUE;
  return stk_str_take_content_line (&next_lines, &line) && stk_perf_frame_parse (line, &frame)
         && (heading->time_ns >= 0 || heading->tid >= 0
                 ? stk_str_is_empty (heading->rest) || frame.has_object
                 : frame.has_object);
}

static Layout
find_layout (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head);
  guint n_lines = 0, n_with_frames = 0;
  gboolean follows_heading = FALSE;

  while (n_lines < MAX_LINES_BEFORE_HEADING && !stk_str_is_empty (lines))
    {
      StkStr line = stk_str_take_until (&lines, '\n'), text = stk_str_strip (line);
      StkPerfHeading heading;
      StkPerfFrame frame;

      if (stk_str_is_empty (text) || *text.start == '#')
        continue;
      line.end = text.end;
      if (stk_perf_chain_frame_parse (line, &frame))
        return follows_heading ? LAYOUT_USUAL : LAYOUT_BARE;
      follows_heading = stk_perf_heading_parse (line, &heading) && !is_in_frame (line, &heading);
      if (follows_heading && is_sure_heading (&heading, lines))
        return LAYOUT_USUAL;
      n_lines += !is_source_line (line);
      n_with_frames += stk_perf_frame_find (line, &frame);
    }
  return 2 * n_with_frames > n_lines ? LAYOUT_BARE_LINES : LAYOUT_NONE;
}

static gboolean
recognise_perf_script (const StkHead *head)
{
  return find_layout (head) != LAYOUT_NONE;
}

static StkModuleId
intern_module (Reader *self, StkStr path)
{
  StkModuleId *module = stk_id_map_slot (&self->modules, stk_str_intern (path, self->builder), 0);

  if (*module == 0 && !stk_str_is_empty (path) && !stk_str_equals (path, "[unknown]"))
    {
      g_autofree char *text = stk_str_dup (path);
      StkModuleFlags flags = 0;

      if (g_str_has_prefix (text, "[kernel") || strstr (text, "vmlinux") != NULL
          || (g_str_has_prefix (text, "/lib/modules/") && strstr (text, ".ko") != NULL))
        flags = STK_MODULE_KERNEL;
      else if (g_str_has_suffix (text, ".map") || strstr (text, "/jitted-") != NULL)
        flags = STK_MODULE_JIT;
      *module = stk_builder_intern_module (self->builder, text, NULL, flags);
    }
  return *module;
}

/* An address in no object is mostly what a broken frame pointer led to, and would split the tree.
 */
static StkFunctionId
intern_unnamed (Reader *self, StkModuleId module, const StkPerfFrame *text)
{
  if (module != 0 || !text->has_object)
    return stk_builder_intern_unnamed_function (self->builder, module, text->address);
  return stk_builder_intern_function (
      self->builder, stk_builder_intern (self->builder, STK_NAME_UNKNOWN), 0, STK_FUNCTION_PSEUDO);
}

static Frame
intern_frame (Reader *self, const StkPerfFrame *text)
{
  gboolean is_inlined = stk_str_equals (text->object, "inlined");
  StkModuleId module = is_inlined ? 0 : intern_module (self, text->object);

  self->has_objects |= text->has_object;
  if (stk_str_is_empty (text->symbol) || stk_str_equals (text->symbol, "[unknown]"))
    return (Frame){ text->address, intern_unnamed (self, module, text) };
  return (Frame){ text->address,
                  stk_builder_intern_function (
                      self->builder, stk_str_intern (text->symbol, self->builder), module, 0),
                  is_inlined };
}

static StkStackId
intern_stack (Reader *self)
{
  StkStackId stack = 0;

  if (self->frames->len == 0 && self->heading_frame.function != 0)
    g_array_append_val (self->frames, self->heading_frame);
  for (guint i = self->frames->len; i-- > 0;)
    {
      Frame frame = g_array_index (self->frames, Frame, i);

      /* perf also says "inlined" of a real function whose symbol has another name. */
      if (frame.is_inlined && stack != 0
          && frame.address == g_array_index (self->frames, Frame, i + 1).address)
        stack = stk_push_inlined_name (
            self->builder, stack, stk_builder_peek (self->builder)->functions[frame.function].name);
      else
        stack = stk_builder_intern_stack (
            self->builder, stack,
            stk_builder_intern_function_frame (self->builder, frame.function));
    }
  return stack;
}

static void
finish_sample (Reader *self)
{
  if (self->event == 0 || !stk_import_has_room_for_stack (self->import, self->frames->len))
    return;
  self->sample.stack = intern_stack (self);
  self->has_periods |= self->period >= 0;
  stk_perf_tally_add (&self->tally, stk_array_slot (self->events, self->event), self->sample,
                      self->period, FALSE);
  self->event = 0;
}

static guint32
intern_event (Reader *self, const StkPerfHeading *heading)
{
  StkStringId name = stk_str_intern (heading->event, self->builder);
  guint32 number = stk_id_map_intern (&self->event_numbers, name, 0);

  if (number >= self->events->len)
    {
      gboolean is_clock = stk_str_has_prefix (heading->event, "cpu-clock")
                          || stk_str_has_prefix (heading->event, "task-clock");

      *(StkTalliedEvent *) stk_array_slot (self->events, number) =
          (StkTalliedEvent){ name, is_clock,
                             is_clock || stk_str_equals (heading->event, "offcpu-time") };
    }
  return number;
}

static StkThreadId
intern_thread (Reader *self, const StkPerfHeading *heading)
{
  StkStringId name = stk_str_intern (heading->command, self->builder);
  gint64 pid = MAX (heading->pid, STK_NO_PID);
  StkProcessId process = stk_tasks_get_process (self->tasks, pid, 0);
  StkThreadId *by_name;
  StkThreadId thread;

  if (heading->tid < 0)
    {
      by_name = stk_id_map_slot (&self->threads_by_name, name, 0);
      if (*by_name == 0)
        *by_name = stk_builder_add_thread (self->builder, 0, 0, NULL, 0);
      thread = *by_name;
    }
  else
    thread = stk_tasks_get_thread (self->tasks, pid, heading->tid, 0);

  stk_builder_edit_thread (self->builder, thread)->name = name;
  if (process != 0
      && (heading->pid == heading->tid
          || stk_builder_edit_process (self->builder, process)->name == 0))
    stk_builder_edit_process (self->builder, process)->name = name;
  return thread;
}

static void
count_lost_samples (Reader *self, StkStr record)
{
  guint64 n_lost;

  if (stk_str_has_prefix (record, "PERF_RECORD_LOST")
      && stk_str_parse_integer (stk_str_take_last_word (&record), 10, &n_lost))
    stk_builder_get_info (self->builder)->lost_samples += n_lost;
}

static void
start_sample (Reader *self, const StkPerfHeading *heading)
{
  StkPerfFrame frame;

  finish_sample (self);
  if (is_other_record (heading))
    {
      count_lost_samples (self, stk_str_strip (heading->rest));
      return;
    }

  if (heading->time_ns >= 0)
    stk_builder_get_info (self->builder)->data |= STK_DATA_TIMES;
  self->has_clear_headings |= heading->time_ns >= 0 || heading->tid >= 0;
  self->event = intern_event (self, heading);
  self->period = heading->period;
  self->sample =
      (StkSample){ .time_ns = MAX (heading->time_ns, 0), .thread = intern_thread (self, heading) };
  g_array_set_size (self->frames, 0);
  self->heading_frame =
      stk_perf_frame_find (heading->rest, &frame) || stk_perf_frame_parse (heading->rest, &frame)
          ? intern_frame (self, &frame)
          : (Frame){ 0 };
}

/* A whole last line may lack its line end, but not the object that the lines before it had. */
static gboolean
is_stump (Reader *self, StkStr line)
{
  return stk_input_is_line_unfinished (self->import->input)
         && (stk_input_is_truncated (self->import->input)
             || (self->has_objects && !stk_str_has_suffix (line, ")")));
}

static void
add_frame (Reader *self, const StkPerfFrame *text)
{
  Frame frame = intern_frame (self, text);

  g_array_append_val (self->frames, frame);
}

/* Fields such as registers follow a call chain, where its blank line would be. */
static void
read_line (Reader *self, StkStr line)
{
  gboolean is_bare = self->layout >= LAYOUT_BARE, was_after_chain = self->is_after_chain;
  gboolean is_heading;
  StkPerfHeading heading;
  StkPerfFrame frame;

  self->is_after_chain = stk_perf_chain_frame_parse (line, &frame);
  if (self->is_after_chain)
    {
      if (self->event == 0 && is_bare)
        {
          stk_perf_heading_parse_bare (stk_str_of (""), &heading);
          start_sample (self, &heading);
        }
      if (self->event != 0)
        add_frame (self, &frame);
      return;
    }

  is_heading = !is_bare && stk_perf_heading_parse (line, &heading) && !is_in_frame (line, &heading);
  if (is_heading
      && (heading.time_ns >= 0 || heading.tid >= 0
          || (!was_after_chain && !self->has_clear_headings)))
    start_sample (self, &heading);
  else if (self->event != 0 && is_source_line (line))
    self->is_after_chain = was_after_chain;
  else if (was_after_chain && *line.start == ' ')
    finish_sample (self);
  else if (is_bare)
    {
      stk_perf_heading_parse_bare (line, &heading);
      if (self->layout == LAYOUT_BARE_LINES && stk_str_is_empty (heading.rest))
        stk_import_skip_line (self->import);
      else
        start_sample (self, &heading);
    }
  else if (self->event != 0 && stk_perf_frame_parse (line, &frame))
    add_frame (self, &frame);
  else
    stk_import_skip_line (self->import);
}

static gboolean
read_samples (Reader *self, GError **error)
{
  StkInput *input = self->import->input;
  StkStr line;

  while (stk_input_read_line (input, &line))
    {
      if (stk_str_is_empty (line))
        {
          if (self->layout == LAYOUT_BARE)
            finish_sample (self);
          self->is_after_chain = FALSE;
        }
      else if (*line.start != '\t' && *stk_str_strip (line).start == '#')
        continue;
      else if (is_stump (self, line))
        stk_import_mark_truncated (self->import, stk_input_get_offset (input));
      else
        read_line (self, line);
      if (!stk_check_stack_depth (self->frames->len, error))
        return FALSE;
    }
  finish_sample (self);
  stk_perf_tally_choose_default (&self->tally,
                                 self->has_periods ? stk_array_slot (self->events, 1) : NULL);
  stk_import_start_at_zero (self->import);
  return TRUE;
}

static gboolean
read_perf_script (StkImport *import, GError **error)
{
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (Frame));
  g_autoptr (GArray) events = g_array_new (FALSE, TRUE, sizeof (StkTalliedEvent));
  Reader self = {
    import, import->builder, .events = events, { import->builder }, .frames = frames
  };
  gboolean is_read;
  StkHead head;

  head.bytes = stk_input_peek (import->input, HEAD_SIZE, &head.size);
  head.is_whole = head.size < HEAD_SIZE;
  self.layout = find_layout (&head);
  stk_builder_get_info (self.builder)->data = STK_DATA_SAMPLES;
  self.tasks = stk_tasks_new_for_file (self.builder, NULL);
  stk_id_map_init (&self.threads_by_name);
  stk_id_map_init (&self.event_numbers);
  stk_id_map_init (&self.modules);
  is_read = read_samples (&self, error);
  stk_id_map_clear (&self.modules);
  stk_id_map_clear (&self.event_numbers);
  stk_tasks_free (self.tasks);
  stk_id_map_clear (&self.threads_by_name);
  return is_read;
}

const StkFormat stk_format_perf_script = {
  .name = "perf-script",
  .title = N_ ("perf script text"),
  .recognise = recognise_perf_script,
  .read = read_perf_script,
};
