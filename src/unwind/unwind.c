#include "unwind/unwind.h"

#include "unwind/cfi.h"
#include "unwind/go.h"
#include "unwind/inspect.h"
#include "unwind/walk.h"

#define FP_BIT (1U << STK_UNWIND_FP)
#define PC_AND_SP_BITS (1U << STK_UNWIND_PC | 1U << STK_UNWIND_SP)

/* Above every stack, so the bounds check of a frame also catches this. */
#define UNKNOWN_FP UINT64_MAX

/* A guessed frame pointer further above sp than this is taken for some other value. */
#define MAX_GUESSED_FRAME_SIZE (1 << 20)

/* Of a stack that is too deep: the share of the room for its outer end, and how often the rest of
 * the outer half is filled anew in search of that end. */
#define OUTER_END_DIVISOR 8
#define MAX_REFILLS 128

#define WORDS_ABOVE_A_ROOT 32

static uint64_t
get_fp (const StkUnwindRegisters *registers)
{
  return registers->known & FP_BIT ? registers->values[STK_UNWIND_FP] : UNKNOWN_FP;
}

static void
enter_caller (StkUnwindWalk *self, uint64_t pc, uint64_t sp, uint64_t fp)
{
  self->registers.values[STK_UNWIND_PC] = pc;
  self->registers.values[STK_UNWIND_SP] = sp;
  self->registers.values[STK_UNWIND_FP] = fp;
  self->registers.known = PC_AND_SP_BITS | (fp != UNKNOWN_FP ? FP_BIT : 0);
  self->is_exact = false;
}

/* The hot loop: lists frames for as long as their rules are plain and cached and they lie within
 * the window. Its speed is the latency from one return address to the next: two loads. */
static inline __attribute__ ((always_inline)) void
list_plain_frames (StkUnwindWalk *self, uint64_t *stack_pointers, bool has_link_register)
{
  const uint64_t return_mask =
      has_link_register ? stk_arch_get_return_mask (self->memory.arch) : UINT64_MAX;
  const StkUnwinder *unwinder = self->memory.unwinder;
  const StkUnwindCache *cache = unwinder->cache;
  const StkUnwindWindow window = self->memory.window;
  const uint64_t salt = stk_unwind_get_salt (unwinder, STK_UNWIND_KEY_RETURN_ADDRESS);
  uint64_t *const first = self->frames + self->n_frames;
  uint64_t *const limit = self->frames + self->max_frames;
  uint64_t *frame = first;
  uint64_t pc = self->registers.values[STK_UNWIND_PC];
  uint64_t sp = self->registers.values[STK_UNWIND_SP];
  uint64_t fp = get_fp (&self->registers);
  uint64_t next_salt =
      self->is_exact ? stk_unwind_get_salt (unwinder, STK_UNWIND_KEY_EXACT_ADDRESS) : salt;
  uint64_t last_sp = sp;

  if (sp < window.low || sp > window.high)
    return;

  for (; frame < limit; next_salt = salt)
    {
      StkUnwindRule rule;
      uint64_t end, saved_fp;

      if (__builtin_expect (!stk_unwind_cache_probe (cache, pc, pc + next_salt, &rule.word), 0))
        rule.word = stk_unwind_cache_lookup (cache, pc, next_salt);

      if (__builtin_expect (rule.kind == STK_UNWIND_RULE_FROM_SP, 1))
        end = sp + rule.record_end;
      else if (rule.kind == STK_UNWIND_RULE_FROM_FP && fp >= sp && fp <= window.high)
        end = fp + rule.record_end;
      else
        break;
      if (end > window.high || rule.flags & STK_UNWIND_RULE_INTERRUPTS
          || end - window.low < stk_unwind_rule_get_fp_distance (rule))
        break;

      if (stack_pointers != NULL)
        stack_pointers[frame - self->frames] = sp;
      *frame++ = pc - 1;
      pc = stk_unwind_window_load (&window, end - STK_UNWIND_WORD_SIZE) & return_mask;
      saved_fp = stk_unwind_window_load (&window, end - stk_unwind_rule_get_fp_distance (rule));
      fp = rule.fp_words == 1 ? fp : saved_fp;
      last_sp = sp;
      sp = has_link_register ? end + stk_unwind_rule_get_size_above (rule) : end;
    }

  if (frame != first)
    {
      *first += self->is_exact;
      self->n_frames = frame - self->frames;
      self->last_sp = last_sp;
      enter_caller (self, pc, sp, fp);
    }
}

/* The loop is compiled several times, so that nobody pays for what they don't need. */
static __attribute__ ((noinline)) void
run_plain_frames (StkUnwindWalk *self)
{
  if (stk_arch_has_link_register (self->memory.arch))
    list_plain_frames (self, self->stack_pointers, true);
  else if (self->stack_pointers == NULL)
    list_plain_frames (self, NULL, false);
  else
    list_plain_frames (self, self->stack_pointers, false);
}

static StkUnwindStep
leave_frame (StkUnwindWalk *self, uint64_t base, StkUnwindRule rule)
{
  uint64_t end = base + rule.record_end;
  uint64_t fp_slot = end - stk_unwind_rule_get_fp_distance (rule);
  uint64_t fp = get_fp (&self->registers);
  uint64_t pc;

  if (base < self->registers.values[STK_UNWIND_SP] || base >= STK_UNWIND_ADDRESS_LIMIT)
    return STK_UNWIND_STEP_FAILED;
  if (rule.fp_words != 1 && !stk_unwind_memory_read (&self->memory, fp_slot, &fp))
    {
      if (fp_slot >= base)
        return STK_UNWIND_STEP_OUTSIDE_STACK;
      fp = UNKNOWN_FP;
    }
  if (!stk_unwind_memory_read_return_address (&self->memory, end - STK_UNWIND_WORD_SIZE, &pc))
    return STK_UNWIND_STEP_OUTSIDE_STACK;

  enter_caller (self, pc, end + stk_unwind_rule_get_size_above (rule), fp);
  return STK_UNWIND_STEP_DONE;
}

static bool
find_fp (const StkUnwindWalk *self, StkUnwindRule rule, uint64_t *fp)
{
  *fp = get_fp (&self->registers);
  return self->registers.known & FP_BIT
         || (self->may_search && stk_unwind_walk_search_fp (self, rule, fp));
}

/* Code that keeps no frame pointer leaves an outer function's in the register, and following that
 * would skip callers. It shows if the return address is that of a call to such a function. */
static __attribute__ ((noinline)) bool
returns_from_other_function (const StkUnwinder *unwinder, uint64_t return_address, uint64_t address)
{
  StkUnwindModule module;
  uint64_t callee, start, end;

  if (!(stk_unwind_get_rule (unwinder, return_address, false).flags & STK_UNWIND_RULE_HAS_CFI)
      || !stk_unwind_find_module (unwinder, return_address - 1, &module))
    return false;

  callee = stk_unwind_module_get_call_target (&module, return_address);
  return callee != 0 && stk_unwind_find_module (unwinder, callee, &module)
         && stk_unwind_module_find_function (&module, callee, &start, &end)
         && (address < start || address >= end)
         && stk_unwind_inspect_sets_fp (&module, callee - module.bias);
}

/* A damaged stack, or code without tables, may show the signs of a root too. But then a caller's
 * return address lies not far above. */
static __attribute__ ((noinline)) bool
is_at_top_of_stack (StkUnwindWalk *self)
{
  uint64_t sp = self->registers.values[STK_UNWIND_SP];
  uint64_t word;

  for (unsigned i = 0; i < WORDS_ABOVE_A_ROOT; i++)
    if (stk_unwind_memory_read_return_address (&self->memory, sp + i * STK_UNWIND_WORD_SIZE, &word)
        && word >= STK_ARCH_MIN_PAGE_SIZE && word < STK_UNWIND_ADDRESS_LIMIT
        && stk_unwind_get_rule (self->memory.unwinder, word, false).flags & STK_UNWIND_RULE_HAS_CFI)
      return false;
  return true;
}

/* Go calls into its runtime, and into C, on another stack, and keeps the frame pointer. */
static __attribute__ ((noinline)) bool
leave_for_other_stack (StkUnwindWalk *self, uint64_t fp)
{
  const StkUnwinder *unwinder = self->memory.unwinder;
  StkUnwindModule own, callers;
  uint64_t next_fp, pc;

  if (fp % STK_UNWIND_WORD_SIZE != 0 || !stk_unwind_memory_read (&self->memory, fp, &next_fp)
      || !stk_unwind_memory_read_return_address (&self->memory, fp + STK_UNWIND_WORD_SIZE, &pc)
      || !stk_unwind_find_module (unwinder, self->registers.values[STK_UNWIND_PC], &own)
      || !stk_unwind_find_module (unwinder, pc, &callers) || own.go_table.size == 0
      || own.go_table.data != callers.go_table.data)
    return false;

  enter_caller (self, pc, fp + 2 * STK_UNWIND_WORD_SIZE, next_fp);
  self->n_before_guess = self->n_frames;
  self->is_sp_guessed = stk_arch_has_link_register (self->memory.arch);
  return true;
}

static __attribute__ ((noinline)) bool
is_go_code (const StkUnwinder *unwinder, uint64_t address)
{
  StkUnwindModule module;
  StkGoFunction function;

  return stk_unwind_find_module (unwinder, address, &module)
         && stk_unwind_find_go_function (&module, address - module.bias, &function);
}

static StkUnwindStep
step_by_guess (StkUnwindWalk *self)
{
  const StkUnwindRule rule = stk_unwind_rule_of_frame (
      STK_UNWIND_RULE_FROM_FP, 2 * STK_UNWIND_WORD_SIZE, 2 * STK_UNWIND_WORD_SIZE, 0);
  StkUnwindStep step;
  uint64_t fp;

  if (!find_fp (self, rule, &fp) || fp % STK_UNWIND_WORD_SIZE != 0)
    return STK_UNWIND_STEP_FAILED;
  /* On aarch64, Go before 1.21 clears it as it leaves the goroutine's stack. */
  if (fp == 0 && stk_arch_has_link_register (self->memory.arch)
      && is_go_code (self->memory.unwinder, self->frames[self->n_frames - 1]))
    return STK_UNWIND_STEP_OUTSIDE_STACK;
  /* By the ABI this marks the outermost frame, as in the code that starts a fibre. */
  if (fp == 0 && !self->is_exact && is_at_top_of_stack (self))
    return STK_UNWIND_STEP_ROOT;
  if (fp - self->registers.values[STK_UNWIND_SP] > MAX_GUESSED_FRAME_SIZE)
    return leave_for_other_stack (self, fp) ? STK_UNWIND_STEP_DONE : STK_UNWIND_STEP_FAILED;

  step = leave_frame (self, fp, rule);
  if (step == STK_UNWIND_STEP_DONE
      && returns_from_other_function (self->memory.unwinder, self->registers.values[STK_UNWIND_PC],
                                      self->frames[self->n_frames - 1]))
    return STK_UNWIND_STEP_FAILED;

  if (step != STK_UNWIND_STEP_DONE)
    return step;

  self->n_before_guess = self->n_frames;
  self->is_sp_guessed = stk_arch_has_link_register (self->memory.arch);
  return step;
}

/* A frame record may lie anywhere in its frame, so it does not say where the caller's frame begins.
 * But it points to the caller's record, and the caller's @rule says where in the frame that is. */
static void
correct_guessed_sp (StkUnwindWalk *self, StkUnwindRule rule)
{
  uint64_t *sp = &self->registers.values[STK_UNWIND_SP];
  uint64_t by_fp = get_fp (&self->registers) + 2 * STK_UNWIND_WORD_SIZE - rule.record_end;

  if (rule.kind == STK_UNWIND_RULE_FROM_SP && rule.fp_words == 2
      && by_fp - *sp <= MAX_GUESSED_FRAME_SIZE)
    *sp = by_fp;
  self->is_sp_guessed = false;
}

static __attribute__ ((noinline)) StkUnwindStep
step_by_row (StkUnwindWalk *self)
{
  uint64_t address = self->registers.values[STK_UNWIND_PC] - !self->is_exact;
  StkUnwindModule module;
  StkUnwindFde fde;
  StkUnwindRow row;

  if (!stk_unwind_find_module (self->memory.unwinder, address, &module)
      || !stk_unwind_find_fde (&module, address - module.bias, &fde)
      || !stk_unwind_find_row (&fde, address - module.bias, &row))
    return STK_UNWIND_STEP_FAILED;
  return stk_unwind_apply_row (&fde, &row, &self->memory, &self->registers);
}

static StkUnwindStep
step_by_frame (StkUnwindWalk *self, StkUnwindRule rule)
{
  uint64_t base = self->registers.values[STK_UNWIND_SP];

  if (rule.kind == STK_UNWIND_RULE_FROM_FP)
    {
      if (!find_fp (self, rule, &base))
        return STK_UNWIND_STEP_FAILED;
      self->registers.values[STK_UNWIND_FP] = base;
      self->registers.known |= FP_BIT;
    }

  if (self->n_frames <= self->n_thorough && rule.flags & STK_UNWIND_RULE_HAS_CFI)
    return step_by_row (self);
  return leave_frame (self, base, rule);
}

static StkUnwindStep
step_by_link (StkUnwindWalk *self, StkUnwindRule rule)
{
  const uint64_t sp = self->registers.values[STK_UNWIND_SP] + rule.record_end;

  if (!self->is_exact)
    return STK_UNWIND_STEP_FAILED;
  if (!(self->registers.known & 1U << STK_UNWIND_LINK))
    return self->may_search && stk_unwind_walk_search_link (self, sp) ? STK_UNWIND_STEP_DONE
                                                                      : STK_UNWIND_STEP_FAILED;
  if (self->n_frames <= self->n_thorough && rule.flags & STK_UNWIND_RULE_HAS_CFI)
    return step_by_row (self);

  enter_caller (
      self, self->registers.values[STK_UNWIND_LINK] & stk_arch_get_return_mask (self->memory.arch),
      sp, get_fp (&self->registers));
  return STK_UNWIND_STEP_DONE;
}

/* Go preempts a goroutine by making up a call, and first pushes the link register. */
static StkUnwindStep
pop_link (StkUnwindWalk *self)
{
  uint64_t *values = self->registers.values;

  if (!stk_unwind_memory_read (&self->memory, values[STK_UNWIND_SP], &values[STK_UNWIND_LINK]))
    return STK_UNWIND_STEP_OUTSIDE_STACK;

  values[STK_UNWIND_SP] += STK_UNWIND_CALL_ALIGNMENT;
  self->registers.known |= 1U << STK_UNWIND_LINK;
  return STK_UNWIND_STEP_DONE;
}

static StkUnwindStep
step_by_unusual_row (StkUnwindWalk *self)
{
  StkUnwindStep step = step_by_row (self);

  if (step != STK_UNWIND_STEP_NEEDS_WORD_BELOW_SP)
    return step;

  self->memory.word_below_sp = self->may_search ? stk_unwind_walk_search_entry_sp (self) : 0;
  return self->memory.word_below_sp != 0 ? step_by_row (self) : STK_UNWIND_STEP_OUTSIDE_STACK;
}

static StkUnwindStep
leave_signal (StkUnwindWalk *self)
{
  uint64_t sp = self->registers.values[STK_UNWIND_SP];

  for (unsigned i = 0; i < STK_UNWIND_N_REGISTERS; i++)
    if (!stk_unwind_memory_read (&self->memory, sp + self->memory.arch->context_offsets[i],
                                 &self->registers.values[i]))
      return STK_UNWIND_STEP_OUTSIDE_STACK;

  self->registers.known = UINT32_MAX >> (32 - STK_UNWIND_N_REGISTERS);
  return STK_UNWIND_STEP_DONE;
}

static StkUnwindStep
step_by_rule (StkUnwindWalk *self, StkUnwindRule rule)
{
  switch (rule.kind)
    {
    case STK_UNWIND_RULE_FROM_SP:
    case STK_UNWIND_RULE_FROM_FP:
      return step_by_frame (self, rule);
    case STK_UNWIND_RULE_LEAF:
      return step_by_link (self, rule);
    case STK_UNWIND_RULE_ROOT:
      return STK_UNWIND_STEP_ROOT;
    case STK_UNWIND_RULE_WHOLE_ROW:
      return step_by_unusual_row (self);
    case STK_UNWIND_RULE_SIGNAL:
      return leave_signal (self);
    case STK_UNWIND_RULE_GUESS_FP:
      return step_by_guess (self);
    case STK_UNWIND_RULE_OTHER_STACK:
      /* From Go 1.21, the growing of a goroutine's stack is a root of its own. */
      if (get_fp (&self->registers) == 0 && !self->is_exact)
        return STK_UNWIND_STEP_ROOT;
      return leave_for_other_stack (self, get_fp (&self->registers))
                 ? STK_UNWIND_STEP_DONE
                 : STK_UNWIND_STEP_OUTSIDE_STACK;
    default:
      return STK_UNWIND_STEP_FAILED;
    }
}

/* The JVM's interpreter pushes a return address and jumps, so no call precedes that address. */
static __attribute__ ((noinline)) bool
may_be_interpreter (const StkUnwindWalk *self, uint64_t pc)
{
  const StkUnwinder *unwinder = self->memory.unwinder;
  StkUnwindModule module;

  return self->n_before_guess == self->n_frames && unwinder->is_readable != NULL
         && pc >= STK_ARCH_MIN_PAGE_SIZE && pc < STK_UNWIND_ADDRESS_LIMIT
         && (pc < self->memory.window.low || pc > self->memory.window.high)
         && !stk_unwind_find_module (unwinder, pc, &module)
         && unwinder->is_readable (unwinder->user_data, pc, 1);
}

/* Whoever starts a fibre plants a return address for its first function: 0, or that of code which
 * no call precedes. After a guess at the frame, only the second proves anything. */
static __attribute__ ((noinline)) bool
is_planted (StkUnwindWalk *self, uint64_t pc)
{
  StkUnwindModule module;

  if (self->is_exact || !is_at_top_of_stack (self))
    return false;
  if (pc == 0)
    return self->n_before_guess != self->n_frames;
  return (self->n_before_guess != self->n_frames || get_fp (&self->registers) == 0)
         && stk_unwind_find_module (self->memory.unwinder, pc, &module)
         && !stk_unwind_cursor_at_code (module.code, pc - module.bias).overrun;
}

static StkUnwindEnd
end_in_foreign_code (StkUnwindWalk *self)
{
  if (self->n_frames == self->max_frames)
    return STK_UNWIND_TOO_DEEP;

  self->last_sp = self->registers.values[STK_UNWIND_SP];
  if (self->stack_pointers != NULL)
    self->stack_pointers[self->n_frames] = self->last_sp;
  self->frames[self->n_frames++] = self->registers.values[STK_UNWIND_PC] - 1;
  return STK_UNWIND_TRUNCATED;
}

StkUnwindEnd
stk_unwind_walk_run (StkUnwindWalk *self)
{
  for (;;)
    {
      StkUnwindRule rule;
      StkUnwindStep step;
      uint64_t pc;

      if (self->n_frames >= self->n_thorough && !self->is_sp_guessed && self->listed_as == 0)
        run_plain_frames (self);

      pc = self->registers.values[STK_UNWIND_PC];
      if (pc - self->memory.unwinder->foreign_start < self->memory.unwinder->foreign_size
          && !self->is_exact)
        return end_in_foreign_code (self);

      rule = stk_unwind_get_rule (self->memory.unwinder, pc, self->is_exact);
      if (rule.kind == STK_UNWIND_RULE_IMPOSSIBLE && self->n_frames > 0)
        {
          if (is_planted (self, pc))
            return STK_UNWIND_ROOT;
          if (!may_be_interpreter (self, pc))
            return STK_UNWIND_NO_RULE;
          rule = stk_unwind_rule_of_kind (STK_UNWIND_RULE_GUESS_FP, 0);
          if (self->n_before_unproven == 0)
            self->n_before_unproven = self->n_frames;
        }
      if (self->n_frames == self->max_frames)
        return STK_UNWIND_TOO_DEEP;
      if (self->is_sp_guessed)
        correct_guessed_sp (self, rule);

      if (self->stack_pointers != NULL)
        self->stack_pointers[self->n_frames] = self->registers.values[STK_UNWIND_SP];
      self->frames[self->n_frames++] =
          self->listed_as != 0 ? self->listed_as
                               : pc - !(self->is_exact || rule.flags & STK_UNWIND_RULE_TRAMPOLINE);
      self->listed_as = 0;
      self->last_sp = self->registers.values[STK_UNWIND_SP];

      step = step_by_rule (self, rule);
      if (step == STK_UNWIND_STEP_DONE && rule.flags == STK_UNWIND_RULE_INTERRUPTS
          && stk_arch_has_link_register (self->memory.arch))
        step = pop_link (self);
      self->is_exact = rule.flags & STK_UNWIND_RULE_INTERRUPTS;
      self->needs_register = step == STK_UNWIND_STEP_NEEDS_REGISTER;
      if (step == STK_UNWIND_STEP_ROOT)
        return STK_UNWIND_ROOT;
      if (step != STK_UNWIND_STEP_DONE)
        return step == STK_UNWIND_STEP_OUTSIDE_STACK ? STK_UNWIND_TRUNCATED : STK_UNWIND_NO_RULE;
    }
}

static void
move_outer_end (StkUnwindWalk *self)
{
  uint32_t first = self->max_frames / 2 + 1;
  uint32_t count = self->max_frames / OUTER_END_DIVISOR;
  bool has_just_guessed = self->n_before_guess == self->n_frames;

  for (uint32_t i = 0; i < count; i++)
    self->frames[first + i] = self->frames[self->n_frames - count + i];
  self->frames[first - 1] = STK_UNWIND_OMITTED;
  self->n_frames = first + count;
  self->n_before_guess = has_just_guessed ? self->n_frames : 0;
  self->n_thorough = 0;
}

/* The outer end has a fixed length, so that the samples of one recursion line up. */
static __attribute__ ((noinline)) StkUnwindEnd
run_to_root (StkUnwindWalk *self)
{
  StkUnwindEnd end = STK_UNWIND_TOO_DEEP;

  for (unsigned i = 0; i < MAX_REFILLS && end == STK_UNWIND_TOO_DEEP; i++)
    {
      move_outer_end (self);
      end = stk_unwind_walk_run (self);
    }
  move_outer_end (self);
  return end;
}

/* A walk of frame pointers passes over the caller of such a frame, and may still reach the root. */
static bool
lacks_frame_record (const StkUnwinder *unwinder, uint64_t pc, bool is_exact)
{
  StkUnwindRule rule = stk_unwind_get_rule (unwinder, pc, is_exact);

  return rule.flags & STK_UNWIND_RULE_HAS_CFI
         && (rule.kind == STK_UNWIND_RULE_LEAF
             || (rule.kind == STK_UNWIND_RULE_FROM_SP && rule.fp_words != 2));
}

/* Where the copy ends, as where Go has switched stacks, the kernel's walk of frame pointers went
 * on. It counts only if it passes through the last frame found, once, and ends at a root. */
static __attribute__ ((noinline)) bool
follow_chain (StkUnwindWalk *self, const StkUnwindStack *stack)
{
  uint64_t last = self->frames[self->n_frames - 1];
  uint32_t next = 0;

  for (uint32_t i = 0; i < stack->chain_length; i++)
    if (stack->chain[i] - (i > 0) == last)
      {
        if (next != 0)
          return false;
        next = i + 1;
      }

  if (next == 0 || stack->chain_length - next > self->max_frames - self->n_frames
      || stk_unwind_get_rule (self->memory.unwinder, stack->chain[stack->chain_length - 1], false)
                 .kind
             != STK_UNWIND_RULE_ROOT)
    return false;
  for (uint32_t i = next - 1; i + 1 < stack->chain_length; i++)
    if (lacks_frame_record (self->memory.unwinder, stack->chain[i], i == 0))
      return false;

  for (; next < stack->chain_length; next++)
    {
      if (self->stack_pointers != NULL)
        self->stack_pointers[self->n_frames] = self->last_sp;
      self->frames[self->n_frames++] = stack->chain[next] - 1;
    }
  return true;
}

StkUnwindResult
stk_unwind_with_stack_pointers (const StkUnwinder *self,
                                const StkUnwindRegisters *registers,
                                const StkUnwindStack *stack,
                                uint64_t *frames,
                                uint64_t *stack_pointers,
                                uint32_t max_frames)
{
  StkUnwindWalk walk;
  StkUnwindEnd end;

  if ((registers->known & PC_AND_SP_BITS) != PC_AND_SP_BITS)
    return (StkUnwindResult){ 0, STK_UNWIND_NO_RULE };

  stk_unwind_memory_init (&walk.memory, self, stack);
  walk.may_search = true;
  walk.frames = frames;
  walk.stack_pointers = stack_pointers;
  walk.max_frames = max_frames;
  walk.last_sp = 0;

  /* A frame that needs a register which rules do not follow is rare, so then start again.
   * Doubling keeps the cost linear. */
  for (walk.n_thorough = 0;; walk.n_thorough = 2 * walk.n_frames)
    {
      walk.registers = *registers;
      walk.is_exact = true;
      walk.is_sp_guessed = false;
      walk.listed_as = 0;
      walk.needs_register = false;
      walk.n_frames = 0;
      walk.n_before_guess = 0;
      walk.n_before_unproven = 0;

      end = stk_unwind_walk_run (&walk);
      if (!walk.needs_register || walk.n_frames <= walk.n_thorough)
        break;
    }

  if (end == STK_UNWIND_TOO_DEEP && stack->keeps_root && stack_pointers == NULL)
    end = run_to_root (&walk);

  /* A guess that led to a dead end may have been wrong. */
  if (end == STK_UNWIND_NO_RULE && walk.n_before_guess > 0)
    walk.n_frames = walk.n_before_guess;
  if (end != STK_UNWIND_ROOT && stack->chain_length > 0 && walk.n_frames > 0
      && follow_chain (&walk, stack))
    end = STK_UNWIND_ROOT;
  if (end != STK_UNWIND_ROOT && end != STK_UNWIND_TOO_DEEP && walk.n_before_unproven > 0)
    return (StkUnwindResult){ walk.n_before_unproven, STK_UNWIND_NO_RULE, walk.last_sp };
  return (StkUnwindResult){ walk.n_frames, end, walk.last_sp };
}
