/* Names for kernel addresses, from text in the format of /proc/kallsyms.
 *
 * The kernel takes tens of milliseconds to print that file, so it is read only as far as the
 * addresses asked for need. Every call is thread-safe; names live as long as the table.
 */
#pragma once

#include "symbols/binary.h"

typedef struct _StkKernelSymbols StkKernelSymbols;

/* Reads nothing yet. @path is in the kernel's own order; NULL means the running kernel. */
StkKernelSymbols *stk_kernel_symbols_new (const char *path);

/* Takes lines in any order, as other profilers' captures hold them. */
StkKernelSymbols *stk_kernel_symbols_new_from_text (GBytes *text);

void stk_kernel_symbols_free (StkKernelSymbols *self);

/* For addresses from another boot, when the modules lay elsewhere. */
void stk_kernel_symbols_ignore_modules (StkKernelSymbols *self);

/* Names the function at @address. @module (optional) receives its kernel module, or NULL. Fails
 * for every address if the kernel hides addresses from this user. */
gboolean stk_kernel_symbols_find_function (StkKernelSymbols *self,
                                           guint64 address,
                                           StkSymbol *symbol,
                                           const char **module);

gboolean
stk_kernel_symbols_find_variable (StkKernelSymbols *self, guint64 address, StkSymbol *symbol);

/* Returns the address of a symbol such as `_text`, or 0. */
guint64 stk_kernel_symbols_get_address (StkKernelSymbols *self, const char *name);

/* Returns the build id of the running kernel in hexadecimal, or NULL. Free it with g_free(). */
char *stk_kernel_dup_build_id (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkKernelSymbols, stk_kernel_symbols_free)
