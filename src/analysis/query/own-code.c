#include "analysis/query/own-code.h"

#include "analysis/query/names.h"
#include "analysis/query/paths.h"

#define RUNTIME_MODULES                                                                            \
  "^(ld(-linux.*|-musl.*|-2\\..*)\\.so|\\[?(linux-)?vdso"                                          \
  "|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+(abi)?|jemalloc|tcmalloc.*|mimalloc|stoker-"     \
  "agent"                                                                                          \
  "|sysprof-memory.*|heaptrack.*)(-[0-9.]+)?\\.so)"

#define SYSTEM_FOLDERS "^/(usr/)?lib(32|64)?/"

/* These count wherever they are linked or inlined. A C++ template's name has its return type first.
 */
#define RUNTIME_FUNCTIONS                                                                          \
  "^([\\w:*& ]+ )?[<&]*(std|__gnu_cxx|__cxxabiv1|core|alloc|hashbrown|parking_lot\\w*)::"          \
  "|^(runtime|sync|syscall|internal/\\w+|runtime/\\w+)\\.|^operator (new|delete)|^time\\.Sleep$"   \
  "|^(_start|start_thread|clone3?|syscall|(clock_nano|nano|u)?sleep)$|@plt$"                       \
  "|^(__libc_|__GI_|__gthread_|__rust_|__rdl_|__cxa_|__mem|__str|_*pthread_|_int_|_dl_|je_|tc_)"   \
  "|^g_(rec_mutex|mutex|rw_lock|cond|slice|usleep|thread_join)"                                    \
  "|^(\\w?|z?try_?|x?safe_|do_x|g_(try_)?|sqlite3(_|Mem|Db)?|_?Py(Mem|Object)_(Raw)?|CRYPTO_)"     \
  "((?i)[mcz]alloc|realloc|free|strn?dup|memdup)(z|0|2|64|_n|0_n|_usable|_gently|Raw|RawNN|Zero)?" \
  "$"                                                                                              \
  "|^(posix_memalign|aligned_alloc|memalign|sqlite3_mutex_\\w+|pthreadMutex\\w+)$"

#define KERNEL_LOCK_FUNCTIONS                                                                      \
  "^_*(raw_(spin|read|write)|(native_|pv_)*queued_|mutex_|rt_mutex|rwsem_|down(_|$)|percpu_"       \
  "|osq_|trace_|perf_trace|traceiter)"

#define RUNTIME_FILES "^/usr/(local/)?include/|^/usr/lib/(gcc|llvm)|^/rustc/"

static GRegex *
get_regex (GRegex **regex, const char *pattern)
{
  if (g_once_init_enter (regex))
    g_once_init_leave (regex, g_regex_new (pattern, G_REGEX_OPTIMIZE, 0, NULL));
  return *regex;
}

gboolean
stk_module_is_runtime (const StkProfile *profile, StkModuleId module)
{
  static GRegex *regex;

  return g_regex_match (get_regex (&regex, RUNTIME_MODULES),
                        profile->strings[profile->modules[module].name], 0, NULL);
}

static StkCodeKind
classify_module (const StkProfile *profile, StkModuleId id)
{
  static GRegex *regex;
  const StkModule *module = &profile->modules[id];

  if (module->flags & STK_MODULE_KERNEL)
    return STK_CODE_KERNEL;
  if (stk_module_is_runtime (profile, id))
    return STK_CODE_RUNTIME;
  if (!(module->flags & STK_MODULE_PROGRAM)
      && g_regex_match (get_regex (&regex, SYSTEM_FOLDERS), profile->strings[module->path], 0,
                        NULL))
    return STK_CODE_LIBRARY;
  return STK_CODE_OWN;
}

static StkCodeKind
classify_function (const StkProfile *profile, StkFunctionId id, StkCodeKind module_kind)
{
  static GRegex *runtime;
  static GRegex *kernel;
  const StkFunction *function = &profile->functions[id];
  const char *name = stk_function_get_name (profile, id);

  if (module_kind == STK_CODE_RUNTIME || (function->flags & STK_FUNCTION_PSEUDO) || name[0] == '[')
    return STK_CODE_RUNTIME;
  if (function->flags & STK_FUNCTION_UNNAMED)
    return MIN (module_kind, STK_CODE_LIBRARY);
  if (g_regex_match (module_kind == STK_CODE_KERNEL ? get_regex (&kernel, KERNEL_LOCK_FUNCTIONS)
                                                    : get_regex (&runtime, RUNTIME_FUNCTIONS),
                     name, 0, NULL))
    return STK_CODE_RUNTIME;
  return module_kind;
}

/* A function is the system's if all its lines are in the system's headers. */
static void
demote_header_functions (const StkProfile *profile, guint8 *kinds)
{
  enum
  {
    IN_HEADER = 1 << 0,
    ELSEWHERE = 1 << 1,
  };
  static GRegex *regex;
  g_autofree guint8 *of_file = g_new0 (guint8, profile->n_strings);
  g_autofree guint8 *of_function = g_new0 (guint8, profile->n_functions);

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    {
      StkStringId file = profile->locations[id].file;

      if (file != 0 && of_file[file] == 0)
        of_file[file] =
            g_regex_match (get_regex (&regex, RUNTIME_FILES), profile->strings[file], 0, NULL)
                ? IN_HEADER
                : ELSEWHERE;
      of_function[profile->locations[id].function] |= of_file[file];
    }
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    if (of_function[function] == IN_HEADER)
      kinds[function] = STK_CODE_RUNTIME;
}

static gpointer
compute_kinds (const StkProfile *profile)
{
  g_autofree guint8 *of_module = g_new (guint8, profile->n_modules);
  guint8 *kinds = g_new (guint8, profile->n_functions);

  for (StkModuleId module = 0; module < profile->n_modules; module++)
    of_module[module] = classify_module (profile, module);
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    kinds[function] =
        classify_function (profile, function, of_module[profile->functions[function].module]);
  demote_header_functions (profile, kinds);
  return kinds;
}

const guint8 *
stk_code_kinds_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_kinds, g_free };

  return stk_profile_derive (profile, &derivation);
}

/* Unnamed code is better known by the named function of its module that called it. */
static inline StkFunctionId
choose (const StkProfile *profile, const guint8 *kinds, StkFunctionId outer, StkFunctionId inner)
{
  const StkFunction *caller = &profile->functions[outer];
  const StkFunction *callee = &profile->functions[inner];

  if (kinds[inner] != kinds[outer])
    return kinds[inner] > kinds[outer] ? inner : outer;
  return (callee->flags & ~caller->flags & STK_FUNCTION_UNNAMED) && outer != 0
                 && caller->module == callee->module
             ? outer
             : inner;
}

StkFunctionId *
stk_own_functions_new (const StkProfile *profile, const StkSelection *selection)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);
  g_autofree StkFunctionId *of_path = g_new0 (StkFunctionId, paths->n_paths);
  StkFunctionId *of_stack = g_new (StkFunctionId, profile->n_stacks);
  StkFunctionId overhead = stk_function_find (profile, STK_NAME_OVERHEAD, NULL);

  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      StkFunctionId outer = of_path[paths->parents[path]];
      StkFunctionId inner = paths->functions[path];

      /* The profiler's own work is nobody else's. */
      if (overhead != 0 && (outer == overhead || inner == overhead))
        of_path[path] = overhead;
      else
        of_path[path] = choose (profile, kinds, outer, inner);
    }
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    of_stack[stack] = paths->of_stack[stack] != STK_PATH_DROPPED ? of_path[paths->of_stack[stack]]
                                                                 : STK_FUNCTION_DROPPED;
  return of_stack;
}

static StkLocationId
find_in_frame (const StkProfile *profile, StkFrameId frame, StkFunctionId function)
{
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  guint length = stk_frame_get_locations (profile, frame, chain);

  for (guint i = 0; i < length; i++)
    if (profile->locations[chain[i]].function == function)
      return chain[i];
  return 0;
}

StkLocationId *
stk_own_locations_new (const StkProfile *profile, const StkFunctionId *own_functions)
{
  StkLocationId *locations = g_new0 (StkLocationId, profile->n_stacks);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      const StkStack *row = &profile->stacks[stack];

      locations[stack] = find_in_frame (profile, row->frame, own_functions[stack]);
      if (locations[stack] == 0 && own_functions[row->parent] == own_functions[stack])
        locations[stack] = locations[row->parent];
    }
  return locations;
}

StkLocationId
stk_stack_find_location (const StkProfile *profile, StkStackId stack, StkFunctionId function)
{
  StkLocationId location = 0;

  for (; stack != 0 && location == 0; stack = profile->stacks[stack].parent)
    location = find_in_frame (profile, profile->stacks[stack].frame, function);
  return location;
}

/* It is asked for every lock, and their stacks may all be very deep. */
#define MAX_SEARCHED_FRAMES 512

StkLocationId
stk_stack_find_own_location (const StkProfile *profile, StkStackId stack)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  StkFrameId frames[MAX_SEARCHED_FRAMES];
  StkFunctionId own = 0;
  guint n_frames = 0;

  for (StkStackId id = stack; id != 0 && n_frames < MAX_SEARCHED_FRAMES;
       id = profile->stacks[id].parent)
    frames[n_frames++] = profile->stacks[id].frame;
  while (n_frames > 0)
    for (guint i = stk_frame_get_locations (profile, frames[--n_frames], chain); i-- > 0;)
      own = choose (profile, kinds, own, profile->locations[chain[i]].function);
  return own != 0 ? stk_stack_find_location (profile, stack, own) : 0;
}

char *
stk_location_describe (const StkProfile *profile, StkLocationId location)
{
  const StkLocation *row = &profile->locations[location];
  const char *path = profile->strings[row->file];
  const char *name = strrchr (path, '/') != NULL ? strrchr (path, '/') + 1 : path;

  return row->file != 0 && row->line != 0 ? g_strdup_printf ("%s:%u", name, row->line)
                                          : g_strdup (name);
}
