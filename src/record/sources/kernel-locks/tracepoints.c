#include "config.h"

#include "record/sources/kernel-locks/tracepoints.h"

#include <errno.h>
#include <event-parse.h>
#include <glib/gi18n.h>
#include <mntent.h>

typedef struct
{
  struct tep_event *event;
  struct tep_format_field *address;
  struct tep_format_field *flags; /* NULL for the end */
} Tracepoint;

struct _StkTracepoints
{
  struct tep_handle *parser;
  struct tep_format_field *type;
  Tracepoint points[STK_N_TRACEPOINTS];
};

static StkObstacle
get_lack_of_privilege (void)
{
  return (StkObstacle){ _ ("the kernel's tracepoints need privilege"), _ ("Record as root."),
                        TRUE };
}

/* Within debugfs, tracefs mounts itself on first use. */
static char *
find_tracefs (void)
{
  FILE *mounts = setmntent ("/proc/self/mounts", "re");
  const struct mntent *mount;
  char *path = NULL;

  if (mounts == NULL)
    return NULL;

  while ((mount = getmntent (mounts)) != NULL)
    if (g_str_equal (mount->mnt_type, "tracefs"))
      {
        g_free (path);
        path = g_strdup (mount->mnt_dir);
        break;
      }
    else if (g_str_equal (mount->mnt_type, "debugfs") && path == NULL)
      path = g_build_filename (mount->mnt_dir, "tracing", NULL);

  endmntent (mounts);
  return path;
}

static StkObstacle
load_tracepoint (StkTracepoints *self, const char *tracefs, StkTracepointId id)
{
  const char *name = id == STK_TRACEPOINT_BEGIN ? "contention_begin" : "contention_end";
  g_autofree char *path = g_build_filename (tracefs, "events", "lock", name, "format", NULL);
  Tracepoint *point = &self->points[id];
  g_autoptr (GError) error = NULL;
  g_autofree char *format = NULL;
  gsize size;

  if (g_file_get_contents (path, &format, &size, &error)
      && tep_parse_format (self->parser, &point->event, format, size, "lock") == 0)
    {
      self->type = tep_find_common_field (point->event, "common_type");
      point->address = tep_find_field (point->event, "lock_addr");
      point->flags = tep_find_field (point->event, "flags");
    }

  if (g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_ACCES)
      || g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_PERM))
    return get_lack_of_privilege ();
  if (self->type == NULL || point->address == NULL
      || (id == STK_TRACEPOINT_BEGIN && point->flags == NULL))
    return (StkObstacle){ _ ("this kernel has no tracepoints for lock contention"),
                          _ ("Use Linux 5.19 or later.") };
  return (StkObstacle){ 0 };
}

static StkObstacle
load (StkTracepoints *self)
{
  g_autofree char *tracefs = find_tracefs ();
  struct perf_event_attr attr;
  StkObstacle obstacle;
  int code;

  if (tracefs == NULL)
    return (StkObstacle){
      _ ("tracefs is not mounted"),
      _ ("As root, run “mount -t tracefs nodev /sys/kernel/tracing”, and record as root."),
    };

  for (StkTracepointId id = 0; id < STK_N_TRACEPOINTS; id++)
    if ((obstacle = load_tracepoint (self, tracefs, id)).reason != NULL)
      return obstacle;

  attr = stk_tracepoints_get_attr (self, STK_TRACEPOINT_BEGIN);
  if ((obstacle = stk_permissions_check_perf (STK_PERF_OWN_PROCESSES)).reason != NULL)
    return obstacle;
  code = stk_perf_try (&attr, 0);
  if ((code == EACCES || code == EPERM) && geteuid () != 0)
    return get_lack_of_privilege ();
  return stk_permissions_explain_perf (STK_PERF_KERNEL_STACKS, code);
}

StkTracepoints *
stk_tracepoints_new (StkObstacle *obstacle)
{
  g_autoptr (StkTracepoints) self = g_new0 (StkTracepoints, 1);

  tep_set_loglevel (TEP_LOG_NONE);
  self->parser = tep_alloc ();
  tep_set_file_bigendian (self->parser, G_BYTE_ORDER == G_BIG_ENDIAN);
  tep_set_long_size (self->parser, sizeof (long));
  *obstacle = load (self);
  return obstacle->reason == NULL ? g_steal_pointer (&self) : NULL;
}

void
stk_tracepoints_free (StkTracepoints *self)
{
  tep_free (self->parser);
  g_free (self);
}

struct perf_event_attr
stk_tracepoints_get_attr (StkTracepoints *self, StkTracepointId id)
{
  struct perf_event_attr attr =
      stk_perf_attr_new (PERF_TYPE_TRACEPOINT, self->points[id].event->id);

  attr.sample_period = 1;
  attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
  attr.exclude_callchain_user = 1;
  attr.exclude_callchain_kernel = id == STK_TRACEPOINT_END;
  return attr;
}

static guint64
read_field (struct tep_format_field *field, const guint8 *data, gsize size)
{
  unsigned long long value = 0;

  if (field != NULL && (gsize) field->offset + field->size <= size)
    tep_read_number_field (field, data, &value);
  return value;
}

StkTracepointId
stk_tracepoints_decode (StkTracepoints *self,
                        const guint8 *data,
                        gsize size,
                        StkContentionEvent *event)
{
  guint64 type = read_field (self->type, data, size);
  StkTracepointId id = 0;

  while (id < STK_N_TRACEPOINTS && type != (guint64) self->points[id].event->id)
    id++;
  if (id < STK_N_TRACEPOINTS)
    {
      event->address = read_field (self->points[id].address, data, size);
      event->flags = read_field (self->points[id].flags, data, size);
    }
  return id;
}
