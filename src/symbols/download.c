#include "config.h"

#include "symbols/download.h"

#include <dlfcn.h>
#include <glib/gi18n.h>
#include <stdlib.h>
#include <unistd.h>

#define NEWS_INTERVAL_US (2 * G_TIME_SPAN_SECOND)

typedef struct _Client Client;

typedef struct
{
  Client *(*begin) (void);
  void (*end) (Client *);
  int (*find[2]) (Client *, const unsigned char *, int, char **);
  void (*set_progress) (Client *, int (*) (Client *, long, long));
  void (*set_user_data) (Client *, void *);
  void *(*get_user_data) (Client *);
} Library;

typedef struct
{
  StkDownloader *downloader;
  const char *name;
  GCancellable *cancellable;
  gint64 next_news_us;
  gint64 deadline_us;
  long progress;
  gboolean timed_out;
} Transfer;

static Library library;

static gpointer
load_library (gpointer unused)
{
  const struct
  {
    const char *name;
    gpointer slot;
  } functions[] = {
    { "debuginfod_begin", &library.begin },
    { "debuginfod_end", &library.end },
    { "debuginfod_find_debuginfo", &library.find[STK_DOWNLOAD_DEBUG_FILE] },
    { "debuginfod_find_executable", &library.find[STK_DOWNLOAD_BINARY] },
    { "debuginfod_set_progressfn", &library.set_progress },
    { "debuginfod_set_user_data", &library.set_user_data },
    { "debuginfod_get_user_data", &library.get_user_data },
  };
  void *handle = dlopen ("libdebuginfod.so.1", RTLD_LAZY);

  for (gsize i = 0; handle != NULL && i < G_N_ELEMENTS (functions); i++)
    if ((*(void **) functions[i].slot = dlsym (handle, functions[i].name)) == NULL)
      return NULL;
  return handle;
}

/* Takes @line. */
static void
tell (const StkDownloader *self, char *line)
{
  if (self->tell != NULL)
    self->tell (line, self->data);
  g_free (line);
}

static int
should_stop (Client *client, long done, long total)
{
  Transfer *transfer = library.get_user_data (client);
  gint64 now_us = g_get_monotonic_time ();

  /* While it waits for a server, the library counts its own rounds against a total of 0. */
  if (total > 0 && done != transfer->progress)
    {
      transfer->progress = done;
      transfer->deadline_us = now_us + transfer->downloader->timeout_ms * G_TIME_SPAN_MILLISECOND;
    }
  if (now_us >= transfer->next_news_us && total > 0)
    {
      g_autofree char *size = g_format_size_full (total, G_FORMAT_SIZE_IEC_UNITS);

      tell (transfer->downloader,
            g_strdup_printf (_ ("Downloading %s: %.0f %% of %s"), transfer->name,
                             100.0 * (double) done / (double) total, size));
      transfer->next_news_us = now_us + NEWS_INTERVAL_US;
    }
  transfer->timed_out = now_us > transfer->deadline_us;
  return transfer->timed_out || g_cancellable_is_cancelled (transfer->cancellable);
}

static char *
give_up (StkDownloader *self, const char *reason)
{
  if (g_atomic_int_compare_and_exchange (&self->has_given_up, FALSE, TRUE))
    tell (self, g_strdup_printf (_ ("Cannot download debug files: %s"), reason));
  return NULL;
}

char *
stk_download (StkDownloader *self,
              StkDownloadKind kind,
              const char *build_id,
              const char *name,
              GCancellable *cancellable)
{
  static GOnce loaded = G_ONCE_INIT;
  const char *servers = g_getenv ("DEBUGINFOD_URLS");
  gint64 now_us = g_get_monotonic_time ();
  Transfer transfer = { self, name, cancellable, now_us + NEWS_INTERVAL_US,
                        now_us + self->timeout_ms * G_TIME_SPAN_MILLISECOND };
  char *path = NULL;
  Client *client;
  int fd;

  g_return_val_if_fail (build_id != NULL && name != NULL, NULL);

  if (self->timeout_ms == 0 || g_atomic_int_get (&self->has_given_up)
      || g_cancellable_is_cancelled (cancellable))
    return NULL;
  if (servers == NULL || servers[strspn (servers, " ")] == '\0')
    return give_up (self, _ ("DEBUGINFOD_URLS names no server"));
  if (g_once (&loaded, load_library, NULL) == NULL || (client = library.begin ()) == NULL)
    return give_up (self, _ ("libdebuginfod is not installed"));

  tell (self, g_strdup_printf (_ ("Asking debuginfod for %s"), name));
  library.set_user_data (client, &transfer);
  library.set_progress (client, should_stop);
  fd = library.find[kind](client, (const unsigned char *) build_id, 0, &path);
  library.end (client);

  if (fd < 0)
    return transfer.timed_out ? give_up (self, _ ("the server does not answer")) : NULL;
  close (fd);
  return path;
}
