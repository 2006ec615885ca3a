#include "config.h"

#include "symbols/elf-file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/large.h"
#include "base/mapping-guard.h"
#include "symbols/build-id.h"
#include "symbols/decompress.h"
#include "symbols/symbol.h"
#include "symbols/unaligned.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define NATIVE_BYTE_ORDER (G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)
/* The unwinder reads few instructions, so long code is copied only if its path may not last. */
#define MAX_CODE_TO_COPY (4 << 20)
#define MAX_NOTES_SIZE (1 << 20)
/* Deflate cannot do better, and real debug information compresses about five times. */
#define MAX_COMPRESSION_RATIO 1032

typedef struct
{
  guint type; /* an ELFCOMPRESS_ constant, or 0 */
  guint header_size;
  guint64 size;
} Compression;

GQuark
stk_symbols_error_quark (void)
{
  return g_quark_from_static_string ("stk-symbols-error-quark");
}

static void
set_system_error (GError **error, const char *path)
{
  int code = errno;

  g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (code), _ ("Cannot read “%s”: %s"),
               path, g_strerror (code));
}

static void
set_not_elf_error (GError **error, const char *path)
{
  g_set_error (error, STK_SYMBOLS_ERROR, STK_SYMBOLS_ERROR_NOT_ELF,
               _ ("“%s” is not an executable, a library or a debug file"), path);
}

int
stk_open_regular_file (const char *path, GError **error)
{
  struct stat status;
  int fd;

  g_return_val_if_fail (path != NULL, -1);

  /* Merely opening a device can have effects, so look first. */
  if (stat (path, &status) == 0 && !S_ISREG (status.st_mode))
    {
      set_not_elf_error (error, path);
      return -1;
    }

  fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0)
    set_system_error (error, path);
  return fd;
}

/* What a fault has filled with zeros would not fault again, so one fault ends all reading. */
static gboolean
copy_from_mapping (const StkElfFile *self, guint8 *to, guint64 offset, gsize size)
{
  gint *has_shrunk = (gint *) &self->has_shrunk;
  guint n_faults = stk_guard_mappings ();

  if (size > 0)
    memcpy (to, self->contents + offset, size);
  if (stk_guard_mappings () != n_faults)
    g_atomic_int_set (has_shrunk, TRUE);
  return !g_atomic_int_get (has_shrunk);
}

gboolean
stk_elf_file_read (const StkElfFile *self, guint64 offset, void *buffer, gsize size)
{
  guint8 first_bytes[sizeof self->first_bytes];
  gsize n_first = MIN (self->size, sizeof first_bytes);

  if (!stk_range_fits (offset, size, self->size))
    return FALSE;

  if (self->copy != NULL)
    return stk_file_copy_read (self->copy, offset, buffer, size);
  return copy_from_mapping (self, buffer, offset, size)
         && copy_from_mapping (self, first_bytes, 0, n_first)
         && memcmp (first_bytes, self->first_bytes, n_first) == 0;
}

static guint8 *
allocate_terminated (guint64 size)
{
  guint8 *buffer = size < G_MAXSSIZE ? stk_advise_large (g_try_malloc (size + 1)) : NULL;

  if (buffer != NULL)
    buffer[size] = '\0';
  return buffer;
}

GBytes *
stk_elf_file_read_bytes (const StkElfFile *self, guint64 offset, guint64 size)
{
  g_autofree guint8 *buffer = size <= self->size ? allocate_terminated (size) : NULL;

  if (buffer == NULL || !stk_elf_file_read (self, offset, buffer, size))
    return NULL;
  return g_bytes_new_take (g_steal_pointer (&buffer), size);
}

const char *
stk_elf_get_string (GBytes *table, guint64 offset)
{
  gsize size = 0;
  const char *strings = table != NULL ? g_bytes_get_data (table, &size) : NULL;

  return offset < size ? strings + offset : "";
}

static gboolean
has_contents (const Elf64_Shdr *section)
{
  return section->sh_type != SHT_NOBITS && section->sh_size > 0;
}

const Elf64_Shdr *
stk_elf_file_find_section (const StkElfFile *self, const char *name)
{
  for (guint i = 0; i < self->n_sections; i++)
    {
      const char *found = stk_elf_get_string (self->section_names, self->sections[i].sh_name);

      if (has_contents (&self->sections[i])
          && (g_str_equal (found, name)
              || (g_str_has_prefix (found, ".zdebug_") && g_str_equal (found + 2, name + 1))))
        return &self->sections[i];
    }
  return NULL;
}

const Elf64_Shdr *
stk_elf_file_find_section_of_type (const StkElfFile *self, guint type)
{
  for (guint i = 0; i < self->n_sections; i++)
    if (self->sections[i].sh_type == type && has_contents (&self->sections[i]))
      return &self->sections[i];
  return NULL;
}

const Elf64_Shdr *
stk_elf_file_get_linked (const StkElfFile *self, const Elf64_Shdr *section)
{
  if (section == NULL || section->sh_link == 0 || section->sh_link >= self->n_sections)
    return NULL;
  return &self->sections[section->sh_link];
}

static gboolean
get_compression (const StkElfFile *self, const Elf64_Shdr *section, Compression *compression)
{
  union
  {
    Elf32_Chdr narrow;
    Elf64_Chdr wide;
    guint8 gnu[12];
  } header;

  if (section == NULL || !has_contents (section)
      || !stk_range_fits (section->sh_offset, section->sh_size, self->size))
    return FALSE;

  *compression = (Compression){ .size = section->sh_size };
  if (section->sh_flags & SHF_COMPRESSED)
    compression->header_size = self->is_64_bit ? sizeof header.wide : sizeof header.narrow;
  else if (g_str_has_prefix (stk_elf_get_string (self->section_names, section->sh_name), ".zdebug"))
    compression->header_size = sizeof header.gnu;
  else
    return TRUE;

  if (section->sh_size < compression->header_size
      || !stk_elf_file_read (self, section->sh_offset, &header, compression->header_size))
    return FALSE;

  if (section->sh_flags & SHF_COMPRESSED)
    {
      compression->type = header.narrow.ch_type;
      compression->size = self->is_64_bit ? header.wide.ch_size : header.narrow.ch_size;
    }
  else
    {
      compression->type = ELFCOMPRESS_ZLIB;
      compression->size = GUINT64_FROM_BE (stk_load_u64 (header.gnu + strlen ("ZLIB")));
    }

  return (compression->type == ELFCOMPRESS_ZLIB || compression->type == ELFCOMPRESS_ZSTD)
         && compression->size / MAX_COMPRESSION_RATIO <= section->sh_size;
}

guint64
stk_elf_file_get_section_size (const StkElfFile *self, const Elf64_Shdr *section)
{
  Compression compression;

  return get_compression (self, section, &compression) ? compression.size : 0;
}

gboolean
stk_elf_file_copy_section (const StkElfFile *self,
                           const Elf64_Shdr *section,
                           void *buffer,
                           gsize size)
{
  g_autoptr (GBytes) packed = NULL;
  Compression compression;

  if (!get_compression (self, section, &compression) || compression.size != size)
    return FALSE;
  if (compression.type == 0)
    return stk_elf_file_read (self, section->sh_offset, buffer, size);

  packed = stk_elf_file_read_bytes (self, section->sh_offset + compression.header_size,
                                    section->sh_size - compression.header_size);
  if (packed == NULL)
    return FALSE;

  return (compression.type == ELFCOMPRESS_ZLIB ? stk_decompress_zlib : stk_decompress_zstd) (
      g_bytes_get_data (packed, NULL), g_bytes_get_size (packed), buffer, size);
}

GBytes *
stk_elf_file_read_section (const StkElfFile *self, const Elf64_Shdr *section)
{
  guint64 size = stk_elf_file_get_section_size (self, section);
  g_autofree guint8 *buffer = size > 0 ? allocate_terminated (size) : NULL;

  if (buffer == NULL || !stk_elf_file_copy_section (self, section, buffer, size))
    return NULL;
  return g_bytes_new_take (g_steal_pointer (&buffer), size);
}

gboolean
stk_elf_file_is_debug_only (const StkElfFile *self)
{
  for (guint i = 0; i < self->n_sections; i++)
    if (self->sections[i].sh_flags & SHF_EXECINSTR)
      return self->sections[i].sh_type == SHT_NOBITS;
  return FALSE;
}

char *
stk_elf_notes_dup_build_id (const guint8 *notes, gsize size, guint alignment)
{
  guint64 mask = alignment == 8 ? 7 : 3;
  guint64 position = 0;
  Elf64_Nhdr note;

  while (stk_range_fits (position, sizeof note, size))
    {
      guint64 name = position + sizeof note;
      guint64 description;

      memcpy (&note, notes + position, sizeof note);
      description = (name + note.n_namesz + mask) & ~mask;
      if (!stk_range_fits (description, note.n_descsz, size))
        break;
      if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz > 0 && note.n_namesz == sizeof "GNU"
          && memcmp (notes + name, "GNU", sizeof "GNU") == 0)
        return stk_build_id_from_bytes (notes + description, note.n_descsz);
      position = (description + note.n_descsz + mask) & ~mask;
    }
  return NULL;
}

static void
look_for_build_id (StkElfFile *self, guint64 offset, guint64 size, guint alignment)
{
  g_autoptr (GBytes) notes = NULL;

  if (self->build_id == NULL && size <= MAX_NOTES_SIZE
      && (notes = stk_elf_file_read_bytes (self, offset, size)) != NULL)
    self->build_id = stk_elf_notes_dup_build_id (g_bytes_get_data (notes, NULL), size, alignment);
}

static gboolean
read_header (StkElfFile *self)
{
  const guint8 *ident = self->first_bytes;
  Elf32_Ehdr narrow;

  if (memcmp (ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != NATIVE_BYTE_ORDER)
    return FALSE;

  self->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
  if (self->is_64_bit)
    {
      memcpy (&self->header, ident, sizeof self->header);
      return TRUE;
    }

  memcpy (&narrow, ident, sizeof narrow);
  self->header = (Elf64_Ehdr){
    .e_type = narrow.e_type,
    .e_machine = narrow.e_machine,
    .e_entry = narrow.e_entry,
    .e_phoff = narrow.e_phoff,
    .e_shoff = narrow.e_shoff,
    .e_phnum = narrow.e_phnum,
    .e_shnum = narrow.e_shnum,
    .e_shstrndx = narrow.e_shstrndx,
  };
  return ident[EI_CLASS] == ELFCLASS32;
}

static gpointer
read_table (StkElfFile *self, guint64 offset, guint count, gsize entry_size)
{
  GBytes *table = offset != 0 ? stk_elf_file_read_bytes (self, offset, count * entry_size) : NULL;
  gsize size;

  return table != NULL ? g_bytes_unref_to_data (table, &size) : NULL;
}

static Elf64_Phdr *
read_segments (StkElfFile *self, guint count)
{
  g_autofree Elf32_Phdr *narrow = NULL;
  Elf64_Phdr *wide;

  if (self->is_64_bit)
    return read_table (self, self->header.e_phoff, count, sizeof *wide);
  if ((narrow = read_table (self, self->header.e_phoff, count, sizeof *narrow)) == NULL)
    return NULL;

  wide = g_new (Elf64_Phdr, count);
  for (guint i = 0; i < count; i++)
    {
      const Elf32_Phdr *p = &narrow[i];

      wide[i] = (Elf64_Phdr){ p->p_type,  p->p_flags,  p->p_offset, p->p_vaddr,
                              p->p_paddr, p->p_filesz, p->p_memsz,  p->p_align };
    }
  return wide;
}

static Elf64_Shdr *
read_sections (StkElfFile *self, guint count)
{
  g_autofree Elf32_Shdr *narrow = NULL;
  Elf64_Shdr *wide;

  if (self->is_64_bit)
    return read_table (self, self->header.e_shoff, count, sizeof *wide);
  if ((narrow = read_table (self, self->header.e_shoff, count, sizeof *narrow)) == NULL)
    return NULL;

  wide = g_new (Elf64_Shdr, count);
  for (guint i = 0; i < count; i++)
    {
      const Elf32_Shdr *s = &narrow[i];

      wide[i] = (Elf64_Shdr){ s->sh_name, s->sh_type, s->sh_flags, s->sh_addr,      s->sh_offset,
                              s->sh_size, s->sh_link, s->sh_info,  s->sh_addralign, s->sh_entsize };
    }
  return wide;
}

/* A program runs without section headers, so missing or damaged ones are no error. */
static gboolean
read_layout (StkElfFile *self)
{
  if (!read_header (self))
    return FALSE;

  self->segments = read_segments (self, self->header.e_phnum);
  self->n_segments = self->segments != NULL ? self->header.e_phnum : 0;
  self->sections = read_sections (self, self->header.e_shnum);
  self->n_sections = self->sections != NULL ? self->header.e_shnum : 0;
  if (self->header.e_shstrndx < self->n_sections)
    self->section_names =
        stk_elf_file_read_section (self, &self->sections[self->header.e_shstrndx]);

  for (guint i = 0; i < self->n_sections; i++)
    if (self->sections[i].sh_type == SHT_NOTE)
      look_for_build_id (self, self->sections[i].sh_offset, self->sections[i].sh_size,
                         self->sections[i].sh_addralign);
  for (guint i = 0; i < self->n_segments; i++)
    if (self->segments[i].p_type == PT_NOTE)
      look_for_build_id (self, self->segments[i].p_offset, self->segments[i].p_filesz,
                         self->segments[i].p_align);

  return self->n_segments > 0 || self->n_sections > 0;
}

/* Takes over the mapping at @contents, or a reference to the @image that holds them. */
static StkElfFile *
open_contents (const guint8 *contents, gsize size, GBytes *image, const char *path, GError **error)
{
  g_autoptr (StkElfFile) self = g_new0 (StkElfFile, 1);

  self->path = g_strdup (path);
  self->contents = contents;
  self->size = size;
  self->image = image;

  if (size < sizeof (Elf64_Ehdr)
      || !copy_from_mapping (self, self->first_bytes, 0, MIN (size, sizeof self->first_bytes))
      || !read_layout (self))
    {
      set_not_elf_error (error, path);
      return NULL;
    }
  return g_steal_pointer (&self);
}

StkElfFile *
stk_elf_file_open_memory (GBytes *image, const char *name, GError **error)
{
  g_return_val_if_fail (image != NULL && name != NULL, NULL);

  return open_contents (g_bytes_get_data (image, NULL), g_bytes_get_size (image),
                        g_bytes_ref (image), name, error);
}

StkElfFile *
stk_elf_file_open_fd (int fd, const char *path, GError **error)
{
  struct stat status;
  StkElfFile *self;
  void *contents;

  g_return_val_if_fail (fd >= 0 && path != NULL, NULL);

  if (fstat (fd, &status) < 0 || !S_ISREG (status.st_mode) || status.st_size == 0)
    {
      set_not_elf_error (error, path);
      return NULL;
    }

  contents = mmap (NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (contents == MAP_FAILED)
    {
      set_system_error (error, path);
      return NULL;
    }
  if ((self = open_contents (contents, status.st_size, NULL, path, error)) != NULL)
    self->status = status;
  return self;
}

StkElfFile *
stk_elf_file_open (const char *path, GError **error)
{
  int fd = stk_open_regular_file (path, error);
  StkElfFile *self;

  if (fd < 0)
    return NULL;
  self = stk_elf_file_open_fd (fd, path, error);
  close (fd);
  return self;
}

/* Packages' files are deleted only by an upgrade, and their file system is never unmounted. */
static gboolean
is_packaged (const StkElfFile *self)
{
  struct stat system;

  return g_regex_match_simple ("^/(usr/)?(s?bin|lib[^/]*)/", self->path, 0, 0)
         && stat ("/usr", &system) == 0 && system.st_dev == self->status.st_dev;
}

static void
copy_part (const StkElfFile *self, StkFileCopy *copy, guint64 offset, guint64 size)
{
  GBytes *bytes =
      stk_file_copy_has_room (copy, size) ? stk_elf_file_read_bytes (self, offset, size) : NULL;

  if (bytes != NULL)
    stk_file_copy_add (copy, offset, bytes);
}

static void
copy_sections (const StkElfFile *self, StkFileCopy *copy, const char *pattern)
{
  g_autoptr (GRegex) regex = g_regex_new (pattern, G_REGEX_RAW, 0, NULL);

  for (const Elf64_Shdr *s = self->sections; s < self->sections + self->n_sections; s++)
    if (has_contents (s)
        && g_regex_match (regex, stk_elf_get_string (self->section_names, s->sh_name), 0, NULL))
      copy_part (self, copy, s->sh_offset, s->sh_size);
}

void
stk_elf_file_let_go (StkElfFile *self)
{
  gboolean is_fleeting = g_str_has_prefix (self->path, "/proc/");
  StkFileCopy *copy;

  if (self->image != NULL || self->copy != NULL || is_packaged (self))
    return;

  /* The most useful parts come first, as there may not be room for all. */
  copy = stk_file_copy_new (self->path, &self->status);
  copy_sections (self, copy, "(sym|str)tab$|^.(dyn|eh_frame|gnu_debug|rela?.plt|plt)|gopclntab");
  for (const Elf64_Phdr *s = self->segments; s < self->segments + self->n_segments; s++)
    if (s->p_type == PT_LOAD && (self->n_sections == 0 || (s->p_flags & PF_X))
        && (is_fleeting || s->p_filesz <= MAX_CODE_TO_COPY))
      copy_part (self, copy, s->p_offset, s->p_filesz);
  copy_sections (self, copy, "^.(z?debug_(?!loc|mac|pub|gnu_pub|names)|rela?.dyn)");

  munmap ((void *) self->contents, self->size);
  self->contents = NULL;
  self->copy = copy;
}

void
stk_elf_file_free (StkElfFile *self)
{
  if (self == NULL)
    return;

  if (self->copy != NULL)
    stk_file_copy_free (self->copy);
  else if (self->image != NULL)
    g_bytes_unref (self->image);
  else
    munmap ((void *) self->contents, self->size);
  g_clear_pointer (&self->section_names, g_bytes_unref);
  g_free (self->sections);
  g_free (self->segments);
  g_free (self->build_id);
  g_free (self->path);
  g_free (self);
}
