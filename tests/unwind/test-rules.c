/* Compares what the unwinder reads from installed programs with what libdw reads. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "support/support.h"
#include "unwind/cfi.h"
#include "unwind/inspect.h"
#include "unwind/load.h"

#define N_ADDRESSES 40000
#define ARM_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"

typedef struct
{
  GMappedFile *file;
  StkUnwindModule module;
  StkUnwindIndexEntry *index;
  StkUnwindSection code;
  Elf *elf;
  Dwarf_CFI *cfi;
} Binary;

static const char *
find_binary (const char *name)
{
  void *library;
  Dl_info info;

  if (g_str_equal (name, ARM_LIBC) && !g_file_test (name, G_FILE_TEST_EXISTS))
    {
      g_test_skip ("libc6-arm64-cross is not installed");
      return NULL;
    }
  if (g_str_equal (name, ARM_LIBC))
    return name;
  if (g_path_is_absolute (name))
    return stk_test_require_program (name);
  if (g_str_has_prefix (name, "tests/"))
    return stk_test_built (name);

  library = dlopen (name, RTLD_LAZY | RTLD_NODELETE);
  g_assert_nonnull (library);
  g_assert_true (
      dladdr (dlsym (library, g_str_has_prefix (name, "libc.") ? "getpid" : "__cxa_throw"), &info));
  dlclose (library);
  return info.dli_fname;
}

static gboolean
binary_open (Binary *self, const char *name)
{
  const char *path = find_binary (name);
  size_t size, n_entries;
  char *data;

  if (path == NULL)
    return FALSE;

  self->file = g_mapped_file_new (path, FALSE, NULL);
  data = g_mapped_file_get_contents (self->file);
  size = g_mapped_file_get_length (self->file);
  g_assert_true (stk_unwind_module_init_file (&self->module, data, size));

  n_entries = stk_unwind_module_count_index (&self->module);
  self->index = g_new (StkUnwindIndexEntry, n_entries);
  stk_unwind_module_build_index (&self->module, self->index, n_entries);
  self->code = self->module.code[0].bytes;
  self->elf = elf_memory (data, size);
  self->cfi = dwarf_getcfi_elf (self->elf);
  g_assert_nonnull (self->cfi);
  return TRUE;
}

static void
binary_close (Binary *self)
{
  dwarf_cfi_end (self->cfi);
  elf_end (self->elf);
  g_free (self->index);
  g_mapped_file_unref (self->file);
}

static void
compare_register (Dwarf_Frame *frame, const StkArch *arch, const StkUnwindRow *row, int column)
{
  Dwarf_Op scratch[3], *ops;
  size_t n_ops;

  g_assert_cmpint (dwarf_frame_register (frame, arch->dwarf_numbers[column], scratch, &ops, &n_ops),
                   ==, 0);

  switch (row->how[column])
    {
    case STK_UNWIND_SAME:
    case STK_UNWIND_UNDEFINED:
      g_assert_cmpuint (n_ops, ==, 0);
      break;
    case STK_UNWIND_AT_OFFSET:
      g_assert_cmpuint (n_ops, ==, row->operands[column] != 0 ? 2 : 1);
      g_assert_cmpuint (ops[0].atom, ==, DW_OP_call_frame_cfa);
      g_assert_cmpint (n_ops == 2 ? ops[1].number : 0, ==, row->operands[column]);
      break;
    case STK_UNWIND_IN_REGISTER:
      g_assert_cmpuint (ops[0].atom, ==, DW_OP_regx);
      g_assert_cmpint (ops[0].number, ==, arch->dwarf_numbers[row->operands[column]]);
      break;
    default:
      g_assert_cmpuint (n_ops, >, 0);
    }
}

static void
compare_row (Dwarf_Frame *frame, const StkUnwindFde *fde, uint64_t address)
{
  StkUnwindRow row;
  bool is_signal_frame;
  Dwarf_Op *ops;
  size_t n_ops;

  g_assert_true (stk_unwind_find_row (fde, address, &row));
  dwarf_frame_info (frame, NULL, NULL, &is_signal_frame);
  g_assert_cmpint (fde->is_signal_frame, ==, is_signal_frame);

  g_assert_cmpint (dwarf_frame_cfa (frame, &ops, &n_ops), ==, 0);
  g_assert_cmpint (row.cfa_expression == 0, ==, n_ops == 1 && ops[0].atom == DW_OP_bregx);
  if (row.cfa_expression == 0)
    {
      g_assert_cmpuint (row.cfa_register, ==, stk_arch_find_register (fde->arch, ops[0].number));
      g_assert_cmpint (row.cfa_offset, ==, ops[0].number2);
    }

  for (int column = 0; column < STK_UNWIND_N_REGISTERS; column++)
    if (column != STK_UNWIND_SP && (column != STK_UNWIND_PC || column == fde->return_register))
      compare_register (frame, fde->arch, &row, column);
}

static void
test_rows (gconstpointer name)
{
  guint n_compared = 0;
  Binary binary;

  if (!binary_open (&binary, name))
    return;

  for (uint64_t i = 0; i < N_ADDRESSES; i++)
    {
      uint64_t address = binary.code.address + binary.code.size * i / N_ADDRESSES;
      g_autofree Dwarf_Frame *frame = NULL;
      gboolean has_row = dwarf_cfi_addrframe (binary.cfi, address, &frame) == 0;
      StkUnwindFde fde;

      g_assert_cmpint (stk_unwind_find_fde (&binary.module, address, &fde), ==, has_row);
      if (has_row)
        compare_row (frame, &fde, address);
      n_compared += has_row;
    }

  /* On aarch64 the segment has the symbols and the constants too. */
  g_assert_cmpuint (n_compared, >, N_ADDRESSES / 3);
  binary_close (&binary);
}

typedef struct
{
  guint n_functions;
  guint n_misread;
  guint n_rules;
  guint n_right;
  guint n_wrong;
} Tally;

/* Reads the code as if it had no CFI, and asks the CFI whether that came out right. */
static void
compare_inspection (const Binary *binary, const StkUnwindFde *fde, uint64_t address, Tally *tally)
{
  StkUnwindRule rule = stk_unwind_inspect_way_out (&binary->module, address, true);
  int64_t frame_size = rule.record_end + stk_unwind_rule_get_size_above (rule);
  int64_t return_slot = (int64_t) rule.record_end - 8 - frame_size;
  int64_t fp_slot =
      (int64_t) (rule.record_end - stk_unwind_rule_get_fp_distance (rule)) - frame_size;
  gboolean saves_fp;
  StkUnwindRow row;

  g_assert_true (stk_unwind_find_row (fde, address, &row));
  if (row.cfa_expression != 0 || row.cfa_register != STK_UNWIND_SP)
    return;

  /* A slot below sp has been popped already. */
  saves_fp = row.how[STK_UNWIND_FP] == STK_UNWIND_AT_OFFSET
             && -row.operands[STK_UNWIND_FP] <= row.cfa_offset;

  tally->n_rules++;
  if (frame_size == row.cfa_offset
      && (row.how[STK_UNWIND_PC] == STK_UNWIND_IN_REGISTER
              ? rule.kind == STK_UNWIND_RULE_LEAF
              : rule.kind == STK_UNWIND_RULE_FROM_SP && return_slot == row.operands[STK_UNWIND_PC]
                    && fp_slot == (saves_fp ? row.operands[STK_UNWIND_FP] : return_slot)))
    tally->n_right++;
  else if (rule.kind != STK_UNWIND_RULE_NONE && rule.kind != STK_UNWIND_RULE_UNKNOWN)
    tally->n_wrong++;
}

static void
decode_function (const Binary *binary, const StkUnwindFde *fde, Tally *tally)
{
  StkUnwindInstruction instruction = { .next = fde->start };

  while (instruction.next < fde->end && instruction.effect != STK_UNWIND_DOES_UNKNOWN)
    {
      instruction = stk_unwind_module_decode (&binary->module, instruction.next);
      if (instruction.effect == STK_UNWIND_DOES_CALL)
        g_assert_true (fde->arch->follows_call (binary->module.code, instruction.next));

      /* Only a branch is sure to be followed by code rather than by padding. */
      if (instruction.effect == STK_UNWIND_DOES_BRANCH && instruction.next < fde->end
          && instruction.next % 8 == 0)
        compare_inspection (binary, fde, instruction.next, tally);
    }

  tally->n_functions++;
  tally->n_misread += instruction.next != fde->end && !fde->is_signal_frame;
}

static void
test_code (gconstpointer name)
{
  Tally tally = { 0 };
  Binary binary;

  if (!binary_open (&binary, name))
    return;

  for (uint64_t address = binary.code.address; address < binary.code.address + binary.code.size;
       address++)
    {
      StkUnwindFde fde;
      uint64_t start, end;

      if (!stk_unwind_find_fde (&binary.module, address, &fde))
        continue;
      g_assert_true (stk_unwind_module_find_function (&binary.module, fde.end - 1, &start, &end));
      g_assert_cmphex (start, ==, address);
      g_assert_cmphex (end, ==, fde.end);
      decode_function (&binary, &fde, &tally);
      address = fde.end - 1;
    }

  g_test_message ("%u of %u functions misread; of %u rules %u right and %u wrong", tally.n_misread,
                  tally.n_functions, tally.n_rules, tally.n_right, tally.n_wrong);
  g_assert_cmpuint (tally.n_functions, >, 500);
  g_assert_cmpuint (tally.n_misread, <=, tally.n_functions / 1000);
  g_assert_cmpuint (tally.n_right, >, tally.n_rules * 0.9);
  g_assert_cmpuint (tally.n_wrong, <, tally.n_rules * 0.005);
  binary_close (&binary);
}

int
main (int argc, char **argv)
{
  static const char *const names[] = {
    "libc.so.6",
    "libstdc++.so.6",
    "/usr/bin/python3",
    "/usr/bin/git",
    "tests/unwind/sleeper-static",
#ifndef __aarch64__
    ARM_LIBC,
#endif
  };

  g_test_init (&argc, &argv, NULL);
  elf_version (EV_CURRENT);

  for (size_t i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autofree char *name =
          g_str_equal (names[i], ARM_LIBC) ? g_strdup ("aarch64") : g_path_get_basename (names[i]);
      g_autofree char *rows = g_strconcat ("/unwind/rules/rows/", name, NULL);
      g_autofree char *code = g_strconcat ("/unwind/rules/code/", name, NULL);

      g_test_add_data_func (rows, names[i], test_rows);
      g_test_add_data_func (code, names[i], test_code);
    }

  return g_test_run ();
}
