#include "foreign-writers.h"

#include <linux/perf_event.h>
#include <stdio.h>

#define MAX_DEPTH 64
#define PERIOD_US 1000
#define PERF_RECORD_HEADER_ATTR 64
#define MAPS "00100000-7fffffff r-xp 00000000 00:00 0 /nonexistent/generated\n"

static const StkSample *
get_end (const StkProfile *profile)
{
  return profile->samples + profile->n_samples;
}

static const char *
get_name (const StkProfile *profile, StkFrameId frame)
{
  return stk_profile_get_function_name (
      profile, profile->locations[profile->frames[frame].location].function);
}

static guint64
get_address (StkFrameId frame)
{
  return 0x100000 + (guint64) frame * 16;
}

/* Innermost first. */
static guint
list_addresses (const StkProfile *profile, StkStackId stack, guint64 *addresses)
{
  guint depth = 0;

  for (; stack != 0 && depth < MAX_DEPTH; stack = profile->stacks[stack].parent)
    addresses[depth++] = get_address (profile->stacks[stack].frame);
  return depth;
}

static const char *
separate (gboolean is_first)
{
  return is_first ? "" : ",";
}

static void
print_perf_data (const StkProfile *profile)
{
  struct perf_event_attr event = {
    .type = PERF_TYPE_SOFTWARE,
    .size = sizeof event,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = (guint64) PERIOD_US * 1000,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
  };
  struct perf_event_header header = { PERF_RECORD_HEADER_ATTR, 0, sizeof header + sizeof event };

  fwrite ("PERFILE2", 8, 1, stdout);
  fwrite (&(guint64){ 16 }, 8, 1, stdout);
  fwrite (&header, sizeof header, 1, stdout);
  fwrite (&event, sizeof event, 1, stdout);
  for (const StkSample *sample = profile->samples; sample < get_end (profile); sample++)
    {
      struct
      {
        struct perf_event_header header;
        guint32 pid, tid;
        guint64 time_ns, depth, context, addresses[MAX_DEPTH];
      } record = { { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER },
                   1,
                   sample->thread,
                   sample->time_ns + 1,
                   .context = PERF_CONTEXT_USER };
      guint depth = list_addresses (profile, sample->stack, record.addresses);

      record.depth = depth + 1;
      record.header.size = sizeof record - (MAX_DEPTH - depth) * sizeof (guint64);
      fwrite (&record, record.header.size, 1, stdout);
    }
}

static void
print_perf_script (const StkProfile *profile)
{
  for (const StkSample *sample = profile->samples; sample < get_end (profile); sample++)
    {
      printf ("worker 1/%u %.6f: 1000000 cpu-clock:\n", sample->thread,
              (double) sample->time_ns / 1e9);
      for (StkStackId stack = sample->stack; stack != 0; stack = profile->stacks[stack].parent)
        printf ("\t%" G_GINT64_MODIFIER "x %s+0x1 (/generated)\n",
                get_address (profile->stacks[stack].frame),
                get_name (profile, profile->stacks[stack].frame));
      putchar ('\n');
    }
}

static void
print_gperftools_cpu (const StkProfile *profile)
{
  fwrite ((guint64[]){ 0, 3, 0, PERIOD_US, 0 }, 8, 5, stdout);
  for (const StkSample *sample = profile->samples; sample < get_end (profile); sample++)
    {
      guint64 words[2 + MAX_DEPTH] = { 1 };

      words[1] = list_addresses (profile, sample->stack, words + 2);
      fwrite (words, 8, 2 + words[1], stdout);
    }
  fwrite ((guint64[]){ 0, 1, 0 }, 8, 3, stdout);
  fputs (MAPS, stdout);
}

static void
print_gperftools_heap (const StkProfile *profile)
{
  printf ("heap profile: %1$u: %1$u [%1$u: %1$u] @ heapprofile\n", profile->n_samples);
  for (const StkSample *sample = profile->samples; sample < get_end (profile); sample++)
    {
      guint64 addresses[MAX_DEPTH];
      guint depth = list_addresses (profile, sample->stack, addresses);

      fputs ("1: 1 [1: 1] @", stdout);
      for (guint i = 0; i < depth; i++)
        printf (" 0x%" G_GINT64_MODIFIER "x", addresses[i]);
      putchar ('\n');
    }
  fputs ("\nMAPPED_LIBRARIES:\n" MAPS, stdout);
}

static void
print_heaptrack (const StkProfile *profile)
{
  fputs ("v 10100 2\ns /generated\n", stdout);
  for (StkFrameId frame = 1; frame < profile->n_frames; frame++)
    printf ("s %s\ni %" G_GINT64_MODIFIER "x 1 %x\n", get_name (profile, frame),
            get_address (frame), frame + 1);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    printf ("t %x %x\na 1 %x\n", profile->stacks[stack].frame, profile->stacks[stack].parent,
            stack);
  for (guint32 i = 0; i < profile->n_samples; i++)
    {
      printf ("+ %x\n", profile->samples[i].stack - 1);
      if (i % 8 != 0)
        printf ("- %x\n", profile->samples[i - 1].stack - 1);
      if (i % 10000 == 0)
        printf ("c %x\n", i / 1000);
    }
  printf ("# strings: %u\n# ips: %u\n", profile->n_frames, profile->n_frames - 1);
}

static void
print_gecko (const StkProfile *profile)
{
  fputs ("{\"meta\":{\"version\":27,\"startTime\":0},\"libs\":[],\"threads\":[{\"name\":\"worker\","
         "\"stringTable\":[\"\"",
         stdout);
  for (StkFrameId frame = 1; frame < profile->n_frames; frame++)
    printf (",\"%s\"", get_name (profile, frame));
  fputs ("],\"frameTable\":{\"schema\":{\"location\":0},\"data\":[[0]", stdout);
  for (StkFrameId frame = 1; frame < profile->n_frames; frame++)
    printf (",[%u]", frame);
  fputs ("]},\"stackTable\":{\"schema\":{\"frame\":0,\"prefix\":1},\"data\":[[0,null]", stdout);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    printf (",[%u,%u]", profile->stacks[stack].frame, profile->stacks[stack].parent);
  fputs ("]},\"samples\":{\"schema\":{\"time\":0,\"stack\":1},\"data\":[", stdout);
  for (guint32 i = 0; i < profile->n_samples; i++)
    printf ("%s[%u,%u]", separate (i == 0), i, profile->samples[i].stack);
  fputs ("]}}]}\n", stdout);
}

static void
print_cpuprofile (const StkProfile *profile)
{
  fputs ("{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"}}", stdout);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    printf (",{\"id\":%u,\"parent\":%u,\"callFrame\":{\"functionName\":\"%s\"}}", stack + 1,
            profile->stacks[stack].parent + 1, get_name (profile, profile->stacks[stack].frame));
  fputs ("],\"startTime\":0,\"samples\":[", stdout);
  for (guint32 i = 0; i < profile->n_samples; i++)
    printf ("%s%u", separate (i == 0), profile->samples[i].stack + 1);
  fputs ("],\"timeDeltas\":[", stdout);
  for (guint32 i = 0; i < profile->n_samples; i++)
    printf ("%s%d", separate (i == 0), PERIOD_US);
  printf ("],\"endTime\":%" G_GINT64_FORMAT "}\n", ((gint64) profile->n_samples + 1) * PERIOD_US);
}

static void
print_heapprofile (const StkProfile *profile)
{
  g_autofree guint32 *sizes = g_new0 (guint32, profile->n_stacks);
  g_autofree StkStackId *first_child = g_new0 (StkStackId, profile->n_stacks);
  g_autofree StkStackId *next_sibling = g_new0 (StkStackId, profile->n_stacks);
  StkStackId stack = 0;

  for (guint32 i = 0; i < profile->n_samples; i++)
    sizes[profile->samples[i].stack]++;
  for (StkStackId id = profile->n_stacks - 1; id > 0; id--)
    {
      next_sibling[id] = first_child[profile->stacks[id].parent];
      first_child[profile->stacks[id].parent] = id;
    }

  fputs ("{\"head\":{\"callFrame\":{\"functionName\":\"(root)\"},\"selfSize\":0,\"children\":[",
         stdout);
  while (stack != 0 || first_child[0] != 0)
    {
      StkStackId child = first_child[stack];

      if (child != 0)
        {
          first_child[stack] = next_sibling[child];
          printf ("{\"callFrame\":{\"functionName\":\"%s\"},\"selfSize\":%u,\"children\":[",
                  get_name (profile, profile->stacks[child].frame), sizes[child]);
        }
      else
        printf ("]}%s", separate (next_sibling[stack] == 0));
      stack = child != 0 ? child : profile->stacks[stack].parent;
    }
  fputs ("]}}\n", stdout);
}

static void
print_trace_events (const StkProfile *profile)
{
  fputs ("{\"traceEvents\":[", stdout);
  for (guint32 i = 0; i < profile->n_samples; i++)
    printf ("%s{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"ts\":%" G_GINT64_FORMAT
            ",\"dur\":1,\"name\":\"%s\"}",
            separate (i == 0), profile->samples[i].thread, profile->samples[i].time_ns / 1000,
            get_name (profile, profile->stacks[profile->samples[i].stack].frame));
  fputs ("]}\n", stdout);
}

gboolean
print_foreign_format (const StkProfile *profile, const char *name)
{
  static const struct
  {
    const char *name;
    void (*print) (const StkProfile *profile);
  } formats[] = {
    { "perf-data", print_perf_data },           { "perf-script", print_perf_script },
    { "gperftools-cpu", print_gperftools_cpu }, { "gperftools-heap", print_gperftools_heap },
    { "heaptrack", print_heaptrack },           { "gecko", print_gecko },
    { "cpuprofile", print_cpuprofile },         { "heapprofile", print_heapprofile },
    { "trace-events", print_trace_events },
  };

  for (guint i = 0; i < G_N_ELEMENTS (formats); i++)
    if (g_str_equal (formats[i].name, name))
      {
        formats[i].print (profile);
        return TRUE;
      }
  return FALSE;
}
