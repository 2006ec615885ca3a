/* An export is made to be handed on, and a command line may hold a password. So a format that has
 * room for command lines gets only what the recorder found safe, and of any other line the program.
 */
#pragma once

#include "formats/export.h"

/* Returns what to write for each string of @profile, which is the export's or a part of it. A
 * string that no row uses, such as a command line from before an exec, is empty.
 */
GPtrArray *stk_redact_strings (const StkExport *export, const StkProfile *profile);
