#pragma once

#include <stdio.h>

#include "analysis/findings/findings.h"

/* Prints at most @limit findings, the worst of each kind before any second one. If @path is not
 * NULL, each comes with its advice and with the command that proves it.
 */
void stk_print_findings (FILE *stream,
                         const StkProfile *profile,
                         const GPtrArray *findings,
                         guint limit,
                         const char *path);

/* The arguments of "stoker report" that show a finding's evidence. */
char *stk_finding_get_arguments (const StkProfile *profile, const StkFinding *finding);
