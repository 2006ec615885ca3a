/* Much that is never freed is no fault, and would bury what is. This finds such leaks: those in
 * LeakSanitizer's suppressions, and what the C runtime keeps.
 */
#pragma once

#include "profile/profile.h"

/* The patterns in the text of a suppressions file, whose lines are "leak:PATTERN" or comments. */
GStrv stk_suppressions_parse (const char *text, GError **error);

/* A pattern is found anywhere in @text; "*" is any text, "^" the start and "$" the end. */
gboolean stk_suppression_matches (const char *pattern, const char *text);

/* For each stack, STK_LEAK_SUPPRESSED if a function, file or module in it matches one of
 * @patterns or of the profile's own, or else STK_LEAK_RUNTIME, or else 0.
 */
guint8 *stk_leak_exemptions_new (const StkProfile *profile, const char *const *patterns);
