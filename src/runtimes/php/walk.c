/* Lists and names the frames of the one thread that runs PHP.
 *
 * The first pass follows the chain of calls. The second reads their functions, and then their names
 * and lines, many in one read.
 */
#include "runtimes/php/private.h"

#include <string.h>

#define CALLS_PER_BATCH 64
#define MAX_FUNCTION_SIZE 184
#define MAX_STACK_SIZE (64 << 20)

#define FUNCTION_NAME 8
#define FUNCTION_CLASS 16
#define FUNCTION_INTERNAL 1 /* in its first byte */
#define CLASS_NAME 8
#define INSTRUCTION_LINE 24
#define STRING_HASH 8
#define STRING_LENGTH 16
#define STRING_DATA 24
#define CLOSURE "{closure"

typedef struct
{
  uint64_t instruction;
  uint64_t unused[2];
  uint64_t function;
  uint64_t self[2];
  uint64_t caller;
} Call;

typedef struct
{
  uint64_t hash;
  uint64_t length;
  uint8_t start[8];
} StringHead;

typedef struct
{
  StringHead name;
  StringHead file;
  uint32_t line;
  uint32_t unused;
} Details;

typedef struct
{
  uint8_t window[STK_MEMORY_BLOCK + sizeof (Call)];
  StkMemoryRange ranges[3 * CALLS_PER_BATCH];
  uint8_t functions[CALLS_PER_BATCH][MAX_FUNCTION_SIZE];
  Details details[CALLS_PER_BATCH];
} Scratch;

_Static_assert(sizeof (Scratch) <= STK_RUNTIME_SCRATCH_SIZE, "the scratch has room");

/* Leaves each frame's instruction in its id. A call's callers mostly lie just below it. */
static void
follow_chain (const StkRuntimeView *view,
              uint64_t address,
              StkRuntimeStack *stack,
              uint32_t capacity)
{
  Scratch *scratch = view->scratch;
  StkMemoryRange window = { 0 };
  Call call;

  for (uint32_t n_steps = 0; address != 0; address = call.caller, n_steps++)
    {
      if (!stk_memory_range_contains (window, (StkMemoryRange){ address, sizeof call }))
        {
          window.address = address - address % STK_MEMORY_BLOCK;
          window.size = address + sizeof call - window.address;
          stack->is_cut =
              !stk_memory_read (view->memory, window.address, scratch->window, window.size);
        }
      if ((stack->is_cut |= n_steps == capacity))
        return;

      memcpy (&call, scratch->window + (address - window.address), sizeof call);
      if (call.function != 0)
        stack->frames[stack->count++] = (StkRuntimeFrame){ call.instruction, .code = call.function,
                                                           .kind = STK_FRAME_INTERPRETED };
    }
}

static uint64_t
hash_string (uint64_t state, const StringHead *head)
{
  return stk_hash_bytes (stk_hash_word (state, head->hash), head->start, head->length,
                         sizeof head->start);
}

static void
read_batch (const StkRuntimeView *view, const StkRuntimeFrame *frames, uint32_t count)
{
  const StkPhp *php = stk_php_get (view->runtime);
  Scratch *scratch = view->scratch;
  StkMemoryRange *range = scratch->ranges;

  for (uint32_t i = 0; i < count; i++)
    scratch->ranges[i] = (StkMemoryRange){ frames[i].code, MAX_FUNCTION_SIZE };
  stk_memory_gather_all (view->memory, scratch->ranges, count, scratch->functions);

  /* What a function lacks is read from somewhere that is sure to be there, and not used. */
  for (uint32_t i = 0; i < count; i++)
    {
      const uint8_t *function = scratch->functions[i];
      uint64_t name = stk_load_u64 (function, FUNCTION_NAME);
      uint64_t file = stk_load_u64 (function, php->function_file);
      bool has_source = *function != FUNCTION_INTERNAL;

      *range++ =
          (StkMemoryRange){ name != 0 ? name + STRING_HASH : php->bailout, sizeof (StringHead) };
      *range++ =
          (StkMemoryRange){ has_source ? file + STRING_HASH : php->bailout, sizeof (StringHead) };
      *range++ = (StkMemoryRange){ has_source ? frames[i].id + INSTRUCTION_LINE : php->bailout,
                                   2 * sizeof (uint32_t) };
    }
  stk_memory_gather_all (view->memory, scratch->ranges, 3 * count, scratch->details);
}

/* Addresses are no part of an id: each closure has a copy of its function, and each request of a
 * server may compile other files into the same places. Fails for a frame that is only a marker.
 */
static bool
identify (const StkPhp *php,
          const uint8_t *function,
          const Details *details,
          StkRuntimeFrame *frame)
{
  bool has_name = stk_load_u64 (function, FUNCTION_NAME) != 0;
  uint64_t hash = has_name ? hash_string (0, &details->name) : 0;
  uint32_t first_line = stk_load_i32 (function, php->function_file + 8);
  uint32_t last_line = stk_load_i32 (function, php->function_file + 12);

  if (*function == FUNCTION_INTERNAL)
    {
      frame->id = stk_hash_word (hash, stk_load_u64 (function, FUNCTION_CLASS));
      return has_name;
    }

  /* While an exception unwinds, the instruction is one that belongs to no function. */
  frame->instruction =
      details->line >= first_line && details->line <= last_line ? (int32_t) details->line : 0;
  frame->id = stk_hash_word (hash_string (hash, &details->file),
                             (uint64_t) first_line << 32 | (uint32_t) frame->instruction);
  return details->file.length != 0;
}

static void
identify_frames (const StkRuntimeView *view, StkRuntimeStack *stack)
{
  const Scratch *scratch = view->scratch;
  uint32_t n_frames = stack->count;

  stack->count = 0;
  for (uint32_t first = 0; first < n_frames; first += CALLS_PER_BATCH)
    {
      uint32_t count = n_frames - first < CALLS_PER_BATCH ? n_frames - first : CALLS_PER_BATCH;

      read_batch (view, stack->frames + first, count);
      for (uint32_t i = 0; i < count; i++)
        {
          StkRuntimeFrame frame = stack->frames[first + i];

          if (identify (stk_php_get (view->runtime), scratch->functions[i], &scratch->details[i],
                        &frame))
            stack->frames[stack->count++] = frame;
        }
    }
}

/* Returns an address in the native frame that runs the innermost call, or 0 in another thread. */
static uint64_t
find_executor (const StkPhp *php, const StkFrameList *native, uint64_t bailout)
{
  uint64_t outermost;

  if (native->count == 0)
    return UINT64_MAX - 1;

  for (uint32_t i = 0; i < native->count; i++)
    if (native->ids[i] - php->executor.address < php->executor.size)
      return native->stack_pointers[i];

  /* The JIT's code, or a part of the executor that the compiler has moved out. */
  outermost = native->stack_pointers[native->count - 1] + (native->is_cut ? MAX_STACK_SIZE : 0);
  return bailout >= native->stack_pointers[0] && bailout < outermost ? bailout : 0;
}

StkRuntimeStack
stk_php_walk (const StkRuntimeView *view,
              const StkFrameList *native,
              StkRuntimeFrame *frames,
              uint32_t capacity)
{
  const StkPhp *php = stk_php_get (view->runtime);
  const StkMemoryRange ranges[] = { { php->current_call, 8 }, { php->bailout, 8 } };
  StkRuntimeStack stack = { frames };
  uint64_t globals[2], stack_pointer;

  stk_memory_gather_all (view->memory, ranges, 2, globals);
  if ((stack_pointer = find_executor (php, native, globals[1])) == 0)
    return stack;

  follow_chain (view, globals[0], &stack, capacity);
  identify_frames (view, &stack);
  if (stack.count > 0)
    stk_runtime_stack_replace_outer (&stack, native, stack_pointer);
  return stack;
}

/* The name of an anonymous class goes on after a NUL, which ends it here. */
static bool
append_string (const StkMemory *memory, uint64_t string, char *text, size_t size)
{
  return stk_memory_append_text (memory, string + STRING_DATA,
                                 stk_memory_read_word (memory, string + STRING_LENGTH), text, size);
}

bool
stk_php_describe (const StkRuntimeView *view,
                  const StkRuntimeFrame *frame,
                  StkFrameDescription *description)
{
  const StkPhp *php = stk_php_get (view->runtime);
  uint8_t *function = view->scratch;
  char *text = description->name;
  uint64_t name, class;

  if (!stk_memory_read (view->memory, frame->code, function, MAX_FUNCTION_SIZE))
    return false;

  stk_frame_description_clear (description);
  name = stk_load_u64 (function, FUNCTION_NAME);
  class = stk_load_u64 (function, FUNCTION_CLASS);
  if (name != 0 && class != 0
      && append_string (view->memory, stk_memory_read_word (view->memory, class + CLASS_NAME), text,
                        sizeof description->name))
    stk_text_append (text, sizeof description->name, "::");
  if (name == 0)
    strcpy (text, "{main}");
  else if (!append_string (view->memory, name, text, sizeof description->name))
    return false;
  /* From 8.4 a closure's name repeats its file and line. */
  if ((text = strstr (text, CLOSURE ":")) != NULL)
    strcpy (text, CLOSURE "}");

  if (*function == FUNCTION_INTERNAL)
    return true;
  description->line = frame->instruction;
  description->first_line = stk_load_i32 (function, php->function_file + 8);
  return append_string (view->memory, stk_load_u64 (function, php->function_file),
                        description->file, sizeof description->file);
}
