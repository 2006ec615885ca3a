#include "unwind/go-table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Offsets in the table's header, and in the record of one function. */
enum
{
  HEADER_INSTRUCTION_SIZE = 6,
  HEADER_POINTER_SIZE = 7,
  HEADER_N_FUNCTIONS = 8,
  HEADER_NAMES = 32,
  HEADER_UNIT_FILES = 40,
  HEADER_FILE_NAMES = 48,
  HEADER_VALUES = 56,
  HEADER_FUNCTIONS = 64,

  RECORD_NAME = 4,
  RECORD_N_EXTRA_VALUES = 28,
  RECORD_FIRST_UNIT_FILE = 32,
  RECORD_SIZE_1_18 = 40,
  RECORD_SIZE_1_20 = 44,
  RECORD_FLAGS_FROM_END = 3,
  RECORD_N_DATA_FROM_END = 1,

  /* A record is followed by the places of further values, and then by those of its data. */
  EXTRA_VALUE_INLINED_CALL = 2,
  DATA_INLINED_CALLS = 3,

  CALL_SIZE_1_18 = 20,
  CALL_NAME_1_18 = 12,
  CALL_SIZE_1_20 = 16,
  CALL_NAME_1_20 = 4,
  CALL_ADDRESS_FROM_NAME = 4,
  CALL_FIRST_LINE_FROM_NAME = 8,

  /* The sorted list has each function's start and record, and a last entry for the end. */
  LIST_ENTRY_SIZE = 8,
};

static uint64_t
read_at (const StkUnwindSection *table, uint64_t offset, size_t size)
{
  StkCursor cursor = stk_unwind_cursor_at (table, offset);

  return stk_cursor_read_unsigned (&cursor, size);
}

unsigned
stk_go_get_format (const StkUnwindSection *table)
{
  uint64_t magic = read_at (table, HEADER_POINTER_SIZE, 1) == 8 ? read_at (table, 0, 4) : 0;

  return magic == MAGIC_1_18 ? 18 : magic == MAGIC_1_20 ? 20 : 0;
}

uint64_t
stk_go_count_functions (const StkUnwindSection *table)
{
  uint64_t count = stk_go_get_format (table) != 0 ? read_at (table, HEADER_N_FUNCTIONS, 8) : 0;

  return count <= table->size / LIST_ENTRY_SIZE ? count : 0;
}

static uint64_t
get_text (const StkUnwindSection *table, uint64_t fallback)
{
  uint64_t text = read_at (table, STK_GO_TEXT_OFFSET, 8);

  return text != 0 ? text : fallback;
}

static uint64_t
get_record_end (const StkGoFunction *function)
{
  return function->record
         + (stk_go_get_format (function->table) == 18 ? RECORD_SIZE_1_18 : RECORD_SIZE_1_20);
}

static StkCursor
get_name (const StkUnwindSection *table, uint64_t offset)
{
  return stk_unwind_cursor_at (table, read_at (table, HEADER_NAMES, 8) + offset);
}

StkGoFunction
stk_go_get_function (const StkUnwindSection *table, uint64_t text, uint64_t index)
{
  uint64_t list = read_at (table, HEADER_FUNCTIONS, 8);
  uint64_t entry = list + index * LIST_ENTRY_SIZE;
  StkGoFunction function = { table, list + read_at (table, entry + 4, 4) };

  function.start = get_text (table, text) + read_at (table, entry, 4);
  function.end = get_text (table, text) + read_at (table, entry + LIST_ENTRY_SIZE, 4);
  function.name = get_name (table, read_at (table, function.record + RECORD_NAME, 4));
  function.flags = read_at (table, get_record_end (&function) - RECORD_FLAGS_FROM_END, 1);
  return function;
}

bool
stk_go_find_function (const StkUnwindSection *table,
                      uint64_t text,
                      uint64_t address,
                      StkGoFunction *function)
{
  uint64_t n = stk_go_count_functions (table);
  uint64_t index = 0;
  uint64_t list;

  if (n == 0)
    return false;

  text = get_text (table, text);
  list = read_at (table, HEADER_FUNCTIONS, 8);
  for (; n > 1; n -= n / 2)
    if (text + read_at (table, list + (index + n / 2) * LIST_ENTRY_SIZE, 4) <= address)
      index += n / 2;

  *function = stk_go_get_function (table, text, index);
  return address >= function->start && address < function->end;
}

/* The values are pairs of a zigzag-coded change and the number of instructions that it holds for.
 */
static int32_t
get_value (const StkGoFunction *function, uint64_t slot, uint64_t address)
{
  const StkUnwindSection *table = function->table;
  uint64_t first = read_at (table, slot, 4);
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

int32_t
stk_go_get_value (const StkGoFunction *function, StkGoValue kind, uint64_t address)
{
  return get_value (function, function->record + kind, address);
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

static int32_t
get_call_index (const StkGoFunction *function, uint64_t address)
{
  if (read_at (function->table, function->record + RECORD_N_EXTRA_VALUES, 4)
      <= EXTRA_VALUE_INLINED_CALL)
    return -1;
  return get_value (function, get_record_end (function) + 4 * (uint64_t) EXTRA_VALUE_INLINED_CALL,
                    address);
}

bool
stk_go_is_inlined (const StkGoFunction *function, uint64_t address)
{
  return get_call_index (function, address) >= 0;
}

bool
stk_go_find_inlined_call (const StkGoFunction *function,
                          const StkUnwindSection *data,
                          uint64_t address,
                          StkGoInlinedCall *call)
{
  const StkUnwindSection *table = function->table;
  uint64_t n_values = read_at (table, function->record + RECORD_N_EXTRA_VALUES, 4);
  uint64_t end = get_record_end (function);
  bool is_old = stk_go_get_format (table) == 18;
  int32_t index = get_call_index (function, address);
  uint64_t name;

  if (index < 0 || read_at (table, end - RECORD_N_DATA_FROM_END, 1) <= DATA_INLINED_CALLS)
    return false;

  name = read_at (table, end + 4 * (n_values + DATA_INLINED_CALLS), 4)
         + (is_old ? (uint64_t) index * CALL_SIZE_1_18 + CALL_NAME_1_18
                   : (uint64_t) index * CALL_SIZE_1_20 + CALL_NAME_1_20);
  call->name = get_name (table, read_at (data, name, 4));
  call->call_address = function->start + read_at (data, name + CALL_ADDRESS_FROM_NAME, 4);
  call->first_line = is_old ? 0 : read_at (data, name + CALL_FIRST_LINE_FROM_NAME, 4);
  return name < data->size && call->call_address < function->end;
}
