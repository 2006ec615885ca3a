/* A function that calls no other leaves its return address in the link register, and the kernel
 * does not tell that of a sleeping thread. Such are syscall(), the wait of a mutex, and in a
 * program with one thread nearly all of glibc's system calls.
 *
 * So the caller is sought by its code, which has a call of the leaf. The stack suggests where to
 * look: the caller has saved its own return address, and the call before that names it. If that
 * call goes through a pointer, the pointer may lie nearby, or a return address from an earlier call
 * that the caller made. Failing all that, the caller is left out.
 */
#include "unwind/inspect.h"
#include "unwind/load.h"
#include "unwind/walk.h"

#define MAX_CALLER_SIZE 16384
/* So far up, a return address counts even with no frame pointer beside it. */
#define MAX_BARE_SLOT_OFFSET 128
#define WORDS_BELOW_SP 128
#define WORDS_ABOVE_RECORD 64
#define MAX_TAIL_CALLS 2
#define MAX_TRIALS 8

typedef enum
{
  FOUND_NOTHING = 1, /* The function can't have called the leaf. */
  FOUND_POINTER,     /* The function is unknown. */
  FOUND_OTHER_CALL,  /* Which may lead there, through a pointer or a tail call. */
  FOUND_CALLS,
  FOUND_THE_CALL,
} Found;

/* What a function has of calls of the leaf. */
typedef union
{
  struct
  {
    uint64_t return_address : 56;
    uint64_t found : 8;
  };
  uint64_t word;
} Site;

typedef struct
{
  uint64_t pc; /* 0 for none */
  uint64_t sp;
  uint64_t fp; /* 0 if unknown */
  uint64_t listed_as;
  bool is_sp_guessed;
} Caller;

typedef struct
{
  const StkUnwindWalk *walk;
  const StkUnwinder *unwinder;
  StkUnwindMemory memory;
  uint64_t sp;
  uint64_t leaf_start;
  uint64_t leaf_end;
} Search;

/* Returns 0 for a stub whose slot can't be read. */
static __attribute__ ((noinline)) uint64_t
skip_stub (const StkUnwinder *unwinder, uint64_t target)
{
  StkUnwindModule module;
  uint64_t slot;

  if (target == 0 || !stk_unwind_find_module (unwinder, target, &module))
    return 0;
  slot = stk_unwind_module_get_arch (&module)->decode_stub (module.code, target - module.bias).slot;
  if (slot == 0)
    return target;
  return unwinder->read_data != NULL
                 && unwinder->read_data (unwinder->user_data, slot + module.bias, &target,
                                         sizeof target)
             ? target
             : 0;
}

static Site
choose (Site first, Site second)
{
  if (first.found >= FOUND_CALLS && second.found >= FOUND_CALLS)
    return (Site){ { first.return_address, FOUND_CALLS } };
  return first.found >= second.found ? first : second;
}

/* Lists the functions that this one jumps to in @next, as far as there is room. */
static __attribute__ ((noinline)) Site
search_function (const Search *self, uint64_t address, uint64_t *next, size_t *n_next)
{
  Site site = { { 0, FOUND_NOTHING } };
  StkUnwindModule module;
  uint64_t start, end;

  if (address == 0 || !stk_unwind_find_module (self->unwinder, address, &module)
      || !stk_unwind_module_find_function (&module, address, &start, &end)
      || end - start > STK_UNWIND_MAX_FUNCTION_SIZE)
    return (Site){ { 0, FOUND_POINTER } };

  for (uint64_t at = start; at < end;)
    {
      StkUnwindInstruction instruction;

      /* A caller may load code only around the addresses that it is asked about. */
      if (at == start || at % STK_ARCH_MIN_PAGE_SIZE == 0)
        stk_unwind_find_module (self->unwinder, at, &module);
      instruction = stk_unwind_module_decode (&module, at - module.bias);
      if (instruction.effect == STK_UNWIND_DOES_UNKNOWN)
        break;

      at = instruction.next + module.bias;
      if (instruction.effect == STK_UNWIND_DOES_CALL)
        {
          uint64_t callee =
              skip_stub (self->unwinder, stk_unwind_module_get_call_target (&module, at));
          bool is_leaf = callee >= self->leaf_start && callee < self->leaf_end;

          site = choose (site, (Site){ { at, is_leaf ? FOUND_THE_CALL : FOUND_OTHER_CALL } });
        }
      else if (instruction.effect == STK_UNWIND_DOES_JUMP && *n_next < MAX_TAIL_CALLS
               && instruction.operand + module.bias - start >= end - start)
        next[(*n_next)++] = instruction.operand + module.bias;
      else if (instruction.effect == STK_UNWIND_DOES_TAIL_CALL)
        site = choose (site, (Site){ { 0, FOUND_POINTER } });
    }
  return site;
}

/* Looks in the function that holds @address, or with @is_called in the one that returns there. */
static __attribute__ ((noinline)) Site
find_site (const Search *self, uint64_t address, bool is_called)
{
  const StkUnwinder *unwinder = self->unwinder;
  const uint64_t salt = stk_unwind_get_salt (unwinder, STK_UNWIND_KEY_CALL_OF_LEAF)
                        + (self->leaf_start + is_called) * STK_UNWIND_MIX_VALUE;
  Site site = { .word = stk_unwind_cache_lookup (unwinder->cache, address, salt) };
  uint64_t next[MAX_TAIL_CALLS];
  StkUnwindModule module;
  size_t n_next = 0;

  if (site.word != 0)
    return site;
  if (!stk_unwind_find_module (unwinder, address - is_called, &module))
    return (Site){ { 0, is_called ? FOUND_POINTER : FOUND_NOTHING } };

  site = search_function (
      self,
      is_called ? skip_stub (unwinder, stk_unwind_module_get_call_target (&module, address))
                : address,
      next, &n_next);
  for (size_t i = 0; i < n_next && is_called && site.found < FOUND_CALLS; i++)
    site = choose (site, search_function (self, skip_stub (unwinder, next[i]), next, &n_next));

  stk_unwind_cache_insert (unwinder->cache, address, salt, site.word);
  return site;
}

/* Gives the frame that makes the call at @site. Returns where that keeps its return address, from
 * sp; or -1 if the frame grows, and then leaves it to the search for a frame pointer. */
static __attribute__ ((noinline)) int64_t
describe_caller (const Search *self, Site site, Caller *caller)
{
  const uint64_t pc = site.return_address;
  StkUnwindRule rule = stk_unwind_get_rule (self->unwinder, pc, false);
  StkUnwindModule module;
  uint64_t end;

  *caller = (Caller){ pc, self->sp };
  if (rule.kind == STK_UNWIND_RULE_FROM_FP || site.found != FOUND_THE_CALL)
    stk_unwind_find_module (self->unwinder, pc - 1, &module);
  if (site.found != FOUND_THE_CALL)
    stk_unwind_module_find_function (&module, pc - 1, &caller->listed_as, &end);
  if (rule.kind == STK_UNWIND_RULE_FROM_FP)
    rule = stk_unwind_inspect_way_out (&module, pc - module.bias, false);
  if (rule.kind != STK_UNWIND_RULE_FROM_SP)
    return -1;

  caller->fp = self->sp + rule.record_end - 2 * STK_UNWIND_WORD_SIZE;
  return (int64_t) (rule.record_end - STK_UNWIND_WORD_SIZE);
}

static void
enter (StkUnwindWalk *walk, const Caller *caller)
{
  stk_unwind_registers_from_pc_sp (&walk->registers, caller->pc, caller->sp);
  walk->registers.values[STK_UNWIND_FP] = caller->fp;
  walk->registers.known |= (caller->fp != 0) << STK_UNWIND_FP;
  walk->is_exact = false;
  walk->is_sp_guessed = caller->is_sp_guessed;
  walk->listed_as = caller->listed_as;
}

static __attribute__ ((noinline)) bool
leads_on (const Search *self, const Caller *caller)
{
  StkUnwindWalk trial = *self->walk;
  StkUnwindEnd end;

  /* No frame further out is a leaf, unless a signal has saved its link register. */
  trial.may_search = caller->fp == 0;
  enter (&trial, caller);
  end = stk_unwind_walk_run (&trial);
  return end == STK_UNWIND_ROOT ? stk_unwind_walk_is_at_known_root (&trial)
                                : end != STK_UNWIND_NO_RULE;
}

/* Takes a function that @word points into for the caller, if it calls the leaf and its frame fits.
 * Two that differ cancel out, by a pc of 1. */
static void
try_hint (Search *self, uint64_t word, Caller *best)
{
  uint64_t return_address;
  Caller caller;
  int64_t offset;
  Site site;

  word &= stk_arch_get_return_mask (self->memory.arch);
  if (word < STK_ARCH_MIN_PAGE_SIZE || word - self->sp < STK_UNWIND_MAX_FUNCTION_SIZE
      || (site = find_site (self, word, false)).found < FOUND_CALLS
      || site.return_address == best->pc)
    return;

  offset = describe_caller (self, site, &caller);
  if (offset >= 0
      && (!stk_unwind_memory_read_return_address (&self->memory, self->sp + offset, &return_address)
          || find_site (self, return_address, true).found != FOUND_POINTER))
    return;
  if (leads_on (self, &caller))
    *best = best->pc == 0 ? caller : (Caller){ 1 };
}

/* Looks from some way below sp to some way above the @record that seems to be the caller's. */
static __attribute__ ((noinline)) void
search_hints (Search *self, uint64_t record, Caller *result)
{
  uint64_t below[WORDS_BELOW_SP];
  Caller best = { 0 };
  uint64_t word;

  if (self->unwinder->read_data != NULL
      && self->unwinder->read_data (self->unwinder->user_data, self->sp - sizeof below, below,
                                    sizeof below))
    for (size_t i = 1; i < WORDS_BELOW_SP; i++)
      /* It is beside a frame pointer, or was pushed last, as lazy binding does. */
      if (below[i - 1] - self->sp < MAX_CALLER_SIZE || i == WORDS_BELOW_SP - 1)
        try_hint (self, below[i], &best);

  for (uint64_t slot = self->sp;
       slot < record + WORDS_ABOVE_RECORD * STK_UNWIND_WORD_SIZE && best.pc == 0
       && stk_unwind_memory_read (&self->memory, slot, &word);
       slot += STK_UNWIND_WORD_SIZE)
    try_hint (self, word, &best);

  if (best.pc > 1)
    *result = best;
}

/* Gives the nearest frame record that may be the caller's, and says whether that is certain. */
static __attribute__ ((noinline)) bool
search_records (Search *self, Caller *best, uint64_t *record)
{
  size_t n_trials = 0;
  uint64_t word;

  for (int64_t offset = 0;
       offset < MAX_CALLER_SIZE
       && stk_unwind_memory_read_return_address (&self->memory, self->sp + offset, &word);
       offset += STK_UNWIND_WORD_SIZE)
    {
      const uint64_t slot = self->sp + offset;
      uint64_t next_fp = 0;
      int64_t expected = -1;
      Caller caller;
      Site site;

      if (!stk_unwind_memory_read (&self->memory, slot - STK_UNWIND_WORD_SIZE, &next_fp)
          || next_fp - slot >= STK_UNWIND_MAX_FUNCTION_SIZE)
        next_fp = 0;
      if (word < STK_ARCH_MIN_PAGE_SIZE || (next_fp == 0 && offset > MAX_BARE_SLOT_OFFSET)
          || stk_unwind_get_rule (self->unwinder, word, false).kind == STK_UNWIND_RULE_IMPOSSIBLE)
        continue;

      site = find_site (self, word, true);
      caller = (Caller){ word, slot + STK_UNWIND_WORD_SIZE, next_fp, .is_sp_guessed = true };
      if (site.found >= FOUND_OTHER_CALL)
        expected = describe_caller (self, site, &caller);
      if (site.found == FOUND_NOTHING || (expected >= 0 && expected != offset))
        continue;

      if (site.found >= FOUND_CALLS && expected == offset)
        {
          *best = caller;
          return true;
        }
      if ((best->pc != 0 && site.found < FOUND_CALLS) || n_trials++ >= MAX_TRIALS
          || !leads_on (self, &caller))
        continue;

      *best = caller;
      *record = slot;
      if (site.found >= FOUND_CALLS)
        return true;
    }
  return false;
}

static __attribute__ ((noinline)) void
describe_leaf (Search *self, uint64_t pc)
{
  StkUnwindModule module;

  self->leaf_start = pc;
  self->leaf_end = pc + 1;
  if (stk_unwind_find_module (self->unwinder, pc, &module))
    stk_unwind_module_find_function (&module, pc, &self->leaf_start, &self->leaf_end);
}

bool
stk_unwind_walk_search_link (StkUnwindWalk *self, uint64_t sp)
{
  Search search = { self, self->memory.unwinder, self->memory, sp };
  uint64_t record = sp;
  Caller best = { 0 };

  describe_leaf (&search, self->frames[self->n_frames - 1]);
  if (!search_records (&search, &best, &record))
    search_hints (&search, record, &best);
  if (best.pc != 0)
    enter (self, &best);
  return best.pc != 0;
}
