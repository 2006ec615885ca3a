#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/lockstat/symbol-file.h"
#include "profile/builder.h"
#include "symbols/kernel-symbols.h"

struct _StkSymbolFile
{
  StkBinary *binary; /* one of these two */
  StkKernelSymbols *kernel;
};

static StkKernelSymbols *
read_kernel_symbols (const char *path, GError **error)
{
  g_autofree char *text = NULL;
  g_autoptr (GBytes) bytes = NULL;
  gsize size;

  if (!g_file_get_contents (path, &text, &size, error))
    return NULL;
  if (!g_ascii_isxdigit (text[0]) || text[strspn (text, "0123456789abcdefABCDEF")] != ' ')
    {
      g_set_error (error, STK_ERROR, STK_ERROR_UNKNOWN_FORMAT,
                   _ ("-N needs an ELF file or a copy of /proc/kallsyms, and “%s” is neither"),
                   path);
      return NULL;
    }
  bytes = g_bytes_new_take (g_steal_pointer (&text), size);
  return stk_kernel_symbols_new_from_text (bytes);
}

StkSymbolFile *
stk_symbol_file_open (const char *path, GError **error)
{
  StkSymbolFile self = { stk_binary_open (path, NULL, NULL) };

  if (self.binary == NULL && (self.kernel = read_kernel_symbols (path, error)) == NULL)
    return NULL;
  return g_memdup2 (&self, sizeof self);
}

void
stk_symbol_file_free (StkSymbolFile *self)
{
  g_clear_pointer (&self->binary, stk_binary_unref);
  g_clear_pointer (&self->kernel, stk_kernel_symbols_free);
  g_free (self);
}

static gboolean
describes_module (const StkSymbolFile *self, const StkProfile *profile, StkModuleId module)
{
  if (self->kernel != NULL)
    return (profile->modules[module].flags & STK_MODULE_KERNEL) != 0;
  return g_strcmp0 (stk_binary_get_build_id (self->binary),
                    profile->strings[profile->modules[module].build_id])
         == 0;
}

static void
name_frame (const StkSymbolFile *self,
            StkBuilder *builder,
            const StkProfile *profile,
            StkFrameId id)
{
  const StkFrame *frame = &profile->frames[id];
  StkLocation location = profile->locations[frame->location];
  StkSymbol symbol;

  if (!(profile->functions[location.function].flags & STK_FUNCTION_UNNAMED)
      || frame->offset == STK_OFFSET_NONE || !describes_module (self, profile, frame->module)
      || !(self->kernel != NULL
               ? stk_kernel_symbols_find_function (self->kernel, frame->offset, &symbol, NULL)
               : stk_binary_find_function (self->binary, frame->offset, &symbol)))
    return;

  location.function = stk_builder_intern_function (
      builder, stk_builder_intern (builder, symbol.name), frame->module, 0);
  stk_builder_name_frame (builder, id, stk_builder_intern_location (builder, &location),
                          (guint32) symbol.offset);
}

/* Of a lock without a variable, a capture has at best the module and its address in that. */
static gboolean
find_variable (const StkSymbolFile *self,
               const StkProfile *profile,
               StkModuleId module,
               const StkLock *lock,
               StkSymbol *symbol)
{
  if (self->kernel != NULL)
    return lock->type == STK_LOCK_KERNEL
           && stk_kernel_symbols_find_variable (self->kernel, lock->address, symbol);
  if (lock->symbol == 0)
    return stk_binary_get_base_address (self->binary) != 0
           && stk_binary_find_variable (self->binary, lock->address, symbol);
  return lock->symbol == profile->modules[module].name
         && stk_binary_find_variable (self->binary, lock->symbol_offset, symbol);
}

StkProfile *
stk_symbol_file_apply (StkSymbolFile *self, const StkProfile *profile)
{
  g_autoptr (StkBuilder) builder = NULL;
  StkModuleId module = 1;
  StkSymbol symbol;

  while (module < profile->n_modules && !describes_module (self, profile, module))
    module++;
  if (module == profile->n_modules && self->binary != NULL)
    {
      stk_cli_note (_ ("“%s” was not used: no recorded module has its build id"),
                    stk_binary_get_path (self->binary));
      return stk_profile_ref (profile);
    }

  builder = stk_builder_new_from_profile (profile);
  for (StkFrameId frame = 1; frame < profile->n_frames; frame++)
    name_frame (self, builder, profile, frame);
  for (StkLockId id = 1; id < profile->n_locks; id++)
    if (!stk_lock_has_variable (profile, id)
        && find_variable (self, profile, module, &profile->locks[id], &symbol))
      {
        StkStringId name = stk_builder_intern (builder, symbol.name);
        StkLock *lock = stk_builder_edit_lock (builder, id);

        lock->symbol = name;
        lock->symbol_offset = symbol.offset;
      }
  return stk_builder_snapshot (builder);
}
