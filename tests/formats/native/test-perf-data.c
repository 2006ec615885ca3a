/* perf.data files that are made up, for what this machine's perf can't record. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zstd.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "formats/native/native-test.h"

#define BASE 0x10000000
#define KERNEL_TEXT G_GUINT64_CONSTANT (0xffffffff81000000)
#define ATTRIBUTE_SIZE 96
#define FIELDS                                                                                     \
  (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME                    \
   | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)
#define WORDS(...)                                                                                 \
  (const guint64[]){ __VA_ARGS__ }, G_N_ELEMENTS (((const guint64[]){ __VA_ARGS__ }))

/* A pipe's stream. The id of an event is its place, from 1. */
typedef struct
{
  GByteArray *bytes;
  gboolean big_endian;
  guint n_events;
  gsize record; /* where the unfinished one starts */
} Stream;

static void
put (Stream *self, guint64 value, gsize size)
{
  put_number (self->bytes, value, size, self->big_endian);
}

static void
put_words (Stream *self, const guint64 *words, gsize n_words)
{
  for (gsize i = 0; i < n_words; i++)
    put (self, words[i], 8);
}

static void
begin (Stream *self, guint32 type, guint16 misc)
{
  self->record = self->bytes->len;
  put (self, type, 4);
  put (self, misc, 2);
  put (self, 0, 2);
}

static void
end (Stream *self)
{
  gsize size = self->bytes->len - self->record;

  self->bytes->data[self->record + 6 + self->big_endian] = size;
  self->bytes->data[self->record + 7 - self->big_endian] = size >> 8;
}

static void
end_with_time (Stream *self, guint64 time_ns)
{
  put_words (self, WORDS (0, time_ns, 0));
  end (self);
}

static Stream
make_stream (gboolean big_endian)
{
  Stream self = { g_byte_array_new (), big_endian };

  put_words (&self, WORDS (0x32454c4946524550, 16));
  return self;
}

static void
clear_stream (Stream *self)
{
  g_byte_array_unref (self->bytes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Stream, clear_stream)

static void
add_event (Stream *self, const char *name, guint32 type, guint64 read_format)
{
  const guint sample_id_all = self->big_endian ? 63 - 18 : 18;

  begin (self, 64, 0);
  put (self, type, 4);
  put (self, ATTRIBUTE_SIZE, 4);
  put_words (self,
             WORDS (0, 0, FIELDS | (read_format != 0 ? PERF_SAMPLE_READ : 0), read_format,
                    G_GUINT64_CONSTANT (1) << sample_id_all, 0, 0, 0, 0, 0, 0, ++self->n_events));
  end (self);

  begin (self, 78, 0);
  put_words (self, WORDS (2, self->n_events));
  put_text (self->bytes, name, 8);
  end (self);
}

static void
add_build_id (Stream *self, const char *path, const char *id)
{
  begin (self, 67, PERF_RECORD_MISC_USER);
  put (self, -1, 4);
  for (gsize i = 0; i < 48; i += 2)
    put (self,
         i < strlen (id) ? g_ascii_xdigit_value (id[i]) << 4 | g_ascii_xdigit_value (id[i + 1]) : 0,
         1);
  put_text (self->bytes, path, 4);
  end (self);
}

static void
add_mapping (Stream *self, guint64 time_ns, gint32 pid, const char *path)
{
  gboolean is_kernel = pid < 0;

  begin (self, PERF_RECORD_MMAP, is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
  put (self, pid, 4);
  put (self, pid, 4);
  put_words (self, WORDS (is_kernel ? KERNEL_TEXT : BASE, 0x4000, is_kernel ? KERNEL_TEXT : 0));
  put_text (self->bytes, path, 8);
  end_with_time (self, time_ns);
}

static void
add_task (Stream *self, guint32 type, guint64 time_ns, gint32 pid, gint32 parent)
{
  begin (self, type, 0);
  for (int i = 0; i < 4; i++)
    put (self, i % 2 ? parent : pid, 4);
  put (self, time_ns, 8);
  end_with_time (self, time_ns);
}

static void
add_exec (Stream *self, guint64 time_ns, gint32 pid, const char *name)
{
  begin (self, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
  put (self, pid, 4);
  put (self, pid, 4);
  put_text (self->bytes, name, 8);
  end_with_time (self, time_ns);
}

static void
begin_sample (Stream *self, guint event, guint64 time_ns, gint32 pid, guint64 period)
{
  begin (self, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
  put_words (self, WORDS (event, BASE + get_plugin ('a')->call - 1));
  put (self, pid, 4);
  put (self, pid, 4);
  put_words (self, WORDS (time_ns, period));
}

static void
add_sample (Stream *self, guint event, guint64 time_ns, gint32 pid, guint64 period)
{
  begin_sample (self, event, time_ns, pid, period);
  put (self, 0, 8);
  end (self);
}

/* Records come late, from another CPU; a child forks, execs and ends; its pid is used again. */
static void
add_story (Stream *self)
{
  add_sample (self, 1, 1020, 10, 1);
  begin (self, 68, 0);
  end (self);
  add_mapping (self, 1010, 10, get_plugin ('a')->path);
  add_exec (self, 1000, 10, "parent");
  begin (self, 55, 0); /* a type that doesn't exist */
  put_words (self, WORDS (1, 2, 3));
  end_with_time (self, 1021);

  add_task (self, PERF_RECORD_FORK, 1030, 11, 10);
  add_sample (self, 1, 1040, 11, 10);
  add_exec (self, 1050, 11, "child");
  add_mapping (self, 1060, 11, get_plugin ('b')->path);
  add_sample (self, 1, 1070, 11, 100);
  add_task (self, PERF_RECORD_EXIT, 1080, 11, 10);
  add_task (self, PERF_RECORD_FORK, 1090, 11, 10);
  add_sample (self, 1, 1100, 11, 1000);

  begin (self, PERF_RECORD_LOST, 0);
  put_words (self, WORDS (1, 7));
  end_with_time (self, 1110);
}

static void
check_story (Stream *stream)
{
  g_autoptr (StkProfile) profile = load_bytes (stream->bytes, NULL);
  const StkThread *child = &profile->threads[2];

  g_assert_cmpint (sum_stacks (profile, "cpu", "plugin_a;call_back"), ==, 1011);
  g_assert_cmpint (sum_stacks (profile, "cpu", "plugin_b;call_back"), ==, 100);
  g_assert_cmpint (sum_stacks (profile, "samples", "*"), ==, 4);
  g_assert_cmpuint (profile->info.lost_samples, ==, 7);
  g_assert_false (profile->info.truncated);

  g_assert_cmpuint (profile->n_threads, ==, 1 + 3);
  g_assert_cmpstr (profile->strings[child->name], ==, "child");
  g_assert_cmpint (child->start_ns, ==, 30);
  g_assert_cmpint (child->end_ns, ==, 80);
  g_assert_cmpint (profile->processes[child->process].end_ns, ==, 80);
  g_assert_cmpstr (profile->strings[profile->threads[3].name], ==, "parent");
}

static void
test_story (gconstpointer big_endian)
{
  g_auto (Stream) stream = make_stream (big_endian != NULL);

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_story (&stream);
  check_story (&stream);
  if (big_endian == NULL)
    check_damage (stream.bytes, "cpu");
}

/* Pieces of one zstd stream, whose blocks end in the middle of records. */
static void
test_compressed (gconstpointer aligned)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_auto (Stream) inner = { g_byte_array_new () };
  ZSTD_CStream *zstd = ZSTD_createCStream ();

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_story (&inner);
  for (gsize done = 0; done < inner.bytes->len; done += 100)
    {
      guint8 packed[256] = { 0 };
      ZSTD_inBuffer in = { inner.bytes->data + done, MIN (100, inner.bytes->len - done) };
      ZSTD_outBuffer out = { packed, sizeof packed };

      g_assert_cmpuint (ZSTD_compressStream2 (zstd, &out, &in, ZSTD_e_flush), ==, 0);
      begin (&stream, aligned != NULL ? 83 : 81, 0);
      if (aligned != NULL)
        put (&stream, out.pos, 8);
      g_byte_array_append (stream.bytes, packed, aligned != NULL ? (out.pos + 7) & ~7 : out.pos);
      end (&stream);
    }
  ZSTD_freeCStream (zstd);

  check_story (&stream);
  if (aligned != NULL)
    check_damage (stream.bytes, "cpu");
}

static void
test_cut_short (void)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_sample (&stream, 1, 1000, 10, 1);
  add_sample (&stream, 1, 2000, 10, 1);
  profile = load_bytes (g_byte_array_set_size (stream.bytes, stream.bytes->len - 1), NULL);
  g_assert_cmpint (sum_stacks (profile, "samples", "*"), ==, 1);
  g_assert_true (profile->info.truncated);
}

static void
test_other_version (void)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static ("PERFILE3\x10\0\0\0\0\0\0", 16);
  g_autoptr (GError) error = NULL;

  g_assert_null (stk_load_bytes (bytes, NULL, NULL, &error));
  g_assert_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED);
}

static void
test_hybrid_cores (void)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  add_event (&stream, "cpu_atom/cycles/", PERF_TYPE_HARDWARE, 0);
  add_event (&stream, "cpu_core/cycles/", PERF_TYPE_HARDWARE, 0);
  add_event (&stream, "cache-misses", PERF_TYPE_HARDWARE, 0);
  add_sample (&stream, 1, 1000, 10, 5);
  add_sample (&stream, 2, 1001, 10, 70);
  add_sample (&stream, 2, 1002, 10, 5000000000);
  add_sample (&stream, 3, 1003, 10, 900);

  profile = load_bytes (stream.bytes, NULL);
  g_assert_cmpint (sum_stacks (profile, "cpu_atom/cycles/", "*"), ==, 5);
  g_assert_cmpint (sum_stacks (profile, "cpu_core/cycles/", "*"), ==, 5000000070);
  g_assert_cmpint (sum_stacks (profile, "cache-misses", "*"), ==, 900);
  g_assert_cmpint (sum_stacks (profile, "samples", "*"), ==, 3);
  g_assert_null (stk_metric_find (profile, "cpu", NULL));
}

static void
test_group (void)
{
  const guint64 format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  add_event (&stream, "cycles", PERF_TYPE_HARDWARE, format);
  add_event (&stream, "instructions", PERF_TYPE_HARDWARE, format);
  for (guint64 i = 1; i <= 3; i++)
    {
      begin_sample (&stream, 1, 1000 * i, 10, 999);
      put_words (&stream, WORDS (2, 12345, 1000 * i, 1, 30 * i * i, 2, 0));
      end (&stream);
    }

  profile = load_bytes (stream.bytes, NULL);
  g_assert_cmpint (sum_stacks (profile, "cycles", "*"), ==, 3000);
  g_assert_cmpint (sum_stacks (profile, "instructions", "*"), ==, 270);
  g_assert_cmpint (sum_stacks (profile, "samples", "*"), ==, 3);
}

/* The text doesn't say which event was asked for first, so that must not matter. */
static void
test_same_samples_as_text (void)
{
  static const struct
  {
    const char *names[2];
    int n_samples;
  } cases[] = {
    { { "page-faults", "cpu-clock" }, 2 },
    { { "cpu-clock", "page-faults" }, 1 },
    { { "branches", "cycles:u" }, 2 },
    { { "instructions", "branches" }, 2 },
    { { "cpu_core/cycles/", "cpu_atom/cycles/" }, 3 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_auto (Stream) stream = make_stream (FALSE);
      g_autoptr (GByteArray) text = g_byte_array_new ();
      g_autoptr (StkProfile) from_data = NULL;
      g_autoptr (StkProfile) from_text = NULL;

      for (const char *const *name = cases[i].names; name < cases[i].names + 2; name++)
        add_event (&stream, *name,
                   g_str_equal (*name, "cpu-clock") ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE, 0);
      for (guint n = 0; n < 3; n++)
        {
          g_autofree char *line = g_strdup_printf ("a 10 1.%u: 5 %s:\n", n, cases[i].names[n != 1]);

          add_sample (&stream, 1 + (n != 1), 1000 + n, 10, 5);
          g_byte_array_append (text, (const guint8 *) line, strlen (line));
        }
      from_data = load_bytes (stream.bytes, NULL);
      from_text = load_bytes (text, NULL);
      g_assert_cmpint (sum_stacks (from_data, "samples", "*"), ==, cases[i].n_samples);
      g_assert_cmpint (sum_stacks (from_text, "samples", "*"), ==, cases[i].n_samples);
    }
}

#ifndef SYS_fork
#define SYS_fork SYS_socket
#define SYS_vfork SYS_socket
#endif

/* Threads are the only thing that it may start. */
static void
forbid_processes_and_sockets (gpointer unused)
{
  struct sock_filter filter[] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 8, 0),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 5, 0),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_fork, 4, 0),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_vfork, 3, 0),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, args[0])),
    BPF_JUMP (BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
  };

  if (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
      || prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){ G_N_ELEMENTS (filter), filter })
             != 0)
    _exit (1);
}

static void
test_strangers_paths (void)
{
  const char *const *paths =
      STK_ARGV (stk_test_scratch ("fifo.so"), stk_test_scratch ("jit-11.dump"), "/dev/null",
                "/nowhere/$(id);`id`.so", get_plugin ('a')->path);
  /* LeakSanitizer looks from a process of its own. */
  StkRunOptions options = { STK_ARGV ("ASAN_OPTIONS=detect_leaks=0"),
                            .child_setup = forbid_processes_and_sockets };
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkRun) control = stk_test_run (&options, STK_ARGV ("sh", "-c", "(:); :"));
  g_autoptr (StkRun) run = NULL;

  stk_run_assert_status (control, 128 + SIGSYS);
  g_assert_no_errno (mkfifo (paths[0], 0600));
  g_assert_no_errno (mkfifo (paths[1], 0600));
  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_build_id (&stream, paths[0], "0123456789abcdef0123");
  add_build_id (&stream, paths[3], "0123456789abcdef4567");
  for (int i = 0; paths[i] != NULL; i++)
    {
      add_mapping (&stream, 1000, 10 + i, paths[i]);
      add_sample (&stream, 1, 2000, 10 + i, 1);
    }

  run = stk_test_run (&options,
                      STK_ARGV ("stoker", "report", "--view", "functions",
                                stk_test_write ("strange", stream.bytes->data, stream.bytes->len)));
  stk_run_assert_status (run, 0);
  stk_assert_contains (run->out, "fifo.so+0x");
  stk_assert_contains (run->out, "call_back");
}

static void
test_foreign (void)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) unnamed = NULL;
  g_autoptr (StkProfile) named = NULL;

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_mapping (&stream, 0, -1, "[kernel.kallsyms]_text");
  add_mapping (&stream, 0, 10, get_plugin ('b')->path);
  add_build_id (&stream, get_plugin ('b')->path, get_plugin ('a')->build_id);
  add_build_id (&stream, "[kernel.kallsyms]", "0123456789");
  begin_sample (&stream, 1, 1000, 10, 1);
  put_words (&stream, WORDS (6, PERF_CONTEXT_KERNEL, KERNEL_TEXT + 0x100, KERNEL_TEXT + 0x100,
                             PERF_CONTEXT_USER, BASE + get_plugin ('a')->call - 1,
                             BASE + get_plugin ('a')->call));
  end (&stream);

  unnamed = load_bytes (stream.bytes, NULL);
  g_assert_cmpint (sum_stacks (unnamed, "samples",
                               "libplugin-b.so+0x*;[kernel]+0x*;[kernel]+0xffffffff81000100"),
                   ==, 1);
  g_assert_true (has_notice (unnamed, "missing-binaries"));

  copy_plugin ('a', "foreign/library");
  stk_test_write (
      "foreign/kallsyms",
      "ffffffff81000000 T _text\nffffffff81000010 T caller\nffffffff81000100 T callee\n", -1);
  named = load_bytes (stream.bytes, stk_test_scratch ("foreign"));
  assert_stack (named, named->samples[0].stack,
                "plugin_a;call_back;plugin_a;call_back;caller;callee");
  g_assert_false (has_notice (named, "missing-binaries"));
}

static void
test_vmlinux (void)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_mapping (&stream, 0, -1, "[kernel.kallsyms]_text");
  add_build_id (&stream, "[kernel.kallsyms]", get_plugin ('a')->build_id);
  begin_sample (&stream, 1, 1000, 10, 1);
  put_words (&stream, WORDS (4, PERF_CONTEXT_KERNEL, KERNEL_TEXT + get_plugin ('a')->call - 1,
                             PERF_CONTEXT_USER, 0x1234));
  end (&stream);

  copy_plugin ('a', "kernel/vmlinux-6");
  profile = load_bytes (stream.bytes, stk_test_scratch ("kernel"));
  assert_stack (profile, profile->samples[0].stack, "0x1234;plugin_a;call_back");
}

static void
add_deferring_sample (Stream *self, guint64 time_ns, gint32 pid, guint64 cookie)
{
  begin_sample (self, 1, time_ns, pid, 1);
  put_words (self, WORDS (2, (guint64) -640, cookie));
  end (self);
}

/* Two samples share a chain. Another thread has the same cookie, and its chain never comes. */
static void
test_deferred_chains (void)
{
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  add_event (&stream, "cpu-clock", PERF_TYPE_SOFTWARE, 0);
  add_deferring_sample (&stream, 1000, 10, 7);
  add_deferring_sample (&stream, 1500, 11, 7);
  add_deferring_sample (&stream, 2000, 10, 7);
  begin (&stream, 22, PERF_RECORD_MISC_USER);
  put_words (&stream, WORDS (7, 2, 0x1234, 0x5679, (guint64) 10 << 32 | 10, 3000, 1));
  end (&stream);

  profile = load_bytes (stream.bytes, NULL);
  g_assert_cmpuint (profile->n_samples, ==, 3);
  g_assert_cmpint (sum_stacks (profile, STK_METRIC_SAMPLES, "0x5678;0x1234"), ==, 2);
  g_assert_cmpuint (profile->info.cut_stacks, ==, 1);
}

static void
test_no_period (void)
{
  const guint64 by_frequency = 1 << 10;
  g_auto (Stream) stream = make_stream (FALSE);
  g_autoptr (StkProfile) profile = NULL;

  begin (&stream, 64, 0);
  put (&stream, PERF_TYPE_SOFTWARE, 4);
  put (&stream, ATTRIBUTE_SIZE, 4);
  put_words (&stream, WORDS (0, 250, PERF_SAMPLE_IP, 0, by_frequency, 0, 0, 0, 0, 0, 0, 1));
  end (&stream);
  begin (&stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
  put (&stream, 0x1234, 8);
  end (&stream);

  profile = load_bytes (stream.bytes, NULL);
  g_assert_cmpint (sum_stacks (profile, STK_METRIC_CPU, "0x1234"), ==, 4000000);
}

void
add_perf_data_tests (void)
{
  g_test_add_data_func ("/perf-data/story", NULL, test_story);
  g_test_add_data_func ("/perf-data/story-big-endian", "", test_story);
  g_test_add_data_func ("/perf-data/compressed", NULL, test_compressed);
  g_test_add_data_func ("/perf-data/compressed-aligned", "", test_compressed);
  g_test_add_func ("/perf-data/cut-short", test_cut_short);
  g_test_add_func ("/perf-data/other-version", test_other_version);
  g_test_add_func ("/perf-data/hybrid-cores", test_hybrid_cores);
  g_test_add_func ("/perf-data/group", test_group);
  g_test_add_func ("/perf-data/strangers-paths", test_strangers_paths);
  g_test_add_func ("/perf-data/same-samples-as-text", test_same_samples_as_text);
  g_test_add_func ("/perf-data/deferred-chains", test_deferred_chains);
  g_test_add_func ("/perf-data/no-period", test_no_period);
  g_test_add_func ("/perf-data/foreign", test_foreign);
  g_test_add_func ("/perf-data/vmlinux", test_vmlinux);
}
