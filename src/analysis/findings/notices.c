#include "analysis/findings/notices.h"

#define CPU (1U << STK_TOPIC_CPU)
#define WAITING (1U << STK_TOPIC_WAITING)
#define MEMORY (1U << STK_TOPIC_MEMORY | 1U << STK_TOPIC_CROSS_THREAD)
#define LOCKS (1U << STK_TOPIC_LOCKS)
/* Wall-clock time is a topic of waiting, and includes the CPU samples. */
#define SAMPLES (CPU | WAITING)
/* What the agent records: heap and locks, and without perf the samples too. */
#define AGENT (1U << 31)

static const struct
{
  const char *kind;
  StkTopics topics;
} kinds[] = {
  { "agent-damaged", AGENT },
  { "agent-losses", AGENT },
  { "agent-silent", AGENT },
  { "agent-unreachable", AGENT },
  { "attached", MEMORY },
  { "cpu-added", SAMPLES },
  { "cut-stacks", SAMPLES },
  { "daemon", 0 },
  { "few-samples", CPU },
  { "foreign-program", AGENT },
  { "frequency-limited", 0 },
  { "kept", MEMORY },
  { "kernel-locks-lost", LOCKS },
  { "kernel-time", CPU },
  { "leaks-not-checked", MEMORY },
  { "little-memory", AGENT },
  { "lock-overflow", LOCKS },
  { "lost-samples", SAMPLES },
  { "marks-shortened", 0 },
  { "needs-launch", MEMORY | LOCKS },
  { "newer-capture", 0 },
  { "no-agent", AGENT },
  { "no-kernel-locks", LOCKS },
  { "no-perf", CPU },
  { "no-wait-stacks", WAITING },
  { "no-wall", WAITING },
  { "other-user", AGENT },
  { "output-shortened", 0 },
  { "own-allocator", MEMORY },
  { "raw-exec", AGENT },
  { "recorder-behind", SAMPLES },
  { "recorder-stalled", AGENT },
  { "renumbered", 0 },
  { "ring-overflow", SAMPLES },
  { "sampled-heap", MEMORY },
  { "sampler-blocked", SAMPLES },
  { "sampler-no-timer", SAMPLES },
  { "sampler-old-kernel", SAMPLES },
  { "sampler-sandboxed", SAMPLES },
  { "sandboxed-program", AGENT },
  { "sanitized-program", AGENT },
  { "setuid-program", AGENT },
  { "short-of-cpus", WAITING | LOCKS },
  { "small-buffers", SAMPLES },
  { "static-program", AGENT },
  { "thinned", 0 },
  { "thinned-kernel", CPU },
  { "trimmed-heap", MEMORY },
  { "unknown-runtime", 0 },
  { "unsampled-threads", SAMPLES },
};

static gboolean
lacks_perf (const StkProfile *profile)
{
  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], "no-perf"))
      return TRUE;
  return FALSE;
}

StkTopics
stk_notice_get_topics (const StkProfile *profile, const char *kind)
{
  g_return_val_if_fail (profile != NULL && kind != NULL, STK_TOPICS_ALL);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (g_str_equal (kinds[i].kind, kind))
      return kinds[i].topics != AGENT ? kinds[i].topics
                                      : MEMORY | LOCKS | (lacks_perf (profile) ? SAMPLES : 0);
  return STK_TOPICS_ALL;
}

const char **
stk_topics_list_names (StkTopics topics)
{
  static const char *const names[] = {
    [STK_TOPIC_CPU] = "cpu",
    [STK_TOPIC_WAITING] = "waiting",
    [STK_TOPIC_MEMORY] = "memory",
    [STK_TOPIC_LOCKS] = "locks",
  };
  const char **list = g_new0 (const char *, G_N_ELEMENTS (names) + 1);

  for (guint topic = 0, n = 0; topic < G_N_ELEMENTS (names); topic++)
    if (names[topic] != NULL && (topics & 1U << topic))
      list[n++] = names[topic];
  return list;
}

GStrv
stk_notices_list (const StkProfile *profile, StkTopics topics)
{
  static const char *const told_by_info[] = { "truncated", "skipped-lines", NULL };
  GPtrArray *lines;

  g_return_val_if_fail (profile != NULL, NULL);

  lines = g_ptr_array_new ();
  for (const StkNotice *row = profile->notices; row < profile->notices + profile->n_notices; row++)
    if (row->text != 0 && !g_strv_contains (told_by_info, profile->strings[row->kind])
        && (stk_notice_get_topics (profile, profile->strings[row->kind]) & topics))
      g_ptr_array_add (lines, g_strchomp (g_strjoin (" ", profile->strings[row->text],
                                                     profile->strings[row->remedy], NULL)));
  g_ptr_array_add (lines, NULL);
  return (GStrv) g_ptr_array_free (lines, FALSE);
}
