#include "symbols/kernel-symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/search.h"
#include "symbols/demangle.h"
#include "symbols/elf-file.h"

#define BLOCK_SIZE (1 << 20)
#define READ_SIZE 65536
/* What the last symbol of the kernel or of a module is taken to cover. */
#define LAST_SYMBOL_SIZE 4096
/* Some kernels start with per-CPU offsets, but not with this many zeros. */
#define MAX_LEADING_ZEROS 64

typedef struct
{
  guint64 address;
  const char *name;
  const char *module;
  char type;
} Entry;

struct _StkKernelSymbols
{
  GMutex lock;
  char *path;        /* until it is opened */
  int fd;            /* until it has been read to its end */
  GPtrArray *blocks; /* of text, which is parsed in place */
  char *unparsed;
  gsize n_unparsed;
  gsize room;          /* after that, in the last block */
  GStringChunk *names; /* of modules, and those that were asked for */
  GArray *entries;
  gboolean is_sorted;
  guint n_zeros;
  gboolean ignores_modules;
};

StkKernelSymbols *
stk_kernel_symbols_new (const char *path)
{
  StkKernelSymbols *self = g_new0 (StkKernelSymbols, 1);

  g_mutex_init (&self->lock);
  self->path = g_strdup (path != NULL ? path : "/proc/kallsyms");
  self->fd = -1;
  self->blocks = g_ptr_array_new_with_free_func (g_free);
  self->names = g_string_chunk_new (4096);
  self->entries = g_array_sized_new (FALSE, FALSE, sizeof (Entry), 1 << 17);
  self->is_sorted = TRUE;
  return self;
}

void
stk_kernel_symbols_free (StkKernelSymbols *self)
{
  if (self == NULL)
    return;

  if (self->fd >= 0)
    close (self->fd);
  g_array_unref (self->entries);
  g_string_chunk_free (self->names);
  g_ptr_array_unref (self->blocks);
  g_free (self->path);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static const Entry *
get_entry (StkKernelSymbols *self, guint index)
{
  return &g_array_index (self->entries, Entry, index);
}

static inline gboolean
is_hex_digit (char c)
{
  return (guint) (c - '0') < 10 || (guint) ((c | 0x20) - 'a') < 6;
}

/* ADDRESS TYPE NAME [MODULE] */
static void
parse_line (StkKernelSymbols *self, char *line, char *end)
{
  Entry entry = { 0 };
  char *module;

  end -= end > line && end[-1] == '\r';
  *end = '\0';
  for (; is_hex_digit (*line); line++)
    entry.address = entry.address << 4 | ((*line & 15) + 9 * (*line >> 6));
  if (end - line < 4 || line[0] != ' ' || line[2] != ' ')
    return;

  entry.type = line[1];
  entry.name = line + 3;
  self->n_zeros += entry.address == 0;
  if (entry.address == 0 || entry.type == 'a' || entry.type == 'A')
    return;

  if (end[-1] == ']' && (module = strchr (line + 3, '[')) != NULL)
    {
      module[-1] = end[-1] = '\0';
      entry.module = g_string_chunk_insert_const (self->names, module + 1);
    }

  if (self->entries->len > 0 && entry.address < get_entry (self, self->entries->len - 1)->address)
    self->is_sorted = FALSE;
  g_array_append_val (self->entries, entry);
}

/* Returns where the next @size bytes of text go. One more will fit, to end the last line. */
static char *
reserve_text (StkKernelSymbols *self, gsize size)
{
  if (self->room <= size)
    {
      char *block = g_malloc (self->n_unparsed + (self->room = MAX (size + 1, BLOCK_SIZE)));

      if (self->n_unparsed > 0)
        memcpy (block, self->unparsed, self->n_unparsed);
      g_ptr_array_add (self->blocks, self->unparsed = block);
    }
  return self->unparsed + self->n_unparsed;
}

static void
parse_text (StkKernelSymbols *self, gsize n_added)
{
  char *line = self->unparsed;
  char *end = line + self->n_unparsed + n_added;

  for (char *newline; (newline = memchr (line, '\n', end - line)) != NULL; line = newline + 1)
    parse_line (self, line, newline);

  self->room -= n_added;
  self->unparsed = line;
  self->n_unparsed = end - line;
}

static void
finish_parsing (StkKernelSymbols *self)
{
  *reserve_text (self, 0) = '\n';
  parse_text (self, 1);
  if (!self->is_sorted)
    g_array_sort (self->entries, stk_compare_starts);
  self->is_sorted = TRUE;
}

StkKernelSymbols *
stk_kernel_symbols_new_from_text (GBytes *text)
{
  StkKernelSymbols *self = stk_kernel_symbols_new (NULL);
  gsize size = g_bytes_get_size (text);

  g_clear_pointer (&self->path, g_free);
  if (size > 0)
    {
      memcpy (reserve_text (self, size), g_bytes_get_data (text, NULL), size);
      parse_text (self, size);
    }
  finish_parsing (self);
  return self;
}

/* Returns FALSE at the end of the file. */
static gboolean
read_more (StkKernelSymbols *self)
{
  gssize size;

  if (self->path != NULL)
    self->fd = stk_open_regular_file (self->path, NULL);
  g_clear_pointer (&self->path, g_free);
  if (self->fd < 0)
    return FALSE;

  size = read (self->fd, reserve_text (self, READ_SIZE), READ_SIZE);
  if (size > 0)
    parse_text (self, size);
  if (size <= 0 || self->n_unparsed > READ_SIZE
      || (self->entries->len == 0 && self->n_zeros > MAX_LEADING_ZEROS))
    {
      close (self->fd);
      self->fd = -1;
      finish_parsing (self);
    }
  return TRUE;
}

/* The kernel's own symbols come first and in order. Those of modules follow in any order. */
static gboolean
has_read_around (StkKernelSymbols *self, guint64 address)
{
  const Entry *last = self->entries->len > 0 ? get_entry (self, self->entries->len - 1) : NULL;

  return last != NULL && self->is_sorted && last->module == NULL && last->address > address
         && get_entry (self, 0)->address <= address;
}

static gboolean
is_code (const Entry *entry)
{
  return strchr ("tTwW", entry->type) != NULL;
}

static gboolean
marks_end_of_code (const Entry *entry)
{
  return g_str_equal (entry->name, "_etext") || g_str_equal (entry->name, "_einittext");
}

/* Lower is better. Markers such as `__sched_text_start` share an address with a real function.
 * Among the rest the last is taken, as perf does, which is `__x64_sys_x` for a system call. */
static guint
rank_alias (const Entry *entry)
{
  gboolean is_marker = strstr (entry->name, "_text_") != NULL || g_str_equal (entry->name, "_text")
                       || g_str_equal (entry->name, "_stext")
                       || g_str_has_prefix (entry->name, "__start_")
                       || g_str_has_prefix (entry->name, "__stop_");

  return is_marker * 4 + g_str_has_prefix (entry->name, "__ia32_") * 2
         + g_ascii_islower (entry->type);
}

static const Entry *
find_entry (StkKernelSymbols *self, guint64 address, StkSymbol *symbol)
{
  const Entry *best;
  guint low;
  guint64 size = 0;

  while (!has_read_around (self, address) && read_more (self))
    ;

  low = stk_count_up_to (self->entries, 0, address);
  if (low == 0)
    return NULL;

  best = get_entry (self, low - 1);
  for (guint i = low - 1; i-- > 0 && get_entry (self, i)->address == best->address;)
    if (rank_alias (get_entry (self, i)) < rank_alias (best))
      best = get_entry (self, i);

  if (self->ignores_modules && best->module != NULL)
    return NULL;
  if (low < self->entries->len && get_entry (self, low)->module == best->module)
    size = get_entry (self, low)->address - best->address;
  else if (address - best->address >= LAST_SYMBOL_SIZE)
    return NULL;

  *symbol = (StkSymbol){ best->name, address - best->address, size };
  return best;
}

void
stk_kernel_symbols_ignore_modules (StkKernelSymbols *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->ignores_modules = TRUE;
}

gboolean
stk_kernel_symbols_find_function (StkKernelSymbols *self,
                                  guint64 address,
                                  StkSymbol *symbol,
                                  const char **module)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const Entry *entry = find_entry (self, address, symbol);
  g_autofree char *name = NULL;

  if (entry == NULL || !is_code (entry) || marks_end_of_code (entry))
    return FALSE;

  name = stk_demangle (entry->name);
  symbol->name = g_string_chunk_insert_const (self->names, name);
  if (module != NULL)
    *module = entry->module;
  return TRUE;
}

gboolean
stk_kernel_symbols_find_variable (StkKernelSymbols *self, guint64 address, StkSymbol *symbol)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const Entry *entry = find_entry (self, address, symbol);

  return entry != NULL && !is_code (entry) && !g_str_equal (entry->name, "_end");
}

guint64
stk_kernel_symbols_get_address (StkKernelSymbols *self, const char *name)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint n_searched = 0;

  do
    {
      /* Reaching the end of the file sorts the entries. */
      for (guint i = self->fd < 0 ? 0 : n_searched; i < self->entries->len; i++)
        if (g_str_equal (get_entry (self, i)->name, name))
          return get_entry (self, i)->address;
      n_searched = self->entries->len;
    }
  while (read_more (self));
  return 0;
}

char *
stk_kernel_dup_build_id (void)
{
  g_autofree char *notes = NULL;
  gsize size;

  if (!g_file_get_contents ("/sys/kernel/notes", &notes, &size, NULL))
    return NULL;
  return stk_elf_notes_dup_build_id ((const guint8 *) notes, size, 4);
}
