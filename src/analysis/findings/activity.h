/* "Make it cheaper" helps nobody. What a function's time went to can be read from the library
 * functions below it: the unwinder means exceptions, and `fsync` a sync.
 */
#pragma once

#include "profile/profile.h"

/* Of several in one stack the first here counts: copying under an exception is the exception's. */
typedef enum
{
  STK_ACTIVITY_EXCEPTIONS,
  STK_ACTIVITY_BUILDING_REGEX,
  STK_ACTIVITY_STARTING_PROCESSES,
  STK_ACTIVITY_STARTING_THREADS,
  STK_ACTIVITY_COLLECTING_GARBAGE,
  STK_ACTIVITY_SYNCING,
  STK_ACTIVITY_LOOKING_UP_FILES,
  STK_ACTIVITY_READING,
  STK_ACTIVITY_WRITING,
  STK_ACTIVITY_LOCKING,
  STK_ACTIVITY_SLEEPING,
  STK_ACTIVITY_SEARCHING,
  STK_ACTIVITY_DEEP_COPYING,
  STK_ACTIVITY_ALLOCATING,
  STK_ACTIVITY_FREEING,
  STK_ACTIVITY_COPYING,
  STK_ACTIVITY_NONE,
  STK_N_ACTIVITIES
} StkActivity;

typedef struct
{
  guint8 activity;      /* StkActivity, since the user's innermost function other than a callback */
  guint8 in_event_loop; /* a loop that runs callbacks one at a time is among the callers */
  guint8 is_loops_own;  /* and it has not called back into the user's code */
} StkStackActivity;

/* One for each stack. They last as long as the profile. */
const StkStackActivity *stk_stack_activities_get (const StkProfile *profile);

/* Whether it is a library's loop that runs callbacks, and so never the one to change. */
gboolean stk_function_is_event_loop (const StkProfile *profile, StkFunctionId function);

/* Whether a function that does this only passes its caller's wish on to the system. */
static inline gboolean
stk_activity_is_service (StkActivity activity)
{
  return (activity >= STK_ACTIVITY_STARTING_PROCESSES && activity <= STK_ACTIVITY_SLEEPING)
         || activity == STK_ACTIVITY_ALLOCATING || activity == STK_ACTIVITY_FREEING;
}
