/* What bpftrace prints for maps that have stacks among their keys, such as @[kstack, ustack, comm]:
 *
 *   @[
 *       vfs_read+141
 *   ,
 *       main+52 (/usr/bin/shop)
 *   , shop]: 12
 *
 * Each map is a metric, and the other keys name a thread.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "formats/format.h"

typedef struct
{
  StkStringId map;
  StkStringId keys;
  StkStackId stack;
  gint64 value;
} Entry;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  GArray *entries; /* they wait until it is known which maps have stacks */
  StkIdMap maps;   /* those that do */

  /* The entry being read, if its map is not 0. */
  StkStringId map;
  GString *keys;
  GArray *frames;
  GPtrArray
      *names; /* of the stack at hand, whose outermost frame tells whether it is the kernel's */
  guint n_kernel_frames;
} Reader;

/* Takes "@name[". */
static gboolean
take_map (StkStr *line, StkStr *map)
{
  *map = (StkStr){ line->start, line->start + 1 };
  if (!stk_str_has_prefix (*line, "@"))
    return FALSE;
  while (map->end < line->end && (g_ascii_isalnum (*map->end) || *map->end == '_'))
    map->end++;
  line->start = map->end + (map->end < line->end);
  return map->end < line->end && *map->end == '[';
}

/* Takes "]: VALUE" off the end. The value is empty where a histogram follows. */
static gboolean
take_value (StkStr *line, StkStr *value)
{
  const char *bracket = stk_str_find_last (*line, ']');

  if (bracket == NULL || bracket + 1 == line->end || bracket[1] != ':'
      || (bracket + 2 < line->end && !g_ascii_isspace (bracket[2])))
    return FALSE;
  *value = stk_str_strip ((StkStr){ bracket + 2, line->end });
  line->end = bracket;
  return TRUE;
}

static gboolean
recognise_bpftrace (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line, map, value;
  gboolean is_in_entry = FALSE;

  while (stk_str_take_content_line (&lines, &line))
    if (is_in_entry && take_value (&line, &value))
      return TRUE;
    else if (take_map (&line, &map))
      is_in_entry = !take_value (&line, &value);
  return FALSE;
}

static void
add_keys (Reader *self, StkStr keys)
{
  while (!stk_str_is_empty (keys))
    {
      StkStr key = stk_str_strip (stk_str_take_until (&keys, ','));

      if (!stk_str_is_empty (key) && self->keys->len > 0)
        g_string_append (self->keys, ", ");
      g_string_append_len (self->keys, key.start, (gssize) stk_str_length (key));
    }
}

/* "SYMBOL+OFFSET", "0xADDRESS", or in perf's style "ADDRESS SYMBOL+OFFSET (OBJECT)". */
static StkFrameId
intern_frame (Reader *self, StkStr line, StkModuleId module)
{
  StkStr rest = line, object;
  guint64 address;

  if (stk_str_parse_integer (stk_str_take_word (&rest), 16, &address) && !stk_str_is_empty (rest))
    line = rest;
  rest = line;
  if (stk_str_take_last_group (&rest, &object)
      && (stk_str_has_prefix (object, "/") || stk_str_has_prefix (object, "[")))
    {
      g_autofree char *path = stk_str_dup (object);

      if (module == 0 && !g_str_equal (path, "[unknown]"))
        module = stk_builder_intern_module (self->builder, path, NULL, 0);
      line = rest;
    }
  return stk_import_intern_symbol (self->import, line, module);
}

static gboolean
is_kernel_entry (const char *name)
{
  static const char *const starts[] = { "entry_SYS",           "asm_",
                                        "ret_from_",           "el0",
                                        "secondary_start",     "common_startup",
                                        "__secondary_switched" };
  const char *word = strrchr (name, ' ');

  for (guint i = 0; i < G_N_ELEMENTS (starts); i++)
    if (g_str_has_prefix (word != NULL ? word + 1 : name, starts[i]))
      return TRUE;
  return FALSE;
}

/* The kernel's frames are the innermost, whichever key they were. */
static void
finish_stack (Reader *self)
{
  guint n_names = self->names->len;
  gboolean is_kernel = n_names > 0 && is_kernel_entry (self->names->pdata[n_names - 1]);
  StkModuleId module = is_kernel ? stk_builder_intern_module (self->builder, STK_NAME_KERNEL, NULL,
                                                              STK_MODULE_KERNEL)
                                 : 0;
  g_autofree StkFrameId *frames = g_new (StkFrameId, n_names);

  for (guint i = 0; i < n_names; i++)
    frames[i] = intern_frame (self, stk_str_of (self->names->pdata[i]), module);
  if (is_kernel && self->n_kernel_frames == 0)
    g_array_prepend_vals (self->frames, frames, self->n_kernel_frames = n_names);
  else
    g_array_append_vals (self->frames, frames, n_names);
  g_ptr_array_set_size (self->names, 0);
}

static gboolean
finish_entry (Reader *self, StkStr text, GError **error)
{
  Entry entry = { self->map, stk_builder_intern (self->builder, self->keys->str),
                  stk_import_intern_stack (self->import, 0, self->frames) };
  gboolean is_negative = stk_str_has_prefix (text, "-");
  guint64 value;

  self->map = 0;
  if (entry.stack != 0)
    *stk_id_map_slot (&self->maps, entry.map, 0) = TRUE;
  if (stk_str_parse_integer ((StkStr){ text.start + is_negative, text.end }, 10, &value))
    {
      entry.value = is_negative ? -stk_to_signed (value) : stk_to_signed (value);
      g_array_append_val (self->entries, entry);
    }
  else if (stk_input_is_line_unfinished (self->import->input))
    stk_import_skip_line (self->import);
  else if (entry.stack != 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                   _ ("The stack that ends on line %llu has no plain number; use count() or sum()"),
                   (unsigned long long) stk_input_get_line_number (self->import->input));
      return FALSE;
    }
  return TRUE;
}

static void
add_entries (Reader *self)
{
  g_auto (StkIdMap) threads = { 0 };

  stk_id_map_init (&threads);
  for (guint i = 0; i < self->entries->len; i++)
    {
      const Entry *entry = &g_array_index (self->entries, Entry, i);
      const char *map = stk_builder_get_string (self->builder, entry->map);

      if (stk_id_map_lookup (&self->maps, entry->map, 0) != 0)
        stk_builder_add_value (
            self->builder,
            &(StkValue){ 0, entry->value,
                         stk_builder_intern_column (
                             self->builder, g_str_equal (map, "@") ? STK_METRIC_SAMPLES : map,
                             STK_UNIT_COUNT, FALSE),
                         entry->stack,
                         stk_import_intern_label (self->import, &threads, entry->keys) });
    }
}

static gboolean
read_lines (Reader *self, GError **error)
{
  StkStr line, map, value;

  while (stk_import_read_line (self->import, &line))
    {
      StkStr rest = line;
      gboolean is_first = take_map (&rest, &map), is_last;

      if (is_first && self->map != 0)
        stk_import_skip_line (self->import);
      if (is_first)
        {
          self->map = stk_str_intern (map, self->builder);
          self->n_kernel_frames = 0;
          g_string_truncate (self->keys, 0);
          g_array_set_size (self->frames, 0);
          g_ptr_array_set_size (self->names, 0);
          line = rest;
        }
      else if (self->map == 0 || *line.start == '#')
        continue;

      is_last = take_value (&line, &value);
      if (!is_first && !is_last && *line.start != ',')
        {
          g_ptr_array_add (self->names, stk_str_dup (line));
          if (!stk_check_stack_depth (self->names->len + self->frames->len, error))
            return FALSE;
          continue;
        }
      finish_stack (self);
      add_keys (self, line);
      if (is_last && !finish_entry (self, value, error))
        return FALSE;
    }
  if (self->map != 0)
    stk_import_mark_truncated (self->import, stk_input_get_offset (self->import->input));
  add_entries (self);
  return TRUE;
}

static gboolean
read_bpftrace (StkImport *import, GError **error)
{
  g_autoptr (GArray) entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  g_autoptr (GArray) frames = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) keys = g_string_new (NULL);
  Reader self = { import, import->builder, entries, .keys = keys, frames, names };
  gboolean is_read;

  stk_id_map_init (&self.maps);
  is_read = read_lines (&self, error);
  stk_id_map_clear (&self.maps);
  return is_read;
}

const StkFormat stk_format_bpftrace = {
  .name = "bpftrace",
  .title = N_ ("bpftrace stacks"),
  .recognise = recognise_bpftrace,
  .read = read_bpftrace,
};
