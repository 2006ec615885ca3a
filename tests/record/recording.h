/* Records a program with the built command, and sums up the capture's sample rows. */
#pragma once

#include "profile/profile.h"
#include "record/session/clock.h"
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

/* @arguments follow "stoker record -o FILE". Starting returns once recording is under way. */
Recording *recording_start (const StkRunOptions *options, const char *const *arguments);
void recording_wait (Recording *self, int status);
/* Both at once, expecting status 0. */
Recording *record (const StkRunOptions *options, const char *const *arguments);
void recording_free (Recording *self);

/* Which rows to sum. Zero members select everything. */
typedef struct
{
  const char *stack;  /* a regular expression on ";root;…;leaf;" */
  const char *thread; /* its name */
  StkThreadId thread_id;
  guint states; /* bits by StkThreadState */
} Rows;

#define RUNNING (1U << STK_STATE_RUNNING)
#define WAITING (~RUNNING)

typedef struct
{
  gint64 weight_ns;
  gint64 count;
} Sum;

Sum sum_rows (const StkProfile *profile, Rows rows);
#define weigh(profile, ...) (sum_rows ((profile), (Rows){ __VA_ARGS__ }).weight_ns)
#define count_samples(profile, ...) (sum_rows ((profile), (Rows){ __VA_ARGS__ }).count)

/* A thread's CPU clock stops while a virtual machine's host takes the CPU, but perf's clock does
 * not. So times may differ by as much more as the kernel says was stolen since the recording began.
 * It says so in whole ticks, so a time may also be up to one of those too long.
 */
double get_stolen_percent (double of_ns);
double without_unreported_theft (double actual_ns, double expected_ns);
#define assert_time(actual_ns, expected_ns, percent)                                               \
  stk_assert_within_percent (without_unreported_theft (actual_ns, expected_ns), expected_ns,       \
                             (percent) + get_stolen_percent (expected_ns))

/* Asserts the CPU time in @function. A user's recording shows apart what the kernel did meanwhile,
 * which on a busy machine is some percent, so that may make up for a little more.
 */
void assert_cpu_time (const StkProfile *profile,
                      const char *function,
                      double expected_ns,
                      double percent);

/* These give 0 or NULL if there is none. */
StkThreadId find_thread (const StkProfile *profile, const char *name);
guint count_threads (const StkProfile *profile, const char *name);
const char *find_notice (const StkProfile *profile, const char *kind);

gint64 get_lifetime (const StkProfile *profile, StkThreadId thread);
void assert_one_line (const char *text, const char *part);

void add_cpu_tests (void);
void add_command_tests (void);
void add_fault_tests (void);
void add_ledger_tests (void);
void add_privacy_tests (void);
void add_reader_tests (void);
void add_task_tests (void);
void add_wall_tests (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Recording, recording_free)
