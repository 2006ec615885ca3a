#include "stacks/script-frames.h"

#include "base/id-map.h"

/* Beyond what any compiler inlines. The ids come from the target, and could form a ring. */
#define MAX_DEPTH 256

typedef struct
{
  StkLocation location;
  guint64 outer;
  StkFrameId frame; /* 0 until it is wanted */
  gboolean is_hidden;
} Entry;

struct _StkScriptFrames
{
  StkBuilder *builder;
  StkIdMap places; /* by id: one more than its place among the entries */
  GArray *entries;
  gboolean has_hidden;
};

StkScriptFrames *
stk_script_frames_new (StkBuilder *builder)
{
  StkScriptFrames *self;

  g_return_val_if_fail (builder != NULL, NULL);

  self = g_new0 (StkScriptFrames, 1);
  self->builder = builder;
  stk_id_map_init (&self->places);
  self->entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  return self;
}

void
stk_script_frames_free (StkScriptFrames *self)
{
  g_return_if_fail (self != NULL);

  stk_id_map_clear (&self->places);
  g_array_unref (self->entries);
  g_free (self);
}

void
stk_script_frames_add (
    StkScriptFrames *self, guint64 id, StkLocation location, guint64 outer, gboolean is_hidden)
{
  g_return_if_fail (self != NULL);

  g_array_append_vals (self->entries, &(Entry){ location, outer, 0, is_hidden }, 1);
  *stk_id_map_slot (&self->places, id, 0) = self->entries->len;
  self->has_hidden |= is_hidden;
}

gboolean
stk_script_frames_contain (StkScriptFrames *self, guint64 id)
{
  return stk_id_map_lookup (&self->places, id, 0) != 0;
}

static const Entry *
resolve (StkScriptFrames *self, guint64 id, guint depth)
{
  guint32 place = depth < MAX_DEPTH ? stk_id_map_lookup (&self->places, id, 0) : 0;
  Entry *entry = place != 0 ? &g_array_index (self->entries, Entry, place - 1) : NULL;
  const Entry *outer;

  if (entry == NULL || entry->frame != 0)
    return entry;

  outer = entry->outer != 0 ? resolve (self, entry->outer, depth + 1) : NULL;
  if (outer != NULL && !outer->is_hidden)
    {
      if (entry->is_hidden)
        {
          *entry = *outer;
          return entry;
        }
      entry->location.inlined_into = stk_builder_get_frame (self->builder, outer->frame)->location;
    }
  entry->frame = stk_builder_intern_location_frame (
      self->builder, stk_builder_intern_location (self->builder, &entry->location));
  return entry;
}

StkFrameId
stk_script_frames_get (StkScriptFrames *self, guint64 id)
{
  const Entry *entry = resolve (self, id, 0);

  return entry != NULL ? entry->frame : 0;
}

gboolean
stk_script_frames_is_hidden (StkScriptFrames *self, guint64 id)
{
  const Entry *entry = self->has_hidden ? resolve (self, id, 0) : NULL;

  return entry != NULL && entry->is_hidden;
}
