#include "runtimes/list.h"

#include "arch/arch.h"
#include "runtimes/cpython/cpython.h"
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/php/php.h"
#include "runtimes/ruby/ruby.h"
#include "runtimes/v8/v8.h"

#include <string.h>

const StkRuntimeClass *const stk_runtime_classes[] = {
  &stk_cpython_class, &stk_hotspot_class, &stk_v8_class, &stk_ruby_class,
  &stk_php_class,     &stk_dotnet_class,  NULL,
};

/* An interpreter's frames are the same everywhere, and those of compiled code are not. */
bool
stk_runtime_fits_machine (const StkRuntimeClass *klass)
{
  return STK_ARCH_ELF_MACHINE == EM_X86_64
         || (klass != &stk_hotspot_class && klass != &stk_v8_class && klass != &stk_dotnet_class);
}

bool
stk_runtime_recognise (StkRuntime *self, const StkMemory *memory, uint64_t header, uint64_t program)
{
  StkDynamicSymbols exports;

  if (!stk_dynamic_symbols_init (&exports, memory, header))
    return false;

  exports.program = program;
  for (const StkRuntimeClass *const *klass = stk_runtime_classes; *klass != NULL; klass++)
    {
      *self = (StkRuntime){ *klass, .start = exports.start, .end = exports.end };
      if ((*klass)->recognise (self, &exports))
        {
          self->is_known &= stk_runtime_fits_machine (*klass);
          return true;
        }
    }
  return false;
}

bool
stk_runtime_is_own_path (const char *path)
{
  const char *slash = strrchr (path, '/');

  for (const StkRuntimeClass *const *klass = stk_runtime_classes; *klass != NULL; klass++)
    if ((*klass)->is_own_file (slash != NULL ? slash + 1 : path))
      return true;
  return false;
}
