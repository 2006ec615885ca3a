/* Recognises HotSpot, and tells what its own functions are for. */
#include "runtimes/hotspot/hotspot.h"

#include "runtimes/hotspot/code-cache.h"
#include "runtimes/hotspot/private.h"
#include "runtimes/reading.h"

#include <string.h>

#define OLDEST_VERSION 17
#define NEWEST_VERSION 25

_Static_assert(sizeof (StkHotSpot) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

/* "17.0.15+6-Debian" becomes "17.0.15". */
static void
read_version (StkRuntime *runtime, const StkMemory *memory)
{
  uint32_t variable = stk_hotspot_get (runtime)->items[STK_JVM_RELEASE];
  char *text = runtime->version;

  if (variable != STK_HOTSPOT_ABSENT)
    stk_memory_read (memory, stk_memory_read_word (memory, runtime->start + variable), text,
                     sizeof runtime->version - 1);
  while (*text == '.' || (*text >= '0' && *text <= '9'))
    text++;
  *text = '\0';
}

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  StkHotSpot *self = (StkHotSpot *) runtime->state;
  StkHotSpotVerdict verdict;

  if (stk_dynamic_symbols_find (exports, "gHotSpotVMStructs").address == 0)
    return false;

  verdict = stk_hotspot_read_layout (self, exports);
  read_version (runtime, exports->memory);
  runtime->generated = (StkMemoryRange){ self->code_low, self->code_high - self->code_low };
  runtime->is_loading = verdict == STK_HOTSPOT_LOADING;
  /* The tables have the fields, but neither the shape of frames nor the encodings. */
  runtime->is_known = verdict == STK_HOTSPOT_KNOWN && self->major_version >= OLDEST_VERSION
                      && self->major_version <= NEWEST_VERSION
                      && self->items[STK_JVM_BLOCK_SIZE] + self->items[STK_JVM_NMETHOD_SIZE]
                             <= STK_MAX_BLOB_HEADER_SIZE;
  return true;
}

uint64_t
stk_hotspot_find_line_switch (const StkRuntime *runtime)
{
  return stk_hotspot_get (runtime)->line_switch;
}

static bool
is_own_file (const char *name)
{
  return strcmp (name, "libjvm.so") == 0 || strcmp (name, "libjli.so") == 0
         || strcmp (name, "java") == 0;
}

/* Nothing else is linked with it, so this matters only if its file has another name. */
static bool
is_own_function (const char *name)
{
  return true;
}

static StkFrameLabel
label_function (const char *name)
{
  static const char *const collecting[] = {
    /* The collectors' threads. */
    "GangWorker::",
    "WorkerThread::run",
    "ConcurrentGCThread::run",
    /* The pauses that the VM thread runs. */
    "VM_G1",
    "VM_GenCollect",
    "VM_Serial",
    "VM_Parallel",
    "VM_Z",
    "VM_X",
    "VM_Shenandoah",
    "VM_CollectForMetadata",
    /* A Java thread that finds the heap full, or asks for a collection. */
    "G1CollectedHeap::do_collection_pause",
    "VM_GC_Operation::",
    "ZPageAllocator::alloc_page_stall",
    "JVM_GC",
    NULL,
  };
  static const char *const compiling[] = { "CompileBroker::", "NMethodSweeper::", NULL };

  if (stk_text_has_any_prefix (name, collecting))
    return STK_LABEL_GARBAGE_COLLECTION;
  return stk_text_has_any_prefix (name, compiling) ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

static StkFrameLabel
label_thread (const char *name)
{
  static const char *const collecting[] = { "GC Thread#", "G1 ",     "ZWorker",    "ZDriver",
                                            "XWorker",    "XDriver", "Shenandoah", NULL };
  static const char *const compiling[] = { "C1 Compiler", "C2 Compiler", "JVMCI", NULL };

  if (stk_text_has_any_prefix (name, collecting))
    return STK_LABEL_GARBAGE_COLLECTION;
  return stk_text_has_any_prefix (name, compiling) ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

static const char *const source_folders[] = {
  "src/main/java", "src/main/kotlin", "src/main/scala", "src/test/java", "src", NULL
};

const StkRuntimeClass stk_hotspot_class = {
  .name = "HotSpot",
  .language = "java",
  .oldest_version = "17",
  .newest_version = "25",
  .lock_names = { [STK_RUNTIME_LOCK_PLAIN] = "java.util.concurrent lock",
                  [STK_RUNTIME_LOCK_RECURSIVE] = "synchronized" },
  .source_folders = source_folders,
  .is_generated_code_machinery = true,
  .is_virtual_machine = true,
  .is_on_machine_stack = true,
  .parks_on_conditions = true,
  .recognise = recognise,
  .find_own_thread = stk_hotspot_find_own_thread,
  .find_thread = stk_hotspot_find_thread,
  .walk = stk_hotspot_walk,
  .describe = stk_hotspot_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .label_function = label_function,
  .label_thread = label_thread,
  .identify_lock = stk_hotspot_identify_lock,
  .find_holder = stk_hotspot_find_holder,
  .name_thread = stk_hotspot_name_thread,
};
