/* Finds a JavaThread: the caller's own, the one with a kernel's id, or the holder of a lock. */
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/hotspot/private.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#define MAX_THREADS 65536
/* What a JavaThread that lives has in its field `_terminated`: this, or one more. */
#define NOT_TERMINATED 0xdeaa
#define ANONYMOUS_OWNER 1
#define MAX_LOCK_STACK 8

/* Returns the first of @count @threads that is meant by @wanted, or 0. */
typedef uint64_t (*Search) (const StkRuntimeView *view,
                            const uint64_t *threads,
                            uint32_t count,
                            uint64_t wanted);

bool
stk_hotspot_is_java_thread (const StkRuntimeView *view, uint64_t thread)
{
  uint64_t field = thread + stk_jvm_at (view, STK_JVM_THREAD_TERMINATED);

  return thread != 0 && stk_jvm_read_number (view->memory, field, 4) - NOT_TERMINATED <= 1;
}

static bool
is_on_stack_of (const StkRuntimeView *view, uint64_t thread, uint64_t address)
{
  return stk_jvm_follow (view, thread, STK_JVM_THREAD_STACK_BASE) - address
         < stk_jvm_follow (view, thread, STK_JVM_THREAD_STACK_SIZE);
}

/* The JVM keeps each thread's state under a thread-specific key, for its own signal handlers. */
bool
stk_hotspot_find_thread_key (const StkRuntimeView *view)
{
  StkHotSpot *self = (StkHotSpot *) stk_hotspot_get (view->runtime);

  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX && self->thread_key == 0; key++)
    {
      uint64_t thread = (uintptr_t) pthread_getspecific (key);

      if (stk_hotspot_is_java_thread (view, thread)
          && is_on_stack_of (view, thread, (uintptr_t) __builtin_frame_address (0)))
        self->thread_key = key + 1;
    }
  return self->thread_key != 0;
}

uint64_t
stk_hotspot_find_own_thread (const StkRuntime *runtime)
{
  uint32_t key = stk_hotspot_get (runtime)->thread_key;

  return key != 0 ? (uintptr_t) pthread_getspecific (key - 1) : 0;
}

static uint64_t
search_threads (const StkRuntimeView *view, Search search, uint64_t wanted)
{
  uint64_t *threads = (uint64_t *) ((char *) view->scratch + STK_JVM_FOLLOW_SCRATCH);
  uint64_t list = stk_jvm_read_static (view, STK_JVM_THREADS, 8);
  uint64_t array = stk_jvm_follow (view, list, STK_JVM_THREADS_DATA);
  uint64_t total = (uint32_t) stk_jvm_follow (view, list, STK_JVM_THREADS_LENGTH);
  uint64_t found = 0;

  for (uint64_t i = 0; i < total && i < MAX_THREADS && found == 0; i += STK_MAX_MEMORY_RANGES)
    {
      uint32_t count = total - i < STK_MAX_MEMORY_RANGES ? total - i : STK_MAX_MEMORY_RANGES;

      if (stk_memory_read (view->memory, array + i * sizeof *threads, threads,
                           count * sizeof *threads))
        found = search (view, threads, count, wanted);
    }
  return found;
}

static uint64_t
search_by_tid (const StkRuntimeView *view, const uint64_t *threads, uint32_t count, uint64_t tid)
{
  uint64_t *ids = (uint64_t *) threads + count;

  memcpy (ids, threads, count * sizeof *threads);
  stk_hotspot_follow_all (view, ids, count, stk_jvm_at (view, STK_JVM_THREAD_OS));
  stk_hotspot_follow_all (view, ids, count, stk_jvm_at (view, STK_JVM_OS_THREAD_ID));
  for (uint32_t i = 0; i < count; i++)
    if ((uint32_t) ids[i] == tid)
      return threads[i];
  return 0;
}

static int32_t
get_tid (const StkRuntimeView *view, uint64_t thread)
{
  return (int32_t) stk_jvm_follow (view, stk_jvm_follow (view, thread, STK_JVM_THREAD_OS),
                                   STK_JVM_OS_THREAD_ID);
}

uint64_t
stk_hotspot_find_thread (const StkRuntimeView *view, int32_t tid)
{
  return get_tid (view, view->thread) == tid ? view->thread
                                             : search_threads (view, search_by_tid, tid);
}

/* A monitor names its owner by its address or one on its stack, and from 24 by its Java id. */
static uint64_t
search_by_owner (const StkRuntimeView *view,
                 const uint64_t *threads,
                 uint32_t count,
                 uint64_t owner)
{
  for (uint32_t i = 0; i < count; i++)
    if (threads[i] == owner || is_on_stack_of (view, threads[i], owner)
        || (stk_jvm_has (view, STK_JVM_THREAD_OWNER_ID)
            && stk_jvm_follow (view, threads[i], STK_JVM_THREAD_OWNER_ID) == owner))
      return threads[i];
  return 0;
}

/* A thread that locked the object before it had a monitor lists it, up to an offset in the thread.
 */
static uint64_t
search_by_locked_object (const StkRuntimeView *view,
                         const uint64_t *threads,
                         uint32_t count,
                         uint64_t object)
{
  for (uint32_t i = 0; i < count; i++)
    {
      uint64_t list = threads[i] + stk_jvm_at (view, STK_JVM_THREAD_LOCKS);
      uint64_t first = list + stk_jvm_at (view, STK_JVM_LOCKS_FIRST);
      uint64_t end = threads[i] + (uint32_t) stk_jvm_follow (view, list, STK_JVM_LOCKS_TOP);

      for (uint64_t slot = first; slot < end && slot < first + MAX_LOCK_STACK * sizeof slot;
           slot += sizeof slot)
        if (stk_memory_read_word (view->memory, slot) == object)
          return threads[i];
    }
  return 0;
}

static uint64_t
search_by_object (const StkRuntimeView *view,
                  const uint64_t *threads,
                  uint32_t count,
                  uint64_t object)
{
  for (uint32_t i = 0; i < count; i++)
    if (stk_hotspot_read_handle (view, threads[i], STK_JVM_THREAD_OBJECT) == object)
      return threads[i];
  return 0;
}

static uint64_t
find_monitor_holder (const StkRuntimeView *view, uint64_t monitor)
{
  uint64_t owner = stk_jvm_follow (view, monitor, STK_JVM_MONITOR_OWNER);

  if (owner != ANONYMOUS_OWNER)
    return owner != 0 ? search_threads (view, search_by_owner, owner) : 0;
  if (!stk_jvm_has (view, STK_JVM_THREAD_LOCKS))
    return 0;
  return search_threads (view, search_by_locked_object,
                         stk_hotspot_read_handle (view, monitor, STK_JVM_MONITOR_OBJECT));
}

int32_t
stk_hotspot_find_holder (const StkRuntimeView *view)
{
  StkRuntimeLock lock = stk_hotspot_identify_lock (view, 0, 0);
  uint64_t owner;

  if (lock.kind == STK_RUNTIME_LOCK_RECURSIVE)
    return get_tid (view, find_monitor_holder (view, lock.address));
  if (lock.kind == STK_RUNTIME_LOCK_PLAIN
      && (owner = stk_hotspot_read_lock_owner (view, lock.address)) != 0)
    return get_tid (view, search_threads (view, search_by_object, owner));
  return 0;
}
