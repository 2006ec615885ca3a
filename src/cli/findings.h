/* Findings in the terminal, each with the command that shows its evidence. */
#pragma once

#include <stdio.h>

#include "analysis/findings/findings.h"

/* If @path is not NULL, each comes with the command that proves it. */
void stk_print_findings (FILE *stream,
                         const StkProfile *profile,
                         const GPtrArray *findings,
                         const char *path);

/* The arguments of "stoker report" that show a finding's evidence. */
char *stk_finding_get_arguments (const StkProfile *profile, const StkFinding *finding);

/* Reads "leak,lock" or "any" into a set of 1 << StkFindingKind. */
gboolean stk_finding_kinds_parse (const char *list, guint *kinds, GError **error);
