/* What only the inside of a JVM can do for it. Its first thread starts others before it runs any
 * Java code, and so before anything is compiled.
 */
#include "runtimes/hotspot/hotspot.h"

#include "agent/entry.h"
#include "agent/hooks.h"
#include "agent/runtime/own-memory.h"
#include "agent/runtime/runtime.h"

static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  const StkRuntime *runtime = stk_agent_confirm_runtime ();
  StkWriter *writer;
  bool *line_switch;

  if (runtime == NULL || runtime->klass != &stk_hotspot_class
      || (writer = stk_agent_enter ()) == NULL)
    return 0;

  stk_hotspot_find_thread_key (&(StkRuntimeView){ runtime, &stk_own_memory });
  if ((line_switch = (bool *) stk_hotspot_find_line_switch (runtime)) != NULL)
    *line_switch = true;
  stk_agent_leave (writer);
  return 0;
}

const StkAgentHooks stk_hotspot_hooks = {
  .feature = STK_FEATURE_RUNTIME,
  .thread_create = thread_create,
};
