/* An ELF file may be damaged, and a build may shorten or rewrite it while it is read. This gives
 * checked access to one of either class, in this machine's byte order.
 *
 * The file is mapped, which keeps its contents without a descriptor, and is only ever copied out
 * of. After each copy the file's first bytes, which hold its layout and build id, are compared with
 * what they were. Thread-safe.
 */
#pragma once

#include <elf.h>
#include <glib.h>

#include "symbols/file-copy.h"

typedef struct
{
  char *path;
  char *build_id; /* or NULL */
  guint64 size;
  gboolean is_64_bit;
  Elf64_Ehdr header;
  Elf64_Phdr *segments;
  guint n_segments;
  Elf64_Shdr *sections;
  guint n_sections;

  /*< private >*/
  const guint8 *contents;
  GBytes *image;     /* owns the contents, unless they are mapped */
  StkFileCopy *copy; /* in place of the contents, once it has let go */
  struct stat status;
  gint has_shrunk; /* atomic */
  GBytes *section_names;
  guint8 first_bytes[1024];
} StkElfFile;

/* Opens @path for reading if it is a regular file, without blocking. Returns -1 otherwise. */
int stk_open_regular_file (const char *path, GError **error);

StkElfFile *stk_elf_file_open (const char *path, GError **error);
StkElfFile *stk_elf_file_open_fd (int fd, const char *path, GError **error);
StkElfFile *stk_elf_file_open_memory (GBytes *image, const char *name, GError **error);
void stk_elf_file_free (StkElfFile *self);

/* Trades the mapping for a copy of what naming and unwinding need; see file-copy.h. The system's
 * own files stay mapped. Call it before other threads get @self.
 */
void stk_elf_file_let_go (StkElfFile *self);

gboolean stk_elf_file_read (const StkElfFile *self, guint64 offset, void *buffer, gsize size);

/* Returns a copy that is followed by an uncounted NUL, or NULL. */
GBytes *stk_elf_file_read_bytes (const StkElfFile *self, guint64 offset, guint64 size);

/* Finds a section that has contents in this file. `.debug_x` also finds `.zdebug_x`. */
const Elf64_Shdr *stk_elf_file_find_section (const StkElfFile *self, const char *name);
const Elf64_Shdr *stk_elf_file_find_section_of_type (const StkElfFile *self, guint type);

/* Returns the section that @section links to, or NULL. */
const Elf64_Shdr *stk_elf_file_get_linked (const StkElfFile *self, const Elf64_Shdr *section);

/* These give a section's contents after decompression. The size is 0, and the bytes are NULL, if
 * @section is NULL or damaged. The bytes are followed by an uncounted NUL. */
guint64 stk_elf_file_get_section_size (const StkElfFile *self, const Elf64_Shdr *section);
gboolean stk_elf_file_copy_section (const StkElfFile *self,
                                    const Elf64_Shdr *section,
                                    void *buffer,
                                    gsize size);
GBytes *stk_elf_file_read_section (const StkElfFile *self, const Elf64_Shdr *section);

/* Whether this holds only the debug information of a binary, and none of its code. */
gboolean stk_elf_file_is_debug_only (const StkElfFile *self);

/* Returns the string at @offset of a table read by stk_elf_file_read_section(), or "". */
const char *stk_elf_get_string (GBytes *table, guint64 offset);

/* Returns the GNU build id among ELF notes in hexadecimal, or NULL. */
char *stk_elf_notes_dup_build_id (const guint8 *notes, gsize size, guint alignment);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkElfFile, stk_elf_file_free)
