// SPDX-License-Identifier: GPL-2.0
#include "flawed.h"

static __used int call(int (*function)(void))
{
	return function() + 1;
}
