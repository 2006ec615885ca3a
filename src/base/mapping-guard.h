/* Reading a mapped file that someone has shortened raises SIGBUS, which would end the program
 * without a word. Once guarded, the missing part reads as zeros, and the reader can say why it
 * fails.
 */
#pragma once

#include <glib.h>

/* Guards all mappings of this process from now on. Returns how many faults this thread has had. */
guint stk_guard_mappings (void);

/* Replaces the mapping of a file at @start by a copy, which holds on to the file no longer. */
void stk_detach_mapping (void *start, gsize size);
