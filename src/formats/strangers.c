#include "config.h"

#include "formats/strangers.h"

#include <glib/gi18n.h>

#include "formats/io/protobuf.h"

#define SEARCHED_SIZE 4096
#define N_SAMPLED_LINES 32

#define STARTS(mark) 0, mark, sizeof (mark) - 1
#define AT(offset, mark) offset, mark, sizeof (mark) - 1
#define HOLDS(mark) -1, mark, sizeof (mark) - 1

static const struct
{
  gssize offset;
  const char *mark;
  gsize size;
  const char *message;
} strangers[] = {
  { STARTS ("\177ELF"),
    N_ ("It is a program, not a profile; record it with “stoker record -- PROGRAM”") },
  { STARTS ("#!"),
    N_ ("It is a script, not a profile; record it with “stoker record -- PROGRAM”") },
  { STARTS ("\3757zXZ"), N_ ("It is compressed with xz; unpack it first") },
  { STARTS ("BZh"), N_ ("It is compressed with bzip2; unpack it first") },
  { STARTS ("\4\"M\30"), N_ ("It is compressed with lz4; unpack it first") },
  { STARTS ("PK\3\4"), N_ ("It is a zip archive; unpack it first") },
  { STARTS ("7z\274\257"), N_ ("It is a 7z archive; unpack it first") },
  { AT (257, "ustar"),
    N_ ("It is a tar archive; unpack it with “tar xf” and open the profile in it") },
  { STARTS ("<?xml"),
    N_ ("It is XML or a picture, not a profile; open the file that it was made from") },
  { STARTS ("<svg"),
    N_ ("It is XML or a picture, not a profile; open the file that it was made from") },
  { STARTS ("<!DOCTYPE"), N_ ("It is a web page; open the profile that it was made from") },

  { STARTS ("gmon"),
    N_ ("It is gprof's gmon.out; record the program with “stoker record”, or with Callgrind") },
  { STARTS ("\201rforpl\377"),
    N_ ("It is LLVM's block counts, which have no stacks; read it with llvm-profdata") },
  { STARTS ("adcg"), N_ ("It is GCC's block counts, which have no stacks; read it with gcov") },
  { HOLDS ("\"dhatFileVersion\""),
    N_ ("It is a DHAT profile; open it in dh_view.html, or use Massif or --xtree-memory=full") },
  { STARTS ("\27\10Dtracing"),
    N_ ("It is a trace-cmd recording; record with “perf record -g” instead") },
  { STARTS ("# tracer:"), N_ ("It is ftrace text; record with “perf record -g” instead") },
  { STARTS ("SIMPLEPERF"),
    N_ ("It is a simpleperf report; convert its perf.data with pprof_proto_generator.py") },
  { STARTS ("*version"),
    N_ ("It is an Android method trace; open it in the Firefox Profiler and save it from there") },
  { STARTS ("SLOW"),
    N_ ("It is an Android method trace; open it in the Firefox Profiler and save it from there") },
  { STARTS ("tlZ\4"),
    N_ ("It is a Tracy capture; open it in Tracy, or record with “stoker record”") },
  { STARTS ("tZst"),
    N_ ("It is a Tracy capture; open it in Tracy, or record with “stoker record”") },
  { STARTS ("tr\375P"),
    N_ ("It is a Tracy capture; open it in Tracy, or record with “stoker record”") },
  { HOLDS ("BeginHeader"),
    N_ ("It is an xperf dump; convert it with xperf_to_collapsedstacks.py") },
  { HOLDS ("Call graph:"),
    N_ ("It is a report of macOS's sample; convert it with stackcollapse-sample.awk") },
  { HOLDS ("Hertz of "),
    N_ ("It is the output of BCC's profile; run that with -f for folded stacks") },
  { STARTS ("Tracing off-CPU time"),
    N_ ("It is the output of BCC's offcputime; run that with -f for folded stacks") },
  { HOLDS ("{\"type\": \"attached_probes\""),
    N_ ("It is bpftrace's JSON; run bpftrace without “-f json”") },
  { STARTS ("--- symbol"), N_ ("It is the output of “jeprof --raw” or “pprof --raw”; open the "
                               "profile that it was made from") },

  { STARTS ("go 1."), N_ ("It is a Go execution trace; convert it with “go tool trace "
                          "-pprof=sync”, or net, syscall or sched") },
  { STARTS ("{\"snapshot\""),
    N_ ("It is a V8 heap snapshot, which has no stacks; use --heap-prof") },
  { STARTS ("v8-version,"), N_ ("It is the log of “node --prof”; use --cpu-prof instead") },
  { STARTS ("memray\0"), N_ ("It is a Memray capture; convert it with “memray transform "
                             "speedscope”, or record with “stoker record”") },
  { STARTS ("MOJ"), N_ ("It is Austin's binary output; convert it with mojo2austin") },
  { HOLDS ("\"frame_records\""),
    N_ ("It is a pyinstrument session; convert it with “pyinstrument --load FILE -r speedscope”") },
  { HOLDS ("\"root_frame\""), N_ ("It is pyinstrument's JSON; run that with “-r speedscope”") },
  { HOLDS ("\"elapsed_time_sec\""), N_ ("It is a Scalene profile; profile with “python -m cProfile "
                                        "-o FILE” or “stoker record” instead") },
  { STARTS ("\4\10{"), N_ ("It is a StackProf dump; convert it with “stackprof --stackcollapse”") },
  { HOLDS ("\"missed_samples\""),
    N_ ("It is a StackProf dump; convert it with “stackprof --stackcollapse”") },
  { STARTS ("rbspy"),
    N_ ("It is rbspy's raw data; convert it with “rbspy report --format speedscope”") },
  { STARTS ("NYTProf "),
    N_ ("It is a Devel::NYTProf profile; convert it with nytprofcg or nytprofcalls") },
  { STARTS ("Nettrace"),
    N_ ("It is a .NET trace; convert it with “dotnet-trace convert --format speedscope”") },
  { STARTS ("JAVA PROFILE"),
    N_ ("It is a Java heap dump; make a flight recording with -XX:StartFlightRecording instead") },
  { HOLDS ("Full thread dump"),
    N_ ("It is a Java thread dump; convert it with stackcollapse-jstack.pl") },
  { HOLDS ("Time and Allocation Profiling Report"),
    N_ ("It is a GHC profile; convert it with ghc-prof-flamegraph, or with speedscope from “+RTS "
        "-pj”") },
  { HOLDS ("\"cost_centres\""),
    N_ ("It is GHC's JSON profile; open it in speedscope and export it from there") },
  { STARTS ("JOB \""), N_ ("It is a GHC heap profile, which has no stacks; read it with hp2ps") },
  { STARTS ("hdrb"), N_ ("It is a GHC event log; convert it with hs-speedscope") },
  { STARTS ("TRACE START"), N_ ("It is an Xdebug trace; use xdebug.mode=profile instead") },
  { HOLDS ("\nTRACE START"), N_ ("It is an Xdebug trace; use xdebug.mode=profile instead") },

  { HOLDS ("# Overhead"), N_ ("It is the text of “perf report”; open perf.data itself") },
  { HOLDS ("# Children"), N_ ("It is the text of “perf report”; open perf.data itself") },
  { HOLDS ("Performance counter stats"),
    N_ ("It is the text of “perf stat”, which has no stacks; use “perf record -g”") },
  { HOLDS ("Profile data file '"),
    N_ ("It is the text of callgrind_annotate; open the callgrind.out file itself") },
  { HOLDS ("Events recorded:"),
    N_ ("It is the text of cg_annotate; open the cachegrind.out file itself") },
  { HOLDS ("Massif arguments:"),
    N_ ("It is the text of ms_print; open the massif.out file itself") },
  { HOLDS ("Flat profile:"),
    N_ ("It is the text of gprof; record the program with “stoker record”, or with Callgrind") },
  { HOLDS (" function calls "),
    N_ ("It is the text of Python's pstats; save the profile with “python -m cProfile -o FILE”") },
  { HOLDS ("Showing nodes accounting"),
    N_ ("It is the text of pprof; open the profile that it was made from") },
  { STARTS ("PeriodType:"),
    N_ ("It is the text of pprof; open the profile that it was made from") },
  { HOLDS ("\n  startTime = "), N_ ("It is the text of “jfr print”; open the .jfr file itself") },
  { HOLDS ("\"recording\": {"), N_ ("It is the text of “jfr print”; open the .jfr file itself") },
  { HOLDS ("reading file \""),
    N_ ("It is the text of heaptrack_print; open the heaptrack file itself") },
};

/* It has no magic, but is protocol buffers in which every field is the first. */
static gboolean
is_perfetto_trace (const StkHead *head)
{
  StkCursor cursor = stk_cursor_make (head->bytes, head->size, 0);
  guint n_packets = 0;
  StkProtoNumbers numbers;
  StkProtoField field;

  for (; stk_proto_next (&cursor, &field); n_packets++)
    if (field.number != 1 || !field.has_body || !stk_proto_read_numbers (field.body, &numbers))
      return FALSE;
  return n_packets > 2 && !(cursor.overrun && head->is_whole);
}

const char *
stk_describe_stranger (const StkHead *head)
{
  const guint8 *bytes = head->bytes;

  if (stk_str_is_empty (
          stk_str_strip ((StkStr){ (const char *) bytes, (const char *) bytes + head->size })))
    return _ ("The file is empty");
  for (guint i = 0; i < G_N_ELEMENTS (strangers); i++)
    {
      gsize start = MAX (strangers[i].offset, 0);
      gsize end =
          MIN (strangers[i].offset < 0 ? SEARCHED_SIZE : start + strangers[i].size, head->size);

      if (start < end
          && memmem (bytes + start, end - start, strangers[i].mark, strangers[i].size) != NULL)
        return _ (strangers[i].message);
    }
  if (is_perfetto_trace (head))
    return _ ("It is a Perfetto trace; convert it with “traceconv json” or “traceconv profile”");
  if (head->size >= 4 && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3] && !bytes[0] != !bytes[1])
    return _ ("It looks like UTF-16 without a byte-order mark; save it as UTF-8");
  return NULL;
}

/* A time of day, a colour, a container's name, a level, or the mark of a quotation or a diff. */
#define LOG_PREFIX                                                                                 \
  "^(?:(?:\\[?(?:[A-Z][a-z]{2} +\\d+ |[\\d/ -]{0,11})|[^;]*\\dT)"                                  \
  "\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d+)?(?:Z|[+-]\\d\\d:?\\d\\d)?[\\]:]?\\s"                           \
  "|\\[ *\\d+\\.\\d+\\] |\\x1b\\[|[\\w.-]+ +\\| |\\[?(?:INFO|DEBUG|WARN|stdout)\\]?:? |[>+] )"

/* With "-F tod" its lines start with a date and a time of their own. */
static gboolean
is_like_perf_script (StkStr line)
{
  return stk_str_has_suffix (line, ":") || stk_str_has_suffix (line, ")")
         || (stk_str_contains (line, "     ")
             && stk_str_length (stk_str_take_word (&line)) == strlen ("2000-01-01"));
}

const char *
stk_describe_spoiled_text (const StkHead *head)
{
  StkStr text = { (const char *) head->bytes, (const char *) head->bytes + head->size };
  StkStr lines = stk_head_get_lines (head), line;
  g_autoptr (GRegex) prefix = NULL;
  guint n_lines = 0, n_prefixed = 0;

  if (stk_str_find (text, '\0') != NULL)
    return NULL;
  if (stk_str_find (text, '\n') == NULL && stk_str_find (stk_str_strip (text), '\r') != NULL)
    return _ ("Its lines end in a carriage return alone; convert it with “tr '\\r' '\\n'”");

  prefix = g_regex_new (LOG_PREFIX, G_REGEX_RAW, 0, NULL);
  for (; n_lines < N_SAMPLED_LINES && stk_str_take_content_line (&lines, &line); n_lines++)
    n_prefixed += !is_like_perf_script (line)
                  && g_regex_match_full (prefix, line.start, MIN (stk_str_length (line), 80), 0, 0,
                                         NULL, NULL);
  if (n_prefixed > n_lines / 2)
    return _ ("Its lines start with a log's prefix, such as a time; if they hold a profile, cut "
              "that off");
  return NULL;
}
