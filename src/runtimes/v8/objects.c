/* Types, strings and functions in V8's heap. */
#include "runtimes/v8/private.h"

#define MAP_TYPE 12
#define DEBUG_INFO_SCRIPT 24
#define MAX_ARRAY_SIZE (16 << 20)

/* A string's type is a set of flags. */
#define FIRST_OTHER_TYPE 0x80
#define STRING_FORM 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16
#define STRING_LENGTH 12
#define STRING_DATA 16
#define STRING_SECOND 24
#define STRING_HEADER_SIZE 32
#define MAX_STRING_PIECES 64

typedef enum
{
  FORM_SEQUENTIAL = 0,
  FORM_JOINED = 1,
  FORM_EXTERNAL = 2,
  FORM_SLICED = 3,
  FORM_THIN = 5,
} StringForm;

/* The maps of all types that matter here are read-only, and never move. */
int
stk_v8_get_type (const StkV8Heap *self, uint64_t map)
{
  uint64_t key = stk_v8_make_key (STK_V8_MEMO_TYPE, map);
  StkMemoValue known;
  uint16_t type;

  if (!stk_v8_is_object (map))
    return -1;
  if (stk_memo_find (self->memo, key, &known))
    return (int) known.words[0];
  if (!stk_memory_read (self->memory, map - 1 + MAP_TYPE, &type, sizeof type))
    return -1;
  stk_memo_add (self->memo, key, (StkMemoValue){ { type } });
  return type;
}

int
stk_v8_read (const StkV8Heap *self, uint64_t *object, void *bytes, size_t size)
{
  for (int n_moves = 0; n_moves < 2 && stk_v8_is_object (*object); n_moves++)
    {
      /* It may be smaller than is asked for, and the last in its page. */
      StkMemoryRange near = stk_memory_range_clip (*object - 1, size);
      const StkMemoryRange ranges[] = { near, { near.address + near.size, size - near.size } };
      uint64_t map;

      stk_memory_gather_all (self->memory, ranges, near.size < size ? 2 : 1, bytes);
      if ((map = stk_load_u64 (bytes, 0)) % 8 != 0)
        return stk_v8_get_type (self, map);
      *object = map + 1;
    }
  return -1;
}

StkByteStream
stk_v8_open_bytes (const StkV8Heap *self, uint64_t array, uint32_t block)
{
  StkByteStream stream = { self->memory, self->buffer + block * STK_MEMORY_BLOCK };
  uint64_t header[2];

  if (stk_v8_read (self, &array, header, sizeof header) >= 0 && stk_v8_is_integer (header[1])
      && (uint32_t) stk_v8_get_integer (header[1]) <= MAX_ARRAY_SIZE)
    {
      stream.address = array - 1 + STK_V8_ARRAY_DATA;
      stream.n_unread = stk_v8_get_integer (header[1]);
    }
  return stream;
}

/* Gives the first piece of @string, and adds what follows it to the stack @rest. */
static bool
find_piece (const StkV8Heap *self,
            uint64_t string,
            StkV8Characters *piece,
            uint64_t *rest,
            uint32_t *n_rest)
{
  uint64_t offset = 0;
  bool is_slice = false;

  for (int n_steps = 0; n_steps < MAX_STRING_PIECES; n_steps++)
    {
      uint8_t header[STRING_HEADER_SIZE];
      int type = stk_v8_read (self, &string, header, sizeof header);
      StringForm form = type & STRING_FORM;
      uint64_t second;

      if (type < 0 || type >= FIRST_OTHER_TYPE)
        return false;

      second = stk_load_u64 (header, STRING_SECOND);
      if (!is_slice)
        piece->length = stk_load_i32 (header, STRING_LENGTH);
      piece->unit = type & STRING_ONE_BYTE ? 1 : 2;
      piece->address =
          (form == FORM_EXTERNAL ? second : string - 1 + STRING_DATA) + offset * piece->unit;
      if (form == FORM_SEQUENTIAL || form == FORM_EXTERNAL)
        return form == FORM_SEQUENTIAL || !(type & STRING_UNCACHED);

      if (form == FORM_SLICED)
        offset = stk_v8_get_integer (second);
      else if (form == FORM_JOINED && *n_rest < MAX_STRING_PIECES)
        rest[(*n_rest)++] = second;
      is_slice |= form == FORM_SLICED;
      string = stk_load_u64 (header, STRING_DATA);
    }
  return false;
}

/* V8 flattens a script before it parses it, which leaves all of it in the first piece. */
bool
stk_v8_find_characters (const StkV8Heap *self, uint64_t string, StkV8Characters *characters)
{
  uint32_t n_rest = MAX_STRING_PIECES;

  return find_piece (self, string, characters, NULL, &n_rest);
}

static char *
put_character (char *text, uint32_t character)
{
  int n_more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

  *text++ = (char) (n_more == 0 ? character : 0xff80 >> n_more | character >> 6 * n_more);
  while (n_more-- > 0)
    *text++ = (char) (0x80 | (character >> 6 * n_more & 0x3f));
  return text;
}

static int32_t
next_unit (StkByteStream *stream, uint32_t unit)
{
  int low = stk_byte_stream_next (stream);

  return low < 0 || unit == 1 ? low : low | (stk_byte_stream_next (stream) & 0xff) << 8;
}

void
stk_v8_copy_string (const StkV8Heap *self, uint64_t string, char *text, size_t size)
{
  const char *limit = text + size - sizeof (uint32_t) - 1;
  uint64_t *rest = (uint64_t *) (self->buffer + STK_MEMORY_BLOCK);
  uint32_t n_rest = 0;
  StkV8Characters piece;

  rest[n_rest++] = string;
  for (int n_pieces = 0; n_pieces < MAX_STRING_PIECES && n_rest > 0; n_pieces++)
    {
      StkByteStream stream = { self->memory, self->buffer };

      string = rest[--n_rest];
      if (!find_piece (self, string, &piece, rest, &n_rest))
        break;
      stream.address = piece.address;
      stream.n_unread = (uint64_t) piece.length * piece.unit;
      for (int32_t c; text <= limit && (c = next_unit (&stream, piece.unit)) > 0;)
        {
          if ((c & 0xfc00) == 0xd800)
            c = 0x10000 + ((c & 0x3ff) << 10) + (next_unit (&stream, piece.unit) & 0x3ff);
          text = put_character (text, c);
        }
    }
  *text = '\0';
}

/* The word after the flags is the function's number in its script. */
uint64_t
stk_v8_identify (const StkV8 *v8, uint64_t shared, const uint8_t *bytes)
{
  uint64_t hash = stk_hash_word (stk_hash_word (0, shared), stk_load_u64 (bytes, v8->shared_name));

  hash = stk_hash_word (hash, stk_load_u64 (bytes, v8->shared_script));
  return stk_hash_word (hash, stk_load_i32 (bytes, v8->shared_flags + sizeof (int32_t)));
}

uint64_t
stk_v8_find_script (const StkV8Heap *self, const uint8_t *shared_bytes)
{
  uint64_t script = stk_load_u64 (shared_bytes, self->v8->shared_script);
  uint8_t header[DEBUG_INFO_SCRIPT + sizeof script];
  int type = stk_v8_read (self, &script, header, sizeof header);

  if (type == self->v8->debug_info)
    {
      script = stk_load_u64 (header, DEBUG_INFO_SCRIPT);
      type = stk_v8_read (self, &script, header, sizeof header);
    }
  return type == self->v8->script ? script : 0;
}
