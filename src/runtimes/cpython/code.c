/* Names a frame from its code object: the strings, and the three formats of the table of lines. */
#include "runtimes/cpython/private.h"

#define MAX_TABLE_SIZE (16 << 20)
#define INSTRUCTION_SIZE 2

/* Kinds of entry in the table of locations, from 3.11. */
#define LOCATION_ONE_LINE 10
#define LOCATION_NO_COLUMNS 13
#define LOCATION_NONE 15
#define LOCATION_START 0x80

/* A table of lines, read a block at a time. */
typedef struct
{
  const StkMemory *memory;
  uint8_t *buffer;
  uint64_t address; /* of what is not in the buffer yet */
  uint64_t n_unread;
  uint32_t position;
  uint32_t size;
} Table;

/* Returns -1 at the end. */
static int
next_byte (Table *self)
{
  if (self->position == self->size)
    {
      uint32_t size = self->n_unread < STK_MEMORY_BLOCK ? self->n_unread : STK_MEMORY_BLOCK;

      if (size == 0 || !stk_memory_read (self->memory, self->address, self->buffer, size))
        return -1;
      self->address += size;
      self->n_unread -= size;
      self->position = 0;
      self->size = size;
    }
  return self->buffer[self->position++];
}

/* Until 3.9: pairs of a step in the code and the step in lines that applies after it. */
static int64_t
find_line_by_steps (Table *table, int64_t line, int32_t instruction)
{
  int64_t offset = 0;

  for (int step; (step = next_byte (table)) >= 0 && (offset += step) <= instruction;)
    line += (int8_t) next_byte (table);
  return line;
}

/* 3.10: pairs of a length of code and the step in lines that leads to it. */
static int64_t
find_line_by_ranges (Table *table, int64_t line, int32_t instruction)
{
  int64_t end = 0;

  for (int length; end <= instruction && (length = next_byte (table)) >= 0; end += length)
    {
      int step = next_byte (table);

      line += step != 0x80 ? (int8_t) step : 0;
    }
  return line;
}

static int64_t
read_signed (Table *table)
{
  uint64_t value = 0;
  int byte = 0x40;

  for (unsigned shift = 0; shift < 36 && (byte & 0x40) && (byte = next_byte (table)) >= 0;
       shift += 6)
    value |= (uint64_t) (byte & 0x3f) << shift;
  return value & 1 ? -(int64_t) (value >> 1) : (int64_t) (value >> 1);
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a kind and a length. An
 * instruction that has no line gets that of the one before.
 */
static int64_t
find_line_by_locations (Table *table, int64_t line, int32_t instruction)
{
  int64_t end = 0;

  for (int byte; end <= instruction && (byte = next_byte (table)) >= 0;)
    {
      int kind = byte >> 3 & 15;

      if (!(byte & LOCATION_START))
        continue;
      end += ((byte & 7) + 1) * INSTRUCTION_SIZE;
      if (kind >= LOCATION_NO_COLUMNS && kind != LOCATION_NONE)
        line += read_signed (table);
      else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
        line += kind - LOCATION_ONE_LINE;
    }
  return line;
}

static uint32_t
find_line (const StkRuntimeView *view, uint64_t bytes, int64_t line, int32_t instruction)
{
  uint32_t minor = stk_cpython_get (view->runtime)->layout.minor;
  Table table = { view->memory, view->scratch, bytes + STK_PY_BYTES_DATA,
                  stk_memory_read_word (view->memory, bytes + STK_PY_OBJECT_LENGTH) };

  if (table.n_unread > MAX_TABLE_SIZE)
    return 0;
  if (minor >= 11)
    line = find_line_by_locations (&table, line, instruction);
  else if (minor == 10)
    line = find_line_by_ranges (&table, line, instruction);
  else
    line = find_line_by_steps (&table, line, instruction);
  return line > 0 && line <= INT32_MAX ? line : 0;
}

/* Python keeps the bytes of a file name that is not UTF-8 as lone surrogates. */
static char *
append_character (char *text, uint32_t character)
{
  int n_more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

  if (n_more == 0 || (character >= 0xdc80 && character <= 0xdcff))
    {
      *text++ = (char) character;
      return text;
    }

  *text++ = (char) (0xff80 >> n_more | character >> 6 * n_more);
  while (n_more-- > 0)
    *text++ = (char) (0x80 | (character >> 6 * n_more & 0x3f));
  return text;
}

static bool
read_string (const StkRuntimeView *view, uint64_t string, char *text, size_t capacity)
{
  const StkCPythonLayout *layout = &stk_cpython_get (view->runtime)->layout;
  const char *limit = text + capacity - sizeof (uint32_t);
  uint8_t *bytes = view->scratch;
  uint64_t length, data, width;
  uint8_t state;

  if (!stk_memory_read (view->memory, string, bytes, layout->ascii_size))
    return false;

  state = bytes[STK_PY_STRING_STATE];
  width = STK_PY_STRING_GET_WIDTH (state);
  length = stk_load_u64 (bytes, STK_PY_OBJECT_LENGTH);
  length = length < capacity ? length : capacity;
  if (!(state & STK_PY_STRING_COMPACT))
    data = stk_memory_read_word (view->memory, string + layout->unicode_size);
  else
    data = string + (state & STK_PY_STRING_ASCII ? layout->ascii_size : layout->unicode_size);
  if ((width != 1 && width != 2 && width != 4)
      || !stk_memory_read (view->memory, data, bytes, length * width))
    return false;

  for (uint64_t i = 0; i < length && text < limit; i++)
    {
      uint32_t character = 0;

      for (uint64_t j = 0; j < width; j++)
        character |= (uint32_t) bytes[i * width + j] << 8 * j;
      text = append_character (text, character);
    }
  *text = '\0';
  return true;
}

bool
stk_cpython_describe (const StkRuntimeView *view,
                      const StkRuntimeFrame *frame,
                      StkFrameDescription *description)
{
  const StkCPython *python = stk_cpython_get (view->runtime);
  const StkCPythonLayout *layout = &python->layout;
  const uint8_t *code = view->scratch;
  uint64_t name, file, lines;
  int32_t first_line;

  if (!stk_memory_read (view->memory, frame->code, view->scratch, layout->code_size)
      || stk_load_u64 (code, STK_PY_OBJECT_TYPE) != python->code_type)
    return false;

  name = stk_load_u64 (code, layout->code_name);
  file = stk_load_u64 (code, layout->code_file);
  lines = stk_load_u64 (code, layout->code_lines);
  first_line = stk_load_i32 (code, layout->code_first_line);

  description->first_line = first_line > 0 ? first_line : 0;
  description->line = find_line (view, lines, first_line, frame->instruction);
  /* A module's first instruction is on line 0. */
  if (description->line == 0)
    description->line = description->first_line;
  description->needs_qualifying = layout->minor < 11;
  return read_string (view, name, description->name, sizeof description->name)
         && read_string (view, file, description->file, sizeof description->file);
}
