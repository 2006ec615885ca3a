/* An inlined function has no symbol, and its DWARF entry may have only a bare name or a reference
 * to another entry. These follow the references and put the scopes together.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/language.h"

/* Returns the name as a symbol table would give it or, where the compiler left no linker name, with
 * its namespaces and classes. NULL if it has none. Free it with g_free(). */
char *stk_dwarf_dup_function_name (Dwarf_Die *function);

/* Follows an inlined or out-of-line copy to the entry that declares the function. */
Dwarf_Die stk_dwarf_get_declaration (const Dwarf_Die *function);

StkLanguage stk_dwarf_get_language (const Dwarf_Die *function);
