/* What /proc says of a process's descriptors. As in procfs.h, every failure is ordinary. */
#pragma once

#include <glib.h>
#include <netinet/in.h>
#include <sys/types.h>

typedef struct
{
  char peer[INET6_ADDRSTRLEN];
  guint peer_port;
  guint local_port;
  gboolean is_loopback;
  gboolean is_on_listening_port; /* it listens, or was accepted */
} StkTcpSocket;

typedef enum
{
  STK_FILE_READING,
  STK_FILE_WRITING,
  STK_FILE_LOCKING,
} StkFileUse;

/* A path, or a name such as "pipe:[123]"; or NULL. */
char *stk_proc_read_descriptor (pid_t pid, pid_t tid, int fd);
/* The S_IFMT part of its mode, or -1. */
int stk_proc_read_descriptor_type (pid_t pid, pid_t tid, int fd);
/* Whether one of the process's first few hundred descriptors has that name and that use. */
gboolean stk_proc_has_descriptor (pid_t pid, const char *name, StkFileUse use);
gboolean stk_proc_find_tcp_socket (pid_t pid, guint64 inode, StkTcpSocket *socket);
