// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

static __used void *address_of_jiffies(void)
{
	void *address;

	asm("movabs $jiffies, %0" : "=r"(address));
	return address;
}

MODULE_LICENSE("GPL");
