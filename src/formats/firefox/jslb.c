/* JSLB ("JSON slabs"), in which samply and the Firefox Profiler save the processed format. Columns
 * of numbers and parts of the JSON are stored apart, and {"$s": N} stands for slab N.
 *
 *   magic, version, number of slabs, the root's slab; then each slab's type, offset and size
 */
#include "config.h"

#include <glib/gi18n.h>

#include "base/cursor.h"
#include "formats/firefox/firefox.h"
#include "formats/format.h"

#define MAGIC "\xdc\xdfJSLB\1\0"
#define NEWEST_VERSION 1
#define ENTRY_SIZE 12
#define MAX_NESTING 16

typedef enum
{
  SLAB_I8,
  SLAB_U8,
  SLAB_I16,
  SLAB_U16,
  SLAB_I32,
  SLAB_U32,
  SLAB_F32,
  SLAB_F64,
  SLAB_I64,
  SLAB_U64,
  SLAB_JSON,
} SlabType;

typedef struct
{
  StkImport *import;
  StkArena *arena;
  StkCursor file;
  StkCursor table;
  guint32 n_slabs;
  StkJson *slabs; /* those that have been read */
  guint depth;
} Reader;

static gboolean
recognise_jslb (const StkHead *head)
{
  return STK_CURSOR_HAS_PREFIX (stk_cursor_make (head->bytes, head->size, 0), MAGIC);
}

static double
read_number (StkCursor *slab, SlabType type)
{
  union
  {
    guint32 narrow_bits;
    float narrow;
    guint64 wide_bits;
    double wide;
  } real;

  switch (type)
    {
    case SLAB_I8:
      return (gint8) stk_cursor_read_u8 (slab);
    case SLAB_U8:
      return stk_cursor_read_u8 (slab);
    case SLAB_I16:
      return (gint16) stk_cursor_read_u16 (slab);
    case SLAB_U16:
      return stk_cursor_read_u16 (slab);
    case SLAB_I32:
      return (gint32) stk_cursor_read_u32 (slab);
    case SLAB_U32:
      return stk_cursor_read_u32 (slab);
    case SLAB_F32:
      real.narrow_bits = stk_cursor_read_u32 (slab);
      return real.narrow;
    case SLAB_F64:
      real.wide_bits = stk_cursor_read_u64 (slab);
      return real.wide;
    case SLAB_I64:
      return (double) (gint64) stk_cursor_read_u64 (slab);
    default:
      return (double) stk_cursor_read_u64 (slab);
    }
}

static gboolean
read_numbers (Reader *self, StkCursor slab, SlabType type, StkJson *value)
{
  static const guint8 sizes[] = { 1, 1, 2, 2, 4, 4, 4, 8, 8, 8 };
  gsize length = stk_cursor_get_remaining (&slab) / sizes[type];
  double *numbers;

  if (!stk_import_may_continue (self->import, length * sizeof *numbers)
      || !stk_input_has_room (self->import->input, length * sizeof *numbers))
    return FALSE;
  numbers = stk_arena_allocate (self->arena, length * sizeof *numbers);
  for (gsize i = 0; i < length; i++)
    numbers[i] = read_number (&slab, type);
  *value = (StkJson){ STK_JSON_NUMBERS, length, .numbers = numbers };
  return TRUE;
}

static gboolean read_slab (Reader *self, guint64 index, StkJson *value, GError **error);

static gboolean
replace_reference (gpointer self, StkJson *object, GError **error)
{
  StkJson index = stk_json_get (*object, "$s");

  return object->length != 1 || !stk_json_exists (index)
         || read_slab (self, stk_json_integer (index, -1), object, error);
}

static gboolean
read_json (Reader *self, StkCursor slab, StkJson *value, GError **error)
{
  gsize size = stk_cursor_get_remaining (&slab);
  g_autoptr (GInputStream) stream =
      g_memory_input_stream_new_from_data (slab.at, (gssize) size, NULL);
  g_autoptr (StkInput) input = stk_input_new (stream, size, self->import->cancellable);
  g_autoptr (GError) json_error = NULL;
  StkImport part = *self->import;

  part.input = input;
  if (!stk_import_may_continue (self->import, MAX (size, 4096)))
    return FALSE;
  self->depth++;
  stk_json_read (&part, &(StkJsonReading){ .data = self, .replace = replace_reference },
                 self->arena, value, &json_error);
  self->depth--;
  if (!stk_input_check (input, error))
    return FALSE;
  if (json_error == NULL)
    return stk_input_may_continue (self->import->input, 0);
  g_propagate_error (error, g_steal_pointer (&json_error));
  return FALSE;
}

static gboolean
read_slab (Reader *self, guint64 index, StkJson *value, GError **error)
{
  StkCursor entry = self->table, file = self->file, slab;
  SlabType type;

  stk_cursor_take_array (&entry, index, ENTRY_SIZE);
  type = stk_cursor_read_u32 (&entry);
  stk_cursor_take (&file, stk_cursor_read_u32 (&entry));
  slab = stk_cursor_split (&file, stk_cursor_read_u32 (&entry));
  if (entry.overrun || type > SLAB_JSON || self->depth == MAX_NESTING)
    return stk_fail_damaged (error, _ ("it refers to a slab that it lacks"));
  if (slab.overrun)
    return stk_fail_cut_short (error, self->file.end_offset);

  if (!stk_json_exists (self->slabs[index])
      && !(type == SLAB_JSON ? read_json (self, slab, &self->slabs[index], error)
                             : read_numbers (self, slab, type, &self->slabs[index])))
    return FALSE;
  *value = self->slabs[index];
  return TRUE;
}

static gboolean
read_jslb (StkImport *import, GError **error)
{
  g_autoptr (GBytes) bytes = stk_input_read_all (import->input);
  g_auto (StkArena) arena = { 0 };
  g_autofree StkJson *slabs = NULL;
  Reader self = { import, &arena,
                  stk_cursor_make (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), 0) };
  guint32 version, root_index;
  StkCursor header;
  StkJson root;

  self.file.swapped = G_BYTE_ORDER != G_LITTLE_ENDIAN;
  header = self.file;
  stk_cursor_take (&header, sizeof MAGIC - 1);
  version = stk_cursor_read_u32 (&header);
  self.n_slabs = stk_cursor_read_u32 (&header);
  root_index = stk_cursor_read_u32 (&header);
  self.table = stk_cursor_split (&header, (guint64) self.n_slabs * ENTRY_SIZE);
  if (version > NEWEST_VERSION)
    return stk_fail_newer (error, "JSLB", version, NEWEST_VERSION);
  if (header.overrun)
    return stk_fail_cut_short (error, self.file.end_offset);

  self.slabs = slabs = g_new0 (StkJson, self.n_slabs);
  if (!read_slab (&self, root_index, &root, error))
    return FALSE;
  if (!stk_json_exists (stk_json_get (root, "threads")))
    return stk_fail_damaged (error, _ ("it has no threads"));
  return stk_firefox_read_tree (import, root, error);
}

const StkFormat stk_format_jslb = {
  .name = "jslb",
  .title = N_ ("Firefox Profiler profile (JSLB)"),
  .recognise = recognise_jslb,
  .read = read_jslb,
};
