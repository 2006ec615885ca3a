#include "config.h"

#include "cli/servers/keeper.h"

#include <glib/gi18n.h>

#include "analysis/edit/trim.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"
#include "capture/writer.h"
#include "cli/servers/follower.h"
#include "cli/servers/save-socket.h"
#include "record/session/clock.h"

/* The recorder holds some time back, in the hope of a stack for it. */
#define LATENESS_NS (1200 * STK_MILLISECOND)
#define SLACK_NS (3 * STK_SECOND)
#define PASSES_PER_LENGTH 8

struct _StkKeeper
{
  gint64 length_ns;
  StkFollower *follower;
  StkSaveServer *server;

  /* These belong to whoever visits the follower. */
  gint64 forgotten_ns;
  GQueue history; /* of StkProfileInfo, whose counts are of the whole recording */
  StkProfileInfo forgotten_info;
};

typedef struct
{
  StkKeeper *keeper;
  gint64 end_ns;
  StkProfile *profile;
} Cut;

static void
forget_before (StkKeeper *self, StkCondenser *condenser, gint64 time_ns)
{
  StkProfileInfo *info;

  if (time_ns <= self->forgotten_ns)
    return;

  stk_condenser_forget_before (condenser, time_ns);
  self->forgotten_ns = time_ns;
  while ((info = g_queue_peek_head (&self->history)) != NULL && info->duration_ns <= time_ns)
    {
      self->forgotten_info = *info;
      g_free (g_queue_pop_head (&self->history));
    }
}

static gint64
get_pass_interval (StkKeeper *self)
{
  return MAX (self->length_ns / PASSES_PER_LENGTH, STK_SECOND);
}

static void
follow (gpointer data, StkBuilder *builder, StkCondenser *condenser)
{
  StkKeeper *self = data;
  const StkProfileInfo *info = stk_builder_get_info (builder);
  gint64 start_ns = info->duration_ns - self->length_ns - SLACK_NS;

  g_queue_push_tail (&self->history, g_memdup2 (info, sizeof *info));
  if (start_ns >= self->forgotten_ns + get_pass_interval (self))
    forget_before (self, condenser, start_ns);
}

gint64
stk_keeper_get_memory_span (StkKeeper *self)
{
  return self->length_ns + get_pass_interval (self) + 2 * SLACK_NS;
}

static void
describe_stretch (const Cut *cut, StkBuilder *stretch, gint64 start_ns)
{
  const StkProfileInfo *earlier = &cut->keeper->forgotten_info;
  StkProfileInfo *info = stk_builder_get_info (stretch);
  g_autofree char *length = stk_format_value (cut->end_ns - start_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *whole = stk_format_value (cut->end_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *text =
      g_strdup_printf (_ ("This is the last %s of a recording of %s. Older blocks that were still "
                          "in use count as live, but not as allocated."),
                       length, whole);

  info->lost_samples -= MIN (earlier->lost_samples, info->lost_samples);
  info->lost_records -= MIN (earlier->lost_records, info->lost_records);
  info->cut_stacks -= MIN (earlier->cut_stacks, info->cut_stacks);
  if (start_ns > 0)
    stk_builder_add_notice (stretch, "kept", text, NULL);
}

/* A recording's last events may be later than the duration that it states. */
static gint64
find_end (StkBuilder *builder)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);

  return profile->info.duration_ns;
}

static void
cut_stretch (gpointer data, StkBuilder *builder, StkCondenser *condenser)
{
  Cut *cut = data;
  gint64 latest_ns = find_end (builder);
  g_autoptr (StkSelection) range = stk_selection_new (NULL);
  g_autoptr (StkBuilder) stretch = NULL;
  g_autoptr (StkProfile) all = NULL;

  range->to_ns = cut->end_ns < latest_ns ? cut->end_ns : STK_TIME_MAX;
  cut->end_ns = MIN (cut->end_ns, latest_ns);
  forget_before (cut->keeper, condenser, cut->end_ns - cut->keeper->length_ns);
  range->from_ns = cut->keeper->forgotten_ns;

  all = stk_builder_snapshot (builder);
  stretch = stk_trim_to_builder (all, range, NULL);
  describe_stretch (cut, stretch, range->from_ns);
  stk_condenser_add_notices (condenser, stretch);
  if (range->to_ns != STK_TIME_MAX)
    stk_builder_set_property (stretch, STK_PROPERTY_STOPPED, "yes");
  cut->profile = stk_builder_snapshot (stretch);
}

static GBytes *
make_capture (StkKeeper *self, gint64 end_ns, GError **error)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkProfile) profile = NULL;
  Cut cut = { self, end_ns };

  stk_follower_visit (self->follower, stk_add (end_ns, LATENESS_NS), cut_stretch, &cut);
  profile = cut.profile;
  if (!stk_capture_write (profile, stream, NULL, error)
      || !g_output_stream_close (stream, NULL, error))
    return NULL;
  return g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
}

static void
get_time (gpointer time_ns, StkBuilder *builder, StkCondenser *condenser)
{
  *(gint64 *) time_ns = stk_builder_get_info (builder)->duration_ns;
}

static GBytes *
answer_request (gpointer data)
{
  StkKeeper *self = data;
  gint64 time_ns;

  /* The request came after the last chunk, and before the next. */
  stk_follower_visit (self->follower, 0, get_time, &time_ns);
  stk_follower_visit (self->follower, time_ns + 1, get_time, &time_ns);
  return make_capture (self, time_ns, NULL);
}

StkKeeper *
stk_keeper_new (gint64 length_ns, GError **error)
{
  StkKeeper *self;

  g_return_val_if_fail (length_ns > 0, NULL);

  self = g_new0 (StkKeeper, 1);
  self->length_ns = length_ns;
  self->follower = stk_follower_new (follow, self);
  if ((self->server = stk_save_server_new (answer_request, self, error)) == NULL)
    g_clear_pointer (&self, stk_keeper_free);
  return self;
}

void
stk_keeper_free (StkKeeper *self)
{
  stk_follower_finish (self->follower);
  g_clear_pointer (&self->server, stk_save_server_free);
  stk_follower_free (self->follower);
  g_queue_clear_full (&self->history, g_free);
  g_free (self);
}

void
stk_keeper_take (StkKeeper *self, GBytes *bytes)
{
  stk_follower_take (self->follower, bytes);
  stk_save_server_start (self->server);
}

GBytes *
stk_keeper_finish (StkKeeper *self, GError **error)
{
  stk_follower_finish (self->follower);
  return make_capture (self, STK_TIME_MAX, error);
}
