#include "symbols/jit-symbols.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/unaligned.h"

#define BLOCK_SIZE (1 << 20)
#define MAX_NAME_LENGTH 4096

/* A symbol is listed under the one or two cells that it touches, on the finest level whose cells
 * are as large as it. So adding costs the same whatever the size, and nothing is ever sorted. */
#define N_LEVELS 8
#define CELL_BITS(level) (10 + 4 * (level))

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_HAS_CYCLE_TIMES 1

typedef struct
{
  guint32 magic;
  guint32 version;
  guint32 size;
  guint32 unused[3];
  guint64 time;
  guint64 flags;
} DumpHeader;

/* Offsets in a jitdump record. */
enum
{
  RECORD_SIZE = 4,
  RECORD_TIME = 8,
  RECORD_BODY = 16,
  LOAD_ADDRESS = 32,
  LOAD_SIZE = 40,
  LOAD_NAME = 56,
  MOVE_OLD_ADDRESS = 32,
  MOVE_NEW_ADDRESS = 40,
  MOVE_SIZE = 48,
  MOVE_END = 56,
  LINES_ADDRESS = 16,
  LINES_FIRST_LINE = 40,
  LINES_FIRST_FILE = 48,
};

enum
{
  RECORD_LOAD,
  RECORD_MOVE,
  RECORD_LINES,
};

typedef struct
{
  StkJitSymbol symbol;
  guint number;
} Entry;

struct _StkJitSymbols
{
  GPtrArray *entries;
  GHashTable *cells; /* arrays of entries, by level and cell */
  GStringChunk *names;

  guint64 map_position;
  gint64 map_read_ns;

  guint64 dump_position;
  gboolean dump_has_times;
  StkJitSymbol announced; /* the source of the code that the next record loads */
};

StkJitSymbols *
stk_jit_symbols_new (void)
{
  StkJitSymbols *self = g_new0 (StkJitSymbols, 1);

  self->entries = g_ptr_array_new_with_free_func (g_free);
  self->cells = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free,
                                       (GDestroyNotify) g_ptr_array_unref);
  self->names = g_string_chunk_new (16384);
  self->map_read_ns = G_MININT64;
  return self;
}

void
stk_jit_symbols_free (StkJitSymbols *self)
{
  if (self == NULL)
    return;

  g_string_chunk_free (self->names);
  g_hash_table_unref (self->cells);
  g_ptr_array_unref (self->entries);
  g_free (self);
}

static guint64
get_cell (guint level, guint64 address)
{
  return (address >> CELL_BITS (level)) * N_LEVELS + level;
}

static void
add_symbol (StkJitSymbols *self, const StkJitSymbol *symbol)
{
  guint level = 0;
  Entry *entry;

  while (level < N_LEVELS && symbol->size > G_GUINT64_CONSTANT (1) << CELL_BITS (level))
    level++;
  if (level == N_LEVELS || symbol->size == 0 || symbol->start + symbol->size < symbol->start)
    return;

  entry = g_new (Entry, 1);
  *entry = (Entry){ *symbol, self->entries->len };
  g_ptr_array_add (self->entries, entry);

  for (guint64 cell = get_cell (level, symbol->start);
       cell <= get_cell (level, symbol->start + symbol->size - 1); cell += N_LEVELS)
    {
      GPtrArray *listed = g_hash_table_lookup (self->cells, &cell);

      if (listed == NULL)
        g_hash_table_insert (self->cells, g_memdup2 (&cell, sizeof cell),
                             listed = g_ptr_array_new ());
      g_ptr_array_add (listed, entry);
    }
}

static gboolean
is_better (const Entry *entry, const Entry *best, gint64 time_ns)
{
  gboolean was_there = entry->symbol.time_ns <= time_ns;

  if (best == NULL)
    return TRUE;
  if (was_there != (best->symbol.time_ns <= time_ns))
    return was_there;
  if (entry->symbol.time_ns == best->symbol.time_ns)
    return entry->number > best->number;
  return was_there == (entry->symbol.time_ns > best->symbol.time_ns);
}

const StkJitSymbol *
stk_jit_symbols_find (StkJitSymbols *self, guint64 address, gint64 time_ns)
{
  const Entry *best = NULL;

  for (guint level = 0; level < N_LEVELS; level++)
    {
      guint64 cell = get_cell (level, address);
      GPtrArray *listed = g_hash_table_lookup (self->cells, &cell);

      for (guint i = 0; listed != NULL && i < listed->len; i++)
        {
          const Entry *entry = listed->pdata[i];

          if (address - entry->symbol.start < entry->symbol.size
              && is_better (entry, best, time_ns))
            best = entry;
        }
    }
  return best != NULL ? &best->symbol : NULL;
}

static const char *
keep_name (StkJitSymbols *self, const void *text, gsize max_length)
{
  return g_string_chunk_insert_len (self->names, text,
                                    strnlen (text, MIN (max_length, MAX_NAME_LENGTH)));
}

void
stk_jit_symbols_add (StkJitSymbols *self, const StkJitSymbol *symbol)
{
  StkJitSymbol copy = *symbol;

  copy.name = keep_name (self, symbol->name, MAX_NAME_LENGTH);
  add_symbol (self, &copy);
}

/* Returns -1 unless @path is a plain file of @owner whose size is no longer @position. */
static int
open_if_changed (const char *path, uid_t owner, guint64 position, guint64 *size)
{
  struct stat status;
  int fd;

  if (lstat (path, &status) < 0 || !S_ISREG (status.st_mode) || (guint64) status.st_size == position
      || (fd = open (path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)) < 0)
    return -1;

  if (fstat (fd, &status) < 0 || !S_ISREG (status.st_mode)
      || (owner != STK_ANY_OWNER && status.st_uid != owner))
    {
      close (fd);
      return -1;
    }

  *size = status.st_size;
  return fd;
}

/* START SIZE NAME, in hexadecimal */
static void
parse_map_line (StkJitSymbols *self, char *line)
{
  StkJitSymbol symbol = { .time_ns = self->map_read_ns };

  symbol.start = g_ascii_strtoull (line, &line, 16);
  if (!g_ascii_isspace (*line))
    return;
  symbol.size = g_ascii_strtoull (line, &line, 16);
  if (!g_ascii_isspace (*line) || *g_strstrip (line) == '\0')
    return;

  symbol.name = keep_name (self, line, MAX_NAME_LENGTH);
  add_symbol (self, &symbol);
}

/* Returns how much of @block was whole lines. */
static gsize
parse_map_block (StkJitSymbols *self, char *block, gsize size)
{
  char *line = block;

  for (char *newline; (newline = memchr (line, '\n', block + size - line)); line = newline + 1)
    {
      *newline = '\0';
      parse_map_line (self, line);
    }
  return line == block && size == BLOCK_SIZE ? size : (gsize) (line - block);
}

guint
stk_jit_symbols_read_perf_map (StkJitSymbols *self, const char *path, uid_t owner, gint64 now_ns)
{
  guint n_before = self->entries->len;
  guint64 file_size;
  int fd = open_if_changed (path, owner, self->map_position, &file_size);

  if (fd >= 0)
    {
      g_autofree char *block = g_malloc (BLOCK_SIZE);
      gssize size;

      /* Some runtimes write the whole file anew when asked. */
      if (file_size < self->map_position)
        self->map_position = 0;
      while (self->map_position < file_size
             && (size = pread (fd, block, BLOCK_SIZE, self->map_position)) > 0
             && (size = parse_map_block (self, block, size)) > 0)
        self->map_position += size;
      close (fd);
    }

  self->map_read_ns = now_ns;
  return self->entries->len - n_before;
}

/* @size may be less than the record's own, which includes the machine code. */
static void
parse_dump_record (StkJitSymbols *self, const guint8 *record, gsize size)
{
  gint64 time_ns = self->dump_has_times ? (gint64) stk_load_u64 (record + RECORD_TIME) : G_MININT64;
  guint32 type = stk_load_u32 (record);
  const StkJitSymbol *moved;
  StkJitSymbol symbol = { 0 };

  if (type == RECORD_LINES && size > LINES_FIRST_FILE)
    {
      self->announced.start = stk_load_u64 (record + LINES_ADDRESS);
      self->announced.line = stk_load_u32 (record + LINES_FIRST_LINE);
      self->announced.file = keep_name (self, record + LINES_FIRST_FILE, size - LINES_FIRST_FILE);
    }
  else if (type == RECORD_LOAD && size > LOAD_NAME)
    {
      if (self->announced.start == stk_load_u64 (record + LOAD_ADDRESS))
        symbol = self->announced;
      self->announced = (StkJitSymbol){ 0 };
      symbol.start = stk_load_u64 (record + LOAD_ADDRESS);
      symbol.size = stk_load_u64 (record + LOAD_SIZE);
      symbol.name = keep_name (self, record + LOAD_NAME, size - LOAD_NAME);
    }
  else if (type == RECORD_MOVE && size >= MOVE_END
           && (moved =
                   stk_jit_symbols_find (self, stk_load_u64 (record + MOVE_OLD_ADDRESS), time_ns)))
    {
      symbol = *moved;
      symbol.start = stk_load_u64 (record + MOVE_NEW_ADDRESS);
      symbol.size = stk_load_u64 (record + MOVE_SIZE);
    }

  symbol.time_ns = time_ns;
  add_symbol (self, &symbol);
}

static gboolean
read_dump_header (StkJitSymbols *self, int fd)
{
  DumpHeader header;

  if (pread (fd, &header, sizeof header, 0) != sizeof header || header.magic != JITDUMP_MAGIC
      || header.size < sizeof header)
    return FALSE;

  self->dump_position = header.size;
  self->dump_has_times = !(header.flags & JITDUMP_HAS_CYCLE_TIMES);
  return TRUE;
}

guint
stk_jit_symbols_read_jitdump (StkJitSymbols *self, const char *path, uid_t owner)
{
  guint n_before = self->entries->len;
  guint8 record[LOAD_NAME + MAX_NAME_LENGTH];
  guint64 file_size;
  int fd = open_if_changed (path, owner, self->dump_position, &file_size);
  gssize size;

  if (fd < 0)
    return 0;

  if (self->dump_position > 0 || read_dump_header (self, fd))
    while ((size = pread (fd, record, sizeof record, self->dump_position)) >= RECORD_BODY)
      {
        guint32 record_size = stk_load_u32 (record + RECORD_SIZE);

        if (record_size < RECORD_BODY
            || !stk_range_fits (self->dump_position, record_size, file_size))
          break;
        parse_dump_record (self, record, MIN (size, record_size));
        self->dump_position += record_size;
      }

  close (fd);
  return self->entries->len - n_before;
}
