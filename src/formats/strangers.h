/* "Not a profile" is little help to someone who holds another profiler's file. This knows the files
 * that are most often tried, and what to do with each.
 */
#pragma once

#include "formats/io/str.h"

/* For a file that no format has taken. Returns a translated message, or NULL. */
const char *stk_describe_stranger (const StkHead *head);
/* For text that was changed on its way so that a format could take it and misread it. */
const char *stk_describe_spoiled_text (const StkHead *head);
