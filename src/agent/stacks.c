#include "agent/stacks.h"

#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/pool.h"
#include "agent/runtime/typed-stacks.h"
#include "agent/sent-keys.h"
#include "agent/stack-memo.h"

#include <string.h>

#define FRAMES_PER_MESSAGE 256
#define STACKS_BEFORE_MEMO 4096
/* So many frames cost as much as all else in recording a block: to unwind, and to send and name. */
#define UNWOUND_FRAMES_PER_WORK 48
#define SENT_FRAMES_PER_WORK 4
/* Where stack pointers are needed, they take the second half of the writer's frames. */
#define STACK_POINTERS (STK_MAX_FRAMES / 2)

static StkUnwindCache cache STK_TABLE;

static bool
is_readable (void *user_data, uint64_t address, size_t size)
{
  const StkAgentThread *thread = &stk_agent_thread;
  uint64_t *last_page = user_data;
  uint64_t page = address & ~(STK_ARCH_MIN_PAGE_SIZE - 1);

  if (address >= thread->stack_low && address < thread->stack_top)
    return true;
  if (page != *last_page && !stk_agent_is_readable (page))
    return false;
  *last_page = page;
  return true;
}

/* Finds out whether @sp, below what is known of the thread's stack, is still on it. */
static __attribute__ ((noinline)) void
explore_stack (StkAgentThread *thread, uintptr_t sp)
{
  const uintptr_t max_step = (uintptr_t) 64 << 20;
  uintptr_t low = sp & ~(STK_ARCH_MIN_PAGE_SIZE - 1);

  if (thread->stack_low - low > max_step)
    return;

  for (uintptr_t page = low; page < thread->stack_low; page += STK_ARCH_MIN_PAGE_SIZE)
    if (!stk_agent_is_readable (page))
      {
        thread->stack_floor = page;
        return;
      }
  thread->stack_low = low;
}

/* On a signal stack or in a coroutine it is empty, and the unwinder asks about each page. */
static StkUnwindStack
get_stack (uintptr_t sp)
{
  StkAgentThread *thread = &stk_agent_thread;
  uintptr_t low;

  if (STK_UNLIKELY (sp < thread->stack_low && sp > thread->stack_floor))
    explore_stack (thread, sp);

  low = thread->stack_low;
  if (sp < low || sp >= thread->stack_top)
    return (StkUnwindStack){ (const void *) sp, sp, 0 };
  return (StkUnwindStack){ (const void *) low, low, thread->stack_top - low };
}

/* A runtime that compiles everything leaves the frame pointer out of small methods. The unwinder
 * can tell that from the code around an address, which is in no loaded object.
 */
static bool
find_code_or_method (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const uint64_t page = STK_ARCH_MIN_PAGE_SIZE;
  uint64_t start = address & -page, end = start + page;

  if (stk_modules_find_code (user_data, address, module))
    return true;
  if (!stk_agent_is_readable (start)
      || (address >= stk_agent_thread.stack_low && address < stk_agent_thread.stack_top))
    return false;

  if (address - start < page / 2)
    start -= stk_agent_is_readable (start - page) ? page : 0;
  else
    end += stk_agent_is_readable (end) ? page : 0;
  module->code[0].bytes = (StkUnwindSection){ (const uint8_t *) start, end - start, start };
  return true;
}

static StkUnwinder
get_unwinder (uint64_t *last_page)
{
  const StkRuntime *runtime = stk_agent_runtime;
  StkUnwinder unwinder = { &cache, stk_modules_get_generation (), stk_modules_find_code,
                           is_readable, last_page };

  if (STK_UNLIKELY (runtime != NULL))
    {
      unwinder.foreign_start = runtime->generated.address;
      unwinder.foreign_size = runtime->generated.size;
      if (runtime->klass->compiles_everything)
        unwinder.find_module = find_code_or_method;
    }
  return unwinder;
}

static __attribute__ ((noinline)) StkFrames
unwind_with_stack_pointers (uint64_t *frames,
                            const StkUnwinder *unwinder,
                            const StkUnwindRegisters *registers,
                            const StkUnwindStack *stack,
                            uint32_t n_kept)
{
  StkUnwindResult result = stk_unwind_with_stack_pointers (unwinder, registers, stack, frames,
                                                           frames + STACK_POINTERS, STACK_POINTERS);

  for (uint32_t i = n_kept; i < result.n_frames; i++)
    if (!stk_agent_contains (frames[i]))
      {
        frames[STACK_POINTERS + n_kept] = frames[STACK_POINTERS + i];
        frames[n_kept++] = frames[i];
      }
  return (StkFrames){ frames, n_kept, result.end != STK_UNWIND_ROOT, true, registers };
}

StkFrames
stk_writer_unwind (StkWriter *self, const StkUnwindRegisters *registers, bool keep_innermost)
{
  uint64_t last_page = UINT64_MAX;
  const StkUnwinder unwinder = get_unwinder (&last_page);
  StkUnwindStack stack = get_stack (registers->values[STK_UNWIND_SP]);
  StkUnwindResult result;
  uint32_t n_kept = keep_innermost;

  if (STK_UNLIKELY (self->frames == NULL) && (self->frames = stk_scratch_take ()) == NULL)
    return (StkFrames){ NULL, 0, true };

  if (STK_UNLIKELY (stk_agent_runtime != NULL))
    return unwind_with_stack_pointers (self->frames, &unwinder, registers, &stack, n_kept);

  /* Samples are few enough to afford that. Allocations, at every level of a recursion, are not. */
  stack.keeps_root = keep_innermost;
  result = stk_unwind (&unwinder, registers, &stack, self->frames, STK_MAX_FRAMES);
  self->extra_work += result.n_frames / UNWOUND_FRAMES_PER_WORK;
  for (uint32_t i = n_kept; i < result.n_frames; i++)
    if (STK_LIKELY (!stk_agent_contains (self->frames[i])))
      self->frames[n_kept++] = self->frames[i];
  return (StkFrames){ self->frames, n_kept, result.end != STK_UNWIND_ROOT };
}

void
stk_frames_prepend (StkFrames *self, uint64_t address)
{
  uint64_t *addresses = self->addresses;

  if (self->count == (self->has_stack_pointers ? STACK_POINTERS : STK_MAX_FRAMES))
    return;

  if (self->has_stack_pointers)
    memmove (addresses + STACK_POINTERS + 1, addresses + STACK_POINTERS,
             self->count * sizeof *addresses);
  memmove (addresses + 1, addresses, self->count++ * sizeof *addresses);
  addresses[0] = address;
}

/* The callers go first. A piece's key derives from the whole stack's, which the last piece has. */
static bool
send_frames (StkWriter *writer, StkStackKey key, const StkFrames *frames)
{
  StkStackKey callers = 0;
  uint32_t n_left = frames->count;

  writer->extra_work += frames->count / SENT_FRAMES_PER_WORK;
  do
    {
      uint32_t count = n_left < FRAMES_PER_MESSAGE ? n_left : FRAMES_PER_MESSAGE;
      size_t size = count * sizeof (uint64_t);
      StkStackMessage *message =
          stk_writer_begin (writer, STK_MESSAGE_STACK, frames->is_cut, sizeof *message + size);

      if (message == NULL)
        return false;

      n_left -= count;
      message->callers = callers;
      message->key = callers = key + n_left;
      if (count > 0)
        memcpy (message->frames, frames->addresses + n_left, size);
      stk_writer_send (writer, &message->header);
    }
  while (n_left > 0);

  stk_sent_keys_add (key);
  return true;
}

static inline StkStackKey
hash_frames (const StkFrames *frames, uint64_t salt)
{
  /* Two chains, because each step has to wait for a multiplication. */
  uint64_t even = salt;
  uint64_t odd = 0x2d358dccaa6c78a5U + 2 * frames->count + frames->is_cut;
  uint32_t i = 0;

  for (; i + 1 < frames->count; i += 2)
    {
      even = stk_mix (even, frames->addresses[i]);
      odd = stk_mix (odd, frames->addresses[i + 1]);
    }
  if (i < frames->count)
    even = stk_mix (even, frames->addresses[i]);

  return stk_mix (stk_mix (even, 1), odd);
}

/* Each dlclose() changes all keys, but few stacks. One that the recorder has by its lasting key
 * only gets a further name: a piece without frames.
 */
static __attribute__ ((noinline)) bool
send_stack (StkWriter *writer, StkStackKey key, const StkFrames *frames)
{
  StkStackMessage *message;
  StkStackKey lasting_key;
  uint64_t salt;

  if (!stk_agent_records (STK_FEATURE_BASE))
    return false;
  if ((salt = stk_writer_announce_modules (writer, frames->addresses, frames->count)) == 0)
    return send_frames (writer, key, frames);

  lasting_key = hash_frames (frames, salt);
  if (!stk_sent_keys_contain (lasting_key) && !send_frames (writer, lasting_key, frames))
    return false;
  message = stk_writer_begin (writer, STK_MESSAGE_STACK, frames->is_cut, sizeof *message);
  if (message == NULL)
    return false;

  message->callers = lasting_key;
  message->key = key;
  stk_writer_send (writer, &message->header);
  stk_sent_keys_add (key);
  return true;
}

static inline StkStackKey
intern_addresses (StkWriter *self, const StkFrames *frames)
{
  StkStackKey key = hash_frames (frames, stk_modules_get_salt ());

  return stk_sent_keys_contain (key) || send_stack (self, key, frames) ? key : 0;
}

StkStackKey
stk_writer_intern_stack (StkWriter *self, const StkFrames *frames)
{
  StkWorkspace *workspace;
  StkStackKey key;

  if (STK_LIKELY (!frames->has_stack_pointers) || (workspace = stk_workspace_take ()) == NULL)
    return intern_addresses (self, frames);

  workspace->view.registers = frames->registers;
  key = stk_writer_intern_typed_stack (self, workspace,
                                       &(StkFrameList){ frames->addresses, NULL,
                                                        frames->addresses + STACK_POINTERS,
                                                        frames->count, frames->is_cut });
  stk_workspace_give (workspace);
  return key;
}

/* A forked child inherits the memo's mapping, but has to earn its pages like any other. */
static inline bool
is_memo_due (const StkWriter *self)
{
  return self->n_memo_wishes >= STACKS_BEFORE_MEMO && self->memo != NULL;
}

static __attribute__ ((noinline)) StkStackKey
learn_stack (StkWriter *self, const StkMemoQuery *query, bool is_on_own_stack)
{
  StkFrames frames = stk_writer_unwind (self, query->registers, false);
  StkStackKey key = stk_writer_intern_stack (self, &frames);
  uint64_t last_page = UINT64_MAX;
  const StkUnwinder unwinder = get_unwinder (&last_page);

  if (frames.has_stack_pointers)
    return key;

  if (!is_memo_due (self) && ++self->n_memo_wishes % STACKS_BEFORE_MEMO == 0 && self->memo == NULL)
    self->memo = stk_stack_memo_new ();
  if (is_memo_due (self) && is_on_own_stack && key != 0 && !frames.is_cut)
    stk_stack_memo_add (self->memo, query, &unwinder, key);
  return key;
}

StkStackKey
stk_writer_recognise_stack (StkWriter *self,
                            const StkUnwindRegisters *registers,
                            const void *caller)
{
  const StkMemoQuery query = { registers, (uintptr_t) caller, stk_modules_get_salt () };
  uint64_t sp = registers->values[STK_UNWIND_SP];
  bool is_on_own_stack = sp >= stk_agent_thread.stack_low && sp < stk_agent_thread.stack_top;
  /* With a runtime, one native stack stands for many. */
  StkStackKey key = is_memo_due (self) && is_on_own_stack && stk_agent_runtime == NULL
                        ? stk_stack_memo_find (self->memo, &query)
                        : 0;

  return key != 0 ? key : learn_stack (self, &query, is_on_own_stack);
}

StkStackKey
stk_writer_capture_stack (StkWriter *self)
{
  StkUnwindRegisters registers;
  StkFrames frames;

  stk_unwind_registers_from_here (&registers);
  frames = stk_writer_unwind (self, &registers, false);
  return stk_writer_intern_stack (self, &frames);
}

StkStackKey
stk_writer_capture_context (StkWriter *self, const ucontext_t *context)
{
  StkUnwindRegisters registers;
  StkFrames frames;

  stk_unwind_registers_from_context (&registers, context);
  frames = stk_writer_unwind (self, &registers, true);
  return stk_writer_intern_stack (self, &frames);
}
