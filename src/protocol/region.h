/* The memory that the recorder shares with every agent of a recording.
 *
 * It is a System V segment, so it needs no descriptor and no path, and it goes away with its last
 * user. Each thread that has something to say takes a ring: a queue with one writer and one reader,
 * made of small chunks from a common pool. An idle thread thus holds one chunk, while a busy one
 * may fill them all.
 *
 * Agents take rings and chunks by setting a bit, and the recorder clears it. No step needs a lock,
 * so a process that is killed at any point holds nobody up.
 */
#pragma once

#include "protocol/clock.h"
#include "protocol/heap.h"
#include "protocol/locks.h"
#include "protocol/sampler.h"

#include <stdatomic.h>

/* Tells an agent where the region is: the segment's id and the cookie, as "%x:%x". An agent that
 * hands over to the next adds more such numbers.
 */
#define STK_AGENT_VARIABLE "STOKER_AGENT"
#define STK_AGENT_FILE_NAME "libstoker-agent.so"
/* Beside the agent, with a copy that does not load libdl and libpthread. Since glibc 2.34 those are
 * empty, and yet they would add a quarter to the time of a short process.
 */
#define STK_LEAN_AGENT_FOLDER "glibc-2.34/"
#define STK_MAX_LEAN_PATH_SIZE 256

#define STK_REGION_VERSION 1
/* A pid namespace that is not the parent's, in a process that has no /proc to name it. */
#define STK_UNNAMED_NAMESPACE 1

#define STK_N_RINGS 12288
#define STK_N_CHUNKS 16384
#define STK_CHUNK_SIZE 4096

_Static_assert(STK_MAX_MESSAGE_SIZE + sizeof (StkMessage) <= STK_CHUNK_SIZE,
               "a chunk holds any message and the link to the next chunk");

typedef enum
{
  STK_RING_UNUSED,
  STK_RING_OPEN,   /* the fields of its owner are valid */
  STK_RING_CLOSED, /* nothing more will be written */
} StkRingState;

typedef struct
{
  _Alignas(64) _Atomic uint64_t n_bytes; /* of whole messages, ever written */
  _Atomic uint32_t state;                /* StkRingState */
  uint32_t first_chunk;
  uint64_t image;         /* a process between a fork or exec and the next exec or its end */
  uint64_t image_address; /* where the process keeps that number, which tells it from its likes */
  uint64_t pid_namespace; /* its inode; 0 if not known; or STK_UNNAMED_NAMESPACE */
  int32_t pid;
  int32_t tid;

  StkLocksStatus locks;
  StkSamplerStatus sampler;
} StkRing;

typedef struct
{
  uint64_t cookie; /* tells this region from a later segment with the same id */
  uint32_t version;
  uint32_t features; /* bit n is set if StkFeatureId n is wanted */
  uint32_t uid;
  uint32_t wants_threads; /* to hear of each one's start and end */
  /* A robust futex. It holds a thread id until the recorder stops or dies. */
  _Atomic uint32_t recorder;
  /* How long a thread waits for room, with no new round, before events are dropped. */
  uint32_t patience_ms;
  uint32_t n_missing_chunks; /* under a limit on address space, the segment ends sooner */
  /* To keep to the budget, agents take fewer stacks: by two to this power. */
  _Atomic uint32_t thinning_shift;
  StkClock clock;

  _Alignas(64) _Atomic uint64_t n_images;
  _Atomic uint64_t n_rounds;      /* of the recorder's reading */
  _Atomic uint64_t overdue_round; /* that was waited for in vain, so that nobody waits again */
  _Atomic uint64_t n_lost_messages;
  /* A futex. A thread that waits for the recorder adds to it and wakes it, to be read at once. */
  _Atomic uint32_t bell;

  /* Up to the first rings, this is what every process touches. One fault maps it all. */
  _Alignas(64) StkLocksControl locks;
  _Alignas(64) StkSamplerControl sampler;
  _Alignas(64) _Atomic uint64_t taken_rings[STK_N_RINGS / 64];
  _Atomic uint64_t taken_chunks[STK_N_CHUNKS / 64];
  /* Files whose code some agent has searched for bare system calls. */
  _Atomic uint64_t searched_files[4096];
  StkRing rings[STK_N_RINGS];

  _Alignas(64) StkHeapControl heap;
  _Alignas(STK_CHUNK_SIZE) uint8_t chunks[STK_N_CHUNKS][STK_CHUNK_SIZE];
} StkRegion;
