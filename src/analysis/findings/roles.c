#include "analysis/findings/roles.h"

#include "analysis/query/conventions.h"
#include "analysis/query/own-code.h"
#include "analysis/timeline/processes.h"
#include "base/arithmetic.h"

/* A process that starts so many, so brief, has a process for each item. */
#define MIN_BRIEF_CHILDREN 10
#define MAX_BRIEF_NS 100000000

#define SHELL "^(\\S*/)?-?(ba|da|z|k|a|fi)?sh"
#define SHELLS SHELL "( |$)"
#define SCRIPTS SHELL "(?: -[^c ]+)* (?:\\S*/)?(?<script>[^-/ ][^/ ]*)( |$)"
#define BUILD_TOOLS                                                                                \
  "^(\\S*/)?(g?make|ninja|samu|cmake|cargo|xargs|parallel|go(?= (build|install|test)))( |$)"
#define COMPILERS "^(\\S*/)?(ccache|(\\w+-)*(cc|c\\+\\+|gcc|g\\+\\+)(-\\d+)?)( |$)"
#define SYSTEM_FOLDERS "^/(usr/(?!local/)|s?bin/|lib|nix/|snap/)|/(envs/[^/]+|\\w*conda\\d?)/"

typedef struct
{
  gint64 sampled_ns;
  gint64 with_source_ns;
  gint64 with_names_ns; /* of a program that did not come with the system */
  gint64 children_ns;
  guint n_children;
  gboolean is_in_build;
} Traits;

static gboolean
runs (GRegex **regex, const char *pattern, const StkProfile *profile, StkProcessId process)
{
  return g_regex_match (stk_regex_get (regex, pattern), stk_process_get_command (profile, process),
                        0, NULL);
}

gboolean
stk_process_is_shell (const StkProfile *profile, StkProcessId process)
{
  static GRegex *shells;

  g_return_val_if_fail (process < profile->n_processes, FALSE);

  return runs (&shells, SHELLS, profile, process);
}

gboolean
stk_process_is_build_tool (const StkProfile *profile, StkProcessId process)
{
  static GRegex *build_tools;

  g_return_val_if_fail (process < profile->n_processes, FALSE);

  return runs (&build_tools, BUILD_TOOLS, profile, process);
}

char *
stk_process_dup_script (const StkProfile *profile, StkProcessId process)
{
  static GRegex *scripts;
  g_autoptr (GMatchInfo) match = NULL;

  g_return_val_if_fail (process < profile->n_processes, NULL);

  return g_regex_match (stk_regex_get (&scripts, SCRIPTS),
                        stk_process_get_command (profile, process), 0, &match)
             ? g_match_info_fetch_named (match, "script")
             : NULL;
}

static Traits *
measure_traits (const StkProfile *profile)
{
  static GRegex *system_folders;
  g_autofree StkFunctionId *own = stk_own_functions_new (profile, NULL);
  g_autofree guint8 *is_system = g_new (guint8, profile->n_modules);
  const StkProvenance *known = stk_provenances_get (profile);
  const guint8 *kinds = stk_code_kinds_get (profile);
  Traits *all = g_new0 (Traits, profile->n_processes);

  for (StkModuleId id = 0; id < profile->n_modules; id++)
    is_system[id] = g_regex_match (stk_regex_get (&system_folders, SYSTEM_FOLDERS),
                                   profile->strings[profile->modules[id].path], 0, NULL);

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    {
      Traits *traits = &all[profile->threads[row->thread].process];
      StkFunctionId function = own[row->stack];

      if (kinds[function] < STK_CODE_LIBRARY)
        continue;
      stk_accumulate (&traits->sampled_ns, row->weight_ns);
      if (kinds[function] == STK_CODE_OWN && known[function].file != 0)
        stk_accumulate (&traits->with_source_ns, row->weight_ns);
      if (kinds[function] == STK_CODE_OWN && !is_system[profile->functions[function].module])
        stk_accumulate (&traits->with_names_ns, row->weight_ns);
    }

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      Traits *parent = &all[profile->processes[id].parent];

      parent->n_children++;
      stk_accumulate (&parent->children_ns, stk_subtract (stk_process_get_end (profile, id),
                                                          profile->processes[id].start_ns));
    }
  return all;
}

/* A compiler may well have names, but only a program with source is what the build is for. */
static gboolean
has_own_code (const Traits *self)
{
  return MAX (self->with_source_ns, self->is_in_build ? 0 : self->with_names_ns)
         > self->sampled_ns / 4;
}

static gboolean
is_one_of_many (const StkProfile *profile, StkProcessId process, const Traits *parent)
{
  return parent->n_children >= MIN_BRIEF_CHILDREN
         && stk_subtract (stk_process_get_end (profile, process),
                          profile->processes[process].start_ns)
                < 2 * MAX_BRIEF_NS
         && parent->children_ns / parent->n_children < MAX_BRIEF_NS;
}

static gpointer
compute (const StkProfile *profile)
{
  static GRegex *compilers;
  g_autofree Traits *traits =
      profile->n_processes > 2 ? measure_traits (profile) : g_new0 (Traits, profile->n_processes);
  guint8 *roles = g_new0 (guint8, profile->n_processes);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      StkProcessId parent = profile->processes[id].parent < id ? profile->processes[id].parent : 0;
      gboolean is_build_tool =
          stk_process_is_build_tool (profile, id) || runs (&compilers, COMPILERS, profile, id);
      gboolean is_driver = is_build_tool || stk_process_is_shell (profile, id);
      gboolean is_for_program =
          roles[parent] == STK_ROLE_ERRAND
          || (roles[parent] == STK_ROLE_PROGRAM && has_own_code (&traits[parent]));

      traits[id].is_in_build = is_build_tool || traits[parent].is_in_build;
      if (!is_driver && has_own_code (&traits[id])
          && !is_one_of_many (profile, id, &traits[parent]))
        roles[id] = STK_ROLE_PROGRAM;
      else if (parent != 0 && is_for_program)
        roles[id] = STK_ROLE_ERRAND;
      else if (is_driver)
        roles[id] = STK_ROLE_DRIVER;
      else if (roles[parent] != STK_ROLE_PROGRAM)
        roles[id] = STK_ROLE_COMMAND;
    }
  return roles;
}

const guint8 *
stk_process_roles_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute, g_free };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_profile_derive (profile, &derivation);
}
