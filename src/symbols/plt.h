/* A call into a library passes through a stub that has no symbol. These are names for the stubs
 * through which a binary calls into libraries.
 *
 * A stub is decoded when it is first asked for: its jump gives a slot of the global offset table,
 * and that slot's relocation gives the function. Knows the stubs of bfd, gold, lld and mold for
 * x86-64 and aarch64. Not thread-safe.
 */
#pragma once

#include "symbols/symbol-table.h"

typedef struct _StkPlt StkPlt;

/* Both arguments must outlive the result. */
StkPlt *stk_plt_new (const StkElfFile *file, StkSymbolTable *functions);
void stk_plt_free (StkPlt *self);

gboolean stk_plt_find (StkPlt *self, guint64 address, StkSymbol *symbol);
/* The name of what the loader puts into a slot of the global offset table, or NULL. */
char *stk_plt_dup_slot_name (StkPlt *self, guint64 slot);
