/* Libraries find Sysprof through an inherited descriptor and a variable, but a recorded program
 * must see neither. So the recorder listens on an abstract socket, to which the agent connects only
 * when a library asks for that variable.
 */
#pragma once

#define STK_SYSPROF_VARIABLE "SYSPROF_CONTROL_FD"

/* The region's cookie follows, in hexadecimal. */
#define STK_SYSPROF_SOCKET_PREFIX "stoker-marks-"

/* A program that closes the socket must not get its number for another, on which a library would
 * then make its request. So the number is high, but within the reach of select().
 */
#define STK_SYSPROF_FD 960
