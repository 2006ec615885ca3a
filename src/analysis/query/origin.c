#include "analysis/query/origin.h"

#include <string.h>

#include "analysis/query/conventions.h"

#define RUNTIME_MODULES                                                                            \
  "^(ld(-linux.*|-musl.*|-2\\..*)\\.so|\\[?(linux-)?vdso"                                          \
  "|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+(abi)?|jemalloc|tcmalloc.*|mimalloc"             \
  "|stoker-agent|sysprof-memory.*|heaptrack.*|std-[0-9a-f]{16})(-[0-9.]+)?\\.so)"

#define INTERPRETER_PATHS                                                                          \
  "(^|/)((python|pypy|ruby|php|php-fpm|perl|lua|luajit|tclsh|wish|guile)[-0-9.]*|node(js)?|java"   \
  "|dotnet|deno|bun|gjs(-console)?|beam\\.smp|lib(python|pypy|ruby|php|perl|lua|luajit|node|v8|"   \
  "jvm"                                                                                            \
  "|coreclr|clrjit|tcl|R|guile|mozjs)[-0-9.]*(-c)?\\.so[0-9.]*)$"                                  \
  "|/(lib-dynload|lib/jvm|lib/php|Microsoft\\.NETCore\\.App)/|/lib/([^/]+/)?ruby/\\d"

/* An executable in /usr/lib is no library, though few files say which module is the executable. */
#define LIBRARY_PATHS "(^/(usr/)?lib(32|64)?/|^/nix/store/|/(envs/[^/]+|\\w*conda\\d?)/lib/).*\\.so"

/* A JIT's map and a folded stack have a function's file in its name. */
#define FILE_IN_NAME "(node:)[\\w/]+|(\\.(py|[mc]?js|ts|rb|php|lua))(?=[:)]|$)"

/* The script that a package installs to be started by, and code made from a string. */
#define LAUNCHER_PATHS "/s?bin/[^/.]+(\\.\\d+)?$|^<"

gboolean
stk_module_is_runtime (const StkProfile *profile, StkModuleId module)
{
  static GRegex *regex;

  g_return_val_if_fail (module < profile->n_modules, FALSE);

  return stk_regex_matches (&regex, RUNTIME_MODULES,
                            profile->strings[profile->modules[module].name]);
}

gboolean
stk_module_is_interpreter (const StkProfile *profile, StkModuleId module)
{
  static GRegex *regex;

  g_return_val_if_fail (module < profile->n_modules, FALSE);

  return (profile->modules[module].flags & STK_MODULE_RUNTIME)
         || stk_regex_matches (&regex, INTERPRETER_PATHS,
                               profile->strings[profile->modules[module].path]);
}

/* Extension modules lie among the packages of their language. */
static gboolean
is_in_package (const char *path, char **package)
{
  return stk_convention_matches (STK_LANGUAGE_PYTHON, STK_CONVENTION_LIBRARY_PATH, path, package)
         || stk_convention_matches (STK_LANGUAGE_JAVASCRIPT, STK_CONVENTION_LIBRARY_PATH, path,
                                    package)
         || stk_convention_matches (STK_LANGUAGE_RUBY, STK_CONVENTION_LIBRARY_PATH, path, package);
}

static StkOrigin
get_module_origin (const StkProfile *profile, StkModuleId id)
{
  static GRegex *libraries;
  const StkModule *module = &profile->modules[id];
  const char *path = profile->strings[module->path];

  if (module->flags & STK_MODULE_KERNEL)
    return STK_ORIGIN_KERNEL;
  if (stk_module_is_runtime (profile, id) || stk_module_is_interpreter (profile, id))
    return STK_ORIGIN_RUNTIME;
  if (!(module->flags & STK_MODULE_PROGRAM)
      && (stk_regex_matches (&libraries, LIBRARY_PATHS, path) || is_in_package (path, NULL)))
    return STK_ORIGIN_LIBRARY;
  return STK_ORIGIN_USER;
}

static StkLanguage
find_file_in_name (const char *name)
{
  static GRegex *regex;
  g_autoptr (GMatchInfo) match = NULL;
  g_autofree char *extension = NULL;

  if ((strchr (name, '.') == NULL && strstr (name, "node:") == NULL) || strpbrk (name, " :") == NULL
      || !g_regex_match (stk_regex_get (&regex, FILE_IN_NAME), name, 0, &match))
    return STK_LANGUAGE_UNKNOWN;
  extension = g_match_info_fetch (match, 0);
  return *extension == '.' ? stk_language_from_path (extension) : STK_LANGUAGE_JAVASCRIPT;
}

/* Only C++ has scopes with parameters and no dots. Most names are such, and this spares them the
 * patterns.
 */
static gboolean
is_plainly_cxx (const char *name)
{
  return (g_str_has_suffix (name, ")") || g_str_has_suffix (name, ") const"))
         && strchr (name, '.') == NULL && strstr (name, "::") != NULL;
}

/* A name seldom tells its language, but the other names in its module do. */
static void
guess_languages (const StkProfile *profile, StkProvenance *all)
{
  g_autofree guint32 *of_module = g_new0 (guint32, profile->n_modules); /* 1 << StkLanguage */

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    {
      const char *name = stk_profile_get_function_name (profile, id);
      guint32 *languages = &of_module[profile->functions[id].module];

      if (all[id].language == STK_LANGUAGE_UNKNOWN)
        all[id].language = all[id].file != 0
                               ? stk_language_from_path (profile->strings[all[id].file])
                               : find_file_in_name (name);
      if (all[id].language == STK_LANGUAGE_UNKNOWN && is_plainly_cxx (name))
        all[id].language = STK_LANGUAGE_CXX;
      if (all[id].language != STK_LANGUAGE_UNKNOWN || strpbrk (name, ".:") == NULL)
        continue;
      for (StkLanguage language = 1; language < STK_N_LANGUAGES; language++)
        if (!(*languages & 1U << language)
            && stk_convention_matches (language, STK_CONVENTION_TELLING_NAME, name, NULL))
          *languages |= 1U << language;
    }

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    {
      const char *name = stk_profile_get_function_name (profile, id);

      if (profile->functions[id].flags & (STK_FUNCTION_UNNAMED | STK_FUNCTION_PSEUDO))
        continue;
      for (StkLanguage language = 1; language < STK_N_LANGUAGES; language++)
        if (all[id].language == STK_LANGUAGE_UNKNOWN
            && (of_module[profile->functions[id].module] & 1U << language)
            && stk_convention_matches (language, STK_CONVENTION_USUAL_NAME, name, NULL))
          all[id].language = language;
      if (all[id].language == STK_LANGUAGE_UNKNOWN
          && (strstr (name, "::") != NULL || g_str_has_prefix (name, "operator ")))
        all[id].language = STK_LANGUAGE_CXX;
    }
}

/* Returns STK_ORIGIN_UNKNOWN if the conventions of the function's language don't claim it. */
static StkOrigin
ask_conventions (const StkProfile *profile,
                 StkFunctionId function,
                 StkProvenance known,
                 char **package)
{
  const char *name = stk_profile_get_function_name (profile, function);
  const char *path = known.file != 0 ? profile->strings[known.file] : name;
  gboolean is_script = !stk_language_is_native (known.language);
  /* These languages' names are paths of packages. A bare file name says nothing of a folder. */
  gboolean does_name_tell = known.language == STK_LANGUAGE_GO || known.language == STK_LANGUAGE_JAVA
                            || known.language == STK_LANGUAGE_CSHARP || known.file == 0
                            || (!is_script && *path != '/');

  if (known.file != 0 || is_script)
    {
      if (stk_convention_matches (known.language, STK_CONVENTION_LIBRARY_PATH, path, package))
        {
          /* The standard headers lie among those of libraries, and packages within the runtime. */
          if (is_script
              || !stk_convention_matches (known.language, STK_CONVENTION_RUNTIME_PATH, path, NULL))
            return STK_ORIGIN_LIBRARY;
          if (package != NULL)
            g_clear_pointer (package, g_free);
        }
      if (stk_convention_matches (known.language, STK_CONVENTION_RUNTIME_PATH, path, NULL))
        return STK_ORIGIN_RUNTIME;
    }
  if (does_name_tell
      && stk_convention_matches (known.language, STK_CONVENTION_RUNTIME_NAME, name, NULL))
    return STK_ORIGIN_RUNTIME;
  if (does_name_tell
      && stk_convention_matches (known.language, STK_CONVENTION_LIBRARY_NAME, name, package))
    return STK_ORIGIN_LIBRARY;
  return STK_ORIGIN_UNKNOWN;
}

/* An interpreter's built-in functions have no source. */
static gboolean
is_built_in (const StkFunction *function)
{
  return function->file == 0 && function->line == 0
         && (function->language == STK_LANGUAGE_JAVASCRIPT
             || function->language == STK_LANGUAGE_RUBY || function->language == STK_LANGUAGE_PHP);
}

static StkOrigin
decide (const StkProfile *profile, StkFunctionId id, StkProvenance known, StkOrigin of_module)
{
  const StkFunction *function = &profile->functions[id];
  const char *name = profile->strings[function->name];
  gboolean is_script = !stk_language_is_native (known.language);
  StkOrigin origin;

  if (of_module == STK_ORIGIN_KERNEL || g_str_equal (name, STK_NAME_KERNEL))
    return STK_ORIGIN_KERNEL;
  if ((function->flags & (STK_FUNCTION_PSEUDO | STK_FUNCTION_MACHINERY)) || *name == '['
      || *name == '\0' || g_str_has_suffix (name, "@plt") || g_str_has_prefix (name, "__rustc::"))
    return STK_ORIGIN_RUNTIME;
  if (function->origin != STK_ORIGIN_UNKNOWN)
    return function->origin;
  /* A script's module, if it has one, may be its interpreter. */
  if ((of_module == STK_ORIGIN_RUNTIME && !is_script)
      || (known.file == 0 && is_built_in (function)))
    return STK_ORIGIN_RUNTIME;

  origin = ask_conventions (profile, id, known, NULL);
  if (origin != STK_ORIGIN_UNKNOWN)
    return origin;
  return is_script ? STK_ORIGIN_USER : of_module;
}

static char *
dup_package (const StkProfile *profile, StkFunctionId function, StkProvenance known)
{
  const StkModule *module = &profile->modules[profile->functions[function].module];
  char *package = NULL;

  if (ask_conventions (profile, function, known, &package) != STK_ORIGIN_LIBRARY)
    is_in_package (profile->strings[module->path], &package);
  return package;
}

/* The library function that most stacks enter first, among those of a language. */
static StkFunctionId
find_main_library_function (const StkProfile *profile, const StkProvenance *all, guint language)
{
  g_autofree StkFunctionId *outermost = g_new0 (StkFunctionId, profile->n_stacks);
  g_autofree guint32 *n_stacks = g_new0 (guint32, profile->n_functions);
  StkFunctionId best = 0;

  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      const StkStack *stack = &profile->stacks[id];
      StkFunctionId function = profile->locations[profile->frames[stack->frame].location].function;

      outermost[id] = outermost[stack->parent];
      if (outermost[id] == 0 && all[function].origin == STK_ORIGIN_LIBRARY
          && all[function].language == language)
        outermost[id] = function;
      if (outermost[id] != 0 && ++n_stacks[outermost[id]] > n_stacks[best])
        best = outermost[id];
    }
  return best;
}

static void
adopt_main_package (const StkProfile *profile, StkProvenance *all, StkLanguage language)
{
  StkFunctionId entry = find_main_library_function (profile, all, language);
  g_autofree char *main_package = entry != 0 ? dup_package (profile, entry, all[entry]) : NULL;

  for (StkFunctionId id = 1; id < profile->n_functions && main_package != NULL; id++)
    if (all[id].origin == STK_ORIGIN_LIBRARY)
      {
        g_autofree char *package = dup_package (profile, id, all[id]);

        if (g_strcmp0 (package, main_package) == 0)
          all[id].origin = STK_ORIGIN_USER;
      }
}

/* Someone who runs `pip` or `eslint` has no code in the profile but a launcher, so the package that
 * it starts is theirs.
 */
static void
adopt_installed_program (const StkProfile *profile, StkProvenance *all)
{
  static GRegex *launchers;
  guint32 languages = 0; /* 1 << StkLanguage, of libraries */

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    {
      /* Start-up code and stubs, which have neither, are in any executable. */
      if (all[id].origin == STK_ORIGIN_USER && (all[id].file != 0 || all[id].language != 0)
          && !stk_regex_matches (&launchers, LAUNCHER_PATHS, profile->strings[all[id].file]))
        return;
      if (all[id].origin == STK_ORIGIN_LIBRARY)
        languages |= 1U << all[id].language;
    }
  /* C and C++ are not installed as source, and a stripped program may well use Boost. */
  for (StkLanguage language = STK_LANGUAGE_RUST; language < STK_N_LANGUAGES; language++)
    if (languages & 1U << language)
      adopt_main_package (profile, all, language);
}

static gboolean
is_others_file (const char *path)
{
  for (StkLanguage language = STK_LANGUAGE_CXX; stk_language_is_native (language); language++)
    if (stk_convention_matches (language, STK_CONVENTION_RUNTIME_PATH, path, NULL)
        || stk_convention_matches (language, STK_CONVENTION_LIBRARY_PATH, path, NULL))
      return TRUE;
  return FALSE;
}

/* Where a function's file is not stated, its lines tell. Some may be of code inlined unnoticed. */
static void
find_files (const StkProfile *profile, StkProvenance *all)
{
  g_autofree guint8 *is_others = g_new0 (guint8, profile->n_strings); /* plus one */

  for (const StkLocation *row = profile->locations; row < profile->locations + profile->n_locations;
       row++)
    {
      StkStringId *file = &all[row->function].file;

      if (profile->functions[row->function].file != 0 || row->file == 0 || row->file == *file)
        continue;
      if (*file != 0 && is_others[*file] == 0)
        is_others[*file] = 1 + is_others_file (profile->strings[*file]);
      if (*file == 0 || is_others[*file] == 1 + TRUE)
        *file = row->file;
    }
}

/* An interpreter's environment may be anywhere. Its shared objects lie beside the interpreter's
 * own, or beside Python's standard library.
 */
static void
find_environment_libraries (const StkProfile *profile, const StkProvenance *all, guint8 *of_module)
{
  g_autoptr (GHashTable) prefixes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (StkFunctionId id = 1; id < profile->n_functions; id++)
    if (all[id].language == STK_LANGUAGE_PYTHON)
      {
        const char *file = profile->strings[all[id].file];
        const char *part = strstr (file, "/lib/python3");

        if (part != NULL && strstr (part, "-packages/") == NULL)
          g_hash_table_add (prefixes, g_strndup (file, part - file));
      }

  for (StkModuleId id = 1; id < profile->n_modules; id++)
    {
      const char *path = profile->strings[profile->modules[id].path];
      const char *part =
          g_strrstr (path, profile->modules[id].flags & STK_MODULE_PROGRAM ? "/bin/" : "/lib/");

      if (part != NULL && stk_module_is_interpreter (profile, id))
        g_hash_table_add (prefixes, g_strndup (path, part - path));
    }

  for (StkModuleId id = 1; id < profile->n_modules && g_hash_table_size (prefixes) > 0; id++)
    {
      const char *path = profile->strings[profile->modules[id].path];
      const char *part = g_strrstr (path, "/lib/");
      g_autofree char *prefix = part != NULL ? g_strndup (path, part - path) : NULL;

      if (of_module[id] == STK_ORIGIN_USER && !(profile->modules[id].flags & STK_MODULE_PROGRAM)
          && prefix != NULL && strstr (part, ".so") != NULL
          && g_hash_table_contains (prefixes, prefix))
        of_module[id] = STK_ORIGIN_LIBRARY;
    }
}

static gpointer
compute (const StkProfile *profile)
{
  g_autofree guint8 *of_module = g_new (guint8, profile->n_modules);
  StkProvenance *all = g_new (StkProvenance, profile->n_functions);

  for (StkModuleId id = 0; id < profile->n_modules; id++)
    of_module[id] = get_module_origin (profile, id);
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    all[id] = (StkProvenance){ profile->functions[id].file, profile->functions[id].language };
  find_files (profile, all);

  guess_languages (profile, all);
  find_environment_libraries (profile, all, of_module);
  for (StkFunctionId id = 0; id < profile->n_functions; id++)
    all[id].origin = decide (profile, id, all[id], of_module[profile->functions[id].module]);
  adopt_installed_program (profile, all);
  return all;
}

const StkProvenance *
stk_provenances_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute, g_free };

  return stk_profile_derive (profile, &derivation);
}

static StkProvenance
get_provenance (const StkProfile *profile, StkFunctionId function)
{
  g_return_val_if_fail (function < profile->n_functions, (StkProvenance){ 0 });

  return stk_provenances_get (profile)[function];
}

const char *
stk_function_get_file (const StkProfile *profile, StkFunctionId function)
{
  return profile->strings[get_provenance (profile, function).file];
}

StkLanguage
stk_function_get_language (const StkProfile *profile, StkFunctionId function)
{
  return get_provenance (profile, function).language;
}

StkOrigin
stk_function_get_origin (const StkProfile *profile, StkFunctionId function)
{
  return get_provenance (profile, function).origin;
}

const char *
stk_origin_get_name (StkOrigin origin)
{
  static const char *const names[STK_N_ORIGINS] = { "", "user", "library", "runtime", "kernel" };

  g_return_val_if_fail (origin < STK_N_ORIGINS, "");

  return names[origin];
}

char *
stk_function_dup_library (const StkProfile *profile, StkFunctionId function)
{
  StkProvenance known = get_provenance (profile, function);
  const StkFunction *row = &profile->functions[function];
  const char *module = stk_profile_get_module_name (profile, function);
  char *package =
      known.origin != STK_ORIGIN_RUNTIME ? dup_package (profile, function, known) : NULL;

  if (package != NULL)
    return package;
  if (known.origin == STK_ORIGIN_RUNTIME && !(row->flags & STK_FUNCTION_PSEUDO)
      && (!stk_language_is_native (known.language)
          || (strstr (module, ".so") == NULL && *module != '['
              && !stk_module_is_interpreter (profile, row->module))))
    return g_strdup ("stdlib");
  return g_strdup (module);
}

gboolean
stk_library_is (const char *library, const char *wanted)
{
  return *wanted != '\0' && g_str_has_prefix (library, wanted)
         && (library[strlen (wanted)] == '\0' || library[strlen (wanted)] == '.');
}
