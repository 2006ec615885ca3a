/* libdw's own look-up walks a unit's entries for each address, and debug information may be
 * gigabytes. This finds inlined functions, files and lines by address.
 *
 * There are three levels, each a plain array of address ranges that is built when an address first
 * falls into it: the compilation units, a unit's functions, and a function's inlined calls.
 * Not thread-safe, as libdw isn't.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"

typedef struct _StkDwarfIndex StkDwarfIndex;

/* Returns NULL if @file has no usable DWARF. @shared_file is dwz's, or NULL. Keeps neither. */
StkDwarfIndex *stk_dwarf_index_new (const StkElfFile *file, const StkElfFile *shared_file);
void stk_dwarf_index_free (StkDwarfIndex *self);

/* @locations holds one StkSourceLocation, for the outermost function. This gives it its line, and
 * its name if it has none, and appends the inlined functions. */
void stk_dwarf_index_find (StkDwarfIndex *self, guint64 address, GArray *locations);
