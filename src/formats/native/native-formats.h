/* The formats whose frames are addresses, and the naming of such frames. */
#pragma once

#include "formats/format.h"

/* Ends with NULL. */
extern const StkFormat *const stk_native_formats[];

/* Names the frames that have an offset and no name, as far as their binaries can be found. */
void stk_native_name_frames (StkImport *import);
