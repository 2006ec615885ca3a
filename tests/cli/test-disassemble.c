#include <glib/gstdio.h>

#include "cli/tests.h"
#include "symbols/binary.h"

/* The instructions of `spin` start at 0, 2, 4, 10 and 15. */
static const char source[] = "int counter;\n"
                             "void helper (void) {}\n"
                             "__asm__ (\".text; .type spin, @function\\n\"\n"
                             "         \"spin: dec %edi; jnz spin; incl counter(%rip)\\n\"\n"
                             "         \"call helper; ret; .size spin, . - spin\");\n"
                             "int main (void) { return 0; }\n";

static guint64
find_offset (StkBinary *binary, const char *name)
{
  StkSymbol symbol;
  guint64 offset = 0;

  while (!stk_binary_find_function (binary, offset, &symbol) || !g_str_equal (symbol.name, name))
    g_assert_cmpuint (++offset, <, 1 << 16);
  return offset;
}

static StkStackId
push (StkBuilder *builder, StkStackId caller, StkBinary *binary, const char *name, guint offset)
{
  StkModuleId module = stk_builder_intern_module (builder, stk_binary_get_path (binary),
                                                  stk_binary_get_build_id (binary), 0);
  StkFrameId frame =
      stk_builder_intern_frame (builder, module, find_offset (binary, name) + offset);
  StkLocation location = { stk_builder_intern_function (builder, stk_builder_intern (builder, name),
                                                        module, 0) };

  stk_builder_name_frame (builder, frame, stk_builder_intern_location (builder, &location), offset);
  return stk_builder_intern_stack (builder, caller, frame);
}

/* Three samples are in the loop, and two in the helper. */
static const char *
save_profile (const char *program)
{
  g_autoptr (StkRun) run =
      stk_test_run (NULL, STK_ARGV ("gcc", "-Wl,--build-id", stk_test_write ("spin.c", source, -1),
                                    "-o", program));
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_SAMPLES, 0);
  g_autoptr (StkBinary) binary = NULL;
  StkStackId caller;

  stk_run_assert_status (run, 0);
  binary = stk_binary_open (program, NULL, NULL);
  caller = push (builder, 0, binary, "spin", 14);
  stk_builder_add_sample (
      builder, &(StkSample){ .stack = push (builder, 0, binary, "spin", 2), .count = 3 });
  stk_builder_add_sample (
      builder, &(StkSample){ .stack = push (builder, caller, binary, "helper", 0), .count = 2 });
  return save_capture (builder, "spin.stoker");
}

static void
test_costs_and_targets (void)
{
  const char *path = save_profile (stk_test_scratch ("spin"));
  g_autoptr (JsonObject) report =
      stk_test_report (path, STK_ARGV ("--function", "spin", "--disassemble"));
  JsonArray *rows = json_object_get_array_member (report, "instructions");
  g_autoptr (GString) found = g_string_new (NULL);

  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);

      g_string_append_printf (found, "%.3s <%s> %d %d; ",
                              json_object_get_string_member (row, "instruction"),
                              json_object_get_string_member (row, "target"),
                              (int) json_object_get_int_member (row, "self"),
                              (int) json_object_get_int_member (row, "total"));
    }
  g_assert_cmpstr (found->str, ==,
                   "dec <> 0 0; jnz <spin> 3 3; inc <counter> 0 0; cal <helper> 0 2; ret <> 0 0; ");
  g_assert_cmpint (json_object_get_int_member (json_array_get_object_element (rows, 1), "jumps_to"),
                   ==,
                   json_object_get_int_member (json_array_get_object_element (rows, 0), "address"));
  stk_assert_contains (STOKER ("report", path, "--function", "spin", "--disassemble"),
                       "  <helper>\n");
}

static void
test_needs_the_binary (void)
{
  const char *program = stk_test_scratch ("moved");
  const char *path = save_profile (program);
  const char *folder = stk_test_scratch ("builds");

  g_assert_no_errno (g_mkdir (folder, 0700));
  g_assert_no_errno (g_rename (program, stk_test_scratch ("builds/old")));
  assert_fails (1, "--symbols", "report", path, "--function", "spin", "--disassemble");
  stk_assert_contains (
      STOKER ("report", path, "--function", "spin", "--disassemble", "--symbols", folder),
      "dec edi");

  assert_fails (2, "--function", "report", path, "--disassemble");
  assert_fails (1, "no instructions", "report", stk_test_write ("names.folded", "spin 1\n", -1),
                "--function", "spin", "--disassemble");
}

void
add_disassemble_tests (void)
{
  g_test_add_func ("/disassemble/costs-and-targets", test_costs_and_targets);
  g_test_add_func ("/disassemble/needs-the-binary", test_needs_the_binary);
}
