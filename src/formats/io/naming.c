#include "formats/io/naming.h"

#include "stacks/namer.h"
#include "symbols/demangle.h"

#define RUST_HASH "::h0123456789abcdef"

typedef struct
{
  StkImport *import;
  StkCodeFiles *files;
  StkNamer *namer;
  StkCodeFile **file_of_module;
} Naming;

StkDebugSearch *
stk_import_make_search (const StkImport *import)
{
  StkDebugSearch *search = stk_debug_search_new ();
  const char *const *folders = import->options->symbol_folders;

  for (gsize i = 0; folders != NULL && folders[i] != NULL; i++)
    stk_debug_search_add_folder (search, folders[i]);
  stk_debug_search_set_sysroot (search, import->options->sysroot);
  if (import->options->debuginfod)
    stk_debug_search_allow_downloads (search, STK_DOWNLOAD_TIMEOUT_MS, import->options->tell,
                                      import->options->progress_data);
  return search;
}

/* Many modules may share one long text, and searching would copy it for each. */
static gboolean
could_be_a_file (const StkProfile *profile, const StkModule *module)
{
  return strnlen (profile->strings[module->path], PATH_MAX) < PATH_MAX
         && strnlen (profile->strings[module->build_id], NAME_MAX) < NAME_MAX;
}

static void
name_frame (Naming *self, StkFrameId id)
{
  const StkProfile *profile = stk_builder_peek (self->import->builder);
  StkFrame frame = profile->frames[id];
  const StkModule *module = &profile->modules[frame.module];
  StkCodeFile **file = &self->file_of_module[frame.module];
  StkMapping mapping = { .path = profile->strings[module->path],
                         .build_id = module->build_id ? profile->strings[module->build_id] : NULL,
                         .inode = STK_INODE_FOREIGN };
  StkBinary *binary;

  if (frame.offset == STK_OFFSET_NONE || (module->flags & (STK_MODULE_KERNEL | STK_MODULE_JIT))
      || (*file == NULL && !could_be_a_file (profile, module)))
    return;
  if (*file == NULL)
    *file = stk_code_files_add_recorded (self->files, &mapping);
  if (*file == NULL || (binary = stk_code_file_get_binary (*file)) == NULL)
    return;

  if (self->import->naming != STK_NAMING_RELATIVE
      || stk_binary_address_to_offset (binary, frame.offset + stk_binary_get_base_address (binary),
                                       &frame.offset))
    stk_namer_add_frame (self->namer, id, *file, frame.offset);
}

static gboolean
can_gain_lines (const StkProfile *profile, StkFrameId id)
{
  const StkFrame *frame = &profile->frames[id];
  const StkLocation *location = &profile->locations[frame->location];

  return location->file == 0 && location->inlined_into == 0
         && profile->modules[frame->module].build_id != 0;
}

void
stk_import_name_frames (StkImport *import)
{
  StkBuilder *builder = import->builder;
  g_autoptr (StkDebugSearch) search = stk_import_make_search (import);
  g_autoptr (StkCodeFiles) files = stk_code_files_new (builder, search, import->cancellable);
  g_autoptr (StkNamer) namer = stk_namer_new (builder);
  g_autoptr (GArray) named = g_array_new (FALSE, FALSE, sizeof (StkFrameId));
  g_autofree StkCodeFile **file_of_module =
      g_new0 (StkCodeFile *, stk_builder_peek (builder)->n_modules);
  guint32 n_frames = stk_builder_peek (builder)->n_frames;
  Naming self = { import, files, namer, file_of_module };

  for (StkFrameId id = 1; id < n_frames && !g_cancellable_is_cancelled (import->cancellable); id++)
    if (stk_frame_is_unnamed (builder, id))
      name_frame (&self, id);
    else if (import->naming == STK_NAMING_ON_REQUEST
             && can_gain_lines (stk_builder_peek (builder), id))
      g_array_append_val (named, id);

  /* The binaries of frames that have names are not missed. */
  stk_code_files_report_missing (files);
  for (guint i = 0; i < named->len && !g_cancellable_is_cancelled (import->cancellable); i++)
    name_frame (&self, g_array_index (named, StkFrameId, i));

  if (!g_cancellable_is_cancelled (import->cancellable))
    stk_namer_finish (namer, import->cancellable);
}

/* perf and Valgrind may demangle Rust as C++, which leaves its hash and its escapes. */
static char *
finish_rust_name (const char *name)
{
  gsize length = strlen (name), stem_length = length - strlen (RUST_HASH);
  g_autoptr (GString) symbol = NULL;
  g_auto (GStrv) parts = NULL;
  g_autofree char *demangled = NULL;

  if (length <= strlen (RUST_HASH) || !g_str_has_prefix (name + stem_length, "::h")
      || strspn (name + stem_length + 3, "0123456789abcdef") != 16)
    return NULL;
  symbol = g_string_new ("_ZN");
  parts = g_strsplit (name, "::", -1);
  for (char **part = parts; *part != NULL; part++)
    g_string_append_printf (symbol, "%zu%s", strlen (*part), *part);
  demangled = stk_demangle (g_string_append_c (symbol, 'E')->str);
  return strchr (name, '$') != NULL && !stk_is_mangled (demangled) ? g_steal_pointer (&demangled)
                                                                   : g_strndup (name, stem_length);
}

/* Returns NULL for a name that is fine. Folded DTrace stacks have "library`" in front, and macOS
 * one more underscore.
 */
static char *
demangle_name (const char *name)
{
  const char *tick = strchr (name, '`'), *symbol = tick != NULL ? tick + 1 : name;
  const char *mangled = symbol + (*symbol == '_' && stk_is_mangled (symbol + 1));
  g_autofree char *demangled =
      stk_is_mangled (mangled) ? stk_demangle (mangled) : finish_rust_name (symbol);

  if (demangled == NULL || stk_is_mangled (demangled))
    return NULL;
  return g_strdup_printf ("%.*s%s", (int) (symbol - name), name, demangled);
}

/* Several symbols may be one function, so locations move to it rather than it being renamed. */
void
stk_import_demangle (StkImport *import)
{
  StkBuilder *builder = import->builder;
  guint32 n_functions = stk_builder_peek (builder)->n_functions;
  g_autofree StkFunctionId *better = g_new0 (StkFunctionId, n_functions);

  for (StkFunctionId id = 1; id < n_functions; id++)
    {
      StkFunction function = stk_builder_peek (builder)->functions[id];
      g_autofree char *name = demangle_name (stk_builder_get_string (builder, function.name));

      if (name == NULL)
        continue;
      function.name = stk_builder_intern (builder, name);
      better[id] = stk_builder_intern_source_function (builder, &function);
      if (!stk_import_may_continue (import, 0))
        return;
    }
  for (StkLocationId id = 1; id < stk_builder_peek (builder)->n_locations; id++)
    {
      StkFunctionId function = better[stk_builder_peek (builder)->locations[id].function];

      if (function != 0)
        ((StkLocation *) stk_builder_edit_row (builder, STK_TABLE_LOCATIONS, id))->function =
            function;
    }
}
