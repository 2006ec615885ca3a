/* Records a program with the built command, and sums up the capture's sample rows. */
#pragma once

#include "record/session/clock.h"
#include "rows.h"
#include "support/support.h"

typedef struct
{
  StkRun *run;
  const char *path;
  StkProfile *profile; /* once it has ended */
} Recording;

/* Who records: one of these is the data of most tests. */
extern const StkRunOptions as_is;
extern const StkRunOptions as_user;
extern const StkRunOptions without_perf;

/* Adds @path/NAME for the first two of those, or for the last two. */
void add_perf_tests (const char *path, GTestDataFunc test);
void add_user_tests (const char *path, GTestDataFunc test);

/* These skip the test and return FALSE if the machine can't. */
gboolean can_record (const StkRunOptions *options);
gboolean require_root (void);

/* A program of tests/programs. */
const char *scenes (const char *name);
const char *new_capture_path (void);
StkProfile *load_capture (const char *path);

/* @arguments follow "stoker record -o FILE". Starting returns once the capture has begun, which is
 * before a command is let go. */
Recording *recording_start (const StkRunOptions *options, const char *const *arguments);
void recording_wait (Recording *self, int status);
/* Waits until the capture holds all that has happened so far, and @more_ns beyond. */
void recording_wait_for_capture (Recording *self, gint64 more_ns);
/* Starts and waits, expecting status 0. */
Recording *record (const StkRunOptions *options, const char *const *arguments);
/* The same for a test of times. A run during which a virtual machine's host took the CPUs away has
 * measured the host, and so is repeated, a few times at most.
 */
Recording *record_timed (const StkRunOptions *options, const char *const *arguments);
void recording_free (Recording *self);

/* The one tolerance for a time that a live recording gives, and all of it. Exact answers are in
 * test-timelines.c and test-ledger.c.
 */
#define TOLERANCE_PERCENT 10
#define assert_time(actual_ns, expected_ns)                                                        \
  stk_assert_within_percent (actual_ns, expected_ns, TOLERANCE_PERCENT)

/* Asserts that @function has the CPU time that @run printed under its name. */
void assert_cpu_time (const StkProfile *profile, const StkRun *run, const char *function);

/* These give 0 or NULL if there is none. */
StkThreadId find_thread (const StkProfile *profile, const char *name);
guint count_threads (const StkProfile *profile, const char *name);
const char *find_notice (const StkProfile *profile, const char *kind);

void assert_one_line (const char *text, const char *part);

void add_budget_tests (void);
void add_code_tests (void);
void add_cpu_tests (void);
void add_command_tests (void);
void add_fault_tests (void);
void add_go_tests (void);
void add_ledger_tests (void);
void add_privacy_tests (void);
void add_reader_tests (void);
void add_task_tests (void);
void add_wall_tests (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Recording, recording_free)
