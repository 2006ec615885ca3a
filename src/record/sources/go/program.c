#include "record/sources/go/program.h"

#include "arch/arch.h"
#include "symbols/decode.h"

#define WORD ((guint64) 8)
#define MAX_UNFINISHED_THREADS 64

/* Offsets in the runtime's `sig`. */
enum
{
  SIGNALS_PENDING = 8,
  SIGNALS_WANTED = 20,
  SIGNALS_STATE = 56,
};

typedef struct
{
  StkGoProgram *program;
  const StkMemory *memory;
  guint64 bias;
  GHashTable *functions; /* of the runtime, from their names to their indices plus 1 */
} Search;

static const char *
get_name (const StkGoFunction *function)
{
  return memchr (function->name.at, '\0', stk_cursor_get_remaining (&function->name)) != NULL
             ? (const char *) function->name.at
             : "";
}

const char *
stk_go_program_find_function (const StkGoProgram *self, guint64 address, StkGoFunction *function)
{
  StkGoFunction unwanted;

  function = function != NULL ? function : &unwanted;
  return stk_go_find_function (self->table, 0, address, function) ? get_name (function) : "";
}

static GBytes *
read_code (const StkGoProgram *self, const StkGoFunction *function)
{
  guint64 offset;

  return function->end - function->start - 1 < STK_GO_MAX_FUNCTION_SIZE
                 && stk_binary_address_to_offset (self->binary, function->start, &offset)
             ? stk_binary_read_code (self->binary, offset, function->end - function->start)
             : NULL;
}

GArray *
stk_go_program_list_references (const StkGoProgram *self, const StkGoFunction *function)
{
  g_autoptr (GBytes) bytes = read_code (self, function);
  g_autoptr (GArray) named = g_array_new (FALSE, FALSE, sizeof (guint64));
  GArray *addresses = g_array_new (FALSE, FALSE, sizeof (guint64));
  gsize size = 0;
  const guint8 *code = bytes != NULL ? g_bytes_get_data (bytes, &size) : NULL;

  stk_decode_data_addresses (stk_binary_get_machine (self->binary), code, size, function->start,
                             named);
  for (guint i = 0; i < named->len; i++)
    {
      guint64 address = g_array_index (named, guint64, i);

      if (stk_binary_contains (self->binary, address)
          && !stk_go_addresses_have (addresses, address))
        g_array_append_val (addresses, address);
    }
  return addresses;
}

/* It is empty if there is no such function. */
static StkGoFunction
get_function (const Search *search, const char *name)
{
  gsize number = GPOINTER_TO_SIZE (g_hash_table_lookup (search->functions, name));

  return number != 0 ? stk_go_get_function (search->program->table, 0, number - 1)
                     : (StkGoFunction){ 0 };
}

static GArray *
list_references (const Search *search, const char *name)
{
  StkGoFunction function = get_function (search, name);

  return stk_go_program_list_references (search->program, &function);
}

typedef gboolean (*Test) (const Search *search, const GArray *all, guint64 address);

/* The first address in the function with @name that passes @test, or 0. */
static guint64
find_reference (const Search *search, const char *name, Test test)
{
  g_autoptr (GArray) all = list_references (search, name);

  for (guint i = 0; i < all->len; i++)
    if (test (search, all, g_array_index (all, guint64, i)))
      return g_array_index (all, guint64, i);
  return 0;
}

static gboolean
is_goroutine_type (const Search *search, const GArray *all, guint64 address)
{
  return stk_go_layout_read (&search->program->layout, search->memory, address + search->bias);
}

static gboolean
is_goroutine_slice (const Search *search, const GArray *all, guint64 address)
{
  guint64 array = stk_memory_read_word (search->memory, address + search->bias);
  StkGoroutine first;

  return stk_go_addresses_have (all, address + WORD)
         && stk_go_addresses_have (all, address + 2 * WORD)
         && stk_goroutine_read (&first, &search->program->layout, search->memory,
                                stk_memory_read_word (search->memory, array))
         && first.stack.size > 0;
}

static gboolean
is_thread_list (const Search *search, const GArray *all, guint64 address)
{
  const StkGoLayout *layout = &search->program->layout;
  guint64 thread = stk_memory_read_word (search->memory, address + search->bias);

  /* The runtime puts a new thread at the head of the list before it gives it a `g0`. */
  for (guint i = 0; thread != 0 && i <= MAX_UNFINISHED_THREADS; i++)
    {
      guint64 scheduler = stk_memory_read_word (search->memory, thread + layout->m.g0);

      if (stk_memory_read_word (search->memory, scheduler + layout->g.m) == thread)
        return TRUE;
      thread = stk_memory_read_word (search->memory, thread + layout->m.alllink);
    }
  return FALSE;
}

static gboolean
is_signal_mask (const Search *search, const GArray *all, guint64 address)
{
  return stk_go_addresses_have (all, address - SIGNALS_WANTED + SIGNALS_PENDING)
         && stk_go_addresses_have (all, address - SIGNALS_WANTED + SIGNALS_STATE);
}

/* In Go 1.18, the function reads the number of the cycle first. */
static gboolean
is_last_of_few (const Search *search, const GArray *all, guint64 address)
{
  return all->len <= 2 && address == g_array_index (all, guint64, all->len - 1);
}

/* This one is written to, so nothing less than a single match will do: it is all that the code for
 * GODEBUG and that for sampling have in common.
 */
static guint64
find_heap_rate (const Search *search)
{
  g_autoptr (GArray) of_sampling = list_references (search, "runtime.profilealloc");
  g_autoptr (GArray) of_settings = list_references (search, "runtime.parsegodebug");
  g_autoptr (GArray) of_old_settings = list_references (search, "runtime.parsedebugvars");
  guint64 found = 0;

  for (guint i = 0; i < of_sampling->len; i++)
    {
      guint64 address = g_array_index (of_sampling, guint64, i);

      if (!stk_go_addresses_have (of_settings, address)
          && !stk_go_addresses_have (of_old_settings, address))
        continue;
      if (found != 0)
        return 0;
      found = address;
    }
  return found;
}

StkGoProgram *
stk_go_program_new (StkBinary *binary, const StkMemory *memory, guint64 bias)
{
  g_autoptr (GHashTable) functions = g_hash_table_new (g_str_hash, g_str_equal);
  StkGoProgram *self = g_new0 (StkGoProgram, 1);
  const Search search = { self, memory, bias, functions };

  self->binary = stk_binary_ref (binary);
  self->table = &stk_binary_get_unwind_sections (binary)->go_table;

  /* A wrapper for calls from assembly has the name of its function, and comes later. */
  for (gsize i = stk_go_count_functions (self->table); i > 0; i--)
    {
      StkGoFunction function = stk_go_get_function (self->table, 0, i - 1);

      if (g_str_has_prefix (get_name (&function), "runtime."))
        g_hash_table_insert (functions, (gpointer) get_name (&function), GSIZE_TO_POINTER (i));
    }

  if (stk_binary_get_machine (binary) != STK_ARCH_ELF_MACHINE
      || find_reference (&search, "runtime.malg", is_goroutine_type) == 0)
    return self;
  self->goroutines = find_reference (&search, "runtime.allgadd", is_goroutine_slice);
  self->threads = find_reference (&search, "runtime.mcommoninit", is_thread_list);
  self->wanted_signals = find_reference (&search, "runtime.sigsend", is_signal_mask);
  self->preemption = get_function (&search, "runtime.asyncPreempt").start;
  self->is_known = self->goroutines != 0 && self->threads != 0 && self->wanted_signals != 0;

  self->heap_rate = find_heap_rate (&search);
  self->heap_buckets = find_reference (&search, "runtime.mProf_FlushLocked", is_last_of_few);
  self->can_read_own_heap = g_hash_table_contains (functions, "runtime.MemProfile")
                            || g_hash_table_contains (functions, "runtime.memProfileInternal");
  return self;
}

void
stk_go_program_free (StkGoProgram *self)
{
  g_clear_pointer (&self->critical_sections, g_hash_table_unref);
  stk_binary_unref (self->binary);
  g_free (self);
}
