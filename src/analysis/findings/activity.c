#include "analysis/findings/activity.h"

#include "analysis/query/conventions.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/runtime-work.h"

/* A system call, under the names that libc, Go and the kernel give it. */
#define CALL(names)                                                                                \
  "^(__GI_)?_*(libc_|x64_sys_|arm64_sys_|syscall\\.)?(?i:" names ")(64)?(_nocancel|_chk)?(@.*)?$"

/* They are matched against other people's functions only. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const patterns[STK_ACTIVITY_NONE] = {
  [STK_ACTIVITY_EXCEPTIONS] =
      "^(__cxa_(re)?throw|_Unwind_(Raise|Resume)|__gxx_personality|std::__throw_|runtime\\.gopanic"
      "|std::panicking::(begin|rust)_panic|java\\.lang\\.(Throwable|\\w*Exception)\\.(<init>|"
      "fillIn)"
      "|JVM_FillInStackTrace|Kernel[#.]raise|(Error\\.)?captureStackTrace|System\\.Runtime\\.EH\\."
      ")",
  [STK_ACTIVITY_BUILDING_REGEX] =
      "^(std::__detail::_Compiler<|std::(__\\w+::)?basic_regex<.*>::(basic_regex|_M_compile)|_*"
      "regcomp"
      "|pcre2?_(jit_)?compile|g_regex_new|onig_new|re2::RE2::(Init|RE2)|regexp\\.(Must)?[Cc]ompile"
      "|java\\.util\\.regex\\.Pattern\\.(compile|<init>)|regex::.*(Regex>?::new|Builder>?::build)"
      "|Regexp[#.](new|initialize|union)|RegExp$|System\\.Text\\.RegularExpressions\\.Regex\\.\\."
      "ctor)",
  [STK_ACTIVITY_STARTING_PROCESSES] = CALL (
      "v?fork|posix_spawnp?|spawni|system|popen|forkExec") "|^(Popen\\._execute_child|java\\."
                                                           "lang\\.ProcessImpl\\.|spawnSync|g_"
                                                           "spawn_|Kernel[#.](`|system|spawn)"
                                                           "|(shell_)?exec$|proc_open|std::process:"
                                                           ":Command>?::(spawn|output|status))",
  [STK_ACTIVITY_STARTING_THREADS] =
      "^(_*pthread_create|java\\.lang\\.Thread\\.start|Thread\\.start$)",
  [STK_ACTIVITY_COLLECTING_GARBAGE] = "^\\[garbage collection",
  [STK_ACTIVITY_SYNCING] = CALL ("f(data)?sync|msync|sync_file_range"),
  [STK_ACTIVITY_LOOKING_UP_FILES] =
      CALL ("[fl]?x?stat(at|x)?|f?access(at)?|open(at|dir)?|getdents|readlink|realpath|close"),
  [STK_ACTIVITY_READING] = CALL ("p?readv?|recv(from|msg)?"),
  [STK_ACTIVITY_WRITING] = CALL ("p?writev?|send(to|msg)?"),
  [STK_ACTIVITY_LOCKING] =
      "^(_*(GI_+)?(pthread_(mutex|rwlock|spin)_\\w*lock|lll_lock)|g_(rec_)?mutex_(un)?lock"
      "|sync\\.\\(\\*(RW)?Mutex\\)|<?std::sys::sync::(mutex|rwlock)::|<?parking_lot::raw_)",
  [STK_ACTIVITY_SLEEPING] = CALL ("(clock_)?nanosleep|u?sleep"),
  [STK_ACTIVITY_SEARCHING] =
      "^(\\S+ )?std::(ranges::)?_*(find|count|any_of|none_of|distance)(_if)?<"
      "|^(lfind|g_s?list_(find|nth|last|index|length)|g_ptr_array_find|g_strv_contains|in_array|"
      "array_search"
      "|slices\\.(Contains|Index)|java\\.util\\.(\\w*List|Vector)\\.(indexOf|contains|remove$|node)"
      "|(Array|Enumerable)#(include\\?|index|find|detect|find_index)$|list\\.(index|count|remove|__"
      "contains__)"
      "|(Array\\.(prototype\\.)?)?(indexOf|includes|find|findIndex)$)"
      "|Iterator>::(find|position|any)\\b|SliceContains>::|\\[\\w+\\]>::contains",
  [STK_ACTIVITY_DEEP_COPYING] =
      "core::clone::Clone>?::clone|>::to_(vec|owned)\\b|^(\\S+ "
      ")?std::(_*uninitialized_copy|_Rb_tree<.*>::_M_copy"
      "|_Hashtable<.*>::_M_assign)|^(deepcopy|structuredClone|array_merge|java\\.util\\.Arrays\\."
      "copyOf"
      "|runtime\\.(concatstrings|growslice)|Array#(\\+|dup)|java\\.lang\\.StringConcatHelper)",
  [STK_ACTIVITY_ALLOCATING] =
      "^(_*(libc_|int_|je_|tc_|mi_)?([mc]|re)alloc|posix_memalign|aligned_alloc|operator new"
      "|runtime\\.mallocgc)\\b",
  [STK_ACTIVITY_FREEING] = "^(_*(libc_|int_|je_|tc_|mi_)?c?free|operator delete)\\b",
  [STK_ACTIVITY_COPYING] =
      "^(_*(mem(cpy|move|pcpy)|str(cpy|cat|dup))|runtime\\.memmove|\\w*arraycopy)",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* Python's compiler of regular expressions has common names, and so is known by its files. */
#define REGEX_COMPILER_FILES "/(re/_|sre_)(compiler?|parser?)\\.py$"

#define EVENT_LOOPS                                                                                \
  "^(BaseEventLoop\\._run_once|g_main_context_dispatch|uv_run|event_base_loop|ev_run"              \
  "|QCoreApplication::exec|io\\.netty\\..*EventLoop\\.run|java\\.awt\\.EventDispatchThread\\.run"  \
  "|processTicksAndRejections|process(Immediate|Timers))"

/* A callback in a search or a copy, such as a predicate or a constructor, is part of that. */
static gboolean
calls_back (StkActivity activity)
{
  return activity == STK_ACTIVITY_SEARCHING || activity == STK_ACTIVITY_DEEP_COPYING;
}

static StkStackActivity
classify (const StkProfile *profile, StkFunctionId function)
{
  static GRegex *regexes[STK_ACTIVITY_NONE], *files, *loops;
  const char *name = stk_profile_get_function_name (profile, function);
  StkActivity activity = 0;

  if (stk_code_kinds_get (profile)[function] == STK_CODE_OWN
      || (profile->functions[function].flags & STK_FUNCTION_UNNAMED))
    return (StkStackActivity){ STK_ACTIVITY_NONE };
  if (stk_function_get_language (profile, function) == STK_LANGUAGE_PYTHON
      && stk_regex_matches (&files, REGEX_COMPILER_FILES,
                            stk_function_get_file (profile, function)))
    return (StkStackActivity){ STK_ACTIVITY_BUILDING_REGEX };

  while (activity < STK_ACTIVITY_NONE
         && !stk_regex_matches (&regexes[activity], patterns[activity], name))
    activity++;
  return (StkStackActivity){ activity, stk_regex_matches (&loops, EVENT_LOOPS, name) };
}

gboolean
stk_function_is_event_loop (const StkProfile *profile, StkFunctionId function)
{
  g_return_val_if_fail (function < profile->n_functions, FALSE);

  return classify (profile, function).in_event_loop;
}

static gpointer
compute (const StkProfile *profile)
{
  g_autofree StkStackActivity *of_function = g_new (StkStackActivity, profile->n_functions);
  StkStackActivity *of_stack = g_new (StkStackActivity, profile->n_stacks);
  const StkStackWork *works = stk_stack_works_get (profile);
  const guint8 *kinds = stk_code_kinds_get (profile);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];

  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    of_function[id] = classify (profile, id);

  of_stack[0] = (StkStackActivity){ STK_ACTIVITY_NONE };
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      StkStackActivity *self = &of_stack[stack];

      *self = of_stack[profile->stacks[stack].parent];
      for (guint i = stk_frame_get_locations (profile, profile->stacks[stack].frame, chain);
           i-- > 0;)
        {
          StkFunctionId function = profile->locations[chain[i]].function;

          if (kinds[function] == STK_CODE_OWN && !calls_back (self->activity))
            self->activity = STK_ACTIVITY_NONE;
          self->activity = MIN (self->activity, of_function[function].activity);
          self->in_event_loop |= of_function[function].in_event_loop;
          self->is_loops_own = kinds[function] != STK_CODE_OWN
                               && (self->is_loops_own || of_function[function].in_event_loop);
        }
      if (works[stack].work == STK_RUNTIME_WORK_GARBAGE_COLLECTION)
        self->activity = STK_ACTIVITY_COLLECTING_GARBAGE;
    }
  return of_stack;
}

const StkStackActivity *
stk_stack_activities_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute, g_free };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_profile_derive (profile, &derivation);
}
