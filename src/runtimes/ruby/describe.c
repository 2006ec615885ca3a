/* Names a frame from its body: the strings, and the table of lines. */
#include "runtimes/ruby/private.h"

#include <string.h>

#define TYPE_MASK 0x1f
#define TYPE_STRING 5
#define TYPE_ARRAY 7
#define FLAG_SPECIAL_STORAGE (1 << 13) /* a string's is apart from it, an array's within */
#define OBJECT_DATA 16
#define ARRAY_POINTER 32

/* An index says how many entries of the table start at or before each instruction. It has that
 * number for each of the first few, and then a bit for each, in blocks with running totals.
 */
#define N_LISTED 54
#define LISTED_PER_WORD 9
#define LISTED_BITS 7
#define BLOCK_BITS 512
#define TOTAL_BITS 9

typedef struct
{
  uint32_t n_before;
  uint64_t totals; /* after each of its words but the last */
  uint64_t bits[BLOCK_BITS / 64];
} IndexBlock;

typedef struct
{
  uint64_t entries; /* each starts with a line */
  uint64_t unused;
  uint32_t n_entries;
  uint64_t index;
} LineTable;

static uint32_t
count_entries (const StkMemory *memory, uint64_t index, uint32_t instruction)
{
  uint32_t bit = (instruction - N_LISTED) % BLOCK_BITS;
  uint32_t count;
  IndexBlock block;

  if (instruction < N_LISTED)
    return stk_memory_read_word (memory, index + instruction / LISTED_PER_WORD * 8)
               >> instruction % LISTED_PER_WORD * LISTED_BITS
           & ((1 << LISTED_BITS) - 1);

  index += N_LISTED / LISTED_PER_WORD * 8 + (instruction - N_LISTED) / BLOCK_BITS * sizeof block;
  if (!stk_memory_read (memory, index, &block, sizeof block))
    return 0;

  count = block.n_before;
  if (bit >= 64)
    count += block.totals >> (bit / 64 - 1) * TOTAL_BITS & ((1 << TOTAL_BITS) - 1);
  for (uint64_t bits = block.bits[bit / 64] << (63 - bit % 64); bits != 0; bits &= bits - 1)
    count++;
  return count;
}

static uint32_t
find_line (const StkRuntimeView *view, uint64_t body, int32_t instruction)
{
  const StkRuby *ruby = stk_ruby_get (view->runtime);
  LineTable table;
  uint32_t place;
  int32_t line;

  if (instruction < 0
      || !stk_memory_read (view->memory, body + ruby->body_lines, &table, sizeof table))
    return 0;

  place = table.n_entries > 1 ? count_entries (view->memory, table.index, instruction) - 1 : 0;
  return place < table.n_entries
                 && stk_memory_read (view->memory,
                                     table.entries + (uint64_t) place * ruby->line_entry_size,
                                     &line, sizeof line)
                 && line > 0
             ? line
             : 0;
}

bool
stk_ruby_copy_string (const StkRuntimeView *view, uint64_t string, char *text, size_t size)
{
  uint64_t words[STK_RUBY_OBJECT_SIZE / 8];

  if (!stk_memory_read (view->memory, string, words, sizeof words)
      || (words[0] & TYPE_MASK) != TYPE_STRING)
    return false;

  if (words[0] & FLAG_SPECIAL_STORAGE)
    return stk_memory_append_text (view->memory, words[3], words[2], text, size);
  if (stk_ruby_get (view->runtime)->version >= 302)
    return stk_memory_append_text (view->memory, string + OBJECT_DATA + 8, words[2], text, size);
  return stk_memory_append_text (view->memory, string + OBJECT_DATA, words[0] >> 14 & 31, text,
                                 size);
}

uint64_t
stk_ruby_read_element (const StkRuntimeView *view, uint64_t array, uint64_t index)
{
  uint64_t words[STK_RUBY_OBJECT_SIZE / 8];

  if (!stk_memory_read (view->memory, array, words, sizeof words)
      || (words[0] & TYPE_MASK) != TYPE_ARRAY)
    return 0;
  return stk_memory_read_word (
      view->memory,
      (words[0] & FLAG_SPECIAL_STORAGE ? array + OBJECT_DATA : words[ARRAY_POINTER / 8])
          + 8 * index);
}

/* A path is a string, or an array of the one that was given and the real one, which may be nil. */
static bool
copy_path (const StkRuntimeView *view, uint64_t path, char *text, size_t size)
{
  return stk_ruby_copy_string (view, path, text, size)
         || stk_ruby_copy_string (view, stk_ruby_read_element (view, path, 1), text, size)
         || stk_ruby_copy_string (view, stk_ruby_read_element (view, path, 0), text, size);
}

bool
stk_ruby_describe (const StkRuntimeView *view,
                   const StkRuntimeFrame *frame,
                   StkFrameDescription *description)
{
  StkRubyBody body;

  stk_frame_description_clear (description);
  if (frame->instruction == STK_RUBY_C_METHOD)
    return stk_ruby_name_c_method (view, frame->code, description->name, sizeof description->name);
  if (!stk_memory_read (view->memory, frame->code, &body, sizeof body)
      || !stk_ruby_copy_string (view, body.label, description->name, sizeof description->name)
      || !copy_path (view, body.path, description->file, sizeof description->file))
    return false;

  if (body.first_line > 0)
    description->first_line = body.first_line >> (stk_ruby_get (view->runtime)->version < 302);
  description->line = find_line (view, frame->code, frame->instruction);
  description->needs_qualifying = true;
  return true;
}
