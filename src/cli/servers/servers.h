/* What “stoker record” does for a program that runs for days: --keep and --push. These are their
 * options, and the tap through which both get the capture.
 */
#pragma once

#include "cli/servers/keeper.h"
#include "cli/servers/pusher.h"
#include "record/recorder.h"

typedef struct
{
  char *keep;
  char *url;
  char *every;
  char *service;
  GStrv labels;
  char *credentials;

  gint64 keep_ns; /* 0 without --keep */
  StkKeeper *keeper;
  StkPusher *pusher;
  gboolean has_started;
  StkCaptureTap tap;
} StkServerOptions;

void stk_server_options_add (StkServerOptions *self, GOptionContext *context);
/* Checks them, and sets up @options for them. It starts no thread. */
gboolean
stk_server_options_apply (StkServerOptions *self, StkRecordOptions *options, GError **error);
/* Call after the recording. It may wait a few seconds for a server. */
void stk_server_options_finish (StkServerOptions *self);
void stk_server_options_clear (StkServerOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkServerOptions, stk_server_options_clear)
