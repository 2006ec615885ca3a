#include "agent/runtime/runtime.h"

#include "agent/entry.h"
#include "agent/hooks.h"
#include "agent/modules.h"
#include "agent/runtime/own-memory.h"
#include "protocol/runtime.h"
#include "runtimes/list.h"

#include <link.h>
#include <string.h>

_Static_assert(STK_RUNTIME_MESSAGE_VERSION_SIZE == STK_RUNTIME_VERSION_SIZE, "it is sent whole");

const StkRuntime *_Atomic stk_agent_runtime;
StkMemoryRange stk_agent_companion;
_Atomic uint32_t stk_agent_extra_stack_cost;

static StkRuntime found;
static atomic_bool is_found;
static const void *_Atomic loading; /* the header of a runtime that could not be told yet */
static _Atomic uint64_t confirmed_generation;
static StkPool workspaces STK_TABLE;

static void
announce (StkWriter *writer)
{
  StkRuntimeMessage *message;
  uint32_t place = 0;

  while (stk_runtime_classes[place] != found.klass)
    place++;
  message = stk_writer_begin (writer, STK_MESSAGE_RUNTIME, place, sizeof *message);
  if (message == NULL)
    return;

  message->start = found.start;
  message->end = found.end;
  message->is_known = found.is_known;
  memcpy (message->version, found.version, sizeof message->version);
  stk_writer_send (writer, &message->header);
}

static void
look_at_object (StkWriter *writer, const void *header)
{
  const struct link_map *program = _r_debug.r_map;
  StkRuntime runtime;

  if (is_found || header == NULL || program == NULL
      || !stk_runtime_recognise (&runtime, &stk_trusted_memory, (uintptr_t) header,
                                 (uintptr_t) stk_agent_find_object ((uintptr_t) program->l_ld)))
    return;

  loading = runtime.is_loading ? header : NULL;
  if (runtime.is_loading || atomic_exchange (&is_found, true))
    return;

  if (runtime.is_known && runtime.klass->needs_memo)
    runtime.is_known = (runtime.memo = stk_agent_map (sizeof *runtime.memo)) != NULL;
  found = runtime;
  announce (writer);
  if (!found.is_known)
    return;

  stk_agent_runtime = &found;
  STK_RUN_HOOKS (runtime_found, writer);
}

const StkRuntime *
stk_agent_look_for_runtime (StkWriter *writer, const void *header, const StkRuntimeClass *klass)
{
  StkRuntime runtime = { klass };
  StkDynamicSymbols exports;

  if (!is_found && header != NULL
      && stk_dynamic_symbols_init (&exports, &stk_trusted_memory, (uintptr_t) header)
      && klass->recognise (&runtime, &exports))
    look_at_object (writer, header);
  return stk_agent_runtime != NULL && found.klass == klass && found.start == (uintptr_t) header
             ? &found
             : NULL;
}

const StkRuntime *
stk_agent_confirm_runtime (void)
{
  const StkRuntime *runtime = stk_agent_runtime;
  uint64_t generation = stk_modules_get_generation ();

  if (runtime == NULL || generation == confirmed_generation)
    return runtime;

  /* Inside dlclose() the generation stays the same while the object goes. */
  if (stk_agent_thread.closing_generation != 0)
    return NULL;
  if ((uintptr_t) stk_agent_find_object (runtime->end - 1) == runtime->start)
    {
      confirmed_generation = generation;
      return runtime;
    }
  return NULL;
}

StkWorkspace *
stk_workspace_take (void)
{
  const StkRuntime *runtime = stk_agent_confirm_runtime ();
  StkWorkspace *self = runtime != NULL ? stk_pool_take (&workspaces, sizeof *self) : NULL;

  if (self == NULL)
    return NULL;

  self->n_system_calls = 0;
  self->memory = (StkMemory){ stk_own_memory.gather, &self->n_system_calls };
  self->view = (StkRuntimeView){ runtime, &self->memory, 0, self->scratch, &stk_trusted_memory };
  if (runtime->klass->find_own_thread != NULL)
    self->view.thread = runtime->klass->find_own_thread (runtime);
  return self;
}

void
stk_workspace_give (StkWorkspace *self)
{
  stk_pool_give (&workspaces, self, sizeof *self);
}

bool
stk_agent_is_runtime_shutting_down (void)
{
  const StkRuntime *runtime = stk_agent_confirm_runtime ();

  return runtime != NULL && runtime->klass->is_shutting_down != NULL
         && runtime->klass->is_shutting_down (runtime, &stk_trusted_memory);
}

StkGlobalLock
stk_agent_find_global_lock (const volatile void *address)
{
  const StkRuntime *runtime = stk_agent_confirm_runtime ();
  StkGlobalLock lock;

  if (runtime != NULL && runtime->klass->find_global_lock != NULL
      && runtime->klass->find_global_lock (runtime, &stk_trusted_memory, &lock)
      && stk_global_lock_contains (&lock, (uintptr_t) address))
    return lock;
  return (StkGlobalLock){ 0 };
}

static void
look_for_companion (const void *header)
{
  StkDynamicSymbols exports;

  if (header != NULL && stk_dynamic_symbols_init (&exports, &stk_trusted_memory, (uintptr_t) header)
      && stk_dynamic_symbols_find (&exports, found.klass->companion_export).address != 0)
    stk_agent_companion = (StkMemoryRange){ exports.start, exports.end - exports.start };
}

/* The process has one thread still, so the loader's list stands still. */
static void
start (StkWriter *writer)
{
  for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
    look_at_object (writer, stk_agent_find_object ((uintptr_t) map->l_ld));

  if (stk_agent_runtime != NULL && found.klass->companion_export != NULL)
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
      look_for_companion (stk_agent_find_object ((uintptr_t) map->l_ld));
}

static void
fork_child (StkWriter *writer)
{
  if (found.klass != NULL)
    announce (writer);
}

/* A runtime that has been unloaded may come back elsewhere. */
static void
object_found (StkWriter *writer, const void *header)
{
  if (stk_agent_runtime != NULL && stk_agent_confirm_runtime () == NULL
      && !stk_modules_is_closing () && atomic_exchange (&stk_agent_runtime, NULL) != NULL)
    is_found = false;
  look_at_object (writer, header);
}

/* By the time that a runtime starts a thread, it has set itself up. */
static uint64_t
thread_create (const pthread_attr_t *attributes)
{
  const void *header = loading;
  StkWriter *writer = header != NULL ? stk_agent_enter () : NULL;

  if (writer == NULL)
    return 0;

  if (stk_agent_find_object ((uintptr_t) header) == header)
    look_at_object (writer, header);
  stk_agent_leave (writer);
  return 0;
}

const StkAgentHooks stk_runtime_hooks = {
  .feature = STK_FEATURE_RUNTIME,
  .start = start,
  .fork_child = fork_child,
  .thread_create = thread_create,
  .object_found = object_found,
};
