/* What DTrace prints for an aggregation over stacks, such as @[execname, ustack()] = count(): other
 * keys, the frames from the innermost, and the value.
 *
 *     shop
 *                 libc.so.1`memcpy+0x1a
 *                 shop`main+0x40
 *                  12
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "formats/format.h"

#define MAX_LINES_BEFORE 32
#define FRAME_INDENT 8 /* at least; other keys have less, and headings none */

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkIdMap threads; /* by name */
  GArray *frames;
  GString *keys;
} Reader;

static gboolean
is_frame (StkStr line)
{
  guint64 address;

  return stk_str_find (line, '`') != NULL || stk_str_parse_address (line, &address);
}

static gboolean
is_histogram (StkStr line)
{
  return stk_str_has_prefix (line, "value ") && stk_str_contains (line, "- Distribution -");
}

static gboolean
recognise_dtrace (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;
  guint n_frames = 0, n_others = 0;
  guint64 value;

  while (n_others < MAX_LINES_BEFORE + 4 * n_frames && stk_str_take_content_line (&lines, &line))
    {
      const char *tick = stk_str_find (line, '`');

      if (n_frames > 0 && (stk_str_parse_integer (line, 10, &value) || is_histogram (line)))
        return TRUE;
      /* Neither a folded stack nor Markdown. */
      if (is_frame (line) && stk_str_find (line, ';') == NULL
          && (tick == NULL
              || (tick > line.start && tick == stk_str_find_last (line, '`')
                  && stk_str_find ((StkStr){ line.start, tick }, ' ') == NULL)))
        n_frames++;
      else
        n_others++;
    }
  return FALSE;
}

static StkFrameId
intern_frame (Reader *self, StkStr name)
{
  static const char *const kernels[] = {
    "unix", "genunix", "kernel", "vmlinux", "mach_kernel", NULL
  };
  g_autofree char *path =
      stk_str_find (name, '`') != NULL ? stk_str_dup (stk_str_take_until (&name, '`')) : NULL;
  StkModuleId module = stk_builder_intern_module (
      self->builder, path, NULL,
      path != NULL && g_strv_contains (kernels, path) ? STK_MODULE_KERNEL : 0);

  return stk_import_intern_symbol (self->import, name, module);
}

static void
add_value (Reader *self, gint64 value)
{
  StkThreadId thread = stk_import_intern_label (
      self->import, &self->threads, stk_builder_intern (self->builder, self->keys->str));

  stk_builder_add_value (self->builder,
                         &(StkValue){ 0, value,
                                      stk_builder_intern_column (self->builder, STK_METRIC_SAMPLES,
                                                                 STK_UNIT_COUNT, FALSE),
                                      stk_import_intern_stack (self->import, 0, self->frames),
                                      thread });
  g_array_set_size (self->frames, 0);
  g_string_truncate (self->keys, 0);
}

/* "CPU ID FUNCTION:NAME", and the lines under it for the probes that fired. */
static gboolean
is_heading (StkStr line)
{
  StkStr first = stk_str_take_word (&line), second = stk_str_take_word (&line);
  guint64 number;

  return stk_str_equals (first, "dtrace:") || stk_str_has_prefix (first, "#")
         || (stk_str_equals (first, "CPU") && stk_str_equals (second, "ID"))
         || (stk_str_parse_integer (first, 10, &number)
             && stk_str_parse_integer (second, 10, &number) && stk_str_find (line, ':') != NULL);
}

static gboolean
read_lines (Reader *self, GError **error)
{
  StkStr indented;

  while (stk_input_read_line (self->import->input, &indented))
    {
      StkStr line = stk_str_strip (indented), keys = line, last = stk_str_take_last_word (&keys);
      gsize indent =
          stk_str_has_prefix (indented, "\t") ? FRAME_INDENT : line.start - indented.start;
      gboolean has_frames = self->frames->len > 0;
      gboolean is_padded = keys.end + FRAME_INDENT < last.start;
      guint64 value;

      if (stk_str_is_empty (line) || is_heading (line))
        continue;
      if (is_histogram (line))
        {
          g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                               _ ("Its stacks have histograms; aggregate with count() or sum()"));
          return FALSE;
        }

      /* A key that comes after the stack shares its line with the value. */
      if (stk_str_parse_integer (last, 10, &value)
          && (stk_str_is_empty (keys) || (has_frames && is_padded)))
        {
          g_string_append_len (self->keys, keys.start, (gssize) stk_str_length (keys));
          add_value (self, stk_to_signed (value));
        }
      else if (is_frame (line) || indent >= FRAME_INDENT)
        g_array_append_vals (self->frames, &(StkFrameId){ intern_frame (self, line) }, 1);
      else if (has_frames && indent == 0)
        stk_import_skip_line (self->import);
      else if (indent > 0)
        g_string_append_len (g_string_truncate (self->keys, 0), line.start,
                             (gssize) stk_str_length (line));
    }
  if (self->frames->len > 0)
    stk_import_mark_truncated (self->import, stk_input_get_offset (self->import->input));
  return TRUE;
}

static gboolean
read_dtrace (StkImport *import, GError **error)
{
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  g_autoptr (GString) keys = g_string_new (NULL);
  Reader self = { import, import->builder, .frames = frames, .keys = keys };
  gboolean is_read;

  stk_id_map_init (&self.threads);
  is_read = read_lines (&self, error);
  stk_id_map_clear (&self.threads);
  return is_read;
}

const StkFormat stk_format_dtrace = {
  .name = "dtrace",
  .title = N_ ("DTrace stacks"),
  .recognise = recognise_dtrace,
  .read = read_dtrace,
};
