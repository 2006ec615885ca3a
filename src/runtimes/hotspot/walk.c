#include "runtimes/hotspot/walk.h"

#include "runtimes/hotspot/private.h"

#define WORD sizeof (uint64_t)
/* The call stub's frame has the JavaCallWrapper this far below its frame pointer. */
#define CALL_WRAPPER (6 * WORD)
#define MAX_FRAME_SIZE (1 << 20)
#define MAX_BYTECODES 65536
#define MAX_STUBS_IN_A_ROW 64
/* So many frames in a row are no accident, wherever they lead. */
#define CONVINCING_FRAMES 4

typedef enum
{
  STEP_DONE,
  STEP_ROOT,
  STEP_FAILED,
} Step;

static bool
read_words (const StkJavaWalk *self, uint64_t address, uint64_t *words, size_t count)
{
  return address % WORD == 0
         && stk_memory_read (self->cache.view->memory, address, words, count * WORD);
}

static void
add_frame (StkJavaWalk *self, StkRuntimeFrame frame)
{
  self->stack.frames[self->stack.count++] = frame;
}

/* A thread that leaves Java code for the JVM or a native method notes its last frame in an anchor.
 * Its sp is 0 if it has none.
 */
static StkJavaPlace
read_anchor (const StkRuntimeView *view, uint64_t anchor)
{
  uint64_t words[4] = { 0 };
  StkJavaPlace place = { .is_trusted = true };

  if (!stk_memory_read (view->memory, anchor, words, sizeof words))
    return place;

  place.sp = stk_load_u64 (words, stk_jvm_at (view, STK_JVM_ANCHOR_SP));
  place.fp = stk_load_u64 (words, stk_jvm_at (view, STK_JVM_ANCHOR_FP));
  place.pc = stk_load_u64 (words, stk_jvm_at (view, STK_JVM_ANCHOR_PC));
  if (place.pc == 0 && place.sp != 0)
    place.pc = stk_memory_read_word (view->memory, place.sp - WORD);
  return place;
}

/* The JVM keeps the thread's anchor aside while it calls Java code. */
static Step
leave_call_stub (StkJavaWalk *self, StkJavaPlace *place)
{
  const StkRuntimeView *view = self->cache.view;
  uint64_t fp = place->fp;
  uint64_t wrapper;

  if (fp - place->sp > MAX_FRAME_SIZE || !read_words (self, fp - CALL_WRAPPER, &wrapper, 1)
      || wrapper - fp > MAX_FRAME_SIZE)
    return STEP_FAILED;

  *place = read_anchor (view, wrapper + stk_jvm_at (view, STK_JVM_WRAPPER_ANCHOR));
  if (place->sp == 0)
    return STEP_ROOT;
  return place->sp > fp ? STEP_DONE : STEP_FAILED;
}

/* The id is the bytecode's address for now: see identify_methods(). */
static Step
leave_interpreter (StkJavaWalk *self, StkJavaPlace *place)
{
  uint64_t words[STK_JVM_FRAME_BYTECODE / WORD + 2];
  const uint64_t *at_fp = words + STK_JVM_FRAME_BYTECODE / WORD;
  uint64_t method, caller_sp, bytecode;

  if (place->fp - place->sp > MAX_FRAME_SIZE || place->fp - place->sp < STK_JVM_FRAME_FIXED_SIZE
      || !read_words (self, place->fp - STK_JVM_FRAME_BYTECODE, words, sizeof words / WORD))
    return STEP_FAILED;

  method = *(at_fp - STK_JVM_FRAME_METHOD / WORD);
  caller_sp = *(at_fp - STK_JVM_FRAME_CALLER_SP / WORD);
  bytecode = words[0];
  if (place->bytecode - bytecode + MAX_BYTECODES < UINT64_C (2) * MAX_BYTECODES)
    bytecode = place->bytecode;
  /* A virtual thread's frames move, so it is of no use where the caller is interpreted too. */
  if (stk_code_cache_is_interpreter (&self->cache, at_fp[1]))
    caller_sp = place->fp + 2 * WORD;
  if (method == 0 || method % WORD != 0 || caller_sp - place->fp - 1 > MAX_FRAME_SIZE)
    return STEP_FAILED;

  add_frame (self, (StkRuntimeFrame){ bytecode, .code = method | STK_JVM_IS_METHOD,
                                      .kind = STK_FRAME_INTERPRETED });
  *place = (StkJavaPlace){ at_fp[1], caller_sp, at_fp[0] };
  return STEP_DONE;
}

static Step
leave_blob (StkJavaWalk *self, StkJavaPlace *place)
{
  uint64_t pc = place->pc;
  uint64_t saved[2];
  StkCodeBlob blob;
  bool is_deoptimised;

  if (!stk_code_cache_find_blob (&self->cache, pc, &blob) || blob.frame_size == 0)
    return STEP_FAILED;

  /* Such a frame returns into a handler that rebuilds it for the interpreter. */
  is_deoptimised = blob.is_nmethod && pc >= blob.stubs
                   && read_words (self, place->sp + blob.original_pc, saved, 1)
                   && saved[0] - blob.code < blob.stubs - blob.code;
  if (is_deoptimised)
    pc = saved[0];
  if (!(place->is_trusted || is_deoptimised || stk_java_walk_follows_call (self, pc))
      || !read_words (self, place->sp + blob.frame_size - sizeof saved, saved, 2))
    return STEP_FAILED;

  if (blob.is_nmethod)
    add_frame (self, stk_hotspot_make_compiled_frame (blob.address, blob.compile_id,
                                                      (int32_t) (pc - blob.code)));
  /* A safepoint's handler returns to the instruction that polled. */
  *place = (StkJavaPlace){ saved[1], place->sp + blob.frame_size, saved[0], !blob.is_nmethod };
  return STEP_DONE;
}

static Step
step (StkJavaWalk *self, StkJavaPlace *place)
{
  if (place->pc == self->cache.call_stub_return)
    return leave_call_stub (self, place);
  if (stk_code_cache_is_interpreter (&self->cache, place->pc))
    return leave_interpreter (self, place);
  return leave_blob (self, place);
}

bool
stk_java_walk_try (StkJavaWalk *self, StkJavaPlace place)
{
  Step last = STEP_DONE;
  uint32_t n_steps = 0;

  self->stack.count = 0;
  if (place.callee != NULL && place.callee->is_nmethod)
    add_frame (
        self, stk_hotspot_make_compiled_frame (place.callee->address, place.callee->compile_id, 0));

  while (last == STEP_DONE && self->stack.count < self->capacity
         && n_steps++ < 3 * self->stack.count + MAX_STUBS_IN_A_ROW)
    last = step (self, &place);

  self->stack.is_cut = last != STEP_ROOT;
  return last == STEP_ROOT || self->stack.count >= CONVINCING_FRAMES;
}

/* A class that is unloaded leaves its addresses to the next, so an id has to hash the class's name
 * too. Each name has a random number of its own, beside its length.
 */
static void
identify_batch (const StkRuntimeView *view, StkRuntimeFrame **frames, uint32_t count)
{
  static const StkHotSpotItem path[] = { STK_JVM_CONST_POOL, STK_JVM_POOL_HOLDER,
                                         STK_JVM_KLASS_NAME };
  uint64_t *words = (uint64_t *) (frames + STK_MAX_MEMORY_RANGES);

  for (uint32_t i = 0; i < count; i++)
    words[i] = frames[i]->code - STK_JVM_IS_METHOD;
  stk_hotspot_follow_all (view, words, count, stk_jvm_at (view, STK_JVM_METHOD_CONST));
  for (uint32_t i = 0; i < count; i++)
    {
      uint64_t index = frames[i]->id - words[i] - stk_jvm_at (view, STK_JVM_CONST_SIZE);

      frames[i]->instruction = index < MAX_BYTECODES ? (int32_t) index : 0;
    }

  for (size_t i = 0; i < sizeof path / sizeof *path; i++)
    stk_hotspot_follow_all (view, words, count, stk_jvm_at (view, path[i]));
  stk_hotspot_follow_all (view, words, count, 0);
  for (uint32_t i = 0; i < count; i++)
    {
      uint64_t name = (uint32_t) (words[i] >> 16);

      frames[i]->id = name == 0 ? 0
                                : stk_hash_word (stk_hash_word (1, frames[i]->code),
                                                 name << 32 | (uint32_t) frames[i]->instruction);
    }
}

/* Leaves out what has turned out to be no method: a slot of a frame that is yet to be filled in. */
static void
identify_methods (const StkRuntimeView *view, StkRuntimeStack *stack)
{
  StkRuntimeFrame **batch = (StkRuntimeFrame **) ((char *) view->scratch + STK_JVM_FOLLOW_SCRATCH);
  uint32_t count = 0;

  for (uint32_t i = 0; i < stack->count; i++)
    {
      if (stack->frames[i].code & STK_JVM_IS_METHOD)
        batch[count++] = &stack->frames[i];
      if (count == STK_MAX_MEMORY_RANGES || (count > 0 && i + 1 == stack->count))
        {
          identify_batch (view, batch, count);
          count = 0;
        }
    }

  for (uint32_t i = 0; i < stack->count; i++)
    if (stack->frames[i].id != 0)
      stack->frames[count++] = stack->frames[i];
  stack->count = count;
}

/* Returns how many native frames are Java's callees. */
static uint32_t
count_callees (const StkRuntime *runtime, const StkFrameList *native, uint64_t java_sp)
{
  uint32_t count = 0;

  while (count < native->count && !stk_hotspot_is_generated (runtime, native->ids[count])
         && native->stack_pointers[count] < java_sp)
    count++;
  return count;
}

/* Returns whether it found Java's frames, and how many native ones lie within them. */
static bool
find_frames (StkJavaWalk *self, const StkFrameList *native, uint32_t *n_callees)
{
  const StkRuntimeView *view = self->cache.view;
  StkJavaPlace anchor = { 0 }, caller;
  bool is_interrupted;

  if (stk_hotspot_is_java_thread (view, view->thread))
    anchor = read_anchor (view, view->thread + stk_jvm_at (view, STK_JVM_THREAD_ANCHOR));
  *n_callees = count_callees (view->runtime, native, anchor.sp);
  if (anchor.sp != 0 && stk_java_walk_try (self, anchor))
    return true;

  *n_callees = count_callees (view->runtime, native, UINT64_MAX);
  if (*n_callees == native->count)
    return false;
  is_interrupted =
      view->registers != NULL && view->registers->values[STK_UNWIND_PC] == native->ids[0];
  if (*n_callees == 0 && is_interrupted)
    return stk_java_walk_from_interrupt (self, view->registers);
  /* The unwinder took the frame for one with a frame pointer, and so tells what that was. */
  caller = (StkJavaPlace){ native->ids[*n_callees] + 1, native->stack_pointers[*n_callees],
                           .is_trusted = true };
  if (*n_callees + 1 < native->count)
    caller.fp = native->stack_pointers[*n_callees + 1] - 2 * WORD;
  return stk_java_walk_from_call (self, caller,
                                  is_interrupted && *n_callees == 1 ? view->registers : NULL);
}

/* The least that can be said is which method runs, or that the JVM has called a stub for itself,
 * as to flush the instruction cache.
 */
static void
keep_innermost (StkJavaWalk *self, uint64_t pc, uint64_t sp)
{
  uint64_t caller = stk_memory_read_word (self->cache.view->memory, sp);
  StkCodeBlob blob;

  self->stack.count = 0;
  self->stack.is_cut = true;
  if (stk_code_cache_find_blob (&self->cache, pc, &blob) && blob.is_nmethod)
    add_frame (self, stk_hotspot_make_compiled_frame (blob.address, blob.compile_id,
                                                      (int32_t) (pc - blob.code)));
  else if (stk_runtime_contains (self->cache.view->runtime, caller))
    {
      add_frame (self, (StkRuntimeFrame){ caller - 1, .kind = STK_FRAME_NATIVE });
      self->stack.is_cut = false;
    }
}

StkRuntimeStack
stk_hotspot_walk (const StkRuntimeView *view,
                  const StkFrameList *native,
                  StkRuntimeFrame *frames,
                  uint32_t capacity)
{
  StkJavaWalk walk = { .stack = { frames }, .capacity = capacity };
  uint32_t n_callees;

  if (capacity < CONVINCING_FRAMES || !stk_code_cache_init (&walk.cache, view))
    return walk.stack;

  if (!find_frames (&walk, native, &n_callees))
    {
      /* The unwinder may have got through a stub that the JVM has called. */
      if (n_callees == native->count
          || (n_callees + 1 < native->count
              && stk_runtime_contains (view->runtime, native->ids[n_callees + 1])))
        return (StkRuntimeStack){ frames };
      keep_innermost (&walk, native->ids[n_callees] + (n_callees > 0),
                      native->stack_pointers[n_callees]);
    }

  identify_methods (view, &walk.stack);
  walk.stack.is_outer_part = true;
  walk.stack.n_callees = n_callees;
  return walk.stack;
}
