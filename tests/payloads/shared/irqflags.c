// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/irqflags.h>

/* With CONFIG_PARAVIRT_XXL the kernel patches this call, and wants its own address in the code. */
static __used unsigned long flags(void)
{
	return arch_local_save_flags();
}

MODULE_LICENSE("GPL");
