/* What tests share: scratch files, running programs, and asking the built command for JSON. */
#pragma once

#include <json-glib/json-glib.h>

/* Paths. These strings last until the test program ends, and need no freeing. */

/* A file of the build or the source tree, such as "src/cli/stoker". */
const char *stk_test_built (const char *relative_path);
const char *stk_test_source (const char *relative_path);
/* A file of the corpus of other profilers' files. Without a corpus: skips the test, gives NULL. */
const char *stk_test_corpus (const char *relative_path);
/* A path in a folder that any user may write to, and that is removed at the end. */
const char *stk_test_scratch (const char *name);
/* A scratch file with these contents. A @size of -1 means up to the NUL. */
const char *stk_test_write (const char *name, gconstpointer contents, gssize size);
/* An installed program. Without it: skips the test, gives NULL. */
const char *stk_test_require_program (const char *name);
const char *stk_test_require_node (void);

/* Running programs. */

#define STK_ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

typedef struct
{
  const char *const *environment; /* NAME=VALUE to add, or NULL */
  const char *directory;
  const char *input_path; /* for standard input; else /dev/null */
  guint timeout_s;        /* after which the test fails; 0 for two minutes */
  /* As nobody, when the tests run as root. It may read and search everywhere, so that it reaches
   * a build tree in root's home, but has no other privilege.
   */
  gboolean unprivileged;
  gboolean deny_perf; /* perf_event_open fails with EACCES, as on a stock Debian kernel */
  GSpawnChildSetupFunc child_setup;
  gpointer child_setup_data;
} StkRunOptions;

typedef struct
{
  GPid pid; /* also its process group */
  /* The rest is set once it has ended. */
  int status; /* as a shell gives it: 128 + N for signal N */
  char *out;
  gsize out_size;
  char *err;

  const char *out_path; /* where its output goes meanwhile */
  const char *err_path;
  gint64 deadline_us;
} StkRun;

/* @options may be NULL. An @argv[0] of "stoker" means the built command, which records
 * without a budget unless one is given.
 */
StkRun *stk_test_run (const StkRunOptions *options, const char *const *argv);
StkRun *stk_test_start (const StkRunOptions *options, const char *const *argv);
/* For a loop that waits for an event: sleeps briefly, or fails the test once @self has timed out.
 */
void stk_run_pause (const StkRun *self);
void stk_run_wait_for_output (StkRun *self, const char *text);
void stk_run_wait (StkRun *self);
/* Fails the test, showing the program's standard error, unless it ended with @status. */
void stk_run_assert_status (const StkRun *self, int status);
/* The number after "@key=" in the standard output: how test programs tell their own answer. */
double stk_run_get_number (const StkRun *self, const char *key);
void stk_run_free (StkRun *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkRun, stk_run_free)

/* JSON. */

JsonObject *stk_test_parse_json (const char *text);
/* The result of "stoker report @path --format json", with @arguments (or NULL) added. */
JsonObject *stk_test_report (const char *path, const char *const *arguments);
/* The first object in the array @member of @object whose @key is @value, or NULL. */
JsonObject *
stk_test_find_row (JsonObject *object, const char *member, const char *key, const char *value);

/* Assertions. */

#define stk_assert_within_percent(actual, expected, percent)                                       \
  stk_test_check_within (G_STRLOC, #actual, (double) (actual), (double) (expected), (percent))
#define stk_assert_contains(text, part) stk_test_check_contains (G_STRLOC, (text), (part))

void stk_test_check_within (
    const char *place, const char *expression, double actual, double expected, double percent);
void stk_test_check_contains (const char *place, const char *text, const char *part);
