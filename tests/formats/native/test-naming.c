/* Naming the frames of a profile that was loaded without names. */
#include "formats/io/naming.h"
#include "formats/native/native-test.h"

#define ELSEWHERE "/on/another/machine/plugin.so"

typedef struct
{
  const char *path;
  const char *build_id;
  guint64 offset;
  const char *name; /* that the frame has already */
  const char *folder;
  const char *sysroot;
  StkNaming naming;
} Case;

static StkProfile *
name (const Case *c)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkLoadOptions options = { STK_ARGV (c->folder), c->sysroot };
  StkModuleId module = stk_builder_intern_module (builder, c->path, c->build_id, 0);
  StkFrameId frame = stk_builder_intern_frame (builder, module, c->offset);
  StkLocation location = { 0 };

  stk_builder_intern_stack (builder, 0, frame);
  if (c->name != NULL)
    {
      location.function =
          stk_builder_intern_function (builder, stk_builder_intern (builder, c->name), module, 0);
      stk_builder_name_frame (builder, frame, stk_builder_intern_location (builder, &location), 0);
    }
  stk_import_name_frames (&(StkImport){ NULL, builder, &options, NULL, c->naming });
  return stk_builder_snapshot (builder);
}

static void
assert_named (const Case *c, gboolean is_named)
{
  g_autoptr (StkProfile) profile = name (c);
  g_autofree char *stack = describe_stack (profile, 1);

  if (is_named)
    g_assert_cmpstr (stack, ==, "plugin_a;call_back");
  else
    stk_assert_contains (stack, ".so+0x");
  g_assert_cmpint (has_notice (profile, "missing-binaries"), ==, !is_named);
}

static void
test_by_build_id (void)
{
  const Plugin *plugin = get_plugin ('a');
  Case c = { ELSEWHERE, plugin->build_id, plugin->call - 1 };

  copy_plugin ('b', "wrong/plugin.so");
  copy_plugin ('a', "right/under/another-name");
  copy_plugin ('a', "sysroot" ELSEWHERE);

  assert_named (&c, FALSE);
  c.folder = stk_test_scratch ("wrong");
  assert_named (&c, FALSE);
  c.sysroot = stk_test_scratch ("sysroot");
  assert_named (&c, TRUE);
  c = (Case){ c.path, c.build_id, c.offset, .folder = stk_test_scratch ("right") };
  assert_named (&c, TRUE);
  c.name = "plugin_a";
  assert_named (&c, TRUE);

  assert_named (&(Case){ plugin->path, plugin->build_id, c.offset }, TRUE);
  assert_named (&(Case){ get_plugin ('b')->path, plugin->build_id, c.offset }, FALSE);
}

/* Nothing shows that this machine's file is the one that was recorded, unless the user says so. */
static void
test_without_build_id (void)
{
  const Plugin *plugin = get_plugin ('a');
  g_autofree char *folder = g_path_get_dirname (plugin->path);

  assert_named (&(Case){ plugin->path, NULL, plugin->call - 1 }, FALSE);
  assert_named (&(Case){ plugin->path, NULL, plugin->call - 1, .folder = folder }, TRUE);
}

static void
test_relative_addresses (void)
{
  const char *path = stk_test_scratch ("moved.so");
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program ("gcc") == NULL)
    return;
  run =
      stk_test_run (NULL, STK_ARGV ("gcc", "-shared", "-nostdlib", "-DPLUGIN_FUNCTION=moved",
                                    "-Wl,-Ttext-segment=0x100000,-Ttext=0x180000,--build-id=0xabcd",
                                    stk_test_source ("tests/formats/native/plugin.c"), "-o", path));
  stk_run_assert_status (run, 0);

  profile = name (&(Case){ path, "abcd", 0x80000, .naming = STK_NAMING_RELATIVE });
  assert_stack (profile, 1, "moved");
}

void
add_naming_tests (void)
{
  g_test_add_func ("/naming/by-build-id", test_by_build_id);
  g_test_add_func ("/naming/without-build-id", test_without_build_id);
  g_test_add_func ("/naming/relative-addresses", test_relative_addresses);
}
