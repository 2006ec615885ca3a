/* Folded stacks: lines of "root;caller;leaf COUNT". */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/metric.h"
#include "formats/format-list.h"
#include "formats/import.h"
#include "formats/span.h"

#define SUFFIX_LENGTH 4 /* of "_[k]" */
#define MAX_COUNT 9e18

typedef struct
{
  gint64 whole;
  double fraction;
} Count;

typedef struct
{
  gsize end; /* of the frame's name in its line */
  StkStackId stack;
} Prefix;

typedef struct
{
  StkBuilder *builder;
  GArray *frames; /* for each string, the frame with that name, or 0 */
  GArray *counts; /* for each stack, so that repeated lines take no memory */
  /* Neighbouring lines mostly start alike, so the last line's work is kept. */
  GString *last_line;
  GArray *prefixes;
} Reader;

static gboolean
parse_count (StkSpan text, Count *count)
{
  guint64 whole;
  double real;

  if (stk_span_parse_integer (text, 10, &whole) && whole <= G_MAXINT64)
    *count = (Count){ (gint64) whole, 0 };
  else if (stk_span_parse_real (text, &real) && fabs (real) < MAX_COUNT)
    *count = (Count){ (gint64) real, real - trunc (real) };
  else
    return FALSE;
  return TRUE;
}

/* Leaves the stack in @line. */
static gboolean
take_count (StkSpan *line, Count *count)
{
  return parse_count (stk_span_take_last_word (line), count) && !stk_span_is_empty (*line);
}

static gboolean
is_comment (StkSpan line)
{
  return stk_span_has_prefix (line, "#") || stk_span_has_prefix (line, "// ");
}

/* Prose has lines that end in a number too, so either all lines fit or enough have a stack. */
static gboolean
recognise_folded (const StkHead *head)
{
  StkSpan lines = stk_head_get_lines (head);
  guint n_lines = 0, n_counted = 0, n_stacks = 0;
  StkSpan line;
  Count count;

  while (stk_span_take_content_line (&lines, &line))
    {
      n_lines += !is_comment (line);
      if (!is_comment (line) && take_count (&line, &count))
        {
          n_counted++;
          n_stacks += stk_span_find (line, ';') != NULL && line.end[-1] != ';';
        }
    }
  return n_counted > 0 && (n_counted >= n_lines - n_lines / 8 || n_stacks >= (n_lines + 3) / 4);
}

static StkFrameId
intern_named_frame (Reader *self, StkSpan name, StkModuleId module)
{
  StkStringId text = stk_span_intern (name, self->builder);

  return stk_builder_intern_function_frame (
      self->builder, stk_builder_intern_function (self->builder, text, module, 0));
}

static StkFrameId
intern_frame (Reader *self, StkSpan name)
{
  StkFrameId *frame = stk_array_slot (self->frames, stk_span_intern (name, self->builder));
  StkModuleId module = 0;

  if (*frame != 0)
    return *frame;

  if (stk_span_has_suffix (name, "_[k]"))
    module = stk_builder_intern_module (self->builder, STK_NAME_KERNEL, NULL, STK_MODULE_KERNEL);
  else if (stk_span_has_suffix (name, "_[j]"))
    module = stk_builder_intern_module (self->builder, "[jit]", NULL, STK_MODULE_JIT);
  if (module != 0)
    name.end -= SUFFIX_LENGTH;
  *frame = intern_named_frame (self, name, module);
  return *frame;
}

static StkStackId
push_inlined (Reader *self, StkStackId caller, StkSpan name)
{
  StkFrameId outer = stk_builder_get_stack (self->builder, caller)->frame;
  StkModuleId module = stk_builder_get_frame (self->builder, outer)->module;
  StkStringId text = stk_span_intern (name, self->builder);
  StkLocation location = { stk_builder_intern_function (self->builder, text, module, 0) };

  return stk_push_inlined (self->builder, caller, location);
}

static StkStackId
push_frame (Reader *self, StkStackId caller, StkSpan name)
{
  if (G_UNLIKELY (!stk_span_is_empty (name) && (*name.start == ' ' || name.end[-1] == ' ')))
    name = stk_span_strip (name);
  if (stk_span_is_empty (name))
    return caller;
  if (stk_span_has_suffix (name, "_[i]"))
    return push_inlined (self, caller, (StkSpan){ name.start, name.end - SUFFIX_LENGTH });
  return stk_builder_intern_stack (self->builder, caller, intern_frame (self, name));
}

/* Keeps the prefixes that @line shares with the last one, and returns the longest. */
static Prefix
keep_shared_prefixes (Reader *self, StkSpan line)
{
  Prefix shared = { 0 };
  guint n_shared = 0;

  for (; n_shared < self->prefixes->len; n_shared++)
    {
      Prefix next = g_array_index (self->prefixes, Prefix, n_shared);

      if (next.end > stk_span_length (line)
          || memcmp (line.start + shared.end, self->last_line->str + shared.end,
                     next.end - shared.end)
                 != 0)
        break;
      shared = next;
    }
  g_array_set_size (self->prefixes, n_shared);
  g_string_truncate (self->last_line, shared.end);
  g_string_append_len (self->last_line, line.start + shared.end,
                       (gssize) (stk_span_length (line) - shared.end));
  return shared;
}

static gboolean
intern_stack (Reader *self, StkSpan line, StkStackId *stack, GError **error)
{
  Prefix prefix = keep_shared_prefixes (self, line);
  StkSpan rest = { line.start + prefix.end, line.end };

  for (const char *end; (end = stk_span_find (rest, ';')) != NULL; rest.start = end + 1)
    {
      prefix.stack = push_frame (self, prefix.stack, (StkSpan){ rest.start, end });
      prefix.end = (gsize) (end + 1 - line.start);
      g_array_append_val (self->prefixes, prefix);
      if (!stk_check_stack_depth (self->prefixes->len, error))
        return FALSE;
    }
  *stack = push_frame (self, prefix.stack, rest);
  return TRUE;
}

static void
add_counts (Reader *self)
{
  StkValue row = { .column = stk_builder_intern_column (self->builder, STK_METRIC_SAMPLES,
                                                        STK_UNIT_COUNT, FALSE) };
  double remainder = 0;

  for (; row.stack < self->counts->len; row.stack++)
    {
      Count count = g_array_index (self->counts, Count, row.stack);

      row.value = count.whole;
      if (count.fraction != 0)
        stk_accumulate (&row.value, stk_round_with_carry (count.fraction, &remainder));
      if (count.fraction != trunc (count.fraction))
        stk_builder_add_notice (self->builder, "rounded",
                                _ ("Counts with fractions were rounded, keeping their total."),
                                _ ("Use a smaller unit for more precision."));
      if (row.value != 0)
        stk_builder_add_value (self->builder, &row);
    }
}

static gboolean
read_folded (StkImport *import, GError **error)
{
  g_autoptr (GArray) frames = g_array_new (FALSE, TRUE, sizeof (StkFrameId));
  g_autoptr (GArray) counts = g_array_new (FALSE, TRUE, sizeof (Count));
  g_autoptr (GArray) prefixes = g_array_new (FALSE, FALSE, sizeof (Prefix));
  g_autoptr (GString) last_line = g_string_new (NULL);
  Reader self = { import->builder, frames, counts, last_line, prefixes };
  StkSpan line;

  while (stk_import_read_line (import, &line))
    {
      StkStackId stack;
      Count count, *sum;

      if (is_comment (line))
        continue;
      if (!take_count (&line, &count))
        {
          stk_import_skip_line (import);
          continue;
        }
      if (!intern_stack (&self, line, &stack, error))
        return FALSE;
      sum = stk_array_slot (counts, stack);
      stk_accumulate (&sum->whole, count.whole);
      sum->fraction += count.fraction;
    }
  add_counts (&self);
  return TRUE;
}

const StkFormat stk_format_folded = {
  .name = "folded",
  .title = N_ ("Folded stacks"),
  .extension = ".folded",
  .recognise = recognise_folded,
  .read = read_folded,
  .write = stk_folded_write,
};
