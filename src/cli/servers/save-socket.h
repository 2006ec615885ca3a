/* A recorder passes its signals on to its command, and could not answer one. So a capture is asked
 * for on a Unix socket, named after the recorder's pid. The socket is abstract, so nothing is left
 * behind; anyone can connect to such a socket, so both ends check who the other is.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct _StkSaveServer StkSaveServer;

/* Returns the answer, or NULL. It is called on the server's thread. */
typedef GBytes *(*StkSaveFunc) (gpointer data);

/* It answers root and its own user, once it has been started. */
StkSaveServer *stk_save_server_new (StkSaveFunc func, gpointer data, GError **error);
/* Starts the thread, unless it runs. */
void stk_save_server_start (StkSaveServer *self);
void stk_save_server_free (StkSaveServer *self);

/* Asks the recorder that is @pid, or its nearest ancestor. The answer may be cut short. */
GBytes *stk_save_request (pid_t pid, GError **error);
