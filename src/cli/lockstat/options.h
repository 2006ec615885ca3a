/* The flags of NetBSD's lockstat, with their meanings on Linux. */
#pragma once

#include "profile/rows.h"

typedef enum
{
  STK_LOCKSTAT_ADAPTIVE_MUTEX,
  STK_LOCKSTAT_SPIN_MUTEX,
  STK_LOCKSTAT_RWLOCK,
  STK_LOCKSTAT_KERNEL_LOCK,
  STK_LOCKSTAT_PREEMPTION,
  STK_LOCKSTAT_MISC,
  STK_N_LOCKSTAT_TYPES
} StkLockstatType;

/* The strings belong to argv. */
typedef struct
{
  guint capacity;          /* -b; 0 for the default */
  gboolean by_count;       /* -c */
  gboolean stop;           /* -d */
  guint events;            /* -E: 1 << StkWaitEvent; 0 for all */
  const char *function;    /* -F */
  gboolean merge_locks;    /* -f */
  const char *lock;        /* -L */
  gboolean merge_callers;  /* -l */
  gboolean by_variable;    /* -M */
  gboolean by_function;    /* -m */
  const char *symbol_file; /* -N */
  const char *output;      /* -o */
  gboolean per_cpu;        /* -p */
  gboolean per_second;     /* -s */
  guint types;             /* -T: 1 << StkLockstatType; 0 for all but preemption */
  gboolean merge_types;    /* -x */
  const char *input;       /* --input */
  char **command;          /* NULL if there is none */
  gboolean is_done;        /* -e, -t or --help has been answered */
} StkLockstatOptions;

gboolean
stk_lockstat_options_parse (StkLockstatOptions *self, int argc, char **argv, GError **error);
