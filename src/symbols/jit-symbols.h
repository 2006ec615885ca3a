/* Generated code is in no file, so only its runtime can say what it is. These are names for one
 * process's generated code, from `perf-PID.map` and jitdump files.
 *
 * Both files grow while the process runs, so each read takes up where the last one stopped. Code
 * is replaced at the same address, so a look-up has a time. Not thread-safe; holds no descriptor.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#define STK_ANY_OWNER ((uid_t) -1)

typedef struct _StkJitSymbols StkJitSymbols;

typedef struct
{
  const char *name;
  const char *file; /* or NULL */
  guint line;       /* where the function starts, or 0 */
  guint64 start;
  guint64 size;
  gint64 time_ns; /* from when it may have been there */
} StkJitSymbol;

StkJitSymbols *stk_jit_symbols_new (void);
void stk_jit_symbols_free (StkJitSymbols *self);

/* These read what was appended since the last call and return the number of new symbols. The files
 * lie in shared folders, so links, special files and files of anyone but @owner are ignored.
 *
 * A perf map has no times: its new lines count from the @now_ns of the call before. */
guint
stk_jit_symbols_read_perf_map (StkJitSymbols *self, const char *path, uid_t owner, gint64 now_ns);
guint stk_jit_symbols_read_jitdump (StkJitSymbols *self, const char *path, uid_t owner);

/* Copies @symbol, which has no file. */
void stk_jit_symbols_add (StkJitSymbols *self, const StkJitSymbol *symbol);

/* Returns the code that was at @address at @time_ns or, as runtimes may write late, the first to
 * be there afterwards; else NULL. The result lives as long as @self. */
const StkJitSymbol *stk_jit_symbols_find (StkJitSymbols *self, guint64 address, gint64 time_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkJitSymbols, stk_jit_symbols_free)
