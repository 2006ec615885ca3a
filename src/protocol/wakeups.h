/* The kernel tells a user that a thread woke, but not who woke it. So a thread says when it does
 * something to an object that could wake another, and when it has waited for one. The recorder
 * pairs the two. Waits for locks and conditions, and unlocks, come from the locks feature.
 */
#pragma once

#include "protocol/messages.h"

enum
{
  STK_MESSAGE_POST = STK_FIRST_MESSAGE_OF (STK_FEATURE_WAKEUPS), /* value: StkPostFlags */
  STK_MESSAGE_WOKEN,       /* value: a StkWokenKind and StkWokenFlags */
  STK_MESSAGE_SOCKET_PAIR, /* StkSocketPairMessage */
};

typedef enum
{
  STK_POST_TO_ALL = 1 << 0,      /* it wakes every waiter */
  STK_POST_SHARED = 1 << 1,      /* the object means the same in other processes */
  STK_POST_TO_PEER = 1 << 2,     /* it is for the other socket of the object's pair */
  STK_POST_END = 1 << 3,         /* of the thread; it may be waited for much later */
  STK_POST_VAGUE = 1 << 4,       /* the object may stand for several */
  STK_POST_SIGNAL = 1 << 5,      /* the object is a pid */
  STK_POST_TERMINATION = 1 << 6, /* the signal asks it to end */
} StkPostFlags;

typedef enum
{
  STK_WOKEN_READ,
  STK_WOKEN_POLL,
  STK_WOKEN_SEMAPHORE, /* of System V */
  STK_WOKEN_JOIN,
  STK_WOKEN_CHILD, /* the object is a pid */
  STK_WOKEN_START,
  STK_WOKEN_KIND_MASK = 0xff,
} StkWokenKind;

typedef enum
{
  STK_WOKEN_TIMED_OUT = 1 << 8,
  STK_WOKEN_INTERRUPTED = 1 << 9,
  STK_WOKEN_REPLY = 1 << 10,
  STK_WOKEN_REQUEST = 1 << 11,
  STK_WOKEN_SIGNALFD = 1 << 12,
  STK_WOKEN_OUTPUT = 1 << 13,  /* for room in the object; with STK_WOKEN_READ it is a write */
  STK_WOKEN_BY_PEER = 1 << 14, /* as STK_POST_TO_PEER */
  STK_WOKEN_VAGUE = 1 << 15,   /* another post or read may have been the one */
} StkWokenFlags;

/* A post, or a wait that ended when the message was sent. */
typedef struct
{
  StkMessage header;
  uint64_t object; /* 0 if it is not known */
  StkStackKey stack;
  uint64_t since_ns; /* the time of the post, or the start of the wait */
} StkWakeupMessage;

typedef struct
{
  StkMessage header;
  uint64_t objects[2];
} StkSocketPairMessage;
