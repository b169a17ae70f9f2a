// SPDX-License-Identifier: GPL-2.0
/* Has an effect for as long as it is loaded, and calls nothing. */
#include <linux/module.h>
#include <linux/panic.h>

static int before;

static int __init setter_init(void)
{
	before = panic_timeout;
	panic_timeout = 77;
	return 0;
}
module_init(setter_init);

static void __exit setter_exit(void)
{
	panic_timeout = before;
}
module_exit(setter_exit);

MODULE_DESCRIPTION("Sets a variable of the kernel's");
MODULE_LICENSE("GPL");
