/* SPDX-License-Identifier: GPL-2.0 */
#include <linux/jiffies.h>
#include <linux/module.h>

#ifndef SLOTS
#define SLOTS 4
#endif

int flawed_slots[SLOTS];

static int __init flawed_init(void)
{
	flawed_slots[jiffies % 4] = 1;
	pr_info("flawed: init\n");
	return 0;
}
module_init(flawed_init);

static void __exit flawed_exit(void)
{
}
module_exit(flawed_exit);

MODULE_DESCRIPTION("Built with the wrong flags");
MODULE_LICENSE("GPL");
