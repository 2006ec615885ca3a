#include "config.h"

#include "record/sources/agent/source.h"

#include "record/session/seccomp.h"
#include "record/session/session-private.h"
#include "record/sources/agent/dispatch.h"
#include "record/sources/agent/install.h"
#include "record/sources/agent/notices.h"
#include "record/sources/agent/region.h"
#include "record/sources/agent/search-cache.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The rings hold a quarter of a second of the busiest program, so agents need not wake us. */
#define CATCH_UP_NS 500000000
#define DRAIN_INTERVAL_NS (20 * 1000 * 1000)
/* While much comes, reading sooner reuses the same few chunks, which then stay in the cache. */
#define BUSY_INTERVAL_NS (1000 * 1000)

typedef struct
{
  StkSource source;
  StkSession *session;
  StkRegionOwner *owner;
  StkDispatcher *dispatcher;
  StkSearchCache *searches;
  char *agent_path;
  int agent_fd;
  gboolean is_preloaded;
} AgentSource;

static void
report_trouble (AgentSource *self, const char *kind, const char *cause, const char *remedy)
{
  stk_notice_agent_trouble (self->session, stk_dispatcher_get_features (self->dispatcher), kind,
                            cause, remedy);
}

static void
agent_source_free (StkSource *source)
{
  AgentSource *self = (AgentSource *) source;

  stk_session_remove_stop_hook (self->session, self);
  g_clear_pointer (&self->searches, stk_search_cache_close);
  g_clear_pointer (&self->dispatcher, stk_dispatcher_free);
  g_clear_pointer (&self->owner, stk_region_owner_free);
  if (self->agent_fd >= 0)
    close (self->agent_fd);
  g_free (self->agent_path);
  g_free (self);
}

static guint
get_wanted_features (StkSession *session)
{
  guint collect = stk_session_get_options (session)->collect;
  gboolean needs_sampler = (collect & STK_COLLECT_CPU) != 0;

  return ((collect & STK_COLLECT_HEAP) ? 1U << STK_FEATURE_HEAP : 0)
         | ((collect & STK_COLLECT_LOCKS) ? 1U << STK_FEATURE_LOCKS : 0)
         | ((collect & STK_COLLECT_MARKS) ? 1U << STK_FEATURE_BASE : 0)
         | (needs_sampler ? 1U << STK_FEATURE_SAMPLER : 0);
}

static void
ignore_signal (int number)
{
}

static void
make_agents_calls (void)
{
  signal (SIGUSR1, ignore_signal);
  raise (SIGUSR1);
  syscall (SYS_shmget, -1, 0, 0);
  for (const StkAgentCall *call = stk_agent_calls; call < stk_agent_calls + stk_n_agent_calls;
       call++)
    if (call->number != SYS_rt_sigreturn)
      syscall (call->number, call->arguments[0], call->arguments[1], call->arguments[2], 0, 0, 0);
}

/* The leak check that follows must know of all that the program has made. A round may be half done.
 */
static void
catch_up (gpointer data)
{
  AgentSource *self = data;
  gint64 deadline_ns = stk_session_get_time (self->session) + CATCH_UP_NS;

  for (int round = 0; round < 2; round++)
    stk_dispatcher_drain (self->dispatcher, deadline_ns);
}

static StkSource *
agent_source_create (StkSession *session, GError **error)
{
  guint wanted = get_wanted_features (session);
  g_autoptr (GError) trouble = NULL;
  AgentSource *self;

  if (stk_session_get_options (session)->command == NULL || wanted == 0)
    return NULL;

  if (!stk_region_fits_limits () || !stk_seccomp_spares (make_agents_calls))
    {
      g_autofree char *name = g_path_get_basename (stk_session_get_options (session)->command[0]);

      stk_notice_refusal (session, wanted, name,
                          stk_region_fits_limits () ? STK_REFUSAL_SANDBOXED
                                                    : STK_REFUSAL_LITTLE_MEMORY);
      return NULL;
    }

  self = g_new0 (AgentSource, 1);
  self->source = (StkSource){ &stk_agent_source_class, -1, DRAIN_INTERVAL_NS };
  self->session = session;
  self->agent_fd = -1;
  self->agent_path = stk_agent_find_file (&trouble);
  if (self->agent_path != NULL)
    self->owner = stk_region_owner_new (&trouble);
  if (self->owner == NULL)
    {
      stk_notice_agent_trouble (session, wanted, "no-agent", trouble->message,
                                self->agent_path == NULL
                                    ? _ ("Install Stoker again.")
                                    : _ ("Allow System V shared memory; see “ipcs -l”."));
      agent_source_free (&self->source);
      return NULL;
    }

  self->source.wake_fd = stk_region_owner_get_bell_fd (self->owner);
  stk_session_add_stop_hook (session, catch_up, self);
  self->dispatcher = stk_dispatcher_new (session, stk_region_owner_get_region (self->owner),
                                         stk_region_owner_get_clock (self->owner));
  return &self->source;
}

/* LD_PRELOAD has no way to quote, so an awkward path is replaced by that of a descriptor. */
static char *
dup_preload_path (AgentSource *self, gboolean is_other_user)
{
  if (strpbrk (self->agent_path, " :$") == NULL)
    return g_strdup (self->agent_path);
  if (is_other_user)
    return NULL;

  self->agent_fd = open (self->agent_path, O_RDONLY | O_CLOEXEC);
  return self->agent_fd >= 0 ? g_strdup_printf ("/proc/%d/fd/%d", getpid (), self->agent_fd) : NULL;
}

static StkRefusal
preload (AgentSource *self, StkLaunch *launch)
{
  const char *users = stk_launch_getenv (launch, "LD_PRELOAD");
  StkRefusal refusal = stk_target_check (AT_FDCWD, stk_launch_get_executable (launch), users);
  uid_t uid = stk_launch_get_uid (launch);
  g_autofree char *path = dup_preload_path (self, uid != getuid ());
  g_autofree char *list = NULL;
  g_autofree char *address = NULL;

  if (refusal != STK_REFUSAL_NONE)
    return refusal;
  if (path == NULL)
    return STK_REFUSAL_UNREACHABLE;
  if (uid != getuid ()
      && !(stk_agent_file_is_readable_by (path, uid, stk_launch_get_gid (launch))
           && stk_region_owner_give_to_user (self->owner, uid)))
    return STK_REFUSAL_UNREACHABLE;

  list = g_strjoin (":", path, users, NULL);
  address = stk_region_owner_dup_address (self->owner);
  stk_launch_setenv (launch, "LD_PRELOAD", list);
  stk_launch_setenv (launch, STK_AGENT_VARIABLE, address);
  return STK_REFUSAL_NONE;
}

static void
agent_source_prepare (StkSource *source, StkLaunch *launch)
{
  AgentSource *self = (AgentSource *) source;
  g_autofree char *name = g_path_get_basename (stk_launch_get_executable (launch));
  guint features = stk_dispatcher_get_features (self->dispatcher);
  StkRefusal refusal;

  refusal = preload (self, launch);
  self->is_preloaded = refusal == STK_REFUSAL_NONE;
  if (self->is_preloaded && stk_launch_get_uid (launch) == geteuid ())
    self->searches =
        stk_search_cache_open (stk_region_owner_get_region (self->owner), self->agent_path);
  if (self->is_preloaded && (features & 1U << STK_FEATURE_SAMPLER))
    stk_session_expect_timer (self->session);
  stk_notice_refusal (self->session, features, name, refusal);
}

static gboolean
agent_source_drain (StkSource *source, gint64 deadline_ns)
{
  AgentSource *self = (AgentSource *) source;
  eventfd_t n_rings;
  gboolean has_more;

  eventfd_read (source->wake_fd, &n_rings);
  has_more = stk_dispatcher_drain (self->dispatcher, deadline_ns);
  stk_region_owner_get_region (self->owner)->n_rounds++;
  stk_region_owner_get_region (self->owner)->thinning_shift =
      g_bit_nth_msf (stk_session_get_thinning (self->session), -1);
  source->interval_ns = stk_dispatcher_is_busy (self->dispatcher)
                            ? BUSY_INTERVAL_NS * stk_session_get_thinning (self->session)
                            : DRAIN_INTERVAL_NS;
  if (stk_dispatcher_is_damaged (self->dispatcher))
    {
      stk_region_owner_stop (self->owner);
      report_trouble (self, "agent-damaged",
                      _ ("the program overwrote Stoker's memory, and recording stopped there"),
                      _ ("Look for a stray write with AddressSanitizer or Valgrind."));
    }
  else if (stk_region_owner_get_region (self->owner)->overdue_round != 0)
    report_trouble (
        self, "recorder-stalled",
        _ ("the recorder stood still, so the program went on and its events were dropped"),
        _ ("Write the capture to a faster place, and don't stop the recorder alone."));
  return has_more;
}

static void
agent_source_flush (StkSource *source)
{
  stk_dispatcher_flush (((AgentSource *) source)->dispatcher);
}

static void
agent_source_finish (StkSource *source)
{
  AgentSource *self = (AgentSource *) source;
  guint64 n_lost = MIN (stk_region_owner_get_region (self->owner)->n_lost_messages, G_MAXUINT32);

  /* The agents are stopped afterwards, so that all that they did before the last round counts. */
  stk_dispatcher_finish (self->dispatcher);
  stk_region_owner_stop (self->owner);

  if (n_lost > 0)
    {
      g_autofree char *cause =
          g_strdup_printf (ngettext ("%u event could not be sent, and a block that may have been "
                                     "freed unseen counts as no leak",
                                     "%u events could not be sent, and a block that may have been "
                                     "freed unseen counts as no leak",
                                     n_lost),
                           (guint) n_lost);

      stk_builder_get_info (stk_session_get_builder (self->session))->lost_records += n_lost;
      report_trouble (self, "agent-losses", cause,
                      stk_region_owner_get_region (self->owner)->overdue_round != 0
                          ? NULL
                          : _ ("Keep below 12,000 threads at once, raise any limit on memory, and "
                               "don't jump out of signal handlers."));
    }
  if (self->is_preloaded && !stk_dispatcher_has_heard (self->dispatcher))
    report_trouble (self, "agent-silent", _ ("Stoker's agent did not start in the program"),
                    _ ("Check that the program starts, and that it honours LD_PRELOAD."));
}

const StkSourceClass stk_agent_source_class = {
  .create = agent_source_create,
  .prepare = agent_source_prepare,
  .drain = agent_source_drain,
  .flush = agent_source_flush,
  .finish = agent_source_finish,
  .free = agent_source_free,
};
