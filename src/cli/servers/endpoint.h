/* A mistake in an address or a label would show only once the program runs, as a profile that the
 * server refuses every few seconds. So all that a push needs is checked first, by Pyroscope's
 * rules.
 */
#pragma once

#include <glib.h>

typedef struct
{
  char *url;                    /* of /ingest, with all of the query but its times */
  GPtrArray *headers;           /* of char *, with the credentials */
  gboolean exposes_credentials; /* they would leave this machine unencrypted */
} StkEndpoint;

typedef struct
{
  const char *url;
  const char *service;       /* NULL to make one of the program */
  const char *program;       /* any text */
  const char *const *labels; /* NAME=VALUE; may be NULL */
  const char *credentials;   /* a file, or NULL */
} StkEndpointOptions;

/* Takes the credentials out of the environment, so that a launched command does not get them. */
StkEndpoint *stk_endpoint_new (const StkEndpointOptions *options, GError **error);
void stk_endpoint_free (StkEndpoint *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkEndpoint, stk_endpoint_free)
