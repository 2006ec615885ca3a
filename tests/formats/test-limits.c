/* Files beyond a limit get a clear refusal, and awkward ones within the limits open, both in little
 * memory. A reader whose work grew with the square of these inputs would not end in time.
 */
#include <sys/resource.h>
#include <zstd.h>

#include "capture/layout.h"
#include "formats/io/load-limits.h"
#include "formats/profiles.h"

#define MIB (1U << 20)
#define DEEP (STK_LIMIT_STACK_DEPTH + 1)

/* Text that may hold NULs, @count times over. "%" is its number, and apostrophes are quotes. */
typedef struct
{
  const char *text;
  gsize size;
  guint64 count;
} Piece;

#define TIMES(count, text)                                                                         \
  {                                                                                                \
    text, sizeof (text) - 1, count                                                                 \
  }
#define ONCE(text) TIMES (1, text)

typedef enum
{
  PLAIN,
  ZSTD,       /* so that it can be huge */
  CHUNKS,     /* records of a capture */
  PERF_ZSTD,  /* perf's compressed records */
  SYSCAP_GZIP /* a file embedded in a Sysprof capture */
} Packing;

typedef struct
{
  const char *name;
  const char *refusal; /* NULL if it opens */
  Packing packing;
  Piece pieces[6];
  guint mebibytes; /* of address space; 0 for 400 */
} Case;

#define SPACES                                                                                     \
  "                                                                                          "
#define ZEROS8 "\0\0\0\0\0\0\0\0"
#define ZEROS32 ZEROS8 ZEROS8 ZEROS8 ZEROS8
#define PPROF_HEAD "\x0a\x04\x08\x01\x10\x01\x32\x00\x32\x01x"
#define PERF_HEAD "PERFILE2\x10\0\0\0\0\0\0\0\x40\0\0\0\0\0\x48\0" ZEROS32 ZEROS32
#define FIREFOX_HEAD "{'meta': {'preprocessedProfileVersion': 60}, 'shared': {'stringArray': ['"
#define FIREFOX_FRAMES "'], 'funcTable': {'name': [0]}, 'stackTable': {}, 'frameTable': {"

static const Case cases[] = {
  { "depth/folded", "deeper", PLAIN, { TIMES (DEEP, "f;"), ONCE ("f 1\n") } },
  { "depth/perf-script", "deeper", ZSTD, { ONCE ("a 1 1.0: 1 e:\n"), TIMES (DEEP, "1 f (a)\n") } },
  { "depth/speedscope",
    "deeper",
    ZSTD,
    { ONCE ("{'profiles': [{'samples': [[0"), TIMES (DEEP, ",0"), ONCE ("]]}]}") } },
  { "depth/pprof",
    "deeper",
    ZSTD,
    { ONCE (PPROF_HEAD "\x12\x85\x80\x80\x20\x0a\x80\x80\x80\x20"), TIMES (64 * MIB, "\x01") } },
  { "depth/gperftools",
    "deeper",
    ZSTD,
    { ONCE ("heap profile: 1: 1 [1: 1] @ heap\n1: 1 [1: 1] @"), TIMES (16 * MIB, " 1"),
      ONCE ("\n") } },
  { "depth/firefox",
    "deeper",
    PLAIN,
    { ONCE (FIREFOX_HEAD "f'], 'funcTable': {'name': [0]}, 'frameTable': {'func': [0]},"
                         "'stackTable': {'frame': [0"),
      TIMES (DEEP, ",0"), ONCE ("], 'prefixOffset': [0"), TIMES (DEEP, ",1"), ONCE ("]}}}") } },

  { "inlines/folded",
    "inlined deeper",
    PLAIN,
    { ONCE ("f"), TIMES (1025, ";g_[i]"), ONCE (" 1\n") } },
  { "inlines/most", NULL, PLAIN, { ONCE ("f"), TIMES (1024, ";g_[i]"), ONCE (" 1\n") } },
  { "inlines/heaptrack",
    "inlined deeper",
    ZSTD,
    { ONCE ("v 10400 2\ns f\ni 1 1"), TIMES (4 * MIB, " 1 1 1"), ONCE ("\n") } },
  { "inlines/pprof",
    "inlined deeper",
    ZSTD,
    { ONCE (PPROF_HEAD "\x22\x80\x80\x80\x20"), TIMES (32 * MIB, "\x22\0") } },

  { "name/folded", "name in it is longer", ZSTD, { TIMES (32 * MIB, "\x01"), ONCE (";f 1\n") } },
  { "name/longest", NULL, PLAIN, { TIMES (STK_MAX_TEXT_SIZE, "f"), ONCE (";f 1\n") } },
  { "name/json",
    "name in it is longer",
    ZSTD,
    { ONCE ("[{'ph': 'X', 'name': '"), TIMES (5 * MIB, "f"), ONCE ("'}]") } },
  { "line", "Line 2", ZSTD, { ONCE ("main;leaf 1\n"), TIMES (10000ULL * MIB, "x") }, 1000 },
  { "nesting", "nested", PLAIN, { ONCE ("{'traceEvents': "), TIMES (STK_LIMIT_JSON_DEPTH, "[") } },
  { "metrics", "more metrics", PLAIN, { TIMES (STK_LIMIT_METRICS + 1, "a 1 1.0: 1 e%:\n") } },

  { "suppressions",
    "more leak suppressions",
    PLAIN,
    { ONCE ("v 10400 3\n"), TIMES (STK_LIMIT_SUPPRESSIONS + 1, "S leak:f%\n") } },

  { "expansion/zstd",
    "unpack it first",
    ZSTD,
    { ONCE ("a;b 1\n"), TIMES (100 * MIB, "#" SPACES "\n") } },
  { "expansion/long-name",
    "which no real ones do",
    PLAIN,
    { ONCE (FIREFOX_HEAD), TIMES (100000, "f"), ONCE (FIREFOX_FRAMES "'func': [0"),
      TIMES (50000, ",0"), ONCE ("]}}}") } },
  /* A record of 8,192 samples that are all zeros, and one that edits as many modules. */
  { "memory/capture", "memory", CHUNKS, { TIMES (1000ULL * MIB / 4, "\x0d\x02\x80\x40") } },
  { "expansion/capture", "which no real ones do", CHUNKS, { TIMES (MIB, "\x40\x03\x01\x80\x40") } },
  { "memory/deep-stack", "more memory", PLAIN, { TIMES (DEEP - 2, "f;"), ONCE ("f 1\n") }, 150 },
  { "memory/json",
    "more memory",
    ZSTD,
    { ONCE ("{'timeDeltas': ["), TIMES (100 * MIB, "[],") },
    150 },
  { "memory/json-numbers",
    "more memory",
    ZSTD,
    { ONCE ("{'timeDeltas': ["), TIMES (4 * MIB, "0,"), ONCE ("[]]}") },
    200 },
  { "memory/perf-data",
    "more memory",
    PERF_ZSTD,
    { TIMES (100 * MIB, "\x09\0\0\0\0\0\x08\0") },
    150 },
  { "memory/syscap", "more memory", SYSCAP_GZIP, { TIMES (100 * MIB, "1 T f\n") }, 150 },
  { "memory/zstd-window",
    "more memory",
    PLAIN,
    { ONCE ("\x28\xb5\x2f\xfd\0\xa8\x08\0\0a" ZEROS32) } },

  { "growth/wide-object",
    NULL,
    PLAIN,
    { ONCE (FIREFOX_HEAD "f" FIREFOX_FRAMES), TIMES (100000, "'f%': 0,"), ONCE ("'func': [0"),
      TIMES (100000, ",0"), ONCE ("]}}}") } },
};

static void
spell (GString *text, const Piece *piece, guint64 number, Packing packing)
{
  gboolean is_text = memchr (piece->text, '\0', piece->size) == NULL && packing <= ZSTD;

  for (const char *c = piece->text; c < piece->text + piece->size; c++)
    if (is_text && *c == '%')
      g_string_append_printf (text, "%" G_GUINT64_FORMAT, number);
    else
      g_string_append_c (text, is_text && *c == '\'' ? '"' : *c);
}

static GString *
wrap_as_syscap_chunk (const GString *text)
{
  g_autoptr (GBytes) plain = g_bytes_new_static (text->str, text->len);
  g_autoptr (GBytes) packed = gzip (plain);
  guint16 size = g_bytes_get_size (packed), frame_size = 284 + size;
  char head[284] = { [16] = 13, [28] = '/' };

  memcpy (head, &frame_size, sizeof frame_size);
  memcpy (head + 26, &size, sizeof size);
  g_strlcpy (head + 28, "/proc/kallsyms.gz", 256);
  return g_string_append_len (g_string_new_len (head, sizeof head), g_bytes_get_data (packed, NULL),
                              size);
}

static GString *
pack (const GString *text, Packing packing)
{
  gsize head_size = packing == CHUNKS ? sizeof (StkChunkHeader) : packing == PERF_ZSTD ? 8 : 0;
  GString *packed;
  gsize size;

  if (packing == PLAIN)
    return g_string_new_len (text->str, (gssize) text->len);
  if (packing == SYSCAP_GZIP)
    return wrap_as_syscap_chunk (text);

  packed = g_string_set_size (g_string_new (NULL), 4096);
  size = ZSTD_compress (packed->str + head_size, packed->len - head_size, text->str, text->len, 1);
  g_assert_false (ZSTD_isError (size));
  g_string_set_size (packed, head_size + size);
  if (packing == PERF_ZSTD)
    memcpy (packed->str, (guint16[]){ 81, 0, 0, packed->len }, head_size);
  if (packing == CHUNKS)
    {
      StkChunkHeader *header = (StkChunkHeader *) packed->str;

      *header = (StkChunkHeader){ 0, size, text->len };
      header->checksum = stk_chunk_compute_checksum ((guint8 *) header, packed->len);
    }
  return packed;
}

/* Whole mebibytes are packed once, and repeated. */
static void
append_piece (GString *file, const Piece *piece, Packing packing)
{
  guint64 n_in_block = packing == PLAIN ? piece->count : MIN (piece->count, MIB / piece->size);
  gboolean is_numbered = strchr (piece->text, '%') != NULL;

  for (guint64 n_left = piece->count; n_left > 0; n_in_block = n_left)
    {
      g_autoptr (GString) text = g_string_new (NULL);
      g_autoptr (GString) block = NULL;

      for (guint64 i = 0; i < (is_numbered ? n_in_block : 1); i++)
        spell (text, piece, i, packing);
      while (text->len < n_in_block * piece->size && !is_numbered)
        g_string_append_len (text, text->str,
                             (gssize) MIN (text->len, n_in_block * piece->size - text->len));
      block = pack (text, packing);
      for (; n_left >= n_in_block; n_left -= n_in_block)
        g_string_append_len (file, block->str, (gssize) block->len);
    }
}

static const char *
write_case (const Case *self)
{
  static const char syscap_head[256] = "\x5e\x97\xca\xfd\x01\x01";
  g_autoptr (GString) file = g_string_new (NULL);

  if (self->packing == CHUNKS)
    g_string_append_len (file, STK_CAPTURE_MAGIC "\1\0\0\0", STK_CAPTURE_HEADER_SIZE);
  else if (self->packing == PERF_ZSTD)
    g_string_append_len (file, PERF_HEAD, sizeof PERF_HEAD - 1);
  else if (self->packing == SYSCAP_GZIP)
    g_string_append_len (file, syscap_head, sizeof syscap_head);
  for (const Piece *piece = self->pieces; piece->text != NULL; piece++)
    append_piece (file, piece, self->packing);
  return stk_test_write ("case", file->str, (gssize) file->len);
}

/* AddressSanitizer cannot start under a limit of address space. */
#ifdef __SANITIZE_ADDRESS__
#define CAN_LIMIT_MEMORY FALSE
#else
#define CAN_LIMIT_MEMORY TRUE
#endif

static void
limit_memory (gpointer mebibytes)
{
  rlim_t size = (rlim_t) GPOINTER_TO_UINT (mebibytes) * MIB;

  if (CAN_LIMIT_MEMORY)
    setrlimit (RLIMIT_AS, &(struct rlimit){ size, size });
}

/* A sanitized build takes long over the others, which "-m thorough" adds. */
static gboolean
is_wanted (const Case *self)
{
  return CAN_LIMIT_MEMORY
         || g_strv_contains (
             STK_ARGV ("depth/folded", "inlines/folded", "line", "nesting", "metrics"), self->name)
         || (g_test_thorough () && !g_str_has_prefix (self->name, "memory/"));
}

static StkRun *
run_within (guint mebibytes, const char *const *argv)
{
  return stk_test_run (&(StkRunOptions){ .child_setup = limit_memory,
                                         .child_setup_data = GUINT_TO_POINTER (mebibytes) },
                       argv);
}

static void
test_cases (void)
{
  for (const Case *self = cases; self < cases + G_N_ELEMENTS (cases); self++)
    {
      g_autoptr (StkRun) run = NULL;

      if (!is_wanted (self))
        continue;
      g_test_message ("%s", self->name);
      run = run_within (self->mebibytes != 0 ? self->mebibytes : 400,
                        STK_ARGV ("stoker", "report", write_case (self)));
      stk_run_assert_status (run, self->refusal != NULL);
      if (self->refusal != NULL)
        {
          stk_assert_contains (run->err, self->refusal);
          g_assert_cmpstr (strchr (run->err, '\n'), ==, "\n");
        }
    }
}

/* One line of 300 MB. */
static void
test_long_name_at_every_depth (void)
{
  static const Case recursion = {
    .pieces = { ONCE ("{'shared': {'frames': [{'name': '"), TIMES (100000, "f"),
                ONCE ("'}]}, 'profiles': [{'type': 'sampled', 'weights': [1], 'samples': [[0"),
                TIMES (3000, ",0"), ONCE ("]]}]}") }
  };
  g_autoptr (StkRun) run = NULL;

  run = run_within (200, STK_ARGV ("stoker", "export", write_case (&recursion), "--format",
                                   "folded", "-o", "/dev/null"));
  stk_run_assert_status (run, 0);
}

void
add_limit_tests (void)
{
  g_test_add_func ("/limits/cases", test_cases);
  g_test_add_func ("/limits/long-name-at-every-depth", test_long_name_at_every_depth);
}
