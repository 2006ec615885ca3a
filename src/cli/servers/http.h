/* Only a push needs HTTP, and libcurl with its thirty libraries would double the time in which the
 * command starts. So it is loaded here, when it is needed.
 */
#pragma once

#include <glib.h>

typedef struct _StkHttpClient StkHttpClient;

typedef struct
{
  long status;          /* 0 if no answer came */
  gint64 retry_after_s; /* if the server said so */
  char *problem;        /* one line, unless the status is one of success; free it */
} StkHttpAnswer;

/* Every request has @headers. It is given up within a second once @should_stop says so. */
StkHttpClient *stk_http_client_new (const GPtrArray *headers,
                                    gboolean (*should_stop) (gpointer data),
                                    gpointer data,
                                    GError **error);
void stk_http_client_free (StkHttpClient *self);

/* Blocks. It follows no redirection, which could carry the credentials elsewhere. */
StkHttpAnswer stk_http_client_post (StkHttpClient *self, const char *url, GBytes *body);
