#include "config.h"

#include "record/sources/agent/notices.h"

#include "protocol/messages.h"

#include <glib/gi18n.h>

static const struct
{
  const char *kind;
  const char *cause;
  const char *remedy;
} refusals[STK_N_REFUSALS] = {
  [STK_REFUSAL_STATIC] = { "static-program", N_ ("it is linked statically"),
                           N_ ("Link it dynamically.") },
  [STK_REFUSAL_FOREIGN] = { "foreign-program", N_ ("it is not built for this processor and glibc"),
                            N_ ("Record a build that is.") },
  [STK_REFUSAL_PRIVILEGED] = { "setuid-program", N_ ("it is setuid, setgid or has capabilities"),
                               N_ ("Record a copy of its file, which has no such privilege.") },
  [STK_REFUSAL_SANITIZER] = { "sanitized-program", N_ ("it is built with a sanitizer"),
                              N_ ("Record a build without -fsanitize.") },
  [STK_REFUSAL_OTHER_USER] = { "other-user", N_ ("it runs as another user"),
                               N_ ("Run stoker as that user.") },
  [STK_REFUSAL_UNREACHABLE] = { "agent-unreachable",
                                N_ ("it can't reach Stoker's agent or its shared memory"),
                                N_ ("Install Stoker where the program can read it, and run stoker "
                                    "inside the sandbox if there is one.") },
  [STK_REFUSAL_SANDBOXED] = { "sandboxed-program",
                              N_ ("its seccomp filter forbids what Stoker's agent needs"),
                              N_ ("Turn its sandbox off.") },
  [STK_REFUSAL_BARE_SANDBOX] = { "sandboxed-program",
                                 N_ ("it has code that installs a seccomp filter without the C "
                                     "library, so the filter can't be known"),
                                 N_ ("Make that call through prctl() or syscall().") },
  [STK_REFUSAL_NO_CLOCK] = { "sandboxed-program", N_ ("it forbids reading the time stamp counter"),
                             N_ ("Leave out its PR_SET_TSC.") },
  [STK_REFUSAL_LITTLE_MEMORY] = { "little-memory",
                                  N_ ("its limit on memory leaves no room for Stoker's agent"),
                                  N_ ("Set “ulimit -v” or “ulimit -d” inside the recorded command, "
                                      "not before Stoker starts.") },
  [STK_REFUSAL_RAW_EXEC] = { "raw-exec",
                             N_ ("it was started in a way that the agent can't follow, as Go does "
                                 "it"),
                             N_ ("Record it by itself.") },
};

/* With perf, the sampler only adds to the CPU stacks. */
static char *
describe_missing (StkSession *session, guint features)
{
  static const char *const names[STK_N_FEATURES] = {
    [STK_FEATURE_HEAP] = N_ ("heap"),
    [STK_FEATURE_LOCKS] = N_ ("locks"),
    [STK_FEATURE_SAMPLER] = N_ ("CPU stacks"),
  };
  GString *list = g_string_new (NULL);

  for (guint i = 0; i < STK_N_FEATURES; i++)
    if ((features & 1U << i) && names[i] != NULL
        && (i != STK_FEATURE_SAMPLER || !stk_session_has_perf (session)))
      g_string_append_printf (list, "%s%s", list->len > 0 ? ", " : "", _ (names[i]));
  return g_string_free (list, FALSE);
}

void
stk_notice_refusal (StkSession *session, guint features, const char *program, StkRefusal refusal)
{
  g_autofree char *missing = describe_missing (session, features);
  g_autofree char *text = NULL;

  if ((guint) refusal >= STK_N_REFUSALS || refusals[refusal].kind == NULL || *missing == '\0')
    return;

  /* Translators: a program, a list such as "heap, locks", and the reason. */
  text = g_strdup_printf (_ ("Not recorded for %s and what it starts (%s): %s."),
                          program != NULL ? program : _ ("yet another program"), missing,
                          _ (refusals[refusal].cause));
  stk_builder_add_notice (stk_session_get_builder (session), refusals[refusal].kind, text,
                          _ (refusals[refusal].remedy));
}

void
stk_notice_agent_trouble (
    StkSession *session, guint features, const char *kind, const char *cause, const char *remedy)
{
  g_autofree char *missing = describe_missing (session, features);
  /* Translators: a list such as "heap, locks", and the reason. */
  g_autofree char *text = g_strdup_printf (_ ("Missing or incomplete (%s): %s."), missing, cause);

  if (*missing != '\0')
    stk_builder_add_notice (stk_session_get_builder (session), kind, text, remedy);
}
