/* The searches themselves. Each returns a file that is known to match, or NULL. Thread-safe. */
#pragma once

#include "symbols/debug-search.h"
#include "symbols/download.h"
#include "symbols/elf-file.h"

/* Finds the separate debug file of @file on this machine, by build id or debuglink. @root, which
 * may be NULL, is what @path is relative to. */
StkElfFile *stk_debug_search_find_debug_file (StkDebugSearch *self,
                                              const StkElfFile *file,
                                              const char *root,
                                              const char *path);

/* Finds the file into which dwz moved what @debug_file shares with others. */
StkElfFile *stk_debug_search_find_shared_file (StkDebugSearch *self,
                                               const StkElfFile *debug_file,
                                               const char *root,
                                               GCancellable *cancellable);

/* See stk_binary_find(). */
StkElfFile *stk_debug_search_find_binary (StkDebugSearch *self,
                                          const char *path,
                                          const char *build_id,
                                          GCancellable *cancellable);

/* @path is where the binary is or was. */
StkElfFile *stk_debug_search_download (StkDebugSearch *self,
                                       StkDownloadKind kind,
                                       const char *build_id,
                                       const char *path,
                                       GCancellable *cancellable);
