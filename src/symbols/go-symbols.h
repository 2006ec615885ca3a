/* A stripped Go program has no symbol table or DWARF, but its runtime's own table still has every
 * function and line. Thread-safe; the strings last as long as the table's bytes.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"

/* @table may be empty. */
gboolean stk_go_symbols_find_function (const StkElfFile *file,
                                       const StkSection *table,
                                       guint64 address,
                                       StkSymbol *symbol);

/* Sets the definition, file and line of @location. In inlined code the last two are those of the
 * inlined function. */
void stk_go_symbols_find_line (const StkElfFile *file,
                               const StkSection *table,
                               guint64 address,
                               StkSourceLocation *location);
