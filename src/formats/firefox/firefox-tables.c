/* The Firefox Profiler has a frame and a stack for each inlined call too. Its frames here are our
 * locations, and its resources and libraries our modules, each less the empty row 0.
 */
#include "formats/firefox/firefox-tables.h"

#include "analysis/query/origin.h"

#include "base/id-map.h"

#define RESOURCE_IS_LIBRARY "1"

void
stk_firefox_open_table (StkJsonWriter *json, const char *name, guint32 n_rows)
{
  stk_json_open_object (json, name);
  stk_json_put_integer (json, "length", n_rows);
}

static void
write_number_or_null (StkJsonWriter *json, gint64 number, gboolean exists)
{
  if (exists)
    stk_json_put_integer (json, NULL, number);
  else
    stk_json_put_literal (json, NULL, "null");
}

static void
write_library (StkJsonWriter *json, const StkProfile *profile, const StkModule *module)
{
  stk_json_open_object (json, NULL);
  stk_json_put_string (json, "name", profile->strings[module->name]);
  stk_json_put_string (json, "debugName", profile->strings[module->name]);
  stk_json_put_string (json, "path", profile->strings[module->path]);
  stk_json_put_string (json, "debugPath", profile->strings[module->path]);
  stk_json_put_string (json, "codeId", profile->strings[module->build_id]);
  stk_json_put_string (json, "breakpadId", "");
  stk_json_put_literal (json, "arch", "null");
  stk_json_close_object (json);
}

static guint32 *
write_stacks (StkJsonWriter *json, const StkProfile *profile)
{
  g_autoptr (GArray) inlines = g_array_new (FALSE, FALSE, sizeof (StkLocationId));
  guint32 *rows = g_new0 (guint32, profile->n_stacks); /* one too high, until the end */
  g_auto (StkIdMap) table = { 0 };

  stk_id_map_init (&table);
  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      StkLocationId location = profile->frames[profile->stacks[id].frame].location;

      g_array_set_size (inlines, 0);
      for (; location != 0; location = profile->locations[location].inlined_into)
        g_array_append_val (inlines, location);
      rows[id] = rows[profile->stacks[id].parent];
      for (guint i = inlines->len; i-- > 0;)
        rows[id] = stk_id_map_intern (&table, rows[id], g_array_index (inlines, StkLocationId, i));
    }

  stk_firefox_open_table (json, "stackTable", stk_id_map_get_size (&table));
  STK_FIREFOX_COLUMN (
      json, "frame", stk_id_map_get_size (&table),
      stk_json_put_integer (json, NULL, stk_id_map_get_entry (&table, i + 1)->second - 1));
  STK_FIREFOX_COLUMN (json, "prefix", stk_id_map_get_size (&table),
                      write_number_or_null (json, stk_id_map_get_entry (&table, i + 1)->first - 1,
                                            stk_id_map_get_entry (&table, i + 1)->first != 0));
  stk_json_close_object (json);
  for (StkStackId id = 0; id < profile->n_stacks; id++)
    rows[id]--;
  return rows;
}

static StkFirefoxCategory
get_category (const StkProfile *profile, StkFunctionId id)
{
  const StkFunction *function = &profile->functions[id];

  if (profile->modules[function->module].flags & STK_MODULE_KERNEL)
    return STK_FIREFOX_KERNEL;
  if (profile->modules[function->module].flags & STK_MODULE_JIT)
    return STK_FIREFOX_JIT;
  return function->flags & STK_FUNCTION_PSEUDO ? STK_FIREFOX_OTHER : STK_FIREFOX_PROGRAM;
}

/* Numbers the pairs of a function and its file in @functions. A line in another file is lost. */
static void
write_frames (StkJsonWriter *json, const StkProfile *profile, StkIdMap *functions)
{
  const StkLocation *frames = profile->locations + 1;
  const StkProvenance *known = stk_provenances_get (profile);
  guint32 n_frames = profile->n_locations - 1;
  g_autofree guint32 *depths = g_new0 (guint32, profile->n_locations);

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    depths[id] = depths[profile->locations[id].inlined_into] + 1;

  stk_firefox_open_table (json, "frameTable", n_frames);
  STK_FIREFOX_COLUMN (
      json, "func", n_frames,
      stk_json_put_integer (
          json, NULL,
          stk_id_map_intern (functions, frames[i].function, known[frames[i].function].file) - 1));
  STK_FIREFOX_COLUMN (json, "line", n_frames,
                      write_number_or_null (
                          json, frames[i].line,
                          frames[i].line != 0 && frames[i].file == known[frames[i].function].file));
  STK_FIREFOX_COLUMN (json, "inlineDepth", n_frames,
                      stk_json_put_integer (json, NULL, depths[i + 1] - 1));
  STK_FIREFOX_COLUMN (
      json, "category", n_frames,
      stk_json_put_integer (json, NULL, get_category (profile, frames[i].function)));
  STK_FIREFOX_COLUMN (json, "subcategory", n_frames, stk_json_put_literal (json, NULL, "0"));
  STK_FIREFOX_COLUMN (json, "address", n_frames, stk_json_put_literal (json, NULL, "-1"));
  STK_FIREFOX_COLUMN (json, "nativeSymbol", n_frames, stk_json_put_literal (json, NULL, "null"));
  STK_FIREFOX_COLUMN (json, "innerWindowID", n_frames, stk_json_put_literal (json, NULL, "0"));
  STK_FIREFOX_COLUMN (json, "column", n_frames, stk_json_put_literal (json, NULL, "null"));
  stk_json_close_object (json);
}

/* Numbers the files in @sources. */
static void
write_functions (StkJsonWriter *json,
                 const StkProfile *profile,
                 const StkIdMap *functions,
                 StkIdMap *sources)
{
  const StkIdEntry *pairs = (const StkIdEntry *) functions->entries->data;
  guint32 n_functions = stk_id_map_get_size (functions);

  stk_firefox_open_table (json, "funcTable", n_functions);
  STK_FIREFOX_COLUMN (json, "name", n_functions,
                      stk_json_put_integer (json, NULL, profile->functions[pairs[i].first].name));
  STK_FIREFOX_COLUMN (
      json, "resource", n_functions,
      stk_json_put_integer (json, NULL, (gint64) profile->functions[pairs[i].first].module - 1));
  STK_FIREFOX_COLUMN (
      json, "source", n_functions,
      write_number_or_null (
          json, pairs[i].second != 0 ? stk_id_map_intern (sources, pairs[i].second, 0) - 1 : 0,
          pairs[i].second != 0));
  STK_FIREFOX_COLUMN (json, "isJS", n_functions, stk_json_put_literal (json, NULL, "false"));
  STK_FIREFOX_COLUMN (json, "relevantForJS", n_functions,
                      stk_json_put_literal (json, NULL, "false"));
  STK_FIREFOX_COLUMN (json, "lineNumber", n_functions,
                      write_number_or_null (json, profile->functions[pairs[i].first].line,
                                            profile->functions[pairs[i].first].line != 0));
  STK_FIREFOX_COLUMN (json, "columnNumber", n_functions, stk_json_put_literal (json, NULL, "null"));
  stk_json_close_object (json);
}

static void
write_sources (StkJsonWriter *json, const StkIdMap *sources)
{
  guint32 n_sources = stk_id_map_get_size (sources);

  stk_firefox_open_table (json, "sources", n_sources);
  STK_FIREFOX_COLUMN (
      json, "filename", n_sources,
      stk_json_put_integer (json, NULL, stk_id_map_get_entry (sources, i + 1)->first));
  STK_FIREFOX_COLUMN (json, "id", n_sources, stk_json_put_literal (json, NULL, "null"));
  STK_FIREFOX_COLUMN (json, "startLine", n_sources, stk_json_put_literal (json, NULL, "1"));
  STK_FIREFOX_COLUMN (json, "startColumn", n_sources, stk_json_put_literal (json, NULL, "1"));
  STK_FIREFOX_COLUMN (json, "sourceMapURL", n_sources, stk_json_put_literal (json, NULL, "null"));
  stk_json_close_object (json);
}

static void
write_resources (StkJsonWriter *json, const StkProfile *profile)
{
  guint32 n_modules = profile->n_modules - 1;

  stk_firefox_open_table (json, "resourceTable", n_modules);
  STK_FIREFOX_COLUMN (json, "name", n_modules,
                      stk_json_put_integer (json, NULL, profile->modules[i + 1].name));
  STK_FIREFOX_COLUMN (json, "lib", n_modules, stk_json_put_integer (json, NULL, i));
  STK_FIREFOX_COLUMN (json, "type", n_modules,
                      stk_json_put_literal (json, NULL, RESOURCE_IS_LIBRARY));
  STK_FIREFOX_COLUMN (json, "host", n_modules, stk_json_put_literal (json, NULL, "null"));
  stk_json_close_object (json);
}

guint32 *
stk_firefox_write_tables (StkJsonWriter *json, const StkProfile *profile)
{
  g_auto (StkIdMap) functions = { 0 };
  g_auto (StkIdMap) sources = { 0 };
  guint32 *stack_rows;

  stk_id_map_init (&functions);
  stk_id_map_init (&sources);
  STK_FIREFOX_COLUMN (json, "libs", profile->n_modules - 1,
                      write_library (json, profile, &profile->modules[i + 1]));
  stk_json_open_object (json, "shared");
  stack_rows = write_stacks (json, profile);
  write_frames (json, profile, &functions);
  write_functions (json, profile, &functions, &sources);
  write_sources (json, &sources);
  write_resources (json, profile);
  stk_firefox_open_table (json, "nativeSymbols", 0);
  stk_json_put_literal (json, "libIndex", "[]");
  stk_json_put_literal (json, "address", "[]");
  stk_json_put_literal (json, "name", "[]");
  stk_json_put_literal (json, "functionSize", "[]");
  stk_json_close_object (json);
  STK_FIREFOX_COLUMN (json, "stringArray", profile->n_strings,
                      stk_json_put_string (json, NULL, profile->strings[i]));
  stk_json_close_object (json);
  return stack_rows;
}
