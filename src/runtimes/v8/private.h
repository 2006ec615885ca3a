/* What the files of this folder share: V8's objects, as a build without pointer compression has
 * them.
 *
 * A word is a small integer in its upper half, or the address of an object plus one. An object's
 * first word is its map, which holds its type. A function's SharedFunctionInfo, "shared" below, is
 * common to its closures and tiers. A place in a script is a position: a count of UTF-16 units.
 */
#pragma once

#include "runtimes/memo.h"
#include "runtimes/reading.h"
#include "runtimes/runtime.h"

#define STK_V8_NO_POSITION (-1)
#define STK_V8_SHARED_SIZE 64
#define STK_V8_ARRAY_LENGTH 8
#define STK_V8_ARRAY_DATA 16
#define STK_V8_CODE_START 40
#define STK_V8_WEAK_BIT 2
#define STK_V8_MAX_INLINED 32
#define STK_V8_FRAMES_PER_BATCH 64

typedef struct
{
  uint16_t version; /* of V8: 1103 for 11.3 */
  /* For each bytecode, as digits: its size, and how many of its operands a prefix widens. */
  const char *sizes;
  const char *n_scalable;
} StkV8Bytecodes;

/* Ends with a version of 0. */
extern const StkV8Bytecodes stk_v8_bytecodes[];

typedef struct
{
  const StkV8Bytecodes *bytecodes;

  /* Types. */
  uint16_t bytecode_array;
  uint16_t code;
  uint16_t debug_info;
  uint16_t instruction_stream;
  uint16_t scope_info;
  uint16_t script;
  uint16_t shared;
  uint16_t baseline_kind;
  uint16_t builtin_exit_frame;

  /* Offsets, and places in arrays. */
  uint16_t bytecode_data;
  uint16_t bytecode_positions;
  uint16_t code_deoptimization;
  uint16_t code_flags;
  uint16_t deoptimization_inlinings;
  uint16_t deoptimization_literals;
  uint16_t deoptimization_shared;
  uint16_t function_shared;
  uint16_t scope_first_local;
  uint16_t shared_flags;
  uint16_t shared_name;
  uint16_t shared_script;

  bool wraps_shared;           /* in the deoptimization data */
  bool has_flags_in_positions; /* the low bits of a step in the code, and not its sign */
  bool lacks_maglev_positions;
} StkV8;

/* What the memo holds, as the first part of a key. */
typedef enum
{
  STK_V8_MEMO_TYPE = 1,
  STK_V8_MEMO_PLACE,
  STK_V8_MEMO_NO_CODE,
  STK_V8_MEMO_CODE_RANGE,
  STK_V8_MEMO_LINES,
} StkV8MemoKind;

/* Reads objects, each time through the view's memory. */
typedef struct
{
  const StkV8 *v8;
  const StkMemory *memory;
  StkMemo *memo;
  uint8_t *buffer; /* STK_V8_BUFFER_SIZE bytes, for any function to use */
} StkV8Heap;

#define STK_V8_BUFFER_SIZE (4 * STK_MEMORY_BLOCK)

/* A position in a function. */
typedef struct
{
  uint64_t shared;
  int32_t position;
} StkV8Place;

/* The characters of a string that are in one piece. */
typedef struct
{
  uint64_t address;
  uint32_t length;
  uint32_t unit; /* 1 for Latin-1, 2 for UTF-16 */
} StkV8Characters;

static inline StkV8Heap
stk_v8_open_heap (const StkRuntimeView *view)
{
  return (StkV8Heap){ (const StkV8 *) view->runtime->state, view->memory, view->runtime->memo,
                      view->scratch };
}

static inline uint64_t
stk_v8_make_key (StkV8MemoKind kind, uint64_t word)
{
  return stk_hash_word (stk_hash_word (0, kind), word);
}

static inline bool
stk_v8_is_object (uint64_t word)
{
  return word % 8 == 1 && word >> 48 == 0 && word > UINT16_MAX;
}

static inline bool
stk_v8_is_integer (uint64_t word)
{
  return (uint32_t) word == 0;
}

static inline int32_t
stk_v8_get_integer (uint64_t word)
{
  return (int32_t) (word >> 32);
}

/* objects.c */

/* The type of the objects that have @map, or -1. */
int stk_v8_get_type (const StkV8Heap *self, uint64_t map);
/* Copies the first @size bytes of @object, and returns its type or -1. It follows an object that
 * the collector has moved.
 */
int stk_v8_read (const StkV8Heap *self, uint64_t *object, void *bytes, size_t size);
/* The bytes of an array, read through the block of the heap's buffer with the index @block. */
StkByteStream stk_v8_open_bytes (const StkV8Heap *self, uint64_t array, uint32_t block);
bool stk_v8_find_characters (const StkV8Heap *self, uint64_t string, StkV8Characters *characters);
/* As UTF-8. It is empty unless @string is one. */
void stk_v8_copy_string (const StkV8Heap *self, uint64_t string, char *text, size_t size);
/* What tells the function with these STK_V8_SHARED_SIZE @bytes from another at that address. */
uint64_t stk_v8_identify (const StkV8 *v8, uint64_t shared, const uint8_t *bytes);
/* Gives 0 for a built-in function. */
uint64_t stk_v8_find_script (const StkV8Heap *self, const uint8_t *shared_bytes);

/* code.c */

/* A number in a table: seven bits to a byte, the lowest first. */
bool stk_v8_read_unsigned (StkByteStream *table, uint64_t *value);
/* The position of the bytecode at @offset in a BytecodeArray. */
int32_t stk_v8_find_bytecode_position (const StkV8Heap *self, uint64_t bytecode, int64_t offset);
/* Gives the Code object whose instructions hold @address, or 0. */
uint64_t stk_v8_find_code (const StkV8Heap *self, uint64_t address);
/* Lists the places that @address in @code stands for, innermost first, and returns their number.
 * That is 0 unless it is the code of @shared, whose @bytecode a frame of baseline code holds.
 */
uint32_t stk_v8_find_places (const StkV8Heap *self,
                             uint64_t code,
                             uint64_t address,
                             uint64_t shared,
                             uint64_t bytecode,
                             StkV8Place places[STK_V8_MAX_INLINED]);

/* maglev.c */

/* The same for @offset in such code, from the Code's start and its deoptimization @data.
 */
uint32_t stk_v8_find_maglev_places (const StkV8Heap *heap,
                                    const uint8_t *code_bytes,
                                    uint64_t data,
                                    uint64_t offset,
                                    StkV8Place places[STK_V8_MAX_INLINED]);

/* walk.c and describe.c */

static inline uint64_t
stk_v8_get_frame_id (uint64_t identity, int32_t position)
{
  return stk_hash_word (identity, (uint32_t) position);
}

StkRuntimeStack stk_v8_walk (const StkRuntimeView *view,
                             const StkFrameList *native,
                             StkRuntimeFrame *frames,
                             uint32_t capacity);
bool stk_v8_describe (const StkRuntimeView *view,
                      const StkRuntimeFrame *frame,
                      StkFrameDescription *description);
