/* A stripped Go program has no symbol table or DWARF, but its runtime's own tables still have every
 * function, line and inlined call. The strings last as long as the table's bytes.
 */
#pragma once

#include "symbols/elf-file.h"
#include "symbols/symbol.h"

typedef struct _StkGoLines StkGoLines;

gboolean stk_go_is_program (const char *path);
/* The same for what a running process executes. */
gboolean stk_go_is_process (pid_t pid);

/* Returns NULL if @file is not a Go program. */
const Elf64_Shdr *stk_go_find_table_section (const StkElfFile *file);
/* Returns a copy of the table that has the address of the code, or NULL. */
GBytes *stk_go_read_table (const StkElfFile *file);

/* @table may be empty. Thread-safe. */
gboolean stk_go_symbols_find_function (const StkSection *table, guint64 address, StkSymbol *symbol);

/* @table may be empty, and must outlive the result. */
StkGoLines *stk_go_lines_new (const StkElfFile *file, const StkSection *table);
void stk_go_lines_free (StkGoLines *self);
/* @locations has the outermost function. Gives that its place, and appends those inlined into it.
 */
void stk_go_lines_find (StkGoLines *self, guint64 address, GArray *locations);
