/* Many formats hold only addresses, or leave the names to whoever has the binaries. */
#pragma once

#include "formats/io/import.h"
#include "symbols/debug-search.h"

/* Returns a search that includes the folders and the sysroot that the user gave. */
StkDebugSearch *stk_import_make_search (const StkImport *import);

/* Gives the functions that a file names by their linker symbols the names that people know. */
void stk_import_demangle (StkImport *import);

/* Names the frames that have an offset and no name, as far as their binaries can be found. Those
 * that have only a name get lines and inlined functions.
 */
void stk_import_name_frames (StkImport *import);
