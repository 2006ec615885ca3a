/* The Firefox Profiler's processed format, which samply and others write too. Its tables have
 * moved and changed over the versions, so this looks for keys rather than at the number.
 */
#include "config.h"

#include "formats/firefox/firefox.h"

#include <glib/gi18n.h>

#include "formats/firefox/firefox-threads.h"
#include "formats/firefox/firefox-write.h"
#include "formats/io/import.h"

#define NEWEST_VERSION 76

/* In newer files a table's flags say which of a row's cells hold something. */
typedef enum
{
  FRAME_IS_INLINED = 1 << 0,
  FRAME_HAS_ADDRESS = 1 << 1,
  FUNCTION_HAS_RESOURCE = 1 << 2,
  FUNCTION_HAS_SOURCE = 1 << 3,
  HAS_LINE = 1 << 4,
} RowFlags;

typedef struct
{
  StkImport *import;
  StkJson strings;
  StkJson libraries;
  StkJson frames;
  StkJson functions;
  StkJson resources;
  StkJson sources;
  StkIdMap modules; /* by library */
} Tables;

typedef struct
{
  StkFrameId frame;
  StkLocation inlined; /* if there is no frame */
} Frame;

static StkJson
get_cell (StkJson table, const char *column, StkJson row)
{
  return stk_json_follow (stk_json_get (table, column), row);
}

static StkJson
get_flagged_cell (StkJson table, const char *column, StkJson row, RowFlags flag)
{
  return stk_json_integer (get_cell (table, "flags", row), flag) & flag
             ? get_cell (table, column, row)
             : (StkJson){ 0 };
}

static StkModuleId
get_library (Tables *self, StkJson index)
{
  StkJson library = stk_json_follow (self->libraries, index);
  StkModuleId *module;

  if (!stk_json_exists (library))
    return 0;
  module = stk_id_map_slot (&self->modules, stk_json_integer (index, 0), 0);
  if (*module == 0)
    *module = stk_firefox_intern_library (self->import->builder, library);
  return *module;
}

static StkStringId
get_file (Tables *self, StkJson function)
{
  StkJson source = get_flagged_cell (self->functions, "source", function, FUNCTION_HAS_SOURCE);
  StkJson name = stk_json_or (get_cell (self->sources, "filename", source),
                              get_cell (self->functions, "fileName", function));

  return stk_json_intern (stk_json_follow (self->strings, name), self->import->builder);
}

static Frame
intern_frame (Tables *self, StkJson row)
{
  StkBuilder *builder = self->import->builder;
  StkJson function = get_cell (self->frames, "func", row);
  StkJson name = stk_json_follow (self->strings, get_cell (self->functions, "name", function));
  StkJson resource =
      get_flagged_cell (self->functions, "resource", function, FUNCTION_HAS_RESOURCE);
  StkJson first_line = get_flagged_cell (self->functions, "lineNumber", function, HAS_LINE);
  StkJson line = stk_json_or (get_flagged_cell (self->frames, "line", row, HAS_LINE), first_line);
  gint64 address =
      stk_json_integer (get_flagged_cell (self->frames, "address", row, FRAME_HAS_ADDRESS), -1);
  StkModuleId module = get_library (
      self, stk_json_or (get_flagged_cell (self->frames, "lib", row, FRAME_HAS_ADDRESS),
                         get_cell (self->resources, "lib", resource)));
  StkLocationId location;
  StkFunction identity;

  if (name.type != STK_JSON_STRING)
    return (Frame){ 0 };
  if (module != 0 && address >= 0 && g_str_has_prefix (name.text, "0x"))
    {
      self->import->naming = STK_NAMING_RELATIVE;
      return (Frame){ stk_builder_intern_frame (builder, module, address) };
    }

  if (module == 0)
    module = stk_builder_intern_module (
        builder,
        stk_json_text (
            stk_json_follow (self->strings, get_cell (self->resources, "name", resource))),
        NULL, 0);
  identity = (StkFunction){ stk_json_intern (name, builder), module, get_file (self, function),
                            stk_to_line (stk_json_integer (first_line, 0)) };
  location = stk_intern_line (builder, stk_builder_intern_source_function (builder, &identity),
                              identity.file, stk_json_integer (line, 0), 0);
  if (stk_json_integer (get_cell (self->frames, "inlineDepth", row), 0) > 0
      || (stk_json_integer (get_cell (self->frames, "flags", row), 0) & FRAME_IS_INLINED))
    return (Frame){ .inlined = stk_builder_peek (builder)->locations[location] };
  return (Frame){ stk_builder_intern_location_frame (builder, location) };
}

static gboolean
intern_stacks (Tables *self, StkJson table, GArray *stacks, GError **error)
{
  StkBuilder *builder = self->import->builder;
  guint32 n_frames = stk_firefox_table_get_length (self->frames);
  guint32 n_stacks = stk_firefox_table_get_length (table);
  g_autofree Frame *frames = g_new (Frame, n_frames);
  StkJson rows = stk_json_get (table, "frame");
  StkJson parents = stk_json_get (table, "prefix");
  StkJson distances = stk_json_get (table, "prefixOffset");

  for (guint32 i = 0; i < n_frames; i++)
    {
      if (!stk_import_may_continue (self->import, 0))
        return FALSE;
      frames[i] = intern_frame (self, (StkJson){ STK_JSON_NUMBER, .number = i });
    }

  g_array_set_size (stacks, n_stacks);
  for (guint32 i = 0; i < n_stacks; i++)
    {
      guint64 row = stk_json_integer (stk_json_at (rows, i), -1);
      gint64 distance = stk_json_integer (stk_json_at (distances, i), 0);
      gint64 parent = distance > 0 ? i - distance : stk_json_integer (stk_json_at (parents, i), -1);
      StkStackId caller;

      if (!stk_import_may_continue (self->import, 0))
        return FALSE;
      if (row >= n_frames || parent >= i || distance < 0 || distance > i
          || (frames[row].frame == 0 && frames[row].inlined.function == 0))
        return stk_fail_damaged (error, _ ("stack %u refers to something that the file lacks"), i);
      caller = parent >= 0 ? g_array_index (stacks, StkStackId, parent) : 0;
      g_array_index (stacks, StkStackId, i) =
          frames[row].frame != 0 ? stk_builder_intern_stack (builder, caller, frames[row].frame)
                                 : stk_push_inlined (builder, caller, frames[row].inlined);
    }
  return TRUE;
}

/* @owner is a thread, or what the threads share. */
static gboolean
read_tables (StkFirefoxReader *reader, StkJson root, StkJson owner, GError **error)
{
  Tables tables = {
    .import = reader->import,
    .strings = reader->strings,
    .libraries = stk_json_or (stk_json_get (owner, "libs"), stk_json_get (root, "libs")),
    .frames = stk_json_get (owner, "frameTable"),
    .functions = stk_json_get (owner, "funcTable"),
    .resources = stk_json_get (owner, "resourceTable"),
    .sources = stk_json_get (stk_json_get (root, "shared"), "sources"),
  };
  gboolean is_read;

  stk_id_map_init (&tables.modules);
  is_read = intern_stacks (&tables, stk_json_get (owner, "stackTable"), reader->stacks, error);
  stk_id_map_clear (&tables.modules);
  return is_read;
}

static gboolean
read_threads (StkFirefoxReader *reader, StkJson root, GError **error)
{
  StkJson threads = stk_json_get (root, "threads");
  StkJson shared = stk_json_get (root, "shared");
  gboolean shares_tables = stk_json_exists (stk_json_get (shared, "stackTable"));

  reader->strings = stk_json_get (shared, "stringArray");
  if (shares_tables && !read_tables (reader, root, shared, error))
    return FALSE;
  for (guint32 i = 0; i < stk_json_count (threads); i++)
    {
      StkJson thread = stk_json_at (threads, i);

      reader->strings =
          stk_json_or (stk_json_get (thread, "stringArray"), stk_json_get (shared, "stringArray"));
      if ((!shares_tables && !read_tables (reader, root, thread, error))
          || !stk_firefox_add_thread (reader, thread, error))
        return FALSE;
    }
  return TRUE;
}

gboolean
stk_firefox_read_tree (StkImport *import, StkJson root, GError **error)
{
  g_autoptr (GArray) stacks = g_array_new (FALSE, FALSE, sizeof (StkStackId));
  g_auto (StkIdMap) processes = { 0 };
  StkFirefoxReader reader = { import, &processes, .stacks = stacks };
  gint64 version;

  stk_id_map_init (&processes);
  reader.meta = stk_json_get (root, "meta");
  version = stk_json_integer (stk_json_get (reader.meta, "preprocessedProfileVersion"), 0);
  if (version > NEWEST_VERSION)
    return stk_fail_newer (error, "Firefox Profiler", version, NEWEST_VERSION);
  if (!read_threads (&reader, root, error))
    return FALSE;
  stk_firefox_add_counters (&reader, stk_json_get (root, "counters"), (StkJson){ 0 });
  stk_firefox_finish (&reader);
  return TRUE;
}

static gboolean
read_firefox (StkImport *import, GError **error)
{
  g_auto (StkArena) arena = { 0 };
  StkJson root;

  return stk_json_read (import, NULL, &arena, &root, error)
         && stk_firefox_read_tree (import, root, error);
}

const StkFormat stk_format_firefox = {
  .name = "firefox",
  .title = N_ ("Firefox Profiler profile"),
  .extension = ".json",
  .json_paths =
      (const char *const[]){
          "meta.preprocessedProfileVersion",
          "shared.stringArray",
          "shared.stackTable",
          "shared.frameTable",
          "shared.funcTable",
          "threads[].stringArray",
          "threads[].funcTable",
          "threads[].frameTable.func",
          "threads[].samples.stack",
          NULL,
      },
  .read = read_firefox,
  .write = stk_firefox_write,
};
