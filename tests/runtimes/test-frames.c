/* Merging, and the parts of the runtimes that need no other process. */
#include "runtimes/cpython/cpython.h"
#include "runtimes/cpython/private.h"
#include "runtimes/list.h"
#include "stacks/process-memory.h"

#include <dlfcn.h>
#include <unistd.h>

#define MAX_FRAMES 16

/* Frames are written innermost first, as a letter and a stack pointer: "a10 b20". A final "…"
 * stands for a cut. Capitals are the runtime's.
 */
static guint
parse_frames (const char *text, guint64 *ids, guint64 *stack_pointers, bool *is_cut)
{
  g_auto (GStrv) words = g_strsplit (text, " ", -1);
  guint count = g_strv_length (words);

  *is_cut = g_str_has_suffix (text, "…");
  for (guint i = 0; i < count - *is_cut; i++)
    {
      ids[i] = (guchar) words[i][0];
      stack_pointers[i] = g_ascii_strtoull (words[i] + 1, NULL, 10);
    }
  return count - *is_cut;
}

static char *
merge (const char *native_text, const char *runtime_text, guint capacity)
{
  guint64 ids[MAX_FRAMES], stack_pointers[MAX_FRAMES], merged_ids[MAX_FRAMES];
  StkRuntimeFrame frames[MAX_FRAMES];
  StkRuntimeStack runtime = { frames };
  StkFrameList native = { ids, NULL, stack_pointers };
  GString *text = g_string_new (NULL);
  guint8 kinds[MAX_FRAMES];
  StkFrameList merged;

  runtime.count = parse_frames (runtime_text, ids, stack_pointers, &runtime.is_cut);
  for (guint i = 0; i < runtime.count; i++)
    frames[i] = (StkRuntimeFrame){ ids[i], stack_pointers[i], .kind = STK_FRAME_INTERPRETED };
  native.count = parse_frames (native_text, ids, stack_pointers, &native.is_cut);

  merged = stk_frames_merge (&native, &runtime, merged_ids, kinds, capacity);
  for (guint i = 0; i < merged.count; i++)
    {
      g_string_append_c (text, (char) merged.ids[i]);
      g_assert_cmpint (merged.kinds[i], ==,
                       g_ascii_isupper (merged.ids[i]) ? STK_FRAME_INTERPRETED : STK_FRAME_NATIVE);
    }
  return g_string_free (g_string_append (text, merged.is_cut ? "…" : ""), FALSE);
}

static void
test_merge (void)
{
  static const struct
  {
    const char *native, *runtime, *merged;
  } cases[] = {
    { "a10 b20 c30", "", "abc" },
    { "", "A15 B25", "AB" },
    /* An extension's function x, called from A, between two entries of the interpreter e. */
    { "y10 e20 x40 e50 m70", "C25 B25 A69", "yCBexAem" },
    { "a10 e20 m30", "A20", "aAem" },
    { "a10 e20 m30", "L0 A25", "LaAem" },
    /* The runtime's frames reach the root where the native ones don't. */
    { "a10 e20 t30 …", "B25 A45", "aBetA" },
    { "a10 e20 t30 …", "B25", "aBet…" },
    { "a10 e20 x30 e40 m50", "B25 …", "aB…" },
    { "a10 e20 m30", "…", "aem…" },
    /* A signal handler on a stack above the thread's own, and on one below. */
    { "h900 s950 a10 e20 m30", "A25", "hsaAem" },
    { "h1 s2 a10 e20 m30", "A25", "hsaAem" },
  };
  g_autofree char *crowded = merge ("a10 e20 m30", "B25 A25", 4);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *merged = merge (cases[i].native, cases[i].runtime, MAX_FRAMES);

      g_assert_cmpstr (merged, ==, cases[i].merged);
    }
  g_assert_cmpstr (crowded, ==, "aBAe…");
}

static void
test_dynamic_symbols (void)
{
  StkProcessMemory source = { getpid () };
  StkMemory memory = stk_process_memory_open (&source);
  void *function = dlsym (RTLD_DEFAULT, "g_strsplit");
  StkDynamicSymbols symbols;
  StkRuntime runtime;
  Dl_info library;

  g_assert_true (dladdr (function, &library));
  g_assert_true (stk_dynamic_symbols_init (&symbols, &memory, (guintptr) library.dli_fbase));
  g_assert_cmphex (stk_dynamic_symbols_find (&symbols, "g_strsplit").address, ==,
                   (guintptr) function);
  g_assert_cmphex (symbols.end, >, (guintptr) function);
  g_assert_cmphex (stk_dynamic_symbols_find (&symbols, "g_strspli").address, ==, 0);
  g_assert_cmphex (stk_dynamic_symbols_find (&symbols, "malloc").address, ==, 0);

  g_assert_false (stk_runtime_recognise (&runtime, &memory, symbols.start, 0));
  g_assert_false (stk_runtime_recognise (&runtime, &memory, (guintptr) function, 0));
  g_assert_false (stk_runtime_recognise (&runtime, &memory, 0, 0));
}

static void
test_qualify (void)
{
  static const char source[] = "import x\n"
                               "class Outer(Base,\n"
                               "Other):\n"
                               "    '''It isn't\n"
                               "class Quoted:\n"
                               "    '''\n"
                               "# def commented():\n"
                               "\n"
                               "    @decorated\n"
                               "    async def method(self, a=')', b=\"\"):\n"
                               "        if a:\n"
                               "            def inner(): pass\n"
                               "    class Inner:\r\n"
                               "        def __init__(self): pass\n"
                               "if x:\n"
                               "        def plain(): pass";
  static const struct
  {
    guint line;
    const char *name, *qualified;
  } cases[] = {
    { 2, "Outer", "Outer" },
    { 9, "method", "Outer.method" },
    { 12, "inner", "Outer.method.<locals>.inner" },
    { 14, "__init__", "Outer.Inner.__init__" },
    { 16, "plain", "plain" },
    { 99, "gone", "gone" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      StkFrameDescription description = { .first_line = cases[i].line };

      g_strlcpy (description.name, cases[i].name, sizeof description.name);
      stk_cpython_class.qualify (&description, source, strlen (source));
      g_assert_cmpstr (description.name, ==, cases[i].qualified);
    }
}

/* Memory in which most words point to somewhere else in it, so that walks get far. */
#define JUNK_START 0x100000
#define JUNK_WORDS 4096
#define JUNK_CODE_TYPE 0x5000

static uint32_t
gather_junk (void *junk, const StkMemoryRange *ranges, uint32_t count, void *buffer)
{
  const StkMemoryRange whole = { JUNK_START, JUNK_WORDS * sizeof (guint64) };
  uint32_t n_read = 0;

  g_assert_cmpuint (count, <=, STK_MAX_MEMORY_RANGES);
  for (; n_read < count && stk_memory_range_contains (whole, ranges[n_read]); n_read++)
    buffer = mempcpy (buffer, (char *) junk + (ranges[n_read].address - JUNK_START),
                      ranges[n_read].size);
  return n_read;
}

static guint64
make_junk_address (void)
{
  return JUNK_START + sizeof (guint64) * g_test_rand_int_range (0, JUNK_WORDS);
}

static void
fill_with_junk (guint64 *junk)
{
  for (guint i = 0; i < JUNK_WORDS; i++)
    {
      guint64 choices[] = { make_junk_address (), JUNK_CODE_TYPE, g_test_rand_int_range (0, 256),
                            (guint64) g_test_rand_int () << 32 | (guint32) g_test_rand_int () };
      guint choice = g_test_rand_int_range (0, 12);

      junk[i] = choices[choice < G_N_ELEMENTS (choices) ? choice : choice < 6];
    }
}

/* The sanitizers see to the rest. */
static void
test_junk (void)
{
  g_autofree guint64 *junk = g_new (guint64, JUNK_WORDS);
  g_autofree void *scratch = g_malloc (STK_RUNTIME_SCRATCH_SIZE);
  g_autofree StkRuntimeFrame *frames = g_new (StkRuntimeFrame, MAX_FRAMES);
  const StkRuntimeClass *klass = &stk_cpython_class;
  StkMemory memory = { gather_junk, junk };
  StkRuntime runtime = { klass, TRUE };
  StkFrameDescription description;
  guint n_frames = 0;

  for (const StkCPythonLayout *layout = stk_cpython_layouts; layout->minor != 0; layout++)
    {
      *(StkCPython *) runtime.state = (StkCPython){ *layout, JUNK_START, JUNK_CODE_TYPE };
      fill_with_junk (junk);
      for (guint round = 0; round < 3000; round++)
        {
          StkRuntimeView view = { &runtime, &memory, make_junk_address (), scratch };
          StkRuntimeStack stack = klass->walk (&view, &(StkFrameList){ 0 }, frames, MAX_FRAMES);

          g_assert_cmpuint (stack.count, <=, MAX_FRAMES);
          n_frames += stack.count;
          for (guint i = 0; i < stack.count; i++)
            if (klass->describe (&view, &frames[i], &description))
              g_assert_cmpuint (strlen (description.name), <, sizeof description.name);
          g_assert_cmpint (klass->identify_lock (&view, make_junk_address (), view.thread).kind, ==,
                           STK_RUNTIME_LOCK_NONE);
        }
      g_assert_cmphex (
          klass->find_thread (&(StkRuntimeView){ &runtime, &memory, 0, scratch }, 12345), ==, 0);
    }
  g_assert_cmpuint (n_frames, >, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/frames/merge", test_merge);
  g_test_add_func ("/dynamic-symbols/find", test_dynamic_symbols);
  g_test_add_func ("/cpython/qualify", test_qualify);
  g_test_add_func ("/cpython/junk", test_junk);
  return g_test_run ();
}
