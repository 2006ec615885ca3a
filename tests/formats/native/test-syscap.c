/* Captures that Sysprof's own library writes and reads, and one from a big-endian machine. */
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "base/error.h"
#include "formats/export.h"
#include "formats/native/native-test.h"

#define BASE 0x10000000
#define START_NS 1000000000

static void
put_frame (GByteArray *bytes, guint8 type, guint16 size, gint64 time_ns)
{
  put_number (bytes, size, 2, TRUE);
  put_number (bytes, 0, 2, TRUE);
  put_number (bytes, 10, 4, TRUE);
  put_number (bytes, time_ns, 8, TRUE);
  put_number (bytes, type, 8, FALSE);
}

static GByteArray *
make_big_endian (void)
{
  GByteArray *bytes = g_byte_array_new ();

  put_number (bytes, 0xfdca975e01800000, 8, TRUE);
  put_text (bytes, "", 248);
  put_frame (bytes, 99, 24, START_NS);
  for (int i = 0; i < 3; i++)
    {
      put_frame (bytes, 2, 40, START_NS + i);
      put_number (bytes, 0x000100000000000b, 8, TRUE);
      put_number (bytes, 0xe000000000000001, 8, TRUE);
    }
  put_frame (bytes, 7, 48, START_NS);
  put_number (bytes, 1, 4, TRUE);
  put_number (bytes, 0xe000000000000001, 8, TRUE);
  put_text (bytes, "swapped", 12);
  return bytes;
}

static void
test_big_endian (void)
{
  g_autoptr (GByteArray) bytes = make_big_endian ();
  g_autoptr (StkProfile) profile = load_bytes (bytes, NULL);
  g_autoptr (StkProfile) cut = load_bytes (g_byte_array_set_size (bytes, bytes->len - 60), NULL);

  g_assert_cmpint (sum_stacks (profile, "samples", "swapped"), ==, 3);
  g_assert_cmpint (profile->threads[1].tid, ==, 11);
  g_assert_false (profile->info.truncated);
  g_assert_cmpint (sum_stacks (cut, "samples", "*"), ==, 2);
  g_assert_true (cut->info.truncated);
}

static void
test_newer_version (void)
{
  GByteArray *contents = make_big_endian ();
  g_autoptr (GBytes) bytes = NULL;
  g_autoptr (GError) error = NULL;

  contents->data[4] = 2;
  bytes = g_byte_array_free_to_bytes (contents);
  g_assert_null (stk_load_bytes (bytes, NULL, NULL, &error));
  g_assert_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED);
}

static const char *
export_profile (const StkProfile *profile, const char *metric)
{
  g_autoptr (StkSelection) selection = stk_selection_new (metric);
  StkExport export = { profile, selection, metric != NULL };
  const char *path = stk_test_scratch ("exported.syscap");
  g_autoptr (GError) error = NULL;

  stk_export_to_path (stk_format_find ("syscap"), &export, path, NULL, &error);
  g_assert_no_error (error);
  return path;
}

static StkStackId
push (StkBuilder *builder, StkStackId parent, const char *name)
{
  StkFunctionId function =
      stk_builder_intern_function (builder, stk_builder_intern (builder, name), 0, 0);

  return stk_builder_intern_stack (builder, parent,
                                   stk_builder_intern_function_frame (builder, function));
}

/* Rows that each stand for many events. */
static StkProfile *
make_weighted_profile (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkProcessId process = stk_builder_add_process (builder, 10, "program", 0);
  StkThreadId first = stk_builder_add_thread (builder, process, 10, NULL, 0);
  StkThreadId second = stk_builder_add_thread (builder, process, 10, NULL, 0);
  StkStackId outer = push (builder, 0, "outer"), inner = push (builder, outer, "malloc");
  StkAllocationId block;

  stk_builder_get_info (builder)->data = STK_DATA_TIMES | STK_DATA_SAMPLES | STK_DATA_CPU
                                         | STK_DATA_OFF_CPU | STK_DATA_HEAP | STK_DATA_HEAP_THREADS;
  stk_builder_add_sample (builder, &(StkSample){ 0, 7000, 7000, inner, first, 7 });
  stk_builder_add_sample (builder, &(StkSample){ 7000, 0, 1000, outer, first, 1 });
  stk_builder_add_sample (builder,
                          &(StkSample){ 0, 9000, 9000, outer, second, 0, STK_STATE_SLEEP });
  block = stk_builder_add_allocation (builder, &(StkAllocation){ 10, 33, 100, 3, inner, first });
  stk_builder_add_allocation (builder, &(StkAllocation){ 20, 5, 5, 1, outer, first });
  stk_builder_add_free (builder, &(StkFree){ 30, block, outer, second });
  stk_builder_add_churn (builder, &(StkChurn){ 40, 10, 50, 4, 4, 1, outer, first });
  stk_builder_add_mark (builder,
                        &(StkMark){ 50, 5, first, .name = stk_builder_intern (builder, "frame") });
  return stk_builder_snapshot (builder);
}

static void
assert_same (const StkProfile *a, const StkProfile *b, const char *metric)
{
  g_assert_cmpint (sum_stacks (a, metric, "*"), >, 0);
  g_assert_cmpint (sum_stacks (a, metric, "outer"), ==, sum_stacks (b, metric, "outer"));
  g_assert_cmpint (sum_stacks (a, metric, "outer;malloc"), ==,
                   sum_stacks (b, metric, "outer;malloc"));
}

static void
test_round_trip (void)
{
  static const char *const metrics[] = {
    "samples",      "cpu",        "alloc-bytes",        "alloc-count",
    "leaked-bytes", "peak-bytes", "cross-thread-count",
  };
  g_autoptr (StkProfile) profile = make_weighted_profile ();
  g_autoptr (StkProfile) all = load_path (export_profile (profile, NULL), NULL);
  g_autoptr (StkProfile) waits = load_path (export_profile (profile, "off-cpu"), NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (metrics); i++)
    assert_same (profile, all, metrics[i]);
  assert_same (profile, waits, "off-cpu");
  g_assert_cmpuint (waits->n_allocations, ==, 0);
}

#ifdef HAVE_SYSPROF_CAPTURE
#include <sysprof-capture.h>

static void
add_block (
    SysprofCaptureWriter *writer, gint64 time_ns, int pid, int tid, guint64 address, gint64 size)
{
  const SysprofCaptureAddress stack[] = { 0x5001, 0x6001 };

  sysprof_capture_writer_add_allocation_copy (writer, START_NS + time_ns, -1, pid, tid, address,
                                              size, stack, G_N_ELEMENTS (stack));
}

static void
add_file (SysprofCaptureWriter *writer, const char *path, gconstpointer contents, gsize size)
{
  sysprof_capture_writer_add_file (writer, START_NS, -1, -1, path, FALSE, contents, size / 2);
  sysprof_capture_writer_add_file (writer, START_NS, -1, -1, path, TRUE,
                                   (const guint8 *) contents + size / 2, size - size / 2);
}

static void
add_names (SysprofCaptureWriter *writer)
{
  static const char kallsyms[] = "ffffffff81000100 T schedule\nffffffff81000000 T _text\n";
  static const struct
  {
    struct
    {
      guint64 start, end;
      guint32 pid, name, library, padding;
    } entries[3];
    char text[16];
  } symbols = { { { 0x5000, 0x5010, 10, 96 }, { 0x6000, 0x6010, 10, 103 } }, "malloc\0caller" };

  add_file (writer, "/proc/kallsyms", kallsyms, strlen (kallsyms));
  add_file (writer, "__symbols__", &symbols, sizeof symbols);
}

static GByteArray *
finish_capture (SysprofCaptureWriter *writer)
{
  char *contents;
  gsize size;

  add_names (writer);
  sysprof_capture_writer_unref (writer);
  g_assert_true (g_file_get_contents (stk_test_scratch ("made.syscap"), &contents, &size, NULL));
  return g_byte_array_new_take ((guint8 *) contents, size);
}

static void
test_pairing (void)
{
  SysprofCaptureWriter *writer = sysprof_capture_writer_new (stk_test_scratch ("made.syscap"), 0);
  g_autoptr (GByteArray) bytes = NULL;
  g_autoptr (StkProfile) profile = NULL;

  /* The free is written first. */
  add_block (writer, 20, 10, 12, 0x100, 0);
  add_block (writer, 10, 10, 11, 0x100, 1);
  /* Another process has the same address. */
  add_block (writer, 30, 10, 11, 0x200, 10);
  add_block (writer, 40, 20, 20, 0x200, 0);
  /* Thread 11 stamps its free after 12 has got the address. */
  add_block (writer, 50, 10, 11, 0x300, 100);
  add_block (writer, 60, 10, 12, 0x300, 1000);
  add_block (writer, 70, 10, 11, 0x300, 0);
  /* A free is missing. */
  add_block (writer, 80, 10, 11, 0x400, 10000);
  add_block (writer, 90, 10, 11, 0x400, 100000);
  add_block (writer, 95, 10, 11, 0x400, 0);

  bytes = finish_capture (writer);
  profile = load_bytes (bytes, NULL);
  g_assert_cmpint (sum_stacks (profile, "alloc-bytes", "caller"), ==, 111111);
  g_assert_cmpint (sum_stacks (profile, "cross-thread-bytes", "*"), ==, 1);
  g_assert_cmpint (sum_stacks (profile, "leaked-bytes", "*"), ==, 1010);
  g_assert_cmpint (sum_stacks (profile, "peak-bytes", "*"), ==, 101010);
  check_damage (bytes, "alloc-bytes");
}

static void
add_timeline (SysprofCaptureWriter *writer)
{
  guint id = sysprof_capture_writer_request_counter (writer, 1);
  SysprofCaptureCounter counter = { "Memory", "Used", .id = id,
                                    .type = SYSPROF_CAPTURE_COUNTER_DOUBLE };

  sysprof_capture_writer_define_counters (writer, START_NS, -1, -1, &counter, 1);
  sysprof_capture_writer_set_counters (writer, START_NS + 7, -1, -1, &id,
                                       &(SysprofCaptureCounterValue){ .vdbl = 2.5 }, 1);
  sysprof_capture_writer_add_mark (writer, START_NS + 3, -1, 10, 40, "gtk", "paint", "window");
  sysprof_capture_writer_add_log (writer, START_NS + 4, -1, 10, G_LOG_LEVEL_INFO, "App", "hello");
}

static void
check_timeline (const StkProfile *profile)
{
  g_assert_cmpuint (profile->n_readings, ==, 1);
  g_assert_cmpfloat (profile->readings[0].value, ==, 2.5);
  g_assert_cmpint (profile->readings[0].time_ns, ==, 7);
  g_assert_cmpuint (profile->counters[profile->readings[0].counter].unit, ==, STK_UNIT_BYTES);
  g_assert_cmpint (profile->marks[0].span_ns, ==, 40);
  g_assert_cmpstr (profile->strings[profile->marks[0].message], ==, "window");
  g_assert_cmpstr (profile->strings[profile->logs[0].text], ==, "App: hello");
}

static void
test_samples (void)
{
  SysprofCaptureWriter *writer = sysprof_capture_writer_new (stk_test_scratch ("made.syscap"), 0);
  const SysprofCaptureAddress stack[] = {
    PERF_CONTEXT_KERNEL,
    0xffffffff81000108,
    PERF_CONTEXT_USER,
    sysprof_capture_writer_add_jitmap (writer, "script"),
    BASE + get_plugin ('a')->call,
    0x6001,
  };
  g_autoptr (GByteArray) bytes = NULL;
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkProfile) again = NULL;
  struct stat status;

  g_assert_no_errno (stat (get_plugin ('a')->path, &status));
  sysprof_capture_writer_add_sample (writer, START_NS, -1, 10, 10, stack, 6);
  sysprof_capture_writer_add_process (writer, START_NS + 1, -1, 10, "/usr/bin/program --flag");
  sysprof_capture_writer_add_map (writer, START_NS + 1, -1, 10, BASE, BASE + 0x4000, 0,
                                  status.st_ino, get_plugin ('a')->path);
  sysprof_capture_writer_add_fork (writer, START_NS + 2, -1, 10, 11);
  sysprof_capture_writer_add_fork (writer, START_NS + 2, -1, 10, 20);
  sysprof_capture_writer_add_sample (writer, START_NS + 3, -1, 20, 20, stack + 3, 2);
  add_timeline (writer);

  bytes = finish_capture (writer);
  profile = load_bytes (bytes, NULL);
  assert_stack (profile, profile->samples[0].stack, "caller;plugin_a;call_back;script;schedule");
  assert_stack (profile, profile->samples[1].stack, "plugin_a;call_back;script");
  g_assert_cmpuint (profile->n_processes, ==, 1 + 2);
  g_assert_cmpstr (profile->strings[profile->processes[2].name], ==, "program");
  check_timeline (profile);

  again = load_path (export_profile (profile, NULL), NULL);
  g_assert_cmpint (sum_stacks (again, "samples", "caller;plugin_a;call_back;script;schedule"), ==,
                   1);
  check_timeline (again);
  check_damage (bytes, "samples");
}

static void
read_names (SysprofCaptureReader *reader, GString *names)
{
  const SysprofCaptureJitmap *jitmap = sysprof_capture_reader_read_jitmap (reader);
  SysprofCaptureJitmapIter iter;
  SysprofCaptureAddress address;
  const char *name;

  sysprof_capture_jitmap_iter_init (&iter, jitmap);
  while (sysprof_capture_jitmap_iter_next (&iter, &address, &name))
    g_string_append_printf (names, "%s;", name);
}

static void
test_read_by_sysprof (void)
{
  g_autoptr (StkProfile) profile = make_weighted_profile ();
  g_autoptr (GString) names = g_string_new (NULL);
  SysprofCaptureReader *reader = sysprof_capture_reader_new (export_profile (profile, NULL));
  SysprofCaptureFrameType type;
  gint64 n_samples = 0, n_bytes = 0, n_marks = 0;

  while (sysprof_capture_reader_peek_type (reader, &type))
    if (type == SYSPROF_CAPTURE_FRAME_SAMPLE)
      n_samples += sysprof_capture_reader_read_sample (reader)->n_addrs > 1;
    else if (type == SYSPROF_CAPTURE_FRAME_ALLOCATION)
      n_bytes += sysprof_capture_reader_read_allocation (reader)->alloc_size;
    else if (type == SYSPROF_CAPTURE_FRAME_MARK)
      n_marks += g_str_equal (sysprof_capture_reader_read_mark (reader)->name, "frame");
    else if (type == SYSPROF_CAPTURE_FRAME_JITMAP)
      read_names (reader, names);
    else if (type == SYSPROF_CAPTURE_FRAME_PROCESS)
      g_assert_cmpstr (sysprof_capture_reader_read_process (reader)->cmdline, ==, "program");
    else
      g_assert_true (sysprof_capture_reader_skip (reader));
  sysprof_capture_reader_unref (reader);

  g_assert_cmpint (n_samples, ==, 8);
  g_assert_cmpint (n_bytes, ==, 155);
  g_assert_cmpint (n_marks, ==, 1);
  g_assert_cmpstr (names->str, ==, "malloc;outer;");
}

#else

static void
test_without_library (void)
{
  g_test_skip ("libsysprof-capture is not installed");
}

#endif

void
add_syscap_tests (void)
{
  g_test_add_func ("/syscap/big-endian", test_big_endian);
  g_test_add_func ("/syscap/newer-version", test_newer_version);
  g_test_add_func ("/syscap/round-trip", test_round_trip);
#ifdef HAVE_SYSPROF_CAPTURE
  g_test_add_func ("/syscap/pairing", test_pairing);
  g_test_add_func ("/syscap/samples", test_samples);
  g_test_add_func ("/syscap/read-by-sysprof", test_read_by_sysprof);
#else
  g_test_add_func ("/syscap/with-sysprof", test_without_library);
#endif
}
