/* lockstat's -N: names for the locks and callers that have none, from an ELF or kallsyms file. */
#pragma once

#include "profile/profile.h"

typedef struct _StkSymbolFile StkSymbolFile;

StkSymbolFile *stk_symbol_file_open (const char *path, GError **error);
void stk_symbol_file_free (StkSymbolFile *self);

/* A copy of @profile with the names added. An ELF file must have the build id of a module in it. */
StkProfile *stk_symbol_file_apply (StkSymbolFile *self, const StkProfile *profile);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSymbolFile, stk_symbol_file_free)
