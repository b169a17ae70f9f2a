// SPDX-License-Identifier: GPL-2.0
/* context.c as an ordinary module, which does not hold rsloader. */
#define NO_PROGRAM
#include "context.c"
