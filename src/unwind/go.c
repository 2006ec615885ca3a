#include "unwind/go.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Offsets in the table's header, and in the record of one function. */
enum
{
  HEADER_N_FUNCTIONS = 8,
  HEADER_TEXT = 24,
  HEADER_NAMES = 32,
  HEADER_VALUES = 56,
  HEADER_FUNCTIONS = 64,

  RECORD_NAME = 4,
  RECORD_FRAME_SIZES = 16,
  RECORD_FLAGS_1_18 = 37,
  RECORD_FLAGS_1_20 = 41,

  /* The sorted list has a function's start and its record's offset, and a last entry for the end.
   */
  LIST_ENTRY_SIZE = 8,
};

enum
{
  FLAG_TOP_FRAME = 1 << 0,
  FLAG_WRITES_SP = 1 << 1,
};

static uint64_t
read_at (const StkUnwindSection *table, uint64_t offset, size_t size)
{
  StkCursor cursor = stk_unwind_cursor_at (table, offset);

  return stk_cursor_read_unsigned (&cursor, size);
}

bool
stk_unwind_find_go_function (const StkUnwindModule *module,
                             uint64_t address,
                             StkUnwindGoFunction *function)
{
  const StkUnwindSection *table = &module->go_table;
  uint64_t magic = read_at (table, 0, 4);
  uint64_t text, list, entry, record, frame_sizes;

  if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
    return false;

  text = read_at (table, HEADER_TEXT, 8);
  if (text == 0)
    text = module->text;

  entry = list = read_at (table, HEADER_FUNCTIONS, 8);
  for (uint64_t n = read_at (table, HEADER_N_FUNCTIONS, 8); n > 1; n -= n / 2)
    if (text + read_at (table, entry + n / 2 * LIST_ENTRY_SIZE, 4) <= address)
      entry += n / 2 * LIST_ENTRY_SIZE;

  record = list + read_at (table, entry + 4, 4);
  frame_sizes = read_at (table, record + RECORD_FRAME_SIZES, 4);
  function->start = text + read_at (table, entry, 4);
  function->end = text + read_at (table, entry + LIST_ENTRY_SIZE, 4);
  function->name = stk_unwind_cursor_at (table, read_at (table, HEADER_NAMES, 8)
                                                    + read_at (table, record + RECORD_NAME, 4));
  function->frame_sizes =
      stk_unwind_cursor_at (table, read_at (table, HEADER_VALUES, 8) + frame_sizes);
  function->flags =
      read_at (table, record + (magic == MAGIC_1_18 ? RECORD_FLAGS_1_18 : RECORD_FLAGS_1_20), 1);

  /* C code that Go's linker placed is listed too, without sizes. */
  return frame_sizes != 0 && address >= function->start && address < function->end;
}

/* The sizes are pairs of a zigzag-coded change and the length of code that it holds for. */
static int32_t
find_frame_size (StkUnwindGoFunction *function, uint64_t address)
{
  uint64_t end = function->start;
  uint32_t size = -1;

  while (end <= address)
    {
      uint32_t change = stk_cursor_read_varint (&function->frame_sizes);

      if (change == 0)
        return -1;
      size += stk_zigzag_decode (change);
      end += stk_cursor_read_varint (&function->frame_sizes);
    }

  return (int32_t) size;
}

static bool
is_root (const StkUnwindGoFunction *function)
{
  /* mcall leaves the goroutine for good and starts the scheduler's stack afresh. The signal
   * handler is a top frame only to Go, which does not read signal contexts. */
  return STK_CURSOR_HAS_STRING (function->name, "runtime.mcall")
         || (function->flags & FLAG_TOP_FRAME
             && !STK_CURSOR_HAS_STRING (function->name, "runtime.sigtramp"));
}

StkUnwindRule
stk_unwind_compile_go (const StkUnwindModule *module, uint64_t address)
{
  StkUnwindGoFunction function;
  StkUnwindRule rule;
  int64_t size;

  if (!stk_unwind_find_go_function (module, address, &function))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  if (is_root (&function))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_ROOT, 0);

  size = find_frame_size (&function, address);
  if (function.flags & FLAG_WRITES_SP)
    return stk_unwind_rule_of_kind (
        size > 0 ? STK_UNWIND_RULE_GUESS_FP : STK_UNWIND_RULE_OTHER_STACK, 0);

  rule = stk_unwind_rule_of_frame (STK_UNWIND_RULE_FROM_SP, size + (int64_t) STK_UNWIND_WORD_SIZE,
                                   size > 0 ? 2 * STK_UNWIND_WORD_SIZE : 0);
  if (STK_CURSOR_HAS_STRING (function.name, "runtime.asyncPreempt"))
    rule.flags = STK_UNWIND_RULE_INTERRUPTS;
  return rule;
}
