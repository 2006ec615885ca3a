/* A binary may have a million symbols, of which a profile needs a few hundred. These are the
 * functions or the variables of a binary, by address.
 *
 * Loading copies and sorts the entries of its ELF symbol tables. Choosing among aliases and
 * demangling wait until an address is asked for. Not thread-safe, except that one thread may call
 * stk_symbol_table_find_file() beside another that finds symbols.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"
#include "unwind/load.h"

typedef enum
{
  STK_SYMBOL_TABLE_FUNCTIONS,
  STK_SYMBOL_TABLE_VARIABLES,
} StkSymbolTableKind;

typedef struct _StkSymbolTable StkSymbolTable;

/* Reads the tables of @file, its MiniDebugInfo and @debug_file, which may be NULL. @unwind_tables
 * tell where functions without a size end, and must outlive the table. */
StkSymbolTable *stk_symbol_table_new (StkSymbolTableKind kind,
                                      const StkElfFile *file,
                                      const StkElfFile *debug_file,
                                      const StkUnwindModule *unwind_tables);
void stk_symbol_table_free (StkSymbolTable *self);

gboolean stk_symbol_table_find (StkSymbolTable *self, guint64 address, StkSymbol *symbol);

/* Without debug information, only the source file that the table lists above a static function
 * tells it from others of its name. Returns that file if there are such others, and else NULL. */
const char *stk_symbol_table_find_file (StkSymbolTable *self, guint64 address);
