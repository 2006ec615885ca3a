/* The formats that Stoker only reads, with just enough of each to hold a profile's samples. */
#pragma once

#include "profile/profile.h"

/* Prints @profile to standard output. Returns FALSE if there is no such format here. In a heap
 * format, each sample becomes a block of one byte.
 */
gboolean print_foreign_format (const StkProfile *profile, const char *name);
