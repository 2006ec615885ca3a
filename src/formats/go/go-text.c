/* The text that Go's runtime/pprof writes with debug=1. A heading names the kind of profile. Each
 * record is its numbers and addresses, and then comments with the names of the frames:
 *
 *   --- mutex:
 *   cycles/second=2445473146
 *   245549658 2 @ 0x4b9e27 0x4b9da5
 *   #   0x4b9e26   sync.(*Mutex).Unlock+0xa6   /usr/lib/go/src/sync/mutex.go:223
 *
 * The numbers are scaled as "go tool pprof" scales them.
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/metrics/metric.h"
#include "formats/format.h"
#include "formats/go/go-frames.h"

#define MAX_NUMBERS 4

typedef enum
{
  KIND_NONE,
  KIND_COUNT,      /* goroutines, threads, and a program's own profiles */
  KIND_CONTENTION, /* cycles, count */
  KIND_HEAP,       /* count and bytes in use, then count and bytes allocated */
} Kind;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  Kind kind;
  guint n_numbers;
  StkColumnId columns[MAX_NUMBERS];
  double period;
  double cycles_per_s;
  gint64 n_missing; /* of those that the heading counts */
  StkIdMap threads; /* by name */

  /* The record being read. */
  gboolean has_record;
  gint64 numbers[MAX_NUMBERS];
  StkThreadId thread;
  GArray *frames;
  GArray *addresses;
} Reader;

static Kind
get_kind (StkStr line)
{
  guint64 total;

  if (stk_str_equals (line, "--- mutex:") || stk_str_equals (line, "--- contention:"))
    return KIND_CONTENTION;
  if (stk_str_has_prefix (line, "heap profile:") && stk_str_contains (line, "@ heap/"))
    return KIND_HEAP;
  return stk_str_parse_integer (stk_str_take_last_word (&line), 10, &total)
                 && stk_str_has_suffix (line, " profile: total")
             ? KIND_COUNT
             : KIND_NONE;
}

/* Old versions of gperftools have the same heading for the heap, but no comments. */
static gboolean
recognise_go_text (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;
  Kind kind = stk_str_take_content_line (&lines, &line) ? get_kind (line) : KIND_NONE;

  while (kind == KIND_HEAP && stk_str_take_line (&lines, &line))
    if (stk_str_equals (stk_str_take_word (&line), "#")
        && (stk_str_has_prefix (line, "0x") || stk_str_equals (line, "runtime.MemStats")))
      return TRUE;
  return kind != KIND_NONE && kind != KIND_HEAP;
}

/* Takes all up to the "@". */
static gboolean
parse_numbers (Reader *self, StkStr *line)
{
  guint n_read = 0;

  if (stk_str_find (*line, '@') == NULL)
    return FALSE;
  for (StkStr words = stk_str_take_until (line, '@'); !stk_str_is_empty (words);)
    {
      StkStr word = stk_str_take_word (&words);
      guint64 number;

      word.start += stk_str_has_prefix (word, "[");
      word.end -= stk_str_has_suffix (word, ":") || stk_str_has_suffix (word, "]");
      if (n_read == self->n_numbers || !stk_str_parse_integer (word, 10, &number))
        return FALSE;
      self->numbers[n_read++] = stk_to_signed (number);
    }
  return n_read == self->n_numbers;
}

static void
add_column (Reader *self, const char *name, StkUnit unit)
{
  self->columns[self->n_numbers++] = stk_builder_intern_column (
      self->builder, name, unit, self->kind == KIND_HEAP && self->period > 1);
}

static void
read_heading (Reader *self, StkStr line)
{
  StkStr rest = line;
  g_autofree char *name = stk_str_dup (stk_str_take_word (&rest));
  const char *metric = name;
  guint64 number = 0;

  if (self->kind == KIND_CONTENTION)
    {
      add_column (self, metric = STK_METRIC_LOCK_WAIT, STK_UNIT_NANOSECONDS);
      add_column (self, STK_METRIC_LOCK_COUNT, STK_UNIT_COUNT);
    }
  else if (self->kind == KIND_HEAP)
    {
      /* It gives twice the mean distance between samples. */
      stk_str_parse_integer ((StkStr){ stk_str_find_last (line, '/') + 1, line.end }, 10, &number);
      self->period = floor ((double) number / 2);
      add_column (self, STK_METRIC_LEAKED_COUNT, STK_UNIT_COUNT);
      add_column (self, metric = STK_METRIC_LEAKED_BYTES, STK_UNIT_BYTES);
      add_column (self, STK_METRIC_ALLOC_COUNT, STK_UNIT_COUNT);
      add_column (self, STK_METRIC_ALLOC_BYTES, STK_UNIT_BYTES);
      stk_str_take_word (&rest);
      self->n_missing = parse_numbers (self, &rest) ? self->numbers[0] : 0;
    }
  else
    {
      add_column (self, name, STK_UNIT_COUNT);
      stk_str_parse_integer (stk_str_take_last_word (&rest), 10, &number);
      self->n_missing = stk_to_signed (number);
    }
  stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC, metric);
}

static gint64
scale_number (Reader *self, guint i)
{
  double number = (double) self->numbers[i];

  if (self->kind == KIND_CONTENTION && (i == 1 || self->cycles_per_s > 0))
    number = number * self->period / (i == 0 ? self->cycles_per_s / STK_NS_PER_S : 1);
  else if (self->kind == KIND_HEAP && self->period > 1 && self->numbers[i & ~1] > 0)
    number /=
        -expm1 (-(double) self->numbers[i | 1] / (double) self->numbers[i & ~1] / self->period);
  else
    return self->numbers[i];
  return stk_round (trunc (number));
}

static void
finish_record (Reader *self)
{
  StkValue row = { .thread = self->thread };

  if (!self->has_record)
    return;
  row.stack = stk_import_intern_stack (self->import, 0,
                                       self->frames->len > 0 ? self->frames : self->addresses);
  for (guint i = 0; i < self->n_numbers; i++)
    {
      row.column = self->columns[i];
      row.value = scale_number (self, i);
      if (row.value != 0)
        stk_builder_add_value (self->builder, &row);
    }
  self->n_missing = stk_subtract (self->n_missing, self->numbers[0]);
  self->has_record = FALSE;
}

static StkFrameId
intern_address (Reader *self, guint64 address)
{
  return stk_builder_intern_function_frame (
      self->builder, stk_builder_intern_unnamed_function (self->builder, 0, address));
}

/* Its addresses are kept as frames for as long as it may turn out to have no names. */
static void
start_record (Reader *self, StkStr line)
{
  guint64 address;

  self->has_record = parse_numbers (self, &line);
  self->thread = 0;
  g_array_set_size (self->frames, 0);
  g_array_set_size (self->addresses, 0);
  if (!self->has_record)
    stk_import_skip_line (self->import);
  while (stk_str_parse_address (stk_str_take_word (&line), &address))
    g_array_append_vals (self->addresses, &(StkFrameId){ intern_address (self, address) }, 1);
}

/* Like pprof's, each set of labels becomes a thread: {"route":"/a"} is "route=/a". */
static void
read_labels (Reader *self, StkStr labels)
{
  g_autoptr (GString) name = g_string_new_len (labels.start, (gssize) stk_str_length (labels));

  g_string_replace (name, "\":\"", "=", 0);
  g_string_replace (name, "\", \"", ", ", 0);
  g_string_replace (name, "{\"", "", 1);
  g_string_replace (name, "\"}", "", 0);
  self->thread = stk_import_intern_label (self->import, &self->threads,
                                          stk_builder_intern (self->builder, name->str));
}

static void
read_comment (Reader *self, StkStr line)
{
  StkStr first = stk_str_take_word (&line), name;
  guint64 address;
  StkFrameId frame;

  if (stk_str_equals (first, "labels:"))
    read_labels (self, line);
  if (!stk_str_parse_address (first, &address) || address == 0)
    return;
  name = stk_str_take_until (&line, stk_str_find (line, '\t') != NULL ? '\t' : ' ');
  frame = stk_str_is_empty (name)
              ? intern_address (self, address)
              : stk_go_intern_frame (self->builder, stk_str_without_offset (name),
                                     stk_str_strip (line));
  g_array_append_val (self->frames, frame);
}

static void
read_line (Reader *self, StkStr line)
{
  StkStr value = line, key = stk_str_take_until (&value, '=');

  if (*line.start == '#')
    read_comment (self, (StkStr){ line.start + 1, line.end });
  else if (self->kind == KIND_NONE)
    {
      if ((self->kind = get_kind (line)) != KIND_NONE)
        read_heading (self, line);
    }
  else if (stk_str_equals (key, "cycles/second"))
    stk_str_parse_real (value, &self->cycles_per_s);
  else if (stk_str_equals (key, "sampling period"))
    {
      if (!stk_str_parse_real (value, &self->period) || self->period < 1)
        self->period = 1;
    }
  else
    {
      finish_record (self);
      start_record (self, line);
    }
}

static gboolean
read_go_text (StkImport *import, GError **error)
{
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  g_autoptr (GArray) addresses = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  Reader self = { import, import->builder, .period = 1, .frames = frames, .addresses = addresses };
  StkStr line;

  stk_id_map_init (&self.threads);
  while (stk_import_read_line (import, &line))
    read_line (&self, line);
  finish_record (&self);
  stk_id_map_clear (&self.threads);
  if (self.n_missing > 0)
    stk_import_mark_truncated (import, stk_input_get_offset (import->input));
  return TRUE;
}

const StkFormat stk_format_go_text = {
  .name = "go-text",
  .title = N_ ("Go profile as text"),
  .recognise = recognise_go_text,
  .read = read_go_text,
};
