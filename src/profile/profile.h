/* Queries run in many threads while a recording goes on. So they read a profile: flat tables of the
 * rows in rows.h. It is immutable, so threads share it without locks.
 *
 * Every id in it is in range, and every string is one line of valid UTF-8 with no control
 * characters. Sizes and times come from files, so they may be absurd, but spans are not negative.
 */
#pragma once

#include "profile/rows.h"

/* What was looked for. A profile with STK_DATA_LOCKS and no waits had no contention. */
typedef enum
{
  STK_DATA_TIMES = 1 << 0,        /* events have times */
  STK_DATA_SAMPLES = 1 << 1,      /* samples have counts */
  STK_DATA_CPU = 1 << 2,          /* running samples have weights */
  STK_DATA_OFF_CPU = 1 << 3,      /* waiting is recorded too */
  STK_DATA_WALL = 1 << 4,         /* the weights of all samples add up to wall-clock time */
  STK_DATA_HEAP = 1 << 5,         /* allocations and frees */
  STK_DATA_HEAP_THREADS = 1 << 6, /* and the threads that made them */
  STK_DATA_LOCKS = 1 << 7,
  STK_DATA_BLAME = 1 << 8,
  STK_DATA_LOSSES = 1 << 12,   /* at least one process was checked for leaks */
  STK_DATA_RESIDENT = 1 << 13, /* who first touched resident memory */
} StkDataFlags;

typedef struct
{
  gint64 duration_ns;
  gint64 started_at_us; /* since 1970, or 0 */
  guint64 lost_samples;
  guint64 lost_records;  /* other than samples */
  guint64 cut_stacks;    /* samples whose stack starts at STK_NAME_CUT */
  guint64 skipped_lines; /* of a text file, that made no sense */
  guint32 data;          /* StkDataFlags */
  guint32 truncated;     /* the file stops short of its end */
} StkProfileInfo;

/* Names of pseudo-functions. */
#define STK_NAME_CUT "[cut stack]" /* the root of a stack that could not be finished */
#define STK_NAME_UNKNOWN "[unknown]"
#define STK_NAME_KERNEL "[kernel]" /* time in the kernel that could not be sampled */
#define STK_NAME_GARBAGE_COLLECTION "[garbage collection]"
#define STK_NAME_INTERPRETER "[interpreter]" /* with none of the script's functions running */
#define STK_NAME_RUNTIME "[runtime]"         /* the same for a virtual machine */
#define STK_NAME_COMPILATION "[compilation]"
#define STK_NAME_OVERHEAD "[stoker overhead]"

/* Names of a process's counters. The first two are amounts, and the rest are per second. */
#define STK_COUNTER_RESIDENT "Resident"
#define STK_COUNTER_LOOKUPS "File Lookups"
#define STK_COUNTER_PAGE_FAULTS "Page Faults/s"
#define STK_COUNTER_READ "Read"
#define STK_COUNTER_WRITTEN "Written"
#define STK_COUNTER_READ_CALLS "Read Calls/s"
#define STK_COUNTER_WRITE_CALLS "Write Calls/s"

/* Keys of properties. */
#define STK_PROPERTY_COMMAND "command"
#define STK_PROPERTY_CPUS "cpus"
#define STK_PROPERTY_DEFAULT_METRIC "default-metric"
#define STK_PROPERTY_EXIT_STATUS "exit-status" /* as a shell gives it: 128 + N for signal N */
#define STK_PROPERTY_FREQUENCY "frequency"
#define STK_PROPERTY_HEAP_INTERVAL "heap-interval" /* the largest mean interval used, in bytes */
#define STK_PROPERTY_LEAK_SUPPRESSIONS "leak-suppressions" /* every row with this key counts */
#define STK_PROPERTY_RECORDER "recorder"
#define STK_PROPERTY_STOPPED "stopped" /* if it is there, the command did not end by itself */
#define STK_PROPERTY_USABLE_CPUS "usable-cpus" /* by affinity and quota, so perhaps a fraction */
#define STK_PROPERTY_REDACTED                                                                      \
  "redacted" /* if it is there, processes' command lines hold no secret */

#define STK_PROFILE_TABLE(id, number, Row, member, ...)                                            \
  const Row *member;                                                                               \
  guint32 n_##member;

typedef struct
{
  const char *format; /* the name of the format that it was read from; a static string */
  StkProfileInfo info;

  const char *const *strings;
  guint32 n_strings;
  STK_ROW_TABLES (STK_PROFILE_TABLE) /* such as samples and n_samples */
} StkProfile;

StkProfile *stk_profile_ref (const StkProfile *self);
void stk_profile_unref (StkProfile *self);

/* Returns NULL if the profile has no such property. */
const char *stk_profile_get_property (const StkProfile *self, const char *key);
/* How many CPUs the program could keep busy; G_MAXINT if that is not known. */
double stk_profile_get_usable_cpus (const StkProfile *self);

/* Something computed from a whole profile that queries share, such as an index. */
typedef struct
{
  gpointer (*compute) (const StkProfile *profile);
  GDestroyNotify destroy;
} StkDerivation;

/* Computes @derivation, which must be static, on the first call from any thread, and keeps the
 * result as long as the profile. One derivation may ask for another.
 */
gconstpointer stk_profile_derive (const StkProfile *self, const StkDerivation *derivation);

static inline const char *
stk_profile_get_function_name (const StkProfile *self, StkFunctionId function)
{
  return self->strings[self->functions[function].name];
}

static inline const char *
stk_profile_get_module_name (const StkProfile *self, StkFunctionId function)
{
  return self->strings[self->modules[self->functions[function].module].name];
}

static inline gboolean
stk_state_is_off_cpu (StkThreadState state)
{
  return state >= STK_STATE_PREEMPTED;
}

static inline gboolean
stk_lock_type_is_idle (StkLockType type)
{
  return type >= STK_LOCK_CONDITION;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkProfile, stk_profile_unref)
