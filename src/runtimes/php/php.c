/* Recognises PHP. */
#include "runtimes/php/php.h"

#include "runtimes/php/private.h"

#include <string.h>

#define GLOBALS_BAILOUT 416

_Static_assert(sizeof (StkPhp) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

/* Only a call would tell the version, so what is new in each stands in. Newest first. */
static const struct
{
  const char *name;
  const char *addition;
  uint32_t current_call;
  uint32_t function_file;
  uint32_t globals_size; /* tells the newest from its successors */
} versions[] = {
  { "8.5", "zend_ce_nodiscard", 512, 168, 1984 },
  { "8.4", "zend_ce_deprecated", 488, 168 },
  { "8.3", "php_version_id", 488, 144 },
  { "8.2", "zend_ce_sensitive_parameter", 488, 152 },
  { "8.1", "zend_ce_fiber", 488, 144 },
  { "8.0", "zend_ce_attribute", 488, 144 },
};

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  StkPhp *self = (StkPhp *) runtime->state;
  StkDynamicSymbol globals;

  if ((self->executor = stk_dynamic_symbols_find (exports, "execute_ex")).address == 0
      || stk_dynamic_symbols_find (exports, "zend_execute_ex").address == 0)
    return false;

  globals = stk_dynamic_symbols_find (exports, "executor_globals");
  strcpy (runtime->version, "7 or older");
  for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
    if (stk_dynamic_symbols_find (exports, versions[i].addition).address != 0)
      {
        bool is_newer = versions[i].globals_size != 0 && versions[i].globals_size != globals.size;

        strcpy (stpcpy (runtime->version, versions[i].name), globals.address == 0 ? " (thread-safe)"
                                                             : is_newer           ? " or newer"
                                                                                  : "");
        runtime->is_known = globals.address != 0 && !is_newer;
        globals.address = stk_dynamic_symbols_find_variable (exports, "executor_globals");
        self->current_call = globals.address + versions[i].current_call;
        self->bailout = globals.address + GLOBALS_BAILOUT;
        self->function_file = versions[i].function_file;
        break;
      }
  return true;
}

static bool
is_own_file (const char *name)
{
  static const char *const stems[] = { "php", "php-fpm", "php-cgi", "libphp", "lsphp" };

  for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
    if (stk_text_is_versioned (name, stems[i]))
      return true;
  return false;
}

static bool
is_own_function (const char *name)
{
  static const char *const prefixes[] = { "zend_", "_zend_", "ZEND_", "php_", "_php_", NULL };

  return stk_text_has_any_prefix (name, prefixes);
}

static StkFrameLabel
label_function (const char *name)
{
  if (strcmp (name, "zend_gc_collect_cycles") == 0)
    return STK_LABEL_GARBAGE_COLLECTION;
  return strcmp (name, "compile_file") == 0 || strcmp (name, "compile_string") == 0
             ? STK_LABEL_COMPILATION
             : STK_NO_LABEL;
}

const StkRuntimeClass stk_php_class = {
  .name = "PHP",
  .language = "php",
  .oldest_version = "8.0",
  .newest_version = "8.5",
  .is_generated_code_machinery = true,
  .recognise = recognise,
  .walk = stk_php_walk,
  .describe = stk_php_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .label_function = label_function,
};
