/* Finds what a rule needs and a sample lacks, such as the frame pointer of a sleeping thread, by
 * looking for the return address on the stack.
 *
 * Memory that a function has not written yet still holds the frames of earlier calls, and those
 * often unwind to the root as well. So the search starts above the locals that the prologue
 * reserves, and it takes a candidate only if its call can have led to this function and if the
 * stack beyond it is whole and does not contradict it.
 */
#include "unwind/inspect.h"
#include "unwind/load.h"
#include "unwind/walk.h"

/* How far above the locals to look: in a frame of fixed size, and in any other. */
#define MAX_PUSHED_SIZE 512
#define MAX_DYNAMIC_SIZE (1 << 20)

#define MAX_HAND_WRITTEN_SIZE 8192

#define MAX_TRIALS 32

typedef struct
{
  uint64_t start; /* 0 for code that no table lists. */
  uint64_t end;
  StkUnwindFrameShape shape;
} Function;

typedef enum
{
  CALL_LEADS_ELSEWHERE,
  CALL_MAY_LEAD_HERE,
  CALL_LEADS_HERE,
} Call;

static __attribute__ ((noinline)) Function
describe_function (const StkUnwinder *unwinder, uint64_t address)
{
  Function function = { 0 };
  StkUnwindModule module;
  uint64_t salt = stk_unwind_get_salt (unwinder, STK_UNWIND_KEY_FRAME_SHAPE);

  if (!stk_unwind_find_module (unwinder, address, &module)
      || !stk_unwind_module_find_function (&module, address, &function.start, &function.end))
    return function;

  function.shape.word = stk_unwind_cache_lookup (unwinder->cache, function.start, salt);
  if (!function.shape.is_known)
    {
      /* A caller may load code only around the addresses that it is asked about. */
      for (uint64_t offset = 0;
           offset < function.end - function.start && offset < STK_UNWIND_MAX_FUNCTION_SIZE;
           offset += STK_ARCH_MIN_PAGE_SIZE)
        stk_unwind_find_module (unwinder, function.start + offset, &module);

      function.shape = stk_unwind_inspect_shape (&module, function.start - module.bias,
                                                 function.end - module.bias);
      stk_unwind_cache_insert (unwinder->cache, function.start, salt, function.shape.word);
    }

  return function;
}

static __attribute__ ((noinline)) uint64_t
get_callee (const StkUnwinder *unwinder, uint64_t return_address)
{
  StkUnwindModule module;

  return stk_unwind_find_module (unwinder, return_address - 1, &module)
             ? stk_unwind_module_get_call_target (&module, return_address)
             : 0;
}

static __attribute__ ((noinline)) bool
measure_interrupted (const StkUnwinder *unwinder, uint64_t pc, Function *function)
{
  StkUnwindModule module;

  if (!stk_unwind_find_module (unwinder, pc, &module))
    return false;
  if (stk_unwind_module_get_arch (&module)->follows_system_call (module.code, pc - module.bias))
    return true;

  /* A page fault can stop a function when its frame is only half there. */
  if (function->start != 0)
    function->shape.locals_size =
        stk_unwind_inspect_locals_at (&module, function->start - module.bias, pc - module.bias);
  return function->start != 0;
}

/* Returns false if too little is known to tell its frame from stale ones. */
static bool
describe_last_frame (const StkUnwindWalk *walk, Function *function)
{
  uint64_t address = walk->frames[walk->n_frames - 1];

  *function = describe_function (walk->memory.unwinder, address);
  return !walk->is_exact || measure_interrupted (walk->memory.unwinder, address, function);
}

static bool
holds (const Function *function, uint64_t address)
{
  return address >= function->start && address < function->end;
}

static Call
judge_call (const StkUnwinder *unwinder, const Function *function, uint64_t return_address)
{
  uint64_t callee;
  Function other;

  if (return_address < STK_ARCH_MIN_PAGE_SIZE
      || stk_unwind_get_rule (unwinder, return_address, false).kind == STK_UNWIND_RULE_IMPOSSIBLE)
    return CALL_LEADS_ELSEWHERE;

  callee = get_callee (unwinder, return_address);
  if (callee == 0)
    return CALL_MAY_LEAD_HERE;
  if (holds (function, callee))
    return CALL_LEADS_HERE;

  other = describe_function (unwinder, callee);
  return other.start == 0 || other.shape.may_tail_call ? CALL_MAY_LEAD_HERE : CALL_LEADS_ELSEWHERE;
}

/* A stale chain joins the true one at this function's own frame. It then shows the function a
 * second time, or shows its caller calling it and getting some other function. */
static bool
looks_stale (const StkUnwindWalk *trial, uint32_t first, const Function *function, Call call)
{
  for (uint32_t i = first; i < trial->n_frames; i++)
    {
      if (call == CALL_MAY_LEAD_HERE && holds (function, trial->frames[i]))
        return true;
      if (!function->shape.may_tail_call && !holds (function, trial->frames[i - 1])
          && holds (function, get_callee (trial->memory.unwinder, trial->frames[i] + 1)))
        return true;
    }

  return false;
}

/* Unwinds the rest of the stack from @trial, a copy of the walk with a candidate filled in. */
static bool
is_confirmed (StkUnwindWalk *trial, const Function *function, Call call)
{
  uint32_t n_known = trial->n_frames;
  StkUnwindEnd end;

  trial->may_search = false;
  trial->n_frames--;
  end = stk_unwind_walk_run (trial);

  if (stk_arch_has_link_register (trial->memory.arch) && !function->shape.has_fixed_size
      && end == STK_UNWIND_ROOT && !stk_unwind_walk_is_at_known_root (trial))
    return false;
  if (end != STK_UNWIND_ROOT && (end == STK_UNWIND_NO_RULE || call != CALL_LEADS_HERE))
    return false;
  return function->shape.has_fixed_size || !looks_stale (trial, n_known, function, call);
}

bool
stk_unwind_walk_search_fp (const StkUnwindWalk *self, StkUnwindRule rule, uint64_t *fp)
{
  const StkUnwinder *unwinder = self->memory.unwinder;
  StkUnwindMemory memory = self->memory;
  uint64_t range, lowest, return_address;
  Function function;
  bool found = false;
  size_t n_trials = 0;

  if (!describe_last_frame (self, &function))
    return false;
  range = function.shape.has_fixed_size ? MAX_PUSHED_SIZE : MAX_DYNAMIC_SIZE;
  lowest = self->registers.values[STK_UNWIND_SP] + function.shape.locals_size;

  for (uint64_t offset = 0; offset <= range && n_trials < MAX_TRIALS;
       offset += STK_UNWIND_WORD_SIZE)
    {
      StkUnwindWalk trial;
      Call call;

      if (!stk_unwind_memory_read_return_address (
              &memory, lowest + offset + rule.record_end - STK_UNWIND_WORD_SIZE, &return_address))
        {
          /* The frame reaches beyond the stack bytes: let the walk report that. */
          if (!found && n_trials == 0)
            *fp = lowest + offset;
          return found || n_trials == 0;
        }

      call = judge_call (unwinder, &function, return_address);
      if (call == CALL_LEADS_ELSEWHERE)
        continue;

      /* A return address just where the prologue says is as telling as a direct call. */
      if (offset == 0 && function.start != 0)
        call = CALL_LEADS_HERE;

      n_trials++;
      trial = *self;
      trial.registers.values[STK_UNWIND_FP] = lowest + offset;
      trial.registers.known |= 1U << STK_UNWIND_FP;
      if (is_confirmed (&trial, &function, call))
        {
          *fp = lowest + offset;
          return true;
        }

      /* Just where the prologue says, it is right even if the stack is cut further out. */
      if (function.shape.has_fixed_size && offset <= STK_UNWIND_WORD_SIZE)
        {
          *fp = lowest + offset;
          found = true;
        }
    }

  return found;
}

/* OpenSSL's hash functions move sp through their frame and keep its value at entry just below it.
 * They also keep it higher up, above nothing but data of this call. */
uint64_t
stk_unwind_walk_search_entry_sp (const StkUnwindWalk *self)
{
  const StkUnwinder *unwinder = self->memory.unwinder;
  Function function = describe_function (unwinder, self->frames[self->n_frames - 1]);
  StkUnwindMemory memory = self->memory;
  uint64_t sp = self->registers.values[STK_UNWIND_SP];
  uint64_t word, return_address;

  for (uint64_t slot = sp;
       slot - sp < MAX_HAND_WRITTEN_SIZE && stk_unwind_memory_read (&memory, slot, &word);
       slot += STK_UNWIND_WORD_SIZE)
    if (word > slot && word - sp < MAX_HAND_WRITTEN_SIZE
        && stk_unwind_memory_read (&memory, word, &return_address))
      {
        Call call = judge_call (unwinder, &function, return_address);
        StkUnwindWalk trial = *self;

        trial.memory.word_below_sp = word;
        if (call != CALL_LEADS_ELSEWHERE && is_confirmed (&trial, &function, call))
          return word;
      }

  return 0;
}
