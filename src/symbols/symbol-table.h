/* The functions or the variables of a binary, by address.
 *
 * Loading copies and sorts the entries of its ELF symbol tables. Choosing among aliases and
 * demangling wait until an address is asked for. Not thread-safe.
 */
#pragma once

#include "symbols/binary.h"
#include "symbols/elf-file.h"

typedef enum
{
  STK_SYMBOL_TABLE_FUNCTIONS,
  STK_SYMBOL_TABLE_VARIABLES,
} StkSymbolTableKind;

typedef struct _StkSymbolTable StkSymbolTable;

/* Reads the tables of @file, its MiniDebugInfo and @debug_file, which may be NULL. @eh_frame_hdr,
 * which may be empty, tells where symbols without a size end, and must outlive the table. */
StkSymbolTable *stk_symbol_table_new (StkSymbolTableKind kind,
                                      const StkElfFile *file,
                                      const StkElfFile *debug_file,
                                      const StkSection *eh_frame_hdr);
void stk_symbol_table_free (StkSymbolTable *self);

gboolean stk_symbol_table_find (StkSymbolTable *self, guint64 address, StkSymbol *symbol);
