/* Recording, for every subcommand that does it. */
#pragma once

#include "record/recorder.h"

/* Runs stk_record(), and prints its notices or its failure. Returns whether there is a whole
 * capture. Either way, @result has the status to exit with, and must be cleared.
 */
gboolean stk_cli_record (const StkRecordOptions *options, StkRecordResult *result);

/* Says where a new capture is, after @what, and prints its findings. */
void stk_cli_present_capture (const char *what, const char *path, guint64 size);
