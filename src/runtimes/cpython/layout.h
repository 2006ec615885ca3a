/* CPython's structures change with each minor version, and Stoker must read them without that
 * version's headers. So build-aux/cpython-layouts turns the headers into this table of offsets.
 * A field that a version lacks is 0.
 */
#pragma once

#include <stdint.h>

/* The same in all versions, as the generator checks. */
#define STK_PY_MAIN_INTERPRETER 8 /* after the first */
#define STK_PY_OBJECT_TYPE 8
#define STK_PY_OBJECT_LENGTH 16 /* of bytes, strings and code */
#define STK_PY_OBJECT_SIZE 16
#define STK_PY_TYPE_NAME 24
#define STK_PY_TYPE_BASIC_SIZE 32
#define STK_PY_BYTES_DATA 32
#define STK_PY_STRING_STATE 32
#define STK_PY_STRING_GET_WIDTH(state) ((state) >> 2 & 7)
#define STK_PY_STRING_COMPACT (1 << 5)
#define STK_PY_STRING_ASCII (1 << 6)

typedef struct
{
  uint32_t minor;

  uint32_t runtime_interpreters;
  uint32_t runtime_finalizing;
  uint32_t gil;        /* in the interpreter; until 3.11 in the runtime */
  uint32_t collecting; /* in the interpreter; for 3.8 in the runtime */
  uint32_t interpreter_threads;
  uint16_t interpreter_next;
  uint16_t gil_size;
  uint16_t gil_holder;
  uint16_t gil_locked;
  uint16_t gil_condition;

  uint16_t thread_next;
  uint16_t thread_interpreter;
  uint16_t thread_pthread;
  uint16_t thread_tid;
  uint16_t thread_frame; /* for 3.11 and 3.12 it leads to a _PyCFrame */
  uint16_t cframe_frame;
  uint16_t cframe_previous;

  uint16_t frame_size; /* as far as it is read */
  uint16_t frame_previous;
  uint16_t frame_code;
  uint16_t frame_instruction; /* an index until 3.10, and then an address */
  uint16_t frame_is_entry;
  uint16_t frame_owner;
  uint16_t owner_generator;
  uint16_t owner_entry; /* from this on, the frame only marks an entry from C */

  uint16_t code_size; /* from 3.11 the instructions follow */
  uint16_t code_file;
  uint16_t code_name;
  uint16_t code_first_line;
  uint16_t code_first_instruction; /* before it, the frame is still being set up */
  uint16_t code_lines;
  uint16_t ascii_size;
  uint16_t unicode_size;

  /* From 3.13 the runtime begins with offsets of its own, since some move between patch releases.
   * These say where they are.
   */
  struct
  {
    uint16_t is_free_threaded;
    uint16_t runtime_finalizing;
    uint16_t runtime_interpreters;
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t interpreter_gc;
    uint16_t interpreter_gil;
    uint16_t gc_collecting;
    uint16_t thread_frame;
    uint16_t frame_owner;
  } debug;
} StkCPythonLayout;

/* Ends with a minor version of 0. */
extern const StkCPythonLayout stk_cpython_layouts[];
