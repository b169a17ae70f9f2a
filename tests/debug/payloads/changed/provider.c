// SPDX-License-Identifier: GPL-2.0
#define OPERAND long
#include "../provider.c"
