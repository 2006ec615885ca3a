/* Names a frame: the function from its scope, the file from its script, and lines by counting them
 * in the text that V8 holds, which need not be any file's.
 */
#include "runtimes/v8/private.h"

#include <string.h>

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define SCRIPT_SIZE 72

/* A scope's fields, by index. Its first and last positions come before its locals, or after. */
#define SCOPE_N_LOCALS 2
#define SCOPE_EARLY_START 3
#define MAX_LISTED_LOCALS 75 /* more are in a hash table */

/* The memo has the number of lines before each multiple of this many characters. */
#define CHUNK_LENGTH 4096
#define FILE_SCHEME "file://"

typedef struct
{
  StkV8Characters characters;
  uint64_t key;
  int32_t first_line;
} Source;

/* A word at a time: a bundle has megabytes, and this may run in a signal handler. */
static uint32_t
count_newlines (const uint8_t *bytes, uint32_t size, uint32_t unit)
{
  const uint64_t ones = unit == 1 ? 0x0101010101010101 : 0x0001000100010001;
  const unsigned top = 8 * unit - 1;
  const uint64_t low_bits = (ones << top) - ones;
  uint32_t count = 0, i = 0;

  for (; i + sizeof (uint64_t) <= size; i += sizeof (uint64_t))
    {
      uint64_t word = stk_load_u64 (bytes, i) ^ ones * '\n';
      uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits) >> top;

      count += zeros * ones >> (64 - 8 * unit);
    }
  for (; i < size; i += unit)
    count += bytes[i] == '\n' && (unit == 1 || bytes[i + 1] == 0);
  return count;
}

static uint32_t
find_line (const StkV8Heap *heap, const Source *source, int32_t position)
{
  const StkV8Characters *text = &source->characters;
  uint32_t chunk = (uint32_t) position / CHUNK_LENGTH;
  StkMemoValue n_before = { 0 };
  int64_t line;

  if (position < 0 || (uint32_t) position > text->length || text->length == 0)
    return 0;

  while (chunk > 0 && !stk_memo_find (heap->memo, stk_hash_word (source->key, chunk), &n_before))
    chunk--;
  for (line = chunk > 0 ? (int64_t) n_before.words[0] : 0;; chunk++)
    {
      uint32_t n_left = position - chunk * CHUNK_LENGTH;
      uint32_t size = (n_left < CHUNK_LENGTH ? n_left : CHUNK_LENGTH) * text->unit;

      if (size > 0
          && !stk_memory_read (heap->memory,
                               text->address + (uint64_t) chunk * CHUNK_LENGTH * text->unit,
                               heap->buffer, size))
        return 0;
      line += count_newlines (heap->buffer, size, text->unit);
      if (n_left < CHUNK_LENGTH)
        return line + source->first_line > 0 ? line + source->first_line : 0;
      stk_memo_add (heap->memo, stk_hash_word (source->key, chunk + 1), (StkMemoValue){ { line } });
    }
}

/* Copies the function's name, if it has one, and returns the position at which it starts. */
static int32_t
read_scope (const StkV8Heap *heap, uint64_t scope, char *name, size_t size)
{
  const StkV8 *v8 = heap->v8;
  struct
  {
    uint64_t map;
    uint64_t fields[SCOPE_EARLY_START + 1];
  } head;
  struct
  {
    uint64_t name;
    uint64_t slot;
    uint64_t inferred_name; /* what the function was assigned to: "exports.parse" */
    uint64_t late_start;
  } tail;
  uint32_t n_locals, index;

  if (stk_v8_read (heap, &scope, &head, sizeof head) != v8->scope_info)
    {
      stk_v8_copy_string (heap, scope, name, size);
      return STK_V8_NO_POSITION;
    }

  n_locals = stk_v8_get_integer (head.fields[SCOPE_N_LOCALS]);
  index = v8->scope_first_local + n_locals + (n_locals < MAX_LISTED_LOCALS ? n_locals : 1);
  stk_memory_gather_all (heap->memory,
                         &(StkMemoryRange){ scope - 1 + (1 + (uint64_t) index) * 8, sizeof tail },
                         1, &tail);
  stk_v8_copy_string (heap, tail.name, name, size);
  if (*name == '\0')
    stk_v8_copy_string (heap, tail.inferred_name, name, size);

  if (v8->scope_first_local > SCOPE_EARLY_START)
    return stk_v8_get_integer (head.fields[SCOPE_EARLY_START]);
  /* Only a function's scope has an inferred name; the others start with their script. */
  return stk_v8_is_object (tail.inferred_name) && stk_v8_is_integer (tail.late_start)
             ? stk_v8_get_integer (tail.late_start)
             : 0;
}

static int
get_hex_digit (char c)
{
  const char *digits = "0123456789ABCDEF";
  const char *found = c != '\0' ? strchr (digits, c) : NULL;

  return found != NULL ? (int) (found - digits) : -1;
}

/* An ES module is known by its URL. */
static void
turn_into_path (char *file)
{
  const char *next = file + strlen (FILE_SCHEME);

  if (!stk_text_has_prefix (file, FILE_SCHEME "/"))
    return;

  while (*next != '\0' && *next != '?' && *next != '#')
    if (*next == '%' && get_hex_digit (next[1]) >= 0 && get_hex_digit (next[2]) >= 0)
      {
        *file++ = (char) (get_hex_digit (next[1]) << 4 | get_hex_digit (next[2]));
        next += 3;
      }
    else
      *file++ = *next++;
  *file = '\0';
}

static void
describe_script (const StkV8Heap *heap,
                 uint64_t script,
                 int32_t start,
                 int32_t position,
                 StkFrameDescription *description)
{
  uint8_t bytes[SCRIPT_SIZE];
  Source source = { 0 };

  if (stk_v8_read (heap, &script, bytes, sizeof bytes) != heap->v8->script)
    return;

  stk_v8_copy_string (heap, stk_load_u64 (bytes, SCRIPT_NAME), description->file,
                      sizeof description->file);
  turn_into_path (description->file);
  if (*description->file == '\0')
    strcpy (description->file, "<eval>");

  if (!stk_v8_find_characters (heap, stk_load_u64 (bytes, SCRIPT_SOURCE), &source.characters))
    return;
  source.first_line = 1 + stk_v8_get_integer (stk_load_u64 (bytes, SCRIPT_LINE_OFFSET));
  source.key = stk_v8_make_key (STK_V8_MEMO_LINES, source.characters.address);
  source.key =
      stk_hash_word (source.key, stk_load_u64 (bytes, SCRIPT_ID) | source.characters.length);
  description->first_line = find_line (heap, &source, start);
  description->line = find_line (heap, &source, position);
}

bool
stk_v8_describe (const StkRuntimeView *view,
                 const StkRuntimeFrame *frame,
                 StkFrameDescription *description)
{
  const StkV8Heap heap = stk_v8_open_heap (view);
  uint8_t bytes[STK_V8_SHARED_SIZE];
  uint64_t shared = frame->code;
  uint64_t script;
  int32_t start;

  if (stk_v8_read (&heap, &shared, bytes, sizeof bytes) != heap.v8->shared
      || stk_v8_get_frame_id (stk_v8_identify (heap.v8, shared, bytes), frame->instruction)
             != frame->id)
    return false;

  stk_frame_description_clear (description);
  start = read_scope (&heap, stk_load_u64 (bytes, heap.v8->shared_name), description->name,
                      sizeof description->name);
  if (*description->name == '\0')
    strcpy (description->name, start == 0 ? "(top level)" : "(anonymous)");
  if ((script = stk_v8_find_script (&heap, bytes)) != 0)
    describe_script (&heap, script, start, frame->instruction, description);
  return true;
}
