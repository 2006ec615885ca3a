#include "analysis/query/own-code.h"

#include "analysis/query/conventions.h"
#include "analysis/query/names.h"
#include "analysis/query/paths.h"

/* Whoever wrote these, they only pass on their caller's wish to allocate, lock or sleep. */
#define WRAPPERS                                                                                   \
  "^operator (new|delete)|^[<&]*(parking_lot\\w*|lock_api)::"                                      \
  "|^g_(rec_mutex|mutex|rw_lock|cond|slice|usleep|thread_join)"                                    \
  "|^(\\w?|z?try_?|x?safe_|do_x|g_(try_)?|sqlite3(_|Mem|Db)?|_?Py(Mem|Object)_(Raw)?|CRYPTO_)"     \
  "((?i)[mcz]alloc|realloc|free|strn?dup|memdup)(z|0|2|64|_n|0_n|_usable|_gently|Raw|RawNN|Zero)?" \
  "$"                                                                                              \
  "|^(posix_memalign|aligned_alloc|memalign|sqlite3_mutex_\\w+|pthreadMutex\\w+)$"                 \
  "|^(_start|_int_malloc|_int_free|__libc_\\w+|__rust_\\w+|__rdl_\\w+)$"

#define KERNEL_WRAPPERS                                                                            \
  "^_*(raw_(spin|read|write)|(native_|pv_)*queued_|mutex_|rt_mutex|rwsem_|down(_|$)|percpu_"       \
  "|osq_|trace_|perf_trace|traceiter)|^\\["

static StkCodeKind
classify (const StkProfile *profile, StkFunctionId id, StkProvenance known, gboolean is_interpreter)
{
  static GRegex *wrappers, *kernel_wrappers;
  const StkFunction *function = &profile->functions[id];
  const char *name = profile->strings[function->name];

  if (known.origin == STK_ORIGIN_KERNEL)
    return g_regex_match (stk_regex_get (&kernel_wrappers, KERNEL_WRAPPERS), name, 0, NULL)
               ? STK_CODE_RUNTIME
               : STK_CODE_KERNEL;
  if ((known.origin == STK_ORIGIN_RUNTIME && !is_interpreter)
      || (function->flags & STK_FUNCTION_MACHINERY)
      || (stk_language_is_native (known.language)
          && g_regex_match (stk_regex_get (&wrappers, WRAPPERS), name, 0, NULL)))
    return STK_CODE_RUNTIME;
  return known.origin == STK_ORIGIN_USER && !(function->flags & STK_FUNCTION_UNNAMED)
             ? STK_CODE_OWN
             : STK_CODE_LIBRARY;
}

static gpointer
compute_kinds (const StkProfile *profile)
{
  const StkProvenance *known = stk_provenances_get (profile);
  g_autofree guint8 *is_interpreter = g_new (guint8, profile->n_modules);
  guint8 *kinds = g_new (guint8, profile->n_functions);

  /* Where a script's frames are missing, its interpreter's functions still say more than libc's. */
  for (StkModuleId id = 0; id < profile->n_modules; id++)
    is_interpreter[id] = stk_module_is_interpreter (profile, id);
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    if (known[id].origin != STK_ORIGIN_RUNTIME && !stk_language_is_native (known[id].language))
      {
        memset (is_interpreter, FALSE, profile->n_modules);
        break;
      }
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    kinds[id] = classify (profile, id, known[id], is_interpreter[profile->functions[id].module]);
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
  return stk_own_functions_new_by_kinds (profile, selection, stk_code_kinds_get (profile));
}

StkFunctionId *
stk_own_functions_new_by_kinds (const StkProfile *profile,
                                const StkSelection *selection,
                                const guint8 *kinds)
{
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

  g_return_val_if_fail (stack < profile->n_stacks && function < profile->n_functions, 0);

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

  g_return_val_if_fail (stack < profile->n_stacks, 0);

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
