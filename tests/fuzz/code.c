/* Binaries: their unwind tables, and their symbols and debug information. */
#include "fuzz/targets.h"
#include "symbols/binary.h"
#include "unwind/unwind.h"

#define BIAS 0x10000000
#define STACK_ADDRESS 0x7000000
#define MAX_FRAMES 12

enum
{
  PART_CODE,
  PART_EH_FRAME_HDR,
  PART_EH_FRAME,
  PART_DEBUG_FRAME,
  PART_GO_TABLE,
  PART_STACK,
  N_PARTS
};

/* An input of the cfi target is this, and then the parts. */
typedef struct
{
  guint16 sizes[N_PARTS];
  guint16 addresses[N_PARTS];
  guint16 pcs[6]; /* from the start of the code */
  guint16 entry;
  guint16 fp; /* from the start of the stack */
  guint32 known_registers;
} CfiHeader;

const guint32 fuzz_go_table[] = {
  [0] = 0xfffffff1, [1] = 0x08010000, [2] = 1,    [6] = 0x1000,      [8] = 128,         [10] = 140,
  [12] = 128,       [14] = 132,       [16] = 72,  [19] = 12,         [20] = 0x140,      [25] = 1,
  [26] = 1,         [27] = 1,         [32] = 'f', [33] = 0x20400200, [34] = 0x00401f7f,
};

static bool
find_module (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const StkUnwindModule *own = user_data;

  if (address - own->bias - own->code[0].bytes.address < own->code[0].bytes.size)
    *module = *own;
  return address >> 24 == BIAS >> 24;
}

static void
unwind_from (StkUnwindModule *module, const CfiHeader *header, const StkUnwindSection *stack)
{
  static StkUnwindCache cache;
  static guint64 generation;
  StkUnwinder unwinder = { &cache, ++generation, find_module, NULL, module };
  gsize n_entries = stk_unwind_module_count_index (module);
  g_autofree StkUnwindIndexEntry *index = g_new (StkUnwindIndexEntry, n_entries);

  if (n_entries > 0 && header->entry % 2 == 0)
    stk_unwind_module_build_index (module, index, n_entries);

  for (gsize i = 0; i < G_N_ELEMENTS (header->pcs); i++)
    {
      guint64 pc = module->bias + module->code[0].bytes.address + header->pcs[i];
      guint64 frames[MAX_FRAMES], start, end;
      StkUnwindRegisters registers;
      StkUnwindResult result;

      for (int number = 0; number < STK_UNWIND_N_REGISTERS; number++)
        registers.values[number] = STACK_ADDRESS + header->fp;
      stk_unwind_registers_from_pc_sp (&registers, pc, STACK_ADDRESS);
      if (i % 2 == 1)
        registers.known |= header->known_registers & ((1U << STK_UNWIND_N_REGISTERS) - 1);

      result = stk_unwind (&unwinder, &registers,
                           &(StkUnwindStack){ stack->data, STACK_ADDRESS, stack->size }, frames,
                           MAX_FRAMES);
      g_assert_true (result.n_frames >= 1 && result.n_frames <= MAX_FRAMES);
      g_assert_cmpuint (frames[0], ==, pc);
      if (stk_unwind_module_find_function (module, pc, &start, &end))
        g_assert_cmpuint (pc - start, <, end - start);
      stk_unwind_module_find_callee (module, pc);
    }
}

void
fuzz_cfi (const guint8 *data, gsize size)
{
  StkUnwindSection parts[N_PARTS];
  CfiHeader header;
  gsize at = sizeof header;

  if (size < sizeof header)
    return;

  /* Each part gets a block of its own, so that reading past it shows. */
  memcpy (&header, data, sizeof header);
  for (int i = 0; i < N_PARTS; i++)
    {
      gsize length = MIN (header.sizes[i], size - at);

      parts[i] = (StkUnwindSection){ g_memdup2 (data + at, length), length, header.addresses[i] };
      at += length;
    }

  unwind_from (&(StkUnwindModule){ .bias = BIAS,
                                   .entry = header.entry,
                                   .code = { { parts[PART_CODE] } },
                                   .eh_frame_hdr = parts[PART_EH_FRAME_HDR],
                                   .eh_frame = parts[PART_EH_FRAME],
                                   .debug_frame = parts[PART_DEBUG_FRAME],
                                   .go_table = parts[PART_GO_TABLE],
                                   .text = parts[PART_CODE].address },
               &header, &parts[PART_STACK]);
  for (int i = 0; i < N_PARTS; i++)
    g_free ((gpointer) parts[i].data);
}

GBytes *
fuzz_make_cfi_seed (GBytes *elf_file)
{
  GByteArray *seed = g_byte_array_new ();
  CfiHeader header = { .fp = 32, .known_registers = G_MAXUINT32 };
  StkUnwindSection parts[N_PARTS];
  StkUnwindModule module;
  guint64 stack[24];

  g_assert_true (stk_unwind_module_init_file (&module, g_bytes_get_data (elf_file, NULL),
                                              g_bytes_get_size (elf_file)));
  parts[PART_CODE] = module.code[0].bytes;
  parts[PART_EH_FRAME_HDR] = module.eh_frame_hdr;
  parts[PART_EH_FRAME] = module.eh_frame;
  parts[PART_DEBUG_FRAME] = module.debug_frame;
  parts[PART_GO_TABLE] = (StkUnwindSection){ (const guint8 *) fuzz_go_table, sizeof fuzz_go_table };
  parts[PART_STACK] = (StkUnwindSection){ (const guint8 *) stack, sizeof stack };

  /* Return addresses, between frame pointers. */
  for (gsize i = 0, at = 0; i < G_N_ELEMENTS (stack); i++)
    {
      const StkUnwindSection *code = &parts[PART_CODE];

      do
        at = (at + 1) % code->size;
      while (code->data[at] != 0xe8);
      stack[i] = i % 4 == 0 ? STACK_ADDRESS + 8 * (i + 4) : BIAS + code->address + at + 5;
    }

  header.entry = module.entry;
  for (gsize i = 0; i < G_N_ELEMENTS (header.pcs); i++)
    header.pcs[i] = 8 + i * parts[PART_CODE].size / G_N_ELEMENTS (header.pcs);
  for (int i = 0; i < N_PARTS; i++)
    {
      header.sizes[i] = MIN (parts[i].size, 1500);
      header.addresses[i] = parts[i].address;
      g_byte_array_append (seed, parts[i].data, header.sizes[i]);
    }
  return g_byte_array_free_to_bytes (
      g_byte_array_prepend (seed, (const guint8 *) &header, sizeof header));
}

void
fuzz_elf (const guint8 *data, gsize size)
{
  g_autoptr (GBytes) image = g_bytes_new_static (data, size);
  g_autoptr (StkBinary) binary = stk_binary_open_memory (image, "fuzzed", NULL, NULL);
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (StkSourceLocation));
  StkUnwindModule module;
  const StkSection *code;
  StkSymbol symbol;

  if (stk_unwind_module_init_file (&module, data, size))
    stk_unwind_module_count_index (&module);
  if (binary == NULL)
    return;

  code = stk_binary_get_unwind_sections (binary)->code;
  stk_binary_get_debug_frame (binary);
  for (guint64 i = 0; i < 12; i++)
    {
      guint64 address = code->address + code->size / 12 * i, offset;

      stk_binary_load_code (binary, address);
      stk_binary_find_variable (binary, address + 0x3000, &symbol);
      if (!stk_binary_address_to_offset (binary, address, &offset))
        continue;
      if (stk_binary_find_function (binary, offset, &symbol))
        g_assert_nonnull (symbol.name);
      stk_binary_find_locations (binary, offset, locations, NULL);
    }
}
