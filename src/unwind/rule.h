/* A rule says in one word how to get from a frame to its caller; the cache keeps rules by address.
 *
 * A cache slot is two words, the rule and a check made of the rule and the key. Readers and
 * writers use plain atomic loads and stores: a slot that is read half-written fails the check and
 * counts as a miss. Each key has a first slot, given by the low bits of its address, and a hashed
 * second one, so that two addresses of one stack do not keep evicting each other.
 */
#pragma once

#include "unwind/memory.h"

typedef enum
{
  STK_UNWIND_RULE_NONE, /* Not in the cache. */
  STK_UNWIND_RULE_FROM_SP,
  STK_UNWIND_RULE_FROM_FP,
  STK_UNWIND_RULE_LEAF, /* The link register has the return address; record_end is the size. */
  STK_UNWIND_RULE_ROOT,
  STK_UNWIND_RULE_WHOLE_ROW,   /* The CFI says more than a rule can hold. */
  STK_UNWIND_RULE_SIGNAL,      /* A signal's context lies at sp. */
  STK_UNWIND_RULE_GUESS_FP,    /* Nothing is known, but there may be a frame pointer. */
  STK_UNWIND_RULE_UNKNOWN,     /* The code has a frame that cannot be described. */
  STK_UNWIND_RULE_OTHER_STACK, /* The caller ran on a stack that cannot be found. */
  STK_UNWIND_RULE_IMPOSSIBLE,  /* No frame can have this address. */
} StkUnwindRuleKind;

enum
{
  STK_UNWIND_RULE_HAS_CFI = 1 << 0,
  STK_UNWIND_RULE_TRAMPOLINE = 1 << 1, /* Returned to, though no call precedes it. */
  STK_UNWIND_RULE_INTERRUPTS = 1 << 2, /* The caller made no call: its address is exact. */
  STK_UNWIND_RULE_UNLISTED = 1 << 3,   /* Code that find_module did not know. */
};

/* The return address lies just below sp or fp plus record_end. The caller's fp lies fp_words below
 * that place, or is unchanged if that is the return address's slot. The frame goes on for
 * words_above, which is 0 where a call pushes its return address. Both slots are within the frame,
 * except that Go keeps fp just below it on aarch64. */
typedef union
{
  struct
  {
    uint32_t record_end;
    uint16_t words_above;
    uint8_t fp_words;
    uint8_t kind : 4;
    uint8_t flags : 4;
  };
  uint64_t word;
} StkUnwindRule;

/* What is asked about an address. */
typedef enum
{
  STK_UNWIND_KEY_RETURN_ADDRESS,
  STK_UNWIND_KEY_EXACT_ADDRESS,
  STK_UNWIND_KEY_FRAME_SHAPE,
  STK_UNWIND_KEY_CALL_OF_LEAF,
  STK_UNWIND_N_KEY_KINDS,
} StkUnwindKeyKind;

#define STK_UNWIND_MIX_KEY UINT64_C (0x9e3779b97f4a7c15)
#define STK_UNWIND_MIX_VALUE UINT64_C (0xd6e8feb86659fd93)

static inline StkUnwindRule
stk_unwind_rule_of_kind (StkUnwindRuleKind kind, uint8_t flags)
{
  return (StkUnwindRule){ .kind = kind, .flags = flags };
}

/* An @fp_distance of 0 means unchanged. Gives STK_UNWIND_RULE_NONE if the numbers do not fit. */
static inline StkUnwindRule
stk_unwind_rule_of_frame (StkUnwindRuleKind kind,
                          int64_t record_end,
                          int64_t fp_distance,
                          int64_t size_above)
{
  const int64_t word_size = STK_UNWIND_WORD_SIZE;

  if (fp_distance == 0)
    fp_distance = word_size;
  if (fp_distance < word_size || fp_distance > record_end || fp_distance > UINT8_MAX * word_size
      || record_end > INT32_MAX || size_above < 0 || size_above > UINT16_MAX * word_size
      || (fp_distance | size_above) % word_size != 0)
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  return (StkUnwindRule){ .record_end = record_end,
                          .words_above = size_above / word_size,
                          .fp_words = fp_distance / word_size,
                          .kind = kind };
}

static inline StkUnwindRule
stk_unwind_rule_of_leaf (int64_t frame_size)
{
  if (frame_size < 0 || frame_size > INT32_MAX)
    return stk_unwind_rule_of_kind (STK_UNWIND_RULE_NONE, 0);
  return (StkUnwindRule){ .record_end = frame_size, .fp_words = 1, .kind = STK_UNWIND_RULE_LEAF };
}

static inline uint64_t
stk_unwind_rule_get_fp_distance (StkUnwindRule self)
{
  return self.fp_words * STK_UNWIND_WORD_SIZE;
}

static inline uint64_t
stk_unwind_rule_get_size_above (StkUnwindRule self)
{
  return self.words_above * STK_UNWIND_WORD_SIZE;
}

/* A key is an address plus this. */
static inline uint64_t
stk_unwind_get_salt (const StkUnwinder *self, StkUnwindKeyKind kind)
{
  return (self->generation * STK_UNWIND_N_KEY_KINDS + kind) * STK_UNWIND_MIX_KEY;
}

static inline uint64_t
stk_unwind_cache_get_mask (const StkUnwindCache *self)
{
  return __atomic_load_n (&self->more_slot_bits, __ATOMIC_RELAXED)
         | (2 * STK_UNWIND_FIRST_CACHE_SLOTS - 2);
}

/* Sets @value whether or not it is @key's. */
static inline bool
stk_unwind_cache_probe (const StkUnwindCache *self, uint64_t slot, uint64_t key, uint64_t *value)
{
  const uint64_t *words = &self->words[slot & stk_unwind_cache_get_mask (self)];

  *value = __atomic_load_n (&words[0], __ATOMIC_RELAXED);
  return __atomic_load_n (&words[1], __ATOMIC_RELAXED) == key + *value * STK_UNWIND_MIX_VALUE;
}

/* Returns 0 if there is no value. */
uint64_t stk_unwind_cache_lookup (const StkUnwindCache *self, uint64_t address, uint64_t salt);
void
stk_unwind_cache_insert (StkUnwindCache *self, uint64_t address, uint64_t salt, uint64_t value);
