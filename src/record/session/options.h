/* What to record, and where to. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef enum
{
  STK_COLLECT_CPU = 1 << 0,
  STK_COLLECT_WALL = 1 << 1,
  STK_COLLECT_HEAP = 1 << 2,
  STK_COLLECT_LOCKS = 1 << 3,
  STK_COLLECT_KERNEL_LOCKS = 1 << 4,
  STK_COLLECT_MARKS = 1 << 5,
} StkCollect;

#define STK_COLLECT_DEFAULT                                                                        \
  (STK_COLLECT_CPU | STK_COLLECT_WALL | STK_COLLECT_HEAP | STK_COLLECT_LOCKS | STK_COLLECT_MARKS)

typedef enum
{
  STK_HEAP_MODE_AUTO,
  STK_HEAP_MODE_EXACT,
  STK_HEAP_MODE_SAMPLED,
} StkHeapMode;

/* Sees the capture as it is written. Both functions run on the recorder's thread, after it has
 * launched the command and blocked its signals.
 */
typedef struct
{
  void (*take) (gpointer data, GBytes *bytes); /* must not wait */
  /* If it is set, nothing is written until the end, and then this capture. */
  GBytes *(*make_capture) (gpointer data, GError **error);
  gpointer data;
} StkCaptureTap;

/* Nothing in here is owned. Start from STK_RECORD_OPTIONS_INIT. */
typedef struct
{
  /* The target: a command, some pids, or the system. */
  const char *const *command;
  pid_t *pids; /* with their descendants; attaching changes a thread's id to its process's */
  guint n_pids;
  gboolean system;

  /* For a command. Each is optional. */
  const char *directory;
  const char *const *environment; /* NAME=VALUE to add */
  pid_t environment_owner;        /* whose environment to start from; 0 for the recorder's */
  const char *user;               /* a name or a number; only root may give another's */

  const char *output;    /* NULL for NAME-DATE-TIME.stoker, "-" for standard output */
  gboolean supervised;   /* the target's output goes into the capture; the end of input stops it */
  gint64 duration_ns;    /* 0 for no limit */
  gboolean wait_for_all; /* that the command leaves behind, not only for a daemon */
  const StkCaptureTap *tap; /* or NULL */
  gint64 recycle_after_ns;  /* if not 0, a task that ended so long ago may give up its row */

  guint collect; /* StkCollect */
  guint frequency_hz;
  guint budget_percent; /* what recording may cost before it samples less; 0 for no limit */
  StkHeapMode heap_mode;
  guint64 heap_interval; /* mean bytes between samples, for STK_HEAP_MODE_SAMPLED */
  guint lock_capacity;   /* of the table of locks and callers; 0 for the default */
  gboolean debuginfod;
  gboolean full_command_lines; /* secrets and all */
  gboolean reuse_threads;
  gboolean fold_recursive_prefix;
  gboolean interpreter_frames; /* keep an interpreter's own native frames */
  gboolean keep_stacks_whole;  /* under pressure, drop samples rather than cut them */

  /* Optional: says, in a line, what the user should know while the recording runs. Any
   * thread may call it, with NULL as @data.
   */
  void (*tell) (const char *message, gpointer data);
} StkRecordOptions;

#define STK_RECORD_OPTIONS_INIT                                                                    \
  {                                                                                                \
    .collect = STK_COLLECT_DEFAULT, .frequency_hz = 1000, .budget_percent = 5                      \
  }

/* These read the command line's spellings, and fail with STK_ERROR_USAGE. */
gboolean
stk_record_options_parse_collect (StkRecordOptions *self, const char *list, GError **error);
gboolean
stk_record_options_parse_heap_interval (StkRecordOptions *self, const char *text, GError **error);
