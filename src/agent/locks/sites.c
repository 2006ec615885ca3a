#include "agent/locks/sites.h"

#include "agent/locks/contention.h"
#include "agent/modules.h"
#include "agent/runtime/runtime.h"
#include "agent/stacks.h"
#include "unwind/load.h"

#define STACK_INTERVAL_NS 500000
#define STACK_BURST 1000

#define SITE_BITS 12
#define ORIGIN_BUCKET_BITS 14
#define ORIGIN_WAYS 4

/* Threads write these without a lock. One that was read half-written fits no tag. */
typedef struct
{
  _Atomic uint64_t check; /* the tag, xor the stack */
  _Atomic StkStackKey stack;
} Entry;

static _Alignas(STK_ARCH_MAX_PAGE_SIZE) Entry sites[1 << SITE_BITS] STK_TABLE;
static _Alignas(
    STK_ARCH_MAX_PAGE_SIZE) Entry origins[1 << ORIGIN_BUCKET_BITS][ORIGIN_WAYS] STK_TABLE;
static STK_THREAD_LOCAL StkTokenBucket budgets[STK_N_SITE_KINDS];

static StkStackKey
read_entry (Entry *self, uint64_t tag)
{
  StkStackKey stack = atomic_load_explicit (&self->stack, memory_order_relaxed);

  return (atomic_load_explicit (&self->check, memory_order_relaxed) ^ stack) == tag ? stack : 0;
}

static void
write_entry (Entry *self, uint64_t tag, StkStackKey stack)
{
  atomic_store_explicit (&self->stack, stack, memory_order_relaxed);
  atomic_store_explicit (&self->check, tag ^ stack, memory_order_relaxed);
}

StkSiteStack
stk_site_get_stack (StkWriter *writer, StkSiteKind kind, const void *caller, uint64_t now_ns)
{
  uint64_t tag = stk_hash_address (caller, 64) ^ (uintptr_t) __builtin_frame_address (0);
  Entry *site = &sites[stk_hash_address ((void *) tag, SITE_BITS)];
  StkStackKey stack;

  if (!stk_token_bucket_take (&budgets[kind], now_ns,
                              STACK_INTERVAL_NS * stk_agent_get_stack_cost (), STACK_BURST)
      && (stack = read_entry (site, tag)) != 0)
    return (StkSiteStack){ stack, true };

  stack = stk_writer_capture_stack (writer);
  write_entry (site, tag, stack);
  return (StkSiteStack){ stack, false };
}

/* Unlocking is often a function's last act, which compilers make a jump. Its frame is then gone,
 * but the call that its caller made still names it.
 */
static __attribute__ ((noinline)) uint64_t
find_tail_caller (uint64_t innermost)
{
  uint64_t tag = stk_mix (stk_modules_get_salt (), innermost);
  Entry *known = &sites[tag % STK_N_ELEMENTS (sites)];
  StkUnwindModule module = { 0 };
  uint64_t caller = read_entry (known, tag);

  /* One more than the address, so that "none" is remembered too. */
  if (caller == 0)
    {
      caller = 1
               + (stk_modules_find_code (NULL, innermost, &module)
                      ? stk_unwind_module_find_callee (&module, innermost + 1)
                      : 0);
      write_entry (known, tag, caller);
    }
  return caller - 1;
}

StkStackKey
stk_site_capture_holder (StkWriter *writer)
{
  StkUnwindRegisters registers;
  StkFrames frames;
  uint64_t tail_caller;

  stk_unwind_registers_from_here (&registers);
  frames = stk_writer_unwind (writer, &registers, false);
  if (frames.count > 0 && (tail_caller = find_tail_caller (frames.addresses[0])) != 0)
    stk_frames_prepend (&frames, tail_caller);
  return stk_writer_intern_stack (writer, &frames);
}

/* A stack's key means nothing in another process. */
void
stk_sites_forget_all (void)
{
  stk_agent_wipe (sites, sizeof sites);
  stk_agent_wipe (origins, sizeof origins);
}

static Entry *
find_origin (const volatile void *lock)
{
  Entry *bucket = origins[stk_hash_address (lock, ORIGIN_BUCKET_BITS)];

  for (size_t way = 0; way < ORIGIN_WAYS; way++)
    if (read_entry (&bucket[way], (uintptr_t) lock) != 0)
      return &bucket[way];
  return NULL;
}

/* The first ways are never pushed out, because the oldest locks tend to be the busiest. */
static Entry *
choose_origin_entry (const volatile void *lock)
{
  Entry *entry = find_origin (lock);

  if (entry != NULL)
    return entry;

  entry = origins[stk_hash_address (lock, ORIGIN_BUCKET_BITS)];
  for (size_t way = 0; way < ORIGIN_WAYS - 1 && entry->stack != 0; way++)
    entry++;
  return entry;
}

StkStackKey
stk_origin_find (const volatile void *lock)
{
  Entry *entry = find_origin (lock);

  return entry != NULL ? read_entry (entry, (uintptr_t) lock) : 0;
}

int
stk_origin_note_created (const volatile void *lock, const void *caller, int result)
{
  StkSiteStack stack;
  StkWriter *writer;

  if (result != 0 || !stk_agent_records (STK_FEATURE_LOCKS) || stk_agent_is_machine_caller (caller)
      || (writer = stk_agent_enter ()) == NULL)
    return result;

  stack = stk_site_get_stack (writer, STK_SITE_CREATION, caller, stk_contention_now_ns ());
  write_entry (choose_origin_entry (lock), (uintptr_t) lock, stack.key);
  stk_agent_leave (writer);
  return result;
}

static void
tell_of_destruction (const volatile void *lock)
{
  StkWriter *writer = stk_agent_enter ();
  StkDestroyedMessage *message;

  if (writer == NULL)
    return;

  message = stk_writer_begin (writer, STK_MESSAGE_LOCK_DESTROYED, 0, sizeof *message);
  if (message != NULL)
    {
      message->address = (uintptr_t) lock;
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
}

int
stk_origin_note_destroyed (const volatile void *lock, int result)
{
  StkContention *contention;
  Entry *entry;

  if (result != 0 || !stk_agent_records (STK_FEATURE_LOCKS))
    return result;

  if ((entry = find_origin (lock)) != NULL)
    write_entry (entry, 0, 0);
  if ((contention = stk_contention_find (lock)) != NULL && contention->is_told)
    {
      contention->is_told = false;
      tell_of_destruction (lock);
    }
  return result;
}
