/* A linker's symbols are mangled, versioned and suffixed, so that one function has several and none
 * is readable. This turns them into the names that people know. Thread-safe.
 */
#pragma once

#include "base/language.h"

/* Demangles C++ (with parameters, without return type) and Rust (without hash), and drops symbol
 * versions and the suffixes of compiler-made clones. Any other name is returned as it is.
 * Free the result with g_free(). */
char *stk_demangle (const char *symbol);

gboolean stk_is_mangled (const char *symbol);
/* C++ or Rust if @symbol is mangled. */
StkLanguage stk_get_mangled_language (const char *symbol);
