/* The profiles that Firefox itself writes, in which a frame is one line of text. */
#include "config.h"

#include <glib/gi18n.h>

#include "base/arithmetic.h"
#include "formats/firefox/firefox-threads.h"
#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/io/str.h"

#define NEWEST_VERSION 37

typedef struct
{
  guint64 start;
  guint64 end;
  guint64 base;
  StkJson json;
} Library;

/* A caller's address is where it goes on after the call, so a frame has two meanings. */
typedef struct
{
  StkFrameId innermost;
  StkFrameId calling;
} Frame;

static int
compare_libraries (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Library *) a)->start, ((const Library *) b)->start);
}

static int
locate_address (gconstpointer address, gconstpointer library)
{
  if (*(const guint64 *) address < ((const Library *) library)->start)
    return -1;
  return *(const guint64 *) address >= ((const Library *) library)->end;
}

static GArray *
list_libraries (StkJson list)
{
  GArray *libraries = g_array_sized_new (FALSE, FALSE, sizeof (Library), 1);

  for (guint32 i = 0; i < stk_json_count (list); i++)
    {
      StkJson json = stk_json_at (list, i);
      Library library = { stk_json_integer (stk_json_get (json, "start"), 0),
                          stk_json_integer (stk_json_get (json, "end"), 0), 0, json };

      library.base = library.start - stk_json_integer (stk_json_get (json, "offset"), 0);
      g_array_append_val (libraries, library);
    }
  g_array_sort (libraries, compare_libraries);
  return libraries;
}

static Frame
intern_address (StkImport *import, const GArray *libraries, guint64 address)
{
  const Library *library =
      bsearch (&address, libraries->data, libraries->len, sizeof (Library), locate_address);
  StkModuleId module = 0;

  if (library != NULL)
    {
      module = stk_firefox_intern_library (import->builder, library->json);
      address -= library->base;
      import->naming = STK_NAMING_RELATIVE;
    }
  return (Frame){ stk_builder_intern_frame (import->builder, module, address),
                  stk_builder_intern_frame (import->builder, module,
                                            address - (library != NULL && address > 0)) };
}

/* Takes ":LINE" or ":LINE:COLUMN" off the end of @place, and returns the line, or -1. */
static gint64
take_line_number (StkStr *place)
{
  gint64 line = -1;

  for (guint i = 0; i < 2; i++)
    {
      const char *colon = stk_str_find_last (*place, ':');
      guint64 number;

      if (colon == NULL || !stk_str_parse_integer ((StkStr){ colon + 1, place->end }, 10, &number))
        break;
      line = stk_to_signed (number);
      place->end = colon;
    }
  return line;
}

/* "name (in library) + offset", "name (url:line:column)[source]", or a plain label. */
static StkFrameId
intern_description (StkBuilder *builder, const char *text, gint64 line)
{
  const char *open = g_strrstr (text, " (in ");
  const char *close = open != NULL ? strchr (open, ')') : strrchr (text, ')');
  g_autofree char *owner = NULL;
  StkStr name = stk_str_of (text);
  StkFunction function = { 0 };

  if (open != NULL && close != NULL)
    {
      owner = stk_str_dup ((StkStr){ open + strlen (" (in "), close });
      name.end = open;
    }
  else if (close != NULL && (close[1] == '\0' || close[1] == '[')
           && (open = g_strrstr_len (text, close - text, " (")) != NULL)
    {
      StkStr url = { open + strlen (" ("), close };
      gint64 first_line = take_line_number (&url);

      if (first_line >= 0)
        {
          owner = stk_str_dup (url);
          function.file = stk_str_intern (url, builder);
          function.line = stk_to_line (first_line);
          function.language = STK_LANGUAGE_JAVASCRIPT;
          line = line > 0 ? line : first_line;
          name.end = open;
        }
    }
  function.name = stk_str_intern (name, builder);
  function.module = stk_builder_intern_module (builder, owner, NULL, 0);
  return stk_intern_source_frame (builder, &function, line);
}

static Frame *
intern_frames (StkFirefoxReader *reader, const GArray *libraries, StkJson table)
{
  StkFirefoxColumn locations = stk_firefox_table_get_column (table, "location");
  StkFirefoxColumn lines = stk_firefox_table_get_column (table, "line");
  guint32 length = stk_firefox_table_get_length (table);
  Frame *frames = g_new0 (Frame, length);

  for (guint32 i = 0; i < length && stk_import_may_continue (reader->import, 0); i++)
    {
      StkJson text = stk_json_follow (reader->strings, stk_firefox_cell (locations, i));
      guint64 address;

      if (text.type != STK_JSON_STRING)
        continue;
      if (g_str_has_prefix (text.text, "0x")
          && stk_str_parse_integer (stk_str_of (text.text + 2), 16, &address))
        frames[i] = intern_address (reader->import, libraries, address);
      else
        frames[i].innermost = frames[i].calling = intern_description (
            reader->import->builder, text.text, stk_json_integer (stk_firefox_cell (lines, i), 0));
      stk_import_may_continue (reader->import, text.length);
    }
  return frames;
}

static gboolean
intern_stacks (StkFirefoxReader *reader, const GArray *libraries, StkJson thread, GError **error)
{
  StkBuilder *builder = reader->import->builder;
  StkJson table = stk_json_get (thread, "stackTable");
  StkFirefoxColumn rows = stk_firefox_table_get_column (table, "frame");
  StkFirefoxColumn parents = stk_firefox_table_get_column (table, "prefix");
  guint32 n_frames = stk_firefox_table_get_length (stk_json_get (thread, "frameTable"));
  guint32 n_stacks = stk_firefox_table_get_length (table);
  g_autofree Frame *frames = intern_frames (reader, libraries, stk_json_get (thread, "frameTable"));
  g_autofree StkStackId *callers = g_new (StkStackId, n_stacks);

  g_array_set_size (reader->stacks, n_stacks);
  for (guint32 i = 0; i < n_stacks; i++)
    {
      guint64 row = stk_json_integer (stk_firefox_cell (rows, i), -1);
      gint64 parent = stk_json_integer (stk_firefox_cell (parents, i), -1);
      StkStackId caller;

      if (!stk_import_may_continue (reader->import, 0))
        return FALSE;
      if (row >= n_frames || parent >= i || frames[row].innermost == 0)
        return stk_fail_damaged (error, _ ("stack %u refers to something that the file lacks"), i);
      caller = parent >= 0 ? callers[parent] : 0;
      callers[i] = stk_builder_intern_stack (builder, caller, frames[row].calling);
      g_array_index (reader->stacks, StkStackId, i) =
          stk_builder_intern_stack (builder, caller, frames[row].innermost);
    }
  return TRUE;
}

static gboolean
read_process (StkFirefoxReader *reader, StkJson process, GError **error)
{
  g_autoptr (GArray) libraries = list_libraries (stk_json_get (process, "libs"));
  StkJson threads = stk_json_get (process, "threads");

  for (guint32 i = 0; i < stk_json_count (threads); i++)
    {
      StkJson thread = stk_json_at (threads, i);

      if (thread.type == STK_JSON_STRING)
        stk_builder_add_notice (
            reader->import->builder, "old-subprocesses",
            _ ("Child processes are left out, as their format is too old."),
            _ ("Open the file in the Firefox Profiler and save it from there."));
      reader->strings = stk_json_get (thread, "stringTable");
      if (!intern_stacks (reader, libraries, thread, error)
          || !stk_firefox_add_thread (reader, thread, error))
        return FALSE;
    }
  stk_firefox_add_counters (reader, stk_json_get (process, "counters"),
                            stk_json_get (stk_json_at (threads, 0), "pid"));
  return TRUE;
}

static gboolean
read_processes (StkFirefoxReader *reader, StkJson root, GError **error)
{
  g_autoptr (GArray) processes = g_array_new (FALSE, FALSE, sizeof (StkJson));
  double start_ms = stk_json_number (stk_json_get (reader->meta, "startTime"), 0);

  g_array_append_val (processes, root);
  for (guint i = 0; i < processes->len; i++)
    {
      StkJson process = g_array_index (processes, StkJson, i);
      StkJson children = stk_json_get (process, "processes");
      StkFirefoxReader own = *reader;

      own.meta = stk_json_get (process, "meta");
      own.offset_ms = stk_json_number (stk_json_get (own.meta, "startTime"), start_ms) - start_ms;
      if (!read_process (&own, process, error))
        return FALSE;
      if (children.type == STK_JSON_ARRAY)
        g_array_append_vals (processes, children.items, children.length);
    }
  return TRUE;
}

static gboolean
read_gecko (StkImport *import, GError **error)
{
  g_autoptr (GArray) stacks = g_array_new (FALSE, FALSE, sizeof (StkStackId));
  g_auto (StkArena) arena = { 0 };
  g_auto (StkIdMap) processes = { 0 };
  StkFirefoxReader reader = { import, &processes, .stacks = stacks };
  gint64 version;
  StkJson root;

  stk_id_map_init (&processes);
  if (!stk_json_read (import, NULL, &arena, &root, error))
    return FALSE;
  /* The developer tools used to wrap it. */
  root = stk_json_or (stk_json_get (root, "profile"), root);
  reader.meta = stk_json_get (root, "meta");
  version = stk_json_integer (stk_json_get (reader.meta, "version"), 0);
  if (version > NEWEST_VERSION)
    return stk_fail_newer (error, "Gecko", version, NEWEST_VERSION);
  if (!read_processes (&reader, root, error))
    return FALSE;
  stk_firefox_finish (&reader);
  return TRUE;
}

const StkFormat stk_format_gecko = {
  .name = "gecko",
  .title = N_ ("Gecko profile"),
  .json_paths =
      (const char *const[]){
          "threads[].samples.schema",
          "threads[].frameTable.schema",
          "threads[].markers.schema",
          "processes[].threads",
          "profile.threads",
          NULL,
      },
  .read = read_gecko,
};
