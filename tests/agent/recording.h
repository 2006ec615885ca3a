/* Records a program with the built command, and asks about the result. */
#pragma once

#include "profile/profile.h"
#include "support/support.h"

typedef struct
{
  const char *path;
  StkRun *run;
  StkProfile *profile;
  gboolean is_lossy; /* whether it is to have lost events */
} Recording;

/* A file built from tests/agent/programs. */
const char *get_program (const char *name);

#define SCENE(...) STK_ARGV (get_program ("scenes"), __VA_ARGS__)

/* @collect and @interval are as on the command line. @preload is the command's LD_PRELOAD, or NULL.
 */
Recording *recording_start (const char *collect,
                            const char *interval,
                            const char *preload,
                            const char *const *command);
/* Waits, checks the exit status, and loads the capture. */
void recording_finish (Recording *self, int status);
/* Both, for the heap alone and a command that succeeds. */
Recording *record_heap (const char *interval, const char *preload, const char *const *command);
Recording *record_exactly (const char *const *command);
void recording_free (Recording *self);

/* What stacks that end in @function have of @metric, or with NULL its total. */
gint64 recording_get (const Recording *self, const char *metric, const char *function);
/* The text of the first notice of that kind, or NULL. */
const char *recording_find_notice (const Recording *self, const char *kind);
/* Function names from the root, joined by ";". */
char *recording_describe_stack (const Recording *self, StkStackId stack);
gboolean recording_stack_ends_in (const Recording *self, StkStackId stack, const char *function);

#define assert_metric(recording, metric, function, expected)                                       \
  g_assert_cmpint (recording_get (recording, metric, function), ==, expected)

void add_allocator_tests (void);
void add_block_tests (void);
void add_fragile_tests (void);
void add_header_tests (void);
void add_leak_tests (void);
void add_limit_tests (void);
void add_process_tests (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Recording, recording_free)
