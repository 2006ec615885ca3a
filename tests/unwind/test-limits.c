/* Stacks that cannot be finished, damaged input, and what the agent relies on. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <sys/mman.h>

#include "space.h"
#include "support/generated-code.h"
#include "support/support.h"
#include "unwind/cfi.h"
#include "unwind/compile.h"

#define OPAQUE __attribute__ ((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

/* What a sample holds. */
typedef struct
{
  StkUnwindRegisters registers;
  StkUnwindStack stack;
  Trace expected;
} Snapshot;

static Snapshot snapshot;

static OPAQUE __attribute__ ((no_sanitize ("address"))) void
take_snapshot (void)
{
  StkUnwindStack live = live_stack ();
  guint n_frames = 1;
  unw_context_t context;
  unw_cursor_t cursor;
  volatile uint64_t *words;
  uint64_t sp;

  unw_getcontext (&context);
  unw_init_local (&cursor, &context);
  for (unw_word_t pc; unw_step (&cursor) > 0 && unw_get_reg (&cursor, UNW_REG_IP, &pc) == 0;)
    snapshot.expected.frames[n_frames++] = pc - 1;
  snapshot.expected.result.n_frames = n_frames;

  stk_unwind_registers_from_here (&snapshot.registers);
  snapshot.expected.frames[0] = snapshot.registers.values[STK_UNWIND_PC];
  sp = snapshot.registers.values[STK_UNWIND_SP];

  snapshot.stack.address = sp;
  snapshot.stack.size = live.address + live.size - sp;
  words = g_realloc ((void *) snapshot.stack.data, snapshot.stack.size);
  snapshot.stack.data = (void *) words;
  for (size_t i = 0; i < snapshot.stack.size / 8; i++)
    words[i] = ((uint64_t *) sp)[i];
}

static OPAQUE void
recurse (guint depth, size_t frame_size, void (*leaf) (void))
{
  char *locals = g_alloca (frame_size);

  if (depth > 0)
    recurse (depth - 1, frame_size, leaf);
  else
    leaf ();
  __asm__ volatile("" : : "r"(locals));
}

/* Unwinds from a block of exactly @size bytes, so that AddressSanitizer sees a read beyond it. */
static void
trace_cut_snapshot (Trace *trace, Space *space, const StkUnwindRegisters *registers, size_t size)
{
  g_autofree void *bytes = g_memdup2 (snapshot.stack.data, size);

  trace_take (trace, &space->unwinder, registers,
              &(StkUnwindStack){ bytes, snapshot.stack.address, size });
}

static void
assert_whole (const Trace *trace)
{
  g_assert_cmpint (trace->result.end, ==, STK_UNWIND_ROOT);
  g_assert_cmpuint (trace->result.n_frames, ==, snapshot.expected.result.n_frames);
  g_assert_true (trace_is_prefix (trace, 0, &snapshot.expected));
}

static OPAQUE __attribute__ ((optimize ("omit-frame-pointer"), no_sanitize ("address"))) void
call_without_frame_pointer (void)
{
  take_snapshot ();
  NO_TAIL_CALL ();
}

/* The kernel's chain has only the callers of functions that keep a frame pointer. */
static void
test_chain_with_gap (void)
{
  g_autoptr (Space) space = space_new (getpid ());
  uint64_t chain[3];
  Trace trace;

  recurse (1, 100, call_without_frame_pointer);
  chain[0] = snapshot.expected.frames[0];
  chain[1] = snapshot.expected.frames[1] + 1;
  chain[2] = snapshot.expected.frames[snapshot.expected.result.n_frames - 1] + 1;
  trace_take (&trace, &space->unwinder, &snapshot.registers,
              &(StkUnwindStack){ snapshot.stack.data, snapshot.stack.address, 0, chain, 3 });

  g_assert_cmpint (trace.result.end, ==, STK_UNWIND_TRUNCATED);
  g_assert_true (trace_is_prefix (&trace, 0, &snapshot.expected));
}

static void
test_cut_copy (void)
{
  g_autoptr (Space) space = space_new (getpid ());
  StkUnwindRegisters few;
  size_t needed;
  Trace trace;

  recurse (10, 100, take_snapshot);
  stk_unwind_registers_from_pc_sp (&few, snapshot.registers.values[STK_UNWIND_PC],
                                   snapshot.stack.address);
  trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
  needed = trace.result.last_sp - snapshot.stack.address;

  trace_cut_snapshot (&trace, space, &snapshot.registers, needed);
  assert_whole (&trace);

  for (size_t size = 0; size < needed; size++)
    {
      trace_cut_snapshot (&trace, space, &snapshot.registers, size);
      /* Nothing above the last frame record is read. */
      if (STK_ARCH_HAS_LINK_REGISTER && trace.result.n_frames == snapshot.expected.result.n_frames)
        break;
      g_assert_cmpint (trace.result.end, ==, STK_UNWIND_TRUNCATED);
      g_assert_cmpuint (trace.result.n_frames, >, 0);
      g_assert_true (trace_is_prefix (&trace, 0, &snapshot.expected));

      if (size % 8 == 0)
        {
          trace_cut_snapshot (&trace, space, &few, size);
          g_assert_cmpint (trace.result.end, !=, STK_UNWIND_ROOT);
          g_assert_true (trace_is_prefix (&trace, 0, &snapshot.expected));
        }
    }
}

/* The operations that no compiler's tables use, so that comparing those with libdw misses them. */
static void
test_rare_operations (void)
{
  static const struct
  {
    const char *expression; /* its size, then the operations */
    uint64_t value;
  } cases[] = {
    { "\3\x09\xfb\x19", 5 },                  /* -5 abs */
    { "\5\x09\xf7\x09\xfd\x1b", 3 },          /* -9 -3 div */
    { "\3\x3b\x34\x1d", 3 },                  /* 11 4 mod */
    { "\4\x31\x32\x33\x17", 2 },              /* 1 2 3 rot */
    { "\6\x31\x32\x33\x17\x13\x13", 3 },      /* 1 2 3 rot drop drop */
    { "\3\x92\x07\x10", 0x1010 },             /* bregx sp 16 */
    { "\4\x57\x90\x07\x22", 0x2000 },         /* reg sp, regx sp, plus */
    { "\6\x77\x01\x31\x1c\x94\x02", 0x7788 }, /* breg sp 1, 1 minus, deref_size 2 */
    { "\3\x31\x30\x1b", 0 },                  /* 1 0 div fails */
  };
  const uint64_t word = 0x1122334455667788;

  for (size_t i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      StkUnwindSection section = { (const uint8_t *) cases[i].expression,
                                   strlen (cases[i].expression) };
      StkUnwindFde fde = { .arch = &stk_arch_x86_64, .section = &section };
      StkUnwindRow row = { .cfa_register = STK_UNWIND_SP, .cfa_offset = 8 };
      StkUnwindRegisters registers;
      StkUnwindMemory memory;
      StkUnwindStep step;

      row.how[STK_UNWIND_PC] = STK_UNWIND_IS_EXPRESSION;
      stk_unwind_registers_from_pc_sp (&registers, 0, 0x1000);
      stk_unwind_memory_init (&memory, &(StkUnwinder){ 0 }, &(StkUnwindStack){ &word, 0x1000, 8 });
      step = stk_unwind_apply_row (&fde, &row, &memory, &registers);
      g_assert_cmpint (step, ==,
                       cases[i].value != 0 ? STK_UNWIND_STEP_DONE : STK_UNWIND_STEP_FAILED);
      g_assert_cmpuint (registers.values[STK_UNWIND_PC], ==, cases[i].value);
    }
}

static void
test_big_frames (void)
{
  g_autoptr (Space) space = space_new (getpid ());
  Trace trace;

  recurse (0, 100 * 1024, take_snapshot);
  trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
  assert_whole (&trace);

  trace_cut_snapshot (&trace, space, &snapshot.registers, 65528);
  g_assert_cmpint (trace.result.end, ==, STK_UNWIND_TRUNCATED);
  g_assert_cmpuint (trace.result.n_frames, ==, 2);
  g_assert_true (trace_is_prefix (&trace, 0, &snapshot.expected));
}

static void
test_too_deep (void)
{
  g_autoptr (Space) space = space_new (getpid ());
  guint depth;

  recurse (20, 16, take_snapshot);
  depth = snapshot.expected.result.n_frames;

  for (guint room = 0; room <= depth; room++)
    {
      g_autofree uint64_t *frames = g_new (uint64_t, MAX (room, 1));
      StkUnwindResult result =
          stk_unwind (&space->unwinder, &snapshot.registers, &snapshot.stack, frames, room);

      g_assert_cmpint (result.end, ==, room < depth ? STK_UNWIND_TOO_DEEP : STK_UNWIND_ROOT);
      g_assert_cmpmem (frames, result.n_frames * 8, snapshot.expected.frames, room * 8);
    }
}

/* A return address is replaced by data, by zero, and by code that follows no call. */
static void
test_impossible_caller (void)
{
  const uint64_t impostors[] = { (uintptr_t) &snapshot, 0, (uintptr_t) take_snapshot + 1 };
  g_autoptr (Space) space = space_new (getpid ());
  uint64_t *slot;
  Trace trace;

  recurse (3, 16, take_snapshot);
  trace.result =
      stk_unwind (&space->unwinder, &snapshot.registers, &snapshot.stack, trace.frames, 4);
  slot = (uint64_t *) snapshot.stack.data + (trace.result.last_sp - snapshot.stack.address) / 8 - 1;
  slot -= stk_unwind_get_rule (&space->unwinder, trace.frames[2] + 1, false).words_above;
  g_assert_cmphex (*slot, ==, snapshot.expected.frames[3] + 1);

  for (size_t i = 0; i < G_N_ELEMENTS (impostors); i++)
    {
      *slot = impostors[i];
      trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
      g_assert_cmpint (trace.result.end, ==, STK_UNWIND_NO_RULE);
      g_assert_cmpuint (trace.result.n_frames, ==, 3);
    }
}

static Trace live_trace;

static OPAQUE void
take_both (void)
{
  static StkUnwindCache cache;
  static uint64_t generation;
  StkUnwinder unwinder = live_unwinder (&cache);
  StkUnwindStack stack = live_stack ();
  StkUnwindRegisters registers;

  unwinder.generation = generation++;
  stk_unwind_registers_from_here (&registers);
  trace_take (&live_trace, &unwinder, &registers, &stack);
  take_snapshot ();
  NO_TAIL_CALL ();
}

/* Returns the address that it will return to. */
static OPAQUE uint64_t
call_generated (void (*generated) (void (*) (void)))
{
  /* Makes this function keep a frame pointer. */
  __asm__ volatile("" : : "r"(__builtin_frame_address (0)));
  generated (take_both);
  return (uintptr_t) __builtin_return_address (0);
}

static void
check_generated_code (const char *code, size_t size, gboolean keeps_fp)
{
  void *memory = map_code (code, size);
  g_autoptr (Space) space = NULL;
  uint64_t return_address;
  Trace copied;

  space = space_new (getpid ());
  return_address = call_generated (memory);
  trace_take (&copied, &space->unwinder, &snapshot.registers, &snapshot.stack);

  /* The copy was taken one call deeper. */
  for (guint extra = 0; extra < 2; extra++)
    {
      const Trace *trace = extra ? &copied : &live_trace;

      g_assert_cmphex (trace->frames[extra + 1] - (uintptr_t) memory, <, size);
      g_assert_cmpint (trace->result.end, ==, keeps_fp ? STK_UNWIND_ROOT : STK_UNWIND_NO_RULE);
      if (keeps_fp)
        g_assert_cmphex (trace->frames[extra + 3], ==, return_address - 1);
      else
        g_assert_cmpuint (trace->result.n_frames, ==, extra + 2);
    }

  munmap (memory, size);
}

static void
test_generated_code (void)
{
  check_generated_code (CALL_WITH_FRAME_POINTER, sizeof CALL_WITH_FRAME_POINTER - 1, TRUE);
  check_generated_code (CALL_WITHOUT_FRAME_POINTER, sizeof CALL_WITHOUT_FRAME_POINTER - 1, FALSE);
}

/* One plugin is closed and another takes its address. */
static void
test_generation (void)
{
  g_autoptr (Space) space = space_new (getpid ());
  Mapping *mapping;
  Trace trace;

  take_snapshot ();
  trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
  assert_whole (&trace);

  mapping = space_find (space, trace.frames[trace.result.n_frames - 2]);
  mapping->end = mapping->start;
  trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
  assert_whole (&trace);

  space->unwinder.generation++;
  trace_take (&trace, &space->unwinder, &snapshot.registers, &snapshot.stack);
  g_assert_cmpint (trace.result.end, ==, STK_UNWIND_NO_RULE);
}

static void
test_perf_registers (void)
{
  /* ax bx cx dx si di bp sp ip flags cs ss r8 to r15, as "perf record" asks for them. */
  const uint64_t values[] = {
    0, 3, 2, 1, 4, 5, 6, 7, 16, 99, 99, 99, 8, 9, 10, 11, 12, 13, 14, 15
  };
  StkUnwindRegisters registers;

  stk_arch_read_perf_registers (&stk_arch_x86_64, &registers, 0xff0fff, values);
  g_assert_cmphex (registers.known, ==, 0x1ffff);
  for (guint i = 0; i < STK_UNWIND_N_REGISTERS; i++)
    g_assert_cmpuint (registers.values[i], ==, i);

  stk_arch_read_perf_registers (&stk_arch_x86_64, &registers, 0x180, values + 7);
  g_assert_cmphex (registers.known, ==, 1 << STK_UNWIND_SP | 1 << STK_UNWIND_PC);
  g_assert_cmpuint (registers.values[STK_UNWIND_PC], ==, 16);

  /* x29, x30, sp and the pc */
  stk_arch_read_perf_registers (&stk_arch_aarch64, &registers, UINT64_C (0xf) << 29, values + 4);
  g_assert_cmpuint (registers.values[STK_UNWIND_FP], ==, 4);
  g_assert_cmpuint (registers.values[STK_UNWIND_LINK], ==, 5);
  g_assert_cmpuint (registers.values[STK_UNWIND_SP], ==, 6);
  g_assert_cmpuint (registers.values[STK_UNWIND_PC], ==, 7);
}

static void
damage (uint8_t *bytes, size_t size, guint n_bytes, GRand *random)
{
  for (guint i = 0; i < n_bytes; i++)
    bytes[g_rand_int (random) % size] = g_rand_int (random);
}

/* Unwinds from all over a module, over a stack full of its addresses. */
static guint
unwind_anywhere (Space *space, GRand *random)
{
  const Mapping *mapping = &g_array_index (space->mappings, Mapping, 0);
  uint64_t words[64];
  StkUnwindStack stack = { words, 0x7000, sizeof words };
  guint n_callers = 0;

  for (size_t i = 0; i < G_N_ELEMENTS (words); i++)
    words[i] = g_rand_boolean (random)
                   ? stack.address + 8 * (g_rand_int (random) % 80)
                   : mapping->start + g_rand_int (random) % (mapping->end - mapping->start);

  for (uint64_t pc = mapping->start + g_rand_int (random) % 16; pc < mapping->end; pc += 16)
    {
      StkUnwindRegisters registers;
      Trace trace;

      memcpy (registers.values, words, sizeof registers.values);
      stk_unwind_registers_from_pc_sp (&registers, pc, stack.address);
      registers.known |= g_rand_int (random) & 0x1ffff;
      trace_take (&trace, &space->unwinder, &registers, &stack);

      g_assert_cmphex (trace.frames[0], ==, pc);
      for (guint i = 1; i < trace.result.n_frames; i++)
        g_assert_nonnull (space_find (space, trace.frames[i]));
      n_callers += trace.result.n_frames - 1;
    }

  return n_callers;
}

static void
test_damaged_file (gconstpointer name)
{
  g_autoptr (Space) space = space_new (getpid ());
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autofree char *original = NULL;
  Mapping *mapping = &g_array_index (space->mappings, Mapping, 0);
  StkUnwindModule intact;
  guint n_callers = 0;
  gsize whole_size;

  g_assert_true (g_file_get_contents (stk_test_built (name), &original, &whole_size, NULL));
  g_assert_true (stk_unwind_module_init_file (&intact, original, whole_size));
  g_array_set_size (space->mappings, 1);
  mapping->start = intact.code[0].bytes.address;
  mapping->end = mapping->start + intact.code[0].bytes.size;

  for (guint round = 0; round < 1500; round++)
    {
      const StkUnwindSection parts[] = {
        { (uint8_t *) original, 700 },
        intact.code[0].bytes,
        intact.eh_frame_hdr,
        intact.debug_frame.size > 0 ? intact.debug_frame : intact.eh_frame,
      };
      const StkUnwindSection *part = &parts[round % G_N_ELEMENTS (parts)];
      size_t size = round % 5 == 0 ? 1 + g_rand_int (random) % whole_size : whole_size;
      g_autofree uint8_t *bytes = g_memdup2 (original, size);
      StkUnwindIndexEntry index[16];

      if (size == whole_size && part->size > 0)
        damage (bytes + (part->data - (uint8_t *) original), part->size, 1 + round % 23, random);
      stk_unwind_module_init_file (&mapping->module, bytes, size);
      if (round % 3 == 0)
        stk_unwind_module_build_index (&mapping->module, index, G_N_ELEMENTS (index));

      space->unwinder.generation++;
      n_callers += unwind_anywhere (space, random);
    }

  g_assert_cmpuint (n_callers, >, 0);
}

/* All threads fight for one slot, each with values that only go with its own keys. */
static gpointer
churn_cache (gpointer cache)
{
  uint64_t salt = (uintptr_t) g_thread_self () * STK_UNWIND_MIX_KEY;
  guint n_hits = 0;

  for (uint64_t i = 0; i < 300000; i++)
    {
      uint64_t address = (1 + i % 3) << 20;
      uint64_t value = stk_unwind_cache_lookup (cache, address, salt);

      g_assert_true (value == 0 || value == (address ^ salt));
      n_hits += value != 0;
      stk_unwind_cache_insert (cache, address, salt, address ^ salt);
    }

  return GUINT_TO_POINTER (n_hits);
}

static void
test_shared_cache (void)
{
  g_autofree StkUnwindCache *cache = g_new0 (StkUnwindCache, 1);
  GThread *threads[4];

  for (size_t i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("churn", churn_cache, cache);
  for (size_t i = 0; i < G_N_ELEMENTS (threads); i++)
    g_assert_nonnull (g_thread_join (threads[i]));
}

static struct
{
  Space *space;
  Trace trace;
} measured;

static void
unwind_with_search (void)
{
  StkUnwindRegisters few;

  stk_unwind_registers_from_pc_sp (&few, snapshot.registers.values[STK_UNWIND_PC],
                                   snapshot.stack.address);
  trace_take (&measured.trace, &measured.space->unwinder, &few, &snapshot.stack);
}

/* The deepest path is a search whose trial compiles rules. */
static void
test_stack_use (void)
{
  static char memory[64 * 1024];
  g_autoptr (Space) space = space_new (getpid ());
  ucontext_t coroutine, caller;

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__ || !defined __OPTIMIZE__
  g_test_skip ("Only an optimized build without sanitizers has the true frame sizes");
  return;
#endif

  recurse (3, 16, take_snapshot);
  measured.space = space;

  /* Once before, so that the dynamic loader has bound memcpy. */
  unwind_with_search ();
  space->unwinder.generation++;

  memset (memory, 'x', sizeof memory);
  getcontext (&coroutine);
  coroutine.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof memory };
  coroutine.uc_link = &caller;
  makecontext (&coroutine, unwind_with_search, 0);
  swapcontext (&caller, &coroutine);

  assert_whole (&measured.trace);
  g_assert_cmpuint (sizeof memory - strspn (memory, "x"), <, 3 * 1024);
}

/* The library is linked as the agent is, so this is all that the agent needs for unwinding. */
static void
test_imports (void)
{
  const char *nm = stk_test_require_program ("nm");
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) names = NULL;

  if (nm == NULL)
    return;

  run = stk_test_run (NULL, STK_ARGV (nm, "--dynamic", "--undefined-only", "--just-symbols",
                                      stk_test_built ("tests/unwind/libfreestanding.so")));
  stk_run_assert_status (run, 0);
  names = g_strsplit (g_strstrip (run->out), "\n", -1);
  for (char **name = names; *name != NULL; name++)
    stk_assert_contains ("memcpy memmove memset", *name);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);

  g_test_add_func ("/unwind/limits/cut-copy", test_cut_copy);
  g_test_add_func ("/unwind/limits/chain-with-gap", test_chain_with_gap);
  g_test_add_func ("/unwind/limits/big-frames", test_big_frames);
  g_test_add_func ("/unwind/limits/rare-operations", test_rare_operations);
  g_test_add_func ("/unwind/limits/too-deep", test_too_deep);
  g_test_add_func ("/unwind/limits/impossible-caller", test_impossible_caller);
  g_test_add_func ("/unwind/limits/generated-code", test_generated_code);
  g_test_add_func ("/unwind/limits/generation", test_generation);
  g_test_add_func ("/unwind/limits/perf-registers", test_perf_registers);
  g_test_add_data_func ("/unwind/limits/damaged-eh-frame", "tests/unwind/libscenes-plain.so",
                        test_damaged_file);
  g_test_add_data_func ("/unwind/limits/damaged-debug-frame",
                        "tests/unwind/libscenes-debug-frame.so", test_damaged_file);
  g_test_add_func ("/unwind/limits/shared-cache", test_shared_cache);
  g_test_add_func ("/unwind/limits/stack-use", test_stack_use);
  g_test_add_func ("/unwind/limits/imports", test_imports);

  return g_test_run ();
}
