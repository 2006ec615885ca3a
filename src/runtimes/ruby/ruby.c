/* Recognises Ruby. */
#include "runtimes/ruby/ruby.h"

#include "runtimes/ruby/private.h"

#include <string.h>

_Static_assert(sizeof (StkRuby) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

static const struct
{
  uint16_t version;
  uint16_t frame_size;
  uint16_t body_lines;
  uint16_t line_entry_size;
} layouts[] = {
  { .version = 300, .frame_size = 56, .body_lines = 120, .line_entry_size = 8 },
  { .version = 301, .frame_size = 64, .body_lines = 120, .line_entry_size = 12 },
  { .version = 302, .frame_size = 64, .body_lines = 112, .line_entry_size = 12 },
  { .version = 303, .frame_size = 56, .body_lines = 112, .line_entry_size = 12 },
  { .version = 304, .frame_size = 56, .body_lines = 112, .line_entry_size = 12 },
  { .version = 400, .frame_size = 56, .body_lines = 112, .line_entry_size = 12 },
};

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  StkRuby *self = (StkRuby *) runtime->state;
  uint64_t function = stk_dynamic_symbols_find (exports, "rb_during_gc").address;
  uint32_t version[2];
  int32_t patch_level = 0;

  if (function == 0
      || !stk_memory_read (exports->memory,
                           stk_dynamic_symbols_find (exports, "ruby_api_version").address, version,
                           sizeof version))
    return false;

  stk_memory_read (exports->memory, stk_dynamic_symbols_find (exports, "ruby_patchlevel").address,
                   &patch_level, sizeof patch_level);
  stk_text_append_number (runtime->version, sizeof runtime->version, version[0]);
  stk_text_append (runtime->version, sizeof runtime->version, ".");
  stk_text_append_number (runtime->version, sizeof runtime->version, version[1]);
  if (patch_level < 0)
    stk_text_append (runtime->version, sizeof runtime->version, " (pre-release)");

  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (layouts[i].version == 100 * version[0] + version[1] && patch_level >= 0)
      *self = (StkRuby){ .version = layouts[i].version,
                         layouts[i].frame_size,
                         layouts[i].body_lines,
                         layouts[i].line_entry_size };
  self->is_collecting = function;
  self->stop = stk_dynamic_symbols_find (exports, "ruby_stop");
  for (uint32_t i = 0; i < STK_RUBY_N_CLASSES; i++)
    self->classes[i] = stk_dynamic_symbols_find_variable (exports, stk_ruby_class_variables[i]);
  runtime->is_known = self->version != 0;
  return true;
}

/* Ruby's own functions for this use thread-local storage, which may allocate. */
static uint64_t
find_own_thread (const StkRuntime *runtime)
{
  return STK_RUBY_OWN_THREAD;
}

static bool
is_own_file (const char *name)
{
  return stk_text_is_versioned (name, "ruby") || stk_text_is_versioned (name, "libruby");
}

static bool
is_own_function (const char *name)
{
  static const char *const prefixes[] = { "rb_", "ruby_", NULL };

  return stk_text_has_any_prefix (name, prefixes);
}

/* The collector's functions have names only in a build with symbols, so the walk asks Ruby. */
static StkFrameLabel
label_function (const char *name)
{
  static const char *const compilers[] = {
    "rb_parser_compile_",
    "rb_iseq_compile_node",
    "pm_parse_",
    "pm_iseq_new",
    "rb_yjit_iseq_gen_entry_point",
    "yjit::",
    NULL,
  };

  return stk_text_has_any_prefix (name, compilers) ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

const StkRuntimeClass stk_ruby_class = {
  .name = "Ruby",
  .language = "ruby",
  .oldest_version = "3.0",
  .newest_version = "4.0",
  .is_generated_code_machinery = true,
  .needs_memo = true,
  .recognise = recognise,
  .find_own_thread = find_own_thread,
  .walk = stk_ruby_walk,
  .describe = stk_ruby_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .label_function = label_function,
  .qualify = stk_ruby_qualify,
};
