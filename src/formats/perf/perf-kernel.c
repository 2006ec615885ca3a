#include "formats/perf/perf-kernel.h"

#include <sys/utsname.h>

#include "symbols/build-id.h"

gboolean
stk_perf_file_is_from_this_kernel (const StkPerfFile *file)
{
  const char *recorded = g_hash_table_lookup (file->build_ids, STK_PERF_KERNEL_PATH);
  g_autofree char *running = stk_kernel_dup_build_id ();
  struct utsname names;

  if (recorded != NULL)
    return stk_build_id_matches (recorded, running);

  /* perf leaves out build ids when it compresses or writes to a pipe. */
  return uname (&names) == 0 && g_strcmp0 (file->kernel_release, names.release) == 0
         && g_strcmp0 (file->host_name, names.nodename) == 0;
}

/* A table of the same build may be from another boot. Any other must prove itself by the address.
 */
static gboolean
try_table (StkResolver *resolver, const StkMapping *text, const char *path, gboolean is_same_build)
{
  g_autoptr (StkKernelSymbols) symbols = stk_kernel_symbols_new (path);
  guint64 address =
      stk_kernel_symbols_get_address (symbols, text->path + strlen (STK_PERF_KERNEL_PATH));

  if (address == 0 || (address != text->offset && !is_same_build))
    return FALSE;

  if (address != text->offset)
    stk_kernel_symbols_ignore_modules (symbols);
  stk_resolver_take_kernel_symbols (resolver, g_steal_pointer (&symbols), text->offset - address);
  return TRUE;
}

static gboolean
try_folder (StkResolver *resolver, const StkMapping *text, const char *folder, const char *name)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);

  return try_table (resolver, text, path, FALSE);
}

void
stk_perf_find_kernel_names (const StkPerfFile *file,
                            const StkLoadOptions *options,
                            const StkMapping *text,
                            StkResolver *resolver)
{
  const char *build_id = text->build_id;

  /* The recording user was not allowed to see the kernel's addresses. */
  if (text->offset == 0 || stk_resolver_get_kernel_symbols (resolver) != NULL)
    return;

  if (stk_perf_file_is_from_this_kernel (file)
      && try_table (resolver, text, NULL, build_id != NULL))
    return;
  if (options->sysroot != NULL && try_folder (resolver, text, options->sysroot, "proc/kallsyms"))
    return;
  for (gsize i = 0; options->symbol_folders != NULL && options->symbol_folders[i] != NULL; i++)
    if (try_folder (resolver, text, options->symbol_folders[i], "kallsyms"))
      return;

  if (stk_build_id_is_valid (build_id))
    {
      g_autofree char *cached = g_strdup_printf ("%s/.debug/.build-id/%.2s/%s/kallsyms",
                                                 g_get_home_dir (), build_id, build_id + 2);

      if (!try_table (resolver, text, cached, TRUE) && g_str_has_suffix (text->path, "]_text"))
        stk_resolver_set_kernel_file (
            resolver, &(StkMapping){ text->offset, text->end, 0, "vmlinux", build_id });
    }
}
