/* What the tests of lock recording share. */
#pragma once

#include "profile/profile.h"
#include "support/support.h"

typedef struct
{
  const char *path;
  StkRun *run;
  StkProfile *profile;
} Recording;

#define RECORD(...) STK_ARGV ("stoker", "record", "--collect", __VA_ARGS__)
#define LOCK_SCENES stk_test_built ("tests/agent/locks/lock-scenes")
#define LOCK_SCENE(name) STK_ARGV (LOCK_SCENES, name)

/* @stoker is the command line up to the options of “stoker record” that name the output. */
Recording *recording_start (const char *const *stoker, const char *const *command);
/* Waits, checks the exit status, loads the capture, and checks that as below. */
void recording_finish (Recording *self, int status);
/* Both, for the locks alone and a command that succeeds. */
Recording *record_locks (const char *const *command);
void recording_free (Recording *self);
/* What “stoker report” gives for the function's self, or with NULL for the total. */
gint64 recording_get (const Recording *self, const char *metric, const char *function);

#define assert_metric(recording, metric, function, expected)                                       \
  g_assert_cmpint (recording_get (recording, metric, function), ==, expected)

/* Checks that each lock's blame adds up to its waiting, and that no frame is the agent's. */
void check_locks (const StkProfile *profile);

/* The lock in the variable @name, which must exist. */
StkLockId find_lock (const StkProfile *profile, const char *name);
gboolean stack_has (const StkProfile *profile, StkStackId stack, const char *function);

typedef struct
{
  gint64 count;
  gint64 wait_ns;
  gint64 longest_ns;
  gint64 blame_ns;
} Totals;

/* For the stacks that have @function, or with NULL for all. */
Totals add_up (const StkProfile *profile, StkLockId lock, const char *function);

void add_totals_tests (void);
void add_kernel_tests (void);
void add_recording_tests (void);
void add_contention_tests (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Recording, recording_free)
