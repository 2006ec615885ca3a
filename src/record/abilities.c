#include "config.h"

#include <glib/gi18n.h>

#include "record/abilities.h"
#include "record/sources/agent/install.h"
#include "record/sources/kernel-locks/source.h"
#include "runtimes/list.h"

static StkAbilityCheck
require (const char *name, StkObstacle obstacle)
{
  return (StkAbilityCheck){ name, obstacle.reason == NULL, NULL, obstacle };
}

static StkAbilityCheck
prefer (const char *name, StkObstacle obstacle, const char *limit)
{
  return (StkAbilityCheck){ name, TRUE, obstacle.reason != NULL ? limit : NULL, obstacle };
}

static StkObstacle
check_agent (void)
{
  g_autofree char *path = stk_agent_find_file (NULL);

  if (path != NULL)
    return (StkObstacle){ 0 };
  return (StkObstacle){ _ ("Stoker's agent library is missing"), _ ("Install Stoker again.") };
}

static StkAbilityCheck
check_attaching (StkObstacle perf)
{
  StkObstacle tracing = stk_permissions_check_attaching ();

  if (perf.reason == NULL)
    return prefer ("attach", tracing, _ ("Waiting has no stacks"));
  if (tracing.reason == NULL)
    return prefer ("attach", perf, _ ("CPU time has no stacks"));
  return require ("attach", perf);
}

void
stk_abilities_check (StkAbilityCheck abilities[STK_N_ABILITIES])
{
  StkObstacle perf = stk_permissions_check_perf (STK_PERF_OWN_PROCESSES);
  StkObstacle schedstat = stk_permissions_check_schedstat ();
  StkObstacle agent = check_agent ();

  abilities[STK_ABILITY_CPU] =
      agent.reason == NULL ? prefer (
          "cpu", perf, _ ("Samples are coarser, and static programs other than Go's get none"))
                           : require ("cpu", perf);
  abilities[STK_ABILITY_WALL] = perf.reason == NULL || schedstat.reason == NULL
                                    ? prefer ("wall", perf, _ ("Short waits are less exact"))
                                    : require ("wall", schedstat);
  abilities[STK_ABILITY_HEAP] = require ("heap", agent);
  abilities[STK_ABILITY_LOCKS] = require ("locks", agent);
  abilities[STK_ABILITY_KERNEL_LOCKS] = require ("kernel-locks", stk_kernel_locks_check ());

  abilities[STK_ABILITY_KERNEL_STACKS] =
      require ("kernel-stacks", stk_permissions_check_perf (STK_PERF_KERNEL_STACKS));
  abilities[STK_ABILITY_ATTACH] = check_attaching (perf);
  abilities[STK_ABILITY_SYSTEM] =
      require ("system", stk_permissions_check_perf (STK_PERF_ALL_PROCESSES));
}

gboolean
stk_abilities_get_language (guint index, StkKnownLanguage *language)
{
  const StkRuntimeClass *const *klass = stk_runtime_classes;

  g_return_val_if_fail (language != NULL, FALSE);

  for (; *klass != NULL && (index > 0 || !stk_runtime_fits_machine (*klass)); klass++)
    index -= stk_runtime_fits_machine (*klass);
  if (*klass != NULL)
    *language = (StkKnownLanguage){ (*klass)->language, (*klass)->name, (*klass)->oldest_version,
                                    (*klass)->newest_version };
  else
    *language = (StkKnownLanguage){ "go", "Go", "1.18", "1.26" };
  return *klass != NULL || index == 0;
}
