#include "formats/io/naming.h"

#include "stacks/namer.h"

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
