#pragma once

#include "analysis/fixture.h"
#include "support/support.h"

void add_command_tests (void);
void add_demo_tests (void);
void add_disassemble_tests (void);
void add_finding_tests (void);
void add_lockstat_tests (void);
void add_report_tests (void);
void add_shortage_tests (void);

/* Writes a capture to a scratch file, and returns its path. */
const char *save_capture (StkBuilder *builder, const char *name);

/* Runs the command, which must end with @status. Its output lasts until the next run. */
const StkRun *run_stoker (int status, const char *const *argv);
/* The same for a command that must succeed. Returns its standard output. */
const char *read_output (const char *const *argv);
#define STOKER(...) read_output (STK_ARGV ("stoker", __VA_ARGS__))

/* The command must fail with one line that contains @message, and print no result. */
void check_failure (int status, const char *message, const char *const *argv);
#define assert_fails(status, message, ...)                                                         \
  check_failure ((status), (message), STK_ARGV ("stoker", __VA_ARGS__))
