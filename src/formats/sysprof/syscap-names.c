#include "formats/sysprof/syscap-names.h"

#include <linux/perf_event.h>

#include "formats/io/import.h"
#include "formats/sysprof/syscap.h"
#include "stacks/namer.h"

#define NO_FRAME G_MAXUINT32
#define UNPACK_STEP (1U << 20)

/* An entry of `__symbols__`. They are sorted by pid and address, and end with one of zeros. */
enum
{
  SYMBOL_END = 8,
  SYMBOL_PID = 16,
  SYMBOL_NAME = 20,
  SYMBOL_LIBRARY = 24,
  SYMBOL_SIZE = 32,
};

typedef struct
{
  const char *path;
  GByteArray *contents;
  gboolean is_complete;
} EmbeddedFile;

typedef struct
{
  guint64 address;
  gboolean is_kernel;
  gboolean is_return;
} Address;

struct _StkSyscapNames
{
  StkBuilder *builder;
  StkResolver *resolver;
  StkIdMap jitmap; /* by address, to frames */
  EmbeddedFile symbols_file;
  EmbeddedFile kallsyms_file;

  GBytes *symbols;
  StkCursor symbol_table;
  gsize n_symbols;
  StkIdMap frames; /* that the symbols gave, by process and address */
  GArray *addresses;
};

StkSyscapNames *
stk_syscap_names_new (StkBuilder *builder, StkResolver *resolver)
{
  StkSyscapNames *self = g_new0 (StkSyscapNames, 1);

  self->builder = builder;
  self->resolver = resolver;
  self->symbols_file = (EmbeddedFile){ "__symbols__", g_byte_array_new () };
  self->kallsyms_file = (EmbeddedFile){ "/proc/kallsyms", g_byte_array_new () };
  self->addresses = g_array_new (FALSE, FALSE, sizeof (Address));
  stk_id_map_init (&self->jitmap);
  stk_id_map_init (&self->frames);
  return self;
}

void
stk_syscap_names_free (StkSyscapNames *self)
{
  stk_id_map_clear (&self->frames);
  stk_id_map_clear (&self->jitmap);
  g_array_unref (self->addresses);
  g_clear_pointer (&self->symbols, g_bytes_unref);
  g_byte_array_unref (self->kallsyms_file.contents);
  g_byte_array_unref (self->symbols_file.contents);
  g_free (self);
}

static StkFrameId
intern_named_frame (StkBuilder *builder, StkStringId name, StkModuleId module)
{
  return stk_builder_intern_function_frame (builder,
                                            stk_builder_intern_function (builder, name, module, 0));
}

void
stk_syscap_names_add_jitmap (StkSyscapNames *self, StkCursor frame)
{
  guint32 count = stk_field_u32 (frame, STK_SYSCAP_FRAME_BODY);
  StkCursor entries = stk_field_at (frame, STK_SYSCAP_JITMAP_ENTRIES);

  for (guint32 i = 0; i < count && !entries.overrun; i++)
    {
      guint64 address = stk_cursor_read_u64 (&entries);
      gsize length;
      const char *name = stk_cursor_read_string (&entries, &length);

      if (length > 0)
        *stk_id_map_slot (&self->jitmap, address, 0) = intern_named_frame (
            self->builder, stk_builder_intern_len (self->builder, name, length), 0);
    }
}

void
stk_syscap_names_add_file_chunk (StkSyscapNames *self, StkCursor frame)
{
  g_autofree char *path =
      stk_field_dup_text (frame, STK_SYSCAP_CHUNK_PATH, STK_SYSCAP_CHUNK_PATH_SIZE);
  gboolean is_big_endian = frame.swapped == (G_BYTE_ORDER == G_LITTLE_ENDIAN);
  StkCursor data = stk_field_at (frame, STK_SYSCAP_CHUNK_DATA);
  guint16 size = stk_field_u16 (frame, STK_SYSCAP_CHUNK_SIZE);
  EmbeddedFile *file = path[0] == '/' ? &self->kallsyms_file : &self->symbols_file;

  if (g_str_has_suffix (path, ".gz"))
    path[strlen (path) - strlen (".gz")] = '\0';
  if (!g_str_equal (path, file->path) || size > stk_cursor_get_remaining (&data))
    return;

  /* A capture that was named again has a second, better copy. */
  if (file->is_complete)
    g_byte_array_set_size (file->contents, 0);
  if (file->contents->len < G_MAXINT)
    g_byte_array_append (file->contents, data.at, size);
  file->is_complete = stk_field_u8 (frame, STK_SYSCAP_FRAME_BODY) & (is_big_endian ? 0x80 : 1);
}

/* Gives what could be unpacked, and nothing if the load may not go on. */
static GBytes *
unpack (const EmbeddedFile *file, StkImport *import)
{
  g_autoptr (GBytes) bytes = g_bytes_new (file->contents->data, file->contents->len);
  g_autoptr (GInputStream) stream = NULL;
  g_autoptr (StkInput) input = NULL;

  if (file->contents->len < 3 || memcmp (file->contents->data, "\x1f\x8b\x08", 3) != 0)
    return g_steal_pointer (&bytes);

  stream = g_memory_input_stream_new_from_bytes (bytes);
  input = stk_input_new (stream, 0, NULL);
  stk_input_unwrap (input);
  for (gsize size = 0, n_held = 0; size == 0 || n_held >= size; size += UNPACK_STEP)
    {
      stk_input_peek (input, size + UNPACK_STEP, &n_held);
      if (!stk_import_may_continue (import, MIN (n_held, UNPACK_STEP)))
        return g_bytes_new (NULL, 0);
    }
  return stk_input_read_all (input);
}

static StkCursor
get_symbol (StkSyscapNames *self, gsize index)
{
  return stk_field_at (self->symbol_table, index * SYMBOL_SIZE);
}

void
stk_syscap_names_prepare (StkSyscapNames *self, StkImport *import, gboolean swapped)
{
  g_autoptr (GBytes) kallsyms = unpack (&self->kallsyms_file, import);

  /* The shortest line gives a row of several times its size. */
  if (g_bytes_get_size (kallsyms) > 0
      && stk_input_has_room (import->input, 8 * g_bytes_get_size (kallsyms)))
    stk_resolver_take_kernel_symbols (self->resolver, stk_kernel_symbols_new_from_text (kallsyms),
                                      0);

  self->symbols = unpack (&self->symbols_file, import);
  self->symbol_table =
      stk_cursor_make (g_bytes_get_data (self->symbols, NULL), g_bytes_get_size (self->symbols), 0);
  self->symbol_table.swapped = swapped;
  while (stk_field_u64 (get_symbol (self, self->n_symbols), SYMBOL_END) != 0
         || stk_field_u32 (get_symbol (self, self->n_symbols), SYMBOL_NAME) != 0)
    self->n_symbols++;
}

/* The end is inclusive in old versions and exclusive in new ones, where the next start wins. */
static gboolean
find_symbol (StkSyscapNames *self, gint32 pid, guint64 address, StkCursor *symbol)
{
  gsize low = 0, high = self->n_symbols;

  while (low < high)
    {
      gsize middle = low + (high - low) / 2;
      gint32 other_pid = stk_field_u32 (get_symbol (self, middle), SYMBOL_PID);

      if (other_pid != pid ? other_pid < pid
                           : stk_field_u64 (get_symbol (self, middle), 0) <= address)
        low = middle + 1;
      else
        high = middle;
    }
  if (low == 0)
    return FALSE;

  *symbol = get_symbol (self, low - 1);
  return (gint32) stk_field_u32 (*symbol, SYMBOL_PID) == pid
         && address <= stk_field_u64 (*symbol, SYMBOL_END);
}

static char *
dup_symbol_text (StkSyscapNames *self, StkCursor symbol, gsize field)
{
  guint32 offset = stk_field_u32 (symbol, field);

  return stk_field_dup_text (self->symbol_table, offset, offset != 0 ? 65536 : 0);
}

static StkFrameId
look_up_frame (StkSyscapNames *self, StkProcessId process, gint64 time_ns, const Address *address)
{
  gint32 pid = stk_builder_peek (self->builder)->processes[process].pid;
  g_autofree char *name = NULL;
  g_autofree char *library = NULL;
  StkModuleId module;
  StkCursor symbol;
  StkFrameId frame;
  guint64 offset;

  if (!find_symbol (self, pid, address->address, &symbol))
    return NO_FRAME;

  /* That is how Sysprof says that it found no name. */
  name = dup_symbol_text (self, symbol, SYMBOL_NAME);
  if (name[0] == '\0' || g_ascii_strncasecmp (name, "In file ", strlen ("In file ")) == 0)
    return NO_FRAME;

  if (address->is_kernel)
    module =
        stk_builder_intern_module (self->builder, STK_KERNEL_MODULE_PATH, NULL, STK_MODULE_KERNEL);
  else if (stk_resolver_locate (self->resolver, process, time_ns,
                                address->address - address->is_return, &module, &offset))
    {
      frame = stk_builder_intern_frame (self->builder, module, offset);
      if (stk_frame_is_unnamed (self->builder, frame))
        stk_name_frame_plainly (self->builder, frame, name, 0);
      return frame;
    }
  else
    {
      library = dup_symbol_text (self, symbol, SYMBOL_LIBRARY);
      module = stk_builder_intern_module (self->builder, library, NULL, 0);
    }
  return intern_named_frame (self->builder, stk_builder_intern (self->builder, name), module);
}

static StkFrameId
find_in_jitmap (StkSyscapNames *self, guint64 address)
{
  /* 32-bit programs have the mark in the lower half. */
  if (address >> 60 != STK_SYSCAP_JITMAP_MARK >> 60
      && address >> 29 != STK_SYSCAP_JITMAP_MARK >> 61)
    return 0;
  return stk_id_map_lookup (&self->jitmap, address, 0);
}

static StkStackId
push_address (StkSyscapNames *self,
              StkStackId parent,
              StkProcessId process,
              gint64 time_ns,
              const Address *address)
{
  guint64 inside = address->address - address->is_return;
  StkFrameId frame = find_in_jitmap (self, address->address);

  if (frame == 0 && self->n_symbols > 0)
    {
      StkFrameId *known = stk_id_map_slot (
          &self->frames, (guint64) process << 1 | address->is_return, address->address);

      if (*known == 0)
        *known = look_up_frame (self, process, time_ns, address);
      frame = *known;
    }

  if (frame != 0 && frame != NO_FRAME)
    return stk_builder_intern_stack (self->builder, parent, frame);
  if (address->is_kernel)
    return stk_resolver_push_kernel_frames (self->resolver, parent, &inside, 1);
  return stk_resolver_push_frame (self->resolver, parent, process, time_ns, inside);
}

static gboolean
is_in_allocator (StkBuilder *builder, StkStackId stack)
{
  static const char *const functions[] = {
    "aligned_alloc", "calloc", "free", "malloc", "memalign", "posix_memalign", "realloc", NULL,
  };
  const StkProfile *profile = stk_builder_peek (builder);
  const StkFrame *frame = &profile->frames[profile->stacks[stack].frame];
  const char *name =
      stk_profile_get_function_name (profile, profile->locations[frame->location].function);

  return g_str_has_prefix (profile->strings[profile->modules[frame->module].name],
                           "libsysprof-memory")
         || g_strv_contains (functions, name);
}

StkStackId
stk_syscap_names_intern_stack (StkSyscapNames *self,
                               StkProcessId process,
                               gint64 time_ns,
                               StkCursor addresses,
                               gboolean of_heap)
{
  Address next = { .is_return = of_heap };
  StkStackId stack = 0;

  g_array_set_size (self->addresses, 0);
  while (stk_cursor_get_remaining (&addresses) > 0)
    {
      next.address = stk_cursor_read_u64 (&addresses);
      if (next.address >= PERF_CONTEXT_MAX)
        next = (Address){ .is_kernel = next.address == PERF_CONTEXT_KERNEL, .is_return = of_heap };
      else if (next.address != 0)
        {
          g_array_append_val (self->addresses, next);
          next.is_return = TRUE;
        }
    }

  for (guint i = self->addresses->len; i-- > 0;)
    stack =
        push_address (self, stack, process, time_ns, &g_array_index (self->addresses, Address, i));

  /* A name from a jitmap was chosen by the writer, and is no hook's. */
  for (guint i = 0;
       of_heap && i + 1 < self->addresses->len && is_in_allocator (self->builder, stack)
       && find_in_jitmap (self, g_array_index (self->addresses, Address, i).address) == 0;
       i++)
    stack = stk_builder_get_stack (self->builder, stack)->parent;
  return stack;
}
