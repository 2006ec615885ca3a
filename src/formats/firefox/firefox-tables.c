/* The Firefox Profiler has a frame and a stack for each inlined call too. Its frames here are our
 * locations, and its resources and libraries our modules, each less the empty row 0.
 */
#include "formats/firefox/firefox-tables.h"

#include "base/id-map.h"

#define RESOURCE_IS_LIBRARY "1"

void
stk_firefox_open_table (StkOutput *output, const char *name, guint32 n_rows)
{
  stk_output_comma (output);
  g_string_append_printf (output->text, "\n\"%s\":{\"length\":%u", name, n_rows);
}

static void
write_number_or_null (StkOutput *output, gint64 number, gboolean exists)
{
  if (exists)
    stk_output_integer (output, number);
  else
    stk_output_text (output, "null");
}

static void
write_library (StkOutput *output, const StkProfile *profile, const StkModule *module)
{
  const char *const members[][2] = {
    { "{\"name\":", profile->strings[module->name] },
    { ",\"debugName\":", profile->strings[module->name] },
    { ",\"path\":", profile->strings[module->path] },
    { ",\"debugPath\":", profile->strings[module->path] },
    { ",\"codeId\":", profile->strings[module->build_id] },
  };

  for (guint i = 0; i < G_N_ELEMENTS (members); i++)
    {
      stk_output_text (output, members[i][0]);
      stk_output_json_string (output, members[i][1]);
    }
  stk_output_text (output, ",\"breakpadId\":\"\",\"arch\":null}");
}

static guint32 *
write_stacks (StkOutput *output, const StkProfile *profile)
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

  stk_firefox_open_table (output, "stackTable", stk_id_map_get_size (&table));
  STK_FIREFOX_COLUMN (
      output, "frame", stk_id_map_get_size (&table),
      stk_output_integer (output, stk_id_map_get_entry (&table, i + 1)->second - 1));
  STK_FIREFOX_COLUMN (output, "prefix", stk_id_map_get_size (&table),
                      write_number_or_null (output, stk_id_map_get_entry (&table, i + 1)->first - 1,
                                            stk_id_map_get_entry (&table, i + 1)->first != 0));
  stk_output_text (output, "}");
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

/* Numbers the pairs of a function and a file in @functions. */
static void
write_frames (StkOutput *output, const StkProfile *profile, StkIdMap *functions)
{
  const StkLocation *frames = profile->locations + 1;
  guint32 n_frames = profile->n_locations - 1;
  g_autofree guint32 *depths = g_new0 (guint32, profile->n_locations);

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    depths[id] = depths[profile->locations[id].inlined_into] + 1;

  stk_firefox_open_table (output, "frameTable", n_frames);
  STK_FIREFOX_COLUMN (
      output, "func", n_frames,
      stk_output_integer (output,
                          stk_id_map_intern (functions, frames[i].function, frames[i].file) - 1));
  STK_FIREFOX_COLUMN (output, "line", n_frames,
                      write_number_or_null (output, frames[i].line, frames[i].line != 0));
  STK_FIREFOX_COLUMN (output, "inlineDepth", n_frames,
                      stk_output_integer (output, depths[i + 1] - 1));
  STK_FIREFOX_COLUMN (output, "category", n_frames,
                      stk_output_integer (output, get_category (profile, frames[i].function)));
  STK_FIREFOX_COLUMN (output, "subcategory", n_frames, stk_output_text (output, "0"));
  STK_FIREFOX_COLUMN (output, "address", n_frames, stk_output_text (output, "-1"));
  STK_FIREFOX_COLUMN (output, "nativeSymbol", n_frames, stk_output_text (output, "null"));
  STK_FIREFOX_COLUMN (output, "innerWindowID", n_frames, stk_output_text (output, "0"));
  STK_FIREFOX_COLUMN (output, "column", n_frames, stk_output_text (output, "null"));
  stk_output_text (output, "}");
}

/* Numbers the files in @sources. */
static void
write_functions (StkOutput *output,
                 const StkProfile *profile,
                 const StkIdMap *functions,
                 StkIdMap *sources)
{
  const StkIdEntry *pairs = (const StkIdEntry *) functions->entries->data;
  guint32 n_functions = stk_id_map_get_size (functions);

  stk_firefox_open_table (output, "funcTable", n_functions);
  STK_FIREFOX_COLUMN (output, "name", n_functions,
                      stk_output_integer (output, profile->functions[pairs[i].first].name));
  STK_FIREFOX_COLUMN (
      output, "resource", n_functions,
      stk_output_integer (output, (gint64) profile->functions[pairs[i].first].module - 1));
  STK_FIREFOX_COLUMN (
      output, "source", n_functions,
      write_number_or_null (
          output, pairs[i].second != 0 ? stk_id_map_intern (sources, pairs[i].second, 0) - 1 : 0,
          pairs[i].second != 0));
  STK_FIREFOX_COLUMN (output, "isJS", n_functions, stk_output_text (output, "false"));
  STK_FIREFOX_COLUMN (output, "relevantForJS", n_functions, stk_output_text (output, "false"));
  STK_FIREFOX_COLUMN (output, "lineNumber", n_functions, stk_output_text (output, "null"));
  STK_FIREFOX_COLUMN (output, "columnNumber", n_functions, stk_output_text (output, "null"));
  stk_output_text (output, "}");
}

static void
write_sources (StkOutput *output, const StkIdMap *sources)
{
  guint32 n_sources = stk_id_map_get_size (sources);

  stk_firefox_open_table (output, "sources", n_sources);
  STK_FIREFOX_COLUMN (output, "filename", n_sources,
                      stk_output_integer (output, stk_id_map_get_entry (sources, i + 1)->first));
  STK_FIREFOX_COLUMN (output, "id", n_sources, stk_output_text (output, "null"));
  STK_FIREFOX_COLUMN (output, "startLine", n_sources, stk_output_text (output, "1"));
  STK_FIREFOX_COLUMN (output, "startColumn", n_sources, stk_output_text (output, "1"));
  STK_FIREFOX_COLUMN (output, "sourceMapURL", n_sources, stk_output_text (output, "null"));
  stk_output_text (output, "}");
}

static void
write_resources (StkOutput *output, const StkProfile *profile)
{
  guint32 n_modules = profile->n_modules - 1;

  stk_firefox_open_table (output, "resourceTable", n_modules);
  STK_FIREFOX_COLUMN (output, "name", n_modules,
                      stk_output_integer (output, profile->modules[i + 1].name));
  STK_FIREFOX_COLUMN (output, "lib", n_modules, stk_output_integer (output, i));
  STK_FIREFOX_COLUMN (output, "type", n_modules, stk_output_text (output, RESOURCE_IS_LIBRARY));
  STK_FIREFOX_COLUMN (output, "host", n_modules, stk_output_text (output, "null"));
  stk_output_text (output, "}");
}

guint32 *
stk_firefox_write_tables (StkOutput *output, const StkProfile *profile)
{
  g_auto (StkIdMap) functions = { 0 };
  g_auto (StkIdMap) sources = { 0 };
  guint32 *stack_rows;

  stk_id_map_init (&functions);
  stk_id_map_init (&sources);
  STK_FIREFOX_COLUMN (output, "libs", profile->n_modules - 1,
                      write_library (output, profile, &profile->modules[i + 1]));
  stk_output_text (output, ",\n\"shared\":{");
  stack_rows = write_stacks (output, profile);
  write_frames (output, profile, &functions);
  write_functions (output, profile, &functions, &sources);
  write_sources (output, &sources);
  write_resources (output, profile);
  stk_firefox_open_table (output, "nativeSymbols", 0);
  stk_output_text (output, ",\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]}");
  STK_FIREFOX_COLUMN (output, "stringArray", profile->n_strings,
                      stk_output_json_string (output, profile->strings[i]));
  stk_output_text (output, "}");
  return stack_rows;
}
