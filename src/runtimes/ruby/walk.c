/* Lists a thread's Ruby frames.
 *
 * They are an array in its fiber's execution context, to which nothing that Ruby exports leads. But
 * the interpreter passes the context to most of its functions, so it is on the native stack, and it
 * is known by pointing back there: at the jump buffer, or "tag", of the innermost entry into Ruby.
 */
#include "runtimes/ruby/private.h"

#define FRAMES_PER_BATCH 64
#define MAX_FRAME_SIZE 64
#define FRAME_SEQUENCE 16
#define FRAME_ENVIRONMENT 32
#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_OF_C_METHOD 0x55550001
#define TYPE_MASK 0x1f
#define TYPE_INTERNAL 0x1a

#define MAX_VM_STACK_WORDS (1 << 28)
#define MAX_SEARCHED_BYTES (16 * STK_MEMORY_BLOCK)
#define MAX_STACK_SIZE (8 << 20)
#define N_CANDIDATES 128
#define MIN_COLLECTOR_FRAMES 3
/* The memo has a context for each such part of a stack. No two fibers share one. */
#define STACK_PART_SHIFT 12

typedef struct
{
  uint64_t stack;
  uint64_t n_words;
  uint64_t innermost; /* the frames go from there to the end of the stack */
  uint64_t tag;
} Context;

/* What a frame points to: its sequence of instructions, or else the end of its environment. */
typedef union
{
  struct
  {
    uint64_t flags;
    uint64_t unused;
    uint64_t body;
  } sequence;
  struct
  {
    uint64_t method;
    uint64_t block;
    uint64_t flags;
  } environment;
} Link;

typedef union
{
  struct
  {
    uint64_t words[STK_MEMORY_BLOCK / 8];
    StkMemoryRange candidates[N_CANDIDATES];
    Context contexts[N_CANDIDATES];
  };
  struct
  {
    uint8_t frames[FRAMES_PER_BATCH * MAX_FRAME_SIZE];
    uint64_t addresses[FRAMES_PER_BATCH]; /* of the next instruction; 0 in C */
    StkMemoryRange ranges[2 * FRAMES_PER_BATCH];
    Link links[FRAMES_PER_BATCH];
    union
    {
      StkRubyBody body;
      StkRubyMethod method;
    } codes[FRAMES_PER_BATCH];
    uint8_t strings[FRAMES_PER_BATCH][2][STK_RUBY_OBJECT_SIZE - 16];
  };
} Scratch;

_Static_assert(sizeof (Scratch) <= STK_RUNTIME_SCRATCH_SIZE, "the scratch has room");

static uint64_t
get_end (const Context *context)
{
  return context->stack + 8 * context->n_words;
}

static bool
is_context (const StkRuby *ruby, const Context *context, StkMemoryRange native_stack)
{
  return context->tag - native_stack.address < native_stack.size
         && context->n_words < MAX_VM_STACK_WORDS && context->innermost > context->stack
         && context->innermost < get_end (context)
         && (get_end (context) - context->innermost) % ruby->frame_size == 0;
}

static uint64_t
try_candidates (const StkRuntimeView *view, StkMemoryRange stack, uint32_t count, Context *context)
{
  Scratch *scratch = view->scratch;

  stk_memory_gather_all (view->memory, scratch->candidates, count, scratch->contexts);
  for (uint32_t i = 0; i < count; i++)
    if (is_context (stk_ruby_get (view->runtime), &scratch->contexts[i], stack))
      {
        *context = scratch->contexts[i];
        return scratch->candidates[i].address;
      }
  return 0;
}

/* A word that is no address costs a read of its own. The context is saved many times over. */
static bool
is_second_sighting (const uint64_t *words, uint32_t index)
{
  uint32_t n_earlier = 0;

  for (uint32_t i = 0; i < index; i++)
    n_earlier += words[i] == words[index];
  return n_earlier == 1;
}

static uint64_t
search_stack (const StkRuntimeView *view, StkMemoryRange stack, uint64_t start, Context *context)
{
  Scratch *scratch = view->scratch;
  uint64_t found = 0;

  for (uint64_t at = start; found == 0 && at - start < MAX_SEARCHED_BYTES;)
    {
      StkMemoryRange part = stk_memory_range_clip (at, STK_MEMORY_BLOCK);
      uint32_t count = 0;

      if (at - stack.address >= stack.size
          || !stk_memory_read (view->memory, at, scratch->words, part.size))
        break;

      for (uint32_t i = 0; i < part.size / 8 && count < N_CANDIDATES; i++)
        {
          uint64_t word = scratch->words[i];

          if (word % 8 == 0 && word > UINT16_MAX && word >> 48 == 0
              && word - stack.address >= stack.size && is_second_sighting (scratch->words, i))
            scratch->candidates[count++] = (StkMemoryRange){ word, sizeof *context };
        }
      found = try_candidates (view, stack, count, context);
      at += part.size;
    }
  return found;
}

/* A forked child ends in ruby_stop(), which frees the whole virtual machine while the parent's
 * frames are still on the stack. A context that points to those is dead, however sound it looks.
 */
static uint64_t
find_end_of_stack (const StkRuby *ruby, const StkFrameList *native)
{
  for (uint32_t i = 0; i < native->count; i++)
    if (native->ids[i] - ruby->stop.address <= ruby->stop.size)
      return native->stack_pointers[i];
  return native->stack_pointers[native->count - 1] + (native->is_cut ? MAX_STACK_SIZE : 0);
}

/* The part of the machine's stack that may hold the context, from @start on, and its tag. */
static bool
find_stack (const StkRuntimeView *view,
            const StkFrameList *native,
            StkMemoryRange *stack,
            uint64_t *start)
{
  uint32_t first = 0;

  if (native->count == 0)
    {
      *start = view->thread - view->thread % 8;
      *stack = (StkMemoryRange){ *start - MAX_STACK_SIZE, (uint64_t) 2 * MAX_STACK_SIZE };
      return view->thread > MAX_STACK_SIZE;
    }

  while (first < native->count && !stk_runtime_contains (view->runtime, native->ids[first]))
    first++;
  *start = native->stack_pointers[first < native->count ? first : 0];
  *stack =
      (StkMemoryRange){ *start, find_end_of_stack (stk_ruby_get (view->runtime), native) - *start };
  return first < native->count || native->is_cut;
}

static bool
find_context (const StkRuntimeView *view, const StkFrameList *native, Context *context)
{
  StkMemoryRange stack;
  StkMemoValue known;
  uint64_t start, key;

  if (!find_stack (view, native, &stack, &start))
    return false;

  key = stk_hash_word (0, start >> STACK_PART_SHIFT);
  if (stk_memo_find (view->runtime->memo, key, &known)
      && stk_memory_read (view->memory, known.words[0], context, sizeof *context)
      && is_context (stk_ruby_get (view->runtime), context, stack))
    return true;

  if ((known.words[0] = search_stack (view, stack, start, context)) == 0)
    return false;
  stk_memo_add (view->runtime->memo, key, (StkMemoValue){ { known.words[0] } });
  return true;
}

static uint64_t
get_code (const Scratch *scratch, uint32_t index)
{
  const Link *link = &scratch->links[index];

  return scratch->addresses[index] != 0 ? link->sequence.body : link->environment.method;
}

/* Reads about the @count frames in the scratch, but for those of blocks that are written in C, and
 * returns their number.
 */
static uint32_t
read_batch (const StkRuntimeView *view, uint32_t count)
{
  const StkRuby *ruby = stk_ruby_get (view->runtime);
  Scratch *scratch = view->scratch;
  uint32_t n_found = 0;

  for (uint32_t i = 0; i < count; i++)
    {
      const uint8_t *frame = scratch->frames + i * ruby->frame_size;
      uint64_t sequence = stk_load_u64 (frame, FRAME_SEQUENCE);
      uint64_t environment =
          stk_load_u64 (frame, FRAME_ENVIRONMENT) - offsetof (Link, environment.flags);

      scratch->addresses[n_found] = sequence != 0 ? stk_load_u64 (frame, 0) : 0;
      scratch->ranges[n_found] =
          (StkMemoryRange){ sequence != 0 ? sequence : environment, sizeof (Link) };
      n_found += sequence == 0 || scratch->addresses[n_found] != 0;
    }
  stk_memory_gather_all (view->memory, scratch->ranges, n_found, scratch->links);

  for (uint32_t i = 0; i < n_found; i++)
    scratch->ranges[i] = (StkMemoryRange){ get_code (scratch, i), sizeof *scratch->codes };
  stk_memory_gather_all (view->memory, scratch->ranges, n_found, scratch->codes);

  /* Addresses alone won't do: `eval` in a loop gets the same ones for each new method. */
  for (uint32_t i = 0; i < n_found; i++)
    {
      const StkRubyBody *body = scratch->addresses[i] != 0 ? &scratch->codes[i].body : NULL;
      const size_t size = sizeof scratch->strings[i][0];
      uint64_t readable = view->runtime->start;

      scratch->ranges[2 * i] = (StkMemoryRange){ body != NULL ? body->label + 16 : readable, size };
      scratch->ranges[2 * i + 1] =
          (StkMemoryRange){ body != NULL ? body->path + 16 : readable, size };
    }
  stk_memory_gather_all (view->memory, scratch->ranges, 2 * n_found, scratch->strings);
  return n_found;
}

static bool
make_c_frame (const Scratch *scratch, uint32_t index, StkRuntimeFrame *frame)
{
  const StkRubyMethod *method = &scratch->codes[index].method;

  frame->id = stk_hash_word (stk_hash_word (0, method->id), method->owner);
  frame->instruction = STK_RUBY_C_METHOD;
  return (scratch->links[index].environment.flags & FRAME_KIND_MASK) == FRAME_OF_C_METHOD
         && method->id != 0;
}

/* A frame that has run nothing is a placeholder, or is about to start. */
static bool
make_frame (const Scratch *scratch, uint32_t index, StkRuntimeFrame *frame)
{
  const StkRubyBody *body = &scratch->codes[index].body;
  uint64_t n_run = (scratch->addresses[index] - body->instructions) / 8;
  uint64_t hash;

  *frame = (StkRuntimeFrame){ .code = get_code (scratch, index), .kind = STK_FRAME_INTERPRETED };
  if (scratch->addresses[index] == 0)
    return make_c_frame (scratch, index, frame);
  if ((scratch->links[index].sequence.flags & TYPE_MASK) != TYPE_INTERNAL || body->label == 0
      || n_run == 0)
    return false;

  /* The JIT writes the address only before a call. */
  frame->instruction = n_run <= body->n_instructions ? (int32_t) n_run - 1 : -1;
  hash = stk_hash_bytes (stk_hash_word (frame->code, body->first_line), *scratch->strings[index],
                         sizeof scratch->strings[index], sizeof scratch->strings[index]);
  frame->id =
      stk_hash_word (hash, (uint64_t) body->n_instructions << 32 | (uint32_t) frame->instruction);
  return true;
}

static void
add_frames (const StkRuntimeView *view,
            const Context *context,
            StkRuntimeStack *stack,
            uint32_t capacity)
{
  const uint32_t frame_size = stk_ruby_get (view->runtime)->frame_size;
  Scratch *scratch = view->scratch;

  for (uint64_t at = context->innermost; at < get_end (context) && !stack->is_cut;)
    {
      uint64_t n_left = (get_end (context) - at) / frame_size;
      uint32_t count = n_left < FRAMES_PER_BATCH ? n_left : FRAMES_PER_BATCH;

      if ((stack->is_cut =
               !stk_memory_read (view->memory, at, scratch->frames, count * frame_size)))
        return;
      at += count * frame_size;

      count = read_batch (view, count);
      for (uint32_t i = 0; i < count && !(stack->is_cut = stack->count == capacity); i++)
        stack->count += make_frame (scratch, i, &stack->frames[stack->count]);
    }
}

/* Ruby's function for this needs the heap, which a living context vouches for. But a cut stack may
 * hide ruby_stop(), so Ruby is asked only where the stack is deep enough in it for the collector.
 */
static bool
is_collecting (const StkRuntimeView *view, const StkFrameList *native)
{
  uint32_t n_own = 0;

  for (uint32_t i = 0; i < native->count && n_own < MIN_COLLECTOR_FRAMES; i++)
    n_own += stk_runtime_contains (view->runtime, native->ids[i]);
  return view->thread == STK_RUBY_OWN_THREAD && n_own == MIN_COLLECTOR_FRAMES
         && ((int (*) (void)) stk_ruby_get (view->runtime)->is_collecting) ();
}

StkRuntimeStack
stk_ruby_walk (const StkRuntimeView *view,
               const StkFrameList *native,
               StkRuntimeFrame *frames,
               uint32_t capacity)
{
  StkRuntimeStack stack = { frames };
  uint32_t n_labels;
  Context context;

  if (capacity == 0 || !find_context (view, native, &context))
    return stack;

  if (is_collecting (view, native))
    frames[stack.count++] =
        (StkRuntimeFrame){ STK_LABEL_GARBAGE_COLLECTION, context.tag, .kind = STK_FRAME_LABEL };
  n_labels = stack.count;

  add_frames (view, &context, &stack, capacity);
  if (stack.count > n_labels)
    stk_runtime_stack_replace_outer (&stack, native, context.tag);
  return stack;
}
