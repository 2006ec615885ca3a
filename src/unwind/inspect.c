#include "unwind/inspect.h"

#define MAX_SEARCH_STEPS 4096
#define MAX_OPEN_PATHS 8
#define MAX_JUMP_TARGETS 24
#define MAX_ENTRY_STEPS 32
#define MAX_PROLOGUE_STEPS 8

/* A smaller subtraction from sp in a function's body is taken for a call's arguments. */
#define MAX_ARGUMENTS_SIZE 64

/* A stack address in terms of the registers at the search's start. */
typedef struct
{
  int32_t offset;
  uint8_t base; /* STK_UNWIND_RULE_FROM_SP or _FROM_FP; _NONE if unknown. */
} Place;

typedef struct
{
  uint64_t pc;
  Place sp;
  Place fp;
  Place saved_fp;   /* Where the caller's fp was restored from. */
  Place last_call;  /* sp at the time. */
  Place pushed_fp;  /* Where the path itself has saved fp. */
  Place saved_link; /* The same two for the link register. */
  Place pushed_link;
  Place link_before_push;
  bool has_lost_link; /* To a call. */
  bool has_pushed_lost_link;
} Path;

typedef struct
{
  const StkUnwindModule *module;
  size_t n_steps;
  Path open[MAX_OPEN_PATHS];
  size_t n_open;
  uint32_t targets[MAX_JUMP_TARGETS];
  size_t n_targets;
} Search;

static const Place initial_fp = { 0, STK_UNWIND_RULE_FROM_FP };

static Place
move (Place place, int64_t distance)
{
  if (__builtin_add_overflow (place.offset, distance, &place.offset))
    place.base = STK_UNWIND_RULE_NONE;
  return place;
}

static bool
visit (Search *self, uint64_t target)
{
  for (size_t i = 0; i < self->n_targets && i < MAX_JUMP_TARGETS; i++)
    if (self->targets[i] == (uint32_t) target)
      return false;

  self->targets[self->n_targets++ % MAX_JUMP_TARGETS] = target;
  return true;
}

/* After a call that never returns comes another function, whose return would be taken for ours.
 * It shows in calls, or a CFA, that are not aligned like that call. */
static bool
has_overrun (const Path *path, Place aligned)
{
  return aligned.base != STK_UNWIND_RULE_NONE && path->last_call.base == aligned.base
         && ((int64_t) aligned.offset - path->last_call.offset) % STK_UNWIND_CALL_ALIGNMENT != 0;
}

/* With a link register, it shows in a record that is made of what that call has left there. */
static bool
is_next_prologue (const Path *path, const StkUnwindInstruction *store)
{
  return path->has_lost_link && store->link_slot != STK_UNWIND_NO_SLOT
         && (store->fp_slot != STK_UNWIND_NO_SLOT || store->operand != 0);
}

/* After a call that never returns, the link register's value is lost for good. */
static StkUnwindRule
conclude_with_link (const Path *path)
{
  const Place end = move (path->saved_link, STK_UNWIND_WORD_SIZE);
  const bool restores_fp = path->saved_fp.base != STK_UNWIND_RULE_NONE;
  StkUnwindRule rule = { 0 };

  if (path->has_lost_link)
    return rule;
  if (end.base == STK_UNWIND_RULE_NONE && path->sp.base == STK_UNWIND_RULE_FROM_SP && !restores_fp)
    rule = stk_unwind_rule_of_leaf (path->sp.offset);
  else if (end.base == path->sp.base && end.offset > path->sp.offset) /* as in V8's calls of C */
    rule = stk_unwind_rule_of_kind (STK_UNWIND_RULE_GUESS_FP, 0);
  else if (end.base == path->sp.base && (!restores_fp || path->saved_fp.base == end.base))
    rule = stk_unwind_rule_of_frame (end.base, end.offset,
                                     restores_fp ? (int64_t) end.offset - path->saved_fp.offset : 0,
                                     (int64_t) path->sp.offset - end.offset);
  return rule.kind != STK_UNWIND_RULE_NONE ? rule
                                           : stk_unwind_rule_of_kind (STK_UNWIND_RULE_UNKNOWN, 0);
}

static StkUnwindRule
conclude (const Path *path)
{
  Place cfa = move (path->sp, STK_UNWIND_WORD_SIZE);
  bool restores_fp = path->saved_fp.base != STK_UNWIND_RULE_NONE;
  StkUnwindRule rule = stk_unwind_rule_of_frame (
      cfa.base, cfa.offset, restores_fp ? (int64_t) cfa.offset - path->saved_fp.offset : 0, 0);

  if (has_overrun (path, cfa))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  if (rule.kind == STK_UNWIND_RULE_NONE || (restores_fp && path->saved_fp.base != cfa.base))
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_UNKNOWN, 0);
  return rule;
}

/* Only the first counts: later ones spill whatever the register is then used for. */
static void
save_fp (Path *path, Place slot)
{
  if (path->pushed_fp.base == STK_UNWIND_RULE_NONE)
    path->pushed_fp = slot;
}

static void
restore_fp (Path *path, Place slot)
{
  bool is_unchanged = slot.base == path->pushed_fp.base && slot.offset == path->pushed_fp.offset;

  if (!is_unchanged)
    path->saved_fp = slot;
  path->fp = is_unchanged ? initial_fp : (Place){ 0 };
}

static void
store_record (Path *path, const StkUnwindInstruction *instruction)
{
  if (instruction->fp_slot != STK_UNWIND_NO_SLOT)
    save_fp (path, move (path->sp, instruction->fp_slot));
  if (instruction->link_slot != STK_UNWIND_NO_SLOT
      && path->pushed_link.base == STK_UNWIND_RULE_NONE)
    {
      path->pushed_link = move (path->sp, instruction->link_slot);
      path->link_before_push = path->saved_link;
      path->has_pushed_lost_link = path->has_lost_link;
    }
}

static void
load_record (Path *path, const StkUnwindInstruction *instruction)
{
  const Place slot = move (path->sp, instruction->link_slot);

  if (instruction->fp_slot != STK_UNWIND_NO_SLOT)
    restore_fp (path, move (path->sp, instruction->fp_slot));
  if (instruction->link_slot == STK_UNWIND_NO_SLOT)
    return;

  if (slot.base == STK_UNWIND_RULE_NONE)
    path->has_lost_link = true;
  else if (slot.base == path->pushed_link.base && slot.offset == path->pushed_link.offset)
    {
      /* A tail call may follow, to a function with a record of its own. */
      path->has_lost_link = path->has_pushed_lost_link;
      path->saved_link = path->link_before_push;
      path->pushed_link = (Place){ 0 };
      if (instruction->fp_slot != STK_UNWIND_NO_SLOT)
        path->pushed_fp = (Place){ 0 };
    }
  else
    {
      path->has_lost_link = false;
      path->saved_link = slot;
    }
}

static void
apply_stack_effect (Path *path, const StkUnwindInstruction *instruction)
{
  switch (instruction->effect)
    {
    case STK_UNWIND_DOES_PUSH_FP:
      save_fp (path, move (path->sp, instruction->operand));
      __attribute__ ((fallthrough));
    case STK_UNWIND_DOES_ADD_SP:
    case STK_UNWIND_DOES_SAVE:
      path->sp = move (path->sp, instruction->operand);
      break;
    case STK_UNWIND_DOES_LEAVE:
      path->sp = path->fp;
      __attribute__ ((fallthrough));
    case STK_UNWIND_DOES_POP_FP:
      restore_fp (path, path->sp);
      path->pushed_fp = (Place){ 0 };
      path->sp = move (path->sp, STK_UNWIND_WORD_SIZE);
      break;
    case STK_UNWIND_DOES_STORE_FP:
      save_fp (path, move (path->sp, instruction->operand));
      break;
    case STK_UNWIND_DOES_LOAD_FP:
      restore_fp (path, move (path->sp, instruction->operand));
      break;
    case STK_UNWIND_DOES_STORE_RECORD:
      store_record (path, instruction);
      path->sp = move (path->sp, instruction->operand);
      break;
    case STK_UNWIND_DOES_LOAD_RECORD:
      load_record (path, instruction);
      path->sp = move (path->sp, instruction->operand);
      break;
    case STK_UNWIND_DOES_SET_FP:
      path->fp = move (path->sp, instruction->operand);
      break;
    case STK_UNWIND_DOES_SET_SP:
      path->sp = move (path->fp, instruction->operand);
      break;
    case STK_UNWIND_DOES_LOSE_SP:
    case STK_UNWIND_DOES_ALIGN_SP:
      path->sp.base = STK_UNWIND_RULE_NONE;
      break;
    default:
      break;
    }
}

/* Takes no branch, but notes their targets for later. */
static StkUnwindRule
follow (Search *self, Path path)
{
  const bool has_link_register = stk_arch_has_link_register (self->module->arch);
  const StkUnwindRule dead_end = { 0 };

  while (self->n_steps++ < MAX_SEARCH_STEPS)
    {
      StkUnwindInstruction instruction = stk_unwind_module_decode (self->module, path.pc);

      path.pc = instruction.next;
      switch (instruction.effect)
        {
        case STK_UNWIND_DOES_RETURN:
        case STK_UNWIND_DOES_TAIL_CALL:
          path.sp = move (path.sp, instruction.operand);
          return has_link_register ? conclude_with_link (&path) : conclude (&path);
        case STK_UNWIND_DOES_CALL:
          if (has_overrun (&path, path.sp))
            return dead_end;
          path.last_call = path.sp;
          path.has_lost_link = true;
          break;
        case STK_UNWIND_DOES_JUMP:
          if (!visit (self, instruction.operand))
            return dead_end;
          path.pc = instruction.operand;
          break;
        case STK_UNWIND_DOES_BRANCH:
          if (self->n_open < MAX_OPEN_PATHS && visit (self, instruction.operand))
            {
              self->open[self->n_open] = path;
              self->open[self->n_open++].pc = instruction.operand;
            }
          break;
        case STK_UNWIND_DOES_STORE_RECORD:
          if (is_next_prologue (&path, &instruction))
            return dead_end;
          apply_stack_effect (&path, &instruction);
          break;
        case STK_UNWIND_DOES_COMPUTED_JUMP:
        case STK_UNWIND_DOES_TRAP:
        case STK_UNWIND_DOES_UNKNOWN:
          return dead_end;
        default:
          apply_stack_effect (&path, &instruction);
        }

      /* The frame is gone, and a virtual machine may go on to move the return address. But a
       * function that realigned its stack has yet to undo that. */
      if (!has_link_register && path.saved_fp.base == STK_UNWIND_RULE_FROM_FP
          && path.saved_fp.offset == 0
          && stk_unwind_module_decode (self->module, path.pc).effect != STK_UNWIND_DOES_LOSE_SP)
        return conclude (&path);
      if (has_link_register && path.saved_fp.base == STK_UNWIND_RULE_FROM_FP
          && path.saved_fp.offset == 0)
        return stk_unwind_rule_of_kind (STK_UNWIND_RULE_GUESS_FP, 0);
    }

  return dead_end;
}

StkUnwindRule
stk_unwind_inspect_way_out (const StkUnwindModule *module, uint64_t pc, bool is_exact)
{
  const Place initial_sp = { 0, STK_UNWIND_RULE_FROM_SP };
  Search search = {
    .module = module,
    .open[0] = { .pc = pc,
                 .sp = initial_sp,
                 .fp = initial_fp,
                 .last_call = is_exact ? (Place){ 0 } : initial_sp,
                 .has_lost_link = !is_exact },
    .n_open = 1,
  };
  StkUnwindRule rule = { 0 };

  while (search.n_open > 0
         && (rule.kind == STK_UNWIND_RULE_NONE || rule.kind == STK_UNWIND_RULE_UNKNOWN))
    {
      StkUnwindRule found = follow (&search, search.open[--search.n_open]);

      if (found.kind != STK_UNWIND_RULE_NONE)
        rule = found;
    }

  return rule;
}

/* Whether the next instruction is never reached from this one. */
static bool
ends_flow (StkUnwindEffect effect)
{
  return effect == STK_UNWIND_DOES_JUMP || effect >= STK_UNWIND_DOES_COMPUTED_JUMP;
}

bool
stk_unwind_inspect_is_entry (const StkUnwindModule *module, uint64_t address)
{
  StkUnwindInstruction instruction = { .next = module->entry };

  if (address < module->entry
      || !stk_unwind_module_get_arch (module)->is_start_code (module->code, module->entry))
    return false;

  for (size_t i = 0; i < MAX_ENTRY_STEPS && !ends_flow (instruction.effect); i++)
    {
      instruction = stk_unwind_module_decode (module, instruction.next);
      if (address < instruction.next)
        return true;
    }

  return false;
}

/* Returns the address after the instruction that sets fp, or 0. @height is how far above sp. */
static uint64_t
find_set_fp (const StkUnwindModule *module, uint64_t start, size_t max_steps, uint32_t *height)
{
  const bool has_link_register = stk_arch_has_link_register (module->arch);
  StkUnwindInstruction instruction = { .next = start };
  bool has_pushed_fp = false;

  for (size_t i = 0; i < max_steps && instruction.effect != STK_UNWIND_DOES_UNKNOWN; i++)
    {
      instruction = stk_unwind_module_decode (module, instruction.next);
      *height = (uint32_t) instruction.operand;
      if (has_pushed_fp && instruction.effect == STK_UNWIND_DOES_SET_FP
          && (instruction.operand == 0 || (has_link_register && instruction.operand > 0)))
        return instruction.next;
      if (instruction.effect == STK_UNWIND_DOES_STORE_RECORD)
        has_pushed_fp |= instruction.fp_slot != STK_UNWIND_NO_SLOT;
      else if (instruction.effect != STK_UNWIND_DOES_NOTHING)
        has_pushed_fp = instruction.effect == STK_UNWIND_DOES_PUSH_FP;
    }

  return 0;
}

bool
stk_unwind_inspect_sets_fp (const StkUnwindModule *module, uint64_t start)
{
  StkUnwindInstruction instruction = { .next = start };
  uint32_t height;
  uint64_t end = find_set_fp (module, start, MAX_PROLOGUE_STEPS, &height);

  /* A short function's neighbour does not count. */
  while (instruction.next < end && !ends_flow (instruction.effect))
    instruction = stk_unwind_module_decode (module, instruction.next);
  return end != 0 && instruction.next == end;
}

static bool
reserves_locals (const StkUnwindInstruction *instruction)
{
  return instruction->effect == STK_UNWIND_DOES_ADD_SP
         && -instruction->operand > (int64_t) STK_UNWIND_WORD_SIZE;
}

/* Counts the saved registers and the first subtraction. What comes later may be for the arguments
 * of one call, and so may a subtraction of a single word. */
static uint32_t
measure_locals (const StkUnwindModule *module, uint64_t address, uint64_t end)
{
  uint32_t size = 0;

  while (address < end)
    {
      StkUnwindInstruction instruction = stk_unwind_module_decode (module, address);

      if (reserves_locals (&instruction))
        return size - instruction.operand;
      if (instruction.effect == STK_UNWIND_DOES_SAVE)
        size += STK_UNWIND_WORD_SIZE;
      else if (instruction.effect != STK_UNWIND_DOES_NOTHING
               && instruction.effect != STK_UNWIND_DOES_ALIGN_SP)
        break;
      address = instruction.next;
    }

  return size;
}

uint32_t
stk_unwind_inspect_locals_at (const StkUnwindModule *module, uint64_t start, uint64_t pc)
{
  StkUnwindRule rule = stk_unwind_inspect_way_out (module, pc, true);
  uint32_t height;
  uint64_t body = find_set_fp (module, start, MAX_ENTRY_STEPS, &height);

  if (rule.kind == STK_UNWIND_RULE_FROM_SP)
    return rule.record_end - stk_unwind_rule_get_fp_distance (rule);
  return body != 0 ? height + measure_locals (module, body, pc) : 0;
}

StkUnwindFrameShape
stk_unwind_inspect_shape (const StkUnwindModule *module, uint64_t start, uint64_t end)
{
  StkUnwindFrameShape shape = { .word = 0 };
  uint32_t height;
  uint64_t body = find_set_fp (module, start, MAX_ENTRY_STEPS, &height);
  size_t n_reservations = 0;

  shape.is_known = true;
  if (body != 0 && body < end)
    {
      shape.locals_size = height + measure_locals (module, body, end);
      shape.has_fixed_size = true;
    }

  for (uint64_t address = start; address < end;)
    {
      StkUnwindInstruction instruction = stk_unwind_module_decode (module, address);
      StkUnwindEffect effect = instruction.effect;
      bool is_unknown =
          effect == STK_UNWIND_DOES_UNKNOWN || address - start > STK_UNWIND_MAX_FUNCTION_SIZE;

      /* alloca of a constant size is a plain subtraction, beyond what the prologue reserves. */
      if (is_unknown || effect == STK_UNWIND_DOES_LOSE_SP
          || (reserves_locals (&instruction) && -instruction.operand > MAX_ARGUMENTS_SIZE
              && (n_reservations++ > 0 || -instruction.operand > shape.locals_size)))
        shape.has_fixed_size = false;
      if (is_unknown || effect == STK_UNWIND_DOES_TAIL_CALL
          || effect == STK_UNWIND_DOES_COMPUTED_JUMP
          || ((effect == STK_UNWIND_DOES_JUMP || effect == STK_UNWIND_DOES_BRANCH)
              && instruction.operand - start >= end - start))
        shape.may_tail_call = true;
      address = is_unknown ? end : instruction.next;
    }

  return shape;
}
