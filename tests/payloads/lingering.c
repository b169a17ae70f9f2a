// SPDX-License-Identifier: GPL-2.0
/* Gives a test the time to act during an unload. */
#include <linux/delay.h>
#include <linux/module.h>

static int __init lingering_init(void)
{
	return 0;
}
module_init(lingering_init);

static void __exit lingering_exit(void)
{
	msleep(1500);
}
module_exit(lingering_exit);

MODULE_DESCRIPTION("Is slow to exit");
MODULE_LICENSE("GPL");
