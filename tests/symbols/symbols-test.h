/* What the tests of src/symbols share. A step whose tool is missing skips the test and fails. */
#pragma once

#include "support/support.h"
#include "symbols/binary.h"

typedef enum
{
  EXPECT_NOTHING,
  EXPECT_NAMES,
  EXPECT_LINES,
} Expectation;

/* A compiled subject.c or subject-names.cc, and what it printed. */
typedef struct
{
  const char *path;
  char *answers;
} Subject;

gboolean run_tool (const char *const *argv);

/* @command is a compiler with its flags, parted by spaces. */
Subject *subject_compile (const char *name, const char *command, const char *source);
/* A copy of the subject that the build made. */
Subject *subject_copy (const char *name);
void subject_free (Subject *self);

void subject_check_quickly (const Subject *self, StkBinary *binary, Expectation expectation);
void subject_check_fully (const Subject *self, StkBinary *binary, Expectation expectation);
/* Opens the subject and checks both look-ups. */
void subject_check (const Subject *self, StkDebugSearch *search, Expectation expectation);

/* Returns "outermost:LINE;inlined:LINE". */
char *describe_locations (GArray *locations);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Subject, subject_free)

void add_binary_tests (void);
void add_debug_file_tests (void);
void add_system_tests (void);
void add_text_tests (void);
