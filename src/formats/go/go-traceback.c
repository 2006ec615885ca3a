/* The stacks of all goroutines, as Go writes them with debug=2, on SIGQUIT and in a panic:
 *
 *   goroutine 21 [chan receive, 5 minutes]:
 *   main.serve({0xc000012098, 0x3})
 *           /src/main.go:14 +0x17
 *   created by main.main
 *           /src/main.go:40 +0x3ba
 *
 * Each counts once, in a thread that is named for its state.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "formats/format.h"
#include "formats/go/go-frames.h"

#define MAX_LINES_BEFORE 64 /* a panic's message, or the end of a log */

typedef struct
{
  StkImport *import;
  StkIdMap threads; /* by state */
  StkValue row;     /* its thread is 0 outside a goroutine */
  GArray *frames;
  GString *function; /* whose place is on the next line */
} Reader;

static gboolean
parse_heading (StkStr line, StkStr *state)
{
  guint64 id;

  if (!stk_str_has_suffix (line, "]:") || !stk_str_equals (stk_str_take_word (&line), "goroutine")
      || !stk_str_parse_integer (stk_str_take_word (&line), 10, &id))
    return FALSE;
  stk_str_take_until (&line, '[');
  line = stk_str_take_until (&line, ']');
  *state = stk_str_take_until (&line, ',');
  return TRUE;
}

static gboolean
recognise_traceback (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line, state;

  for (guint i = 0; i < MAX_LINES_BEFORE && stk_str_take_content_line (&lines, &line); i++)
    if (parse_heading (line, &state))
      return TRUE;
  return FALSE;
}

static void
finish_goroutine (Reader *self)
{
  self->row.stack = stk_import_intern_stack (self->import, 0, self->frames);
  if (self->row.thread != 0)
    stk_builder_add_value (self->import->builder, &self->row);
  g_array_set_size (self->frames, 0);
  g_string_truncate (self->function, 0);
  self->row.thread = 0;
}

static void
start_goroutine (Reader *self, StkStr state)
{
  finish_goroutine (self);
  self->row.thread = stk_import_intern_label (self->import, &self->threads,
                                              stk_str_intern (state, self->import->builder));
}

/* " +0x17", and in a crash " fp=0x… sp=0x… pc=0x…", follow the place. */
static void
add_frame (Reader *self, StkStr place)
{
  StkStr rest = place, word;
  StkFrameId frame;

  while (word = stk_str_take_last_word (&rest),
         stk_str_contains (word, "0x") && !stk_str_is_empty (rest))
    place = rest;
  frame = stk_go_intern_frame (self->import->builder, stk_str_of (self->function->str), place);
  g_array_append_val (self->frames, frame);
  g_string_truncate (self->function, 0);
}

static gboolean
read_traceback (StkImport *import, GError **error)
{
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  g_autoptr (GString) function = g_string_new (NULL);
  Reader self = { import, .frames = frames, .function = function };
  StkStr line, state;

  self.row =
      (StkValue){ 0, 1,
                  stk_builder_intern_column (import->builder, "goroutine", STK_UNIT_COUNT, FALSE) };
  stk_id_map_init (&self.threads);
  while (stk_import_read_line (import, &line))
    if (parse_heading (line, &state))
      start_goroutine (&self, state);
    else if (stk_str_has_prefix (line, "created by ") || stk_str_has_prefix (line, "[originating"))
      finish_goroutine (&self);
    else if (self.row.thread == 0 || *line.start == '#')
      continue;
    else if (stk_str_has_suffix (line, ")") && stk_str_find (line, '(') != NULL)
      g_string_append_len (g_string_truncate (function, 0), line.start,
                           stk_str_find_last (line, '(') - line.start);
    else if (function->len > 0)
      add_frame (&self, line);
  if (function->len > 0)
    stk_import_mark_truncated (import, stk_input_get_offset (import->input));
  finish_goroutine (&self);
  stk_id_map_clear (&self.threads);
  return TRUE;
}

const StkFormat stk_format_go_traceback = {
  .name = "go-traceback",
  .title = N_ ("Goroutine dump"),
  .recognise = recognise_traceback,
  .read = read_traceback,
};
