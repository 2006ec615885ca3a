/* A running `stoker record --supervised`, whose capture is read as it grows.
 *
 * A thread copies the recorder's output into a private file, so that a crash of the window loses
 * nothing, and into a profile, of which the main thread takes snapshots when it has time for them.
 */
#pragma once

#include <gio/gio.h>

#include "profile/profile.h"

typedef enum
{
  STK_RECORD_LAUNCH,
  STK_RECORD_ATTACH,
  STK_RECORD_SYSTEM,
} StkRecordMode;

/* What the remedies of a recording's notes can change. Zero bytes are the defaults. */
typedef struct
{
  int frequency_hz;
  gboolean exact_heap;
  gboolean waits_for_all;
} StkRecordTuning;

#define STK_DEFAULT_FREQUENCY_HZ 1000

/* Only a copy owns its strings. */
typedef struct
{
  StkRecordMode mode;
  const char *name; /* of the target, for people */
  const char *const *command;
  const char *directory;          /* or NULL */
  const char *const *environment; /* NAME=VALUE to add, or NULL */
  int pid;
  const char *collect; /* as for --collect, or NULL */
  gboolean privileged;
  StkRecordTuning tuning;
} StkRecordRequest;

StkRecordRequest *stk_record_request_copy (const StkRecordRequest *request);
void stk_record_request_free (StkRecordRequest *request);

/* The recorder's arguments. */
GStrv stk_record_request_get_arguments (const StkRecordRequest *request);

typedef struct _StkRecording StkRecording;

StkRecording *stk_recording_start (const StkRecordRequest *request, GError **error);
/* Asks the recorder to end. It goes on until the capture is whole. */
void stk_recording_stop (StkRecording *self);
/* Stops it, without waiting. The file stays. */
void stk_recording_free (StkRecording *self);

/* Where the capture is written, or NULL if no file could be made. */
GFile *stk_recording_get_file (StkRecording *self);

typedef struct
{
  StkProfile *profile; /* the caller's, or NULL if there is nothing new */
  gboolean ended;
  char *problem; /* once ended: the caller's; why the recorder failed, or NULL */
} StkRecordingNews;

StkRecordingNews stk_recording_poll (StkRecording *self);

/* The folder of captures that were recorded and neither saved nor discarded. */
GFile *stk_recording_get_unsaved_folder (void);
