/* What the tests of the runtimes share: each records a scene, and then matches its folded stacks.
 */
#pragma once

#include "support/support.h"

#define MILLISECOND 1e6

extern const StkRunOptions with_perf;
extern const StkRunOptions without_perf;

/* The path of the last recording. For main() to set. */
extern const char *capture;

/* Runs "stoker record" with these @arguments, which has to succeed. */
StkRun *record (const StkRunOptions *options, const char *const *arguments);
GStrv fold (const char *metric);
/* Of the folded stacks that match @pattern. */
double sum (GStrv stacks, const char *pattern);

/* All of the stacks that match @part match @whole, and they weigh something. */
#define assert_shape(stacks, part, whole)                                                          \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_assert_cmpfloat (sum (stacks, part), >, 0);                                                  \
    g_assert_cmpfloat (sum (stacks, whole), ==, sum (stacks, part));                               \
  }                                                                                                \
  G_STMT_END

/* In a report of the locks, the one that @holder held is of this @kind. A @wait_ns of 0 is any. */
void assert_lock (JsonObject *report, const char *kind, const char *holder, double wait_ns);
