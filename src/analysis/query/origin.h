/* A finding should name code that its reader can change, and a view should be able to hide the
 * rest. So each function is the user's, a library's, the runtime's or the kernel's.
 *
 * That is decided once for a profile. What the source stated comes first, then the module, then the
 * folders in which the function's language keeps its standard library and its packages. A name
 * decides only where there is no source path, and within its language: a C++ `namespace core` is
 * not Rust's. A program that was installed as a package is the user's when it is what they ran.
 */
#pragma once

#include "profile/profile.h"

typedef struct
{
  StkStringId file; /* that defines it, or else that its lines are in; or 0 */
  guint8 language;  /* StkLanguage */
  guint8 origin;    /* StkOrigin; never unknown */
} StkProvenance;

/* One for each function. They last as long as the profile. */
const StkProvenance *stk_provenances_get (const StkProfile *profile);

/* The same for one function. The file is empty if it is unknown. */
const char *stk_function_get_file (const StkProfile *profile, StkFunctionId function);
StkLanguage stk_function_get_language (const StkProfile *profile, StkFunctionId function);
StkOrigin stk_function_get_origin (const StkProfile *profile, StkFunctionId function);

/* For scripts: "user", "library", "runtime" or "kernel". */
const char *stk_origin_get_name (StkOrigin origin);

/* The library that a function is part of: its package; "stdlib" for its language's standard
 * library, unless that is a binary of its own; or else the name of its module, which may be empty.
 */
char *stk_function_dup_library (const StkProfile *profile, StkFunctionId function);
/* Whether @library is @wanted, or that and an ending such as ".so.1". */
gboolean stk_library_is (const char *library, const char *wanted);

/* Whether a module is the C or C++ runtime, an allocator or the loader. */
gboolean stk_module_is_runtime (const StkProfile *profile, StkModuleId module);
/* Whether it is an interpreter or a virtual machine. */
gboolean stk_module_is_interpreter (const StkProfile *profile, StkModuleId module);
