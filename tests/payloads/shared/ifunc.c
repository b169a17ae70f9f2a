// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

static void plain(void)
{
}

static void (*choose(void))(void)
{
	return plain;
}

void chosen(void) __attribute__((ifunc("choose")));

MODULE_LICENSE("GPL");
