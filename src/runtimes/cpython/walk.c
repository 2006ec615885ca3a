/* Lists a thread's Python frames.
 *
 * The first pass follows the chain of frames, and notes which native frame runs each. The second
 * checks their code objects, many in one read, and gives each frame its id.
 */
#include "runtimes/cpython/private.h"

#define CODES_PER_BATCH 64
#define MAX_CODE_SIZE 224
/* Enough of a string to tell it from the next one at its address. */
#define STRING_SAMPLE_SIZE 112
#define INSTRUCTION_SIZE 2
/* From 3.14 the low bits of a frame's reference to its code are flags. */
#define REFERENCE_FLAGS 3
/* In place of a kind, between the passes. */
#define KIND_GENERATOR STK_N_FRAME_KINDS

typedef struct
{
  uint8_t window[2 * STK_MEMORY_BLOCK];
  StkMemoryRange ranges[2 * CODES_PER_BATCH];
  uint64_t hashes[CODES_PER_BATCH];
  uint8_t codes[CODES_PER_BATCH * MAX_CODE_SIZE];
  uint8_t strings[2 * CODES_PER_BATCH * STRING_SAMPLE_SIZE];
} Scratch;

_Static_assert(sizeof (Scratch) <= STK_RUNTIME_SCRATCH_SIZE, "the scratch has room");

typedef struct
{
  const StkCPython *python;
  const StkCPythonLayout *layout;
  const StkMemory *memory;
  Scratch *scratch;
  StkMemoryRange window;
  StkRuntimeStack stack;
  uint32_t capacity;
  uint32_t n_placed; /* frames that have their stack pointer */
} Walk;

typedef struct
{
  uint64_t frame;
  uint64_t interpreter;
} ThreadState;

static uint64_t
mix (uint64_t state, uint64_t word)
{
  unsigned __int128 product = (unsigned __int128) (state ^ word) * 0x9e3779b97f4a7c15U;

  return ((uint64_t) product ^ (uint64_t) (product >> 64)) + 0x2d358dccaa6c78a5U;
}

static bool
read_thread (const Walk *self, uint64_t thread, ThreadState *state)
{
  const StkMemoryRange ranges[] = {
    { thread + self->layout->thread_frame, sizeof state->frame },
    { thread + self->layout->thread_interpreter, sizeof state->interpreter },
  };

  return self->memory->gather (self->memory->user_data, ranges, 2, state) == 2;
}

/* The flag is the whole interpreter's, so it speaks of the thread that has the GIL. */
static bool
is_collecting (const Walk *self, uint64_t thread, uint64_t interpreter)
{
  const StkCPythonLayout *layout = self->layout;
  uint64_t gil = stk_cpython_get_gil (self->python, interpreter);
  struct
  {
    uint64_t holder;
    int32_t is_locked;
    int32_t is_collecting;
  } found;
  const StkMemoryRange ranges[] = {
    { gil + layout->gil_holder, sizeof found.holder },
    { gil + layout->gil_locked, sizeof found.is_locked },
    { (layout->minor == 8 ? self->python->runtime : interpreter) + layout->collecting,
      sizeof found.is_collecting },
  };

  return self->memory->gather (self->memory->user_data, ranges, 3, &found) == 3
         && found.is_collecting == 1 && found.is_locked == 1 && found.holder == thread;
}

/* A frame's callers mostly lie just below it, so they are read along with it. */
static const uint8_t *
read_frame (Walk *self, uint64_t address, bool may_have_neighbours)
{
  uint64_t size = self->layout->frame_size;
  uint64_t start = may_have_neighbours ? address - address % STK_MEMORY_BLOCK : address;
  StkMemoryRange *window = &self->window;
  uint8_t *bytes = self->scratch->window;

  if (address % sizeof (uint64_t) != 0)
    return NULL;
  if (stk_memory_range_contains (*window, (StkMemoryRange){ address, size }))
    return bytes + (address - window->address);

  /* An entry frame is read to the side, since the frames around it are neighbours still. */
  if (!may_have_neighbours)
    bytes += sizeof self->scratch->window - size;
  else
    *window = (StkMemoryRange){ start, address + size - start };
  return stk_memory_read (self->memory, start, bytes, address + size - start)
             ? bytes + (address - start)
             : NULL;
}

static bool
add_frame (Walk *self, const uint8_t *frame)
{
  const StkCPythonLayout *layout = self->layout;
  StkRuntimeFrame *added = &self->stack.frames[self->stack.count];

  if (self->stack.count == self->capacity)
    return false;

  self->stack.count++;
  *added = (StkRuntimeFrame){ .code = stk_load_u64 (frame, layout->frame_code) & ~REFERENCE_FLAGS,
                              .kind = STK_FRAME_INTERPRETED };
  if (layout->minor < 11)
    {
      added->instruction = (int32_t) ((uint32_t) stk_load_i32 (frame, layout->frame_instruction)
                                      * (layout->minor == 10 ? INSTRUCTION_SIZE : 1));
      return true;
    }

  added->instruction =
      (int32_t) (stk_load_u64 (frame, layout->frame_instruction) - added->code - layout->code_size);
  if (frame[layout->frame_owner] == layout->owner_generator)
    added->kind = KIND_GENERATOR;
  return true;
}

/* The frames since the last call all run in the native frame that holds @stack_pointer. */
static void
place_frames (Walk *self, uint64_t stack_pointer)
{
  for (; self->n_placed < self->stack.count; self->n_placed++)
    self->stack.frames[self->n_placed].stack_pointer = stack_pointer;
}

static bool
is_on_native_stack (const StkFrameList *native, uint64_t address)
{
  return native->count > 0 && address >= native->stack_pointers[0]
         && address < native->stack_pointers[native->count - 1];
}

/* Each entry from C leaves something on the C stack: in 3.11 a _PyCFrame, which is in a list of its
 * own, and from 3.12 a frame of the chain. Returns whether the chain was followed to its end.
 */
static bool
follow_chain (Walk *self, const StkFrameList *native, uint64_t address)
{
  const StkCPythonLayout *layout = self->layout;
  uint64_t cframe = address;
  uint64_t landmark = 0; /* a half-written chain may run in a circle, and then comes by it again */

  if (layout->cframe_previous != 0
      && !stk_memory_read (self->memory, cframe + layout->cframe_frame, &address, sizeof address))
    return false;

  for (uint32_t n_steps = 0; address != 0; n_steps++)
    {
      const uint8_t *frame = read_frame (self, address, !is_on_native_stack (native, address));

      if (frame == NULL || address == landmark || n_steps > 2 * self->capacity)
        return false;
      if ((n_steps & (n_steps - 1)) == 0)
        landmark = address;

      if (layout->owner_entry != 0 && frame[layout->frame_owner] >= layout->owner_entry)
        place_frames (self, address);
      else if (!add_frame (self, frame))
        return false;

      if (layout->frame_is_entry != 0 && frame[layout->frame_is_entry] != 0)
        {
          place_frames (self, cframe);
          cframe = stk_memory_read_word (self->memory, cframe + layout->cframe_previous);
        }
      address = stk_load_u64 (frame, layout->frame_previous);
    }
  /* A generator's frame is made current before it is linked to its caller's. */
  return layout->minor < 11 || self->n_placed == self->stack.count;
}

static bool
is_eval_frame (const Walk *self, const StkFrameList *native, uint32_t index)
{
  return native->ids[index] - self->python->eval_function.address
         < self->python->eval_function.size;
}

/* Until 3.10 each frame has a call of the eval function to itself. The innermost call may not have
 * published its frame yet, so whole stacks are paired from the outside.
 */
static void
pair_with_eval_frames (Walk *self, const StkFrameList *native)
{
  StkRuntimeFrame *frames = self->stack.frames;
  uint32_t n_frames = self->stack.count - self->n_placed;
  bool is_whole = !native->is_cut && !self->stack.is_cut;
  uint32_t n_calls = 0;

  for (uint32_t i = 0; i < native->count; i++)
    n_calls += is_eval_frame (self, native, i);

  for (uint32_t i = 0; i < native->count && n_frames > 0; i++)
    {
      if (!is_eval_frame (self, native, i) || (is_whole && n_calls-- > n_frames))
        continue;
      /* A call in the function's cold part goes unnoticed, and its frame joins the next. */
      do
        frames[self->n_placed++].stack_pointer = native->stack_pointers[i];
      while (--n_frames > n_calls && is_whole);
    }
}

/* The string's length and first characters. Its address is no proof: those are reused at once. */
static uint64_t
hash_string (const Walk *self, uint64_t hash, const uint8_t *bytes, uint64_t size)
{
  uint64_t length =
      size >= STK_PY_OBJECT_LENGTH + 8 ? stk_load_u64 (bytes, STK_PY_OBJECT_LENGTH) : 0;
  uint64_t start = self->layout->ascii_size;

  hash = mix (hash, length);
  if (size <= start)
    return hash;
  if (!(bytes[STK_PY_STRING_STATE] & STK_PY_STRING_ASCII))
    start = self->layout->unicode_size;

  for (uint64_t i = start; i + sizeof (uint64_t) <= size && i - start < length; i += 8)
    {
      uint64_t n_left = length - (i - start);

      hash = mix (hash, stk_load_u64 (bytes, i) << (n_left < 8 ? 64 - 8 * n_left : 0));
    }
  return hash;
}

/* A short string may be the last thing in its mapping. Returns how many could be read. */
static uint32_t
read_strings (const Walk *self, uint32_t count)
{
  StkMemoryRange *ranges = self->scratch->ranges;
  uint8_t *buffer = self->scratch->strings;

  if (self->memory->gather (self->memory->user_data, ranges, count, buffer) == count)
    return count;

  for (uint32_t i = 0; i < count; i++)
    ranges[i] = stk_memory_range_clip (ranges[i].address, ranges[i].size);
  return self->memory->gather (self->memory->user_data, ranges, count, buffer);
}

/* Reads the @count code objects in the scratch's ranges, and hashes what identifies them. Returns
 * how many, from the first on, are code objects.
 */
static uint32_t
hash_codes (const Walk *self, uint32_t count)
{
  const StkCPythonLayout *layout = self->layout;
  Scratch *scratch = self->scratch;
  const uint8_t *string = scratch->strings;
  StkMemoryRange *ranges = scratch->ranges;

  count = self->memory->gather (self->memory->user_data, ranges, count, scratch->codes);
  for (uint32_t i = 0; i < count; i++)
    scratch->hashes[i] = ranges[i].address;

  for (uint32_t i = 0; i < count; i++)
    {
      const uint8_t *code = scratch->codes + i * layout->code_size;
      uint64_t name = stk_load_u64 (code, layout->code_name);
      uint64_t file = stk_load_u64 (code, layout->code_file);
      uint64_t hash = mix (mix (scratch->hashes[i], name), file);

      if (stk_load_u64 (code, STK_PY_OBJECT_TYPE) != self->python->code_type)
        count = i;
      hash = mix (hash, stk_load_u64 (code, layout->code_lines));
      hash = mix (hash, stk_load_u64 (code, STK_PY_OBJECT_LENGTH));
      scratch->hashes[i] = mix (hash, stk_load_i32 (code, layout->code_first_line));
      ranges[2 * i] = (StkMemoryRange){ name, STRING_SAMPLE_SIZE };
      ranges[2 * i + 1] = (StkMemoryRange){ file, STRING_SAMPLE_SIZE };
    }

  count = read_strings (self, 2 * count) / 2;
  for (uint32_t i = 0; i < 2 * count; string += ranges[i++].size)
    scratch->hashes[i / 2] = hash_string (self, scratch->hashes[i / 2], string, ranges[i].size);
  return count;
}

/* As CPython itself does, this leaves out frames that are still being set up. One of them stays so:
 * the shim that checks the result of __init__.
 */
static bool
has_started (const Walk *self, const StkRuntimeFrame *frame, const uint8_t *code)
{
  return self->layout->minor < 11 || frame->kind == KIND_GENERATOR
         || frame->instruction
                >= (int64_t) stk_load_i32 (code, self->layout->code_first_instruction)
                       * INSTRUCTION_SIZE;
}

/* Recursion repeats a few code objects, so the latest are not read again. Returns the place. */
static uint32_t
add_to_batch (const Walk *self, uint64_t code, uint32_t *count)
{
  StkMemoryRange *ranges = self->scratch->ranges;

  for (uint32_t i = *count; i-- > 0 && *count - i <= 8;)
    if (ranges[i].address == code)
      return i;
  ranges[*count] = (StkMemoryRange){ code, self->layout->code_size };
  return (*count)++;
}

/* Gives ids to the frames from @first on, and cuts the stack at one that has no code. */
static void
identify_frames (Walk *self, uint32_t first)
{
  StkRuntimeFrame *frames = self->stack.frames;
  uint32_t n_frames = self->stack.count;

  self->stack.count = first;
  for (uint32_t end = first; first < n_frames;)
    {
      uint32_t n_codes = 0;

      for (; end < n_frames && n_codes < CODES_PER_BATCH; end++)
        frames[end].id = add_to_batch (self, frames[end].code, &n_codes);

      for (n_codes = hash_codes (self, n_codes); first < end; first++)
        {
          StkRuntimeFrame frame = frames[first];

          if (frame.id >= n_codes)
            {
              self->stack.is_cut = true;
              return;
            }
          if (!has_started (self, &frame,
                            self->scratch->codes + frame.id * self->layout->code_size))
            continue;

          frame.id = mix (self->scratch->hashes[frame.id], (uint32_t) frame.instruction);
          frame.kind = STK_FRAME_INTERPRETED;
          frames[self->stack.count++] = frame;
        }
    }
}

StkRuntimeStack
stk_cpython_walk (const StkRuntimeView *view,
                  const StkFrameList *native,
                  StkRuntimeFrame *frames,
                  uint32_t capacity)
{
  const StkCPython *python = stk_cpython_get (view->runtime);
  Walk self = { python,        &python->layout,     view->memory,
                view->scratch, .stack = { frames }, .capacity = capacity };
  uint32_t n_labels = 0;
  ThreadState thread;

  if (view->thread == 0 || !read_thread (&self, view->thread, &thread))
    return self.stack;

  if (capacity > 1 && is_collecting (&self, view->thread, thread.interpreter))
    frames[n_labels++] =
        (StkRuntimeFrame){ .id = STK_LABEL_GARBAGE_COLLECTION, .kind = STK_FRAME_LABEL };
  self.stack.count = self.n_placed = n_labels;

  self.stack.is_cut = !follow_chain (&self, native, thread.frame);
  if (python->layout.minor < 11)
    pair_with_eval_frames (&self, native);
  place_frames (&self, self.stack.is_cut ? 0 : UINT64_MAX - 1);
  identify_frames (&self, n_labels);

  if (n_labels > 0 && self.stack.count > 1)
    frames[0].stack_pointer = frames[1].stack_pointer;
  return self.stack;
}
