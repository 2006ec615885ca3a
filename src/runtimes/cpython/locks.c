/* Python waits on a semaphore for a threading.Lock, but also for a queue, an event or a thread's
 * end, and those are idling. What the semaphore is for shows in the object that it belongs to.
 *
 * A lock object either points to a semaphore, or from 3.13 holds a mutex whose waiters each park on
 * a semaphore in their own stack. In both, that is the first field after the object's header.
 */
#include "runtimes/cpython/private.h"

#include <string.h>

/* A parked thread keeps the address that it waits for just before its semaphore. */
#define PARKED_ADDRESS_DISTANCE 8
#define MAX_PARKING_DEPTH 4096
#define SEARCHED_STACK_SIZE 768
#define MAX_CANDIDATES (SEARCHED_STACK_SIZE / sizeof (uint64_t))
#define OBJECT_ALIGNMENT 16
#define MIN_OBJECT_ADDRESS 0x10000
#define MAX_OBJECT_ADDRESS (UINT64_C (1) << 48)

typedef struct
{
  uint64_t type;
  uint64_t first_field;
} Head;

typedef struct
{
  uint64_t words[MAX_CANDIDATES];
  StkMemoryRange ranges[MAX_CANDIDATES];
  Head heads[MAX_CANDIDATES];
} Search;

static StkRuntimeLockKind
classify_type (const StkMemory *memory, uint64_t type)
{
  char name[sizeof "_thread.RLock"];

  if (!stk_memory_read (memory, stk_memory_read_word (memory, type + STK_PY_TYPE_NAME), name,
                        sizeof name))
    return STK_RUNTIME_LOCK_NONE;
  if (memcmp (name, "_thread.lock", sizeof "_thread.lock") == 0)
    return STK_RUNTIME_LOCK_PLAIN;
  return memcmp (name, "_thread.RLock", sizeof name) == 0 ? STK_RUNTIME_LOCK_RECURSIVE
                                                          : STK_RUNTIME_LOCK_NONE;
}

/* Nothing leads from the semaphore to its object, but the method that waits still needs its `self`,
 * so that is among the words on the stack. Returns the object's type, or 0.
 */
static uint64_t
search_stack (const StkRuntimeView *view, uint64_t semaphore, uint64_t stack_pointer)
{
  Search *search = view->scratch;
  uint32_t count = 0;

  if (!stk_memory_read (view->memory, stack_pointer, search->words, sizeof search->words))
    return 0;

  for (const uint64_t *word = search->words; word < search->words + MAX_CANDIDATES; word++)
    if (*word % OBJECT_ALIGNMENT == 0 && *word >= MIN_OBJECT_ADDRESS
        && *word<MAX_OBJECT_ADDRESS && * word - stack_pointer + MAX_PARKING_DEPTH> 2
               * MAX_PARKING_DEPTH)
      search->ranges[count++] = (StkMemoryRange){ *word + STK_PY_OBJECT_TYPE, sizeof (Head) };

  for (uint32_t first = 0; first < count; first++)
    {
      uint32_t n_read = view->memory->gather (view->memory->user_data, search->ranges + first,
                                              count - first, search->heads);

      for (const Head *head = search->heads; head < search->heads + n_read; head++)
        if (head->first_field == semaphore
            && classify_type (view->memory, head->type) != STK_RUNTIME_LOCK_NONE)
          return head->type;
      first += n_read;
    }
  return 0;
}

static bool
ends_with (const char *text, const char *end)
{
  size_t length = strlen (text);

  return length >= strlen (end) && strcmp (text + length - strlen (end), end) == 0;
}

/* The standard library builds its conditions and its joining on plain locks. */
static bool
is_used_as_signal (const StkRuntimeView *view)
{
  StkFrameDescription *description =
      (StkFrameDescription *) ((char *) view->scratch + STK_RUNTIME_SCRATCH_SIZE) - 1;
  StkRuntimeFrame frame;

  return stk_cpython_walk (view, &(StkFrameList){ 0 }, &frame, 1).count == 1
         && stk_cpython_describe (view, &frame, description)
         && ends_with (description->file, "/threading.py")
         && (ends_with (description->name, "wait") || ends_with (description->name, "_shutdown")
             || ends_with (description->name, "_wait_for_tstate_lock"));
}

StkRuntimeLock
stk_cpython_identify_lock (const StkRuntimeView *view, uint64_t semaphore, uint64_t stack_pointer)
{
  StkRuntimeLock lock = { .address = semaphore };
  uint64_t type;

  if (semaphore - stack_pointer < MAX_PARKING_DEPTH)
    {
      lock.address = stk_cpython_locate_lock (view, semaphore);
      type = stk_memory_read_word (view->memory,
                                   lock.address - STK_PY_OBJECT_SIZE + STK_PY_OBJECT_TYPE);
    }
  else
    type = search_stack (view, semaphore, stack_pointer);

  lock.kind = type != 0 ? classify_type (view->memory, type) : STK_RUNTIME_LOCK_NONE;
  if (lock.kind == STK_RUNTIME_LOCK_PLAIN && is_used_as_signal (view))
    lock.kind = STK_RUNTIME_LOCK_NONE;
  return lock;
}

uint64_t
stk_cpython_locate_lock (const StkRuntimeView *view, uint64_t semaphore)
{
  if (stk_cpython_get (view->runtime)->layout.minor < 13)
    return 0;
  return stk_memory_read_word (view->memory, semaphore - PARKED_ADDRESS_DISTANCE);
}
