// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

static __used void *address_of_jiffies(void)
{
	void *address;

#ifdef CONFIG_ARM64
	asm("ldr %0, =jiffies" : "=r"(address));
#else
	asm("movabs $jiffies, %0" : "=r"(address));
#endif
	return address;
}

MODULE_LICENSE("GPL");
