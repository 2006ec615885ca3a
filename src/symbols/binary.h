/* Naming and unwinding need many tables of a file that may be huge, and may vanish while it is in
 * use. This is an executable or shared library: its identity, its unwind tables and its names.
 *
 * An "offset" is a position in the file, which is how frames are recorded. An "address" is a
 * link-time virtual address, which is what the file's own tables speak of. Look-ups take the
 * offset as it is: for a return address, the caller subtracts one first.
 *
 * Opening reads only the headers, and each table is loaded when it is first needed. A binary holds
 * no descriptor, and goes on working when its file is deleted or replaced. If the file is rewritten
 * in place, what was loaded stays valid and the rest is reported as absent.
 *
 * Every call is thread-safe. Only stk_binary_find() and stk_binary_find_locations() can be slow,
 * and they never hold up the others. Returned strings and bytes live as long as the binary.
 */
#pragma once

#include "symbols/debug-search.h"
#include "symbols/symbol.h"

typedef struct _StkBinary StkBinary;

/* Any field may be NULL, and so may a pointer to the whole. */
typedef struct
{
  const char *build_id; /* in hexadecimal; a file with another one, or none, is refused */
  const char *root;     /* what the path is relative to, such as /proc/PID/root */
  StkDebugSearch *search;
  gboolean lets_go; /* of the file and its debug file, as stk_elf_file_let_go() does */
} StkBinaryOptions;

/* These return NULL with @error set in G_FILE_ERROR or STK_SYMBOLS_ERROR. Anything but a regular
 * file is refused unopened. */
StkBinary *stk_binary_open (const char *path, const StkBinaryOptions *options, GError **error);
StkBinary *stk_binary_open_memory (GBytes *image,
                                   const char *name,
                                   const StkBinaryOptions *options,
                                   GError **error);

/* Opens the vdso of this process, which all 64-bit processes on this kernel share. */
StkBinary *stk_binary_open_vdso (const StkBinaryOptions *options, GError **error);

/**
 * stk_binary_find:
 * @path: where the binary was when it was recorded, perhaps on another machine; a relative path is
 *   tried only in the sysroot and the folders
 * @build_id: (nullable): its build id; without one only the path and the file name can be matched
 *
 * Tries the sysroot, the folders, this machine and debuginfod. Failing the binary itself, its debug
 * file is taken, which gives names but no `.eh_frame`.
 *
 * Returns: (transfer full) (nullable): the binary
 */
StkBinary *stk_binary_find (StkDebugSearch *search,
                            const char *path,
                            const char *build_id,
                            GCancellable *cancellable);

StkBinary *stk_binary_ref (StkBinary *self);
void stk_binary_unref (StkBinary *self);

const char *stk_binary_get_path (StkBinary *self);

/* Returns lower-case hexadecimal, or NULL. */
const char *stk_binary_get_build_id (StkBinary *self);

/* Returns the architecture, as an EM_ constant of <elf.h>. */
guint stk_binary_get_machine (StkBinary *self);

/* Returns the address of the first segment, which some formats count from. */
guint64 stk_binary_get_base_address (StkBinary *self);

gboolean stk_binary_offset_to_address (StkBinary *self, guint64 offset, guint64 *address);
gboolean stk_binary_address_to_offset (StkBinary *self, guint64 address, guint64 *offset);

/* Given an executable mapping of the file, finds what the loader added to every address. */
gboolean stk_binary_get_load_bias (
    StkBinary *self, guint64 map_start, guint64 map_size, guint64 map_offset, guint64 *bias);

const StkUnwindSections *stk_binary_get_unwind_sections (StkBinary *self);

/* Fills in the unwind sections' code for at least 4 KiB on either side of @address. */
void stk_binary_load_code (StkBinary *self, guint64 address);

/* Returns `.debug_frame`, decompressed, from the binary or its debug file on this machine. */
const StkSection *stk_binary_get_debug_frame (StkBinary *self);

/* The quick look-up: symbol tables on this machine, and PLT stubs as `name@plt`. */
gboolean stk_binary_find_function (StkBinary *self, guint64 offset, StkSymbol *symbol);

/* Returns a copy of the code at an offset, or NULL, as for a debug file. */
GBytes *stk_binary_read_code (StkBinary *self, guint64 offset, gsize size);

/* What an instruction refers to: "parse", "parse+0x1c", "cache+0x8", or for a slot of the global
 * offset table what it holds. Returns NULL if that has no name. */
char *stk_binary_describe_address (StkBinary *self, guint64 address);

/* Finds the start and end, as offsets, of the function at @offset: by its symbol, or else by the
 * unwind table, which also has those without a name. */
gboolean stk_binary_find_extent (StkBinary *self, guint64 offset, guint64 *start, guint64 *end);

/* Whether @address is in a segment that the loader maps. */
gboolean stk_binary_contains (StkBinary *self, guint64 address);

/* Finds the variable at an address in data or `.bss`. */
gboolean stk_binary_find_variable (StkBinary *self, guint64 address, StkSymbol *symbol);

/**
 * stk_binary_find_locations:
 * @locations: (element-type StkSourceLocation): replaced by the function and those inlined into it
 *   at @offset, outermost first
 * @cancellable: (nullable): stops a download; what is on this machine is still used
 *
 * The full look-up, for a worker thread. The first call loads the debug information, and may
 * download it. Where stk_binary_find_function() gives a name, the outermost function has that name.
 *
 * Returns: whether anything is known of @offset
 */
gboolean stk_binary_find_locations (StkBinary *self,
                                    guint64 offset,
                                    GArray *locations,
                                    GCancellable *cancellable);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkBinary, stk_binary_unref)
