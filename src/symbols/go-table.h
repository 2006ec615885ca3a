/* Functions and lines from the table that Go's runtime needs, which stripping leaves in place.
 *
 * Reads the layout of Go 1.18 and later. Immutable once made, so thread-safe.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"

typedef struct _StkGoTable StkGoTable;

/* Returns the section that holds the table, or NULL. */
const Elf64_Shdr *stk_go_table_find_section (const StkElfFile *file);

/* Returns NULL if @contents, which may be NULL, are no such table. */
StkGoTable *stk_go_table_new (const StkElfFile *file, GBytes *contents);
void stk_go_table_free (StkGoTable *self);

gboolean stk_go_table_find_function (const StkGoTable *self, guint64 address, StkSymbol *symbol);

/* Sets the file and line of @location, which in inlined code are those of the inlined function. */
void stk_go_table_find_line (const StkGoTable *self, guint64 address, StkSourceLocation *location);
