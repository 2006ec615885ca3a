#include "agent/stack-memo.h"

#include "agent/memory.h"
#include "agent/pool.h"
#include "unwind/compile.h"

#include <string.h>

#define MAX_MEMOS 64
#define N_SETS 2048
#define N_WAYS 4
#define N_OFFSETS (256 * 1024)
#define N_RESULTS 32768
#define WORDS_PER_STEP 4
#define NO_HASH 1
#define MAX_WORDS (2 * STK_MAX_FRAMES + WORDS_PER_STEP)

typedef struct
{
  uint32_t tag;
  uint32_t first_offset;
  uint32_t hash;    /* of the offsets */
  uint16_t n_words; /* a multiple of WORDS_PER_STEP; 0 for no shape */
  bool uses_fp_register;
} Shape;

typedef struct
{
  uint64_t hash;
  StkStackKey key;
} Result;

struct _StkStackMemo
{
  Shape shapes[N_SETS][N_WAYS];
  Result results[N_RESULTS];
  uint32_t n_offsets;
  uint32_t offsets[N_OFFSETS]; /* from the stack pointer */
};

static _Atomic uint32_t n_memos;

StkStackMemo *
stk_stack_memo_new (void)
{
  StkStackMemo *self = n_memos < MAX_MEMOS ? stk_agent_map_unforked (sizeof *self) : NULL;

  n_memos += self != NULL;
  return self;
}

void
stk_stack_memo_free (StkStackMemo *self)
{
  stk_agent_unmap (self, sizeof *self);
  n_memos--;
}

static inline uint64_t
hash_start (const StkMemoQuery *query)
{
  const uint64_t *values = query->registers->values;

  return stk_mix (values[STK_UNWIND_SP] << 16 ^ values[STK_UNWIND_PC], query->hint * 0x9e3779b1U);
}

static inline uint64_t
mix_two (uint64_t state, uint64_t first, uint64_t second)
{
  unsigned __int128 product = (unsigned __int128) (first ^ 0xe7037ed1a0b428dbU) * (second ^ state);

  return (uint64_t) product ^ (uint64_t) (product >> 64);
}

/* A tag can match by chance, so the stack's bounds are checked through the last, highest offset. */
static inline uint64_t
hash_words (const StkStackMemo *self, const Shape *shape, const StkMemoQuery *query, uint64_t start)
{
  const char *sp = (const char *) query->registers->values[STK_UNWIND_SP];
  const uint32_t *offsets = &self->offsets[shape->first_offset];
  uint64_t even = start ^ query->salt;
  uint64_t odd = 0x8ebc6af09c88c6e3U ^ (uint64_t) shape->hash << 32;

  if (offsets[shape->n_words - 1] + sizeof (uint64_t) > stk_agent_thread.stack_top - (uintptr_t) sp)
    return NO_HASH;
  if (shape->uses_fp_register)
    odd = stk_mix (odd, query->registers->values[STK_UNWIND_FP]);

  for (const uint32_t *end = offsets + shape->n_words; offsets < end; offsets += WORDS_PER_STEP)
    {
      even = mix_two (even, *(uint64_t *) (sp + offsets[0]), *(uint64_t *) (sp + offsets[1]));
      odd = mix_two (odd, *(uint64_t *) (sp + offsets[2]), *(uint64_t *) (sp + offsets[3]));
    }
  return mix_two (even, odd, 0);
}

StkStackKey
stk_stack_memo_find (const StkStackMemo *self, const StkMemoQuery *query)
{
  uint64_t start = hash_start (query);
  const Shape *shapes = self->shapes[start % N_SETS];

  for (const Shape *shape = shapes; shape < shapes + N_WAYS && shape->n_words > 0; shape++)
    if (shape->tag == start >> 32)
      {
        uint64_t hash = hash_words (self, shape, query, start);

        if (self->results[hash % N_RESULTS].hash == hash)
          return self->results[hash % N_RESULTS].key;
      }
  return 0;
}

/* Walks the stack by the unwinder's rules, and notes each word that decides a step. */
static bool
trace_shape (Shape *shape,
             uint32_t *offsets,
             const StkUnwindRegisters *registers,
             const StkUnwinder *unwinder)
{
  const uint64_t first_sp = registers->values[STK_UNWIND_SP];
  uint64_t pc = registers->values[STK_UNWIND_PC];
  uint64_t fp = registers->values[STK_UNWIND_FP];
  uint64_t fp_place = 0;
  uint64_t sp = first_sp;

  while (shape->n_words + 2U <= MAX_WORDS - WORDS_PER_STEP)
    {
      StkUnwindRule rule = stk_unwind_get_rule (unwinder, pc, shape->n_words == 0);
      bool is_from_fp = rule.kind == STK_UNWIND_RULE_FROM_FP;
      uint64_t base = is_from_fp ? fp : sp;

      if (rule.kind == STK_UNWIND_RULE_ROOT)
        return shape->n_words > 0;
      if ((!is_from_fp && rule.kind != STK_UNWIND_RULE_FROM_SP)
          || (rule.flags & STK_UNWIND_RULE_INTERRUPTS) || base < sp
          || base > stk_agent_thread.stack_top - rule.record_end
          || base + rule.record_end - first_sp > UINT32_MAX)
        return false;

      if (is_from_fp && fp_place == 0)
        shape->uses_fp_register = true;
      else if (is_from_fp)
        offsets[shape->n_words++] = fp_place - first_sp;

      sp = base + rule.record_end;
      pc = stk_arch_strip_signature (*(const uint64_t *) (sp - sizeof pc));
      offsets[shape->n_words++] = sp - sizeof pc - first_sp;
      if (rule.fp_words != 1)
        {
          fp_place = sp - stk_unwind_rule_get_fp_distance (rule);
          fp = *(const uint64_t *) fp_place;
        }
      sp += stk_unwind_rule_get_size_above (rule);
    }
  return false;
}

/* Unless its set has an equal one, the shape takes the place of the oldest. */
static const Shape *
keep_shape (StkStackMemo *self, Shape *shapes, Shape shape)
{
  int way = 0;

  while (way < N_WAYS
         && (shapes[way].tag != shape.tag || shapes[way].hash != shape.hash
             || shapes[way].n_words != shape.n_words))
    way++;
  if (way < N_WAYS)
    return &shapes[way];

  self->n_offsets += shape.n_words;
  memmove (shapes + 1, shapes, (N_WAYS - 1) * sizeof *shapes);
  shapes[0] = shape;
  return shapes;
}

void
stk_stack_memo_add (StkStackMemo *self,
                    const StkMemoQuery *query,
                    const StkUnwinder *unwinder,
                    StkStackKey key)
{
  uint64_t start = hash_start (query);
  Shape shape = { .tag = start >> 32 };
  uint32_t *offsets;
  uint64_t hash = 0;

  if (self->n_offsets > N_OFFSETS - MAX_WORDS)
    {
      memset (self->shapes, 0, sizeof self->shapes);
      self->n_offsets = 0;
    }

  shape.first_offset = self->n_offsets;
  offsets = &self->offsets[shape.first_offset];
  if (!trace_shape (&shape, offsets, query->registers, unwinder))
    return;

  for (; shape.n_words % WORDS_PER_STEP != 0; shape.n_words++)
    offsets[shape.n_words] = offsets[shape.n_words - 1];
  for (uint32_t i = 0; i < shape.n_words; i++)
    hash = (hash + offsets[i] + shape.uses_fp_register) * 0x9e3779b97f4a7c15U;
  shape.hash = hash >> 32;

  hash = hash_words (self, keep_shape (self, self->shapes[start % N_SETS], shape), query, start);
  if (hash != NO_HASH)
    self->results[hash % N_RESULTS] = (Result){ hash, key };
}
