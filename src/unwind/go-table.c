#include "unwind/go-table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Offsets in the table's header, and in the record of one function. */
enum
{
  HEADER_INSTRUCTION_SIZE = 6,
  HEADER_POINTER_SIZE = 7,
  HEADER_N_FUNCTIONS = 8,
  HEADER_TEXT = 24,
  HEADER_NAMES = 32,
  HEADER_UNIT_FILES = 40,
  HEADER_FILE_NAMES = 48,
  HEADER_VALUES = 56,
  HEADER_FUNCTIONS = 64,

  RECORD_NAME = 4,
  RECORD_FIRST_UNIT_FILE = 32,
  RECORD_FLAGS_1_18 = 37,
  RECORD_FLAGS_1_20 = 41,

  /* The sorted list has each function's start and record, and a last entry for the end. */
  LIST_ENTRY_SIZE = 8,
};

static uint64_t
read_at (const StkUnwindSection *table, uint64_t offset, size_t size)
{
  StkCursor cursor = stk_unwind_cursor_at (table, offset);

  return stk_cursor_read_unsigned (&cursor, size);
}

uint64_t
stk_go_get_unplaced_size (const StkUnwindSection *table)
{
  uint64_t last = read_at (table, HEADER_FUNCTIONS, 8)
                  + read_at (table, HEADER_N_FUNCTIONS, 8) * LIST_ENTRY_SIZE;

  return read_at (table, HEADER_TEXT, 8) == 0 ? read_at (table, last, 4) : 0;
}

bool
stk_go_find_function (const StkUnwindSection *table,
                      uint64_t text,
                      uint64_t address,
                      StkGoFunction *function)
{
  uint64_t magic = read_at (table, 0, 4);
  uint64_t list, entry, record;

  if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || read_at (table, HEADER_POINTER_SIZE, 1) != 8)
    return false;
  if (read_at (table, HEADER_TEXT, 8) != 0)
    text = read_at (table, HEADER_TEXT, 8);

  entry = list = read_at (table, HEADER_FUNCTIONS, 8);
  for (uint64_t n = read_at (table, HEADER_N_FUNCTIONS, 8); n > 1; n -= n / 2)
    if (text + read_at (table, entry + n / 2 * LIST_ENTRY_SIZE, 4) <= address)
      entry += n / 2 * LIST_ENTRY_SIZE;

  function->table = table;
  function->record = record = list + read_at (table, entry + 4, 4);
  function->start = text + read_at (table, entry, 4);
  function->end = text + read_at (table, entry + LIST_ENTRY_SIZE, 4);
  function->name = stk_unwind_cursor_at (table, read_at (table, HEADER_NAMES, 8)
                                                    + read_at (table, record + RECORD_NAME, 4));
  function->flags =
      read_at (table, record + (magic == MAGIC_1_18 ? RECORD_FLAGS_1_18 : RECORD_FLAGS_1_20), 1);
  return address >= function->start && address < function->end;
}

/* The values are pairs of a zigzag-coded change and the number of instructions that it holds for.
 */
int32_t
stk_go_get_value (const StkGoFunction *function, StkGoValue kind, uint64_t address)
{
  const StkUnwindSection *table = function->table;
  uint64_t first = read_at (table, function->record + kind, 4);
  uint64_t instruction_size = read_at (table, HEADER_INSTRUCTION_SIZE, 1);
  StkCursor pairs = stk_unwind_cursor_at (table, read_at (table, HEADER_VALUES, 8) + first);
  uint32_t value = -1;

  for (uint64_t end = function->start; end <= address;)
    {
      uint32_t change = stk_cursor_read_varint (&pairs);

      if (first == 0 || pairs.overrun || (change == 0 && end > function->start))
        return -1;
      value += stk_zigzag_decode (change);
      end += stk_cursor_read_varint (&pairs) * instruction_size;
    }
  return (int32_t) value;
}

StkCursor
stk_go_get_file_name (const StkGoFunction *function, uint32_t file)
{
  const StkUnwindSection *table = function->table;
  uint64_t slot = read_at (table, HEADER_UNIT_FILES, 8)
                  + 4 * (read_at (table, function->record + RECORD_FIRST_UNIT_FILE, 4) + file);

  return stk_unwind_cursor_at (table,
                               read_at (table, HEADER_FILE_NAMES, 8) + read_at (table, slot, 4));
}
